"""Numbers as spreadsheets write them: 0.5, 0,5, 1,234.5, 50%, 1/2, $2 and ($2)."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tabq.arrays import Floats
from tabq.problems.tables.values import Cell, fault_of

_CURRENCY = re.compile("[$€£¥₹]")
_DIGITS = r"[-+]?(\d*|[1-9]\d{0,2}([GROUP\s]\d{3})+)([MARK]\d*)?(e[-+]?\d+)?|[-+]?inf(inity)?"
_WRITTEN = {
    mark: re.compile(_DIGITS.replace("GROUP", group).replace("MARK", mark), re.IGNORECASE)
    for mark, group in (".,", ",.")
}


def read_numbers(
    columns: Sequence[tuple[str, Sequence[Cell]]], separator: str | None
) -> tuple[list[Floats], str | None]:
    """The numbers in each role's cells, with NaN for whatever is none, and the decimal mark.

    Texts that have only one reading settle the mark. Where they leave it open, it is a point if
    there is no comma, or a comma if a semicolon or a euro sign shows the file to be European.
    """
    written = "".join(cell for _, cells in columns for cell in cells if isinstance(cell, str))
    sign = found[0] if (found := _CURRENCY.search(written)) else ""
    is_european = separator == ";" or sign == "€"
    if "," not in written and not is_european:
        with suppress(ValueError, OverflowError):
            return [np.array([*map(float, cells)]) for _, cells in columns], "."
    point, comma = (
        np.array([_number(cell, role, mark, sign) for role, cells in columns for cell in cells])
        for mark in ".,"
    )
    by_point, by_comma = (
        np.isnan(a[~np.isnan(b)]).any() for a, b in ((comma, point), (point, comma))
    )
    if not (by_point or by_comma):
        by_point, by_comma = not (is_european or "," in written), is_european and "." not in written
    mark = None if by_point == by_comma else "." if by_point else ","
    sure = np.where(np.isnan(comma) | (comma == point), point, np.nan)
    numbers = {".": point, ",": comma, None: sure}[mark]
    return np.split(numbers, np.cumsum([len(cells) for _, cells in columns])[:-1]), mark


def number_fault(text: str, mark: str | None, otherwise: str) -> str:
    """Why a cell gave no number."""
    bare = _CURRENCY.sub("", text).strip("()% ")
    is_number = any(abs(_number(bare, "", either, "")) < math.inf for either in ".,")
    if mark is None and is_number and re.search("[.,]", text):
        return (
            f"{text[:60]!r} could be read in two ways, as the file does not show which mark is its "
            "decimal mark. Write numbers without thousands separators, and with one kind of "
            "decimal mark"
        )
    return fault_of(text) or f"{text[:60]!r} {otherwise}"


def _number(cell: Cell, role: str, mark: str, sign: str) -> float:
    if not isinstance(cell, str):
        return float(cell) if abs(cell) < 1e308 or isinstance(cell, float) else math.nan
    text = cell.strip().replace("\u2212", "-")
    if role == "probability":  # which is never in the thousands
        above, is_ratio, below = re.sub("%$", "/100", text).partition("/")
        share = _number(above, "", mark, "") / (
            (_number(below, "", mark, "") or math.nan) if is_ratio else 1
        )
        return math.nan if {".": ",", ",": "."}[mark] in text else share
    if sign and role in ("reward", "cost"):  # accountants put a loss in brackets
        text = re.sub(rf"^([-(]?)\s*[{sign}]\s*|\s*[{sign}]\s*([)]?)$", r"\1\2", text)
        text = re.sub(r"^[(](.*)[)]$", r"-\1", text)
    if _WRITTEN[mark].fullmatch(text):
        with suppress(ValueError):
            return float(re.sub(r"[\s,]" if mark == "." else r"[\s.]", "", text).replace(",", "."))
    return math.nan
