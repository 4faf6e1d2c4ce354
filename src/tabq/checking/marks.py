"""A student's table, with a number in each cell that tells which cell it is.

A table of zeros hides most mistakes. A marked one shows them, and a number that is read from it
can be traced through any call that hands it on, such as `max`.
"""

import random
from collections import defaultdict
from collections.abc import Collection, Hashable
from inspect import isfunction
from typing import Any

import numpy as np

from tabq.checking.layouts import as_number

Keys = tuple[Any, ...]  # the table's identity, then the keys that lead into it
Row = dict[Any, float]

_LARGEST = 1e4  # a larger number stands for a forbidden move, and could not carry a mark
_MOST_PARTS = 1000  # of tables, to remember
_TOP = 20  # rows of a data frame, in which to look for marks
_TIED, _NEGATIVE = 0.1, 0.4  # shares of the rows


class Marks:
    def __init__(self) -> None:
        self.tables: dict[int, Any] = {}
        self.rows: dict[Keys, Row] = defaultdict(dict)
        self.own: dict[Keys, Row] = defaultdict(dict)  # what the program had put in each cell
        self.row_of: dict[float, Keys] = {}
        self.is_crossed = False  # a grid of rows was read along its first axis, as of actions
        self.lately_read: list[Keys] = []  # the last two rows
        self.lowest = 0.0  # of the program's own values and rewards, which a mark stays near
        self._cells: dict[Keys, dict[Any, tuple[Any, Any]]] = defaultdict(dict)
        self._inside: dict[int, tuple[Any, Keys]] = {}  # the parts of tables that were read lately
        self._frames: dict[int, tuple[Any, Any]] = {}  # each with the identity of its table
        self._looked_up: set[int] = set()  # tables whose own method may give two keys one row
        self._rng = random.Random(0)

    def keys(self, holder: Any, key: Any) -> Keys:
        """Where `holder[key]` is. A cell's last key is its action, and `...` stands for several."""
        above = self._inside.get(id(holder), (holder, (id(holder),)))[1]
        is_split = isinstance(key, tuple) and not (isinstance(holder, dict) and above[1:])
        parts = [*map(_plain, key if is_split else [key])]
        if (frame := frame_of(holder)) is None:
            return (*above, *parts)
        if holder.name.startswith("i"):  # by position
            parts = [p if p is ... else axis[p] for p, axis in zip(parts, frame.axes, strict=False)]
        return (self._identity(frame), *parts)

    def _identity(self, frame: Any) -> Any:
        """A data frame grows by being copied, and the marks in the copy say which table it is."""
        if id(frame) not in self._frames:
            marked = (self.row_of.get(as_number(n) or 0) for n in frame.head(_TOP).to_numpy().flat)
            table = next(filter(None, marked), (None,))[0]
            sizes = [each.size for each, its in self._frames.values() if its == table]
            has_grown = sizes and frame.size > max(sizes)  # unlike a snapshot, or a display
            self._frames[id(frame)] = frame, table if has_grown else id(frame)
        return self._frames[id(frame)][1]

    def read(self, holder: Any, key: Any) -> Any:
        """`holder[key]`. If that is in a table, its row is marked first."""
        found, keys = holder[key], self.keys(holder, key)
        if keys[0] in self.tables:
            if isfunction(type(holder).__getitem__):
                self._looked_up.add(keys[0])
            self._find_row(holder, key, found, keys)
            found = holder[key]
        if isinstance(found, dict | list) or getattr(found, "ndim", 0) > 0:
            self._inside.pop(id(found), None)  # so that it becomes the newest
            if len(self._inside) >= _MOST_PARTS:
                del self._inside[next(iter(self._inside))]
            self._inside[id(found)] = found, keys[: (*keys, ...).index(...)]
        return found

    def _find_row(self, holder: Any, key: Any, found: Any, keys: Keys) -> None:
        if (frame := frame_of(holder)) is not None and keys[1] is not ...:
            self._adopt(keys[:2], {action: (frame.at, (keys[1], action)) for action in frame})
        elif getattr(holder, "ndim", 0) > 1:
            parts = key if isinstance(key, tuple) else (key,)
            state = keys[: len(keys) - len(parts) + holder.ndim - 1]
            self.is_crossed |= holder.ndim > 2 and keys[1] is ... and ... not in keys[2:]
            if len(parts) >= holder.ndim - 1 and ... not in state:
                self._adopt_row(state, getattr(holder, "A", holder)[parts[: holder.ndim - 1]])
        elif isinstance(found, dict | list) or getattr(found, "ndim", 0) == 1:
            self._adopt_row(keys, found if ... not in keys else [])
        elif isinstance(holder, dict) and len(keys) > 2:
            self._adopt(keys[:-1], {keys[-1]: (holder, key)})

    def renew(self, state: Keys) -> None:
        """New marks, so that the greedy action changes and the program wanders over its world."""
        self._set(state, list(self._cells[state]), self._mark() * (self._rng.random() < _TIED))

    def shared(self, states: Collection[Keys]) -> list[str]:
        """Two of these states whose row is one object, if most of them share a row."""
        alike = defaultdict(list)
        for state in (each for each in states if each[0] not in self._looked_up):
            cells = frozenset((id(holder), key) for holder, key in self._cells[state].values())
            alike[cells or state].append(", ".join(map(str, state[1:])))
        return max(alike.values(), key=len)[:2] if 0 < 2 * len(alike) <= len(states) else []

    def _adopt_row(self, state: Keys, row: Any) -> None:
        keys = row if isinstance(row, dict) else range(len(row))
        self._adopt(state, {_plain(key): (row, key) for key in keys})

    def _adopt(self, state: Keys, cells: dict[Any, tuple[Any, Any]]) -> None:
        """Mark the cells that are new, or that the program has set to something of its own."""
        fresh = []
        for action, (holder, key) in cells.items():
            if (value := as_number(holder[key])) not in (None, self.rows[state].get(action)):
                self.own[state][action] = value or 0
                self.lowest = min(self.lowest, (value or 0) * (abs(value or 0) < _LARGEST))
                fresh.append(action)
            if value is not None:
                self._cells[state][action] = holder, key
        self._set(state, fresh)
        if self.rows[state] and self.lately_read[-1:] != [state]:
            self.lately_read = [*self.lately_read[-1:], state]

    def _set(self, state: Keys, actions: list[Any], tied: float = 0) -> None:
        is_negative = actions and self.lowest and self._rng.random() < _NEGATIVE
        scale = max(self.lowest / 5, -1) if is_negative else 1
        for action in actions:
            (holder, key), value = self._cells[state][action], self.own[state][action]
            self.row_of.pop(self.rows[state].get(action, np.nan), None)
            holder[key] = value + scale * (tied or self._mark()) * (abs(value) < _LARGEST)
            self.rows[state][action] = float(holder[key])
        self.row_of |= {v: state for a, v in self.rows[state].items() if v != self.own[state][a]}

    def _mark(self) -> float:
        """Exact in single precision, and unlike every other."""
        mark = float(np.float32(self._rng.uniform(1, 9)))
        return self._mark() if mark in self.row_of or -mark in self.row_of else mark


def frame_of(holder: Any) -> Any:
    """The data frame whose `loc`, `at` or the like this is."""
    is_indexer = type(holder).__name__.endswith("Indexer")
    return holder.obj if is_indexer and holder.obj.ndim == 2 else None


def _plain(key: Any) -> Any:
    if hasattr(key, "ndim") and key.shape in ((), (1,)):
        return key.item()
    return ... if isinstance(key, slice) or not isinstance(key, Hashable) else key
