"""Which condition for convergence a run has not met, and what to change."""

import math
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.evaluation import SMALL_BOUND, Evaluation
from tabq.exact.evaluation import walk
from tabq.exact.grading import NEAR_OPTIMAL, Grade, Grader
from tabq.learning.schedules import schedule_of
from tabq.learning.tabular.live_loop import LiveTraining
from tabq.learning.tabular.loop import Training
from tabq.learning.tabular.own_code import Own

RARELY = 10  # visits
Q_ERROR = 0.01  # of Q*'s range: a table is right when no value is further off,
ALL_BUT_TIED = 0.001  # and no state's action loses more than this
EARLY_STEPS, HARDLY_REPEATING = 5000, 0.7  # by then, too large a share of steps met a new state
LOOSE_BOUND = "For a tighter bound, train for longer, with --resume or a larger --steps."


class Condition(NamedTuple):
    name: str
    met: bool
    detail: str
    advice: str


def conditions(training: Training, reachable: Bools) -> list[Condition]:
    """The three conditions under which the table converges (Watkins and Dayan, 1992)."""
    return [_coverage(training, reachable), _step_size(training), _exploration(training)]


def diagnose(training: Training, grader: Grader | None, grade: Grade) -> list[str]:
    if grade.near_optimal or (grader and reached_own_aim(grader, grade.epsilon_greedy_value)):
        return []
    if grader and grader.best.value == -math.inf:
        return [
            "At gamma 1 every policy loses for ever from the start, so the optimal value is minus "
            "infinity. Give the problem a sure way to end, or use a gamma below 1."
        ]
    if grade.unresolved:
        return [
            "What the choices are worth from the start is lost in rounding. Use a gamma nearer 1 "
            "if the rewards are far away, or take out any huge reward that no choice affects."
        ]
    settings = training.settings
    found = [] if settings.restarts and grader else _missing_rewards(training, grader)
    reachable = grader.mdp.reachable if grader else np.asarray(training.visits.any(axis=1))
    found += [f"{c.detail} {c.advice}" for c in conditions(training, reachable) if not c.met]
    keeps_exploring = (
        settings.epsilon_schedule.limit or schedule_of(settings.temperature or 0).limit
    )
    if grader and keeps_exploring and settings.rule.on_policy:
        found.append(
            "An on-policy rule learns what is best while it explores, which may not be optimal. "
            "To reach the optimum let exploration fade, as it does by default."
        )
    if grader and not found:
        found.append(
            "Every condition for convergence holds, but some action values are still too rough "
            f"to rank. {_longer(training)}."
        )
    if grader and isinstance(settings.algorithm, Own):
        found.append(
            "An update rule of your own may aim at other values than Q*, however long it runs."
        )
    elif grader and not (settings.restarts and settings.replay_counts):
        found.append(
            "If only the policy matters, leave the method and its settings at their defaults. "
            "Q-learning with exploring starts and model-based replay is far more reliable."
        )
    return found


def diagnose_live(training: LiveTraining, evaluation: Evaluation) -> list[str]:
    share = evaluation.bound_share
    if evaluation.has_small_bound:
        return []
    if share is not None and training.settings.replay_counts:
        return [LOOSE_BOUND] if share > 5 * SMALL_BOUND else []
    cautions = training.live.cautions if training.live else []
    if evaluation.regret_low == 0:  # a search found nothing that more steps would mend
        return cautions
    return [*cautions, *(on_repeats(training) or diagnose(training, None, evaluation.grade))]


def on_repeats(training: LiveTraining) -> list[str]:
    states, steps = training.states, training.steps
    if states.layout or steps < EARLY_STEPS or len(states) < HARDLY_REPEATING * steps:
        return []
    return [
        f"States hardly ever repeat: {len(states):,} were met in {steps:,} steps, "
        "and a table learns only by coming back. Group them with --bins or state=, or put a "
        "network in place of the table with --algorithm dqn."
    ]


