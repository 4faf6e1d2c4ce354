"""The paths through a function, each traced when some state or draw first takes it."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from tabq.errors import TabqError
from tabq.problems.parts import parts_of, plain_label
from tabq.problems.simulators.draws.continuous import Continuous, is_misused
from tabq.problems.simulators.draws.families import FAMILIES
from tabq.problems.simulators.draws.generator import stand_in
from tabq.problems.simulators.draws.laws import NEVER_IN_PRACTICE, Draws, Law, law_of
from tabq.problems.simulators.draws.sampling import Luck
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.reasons import NotExact, OneAtATime
from tabq.problems.simulators.simulator import Simulator, four_values
from tabq.problems.simulators.source import failing_place, place_of
from tabq.problems.simulators.tracing.identity import refuse_identity_tests
from tabq.problems.simulators.tracing.shapes import (
    NUMBERS,
    is_exact_number,
    is_record,
    leaves,
    numbers_of,
    shape_of,
    with_leaves,
)
from tabq.problems.simulators.tracing.traced import Codes, Operation, Role, Trace, is_free, value_of
from tabq.problems.simulators.tracing.twins import Twins

AT_THE_START = -1

# Calls users' function on some arguments and a generator, and gives its result as a label.
Call = Callable[[Any, np.random.Generator, Draws], Any]


@dataclass(eq=False)
class Path:
    """What a function does wherever the guards all hold. Its inputs are its first operations."""

    operations: list[Operation]
    result: Any  # of the traced call; every result has this shape
    outputs: list[int]  # the place of each number in the result
    since: int  # the guard at which it leaves the path that it was found from
    # By a later guard's place and another value there.
    forks: dict[tuple[int, float], "Path"] = field(default_factory=dict)

    @cached_property
    def constants(self) -> dict[int, Any]:
        return {at: it.value for at, it in enumerate(self.operations) if it.role is Role.CONSTANT}

    @cached_property
    def draws(self) -> list[int]:
        return [at for at, it in enumerate(self.operations) if it.role is Role.DRAW]

    @cached_property
    def work(self) -> list[tuple[int, Operation]]:
        """What is left to do after `since`."""
        later = list(enumerate(self.operations))[self.since + 1 :]
        return [(at, it) for at, it in later if it.role not in (Role.INPUT, Role.CONSTANT)]


class Paths:
    """`traced` makes the call through a twin of `function`, and `plain` through the function
    itself, with every check. A path is kept only if the two agree."""

    def __init__(
        self, function: object, traced: Callable[[Any], Call], plain: Call, is_sampling: bool
    ) -> None:
        self.function, self._traced, self._plain = function, traced, plain
        self.effort = 0  # so far, as a number of plain calls that would take as long
        self.lines = Counter[str]()  # how many paths part at each
        self._twins, self._roots = Twins(function), dict[Hashable, Path]()
        self._draws, self._codes = _Replay(is_sampling), Codes()
        self._rng = stand_in(self._draws, np.random.PCG64(0))

    def first(self, arguments: Any) -> Path:
        """The path from which all others are found, for arguments of this shape."""
        if not self._roots:  # the methods of a state have no twins, and are looked at here
            self._surroundings = Reachable(self.function, *map(type, arguments))
            for function in self._surroundings.functions:
                refuse_identity_tests(function)
        if (shape := shape_of(arguments)) not in self._roots:
            self._roots[shape] = self._trace(arguments, (), AT_THE_START)
        return self._roots[shape]

    def fork(
        self, path: Path, guard: int, value: float, arguments: object, picks: Sequence[Any]
    ) -> Path:
        """Trace a call that is known to have this value at the guard, given its first draws.
        NaN stands for an operation that failed, which is most likely the user's error."""
        found = self._trace(arguments, picks, guard)
        if np.isnan(value):
            raise OneAtATime(
                "it looks up or works out something that is not always a number",
                place_of(self.function),
            )
        is_alike = _outline(path.operations[: guard + 1]) == _outline(found.operations[: guard + 1])
        if not (is_alike and found.operations[guard].value == value):
            raise self._unfaithful()
        return path.forks.setdefault((guard, value), found)

    def confirm(
        self, path: Path, arguments: object, picks: Sequence[Any], numbers: Sequence[float]
    ) -> None:
        """That a plain call on these draws gives the result that arrays gave."""
        self._draws.picks = list(picks)
        expected = self._call_plainly(arguments)
        if shape_of(expected) != shape_of(path.result) or not all(
            map(partial(math.isclose, abs_tol=1e-9), numbers_of(expected), numbers)
        ):
            raise self._unfaithful()

    def too_many(self) -> OneAtATime:
        """The reason to give when tracing has cost more than plain calls would."""
        line, count = (self.lines.most_common(1) or [("", 0)])[0]
        if count < len(self._roots):
            cause = "its states or actions differ in more than their numbers"
            return OneAtATime(cause, place_of(self.function))
        return OneAtATime("it goes too many different ways", line)

    def _trace(self, arguments: object, picks: Sequence[Any], since: int) -> Path:
        trace, draws = Trace(since, self._codes), self._draws
        try:
            result, failure = self._call_traced(arguments, picks, trace)
            drawn = draws.made
            expected = self._call_plainly(arguments)  # if this fails too, the error is the user's
            if failure:
                cause = "it does something that needs a plain number"
                raise OneAtATime(cause, failing_place(failure))
            try:
                outputs = [trace.place_of(number) for number in self._match(expected, result)]
            except (TypeError, ValueError):
                raise self._unfaithful() from None
        finally:
            trace.is_open = False
            self.effort += effort_of(trace.operations)
        if drawn != draws.made:
            raise self._unfaithful()
        self.lines[trace.line] += since != AT_THE_START
        return Path(trace.operations, expected, outputs, since)

    def _call_traced(
        self, arguments: object, picks: Sequence[Any], trace: Trace
    ) -> tuple[Any, BaseException | None]:
        """The result, or what stopped it."""
        draws = self._draws
        draws.begin(picks, trace)

        def as_input(leaf: object) -> Any:
            if is_exact_number(leaf):
                return trace.record(Role.INPUT, None, (), leaf)
            return self._twins.of(leaf)

        try:
            inputs = with_leaves(arguments, map(as_input, leaves(arguments)))
            call = self._traced(self._twins.of(self.function))
            with self._surroundings.writes_undone():
                return call(inputs, self._rng, draws), draws.stopped
        except (Exception, NotExact) as error:
            return None, error

    def _match(self, expected: object, result: object) -> Iterator[Any]:
        return _matched(expected, result)

    def _call_plainly(self, arguments: object) -> Any:
        """On the same draws. An error here is the user's, unless the draws were unheard of."""
        draws = self._draws
        draws.begin(draws.picks, None)
        try:
            result = self._plain(arguments, self._rng, draws)
        except TabqError as error:
            if draws.stopped:
                raise draws.stopped from None
            if draws.chance < NEVER_IN_PRACTICE or is_misused(error.__cause__):
                raise OneAtATime(
                    "it fails on some draws", failing_place(error.__cause__ or error)
                ) from None
            raise
        if draws.stopped:
            raise draws.stopped
        return plain_label(result)

    def _unfaithful(self) -> OneAtATime:
        return OneAtATime("it gives other results when it is traced", place_of(self.function))


