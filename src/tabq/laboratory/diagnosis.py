"""Whether a learner's policy is optimal and, if it is not, what holds it back."""

import math
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.exact.chains import chain_of
from tabq.exact.evaluation import epsilon_greedy
from tabq.exact.grading import NEAR_OPTIMAL
from tabq.exact.large_chains import matrix_of, solve_linear
from tabq.laboratory.ground_truth import Exact, adrift
from tabq.laboratory.scene import WORLD_LESSONS
from tabq.laboratory.timeline import Moment
from tabq.learning.schedules import schedule_of
from tabq.problems.mdp import MDP
from tabq.reports.grades import time_limit_caveat
from tabq.reports.report import percent
from tabq.training import diagnosis
from tabq.training.diagnosis import RARELY, Condition, reached_own_aim

NEGLECT = 10  # a move is neglected when it gets this many times less than an even share of steps
TINY_ALPHA = 0.01
_MORE_EXPLORING = {"epsilon-greedy": "epsilon", "softmax": "the temperature", "ucb": "the bonus"}


class Verdict(NamedTuple):
    cause: str  # "optimal", or a word for what is wrong
    text: str


class Culprit(NamedTuple):
    """The pair whose Bellman error costs the policy most."""

    state: int
    action: int
    error: float  # its mean target, less its Q-value
    spread: float  # the standard deviation of its target


def verdict(moment: Moment, exact: Exact, policy: Ints) -> Verdict:
    grader = exact.grader
    if grader.epsilon:
        value, best = grader.exploring_value(policy), "the best that goes on exploring"
        is_optimal = reached_own_aim(grader, value)
    else:
        value, best = grader.value(policy), "optimal"
        is_optimal = grader.relative_regret(value) <= NEAR_OPTIMAL
    is_adrift = adrift(moment.world, exact, policy)[grader.mdp.start > 0].any()
    if is_optimal and not is_adrift:
        nearly = "" if math.isclose(value, exact.aim.value) else f"within {NEAR_OPTIMAL:.1%} of "
        is_timed = grader.mdp.time_limit and not grader.epsilon
        caveat = time_limit_caveat(grader.mdp, grader.grade_policy(policy)) if is_timed else ""
        ending = f" with no time limit. {caveat}" if caveat else "."
        return Verdict("optimal", f"From the start, its policy is {nearly}{best}{ending}")
    if moment.steps == 0:
        lesson = WORLD_LESSONS.get(moment.setup["problem"])
        if lesson and lesson.settings.items() <= moment.setup.items():
            return Verdict("learning", lesson.words)
        return Verdict("learning", "It has learned nothing yet.")
    is_open = exact.aim.value - value <= exact.aim.error_at(grader.mdp.start)
    is_open |= not grader.epsilon and math.isnan(grader.relative_regret(value))
    if is_open and math.isfinite(value) and not is_adrift:
        return Verdict("rounding", "From the start, any gain on its policy is lost in rounding.")
    cause, reason = _cause(moment, _culprit(moment, exact, policy))
    if is_adrift or not math.isfinite(value):
        return Verdict(cause, f"Its policy may never finish. {reason}")
    ours, theirs = _told_apart(value, exact.aim.value)
    worth = f"Its policy is worth {ours}, and the best {theirs}"
    if (gap := None if grader.epsilon else grader.gap(value)) is not None:
        worth += f": a gap of {percent(gap)}"
        if gap <= NEAR_OPTIMAL:
            share = percent(grader.relative_regret(value))
            worth += f", but that is {share} of what good choices gain"
    return Verdict(cause, f"{worth}. {reason}")


def conditions(moment: Moment) -> list[Condition]:
    """The conditions for convergence, as they apply to this world since it last changed."""
    training, mdp = moment.training, moment.world.mdp
    coverage, step_size, exploration = diagnosis.conditions(training, mdp.reachable)
    if moment.changed_at:
        tries = moment.tries[mdp.reachable]
        rare = int((tries < RARELY).sum())
        detail = f"{rare:,} of {tries.size:,} pairs have been tried under {RARELY} times"
        coverage = coverage._replace(met=not rare, detail=f"{detail}{_since(moment)}.")
    is_random = _samples_next_move(moment) or np.diff(mdp.offsets).max() > 1
    if not is_random and schedule_of(training.settings.alpha).limit > 0:
        detail = "Each move always has the same outcome, so alpha need not decay."
        step_size = step_size._replace(met=True, detail=detail)
    return [coverage, step_size._replace(name="Noise averages out"), exploration]


