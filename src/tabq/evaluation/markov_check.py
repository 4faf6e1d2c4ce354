"""Whether fresh episodes behave as the counts say, and as if a state were all that mattered.

Both tests look at each step's target: its reward, plus the worth of where it led. They are strict,
since a false alarm costs a user the bound.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats, Ints

FEWEST_TRIES = 10  # of a pair, for its mean to be compared
CLEAR = 8.0  # standard errors
MATERIAL = 0.01  # the share of the targets' variance that the past must explain
LAGS = (1, 2, 3)
OLDEST = 100  # later steps of an episode count as one age


def differs_from_counts(
    pair: Ints, target: Floats, tries: Floats, means: Floats, variances: Floats, tiny: float
) -> bool:
    """`tries`, `means` and `variances` are by pair, from the counts."""
    count = np.bincount(pair, minlength=len(tries))
    compared = (count >= FEWEST_TRIES) & (tries >= FEWEST_TRIES)
    errors = target - means[pair]
    count, total, squares = (
        np.bincount(pair, weights, len(tries))[compared] for weights in (None, errors, errors**2)
    )
    gap = total / count
    # One outcome that only one side has seen makes a gap of about one standard error.
    variance = np.maximum(variances[compared], squares / count - gap**2)
    noise = variance * (1 / count + 1 / tries[compared]) + tiny**2
    is_off_overall = (count @ gap) ** 2 > CLEAR**2 * (count**2 @ noise)
    return bool(is_off_overall or (gap**2 / noise).sum() > 2 * len(gap) + CLEAR**2 / 2)


def telling_past(trail: NDArray[np.void], pair: Ints, target: Floats, tiny: float) -> str:
    """Something in an episode's past that foretells a pair's target, or else nothing."""
    means = np.bincount(pair, target) / np.maximum(np.bincount(pair), 1)
    errors = target - means[pair]
    if np.abs(errors).max(initial=0) <= tiny:
        return ""
    errors /= np.abs(errors).max()
    for name, past in _pasts(trail, pair):
        group = np.unique(pair * (past.max() + 2) + past + 1, return_inverse=True)[1]
        size, total, squares, fourths = (
            np.bincount(group, errors**power) for power in (0, 1, 2, 4)
        )
        # The products of two errors with the same pair and past. If the past is idle they cancel.
        agreement = ((total**2 - squares) / size).sum()
        noise = np.sqrt(2 * np.abs((squares**2 - fourths) / size**2).sum())
        if agreement > max(CLEAR * noise, MATERIAL * squares.sum()):
            return name
    return ""


def _pasts(trail: NDArray[np.void], pair: Ints) -> Iterator[tuple[str, Ints]]:
    age, place = trail["age"], np.arange(len(pair))
    for lag in LAGS:
        yield "the steps before it", np.where(age >= lag, pair[np.maximum(place - lag, 0)], -1)
    yield "where the episode began", trail["state"][place - age]
    yield "how long the episode has run", np.minimum(age, OLDEST)
