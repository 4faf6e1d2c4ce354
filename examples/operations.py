"""Standard problems of operations research, written the way that people write a simulation.

For example: tabq solve examples/operations.py:LostSales --env-arg lead=5 --average
"""

# ruff: noqa: RUF005, RUF046

import math

from scipy import stats


class LostSales:
    """Zipkin (2008): orders take `lead` days, and demand that is not met is lost."""

    costs = True

    def __init__(self, lead=4, penalty=9, capped=True):
        self.penalty, self.start = penalty, (0,) * lead
        share = penalty / (penalty + 1)
        self.most_ordered = int(stats.poisson.ppf(share, 5)) if capped else 12
        self.most_held = int(stats.poisson.ppf(share, 5 * (lead + 1))) if capped else math.inf

    def actions(self, state):
        return range(max(0, min(self.most_ordered, self.most_held - sum(state))) + 1)

    def step(self, state, order, rng):
        on_hand, *on_the_way = state
        demand = rng.poisson(5)
        left = max(on_hand - demand, 0)
        on_the_way = on_the_way + [order]
        cost = left + self.penalty * max(demand - on_hand, 0)
        return (left + on_the_way[0], *on_the_way[1:]), cost


def capped_base_stock(state, level, cap):
    return max(0, min(cap, level - sum(state)))


class Perishable:
    """De Moor and others (2022): stock keeps for `life` days, and the oldest is sold first."""

    costs, gamma, actions = True, 0.99, range(11)

    def __init__(self, life=4):
        self.life, self.start = life, (0,) * life

    def step(self, state, order, rng):
        demand = int(round(rng.gamma(4, 1)))
        stock = list(state)  # the youngest first
        for age in reversed(range(self.life)):
            taken = min(stock[age], demand)
            stock[age] -= taken
            demand -= taken
        return (order, *stock[:-1]), 3 * order + 5 * demand + 7 * stock[-1] + sum(stock[:-1])


class CarRental:
    """Sutton and Barto, example 4.2."""

    gamma, start = 0.9, (10, 10)

    def actions(self, state):
        first, second = state
        return range(-min(5, second), min(5, first) + 1)

    def step(self, state, moved, rng):
        first, second = state
        first, second = min(first - moved, 20), min(second + moved, 20)
        out_first, out_second = min(first, rng.poisson(3)), min(second, rng.poisson(4))
        first = min(first - out_first + rng.poisson(3), 20)
        second = min(second - out_second + rng.poisson(2), 20)
        return (first, second), 10 * (out_first + out_second) - 2 * abs(moved)


class Bookings:
    """Forty seats and a hundred requests, each for one to four seats at one of three fares."""

    gamma, FARES = 1, (100, 175, 350)

    def request(self, period, rng):
        chances = [0.7, 0.2, 0.1] if period < 60 else [0.3, 0.3, 0.4]
        return int(rng.choice(3, p=chances)), int(rng.integers(1, 5))

    def start(self, rng):
        return (0, 40, *self.request(0, rng))

    def actions(self, state):
        return ["reject", "accept"] if state[3] <= state[1] else ["reject"]

    def step(self, state, answer, rng):
        period, seats, fare, wanted = state
        income = 0
        if answer == "accept":
            assert wanted <= seats
            seats, income = seats - wanted, self.FARES[fare] * wanted
        return (period + 1, seats, *self.request(period + 1, rng)), income, period + 1 == 100


class Put:
    """Longstaff and Schwartz (2001), table 1, first row: an option with 50 dates to use it."""

    start, actions, gamma = (0, 36.0), ["hold", "exercise"], math.exp(-0.06 / 50)

    def step(self, state, action, rng):
        date, price = state
        if action == "exercise" or date == 50:
            return state, max(40 - price, 0.0), True
        return (date + 1, price * math.exp(0.04 / 50 + 0.2 * math.sqrt(1 / 50) * rng.normal())), 0.0


class Engine:
    """After Rust (1987): upkeep rises with the miles, and a new engine starts again."""

    start, actions, costs, gamma = 0.0, ["keep", "replace"], True, 0.99

    def step(self, miles, action, rng):
        if action == "replace":
            return rng.exponential(3.5), 10.0
        return miles + rng.exponential(3.5), 0.002 * miles
