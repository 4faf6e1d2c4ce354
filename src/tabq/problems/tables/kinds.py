"""Telling a table from other kinds of problem, and opening it."""

import os
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from tabq.errors import TabqError
from tabq.problems.tables.frames import Frame
from tabq.problems.tables.records import Likeness, Sheet, text_sheet, worksheet

PARQUET, _WORKBOOKS = (".parquet", ".pq"), (".xlsx", ".xlsm")
_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_SUFFIXES = (".csv", ".tsv", ".tab", ".gz", *PARQUET, *_WORKBOOKS, *_OTHER_SPREADSHEETS)


class NamedArrays(dict[str, NDArray[Any]]):
    """Arrays of one length, which are a table's columns."""

    name = "the arrays"


def is_frame(source: object) -> bool:
    """Whether it is a pandas or Polars frame, an Arrow table, or NamedArrays."""
    kinds = {kind.__name__ for kind in type(source).__mro__}
    is_arrow = hasattr(source, "column_names") and hasattr(source, "__arrow_c_stream__")
    return is_arrow or isinstance(source, NamedArrays) or bool(kinds & {"DataFrame", "LazyFrame"})


def is_table_file(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def name_of(source: object) -> str:
    if isinstance(source, NamedArrays):
        return source.name
    if not (isinstance(source, str | os.PathLike) or is_frame(source)):
        raise TabqError(f"A table is a path or a data frame, not {type(source).__name__}.")
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the data frame"


def open_source(given: object, likeness: Likeness, sheet: str | None) -> Sheet | Frame:
    path = Path(given).expanduser().absolute() if isinstance(given, str | os.PathLike) else None
    suffix = path.suffix.lower() if path else ""
    if sheet is not None and suffix not in _WORKBOOKS:
        raise TabqError("sheet applies to an .xlsx workbook, and this is not one.")
    if path is None:
        return Frame.of(given)
    try:
        path.open("rb").close()
    except OSError as error:
        raise TabqError(f"it cannot be read: {error.strerror}.") from None
    if suffix in _OTHER_SPREADSHEETS:
        raise TabqError(f"{suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in PARQUET:
        return Frame.of(path)
    return worksheet(path, likeness, sheet) if suffix in _WORKBOOKS else text_sheet(path, likeness)
