"""A file or a frame: a row for each state and its action, a row for each pair, or a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.evaluation.tables.lookup import TRANSPOSED, Entries, Lookup
from tabq.problems.labels import as_number, from_cell
from tabq.problems.problem import Problem
from tabq.problems.tables.columns import NAMES, Roles, Schema, plain_name
from tabq.problems.tables.kinds import name_of
from tabq.problems.tables.matrix_rows import matrix_rows
from tabq.problems.tables.records import NUMBER, Record

_BY_PAIR = Schema(("state", "action", "q"), ("best",))
_STATE = NAMES["state"].split()


class _ActionsSchema(Schema):
    """The state is in one column, or in columns named as its parts are."""

    def __init__(self, parts: Sequence[str]) -> None:
        super().__init__(("state", "action"), ("best", "q", "probability"))
        self.parts = [plain_name(part) for part in parts]

    def complete(self, header: Sequence[str], roles: Roles) -> None:
        names = [plain_name(name) for name in header]
        if set(self.parts) <= set(names):
            state = tuple(map(names.index, self.parts))
            for role in [role for role, places in roles.items() if set(places) <= set(state)]:
                del roles[role]
            roles["state"] = state
        rest = [place for place in range(len(header)) if place not in roles.get("state", ())]
        if "action" not in roles and len(rest) == 1:
            roles["action"] = (rest[0],)


def listed_actions(source: Any, parts: Sequence[str]) -> list[tuple[Any, Any]] | None:
    """Each state with its action or its chances, if that is what the table holds."""
    from tabq.problems.tables.reading import Table  # DuckDB is slow to import

    try:
        table = Table([source], _ActionsSchema(parts))
    except TabqError:
        return None
    if (
        "q" in table
        and table.widths["state"] == 1
        and plain_name(table.names("state")[0]) in _STATE
    ):
        return None
    (states, (state,)), (actions, (action,)) = table.labelled("state"), table.labelled("action")
    rows = table.values("best") if "best" in table else slice(None)
    pairs = zip(state[rows].tolist(), action[rows].tolist(), strict=True)
    if "probability" not in table:
        has_spare = len(table.parts[0].source.header) > sum(table.widths.values())
        if has_spare and len(states) < len(state[rows]) and "best" not in table:
            return None  # a row for each pair, whose values are under some other name
        return [(states[s], actions[a]) for s, a in pairs]
    chances: dict[Any, dict[Any, float]] = {}
    for (s, a), chance in zip(pairs, table.values("probability")[rows].tolist(), strict=True):
        chances.setdefault(states[s], {})[actions[a]] = chance
    return list(chances.items())


def read_table(source: Any, problem: Problem) -> Entries:
    try:
        if found := matrix_rows(source, _BY_PAIR):
            return _either_way(*found, problem.base)
    except TabqError as error:
        raise TabqError(f"In {name_of(source)}: {error}") from None
    return _from_pairs(source, problem)


def _either_way(records: list[Record], separator: str | None, problem: Problem) -> Entries:
    try:
        return _from_matrix(records, separator, Lookup(problem))
    except TabqError as error:
        if len(records) > len(problem.actions) + 1:
            raise
        columns = zip(*(cells for _, cells in records), strict=True)
        try:
            entries = _from_matrix(
                [(0, list(cells)) for cells in columns], separator, Lookup(problem)
            )
        except ValueError:
            raise error from None
    return entries._replace(notes=(TRANSPOSED, *entries.notes))


def _from_pairs(source: Any, problem: Problem) -> Entries:
    from tabq.problems.tables.reading import Table  # DuckDB is slow to import

    table = Table([source], _BY_PAIR)
    is_timed = "steps_left" in table.parts[0].source.header
    if is_timed and not problem.horizon:
        raise TabqError(f"{name_of(source)} has a steps_left column. Grade it with --horizon.")
    if is_timed:
        columns = {"state": ["steps_left", *table.names("state")]}
        table = Table([source], Schema(_BY_PAIR.needed, ("best",), columns))
    lookup = Lookup(problem if is_timed else problem.base)
    state, action = (
        lookup.places(noun, labels, column)
        for noun in ("state", "action")
        for labels, (column,) in [table.labelled(noun, as_typed=True)]
    )
    pair = state * len(lookup.problem.actions) + action
    if (counts := np.bincount(pair)).max() > 1:
        rows, cells = np.flatnonzero(pair == counts.argmax())[:2], table.parts[0]
        first, second = cells.row_numbers(rows)
        raise TabqError(f"{cells.name}: rows {first} and {second} have the same state and action.")
    best = table.values("best") if "best" in table else np.zeros(len(pair), dtype=bool)
    return Entries.at(lookup, state, action, table.values("q"), best)


def _from_matrix(records: list[Record], separator: str | None, lookup: Lookup) -> Entries:
    """A row for each state, with or without a header above it and the states' labels beside it."""
    from tabq.problems.tables.numbers import matrix_of  # DuckDB is slow to import

    problem = lookup.problem
    n_states, n_actions = len(problem.states), len(problem.actions)
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in records]
    for _, cells in rows:
        while len(cells) > n_actions and not cells[-1]:
            cells.pop()
    above = 0
    while above < len(rows) and _is_heading(rows[above:], n_states, n_actions):
        above += 1
    header, rows = rows[above - 1][1] if above else [], rows[above:]
    width = len(rows[0][1]) if rows else 0
    if len(header) == width + 1 == n_actions + 1 and header[0].lower() in ("", "state", "index"):
        raise TabqError(f"the rows have nothing under the header's last cell, {header[-1]!r}.")
    has_labels = width == n_actions + 1
    if not (has_labels or (width, len(rows)) == (n_actions, n_states)):
        raise TabqError(
            f"there are {len(rows):,} rows of {width:,} cells. {problem.name} needs "
            f"{n_states:,} rows of {n_actions:,} numbers, or the columns state, action and q."
        )
    q = matrix_of(rows, has_labels, separator)
    state: Ints = np.arange(len(rows))
    if has_labels:
        state = _labelled_rows([from_cell(cells[0]) for _, cells in rows], lookup)
    action = _named_columns(header[-n_actions:], lookup)
    every = (np.repeat(state, n_actions), np.tile(action, len(state)), q.ravel())
    return Entries.at(lookup, *every, np.zeros(q.size, dtype=bool))


