"""How near optimal the default settings get: `defaults.py [PART ...]`. Times are CPU seconds.

The defaults were chosen on seeds, and so on maps, below 2,000.
`pip install --no-deps icu-sepsis` adds that problem.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from hard_problems import KINDS, PROBLEMS, deadline, gambler, generated
from logged_problems import sepsis
from measuring import HERE, header, row

import tabq
from tabq.problems.catalogue import BUILT_INS
from tabq.problems.sources import open_model

GAMBLES = [(100, 0.4, 47), (64, 0.45, 21), (100, 0.25, 13), (80, 0.35, 59), (120, 0.45, 37)]
GAMBLES += [(50, 0.55, 7), (100, 0.6, 15), (100, 0.49, 71)]  # goal, heads and start
SIMULATORS = ("Inventory", "Seats", "Battery", "Servers")
GYMNASIUM = list(PROBLEMS)[:6]
FAR = 0.01  # of the yardstick


class Trial(NamedTuple):
    run: Any
    seconds: float


def trial(problem: Any, seed: int) -> Trial:
    settings = {"algorithm": given.algorithm, "steps": given.steps, "seed": seed}
    mdp = open_model(problem)
    tabq.train(mdp, **settings | {"steps": 10}).summary()  # compiles
    began = time.process_time()
    run = tabq.train(mdp, **settings)
    _ = run.grade
    return Trial(run, time.process_time() - began)


def trials(build: Callable[[int], Any], count: int = 0) -> list[Trial]:
    seeds = range(given.first_seed, given.first_seed + (count or given.seeds))
    return [trial(build(seed), seed) for seed in seeds]


def work(done: list[Trial]) -> tuple[str, str]:
    steps, seconds = [it.run.steps for it in done], [it.seconds for it in done]
    return f"{np.median(steps) / 1e6:.0f}M", f"{np.median(seconds):.2f} s, {max(seconds):.2f} s"


def regrets(problems: dict[str, Callable[[int], Any]]) -> None:
    header("problem", "within 1%", "worst", "median steps", "median time, slowest")
    for name, build in problems.items():
        if given.only in name:
            done = trials(build)
            found = np.array([it.run.grade.relative_regret for it in done])
            count, worst = f"{(found <= FAR).sum()} of {len(done)}", f"{found.max():.2%}"
            row(name, count, worst, *work(done))


def classics() -> None:
    regrets(PROBLEMS | {"a prize beyond the time limit": lambda _: deadline()})


def gamblers() -> None:
    name = "gambler to {}, heads {}, from {}"
    regrets({name.format(*bet): lambda _, bet=bet: gambler(*bet) for bet in GAMBLES})


def simulators() -> None:
    models = {name: open_model(f"{HERE}/../examples/simulators.py:{name}") for name in SIMULATORS}
    if find_spec("icu_sepsis"):
        models["ICU-Sepsis"] = replace(sepsis(), gamma=1)
    regrets({name: lambda _, model=model: model for name, model in models.items()})


def tables() -> None:
    """The whole table. Both errors are shares of Q*'s range, in the states that can be reached."""
    header("problem", "Q error", "worst action's loss", "median steps", "time")
    built_in = {name: lambda _, name=name: name for name in BUILT_INS}
    for name, build in (built_in | {name: PROBLEMS[name] for name in GYMNASIUM}).items():
        done = trials(build)
        error, loss = np.max([_table_errors(it.run) for it in done], axis=0)
        row(name, f"{error:.2%}", f"{loss:.3%}", *work(done))


def _table_errors(run: Any) -> tuple[float, float]:
    states = np.flatnonzero(run.problem.reachable)
    truth = tabq.solve(run.problem).q[states]
    loss = truth.max(axis=1) - truth[np.arange(len(states)), run.policy[states]]
    return np.abs(run.q[states] - truth).max() / np.ptp(truth), loss.max() / np.ptp(truth)


def random() -> None:
    """Each regret is worked out again here, so that a false verdict would show."""
    done = trials(generated, 10 * given.seeds)
    header("kind", "within 1%", "worst", "falsely near-optimal", "median steps", "time")
    for kind in (*KINDS, "all"):
        own = [it for it in done if kind in (it.run.problem.name, "all")]
        found = np.array([_regret(it.run) / it.run.grade.yardstick for it in own])
        false = (found > 0.00101) & [it.run.grade.near_optimal for it in own]
        count = f"{(found <= FAR).sum()} of {len(own)}"
        row(kind, count, f"{found.max():.2%}", false.sum(), *work(own))


def _regret(run: Any) -> float:
    """By policy iteration on dense arrays, starting from the run's policy."""
    mdp, (n_states, n_actions) = run.problem, run.q.shape
    pair = np.repeat(np.arange(run.q.size), np.diff(mdp.offsets))
    moves = np.zeros((run.q.size, n_states))
    np.add.at(moves, (pair, mdp.next_state), mdp.gamma * mdp.probability * ~mdp.terminated)
    rewards = np.bincount(pair, mdp.probability * mdp.outcome_rewards.mean)
    policy, earned = run.policy, []
    while len(earned) < 2 or earned[-1].sum() > earned[-2].sum():
        taken = np.arange(n_states) * n_actions + policy
        earned.append(np.linalg.solve(np.eye(n_states) - moves[taken], rewards[taken]))
        policy = (rewards + moves @ earned[-1]).reshape(run.q.shape).argmax(axis=1)
    return float(mdp.start @ (earned[-1] - earned[0]))


PARTS = {part.__name__: part for part in (classics, gamblers, simulators, tables, random)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--steps")
    parser.add_argument("--algorithm")
    parser.add_argument("--only", default="", help="the problems whose names hold this text")
    given = parser.parse_args()
    for name in given.parts or PARTS:
        PARTS[name]()
