"""A sparse array, by action, state and next state, in which an entry may cover a whole axis."""

from array import array
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError

ANY = -1
MOST_ENTRIES = 10_000_000


class WildcardArray:
    """Keeps entries as given, so `* : * : *` costs one. The latest to cover a cell wins."""

    def __init__(self, shape: tuple[int, int, int]) -> None:
        _require_few(shape[0] * shape[1])  # each pair needs one
        self.shape = shape
        self._places, self._values = array("i"), array("d")

    def put(self, where: Sequence[int], value: float) -> None:
        """The axes that `where` leaves out are wild."""
        self._places.extend((*where, ANY, ANY)[:3])
        self._values.append(value)

    def put_many(self, where: Sequence[ArrayLike], value: ArrayLike) -> None:
        *places, values = np.broadcast_arrays(*where, value)
        _require_few(len(self._values) + len(values))
        self._places.frombytes(np.column_stack(places).astype(np.intc).tobytes())
        self._values.frombytes(values.astype(float).tobytes())

    def put_block(self, where: Sequence[int], block: Floats) -> None:
        """A row for an action and a state, or a matrix for an action. Its zeros count too."""
        self.put(where, 0.0)
        filled = np.nonzero(block)
        self.put_many([*where, *filled], block[filled])

    def not_zero(self) -> Ints:
        """The flat index of each cell that is not 0."""
        latest = [
            (is_wild, keys[np.asarray(self._values)[numbers] != 0])
            for is_wild, keys, numbers in self._by_pattern()
        ]
        spans = [np.where(is_wild, self.shape, 1).tolist() for is_wild, _ in latest]
        _require_few(
            sum(len(k) * a * s * n for (_, k), (a, s, n) in zip(latest, spans, strict=True))
        )
        covered = [np.zeros(0, dtype=np.int64)]
        for (_, keys), span in zip(latest, spans, strict=True):
            if len(keys):
                offsets = np.ravel_multi_index(tuple(np.indices(span)), self.shape).ravel()
                covered.append(np.add.outer(keys, offsets).ravel())
        cells = np.sort(np.concatenate(covered))
        cells = cells[np.diff(cells, prepend=-1) > 0]
        return np.asarray(cells[self.at(cells) != 0])

    def at(self, cells: Ints) -> Floats:
        places, winner = np.array(np.unravel_index(cells, self.shape)), np.full(len(cells), -1)
        for is_wild, keys, numbers in self._by_pattern():
            wanted = np.ravel_multi_index(tuple(places * ~is_wild[:, None]), self.shape)
            nearest = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
            winner = np.maximum(winner, np.where(keys[nearest] == wanted, numbers[nearest], -1))
        return np.asarray(np.append(self._values, 0.0)[winner])

    def _by_pattern(self) -> Iterator[tuple[Bools, Ints, Ints]]:
        """For each choice of wild axes: the first cells of its entries, and the latest at each."""
        places = np.array(self._places, dtype=np.int32).reshape(-1, 3)
        patterns = (places == ANY) @ [1, 2, 4]
        for pattern in np.flatnonzero(np.bincount(patterns)):
            numbers = np.flatnonzero(patterns == pattern)[::-1]
            cells = np.ravel_multi_index(tuple(np.maximum(places[numbers], 0).T), self.shape)
            keys, first = np.unique(cells, return_index=True)
            yield places[numbers[0]] == ANY, keys, numbers[first]


def _require_few(count: int) -> None:
    if count > MOST_ENTRIES:
        raise TabqError(
            f"it comes to {count:,} transitions or more, and this format is read up to "
            f"{MOST_ENTRIES:,}. A larger model can be a table or sparse arrays."
        )
