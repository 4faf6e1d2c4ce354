"""Stepping many copies of a simulator at once, with real draws."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.functions import distinct_actions
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.simulators.draws.sampling import Luck
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.reasons import NotExact, OneAtATime
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.batches import Batch, BatchCall, Ending
from tabq.problems.simulators.tracing.paths import Call, Paths, step_paths
from tabq.problems.simulators.tracing.shapes import LARGEST_WHOLE, Shapes


class Stepped(NamedTuple):
    after: Batch
    reward: Floats  # as `step` gives it, which may be a cost
    done: Bools  # as `step` gives it. A state with no actions ends an episode too.


class Copies:
    """Any method may raise OneAtATime, and plain calls are then the way to go on. What is drawn
    follows from a call's `seed` and each copy's lane, which by default is its place."""

    def __init__(self, simulator: Simulator, actions: Sequence[Hashable]) -> None:
        self.simulator, self.shapes = simulator, Shapes()
        self._actions, self._places = (
            Batch.of(actions, Shapes()),
            {a: n for n, a in enumerate(actions)},
        )
        self._surroundings = Reachable(simulator.step, simulator.actions, simulator.start)
        self._step = step_paths(simulator, is_sampling=True)
        self._start = Paths(
            simulator.start, self._traced_start, lambda _, rng, __: simulator.first_state(rng), True
        )
        self._offers = Paths(
            simulator.actions,
            lambda actions: lambda given, *_: tuple(distinct_actions(actions(*given))),
            lambda given, *_: tuple(simulator.actions_in(*given)),
            True,
        )

    def starts(self, seed: int, lanes: Ints) -> Batch:
        return self._gathered(self._call(self._start, [], seed, lanes), len(lanes))

    def step(self, states: Batch, actions: Ints, seed: int, lanes: Ints | None = None) -> Stepped:
        lanes = np.arange(states.size) if lanes is None else lanes
        endings = self._call(self._step, [states, self._actions.take(actions)], seed, lanes)
        reward, done = np.empty((2, states.size))
        for rows, _, outputs in endings:
            reward[rows], done[rows] = outputs[-3], outputs[-1]
        if not (np.abs(reward).max() <= LARGEST_REWARD and ((done == 0) | (done == 1)).all()):
            raise OneAtATime("a reward or an ending is not usable", place_of(self.simulator.step))
        after = [Ending(rows, result[0], outputs[:-3]) for rows, result, outputs in endings]
        return Stepped(self._gathered(after, states.size), reward, done == 1)

    def allowed(self, states: Batch) -> Bools:
        """Shape (copies, actions). It may be read-only."""
        if not callable(self.simulator.actions):
            return np.broadcast_to(
                self._mask(self.simulator.actions), (states.size, len(self._places))
            )
        endings = self._call(self._offers, [states], 0, np.arange(states.size))
        which = np.empty(states.size, np.intp)
        for number, ending in enumerate(endings):
            which[ending.rows] = number
        return np.array([self._mask(ending.result) for ending in endings]).take(which, axis=0)

    def function(self, function: Callable[[Any], Any]) -> Callable[[Batch], Batch]:
        """A user's function of a state, such as a rule, made into one of many states."""
        surroundings, known = Reachable(function), Shapes()
        paths = Paths(
            function,
            lambda twin: lambda given, *_: twin(*given),
            lambda given, *_: function(*given),
            True,
        )

        def of_many(states: Batch) -> Batch:
            endings = self._call(paths, [states], 0, np.arange(states.size), surroundings)
            return self._gathered(endings, states.size, known)

        return of_many

    def _call(
        self,
        paths: Paths,
        batches: Sequence[Batch],
        seed: int,
        lanes: Ints,
        surroundings: Reachable | None = None,
    ) -> list[Ending]:
        """A trace would take hidden state, or draws from another generator, for constants."""
        surroundings, effort = surroundings or self._surroundings, paths.effort
        try:
            with surroundings.listening():
                endings = list(
                    BatchCall(paths, batches, Luck(seed, int(lanes.max()) + 1), lanes).endings()
                )
            if paths.effort > effort:
                surroundings.check()
        except NotExact as why:
            raise OneAtATime(why.cause, why.place) from None
        return endings

    def _gathered(self, endings: list[Ending], count: int, known: Shapes | None = None) -> Batch:
        known, shapes = known or self.shapes, np.empty(count, np.int32)
        numbers = np.zeros((max(len(ending.outputs) for ending in endings), count))
        for rows, example, outputs in endings:
            shapes[rows] = known.number(example)
            for column, output in zip(numbers, outputs, strict=False):
                column[rows] = output
        if not -LARGEST_WHOLE < numbers.min(initial=0) <= numbers.max(initial=0) < LARGEST_WHOLE:
            raise OneAtATime("a number in its state is huge, or is no number")
        return Batch(known, shapes, numbers)

    def _mask(self, offered: Iterable[Hashable]) -> Bools:
        mask = np.zeros(len(self._places), bool)
        try:
            mask[[self._places[action] for action in offered]] = True
        except KeyError as error:
            raise OneAtATime(f"it offers {error}, which a search did not find") from None
        return mask

    def _traced_start(self, start: Any) -> Call:
        if callable(start) and self.simulator.start_takes_rng:
            return lambda _, rng, __: start(rng)
        return lambda _, rng, __: self.simulator.first_state(rng)
