"""The ways that students keep a Q-table, and how to make and read each."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats

N_STATES, N_ACTIONS = 6, 4
SPREAD = "an array with an axis for each part of the state"
SWAPPED = f"{SPREAD}, the second first"
COLUMNS = "an array with a column for each state"
PAIRS = "a dict keyed by (state, action)"


def _spread(q: Floats, states: Any, _: Any) -> Floats:
    table = np.zeros((*(np.max(states, axis=0) + 1), q.shape[1]))
    table[tuple(np.transpose(states))] = q
    return table


def _rows(row: Callable[[Any, Any], Any]) -> Callable[[Floats, Any, Any], Any]:
    return lambda q, states, actions: {s: row(q[i], actions) for i, s in enumerate(states)}


_KINDS: dict[str, Callable[[Floats, Any, Any], Any]] = {
    "an array": lambda q, *_: q.copy(),
    "a list of lists": lambda q, *_: q.tolist(),
    PAIRS: lambda q, s, a: {(s[i], a[j]): q.item(i, j) for i, j in np.ndindex(q.shape)},
    "a dict of dicts": _rows(lambda row, actions: dict(zip(actions, row.tolist(), strict=True))),
    "a dict of arrays": _rows(lambda row, _: row.copy()),
    "a dict of lists": _rows(lambda row, _: row.tolist()),
    SPREAD: _spread,
    SWAPPED: lambda *parts: _spread(*parts).swapaxes(0, 1),
    COLUMNS: lambda q, *_: q.T.copy(),
    "a flat array": lambda q, *_: q.flatten(),
    "a pandas frame": lambda q, s, a: sys.modules["pandas"].DataFrame(q.copy(), list(s), list(a)),
    "a torch tensor": lambda q, *_: sys.modules["torch"].tensor(q),
}


class Layout(NamedTuple):
    kind: str
    states: Sequence[Any]  # as the function is given them
    actions: Sequence[Any]

    def make(self, q: Floats) -> Any:
        return _KINDS[self.kind](q, self.states, self.actions)

    def read(self, table: Any) -> Floats:
        if self.kind == PAIRS:
            table = {s: [table[s, a] for a in self.actions] for s in self.states}
        elif self.kind in (COLUMNS, SWAPPED):
            table = np.swapaxes(table, 0, 1)
        whole = table if "dict" in self.kind else np.asarray(table)
        rows = [whole[s] for s in self.states] if "dict" in self.kind or whole.ndim > 2 else whole
        values = np.array([[*r.values()] if isinstance(r, dict) else r for r in rows], float)
        return values.reshape(N_STATES, len(self.actions))


def layouts(own: Any, actions: Sequence[Any], named: Any) -> Iterator[Layout]:
    """Those that are like `own`, the student's table, as far as that is known.

    `named` is their list of states, for a function that looks up a state's place in it.
    """
    numbers = range(N_STATES)
    in_order: list[Sequence[Any]] = [numbers, range(1, N_STATES + 1)]
    in_order += [[(0, i) for i in numbers], [(i, 0) for i in numbers]]  # along a grid's edge
    if isinstance(named, list | tuple) and len(named) >= N_STATES:
        in_order.append(named[:N_STATES])
    pairs = [(i, (i + 1) % N_STATES, *[0] * (getattr(own, "ndim", 0) - 3)) for i in numbers]
    for kind in _KINDS:
        is_keyed = "dict" in kind or "frame" in kind
        labels = [numbers, pairs, [*map(str, numbers)]] if is_keyed else in_order
        for states in [pairs] if SPREAD in kind else labels:
            if {"pandas", "torch"}.intersection(kind.split()) <= sys.modules.keys():
                table = _KINDS[kind](np.ones((N_STATES, len(actions))), states, actions)
                if _form(table).startswith(_form(own)):
                    yield Layout(kind, states, actions)


def first_row(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table[0] if isinstance(table, list) and table else table
    return next(iter(table.values())) if table else getattr(table, "default_factory", type(None))()


def is_filled(table: Any) -> bool:
    row = first_row(table)
    return bool(np.any([*row.values()] if isinstance(row, Mapping) else row))


def holds_integers(own: Any) -> bool:
    """Lists and dicts may start with whole numbers: only an array cuts what is put in it."""
    return isinstance(row := first_row(own), np.ndarray) and row.dtype.kind in "iu"


def is_table(value: Any) -> bool:
    return isinstance(value, Mapping | list) or getattr(value, "ndim", 0) in range(2, 33)


def as_number(value: Any) -> float | None:
    if hasattr(value, "ndim") and value.shape in ((), (1,)):
        value = value.item()
    return float(value) if isinstance(value, float | int) and -1e300 < value < 1e300 else None


def _form(table: Any) -> str:
    """Empty for what is not known, such as the rows of an empty dict."""
    if isinstance(table, Mapping):
        return f"dict of {_form(first_row(table))}"
    if isinstance(table, list | Real):
        return "list" if isinstance(table, list) else "number"
    table = np.asarray(table) if isinstance(table, np.matrix) else table
    return f"{type(table).__name__} {min(table.ndim, 3)}" if hasattr(table, "ndim") else ""
