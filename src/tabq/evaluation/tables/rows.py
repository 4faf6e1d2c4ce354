"""A file or a frame: a row for each state and its action, a row for each pair, or a matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError, naming
from tabq.evaluation.tables.lookup import TRANSPOSED, Entries, Lookup
from tabq.problems.labels import as_number, from_cell
from tabq.problems.probabilities import normalised
from tabq.problems.problem import Problem
from tabq.problems.tables.columns import NAMES, Roles, Schema, plain_name
from tabq.problems.tables.kinds import name_of, open_source
from tabq.problems.tables.matrix_rows import MatrixRows, Texts, is_lettered, matrix_rows
from tabq.problems.tables.reading import Table
from tabq.problems.tables.records import NUMBER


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

    def fits(self, source: object) -> bool:
        """Whether its header is that of a policy, and not that of a Q-table."""
        try:
            roles = self.roles(header := open_source(source, self.likeness, None).header)
        except TabqError:
            return False
        first, *others = (plain_name(header[place]) for place in roles["state"])
        has_parts = bool(others) or first not in NAMES["state"].split()
        return has_parts or not ("q" in roles or is_lettered(header))


class _PairsSchema(Schema):
    """Under a horizon, the steps left are the first part of a state."""

    def complete(self, header: Sequence[str], roles: Roles) -> None:
        if "steps_left" in header and "state" in roles:
            roles["state"] = (header.index("steps_left"), *roles["state"])


_BY_PAIR = _PairsSchema(("state", "action", "q"), ("best", "probability"))


def listed_actions(source: object, parts: Sequence[str]) -> list[tuple[Any, Any]] | None:
    """Each state with its action or its chances, if that is what the table holds."""
    if not (schema := _ActionsSchema(parts)).fits(source):
        return None
    table = Table([source], schema)
    (states, (state,)), (actions, (action,)) = table.labelled("state"), table.labelled("action")
    if "best" in table or "probability" not in table:
        has_spare = len(table.parts[0].source.header) > sum(table.widths.values())
        if has_spare and len(states) < len(state) and "best" not in table:
            return None  # a row for each pair, whose values are under some other name
        rows = table.column("best") if "best" in table else slice(None)
        return [(states[s], actions[a]) for s, a in zip(state[rows], action[rows], strict=True)]
    _refuse_repeats(table, state.astype(np.int64) * len(actions) + action)
    rows = np.flatnonzero(given := table.column("probability"))
    shares, _ = normalised(
        state[rows], given[rows], lambda s: f"{name_of(source)}, state {states[s]!r}"
    )
    chances: dict[Any, dict[Any, float]] = {}
    for s, a, share in zip(state[rows], action[rows], shares.tolist(), strict=True):
        chances.setdefault(states[s], {})[actions[a]] = share
    return list(chances.items())


def read_table(source: object, problem: Problem) -> Entries:
    with naming(f"In {name_of(source)}"):
        if found := matrix_rows(source, _BY_PAIR):
            return _either_way(found, problem.base)
    table = Table([source], _BY_PAIR)
    is_timed = "steps_left" in table.names("state")
    if is_timed and not problem.horizon:
        raise TabqError(f"{name_of(source)} has a steps_left column. Grade it with --horizon.")
    lookup = Lookup(problem if is_timed else problem.base)
    state, action = (
        lookup.places(noun, labels, column)
        for noun in ("state", "action")
        for labels, (column,) in [table.labelled(noun, as_typed=True)]
    )
    _refuse_repeats(table, state * len(problem.actions) + action)
    best = table.column("best") if "best" in table else np.zeros(len(state), dtype=bool)
    if "best" in table and "probability" in table:  # the table of a policy that draws lots
        chances = Entries.at(lookup, state, action, table.column("probability"), best)
        return chances._replace(policy=None)
    return Entries.at(lookup, state, action, table.column("q"), best)


def _refuse_repeats(table: Table, pair: Ints) -> None:
    if (counts := np.bincount(pair)).max() > 1:
        rows, cells = np.flatnonzero(pair == counts.argmax())[:2], table.parts[0]
        first, second = cells.row_numbers(rows)
        raise TabqError(f"{cells.name}: rows {first} and {second} have the same state and action.")


def _either_way(matrix: MatrixRows, problem: Problem) -> Entries:
    try:
        return _from_matrix(matrix, Lookup(problem))
    except TabqError as error:
        if len(matrix.rows) > len(problem.actions) + 1:
            raise
        try:
            columns = [list(cells) for cells in zip(*matrix.rows, strict=True)]
            transposed = matrix._replace(rows=columns, lines=[0] * len(columns))
            entries = _from_matrix(transposed, Lookup(problem))
        except ValueError:
            raise error from None
    return entries._replace(notes=(TRANSPOSED, *entries.notes))


def _from_matrix(matrix: MatrixRows, lookup: Lookup) -> Entries:
    """A row for each state, with or without a header above it and the states' labels beside it."""
    problem, rows = lookup.problem, [[*cells] for cells in matrix.rows]
    n_states, n_actions = len(problem.states), len(problem.actions)
    for cells in rows:
        while len(cells) > n_actions and not cells[-1]:
            cells.pop()
    header: list[str] = []
    while rows and _is_heading(rows, n_states, n_actions):
        header = rows.pop(0)
    width = len(rows[0]) if rows else 0
    if len(header) == width + 1 == n_actions + 1 and header[0].lower() in ("", "state", "index"):
        raise TabqError(f"the rows have nothing under the header's last cell, {header[-1]!r}.")
    has_labels = width == n_actions + 1
    if not (has_labels or (width, len(rows)) == (n_actions, n_states)):
        raise TabqError(
            f"there are {len(rows):,} rows of {width:,} cells. {problem.name} needs "
            f"{n_states:,} rows of {n_actions:,} numbers, or the columns state, action and q."
        )
    q = matrix.numbers(rows, has_labels)
    state: Ints = np.arange(len(rows))
    if has_labels:
        state = _labelled_rows([from_cell(cells[0]) for cells in rows], lookup)
    action = _named_columns(header[-n_actions:], lookup)
    every = (np.repeat(state, n_actions), np.tile(action, len(state)), q.ravel())
    return Entries.at(lookup, *every, np.zeros(q.size, dtype=bool))._replace(policy=None)


def _is_heading(rows: Texts, n_states: int, n_actions: int) -> bool:
    """Whether the first of these rows is a title, a comment or a header."""
    first, numbers = rows[0], rows[0][-n_actions:]
    is_comment = first[0].startswith("#") and len(rows) > n_states
    if is_comment or not any(map(NUMBER.fullmatch, numbers)):
        return True
    # pandas heads its columns 0, 1, 2, which in a table of whole numbers could be a row of it.
    if len(first) > n_actions:
        return all(map(str.isdigit, numbers)) and first[0].lower() in ("", "state", "index")
    is_count = numbers == [str(action) for action in range(n_actions)]
    has_points = any("." in cell for cells in rows[1:2] for cell in cells)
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
