"""Rewards in a table of their own: by state, by state and action, or by transition."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError, naming
from tabq.problems.labels import LabelIndex, from_cell, listed
from tabq.problems.tables.columns import ColumnNames, Roles, Schema
from tabq.problems.tables.kinds import name_of
from tabq.problems.tables.matrix_rows import matrix_rows
from tabq.problems.tables.reading import Table

_KEYS = ("state", "action", "next_state")
_EVERY_ROLE = (*_KEYS, "probability", "reward", "cost", "done", "terminated", "duration", "measure")
_BY = {
    ("state",): "state, and each is paid for a step taken from that state",
    ("state", "action"): "state and action",
    ("state", "next_state"): "state and next state",
    _KEYS: "transition",
}


class Rewards(NamedTuple):
    of_rows: Floats  # one for each row of the transitions; costs are negated
    of_states: Floats  # zeros, unless they were given by state
    costs: bool
    notes: tuple[str, ...]


class SharedSchema(Schema):
    """One of two tables that share --columns, so a name there may be the other table's."""

    def __init__(
        self, needed: Sequence[str], optional: Sequence[str], columns: ColumnNames
    ) -> None:
        super().__init__(needed, _EVERY_ROLE, columns)
        self.known = [*needed, *optional]
        self.allows_none = "reward" in needed
        essential = [*needed, *["cost"] * self.allows_none]
        taken = [self.mapped.get(role) for role in essential]
        self.mapped = {
            role: own
            for role, own in self.mapped.items()
            if role in essential or (role in optional and own not in taken)
        }

    def likeness(self, header: Sequence[str]) -> int:
        """In a workbook, this prefers the sheet that has all that is needed."""
        try:
            self.roles(header)
        except TabqError:
            return min(super().likeness(header), 2)
        return super().likeness(header) + 2

    def roles(self, header: Sequence[str]) -> Roles:
        every, present = self.mapped, {name.casefold() for name in header}
        self.mapped = {r: own for r, own in every.items() if present >= {*map(str.casefold, own)}}
        try:
            return super().roles(header)
        finally:
            self.mapped = every


def read_rewards(
    source: object,
    columns: ColumnNames,
    labels: dict[str, Sequence[Hashable]],
    rows: dict[str, Ints],
) -> Rewards:
    """`labels` and `rows` are the transitions' own, for state, action and next_state."""
    name, schema = name_of(source), SharedSchema(("state", "reward"), ("cost", *_KEYS[1:]), columns)
    matrix = None if schema.positions else _by_actions(source, labels)
    keys, amounts, costs, notes = matrix or _by_rows(source, schema, labels)
    shape = [len(labels[role]) for role in keys]
    given = np.ravel_multi_index(tuple(keys.values()), shape)
    wanted = np.ravel_multi_index(tuple(rows[role] for role in keys), shape)
    order = np.argsort(given, kind="stable")
    given, amounts = given[order], (0 - amounts if costs else amounts)[order]

    def described(key: int) -> str:
        places = zip(keys, np.unravel_index(key, shape), strict=True)
        return ", ".join(f"{role} {labels[role][int(place)]!r}" for role, place in places)

    for twice in given[1:][given[1:] == given[:-1]][:1]:
        raise TabqError(f"{name} gives {described(twice)} twice.")
    nearest = np.minimum(given.searchsorted(wanted), len(given) - 1)
    is_given = given[nearest] == wanted
    note = f"The {'costs' if costs else 'rewards'} in {name} go by {_BY[tuple(keys)]}."
    if len(absent := np.unique(wanted[~is_given])):
        note += f" It leaves out {len(absent):,}, such as {described(absent[0])}: those count as 0."
    of_states = np.zeros(len(labels["state"]))
    if len(keys) == 1:
        of_states[given] = amounts
    elif len(idle := given[(amounts != 0) & ~np.isin(given, wanted)]):
        note += f" No transition earns {len(idle):,} of them, such as {described(idle[0])}."
    return Rewards(np.where(is_given, amounts[nearest], 0), of_states, costs, (note, *notes))


_Read = tuple[dict[str, Ints], Floats, bool, tuple[str, ...]]


def _by_rows(source: object, schema: Schema, labels: dict[str, Sequence[Hashable]]) -> _Read:
    table, keys = Table([source], schema), {}
    amounts = table.column("cost" if "cost" in table else "reward")
    if not (is_given := ~np.isnan(amounts)).any():
        raise TabqError(f"In {name_of(source)}, every amount is None.")
    for role in filter(table.__contains__, _KEYS):
        own, (column,) = table.labelled(role, as_typed=True)
        used, column = np.unique(column[is_given], return_inverse=True)
        keys[role] = _places(source, role, [own[n] for n in used], labels[role])[column]
    notes = tuple(f"{name_of(source)}: {n}" for n in table.notes if not n.startswith("A state"))
    return keys, amounts[is_given], "cost" in table, notes


def _by_actions(source: object, labels: dict[str, Sequence[Hashable]]) -> _Read | None:
    """A row for each state and a column for each action, if that is how it is laid out."""
    with naming(f"In {name_of(source)}"):
        found = matrix_rows(source, Schema(("state", "reward"), ("cost", "action")))
        if not found or len(found.rows) < 2:
            return None
        (corner, *header), *rows = found.rows
        action = [*map(LabelIndex(labels["action"]).find, map(from_cell, header))]
        if not action or None in action or LabelIndex(labels["state"]).find(corner) is not None:
            return None  # its first row is no header
        amounts = found.numbers(rows, 1)
        if amounts.shape[1] != len(action):
            raise TabqError("the rows are not as long as the header.")
    state = _places(source, "state", [from_cell(row[0]) for row in rows], labels["state"])
    keys = {"state": np.repeat(state, len(action)), "action": np.array(action * len(state))}
    return keys, amounts.ravel(), False, ()


def _places(source: object, role: str, own: Sequence[Hashable], known: Sequence[Hashable]) -> Ints:
    places = list(map(LabelIndex(known).find, own))
    if None in places:
        raise TabqError(
            f"{name_of(source)} has the {role} {own[places.index(None)]!r}, but the transitions "
            f"have only {listed(known)}."
        )
    return np.array(places)
