"""Where a learning policy goes. Random play may never get there, or may run far beyond it.

The scout is a small, rough learner. Only the ranges that it saw are kept.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats
from tabq.problems.problem import DEFAULT_GAMMA, World, rollout

Numbers = Callable[[Any], Floats]  # those of an observation

ROUNDS, ROUND_STEPS = 5, 1000
LANDMARKS = 32  # it tells states apart only by the nearest of so many that it has met
EPSILON = 0.05
SWEEPS = 200  # twice the horizon of the discount


class Plan(NamedTuple):
    landmarks: Floats
    spread: Floats  # of each number
    q: Floats  # (landmarks, actions)

    def nearest(self, numbers: Floats) -> Any:
        return (((numbers[..., None, :] - self.landmarks) / self.spread) ** 2).sum(-1).argmin(-1)


def scouted(world: World, n_actions: int, numbers_of: Numbers, walked: Floats) -> Floats:
    """The numbers of the states that it came to visit, as rows, or the rows of the random walk if
    learning leads to much the same places. They do not depend on a run's seed."""
    rng = np.random.default_rng(0)
    rounds = [_play(world, n_actions, numbers_of, None, rng)]
    while len(rounds) <= ROUNDS:
        plan = _learned(rounds[-2:], n_actions, rng)
        rounds.append(_play(world, n_actions, numbers_of, plan, rng))
        if len(rounds) == 2 and _are_alike(walked, rounds[-1][0]):
            return walked
    return np.concatenate([before for before, *_ in rounds[-3:]])


def _are_alike(some: Floats, others: Floats) -> bool:
    """Whether each covers at least half of what the two cover together, in every number."""
    both = np.ptp(np.concatenate([some, others]), axis=0)
    return bool((2 * np.minimum(np.ptp(some, axis=0), np.ptp(others, axis=0)) >= both).all())


def _play(
    world: World, n_actions: int, numbers_of: Numbers, plan: Plan | None, rng: np.random.Generator
) -> list[Any]:
    """Columns of the states, actions, rewards, next states and endings."""
    held = left = 0

    def choose(observation: Any, mask: Bools | None) -> int:
        # An exploring action is held, now and then for long (Dabney, Ostrovski and Barreto, 2021).
        nonlocal held, left
        choices = np.arange(n_actions) if mask is None else mask.nonzero()[0]
        if not left or (mask is not None and not mask[held]):
            if plan and rng.random() > EPSILON:
                return int(choices[plan.q[plan.nearest(numbers_of(observation)), choices].argmax()])
            held, left = int(choices[rng.integers(len(choices))]), min(rng.zipf(2), 100)
        left -= 1
        return held

    steps: list[tuple[Floats, int, float, Floats, bool]] = []
    seed: int | None = int(rng.integers(2**31))
    while len(steps) < ROUND_STEPS:
        for it in rollout(world, choose, seed, ROUND_STEPS):
            before = numbers_of(it.observation)
            after = before if it.terminated else numbers_of(it.next_observation)
            steps.append((before, it.action, it.reward, after, it.terminated))
        seed = None
    return [*map(np.array, zip(*steps, strict=True))]


def _learned(rounds: list[list[Any]], n_actions: int, rng: np.random.Generator) -> Plan:
    """Q-learning on all the steps at once: each pair is set to the mean of its targets."""
    before, actions, rewards, after, ended = map(np.concatenate, zip(*rounds, strict=True))
    spread = np.where(np.ptp(before, axis=0), before.std(axis=0), 1)
    plan = Plan(rng.choice(before, LANDMARKS), spread, np.zeros((LANDMARKS, n_actions)))
    pairs, arrivals = plan.nearest(before) * n_actions + actions, plan.nearest(after)
    counts, discounts = np.bincount(pairs, minlength=plan.q.size), DEFAULT_GAMMA * ~ended
    for _ in range(SWEEPS):
        targets = rewards + discounts * plan.q.max(axis=1)[arrivals]
        means = np.bincount(pairs, targets, plan.q.size) / counts.clip(1)
        plan.q[:] = np.where(counts, means, targets.min()).reshape(plan.q.shape)
    return plan
