"""Everything that the page draws of a scene at one step."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.laboratory.diagnosis import conditions, verdict
from tabq.laboratory.ground_truth import Exact, adrift, route
from tabq.laboratory.scene import Json, Scene, differences
from tabq.laboratory.timeline import LastStep, Moment, Sample, View
from tabq.laboratory.worlds import NAMED
from tabq.learning.episodes import Curve
from tabq.learning.tabular.learner import NONE
from tabq.learning.transition import Step
from tabq.problems.grid import Grid
from tabq.problems.maps import CLIFF, GOAL, HOLE, MOVES, START
from tabq.problems.problem import DEFAULT_GAMMA

CHART_POINTS = 80
_DRAWN = ("rows", "rewards", "moves", "wind", "slip", "step_reward")  # of a grid


def scene_frame(scene: Scene, views: list[View]) -> Json:
    setup, grid = views[0].moment.setup, views[0].moment.world.grid
    gamma = None if setup["gamma"] == DEFAULT_GAMMA else setup["gamma"]
    return {
        "scene": scene.to_link(),
        "step": scene.step,
        "end": scene.end,
        "changes": [change.at for change in scene.changes if isinstance(change.what, dict)],
        "by_hand": [change.at + 1 for change in scene.changes if isinstance(change.what, str)],
        "name": setup["problem"] if setup["problem"] in NAMED else None,
        "map": replace(grid, gamma=gamma).to_text(),
        "world": {name: getattr(grid, name) for name in _DRAWN},
        "rival": scene.rival,
        "learners": [
            _learner(*view) | {"name": name}
            for view, name in zip(views, _names(views), strict=True)
        ],
    }


def _names(views: list[View]) -> list[str]:
    """What tells two learners apart, such as "SARSA" or "alpha 1"."""
    titles = [view.moment.training.settings.title for view in views]
    setups = [view.moment.setup for view in views]
    if len(set(titles)) == len(titles):
        return titles
    differing = [name for name in differences(*setups) if name in setups[0]]
    if not differing:
        return [f"first {titles[0]}", f"second {titles[1]}"]
    if "exploration" in differing:
        return [view.moment.training.settings.explorer.title for view in views]
    name = differing[0]
    values = [str(setup[name]).removesuffix(".0") for setup in setups]
    one_decays = sum(":" in value for value in values) == 1
    return [f"decaying {name}" if one_decays and ":" in v else f"{name} {v}" for v in values]


def _learner(moment: Moment, last: LastStep | None, samples: dict[int, Sample]) -> Json:
    training, answer = moment.training, moment.answer
    q, policy = training.q, training.policy
    greedy = (q == q.max(axis=1, keepdims=True)) & training.allowed
    tried = training.visits[np.arange(len(q)), policy] > 0
    now = answer.distance(q)
    past = [(at, s.distance) for at, s in sorted(samples.items()) if at < moment.steps]
    return {
        "settings": {name: value for name, value in moment.setup.items() if name != "problem"},
        "episodes": training.episodes,
        "state": int(training.state),
        "q": numbers(q),
        "visits": training.visits.ravel().tolist(),
        "greedy": greedy.ravel().astype(int).tolist(),
        "route": route(moment.world, policy, tried),
        "update": _update(last, q) if last else None,
        "returns": _returns(training.curve),
        "recent_return": _recent_return(training.curve),
        "distances": [[at, *gap] for at, gap in [*past, (moment.steps, now)] if gap],
        "conditions": [
            {"name": c.name, "met": bool(c.met), "detail": c.detail} for c in conditions(moment)
        ],
        "notice": answer.notice,
        "exact": _exact(answer.exact, moment, greedy, policy) if answer.exact else None,
        "verdict": verdict(moment, answer.exact)._asdict() if answer.exact else None,
    }


def numbers(values: Floats) -> list[float | None]:
    """JSON has no infinity, so what is not finite becomes null."""
    return [value if math.isfinite(value) else None for value in values.ravel().tolist()]


def _exact(exact: Exact, moment: Moment, greedy: Bools, policy: Ints) -> Json:
    training, reachable = moment.training, moment.world.mdp.reachable
    errors = np.full(greedy.shape, np.nan)
    np.subtract(training.q, exact.aim.q, out=errors, where=exact.compared)
    is_bad = ~exact.best_actions | adrift(moment.world, exact, policy)[:, None]
    wrong = greedy & is_bad & reachable[:, None]
    return {
        "epsilon": training.settings.aimed_epsilon,
        "q": numbers(exact.aim.q),
        "greedy": exact.best_actions.ravel().astype(int).tolist(),
        "route": exact.route,
        "value": exact.aim.value,
        "errors": numbers(errors),
        "wrong": wrong.ravel().astype(int).tolist(),
        "cells_right": int((reachable & ~wrong.any(axis=1)).sum()),
        "cells": int(reachable.sum()),
    }


def _update(last: LastStep, now: Floats) -> Json:
    step, update, explored = last.transition
    settings, q = last.before.training.settings, last.before.experiment.q
    frame: Json = _plain(step) | {
        "algorithm": settings.algorithm,
        "next_value_is": settings.rule.next_value_is,
        "gamma": settings.gamma,
        "outcome": _outcome(last.before.world.grid, step),
        "explored": explored,
        "tied": bool((q[step.state] == q[step.state].max()).sum() > 1),
        "learned": None,
    }
    if update.state == NONE:  # n-step SARSA is still collecting rewards
        return frame
    learned = frame["learned"] = _plain(update) | {
        "reward": step.reward,
        "next_actions": _sources(last, q),
        "in_table": numbers(now[update.state])[update.action],  # after any further updates
    }
    if settings.n_steps:
        rule = last.before.training.learner.rule
        waiting, ended = int(rule.waiting[0]), step.terminated or step.truncated
        # An episode's end updates every waiting move, the newest last. Otherwise it is the oldest.
        learned |= {"moves_ago": 0 if ended else waiting, "others": waiting if ended else 0}
        if learned["moves_ago"]:
            learned["reward"] = float(rule.rewards[0])
    return frame


def _plain(fields: NamedTuple) -> Json:
    """A step that is not compiled gives NumPy's numbers, which JSON does not take."""
    return {name: np.asarray(value).item() for name, value in fields._asdict().items()}


