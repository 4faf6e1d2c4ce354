"""The cells of a file or a frame that holds a matrix, and so has no header to go by."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.tables.columns import Schema
from tabq.problems.tables.kinds import PARQUET, name_of, open_source
from tabq.problems.tables.numbers import number_fault, read_numbers

MOST_CELLS = 10_000_000

Texts = list[list[str]]


class _Numeral(str):
    """A typed number among the texts of a matrix. Its value is never read from its text."""

    def __init__(self, value: float) -> None:
        self.value = value


class MatrixRows(NamedTuple):
    rows: Texts
    lines: list[int]  # each row's number, as the user's editor shows it
    separator: str | None  # None in a workbook or a frame

    def numbers(self, rows: Texts, skipped: int) -> Floats:
        """Those in `rows`, which are its last ones, after the first `skipped` cells of each."""
        lines, width = self.lines[-len(rows) :], len(rows[0])
        for line, cells in zip(lines, rows, strict=True):
            if len(cells) != width:
                raise TabqError(f"row {line} has {len(cells)} cells, and the first has {width}.")
        given = [c.value if isinstance(c, _Numeral) else c for row in rows for c in row[skipped:]]
        (found,), mark = read_numbers([("q", given)], self.separator)
        matrix = found.reshape(len(rows), -1)
        for row, column in np.argwhere(np.isnan(matrix))[:1].tolist():
            fault = number_fault(rows[row][skipped + column], mark, "is no number")
            raise TabqError(f"row {lines[row]}, column {skipped + column + 1}: {fault}.")
        return matrix


def is_lettered(header: Sequence[str]) -> bool:
    """Whether its columns are called A, B, C and so on, so that A does not stand for action."""
    letters = "".join(sorted(header[1:])).upper()
    return len(letters) == len(header) - 1 > 1 and letters in ascii_uppercase


def matrix_rows(source: Any, schema: Schema | None, sheet: str | None = None) -> MatrixRows | None:
    """None if it is a table instead: its header has two of the schema's names."""

    def likeness(header: list[str]) -> int:
        return schema.likeness(header) if schema and not is_lettered(header) else 0

    if hasattr(source, "iloc"):  # pandas, whose index holds the states
        is_counted = type(source.index).__name__ == "RangeIndex"
        source = source.reset_index(drop=is_counted, allow_duplicates=True)
    found = open_source(source, likeness, sheet)
    if likeness(found.header) >= 2 or name_of(source).lower().endswith(PARQUET):
        return None
    matrix, count = MatrixRows([], [], found.separator), 0
    for line, cells in found.records():
        matrix.rows.append([c.strip() if isinstance(c, str) else _Numeral(c) for c in cells])
        matrix.lines.append(line)
        if (count := count + len(cells)) > MOST_CELLS:
            raise TabqError(
                f"it has no header that tabq knows, and a matrix is read up to {MOST_CELLS:,} "
                "cells. Name its columns with --columns, or save a matrix as .npy."
            )
    return matrix
