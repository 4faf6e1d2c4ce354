"""Many labels as columns, and a traced function run on them with real draws."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.simulators.draws.sampling import Luck
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.columns import ON_COLUMNS, computed
from tabq.problems.simulators.tracing.numbering import groups
from tabq.problems.simulators.tracing.paths import Path, Paths
from tabq.problems.simulators.tracing.shapes import (
    Shapes,
    is_exact_number,
    labels_like,
    leaves,
    numbers_of,
    typed,
    with_leaves,
)
from tabq.problems.simulators.tracing.traced import Role

MOST_TRACING = 300_000  # in all, as a number of plain calls
FEW_COPIES = 4096  # so many plain calls take a time that nobody notices

Rows = Ints | slice


class Batch(NamedTuple):
    """Labels, such as the states of many copies."""

    known: Shapes
    shapes: Ints  # each label's, as a number in `known`
    numbers: Floats  # a column of this for each label, with zeros after its own numbers

    @staticmethod
    def of(labels: Sequence[Hashable], known: Shapes) -> "Batch":
        rows = [*map(numbers_of, labels)]
        width = max(map(len, rows), default=0)
        numbers = np.array([row + [0] * (width - len(row)) for row in rows], float)
        shapes = np.array([*map(known.number, labels)], np.int32)
        return Batch(known, shapes, np.ascontiguousarray(numbers.reshape(len(rows), width).T))

    @property
    def size(self) -> int:
        return len(self.shapes)

    def take(self, places: Ints) -> "Batch":
        return Batch(self.known, self.shapes[places], self.numbers.take(places, axis=1))

    def then(self, other: "Batch") -> "Batch":
        """These labels, and after them the other's."""
        numbers = np.zeros((max(len(self.numbers), len(other.numbers)), self.size + other.size))
        numbers[: len(self.numbers), : self.size] = self.numbers
        numbers[: len(other.numbers), self.size :] = other.numbers
        return Batch(self.known, np.r_[self.shapes, other.shapes], numbers)

    def label(self, row: int) -> Any:
        example, numbers = self.known.examples[self.shapes[row]], self.numbers[:, row].tolist()
        own = (
            typed(numbers.pop(0), leaf) if is_exact_number(leaf) else leaf
            for leaf in leaves(example)
        )
        return with_leaves(example, own)

    def labels(self) -> list[Any]:
        labels: list[Any] = [None] * self.size
        for rows in groups(self.shapes):
            example = self.known.examples[self.shapes[rows[0]]]
            for row, label in zip(
                rows.tolist(), labels_like(example, self.numbers[:, rows], len(rows)), strict=True
            ):
                labels[row] = label
        return labels

    def columns(self, rows: Rows) -> list[Floats]:
        """Of labels that share a shape."""
        width = self.known.widths[self.shapes[rows][0]]
        return [column[rows] for column in self.numbers[:width]]


class Ending(NamedTuple):
    """The copies that took one path."""

    rows: Rows
    result: Any  # an example of their results
    outputs: list[Any]  # for each number in it, a column or a constant


class _Columns(dict[int, Any]):
    """By the operation's place. Those of a part of the copies are cut out when they are needed."""

    def __init__(
        self, rows: Rows, whole: "_Columns | None" = None, part: Ints | None = None
    ) -> None:
        self.rows, self._whole, self._part = rows, whole, part

    def __missing__(self, at: int) -> Any:
        column = self._whole[at]  # type: ignore[index]
        return self.setdefault(at, column[self._part] if type(column) is np.ndarray else column)

    def part(self, places: Ints) -> "_Columns":
        return _Columns(places if isinstance(self.rows, slice) else self.rows[places], self, places)