def _outcome(grid: Grid, step: Step) -> str:
    """What came of a move, on the map as it was then."""
    landing, letter = int(step.next_state), grid.cells[step.next_state]
    if step.terminated and letter in grid.rewards:
        return {GOAL: "reached the goal", HOLE: "fell in a hole"}.get(letter, "took an exit")
    if step.terminated:
        return "can never leave or earn anything"
    if letter == START and step.reward == grid.rewards.get(CLIFF) != grid.step_reward:
        return "fell off the cliff, back to the start"
    if landing == step.state:
        return "stayed where it was"
    down, across = MOVES[grid.moves[step.action]]
    ahead = step.state + down * grid.width + across
    slipped = grid.slip > 0 and not grid.wind and landing != ahead
    return f"{'slipped into' if slipped else 'landed in'} cell {landing}"


def _sources(last: LastStep, q: Floats) -> list[int]:
    """The actions in the next state whose values went into the target."""
    step, update, _ = last.transition
    if step.terminated:
        return []
    if last.next_action != NONE:
        return [last.next_action]
    equal = np.flatnonzero(q[step.next_state] == update.next_value)
    is_blend = last.before.setup["algorithm"] in ("expected-sarsa", "double-q")
    return list(range(q.shape[1])) if is_blend else equal.tolist()


def _recent_return(curve: Curve) -> float | None:
    """The mean over about the last tenth of the episodes."""
    if len(curve.episodes) == 0:
        return None
    recent = curve.episodes > 0.9 * curve.episodes[-1]
    return float(np.average(curve.returns[recent], weights=curve.sizes[recent]))


def _returns(curve: Curve) -> list[list[float]]:
    """[episodes so far, mean return since the point before], at evenly spread episodes."""
    if len(curve.episodes) == 0:
        return []
    totals = np.cumsum(curve.returns * curve.sizes)
    spread = np.linspace(0, curve.episodes[-1], CHART_POINTS + 1)[1:]
    ends = np.unique(np.searchsorted(curve.episodes, spread))
    means = np.diff(totals[ends], prepend=0) / np.diff(curve.episodes[ends], prepend=0)
    points: list[list[float]] = np.column_stack([curve.episodes[ends], means]).tolist()
    return points
