"""Evaluation episodes: a policy played in a live problem, each episode from a seed of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, cast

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
from tabq.evaluation.waves import Actor, FirstSteps, wave
from tabq.exact.grading import Grade
from tabq.learning.tabular.learner import NONE
from tabq.problems.problem import Chooser, Problem
from tabq.problems.simulators.copies import Copies
from tabq.progress import time_left
from tabq.randomness import derived_seed

STEP_BUDGET, LOPSIDED_BUDGET = 100_000, 500_000
FEWEST_EPISODES, MOST_EPISODES = 30, 50_000
# Many at a time, a wave of episodes costs little more for being this wide, and so many times as
# many episodes may be played.
NARROWEST_WAVE, MORE_EPISODES = 1024, 10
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


# What is kept of an episode. The rest are sums of its rewards, each with weights of its own. The
# reward a step is that of one which never ended, once it had settled. Its batches' means follow.
STEPS, ENDED, VALUE, RETURN, RATE = range(5)


@dataclass
class Rollouts:
    """Of one policy. A rival's episodes share their seeds."""

    live: Problem
    choose: Chooser  # with `copies`, an Actor too
    gamma: float
    seed: int
    keeps_trail: bool = False
    adds_returns: bool = True  # or else an episode is left once its value is known
    budget: int = STEP_BUDGET
    copies: Copies | None = None  # to play many at a time
    effort: float = 0  # in steps that are taken one at a time
    _count: int = 0
    _played: list[Floats] = field(default_factory=list)
    _trail: list[tuple[int, int, int, int, float, bool]] = field(default_factory=list)

    def __len__(self) -> int:
        return self._count

    @property
    def values(self) -> Floats:
        return self._episodes[:, RATE if self.live.average else VALUE]

    @property
    def trail(self) -> NDArray[np.void]:
        """The first steps, as TRAIL records."""
        return np.array(self._trail, TRAIL)

    @property
    def cut_short(self) -> int:
        """How many were stopped while later rewards still counted."""
        steps = self._episodes[self._episodes[:, ENDED] == 0, STEPS]
        return 0 if self.live.average else int((self.gamma**steps >= FADED).sum())

    @property
    def is_settled(self) -> bool:
        means = self._episodes[:, RATE + 1 :]
        if not (means := means[np.isfinite(means).all(axis=1)]).size:
            return True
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
        values, (_, ended, _, returns, rates, *_) = self.values, self._episodes.T
        interval = Interval(float(values.mean())) if self.no_interval else mean_interval(values)
        grade = Grade(interval.value, False, float(returns.mean()))
        if (self.live.average or not self.live.time_limit) and not ended.any():
            grade = replace(grade, episode_return=np.nan, reward_per_step=float(rates.mean()))
        ends = (interval.low, interval.high) if interval.is_bounded else (None, None)
        return replace(grade, low=ends[0], high=ends[1])

    def rival(self, choose: Chooser, seed: int | None = None, trail: bool = False) -> "Rollouts":
        seed = self.seed if seed is None else seed
        return Rollouts(
            self.live, choose, self.gamma, seed, trail, False, self.budget // 8, self.copies
        )

    def until_enough(self, effort: int | None, say: Callable[[str], None]) -> "Rollouts":
        """Spends about `effort` steps, within bounds, so that a short run is not slow to grade."""
        self.budget = budget = min(max(effort or STEP_BUDGET, STEP_BUDGET // 5), STEP_BUDGET)
        began, most = work_clock(), MOST_EPISODES * (MORE_EPISODES if self.copies else 1)
        with self.live.without_time_limit():
            while budget:
                play([self], budget, most=most)
                left = time_left(began, min(self.effort / budget, len(self) / FEWEST_EPISODES))
                say(", ".join(filter(None, [f"grading on episode {len(self):,}", left])))
                if len(self) >= most:
                    break
                if len(self) >= FEWEST_EPISODES and self.effort >= budget:
                    budget = _raised(budget, self.values, self.effort)
        return self

    @property
    def _episodes(self) -> Floats:
        if len(self._played) > 1:
            self._played = [np.concatenate(self._played)]
        return self._played[0]

    def _add(self, episodes: Floats, weights: Floats, effort: float) -> None:
        sizes = weights[:, 2:].sum(axis=0)
        episodes[:, RATE:] /= np.where(sizes, sizes, np.nan)
        self._played.append(episodes)
        self._count, self.effort = self._count + len(episodes), self.effort + effort

    def _rewards(self, limit: int, cap: int) -> tuple[list[float], bool]:
        """Those of one episode, and whether it came to an end."""
        world, is_kept = self.live.world(), self.keeps_trail and self.effort < STEP_BUDGET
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


def play(field: Sequence[Rollouts], goal: float = 0, cap: int = 2**62, most: int = 2**62) -> None:
    """Rivals that are level each play one more episode, or a wave of them that takes their `effort`
    toward `goal` and their number to `most` at most.

    Call it `without_time_limit`: a time limit is not part of the value, just as it is not when the
    value is exact.
    """
    first, live = field[0], field[0].live
    limit = live.time_limit or LONGEST_EPISODE
    cap = min(cap, max(limit, LONGEST_EPISODE))
    if not first.copies:
        for each in field:
            rewards, has_ended = each._rewards(limit, cap)
            weights = _weights(len(rewards), first.gamma, limit, live.average)
            sums = (weights * np.array(rewards)[:, None]).sum(axis=0)
            each._add(np.array([[len(rewards), has_ended, *sums]]), weights, len(rewards))
        return
    faded = int((_discounts(cap, first.gamma) >= FADED).sum())
    steps = min(cap, max(faded, limit * first.adds_returns))
    weights = _weights(steps, first.gamma, limit, live.average)
    wanted = (goal - first.effort) * len(first) / (first.effort or 1)
    count = int(min(max(wanted, NARROWEST_WAVE / len(field), FEWEST_EPISODES), most - len(first)))
    rooms = [each.keeps_trail * (each.budget - len(each._trail)) for each in field]
    trails = [FirstSteps(live, room) if room > 0 else None for room in rooms]
    actors = [(cast(Actor, each.choose), trail) for each, trail in zip(field, trails, strict=True)]
    numbers = range(len(first), len(first) + count)
    played, effort = wave(live, first.copies, first.seed, numbers, actors, weights)
    for each, episodes, trail in zip(field, played, trails, strict=True):
        each._add(episodes, weights, effort / len(field))
        each._trail += trail.records() if trail else []


def _discounts(steps: int, gamma: float) -> Floats:
    return np.concatenate([[1.0], np.full(steps - 1, gamma)]).cumprod()


@lru_cache(maxsize=64)
def _weights(steps: int, gamma: float, limit: int, has_batches: bool) -> Floats:
    """For each step of an episode, its reward's weight in each sum from VALUE on."""
    ages, discounts = np.arange(steps), _discounts(steps, gamma)
    weights = np.zeros((steps, 3 + BATCHES * has_batches))
    weights[:, 0], weights[:, 1] = discounts * (discounts >= FADED), ages < limit
    settled = ages[steps // 5 :]
    parts = [settled, *np.array_split(settled, BATCHES)] if has_batches else [settled]
    for column, part in enumerate(parts, 2):
        weights[part, column] = 1
    return weights


def _raised(budget: int, values: Floats, steps: float) -> int:
    """A larger budget if these episodes are too few or too lopsided for an interval, or else 0."""
    if are_alike(values) and STEP_BUDGET * len(values) < ENOUGH * steps:
        return 0  # enough of them are out of reach, so there would still be no interval
    most = LOPSIDED_BUDGET if is_lopsided(values) else STEP_BUDGET if len(values) < ENOUGH else 0
    return min(2 * budget, most) if budget < most else 0
