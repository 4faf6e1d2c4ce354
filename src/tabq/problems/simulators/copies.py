"""Stepping many copies of a simulator at once, with real draws."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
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
from tabq.problems.simulators.timing import DURATION
from tabq.problems.simulators.tracing.batches import Batch, Batched, Ending, Memo
from tabq.problems.simulators.tracing.numbering import largest
from tabq.problems.simulators.tracing.paths import Call, Path, Paths, StepParts, step_paths
from tabq.problems.simulators.tracing.shapes import LARGEST_WHOLE, Shapes


class Stepped(NamedTuple):
    after: Batch
    reward: Floats  # as `step` gives it, which may be a cost
    done: Bools  # as `step` gives it. A state with no actions ends an episode too.
    duration: Floats | None = None  # if steps have durations
    measures: Mapping[str, Floats] = {}  # those that any copy gave in this step


class TracedCalls:
    """Calls users' functions on many labels at once, and counts what that costs."""

    def __init__(self, *functions: object) -> None:
        self.shapes, self._surroundings = Shapes(), Reachable(*functions)
        self.effort = 0  # what its calls cost apart from their size, as a number of plain calls
        self.row_calls = 0  # of Python's functions, for operations that NumPy lacks
        self._spent, self._shape_of = Counter[Batched](), dict[Path, int]()

    def function(
        self, function: object, call: Callable[..., object] = operator.call
    ) -> Callable[..., Batch]:
        """A user's function of a state, such as a rule, made into one of many states. For one
        state it gives `call(function, state)`, and so on with a label from each further batch."""
        surroundings, known = Reachable(function), Shapes()
        batched = _batched(
            function,
            lambda twin: lambda given, *_: call(twin, *given),
            lambda given, *_: call(function, *given),
        )

        def of_many(states: Batch, *more: Batch) -> Batch:
            endings = self._call(batched, [states, *more], 0, np.arange(states.size), surroundings)
            return self._gathered(endings, states.size, known)

        return of_many

    def _call(
        self,
        batched: Batched,
        batches: Sequence[Batch],
        seed: int,
        lanes: Ints,
        surroundings: Reachable | None = None,
    ) -> list[Ending]:
        surroundings, traced = surroundings or self._surroundings, batched.paths.effort
        with watching(surroundings), np.errstate(all="ignore"):
            luck = Luck(seed, lanes.item(lanes.argmax()) + 1)
            endings = list(batched.endings(batches, luck, lanes))
            if batched.paths.effort > traced:
                surroundings.check()
        self.effort += batched.effort
        self.row_calls += batched.row_calls
        self._spent[batched] += batched.effort
        return endings

    def _gathered(
        self,
        endings: list[Ending],
        count: int,
        known: Shapes,
        label_in: Callable[[Any], Hashable] = lambda result: result,
    ) -> Batch:
        widths, shapes = [len(ending.outputs) for ending in endings], np.zeros(count, np.int32)
        numbers = np.empty((max(widths), count))
        numbers[min(widths) :] = 0
        for rows, path, outputs in endings:
            if path not in self._shape_of:
                self._shape_of[path] = known.number(label_in(path.result))
            if self._shape_of[path]:
                shapes[rows] = self._shape_of[path]
            for column, output in zip(numbers, outputs, strict=False):
                column[rows] = output
        if not largest(numbers.ravel()) < LARGEST_WHOLE:
            raise OneAtATime("a number in its state is huge, or is no number")
        return Batch(known, shapes, numbers)


