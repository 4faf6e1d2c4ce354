"""NumPy's discrete laws, each as its values and their chances."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tabq.problems.parts import plain_label
from tabq.problems.simulators.source import current_place

# So far below a float's precision that the solver's allowance for rounding covers what is cut.
TAIL = 1e-20
MOST_BRANCHES = 100_000  # of one step

FEWER_BRANCHES = "Fewer draws, or draws with fewer values, would make it exact"
ALL_IN_THE_STATE = (
    "Keeping all that changes in the state, and drawing only from rng, would make it exact"
)


class NotExact(BaseException):
    """Why a simulator has no model. Not an Exception, so that users' handlers let it pass."""

    def __init__(self, cause: str, remedy: str, place: str | None = None) -> None:
        place = current_place() if place is None else place
        super().__init__(f"{cause}{f', at {place}' if place else ''}. {remedy}")


class HiddenState(NotExact):
    """The state is not all that the next step depends on."""


class Law(NamedTuple):
    values: Sequence[Any]
    chances: Sequence[float]
    is_cut: bool = False


def too_many_branches() -> NotExact:
    return NotExact(
        f"the draws of one step can fall in more than {MOST_BRANCHES:,} ways",
        f"{FEWER_BRANCHES}: one rng.binomial, say, in place of a draw for each customer",
    )


@lru_cache(maxsize=256)
def even(count: int) -> Law:
    if count > MOST_BRANCHES:
        raise too_many_branches()
    return Law(range(count), [1 / count] * count)


def weighted(weights: Sequence[float]) -> Law:
    total = math.fsum(weights)
    possible = [index for index, weight in enumerate(weights) if weight > 0]
    return Law(possible, [weights[index] / total for index in possible])


@lru_cache(maxsize=4096)
def law_of(name: str, *parameters: float) -> Law:
    getattr(np.random.default_rng(0), name)(*parameters)  # NumPy's own complaints come first
    return _LAWS[name](*plain_label(parameters))  # a narrow type would overflow, or round


def _poisson(lam: float) -> Law:
    return _outward(int(lam), 0, math.inf if lam else 0, lambda k: lam / (k + 1))


def _binomial(n: float, p: float) -> Law:
    n = int(n)
    if p in (0, 1):
        return Law([n if p else 0], [1.0])
    return _outward(min(int((n + 1) * p), n), 0, n, lambda k: (n - k) / (k + 1) * p / (1 - p))


def _geometric(p: float) -> Law:
    return _outward(1, 1, math.inf if p < 1 else 1, lambda k: 1 - p)


def _negative_binomial(n: float, p: float) -> Law:
    mode = max(int((n - 1) * (1 - p) / p), 0)
    return _outward(mode, 0, math.inf if p < 1 else 0, lambda k: (k + n) / (k + 1) * (1 - p))


def _hypergeometric(good: float, bad: float, taken: float) -> Law:
    def ratio(k: int) -> float:
        return (good - k) * (taken - k) / ((k + 1) * (bad - taken + k + 1))

    mode = int((taken + 1) * (good + 1) // (good + bad + 2))
    return _outward(mode, max(taken - bad, 0), min(good, taken), ratio)


def _logseries(p: float) -> Law:
    return _outward(1, 1, math.inf if p else 1, lambda k: p * k / (k + 1))


def _zipf(a: float) -> Law:
    return _outward(1, 1, math.inf, lambda k: float((k / (k + 1)) ** a))


def _outward(mode: int, low: float, high: float, ratio: Callable[[int], float]) -> Law:
    """Go both ways from the likeliest value. `ratio(k)` is the chance of k + 1 over that of k."""
    weights, is_cut = {mode: 1.0}, False
    for way, end in ((1, high), (-1, low)):
        k, weight = mode, 1.0
        while k != end:
            fall = ratio(k) if way > 0 else 1 / ratio(k - 1)
            k, weight = k + way, weight * fall
            if weight < TAIL * (1 - fall):  # the rest, as a geometric series
                is_cut = True
                break
            weights[k] = weight
            if len(weights) > MOST_BRANCHES:
                raise too_many_branches()
    total, values = math.fsum(weights.values()), sorted(weights)
    return Law(values, [weights[k] / total for k in values], is_cut)


_LAWS: dict[str, Callable[..., Law]] = {
    "poisson": _poisson,
    "binomial": _binomial,
    "geometric": _geometric,
    "negative_binomial": _negative_binomial,
    "hypergeometric": _hypergeometric,
    "logseries": _logseries,
    "zipf": _zipf,
}
