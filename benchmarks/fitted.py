"""Fitted Q-learning with its defaults, on problems that no table holds.

Each policy is measured apart from tabq's evaluation: by its own recursion where the states allow
that, and otherwise by a simulation that is written out here. Name some problems to run only those.
"""

import argparse
import math
import statistics
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from measuring import HERE, header, row
from measuring import tabq as command
from scipy import sparse, stats
from threadpoolctl import threadpool_limits

import tabq

EXAMPLES = HERE.parent / "examples"
sys.path.insert(0, str(EXAMPLES))
from operations import Perishable  # noqa: E402


def actions_of(run: tabq.FittedRun, states: np.ndarray) -> np.ndarray:
    """For a row of numbers each."""
    function = run.q_function
    parts = np.array_split(states.astype(float), len(states) // 2048 + 1)
    return np.concatenate(
        [function.scores(function.encoder.encode_rows(x)).argmax(1) for x in parts]
    )


def lost_sales_exactly(run: tabq.FittedRun, penalty: int = 9, most: int = 70) -> float:
    """At a lead of 4, from the chain's stationary distribution."""
    shape = (most, 13, 13, 13)
    states = np.indices(shape).reshape(4, -1)
    orders, demand = actions_of(run, states.T), np.arange(30)[:, None]
    chances, left = stats.poisson.pmf(demand, 5), np.maximum(states[0] - demand, 0)
    cost = (chances * (left + penalty * np.maximum(demand - states[0], 0))).sum(axis=0)
    after = np.ravel_multi_index((left + states[1], *states[2:], orders), shape, mode="clip")
    share = np.eye(1, len(cost))[0]
    for _ in range(300):
        met = np.flatnonzero(share)
        share = np.bincount(after[:, met].ravel(), (chances * share[met]).ravel(), len(cost))
    return share @ cost if share[states[0] == most - 1].sum() < 1e-9 else math.inf


def lost_sales_simulated(run: tabq.FittedRun, lead: int, penalty: int = 4) -> float:
    """Its standard error is about 0.003."""
    rng, states, total = np.random.default_rng(0), np.zeros((2048, lead)), 0.0
    for day in range(2200):
        orders, demand = actions_of(run, states), rng.poisson(5, len(states))
        left = np.maximum(states[:, 0] - demand, 0)
        total += (day >= 200) * (left + penalty * np.maximum(demand - states[:, 0], 0)).mean()
        states = np.column_stack([left + states[:, 1], states[:, 2:], orders])
    return total / 2000


def put_exactly(run: tabq.FittedRun) -> float:
    """By backward induction on a fine grid of the price's logarithm."""
    width, spread = 0.0005, 0.2 * math.sqrt(1 / 50)
    prices, moves = 36 * np.exp(width * np.arange(-3000, 3001)), width * np.arange(-400, 401)
    chances = stats.norm.pdf(moves, 0.04 / 50, spread) * width
    value = payoff = np.maximum(40 - prices, 0)
    for date in reversed(range(50)):
        held = math.exp(-0.06 / 50) * np.correlate(value, chances, "same")
        exercises = actions_of(run, np.column_stack([np.full(len(prices), date), prices]))
        value = np.where(exercises, payoff, held)
    return value[3000]


def engine_exactly(run: tabq.FittedRun, width: float = 0.05) -> float:
    """On a fine grid of miles. With e = E[V(miles + X)], an exponential X gives a recursion."""
    miles = width * np.arange(40_000)
    replaces, fade = actions_of(run, miles[:, None]) == 1, math.exp(-width / 3.5)
    fresh = sparse.coo_array((replaces * 0.99, (range(len(miles)), [0] * len(miles))), [40_000] * 2)
    onward = sparse.diags_array(0.99 * ~replaces) + fresh  # V = cost + onward @ e
    ahead = sparse.eye_array(len(miles), k=1).tolil()
    ahead[-1, -1] = 1
    mean = (1 - fade) / 2 * (sparse.eye_array(len(miles)) + ahead)  # e = mean @ V + fade * e'
    cost = np.where(replaces, 10, 0.002 * miles)
    system = sparse.eye_array(len(miles)) - fade * ahead - mean @ onward
    return (cost + onward @ sparse.linalg.spsolve(system.tocsc(), mean @ cost))[0]


@cache
def _perishable() -> tabq.MDP:
    return tabq.solve(Perishable(5)).problem


def perishable_exactly(run: tabq.FittedRun) -> float:
    mdp = _perishable()
    return -tabq.evaluate(mdp, actions_of(run, np.array(mdp.states))).value


def _lost_sales(lead: int, penalty: int) -> list[str]:
    given = (f"lead={lead}", f"penalty={penalty}", "capped=False")
    return ["LostSales", "--average", *(word for it in given for word in ("--env-arg", it))]


PROBLEMS = {
    "lost4": (_lost_sales(4, 9), lost_sales_exactly),
    "lost8": (_lost_sales(8, 4), partial(lost_sales_simulated, lead=8)),
    "lost10": (_lost_sales(10, 4), partial(lost_sales_simulated, lead=10)),
    "put": (["Put"], put_exactly),
    "engine": (["Engine"], engine_exactly),
    "perishable5": (
        ["Perishable", "--env-arg", "life=5", "--algorithm", "fitted-q"],
        perishable_exactly,
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("problems", nargs="*", default=PROBLEMS)
    parser.add_argument("--seeds", type=int, default=10)
    asked = parser.parse_args()
    threadpool_limits(1)  # for the measuring alone, where threads only wait for each other
    header("problem", "median", "each seed", "median CPU time", "longest")
    for name in asked.problems:
        (problem, *options), measure = PROBLEMS[name]
        values, seconds = [], []
        for seed in range(asked.seeds):
            with tempfile.TemporaryDirectory() as folder:
                source, out = f"{EXAMPLES}/operations.py:{problem}", Path(folder, "run.npz")
                seconds.append(command("train", source, *options, "--seed", seed, "--out", out).cpu)
                values.append(measure(tabq.load(out)))
        each = ", ".join(f"{value:.5g}" for value in sorted(values))
        times = (f"{statistics.median(seconds):.0f} s", f"{max(seconds):.0f} s")
        row(name, f"{statistics.median(values):.5g}", each, *times)


if __name__ == "__main__":
    main()
