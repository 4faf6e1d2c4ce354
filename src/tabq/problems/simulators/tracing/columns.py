"""One traced operation, done for a whole column of numbers, with the result that Python gives.

Every column holds floats, which are exact for truths and for whole numbers of any usual size.
"""

import math
import operator
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import starmap
from typing import Any

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.tracing.numbering import distinct, largest
from tabq.problems.simulators.tracing.shapes import LARGEST_WHOLE, NUMBERS, all_typed, fits_a_column
from tabq.problems.simulators.tracing.traced import (
    Operation,
    either,
    round_to,
    round_whole,
    widened,
)


def _on_whole_numbers(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda *columns: ufunc(*(np.asarray(column).astype(np.int64) for column in columns))


def _same(column: Floats, kind: type = float) -> Floats:
    return column


def _is_true(column: Floats) -> Any:
    return column != 0


# Each with all the functions that it does exactly. None fails, since a division has its own guard.
_EXACT: dict[Any, tuple[Any, ...]] = {
    np.add: (operator.add,),
    np.subtract: (operator.sub,),
    np.multiply: (operator.mul,),
    np.true_divide: (operator.truediv,),
    np.floor_divide: (operator.floordiv,),
    np.remainder: (operator.mod,),
    np.negative: (operator.neg,),
    np.absolute: (abs, math.fabs),
    np.less: (operator.lt,),
    np.less_equal: (operator.le,),
    np.greater: (operator.gt,),
    np.greater_equal: (operator.ge,),
    np.equal: (operator.eq,),
    np.not_equal: (operator.ne,),
    np.minimum: (min,),
    np.maximum: (max,),
    np.floor: (math.floor,),
    np.ceil: (math.ceil,),
    np.trunc: (math.trunc, int, np.int32, np.int64),
    np.rint: (round, round_whole),
    np.where: (either,),
    np.sign: (),
    np.logical_and: (),
    np.logical_or: (),
    np.logical_not: (),
    _same: (float, np.float64, operator.pos, widened),
    _is_true: (bool, np.bool_),
    _on_whole_numbers(np.bitwise_and): (operator.and_, np.bitwise_and),
    _on_whole_numbers(np.bitwise_or): (operator.or_, np.bitwise_or),
    _on_whole_numbers(np.bitwise_xor): (operator.xor, np.bitwise_xor),
}
ON_COLUMNS = {each: ufunc for ufunc, others in _EXACT.items() for each in (ufunc, *others)}
_MAY_GROW: set[Any] = {np.add, np.subtract, np.multiply, np.true_divide, np.floor_divide}
_MAY_GROW |= {np.floor, np.ceil, np.trunc, np.rint}
# These may differ from Python's in the last bit, which matters to a model and not to a sample.
_NEARLY = {operator.pow: np.power, math.pow: np.power, math.atan2: np.arctan2} | {
    getattr(math, name): getattr(np, name)
    for name in "exp expm1 log log1p log2 log10 sqrt sin cos tan tanh hypot".split()  # noqa: SIM905
}


def on_columns(
    operation: Operation, arguments: Sequence[Any], nearly: bool = False
) -> Floats | None:
    """An argument is a column or a constant. None if NumPy has no function that does the same.
    NaN marks the rows for which it fails. The caller turns NumPy's warnings off."""
    function, is_whole = operation.function, not isinstance(operation.value, float)
    if (quick := ON_COLUMNS.get(function)) is not None:
        column: Floats = np.asarray(quick(*arguments), float)
        if quick in _MAY_GROW and (is_whole or not nearly):
            _check_size(column, operation.value)
        return column
    if function in (round_to, np.round):
        return _rounded(*arguments)
    ufunc = function if isinstance(function, np.ufunc) else _NEARLY.get(function)
    if not (nearly and ufunc and ufunc.nin == len(arguments)) or is_whole:
        return None
    column = np.asarray(ufunc(*arguments), float)
    return column if largest(column) < np.inf else np.where(np.isfinite(column), column, np.nan)


def row_by_row(
    function: Callable[..., object], arguments: Sequence[object], examples: Sequence[object]
) -> tuple[Floats, int]:
    """With NaN where it fails or gives no number; and how many calls that took. An argument's
    example is its value in the traced call."""
    which, rows = distinct_rows(arguments, examples)
    with suppress(Exception):  # as a rule, nothing is amiss
        values = list(starmap(function, rows))
        column = np.array(values, float)
        if NUMBERS.issuperset(map(type, values)) and largest(column) < LARGEST_WHOLE:
            return column[which], len(rows)
    return np.array([_number_from(function, row) for row in rows], float)[which], len(rows)


def _rounded(column: Floats, digits: object) -> Floats | None:
    """None if scaling may have made a tie of what is not one, where Python and NumPy differ."""
    if type(digits) is not int or not 0 <= digits <= 15:
        return None
    whole = np.rint(scaled := column * 10.0**digits)
    is_plain = largest(scaled) < LARGEST_WHOLE / 4 and largest(scaled - whole) < 0.5
    return whole / 10.0**digits if is_plain else None


def _check_size(column: Floats, example: object) -> None:
    if math.isnan(size := largest(column)):  # as from inf * 0; NumPy's min and max then differ
        raise OneAtATime("it works out something that is not a number")
    limit = 2**31 if type(example) is np.int32 else LARGEST_WHOLE
    if not isinstance(example, float) and size >= limit:
        raise OneAtATime(f"its whole numbers go beyond {limit:.0e}")


def distinct_rows(
    arguments: Sequence[object], examples: Sequence[object]
) -> tuple[Ints, list[tuple[Any, ...]]]:
    """Each row's place among the distinct ones, and those as Python's arguments."""
    columns = [each for each in arguments if type(each) is np.ndarray]
    which, firsts = distinct(columns, len(columns[0]))
    given = [
        _like(each[firsts], example) if type(each) is np.ndarray else [each] * len(firsts)
        for each, example in zip(arguments, examples, strict=True)
    ]
    return which, list(zip(*given, strict=True))


def _like(column: Floats, example: object) -> list[Any]:
    numbers = all_typed(column, example)
    if not isinstance(example, np.generic):
        return numbers
    whole = np.int32 if type(example) is np.int32 else np.int64
    return [whole(each) if type(each) is int else np.array(each)[()] for each in numbers]


def _number_from(function: Callable[..., object], arguments: tuple[object, ...]) -> Any:
    try:
        value = function(*arguments)
    except Exception:  # a plain call will show the error, with its line
        return np.nan
    return value if fits_a_column(value) else np.nan
