"""The exact answer for a world, and how a table compares with it."""

import heapq
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.chains import chain_of
from tabq.exact.grading import Grader
from tabq.exact.large_chains import leading_to, matrix_of
from tabq.exact.optimum import Optimum
from tabq.laboratory.worlds import GridWorld, world_of
from tabq.problems.maps import GOAL, START


class Exact(NamedTuple):
    grader: Grader
    aim: Optimum  # Q*, or the best epsilon-greedy policy's table for an on-policy learner
    best_actions: Bools
    route: list[int]
    compared: Bools  # the pairs that can be reached and have a finite value


class Answer(NamedTuple):
    exact: Exact | None
    notice: str | None  # why there is none, or what is odd about it

    def distance(self, q: Floats) -> tuple[float, float] | None:
        """The largest error in a table, and the mean."""
        if self.exact is None or not self.exact.compared.any():
            return None
        errors = np.abs(q[self.exact.compared] - self.exact.aim.q[self.exact.compared])
        return float(errors.max()), float(errors.mean())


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


def adrift(world: GridWorld, exact: Exact, policy: Ints) -> Bools:
    """Where delay is free, a bump into a wall is as good as any move, but never arriving is not."""
    is_free = exact.best_actions.all(axis=1) | (exact.grader.gamma == 1)
    at_stake = is_free & (exact.aim.values > 0) & (world.grid.step_reward == 0)
    if not at_stake.any():
        return np.asarray(at_stake)
    chain = chain_of(world.mdp, policy, np.arange(len(policy)), world.mdp.expected_reward)
    return np.asarray(at_stake & ~leading_to(chain.ending > 0, matrix_of(chain)))


@lru_cache(maxsize=64)
def answer_for(problem: str, gamma: float, epsilon: float) -> Answer:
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
    landings = mdp.next_state[np.repeat(mdp.reachable, np.diff(mdp.offsets[:: mdp.n_actions]))]
    if (grid.cells[landings] == START).all():
        return "There is no way from the start to any other cell."
    if GOAL in grid.cells:
        return None if GOAL in grid.cells[landings] else "There is no way from the start to a goal."
    return None if grid.exits[landings].any() else "There is no way from the start to an exit."
