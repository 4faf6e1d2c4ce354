"""Numbering rows of numbers as they are met, so that equal rows get the same number.

A row is known by a key of 96 bits: the sum of a hash of each entry and its place. So the key of a
state is the key of some of its parts plus the key of the others, and the states themselves need
not be built. Among ten million rows, the chance that two share a key is under 1e-15.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled
from tabq.instructions import prefetch, unsigned
from tabq.randomness import mixed

Keys = NDArray[np.uint64]  # two words a row. A table keeps its number in the second's lower half.

_LOWER, _UPPER = np.uint64(2**32 - 1), np.uint64(2**64 - 2**32)
_SALTS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD1B54A32D192ED03)
_FULL = -1


def keys_of(columns: Iterable[tuple[int, Any]], count: int) -> Keys:
    """From each column and its place in the row. A column may be one number."""
    keys, numbers = np.zeros((count, 2), np.uint64), np.empty(count)
    for place, column in columns:
        np.add(column, 0.0, out=numbers)  # so that -0.0 is 0.0
        _add_hashes(keys, numbers.view(np.uint64), place + 1)
    return keys


def distinct(columns: Iterable[Floats | Ints], count: int) -> tuple[Ints, Ints]:
    """Each row's number, and the first row that has each number."""
    return Numbering().add(keys_of(enumerate(columns), count))


def groups(values: Floats | Ints) -> list[Ints]:
    """The places of each different value, from the lowest. Each NaN is in the same group."""
    if not len(values):
        return []
    # Most often there are only one or two, which need no sorting.
    extremes = dict.fromkeys([values.item(values.argmin()), values.item(values.argmax())])
    found = [(values == extreme).nonzero()[0] for extreme in extremes]
    if sum(map(len, found)) == len(values):
        return found
    if (size := max(map(abs, extremes))) < 2**15:
        small = values.astype(np.int16)  # these are sorted much more quickly
        values = small if (small == values).all() else values
    elif np.isnan(size):
        values = np.where(np.isnan(values), np.inf, values)
    order = values.argsort(kind="stable")
    ranked = values[order]
    ends = ((ranked[:-1] != ranked[1:]).nonzero()[0] + 1).tolist()
    return [order[first:end] for first, end in pairwise([0, *ends, len(order)])]


def runs(firsts: Ints, counts: Ints) -> Ints:
    """Each `first`, `first + 1`, and so on, for `count` numbers."""
    ends = counts.cumsum()
    places: Ints = (firsts + counts - ends).repeat(counts).astype(np.int64, copy=False)
    places += np.arange(len(places))
    return places


def chosen_runs(sizes: Ints, which: Ints) -> Ints:
    """Where runs of these `sizes` lie end to end, the places in each of those chosen."""
    return runs((sizes.cumsum() - sizes)[which], sizes[which])


@compiled
def largest(numbers: Floats) -> float:
    """In size, or NaN if any is. Floats rank as their bits do, which are quicker to compare."""
    most = np.int64(0)
    for place in range(len(numbers)):
        most = max(most, np.float64(abs(numbers[place])).view(np.int64))
    return np.int64(most).view(np.float64)


class Numbering:
    def __init__(self) -> None:
        self.count, self._table = 0, np.zeros((2**12, 2), np.uint64)

    def add(self, keys: Keys) -> tuple[Ints, Ints]:
        """Each key's number, and the place of the first key with each new number."""
        nothing, whole = np.zeros((1, 2), np.uint64), np.array([0, len(keys)])
        return self.add_sums(nothing, np.zeros(1, np.int32), whole, keys)

    def add_sums(self, bases: Keys, kinds: Ints, offsets: Ints, keys: Keys) -> tuple[Ints, Ints]:
        """The same for each base plus each key of its kind: `keys[offsets[k]:offsets[k + 1]]`."""
        numbers = np.empty((offsets[1:] - offsets[:-1]).take(kinds).sum(), np.int32)
        firsts, known = np.empty(len(numbers), np.int64), self.count
        while True:
            table, count = self._table, self.count
            self.count = _number(table, count, bases, kinds, offsets, keys, numbers, firsts, known)
            if self.count != _FULL:
                return numbers, firsts[: self.count - known]
            self.count, self._table = len(table) // 2, np.zeros((4 * len(table), 2), np.uint64)
            _move(table, self._table)


@compiled
def _add_hashes(keys: Keys, bits: Keys, place: int) -> None:
    salt = mixed(np.uint64(place) * _SALTS[0])
    for row in range(len(bits)):
        word = mixed(bits[row] ^ salt)
        keys[row, 0] += word
        keys[row, 1] += mixed(word + _SALTS[1]) & _UPPER


@compiled
def _number(
    table: Keys,
    count: int,
    bases: Keys,
    kinds: Ints,
    offsets: Ints,
    keys: Keys,
    numbers: Ints,
    firsts: Ints,
    known: int,
) -> int:
    """Open addressing, with each number stored plus 1. Returns the new count."""
    last, done = np.uint64(len(table) - 1), 0
    for base in range(len(kinds)):
        ahead = min(base + 1, len(kinds) - 1)
        for row in range(offsets[kinds[ahead]], offsets[kinds[ahead] + 1] if ahead > base else 0):
            prefetch(table, unsigned((bases[ahead, 0] + keys[row, 0]) & last))
        for row in range(offsets[kinds[base]], offsets[kinds[base] + 1]):
            word, check = bases[base, 0] + keys[row, 0], bases[base, 1] + keys[row, 1]
            slot = word & last
            while table[slot, 1] and (table[slot, 0] != word or table[slot, 1] & _UPPER != check):
                slot = (slot + np.uint64(1)) & last
            if not table[slot, 1]:
                if 2 * count == len(table):
                    return _FULL
                firsts[count - known] = done
                count += 1
                table[slot, 0], table[slot, 1] = word, check | np.uint64(count)
            numbers[done] = np.int64(table[slot, 1] & _LOWER) - 1
            done += 1
    return count


@compiled
def _move(old: Keys, table: Keys) -> None:
    last = np.uint64(len(table) - 1)
    for row in range(len(old)):
        if old[row, 1]:
            slot = old[row, 0] & last
            while table[slot, 1]:
                slot = (slot + np.uint64(1)) & last
            table[slot, 0], table[slot, 1] = old[row, 0], old[row, 1]
