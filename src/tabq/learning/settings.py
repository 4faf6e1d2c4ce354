"""What can be set, and what it is when nobody sets it."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from tabq.arrays import Bools
from tabq.errors import TabqError, checked_seed, number, one_of, suggestion, whole_number
from tabq.learning.algorithms import ALGORITHMS, EXPLORERS
from tabq.learning.schedules import Schedule, parse_schedule
from tabq.problems.mdp import DEFAULT_GAMMA, LARGEST_REWARD, MDP, RewardRange

DEFAULT_EPSILON = "poly:0.5:30"
FREE_STEP_GAMMA = 0.999


class Task(NamedTuple):
    """All that a learner is told of a problem. It holds no probability and no value."""

    n_states: int
    n_actions: int
    allowed: Bools | None  # None when every action always is
    rewards: RewardRange | None  # None when unknown
    n_outcomes: int = 16  # room to leave for remembering distinct outcomes
    time_limit: int | None = None
    gamma: float = DEFAULT_GAMMA
    episode_length: float = math.inf  # the longest seen, if every episode is very short

    @staticmethod
    def of(mdp: MDP) -> "Task":
        choices = mdp.allowed.sum(axis=1)
        restricted = ((choices > 0) & (choices < mdp.n_actions)).any()
        allowed = mdp.allowed if restricted else None
        facts = (mdp.reward_range, len(mdp.reward) + 1, mdp.time_limit, mdp.discount(None))
        return Task(mdp.n_states, mdp.n_actions, allowed, *facts)


@dataclass(frozen=True)
class Settings:
    """Every setting in force. One that does not apply is None."""

    algorithm: str
    gamma: float
    alpha: float | str
    exploration: str
    q_init: float | str
    seed: int
    episode_cap: int  # a training episode is cut short here, so that none can run for ever
    epsilon: float | str | None = None
    temperature: float | str | None = None
    bonus: float | None = None
    lam: float | None = None
    n_steps: int | None = None
    planning_steps: int | None = None
    free_step_gamma: float | None = None  # at gamma 1, the discount on a step that pays nothing

    def as_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    @property
    def alpha_schedule(self) -> Schedule:
        return parse_schedule("alpha", self.alpha, 1)[0]

    @property
    def epsilon_schedule(self) -> Schedule:
        return parse_schedule("epsilon", self.epsilon or 0, 1)[0]

    @property
    def temperature_schedule(self) -> Schedule:
        return parse_schedule("temperature", self.temperature or 0, 1, LARGEST_REWARD)[0]

    @property
    def aimed_epsilon(self) -> float:
        """The epsilon that the table allows for: an on-policy rule's lasting one, else 0."""
        return self.epsilon_schedule.limit if ALGORITHMS[self.algorithm].on_policy else 0.0


NAMES = tuple(field.name for field in fields(Settings))
_OWNERS = {
    setting: [name for name, owner in (ALGORITHMS | EXPLORERS).items() if setting in owner.settings]
    for setting in NAMES
}


