"""Reading a state's label as numbers and categories."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import count, zip_longest
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.growing import saved_form
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.simulators.tracing.numbering import groups
from tabq.problems.simulators.tracing.shapes import Shapes, is_exact_number, leaves, with_leaves

NUMBER = ""  # the kind of every number; that of any other part is its repr
MARK = 2.0**-900  # no state holds a multiple of it
MOST_KINDS = 1000  # of text or other objects: a network learns each one apart


class Columns:
    """A label is flattened, and `kinds` lists what was met at each place. So a place that holds
    now a number and now some text gives both a number and a category."""

    def __init__(self, kinds: list[list[str]]) -> None:
        self.kinds = kinds
        self._places = [{kind: place for place, kind in enumerate(own)} for own in kinds]
        # A category has a spare place, for whatever was not met in time.
        self.sizes = [len(own) + 1 for own in kinds if own != [NUMBER]]
        # A list that grows, such as a queue, is read as far as the longest one that was met.
        self._grows = bool(kinds) and repr(None) in kinds[-1]
        self.n_numbers = sum(NUMBER in own for own in kinds)

    @staticmethod
    def of(labels: Iterable[Any]) -> "Columns":
        columns = zip_longest(*(_flattened(saved_form(label)) for label in labels))
        return Columns([sorted(set(map(_kind, column))) for column in columns])

    def split(self, label: Any) -> tuple[list[int], list[float]]:
        """The place of each category, and the numbers. TabqError if it has some other form."""
        parts, places, numbers = _flattened(saved_form(label)), [], []
        if len(parts) > len(self.kinds) and not self._grows:
            raise _unlike(label)
        parts += [None] * (len(self.kinds) - len(parts))
        for part, own in zip(parts, self._places, strict=False):
            kind = _kind(part)
            if NUMBER in own:
                numbers.append(part if kind == NUMBER else 0.0)
            if len(own) > 1 or NUMBER not in own:
                places.append(own.get(kind, len(own)))
            elif kind != NUMBER:
                raise _unlike(label)
        return places, numbers

    def rows_of(self, states: Batch) -> Floats:
        """A row for each state: its places, and then its numbers."""
        found = np.empty((len(self.sizes) + self.n_numbers, states.size))
        for rows in groups(states.shapes) if states.known.examples[1:] else [slice(None)]:
            marks = {MARK * (1 + at): column for at, column in enumerate(states.take(rows).numbers)}
            marked = _marked(self, states.known, states.shapes[rows][0])
            for column, value in zip(found, marked, strict=True):
                column[rows] = marks.get(value, value)
        return found.T


@lru_cache(maxsize=MOST_KINDS)
def _marked(columns: Columns, known: Shapes, shape: int) -> list[float]:
    """The row of a label of this shape, with a mark for each number to show where that one goes."""
    columns.split(example := known.examples[shape])  # so that any refusal shows a real state
    marks = (MARK * at for at in count(1))
    marked = (next(marks) if is_exact_number(leaf) else leaf for leaf in leaves(example))
    places, numbers = columns.split(with_leaves(example, marked))
    return [*places, *numbers]


def _unlike(label: Any) -> TabqError:
    return TabqError(
        f"The state {label!r:.200} has more parts than those met so far, or something else where "
        "they had a number. Give every state the same parts, with a number for one that is missing."
    )


def _kind(part: Any) -> str:
    return NUMBER if type(part) in (int, float, bool) and abs(part) < float("inf") else repr(part)


def _flattened(label: Any) -> list[Any]:
    return (
        [leaf for part in label for leaf in _flattened(part)] if type(label) is tuple else [label]
    )