def _is_heading(rows: list[Record], n_states: int, n_actions: int) -> bool:
    """Whether the first of these rows is a title, a comment or a header."""
    first = rows[0][1]
    numbers = first[-n_actions:]
    if first[0].startswith("#") and len(rows) > n_states:
        return True
    if not any(map(NUMBER.fullmatch, numbers)):
        return True
    # pandas heads its columns 0, 1, 2, which in a table of whole numbers could be a row of it.
    if not all(cell.isdigit() for cell in numbers):
        return False
    if len(first) > n_actions:
        return first[0].lower() in ("", "state", "index")
    is_count = numbers == [str(action) for action in range(n_actions)]
    has_points = any("." in cell for _, cells in rows[1:2] for cell in cells)
    return is_count and (len(rows) > n_states or has_points)


def _labelled_rows(labels: list[str], lookup: Lookup) -> Ints:
    every, problem = np.arange(len(labels)), lookup.problem
    is_count = [as_number(label) for label in labels] == every.tolist()
    found = (lookup.find("state", label) for label in labels)
    if is_count and len(labels) == len(problem.states) and None in found:
        return every
    state = lookup.places("state", labels, every)
    if len(np.unique(state)) < len(state):
        raise TabqError(
            f"the first column repeats a state, so it is one too many: {problem.name} has "
            f"{len(problem.actions):,} actions."
        )
    return state


def _named_columns(names: list[str], lookup: Lookup) -> Ints:
    """By name if the header names the problem's actions, and otherwise in order."""
    problem, count = lookup.problem, len(lookup.problem.actions)
    found = [lookup.find("action", from_cell(name)) for name in names]
    if len(set(found) - {None}) == count:
        return np.array(found)
    if any(place not in (None, column) for column, place in enumerate(found)) and not all(
        name.isdigit() for name in names
    ):
        unknown = next((name for name, place in zip(names, found, strict=True) if place is None), 0)
        raise TabqError(f"the header's {unknown or names!r} is not an action of {problem.name}.")
    return np.arange(count)
