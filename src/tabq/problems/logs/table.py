"""A log's files as one table, whose measured columns are labelled by their ranges."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.problems.labels import as_number
from tabq.problems.logs.bins import Bins, Edges, edges_for, range_labels
from tabq.problems.logs.columns import LogSchema
from tabq.problems.tables.reading import Table


class LogTable(Table):
    def __init__(self, sources: Sequence[object], schema: LogSchema, sheet: str | None) -> None:
        super().__init__(sources, schema, sheet)
        self.schema = schema
        self.edges: dict[int, Edges] = {}  # of the state's columns that were cut
        for index, cut in enumerate(schema.cuts):
            self._require_one_kind(index)
            if cut and (edges := edges_for(self.column("state", index), cut)):
                self.edges[index] = edges

    @property
    def bins(self) -> Bins | None:
        every = tuple(map(self.edges.get, range(self.widths["state"])))
        return Bins(tuple(self.names("state")), every) if self.edges else None

    @property
    def state_roles(self) -> list[str]:
        return [role for role in ("state", "next_state") if role in self]

    def _require_one_kind(self, index: int) -> None:
        kinds = [("state", part.roles["state"][index]) in part.values for part in self.parts]
        if len(set(kinds)) > 1:
            one, other = (self.parts[kinds.index(kind)].name for kind in (True, False))
            name = self.names("state")[index]
            raise TabqError(f"The column {name!r} holds numbers in {one}, but not in {other}.")

    def labelled_part(
        self, roles: Sequence[str], index: int, as_typed: bool
    ) -> tuple[list[Any], list[Ints]]:
        if roles[0] != "state" or not (self.schema.cuts and self.schema.cuts[index]):
            return super().labelled_part(roles, index, as_typed)
        columns, edges = [self.column(role, index) for role in roles], self.edges.get(index)
        if edges is None:
            steps = np.unique(np.concatenate([np.unique(column) for column in columns]))
            labels = [as_number(repr(value)) or value if value else 0 for value in steps.tolist()]
            return labels, [steps.searchsorted(column).astype(np.int32) for column in columns]
        places = [np.searchsorted(edges, column, "right") for column in columns]
        is_used = sum(np.bincount(own, minlength=len(edges) + 1) for own in places) > np.zeros(1)
        names, renumbered = range_labels(edges), np.cumsum(is_used, dtype=np.int32) - 1
        return [names[n] for n in np.flatnonzero(is_used)], [renumbered[own] for own in places]
