"""Watching a program run, and recording what each write to its table was computed from."""

import operator
import re
import sys
import traceback
from collections.abc import Callable, Generator, ValuesView
from dataclasses import dataclass
from typing import Any

import numpy as np

from tabq.checking.choices import EPSILON
from tabq.checking.instrumenting import WATCH
from tabq.checking.layouts import as_number, holds_integers
from tabq.checking.marks import Keys, Marks, Row, frame_of
from tabq.checking.roles import declared, role_of, says_over

WRITES = 3000  # of one table in a period: enough to meet rare starts and ends
ROUNDS = 400_000  # of loops and subscripts in a period
PERIODS = 6  # that may end for their rounds
_FRAME_ROUNDS = 100  # that a subscript of a data frame counts as, being so much slower
_MOST_SOURCES = 24
_NOT_VALUES = re.compile(r"(?i)^(?!.*q).*(polic|prob|\bpi\b)")  # marks would break their sum of 1


class Enough(BaseException):
    """Ends the program."""


@dataclass
class WorldStep:
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    is_last: bool = False  # of its episode, for whatever reason
    is_real: bool = True  # or the watch moved the world
    writes: int = 0
    action: str = ""
    total: float = 0.0  # of the episode's rewards so far
    observed: str = ""  # before the step, if observations are discrete
    is_first: bool = False  # of its episode


@dataclass
class Write:
    state: Keys
    action: Any
    row: Row  # as it was before
    value: float
    is_sum: bool
    read: dict[float, tuple[Keys, Row]]  # the marks that went into it, and the row of each
    looked_at: tuple[Keys, Row] | None  # the last other row that was read, to whatever effect
    numbers: set[float]  # the other numbers that went into it
    worked: set[float]  # those of them that the program had worked out
    named: dict[str, set[float]]  # what it calls alpha, gamma and epsilon
    draw: tuple[float, float] | None  # the last since the write before, and its epsilon
    move: WorldStep
    paid_by: WorldStep | None  # the step whose very reward it added to a value, however long after
    is_over: bool  # its episode, says the world or a variable such as `done`
    callers: list[str]  # from the function that wrote it outwards
    files: list[str]  # in which they are

    @property
    def other_rows(self) -> list[tuple[Keys, Row]]:
        return [found for found in self.read.values() if found[0] != self.state]


