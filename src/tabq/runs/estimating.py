"""The value of a policy in a live environment, estimated from fresh episodes."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import work_clock
from tabq.exact.grading import Grade
from tabq.learning.learner import NONE
from tabq.problems.growing import saved_form
from tabq.problems.problem import Chooser, Problem, Transition, rollout
from tabq.randomness import derived_seed
from tabq.runs.intervals import ENOUGH, Interval, are_alike, is_lopsided, mean_interval
from tabq.runs.progress import time_left
from tabq.runs.result import masked_choice

STEP_BUDGET, LOPSIDED_BUDGET = 100_000, 500_000
FEWEST_EPISODES, MOST_EPISODES = 30, 50_000
LONGEST_EPISODE = 5000  # unless the time limit is longer
SMALL_BOUND = 0.01  # as a share of the yardstick
FADED = 1e-5  # an episode is left once the discount has shrunk the rest of it this far


# One step of a fresh episode. A state that has no row in the table is NONE.
TRAIL = np.dtype(
    [
        *((name, np.int64) for name in ("age", "state", "action", "next_state")),
        ("reward", np.float64),
        ("ended", np.bool_),
    ]
)


class Lead(NamedTuple):
    """How a policy stands against a rival."""

    rival: float  # the rival's value
    gain: Interval  # what the policy earns beyond it
    verdict: str  # on the policy: better, worse, same or unclear


class Estimate(NamedTuple):
    grade: Grade
    episodes: int
    cut_short: int  # episodes that were stopped while later rewards still counted
    leads: Mapping[str, Lead] = MappingProxyType({})  # over "random" and "best_fixed"
    no_bound: str = ""  # why a run's counts give no `regret_high`

    @property
    def bound_share(self) -> float | None:
        """`regret_high` as a share of the yardstick."""
        grade = self.grade
        return None if grade.regret_high is None else grade.regret_high / (grade.yardstick or 1)

    @property
    def on_no_bound(self) -> str:
        return f"There is no bound on the regret, because {self.no_bound}."

    def packed(self) -> dict[str, Any]:
        return self._asdict() | {"grade": asdict(self.grade), "leads": dict(self.leads)}

    @staticmethod
    def unpacked(saved: Mapping[str, Any]) -> "Estimate":
        grade = Grade(**saved["grade"])
        grade = replace(grade, best_fixed_action=saved_form(grade.best_fixed_action))
        leads = {
            name: Lead(float(rival), Interval(*map(float, gain)), str(verdict))
            for name, (rival, gain, verdict) in saved.get("leads", {}).items()
        }
        counts = int(saved["episodes"]), int(saved["cut_short"])
        return Estimate(grade, *counts, leads, str(saved.get("no_bound", "")))

    @property
    def caveat(self) -> str:
        """What so many episodes cannot show."""
        rare = f"a loss that comes once in {self.episodes:,} episodes"
        if self.grade.low is None:
            return f"They all earned the same, but so few can miss {rare}. So there is no interval."
        return f"The interval cannot allow for what they never showed, such as {rare}."


class _Episode(NamedTuple):
    value: float
    episode_return: float
    steps: int
    cut_short: bool
    reward_per_step: float = np.nan  # of one that never ended, once it had settled


@dataclass
class Plays:
    """Fresh episodes of one policy. Each has a seed of its own, which a rival's shares."""

    live: Problem
    choose: Chooser
    gamma: float
    seed: int
    keeps_trail: bool = False
    adds_returns: bool = True  # or else an episode is left once its value is known
    budget: int = STEP_BUDGET
    steps: int = 0
    _episodes: list[_Episode] = field(default_factory=list)
    _trail: list[tuple[Any, ...]] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self._episodes)

    @property
    def values(self) -> Floats:
        return np.array([episode.value for episode in self._episodes])

    @property
    def trail(self) -> Any:
        """The first steps, as TRAIL records."""
        return np.array(self._trail, TRAIL)

    @property
    def estimate(self) -> Estimate:
        values, returns, _, cut_short, rates = np.array(self._episodes, dtype=float).T
        value, low, high = interval = mean_interval(values)
        grade = Grade(value, False, float(returns.mean()))
        if (self.live.average or not self.live.time_limit) and np.isfinite(rates).all():  # no end
            grade = replace(grade, episode_return=np.nan, reward_per_step=float(rates.mean()))
        if interval.is_bounded:
            grade = replace(grade, low=low, high=high)
        return Estimate(grade, len(self), int(cut_short.sum()))

    def rival(self, choose: Chooser, seed: int | None = None, keeps_trail: bool = False) -> "Plays":
        seed = self.seed if seed is None else seed
        return Plays(self.live, choose, self.gamma, seed, keeps_trail, adds_returns=False)

    def until_enough(
        self, effort: int = STEP_BUDGET, say: Callable[[str], None] = lambda _: None
    ) -> "Plays":
        """Spends about `effort` steps, within bounds, so that a short run is not slow to grade."""
        self.budget = budget = min(max(effort, STEP_BUDGET // 5), STEP_BUDGET)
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
        cap = int(min(cap, max(limit, LONGEST_EPISODE)))
        seed = derived_seed(self.seed, f"estimate {len(self)}")
        is_kept = self.keeps_trail and self.steps < STEP_BUDGET
        played = (
            self._noted(seed, cap)
            if is_kept
            else rollout(self.live.world(), self.choose, seed, cap)
        )
        episode = _added_up(played, self.gamma, limit, limit if self.adds_returns else 0)
        if self.live.average:
            episode = episode._replace(value=episode.reward_per_step, cut_short=False)
        self._episodes.append(episode)
        self.steps += episode.steps
        return episode.steps

    def _noted(self, seed: int, cap: int) -> Iterator[Transition]:
        rows: list[int] = []

        def row_of(observation: Any) -> int:
            return NONE if (row := self.live.find_state(observation)) is None else row

        def choose(observation: Any, mask: Bools | None) -> int:
            if not rows:  # now, before a step can change the observation in place
                rows.append(row_of(observation))
            return self.choose(observation, mask)

        for age, step in enumerate(rollout(self.live.world(), choose, seed, cap)):
            rows.append(NONE if step.terminated else row_of(step.next_observation))
            self._trail.append((age, rows[-2], step.action, rows[-1], step.reward, step.terminated))
            yield step


def estimate(
    live: Problem,
    choose: Chooser,
    gamma: float,
    seed: int,
    effort: int = STEP_BUDGET,
    say: Callable[[str], None] = lambda _: None,
) -> Estimate:
    return Plays(live, choose, gamma, seed).until_enough(effort, say).estimate


def _raised(budget: int, values: Floats, steps: int) -> int:
    """A larger budget if these episodes are too few or too lopsided for an interval, or else 0."""
    if len(values) >= MOST_EPISODES:
        return 0
    if are_alike(values) and STEP_BUDGET * len(values) < ENOUGH * steps:
        return 0  # enough of them are out of reach, so there would still be no interval
    most = LOPSIDED_BUDGET if is_lopsided(values) else STEP_BUDGET if len(values) < ENOUGH else 0
    return min(2 * budget, most) if budget < most else 0


def table_chooser(live: Problem, q: Floats, policy: Ints) -> Chooser:
    preferred = policy.tolist()

    def choose(observation: Any, mask: Bools | None) -> int:
        if (state := live.find_state(observation)) is None:
            return 0 if mask is None else int(mask.argmax())
        return masked_choice(q[state], preferred[state], mask)

    return choose


def _added_up(played: Iterator[Transition], gamma: float, limit: int, fewest: int) -> _Episode:
    """It is left after `fewest` steps, if what remains has faded by then."""
    value, episode_return, weight, rewards = 0.0, 0.0, 1.0, []
    try:
        for steps, step in enumerate(played, 1):
            rewards.append(step.reward)
            value += weight * step.reward if weight >= FADED else 0
            weight *= gamma
            episode_return += step.reward if steps <= limit else 0
            if step.terminated:
                return _Episode(value, episode_return, steps, False)
            if steps >= fewest and weight < FADED:
                break
    except Exception:
        if len(rewards) < limit:  # past it, the environment was not built to go on
            raise
    rate = float(np.mean(rewards[len(rewards) // 5 :]))  # the first fifth is for settling
    return _Episode(value, episode_return, len(rewards), weight >= FADED, rate)
