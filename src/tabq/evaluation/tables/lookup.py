"""Finding a problem's states and actions by the names that a Q-table gives them."""

from collections.abc import Hashable, Sequence
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, suggestion
from tabq.problems.formats.keys import label_of
from tabq.problems.growing import GrowingStates
from tabq.problems.labels import LabelIndex
from tabq.problems.problem import Problem

TRANSPOSED = "The table was read transposed, since it has its actions first and its states second."
_MOVES = {
    "up": ("u", "north", "n", "^", "↑"),
    "down": ("d", "south", "s", "v", "↓"),
    "left": ("l", "west", "w", "<", "←"),
    "right": ("r", "east", "e", ">", "→"),
}


class Entries(NamedTuple):
    q: Floats
    policy: Ints | None = None  # only for what are known to be values; -1 where none is named
    given: Bools | None = None  # None if every entry is
    notes: tuple[str, ...] = ()  # how the table was read, where that was a guess

    @staticmethod
    def at(lookup: "Lookup", state: Ints, action: Ints, q: Floats, best: Bools) -> "Entries":
        shape = (len(lookup.problem.states), len(lookup.problem.actions))
        table, policy, given = np.zeros(shape), np.full(shape[0], -1), np.zeros(shape, dtype=bool)
        table[state, action], given[state, action] = q, True
        policy[state[best][::-1]] = action[best][::-1]  # the first, if several are marked
        return Entries(table, policy, given, lookup.notes)


class Lookup:
    """A grid's states also go by (row, column), and its actions by their names and numbers."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self._grid = problem, problem.grid
        self._actions = LabelIndex(problem.actions)
        self.notes: tuple[str, ...] = ()

    def find(self, noun: str, label: Any) -> int | None:
        index, text = self._index(noun), str(label)
        if isinstance(label, Enum) and index.find(label) is None:
            by_name = self.find(noun, label.name)
            return self.find(noun, label.value) if by_name is None else by_name
        if (place := index.find(label)) is None:
            place = index.find(label := label_of(label))
        is_pair = type(label) is tuple and len(label) == 2
        if place is None and noun == "state" and self.problem.horizon and is_pair:
            text = f"({label[0]}, {label[1]})"  # a file holds a named tuple as its text
            if self.problem.has_model:
                return self._timed(*label)
        if place is None and noun == "state" and isinstance(index.labels, GrowingStates):
            return index.labels.add_written(text, label)
        if place is None and self._grid:
            return self._cell(label) if noun == "state" else self._move(label)
        if place is None and noun == "action" and type(label) is int:
            return self._by_position(label)
        return place

    def place(self, noun: str, label: Any) -> int:
        if (place := self.find(noun, label)) is not None:
            return place
        names = (name for name in self._index(noun).labels[:1000] if isinstance(name, str))
        hint = suggestion(str(label)[:100], names)
        if self._grid and noun == "state":
            hint = (
                f" Its states are numbers, or (row, column) from (0, 0) at the top left to "
                f"({self._grid.height - 1}, {self._grid.width - 1})."
            )
        raise TabqError(
            f"{self.problem.name} has no {noun} {repr(label)[:100]}, but the table does.{hint}"
        )

    def places(self, noun: str, labels: Sequence[Hashable], used: Ints) -> Ints:
        """Where the problem lists each of the labels numbered in `used`."""
        places = np.zeros(len(labels), dtype=np.int64)
        for own in np.unique(used).tolist():
            places[own] = self.place(noun, labels[own])
        return places[used]

    def _index(self, noun: str) -> LabelIndex:
        """The states wait until they are asked for, since not every problem can list them."""
        return self._actions if noun == "action" else self.problem.state_indices

    def _timed(self, left: object, state: Any) -> int | None:
        base = self.problem.base
        row = Lookup(base).find("state", state)
        return None if row is None else self._index("state").find((left, base.states[row]))

    def _cell(self, label: Any) -> int | None:
        label = label_of(f"({label.replace('_', ',')})" if isinstance(label, str) else label)
        parts: Any = [label_of(part) for part in label] if isinstance(label, tuple) else []
        rows, columns = range(self._grid.height), range(self._grid.width)
        if len(parts) != 2 or parts[0] not in rows or parts[1] not in columns:
            return None
        self.note("The table's states were read as (row, column), from the top left.")
        return rows.index(parts[0]) * len(columns) + columns.index(parts[1])

    def _move(self, label: Any) -> int | None:
        word = str(label).lower().rpartition(".")[2]  # as in Action.UP
        for place, move in enumerate(self._grid.moves):
            if label == place or word in (move, *_MOVES[move]):
                return place
        return None

    def _by_position(self, place: int) -> int | None:
        actions = self.problem.actions
        if place not in range(len(actions)) or not all(isinstance(a, str) for a in actions):
            return None
        self.note(f"The table's actions were read by position: 0 is {actions[0]!r}.")
        return place

    def note(self, note: str) -> None:
        self.notes += () if note in self.notes else (note,)
