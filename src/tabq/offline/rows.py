"""A log's rows, sorted by outcome so that any sample of them is quick to count."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.compiling import compiled, inlined
from tabq.exact.solving import optimum
from tabq.problems.counts import Counts
from tabq.problems.logs.reading import Log
from tabq.randomness import Stream, uniform

INSTANT = 1e-9  # of a typical step: a shorter duration is rounding
BORROWED_ROWS = 2  # a variance leans on a wider one as if that were this many more rows
MOST_SWEEPS, OUTCOMES_FOR_ALL_SWEEPS = 200, 30_000_000


class _Sorted(NamedTuple):
    """An outcome is a pair, a next state and whether the episode ended."""

    offsets: Ints  # pair p owns outcomes offsets[p]:offsets[p + 1]
    next_state: Ints
    terminated: Bools
    firsts: Ints  # outcome o owns rewards firsts[o]:firsts[o + 1]
    rewards: Floats  # one for each row, rising within an outcome
    discounts: Floats | None  # each row's own, over gamma, if steps take time


class LoggedRows:
    """Under a horizon every row serves at every step, and states are as in `Unrolled`.

    Where steps take time, each row has its own discount, and `gamma` is that of a typical step.
    """

    def __init__(
        self,
        log: Log,
        horizon: int | None = None,
        discounts: Floats | None = None,
        gamma: float = 1,
    ) -> None:
        self.gamma = gamma
        self.name, self.states, self.actions = log.name, log.states, log.actions
        self.horizon, self.n_rows = horizon, len(log.state)
        if horizon:
            require_table(horizon * len(log.states), len(log.actions), "Use a shorter horizon.")
        self._rows = rows = _sorted(log, None if discounts is None else discounts / gamma)
        self._tries = np.diff(rows.firsts[rows.offsets]).reshape(len(log.states), -1)
        self.visits: Ints = np.tile(self._tries.astype(np.int64), (horizon or 1, 1))
        self.known: Bools = np.asarray(self.visits.any(axis=1))  # the states that the log acts in
        ends = np.repeat(rows.terminated, np.diff(rows.firsts))
        self._episodes = int(ends.sum())
        low, high = rows.rewards.min, rows.rewards.max
        self._going_on, self._ending = (  # the range of their rewards; inf to -inf over no rows
            (float(low(initial=np.inf, where=own)), float(high(initial=-np.inf, where=own)))
            for own in (~ends, ends)
        )

    @cached_property
    def whole(self) -> Bools:
        """A sample is a mask over the rows. This one holds them all."""
        return np.ones(self.n_rows, dtype=np.bool_)

    def halves(self, rng: Stream) -> Bools:
        """Two masks. Each pair's rows are dealt into them at random."""
        one = np.zeros(self.n_rows, dtype=np.bool_)
        _deal(self._rows.firsts[self._rows.offsets], rng, one)
        return np.array([one, ~one])

    def counts(self, masks: Bools) -> Counts:
        """With several masks, the actions come once for each. An outcome's duration is the one,
        in typical steps, that has its rows' mean discount."""
        counts = self._counts(self._rows, masks)
        if (discounts := self._rows.discounts) is None:
            return counts
        kept = self._counts(self._rows._replace(rewards=discounts), masks).reward
        duration = 1 + np.log(np.maximum(kept, 1e-300)) / np.log(self.gamma)
        return replace(counts, duration=np.where(duration > INSTANT, duration, 0))

    def _counts(self, rows: _Sorted, masks: Bools) -> Counts:
        actions = [*self.actions] * len(masks)
        size = min(len(masks) * len(self._rows.next_state), int(np.count_nonzero(masks)))
        offsets = np.zeros(len(self.states) * len(actions) + 1, np.int64)
        count, reward = np.empty(size), np.empty(size)
        next_state, ends = np.empty(size, np.int32), np.empty(size, np.bool_)
        _count(rows, masks, len(self.actions), offsets, count, next_state, reward, ends)
        used = slice(offsets[-1])
        return Counts(
            self.states, actions, offsets, count[used], next_state[used], reward[used], ends[used]
        )

    def moments(self, mask: Bools, values: Floats, gamma: float) -> Floats:
        """For each pair, its rows' mean target, and the sums of their squared, and of their cubed,
        distances from that. A target is the reward plus gamma times the next state's value."""
        onward = gamma * self._later(values)
        found = np.zeros((len(onward), self._tries.size, 3))
        for own, sums in zip(onward, found, strict=True):
            _moments(self._rows, mask, own, sums)
        return np.moveaxis(found.reshape(*self.visits.shape, 3), -1, 0)

    def at_every_step(self, by_pair: Floats) -> Floats:
        return np.tile(by_pair, (self.horizon or 1, 1))

    def pooled(self, amounts: Floats) -> Floats:
        """Sums over the states that rest on the same rows, as a horizon's copies of one do."""
        return np.asarray(amounts.reshape(self.horizon or 1, -1, *amounts.shape[1:]).sum(axis=0))

    def longest(self, gamma: float) -> float:
        """How many steps count. With no discount and no horizon, a long episode's worth."""
        if self._rows.discounts is not None:
            return self._most_steps
        if gamma < 1:
            return min(1 / (1 - gamma), self.horizon or np.inf)
        return self.horizon or max(len(self.states), self.n_rows / max(1, self._episodes))

    def value_range(self, gamma: float) -> tuple[float, float]:
        """The worst, and the best, logged step again and again, and then such an ending."""
        (low, high), (low_end, high_end) = self._going_on, self._ending
        if self.horizon:  # any step may be the last
            low_end, high_end = min(low, low_end), max(high, high_end)
        steps = 0 if self.horizon == 1 else self.longest(gamma)
        return min(low, 0) * steps + min(low_end, 0), max(high, 0) * steps + max(high_end, 0)

    def possible_range(self, gamma: float) -> tuple[float, float]:
        """The least and the most that any run of logged outcomes adds up to, from any state.

        That is far tighter than `value_range` where a reward cannot come twice in an episode.
        """
        floor, ceiling = self.value_range(gamma)
        return max(floor, -self._best_total(-1, gamma)), min(ceiling, self._best_total(1, gamma))

    def target_range(self, values: Floats, gamma: float) -> tuple[Floats, Floats]:
        """How badly, and how well, a step from each state could turn out, by the whole log."""
        later = gamma * self._later(values)[:, self._tries.any(axis=1)]
        if (discounts := self._rows.discounts) is not None:
            later = np.hstack([later * discounts.min(), later * discounts.max()])
        worst = np.minimum(self._going_on[0] + later.min(axis=1), self._ending[0])
        best = np.maximum(self._going_on[1] + later.max(axis=1), self._ending[1])
        return worst.repeat(len(self.states)), best.repeat(len(self.states))

    @cached_property
    def _most_steps(self) -> float:
        """Discounted, under the policy that takes the shortest."""
        counts = self.counts(self.whole[np.newaxis])
        mdp = counts.mdp(counts.tries.sum(axis=1), self.name)
        most = optimum(mdp, self.gamma, 0.1, mdp.allowed.astype(float)).values.max()
        return max(float(most), 1 / (1 - self.gamma))

    def _later(self, values: Floats) -> Floats:
        """For each step, what the states are worth after it."""
        by_step = values.reshape(-1, len(self.states))
        return np.vstack([by_step[1:], np.zeros(len(self.states))]) if self.horizon else by_step

    def _best_total(self, sign: int, gamma: float) -> float:
        """Value iteration in which luck is a choice too. Infinite if it does not soon settle."""
        rows, known = self._rows, self.known[: len(self.states)]
        sweeps = min(MOST_SWEEPS, OUTCOMES_FOR_ALL_SWEEPS // len(rows.next_state))
        # So large a log has no use for the bound, and the bound has none for durations.
        if sweeps < MOST_SWEEPS // 10 or rows.discounts is not None:
            return np.inf
        paid = sign * rows.rewards[rows.firsts[1:] - 1 if sign > 0 else rows.firsts[:-1]]
        first_outcomes = rows.offsets[: -1 : len(self.actions)][known]
        weight, best = gamma * ~rows.terminated, np.zeros(len(known))
        for done in range(sweeps):
            totals = np.maximum.reduceat(paid + weight * best[rows.next_state], first_outcomes)
            if done == self.horizon or (totals <= best[known]).all():
                return float(best.max())
            best[known] = np.maximum(totals, 0)
            best[~known] = best.max()
        return np.inf


def variance(scatter: Floats, freedom: Floats, wider: Floats | float) -> Floats:
    return np.asarray((scatter + BORROWED_ROWS * wider) / (np.maximum(freedom, 0) + BORROWED_ROWS))


def state_variances(scatter: Floats, count: Floats) -> Floats:
    """How much one action's outcomes vary in each state. Both arrays are by state and action."""
    freedom = np.maximum(count - 1, 0).sum(axis=1)
    return variance(scatter.sum(axis=1), freedom, scatter.sum() / max(1, freedom.sum()))


def _sorted(log: Log, discounts: Floats | None) -> _Sorted:
    n_states, n_actions = len(log.states), len(log.actions)
    key = log.state.astype(np.int64) * n_actions + log.action
    key *= n_states
    key += log.next_state
    key *= 2
    key += log.terminated
    order = np.argsort(key) if discounts is None else np.lexsort((discounts, log.reward, key))
    key = key[order]
    rewards, discounts = log.reward[order], None if discounts is None else discounts[order]
    del order
    firsts = np.flatnonzero(np.r_[True, key[1:] != key[:-1], True])
    _sort_within(firsts, rewards)  # so that no figure depends on the order of the rows
    key = key[firsts[:-1]]
    offsets = key.searchsorted(np.arange(n_states * n_actions + 1) * (2 * n_states))
    next_state = (key // 2 % n_states).astype(np.int32)
    return _Sorted(offsets, next_state, (key & 1) == 1, firsts, rewards, discounts)


def _sort_within(firsts: Ints, rewards: Floats) -> None:
    counts = np.diff(firsts)
    several = np.flatnonzero(counts > 1)
    several = several[np.argsort(counts[several])]
    for alike in np.split(several, np.flatnonzero(np.diff(counts[several])) + 1):
        rows = firsts[alike, None] + np.arange(counts[alike].max(initial=0))
        rewards[rows] = np.sort(rewards[rows], axis=1)


@compiled
def _deal(firsts: Ints, rng: Stream, chosen: Bools) -> None:
    """Selection sampling (Knuth's Algorithm S). A coin places an odd row."""
    for pair in range(len(firsts) - 1):
        end = firsts[pair + 1]
        wanted = (end - firsts[pair] + (uniform(rng) < 0.5)) // 2
        for row in range(firsts[pair], end):
            chosen[row] = uniform(rng) * (end - row) < wanted
            wanted -= chosen[row]


@compiled
def _count(
    rows: _Sorted,
    masks: Bools,
    n_actions: int,
    offsets: Ints,
    count: Floats,
    next_state: Ints,
    reward: Floats,
    terminated: Bools,
) -> None:
    filled = 0
    for place in range(len(offsets) - 1):
        copy, action = divmod(place, n_actions)
        pair, mask = copy // len(masks) * n_actions + action, masks[copy % len(masks)]
        for outcome in range(rows.offsets[pair], rows.offsets[pair + 1]):
            found, total = 0, 0.0
            for row in range(rows.firsts[outcome], rows.firsts[outcome + 1]):
                found += mask[row]
                total += rows.rewards[row] * mask[row]
            if found:
                count[filled], reward[filled] = found, total / found
                next_state[filled] = rows.next_state[outcome]
                terminated[filled] = rows.terminated[outcome]
                filled += 1
        offsets[place + 1] = filled


@inlined
def _or_one(factors: Floats | None, row: int) -> float:
    if factors is None:
        return 1.0
    return float(factors[row])


@compiled
def _moments(rows: _Sorted, sample: Bools, onward: Floats, sums: Floats) -> None:
    """Welford's running variance, and Terriberry's third moment."""
    offsets, next_state, terminated, firsts, rewards, discounts = rows
    for pair in range(len(offsets) - 1):
        count, mean, squares, cubes = 0, 0.0, 0.0, 0.0
        for outcome in range(offsets[pair], offsets[pair + 1]):
            later = 0.0 if terminated[outcome] else onward[next_state[outcome]]
            for row in range(firsts[outcome], firsts[outcome + 1]):
                if sample[row]:
                    count += 1
                    gap = rewards[row] + later * _or_one(discounts, row) - mean
                    shift = gap / count
                    mean += shift
                    square = gap * (gap - shift)
                    cubes += shift * (square * (count - 2) - 3 * squares)
                    squares += square
        sums[pair, 0], sums[pair, 1], sums[pair, 2] = mean, squares, cubes