def applicable(given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, less the settings that belong to some other algorithm or way of exploring."""
    chosen = set(_choices(given))
    return {k: v for k, v in given.items() if not _OWNERS.get(k) or chosen.intersection(_OWNERS[k])}


def settle(task: Task, given: Mapping[str, Any]) -> Settings:
    """Check what was given, and choose the rest."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - NAMES:
        raise TabqError(f"There is no setting called {name!r}.{suggestion(name, NAMES)}")
    if task.rewards is None and not given.keys() & {"exploration", "temperature", "bonus"}:
        given["exploration"] = "epsilon-greedy"  # the others need the size of the rewards
    for name in given.keys() - applicable(given):
        raise TabqError(f"{name} applies only to {' and '.join(_OWNERS[name])}.")

    algorithm, exploration = _choices(given)
    gamma = number("gamma", given.get("gamma", task.gamma), 0, 1)
    true_horizon = round(1 / (1 - gamma), 6) if gamma < 1 else math.inf
    horizon = _horizon(task, true_horizon)
    default_alpha = f"linear:{round(horizon)}"
    if exploration == "softmax":
        # Softmax never retries an action that looks far behind, so no one sample may count much.
        default_alpha = f"visits:0.1:{round(10 * horizon)}"
    alpha, alpha_text = parse_schedule(
        "alpha", given.get("alpha", default_alpha), true_horizon if gamma < 1 else horizon
    )
    if alpha.start == 0:
        raise TabqError("alpha must be above 0 and at most 1: at 0 nothing is learned.")
    reward_size = _reward_size(task.rewards)
    cooling = f"steps:{reward_size / 8}:500000"
    cap = whole_number("episode_cap", given.get("episode_cap", _episode_cap(task, horizon)), 1)
    particular = {
        "epsilon": parse_schedule("epsilon", given.get("epsilon", DEFAULT_EPSILON), horizon)[1],
        "temperature": parse_schedule(
            "temperature", given.get("temperature", cooling), horizon, LARGEST_REWARD
        )[1],
        "bonus": number("bonus", given.get("bonus", reward_size), 0, LARGEST_REWARD),
        "lam": number("lam", given.get("lam", 0.8), 0, 1),
        "n_steps": whole_number("n_steps", given.get("n_steps", 4), 1, 10_000),
        "planning_steps": whole_number("planning_steps", given.get("planning_steps", 10), 0, 10**6),
    }
    return Settings(
        **applicable({"algorithm": algorithm, "exploration": exploration, **particular}),
        gamma=gamma,
        alpha=alpha_text,
        q_init=_q_init(given.get("q_init", "optimistic" if task.rewards else 0), task),
        seed=checked_seed(given.get("seed", 0)),
        episode_cap=min(cap, task.time_limit or cap),
        free_step_gamma=_free_step_gamma(given, gamma, task),
    )


def optimistic_value(rewards: RewardRange, gamma: float) -> float:
    """No policy earns more than the best step for ever, or the best ending at once."""
    if rewards.highest == -math.inf:
        return rewards.highest_final
    if gamma < 1:
        return max(rewards.highest / (1 - gamma), rewards.highest_final)
    # At gamma 1 the range gives no bound, so a long run of the best step stands in for one.
    return max(rewards.highest, 0) * 100 + max(rewards.highest_final, 0)


def has_free_steps(task: Task) -> bool:
    return task.rewards is None or task.rewards.lowest <= 0 <= task.rewards.highest


def _choices(given: Mapping[str, Any]) -> tuple[str, str]:
    """Giving an epsilon, a temperature or a bonus is enough to choose the way of exploring."""
    algorithm = one_of("algorithm", given.get("algorithm") or "q-learning", ALGORITHMS)
    implied = [name for name, way in EXPLORERS.items() if given.get(way.settings[0]) is not None]
    # An on-policy rule pays for its own exploring. A random step off a cliff, however rare, keeps
    # it from the best route; softmax explores only among the actions that look nearly as good.
    default = "softmax" if ALGORITHMS[algorithm].on_policy else "epsilon-greedy"
    exploration = given.get("exploration") or (*implied, default)[0]
    return algorithm, one_of("exploration", exploration, EXPLORERS)


def _reward_size(rewards: RewardRange | None) -> float:
    """The scale for softmax and UCB."""
    return max((abs(reward) for reward in rewards or () if math.isfinite(reward)), default=0) or 1.0


def _horizon(task: Task, discounted: float) -> float:
    """How many steps ahead count: the optimistic start has to wear off over so many."""
    rewards = task.rewards
    # Where each step costs something and there is an end, the costs wear it off without gamma.
    is_hurried = rewards is not None and rewards.highest < 0 and rewards.highest_final > -math.inf
    return max(10, min(discounted, task.episode_length, 100 if is_hurried else 1000))


def _episode_cap(task: Task, horizon: float) -> int:
    if task.time_limit:
        return task.time_limit
    if task.rewards and task.rewards.highest_final == -math.inf:
        # Nothing ends, so only a restart brings the learner back to the states near the start.
        return max(1000, round(10 * horizon))
    return max(10_000, 10 * task.n_states)


def _q_init(given: Any, task: Task) -> float | str:
    word = str(given).strip().lower()
    if word == "optimistic" and task.rewards is None:
        raise TabqError("An optimistic start needs the largest reward: pass max_reward too.")
    if word in ("optimistic", "random"):
        return word
    if word.isalpha() and word not in ("nan", "inf"):
        raise TabqError(f"q_init must be a number, random or optimistic, not {given!r}.")
    return number("q_init", given, -LARGEST_REWARD, LARGEST_REWARD)


def _free_step_gamma(given: Mapping[str, Any], gamma: float, task: Task) -> float | None:
    """At gamma 1 any number on a loop that pays nothing confirms itself, and never fades.

    A slight discount on such steps lets it fade. Whoever sets alpha gets the textbook's rule.
    """
    if "free_step_gamma" in given:
        if gamma < 1:
            raise TabqError("free_step_gamma applies only at gamma 1.")
        return number("free_step_gamma", given["free_step_gamma"], 0, 1)
    if gamma < 1 or not has_free_steps(task):
        return None
    return 1.0 if "alpha" in given else FREE_STEP_GAMMA
