"""From a step function to a policy: `simulators.py [PART ...]`."""

import runpy
import sys
import time
from functools import partial

import numpy as np
import opaque_problems as opaque
from measuring import HERE, header, medians, row

import tabq
from tabq.evaluation.crowd import Crowd
from tabq.evaluation.episodes import Rollouts, play
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Follower
from tabq.exact.grading import Grader

EXAMPLES = HERE.parent / "examples"
SIMULATORS = opaque.SIMULATORS
SEEDS = range(200, 210)  # none of which played a part in choosing the defaults
OPTIMA = {"Inventory": -469.073910, "Seats": 2255.939400, "Battery": 937.681996}
OPTIMA |= {"Servers": 283.805754}  # at gamma 0.99, from a solver written apart from tabq


def models() -> None:
    """Following every branch, and solving the model."""
    header("simulator", "states", "optimal value", "stated error", "seconds")
    for name, optimum in OPTIMA.items():
        best = tabq.solve(SIMULATORS[name])
        assert abs(best.value - optimum) < 2e-6, f"{name} gave {best.value}."
        (seconds,) = medians(partial(_seconds, tabq.solve, SIMULATORS[name]))
        row(
            name,
            f"{len(best.states):,}",
            f"{best.value:.6f}",
            f"{best.bound:.1g}",
            f"{seconds:.2f}",
        )


def minigrid() -> None:
    """Tables that grow."""
    header("problem", "states met", "steps", "episode return")
    door = runpy.run_path(str(EXAMPLES / "doorkey.py"))["learn"]
    for learn in (partial(tabq.train, "MiniGrid-Empty-5x5-v0"), door):
        run = learn()
        earned = run.grade.episode_return
        cells = (len(run.states), f"{run.steps:,}", f"{earned:.3f}")
        row(run.problem.name, *cells)


def learning() -> None:
    """Default runs behind an opaque interface. Regret is exact, and a share of the yardstick."""
    columns = ("within 1%", "median regret", "worst", "median steps", "median bound", "covered")
    header("problem", *columns, "at 10^5 steps", "unaided at 10^6")
    for name in opaque.NAMES:
        mdp = opaque.model(name)
        grader, env = Grader(mdp, 0.99), opaque.light(mdp)

        def regrets(seeds, grader=grader, env=env, **settings):
            runs = [tabq.train(env, seed=seed, **settings) for seed in seeds]
            return runs, np.array([_regret(grader, run) / grader.yardstick for run in runs])

        runs, default = regrets(SEEDS)
        bounds = np.array([_bound(run) / grader.yardstick for run in runs])
        early = np.median(regrets(SEEDS[:5], steps=10**5)[1])
        unaided = np.median(regrets(SEEDS[:3], steps=10**6, replay_counts=False)[1])
        near = (default <= 0.01).sum()
        row(
            name,
            f"{near} of {len(runs)}",
            f"{np.median(default):.2%}",
            f"{default.max():.2%}",
            f"{np.median([run.steps for run in runs]):,.0f}",
            f"{np.median(bounds):.1%}",
            f"{(np.isfinite(bounds) & (bounds >= default)).sum()} of {np.isfinite(bounds).sum()}",
            f"{early:.2%}",
            f"{unaided:.2%}",
        )


def bound() -> None:
    """How often `regret_high` covers the true regret, on a new problem for each run."""
    header("problems", "steps", "runs", "with a bound", "covered", "median bound")
    for family in (opaque.garnet, opaque.rare_prize, opaque.near_ties):
        for steps in (5000, 20_000, None):
            found = []
            for seed in range(2000, 2000 + (10 if steps is None else 50)):
                mdp = family(seed)
                grader = Grader(mdp, mdp.discount(None))
                run = tabq.train(opaque.light(mdp), seed=seed, steps=steps, gamma=grader.gamma)
                found.append(np.array([_bound(run), _regret(grader, run)]) / grader.yardstick)
            bounds, regrets = np.array([each for each in found if np.isfinite(each[0])]).T
            covered = (bounds >= regrets - 1e-9).sum()
            cells = (
                steps or "default",
                len(found),
                len(bounds),
                covered,
                f"{np.median(bounds):.1%}",
            )
            row(family.__name__, *cells)


