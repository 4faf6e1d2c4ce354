"""DuckDB reads large files and parses dates. No cell or column name is ever put in a query."""

import glob
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.tables.records import Sheet
from tabq.problems.tables.values import Coded, Column

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def computed(expressions: list[str], values: NDArray[Any]) -> list[Floats]:
    """Each expression of `x` over the values, with NaN where it gives nothing."""
    with _connect() as database:
        database.register("given", {"x": np.ascontiguousarray(values)})
        wanted = (f"coalesce({sql}, 'NaN'::DOUBLE) AS e{n}" for n, sql in enumerate(expressions))
        return list(_fetch(database, wanted, "given").values())


def parquet_columns(path: Path, wanted: str, most: int | None) -> dict[str, NDArray[Any]]:
    """`wanted` is * for all of them, or #1 for the first."""
    with _connect() as database:
        rows = database.read_parquet(glob.escape(str(path)), hive_partitioning=False)
        return (rows if most is None else rows.limit(most)).project(wanted).fetchnumpy()


def csv_columns(
    sheet: Sheet, worded: Collection[int], casts: Mapping[int, str]
) -> dict[int, Column] | None:
    """The columns of a UTF-8 file, as words or by an expression of `{0}` that gives their numbers.

    None if the file is too untidy, or if an expression fails on some cell.
    """
    every = [f"c{place}" for place in range(len(sheet.header) + 1)]  # one for overlong rows
    words = {place: f"coalesce(c{place}, '')" for place in worded}
    has_text = r"regexp_matches({}, '[^\s\p{{Z}}\x0b\x1c-\x1f\x85]')".format  # as str.strip has it
    # DuckDB takes a quote that follows spaces for part of the text.
    untidy = [f"if({c} < '!', regexp_matches({c}, '^\\s+\"'), false)" for c in every[:-1]]
    untidy.append(f"{every[-1]} IS NOT NULL AND {has_text(every[-1])}")
    is_filled = has_text(f"concat({', '.join(every)})")
    wanted = [
        f"if(c0 BETWEEN '!' AND '~', true, {is_filled}) AS filled",
        f"{' OR '.join(untidy)} AS untidy",
        *(f"enum_code({text}::words{place}) AS c{place}" for place, text in words.items()),
        *(f"coalesce({sql.format(f'c{p}')}, 'NaN'::DOUBLE) AS c{p}" for p, sql in casts.items()),
    ]
    try:
        with _connect() as database:
            database.read_csv(
                glob.escape(str(sheet.plain_file)),
                columns=dict.fromkeys(every, "VARCHAR"),
                sep=sheet.separator,
                header=False,
                auto_detect=False,
                null_padding=True,
                quotechar='"',
                escapechar='"',
                hive_partitioning=False,
            ).create_view("cells")
            distinct = (f"list(DISTINCT {text}) AS c{place}" for place, text in words.items())
            database.execute(f"CREATE TABLE words AS SELECT {', '.join(distinct)} FROM cells")
            for p in words:
                database.execute(f"CREATE TYPE words{p} AS ENUM (SELECT unnest(c{p}) FROM words)")
            texts = {
                p: database.sql(f"SELECT enum_range(NULL::words{p})").fetchall() for p in words
            }
            arrays = _fetch(database, wanted, "cells")
    except TabqError:
        return None
    kept = arrays["filled"]
    kept[np.flatnonzero(kept)[: sheet.skipped]] = False
    columns = {place: arrays.pop(f"c{place}")[kept] for place in (*words, *casts)}
    if arrays["untidy"].any() or any(np.isnan(columns[place]).any() for place in casts):
        return None
    return columns | {place: _in_use(texts[place][0][0], columns[place]) for place in words}


def _in_use(texts: list[str], codes: NDArray[Any]) -> Coded:
    """Without the texts of the header, and of any titles."""
    is_used = np.bincount(codes, minlength=len(texts)) > 0
    renumbered = np.cumsum(is_used, dtype=codes.dtype) - 1
    return Coded([text.strip() for text in compress(texts, is_used)], renumbered.take(codes))


@contextmanager
def _connect() -> Iterator["DuckDBPyConnection"]:
    """A database that fetches nothing from the network, and writes nothing."""
    import duckdb  # it is slow to import

    off = "autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements"
    try:
        with duckdb.connect(config={**dict.fromkeys(off, False), "temp_directory": ""}) as database:
            # In any other time zone, summer time would merge two hours a year.
            yield database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    except duckdb.Error as error:
        raise TabqError(f"it cannot be read: {str(error).splitlines()[0]}") from None


def _fetch(database: "DuckDBPyConnection", wanted: Iterable[str], table: str) -> dict[str, Any]:
    found = database.sql(f"SELECT {', '.join(wanted)} FROM {table}").fetchnumpy()
    return {name: np.asarray(values) for name, values in found.items()}
