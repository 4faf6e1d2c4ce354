"""The exact answer for a world, and how a table compares with it."""

import heapq
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.grading import Grader
from tabq.exact.solving import Optimum
from tabq.lab.worlds import World, world_of
from tabq.learning.settings import Settings
from tabq.problems.grid import GOAL


class Exact(NamedTuple):
    aim: Optimum  # Q*, or the best epsilon-greedy policy's table for an on-policy learner
    best_actions: Bools
    route: list[int]
    compared: Bools  # the pairs that can be reached and have a finite value


class Answer(NamedTuple):
    exact: Exact | None
    notice: str | None  # why there is none, or what is odd about it


class Distance(NamedTuple):
    largest: float
    mean: float


def answer_for(problem: str, settings: Settings) -> Answer:
    return _answer(problem, settings.gamma, settings.aimed_epsilon)


def distance(answer: Answer, q: Floats) -> Distance | None:
    exact = answer.exact
    if exact is None or not exact.compared.any():
        return None
    errors = np.abs(q[exact.compared] - exact.aim.q[exact.compared])
    return Distance(float(errors.max()), float(errors.mean()))


def route(world: World, policy: Ints, usable: Bools) -> list[int]:
    """The likeliest way to the best exit that `policy` can reach through `usable` states."""
    frontier = [(0.0, int(state), -1) for state in np.flatnonzero(world.mdp.start)]
    came_from: dict[int, int] = {}
    pay_at_exit: dict[int, float] = {}
    while frontier:
        surprise, state, previous = heapq.heappop(frontier)
        if state in came_from:
            continue
        came_from[state] = previous
        if world.grid.exits[state]:
            pay_at_exit[state] = world.grid.rewards[world.grid.cells[state]]
        elif usable[state]:
            for chance, landing, _, _ in world.mdp.outcomes(state, policy[state]):
                heapq.heappush(frontier, (surprise - math.log(min(chance, 1)), landing, state))
    path = [max(pay_at_exit, key=pay_at_exit.__getitem__, default=-1)]
    while path[-1] != -1:
        path.append(came_from[path[-1]])
    return path[-2::-1]


@lru_cache(maxsize=64)
def _answer(problem: str, gamma: float, epsilon: float) -> Answer:
    world = world_of(problem)
    try:
        grader = Grader(world.mdp, gamma, epsilon)
        aim = grader.aim
    except TabqError as error:
        return Answer(None, f"This map has no exact answer. {error}")
    notice = _blocked(world)
    if aim.value == -math.inf:
        loses = "At gamma 1 every policy loses for ever, so there is no exact answer."
        return Answer(None, f"{notice} {loses}" if notice else loses)
    compared = world.mdp.reachable[:, None] & np.isfinite(aim.q)
    way = route(world, aim.policy, world.mdp.reachable)
    return Answer(Exact(aim, grader.optimal_actions(aim), way, compared), notice)


def _blocked(world: World) -> str | None:
    mdp, cells = world.mdp, world.grid.cells
    into = mdp.terminated & (cells[mdp.next_state] == GOAL) if GOAL in cells else mdp.terminated
    if mdp.sum_by_pair(into)[mdp.reachable].any():
        return None
    return "There is no way from the start to a goal."
