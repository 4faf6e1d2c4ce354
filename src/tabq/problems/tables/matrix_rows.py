"""The cells of a file or a frame that holds a matrix, and so has no header to go by."""

from collections.abc import Iterable
from string import ascii_uppercase
from typing import Any, NamedTuple

from tabq.errors import TabqError
from tabq.problems.tables.columns import Schema
from tabq.problems.tables.frames import Frame
from tabq.problems.tables.kinds import PARQUET, name_of, open_source
from tabq.problems.tables.numbers import Numeral
from tabq.problems.tables.records import Record, Row

MOST_CELLS = 10_000_000


class MatrixRows(NamedTuple):
    records: list[Record]
    separator: str | None  # None in a workbook or a frame


def matrix_rows(source: Any, schema: Schema | None, sheet: str | None = None) -> MatrixRows | None:
    """None if it is a table instead: its header has two of the schema's names."""

    def likeness(header: list[str]) -> int:
        letters = "".join(sorted(header[1:])).upper()  # places may be called A, B, C and so on
        is_lettered = len(letters) == len(header) - 1 > 1 and letters in ascii_uppercase
        return schema.likeness(header) if schema and not is_lettered else 0

    if hasattr(source, "iloc"):  # pandas, whose index holds the states
        is_counted = type(source.index).__name__ == "RangeIndex"
        source = source.reset_index(drop=is_counted, allow_duplicates=True)
    found = open_source(source, likeness, sheet)
    if likeness(found.header) >= 2 or name_of(source).lower().endswith(PARQUET):
        return None
    rows: Iterable[Row]
    if isinstance(found, Frame):
        columns = [found.cells(place, None) for place in range(len(found.header))]
        rows = enumerate([found.header, *zip(*columns, strict=True)])
    else:
        rows = found.records()
    records, count = [], 0
    for line, cells in rows:
        records.append((line, [c if isinstance(c, str) else Numeral(c) for c in cells]))
        if (count := count + len(cells)) > MOST_CELLS:
            raise TabqError(
                f"it has no header that tabq knows, and a matrix is read up to {MOST_CELLS:,} "
                "cells. Name its columns with --columns, or save a matrix as .npy."
            )
    return MatrixRows(records, found.separator)
