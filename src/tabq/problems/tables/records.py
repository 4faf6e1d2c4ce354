"""The rows of a text file or a worksheet, with the numbers that the user's editor shows."""

import csv
import gzip
import re
import warnings
import zipfile
import zlib
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabq.errors import TabqError, one_of
from tabq.files import Decoded, decoded
from tabq.problems.labels import listed
from tabq.problems.tables.values import UNCALCULATED, Cell, Coded, Column, cell_of

SEPARATORS = (";", "\t", "|", ",", " ")  # a comma comes late, since it may be a decimal mark
HEADER_WITHIN = 50  # rows that are not blank
HEAD = 1000  # the rows that show what kind of cells a column holds
NUMBER = re.compile(r"[-+\u2212]?((?=[.,]?\d)[\d.,\s]++(e[-+]?\d+)?|inf|nan)", re.IGNORECASE)
_LINE = re.compile(r"\ufeff?([^\r\n]*+(?:\r\n?|\n|\Z))")

Row = tuple[int, Sequence[Cell]]
Likeness = Callable[[list[str]], int]


class Sheet(NamedTuple):
    records: Callable[[], Iterator[Row]]  # each row that is not blank, and its number
    head: list[Row]  # the first of them
    header: list[str]
    skipped: int  # the records up to and including the header
    separator: str | None = None  # None in a workbook
    encoding: str = "utf-8"
    plain_file: Path | None = None  # if DuckDB can read it too

    def cells(self, place: int, most: int) -> list[Cell]:
        rows = self.head[self.skipped :][:most]
        return [cell_of(cells[place]) for _, cells in rows if place < len(cells)]

    def columns(self, places: Collection[int]) -> dict[int, Column]:
        width = len(self.header)
        found = [(p, defaultdict[Cell, int](count().__next__), array("i")) for p in places]
        for line, cells in islice(self.records(), self.skipped, None):
            if len(cells) != width:
                if any(cell_of(cell) != "" for cell in cells[width:]):
                    raise TabqError(f"row {line}: it has more cells than the header's {width}.")
                cells = [*cells, *[""] * width]
            for place, code_of, codes in found:
                codes.append(code_of[cells[place]])
        return {p: Coded([*map(cell_of, own)], np.asarray(codes)) for p, own, codes in found}

    def row_numbers(self, rows: Sequence[int]) -> list[int]:
        """As an editor shows them. `rows` must rise. Slow, so it is for errors only."""
        records = islice(self.records(), self.skipped, self.skipped + rows[-1] + 1)
        return [line for row, (line, _) in enumerate(records) if row in rows]


def text_sheet(path: Path, likeness: Likeness) -> Sheet:
    """The separator is the one that makes a row most like a header, or else parts most rows."""
    text, encoding = _text_of(path)

    def sheet(separator: str, most: int = HEADER_WITHIN) -> Sheet:
        head: list[Row] = []
        with suppress(TabqError):  # the wrong separator can make a quote seem stray
            head.extend(islice(_text_rows(text, separator, strict=False), most))
        found = _headed(lambda: _text_rows(_text_of(path).text, separator), head, likeness)
        plain_file = path if encoding == "utf-8" and separator != " " else None
        return found._replace(separator=separator, encoding=encoding, plain_file=plain_file)

    *usual, spaced = map(sheet, SEPARATORS)
    best = max(usual, key=lambda one: (likeness(one.header), len(one.header)))
    # The words of a title can look like a header with spaces for separators.
    if likeness(best.header) < 2 < likeness(spaced.header) and len(best.header) < 3:
        best = spaced
    elif likeness(best.header) < 2:
        parted = (s for s in usual if 2 * sum(len(row) > 1 for _, row in s.head) >= len(s.head))
        best = next(parted, spaced)
    return sheet(str(best.separator), HEAD)


def worksheet(path: Path, likeness: Likeness, name: str | None) -> Sheet:
    import openpyxl

    def opened(data_only: bool) -> Any:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles, which are not read
            return openpyxl.load_workbook(BytesIO(data), read_only=True, data_only=data_only)

    def rows(title: str) -> Iterator[Row]:
        with _damage_named():
            yield from _worksheet_rows(book[title], lambda: opened(True)[title], stand_ins)

    with _damage_named():
        data = path.read_bytes()
        book = opened(False)
        # A program that cannot calculate formulas stores nothing, or 0 and a request to Excel.
        settings = zipfile.ZipFile(BytesIO(data)).read("xl/workbook.xml")
        stand_ins = (None, 0) if re.search(rb'fullCalcOnLoad="(1|true)"', settings) else (None,)
    names = [sheet.title for sheet in book.worksheets]
    sheets = {
        title: _headed(partial(rows, title), list(islice(rows(title), HEAD)), likeness)
        for title in (names if name is None else [one_of("sheet", name, names)])
    }
    if len(tables := [title for title in sheets if likeness(sheets[title].header) >= 4]) > 1:
        raise TabqError(f"the sheets {listed(tables)} each hold a table. Choose with --sheet.")
    if not sheets:
        raise TabqError("it has no worksheets.")
    return max(sheets.values(), key=lambda sheet: likeness(sheet.header))


def _text_of(path: Path) -> Decoded:
    try:
        data = path.read_bytes()
        return decoded(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
    except (OSError, EOFError, zlib.error) as error:
        raise TabqError(f"it cannot be read: {getattr(error, 'strerror', 0) or error}.") from None


def _text_rows(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    line, gap, edge = 1, f"[^\\S\r\n{separator}]", re.escape(separator)
    # Spaces after a closing quote, and tabs before an opening one, are more than `csv` allows.
    padding = re.compile(f'"{gap}+(?={edge}|\r?$)|(?<![^{edge}])(?! +"){gap}+"')
    lines = (found[1] for found in _LINE.finditer(text))
    lines = (padding.sub('"', one) if '"' in one else one for one in lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        for cells in rows:
            if "".join(cells).strip():
                yield line, cells
            line = rows.line_num + 1
    except csv.Error as error:
        raise TabqError(f"row {line} has a stray quote or a huge cell ({error}).") from None


def _headed(records: Callable[[], Iterator[Row]], head: list[Row], likeness: Likeness) -> Sheet:
    rows = [[str(cell).strip() for cell in cells] for _, cells in head[:HEADER_WITHIN]] or [[]]
    place = max(range(len(rows)), key=lambda index: likeness(rows[index]))
    return Sheet(records, head, rows[place], place + 1)


def _worksheet_rows(
    sheet: object, calculated: Callable[[], object], stand_ins: tuple[int | None, ...]
) -> Iterator[Row]:
    """`calculated` opens the sheet again, with each formula's result in its place."""

    def numbered(opened: Callable[[], Any]) -> Iterator[tuple[int, Any]]:
        (own := opened()).reset_dimensions()  # a wrong size on record would hide rows
        yield from enumerate(own.iter_rows(), 1)

    results = numbered(calculated)
    for line, row in numbered(lambda: sheet):
        cells = [cell_of(cell.value) for cell in row]
        if formulas := [place for place, cell in enumerate(row) if cell.data_type == "f"]:
            found = next(found for number, found in results if number == line)
            for place in formulas:
                lacks = found[place].data_type == "n" and found[place].value in stand_ins
                cells[place] = UNCALCULATED if lacks else cell_of(found[place].value)
        if any(cell != "" for cell in cells):
            yield line, cells


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # a damaged workbook can set off anything
        raise TabqError(f"it is damaged, or is not an .xlsx workbook ({error}).") from None
