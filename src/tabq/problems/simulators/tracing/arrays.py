"""NumPy's arrays with traced entries. They hold objects, and are worked on entry by entry."""

from collections.abc import Callable, Iterable
from functools import partial, reduce
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.problems.simulators.tracing.shapes import NUMBERS, leaves, with_leaves
from tabq.problems.simulators.tracing.traced import (
    Traced,
    apply,
    as_python,
    fixed,
    guard_wholeness,
    is_free,
    looked_up,
    value_of,
    widened,
)

# These do to objects what they do to numbers. Any other, such as `zeros_like`, gets the values.
_ON_OBJECTS = {np.sum, np.prod, np.cumsum, np.mean, np.min, np.max, np.any, np.all, np.dot}
_ON_OBJECTS |= {np.clip, np.round, np.diff, np.sort, np.argsort, np.argmin, np.argmax}
_ON_OBJECTS |= {np.concatenate, np.append, np.stack, np.hstack, np.delete, np.roll, np.flip}
_ON_OBJECTS |= {np.copy, np.reshape, np.ravel, np.take, np.shape, np.size, np.ndim}
_ON_OBJECTS |= {np.count_nonzero, np.array_equal}
_ON_OBJECTS |= {np.empty_like, np.atleast_1d}  # `roll` and `hstack` call these
# What a reduction starts from, so that truths are counted in a sum, and `any` gives a truth.
_FIRST: dict[np.ufunc, Any] = {np.add: np.int64(0), np.multiply: np.int64(1)}
_FIRST |= {np.logical_or: np.False_, np.logical_and: np.True_}
_IN_ORDER = 7  # NumPy adds up more floats than this in another order, which rounds differently


def by_ufunc(_: object, ufunc: np.ufunc, method: str, *inputs: object, **options: Any) -> Any:
    out, arrays = options.pop("out", ()), [np.asarray(each) for each in inputs]
    if all(array.dtype != object for array in arrays):
        result = getattr(ufunc, method)(*map(_values_in, inputs), **options)
    elif ufunc is np.matmul and not options:
        result = each_entry(lambda entry: entry, np.matmul(*arrays))
    elif method == "__call__" and not options:
        result = each_entry(partial(_on_entries, ufunc), *inputs)
    elif method == "reduce" and _is_plain_reduction(**options):
        result = _reduced(ufunc, arrays[0], options.get("axis", 0))
    elif method == "accumulate" and arrays[0].ndim == 1 and _is_plain_reduction(**options):
        totals = [_in_turn(ufunc, arrays[0][: end + 1]) for end in range(len(arrays[0]))]
        result = as_array(np.array(totals, dtype=object))
    elif method != "at":  # which changes its input
        given = {name: _values_in(option) for name, option in options.items()}
        result = getattr(ufunc, method)(*map(_values_in, inputs), **given)
    else:
        return NotImplemented
    if "where" in options and out:
        return NotImplemented
    for target in out:
        target[...] = result
    return out[0] if out else result


Traced.__array_ufunc__ = by_ufunc  # type: ignore[attr-defined]


class Valueless:
    """A number that is known only by its distribution."""

    __slots__ = ()


class TracedArray(np.ndarray[Any, Any]):
    """An array whose entries may be traced, or which is looked up by traced numbers."""

    __array_ufunc__, clip = by_ufunc, Traced.clip  # type: ignore[assignment]

    @property
    def dtype(self) -> Any:
        """What it would be in a plain call."""
        if not (_holds_objects(self) and self.size):
            return super().dtype
        guard_wholeness(self.flat)
        return np.dtype(_kind_of(self.flat))

    def __array_function__(self, function: Any, kinds: Any, given: Any, named: Any) -> Any:
        if function not in _ON_OBJECTS:
            given = tuple(map(_values_in, given))
        result = super().__array_function__(function, kinds, given, named)
        is_of_objects = type(result) is np.ndarray and result.dtype == object
        return as_array(result) if is_of_objects else result

    def __getitem__(self, key: object) -> Any:
        if _holds_objects(self) or not any(map(is_free, leaves(key))):
            return super().__getitem__(_plain_key(key))
        table = np.array(self, copy=self.flags.writeable)  # the look-up is done again later
        return looked_up(table.__getitem__, key)

    def __setitem__(self, key: object, value: object) -> None:
        if _holds_objects(self) and (kind := _kind_of(self.flat)) in NUMBERS:
            if kind is not np.float64:  # an array of whole numbers keeps only those
                guard_wholeness(self.flat)
            value = each_entry(partial(_converted, kind), value)
            value = value.astype(object) if type(value) is np.ndarray else value
        super().__setitem__(_plain_key(key), value)

    def mean(self, axis: Any = None, **options: Any) -> Any:  # type: ignore[override]
        return self.sum(axis, **options) / np.size(self, axis)

    def fill(self, value: object) -> None:
        self[...] = value

    def astype(self, kind: object) -> Any:  # type: ignore[override]
        return self._each("astype", kind)

    def round(self, decimals: int = 0, out: None = None) -> Any:  # type: ignore[override]
        return self._each("round", decimals)

    def tolist(self) -> Any:
        entries = np.asarray(self)
        plain = np.frompyfunc(as_python, 1, 1)(entries) if _holds_objects(self) else entries
        return np.asarray(plain).tolist()

    def _each(self, method: str, argument: object) -> Any:
        def one(entry: object) -> Any:
            number = np.array(entry)[()] if type(entry) in NUMBERS else entry
            return getattr(number, method)(argument)

        if _holds_objects(self):
            return each_entry(one, self)
        return getattr(np.asarray(self), method)(argument)


