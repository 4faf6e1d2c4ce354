"""A policy laid out along the parts of its states, such as stock by day, and merged into rules."""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import tidy
from tabq.problems.formats.keys import label_of
from tabq.problems.parts import is_number, names_of, parts_of
from tabq.problems.spaces import Cut, States

NO_STATE, UNKNOWN = -1, -2  # in place of an action
MOST_CELLS = 20_000
MOST_WORDS = 30  # along an axis whose values are not numbers

Box = tuple[tuple[int, int], ...]  # the first and the last place along each axis


@dataclass(frozen=True)
class Axis:
    """One part of the state, and the values that it takes."""

    name: str
    values: list[Any]
    cut: Cut | None = None  # if the values number bins
    is_open: bool = False  # it may take values that were not met, so a rule never leaves it out

    @cached_property
    def is_numeric(self) -> bool:
        return all(map(is_number, self.values))

    def edge(self, number: int) -> float:
        """Where a bin begins."""
        assert self.cut
        low, high, count = self.cut
        return float(f"{round(low + (high - low) * number / count, 12) + 0.0:.3g}")

    def span(self, first: int, last: int) -> str:
        low, high = self.values[first], self.values[last]
        if self.cut:
            if low == 0:
                return f"under {self.edge(high + 1):g}"
            is_top = high == self.cut[2] - 1
            return f"{self.edge(low):g} " + ("up" if is_top else f"to {self.edge(high + 1):g}")
        if first < last and self.is_numeric:
            return f"{text_of(low)} to {text_of(high)}"
        return " or ".join(map(text_of, self.values[first : last + 1]))


class DecisionRule(NamedTuple):
    """One action for a block of states. As text, it is like "stock 0 to 3: order 8"."""

    when: str
    then: str
    action: Hashable | None  # None where the states were never visited
    states: list[int]  # their rows in the table

    def __repr__(self) -> str:
        return f"{self.when}: {self.then}"


class PolicyMap(NamedTuple):
    """Each array has one dimension for each part that varies."""

    axes: list[Axis]
    actions: Ints  # an action's index, or UNKNOWN, or NO_STATE
    states: Ints  # the row in the table, or NO_STATE

    def rules(self, labels: Sequence[Hashable]) -> list[DecisionRule]:
        """As few as any order of the axes gives, if they are few enough to try each."""
        count = len(self.axes)
        orders = itertools.permutations(range(count)) if count <= 3 else [tuple(range(count))]
        merged = ((order, list(_boxes(self.actions.transpose(order)))) for order in orders)
        order, boxes = min(merged, key=lambda each: len(each[1]))
        rules = []
        for turned, action in sorted(boxes):
            box = [turned[order.index(part)] for part in range(count)]
            when = [
                f"{axis.name} {axis.span(*ends)}"
                for axis, ends in zip(self.axes, box, strict=True)
                if ends != (0, len(axis.values) - 1) or axis.is_open
            ]
            inside = self.states[tuple(slice(first, last + 1) for first, last in box)]
            label = None if action == UNKNOWN else labels[action]
            then = action_text(labels, action)
            rules.append(
                DecisionRule(", ".join(when) or "always", then, label, inside[inside >= 0].tolist())
            )
        return rules


def policy_map(
    labels: Sequence[Hashable], policy: Ints, known: Bools, is_complete: bool
) -> PolicyMap | None:
    """None if the states do not lie on a small enough grid.

    Unless `labels` is complete, a gap in the grid is a state that was not met, and so unknown.
    """
    rows = np.flatnonzero(policy >= 0 if is_complete else known)
    if not 0 < len(rows) <= MOST_CELLS:
        return None
    parts = [parts_of(_as_tuple(labels[row])) for row in rows.tolist()]
    if len(set(map(len, parts))) > 1 or not parts[0]:
        return None
    columns = list(zip(*parts, strict=True))
    names, cuts = describe_parts(labels, len(columns))
    axes = [
        Axis(name, values, cut, not is_complete and not (cut and len(values) == cut[2]))
        for name, column, cut in zip(names, columns, cuts, strict=True)
        for values in [_in_order(column, fill_gaps=not is_complete)]
    ]
    varying = [part for part, axis in enumerate(axes) if len(axis.values) > 1] or [0]
    shape = [len(axes[part].values) for part in varying]
    is_a_list = any(len(axis.values) > MOST_WORDS and not axis.is_numeric for axis in axes)
    if is_a_list or math.prod(shape) > MOST_CELLS:
        return None
    places = [{value: place for place, value in enumerate(axis.values)} for axis in axes]
    cells = tuple([places[part][row[part]] for row in parts] for part in varying)
    actions = np.full(shape, NO_STATE if is_complete else UNKNOWN)
    states = np.full(shape, NO_STATE)
    actions[cells], states[cells] = np.where(known[rows], policy[rows], UNKNOWN), rows
    if np.count_nonzero(states >= 0) < len(rows):  # two labels read as one tuple
        return None
    return PolicyMap([axes[part] for part in varying], actions, states)


