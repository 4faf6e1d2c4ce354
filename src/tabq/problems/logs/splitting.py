"""Cutting a binned log's states into parts, by the raw readings of their rows."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.logs.reading import Log, log_of
from tabq.problems.logs.table import LogTable
from tabq.problems.parts import parts_of
from tabq.problems.tables.reading import Labelled

MOST_PARTS = 8  # for the rows of one action; the other rows may add as many again
ROWS_A_PART = 20  # so that chance alone leaves no part without the action
FEWEST_ROWS = 5  # of each kind; five and five fall wholly apart once in 126 times
ROWS_AT_ONCE = 100_000

# A state plus i times a reading, so that sorting goes by state and then by reading.
Complexes = NDArray[np.complex128]


class Split(NamedTuple):
    table: LogTable
    columns: Sequence[Ints]  # for each row of the table, its part, and that of its next state
    parents: Ints  # the state that each part was cut from
    start: Floats | None  # unless the rows show it

    @staticmethod
    def of(log: Log) -> "Split":
        """Each state in one piece."""
        assert log.table, "only a binned log keeps its readings"
        columns = log.table.labelled(*log.table.state_roles).columns
        start = None if log.start.samples else log.start.chances
        return Split(log.table, columns, np.arange(len(log.states)), start)

    def log(self) -> Log:
        """Its states are the parts. It is made anew each time, since a large one needs the room."""
        return log_of(self.table, Labelled(range(len(self.parents)), [*self.columns]), self.start)

    def by_side(self, log: Log, side_of: Callable[[Hashable], int]) -> tuple["Split", Ints]:
        """Cut where the side of the raw readings changes. Also returns each part's side."""
        table, keys = self.table, []
        acting = np.bincount(log.state, minlength=len(log.states)) > 0
        for role, state in zip(table.state_roles, self.columns, strict=True):
            sides, wanted = np.zeros(len(state), dtype=np.int64), np.flatnonzero(acting[state])
            raw = {n: table.column(role, n) for n in table.edges}
            for rows in np.array_split(wanted, 1 + len(wanted) // ROWS_AT_ONCE):
                parts = [
                    raw[n][rows].tolist()
                    if n in raw
                    else [parts_of(log.states[s])[n] for s in state[rows]]
                    for n in range(len(log.parts))
                ]
                readings = zip(*parts, strict=True) if parts[1:] else parts[0]
                sides[rows] = list(map(side_of, readings))
            keys.append(sides * len(log.states) + state)
        used, places = np.unique(np.concatenate(keys), return_inverse=True)
        sides, parents = np.divmod(used, len(log.states))
        return self._into(parents, np.split(places.astype(np.int32), len(keys))), sides

    def directions(self) -> dict[str, dict[int, float]]:
        """Named ways to weigh the readings: each column alone, and the blend of them that best
        predicts the action inside a state, since staff may go by a sum or a difference."""
        columns, names, state = self.table.edges, self.table.names("state"), self.columns[0]
        found = {names[column]: {column: 1.0} for column in columns}
        if len(columns) > 1:
            readings = np.array([self.table.column("state", column) for column in columns])
            rows, action = np.bincount(state).clip(1), self.table.labelled("action").columns[0]
            for own in readings:
                own -= (np.bincount(state, own) / rows)[state]
            scales = np.array([max(np.abs(own).max(), 1e-300) for own in readings])
            readings /= scales[:, None]
            sums = np.array([np.bincount(action, own) for own in readings])
            slopes = np.linalg.lstsq(readings @ readings.T, sums, rcond=None)[0]
            best = slopes[:, (slopes * sums).sum(axis=0).argmax()]
            found[" and ".join(found)] = dict(zip(columns, best / scales, strict=True))
        return found

    def along(self, direction: dict[int, float], actions: Ints) -> "Split":
        """Cut so that the rows of each state's entry in `actions` are spread evenly over the
        parts, and so are its other rows. Readings where only one kind is found then stand out."""

        def keys(role: str, states: Ints) -> Complexes:
            found = states.astype(np.complex128)
            for column, weight in direction.items():
                found.imag += weight * self.table.column(role, column)
            return found

        is_own = self.table.labelled("action").columns[0] == actions[self.columns[0]]
        edges = _edges(keys("state", self.columns[0]), is_own, len(self.parents))
        roles = zip(self.table.state_roles, self.columns, strict=True)
        columns = [edges.searchsorted(keys(*role), "right").astype(np.int32) - 1 for role in roles]
        return self._into(edges.real.astype(np.int64), columns)

    def _into(self, parents: Ints, columns: Sequence[Ints]) -> "Split":
        if (start := self.start) is not None:  # it is shared among its parts by their rows
            rows = np.bincount(columns[0], minlength=len(parents))
            start = start[parents] * (rows / np.maximum(np.bincount(parents, rows), 1)[parents])
        return Split(self.table, columns, parents, start)


def _edges(keys: Complexes, is_own: Bools, n_states: int) -> Complexes:
    """Where each part begins. A state's two kinds of row each weigh a whole number of parts."""
    order = np.lexsort((keys.imag, keys.real)).astype(np.int32)
    state, is_own = keys.real[order].astype(np.int32), is_own[order]
    own, others = (np.bincount(state[rows], minlength=n_states) for rows in (is_own, ~is_own))
    parts = np.where(own >= FEWEST_ROWS, np.clip(own // ROWS_A_PART, 1, MOST_PARTS), 0)
    more = np.minimum(parts, others // FEWEST_ROWS)
    weights = np.array([more / np.maximum(others, 1), parts / np.maximum(own, 1)])
    weight = weights[is_own.view(np.int8), state]
    middles = weight.cumsum()
    middles -= np.divide(weight, 2, out=weight)
    begins = np.flatnonzero(np.diff(middles.astype(np.int32))) + 1
    inner, least = keys[order[begins]], keys[order[state.searchsorted(state[begins])]]
    return np.unique(np.r_[np.arange(n_states) + complex(0, -np.inf), inner[inner > least]])
