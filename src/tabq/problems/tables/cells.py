"""The columns of one file or frame as arrays. No cell or column name is ever put in a query."""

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
_YES, _NO = "true t yes y 1 1.0 1,0", "false f no n 0 0.0 0,0"
_TRUTHS = dict.fromkeys(_YES.split(), 1) | dict.fromkeys(_NO.split(), 0)


@dataclass
class Cells:
    name: str
    source: Source
    roles: Roles
    words: list[str]  # every text in the columns of labels and flags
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
    worded = [f"c{place}" for place, role in role_of.items() if role not in (*NUMBERS, "episode")]

    # Labels cross into Python once each, and the rows as small numbers that stand for them. The
    # same pass looks for commas in the numbers.
    texts = [f"coalesce({column}, '')" for column in worded]
    texts += [f"if(contains({column}, ','), ',', '')" for column in numeric]
    database.execute("DROP TYPE IF EXISTS word")
    database.execute(
        f"CREATE TYPE word AS ENUM (SELECT DISTINCT unnest([{', '.join(texts)}]) FROM cells)"
    )
    words = [word for (word,) in database.sql("SELECT unnest(enum_range(NULL::word))").fetchall()]
    separator = source.sheet.separator if source.sheet else None
    mark = numbers.decimal_mark(database, numeric, separator) if "," in words else "."

    def expression(column: str, role: str) -> str:
        if role in NUMBERS:
            return numbers.expression(column, mark, is_share=role == "probability")
        if role == "episode":
            text = f"nullif(if(suffix({column}, '.0'), {column}[:-3], trim({column})), '')"
            return f"if({text} IS NULL, 0, hash({text}) | 1)"
        return f"enum_code(coalesce({column}, '')::word)"

    first, every = worded[0], ", ".join(f"c{place}" for place in range(width + 1))
    wanted = [f"{expression(f'c{place}', role)} AS c{place}" for place, role in role_of.items()]
    wanted.append(f"c{width} IS NOT NULL AND {_has_text(f'c{width}')} AS c{width}")
    wanted.append(f"if({first} BETWEEN '!' AND '~', true, {_has_text(f'concat({every})')}) AS kept")
    arrays: Any = database.sql(f"SELECT {', '.join(wanted)} FROM cells").fetchnumpy()
    kept = np.asarray(arrays.pop("kept"))
    if source.sheet:
        kept[np.flatnonzero(kept)[: source.sheet.skipped]] = False
    columns = {int(key[1:]): np.asarray(arrays.pop(key))[kept] for key in list(arrays)}
    return Cells(name, source, roles, [word.strip() for word in words], columns, kept, mark == ",")


def _has_text(text: str) -> str:
    return rf"regexp_matches({text}, '[^\s\p{{Z}}\x0b\x1c-\x1f\x85]')"  # as str.strip has it


def _check(database: Connection, cells: Cells) -> None:
    """Reports the first bad cell, and turns flags from words to truth values."""
    if not len(cells):
        raise TabqError(f"{cells.name} has a header but no rows.")
    width = len(cells.source.header)
    faults = [(cells.columns.pop(width), width, "")]
    is_empty = np.array([not word for word in cells.words])
    truths = np.array([_TRUTHS.get(word.lower(), -1) for word in cells.words], dtype=np.int8)
    for place, role in {p: role for role, places in cells.roles.items() for p in places}.items():
        values = cells.columns[place]
        if role in NUMBERS:
            usable = (np.abs(values) <= LARGEST_REWARD) | (np.isinf(values) & (role == "q"))
            faults.append((~usable, place, "is not a usable number"))
        elif role in FLAGS:
            faults.append((truths[values] < 0, place, "is not true or false, yes or no, 1 or 0"))
            cells.columns[place] = truths[values] == 1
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
