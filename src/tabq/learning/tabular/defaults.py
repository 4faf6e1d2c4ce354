"""What each setting of a table's run is when nobody sets it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.schedules import parse_schedule
from tabq.learning.tabular.choices import LearnerSettings, chosen
from tabq.learning.tabular.exploration import Softmax
from tabq.learning.tabular.multistep import NStepSarsa
from tabq.learning.tabular.optimism import Optimism
from tabq.learning.tabular.own_code import NextValueRule, Own
from tabq.learning.tabular.parts import Rule, methods_of
from tabq.learning.task import LARGEST_GAMMA, LONGEST_HORIZON, USUAL_HORIZON, Task
from tabq.problems.mdp import LARGEST_REWARD, RewardRange
from tabq.problems.problem import NO_DISCOUNT, answered
from tabq.settings.declaration import real
from tabq.settings.learning import HELPS

DEFAULT_EPSILON = "poly:0.5:30"  # it fades, but so slowly that every action is tried without end
EXPLORING = ("epsilon", "exploration", "temperature", "bonus")
BONUS = 0.07  # of the range of rewards; small, because every step of a plan earns it
# Whoever sets one of these is studying the rule itself, and help would hide what it does.
TEXTBOOK_SETTINGS = ("alpha", *EXPLORING, "q_init", "free_step_gamma")


def settle(task: Task, given: Mapping[str, Any], by_episodes: bool = False) -> LearnerSettings:
    """Check what was given, and choose the rest. A budget `by_episodes` is the textbook's too."""
    asked = chosen(given, knows_rewards=task.rewards is not None)
    helps, notes = _helps(task, asked, given, by_episodes)
    if task.is_live and helps["replay_counts"] and all(given.get(n) is None for n in EXPLORING):
        asked = chosen({**given, "exploration": "optimism"})
    gamma = answered(task.gamma) if asked.gamma is None else asked.gamma
    if task.average and gamma != 1:
        raise TabqError(NO_DISCOUNT)
    if task.is_timed(gamma):
        _require_a_rule_for_durations(asked.rule)
    step_gamma = task.step_gamma(gamma)
    true_horizon = round(1 / (1 - step_gamma), 6) if step_gamma < 1 else math.inf
    horizon, reward_size = _horizon(task, true_horizon), _reward_size(task.rewards)
    defaults: dict[str, Any] = {
        "gamma": gamma,
        "alpha": f"linear:{round(horizon)}",  # it must last until the start has worn off
        "q_init": "optimistic" if task.rewards else 0,
        "episode_cap": _episode_cap(task, horizon),
    }
    if isinstance(asked.explorer, Softmax):
        # Softmax never retries an action that looks far behind, so no one sample may count much.
        defaults["alpha"] = f"visits:0.1:{round(10 * horizon)}"
    if helps["replay_counts"]:
        defaults["alpha"] = "linear:1"  # 1 / n keeps each value the mean of its counted targets
    if helps["restarts"] and not task.is_live:
        defaults["q_init"] = 0  # every pair gets its tries without being made to look good
    for_parts = {
        "epsilon": DEFAULT_EPSILON,
        "temperature": f"steps:{reward_size / 8}:500000",
        "bonus": reward_size,
        "n_steps": 4,
    }
    if isinstance(asked.explorer, Optimism):
        for_parts["bonus"] = BONUS * (_reward_span(task.rewards) or reward_size)
        if task.seems_endless and not task.time_limit:
            # The value is from the start, so the states near it must not be starved of tries.
            defaults["episode_cap"] = max(200, round(2 * horizon))
    defaults |= {name: value for name, value in for_parts.items() if name in asked.owned}

    # At gamma 1 any number on a loop that pays nothing confirms itself. A slight discount on such
    # steps lets it fade.
    if not task.is_total(gamma) and asked.free_step_gamma is not None:
        raise TabqError("free_step_gamma applies only at gamma 1, with no horizon or average.")
    if task.is_total(gamma) and task.has_free_steps and asked.free_step_gamma is None:
        is_needed = asked.alpha is None and not helps["replay_counts"]  # replay has its own
        defaults["free_step_gamma"] = LARGEST_GAMMA if is_needed else 1.0
        if asked.alpha is not None and not helps["replay_counts"]:
            notes.append(
                "Setting alpha gives the textbook's rule, so free_step_gamma is 1, where it "
                f"would be {LARGEST_GAMMA}."
            )

    values = defaults | asked.as_dict()
    values |= {name: is_on or None for name, is_on in helps.items()}  # off is left unsaid
    values["alpha"] = _alpha(values["alpha"], true_horizon if step_gamma < 1 else horizon)
    for name, highest in (("epsilon", 1.0), ("temperature", LARGEST_REWARD)):
        if name in values:
            values[name] = parse_schedule(name, values[name], horizon, highest)[1]
    values["q_init"] = _q_init(values["q_init"], task)
    values["episode_cap"] = min(values["episode_cap"], task.time_limit or math.inf)
    return LearnerSettings(values, notes)


def unaided(given: Mapping[str, Any]) -> dict[str, Any]:
    """For a learner that the user steps: it gets only the help that is asked for by name."""
    if "episodes" in given:
        raise TabqError("episodes is a budget for a run, and no setting of a learner.")
    return dict(given) | {name: False for name in HELPS if given.get(name) is None}


