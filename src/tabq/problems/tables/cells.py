"""The columns of one file or frame, each read as its role requires."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, naming
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.tables import times
from tabq.problems.tables.columns import Schema, Use, option
from tabq.problems.tables.database import csv_columns
from tabq.problems.tables.frames import as_coded
from tabq.problems.tables.kinds import name_of, open_source
from tabq.problems.tables.numbers import number_fault, read_numbers
from tabq.problems.tables.records import HEAD, NUMBER, Sheet
from tabq.problems.tables.values import Cell, Coded, Column, fault_of

NUMBERS = ("probability", "reward", "cost", "q", "duration", "measure")
FLAGS = ("done", "terminated", "truncated", "best")
YES = ("true", "t", "yes", "y", "1", "1.0", "1,0")
NO = ("false", "f", "no", "n", "0", "0.0", "0,0")
_MOST_CODES = 4  # an unused column with more texts than this is no end flag

_CASTS = {
    ".": "try_cast({0} AS DOUBLE)",
    ",": "if('.' IN {0}, NULL, try_cast(replace({0}, ',', '.') AS DOUBLE))",
}


class Words(NamedTuple):
    texts: list[str]
    codes: Ints  # each row's place in `texts`


class Cells:
    def __init__(self, given: object, schema: Schema, sheet: str | None) -> None:
        self.name = name_of(given)
        self.values: dict[Use, NDArray[Any]] = {}  # numbers, times and flags
        self.words: dict[Use, Words] = {}
        self.spare: dict[int, Words] = {}  # unused columns that could mark the endings
        self.found_flags: list[int] = []  # those that proved to
        with naming(f"In {self.name}"):
            source = open_source(given, schema.likeness, sheet)
            if not source.header:
                raise TabqError("it is empty.")
            self.source = _by_position(source, schema) if isinstance(source, Sheet) else source
            self.roles = schema.roles(self.source.header)
            faults = self._read(schema)
        if faults:
            self.fail(*min(faults))

    def __len__(self) -> int:
        return self._length

    def row_numbers(self, rows: Sequence[int] | Ints) -> list[int]:
        return self.source.row_numbers([*map(int, rows)])

    def fail(self, row: int, column: int, fault: str) -> NoReturn:
        line, name = self.row_numbers([row])[0], self.source.header[column]
        if column in self.roles.get("duration", ()):
            ignore = option("ignore", self.source.header, [column])
            fault += f". If this is not the time that each step takes, add {ignore}"
        raise TabqError(f"{self.name}, row {line}, column {name!r}: {fault}.")

    def _read(self, schema: Schema) -> list[tuple[int, int, str]]:
        """Gives the first bad cell of each column: its row, its place and its fault."""
        if timed := [*filter(self._has_numbers, schema.durations(self.source.header, self.roles))]:
            self.roles["duration"] = (timed[0],)
        uses = [(role, place) for role, places in self.roles.items() for place in places]
        readings = schema.readings(self.source.header, self.roles, self._holds_numbers)
        numeric = [use for use in uses if use[0] in NUMBERS or use in readings]
        few = self._possible_flags(schema)
        columns, mark = self._fetch(uses, numeric, few)
        first = columns[uses[0][1]]
        self._length = len(first.codes if isinstance(first, Coded) else first)
        if not self._length:
            raise TabqError("it has a header but no rows.")

        mark = self._keep_numbers(numeric, columns, mark)
        self.decimal_comma = mark == ","
        for place in few:
            spare = as_coded(columns[place])
            texts, codes = np.unique(_folded(spare.cells), return_inverse=True)
            if len(texts) <= _MOST_CODES:
                self.spare[place] = Words(texts.tolist(), codes.astype(np.int8)[spare.codes])

        faults = []
        for role, place in uses:
            column, amounts = columns[place], self.values.get((role, place))
            if amounts is None:
                is_bad = self._convert((role, place), column)
            else:
                is_bad = ~(np.abs(amounts) <= LARGEST_REWARD) & ~(np.isinf(amounts) & (role == "q"))
                if role == "duration":
                    is_bad |= amounts < 0
                if schema.allows_none and isinstance(column, Coded):
                    is_bad &= np.array([cell != "None" for cell in column.cells])[column.codes]
            if is_bad.any():
                row = int(is_bad.argmax())
                cell = column.cells[column.codes[row]] if isinstance(column, Coded) else column[row]
                amount = None if amounts is None else amounts[row]
                faults.append((row, place, _fault(_text(cell), role, amount, mark)))
        return faults

    def spare_numbers(self, place: int) -> Floats | None:
        """An unused column, if every cell is a number. It has no say in how the others are read."""
        use = ("measure", place)
        with suppress(TabqError):
            if self._has_numbers(place):
                self._keep_numbers([use], *self._fetch([use], [use], []))
        amounts = self.values.get(use)
        return amounts if amounts is not None and np.abs(amounts).max() <= LARGEST_REWARD else None

    def _keep_numbers(
        self, numeric: list[Use], columns: dict[int, Column], mark: str | None
    ) -> str | None:
        """Gives the decimal mark."""
        written: dict[Use, Coded] = {}
        for use in numeric:
            if isinstance(column := columns[use[1]], Coded) or column.dtype.kind in "Mm":
                written[use] = as_coded(column)  # so that a date is no amount
            else:
                self.values[use] = np.asarray(column, dtype=np.float64)
        if written:
            cells = [(role, own.cells) for (role, _), own in written.items()]
            numbers, mark = read_numbers(cells, self.source.separator)
            for (use, own), values in zip(written.items(), numbers, strict=True):
                self.values[use] = values[own.codes]
        return mark

    def _possible_flags(self, schema: Schema) -> list[int]:
        """The unused columns that could be an end flag under another name."""
        if "done" not in schema.known or {"done", "terminated"} & self.roles.keys():
            return []
        unused = schema.unused(self.source.header, self.roles)
        return [p for p in unused if len({*_folded(self.source.cells(p, HEAD))}) <= _MOST_CODES]

    def _fetch(
        self, uses: list[Use], numeric: list[Use], few: list[int]
    ) -> tuple[dict[int, Column], str | None]:
        """DuckDB reads a tidy file, and casts its numbers if all are written as the first are.

        Also gives the decimal mark, if it cast them.
        """
        source, places = self.source, {*few, *(place for _, place in uses)}
        if isinstance(source, Sheet) and source.plain_file:
            head = [(role, source.cells(place, HEAD)) for role, place in numeric]
            mark = read_numbers(head, source.separator)[1] if head else None
            casts = {place: _CASTS[mark] for _, place in numeric} if mark else {}
            for place in self.roles.get("time", ()):
                if all(times.IS_USUAL.match(str(cell)) for cell in source.cells(place, HEAD)):
                    casts[place] = times.USUAL
            worded = {use[1] for use in uses if use not in numeric and use[0] != "time"}
            for own in ({p: sql for p, sql in casts.items() if p not in worded}, {}):
                if columns := csv_columns(source, places - own.keys(), own):
                    return columns, mark
        return source.columns(places), None

    def _convert(self, use: Use, column: Column) -> Bools:
        """Keeps a column of times, flags or labels, and gives the rows that have no usable cell."""
        role, place = use
        if role == "time":
            self.values[use] = times.read_times(column, self.source.header[place])
            return np.asarray(~np.isfinite(self.values[use]))
        cells, codes = as_coded(column)
        if role in FLAGS:
            self.values[use] = np.isin(_folded(cells), YES).take(codes)
            is_bad = np.isin(_folded(cells), (*YES, *NO), invert=True)
        else:
            self.words[use] = Words([*map(_text, cells)], codes)
            is_bad = np.array([*map(fault_of, self.words[use].texts)], dtype=np.bool_)
        return is_bad[codes] if is_bad.any() else is_bad

    def _has_numbers(self, place: int) -> bool:
        return any(map(_text, self.source.cells(place, HEAD))) and self._holds_numbers(place)

    def _holds_numbers(self, place: int) -> bool:
        """A few cells that are not, such as n/a, are faults in a column of numbers."""
        texts = [*filter(None, map(_text, self.source.cells(place, HEAD)))]
        return sum(bool(NUMBER.fullmatch(text)) for text in texts) >= len(texts) / 2


def _by_position(sheet: Sheet, schema: Schema) -> Sheet:
    """Where the user names columns by position and no row is a header, they are 1, 2, 3..."""
    first, width = sheet.head[0][1], max(len(cells) for _, cells in sheet.head)
    likeness, has_number = schema.likeness(sheet.header), any(map(NUMBER.fullmatch, sheet.header))
    if has_number and likeness < 2 and not schema.given:
        guess = ",".join(f"{role}={place}" for place, role in enumerate(schema.needed, 1))
        raise TabqError(f"it has no header. Add one, or give positions, as in --columns {guess}.")
    is_data = has_number and {"action", "reward", "cost"} & schema.mapped.keys()
    if (likeness >= 2 and not is_data) or min(schema.positions, default=width + 1) > width:
        return sheet
    numbers = [text for text in map(_text, first) if text]
    if numbers != [str(n) for n in range(len(numbers))]:  # which is how pandas heads its columns
        return sheet._replace(header=[str(n + 1) for n in range(width)], skipped=0)
    if 0 not in schema.positions:
        raise TabqError("its first row could be a header or data. Put names above its columns.")
    return sheet._replace(header=[*map(_text, first)], skipped=1)


def _text(cell: Cell) -> str:
    """With one way to write é. A typed NaN is an empty cell."""
    return unicodedata.normalize("NFC", str(cell).strip()) if cell == cell else ""


def _folded(cells: list[Cell]) -> list[str]:
    return [_text(cell).lower() for cell in cells]


def _fault(text: str, role: str, value: float | None, mark: str | None) -> str:
    """`value` is the number that was read, in a column of numbers."""
    if value is not None and role == "duration" and value < 0:
        return f"{text[:60]!r} is below 0"
    if value is not None and np.isfinite(value):
        return f"{text[:60]!r} is too large: the limit is {LARGEST_REWARD:g}"
    if value is not None:
        return number_fault(text, mark, "is not a usable number")
    if role == "time":
        wanted = "a number, a date or a time. Write dates as 2024-03-31"
    else:
        wanted = "true or false, yes or no, 1 or 0"
    return fault_of(text) or f"{text[:60]!r} is not {wanted}"
