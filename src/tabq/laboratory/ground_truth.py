"""The exact answer for a world, and how a table compares with it."""

import heapq
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.grading import Grader
from tabq.exact.optimum import Optimum
from tabq.laboratory.worlds import GridWorld, world_of
from tabq.learning.tabular.choices import LearnerSettings
from tabq.problems.maps import GOAL, START
from tabq.problems.mdp import MDP


class Exact(NamedTuple):
    grader: Grader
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


def answer_for(problem: str, settings: LearnerSettings) -> Answer:
    return _answer(problem, settings.gamma, settings.aimed_epsilon)


def distance(answer: Answer, q: Floats) -> Distance | None:
    exact = answer.exact
    if exact is None or not exact.compared.any():
        return None
    errors = np.abs(q[exact.compared] - exact.aim.q[exact.compared])
    return Distance(float(errors.max()), float(errors.mean()))


def route(world: GridWorld, policy: Ints, usable: Bools) -> list[int]:
    """The likeliest way to the best exit that `policy` can reach through `usable` states."""
    mdp, grid = world
    offsets, landings = mdp.offsets.tolist(), mdp.next_state.tolist()
    surprises = (-np.log(mdp.probability.clip(max=1))).tolist()
    pairs = np.where(usable, np.arange(mdp.n_states) * mdp.n_actions + policy, -1).tolist()
    cells = "".join(grid.rows)

    frontier = [(0.0, state, -1) for state in np.flatnonzero(mdp.start).tolist()]
    came_from: dict[int, int] = {}
    pay_at_exit: dict[int, float] = {}
    while frontier:
        surprise, state, previous = heapq.heappop(frontier)
        if state in came_from:
            continue
        came_from[state] = previous
        if cells[state] in grid.rewards:
            pay_at_exit[state] = grid.rewards[cells[state]]
        elif (pair := pairs[state]) >= 0:
            for way in range(offsets[pair], offsets[pair + 1]):
                if landings[way] not in came_from:
                    heapq.heappush(frontier, (surprise + surprises[way], landings[way], state))
    path = [max(pay_at_exit, key=pay_at_exit.__getitem__, default=-1)]
    while path[-1] != -1:
        path.append(came_from[path[-1]])
    return path[-2::-1]


def wrong_arrows(world: GridWorld, exact: Exact, greedy: Bools, policy: Ints) -> Bools:
    """The greedy moves that no optimal policy makes."""
    wrong = ~exact.best_actions | adrift(world, exact, policy)[:, None]
    return np.asarray(greedy & wrong & world.mdp.reachable[:, None])


def adrift(world: GridWorld, exact: Exact, policy: Ints) -> Bools:
    """Where delay is free, a bump into a wall is as good as any move, but never arriving is not."""
    is_free = exact.best_actions.all(axis=1) | (exact.grader.gamma == 1)
    at_stake = is_free & (exact.aim.values > 0) & (world.grid.step_reward == 0)
    return np.asarray(at_stake & ~_can_finish(world.mdp, policy) if at_stake.any() else at_stake)


def _can_finish(mdp: MDP, policy: Ints) -> Bools:
    """The states from which `policy` has some chance of ending the episode."""
    pair = np.repeat(np.arange(mdp.allowed.size), np.diff(mdp.offsets))
    state, action = np.divmod(pair, mdp.n_actions)
    taken = policy[state] == action
    state, landing, ends = state[taken], mdp.next_state[taken], mdp.terminated[taken]
    finishes = np.zeros(mdp.n_states, dtype=bool)
    while not finishes[found := state[ends | finishes[landing]]].all():
        finishes[found] = True
    return finishes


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
    return Answer(Exact(grader, aim, grader.optimal_actions(aim), way, compared), notice)


def _blocked(world: GridWorld) -> str | None:
    mdp, grid = world
    # An episode also ends where nothing more can happen, so `terminated` does not show an exit.
    state = np.repeat(np.arange(mdp.n_states), np.diff(mdp.offsets[:: mdp.n_actions]))
    landings = mdp.next_state[mdp.reachable[state]]
    if (grid.cells[landings] == START).all():
        return "There is no way from the start to any other cell."
    if GOAL in grid.cells:
        return None if GOAL in grid.cells[landings] else "There is no way from the start to a goal."
    return None if grid.exits[landings].any() else "There is no way from the start to an exit."