def table_faults(grader: Grader, q: Floats, policy: Ints) -> list[str]:
    """What keeps the whole table from being right, in the states that can be reached."""
    compared = grader.mdp.reachable[:, np.newaxis] & np.isfinite(grader.best.q)
    truth = grader.best.q[compared]
    if truth.size == 0:
        return []
    # Where all the values are alike, their size stands in for their range.
    spread = max(np.ptp(truth), 1e-3 * np.abs(truth).max()) or grader.yardstick
    faults = []
    if (error := grader.table_error(q)) > Q_ERROR * spread:
        faults.append(f"a Q-value is off by {error:.3g}")
    if wrong := int((grader.losses(policy)[grader.mdp.reachable] > ALL_BUT_TIED * spread).sum()):
        faults.append(f"the action is not the best in {wrong:,} of the states")
    return faults


def reached_own_aim(grader: Grader, exploring_value: float | None) -> bool:
    """Whether an on-policy learner with a lasting epsilon is as good as such a one can be."""
    if exploring_value is None:
        return False
    shortfall = grader.aim.value - exploring_value + grader.aim.error_at(grader.mdp.start)
    return shortfall <= NEAR_OPTIMAL * min(abs(grader.aim.value), grader.yardstick) < math.inf


def _longer(training: Training) -> str:
    return f"Train for longer, such as with --steps 1e{len(str(3 * training.steps))}"


def _could_be_optimistic(training: Training) -> bool:
    """Not with exploring starts or replay, which setting q_init would turn off."""
    return training.settings.q_init != "optimistic" and not training.settings.is_helped


def _missing_rewards(training: Training, grader: Grader | None) -> list[str]:
    record, rewards = training.record, training.task.rewards
    advice = _longer(training)
    if _could_be_optimistic(training):
        advice = "Use --q-init optimistic, which draws the learner to what it has not tried"
    limit = "--time-limit" if record.cap == training.task.time_limit else "--episode-cap"
    advice += f", or allow a longer {limit}."
    if not (record.bin_rewards.any() or record.current["reward"]):
        return [f"No reward was ever seen, so there was nothing to learn from. {advice}"]
    # Many tasks are meant to go on for ever. One whose steps all pay alike is about ending.
    should_end = rewards is None or rewards.lowest == rewards.highest
    if grader:
        should_end = walk(grader.mdp, grader.best.policy).ending_chance() > 0
    if should_end and training.episodes and not record.current["endings"]:
        return [f"No episode reached an end: all were cut at {record.cap:,} steps. {advice}"]
    return []


def _coverage(training: Training, reachable: Bools) -> Condition:
    visits = training.visits[training.allowed & reachable[:, np.newaxis]]
    never, rarely = int((visits == 0).sum()), int(((visits > 0) & (visits < RARELY)).sum())
    detail = f"All {len(visits):,} state-action pairs have been tried at least {RARELY} times."
    if never or rarely:
        counts = {"never tried": never, f"tried under {RARELY} times": rarely}
        parts = (f"{n:,} {'was' if n == 1 else 'were'} {how}" for how, n in counts.items() if n)
        detail = f"Of {len(visits):,} state-action pairs, {' and '.join(parts)}."
    advice = _longer(training)
    if _could_be_optimistic(training):
        advice += ", or use --q-init optimistic"
    return Condition("Every pair is tried", not (never or rarely), detail, advice + ".")


def _step_size(training: Training) -> Condition:
    if isinstance(training.settings.alpha, Own):
        return Condition("The step size decays", True, "Your own step size is not judged.", "")
    alpha = schedule_of(training.settings.alpha)
    if alpha.meets_robbins_monro:
        detail = "The step size decays, and slowly enough."
    elif alpha.limit > 0:
        detail = f"The step size does not decay below {alpha.limit:g}, so noise never averages out."
    elif 0 < alpha.power <= 0.5:
        detail = "The step size decays too slowly to be sure that noise averages out."
    else:
        detail = "The step size decays so fast that learning can stop short."
    advice = "Leave --alpha at its default, which meets the Robbins-Monro conditions."
    return Condition("The step size decays", alpha.meets_robbins_monro, detail, advice)


def _exploration(training: Training) -> Condition:
    advice = training.settings.explorer.fades_out(training.settings)
    name = "Exploration goes on"
    if advice:
        return Condition(name, False, "Exploration dies out, so a wrong value can stay.", advice)
    return Condition(name, True, "Every action keeps a chance of being tried.", advice)
