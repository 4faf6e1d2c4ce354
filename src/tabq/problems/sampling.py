"""Drawing outcomes from an MDP in constant time, by Walker's alias method."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled, compiled_later, inlined, inlined_method, passed_whole
from tabq.instructions import prefetch, unsigned
from tabq.problems.problem import Outcome
from tabq.problems.waits import Waits
from tabq.randomness import Stream, below, bits, normal, stream

ROUNDING = 1e-14  # thirds, as floats, are not quite equal


class Lottery(NamedTuple):
    """Many distributions side by side. Number `i` is over tickets `offsets[i]:offsets[i + 1]`."""

    offsets: NDArray[np.uint32]
    keep: NDArray[np.uint64]  # the chance of keeping a ticket once it is drawn, times 2 ** 53
    alias: NDArray[np.uint32]  # the ticket to take otherwise
    is_certain: bool  # each distribution has just one ticket
    even_count: int  # in each distribution with this many tickets, they are all as likely

    @inlined_method
    def draw(self, which: int, rng: Stream) -> Any:
        if self.is_certain:
            return unsigned(which)
        first = self.offsets[which]
        count = self.offsets[which + 1] - first
        if count == 1:
            return unsigned(first)
        if count == np.uint64(self.even_count):  # no coin, and no wait for the count to load
            return unsigned(first + below(rng, self.even_count))
        # The top half of the bits draws a ticket. With the halves swapped they toss its coin.
        draw, half = bits(rng), np.uint64(32)
        ticket = unsigned(first + ((draw >> half) * count >> half))
        alias = unsigned(self.alias[ticket])
        coin = (draw << half | draw >> half) >> np.uint64(11)
        return ticket if coin < self.keep[ticket] else alias


class Durations(NamedTuple):
    """As an MDP's `duration` and `waits` give them."""

    mean: Floats
    row: Ints
    scale: Floats
    law: Ints
    values: Floats  # of every law, end to end
    points: Lottery


@passed_whole
class Sampler(NamedTuple):
    n_actions: int
    outcomes: Lottery
    next_state: NDArray[np.uint32]  # unsigned, so that Numba need not allow for negative indices
    reward: Floats
    terminated: NDArray[np.bool_]
    noise: Floats | None
    starts: Lottery
    start_state: NDArray[np.uint32]
    durations: Durations | None

    @inlined_method
    def reset(self, rng: Stream) -> Any:
        return np.int64(self.start_state[self.starts.draw(0, rng)])

    @inlined_method
    def step(self, state: int, action: int, rng: Stream) -> tuple[Any, float, bool]:
        """(next state, reward, terminated)"""
        return self.timed_step(state, action, rng)[:3]

    @inlined_method
    def timed_step(self, state: int, action: int, rng: Stream) -> tuple[Any, float, bool, float]:
        """And the duration."""
        outcome = self.outcomes.draw(unsigned(state * self.n_actions + action), rng)
        reward = _with_noise(self.reward[outcome], self.noise, outcome, rng)
        duration = _duration(self.durations, outcome, rng)
        return np.int64(self.next_state[outcome]), reward, self.terminated[outcome], duration

    @inlined_method
    def get_ready(self, soon: int, later: int) -> None:
        """For steps from two states. Where one's outcomes lie must be loaded before they can be."""
        prefetch(self.outcomes.offsets, later * self.n_actions)
        first = self.outcomes.offsets[unsigned(soon * self.n_actions)]
        for ticket in range(first, first + 24, 8):  # a line of the cache holds 8
            prefetch(self.outcomes.keep, ticket)
            prefetch(self.outcomes.alias, ticket)
            prefetch(self.next_state, ticket)
            prefetch(self.reward, ticket)
            prefetch(self.terminated, ticket)


def durations_of(means: Floats, waits: Waits | None) -> Durations:
    row, scale, law, values, chances = waits or Waits.none(len(means))
    points = lottery_of(np.arange(len(chances) + 1) * chances.shape[1], chances.ravel())
    return Durations(means, row, scale, law, values.ravel(), points)


class ModelWorld:
    """A model, stepped from Python. Its observations are the states' indices."""

    last_duration = 1.0
    last_measures: Mapping[str, float] = {}  # a model has only their means

    def __init__(self, sampler: Sampler, allowed: Bools) -> None:
        self._sampler, self._allowed = sampler, allowed
        self.state, self._rng = 0, stream(0, "world")

    def reset(self, seed: int | None = None) -> tuple[int, Bools]:
        self._rng = self._rng if seed is None else stream(seed, "world")
        self.state = draw_start(self._sampler, self._rng)
        return self.state, self._allowed[self.state]

    def step(self, action: int) -> Outcome:
        drawn = draw_step(self._sampler, self.state, action, self._rng)
        self.state, reward, terminated, self.last_duration = drawn
        mask = None if terminated else self._allowed[self.state]
        return self.state, reward, terminated, False, mask


@compiled
def draw_start(sampler: Sampler, rng: Stream) -> int:
    return int(sampler.reset(rng))


@compiled
def draw_step(
    sampler: Sampler, state: int, action: int, rng: Stream
) -> tuple[int, float, bool, float]:
    """(next state, reward, terminated, duration). The caller checks that the action is allowed."""
    return sampler.timed_step(state, action, rng)


@inlined
def _duration(durations: Durations | None, outcome: int, rng: Stream) -> float:
    if durations is None:
        return 1.0
    time, row = durations.mean[outcome], durations.row[outcome]
    for draw in range(durations.law.shape[1]):
        point = durations.points.draw(durations.law[row, draw], rng)
        time += durations.scale[row, draw] * durations.values[point]
    return float(max(time, 0.0))


@inlined
def _with_noise(reward: float, noise: Floats | None, outcome: int, rng: Stream) -> float:
    if noise is not None:
        reward += noise[outcome] * normal(rng)
    return reward


def lottery_of(offsets: Ints, probability: Floats) -> Lottery:
    alias, counts = np.arange(len(probability), dtype=np.uint32), np.diff(offsets)
    firsts, keep = offsets.astype(np.uint32), probability.copy()
    _balance(firsts, keep, alias, np.empty(counts.max(), dtype=np.int64))
    is_even = keep.min(initial=1, where=np.repeat(counts == counts.max(), counts)) > 1 - ROUNDING
    np.ceil(keep.clip(0, 1) * 2.0**53, out=keep)
    is_certain, even_count = bool((counts == 1).all()), int(counts.max()) if is_even else 0
    return Lottery(firsts, keep.astype(np.uint64), alias, is_certain, even_count)


@compiled_later
def _balance(offsets: Ints, keep: Floats, alias: Ints, waiting: Ints) -> None:
    """Vose's method: each unlikely ticket is topped up by a likely one."""
    for which in range(len(offsets) - 1):
        first, count = np.int64(offsets[which]), np.int64(offsets[which + 1] - offsets[which])
        # `waiting` holds the unlikely tickets at its front and the likely ones at its back.
        n_small, first_large = 0, count
        for ticket in range(first, first + count):
            keep[ticket] *= count
            if keep[ticket] < 1:
                waiting[n_small] = ticket
                n_small += 1
            else:
                first_large -= 1
                waiting[first_large] = ticket
        while n_small > 0 and first_large < count:
            small, large = waiting[n_small - 1], waiting[first_large]
            alias[small] = large
            keep[large] -= 1 - keep[small]
            if keep[large] < 1:
                waiting[n_small - 1] = large
                first_large += 1
            else:
                n_small -= 1