class Watch:
    """What instrumented code calls. `is_enough` is given each table's writes when a period ends."""

    def __init__(self, is_enough: Callable[[list[Write]], bool]) -> None:
        self.is_enough, self.marks = is_enough, Marks()
        self.period = self.rounds = self.idle_periods = 0
        self.is_on, self.is_done, self.has_world = True, False, False
        self.may_end = False  # or else its episodes only ever run out of steps
        self.is_lost = False  # a marked number has gone into arithmetic on a whole table
        self.has_whole_step = False  # it has scaled an error or a target by a step size of 1
        self.unpacked: list[str | None] = [None] * 5  # the roles of what it takes from `step`
        self.resets_to_pair = False  # or else to the observation alone, as in the old Gym
        self.writes: dict[int, list[Write]] = {}
        self.moves = [WorldStep()]
        self.payments: dict[int, WorldStep] = {}  # by the identity of their rewards
        self.error = ""  # what ended the period
        self.cut: tuple[list[str], float] | None = None  # where an integer table cut a value
        self._sources: dict[float, set[float]] = {}
        self._turned: dict[int, tuple[Any, Any]] = {}
        self._sums: set[float] = set()
        self._draws: set[float] = set()
        self._draw: tuple[float, float] | None = None
        self._paid_by: dict[float, WorldStep | None] = {}

    def is_past(self, period: int) -> bool:
        self.rounds += self.is_on
        if len(self._sources) > ROUNDS / 10:
            self._forget()
        if self.rounds > ROUNDS:
            self.idle_periods += 1
            self.close()
        if self.is_done and self.is_on:
            raise Enough
        return period != self.period

    def close(self, error: str = "") -> None:
        """End this period. Loops that began in it are left, and the program goes on."""
        self.error, self.is_done = error, self.is_done or self.idle_periods > PERIODS
        for writes in filter(None, self.writes.values()):
            self.is_done |= self.is_enough(writes)
        self.period, self.rounds, self.writes, self.moves = self.period + 1, 0, {}, [WorldStep()]
        self.payments.clear()

    def apply(self, name: str, left: Any, right: Any) -> Any:
        result, is_sum = getattr(operator, name)(left, right), name.endswith(("add", "sub"))
        if self.is_on and type(result) is np.ndarray and name[0] != "i":
            self._follow_array(name, left, right, result)
        if not self.is_on or type(result) is int or (value := as_number(result)) is None:
            return result
        parts = {part for part in (as_number(left), as_number(right)) if part is not None}
        if is_sum and not (parts & self._sources.keys() or parts & self.marks.row_of.keys()):
            return result  # such as a count
        parts |= {1 / float(right)} if "div" in name and as_number(right) else set()
        marks, plain = set[float](), set[float]()
        for part in parts:
            sources = self._sources.get(part, set())
            own = self.marks.row_of.keys() & (part, *sources)
            marks |= own
            plain |= sources - own if own else {part, *sources}
        if not value or value in plain:
            marks.clear()  # the table has cancelled out
        is_scaled = name.endswith(("mul", "div"))
        self.has_whole_step |= is_scaled and 1 in parts and bool(parts - {1} & self._sums)
        if marks and self.payments:
            paid = [self.payments.get(id(each)) for each in (left, right) if is_sum]
            self._paid_by[value] = next(filter(None, [*paid, *map(self._paid_by.get, parts)]), None)
        # A long calculation, as of a shaped reward, counts as its result alone.
        is_long = len(plain) > (_MOST_SOURCES if marks else _MOST_SOURCES / 2)
        self._sources[value] = marks | (plain & parts if is_long else plain)
        self._sums |= {value} if is_sum or (name == "mul" and parts & self._sums) else set()
        return result

    def converted(self, function: Any, value: Any, *digits: int) -> Any:
        """`int` and `float` once took an array of one number. `round` would lose the thread."""
        if function is not int and any(digits) and as_number(value) in self._sums:
            return value
        return function(value.item() if getattr(value, "size", 0) == 1 else value, *digits)

    def totalled(self, function: Any, *given: Any) -> Any:
        """A sum or a mean over a row, as in Expected SARSA, carries that row's marks."""
        given = tuple(list(each) if isinstance(each, Generator) else each for each in given)
        result = function(*given)
        if self.is_on and (value := as_number(result)):
            rows = [getattr(function, "__self__", ()), *given]
            rows = [
                r for r in rows if isinstance(r, list | ValuesView) or getattr(r, "ndim", 0) == 1
            ]
            parts = {as_number(n) or 0 for row in rows if len(row) < _MOST_SOURCES for n in row}
            sources = parts.union(*(self._sources.get(part, ()) for part in parts))
            if marks := sources & self.marks.row_of.keys():
                self._sources[value] = marks
        return result

    def dotted(self, left: Any, right: Any) -> Any:
        return self.totalled(operator.matmul, left, right)

    def turned(self, array: Any) -> Any:
        """Always the same view, since a table is known by its identity."""
        if id(array) not in self._turned:
            self._turned[id(array)] = array, np.moveaxis(array, 0, -1)
        return self._turned[id(array)][1]

    def read(self, holder: Any, key: Any) -> Any:
        self.rounds += self.is_on * (_FRAME_ROUNDS if frame_of(holder) is not None else 1)
        return self.marks.read(holder, key) if self.is_on else holder[key]

    def look_up(self, method: Any, key: Any, *rest: Any) -> Any:
        """`get` and `setdefault`. A cell that is not there yet is put there, to carry a mark."""
        found, holder = method(key, *rest), getattr(method, "__self__", None)
        if not (self.is_on and isinstance(holder, dict)):
            return found
        if as_number(found) is not None and self.marks.keys(holder, key)[0] in self.marks.tables:
            holder[key] = found
        return self.read(holder, key) if key in holder else found

    def change(self, holder: Any, key: Any, name: str, value: Any, title: str) -> None:
        self.write(self.apply(name, self.read(holder, key), value), holder, key, title)

    def write(self, given: Any, holder: Any, key: Any, title: str) -> None:
        if not self.is_on or _NOT_VALUES.search(title) or (value := as_number(given)) is None:
            holder[key] = given
            return
        keys, marks = self.marks.keys(holder, key), self.marks
        # A table has two keys or more, and is given sums. It is called Q, or they have a fraction.
        is_new = keys[0] not in marks.tables and len(keys) > 2 and value in self._sums
        numbers = self._sources[value] - {value} if is_new else set()
        if is_new and (role_of(title) == "q" or any(0 < number < 1 for number in numbers)):
            if not holds_integers(holder):
                marks.tables[keys[0]] = holder
            elif value % 1:
                self.cut = self.cut or (_callers()[0], value)
        holder[key] = given
        if keys[0] in marks.tables:
            state, action, writes = keys[:-1], keys[-1], self.writes.setdefault(keys[0], [])
            is_known = action in marks.rows[state]
            # A write that only rounds the last one, fills a new cell or ignores an end is no step.
            is_again = not writes or (writes[-1].state, writes[-1].action) == (state, action)
            is_again &= value not in self._sources or self._is_plain(value)
            is_idle = self.moves[-1].terminated and value == marks.rows[state].get(action)
            if not is_idle and (value in self._sums or (is_known and not is_again)):
                writes.append(self._record(state, action, value))
                holder[key] = 0.0
                marks.renew(state) if is_known else self.read(holder, key)
                marks.lately_read.clear()
                self._draws |= self._sums  # so that its error is not taken for a new draw
            self._forget()
            if len(writes) >= WRITES:
                self.close()

    def explores(self, test: str, epsilon: Any, other: Any) -> Any:
        """Compares epsilon with a new draw. Its own may start at 1, and hide its greedy choice."""
        own, draw = as_number(epsilon), as_number(other)
        is_new = self.is_on and draw not in self._draws
        # An error that comes from the table is no draw, and its `eps` is a tolerance.
        if is_new and own is not None and draw is not None and self._is_plain(draw):
            epsilon = EPSILON if 0.001 <= own <= 1 and epsilon is not True else own
            self._draws.add(draw)
            self._draw = draw, epsilon
        return getattr(operator, test)(epsilon, other)

    def stepped(self, reward: Any, ended: Any) -> None:
        if not self.has_world:
            self.moves.append(WorldStep(as_number(reward) or 0, is_last=bool(as_number(ended))))

    def _follow_array(self, name: str, left: Any, right: Any, result: Any) -> None:
        """A row's marks are followed one by one, as in max(gamma * row). A table's are lost."""
        for one, other in ((left, right), (right, left)):
            is_table = id(one) in self.marks.tables and np.ndim(one) > 1
            self.is_lost |= is_table and not self._is_plain(as_number(other) or 0)
        is_row = 1 < result.size < _MOST_SOURCES and result.dtype.kind == "f"
        for pair in np.broadcast(left, right) if is_row else ():
            if not all(map(self._is_plain, pair)):
                self.apply(name, *pair)

    def _forget(self) -> None:
        """What each number was computed from."""
        self._sources, self._sums, self._paid_by = {}, set(), {}

    def _is_plain(self, number: float) -> bool:
        return self.marks.row_of.keys().isdisjoint({number, *self._sources.get(number, ())})

    def _record(self, state: Keys, action: Any, value: float) -> Write:
        marks, sources = self.marks, {value, *self._sources.get(value, ())}
        numbers, move = set(filter(self._is_plain, sources)), self.moves[-1]
        worked = {n for n in numbers if n % 1 and n not in self._sources.get(n, {n})}
        worked |= {n for n in numbers if round(n, 4) != n}  # as by a call, such as a mean of marks
        marks.lowest = min(marks.lowest, 0, *numbers - self._sums)
        given = (n for n in sources if n in self._sources.get(n, {n}))  # a sum may equal a mark
        read = {m: (at, dict(marks.rows[at])) for m in given if (at := marks.row_of.get(m))}
        move.writes += 1
        callers, files, namespaces = _callers()
        other = next((at for at in reversed(marks.lately_read) if at != state), None)
        looked_at = (other, dict(marks.rows[other])) if other and other[0] == state[0] else None
        facts = value in self._sums, read, looked_at, numbers, worked, declared(namespaces)
        draw, self._draw = self._draw, None
        row, is_over = dict(marks.rows[state]), move.is_last or says_over(namespaces)
        when = draw, move, self._paid_by.get(value), is_over
        return Write(state, action, row, value, *facts, *when, callers, files)


def _callers() -> tuple[list[str], list[str], list[dict[str, Any]]]:
    """The program's running functions, by the names that `function` takes; files; variables."""
    stack = traceback.walk_stack(sys._getframe())
    frames = [frame for frame, _ in stack if WATCH in frame.f_builtins]
    names = [frame.f_code.co_qualname.rpartition("<locals>.")[2] for frame in frames]
    files = [frame.f_code.co_filename for frame in frames]
    return names, files, [*(frame.f_locals for frame in frames), frames[0].f_globals]
