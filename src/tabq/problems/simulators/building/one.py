"""The outcomes of one state at a time, from a plain call for each fall of the draws."""

from array import array
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.problems.parts import parts_of, plain_label
from tabq.problems.simulators.building.labels import Numbered
from tabq.problems.simulators.building.pieces import Piece
from tabq.problems.simulators.draws.branches import Branches
from tabq.problems.simulators.draws.continuous import is_misused
from tabq.problems.simulators.draws.generator import stand_in
from tabq.problems.simulators.draws.laws import NEVER_IN_PRACTICE, Tails
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.reasons import NotExact
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import failing_place, place_of
from tabq.problems.simulators.timing import DURATION, SQUARE, WAIT


class Heavy(Exception):
    """A pair has more branches than it was allowed."""


class OneByOne:
    def __init__(
        self, simulator: Simulator, states: Numbered, actions: Numbered, tails: Tails
    ) -> None:
        self.simulator, self._states, self._actions, self._tails = simulator, states, actions, tails
        self.surroundings = Reachable(simulator.step, simulator.actions, simulator.start)
        self.calls = self._next_check = 0
        self._branches, self._bits = Branches(), np.random.PCG64(0)
        self._rng, self._bits_at_first = stand_in(self._branches, self._bits), self._bits.state
        self._whole, self._real = array("i"), array("d")
        self._measures: list[dict[str, float]] = []  # each pair's means

    def starts(self) -> dict[Hashable, float]:
        start: dict[Hashable, float] = {}
        for chance, state in self._follow(partial(self.simulator.first_state, self._rng), np.inf):
            start[state] = start.get(state, 0) + chance
        return start

    def expand(self, row: int, most_branches: float) -> list[int]:
        """Keeps a state's outcomes, and gives the states in which they go on."""
        state, branches = self._states.labels[row], self._branches
        states, actions, onward = self._states.rows(), self._actions.rows(), []
        whole, real, measures = list[int](), list[float](), []
        for action in self.simulator.actions_in(state):
            column = actions[action] if action in actions else self._actions.add(action)
            merged: dict[tuple[Any, ...], float] = {}
            measures.append(means := dict[str, float]())
            for chance, (after, reward, done, named) in self._follow(
                self.simulator.stepper(state, action, self._rng), most_branches
            ):
                times = _split(dict(named), chance, means) if named else (0.0, 0.0)
                key = (after, done, reward, branches.variance, times)
                merged[key] = merged.get(key, 0.0) + chance
            for (after, done, reward, variance, (duration, wait)), chance in merged.items():
                if (target := states.get(after)) is None:
                    target = self._states.add(_usable(plain_label(after), state, action))
                whole += row, column, target, done
                real += chance, reward, variance, duration, wait
                if not done:
                    onward.append(target)
        self._whole.fromlist(whole)
        self._real.fromlist(real)
        self._measures += measures
        return onward

    def piece(self) -> Iterator[tuple[Piece, Ints]]:
        """What has been kept since this was last called, if anything."""
        if not self._whole:
            return
        state, action, after, done = np.array(self._whole).reshape(-1, 4).T
        chance, reward, variance, duration, wait = np.array(self._real).reshape(-1, 5).T
        names = {name for means in self._measures for name in means}
        measures = {name: np.array([own.get(name, 0) for own in self._measures]) for name in names}
        del self._whole[:], self._real[:], self._measures[:]
        firsts = np.flatnonzero(np.r_[True, (np.diff(state) != 0) | (np.diff(action) != 0)])
        kinds, counts = np.arange(len(firsts)), np.diff(firsts, append=len(state))
        chance /= np.bincount(kinds.repeat(counts), chance).repeat(counts)
        self._tails.weigh(chance, reward)
        pairs = (state[firsts], action[firsts], kinds, np.zeros(len(kinds)))
        times = {DURATION: duration, WAIT: wait}
        yield Piece(*pairs, counts, chance, reward, variance, done == 1, times, measures), after

    def check_surroundings(self) -> None:
        self.surroundings.check()
        if self._bits.state != self._bits_at_first:
            raise NotExact(
                "it draws from rng in a way that cannot be followed",
                "Calling only rng's own methods would make it exact",
                place_of(self.simulator.step),
            )
        # After every call at first. Then checking takes a fixed, small share of the time.
        size, done = self.surroundings.size, self._next_check
        self._next_check += 1 + min(done * (1 + size // 100) // 32, 200 + 2 * size)

    def _follow(self, call: Callable[[], Any], most_branches: float) -> Iterator[tuple[float, Any]]:
        limit = self.calls + most_branches
        try:
            for branch in self._branches.follow(call):
                self.calls += 1
                # Between branches, since a later one may put back what an earlier one changed.
                if self.calls >= self._next_check:
                    self.check_surroundings()
                if self.calls > limit:
                    raise Heavy
                yield branch
        except TabqError as error:
            raise self._blame(error) from error.__cause__
        self._tails.is_cut |= self._branches.is_cut

    def _blame(self, error: TabqError) -> BaseException:
        """An error is the user's, unless following the branches brought it about."""
        cause, chance = error.__cause__, self._branches.chance
        if cause is not None and is_misused(cause):
            remedy = "Only comparing it with a number, or rounding it, would make it exact"
            return NotExact("a continuous draw is used as a number", remedy, failing_place(cause))
        if chance < NEVER_IN_PRACTICE:
            return NotExact(
                f"on draws with a chance of {chance:.1g}, {str(error).rstrip('.')}",
                "Capping the draw with min() would make it exact",
                "",
            )
        return error


def _split(named: dict[str, float], chance: float, means: dict[str, float]) -> tuple[float, float]:
    """Gives a branch's duration and the number of its wait, and adds its measures to `means`."""
    times = named.pop(DURATION, 0.0), named.pop(WAIT, 0.0)
    for name, amount in named.items():
        means[name] = means.get(name, 0.0) + chance * amount
        if not name.startswith(SQUARE):
            means[SQUARE + name] = means.get(SQUARE + name, 0.0) + chance * amount**2
    return times


def _usable(after: Hashable, state: Hashable, action: Hashable) -> Hashable:
    if any(part != part for part in parts_of(after)):
        raise TabqError(
            f"step, in state {state!r} with action {action!r}, returned the state "
            f"{after!r}. NaN equals nothing, so it cannot be part of a state."
        )
    return after
