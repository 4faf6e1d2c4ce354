"""A table whose columns have types: a data frame, a Parquet file or arrays."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence, Set
from decimal import Decimal
from fractions import Fraction
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.problems.tables.database import computed, parquet_columns
from tabq.problems.tables.values import Cell, Coded, Column, cell_of


class Frame:
    separator, encoding = None, "utf-8"

    def __init__(
        self, names: Collection[object], array: Callable[[int, int | None], NDArray[Any]]
    ) -> None:
        """`array(place, most)` gives a column's first rows, or all of them."""
        self.header, self._array = [str(name).strip() for name in names], array
        self._spellings: dict[Hashable, str] = {}

    @classmethod
    def of(cls, frame: Any) -> "Frame":
        """From a pandas or Polars frame, an Arrow table, NumPy arrays, or a Parquet file."""
        if isinstance(frame, Path):
            return cls(parquet_columns(frame, "*", 0), partial(_from_parquet, frame))
        if isinstance(frame, dict):
            return cls(frame, lambda place, most: [*frame.values()][place][:most])
        if hasattr(frame, "iloc"):
            frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
            return cls(frame.columns, lambda place, most: _from_pandas(frame.iloc[:most, place]))
        if hasattr(frame, "lazy"):
            frame = frame.lazy().collect()
            return cls(frame.columns, lambda place, most: frame.to_series(place)[:most].to_numpy())
        return cls(frame.column_names, lambda place, most: frame[place][:most].to_numpy())

    def cells(self, place: int, most: int | None) -> list[Cell]:
        cells, codes = as_coded(self._column(self._array(place, most)))
        return [cells[code] for code in codes.tolist()]

    def records(self) -> Iterator[tuple[int, Sequence[Cell]]]:
        columns = [self.cells(place, None) for place in range(len(self.header))]
        return enumerate([self.header, *zip(*columns, strict=True)])

    def columns(self, places: Collection[int]) -> dict[int, Column]:
        return {place: self._column(self._array(place, None)) for place in places}

    def row_numbers(self, rows: Sequence[int]) -> list[int]:
        return [row + 1 for row in rows]

    def _column(self, array: NDArray[Any]) -> Column:
        if array.ndim == 1 and array.dtype.kind in "biufMm":
            return _widened(array) if array.dtype.char == "f" else array
        try:
            return self._coded(array.tolist())
        except TypeError:  # lists and arrays cannot be keys
            return self._coded([*map(_hashable, array.tolist())])

    def _coded(self, values: list[Hashable]) -> Coded:
        places: dict[Hashable, int] = defaultdict(count().__next__)
        codes = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
        return Coded([self._cell(_hashable(value)) for value in places], codes)

    def _cell(self, value: Hashable) -> Cell:
        """Equal tuples get the same text, and unequal ones never do: NumPy's own is abridged."""
        is_tuple = isinstance(value, tuple)
        return self._spellings.setdefault(value, str(value)) if is_tuple else cell_of(value)


def as_coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    distinct = np.unique(column)
    is_time = column.dtype.kind in "Mm"
    cells = np.where(np.isnat(distinct), "", distinct.astype(str)) if is_time else distinct
    return Coded(cells.tolist(), distinct.searchsorted(column).astype(np.int32))


def _from_parquet(path: Path, place: int, most: int | None) -> NDArray[Any]:
    (values,) = parquet_columns(path, f"#{place + 1}", most).values()
    return np.array(values.tolist(), dtype=object) if np.ma.is_masked(values) else values


def _from_pandas(series: Any) -> NDArray[Any]:
    values = np.asarray(series)
    return np.where(series.isna(), np.array(None), values) if values.dtype == object else values


def _widened(array: NDArray[np.float32]) -> NDArray[np.float64]:
    """A 32-bit 0.7 becomes 0.7, and not 0.699999988."""
    if (array == np.round(array)).all():
        return array.astype(np.float64)
    return computed(["x::VARCHAR::DOUBLE"], array.astype(np.float32))[0]


def _hashable(cell: object) -> Hashable:
    if isinstance(cell, str):
        return cell
    if hasattr(cell, "tolist") and not isinstance(cell, np.datetime64):
        cell = cell.tolist()
    if isinstance(cell, Mapping | Set):
        cell = sorted(map(_hashable, cell.items() if isinstance(cell, Mapping) else cell), key=str)
    if isinstance(cell, list | tuple):
        return _hashable(cell[0]) if len(cell) == 1 else tuple(map(_hashable, cell))
    if isinstance(cell, float | Decimal | Fraction):
        return int(cell) if float(cell).is_integer() else float(cell)
    return cell if isinstance(cell, Hashable) else str(cell)
