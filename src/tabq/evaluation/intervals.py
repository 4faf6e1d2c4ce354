"""95% confidence intervals for a mean, which hold when losses are skewed or rare.

An interval that the data cannot support runs from -inf to inf.
"""

import math
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats

Z_95 = 1.96
UNSEEN = 3  # the rule of three: what n samples never showed may still have a chance of 3 / n
ENOUGH = 100 * UNSEEN  # samples that would have shown an outcome with a chance of 1 in 100
LITTLE_SKEW = 0.2  # Cochran's rule for when a mean is close to normal
MOST_STRETCH = 4.0
LEAST_RANK = 8  # the few largest of a sample are too erratic to show the shape of its tail


class Interval(NamedTuple):
    value: float
    low: float = -math.inf
    high: float = math.inf

    @property
    def is_bounded(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)


def mean_interval(samples: Floats) -> Interval:
    """Student's interval, stretched on the side of the long tail.

    A few samples that are all alike get none: they say nothing of what else can happen.
    """
    mean = float(samples.mean())
    if are_alike(samples):
        return Interval(mean, mean, mean) if len(samples) >= ENOUGH else Interval(mean)
    margin, skew = margin_of_error(samples), _skew_of_mean(samples)
    return Interval(mean, mean - margin * stretch(-skew), mean + margin * stretch(skew))


def is_lopsided(samples: Floats) -> bool:
    """Whether a few outliers carry the mean, so that more samples are worth their cost."""
    return not are_alike(samples) and abs(_skew_of_mean(samples)) > LITTLE_SKEW


def has_heavy_tail(deviations: Floats) -> bool:
    """Whether the largest of these fall off so slowly that their variance would be infinite.

    In a tail of index 2, the size grows by √2 each time that the rank halves. The median of those
    ratios is not misled by one jump, such as that to a rare loss of a fixed size.
    """
    sizes = np.sort(np.abs(deviations[deviations != 0]))[::-1]
    ranks = len(sizes) // 10 >> np.arange(32)
    ladder = sizes[ranks[ranks >= LEAST_RANK]]
    return len(ladder) > 3 and bool(np.median(ladder[1:] / ladder[:-1]) > math.sqrt(2))


def margin_of_error(samples: Floats) -> float:
    """Half the width of Student's 95% interval for the mean."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return np.nan
    return float(stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples)))


def stretch(skew: float) -> float:
    """How much to lengthen the upper margin of an estimate that has this skewness.

    A sample that holds too few of its large values has too small a spread as well, so the margin
    is taken on a log scale, where the spread grows with the mean. benchmarks/intervals.py
    measures the coverage.
    """
    return math.exp(min(Z_95 * max(skew, 0), math.log(MOST_STRETCH)))


def _skew_of_mean(samples: Floats) -> float:
    errors = samples - samples.mean()
    errors /= np.abs(errors).max()  # cubes of large rewards would overflow
    return float((errors**3).sum() / (errors**2).sum() ** 1.5)


def are_alike(samples: Floats) -> bool:
    return bool(np.ptp(samples) <= 1e-12 * np.abs(samples).max())
