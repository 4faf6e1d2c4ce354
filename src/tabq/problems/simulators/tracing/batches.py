"""Many labels as columns, and a traced function run on them with real draws."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats, Ints
from tabq.problems.simulators.draws.sampling import Luck
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.tracing.columns import ON_COLUMNS, on_columns, row_by_row
from tabq.problems.simulators.tracing.numbering import Numbering, groups, keys_of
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
CONFIRMED = 32  # a path is held against the function itself so many times, and then once in so many
MOST_REMEMBERED = 50_000  # rows; beyond that, they seldom come again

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

    @staticmethod
    def joined(batches: Sequence["Batch"]) -> "Batch":
        shapes, first = np.concatenate([each.shapes for each in batches]), 0
        widths = [len(each.numbers) for each in batches]
        numbers = np.empty((max(widths), len(shapes)))
        numbers[min(widths) :] = 0
        for each in batches:
            numbers[: len(each.numbers), first : (first := first + each.size)] = each.numbers
        return Batch(batches[0].known, shapes, numbers)

    def take(self, rows: Rows) -> "Batch":
        if isinstance(rows, slice):
            return Batch(self.known, self.shapes[rows], self.numbers[:, rows])
        return Batch(self.known, self.shapes.take(rows), self.numbers.take(rows, 1))

    def after(self, number: int | Ints) -> "Batch":
        """Each label as the pair (its number, label)."""
        numbers = np.concatenate([np.full((1, self.size), number, float), self.numbers])
        return Batch(_paired(self.known, len(self.known.examples)), self.shapes, numbers)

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


@lru_cache(maxsize=1)
def _paired(known: Shapes, count: int) -> Shapes:
    pairs = Shapes()
    for example in known.examples[:count]:
        pairs.number((1, example))
    return pairs


class Memo:
    """What a function gave for rows of numbers, so that it is asked once for each."""

    def __init__(self) -> None:
        self._numbering, self._answers = Numbering(), list[NDArray[Any]]()

    @property
    def is_full(self) -> bool:
        return self._numbering.count > MOST_REMEMBERED

    def answers(self, key: Sequence[Any], ask: Callable[[Ints], NDArray[Any]]) -> NDArray[Any]:
        """`key` has the rows as columns. `ask` is given the places of those that are new."""
        numbers, firsts = self._numbering.add(keys_of(enumerate(key), len(key[0])))
        if len(firsts):
            self._answers = [np.concatenate([*self._answers, ask(firsts)])]
        return self._answers[0].take(numbers, axis=0)


class Ending(NamedTuple):
    """The copies that took one path."""

    rows: Rows
    path: Path
    outputs: list[Any]  # for each number in its result, a column or a constant


class _Columns(dict[int, Any]):
    """By the operation's place. Those of a part of the copies are cut out when they are needed."""

    def __init__(self, rows: Rows, whole: "_Columns | None" = None, part: Any = None) -> None:
        self.rows, self._whole, self._part = rows, whole, part
        self.first = 0 if isinstance(rows, slice) else int(rows[0])

    def __missing__(self, at: int) -> Any:
        whole = self._whole[at]  # type: ignore[index]
        return self.setdefault(at, whole.take(self._part) if type(whole) is np.ndarray else whole)

    def part(self, places: Ints) -> "_Columns":
        rows = places if isinstance(self.rows, slice) else self.rows.take(places)
        return _Columns(rows, self, places)


