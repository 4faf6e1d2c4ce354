"""Evaluation episodes: a policy played in a live problem, each episode from a seed of its own."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.compiling import work_clock
from tabq.evaluation.intervals import (
    ENOUGH,
    Interval,
    are_alike,
    has_heavy_tail,
    is_lopsided,
    mean_interval,
)
from tabq.exact.grading import Grade
from tabq.learning.tabular.learner import NONE
from tabq.problems.problem import Chooser, Problem
from tabq.progress import time_left
from tabq.randomness import derived_seed

STEP_BUDGET, LOPSIDED_BUDGET = 100_000, 500_000
FEWEST_EPISODES, MOST_EPISODES = 30, 50_000
LONGEST_EPISODE = 5000  # unless the time limit is longer
FADED = 1e-5  # an episode is left once the discount has shrunk the rest of it this far
# For the long-run average, an episode's first fifth is left out and the rest is cut into batches.
# If neighbouring batches are this alike (von Neumann's ratio is 2 for independent ones), the
# problem remembers for half as long as that fifth, which was then too short to settle in.
BATCHES, UNSETTLED = 16, 0.7
NOT_SETTLED = "the reward a step had not settled by the end of an episode"
HEAVY_TAIL = "the largest rewards or losses fall off too slowly for a sample to show their mean"

# One step of an episode. A state that has no row in the table is NONE.
TRAIL = np.dtype(
    [
        *((name, np.int64) for name in ("age", "state", "action", "next_state")),
        ("reward", np.float64),
        ("ended", np.bool_),
    ]
)


class _Episode(NamedTuple):
    value: float
    episode_return: float
    steps: int
    cut_short: bool
    reward_per_step: float = np.nan  # of one that never ended, once it had settled


@dataclass
class Rollouts:
    """Of one policy. A rival's episodes share their seeds."""

    live: Problem
    choose: Chooser
    gamma: float
    seed: int
    keeps_trail: bool = False
    adds_returns: bool = True  # or else an episode is left once its value is known
    budget: int = STEP_BUDGET
    steps: int = 0
    _played: list[_Episode] = field(default_factory=list)
    _trail: list[tuple[int, int, int, int, float, bool]] = field(default_factory=list)
    _batch_means: list[list[float]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._played)

    @property
    def values(self) -> Floats:
        return np.array([episode.value for episode in self._played])

    @property
    def trail(self) -> NDArray[np.void]:
        """The first steps, as TRAIL records."""
        return np.array(self._trail, TRAIL)

    @property
    def cut_short(self) -> int:
        """How many were stopped while later rewards still counted."""
        return sum(episode.cut_short for episode in self._played)

    @property
    def is_settled(self) -> bool:
        if not self._batch_means:
            return True
        means = np.array(self._batch_means)
        spread = ((means - means.mean(axis=1, keepdims=True)) ** 2).sum()
        is_rounding = spread <= 1e-12 * (means**2).sum()
        return bool(is_rounding or (np.diff(means) ** 2).sum() >= UNSETTLED * spread)

    @property
    def no_interval(self) -> str:
        """Why no number of these episodes would give one."""
        values = self.values
        is_heavy = has_heavy_tail(values - np.median(values))
        return NOT_SETTLED if not self.is_settled else HEAVY_TAIL if is_heavy else ""

    @property
    def grade(self) -> Grade:
        values, returns, _, _, rates = np.array(self._played, dtype=float).T
        interval = Interval(float(values.mean())) if self.no_interval else mean_interval(values)
        grade = Grade(interval.value, False, float(returns.mean()))
        if (self.live.average or not self.live.time_limit) and np.isfinite(rates).all():  # no end
            grade = replace(grade, episode_return=np.nan, reward_per_step=float(rates.mean()))
        ends = (interval.low, interval.high) if interval.is_bounded else (None, None)
        return replace(grade, low=ends[0], high=ends[1])

    def rival(self, choose: Chooser, seed: int | None = None, trail: bool = False) -> "Rollouts":
        seed = self.seed if seed is None else seed
        return Rollouts(self.live, choose, self.gamma, seed, trail, adds_returns=False)

    def until_enough(self, effort: int | None, say: Callable[[str], None]) -> "Rollouts":
        """Spends about `effort` steps, within bounds, so that a short run is not slow to grade."""
        self.budget = budget = min(max(effort or STEP_BUDGET, STEP_BUDGET // 5), STEP_BUDGET)
        began = work_clock()
        with self.live.without_time_limit():
            while budget:
                self.play()
                left = time_left(began, min(self.steps / budget, len(self) / FEWEST_EPISODES))
                say(", ".join(filter(None, [f"grading on episode {len(self):,}", left])))
                if len(self) >= (FEWEST_EPISODES if self.steps >= budget else MOST_EPISODES):
                    budget = _raised(budget, self.values, self.steps)
        return self

    def play(self, cap: float = math.inf) -> int:
        """One more episode, and its length. Call it `without_time_limit`: a time limit is not part
        of the value, just as it is not when the value is exact."""
        limit = self.live.time_limit or LONGEST_EPISODE
        rewards, has_ended = self._rewards(limit, int(min(cap, max(limit, LONGEST_EPISODE))))
        value, weight = 0.0, 1.0
        for reward in rewards:
            value += weight * reward if weight >= FADED else 0
            weight *= self.gamma
        episode = _Episode(value, sum(rewards[:limit]), len(rewards), False)
        if not has_ended:
            settled = np.array(rewards[len(rewards) // 5 :])
            episode = episode._replace(cut_short=weight >= FADED, reward_per_step=settled.mean())
            if self.live.average:
                episode = episode._replace(value=episode.reward_per_step, cut_short=False)
                if len(settled) >= BATCHES:
                    self._batch_means.append([b.mean() for b in np.array_split(settled, BATCHES)])
        self._played.append(episode)
        self.steps += episode.steps
        return episode.steps

    def _rewards(self, limit: int, cap: int) -> tuple[list[float], bool]:
        """Those of one episode, and whether it came to an end."""
        world, is_kept = self.live.world(), self.keeps_trail and self.steps < STEP_BUDGET
        observation, mask = world.reset(derived_seed(self.seed, f"estimate {len(self)}"))
        row = self._row(observation) if is_kept else NONE
        rewards, weight, fewest = [], 1.0, limit if self.adds_returns else 0
        for age in range(cap):
            action = self.choose(observation, mask)
            try:
                observation, reward, has_ended, is_cut, mask = world.step(action)
            except Exception:
                if age < limit:
                    raise
                break  # past its time limit, the environment was not built to go on
            rewards.append(reward)
            if is_kept:
                before, row = row, NONE if has_ended else self._row(observation)
                self._trail.append((age, before, action, row, reward, has_ended))
            weight *= self.gamma
            if has_ended or is_cut or (age + 1 >= fewest and weight < FADED):
                return rewards, has_ended
        return rewards, False

    def _row(self, observation: Any) -> int:
        return NONE if (row := self.live.find_state(observation)) is None else row


def _raised(budget: int, values: Floats, steps: int) -> int:
    """A larger budget if these episodes are too few or too lopsided for an interval, or else 0."""
    if len(values) >= MOST_EPISODES:
        return 0
    if are_alike(values) and STEP_BUDGET * len(values) < ENOUGH * steps:
        return 0  # enough of them are out of reach, so there would still be no interval
    most = LOPSIDED_BUDGET if is_lopsided(values) else STEP_BUDGET if len(values) < ENOUGH else 0
    return min(2 * budget, most) if budget < most else 0