def _cause(moment: Moment, culprit: Culprit) -> tuple[str, str]:
    training, (mdp, grid) = moment.training, moment.world
    settings, pair = training.settings, (culprit.state, culprit.action)
    move = f"going {grid.moves[culprit.action]} from cell {culprit.state}"
    tries, steps = int(moment.tries[pair]), moment.steps - moment.changed_at
    alpha = float(training.learner.alpha.at(training.visits[pair], training.learner.status))
    wrongly = "low" if culprit.error > 0 else "high"

    if abs(culprit.error) <= 1e-9 * np.abs(training.learner.q).max() and settings.gamma == 1:
        return "loop", "At gamma 1 a loop that pays nothing confirms any value. Lower gamma."
    if mdp.time_limit and not tries and not _within(mdp, mdp.time_limit - 1)[culprit.state]:
        return "time limit", (
            f"No episode lasts long enough to try {move}: the time limit is {mdp.time_limit:,}."
        )
    even_share = steps / mdp.allowed[mdp.reachable].size
    if tries * alpha < 5 and even_share >= NEGLECT * (tries + 1):
        times = {0: "not been tried", 1: "been tried once"}.get(tries, f"had {tries:,} tries")
        knob = _MORE_EXPLORING[settings.exploration]
        advice = "Start Q higher." if settings.epsilon == 1 else f"Raise {knob}."
        return "exploration", (
            f"It explores too little: {move} has {times} in {steps:,} steps"
            f"{_since(moment)}. {advice}"
        )
    noise = culprit.spread * math.sqrt(alpha / (2 - alpha))  # in a value that has settled
    on_policy = settings.rule.on_policy
    if tries * alpha >= 5 and abs(culprit.error) <= 6 * noise:  # a rare slip is far out
        is_lasting = schedule_of(settings.alpha).limit > 0
        advice = "Let alpha decay." if is_lasting else "It will average out."
        return "noise", f"Noise at alpha {alpha:.2g} values {move} too {wrongly}. {advice}"
    if tries * alpha >= 5 and on_policy and not settings.aimed_epsilon:
        return "on-policy", "This rule values its own exploring, and that changes what looks best."
    if alpha < TINY_ALPHA:
        return "alpha", f"At alpha {alpha:.2g}, each try barely corrects {move}. Raise alpha."
    return "learning", f"It is still learning: its value for {move} is too {wrongly}."


def _culprit(moment: Moment, exact: Exact, policy: Ints) -> Culprit:
    """Regret is at most the sum of Bellman errors on the best policy's way, less those on ours."""
    mdp, q = moment.world.mdp, moment.training.learner.q
    gamma, epsilon = exact.grader.gamma, exact.grader.epsilon
    values = (1 - epsilon) * q.max(axis=1) + epsilon * q.mean(axis=1)
    squares = values**2
    if _samples_next_move(moment):
        squares = (1 - epsilon) * q.max(axis=1) ** 2 + epsilon * (q**2).mean(axis=1)
    future = gamma * ~mdp.terminated
    targets = mdp.outcome_rewards.mean + future * values[mdp.next_state]
    mean = mdp.sum_by_pair(mdp.probability * targets)
    variation = targets**2 + future**2 * (squares - values**2)[mdp.next_state]
    variance = mdp.sum_by_pair(mdp.probability * variation) - mean**2

    best, own = (_occupancy(mdp, p, gamma, epsilon) for p in (exact.aim.policy, policy))
    blame = np.where(exact.compared, (best - own) * (mean - q), -np.inf)
    pair = divmod(int(blame.argmax()), mdp.n_actions)
    return Culprit(*pair, float(mean[pair] - q[pair]), math.sqrt(max(variance[pair], 0)))


def _occupancy(mdp: MDP, policy: Ints, gamma: float, epsilon: float) -> Floats:
    """How often each pair is taken in an episode, discounted. A little, even at gamma 1."""
    chances = epsilon_greedy(mdp, policy, epsilon)
    moves = matrix_of(chain_of(mdp, chances, np.arange(mdp.n_states), mdp.expected_reward))
    return solve_linear(min(gamma, 0.999) * moves.T, mdp.start)[:, None] * chances


def _samples_next_move(moment: Moment) -> bool:
    """If it does, its targets vary even in a world with no chance in it."""
    settings = moment.training.settings
    return bool(settings.rule.on_policy and settings.algorithm != "expected-sarsa")


def _within(mdp: MDP, steps: int) -> Bools:
    """The states in which some policy can be after at most this many steps."""
    state = np.repeat(np.arange(mdp.n_states), np.diff(mdp.offsets[:: mdp.n_actions]))
    reached = mdp.start > 0
    for _ in range(min(steps, mdp.n_states)):
        reached[mdp.next_state[reached[state] & ~mdp.terminated]] = True
    return np.asarray(reached)


def _since(moment: Moment) -> str:
    return f" since the change at step {moment.changed_at:,}" if moment.changed_at else ""


def _told_apart(first: float, second: float) -> tuple[str, str]:
    digits = next((n for n in range(4, 17) if f"{first:.{n}g}" != f"{second:.{n}g}"), 17)
    return f"{first + 0:.{digits}g}", f"{second + 0:.{digits}g}"