def describe_parts(
    labels: Sequence[Hashable], count: int
) -> tuple[Sequence[str], Sequence[Cut | None]]:
    """Each part's name, and its bins if it has any."""
    names, cuts = names_of(labels), labels.cuts if isinstance(labels, States) else []
    if len(names) != count:
        names = ("state",) if count == 1 else tuple(f"state[{part}]" for part in range(count))
    return names, cuts if len(cuts) == count else [None] * count


def state_text(labels: Sequence[Hashable], row: int) -> str:
    """Such as "stock 3, day 0", or the label itself if its parts have no names."""
    parts = parts_of(label := labels[row])
    names, cuts = describe_parts(labels, len(parts))
    spans = [
        Axis(name, [part], cut).span(0, 0)
        for name, part, cut in zip(names, parts, cuts, strict=True)
    ]
    if len(names_of(labels)) == len(parts):
        return ", ".join(f"{name} {span}" for name, span in zip(names, spans, strict=True))
    return f"({', '.join(spans)})" if any(cuts) else tidy(label)


def action_text(labels: Sequence[Hashable], action: int) -> str:
    """A number says what it counts, as in "order 8". A word stands alone."""
    if action == UNKNOWN:
        return "unknown"
    label = labels[action]
    return f"{action_name(labels)} {text_of(label)}" if is_number(label) else str(label)


def action_name(labels: Sequence[Hashable]) -> str:
    names = names_of(labels)
    return names[0] if len(names) == 1 else "action"


def text_of(value: object) -> str:
    if isinstance(value, Enum):
        return value.name
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _as_tuple(label: Hashable) -> Hashable:
    """A file holds a tuple as its text."""
    return label_of(label) if isinstance(label, str) and label.startswith("(") else label


def _in_order(column: Sequence[Any], fill_gaps: bool) -> list[Any]:
    """Numbers and truths rise. Other values stay in the order met, which is the user's own."""
    values = list(dict.fromkeys(column))
    if not all(is_number(value) or isinstance(value, bool) for value in values):
        return values
    values.sort()
    if fill_gaps and len(values) > 1 and all(type(value) is int for value in values):
        every = range(values[0], values[-1] + 1, math.gcd(*(v - values[0] for v in values)))
        return list(every) if values[-1] - values[0] < every.step * MOST_CELLS else values
    return values


def _boxes(grid: Ints) -> Iterator[tuple[Box, int]]:
    """Boxes of one action each, which hold every state once."""
    if grid.ndim == 1:
        cells = (
            (place, action) for place, action in enumerate(grid.tolist()) if action != NO_STATE
        )
        for action, run in itertools.groupby(cells, key=lambda cell: cell[1]):
            places = [place for place, _ in run]
            yield ((places[0], places[-1]),), action
        return
    growing: dict[tuple[Box, int], tuple[int, int]] = {}
    for first, last, merged in _agreeing_slices(grid):
        ended, growing = growing, {}
        for inner in _boxes(merged):
            growing[inner] = (ended.pop(inner, (first,))[0], last)
        yield from (((ends, *box), action) for (box, action), ends in ended.items())
    yield from (((ends, *box), action) for (box, action), ends in growing.items())


def _agreeing_slices(grid: Ints) -> list[tuple[int, int, Ints]]:
    """Runs of slices that never differ where both have a state, each laid over the others."""
    runs: list[tuple[int, int, Ints]] = []
    for place, layer in enumerate(grid):
        if (empty := layer == NO_STATE).all():
            continue
        if runs and (empty | (runs[-1][2] == NO_STATE) | (runs[-1][2] == layer)).all():
            runs[-1] = (runs[-1][0], place, np.where(empty, runs[-1][2], layer))
        else:
            runs.append((place, place, layer))
    return runs
