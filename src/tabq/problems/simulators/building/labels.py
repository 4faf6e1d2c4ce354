"""States or actions, numbered as they are met: singly as labels, or many at once as columns."""

from collections.abc import Hashable
from itertools import count

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.functions import in_order
from tabq.problems.parts import numbers_in
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.tracing.following import Reached
from tabq.problems.simulators.tracing.numbering import Numbering, keys_of
from tabq.problems.simulators.tracing.shapes import LARGEST_WHOLE, Shapes, labels_like, numbers_of

_SHAPE = -1  # the place in a key


class Numbered:
    """Each form is brought up to date only when it is next used."""

    def __init__(self) -> None:
        self.labels: list[Hashable] = []
        self._rows: dict[Hashable, int] = {}
        self._n_rows = 0
        self._shapes = Shapes()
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
        shape, counts = self._shapes.number(example), reached.rows.counts()
        parts = reached.parts_by_pair | reached.parts_by_row
        if not all(np.abs(part).max() < LARGEST_WHOLE for part in parts.values()):
            raise OneAtATime("a number in its state is huge, or is no number")
        offsets, known = np.r_[0, counts.cumsum()], len(self.labels)
        bases = keys_of([(_SHAPE, shape), *reached.parts_by_pair.items()], len(reached.pairs))
        keys = keys_of(reached.parts_by_row.items(), offsets[-1])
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
        flat = [shape for shape, example in enumerate(self._shapes.examples) if numbers_in(example)]
        if len(flat) != 1 or self._numbering.count < len(self.labels) // 2:
            return in_order(self.labels, used.tolist())
        if (self.shapes(used) != flat[0]).any() or len(self._shapes.examples) > 2:
            return in_order(self.labels, used.tolist())
        table = self._table[:, : len(self.labels)]
        order = np.lexsort((*table[:0:-1], table[0] != flat[0]))
        return [self.labels[row] for row in order.tolist()], order.argsort().astype(np.int32)

    def clear(self) -> None:
        """Frees the memory."""
        vars(self).update(vars(Numbered()))

    def _tabulate(self) -> None:
        """Give their columns to the labels that were added one at a time."""
        if (known := self._numbering.count) == len(self.labels):
            return
        rows = [[self._shapes.number(label), *numbers_of(label)] for label in self.labels[known:]]
        widths = np.array([*map(len, rows)])
        table, keys = self._room(widths.max() - 1), np.empty((len(rows), 2), np.uint64)
        for width in np.unique(widths).tolist():
            own = np.flatnonzero(widths == width)
            table[:width, known + own] = block = np.array([rows[row] for row in own], float).T
            keys[own] = keys_of(enumerate(block, _SHAPE), len(own))
        self._numbering.add(keys)

    def _room(self, width: int) -> Floats:
        height, length = self._table.shape
        if height <= width or length < len(self.labels):
            grown = np.zeros((max(height, 1 + width), max(length, 2 * len(self.labels))))
            grown[:height, :length] = self._table
            self._table = grown
        return self._table
