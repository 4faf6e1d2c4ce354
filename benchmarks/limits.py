"""Solving within limits on measures, on models of 100,000 states."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
from hard_problems import open_floor
from measuring import Measured, header, medians, row
from solving import random_problem

import tabq


def well_mixed() -> tabq.MDP:
    moves, reward = random_problem()
    state, action = np.divmod(np.arange(reward.size), reward.shape[1])
    mdp = tabq.MDP.from_arrays(moves, reward.ravel(), s_indices=state, a_indices=action, start=0)
    wear, heat = np.random.default_rng(1).random((2, *reward.shape))
    return replace(mdp, measures={"wear": wear, "heat": heat})


def floor() -> tabq.MDP:
    mdp = open_floor(317).to_mdp()
    wear = np.random.default_rng(1).random((mdp.n_states, 1)) * mdp.allowed
    return replace(mdp, measures={"wear": wear})


def queue(size: int = 100_000) -> tabq.MDP:
    """Faster service costs more."""
    jobs, speed, arrives = (axis.ravel() for axis in np.indices((size, 3, 2)))
    served = np.array([0.35, 0.55, 0.75])[speed]
    return tabq.MDP.from_outcomes(
        size,
        3,
        state=jobs,
        action=speed,
        next_state=np.clip(jobs + 2 * arrives - 1, 0, size - 1),
        probability=np.where(arrives, 1 - served, served),
        reward=-(speed**2),
        measures={"waiting": jobs},
        start=0,
    )


def solving(build, **settings) -> Measured:
    """Its output is the proven error, and the number of states that draw their action."""
    mdp, began = build(), time.process_time()
    solved = tabq.solve(mdp, **settings)
    seconds = time.process_time() - began
    draws = (np.count_nonzero(solved.probabilities, axis=1) > 1).sum()
    return Measured(f"{solved.bound:.1e} {draws}", seconds, 0, seconds)


def main() -> None:
    header("problem", "limits", "CPU time", "proven error", "states that draw")
    for name, build, aim, limits in (
        ("random, gamma 0.99", well_mixed, {"gamma": 0.99}, ["wear<=30"]),
        ("random, average", well_mixed, {"average": True}, ["wear<=0.3", "heat<=0.35"]),
        ("317x317 grid, gamma 0.999", floor, {"gamma": 0.999}, ["wear<=200"]),
        ("queue, average", queue, {"average": True}, ["waiting<=2.5"]),
    ):
        (run,) = medians(partial(solving, build, subject_to=limits, **aim), rounds=3)
        row(name, len(limits), f"{run.cpu:.1f} s", *run.output.split())


if __name__ == "__main__":
    main()
