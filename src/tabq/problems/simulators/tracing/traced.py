"""Numbers that record what is done with them.

A traced number holds a real value, from one state and one fall of the draws, so users' code runs
as it always does. Where the code needs the value itself, as an `if` does, the trace gets a guard:
what follows holds only for states and draws that give the same value there.
"""

import math
import operator
from collections.abc import Callable, Hashable, Iterable
from enum import Enum
from functools import partial, reduce
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import current_place
from tabq.problems.simulators.tracing.shapes import (
    NUMBERS,
    fits_a_column,
    is_record,
    leaves,
    with_leaves,
)

MOST_OPERATIONS = 20_000
_SUMS = (operator.add, np.add)
_DIVISIONS = {operator.truediv, operator.floordiv, operator.mod}
_DIVISIONS |= {np.true_divide, np.floor_divide, np.remainder}

Role = Enum("Role", "INPUT CONSTANT COMPUTE DRAW GUARD")


class Operation(NamedTuple):
    role: Role
    function: Any  # a draw has the name of its law here
    arguments: tuple[int, ...]  # the places of earlier operations
    value: Any  # in the traced call


class Codes(dict[tuple[type, Any], int]):
    """A number for each result that a column cannot hold, which is the same in every trace."""

    def of_result(self, function: Callable[..., object], *arguments: object) -> int:
        value = function(*arguments)
        return self.setdefault((type(value), value), len(self))


class Trace:
    """The operations of one call, in order."""

    def __init__(self, watched: int, codes: Codes) -> None:
        self.operations: list[Operation] = []
        self.codes, self.is_open = codes, True
        self._known: dict[Hashable, Traced] = {}
        self.watched, self.line = watched, ""  # a guard's place, and the line that made it

    def record(self, role: Role, function: Any, arguments: Iterable[Any], value: Any) -> "Traced":
        """What is worked out twice is kept once. So `sum(hand)`, after each new card, adds to the
        last sum, and the earlier cards need not be told apart."""
        places = tuple(map(self.place_of, arguments))
        key = None
        if role is Role.COMPUTE:
            key = function, places
        elif role is Role.CONSTANT and type(value) in NUMBERS:
            key = type(value), value
        if key in self._known:
            return self._known[key]
        if role is Role.GUARD and len(self.operations) == self.watched:
            self.line = current_place()
        if len(self.operations) > MOST_OPERATIONS:
            raise OneAtATime(f"one call makes over {MOST_OPERATIONS:,} operations", current_place())
        self.operations.append(Operation(role, function, places, value))
        number = Traced(self, len(self.operations) - 1, value)
        return number if key is None else self._known.setdefault(key, number)

    def place_of(self, number: Any) -> int:
        if not is_free(number):
            number = self.record(Role.CONSTANT, None, (), value_of(number))
        return int(number._place)


class Traced:
    """`arrays.py` gives it its `__array_ufunc__`."""

    __slots__ = ("_is_fixed", "_place", "_trace", "_value")

    def __init__(self, trace: Trace, place: int, value: object) -> None:
        self._trace, self._place, self._value, self._is_fixed = trace, place, value, False

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # so that isinstance(x, int) holds
        return type(self._value)

    def __bool__(self) -> bool:
        return bool(fixed(self if isinstance(self, bool | np.bool_) else apply(bool, self)))

    def __round__(self, digits: object = None) -> Any:
        return apply(round, self) if digits is None else apply(round_to, self, digits)

    def __invert__(self) -> Any:
        return self == 0 if isinstance(self, np.bool_) else apply(operator.sub, -1, self)

    def __divmod__(self, other: Any) -> Any:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> Any:
        return other // self, other % self

    def __copy__(self, *_: object) -> "Traced":
        return self

    __deepcopy__ = __copy__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._value, name):
            raise AttributeError(f"{type(self._value).__name__} has no attribute {name!r}")
        return getattr(fixed(self), name)

    def item(self) -> Any:
        return apply(widened, self, type(np.array(self._value).item()))

    def astype(self, kind: Any) -> Any:
        return apply(np.dtype(kind).type, self)

    def clip(self, low: Any = None, high: Any = None, out: None = None) -> Any:
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def round(self, decimals: int = 0, out: None = None) -> Any:
        return apply(np.round, self, decimals) if decimals else apply(round_whole, self)


def is_free(number: object) -> bool:
    """Whether it may have another value in another state, or on other draws."""
    return type(number) is Traced and not number._is_fixed and number._trace.is_open


def value_of(number: object) -> Any:
    return number._value if type(number) is Traced else number


