"""Where a learning policy goes. Random play may never get there, or may run far beyond it.

The scout is a small, rough learner. Only the ranges that it saw are kept.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.problem import DEFAULT_GAMMA, World, rollout

Numbers = Callable[[Any], Floats]  # those of an observation

ROUNDS, ROUND_STEPS = 5, 1000
LANDMARKS = 32  # it tells states apart only by the nearest of so many that it has met
EPSILON = 0.05
STEPS_AHEAD = 200  # twice the horizon of the discount: what it plans for, and its longest episode


class ScoutSteps(NamedTuple):
    """Each has a row for each step."""

    before: Floats
    actions: Ints
    rewards: Floats
    after: Floats
    ended: Bools
    totals: Floats  # the return of the step's episode


class ScoutPolicy(NamedTuple):
    landmarks: Floats
    spread: Floats  # of each number
    q: Floats  # (landmarks, actions)

    def nearest(self, numbers: Floats) -> Any:
        return (((numbers[..., None, :] - self.landmarks) / self.spread) ** 2).sum(-1).argmin(-1)


def scouted(
    world: World, n_actions: int, numbers_of: Numbers, walked: Floats
) -> tuple[list[Floats], Floats]:
    """Each number's usual values, and the rows of all that it met, whatever a run's seed.

    The usual ones are those of the better half of its later episodes, or those of the random walk
    for a number that learning leaves in much the same place.
    """
    rng = np.random.default_rng(0)
    rounds = [_play(world, n_actions, numbers_of, None, rng)]
    while len(rounds) <= ROUNDS:
        policy = _learned(_joined(rounds[-2:]), n_actions, rng)
        rounds.append(_play(world, n_actions, numbers_of, policy, rng))
        if len(rounds) == 2 and _are_alike(walked, rounds[-1].before).all():
            return [*walked.T], _joined(rounds).before
    later = _joined(rounds[2:])
    better = later.before[later.totals >= np.median(later.totals)]
    choices = zip(_are_alike(walked, later.before), walked.T, better.T, strict=True)
    return [old if is_alike else new for is_alike, old, new in choices], _joined(rounds).before


def _joined(rounds: list[ScoutSteps]) -> ScoutSteps:
    return ScoutSteps(*map(np.concatenate, zip(*rounds, strict=True)))


def _are_alike(some: Floats, others: Floats) -> Bools:
    """For each number, whether both cover at least half of what they cover together."""
    both = np.ptp(np.concatenate([some, others]), axis=0)
    return np.asarray(2 * np.minimum(np.ptp(some, axis=0), np.ptp(others, axis=0)) >= both)


def _play(
    world: World,
    n_actions: int,
    numbers_of: Numbers,
    policy: ScoutPolicy | None,
    rng: np.random.Generator,
) -> ScoutSteps:
    held = left = 0

    def choose(observation: Any, mask: Bools | None) -> int:
        # An exploring action is held, now and then for long (Dabney, Ostrovski and Barreto, 2021).
        nonlocal held, left
        choices = np.arange(n_actions) if mask is None else mask.nonzero()[0]
        if not left or (mask is not None and not mask[held]):
            if policy and rng.random() > EPSILON:
                return int(
                    choices[policy.q[policy.nearest(numbers_of(observation)), choices].argmax()]
                )
            held, left = int(choices[rng.integers(len(choices))]), min(rng.zipf(2), 100)
        left -= 1
        return held

    steps: list[tuple[Floats, int, float, Floats, bool, float]] = []
    seed: int | None = int(rng.integers(2**31))
    while len(steps) < ROUND_STEPS:
        episode = []
        for it in rollout(world, choose, seed, STEPS_AHEAD):
            before = numbers_of(it.observation)
            after = before if it.terminated else numbers_of(it.next_observation)
            episode.append((before, it.action, it.reward, after, it.terminated))
        total, seed = sum(step[2] for step in episode), None
        steps += [(*step, total) for step in episode]
    return ScoutSteps(*map(np.array, zip(*steps, strict=True)))


def _learned(steps: ScoutSteps, n_actions: int, rng: np.random.Generator) -> ScoutPolicy:
    """Q-learning on all the steps at once: each pair is set to the mean of its targets."""
    before, actions, rewards, after, ended, _ = steps
    spread = np.where(np.ptp(before, axis=0), before.std(axis=0), 1)
    policy = ScoutPolicy(rng.choice(before, LANDMARKS), spread, np.zeros((LANDMARKS, n_actions)))
    pairs, arrivals = policy.nearest(before) * n_actions + actions, policy.nearest(after)
    counts, discounts = np.bincount(pairs, minlength=policy.q.size), DEFAULT_GAMMA * ~ended
    for _ in range(STEPS_AHEAD):
        targets = rewards + discounts * policy.q.max(axis=1)[arrivals]
        means = np.bincount(pairs, targets, policy.q.size) / counts.clip(1)
        policy.q[:] = np.where(counts, means, targets.min()).reshape(policy.q.shape)
    return policy