def _helps(
    task: Task, asked: LearnerSettings, given: Mapping[str, Any], by_episodes: bool
) -> tuple[dict[str, bool], list[str]]:
    """Which kinds of help are on, and a note if some other setting turned any off."""
    can_be_helped = asked.algorithm == "q-learning" or isinstance(asked.rule, NextValueRule)
    named = {name: getattr(asked, name) for name in HELPS}
    for name in filter(named.get, HELPS):
        if not (can_be_helped or asked.absent):
            raise TabqError(f"{name} applies only to q-learning, and to a rule that is a function.")
        if name not in task.helps:
            raise TabqError(f"{name} does not apply here: it needs a problem that tabq can steer.")
    # A bin is not the whole state. Counts that take it for one can mislead.
    is_usual = can_be_helped and (task.is_counted or not task.is_live)
    usual = [name for name in task.helps if is_usual and named[name] is None]
    reasons = [name for name in TEXTBOOK_SETTINGS if given.get(name) is not None]
    reasons += ["episodes"] if by_episodes else []
    if isinstance(asked.explorer, Optimism):  # it is made to go with replay
        reasons = [name for name in reasons if name not in EXPLORING]
    helps = {name: bool(named[name] or (name in usual and not reasons)) for name in HELPS}
    if not (usual and reasons):
        return helps, []
    verb = "is" if len(usual) == 1 else "are"
    return helps, [f"Since {reasons[0]} was set, {' and '.join(usual)} {verb} off."]


def optimistic_value(task: Task, gamma: float) -> float:
    """No policy earns more than the best step for ever, or the best ending at once."""
    if (rewards := task.rewards) is None or task.average:  # there the gain carries the optimism
        return 0.0
    if rewards.highest == -math.inf:
        return rewards.highest_final
    if task.horizon:
        steps = min(task.horizon - 1, 1 / (1 - gamma) if gamma < 1 else math.inf)
        return max(rewards.highest, 0) * steps + max(rewards.highest_final, 0)
    if (gamma := task.step_gamma(gamma)) < 1:
        return max(rewards.highest / (1 - gamma), rewards.highest_final)
    # At gamma 1 the range gives no bound, so a long run of the best step stands in for one.
    return max(rewards.highest, 0) * USUAL_HORIZON + max(rewards.highest_final, 0)


def _require_a_rule_for_durations(rule: Rule) -> None:
    if isinstance(rule, NStepSarsa):
        raise TabqError("n-step-sarsa cannot allow for the steps' durations. Use sarsa-lambda.")
    if any("gamma" in method.__code__.co_names for method in methods_of(type(rule)).values()):
        raise TabqError(
            "Your rule reads gamma, but these steps have durations. Use step.discount, which "
            "allows for the time that the step took."
        )


def _reward_size(rewards: RewardRange | None) -> float:
    """The scale for softmax and UCB."""
    return max((abs(reward) for reward in rewards or () if math.isfinite(reward)), default=0) or 1.0


def _reward_span(rewards: RewardRange | None) -> float:
    finite = [reward for reward in rewards or () if math.isfinite(reward)]
    return max(finite, default=0) - min(finite, default=0)


def _horizon(task: Task, discounted: float) -> float:
    """How many steps ahead count: the optimistic start has to wear off over so many."""
    rewards = task.rewards
    # Where each step costs something and there is an end, the costs wear it off without gamma.
    is_hurried = rewards is not None and rewards.highest < 0 and rewards.highest_final > -math.inf
    longest = USUAL_HORIZON if is_hurried or task.average else LONGEST_HORIZON
    return max(10, min(discounted, task.episode_length, task.horizon or longest, longest))


def _episode_cap(task: Task, horizon: float) -> int:
    if task.time_limit:
        return task.time_limit
    if task.rewards and task.rewards.highest_final == -math.inf:
        # Nothing ends, so only a restart brings the learner back to the states near the start.
        return max(1000, round(10 * horizon))
    return max(10_000, 10 * task.n_states)


def _alpha(given: Any, horizon: float) -> float | str | Own:
    if isinstance(given, Own):
        return given
    if callable(given):
        try:
            given(0)
        except ZeroDivisionError:
            raise TabqError(
                "An alpha function gets the number of earlier visits, which starts at 0: "
                "write 1 / (n + 1) for 1 / n."
            ) from None
        return Own.of(given)
    schedule, spelled = parse_schedule("alpha", given, horizon)
    if schedule.start == 0:
        raise TabqError("alpha must be above 0 and at most 1: at 0 nothing is learned.")
    return spelled


def _q_init(given: Any, task: Task) -> float | str | Own:
    if isinstance(given, Own):
        return given if given.value is None else _q_init(given.value, task)
    if isinstance(given, list | tuple) or np.ndim(given):
        return Own.of(_starting_table(given, task))
    word = str(given).strip().lower()
    if word == "optimistic" and task.rewards is None:
        raise TabqError("An optimistic start needs the largest reward: pass max_reward too.")
    if word in ("optimistic", "random"):
        return word
    if word.isalpha() and word not in ("nan", "inf"):
        raise TabqError(f"q_init must be a number, random or optimistic, not {given!r}.")
    return float(real(-LARGEST_REWARD, LARGEST_REWARD)("q_init", given))


def _starting_table(given: Any, task: Task) -> Floats:
    """An earlier run's table will do: its -inf for a forbidden action is never read."""
    shape = (task.n_states, task.n_actions)
    try:
        table = np.array(given, dtype=float, order="C")
    except (TypeError, ValueError):
        raise TabqError("A table for q_init must hold numbers, in rows of equal length.") from None
    if table.shape != shape:
        raise TabqError(f"A table for q_init must have shape {shape}, not {table.shape}.")
    table[table == -np.inf] = np.min(table, initial=0, where=np.isfinite(table))
    for state, action in np.argwhere(~(np.abs(table) <= LARGEST_REWARD))[:1]:
        raise TabqError(f"q_init[{state}, {action}] is {table[state, action]}, which is no use.")
    return table