def as_array(entries: NDArray[np.object_]) -> Any:
    """An ordinary array, if its entries are all ordinary numbers."""
    if all(issubclass(type(entry), Number | np.generic) for entry in entries.flat):
        return np.array(entries.tolist()).reshape(entries.shape)
    return entries.view(TracedArray)


def each_entry(function: Callable[..., object], *inputs: object) -> Any:
    """A function of numbers, broadcast over any arrays among its inputs."""
    arrays = np.broadcast_arrays(*(np.asarray(each, dtype=object) for each in inputs))
    results = np.empty(arrays[0].shape, object)
    for index in np.ndindex(results.shape):
        results[index] = function(*(array[index] for array in arrays))
    return as_array(results) if results.ndim else results[()]


def of_one_kind(entries: NDArray[np.object_]) -> Any:
    """With the type that NumPy would give them all."""
    kind = _kind_of(entries.flat)
    return each_entry(lambda entry: apply(widened, entry, kind), entries)


def _holds_objects(array: NDArray[Any]) -> bool:
    return bool(np.asarray(array).dtype == object)


def _kind_of(entries: Iterable[object]) -> type:
    """A continuous draw, which has no value, is a float."""
    values = [*map(value_of, entries)]
    has_draws = any(issubclass(type(value), Valueless) for value in values)
    return np.float64 if has_draws else np.array(values).dtype.type


def _converted(kind: type, entry: Any) -> Any:
    return entry.astype(kind) if issubclass(type(entry), Valueless) else apply(kind, entry)


def _values_in(thing: object) -> Any:
    """An ordinary array or number in place of a traced one, at the price of guards."""
    if type(thing) is not TracedArray:
        return fixed(thing)
    return each_entry(fixed, thing) if _holds_objects(thing) else np.asarray(thing)


def _plain_key(key: object) -> Any:
    return with_leaves(key, map(_values_in, leaves(key)))


def _on_entries(ufunc: np.ufunc, *numbers: Any) -> Any:
    for other in numbers:  # a continuous draw knows what to do with a traced number
        if not isinstance(other, Number | np.bool_):
            return other.__array_ufunc__(ufunc, "__call__", *numbers)
    return apply(ufunc, *numbers)


def _is_plain_reduction(
    axis: Any = 0, dtype: Any = None, keepdims: bool = False, where: Any = True, **others: Any
) -> bool:
    is_cast = dtype is not None and np.dtype(dtype) != bool  # `any` and `all` ask for truths
    return where is True and not (is_cast or keepdims or others or isinstance(axis, tuple))


def _reduced(ufunc: np.ufunc, entries: NDArray[np.object_], axis: int | None) -> Any:
    rows = entries.ravel() if axis is None else np.moveaxis(entries, axis, 0)
    is_long_sum = ufunc is np.add and rows.ndim == 1 and len(rows) > _IN_ORDER
    if is_long_sum and all(isinstance(entry, float) for entry in rows):
        return apply(lambda *numbers: np.sum(numbers), *rows)
    return _in_turn(ufunc, rows)


def _in_turn(ufunc: np.ufunc, rows: NDArray[np.object_]) -> Any:
    first = [_FIRST[ufunc]] if ufunc in _FIRST else []
    return reduce(partial(each_entry, partial(_on_entries, ufunc)), [*first, *rows])
