"""Problems of other kinds than those that fitted-q's defaults were chosen on, each with a rule."""

import math
from itertools import product
from typing import NamedTuple


class Queues:
    """A criss-cross network, event by event. The first server has two queues, and sends the jobs
    of one of them on to the second server."""

    start, costs = (0, 0, 0), True

    def actions(self, state):
        return ["idle"] + ["first"] * (state[0] > 0) + ["second"] * (state[1] > 0)

    def step(self, state, serve, rng):
        first, second, onward = state
        rates = [0.9, 0.9, 2.0 * (serve != "idle"), 1.0 * (onward > 0)]
        hours = rng.exponential(1 / sum(rates))
        event = rng.choice(4, p=[rate / sum(rates) for rate in rates])
        cost = (first + second + onward) * hours
        if event == 0:
            first += 1
        elif event == 1:
            second += 1
        elif event == 3:
            onward -= 1
        elif serve == "first":
            first -= 1
        else:
            second, onward = second - 1, onward + 1
        return (first, second, onward), cost, False, {"duration": hours}


def feed_when_short(state):
    first, second, onward = state
    if second and (onward < 4 or not first):
        return "second"
    return "first" if first else "idle"


class Site(NamedTuple):
    hour: int
    charge: float
    price: float
    weather: str


class Battery:
    """It buys and sells at a price that follows the hour and the weather, and wanders."""

    start, gamma, actions = Site(0, 0.0, 30.0, "calm"), 0.995, [-2, -1, 0, 1, 2]

    def step(self, site, flow, rng):
        moved = max(-site.charge, min(10 - site.charge, flow))
        income = -site.price * (moved / 0.9 if moved > 0 else moved * 0.9)
        weather = site.weather
        if rng.random() < 0.05:
            weather = "windy" if weather == "calm" else "calm"
        usual = 40 - 15 * math.cos(2 * math.pi * site.hour / 24) - (20 if weather == "windy" else 0)
        price = 0.6 * site.price + 0.4 * usual + 6 * rng.normal()
        return Site((site.hour + 1) % 24, site.charge + moved, price, weather), income


def buy_low_sell_high(site):
    return 2 if site.price < 22 else -2 if site.price > 38 else 0


class Products:
    """Three products share a lorry, which comes the next day. There are 125 ways to load it."""

    start, costs, gamma = (0, 0, 0), True, 0.98
    actions = tuple(product((0, 3, 6, 9, 12), repeat=3))

    def step(self, stocks, load, rng):
        cost, after = 30 * (sum(load) > 0), []
        for stock, ordered, rate, margin in zip(stocks, load, (2, 3, 4), (12, 9, 7), strict=True):
            demand = rng.poisson(rate)
            cost += 0.6 * max(stock - demand, 0) + margin * max(demand - stock, 0)
            after.append(max(stock - demand, 0) + ordered)
        return tuple(after), cost


def top_up_together(stocks):
    if sum(stocks) > 13:
        return 0, 0, 0
    gaps = (level - stock for level, stock in zip((9, 13, 15), stocks, strict=True))
    return tuple(3 * max(0, min(4, round(gap / 3))) for gap in gaps)


class Digging:
    """Twenty days in the hills. Panning pays a little. Digging seldom pays, but then a lot, and is
    worth it only where the ground looks rich. Moving on finds new ground."""

    gamma, actions = 1, ("pan", "dig", "move")

    def start(self, rng):
        return 20, rng.random()

    def step(self, state, action, rng):
        days, richness = state
        if action == "move":
            return (days - 1, rng.random()), 0, days == 1
        if action == "pan":
            return (days - 1, richness), 1, days == 1
        return (days - 1, 0.9 * richness), 1000 * (rng.random() < 0.004 * richness), days == 1


def dig_if_rich(state):
    days, richness = state
    return "dig" if richness > 0.5 else "move" if days > 3 else "pan"
