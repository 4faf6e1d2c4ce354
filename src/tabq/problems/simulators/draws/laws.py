"""Each draw that a step function can make, as its values and their chances."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from tabq.arrays import Floats
from tabq.problems.parts import plain_label
from tabq.problems.simulators.draws.families import chances_between, standard_law
from tabq.problems.simulators.reasons import too_many_branches

# So far below a float's precision that the solver's allowance for rounding covers what is cut.
TAIL = 1e-20
# A branch this unlikely is dropped if it draws again, which ends a loop that draws until it is
# lucky. All the dropped branches of a step then come to less than a float's precision.
NEGLIGIBLE = TAIL / 100
NEVER_IN_PRACTICE = 1e-12  # a chance
MOST_VALUES = 100_000  # of one draw
MOST_DRAWS = 2000  # in one call
SLIVER = 1e-13  # an interval this narrow, beside its ends, is only the rounding of one number

_WIDTHS = np.geomspace(1, MOST_VALUES, 200)
_NUMPY = np.random.default_rng(0)  # it checks parameters, so that its own complaints come first


class Law(NamedTuple):
    values: Sequence[int]
    chances: Sequence[float]
    is_cut: bool = False


class Tails:
    """What lies beyond a cut is negligible only if what lies just before it is."""

    def __init__(self) -> None:
        self.is_cut = False
        self._stake = self._tail_stake = 0.0  # the most that one outcome adds to a mean

    @property
    def are_heavy(self) -> bool:
        return self.is_cut and self._tail_stake > 1e-14 * self._stake

    def weigh(self, chances: Floats, rewards: Floats | float) -> None:
        stakes = chances * np.abs(rewards)
        self._stake = max(self._stake, stakes.max())
        self._tail_stake = stakes.max(initial=self._tail_stake, where=chances < 10 * TAIL)


class Draws:
    """Where a stand-in for the generator gets its numbers, for one call of users' code."""

    is_sampling = False  # continuous draws are real numbers too, and nothing is exact
    chance = 1.0  # of the draws so far
    variance: Any = 0.0  # of the continuous noise in the reward
    stopped: BaseException | None = None  # kept, in case a bare `except` swallows it

    def draw(self, name: str, *parameters: object) -> Any:
        """A value of `law_of(name, *parameters)`."""
        raise NotImplementedError

    def stop(self, why: BaseException) -> NoReturn:
        self.stopped = self.stopped or why
        raise why


@lru_cache(maxsize=4096)
def law_of(name: str, *parameters: object) -> Law:
    if name in COUNTS:
        getattr(_NUMPY, name)(*parameters)
    return _LAWS[name](*plain_label(parameters))  # a narrow type would overflow, or round


def _even(count: int) -> Law:
    if count < 1:
        _NUMPY.integers(0, count)
    if count > MOST_VALUES:
        raise too_many_branches(MOST_VALUES)
    return Law(range(count), [1 / count] * count)


def _weighted(*weights: float) -> Law:
    total = math.fsum(weights)
    possible = [index for index, weight in enumerate(weights) if weight > 0]
    return Law(possible, [weights[index] / total for index in possible])


def _choice(*chances: float) -> Law:
    if not (min(chances) >= 0 and abs(sum(chances) - 1) < 1e-8):
        as_float32 = np.array(chances, np.float32)  # the type that NumPy is laxest with
        _NUMPY.choice(len(chances), p=as_float32)
    return _weighted(*chances)


def _below(cut: float, low: float, high: float, family: str, *shapes: float) -> Law:
    """1 if a continuous draw, which is known to lie between `low` and `high`, is below `cut`."""
    if not low < cut < high:
        return Law([int(cut >= high)], [1.0])
    if family == "random":  # much quicker than the general way
        return _weighted(high - cut, cut - low)
    below, above = chances_between(standard_law(family, *shapes), np.array([low, cut, high]))
    return _weighted(float(above), float(below))


def _floor(scale: float, shift: float, low: float, high: float, family: str, *shapes: float) -> Law:
    """The whole number at or below `scale * x + shift`, for such a draw x."""
    law = standard_law(family, *shapes)
    # Within a rare interval, the tail that is left out is as small a share of that interval.
    tail = TAIL * chances_between(law, np.array([low, high]))[0]
    # SciPy's quantiles cannot be trusted so far out, so the ends are found by widening.
    middle, widths = np.clip(law.median(), low, high), _WIDTHS / abs(scale)
    lows, highs = np.maximum(middle - widths, low), np.minimum(middle + widths, high)
    lows, highs = (
        lows[(lows == low) | (law.cdf(lows) < tail)],
        highs[(highs == high) | (law.sf(highs) < tail)],
    )
    if not (len(lows) and len(highs)):
        raise too_many_branches(MOST_VALUES)
    first, last = sorted(scale * end + shift for end in (lows[0], highs[0]))
    values = np.arange(math.floor(first), math.floor(last) + 1)
    way = 1 if scale > 0 else -1
    edges = ((np.r_[values, values[-1] + 1] - shift) / scale).clip(low, high)[::way]
    is_wide = np.diff(edges) > SLIVER * np.abs(edges[1:])
    cells = _weighted(*(chances_between(law, edges) * is_wide)[::way].tolist())
    return Law(values[cells.values].tolist(), cells.chances, family != "random")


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
            if len(weights) > MOST_VALUES:
                raise too_many_branches(MOST_VALUES)
    total, values = math.fsum(weights.values()), sorted(weights)
    return Law(values, [weights[k] / total for k in values], is_cut)


COUNTS: dict[str, Callable[..., Law]] = {
    "poisson": _poisson,
    "binomial": _binomial,
    "geometric": _geometric,
    "negative_binomial": _negative_binomial,
    "hypergeometric": _hypergeometric,
    "logseries": _logseries,
    "zipf": _zipf,
}
_LAWS: dict[str, Callable[..., Law]] = COUNTS | {
    "even": _even,
    "weighted": _weighted,
    "choice": _choice,
    "below": _below,
    "floor": _floor,
}
