"""A given policy's value on a log's rows, and how far from the truth that may be."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.intervals import ENOUGH, UNSEEN, Z_95, Interval, stretch
from tabq.offline.objectives import FitObjective
from tabq.offline.rows import state_variances, variance
from tabq.offline.samples import LoggedChain, LogSample
from tabq.problems.logs.reading import Log


class Errors(NamedTuple):
    """The reasons why a chain's value may not be the truth."""

    variance: float  # from the outcomes of the steps
    start_variance: float
    skew_down: float  # of the estimate, from a few outliers that carry it
    skew_up: float
    unseen_loss: float  # from an outcome that one pair's rows never showed
    unseen_gain: float
    lost_loss: float  # from arriving where the log has nothing to say
    lost_gain: float


class Valued(NamedTuple):
    value: float
    values: Floats  # by state
    visits: Floats  # the expected, discounted number of steps from each state
    chosen: Bools | Floats  # what a row of each pair counts for
    weight: Floats  # by state: how far the value moves with the target of one chosen row
    errors: Errors
    rows: int  # that took the policy's actions, in the states that it reaches
    varies: bool  # whether those rows show any chance at work

    def over(self, parents: Ints) -> "Valued":
        """The same estimate, spread over states that are parts of its own."""
        values, chosen, weight = self.values[parents], self.chosen[parents], self.weight[parents]
        return self._replace(values=values, chosen=chosen, weight=weight)


class Judged(NamedTuple):
    valued: Valued
    interval: Interval
    untried: float  # the share of the policy's steps whose action the log never tried there
    at_stake: float  # how much of the interval's width is for those