class BatchCall:
    """One call of a function for every copy. Its arguments are a label from each batch."""

    def __init__(self, paths: Paths, batches: Sequence[Batch], luck: Luck, lanes: Ints) -> None:
        self._paths, self._batches, self._luck, self._lanes = paths, batches, luck, lanes
        self._effort = 0

    def endings(self) -> Iterator[Ending]:
        """Raises OneAtATime if that is all that the function allows, or would be quicker."""
        shapes = np.zeros(1, np.int64)
        for batch in self._batches:
            if (count := len(batch.known.examples)) > 1:
                shapes = shapes * count + batch.shapes
        waiting = []
        for rows in [slice(None)] if shapes.min() == shapes.max() else groups(shapes):
            columns = _Columns(rows)
            columns.update(enumerate(c for batch in self._batches for c in batch.columns(rows)))
            waiting.append((self._paths.first(self._arguments(columns)), columns))
            self._spend(0)
        while waiting:
            path, columns = waiting.pop()
            self._spend(10 + len(path.operations) - path.since)
            if (left := self._follow(path, columns, waiting)) is not None:
                outputs = [left[at] for at in path.outputs]
                if not waiting:  # one copy a call, against the function itself
                    first = [each[0] if type(each) is np.ndarray else each for each in outputs]
                    picks = self._picks(path, len(path.operations), left)
                    self._paths.confirm(path, self._arguments(left), picks, first)
                yield Ending(left.rows, path.result, outputs)

    def _follow(
        self, path: Path, columns: _Columns, waiting: list[tuple[Path, _Columns]]
    ) -> _Columns | None:
        """The copies that keep to the path. Others are added to those `waiting`."""
        operations = path.operations
        for at in range(path.since + 1, len(operations)):
            role, function, places, value = operations[at]
            if role in (Role.INPUT, Role.CONSTANT):
                columns.setdefault(at, value)
                continue
            arguments = [columns[each] for each in places]
            if role is Role.DRAW:
                columns[at] = self._drawn(path, at, arguments, columns)
                continue
            if role is Role.GUARD:
                leaving = (column := arguments[0]) != value
            else:
                examples = [operations[each].value for each in places]
                column = columns[at] = computed(operations[at], arguments, examples, nearly=True)
                leaving = np.False_ if function in ON_COLUMNS else np.isnan(column)
            if leaving.any():
                others = np.flatnonzero(leaving)
                for rows in groups(column[others]):
                    part, other = columns.part(others[rows]), float(column[others[rows[0]]])
                    waiting.append((self._fork(path, at, other, part), part))
                if len(others) == len(column):
                    return None
                columns = columns.part(np.flatnonzero(~leaving))
        return columns

    def _drawn(self, path: Path, at: int, parameters: list[Any], columns: _Columns) -> Floats:
        turn = sum(each.role is Role.DRAW for each in path.operations[:at])
        name, lanes = path.operations[at].function, self._lanes[columns.rows]
        try:
            return self._luck.draw(turn, name, parameters, lanes).astype(float, copy=False)
        except ValueError:  # plain calls will show the error, with its line
            raise OneAtATime(f"rng.{name} fails", place_of(self._paths.function)) from None

    def _fork(self, path: Path, guard: int, value: float, columns: _Columns) -> Path:
        if (guard, value) not in path.forks:
            picks = self._picks(path, guard, columns)
            self._paths.fork(path, guard, value, self._arguments(columns), picks)
            self._spend(0)
        return path.forks[guard, value]

    def _picks(self, path: Path, end: int, columns: _Columns) -> list[float]:
        return [columns[at][0] for at in range(end) if path.operations[at].role is Role.DRAW]

    def _arguments(self, columns: _Columns) -> tuple[Any, ...]:
        """Of the first of these copies."""
        row = 0 if isinstance(columns.rows, slice) else columns.rows[0]
        return tuple(batch.label(row) for batch in self._batches)

    def _spend(self, effort: int) -> None:
        self._effort += effort
        is_slower = self._effort > max(len(self._lanes), FEW_COPIES)
        if is_slower or self._paths.effort > MOST_TRACING:
            raise self._paths.too_many()
