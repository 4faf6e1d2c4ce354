"""A label as a shape and its numbers: `(3, "wet", (1, 2))` is `(_, "wet", (_, _))` and 3, 1, 2.

Labels of one shape can be held as columns, and so be stepped together.
"""

import copy
import dataclasses
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import repeat
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.problems.parts import own_names, parts_of

NUMBERS = frozenset({int, float, bool, np.int32, np.int64, np.float64, np.bool_})
LARGEST_WHOLE = 2**53  # beyond this, a float does not hold every whole number
_NUMBER = object()


def is_exact_number(value: Any) -> bool:
    """Whether arithmetic on floats does just what arithmetic on this does."""
    return type(value) in NUMBERS and bool(-LARGEST_WHOLE < value < LARGEST_WHOLE)


def fits_a_column(value: object) -> bool:
    """Any float will do in the course of a step, if it is not NaN."""
    return bool(value == value) if type(value) in (float, np.float64) else is_exact_number(value)


def is_record(label: object) -> bool:
    """Whether it is its parts and no more, so that it equals any other with equal parts."""
    kind: type = type(label)
    if kind is tuple or kind in NUMBERS:
        return kind is tuple
    if isinstance(label, tuple) or not _has_plain_equality(kind):
        return _has_plain_equality(kind)
    return bool(getattr(label, "__dict__", {}).keys() <= set(own_names(label)))


def leaves(label: object) -> list[Any]:
    return (
        [leaf for part in parts_of(label) for leaf in leaves(part)] if is_record(label) else [label]
    )


def numbers_of(label: object) -> list[Any]:
    return [leaf for leaf in leaves(label) if is_exact_number(leaf)]


def shape_of(label: object) -> Hashable:
    if not is_record(label):
        return _NUMBER if is_exact_number(label) else (None, label)
    return type(label), *map(shape_of, parts_of(label))


class Shapes:
    """Numbered as they are met."""

    def __init__(self) -> None:
        self.examples: list[Hashable] = []
        self.widths: list[int] = []  # how many numbers each has
        self._numbers: dict[Hashable, int] = {}

    def number(self, label: Hashable) -> int:
        number = self._numbers.setdefault(shape_of(label), len(self.examples))
        if number == len(self.examples):
            self.examples.append(label)
            self.widths.append(len(numbers_of(label)))
        return number


def with_leaves(label: object, new: Iterable[object]) -> Any:
    new = iter(new)
    if not is_record(label):
        return next(new)
    return with_parts(label, [with_leaves(part, new) for part in parts_of(label)])


def labels_like(example: object, columns: Iterable[Floats], count: int) -> list[Any]:
    """Labels of this shape, from a column for each of its numbers."""
    return list(_labels(example, iter(columns), count))


def typed(number: float, example: object) -> Any:
    """Python's number, of the example's type if it can be: `min(2, 2.5)` has either."""
    if isinstance(example, float) or not number.is_integer():
        return number
    return (
        bool(number) if isinstance(example, bool | np.bool_) and number in (0, 1) else int(number)
    )


def all_typed(column: Floats, example: object) -> list[Any]:
    if (
        type(example) in (int, np.int32, np.int64)
        and ((whole := column.astype(np.int64)) == column).all()
    ):
        return list(whole.tolist())
    return [typed(number, example) for number in column.tolist()]


def _labels(example: object, columns: Iterator[Floats], count: int) -> Iterable[Any]:
    if not is_record(example) or not parts_of(example):
        return (
            all_typed(next(columns), example)
            if is_exact_number(example)
            else repeat(example, count)
        )
    rows = zip(*[_labels(part, columns, count) for part in parts_of(example)], strict=True)
    return rows if type(example) is tuple else map(partial(with_parts, example), rows)


def with_parts(example: object, parts: Sequence[object]) -> Any:
    if isinstance(example, tuple):
        return tuple.__new__(type(example), parts)
    record = copy.copy(example)
    for name, part in zip(own_names(example), parts, strict=True):
        object.__setattr__(record, name, part)  # it may be frozen
    return record


@cache
def _has_plain_equality(kind: type) -> bool:
    if issubclass(kind, tuple):
        return kind is tuple or (hasattr(kind, "_make") and kind.__eq__ is tuple.__eq__)
    if not dataclasses.is_dataclass(kind):
        return False
    # The method that `dataclass` writes has no file.
    is_written = (
        getattr(kind.__eq__, "__code__", None) and kind.__eq__.__code__.co_filename[0] == "<"
    )
    return bool(is_written) and all(field.compare for field in dataclasses.fields(kind))
