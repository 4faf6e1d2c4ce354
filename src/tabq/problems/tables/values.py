"""What a cell or a column holds, whatever kind of file it came from."""

import re
from typing import Any, NamedTuple

from numpy.typing import NDArray

from tabq.arrays import Ints

UNCALCULATED = "#UNCALCULATED!"
_EXCEL_ERRORS = "#N/A #REF! #VALUE! #DIV/0! #NAME? #NUM! #NULL! #SPILL! #CALC! #NV #BEZUG! #WERT!"

Cell = str | float  # a number that came typed stays a number


class Coded(NamedTuple):
    """A column as its different cells, so that each of them is read only once."""

    cells: list[Cell]
    codes: Ints  # each row's place in `cells`


Column = Coded | NDArray[Any]  # an array holds typed numbers or times


def cell_of(value: object) -> Cell:
    return value if isinstance(value, int | float) else "" if value is None else str(value).strip()


def fault_of(text: str) -> str | None:
    """Why a cell has no value, if it has none."""
    if not text:
        return "the cell is empty. Fill it in, or delete a total or a footnote"
    if text == UNCALCULATED:
        return "its formula was never calculated. Open the workbook in Excel, and save it"
    if text[0] == "#" and text in _EXCEL_ERRORS.split():
        return f"{text} is a spreadsheet's error, not a value. Mend the formula behind it"
    if text[0] == "[" and " ..." in text and re.fullmatch(r"[-+\[\]\s\d.,e]+", text):
        return "the array was saved with '...' for its middle. Save it whole, with .tolist()"
    if " object at 0x" in text:
        return "it holds an object with no text to know it by. Make it a number, a name or a tuple"
    return None
