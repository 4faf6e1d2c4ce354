"""NumPy's continuous laws: their parameters, and the chance of an interval under each."""

import math
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.problems.simulators.reasons import NotExact


class Family(NamedTuple):
    parameters: dict[str, float | None]  # NumPy's names, in order, and their defaults
    in_scipy: Callable[..., Any]  # from scipy.stats and all parameters but `loc` and `scale`


def _triangular(stats: Any, left: float, mode: float, right: float) -> Any:
    return stats.triang((mode - left) / (right - left), left, right - left)


_PLACED: dict[str, float | None] = {"loc": 0.0, "scale": 1.0}
FAMILIES = {
    "normal": Family(_PLACED, lambda stats: stats.norm()),
    "logistic": Family(_PLACED, lambda stats: stats.logistic()),
    "laplace": Family(_PLACED, lambda stats: stats.laplace()),
    "gumbel": Family(_PLACED, lambda stats: stats.gumbel_r()),
    "exponential": Family({"scale": 1.0}, lambda stats: stats.expon()),
    "rayleigh": Family({"scale": 1.0}, lambda stats: stats.rayleigh()),
    "gamma": Family({"shape": None, "scale": 1.0}, lambda stats, shape: stats.gamma(shape)),
    "wald": Family(
        {"mean": None, "shape": None},  # NumPy calls the second `scale`, which it is not
        lambda stats, mean, shape: stats.invgauss(mean / shape, scale=shape),
    ),
    "lognormal": Family(
        {"mean": 0.0, "sigma": 1.0},
        lambda stats, mean, sigma: stats.lognorm(sigma, scale=math.exp(mean)),
    ),
    "beta": Family({"a": None, "b": None}, lambda stats, a, b: stats.beta(a, b)),
    "triangular": Family({"left": None, "mode": None, "right": None}, _triangular),
    "weibull": Family({"a": None}, lambda stats, a: stats.weibull_min(a)),
    "pareto": Family({"a": None}, lambda stats, a: stats.lomax(a)),
    "power": Family({"a": None}, lambda stats, a: stats.powerlaw(a)),
    "chisquare": Family({"df": None}, lambda stats, df: stats.chi2(df)),
    "f": Family({"dfnum": None, "dfden": None}, lambda stats, m, n: stats.f(m, n)),
    "standard_t": Family({"df": None}, lambda stats, df: stats.t(df)),
    "standard_cauchy": Family({}, lambda stats: stats.cauchy()),
}


class _Uniform:
    """As much of SciPy's law as is used here. It is the commonest, and SciPy is slow to import."""

    def cdf(self, points: Floats) -> Floats:
        return np.clip(points, 0, 1)

    def sf(self, points: Floats) -> Floats:
        return 1 - self.cdf(points)

    def ppf(self, chances: Floats) -> Floats:
        return chances

    def isf(self, chances: Floats) -> Floats:
        return 1 - chances

    def median(self) -> float:
        return 1 / 2

    def stats(self) -> tuple[float, float]:
        return 1 / 2, 1 / 12


@lru_cache(maxsize=4096)
def standard_law(family: str, *shapes: float) -> Any:
    """With a `loc` of 0 and a `scale` of 1."""
    if family == "random":
        return _Uniform()
    getattr(np.random.default_rng(0), family)(*shapes)  # NumPy's own complaints come first
    from scipy import stats

    law = FAMILIES[family].in_scipy(stats, *map(float, shapes))
    if math.isnan(law.support()[0]):
        raise NotExact(
            f"rng.{family} is given parameters with which it does not vary",
            "Using the number itself there would make it exact",
        )
    return law


@lru_cache(maxsize=4096)
def moment(which: int, family: str, *shapes: float) -> float:
    """The mean, which is number 0, or the variance."""
    mean, variance = standard_law(family, *shapes).stats()
    if not math.isfinite(variance):
        raise NotExact(
            f"rng.{family} adds noise that has no finite variance",
            "Capping it with min() and rounding it to a whole number would make it exact",
        )
    return float((mean, variance)[which])


@lru_cache(maxsize=4096)
def quadrature(low: float, high: float, family: str, *shapes: float) -> tuple[Floats, Floats]:
    """Points and their chances, for a draw that lies between these ends: the tanh-sinh rule
    (Takahasi and Mori, 1974) on its quantiles, in two parts so that neither has a corner."""
    law, turns = standard_law(family, *shapes), np.linspace(-3.5, 3.5, 161)
    edges = np.clip([low, shapes[1] if family == "triangular" else law.median(), high], low, high)
    masses, share = chances_between(law, edges)[:, None], 1 / (1 + np.exp(-np.pi * np.sinh(turns)))
    below = law.cdf(edges[:2, None]) + masses * share
    above = law.sf(edges[1:, None]) + masses * share[::-1]
    with warnings.catch_warnings(action="ignore"):  # so far out, SciPy may give up
        points = np.where(below < above, law.ppf(below), law.isf(above)).ravel()
    chances = (masses * share * share[::-1] * np.cosh(turns)).ravel() * np.isfinite(points)
    return np.where(chances > 0, points, points[chances.argmax()]), chances / chances.sum()


def mean_between(low: float, high: float, family: str, *shapes: float) -> float:
    if high == math.inf:
        mean = moment(0, family, *shapes)  # which refuses too heavy a tail
        if low == -math.inf:
            return mean
    points, chances = quadrature(low, high, family, *shapes)
    return float(points @ chances)


def variance_between(low: float, high: float, family: str, *shapes: float) -> float:
    points, chances = quadrature(low, high, family, *shapes)
    return float((points - points @ chances) ** 2 @ chances)


def chances_between(law: Any, edges: Floats) -> Floats:
    """Of each interval between rising edges. Each tail is measured from its own end, since a
    difference between two numbers near 1 would lose a small chance."""
    below, above = law.cdf(edges), law.sf(edges)
    return np.asarray(np.where(below[:-1] < 0.5, np.diff(below), -np.diff(above)))
