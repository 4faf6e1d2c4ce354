"""A Q-table kept as a dict: of rows, of dicts, or keyed by (state, action). Or as JSON."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.evaluation.tables.arrays import require_known_order
from tabq.evaluation.tables.lookup import TRANSPOSED, Entries, Lookup
from tabq.problems.formats.keys import label_of
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.problem import Problem

_WRAPPING_KEYS = ("q", "Q", "q_table", "Q_table", "qtable", "q_values", "table")
_FORMS = (
    "A dict holds a row of numbers for each state, a dict of actions for each state, or a number "
    "for each (state, action)."
)


def unwrapped(data: Any, problem: Problem) -> Any:
    """The table in a dict such as {"q_table": ..., "epsilon": 0.1}."""
    keys = [key for key in data if key in _WRAPPING_KEYS] if isinstance(data, Mapping) else []
    is_wrapped = len(keys) == 1 and LabelIndex(problem.states).find(keys[0]) is None
    return data[keys[0]] if is_wrapped else data


def read_dict(table: Mapping[Any, Any], problem: Problem) -> Entries:
    try:
        return _read(table, problem)
    except TabqError as error:
        if not (table and all(isinstance(row, Mapping) for row in table.values())):
            raise
        by_state: dict[Any, dict[Any, Any]] = {}  # pandas puts the actions outside
        for action, column in table.items():
            for state, value in column.items():
                by_state.setdefault(state, {})[action] = value
        try:
            entries = _read(by_state, problem)
        except TabqError:
            raise error from None
    return entries._replace(notes=(TRANSPOSED, *entries.notes))


def _read(table: Mapping[Any, Any], problem: Problem) -> Entries:
    lookup = Lookup(problem)
    cells: dict[tuple[int, int], float] = {}
    own_defaults = {}
    for key, content in table.items():
        if isinstance(content, Mapping):
            state = lookup.place("state", key)
            row = [(lookup.place("action", action), value) for action, value in content.items()]
            own_defaults[state] = _default(content)
        elif isinstance(content, list | tuple) or np.ndim(content):
            state, row = lookup.place("state", key), list(_row(key, content, lookup))
        else:
            state, action = _pair(key, lookup)
            row = [(action, content)]
        for action, value in row:
            if (state, action) in cells:
                own = f"state {problem.states[state]!r}, action {problem.actions[action]!r}"
                raise TabqError(f"The table gives {own} twice, the second time as {key!r}.")
            cells[state, action] = _number(key, value)
    if not cells:
        raise TabqError(f"The table is empty. {_FORMS}")
    q = np.zeros((len(problem.states), len(problem.actions)))  # only now, as the states may grow
    given, places = np.zeros(q.shape, dtype=bool), tuple(np.array(list(cells)).T)
    q[places], given[places] = list(cells.values()), True
    defaults = np.full(len(q), _default(table))
    defaults[list(own_defaults)] = list(own_defaults.values())
    # What a defaultdict lacks, the code that uses it reads as the default.
    is_implied = ~given & given.any(axis=1, keepdims=True) & ~np.isnan(defaults)[:, None]
    q = np.where(is_implied, defaults[:, None], q)
    given |= is_implied
    lacking = (problem.allowed & ~given).any(axis=1) & given.any(axis=1)
    if count := np.count_nonzero(lacking & (q.max(axis=1, where=given, initial=-np.inf) < 0)):
        lookup.note(
            f"An action with no entry is never chosen. Code that reads it as 0 would choose it in "
            f"{count:,} of the states: if yours does, fill in the zeros."
        )
    return Entries(q, None, given, lookup.notes)


def _default(table: Mapping[Any, object]) -> float:
    factory = getattr(table, "default_factory", None)
    value = factory() if factory else None
    return float(value) if isinstance(value, Real) else np.nan


def _row(key: Any, row: Any, lookup: Lookup) -> Iterator[tuple[int, Any]]:
    require_known_order(problem := lookup.problem)
    if not isinstance(problem.actions, range):
        lookup.note(f"Each row was read in the order {listed(problem.actions)}.")
    if len(row) != len(problem.actions):
        raise TabqError(
            f"The row of {key!r} has {len(row):,} numbers, and {problem.name} has "
            f"{len(problem.actions):,} actions."
        )
    return enumerate(row)


def _pair(key: object, lookup: Lookup) -> tuple[int, int]:
    """The action is the last part of a key: (3, 'up'), ((0, 3), 1), (0, 3, 1) or "3,up"."""
    label: Hashable = key if isinstance(key, tuple) else label_of(key)
    if isinstance(label, str):
        mark = next((mark for mark in "|;:,_ " if mark in label), ",")
        label = tuple(part.strip() for part in label.rsplit(mark, 1))
    if not isinstance(label, tuple) or len(label) < 2:
        raise TabqError(f"The key {key!r:.100} has one value, but is no (state, action). {_FORMS}")
    state = label[0] if len(label) == 2 else label[:-1]
    return lookup.place("state", state), lookup.place("action", label[-1])


def _number(key: object, value: Any) -> float:
    value = value.item() if getattr(value, "size", None) == 1 or hasattr(value, "numel") else value
    if isinstance(value, Real) and not (isinstance(value, int) and abs(value) > 1e300):
        return float(value)
    raise TabqError(
        f"Under {key!r} the table holds {repr(value)[:60]}, which is no number. {_FORMS}"
    )
