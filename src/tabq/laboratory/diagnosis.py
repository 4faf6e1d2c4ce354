"""Whether a learner's policy is optimal and, if it is not, which value is to blame."""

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


class Verdict(NamedTuple):
    cause: str  # "optimal", or a word for what is wrong
    text: str
    pair: tuple[int, int] | None = None  # the state and action to blame, where advice may help


def standing(moment: Moment, exact: Exact) -> tuple[float, float]:
    """Its policy's value, and its regret over the yardstick, which is 0 if it is near-optimal."""
    grader, policy = exact.grader, moment.training.policy
    if grader.epsilon:
        value = grader.exploring_value(policy)
        is_optimal = reached_own_aim(grader, value)
    else:
        value = grader.value(policy)
        is_optimal = grader.relative_regret(value) <= NEAR_OPTIMAL
    if not math.isfinite(value) or adrift(moment.world, exact, policy)[grader.mdp.start > 0].any():
        return value, math.inf
    regret = max(exact.aim.value - value, math.ulp(value))
    return value, 0 if is_optimal else regret / grader.yardstick


def verdict(moment: Moment, exact: Exact) -> Verdict:
    if moment.steps == 0:
        lesson = WORLD_LESSONS.get(moment.setup["problem"])
        if lesson and lesson.settings.items() <= moment.setup.items():
            return Verdict("new", lesson.words)
        return Verdict("new", "It has learned nothing yet.")
    grader, policy = exact.grader, moment.training.policy
    value, shortfall = standing(moment, exact)
    if not shortfall and moment.answer.notice:
        return Verdict("cut off", "While the start is cut off, no policy can do better.")
    if not shortfall:
        best = "the best ε-greedy policy" if grader.epsilon else "optimal"
        nearly = "" if math.isclose(value, exact.aim.value) else f"within {NEAR_OPTIMAL:.1%} of "
        is_timed = grader.mdp.time_limit and not grader.epsilon
        caveat = time_limit_caveat(grader.mdp, grader.grade_policy(policy)) if is_timed else ""
        ending = f" with no time limit. {caveat}" if caveat else "."
        return Verdict("optimal", f"From the start, its policy is {nearly}{best}{ending}")
    is_open = exact.aim.value - value <= exact.aim.error_at(grader.mdp.start)
    is_open |= not grader.epsilon and math.isnan(grader.relative_regret(value))
    if is_open and shortfall < math.inf:
        return Verdict("rounding", "From the start, its regret is within rounding error.")
    cause, fault, pair = _fault(moment, exact, policy)
    if shortfall == math.inf:
        return Verdict(cause, f"Its policy may never finish. {fault}", pair)
    ours, theirs = _told_apart(value, exact.aim.value)
    worth = f"Its policy is worth {ours}, and the best {theirs}"
    if (gap := None if grader.epsilon else grader.gap(value)) is not None:
        worth += f": an optimality gap of {percent(gap)}"
        if gap <= NEAR_OPTIMAL:
            worth += f", but that is {percent(shortfall)} of what good choices gain"
    return Verdict(cause, f"{worth}. {fault}", pair)


def conditions(moment: Moment) -> list[Condition]:
    """The conditions for convergence, as they apply to this world since it last changed."""
    training, mdp = moment.training, moment.world.mdp
    coverage, step_size, exploration = diagnosis.conditions(training, mdp.reachable)
    if moment.changed_at:
        tries = moment.tries[mdp.reachable]
        rare = int((tries < RARELY).sum())
        detail = f"{rare:,} of {tries.size:,} pairs have been tried under {RARELY} times"
        coverage = coverage._replace(met=not rare, detail=f"{detail}{_since(moment)}.")
    if not has_noise(moment) and schedule_of(training.settings.alpha).limit > 0:
        detail = "Each move always has the same outcome, so alpha need not decay."
        step_size = step_size._replace(met=True, detail=detail)
    return [coverage, step_size._replace(name="Noise averages out"), exploration]


def has_noise(moment: Moment) -> bool:
    """A rule that samples its next move has targets that vary even in a world with no chance."""
    settings = moment.training.settings
    samples = settings.rule.on_policy and settings.algorithm != "expected-sarsa"
    return bool(samples or np.diff(moment.world.mdp.offsets).max() > 1)


def _fault(moment: Moment, exact: Exact, policy: Ints) -> Verdict:
    """The pair whose value misleads the policy most, and what is so of it.

    Regret is at most the sum of Bellman errors on the best policy's way, less those on ours.
    """
    (mdp, grid), q = moment.world, moment.training.learner.q
    gamma, epsilon = exact.grader.gamma, exact.grader.epsilon
    values = (1 - epsilon) * q.max(axis=1) + epsilon * q.mean(axis=1)
    targets = mdp.outcome_rewards.mean + gamma * ~mdp.terminated * values[mdp.next_state]
    bellman_errors = mdp.sum_by_pair(mdp.probability * targets) - q
    errors = np.where(exact.compared, q - exact.aim.q, 0)
    best, own = (_occupancy(mdp, p, gamma, epsilon) for p in (exact.aim.policy, policy))
    misleads = np.where(moment.training.visits, (best - own) * errors < 0, best > own)
    ranking = [(best - own) * bellman_errors, misleads, exact.compared]
    pair = state, action = divmod(int(np.lexsort([*map(np.ravel, ranking)])[-1]), mdp.n_actions)

    move, tries = f"going {grid.moves[action]} from cell {state}", int(moment.tries[pair])
    if mdp.time_limit and not tries and not _within(mdp, mdp.time_limit - 1)[state]:
        limit = f"the time limit is {mdp.time_limit:,}"
        return Verdict("time limit", f"No episode lasts long enough to try {move}: {limit}.", pair)
    if not tries:
        return Verdict("untried", f"It has not tried {move}{_since(moment)}.", pair)
    off = f"{abs(errors[pair]):.3g} too {'high' if errors[pair] > 0 else 'low'}"
    after = "one try" if tries == 1 else f"{tries:,} tries"
    return Verdict("value", f"Q for {move} is {off}, after {after}{_since(moment)}.", pair)


def _occupancy(mdp: MDP, policy: Ints, gamma: float, epsilon: float) -> Floats:
    """How often each pair is taken in an episode, discounted. A little, even at gamma 1."""
    chances = epsilon_greedy(mdp, policy, epsilon)
    moves = matrix_of(chain_of(mdp, chances, np.arange(mdp.n_states), mdp.expected_reward))
    return solve_linear(min(gamma, 0.999) * moves.T, mdp.start)[:, None] * chances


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