class Copies(TracedCalls):
    """Any method may raise OneAtATime, and plain calls are then the way to go on. What is drawn
    follows from a call's `seed` and each copy's lane, which by default is its place."""

    def __init__(self, simulator: Simulator, actions: Sequence[Hashable]) -> None:
        super().__init__(simulator.step, simulator.actions, simulator.start)
        self.simulator = simulator
        self.n_paths = 0  # that the copies took in their last step
        self._mask_of, self._has_idle_states = dict[Path, Bools](), False
        self._actions = Batch.of(actions, Shapes())
        self._places = {action: place for place, action in enumerate(actions)}
        self._repeated: Bools = np.zeros((0, len(actions)), bool)
        self._step, self._masks = Batched(step_paths(simulator, is_sampling=True)), Memo()
        self._start = _batched(
            simulator.start, self._traced_start, lambda _, rng, __: simulator.first_state(rng)
        )
        self._offers = _batched(
            simulator.actions,
            lambda actions: lambda given, *_: tuple(distinct_actions(actions(*given))),
            lambda given, *_: tuple(simulator.actions_in(*given)),
        )

    def starts(self, seed: int, lanes: Ints) -> Batch:
        return self._gathered(self._call(self._start, [], seed, lanes), len(lanes), self.shapes)

    def step(self, states: Batch, actions: Ints, seed: int, lanes: Ints | None = None) -> Stepped:
        lanes = np.arange(states.size) if lanes is None else lanes
        endings = self._call(self._step, [states, self._actions.take(actions)], seed, lanes)
        reward, done, self.n_paths = np.empty(states.size), np.empty(states.size), len(endings)
        named: dict[str, Floats] = defaultdict(lambda: np.zeros(states.size))
        after = []
        for rows, path, outputs in endings:
            parts = StepParts.of(path.result, outputs)
            reward[rows], done[rows] = parts.reward, parts.done
            after.append(Ending(rows, path, parts.after))
            for name, amounts in parts.named.items():
                named[name][rows] = amounts
        ended = done == 1
        if not largest(reward) <= LARGEST_REWARD or np.count_nonzero(done != ended):
            raise OneAtATime("a reward or an ending is not usable", place_of(self.simulator.step))
        for name, amounts in named.items():
            if not largest(amounts) <= LARGEST_REWARD or (name == DURATION and amounts.min() < 0):
                raise OneAtATime(f"its {name} is not usable", place_of(self.simulator.step))
        duration = named[DURATION] if self.simulator.timing.is_given else None
        measures = {name: amounts for name, amounts in named.items() if name != DURATION}
        arrivals = self._gathered(after, states.size, self.shapes, operator.itemgetter(0))
        return Stepped(arrivals, reward, ended, duration, measures)

    def allowed(self, states: Batch) -> Bools:
        """Shape (copies, actions). It may be read-only."""
        if not callable(self.simulator.actions):
            return self._listed(states.size)
        if self._masks.is_full:
            return self._offered(states)
        key = [states.shapes, *states.numbers]
        return self._masks.answers(key, lambda rows: self._offered(states.take(rows)))

    def going_on(self, states: Batch, done: Bools) -> tuple[Bools, Batch, Bools]:
        """Which episodes have ended, and of the others the states and their allowed actions."""
        states = states.take((~done).nonzero()[0]) if np.count_nonzero(done) else states
        allowed = self.allowed(states) if states.size else self._repeated[:0]
        if not self._has_idle_states or (acts := _has_any(allowed)).all():
            return done, states, allowed
        done = done.copy()
        done[~done] = ~acts
        return done, states.take(np.flatnonzero(acts)), allowed[acts]

    def too_many(self) -> OneAtATime:
        """The reason to give when its calls have cost more than plain ones would."""
        return max(self._spent, key=self._spent.__getitem__).paths.too_many()

    def _offered(self, states: Batch) -> Bools:
        endings = self._call(self._offers, [states], 0, np.arange(states.size))
        which = np.empty(states.size, np.intp)
        for number, (rows, path, _) in enumerate(endings):
            which[rows] = number
            if path not in self._mask_of:
                self._mask_of[path] = self._mask(path.result)
        return np.array([self._mask_of[ending.path] for ending in endings]).take(which, axis=0)

    def _listed(self, count: int) -> Bools:
        """One mask, repeated and kept. A broadcast row would be copied slowly at each use."""
        if len(self._repeated) < count:
            self._repeated = np.tile(self._mask(self.simulator.actions_in(None)), (2 * count, 1))
            self._repeated.flags.writeable = False
        return self._repeated[:count]

    def _mask(self, offered: Iterable[Hashable]) -> Bools:
        mask = np.zeros(len(self._places), bool)
        try:
            mask[[self._places[action] for action in offered]] = True
        except KeyError as error:
            raise OneAtATime(f"it offers {error}, which a search did not find") from None
        self._has_idle_states |= not mask.any()
        return mask

    def _traced_start(self, start: object) -> Call:
        if callable(start) and self.simulator.start_takes_rng:
            return lambda _, rng, __: start(rng)
        return lambda _, rng, __: self.simulator.first_state(rng)


@contextmanager
def watching(surroundings: Reachable) -> Iterator[None]:
    """A trace or a memo would take hidden state, or another generator's draws, for constants."""
    try:
        with surroundings.listening():
            yield
    except NotExact as why:
        raise OneAtATime(why.cause, why.place) from None


def _has_any(allowed: Bools) -> Bools:
    """Along short rows, `any` takes three times as long."""
    firsts: Ints = np.arange(0, allowed.size, allowed.shape[1]) + allowed.argmax(axis=1)
    return allowed.take(firsts)


def _batched(function: object, traced: Callable[[Any], Call], plain: Call) -> Batched:
    return Batched(Paths(function, traced, plain, is_sampling=True))