class _StepPaths(Paths):
    def _match(self, expected: Any, result: Any) -> Iterator[Any]:
        """`sum` and `@` may round an amount otherwise than adding its terms in turn does."""

        def near(plain: float, traced: object) -> Any:
            is_near = is_free(traced) and math.isclose(value_of(traced), plain, rel_tol=1e-12)
            return value_of(traced) if is_near else plain

        after, reward, variance, done, named = expected
        pairs = zip(named, result[4], strict=True)
        named = tuple((name, near(plain, traced)) for (name, plain), (_, traced) in pairs)
        return _matched((after, near(reward, result[1]), variance, done, named), result)


class StepParts(NamedTuple):
    """Something for each number in a step's result, such as its place or its column."""

    after: list[Any]
    reward: Any
    variance: Any  # of the reward's noise
    done: Any
    named: dict[str, Any]  # the duration and the measures

    @staticmethod
    def of(result: Any, outputs: list[Any]) -> "StepParts":
        names = [name for name, _ in result[4]]
        *after, reward, variance, done = outputs[: (count := len(outputs) - len(names))]
        named = dict(zip(names, outputs[count:], strict=True))
        return StepParts(after, reward, variance, done, named)


def effort_of(operations: Sequence[Operation]) -> int:
    """To trace them, or to do them on columns, as a number of plain calls."""
    return 50 + 2 * len(operations)