def overhead() -> None:
    """The processor time that learning adds to the environment's own, on the very same steps."""
    header("environment", "its own, µs a step", "added", "as a share")
    steps = 200_000

    def learning_in(name: str) -> float:
        return _seconds(tabq.train(opaque.real(name), steps=1).training.advance, steps)

    for name in opaque.NAMES:
        recorder = opaque.Recorder(opaque.real(name))
        noted = tabq.train(recorder, steps=1).training
        recorder.calls.clear()
        noted.advance(steps)
        whole, own = medians(partial(learning_in, name), partial(_seconds, recorder.repeat))
        cells = (f"{1e6 * own / steps:.1f}", f"{1e6 * (whole - own) / steps:.1f}")
        row(name, *cells, f"{whole / own - 1:.0%}")


def sampling() -> None:
    """Millions of steps a processor second, on simulators with no model."""
    made = runpy.run_path(str(EXAMPLES / "operations.py"))
    cases = (
        (
            made["LostSales"](8, 4, capped=False),
            lambda state: made["capped_base_stock"](state, 43, 5),
            {"average": True, "bins": 2},
        ),
        (
            made["Put"](),
            lambda state: "exercise" if state[1] < 33.5 else "hold",
            {"bins": [51, 60], "ranges": "-0.5:50.5,20:50"},
        ),
        (
            made["Engine"](),
            lambda miles: "replace" if miles > 202 else "keep",
            {"bins": 40, "ranges": "0:400"},
        ),
    )
    header("problem", "work", "one at a time", "many at a time", "ratio")
    for problem, rule, settings in cases:
        run = tabq.train(problem, exact=False, steps=70_000, **settings)  # compiles
        for work, measure in (("evaluation", _evaluating), ("learning", _learning)):
            ways = (partial(measure, problem, run, rule, is_many) for is_many in (False, True))
            alone, many = (rate / 1e6 for rate in medians(*ways, rounds=3))
            cells = (f"{alone:.3f}", f"{many:.1f}", f"{many / alone:.0f}")
            row(run.problem.name, work, *cells)


def _evaluating(problem, run, rule, is_many: bool) -> float:
    """A full wave of episodes, or ten thousand steps of single ones."""
    policy, copies = policy_of(run.live, rule), run.live.copies() if is_many else None
    follower = Crowd(policy, 0, copies) if is_many else Follower(policy, 0)
    own = Rollouts(run.live, follower, run.settings["gamma"], 0, copies=copies)
    play([own], cap=20)
    before, began = sum(follower.steps), time.process_time()
    while sum(follower.steps) - before < (10**7 if is_many else 10**4):
        play([own], goal=10**9, cap=1000)
    return (sum(follower.steps) - before) / (time.process_time() - began)


def _learning(problem, run, rule, is_many: bool) -> float:
    """With the most copies, or before there are any. Replay is included."""
    first, last = (2**24, 2**25) if is_many else (2**10, 2**16)
    training = tabq.train(problem, **run.settings | {"steps": 1}).training
    training.advance(first)
    return (last - training.steps) / _seconds(training.advance, last)


def _seconds(function, *arguments) -> float:
    began = time.process_time()
    function(*arguments)
    return time.process_time() - began


def _regret(grader: Grader, run) -> float:
    allowed, policy = grader.mdp.allowed, run.policy
    # An unknown state's fallback is the first action that is allowed.
    policy = np.where(run.known, policy, np.where(allowed.any(axis=1), allowed.argmax(axis=1), -1))
    return grader.regret(grader.value(policy))


def _bound(run) -> float:
    return np.inf if run.grade.regret_high is None else run.grade.regret_high


PARTS = {part.__name__: part for part in (models, minigrid, learning, bound, overhead, sampling)}

if __name__ == "__main__":
    for name in sys.argv[1:] or PARTS:
        PARTS[name]()
