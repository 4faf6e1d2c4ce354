"""What a learner is told of a live environment, which declares little."""

from typing import Any

import numpy as np

from tabq.learning.task import Task
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import RewardRange
from tabq.randomness import derived_seed


def live_task(live: Any, rewards: RewardRange | None) -> Task:
    """`live` is a LiveEnv, or what a saved run kept of one."""
    shape = (live.states.room, len(live.actions))
    allowed = np.ones(shape, dtype=bool)
    task = Task(*shape, allowed, rewards, time_limit=live.time_limit, gamma=live.default_discount)
    helps = ("restarts",) * live.can_restart + ("replay_counts",)
    is_counted = not live.states.intervals or getattr(live, "can_learn_many", False)
    task = task._replace(helps=helps, is_live=True, is_counted=is_counted)
    return task._replace(horizon=live.horizon, average=live.average, duration=live.typical_duration)


def probed_task(live: LiveEnv, seed: int) -> Task:
    """An environment does not declare its rewards, so a short random walk looks for them."""
    longest, age = 0, 0
    ongoing: list[float] = []
    final: list[float] = []
    for _, (_, reward, terminated, *_) in live.random_walk(derived_seed(seed, "probe")):
        (final if terminated else ongoing).append(reward)
        age += 1
        longest = max(longest, age)
        age = 0 if terminated else age  # a cut episode would have gone on
    best_final = max(final, default=-np.inf)
    if max(ongoing + final) <= 0:
        # The prize may be out of a random walk's reach. Assuming one keeps the learner looking.
        best_final = -min(ongoing + final) or 1.0
    rewards = RewardRange(min(ongoing, default=np.inf), max(ongoing, default=-np.inf), best_final)
    return live_task(live, rewards)._replace(
        # A learned policy outlasts a random one: this says only that very short games stay short.
        episode_length=longest if longest <= 10 else np.inf,
        seems_endless=not final and len(set(ongoing)) > 3,
    )
