"""Evaluation episodes: a policy played in a live problem, each episode from a seed of its own."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import count
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.compiling import work_clock
from tabq.evaluation.abreast import Steps, abreast
from tabq.evaluation.intervals import (
    ENOUGH,
    Interval,
    are_alike,
    has_heavy_tail,
    is_lopsided,
    mean_interval,
)
from tabq.evaluation.policy import Follower
from tabq.evaluation.waves import FADED, Actor, Fading, FirstSteps, Together, wave
from tabq.exact.grading import Grade
from tabq.learning.tabular.learner import NONE
from tabq.problems.problem import Chooser, Problem, takes_no_time
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.generative import Generative
from tabq.problems.simulators.timing import DURATION
from tabq.progress import time_left
from tabq.randomness import derived_seed

STEP_BUDGET, LOPSIDED_BUDGET = 100_000, 500_000
FEWEST_EPISODES, MOST_EPISODES = 30, 50_000
# Many at a time, a wave of episodes costs little more for being this wide, and so many times as
# many episodes may be played.
NARROWEST_WAVE, MORE_EPISODES = 1024, 10
LONGEST_EPISODE = 5000  # unless the time limit is longer
MOST_BRIEF_STEPS = 50_000  # of an episode whose steps take too little time to fade in fewer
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


# What is kept of an episode. Its time is its steps, unless they have durations. The rest are sums
# of its rewards, each with weights of its own. The rate, which is for each unit of that time, is
# that of one which never ended, once it had settled. Its batches' rates follow.
TIME, ENDED, VALUE, RETURN, RATE = range(5)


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
    _abreast: Iterator[Steps] = field(default_factory=lambda: iter(()))
    _played: list[Floats] = field(default_factory=list)
    _measured: list[tuple[int, dict[str, Floats]]] = field(default_factory=list)  # by first episode
    _trail: list[tuple[int, int, int, int, float, bool]] = field(default_factory=list)

    def __len__(self) -> int:
        return self._count

    @property
    def values(self) -> Floats:
        return self._episodes[:, RATE if self.live.average else VALUE]

    @property
    def measures(self) -> dict[str, Interval]:
        amounts = defaultdict[str, Floats](lambda: np.zeros(len(self)))
        amounts |= {name: np.zeros(len(self)) for name in self.live.measure_names}
        for first, named in self._measured:
            for name, sums in named.items():
                amounts[name][first : first + len(sums)] = sums
        is_settled, found = self.is_settled, {}
        for name, own in sorted(amounts.items()):
            is_sure = is_settled and not has_heavy_tail(own - np.median(own))
            found[name] = mean_interval(own) if is_sure else Interval(float(own.mean()))
        return found

    @property
    def totals(self) -> Floats | None:
        """What each episode earned with no discount, if they all end or have a time limit."""
        have_ends = self.live.time_limit or self._episodes[:, ENDED].all()
        return self._episodes[:, RETURN] if have_ends and not self.live.average else None

    @property
    def trail(self) -> NDArray[np.void]:
        """The first steps, as TRAIL records."""
        return np.array(self._trail, TRAIL)

    @property
    def cut_short(self) -> int:
        """How many were stopped while later rewards still counted."""
        times = self._episodes[self._episodes[:, ENDED] == 0, TIME]
        return 0 if self.live.average else int((self.gamma**times >= FADED).sum())

    @property
    def left_out(self) -> float:
        """How much later rewards might have added to a value, if they went on much as before."""
        times = self._episodes[self._episodes[:, ENDED] == 0, TIME]
        weight = 0 if self.live.average else (self.gamma**times).max(initial=0)
        return np.inf if weight == 1 else float(np.abs(self.values).max() * weight / (1 - weight))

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

    def _add(
        self, episodes: Floats, named: dict[str, Floats], weights: Floats, effort: float
    ) -> None:
        times = named.pop(DURATION, weights.sum(axis=0, keepdims=True))[:, 2:]
        if len(weights) >= LONGEST_EPISODE:
            is_going = (episodes[:, ENDED] == 0) & (self.gamma ** episodes[:, TIME] >= FADED)
            if (is_going & (times[:, 0] == 0)).any():
                raise takes_no_time(f"In {self.live.name}, an episode has come to")
        for sums in (episodes[:, VALUE:], *named.values()):
            sums[:, 2:] = _rates(sums[:, 2:], times, self.live.has_durations)
        if named:
            column = (RATE if self.live.average else VALUE) - VALUE
            self._measured.append((len(self), {name: it[:, column] for name, it in named.items()}))
        self._played.append(episodes)
        self._count, self.effort = self._count + len(episodes), self.effort + effort

    def _play_alone(self, limit: int, cap: int) -> None:
        rewards, measured, times, has_ended = self._next(limit, cap)
        weights = _weights(len(rewards), self.gamma, limit, self.live.average)
        named = {name: np.zeros(len(rewards)) for step in measured.values() for name in step}
        for age, step in measured.items():
            for name, amount in step.items():
                named[name][age] = amount
        if self.live.has_durations:
            named[DURATION] = np.array(times)
            weights = np.c_[self.gamma ** np.cumsum([0, *times[:-1]]), weights[:, 1:]]
        sums = (weights * np.array(rewards)[:, None]).sum(axis=0)
        named = {name: amounts[np.newaxis] @ weights for name, amounts in named.items()}
        self._add(np.array([[sum(times), has_ended, *sums]]), named, weights, len(rewards))

    def _next(self, limit: int, cap: int) -> Steps:
        may_go_abreast = self.adds_returns and not (self.keeps_trail or len(self))
        if may_go_abreast and isinstance(self.choose, Follower):
            seeds, steps = map(self._seed_of, count()), _length(self.gamma, limit, cap)
            self._abreast = abreast(self.choose, seeds, steps)
        return next(self._abreast, None) or self._steps(limit, cap)

    def _seed_of(self, episode: int) -> int:
        return derived_seed(self.seed, f"estimate {episode}")

    def _steps(self, limit: int, cap: int) -> Steps:
        world, is_kept = self.live.world(), self.keeps_trail and self.effort < STEP_BUDGET
        observation, mask = world.reset(self._seed_of(len(self)))
        row = self._row(observation) if is_kept else NONE
        rewards, measured, times = [], {}, []
        weight, fewest = 1.0, limit if self.adds_returns else 0
        for age in range(cap):
            action = self.choose(observation, mask)
            try:
                observation, reward, has_ended, is_cut, mask = world.step(action)
            except Exception:
                if age < limit:
                    raise
                break  # past its time limit, the environment was not built to go on
            rewards.append(reward)
            times.append(world.last_duration)
            if measures := world.last_measures:
                measured[age] = measures
            if is_kept:
                before, row = row, NONE if has_ended else self._row(observation)
                self._trail.append((age, before, action, row, reward, has_ended))
            weight *= self.gamma ** times[-1]
            if has_ended or is_cut or (age + 1 >= fewest and weight < FADED):
                return rewards, measured, times, has_ended
        return rewards, measured, times, False

    def _row(self, observation: Any) -> int:
        return NONE if (row := self.live.find_state(observation)) is None else row


def play(
    field: Sequence[Rollouts],
    goal: float = 0,
    cap: int = 2**62,
    most: int = 2**62,
    together: Together | None = None,
) -> None:
    """Rivals that are level each play one more episode, or a wave of them that takes their `effort`
    toward `goal` and their number to `most` at most.

    Call it `without_time_limit`: a time limit is not part of the value, just as it is not when the
    value is exact.
    """
    first, live = field[0], field[0].live
    limit = live.time_limit or LONGEST_EPISODE
    fading = Fading(first.gamma, limit * first.adds_returns) if live.has_durations else None
    cap = min(cap, max(limit, MOST_BRIEF_STEPS if fading and first.gamma < 1 else LONGEST_EPISODE))
    if not first.copies:
        for each in field:
            each._play_alone(limit, cap)
        return
    gamma = 1.0 if fading else first.gamma
    weights = _weights(_length(gamma, limit * first.adds_returns, cap), gamma, limit, live.average)
    wanted = (goal - first.effort) * len(first) / (first.effort or 1)
    width = int(min(max(wanted, NARROWEST_WAVE / len(field), FEWEST_EPISODES), most - len(first)))
    rooms = [each.keeps_trail * (each.budget - len(each._trail)) for each in field]
    trails = [FirstSteps(live, room) if room > 0 else None for room in rooms]
    actors = [(cast(Actor, each.choose), trail) for each, trail in zip(field, trails, strict=True)]
    numbers = range(len(first), len(first) + width)
    world = Generative(live, first.copies)
    played, named, effort = wave(world, first.seed, numbers, actors, weights, together, fading)
    for place, (each, trail) in enumerate(zip(field, trails, strict=True)):
        own = {name: sums[place] for name, sums in named.items()}
        each._add(played[place], own, weights, effort / len(field))
        each._trail += trail.records() if trail else []


def _rates(sums: Floats, times: Floats, are_random: bool) -> Floats:
    """Of each episode's settled part, and then of any batches of it. A ratio of random sums is
    biased, and the jackknife (Quenouille, 1956) takes that out."""
    rates = sums / np.where(times, times, np.nan)
    if are_random and sums.shape[1] > 1:
        rest = times[:, :1] - times[:, 1:]
        others = ((sums[:, :1] - sums[:, 1:]) / np.where(rest > 0, rest, np.nan)).mean(axis=1)
        rates[:, 0] += np.nan_to_num((BATCHES - 1) * (rates[:, 0] - others))
    return rates


def _length(gamma: float, fewest: int, cap: int) -> int:
    """Of an episode that does not end: until the discount has faded, but within these bounds."""
    return min(cap, max(int((_discounts(cap, gamma) >= FADED).sum()), fewest))


def _discounts(steps: int, gamma: float) -> Floats:
    return np.concatenate([[1.0], np.full(steps - 1, gamma)]).cumprod()


@lru_cache(maxsize=64)
def _weights(steps: int, gamma: float, limit: int, has_batches: bool) -> Floats:
    """For each step of an episode, its reward's weight in each sum from VALUE on."""
    ages, discounts = np.arange(steps), _discounts(steps, gamma)
    weights = np.zeros((steps, 3 + BATCHES * has_batches))
    weights[:, 0], weights[:, 1] = discounts * (discounts >= FADED), ages < limit
    settled = ages[min(steps, max(limit, LONGEST_EPISODE)) // 5 :]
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
