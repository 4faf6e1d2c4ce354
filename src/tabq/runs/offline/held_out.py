"""What a fitted policy is worth, judged on rows that it was not fitted on.

Each pair's rows are dealt into two halves. A policy fitted on one half is followed through the
other half's rows, and then the halves swap. docs/logs.md explains the interval.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.problems.tables.starts import Start
from tabq.randomness import stream
from tabq.runs.offline.chains import LoggedChain, added, following, marked, trapped
from tabq.runs.offline.table import Fitter
from tabq.runs.offline.tally import Steps, state_variances, variance

Z_95 = 1.96
UNSEEN = 3  # what n rows never showed may still have a chance of 3 / n
MOST_DEALS, ROWS_FOR_ALL_DEALS = 4, 2_000_000  # a large log's result hardly depends on the deal


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Appraisal(NamedTuple):
    policy: Interval
    behaviour: Interval
    unchecked: float  # the share of its steps that the held-out rows could not judge


class _Doubt(NamedTuple):
    """The reasons why a chain's value may not be the truth."""

    variance: float  # from the outcomes of the steps
    start_variance: float
    unseen_loss: float  # from an outcome that one pair's rows never showed
    unseen_gain: float
    lost_loss: float  # from arriving where the log has nothing to say
    lost_gain: float


class _Trial(NamedTuple):
    value: float
    flattery: float  # how much better the whole log makes this policy look than it may be
    unchecked: float
    doubt: _Doubt