def step_paths(simulator: Simulator, is_sampling: bool) -> Paths:
    """From (state, action) to the result that StepParts lays out."""

    def traced(step: Any) -> Call:
        def call(pair: Any, rng: np.random.Generator, draws: Draws) -> Any:
            after, reward, done, more = four_values(step(*pair, rng))
            reward = reward.as_reward() if type(reward) is Continuous else reward
            return after, reward, draws.variance, done, tuple(simulator.amounts_in(more or {}))

        return call

    def plain(pair: Any, rng: np.random.Generator, draws: Draws) -> Any:
        after, reward, done, named = simulator.stepper(pair[0], pair[1], rng)()
        if not all(map(is_exact_number, (reward, draws.variance, *dict(named).values()))):
            raise OneAtATime("a reward is huge", place_of(simulator.step))
        return after, reward, draws.variance, done, named

    return _StepPaths(simulator.step, traced, plain, is_sampling)


class _Replay(Draws):
    """Gives the values that it is told to, and then ones at random."""

    def __init__(self, is_sampling: bool) -> None:
        self.is_sampling, self._dice = is_sampling, np.random.default_rng(0)

    def begin(self, picks: Sequence[Any], trace: Trace | None) -> None:
        self.picks, self._trace, self.made = list(picks), trace, list[tuple[Any, ...]]()
        self.chance, self.variance, self.stopped = 1.0, 0.0, None

    def draw(self, name: str, *parameters: object) -> Any:
        numbers, turn = [*map(value_of, parameters)], len(self.made)
        if turn == len(self.picks):
            self.picks.append(self._at_random(name, numbers))
        is_real = name == "random" or name in FAMILIES
        pick = float(self.picks[turn]) if is_real else int(self.picks[turn])
        if not self.is_sampling:
            law = self._law(name, numbers)
            self.chance *= law.chances[law.values.index(pick)] if pick in law.values else 0.0
        self.made.append((name, *numbers))
        return self._trace.record(Role.DRAW, name, parameters, pick) if self._trace else pick

    def _at_random(self, name: str, numbers: list[Any]) -> Any:
        if self.is_sampling:
            luck = Luck(int(self._dice.integers(2**62)), 1)
            return luck.draw(0, name, numbers, np.zeros(1, int))[0]
        law = self._law(name, numbers)
        return law.values[self._dice.choice(len(law.values), p=law.chances)]

    def _law(self, name: str, numbers: list[Any]) -> Law:
        try:
            return law_of(name, *numbers)
        except NotExact as why:
            self.stop(why)


def _outline(operations: list[Operation]) -> list[tuple[Any, ...]]:
    """What two calls share until a guard parts them."""
    return [
        (role, arguments, value if role is Role.CONSTANT and type(value) in NUMBERS else None)
        for role, _, arguments, value in operations
    ]


def _matched(expected: object, result: object) -> Iterator[Any]:
    """The traced call's number for each number of the plain call's. Raises ValueError if the two
    results differ. Hashing any other part makes guards of the traced numbers inside it."""
    if is_record(expected):
        for pair in zip(parts_of(expected), parts_of(result), strict=True):
            yield from _matched(*pair)
    elif is_exact_number(expected) and value_of(result) == expected:
        yield result if is_free(result) else expected
    elif hash(result) != hash(expected) or result != expected:
        raise ValueError
