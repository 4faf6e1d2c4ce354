"""The pricing experiment of Calvano and others (2020) beside a plain NumPy loop, and self-play.

python benchmarks/pricing.py
"""

import argparse
import statistics
import time
from functools import partial

import numpy as np
from measuring import header, medians, row, tabq

ALPHA, GAMMA, BETA, STABLE_FOR = 0.15, 0.95, 4e-6, 100_000
NASH, MONOPOLY = (1.47293, 0.22293), (1.92498, 0.33749)  # price and profit


def numpy_session(seed: int) -> tuple[int, float]:
    """One run, as a researcher's script would do it. Returns its rounds and its profit gain."""
    rng, margin = np.random.default_rng(seed), 0.1 * (MONOPOLY[0] - NASH[0])
    prices = np.linspace(NASH[0] - margin, MONOPOLY[0] + margin, 15)
    appeal = np.exp((2 - prices) / 0.25)
    profit = ((prices - 1) * appeal)[:, None] / (1 + appeal[:, None] + appeal)  # [own, rival]
    q = np.tile(profit.mean(axis=1) / (1 - GAMMA), (2, 225, 1))
    state = rounds = stable = 0
    while stable < STABLE_FOR:
        epsilon = np.exp(-BETA * rounds)
        greedy = [np.argmax(q[firm, state]) for firm in range(2)]
        actions = [rng.integers(15) if rng.random() < epsilon else best for best in greedy]
        after, stable, rounds = 15 * actions[0] + actions[1], stable + 1, rounds + 1
        for firm, action in enumerate(actions):
            target = profit[action, actions[1 - firm]] + GAMMA * np.max(q[firm, after])
            q[firm, state, action] += ALPHA * (target - q[firm, state, action])
            if np.argmax(q[firm, state]) != greedy[firm]:
                stable = 0
        state = after
    path = []
    while state not in path:
        path.append(state)
        state = 15 * np.argmax(q[0, state]) + np.argmax(q[1, state])
    first, second = np.divmod(path[path.index(state) :], 15)
    earned = (profit[first, second] + profit[second, first]).mean() / 2
    return rounds, (earned - NASH[1]) / (MONOPOLY[1] - NASH[1])


def pricing(seeds: int, numpy_seeds: int) -> None:
    tabq("train", "bertrand", "--steps", 10, "--json")  # compiles
    began = time.perf_counter()
    rounds, gains = zip(*map(numpy_session, range(numpy_seeds)), strict=True)
    seconds = time.perf_counter() - began
    plain = sum(rounds) / seconds
    header("loop", "seeds", "profit gain", "seconds", "rounds a second", "ratio")
    row(
        "NumPy, one core",
        numpy_seeds,
        f"{np.mean(gains):.3f}",
        f"{seconds:.1f}",
        f"{plain:,.0f}",
        1,
    )
    for workers in (1, 2):
        options = ("--seeds", seeds, "--workers", workers, "--json")
        (done,) = medians(partial(tabq, "compare", "bertrand", *options), rounds=3)
        gain, speed = done.json["ranking"][0]["profit_gain"], done.json["steps"] / done.wall
        figures = f"{gain:.3f}", f"{done.wall:.1f}", f"{speed:,.0f}", f"{speed / plain:.0f}"
        row(f"tabq, {('one core', 'two cores')[workers - 1]}", seeds, *figures)


def self_play() -> None:
    tabq("train", "tic-tac-toe", "--steps", 10, "--json")
    runs = [tabq("train", "tic-tac-toe", "--seed", seed, "--json") for seed in range(20)]
    unbeaten = sum(run.json["best_response_gaps"] == [0, 0] for run in runs)
    learning = statistics.median(run.json["seconds"] for run in runs)
    whole = statistics.median(run.wall for run in runs)
    header("game", "unbeaten", "median learning", "median command")
    row("tic-tac-toe", f"{unbeaten} of 20", f"{learning:.2f} s", f"{whole:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1000)
    parser.add_argument("--numpy-seeds", type=int, default=3)
    arguments, _ = parser.parse_known_args()
    pricing(arguments.seeds, arguments.numpy_seeds)
    self_play()
