"""Learning curves averaged over runs, in memory that does not grow with their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.learning.episodes import BIN_ENDS
from tabq.training.check_schedule import CHECKS_PER_DOUBLING

GAP_STEPS = 64 * np.unique(np.round(2 ** (np.arange(140) / CHECKS_PER_DOUBLING)).astype(int))


class Band(NamedTuple):
    """A mean over runs at each x, with a 95% interval."""

    x: Ints
    mean: Floats
    low: Floats
    high: Floats


class Curves:
    """One combination's three paths, as the count, sum and sum of squares at each point."""

    def __init__(self, sums: Sequence[Floats] = (), most_steps: int = 0) -> None:
        self.sums, self.most_steps = list(sums) or [np.zeros((3, 0))] * 3, most_steps

    @property
    def returns(self) -> Band:
        """The undiscounted return of each training episode."""
        return self.path(0, BIN_ENDS)

    @property
    def lengths(self) -> Band:
        """The steps in each training episode."""
        return self.path(1, BIN_ENDS)

    @property
    def regret(self) -> Band:
        """By steps: the greedy policy's gap, counted up to 1."""
        band = self.path(2, GAP_STEPS)
        end = np.searchsorted(band.x, self.most_steps) + 1
        return Band(band.x[:end], *(np.clip(column[:end], 0, 1) for column in band[1:]))

    def path(self, index: int, x: Ints) -> Band:
        """Only the points that nine runs in ten reach: the rest would be a biased few."""
        from scipy.special import stdtrit

        sums = self.sums[index]
        kept = np.flatnonzero(sums[0] >= max(1, 0.9 * sums[0].max(initial=0)))
        count, total, squares = sums[:, kept]
        mean, spare = total / count, np.maximum(count - 1, 1)
        variance = np.maximum(squares - count * mean**2, 0) / spare
        margin = stdtrit(spare, 0.975) * np.sqrt(variance / count)
        return Band(x[kept], mean, mean - margin, mean + margin)

    def add(self, paths: Sequence[Floats], steps: int = 0) -> None:
        """One run's. NaN marks a point that it does not have."""
        known = [(present := ~np.isnan(path), np.where(present, path, 0)) for path in paths]
        self.merge(Curves([np.array([present, y, y**2]) for present, y in known], steps))

    def merge(self, other: "Curves") -> None:
        for index, sums in enumerate(other.sums):
            if (extra := sums.shape[1] - self.sums[index].shape[1]) > 0:
                self.sums[index] = np.pad(self.sums[index], ((0, 0), (0, extra)))
            self.sums[index][:, : sums.shape[1]] += sums
        self.most_steps = max(self.most_steps, other.most_steps)