class Batched:
    """A function, called for every copy at once. Its arguments are a label from each batch."""

    def __init__(self, paths: Paths) -> None:
        self.paths, self._roots, self._uses = paths, dict[Hashable, Path](), Counter[Path]()
        self.effort = 0  # of the last call, as a number of plain calls that would take as long
        self.row_calls = 0  # that it made for operations which NumPy lacks

    def endings(self, batches: Sequence[Batch], luck: Luck, lanes: Ints) -> Iterator[Ending]:
        """Raises OneAtATime if that is all that the function allows, or would be quicker."""
        self._batches, self._luck, self._lanes = batches, luck, lanes
        self.effort, self.row_calls, waiting = 0, 0, []
        for rows in _of_each_shape(batches):
            kind = tuple((b.known, b.shapes.item(0 if rows is None else rows[0])) for b in batches)
            inputs = (
                b.numbers[: b.known.widths[at]] for b, (_, at) in zip(batches, kind, strict=True)
            )
            (columns := _Columns(slice(None))).update(enumerate(chain.from_iterable(inputs)))
            columns = columns if rows is None else columns.part(rows)
            if kind not in self._roots:
                self._roots[kind] = self.paths.first(self._arguments(columns))
                self._spend(10)
            waiting.append((self._roots[kind], columns))
        while waiting:
            path, columns = waiting.pop()
            self._spend(10 + len(path.operations) - path.since)
            if (left := self._follow(path, columns, waiting)) is not None:
                outputs = [left[at] for at in path.outputs]
                self._uses[path] += 1
                if self._uses[path] < CONFIRMED or self._uses[path] % CONFIRMED == 0:
                    first = [each[0] if type(each) is np.ndarray else each for each in outputs]
                    picks = self._picks(path, len(path.operations), left)
                    self.paths.confirm(path, self._arguments(left), picks, first)
                yield Ending(left.rows, path, outputs)

    def _follow(
        self, path: Path, columns: _Columns, waiting: list[tuple[Path, _Columns]]
    ) -> _Columns | None:
        """The copies that keep to the path. Others are added to those `waiting`."""
        columns.update(path.constants)
        for at, operation in path.work:
            role, function, places, value = operation
            arguments = [columns[each] for each in places]
            if role is Role.COMPUTE:
                if (column := on_columns(operation, arguments, nearly=True)) is None:
                    examples = [path.operations[each].value for each in places]
                    column, calls = row_by_row(function, arguments, examples)
                    self.row_calls += calls
                columns[at] = column
                if function in ON_COLUMNS:  # none of those fails
                    continue
                leaving = np.isnan(column)
            elif role is Role.GUARD:
                leaving = (column := arguments[0]) != value
            else:
                columns[at] = self._drawn(path, at, arguments, columns)
                continue
            if len(others := leaving.nonzero()[0]):
                for rows in groups(column.take(others)):
                    part, other = columns.part(others.take(rows)), column.item(others[rows[0]])
                    waiting.append((self._fork(path, at, other, part), part))
                if len(others) == len(column):
                    return None
                columns = columns.part((~leaving).nonzero()[0])
        return columns

    def _drawn(self, path: Path, at: int, parameters: list[Any], columns: _Columns) -> Floats:
        turn, name, rows = path.draws.index(at), path.operations[at].function, columns.rows
        lanes = self._lanes if isinstance(rows, slice) else self._lanes.take(rows)
        try:
            return np.asarray(self._luck.draw(turn, name, parameters, lanes, columns.first), float)
        except ValueError:  # plain calls will show the error, with its line
            raise OneAtATime(f"rng.{name} fails", place_of(self.paths.function)) from None

    def _fork(self, path: Path, guard: int, value: float, columns: _Columns) -> Path:
        if (guard, value) not in path.forks:
            picks = self._picks(path, guard, columns)
            self.paths.fork(path, guard, value, self._arguments(columns), picks)
            self._spend(10)
        return path.forks[guard, value]

    def _picks(self, path: Path, end: int, columns: _Columns) -> list[float]:
        return [columns[at][0] for at in path.draws if at < end]

    def _arguments(self, columns: _Columns) -> tuple[Any, ...]:
        """Of the first of these copies."""
        return tuple(batch.label(columns.first) for batch in self._batches)

    def _spend(self, effort: int) -> None:
        self.effort += effort
        is_slower = self.effort > max(len(self._lanes), FEW_COPIES)
        if is_slower or self.paths.effort > MOST_TRACING:
            raise self.paths.too_many()


def _of_each_shape(batches: Sequence[Batch]) -> Sequence[Ints | None]:
    """The copies whose labels are alike in all but their numbers. None stands for all of them."""
    shapes: Ints | None = None
    for batch in batches:
        if (count := len(batch.known.examples)) > 1:
            shapes = batch.shapes if shapes is None else batch.shapes + np.int64(count) * shapes
    return found if shapes is not None and len(found := groups(shapes)) > 1 else [None]
