"""How a game's positions are drawn, and the other ways in which people's own code writes them."""

import re
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np

from tabq.problems.labels import NUMPY_SCALAR

_MARKS = dict.fromkeys(("x", "1"), "X") | dict.fromkeys(("o", "-1", "2"), "O")
_MARKS |= dict.fromkeys(("", ".", "-", "_", "0", "none"), ".")


class Notation:
    """A position is what it is called, and nothing else."""

    name = ""

    def positions(self, label: Any, side: int) -> list[Hashable]:
        """What `label` may stand for, the likeliest first."""
        return []

    def moves(self, label: Any) -> list[Hashable]:
        return []

    def picture(self, position: Any, remarks: Mapping[Hashable, str]) -> list[str]:
        """Lines of text, with a remark on each legal move."""
        moves = "  ".join(f"{move}: {remark}" for move, remark in remarks.items())
        return [*str(position).splitlines(), *filter(None, [moves])]


class Board(Notation):
    """Tic-tac-toe's nine cells, row by row, as text or in tuples, in letters or in numbers."""

    name = "board"

    def positions(self, label: Any, side: int) -> list[Hashable]:
        cells = [_MARKS.get(re.sub(r"(?<=\d)\.0*$", "", c.strip().lower())) for c in _cells(label)]
        if len(cells) == 10 and cells[9] in ("X", "O"):  # whose turn it is, which the board shows
            cells.pop()
        return [] if None in cells else ["".join(map(str, cells))]

    def moves(self, label: Any) -> list[Hashable]:
        is_cell = isinstance(label, tuple) and len(label) == 2 and {*label} <= {0, 1, 2}
        return [3 * label[0] + label[1]] if is_cell else []

    def picture(self, position: Any, remarks: Mapping[Hashable, str]) -> list[str]:
        lines = []
        for row in ((0, 1, 2), (3, 4, 5), (6, 7, 8)):
            board = " ".join(str(cell) if cell in remarks else position[cell] for cell in row)
            beside = "".join(f"{remarks.get(cell, position[cell]):>7}" for cell in row)
            lines.append(f"{board}   {beside if remarks else ''}".rstrip())
        return lines


class Heaps(Notation):
    """Nim's moves are the same for both sides, so one row of a table may serve them both."""

    name = "heaps"

    def positions(self, label: Any, side: int) -> list[Hashable]:
        heaps = label if isinstance(label, tuple) else (label,)
        return [(heaps, 1 + side), (heaps, 2 - side)] if isinstance(heaps, Hashable) else []

    def picture(self, position: Any, remarks: Mapping[Any, str]) -> list[str]:
        return [
            f"heap {heap}: {'|' * size:<{max(position[0])}}"
            + "".join(f"   {heap},{n}: {text}" for (h, n), text in remarks.items() if h == heap)
            for heap, size in enumerate(position[0])
        ]


NOTATIONS = {notation.name: notation for notation in (Notation(), Board(), Heaps())}


def _cells(label: object) -> Iterator[str]:
    if isinstance(label, tuple | list | np.ndarray):
        for part in label:
            yield from _cells(part)
    elif not isinstance(label, str) or label in ("", "-1"):
        yield str(label)
    elif label[0] in "[(":  # an array or a tuple, printed
        found = re.findall(r"'[^']*'|-?\d[\d.]*|None", NUMPY_SCALAR.sub(r"\1\2", label))
        for part in found:
            yield from _cells(part.strip("'")) if part[0] == "'" else [part]
    else:
        yield from label.split(",") if label.count(",") >= 8 else re.findall(r"-1|[^|/\n]", label)
