"""How durations vary about their means, which a discount depends on."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError


class Waits(NamedTuple):
    """An outcome's duration is its mean, plus a multiple of each of some independent draws.

    A draw's law is continuous, and is held as a quadrature rule that is right to rounding.
    """

    row: Ints  # each outcome's, in `scale` and `law`
    scale: Floats  # (rows, draws)
    law: Ints  # (rows, draws): a row of `values` and `chances`
    values: Floats  # (laws, points), with a mean of 0
    chances: Floats

    @staticmethod
    def none(n_outcomes: int) -> "Waits":
        no_draws, certain = np.zeros((1, 0)), np.ones((1, 1))
        row = np.zeros(n_outcomes, np.int64)
        return Waits(row, no_draws, no_draws.astype(np.int64), 0 * certain, certain)

    def check(self, n_outcomes: int) -> None:
        """Compiled code trusts every index."""
        is_sound = self.row.shape == (n_outcomes,) and self.scale.shape == self.law.shape
        is_sound &= self.values.shape == self.chances.shape and self.law.ndim == 2
        for index, table in ((self.row, self.law), (self.law, self.values)):
            is_sound &= index.dtype == np.int64 and bool(
                ((index >= 0) & (index < len(table))).all()
            )
        if not is_sound:
            raise TabqError("The laws of the durations do not fit the outcomes.")

    def deviations(self, outcomes: Ints) -> Floats:
        """The standard deviation of each one's duration."""
        variances = (self.chances * self.values**2).sum(axis=1)[self.law]
        return np.asarray(np.sqrt((self.scale**2 * variances).sum(axis=1))[self.row[outcomes]])

    def log_mean_of_exp(self, rate: float) -> Floats:
        """For each outcome, log E[exp(rate * (duration - its mean))]."""
        rates = rate * self.scale
        lowest, highest = self.values.min(axis=1)[self.law], self.values.max(axis=1)[self.law]
        peak = np.maximum(rates * lowest, rates * highest)  # taken out, so that nothing overflows
        points = zip(self.values.T, self.chances.T, strict=True)
        total = sum(p[self.law] * np.exp(rates * x[self.law] - peak) for x, p in points)
        return np.asarray((peak + np.log(total)).sum(axis=1)[self.row])
