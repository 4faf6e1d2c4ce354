"""A column of steps, dates or times, as numbers that keep its order."""

import re

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.tables.database import computed
from tabq.problems.tables.values import Coded, Column

USUAL = "coalesce(try_cast(replace({0}, ',', '.') AS DOUBLE), epoch(try_cast({0} AS TIMESTAMPTZ)))"
IS_USUAL = re.compile(r"\d{4}-\d\d-|[-\d]\d*$")

_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y")
_YEAR_LAST = r"regexp_matches(x, '^\d{1,2}[./-]\d{1,2}[./-]\d{2}')"


def read_times(column: Column, name: str) -> Floats:
    """NaN for whatever is none. 03/04/2024 may have the day first: the whole column decides."""
    if not isinstance(column, Coded):
        if (kind := column.dtype.kind) in "Mm":  # in seconds, whatever each file counts in
            column = column.astype(f"{kind}8[us]").view("m8[us]") / np.timedelta64(1, "s")
        return np.asarray(column, dtype=np.float64)
    other = f"""coalesce(
        {USUAL.format("x")},
        epoch(try_cast(x || '-01' AS DATE)),
        epoch(try_cast(x AS TIME)),
        {_parsed("translate(x, '-,', ' ')", _NAMED_DAYS)}
    )"""
    day_first, month_first = computed(
        [
            f"if({_YEAR_LAST}, {_parsed(text, (f'{order}/%Y',))}, {other})"
            # With points between its parts, a date always has the day first.
            for order, text in (
                ("%d/%m", "translate(x, '.-', '//')"),
                ("%m/%d", "replace(x, '-', '/')"),
            )
        ],
        np.array([*map(str, column.cells)], dtype=object),
    )
    lost = [np.count_nonzero(np.isnan(times)) for times in (day_first, month_first)]
    if lost == [0, 0] and (np.diff(month_first[np.argsort(day_first)]) < 0).any():
        raise TabqError(
            f"the dates in the column {name!r} could have the day first or the month first, and "
            "that changes their order. Write them as 2024-03-31."
        )
    return (day_first if lost[0] <= lost[1] else month_first)[column.codes]


def _parsed(text: str, days: tuple[str, ...]) -> str:
    return f"epoch(try_strptime({text}, {[day + clock for day in days for clock in _CLOCKS]}))"
