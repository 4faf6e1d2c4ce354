"""Cutting a log's measured columns into ranges, and finding the range of a new reading."""

import math
import re
from bisect import bisect_right
from collections.abc import Hashable, Mapping, Sequence
from itertools import compress, cycle
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError, number, whole_number
from tabq.problems.labels import listed
from tabq.problems.tables.columns import plain_name

MOST_BINS = 1000  # for one column

Edges = tuple[float, ...]  # a reading on an edge belongs to the range above it
Cut = int | Edges | None  # a count of bins, their edges, or none: the column holds categories


def cuts_for(given: Any, names: Sequence[str], is_numeric: Sequence[bool]) -> list[Cut]:
    """`given` is one cut for all measured columns, one for each, or some by name."""
    given = _from_text(given) if isinstance(given, str) else given
    if not (entries := list(given) if np.iterable(given) else [given]):
        raise TabqError("bins is empty. Give a count, or edges for a column.")
    if isinstance(given, Mapping):
        for name in given:
            if plain_name(str(name)) not in map(plain_name, names):
                raise TabqError(f"bins names {name!r}, but the state is {listed(names, 20)}.")
        cuts = {plain_name(str(name)): _cut(cut) for name, cut in given.items()}
        return [cuts.get(plain_name(name)) for name in names]
    if not (measured := list(compress(names, is_numeric))):
        raise TabqError(f"bins applies to columns of numbers, and {listed(names)} hold none.")
    if len(entries) == len(names) > len(measured) and None in entries:
        return [_cut(entry) for entry in entries]
    are_counts = all(isinstance(entry, int | np.integer | str) for entry in entries)
    are_numbers = all(np.ndim(entry) == 0 and entry is not None for entry in entries)
    if np.iterable(given) and are_numbers and (not are_counts or len(entries) > len(measured) == 1):
        entries = [entries]  # they are edges
    if len(entries) not in (1, len(measured)):
        raise TabqError(
            f"bins needs one entry for all of {listed(measured, 20)}, or one for each, not "
            f"{len(entries)}. Edges for one column read like {measured[0]}=1:2.5:4."
        )
    each = cycle(entries)
    return [_cut(next(each)) if fits else None for fits in is_numeric]


class Bins(NamedTuple):
    """The columns that make up a state, and the edges of those that were cut."""

    names: tuple[str, ...]
    edges: tuple[Edges | None, ...]

    def label(self, reading: object) -> Hashable:
        """The state that raw readings fall in. They come in the columns' order, or by name."""
        parts = [self._part(index, part) for index, part in enumerate(self._split(reading))]
        return tuple(parts) if len(parts) > 1 else parts[0]

    def _split(self, reading: Any) -> list[Any]:
        if hasattr(reading, "keys"):  # a dict, or a row of a data frame
            by_name = {plain_name(str(key)): value for key, value in dict(reading).items()}
            parts = [by_name[key] for key in map(plain_name, self.names) if key in by_name]
        elif isinstance(reading, str):
            parts = [part.strip(" '()") for part in reading.split(",")]
        else:
            parts = list(np.ravel(np.array(reading, dtype=object)))
        if len(parts) != len(self.names):
            raise TabqError(f"A state needs {listed(self.names, 20)}, and {reading!r} is not that.")
        return parts

    def _part(self, index: int, part: object) -> Any:
        edges = self.edges[index]
        if edges is None or (isinstance(part, str) and part in range_labels(edges)):
            return part
        # Through text, so that a 32-bit 0.7 is on the edge 0.7, as it was in the log.
        value = str(part) if isinstance(part, np.floating) else part
        place = bisect_right(edges, number(f"The reading of {self.names[index]}", value))
        return range_label(edges, place, place)


def range_labels(edges: Edges) -> list[str]:
    return [range_label(edges, place, place) for place in range(len(edges) + 1)]


def range_label(edges: Edges, first: int, last: int) -> str:
    """The name of the bins from `first` to `last`, taken together."""
    low = _text(edges[first - 1]) if first else None
    high = _text(edges[last]) if last < len(edges) else None
    if low and high:
        return f"{low} to {high}"
    return f"{low} and over" if low else f"under {high}" if high else "any"


def edges_for(values: Floats, cut: Cut) -> Edges | None:
    """A count gives bins of about equal rows. A column with no more values than that is not cut."""
    if not isinstance(cut, int):
        return cut
    if len(np.unique(values[: 10 * MOST_BINS])) <= cut and len(np.unique(values)) <= cut:
        return None
    least, edges = values.min(), np.quantile(values, np.arange(1, cut) / cut, method="higher")
    # Where most readings are at their least, such as 0, those make a bin of their own.
    edges = np.unique(np.maximum(edges, values.min(where=values > least, initial=np.inf)))
    gaps = np.diff(np.r_[least, edges, values.max()])
    room = np.minimum(gaps[:-1], np.where(gaps[1:] > 0, gaps[1:], np.inf))
    return tuple(map(_rounded, edges.tolist(), room.tolist()))


def _rounded(edge: float, room: float) -> float:
    """As short as it can be written while moving less than a tenth of the way to its neighbours."""
    return float(round(edge, -math.floor(math.log10(room / 5))))


def _text(edge: float) -> str:
    return repr(edge + 0.0).removesuffix(".0")


def _from_text(text: str) -> object:
    """Such as "5", "4,6", "1:2.5:4" or "wear=4,heat=60:80"."""
    if "=" not in text:
        parts = re.split(r"\s*[,x]\s*", text.strip())
        are_edges = len(parts) > 1 and ":" not in text and not all(map(str.isdecimal, parts))
        return [parts] if are_edges else parts
    entries = (entry.partition("=") for entry in re.split(r",(?=[^,=]*=)", text))
    return {name.strip(): cut.replace(",", ":") for name, _, cut in entries}


def _cut(given: object) -> Cut:
    if given is None:
        return None
    if isinstance(given, str) and ":" in given:
        given = [part for part in given.split(":") if part.strip()]
    if isinstance(given, str) or not np.iterable(given):
        return whole_number("A count of bins", given, 1, MOST_BINS)
    # The outer ranges are open anyway, so an infinite edge adds nothing.
    finite = [edge for edge in given if str(edge).strip(" +-").lower() != "inf"]
    edges = tuple(number("Each edge in bins", edge) for edge in finite)
    if not 0 < len(edges) < MOST_BINS or sorted(set(edges)) != list(edges):
        raise TabqError(
            f"A column's edges must rise, and number 1 to {MOST_BINS - 1}, unlike {listed(edges)}."
        )
    return edges