def fixed(number: Any) -> Any:
    """Its value, which the rest of the trace then takes for granted."""
    if is_free(number):
        number._trace.record(Role.GUARD, None, [number], number._value)
        number._is_fixed = True
    return value_of(number)


def apply(function: Callable[..., object], *arguments: Any) -> Any:
    """Call a pure function, and record the call if any argument is traced."""
    if Traced not in map(type, arguments):
        return function(*arguments)
    values = [*map(value_of, arguments)]
    if not any(map(is_free, arguments)):
        return function(*values)
    if function in _DIVISIONS and arguments[1] == 0:  # a guard, so that arrays never divide by 0
        return function(*map(fixed, arguments))
    try:
        value = function(*values)
    except Exception:  # users' code may catch it, and other values may not raise it
        return function(*map(fixed, arguments))
    trace: Trace = next(filter(is_free, arguments))._trace
    # NumPy's truths add up in one way inside an array, and in another outside it.
    is_sum_of_truths = function in _SUMS and type(value) is np.bool_
    if all(map(_may_be_an_argument, values)) and not is_sum_of_truths:
        if fits_a_column(value):
            return trace.record(Role.COMPUTE, function, arguments, value)
        if isinstance(value, str | Enum | np.generic) and value == value:
            # As in a map of "#" and ".": a path for each answer, and not for each place.
            code = partial(trace.codes.of_result, function)
            fixed(trace.record(Role.COMPUTE, code, arguments, code(*values)))
            return value
    return function(*map(fixed, arguments))


def _may_be_an_argument(value: object) -> bool:
    """What is no number at all, such as a law's name, is passed along as it is."""
    return fits_a_column(value) if isinstance(value, Number) else not isinstance(value, np.ndarray)


def looked_up(function: Callable[..., object], *keys: object) -> Any:
    """As `apply`, for a function of labels, whose numbers may lie inside tuples."""
    if not any(map(is_record, keys)):
        return apply(function, *keys)
    if len(keys) == 1 and type(keys[0]) is tuple and not any(map(is_record, keys[0])):
        return apply(lambda *numbers: function(numbers), *keys[0])  # the same, but much quicker
    return apply(lambda *numbers: function(*with_leaves(keys, numbers)), *leaves(keys))


def choose(condition: object, if_true: object, if_false: object) -> Any:
    return apply(either, condition, if_true, if_false)


def either(condition: object, if_true: object, if_false: object) -> Any:
    return if_true if condition else if_false


def round_to(number: Any, digits: int) -> Any:
    return round(number, digits)


def round_whole(number: Any) -> Any:
    return np.round(number)


def widened(number: object, kind: type) -> Any:
    """In another type, with the same value. So on a column it does nothing, whatever `kind` is."""
    return kind(number)


def as_python(number: object) -> Any:
    return number.item() if type(number) is Traced or isinstance(number, np.generic) else number


def guard_wholeness(numbers: Iterable[object]) -> None:
    """For code that depends on their type: an int in the traced call may be 2.5 in another."""
    wholes = [apply(np.floor, number) == number for number in numbers if is_free(number)]
    fixed(reduce(operator.and_, wholes, True))


def _binary(function: Callable[[Any, Any], object], is_reversed: bool) -> Callable[[Any, Any], Any]:
    def method(self: Traced, other: object) -> Any:
        pair = (other, self) if is_reversed else (self, other)
        if isinstance(other, Number | np.bool_):
            return apply(function, *pair)
        return NotImplemented  # an array comes back through __array_ufunc__

    return method


def _unary(function: Callable[..., object], keeps_trace: bool) -> Callable[..., Any]:
    if keeps_trace:
        return lambda self: apply(function, self)
    return lambda self, *others: function(fixed(self), *others)


_ARITHMETIC = "add sub mul truediv floordiv mod pow lshift rshift and or xor"
for _name in _ARITHMETIC.split():
    setattr(Traced, f"__{_name}__", _binary(getattr(operator, f"__{_name}__"), False))
    setattr(Traced, f"__r{_name}__", _binary(getattr(operator, f"__{_name}__"), True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Traced, f"__{_name}__", _binary(getattr(operator, _name), False))
for _function in (operator.neg, operator.pos, abs, math.floor, math.ceil, math.trunc):
    setattr(Traced, f"__{_function.__name__}__", _unary(_function, True))
for _plain in (int, float, complex, operator.index, hash, format, repr, str):
    setattr(Traced, f"__{_plain.__name__}__", _unary(_plain, False))