class Appraiser:
    def __init__(self, log: Log, aim: FitObjective) -> None:
        (self.rows, self.start), self.aim, self.gamma = aim.rows_of(log), aim, aim.gamma
        self.floor, self.ceiling = self.rows.possible_range(self.gamma)
        self.longest = self.rows.longest(self.gamma)
        self.every = np.ones(self.rows.visits.shape, dtype=np.bool_)

    @cached_property
    def whole(self) -> LogSample:
        return LogSample(self.rows, self.rows.whole[np.newaxis])

    @cached_property
    def unknown(self) -> float:
        """A state that the log never acts in is taken for a typical one, under its behaviour."""
        if not self.whole.lost.any():
            return self.floor
        shares = self.whole.tries.sum(axis=1) / self.whole.tries.sum()
        chain = LoggedChain(self.whole, self.every, shares, self.gamma, 0, self.longest)
        return float(np.clip(chain.value / max(1 - chain.lost, 1e-9), self.floor, self.ceiling))

    def chain(self, sample: LogSample, weights: Bools | Floats) -> LoggedChain:
        start = self.start.chances
        return LoggedChain(sample, weights, start, self.gamma, self.unknown, self.longest)

    def on_whole_log(self, chosen: Bools | Floats) -> Valued:
        return self.valued(self.chain(self.whole, chosen), chosen)

    def given(self, chances: Floats) -> Judged:
        """A policy that was not fitted to the log, so that all of the rows may judge it. Where its
        chances are all 0, or its action was never tried, it acts as the log did."""
        counts = self.rows.visits
        untried = (chances * (counts == 0)).sum(axis=1) * self.rows.known
        usual = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        tried = chances * (counts > 0)
        chances = tried + usual * (1 - tried.sum(axis=1, keepdims=True)).round(12)
        # Scaled so that a state's weighted rows come to as many as plain rows of like precision.
        weights = chances / np.maximum(counts, 1)
        weights /= np.maximum((chances * weights).sum(axis=1, keepdims=True), 1e-300)
        valued = self.on_whole_log(weights)

        # An action that the log never tried in a state could turn out as badly, or well, as any.
        guesses, (worst, best) = valued.visits * untried, self.target_range(valued.values)
        loss, gain = np.maximum([valued.values - worst, best - valued.values], 0) @ guesses
        errors = valued.errors._replace(
            lost_loss=valued.errors.lost_loss + loss, lost_gain=valued.errors.lost_gain + gain
        )
        interval = self.interval(valued._replace(errors=errors), valued.value)
        share = guesses.sum() / (valued.visits @ self.rows.known)
        return Judged(valued, interval, float(share), loss + gain)

    @np.errstate(over="ignore", invalid="ignore")  # cubes of huge rewards; the skew is then 0
    def valued(self, chain: LoggedChain, chosen: Bools | Floats) -> Valued:
        """An error in a state's average outcome counts once for each visit to the state."""
        logged, values, visits = self.rows, chain.values, chain.visits * self.rows.known
        rows = (logged.visits * chosen).sum(axis=1)
        by_pair = self._moments(values)
        squares, cubes = self._by_state(by_pair, chosen)
        usual = state_variances(by_pair[1], logged.visits.astype(float))
        spread = visits**2 * variance(squares, rows - 1, usual)
        weight = visits / np.maximum(rows, 1)
        third = (logged.pooled(weight * np.cbrt(cubes)) ** 3).sum()
        known, start_variance = values[logged.known], 0.0
        if n := self.start.samples:
            gaps = values - chain.value
            start_variance = (self.start.chances @ gaps**2 + known.var() / n) / n
            third += self.start.chances @ gaps**3 / n**2
        second = self._variance(spread, rows) + start_variance
        skew = third / second**1.5 if second > 1e-200 else 0.0

        leverage, (worst, best) = UNSEEN * visits / (rows + 1), self.target_range(values)
        # An unknown state is within the range of the known ones, unless many are unknown.
        lost = min(1.0, chain.lost)
        lowest = (1 - lost) * known.min() + lost * self.floor
        highest = (1 - lost) * known.max() + lost * self.ceiling
        errors = Errors(
            self._variance(spread, chain.rows),
            start_variance,
            max(0, -skew),
            max(0, skew),
            max(0, logged.pooled(leverage * (values - worst)).max()),
            max(0, logged.pooled(leverage * (best - values)).max()),
            lost * max(0, self.unknown - lowest),
            lost * max(0, highest - self.unknown),
        )
        is_reached = visits > 1e-9
        varies = (
            math.sqrt(weight**2 @ (by_pair[1] * chosen).sum(axis=1)) > 1e-9 * np.abs(values).max()
        )
        is_used = logged.pooled(is_reached[:, None] * chosen.astype(float)) > 0
        behind = int(logged.visits[: len(is_used)][is_used].sum())
        return Valued(chain.value, values, visits, chosen, weight, errors, behind, bool(varies))

    def target_range(self, values: Floats) -> tuple[Floats, Floats]:
        worst, best = self.rows.target_range(values, self.gamma)
        return np.maximum(worst, self.floor), np.minimum(best, self.ceiling)

    def interval(self, valued: Valued, *estimates: float) -> Interval:
        """Around the first estimate, and wide enough for any others."""
        value, errors = estimates[0], valued.errors
        if valued.rows < ENOUGH and not valued.varies:
            return Interval(value)
        noise = Z_95 * math.sqrt(errors.variance + errors.start_variance)
        # Both the skew and the unseen outcome stand for a tail that the rows show too little of.
        below = max(noise * stretch(errors.skew_down), math.hypot(noise, errors.unseen_loss))
        above = max(noise * stretch(errors.skew_up), math.hypot(noise, errors.unseen_gain))
        low = max(min(estimates) - below - errors.lost_loss, min(self.floor, value))
        high = min(max(estimates) + above + errors.lost_gain, max(self.ceiling, value))
        return Interval(value, float(low), float(high))

    def covariance(self, one: Valued, other: Valued) -> float:
        """Two estimates err together as far as they rest on the same rows and starts."""
        first, second = one.values, other.values
        a, b, between = (self._moments(own)[1] for own in (first, second, (first + second) / 2))
        products = 2 * between - (a + b) / 2
        shared = float(one.weight * other.weight @ (products * one.chosen * other.chosen).sum(1))
        if n := self.start.samples:
            gaps = (first - one.value) * (second - other.value)
            shared += float(self.start.chances @ gaps) / n
        return shared

    def _moments(self, values: Floats) -> Floats:
        rows = self.rows
        return rows.moments(rows.whole, np.where(rows.known, values, self.unknown), self.gamma)

    def _variance(self, spread: Floats, rows: Floats) -> float:
        return float((self.rows.pooled(np.sqrt(spread / np.maximum(rows, 1))) ** 2).sum())

    def _by_state(self, by_pair: Floats, chosen: Bools | Floats) -> list[Floats]:
        """The pairs' moments, pooled over each state's chosen rows."""
        (means, squares, cubes), count = by_pair, self.rows.visits * chosen
        mean = (means * count).sum(axis=1) / np.maximum(count.sum(axis=1), 1)
        gap = means - mean[:, None]
        return [
            (squares * chosen + count * gap**2).sum(axis=1),
            ((cubes + 3 * gap * squares) * chosen + count * gap**2 * gap).sum(axis=1),
        ]
