"""How often the search by rollouts finds a gain, and how often it claims too much.

Each rule is graded on its simulator with no model. Its true regret comes from the model.
"""

import argparse
import sys
import time
from functools import partial
from statistics import median

from measuring import HERE, header, row

import tabq

sys.path.insert(0, str(HERE.parent / "examples"))
from operations import Bookings, CarRental, LostSales, Perishable, capped_base_stock


def within_stock(problem, rule):
    return lambda state: min(rule(state), len(problem.actions(state)) - 1)


def even_out(state, share, lead):
    first, second = state
    return max(-min(5, second), min(5, first, round(share * (first - second - lead))))


def protect(state, low, middle):
    """Keeps so many seats, for each period that is left, from the two cheaper fares."""
    period, seats, fare, wanted = state
    kept = (low, middle, 0)[fare] * (100 - period)
    return "accept" if seats - wanted >= kept else "reject"


class Wear:
    """An engine whose miles are whole, so that it has a model."""

    start, actions, costs, gamma = 0, ("keep", "replace"), True, 0.99

    def step(self, miles, action, rng):
        if action == "replace":
            return rng.poisson(3.5), 10.0
        return min(miles + rng.poisson(3.5), 600), 0.002 * miles


class TreePut:
    """An option on a binomial tree."""

    start, actions, gamma = (0, 0), ("hold", "exercise"), 0.9988

    def step(self, state, action, rng):
        date, ups = state
        if action == "exercise" or date == 50:
            return state, max(40 - 36 * 1.0287**ups, 0.0), True
        return (date + 1, ups + (1 if rng.random() < 0.514 else -1)), 0.0


def replace_at(miles, limit):
    return "replace" if miles >= limit else "keep"


def exercise_at(state, ups):
    return "exercise" if state[1] <= ups else "hold"


def families():
    shop = LostSales(2, 4)
    stock = [(12, 5), (14, 7), (15, 4), (15, 5), (17, 4), (17, 5), (18, 6), (19, 7), (21, 7)]
    rules = [partial(capped_base_stock, level=level, cap=cap) for level, cap in stock]
    yield "LostSales(2, 4)", shop, {"average": True}, [within_stock(shop, it) for it in rules]
    rules = [partial(capped_base_stock, level=level, cap=10) for level in range(4, 14)]
    yield "Perishable(3)", Perishable(3), {}, rules
    moves = [(0, 0), (0.2, 0), (0.5, 0), (0.5, 6), (0.5, -8), (1, 0), (1, 8), (-0.2, 0)]
    yield "CarRental", CarRental(), {}, [partial(even_out, share=s, lead=n) for s, n in moves]
    kept = [
        (0, 0),
        (0.2, 0),
        (0.3, 0.1),
        (0.5, 0.2),
        (0.5, 0.4),
        (1, 0.3),
        (2, 0.6),
        (2, 1),
        (2, 2),
    ]
    yield "Bookings", Bookings(), {}, [partial(protect, low=a, middle=b) for a, b in kept]
    limits = (100, 130, 150, 160, 200, 250, 270, 300, 400, 700)
    yield "an engine", Wear(), {}, [partial(replace_at, limit=limit) for limit in limits]
    levels = (0, -1, -2, -3, -5, -7, -9, -50)
    yield "an option", TreePut(), {}, [partial(exercise_at, ups=ups) for ups in levels]


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    seeds = parser.parse_args().seeds
    header(
        "problem",
        "gain found, if 3% short",
        "claims too much",
        "share of the regret",
        "median time",
    )
    for name, problem, aim, rules in families():
        model, found, over, seconds = tabq.solve(problem, **aim).problem, [], [], []
        for rule in rules:
            truth = tabq.grade(model, rule)
            for seed in seeds:
                began = time.process_time()
                graded = tabq.grade(problem, rule, exact=False, seed=seed, **aim)
                seconds.append(time.process_time() - began)
                over.append((floor := graded.evaluation.regret_low or 0) > truth.regret)
                found += [floor / truth.regret] * (truth.gap >= 0.03)
        counts = (f"{sum(it > 0 for it in found)} of {len(found)}", f"{sum(over)} of {len(over)}")
        row(name, *counts, f"{sum(found) / len(found):.0%}", f"{median(seconds):.1f} s")


if __name__ == "__main__":
    main()