class Appraiser:
    def __init__(self, fitter: Fitter, whole: Steps, start: Start, gamma: float) -> None:
        self.fitter, self.tally, self.whole = fitter, fitter.tally, whole
        self.start, self.gamma = start, gamma
        self.floor, self.ceiling = self.tally.value_range(gamma)
        self.horizon = self.tally.horizon(gamma)
        self.every = np.ones(self.tally.shape, dtype=np.bool_)

    def appraise(self, policy: Ints, seed: int) -> Appraisal:
        rng = stream(seed, "held out")
        deals = min(MOST_DEALS, max(1, ROWS_FOR_ALL_DEALS // len(self.tally.rewards)))
        trials = [trial for _ in range(deals) for trial in self._both_ways(*self.tally.halves(rng))]
        value, flattery, unchecked = np.mean([trial[:3] for trial in trials], axis=0).tolist()
        held_out = _Doubt(*np.mean([trial.doubt for trial in trials], axis=0))
        held_out = held_out._replace(variance=held_out.variance / 2)  # both halves were used

        # The recommended policy had twice the rows to learn from, so it may well be better.
        fitted, doubt = self._on_whole_log(marked(policy, self.tally.shape[1]))
        doubt = _Doubt(*np.maximum(doubt, held_out))
        usual, usual_doubt = self._on_whole_log(self.every)
        return Appraisal(
            self._interval(value, fitted - flattery, doubt),
            self._interval(usual, usual, usual_doubt),
            unchecked,
        )

    @cached_property
    def unknown(self) -> float:
        """A state that the log never acts in is taken for a typical one, under its behaviour."""
        if not self.whole.lost.any():
            return self.floor
        steps = following(self.whole, self.every)
        chain = LoggedChain(steps, steps.rows / steps.rows.sum(), self.gamma, 0, self.horizon)
        return float(np.clip(chain.value / max(1 - chain.lost, 1e-9), self.floor, self.ceiling))

    def _both_ways(self, one: Bools, other: Bools) -> list[_Trial]:
        first, second = self.tally.steps(one), self.tally.steps(other)
        return [self._trial(one, first, second), self._trial(other, second, first)]

    def _policy_from(self, sample: Bools, steps: Steps) -> Ints:
        if not steps.rows.any():
            return np.full(self.tally.shape[0], -1)
        try:
            return self.fitter.fit(sample, steps, self.gamma).policy
        except TabqError:  # at gamma 1, half the rows may show a gaining loop but not its way out
            return self.fitter.fit(sample, steps, 1 - 1 / (self.horizon + 1)).policy

    def _trial(self, sample: Bools, fitted_on: Steps, held_out: Steps) -> _Trial:
        policy = self._policy_from(sample, fitted_on)
        chosen = marked(policy, self.tally.shape[1])
        checked, everything = following(held_out, chosen), following(self.whole, chosen)
        # Too few rows can also make a loop with no way out, where the whole log shows one.
        stuck = trapped(checked) & ~trapped(everything)
        unchecked = (stuck | (checked.rows == 0))[:, None]

        # Where its action cannot be checked, the policy is credited with the logged behaviour.
        used = chosen | unchecked
        steps = following(held_out, used)
        if (borrowing := (stuck | (steps.rows == 0)) & self.tally.known).any():
            steps = added(steps, following(fitted_on, self.every & borrowing[:, None]))
        chain = self._chain(steps)
        # At best, such an action is as good as it looked.
        if (unchecked[:, 0] & self.tally.known).any():
            at_best = self._chain(added(checked, following(fitted_on, chosen & unchecked))).value
        else:
            at_best = chain.value
        visits = chain.visits * self.tally.known
        share = visits @ (unchecked[:, 0] | (policy < 0)) / visits.sum()
        flattery = self._chain(everything).value - at_best
        return _Trial(chain.value, flattery, float(share), self._doubt(chain, used))

    def _on_whole_log(self, chosen: Bools) -> tuple[float, _Doubt]:
        chain = self._chain(following(self.whole, chosen))
        return chain.value, self._doubt(chain, chosen)

    def _chain(self, steps: Steps) -> LoggedChain:
        return LoggedChain(steps, self.start.chances, self.gamma, self.unknown, self.horizon)

    def _doubt(self, chain: LoggedChain, chosen: Bools) -> _Doubt:
        """An error in a state's average outcome counts once for each visit to the state."""
        tally, values, visits = self.tally, chain.values, chain.visits * self.tally.known
        rows = (tally.visits * chosen).sum(axis=1)
        leverage = UNSEEN * visits / (rows + 1)
        worst, best = tally.target_range(values, self.gamma)
        known, start_variance = values[tally.known], 0.0
        if n := self.start.samples:
            start_variance = (
                self.start.chances @ (values - chain.value) ** 2 + known.var() / n
            ) / n
        # An unknown state is within the range of the known ones, unless many are unknown.
        lost = min(1.0, chain.lost)
        lowest = (1 - lost) * known.min() + lost * self.floor
        highest = (1 - lost) * known.max() + lost * self.ceiling
        return _Doubt(
            float(visits**2 @ (self._variances(values, chosen) / np.maximum(chain.rows, 1))),
            start_variance,
            (leverage * (values - worst)).max(),
            (leverage * (best - values)).max(),
            lost * max(0, self.unknown - lowest),
            lost * max(0, highest - self.unknown),
        )

    def _variances(self, values: Floats, chosen: Bools) -> Floats:
        """Of reward + gamma * the next state's value, over each state's chosen rows."""
        tally, count = self.tally, self.tally.visits * chosen
        scatter = tally.scatter(tally.whole, values, self.unknown, self.gamma)
        means = self.whole.mean(values, self.unknown, self.gamma).reshape(tally.shape)
        rows = count.sum(axis=1)
        mean = (means * count).sum(axis=1) / np.maximum(rows, 1)
        total = (scatter * chosen + count * (means - mean[:, None]) ** 2).sum(axis=1)
        return variance(total, rows - 1, state_variances(scatter, tally.visits.astype(float)))

    def _interval(self, value: float, other: float, doubt: _Doubt) -> Interval:
        noise = Z_95 * math.sqrt(doubt.variance + doubt.start_variance)
        if self.tally.visits.max() == 1:  # nothing was tried twice, so nothing shows the noise
            noise = math.inf
        low = min(value, other) - math.hypot(noise, doubt.unseen_loss) - doubt.lost_loss
        high = max(value, other) + math.hypot(noise, doubt.unseen_gain) + doubt.lost_gain
        low, high = max(low, min(self.floor, value)), min(high, max(self.ceiling, value))
        return Interval(value, float(low), float(high))
