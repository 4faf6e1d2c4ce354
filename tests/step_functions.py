"""Small simulators, written in many styles."""

import enum
import functools
import math
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import stats


class Shelf(NamedTuple):
    stock: int
    weather: str

    def room(self):
        return max(6 - self.stock, 0)


@dataclass(frozen=True)
class Machine:
    wear: int
    is_running: bool = True


class Season(enum.Enum):
    LOW, HIGH = 1, 3


WALLS, PRICES, MEANS = {(1, 1), (2, 3)}, [3, 5.5, 9, 2], {"wet": 1, "fine": 2.5}
COSTS, MOVES = np.arange(12.0).reshape(4, 3) ** 1.5, {"up": (0, 1), "right": (1, 0)}


def clamp(value, low=0, high=3):
    return min(max(value, low), high)


@functools.cache
def fee(n, squared=False):
    return n * n if squared else n


def named(shelf, order, rng):
    assert isinstance(order, int) and type(shelf.stock) is int
    stock = shelf.stock + min(order, shelf.room())
    sold = min(stock, rng.poisson(MEANS[shelf.weather]))
    return Shelf(stock - sold, str(rng.choice(["wet", "fine"]))), 4 * sold - order**1.5


def frozen(machine, action, rng):
    if action == "mend" or not machine.is_running:
        return Machine(0), -5
    wear = min(machine.wear + rng.binomial(2, 0.3), 6)
    return replace(machine, wear=wear, is_running=rng.random() > wear / 8), math.exp(-wear)


def on_a_map(place, move, rng):
    x, y = place
    dx, dy = MOVES[move] if rng.random() < 0.8 else (-1, -1)
    after = clamp(x + dx), clamp(y + dy)
    if after in WALLS:
        after = place
    return (None, 10, True) if after == (3, 3) else (after, -PRICES[x] / 10)


def on_arrays(state, order, rng):
    stock = np.array(state)
    stock[order] += 1
    left = np.clip(stock - rng.binomial([2, 1], 0.4), 0, 3)
    return tuple(int(each) for each in left), float(left @ [1.0, 2.0]) - (left == 0).sum()


def with_an_enum(state, order, rng):
    stock, season = state
    wanted = rng.integers(season.value + 1) + (season is Season.HIGH)
    return (clamp(stock + order - wanted), rng.choice(list(Season))), COSTS[stock, order]


def loops(queue, servers, rng):
    for _ in range(queue):
        queue -= rng.random() < 0.2 * servers
    while rng.random() < 0.01:
        queue += 1
    return min(queue, 3), -fee(queue, squared=True) - fee(servers)


def guards_a_division(stock, order, rng):
    wanted = int(rng.integers(3))
    try:
        share = stock / wanted
    except ZeroDivisionError:
        share = -1
    return (stock + order) % 4, share + (stock // order if order else 0) + divmod(-stock, 3)[1]


def rounds(stock, order, rng):
    wanted = int(max(0, rng.normal(1 + order, 0.7)))
    lost = ceil(rng.exponential(0.2) - 0.5) + math.floor(rng.uniform(0, 1.5))
    return clamp(stock + 2 - wanted - lost), wanted + (stock + 1) * rng.normal(2, 3)


class Rates:
    def __init__(self):
        self.levels = {0: 0.1, 1: 0.5, 2: 0.9}

    @property
    def top(self):
        return max(self.levels)

    def chance(self, level):
        return self.levels.get(level, 1.0)


@dataclass(frozen=True)
class Plant:
    rates: Rates

    def step(self, state, push, rng):
        level, *past = state
        p = self.rates.chance(level)
        move = rng.choice([level - 1, level + push], p=[1 - p, p])
        return (int(np.minimum(abs(move), self.rates.top + 1)), level, past[0]), sum(past)


STYLES = [
    (Shelf(0, "wet"), range(3), named),
    (Machine(0), ["run", "mend"], frozen),
    ((0, 0), list(MOVES), on_a_map),
    ((0, 0), [0, 1], on_arrays),
    ((0, Season.LOW), range(3), with_an_enum),
    (3, [1, 2], loops),
    (0, range(3), guards_a_division),
    (0, range(2), rounds),
    ((0, 0, 0), [0, 1], Plant(Rates()).step),
    (
        lambda rng: int(rng.integers(3)),
        lambda s: [(k, -k) for k in range(s)],
        lambda s, a, rng: (a[0], a[1]),
    ),
    (0.5, [-0.25, 0.25], lambda s, a, rng: (clamp(s + a * rng.integers(3), 0.0, 1.0), round(s, 1))),
    (1, [1, 2, 4], lambda s, a, rng: ((s ^ a | rng.integers(2) << 1) & 7, ~s + (s >> 1))),
    (0, [0], lambda s, a, rng: (stats.binom.rvs(3, 0.4, random_state=rng), s, s == 3)),
]
