"""One or more files or frames as one table, with its labels numbered."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.problems.labels import from_cell, labels_from, listed
from tabq.problems.tables.cells import Cells, Words
from tabq.problems.tables.columns import Schema, option


class Labelled(NamedTuple):
    labels: Sequence[Hashable]  # in order: numbers by size, then text
    columns: list[Ints]  # for each role, each row's place in `labels`


class Table:
    def __init__(self, sources: Sequence[object], schema: Schema, sheet: str | None = None) -> None:
        self.parts = [Cells(source, schema, sheet) for source in sources]
        self.file_ends = np.cumsum([len(part) for part in self.parts])
        first = self.parts[0]
        self.widths = {role: len(places) for role, places in first.roles.items()}
        for part in self.parts[1:]:
            for role in schema.known:
                if len(part.roles.get(role, ())) != self.widths.get(role, 0):
                    raise TabqError(f"{first.name} and {part.name} differ in their {role} column.")
        if self.widths["state"] > 1:
            self._align_state_columns()

    def __contains__(self, role: str) -> bool:
        return role in self.widths

    @property
    def notes(self) -> tuple[str, ...]:
        """Which columns make up a state, if several do, and which were not read by their names."""
        names = self.names("state")
        notes = [f"A state is ({', '.join(names)})."] if len(names) > 1 else []
        unused: dict[str, None] = {}
        for part in self.parts:
            header = part.source.header
            used = {*part.found_flags, *(p for places in part.roles.values() for p in places)}
            unused |= {name: None for p, name in enumerate(header) if name and p not in used}
            for place in part.found_flags:
                notes.append(
                    f"The column {header[place]!r} was read as marking where episodes end."
                )
            for place in part.roles.get("duration", ()):
                notes.append(
                    f"The column {header[place]!r} was read as the time that each step takes, so "
                    "the discount and the average go by it. To count every step alike, add "
                    f"{option('ignore', header, [place])}."
                )
            if not part.source.encoding.startswith("utf"):
                notes.append(f"{part.name} is not UTF-8, so it was read as Windows-1252.")
        notes += [f"Columns left out: {listed(list(unused), 20)}."] if unused else []
        return tuple(dict.fromkeys(notes))

    def column(self, role: str, index: int = 0) -> NDArray[Any]:
        """One of a role's columns of numbers, times or flags."""
        columns = [part.values[role, part.roles[role][index]] for part in self.parts]
        return columns[0] if len(columns) == 1 else np.concatenate(columns)

    @property
    def measures(self) -> dict[str, Floats]:
        """Those that the user named."""
        names = self.names("measure") if "measure" in self else []
        return {name: self.column("measure", index) for index, name in enumerate(names)}

    @cached_property
    def episodes(self) -> Ints | None:
        """A number for each row's episode, whose name may span several columns."""
        joint = None
        for index in range(self.widths.get("episode", 0)):
            words = self._words("episode", index)
            names = [text.removesuffix(".0") for own in words for text in own.texts]
            number_of = {name: number for number, name in enumerate(sorted({*names}))}
            own = _renumbered(words, lambda text: number_of[text.removesuffix(".0")])  # noqa: B023
            joint = own if joint is None else _paired(joint, own)[1]
        return joint

    def locate(self, row: int) -> tuple[Cells, int]:
        """A row's file, and its place there."""
        file = int(self.file_ends.searchsorted(row, "right"))
        return self.parts[file], row - int(self.file_ends[file]) + len(self.parts[file])

    def marked_endings(self) -> Bools:
        flag = next((role for role in ("terminated", "done") if role in self), None)
        return np.asarray(self.column(flag) if flag else False)

    def names(self, role: str) -> list[str]:
        return [self.parts[0].source.header[place] for place in self.parts[0].roles[role]]

    def labelled(self, *roles: str, as_typed: bool = False) -> Labelled:
        """Number the labels of roles that share them. Several columns make a tuple."""
        labels, columns = self.labelled_part(roles, 0, as_typed)
        for index in range(1, self.widths[roles[0]]):
            more, others = self.labelled_part(roles, index, as_typed)
            pairs, places = _paired(np.concatenate(columns), np.concatenate(others))
            heads = labels if index > 1 else [(label,) for label in labels]
            labels = [(*heads[head], more[tail]) for head, tail in pairs.tolist()]
            columns = list(np.split(places, len(roles)))
        is_count = all(type(label) is int for label in labels)
        if is_count and labels[-1] - labels[0] == len(labels) - 1:
            return Labelled(range(labels[0], labels[-1] + 1), columns)
        return Labelled(labels, columns)

    def refuse_mistyped_endings(self, states: Labelled) -> None:
        """A slip of the shift key would make a new state, which has no rows and so ends the
        episode. A row that is marked as an ending may lead anywhere."""
        labels, (state, next_state) = states
        acting = np.bincount(state, minlength=len(labels)) > 0
        if acting.all() or isinstance(labels, range):
            return
        twins = {str(labels[s]).casefold(): labels[s] for s in np.flatnonzero(acting).tolist()}
        is_stray = ~acting & np.array([str(label).casefold() in twins for label in labels])
        for row in np.flatnonzero(is_stray[next_state] & ~self.marked_endings())[:1].tolist():
            stray = labels[next_state[row]]
            part, own = self.locate(row)
            twin = twins[str(stray).casefold()]
            part.fail(
                own,
                part.roles["next_state"][0],
                f"{stray!r} has no rows of its own, and differs from {twin!r} only in letter case. "
                "Spell them alike, or rename one",
            )

    def labelled_part(
        self, roles: Sequence[str], index: int, as_typed: bool
    ) -> tuple[list[Any], list[Ints]]:
        words = [self._words(role, index) for role in roles]
        texts = [one.texts for own in words for one in own]
        if as_typed:
            label_of = {text: from_cell(text) for some in texts for text in some}
        else:
            label_of = labels_from(texts, any(part.decimal_comma for part in self.parts))
        labels = sorted({*label_of.values()}, key=lambda label: (isinstance(label, str), label))
        place_of = {label: place for place, label in enumerate(labels)}
        return labels, [_renumbered(own, lambda text: place_of[label_of[text]]) for own in words]

    def _words(self, role: str, index: int) -> list[Words]:
        return [part.words[role, part.roles[role][index]] for part in self.parts]

    def _align_state_columns(self) -> None:
        """Files may hold the parts of a state in different orders."""
        wanted = [name.casefold() for name in self.names("state")]
        for part in self.parts[1:]:
            own = [part.source.header[place].casefold() for place in part.roles["state"]]
            if sorted(own) != sorted(wanted):
                raise TabqError(f"{self.parts[0].name} and {part.name} differ in their states.")
            for role in {"state", "next_state"} & part.roles.keys():
                part.roles[role] = tuple(part.roles[role][own.index(name)] for name in wanted)


def _renumbered(words: list[Words], number_of: Callable[[str], int]) -> Ints:
    """The files' columns end to end, with a number in place of each text."""
    return np.concatenate([np.fromiter(map(number_of, t), np.int32).take(at) for t, at in words])


def _paired(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The different pairs, and each row's place among them."""
    span = int(second.max()) + 1
    keys = first.astype(np.int64) * span + second
    used = np.unique(keys)
    return np.column_stack(np.divmod(used, span)), used.searchsorted(keys).astype(np.int32)
