"""The outcomes of many pairs at once, from the traced paths of a step function."""

from collections.abc import Hashable, Iterator
from functools import cache
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.problems.simulators.building.labels import Numbered
from tabq.problems.simulators.building.pieces import Piece, Pieces
from tabq.problems.simulators.draws.laws import NEGLIGIBLE, Tails
from tabq.problems.simulators.reasons import OneAtATime, too_many_branches
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.following import Following, Fork, Reached
from tabq.problems.simulators.tracing.joint import MOST_ROWS, Crowded
from tabq.problems.simulators.tracing.numbering import groups
from tabq.problems.simulators.tracing.paths import Path, effort_of, step_paths
from tabq.problems.simulators.tracing.plan import PathPlan
from tabq.problems.simulators.tracing.traced import Role


class ManyAtOnce:
    def __init__(
        self, simulator: Simulator, states: Numbered, actions: Numbered, found: Pieces, tails: Tails
    ) -> None:
        self.paths = step_paths(simulator, is_sampling=False)
        self.effort = 0  # of the latest batch's arrays, as a number of plain calls
        self._states, self._actions, self._found, self._tails = states, actions, found, tails
        self._plan, self._most_pairs = cache(PathPlan), dict[Path, int]()

    def follow(self, state: Ints, action: Ints, budget: float) -> Iterator[tuple[Piece, Ints]]:
        """Each piece, and its next states. Raises OneAtATime once `budget` is spent."""
        self.effort, self._budget = 0, budget + self.paths.effort
        of_states, of_actions = self._states.shapes(state), self._actions.shapes(action)
        for own in groups(of_states * len(self._actions.labels) + of_actions):
            self._state, self._action = state[own], action[own]
            for path, reached in self._reached():
                yield self._piece(reached), self._states.add_many(path.result[0], reached)

    def _reached(self) -> Iterator[tuple[Path, Reached]]:
        inputs = self._states.columns(self._state) + self._actions.columns(self._action)
        every: Ints = np.arange(len(self._state))
        waiting = [(self.paths.first(self._labels(0)), every)]
        while waiting:
            path, pairs = waiting.pop()
            if len(pairs) > (most := self._most_pairs.get(path, len(pairs))):
                waiting += [(path, pairs[most:]), (path, pairs[:most])]
                continue
            self._spend(effort_of(path.operations))
            following = Following(self._plan(path), path.since, self._tails)
            try:
                reached = following.run(inputs, pairs, self._found.room)
            except Crowded:
                if len(pairs) == 1:
                    raise too_many_branches(MOST_ROWS, place_of(self.paths.function)) from None
                self._most_pairs[path] = (len(pairs) + 3) // 4
                waiting.append((path, pairs))
                continue
            for fork in following.forks:
                if other := self._path_from(path, fork):
                    waiting.append((other, fork.pairs))
            if reached:
                yield path, reached

    def _path_from(self, path: Path, fork: Fork) -> Path | None:
        if (other := path.forks.get((fork.guard, fork.value))) is None:
            labels = self._labels(fork.witness)
            other = self.paths.fork(path, fork.guard, fork.value, labels, fork.picks)
            self._spend(0)
        later = other.operations[fork.guard :]
        if fork.chance < NEGLIGIBLE and any(each.role is Role.DRAW for each in later):
            self._tails.is_cut = True
            return None
        return other

    def _piece(self, reached: Reached) -> Piece:
        rows: Any = reached.rows
        piece = Piece(
            self._state[reached.pairs],
            self._action[reached.pairs],
            reached.kinds,
            reached.reward,
            rows.counts(),
            rows.chance,
            rows.reward,
            rows.variance,
            reached.done,
            reached.times,
            reached.measures,
        )
        if not piece.is_usable:
            raise OneAtATime("a reward is not a usable number", place_of(self.paths.function))
        return piece

    def _labels(self, pair: int) -> tuple[Hashable, Hashable]:
        return self._states.labels[self._state[pair]], self._actions.labels[self._action[pair]]

    def _spend(self, effort: int) -> None:
        self.effort += effort
        if self.effort + self.paths.effort > self._budget:
            raise self.paths.too_many()
