"""Numbers that record what is done with them.

A traced number holds a real value, from one state and one fall of the draws, so users' code runs
as it always does. Where the code needs the value itself, as an `if` does, the trace gets a guard:
what follows holds only for states and draws that give the same value there.
"""

import math
import operator
from collections.abc import Callable, Iterable
from enum import Enum
from functools import partial, reduce
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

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


class Trace:
    def __init__(self, watched: int) -> None:
        self.operations: list[Operation] = []
        self.is_open = True
        self.watched, self.line = watched, ""  # a guard's place, and the line that made it

    def record(self, role: Role, function: Any, arguments: Iterable[Any], value: Any) -> "Traced":
        places = tuple(map(self.place_of, arguments))
        if role is Role.GUARD and len(self.operations) == self.watched:
            self.line = current_place()
        if len(self.operations) > MOST_OPERATIONS:
            raise OneAtATime(f"one call makes over {MOST_OPERATIONS:,} operations", current_place())
        self.operations.append(Operation(role, function, places, value))
        return Traced(self, len(self.operations) - 1, value)

    def place_of(self, number: Any) -> int:
        if not is_free(number):
            number = self.record(Role.CONSTANT, None, (), value_of(number))
        return int(number._place)


class Traced:
    __slots__ = ("_is_fixed", "_place", "_trace", "_value")

    def __init__(self, trace: Trace, place: int, value: Any) -> None:
        self._trace, self._place, self._value, self._is_fixed = trace, place, value, False

    @property  # type: ignore[misc]
    def __class__(self) -> Any:  # so that isinstance(x, int) holds
        return type(self._value)

    def __bool__(self) -> bool:
        return bool(fixed(self if isinstance(self, bool | np.bool_) else apply(bool, self)))

    def __round__(self, digits: Any = None) -> Any:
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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return by_ufunc(ufunc, method, *inputs, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(self._value, name):
            raise AttributeError(f"{type(self._value).__name__} has no attribute {name!r}")
        return getattr(fixed(self), name)

    def item(self) -> Any:
        kind = bool if isinstance(self, bool | np.bool_) else int
        return apply(float if isinstance(self, float) else kind, self)

    def astype(self, kind: Any) -> Any:
        return apply(np.dtype(kind).type, self)

    def clip(self, low: Any = None, high: Any = None, out: None = None) -> Any:
        raised = self if low is None else np.maximum(self, low)
        return raised if high is None else np.minimum(raised, high)

    def round(self, decimals: int = 0, out: None = None) -> Any:
        return apply(np.round, self, decimals) if decimals else apply(round_whole, self)


def is_free(number: Any) -> bool:
    """Whether it may have another value in another state, or on other draws."""
    return type(number) is Traced and not number._is_fixed and number._trace.is_open


def value_of(number: Any) -> Any:
    return number._value if type(number) is Traced else number


def fixed(number: Any) -> Any:
    """Its value, which the rest of the trace then takes for granted."""
    if is_free(number):
        number._trace.record(Role.GUARD, None, [number], number._value)
        number._is_fixed = True
    return value_of(number)


def apply(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a pure function, and record the call if any argument is traced."""
    if Traced not in map(type, arguments):
        return function(*arguments)
    if not any(map(is_free, arguments)):
        return function(*map(value_of, arguments))
    if function in _DIVISIONS and arguments[1] == 0:  # a guard, so that arrays never divide by 0
        return function(*map(fixed, arguments))
    values = [*map(value_of, arguments)]
    try:
        value = function(*values)
    except Exception:  # users' code may catch it, and other values may not raise it
        value = None
    # What is no number at all, such as a law's name, is passed along as it is.
    numbers = [each for each in values if isinstance(each, Number)]
    # NumPy's truths add up in one way inside an array, and in another outside it.
    is_unsure = np.ndarray in map(type, values) or (function in _SUMS and type(value) is np.bool_)
    if is_unsure or not all(map(fits_a_column, [value, *numbers])):
        return function(*map(fixed, arguments))
    trace: Trace = next(filter(is_free, arguments))._trace
    return trace.record(Role.COMPUTE, function, arguments, value)


def looked_up(function: Callable[..., Any], *keys: Any) -> Any:
    """As `apply`, for a function of labels, whose numbers may lie inside tuples."""
    if not any(map(is_record, keys)):
        return apply(function, *keys)
    if len(keys) == 1 and type(keys[0]) is tuple and not any(map(is_record, keys[0])):
        return apply(lambda *numbers: function(numbers), *keys[0])  # the same, but much quicker
    return apply(lambda *numbers: function(*with_leaves(keys, numbers)), *leaves(keys))


def choose(condition: Any, if_true: Any, if_false: Any) -> Any:
    return apply(either, condition, if_true, if_false)


def either(condition: Any, if_true: Any, if_false: Any) -> Any:
    return if_true if condition else if_false


def round_to(number: Any, digits: int) -> Any:
    return round(number, digits)


def round_whole(number: Any) -> Any:
    return np.round(number)


class TracedArray(np.ndarray[Any, Any]):
    """An array whose entries may be traced, or which is looked up by traced numbers."""

    __array_ufunc__, clip = Traced.__array_ufunc__, Traced.clip  # type: ignore[assignment]

    def __getitem__(self, key: Any) -> Any:
        if self.dtype == object or not any(map(is_free, leaves(key))):
            return super().__getitem__(with_leaves(key, map(fixed, leaves(key))))
        table = np.array(self, copy=self.flags.writeable)  # the look-up is done again later
        return looked_up(table.__getitem__, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.dtype == object and isinstance(old := self[key], np.generic):
            value = apply(old.__class__, value)  # an array of whole numbers keeps only those
        super().__setitem__(key, value)

    def astype(self, kind: Any) -> Any:  # type: ignore[override]
        return self._each("astype", kind)

    def round(self, decimals: int = 0, out: None = None) -> Any:  # type: ignore[override]
        return self._each("round", decimals)

    def tolist(self) -> Any:
        entries = np.asarray(self)
        plain = np.frompyfunc(as_python, 1, 1)(entries) if self.dtype == object else entries
        return np.asarray(plain).tolist()

    def _each(self, method: str, argument: Any) -> Any:
        def one(entry: Any) -> Any:
            return getattr(np.array(entry)[()] if type(entry) in NUMBERS else entry, method)(
                argument
            )

        return (
            each_entry(one, self)
            if self.dtype == object
            else getattr(np.asarray(self), method)(argument)
        )


def as_python(number: Any) -> Any:
    return number.item() if type(number) is Traced or isinstance(number, np.generic) else number


def as_array(entries: NDArray[np.object_]) -> Any:
    """An ordinary array, if its entries are all ordinary numbers."""
    if all(issubclass(type(entry), Number | np.generic) for entry in entries.flat):
        return np.array(entries.tolist()).reshape(entries.shape)
    return entries.view(TracedArray)


def each_entry(function: Callable[..., Any], *inputs: Any) -> Any:
    """A function of numbers, broadcast over any arrays among its inputs."""
    arrays = np.broadcast_arrays(*(np.asarray(each, dtype=object) for each in inputs))
    results = np.empty(arrays[0].shape, object)
    for index in np.ndindex(results.shape):
        results[index] = function(*(array[index] for array in arrays))
    return as_array(results) if results.ndim else results[()]


def by_ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = (), **options: Any) -> Any:
    def one(*numbers: Any) -> Any:
        for other in numbers:  # a continuous draw knows what to do with a traced number
            if not isinstance(other, Number | np.bool_):
                return other.__array_ufunc__(ufunc, "__call__", *numbers)
        return apply(ufunc, *numbers)

    arrays = [np.asarray(each) for each in inputs]
    if all(array.dtype != object for array in arrays):
        plain = (np.asarray(each) if type(each) is TracedArray else each for each in inputs)
        result = getattr(ufunc, method)(*plain, **options)
    elif ufunc is np.matmul:
        result = each_entry(lambda entry: entry, np.matmul(*arrays))
    elif method == "__call__" and not options:
        result = each_entry(one, *inputs)
    elif method == "reduce" and not (options.get("keepdims") or "initial" in options):
        entries, axis = arrays[0], options.get("axis", 0)
        rows = entries.flat if axis is None else np.moveaxis(entries, axis, 0)
        first = [] if ufunc.identity is None else [np.int64(ufunc.identity)]  # truths are counted
        result = reduce(partial(each_entry, one), [*first, *rows])
    elif method == "accumulate" and arrays[0].ndim == 1:
        totals = [by_ufunc(ufunc, "reduce", arrays[0][: end + 1]) for end in range(len(arrays[0]))]
        result = as_array(np.array(totals, dtype=object))
    else:
        raise TypeError(f"{ufunc.__name__} cannot be traced")
    for target in out:
        np.asarray(target)[...] = result
    return out[0] if out else result


def _binary(function: Callable[[Any, Any], Any], is_reversed: bool) -> Callable[[Any, Any], Any]:
    def method(self: Traced, other: Any) -> Any:
        pair = (other, self) if is_reversed else (self, other)
        if isinstance(other, Number | np.bool_):
            return apply(function, *pair)
        return NotImplemented  # an array comes back through __array_ufunc__

    return method


def _unary(function: Callable[..., Any], keeps_trace: bool) -> Callable[..., Any]:
    if keeps_trace:
        return lambda self: apply(function, self)
    return lambda self, *others: function(fixed(self), *others)


for _name in (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "lshift",
    "rshift",
    "and",
    "or",
    "xor",
):
    setattr(Traced, f"__{_name}__", _binary(getattr(operator, f"__{_name}__"), False))
    setattr(Traced, f"__r{_name}__", _binary(getattr(operator, f"__{_name}__"), True))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Traced, f"__{_name}__", _binary(getattr(operator, _name), False))
for _function in (operator.neg, operator.pos, abs, math.floor, math.ceil, math.trunc):
    setattr(Traced, f"__{_function.__name__}__", _unary(_function, True))
for _plain in (int, float, complex, operator.index, hash, format, repr, str):
    setattr(Traced, f"__{_plain.__name__}__", _unary(_plain, False))
