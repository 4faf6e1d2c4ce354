"""The value of a policy in a live environment, estimated from fresh episodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.exact.grading import Grade
from tabq.problems.live import LiveEnv
from tabq.randomness import derived_seed
from tabq.runs.result import masked_choice

Chooser = Callable[[Any, Bools | None], int]  # from an observation and its mask, an action's index

STEP_BUDGET = 100_000
FEWEST_EPISODES, MOST_EPISODES = 30, 50_000
LONGEST_EPISODE = 5000  # unless the time limit is longer
FADED = 1e-5  # an episode is left once the discount has shrunk the rest of it this far


class Estimate(NamedTuple):
    grade: Grade
    episodes: int
    cut_short: int  # episodes that were stopped while later rewards still counted


class _Episode(NamedTuple):
    value: float
    episode_return: float
    steps: int
    cut_short: bool


def estimate(
    live: LiveEnv, choose: Chooser, gamma: float, seed: int, effort: int = STEP_BUDGET
) -> Estimate:
    """Spends about `effort` steps, within bounds, so that a short run is not slow to grade."""
    budget = min(max(effort, STEP_BUDGET // 5), STEP_BUDGET)
    limit = live.time_limit or LONGEST_EPISODE
    episodes: list[_Episode] = []
    steps = 0
    # A time limit is not part of the value, just as it is not when the value is exact.
    with live.without_time_limit():
        while len(episodes) < FEWEST_EPISODES or (steps < budget and len(episodes) < MOST_EPISODES):
            first_seed = None if episodes else derived_seed(seed, "estimate")
            episodes.append(
                _play(live, choose, gamma, first_seed, limit, max(limit, LONGEST_EPISODE))
            )
            steps += episodes[-1].steps
    values, returns, _, cut_short = np.array(episodes, dtype=float).T
    value, margin = float(values.mean()), margin_of_error(values)
    grade = Grade(value, False, float(returns.mean()), low=value - margin, high=value + margin)
    return Estimate(grade, len(episodes), int(cut_short.sum()))


def estimate_table(
    live: LiveEnv, q: Floats, policy: Ints, gamma: float, seed: int, effort: int = STEP_BUDGET
) -> Estimate:
    preferred = policy.tolist()

    def choose(observation: Any, mask: Bools | None) -> int:
        state = live.state(observation)
        return masked_choice(q[state], preferred[state], mask)

    return estimate(live, choose, gamma, seed, effort)


def margin_of_error(samples: Floats) -> float:
    """Half the width of Student's 95% interval for the mean."""
    from scipy.special import stdtrit

    if len(samples) < 2:
        return np.nan
    return float(stdtrit(len(samples) - 1, 0.975) * samples.std(ddof=1) / np.sqrt(len(samples)))


def _play(
    live: LiveEnv, choose: Chooser, gamma: float, seed: int | None, limit: int, cap: int
) -> _Episode:
    observation, mask = live.reset(seed)
    value, episode_return, weight = 0.0, 0.0, 1.0
    for steps in range(1, cap + 1):
        try:
            observation, reward, terminated, truncated, mask = live.step(choose(observation, mask))
        except Exception:
            if steps <= limit:
                raise
            break  # the environment was not built to go on past its time limit
        value += weight * reward
        weight *= gamma
        episode_return += reward if steps <= limit else 0
        if terminated or (steps >= limit and weight < FADED):
            return _Episode(value, episode_return, steps, False)
        if truncated:
            break
    return _Episode(value, episode_return, steps, weight >= FADED)
