"""States or actions, numbered as they are met: singly as labels, or many at once as columns."""

from collections.abc import Hashable
from fractions import Fraction
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.functions import in_order
from tabq.problems.parts import numbers_in
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.tracing.following import Reached
from tabq.problems.simulators.tracing.numbering import Numbering, groups, keys_of
from tabq.problems.simulators.tracing.shapes import (
    LARGEST_WHOLE,
    Shapes,
    is_exact_number,
    labels_like,
    leaves,
    numbers_of,
    with_leaves,
)

_FAMILY = -1  # the place in a key


class _Layout(NamedTuple):
    """How labels of one shape make their keys. Equal labels must have equal keys whatever their
    shapes: a named tuple equals a plain one, and a member of an IntEnum equals its number."""

    family: int  # the same for all shapes whose labels may be equal
    places: list[int]  # of each column, among a label's leaves
    constants: list[tuple[int, float]]  # the other leaves that equal a number, with their places

    def entries(self, columns: dict[int, Any], is_whole: bool = True) -> list[tuple[int, Any]]:
        """For `keys_of`. A key that is the sum of two has its constants in only one."""
        own = [(self.places[number], column) for number, column in columns.items()]
        return [(_FAMILY, self.family), *self.constants, *own] if is_whole else own


class Numbered:
    """Each form is brought up to date only when it is next used."""

    def __init__(self) -> None:
        self.labels: list[Hashable] = []
        self._rows: dict[Hashable, int] = {}
        self._n_rows = 0
        self._shapes = Shapes()
        self._layouts: list[_Layout] = []  # for each shape
        self._families: dict[Hashable, int] = {}
        self._numbering = Numbering()
        self._table = np.zeros((1, 0))  # each label's shape, and below that its numbers

    def rows(self) -> dict[Hashable, int]:
        self._rows.update(zip(self.labels[self._n_rows :], count(self._n_rows)))
        self._n_rows = len(self.labels)
        return self._rows

    def add(self, label: Hashable) -> int:
        """For a label that is not in `rows()`."""
        self._rows[label], self._n_rows = self._n_rows, self._n_rows + 1
        self.labels.append(label)
        return self._n_rows - 1

    def shapes(self, rows: Ints) -> Ints:
        self._tabulate()
        return np.asarray(self._table[0, rows], np.int64)

    def columns(self, rows: Ints) -> list[Floats]:
        """The numbers of labels that share a shape."""
        width = len(numbers_of(self.labels[rows[0]]))
        return [column[rows] for column in self._table[1 : 1 + width]]

    def add_many(self, example: Hashable, reached: Reached) -> Ints:
        """The row of each next state of each pair. They all have the example's shape."""
        self._tabulate()
        shape, counts = self._shape(example), reached.rows.counts()
        parts = reached.parts_by_pair | reached.parts_by_row
        if not all(np.abs(part).max() < LARGEST_WHOLE for part in parts.values()):
            raise OneAtATime("a number in its state is huge, or is no number")
        offsets, known = np.r_[0, counts.cumsum()], len(self.labels)
        layout = self._layouts[shape]
        bases = keys_of(layout.entries(reached.parts_by_pair), len(reached.pairs))
        keys = keys_of(layout.entries(reached.parts_by_row, is_whole=False), offsets[-1])
        found, firsts = self._numbering.add_sums(bases, reached.kinds, offsets, keys)
        if len(firsts):
            ends = counts[reached.kinds].cumsum()
            pair = ends.searchsorted(firsts, "right")
            row = offsets[1:][reached.kinds[pair]] + firsts - ends[pair]
            columns = [
                parts[place][row]
                if place in reached.parts_by_row
                else np.broadcast_to(parts[place], ends.shape)[pair].astype(float)
                for place in range(len(parts))
            ]
            self.labels += labels_like(example, columns, len(firsts))
            self._room(len(columns))[: 1 + len(columns), known : len(self.labels)] = [
                np.full(len(firsts), shape),
                *columns,
            ]
        return found

    def in_order(self, used: Ints) -> tuple[list[Hashable], Ints]:
        """As `functions.in_order`, but on the columns where there are many."""
        if self._numbering.count < len(self.labels) // 2:
            return in_order(self.labels, used.tolist())
        self._tabulate()
        table = self._table[:, : len(self.labels)]
        shapes = zip(self._shapes.examples, self._layouts, strict=True)
        is_flat = np.array([bool(numbers_in(each)) and not own.constants for each, own in shapes])
        is_other = ~is_flat[table[0].astype(np.intp)]  # such as None, for the end
        if len(self._families) > 1 + is_other.any() or is_other[used].any():
            return in_order(self.labels, used.tolist())
        order = np.lexsort((*table[:0:-1], is_other))
        return [self.labels[row] for row in order.tolist()], order.argsort().astype(np.int32)

    def clear(self) -> None:
        """Frees the memory."""
        vars(self).update(vars(Numbered()))

    def _tabulate(self) -> None:
        """Give their columns to the labels that were added one at a time."""
        if (known := self._numbering.count) == len(self.labels):
            return
        new = self.labels[known:]
        shapes = np.array([*map(self._shape, new)])
        table, keys = self._room(max(self._shapes.widths)), np.empty((len(new), 2), np.uint64)
        for own in groups(shapes):
            shape = shapes[own[0]]
            columns = np.array([numbers_of(new[row]) for row in own], float).T
            table[0, known + own], table[1 : 1 + len(columns), known + own] = shape, columns
            keys[own] = keys_of(self._layouts[shape].entries(dict(enumerate(columns))), len(own))
        self._numbering.add(keys)

    def _shape(self, label: Hashable) -> int:
        if (shape := self._shapes.number(label)) == len(self._layouts):
            own = leaves(label)
            blank = with_leaves(label, [0 if _equals_a_float(leaf) else leaf for leaf in own])
            numbers = [(at, leaf) for at, leaf in enumerate(own) if _equals_a_float(leaf)]
            places = [at for at, leaf in numbers if is_exact_number(leaf)]
            constants = [(at, float(leaf)) for at, leaf in numbers if at not in places]
            family = self._families.setdefault(blank, len(self._families))
            self._layouts.append(_Layout(family, places, constants))
        return shape

    def _room(self, width: int) -> Floats:
        height, length = self._table.shape
        if height <= width or length < len(self.labels):
            grown = np.zeros((max(height, 1 + width), max(length, 2 * len(self.labels))))
            grown[:height, :length] = self._table
            self._table = grown
        return self._table


def _equals_a_float(leaf: Any) -> bool:
    if is_exact_number(leaf):
        return True
    is_small = isinstance(leaf, int | Fraction) and -LARGEST_WHOLE < leaf < LARGEST_WHOLE
    return is_small and float(leaf) == leaf
