"""A simulator as a generative model: any action can be tried in any state, on shared draws."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.problem import Problem, episodes_end
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.tracing.batches import Batch, Rows


class Situations(NamedTuple):
    """Where some episodes stand."""

    states: Batch
    ages: Ints  # the steps that each has taken
    allowed: Bools

    @property
    def size(self) -> int:
        return len(self.ages)

    def take(self, rows: Rows) -> "Situations":
        allowed = self.allowed[rows] if isinstance(rows, slice) else self.allowed.take(rows, 0)
        return Situations(self.states.take(rows), self.ages[rows], allowed)

    @staticmethod
    def joined(parts: Sequence["Situations"]) -> "Situations":
        states, ages, allowed = zip(*parts, strict=True)
        return Situations(Batch.joined(states), np.concatenate(ages), np.concatenate(allowed))


class Advanced(NamedTuple):
    """One step from each of some situations."""

    reward: Floats
    duration: Floats
    measures: Mapping[str, Floats]
    after: Batch
    ended: Bools
    going: Rows  # the places of the others
    onward: Situations  # where those then stand


class Generative:
    """It raises OneAtATime if its `copies` do."""

    def __init__(self, live: Problem, copies: Copies) -> None:
        self.live, self.copies = live, copies

    def starts(self, count: int, seed: int) -> Situations:
        """A start that has no actions is an episode of no steps, so another takes its place."""
        if self._only_start:
            return self._only_start.take(np.zeros(count, np.intp))
        found = self._acting_starts(np.arange(count), seed)
        while found.size < count:  # some have actions, or the problem would not have opened
            more = self._acting_starts(np.arange(max(count, 1024)), seed := seed + 1)
            found = Situations.joined([found, more]).take(slice(count))
        return found

    def starts_in(self, lanes: Ints, seed: int) -> Situations:
        """One for each lane."""
        if (found := self._acting_starts(lanes, seed)).size < len(lanes):
            raise OneAtATime("some of its starts have no actions")
        return found

    @cached_property
    def _only_start(self) -> Situations | None:
        start = self.copies.simulator.start
        is_drawn = callable(start) or isinstance(start, Mapping)
        return None if is_drawn else self._acting_starts(np.arange(1), 0)

    def _acting_starts(self, lanes: Ints, seed: int) -> Situations:
        states = self.copies.starts(seed, lanes)
        _, states, allowed = self.copies.going_on(states, np.zeros(len(lanes), bool))
        return Situations(states, np.zeros(states.size, np.int64), allowed)

    def moves(
        self, now: Situations, actions: Ints, seed: int, lanes: Ints | None = None
    ) -> Advanced:
        """Situations in the same lane get the same draws."""
        live, ages = self.live, now.ages + 1
        after, reward, done, duration, measures = self.copies.step(now.states, actions, seed, lanes)
        done = done | (ages == live.horizon) if live.horizon else done
        ended, states, allowed = self.copies.going_on(after, done)
        if live.average and states.size < now.size:
            raise episodes_end(live.name)
        going = (~ended).nonzero()[0] if states.size < now.size else slice(None)
        reward, onward = -reward if live.costs else reward, Situations(states, ages[going], allowed)
        duration = np.ones(now.size) if duration is None else duration
        return Advanced(reward, duration, measures, after, ended, going, onward)

    def seen(self, now: Situations) -> Batch:
        """As a policy is shown them."""
        return now.states.after(self.live.horizon - now.ages) if self.live.horizon else now.states


def any_allowed(allowed: Bools, rng: np.random.Generator) -> Ints:
    """For each row, one of its allowed actions at random."""
    return np.asarray(np.where(allowed, rng.random(allowed.shape), -1).argmax(axis=1))


def new_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
