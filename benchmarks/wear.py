"""Do a fit's intervals and claims hold when a continuous state is cut into bins?

    python benchmarks/wear.py --first-seed 100 --seeds 5

In each problem, staff act either at random or by the exact readings, which a bin hides. A policy's
true value comes from simulating it on the raw readings. Each log is also given a baseline.
"""

import argparse
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from measuring import header, row
from scipy.special import expit

import tabq


class Case(NamedTuple):
    """Readings have a row for each unit, and a column for each name. The actions are 0 and 1."""

    names: list[str]
    start: Callable
    step: Callable  # gives the rewards, and the next readings
    by_eye: Callable  # the chance of action 1
    rule: Callable
    gamma: float = 1.0
    steps: int = 1  # of each unit, in the log


def wear_week(readings, service, rng):
    """Machines wear, and fail more often as they do. A failed one is replaced."""
    wear = readings[:, 0]
    fails = ~service & (rng.random(len(wear)) < (wear / 12) ** 4)
    after = np.where(service | fails, 0, wear) + rng.gamma(2, 0.4, len(wear))
    return -np.where(service, 30, wear + 150 * fails), after[:, None]


def tank_day(readings, pump, rng):
    """Rain fills a tank. Pumping costs 4, and each unit that spills costs 20."""
    level = np.maximum(readings[:, 0] - 3 * pump, 0) + rng.exponential(1, len(pump))
    return -4.0 * pump - 20 * np.maximum(level - 10, 0), np.minimum(level, 10)[:, None]


def once(reward):
    return lambda x, acts, rng: (reward(*x.T, acts) + rng.normal(0, 1, len(x)), x)


CASES = {
    "wear": Case(
        ["wear"],
        lambda n, rng: rng.gamma(2, 0.4, (n, 1)),
        wear_week,
        lambda wear: 0.03 + 0.9 * expit(1.5 * (wear - 7)),
        lambda wear: wear >= 6,
        0.95,
        50,
    ),
    "tank": Case(
        ["level"],
        lambda n, rng: rng.uniform(0, 10, (n, 1)),
        tank_day,
        lambda level: expit(2 * (level - 8)),
        lambda level: level >= 6,
        0.9,
        25,
    ),
    "loans": Case(  # a review helps a little, and goes to those whose debt exceeds their income
        ["debt", "income"],
        lambda n, rng: rng.normal(size=(n, 2)) @ [[1, 0.6], [0, 0.8]],
        once(lambda debt, income, review: 6 * (income - debt) + 0.5 * review),
        lambda debt, income: expit(5 * (debt - income)),
        lambda debt, income: debt > 0,
    ),
    "fevers": Case(  # both extremes do badly, and are treated
        ["heat"],
        lambda n, rng: rng.normal(size=(n, 1)),
        once(lambda heat, treat: -4 * heat**2 + treat * (np.abs(heat) - 0.3)),
        lambda heat: expit(6 * (np.abs(heat) - 1.2)),
        lambda heat: heat > 1,
    ),
    "offers": Case(  # they go to big spenders, on whom they are wasted
        ["spend"],
        lambda n, rng: rng.lognormal(size=(n, 1)),
        once(lambda spend, offer: 2 * spend + offer * (1 - np.minimum(spend, 3))),
        lambda spend: 0.05 + 0.9 * expit(3 * (spend - 2)),
        lambda spend: spend < 0.5,
    ),
}


def history(case, staff, rows, rng):
    units = rows // case.steps
    readings, steps = case.start(units, rng), []
    for time in range(case.steps):
        action = rng.random(units) < staff(*readings.T)
        reward, after = case.step(readings, action, rng)
        own = {"unit": range(units), "time": time, "action": 1 * action, "reward": reward}
        steps.append(pd.DataFrame(own | dict(zip(case.names, readings.T, strict=True))))
        readings = after
    return pd.concat(steps).assign(done=case.gamma == 1)


def true_value(case, chance):
    steps = 1 if case.gamma == 1 else round(7 / (1 - case.gamma))
    rng, units, total = np.random.default_rng(0), 1_000_000 // steps, 0
    readings = case.start(units, rng)
    for time in range(steps):
        reward, readings = case.step(readings, rng.random(units) < chance(*readings.T), rng)
        total += case.gamma**time * reward.mean()
    return total


def policy_of(fit, staff):
    """Where the log never acts, staff go on as before."""
    edges = [np.array(own) for own in fit.bins.values()]
    corners = product(*([own[0] - 1, *own] for own in edges))
    actions = np.array([fit.advice(corner).action for corner in corners], dtype=float)
    actions = actions.reshape([len(own) + 1 for own in edges])

    def chance(*readings):
        places = (own.searchsorted(x, "right") for own, x in zip(edges, readings, strict=True))
        own = actions[tuple(places)]
        return np.where(np.isnan(own), staff(*readings), own)

    return chance


def tally(case, staff, seeds):
    usual, ruled, counts = true_value(case, staff), true_value(case, case.rule), np.zeros(8, int)
    for rows, bins, seed in product((2000, 50_000), (3, 5, 10, 20), seeds):
        fit = tabq.fit(
            history(case, staff, rows, np.random.default_rng([seed, rows, bins])),
            columns={"state": case.names},
            gamma=case.gamma,
            bins=bins,
            baseline=lambda state: int(case.rule(*np.ravel(state))),
        )
        truth = true_value(case, policy_of(fit, staff))
        counts += (
            1,
            np.isinf(fit.low),
            not fit.low <= truth <= fit.high,
            not fit.gain.low <= truth - ruled <= fit.gain.high,
            not fit.behaviour.low <= usual <= fit.behaviour.high,
            fit.improves and truth > usual,
            fit.improves and truth <= usual,
            fit.gain.low > 0 and truth <= ruled,
        )
    return counts


def main(names, seeds):
    missed = ("interval missed", "gain missed", "behaviour missed")
    header("problem", "staff", "logs", "no interval", *missed, "true claims", "false", "false gain")
    for name in names:
        row(name, "at random", *tally(CASES[name], lambda *readings: 0.15, seeds))
        row(name, "by eye", *tally(CASES[name], CASES[name].by_eye, seeds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--first-seed", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    main(given.only, range(given.first_seed, given.first_seed + given.seeds))
