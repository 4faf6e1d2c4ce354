"""The columns of one file or frame as arrays. No cell or column name is ever put in a query."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NoReturn

import duckdb
import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.tables import numbers
from tabq.problems.tables.columns import Roles, Schema
from tabq.problems.tables.kinds import name_of
from tabq.problems.tables.sources import (
    Connection,
    Source,
    open_source,
    scan_text,
    scan_tidied,
    workspace,
)

NUMBERS = ("probability", "reward", "cost", "q")
FLAGS = ("done", "terminated", "truncated", "best")
_YES = ("true", "t", "yes", "y", "1", "1.0", "1,0")
_NO = ("false", "f", "no", "n", "0", "0.0", "0,0")


@dataclass
class Cells:
    name: str
    source: Source
    roles: Roles
    words: list[str]  # every text in the columns of labels
    columns: dict[int, Any]  # by position: numbers, flags, episodes' hashes, or places in `words`
    kept: Bools  # which of the view's rows are data, not blank rows, titles or the header
    decimal_comma: bool

    def __len__(self) -> int:
        return int(np.count_nonzero(self.kept))

    def row_numbers(self, rows: Sequence[int] | Ints) -> list[int]:
        """As an editor shows them. `rows` must rise. Slow, so it is for errors only."""
        if (sheet := self.source.sheet) is None:
            return list((np.flatnonzero(self.kept)[rows] + 1).tolist())
        wanted = set(rows)
        records = islice(sheet.records(), sheet.skipped, sheet.skipped + rows[-1] + 1)
        return [line for row, (line, _) in enumerate(records) if row in wanted]

    def fail(self, row: int, column: int, fault: str) -> NoReturn:
        header = self.source.header
        where = f", column {header[column]!r}" if column < len(header) else ""
        raise TabqError(f"{self.name}, row {self.row_numbers([row])[0]}{where}: {fault}.")


def read_cells(given: Any, schema: Schema, sheet: str | None) -> Cells:
    name = name_of(given)
    with workspace() as (database, folder):
        try:
            source = open_source(database, folder, given, schema.likeness, sheet)
            roles = schema.roles(source.header)
            cells = None
            if source.sheet and source.sheet.separator not in (None, " "):
                try:
                    scan_text(database, given, source.sheet)
                    cells = _fetch(database, name, source, roles)
                except duckdb.Error:
                    pass  # reading it row by row either copes, or says where the fault is
            if cells is None:
                if source.sheet:
                    scan_tidied(database, folder, source.sheet)
                cells = _fetch(database, name, source, roles)
        except TabqError as error:
            raise TabqError(f"In {name}: {error}") from None
        except (duckdb.Error, OSError) as error:
            raise TabqError(f"Cannot read {name}: {str(error).splitlines()[0]}") from None
        _check(database, cells)
    return cells


def _fetch(database: Connection, name: str, source: Source, roles: Roles) -> Cells:
    width = len(source.header)
    role_of = {place: role for role, places in roles.items() for place in places}
    numeric = [f"c{place}" for place, role in role_of.items() if role in NUMBERS]
    worded = [f"c{p}" for p, role in role_of.items() if role not in (*NUMBERS, *FLAGS, "episode")]
    read_as = {f"c{place}": f"c{place}" for place in role_of}
    amounts = [f"c{place}" for place, role in role_of.items() if role in ("reward", "cost")]
    if amounts and (sign := numbers.currency(database, amounts)):
        read_as |= {column: numbers.without_currency(column, sign) for column in amounts}

    # Labels cross into Python once each, and the rows as their hashes. The same pass looks for
    # commas in the numbers.
    texts = [f"coalesce({column}, '')" for column in worded]
    commas = " OR ".join(f"contains({column}, ',')" for column in numeric)
    distinct = f"SELECT DISTINCT unnest([{', '.join(texts)}, if({commas}, ',', '')]) FROM cells"
    found = database.sql(f"SELECT #1, hash(#1) FROM ({distinct}) ORDER BY 2").fetchall()
    words, hashes = [word for word, _ in found], np.array([key for _, key in found], np.uint64)
    if (hashes[1:] == hashes[:-1]).any():
        raise TabqError(f"two labels, one {words[int(np.diff(hashes).argmin())]!r}, hash alike.")
    separator = source.sheet.separator if source.sheet else None
    mark = "."
    if "," in words:
        mark = numbers.decimal_mark(database, [read_as[column] for column in numeric], separator)

    def expression(column: str, role: str) -> str:
        if role in NUMBERS:
            return numbers.expression(read_as[column], mark, is_share=role == "probability")
        if role == "episode":
            text = f"nullif(if(suffix({column}, '.0'), {column}[:-3], trim({column})), '')"
            return f"if({text} IS NULL, 0, hash({text}) | 1)"
        if role in FLAGS:
            word = f"lower(trim({column}))"
            slowly = f"WHEN {word} IN {_YES} THEN 1 WHEN {word} IN {_NO} THEN 0 ELSE -1"
            return f"CASE WHEN {column} = '0' THEN 0 {slowly} END::TINYINT"
        return f"hash(coalesce({column}, ''))"

    first, every = worded[0], ", ".join(f"c{place}" for place in range(width + 1))
    wanted = [f"{expression(f'c{place}', role)} AS c{place}" for place, role in role_of.items()]
    wanted.append(f"c{width} IS NOT NULL AND {_has_text(f'c{width}')} AS c{width}")
    wanted.append(f"if({first} BETWEEN '!' AND '~', true, {_has_text(f'concat({every})')}) AS kept")
    arrays: Any = database.sql(f"SELECT {', '.join(wanted)} FROM cells").fetchnumpy()
    kept = np.asarray(arrays.pop("kept"))
    if source.sheet:
        kept[np.flatnonzero(kept)[: source.sheet.skipped]] = False
    columns = {}
    for key in list(arrays):
        values = np.asarray(arrays.pop(key))[kept]
        columns[int(key[1:])] = _places(hashes, values) if key in worded else values
    words = [unicodedata.normalize("NFC", word.strip()) for word in words]  # one way to write é
    return Cells(name, source, roles, words, columns, kept, mark == ",")


def _places(hashes: Any, keys: Any) -> Ints:
    """`hashes.searchsorted(keys)`, but most keys are found by their leading bits alone."""
    bits = min(22, len(hashes).bit_length() + 4)
    shift = np.uint64(64 - bits)
    by_bits = np.zeros(2**bits, dtype=np.int32)
    by_bits[hashes >> shift] = np.arange(len(hashes))
    places = by_bits[(keys >> shift).view(np.int64)]
    missed = np.flatnonzero(hashes[places] != keys)
    places[missed] = hashes.searchsorted(keys[missed])
    return np.asarray(places)


def _has_text(text: str) -> str:
    return rf"regexp_matches({text}, '[^\s\p{{Z}}\x0b\x1c-\x1f\x85]')"  # as str.strip has it


def _check(database: Connection, cells: Cells) -> None:
    """Reports the first bad cell, and turns flags into truth values."""
    if not len(cells):
        raise TabqError(f"{cells.name} has a header but no rows.")
    width = len(cells.source.header)
    faults = [(cells.columns.pop(width), width, "")]
    is_empty = np.array([not word for word in cells.words])
    for place, role in {p: role for role, places in cells.roles.items() for p in places}.items():
        values = cells.columns[place]
        if role in NUMBERS:
            usable = (np.abs(values) <= LARGEST_REWARD) | (np.isinf(values) & (role == "q"))
            faults.append((~usable, place, "is not a usable number"))
        elif role in FLAGS:
            faults.append((values < 0, place, "is not true or false, yes or no, 1 or 0"))
            cells.columns[place] = values == 1
        else:
            faults.append((values == 0 if role == "episode" else is_empty[values], place, ""))
    found = [(int(bad.argmax()), place, fault) for bad, place, fault in faults if bad.any()]
    if not found:
        return
    row, place, fault = min(found, key=lambda one: (one[0], one[1] != width, one[1]))
    if place == width:
        cells.fail(row, place, f"it has more cells than the header's {width}")
    offset = np.flatnonzero(cells.kept)[row]
    text = database.sql(f"SELECT c{place} FROM cells LIMIT 1 OFFSET {offset}").fetchall()[0][0]
    if not (text or "").strip():
        cells.fail(row, place, "the cell is empty. Fill it in, or delete a total or a footnote")
    is_unsure = numbers.is_ambiguous(text)
    cells.fail(row, place, f"{text[:60]!r} {numbers.AMBIGUOUS if is_unsure else fault}")
