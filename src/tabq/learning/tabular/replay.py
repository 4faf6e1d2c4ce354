"""Replay of counted outcomes: Q-learning on all that has been seen, until the table settles.

One update at a time, noise builds up under the max, and news moves one state for each visit.
Taking the mean target over a pair's counted outcomes cures both, and needs no further sample.
"""

import math

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled, inlined
from tabq.instructions import AHEAD, prefetch, unsigned
from tabq.learning.tabular.experience import Experience, empty_experience, sum_targets
from tabq.learning.tabular.learner import NONE, Learner, gain_in
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.task import LARGEST_GAMMA

# An outcome that n tries have not shown has a chance of about 1 / n (Laplace's rule), and may pay
# the whole range of rewards. That range is this many times the default bonus.
UNSEEN = 15
SETTLED = 1e-9  # of a state's worth: a sweep that changes none by more is the last
FEWEST_TO_LEAP = 20  # sweeps, to measure a rate by


def replay(learner: Learner, work: int, states: Ints | None = None, bonus: float = 0.0) -> None:
    """Sweep `learner.q` until it settles, or about `work` outcomes have been replayed.

    `states` are those to sweep, in order: by default all that were visited. A pair that was tried
    n times gets `bonus * novelty(n)` on top of its reward. An untried one keeps its value.
    """
    n_outcomes, n_pairs = (max(1, int(count)) for count in learner.experience.used)
    if (discounting := learner.discounting).is_total:
        # Any number on a loop that pays nothing confirms itself. A discount on such steps lets it
        # fade, and itself fades as the counts grow.
        tries = int(learner.state_visits.sum()) / n_pairs
        fading = min(discounting.free_step_gamma, max(LARGEST_GAMMA, tries / (tries + 2)))
        learner = learner._replace(discounting=discounting._replace(free_step_gamma=fading))
    states = np.flatnonzero(learner.state_visits) if states is None else states
    sweeps, worths = max(1, work // n_outcomes), np.zeros(len(learner.q))
    if learner.gain is not None:
        sweep_relative, longest = kernel_for(learner, _sweep_relative), _longest_duration(learner)
        sweep_relative(learner, states, worths, sweeps, float(bonus), longest)
        return
    sweep, tables = kernel_for(learner, _sweep), []
    part = sweeps // 8 * 2  # a quarter, and even, so that each part does the same to the table
    for _ in range(3 if part >= FEWEST_TO_LEAP else 0):
        if sweep(learner, states, worths, part, float(bonus)):
            return
        tables.append(learner.q.copy())
    if tables:
        learner.q[:] += _leap(*np.diff(tables, axis=0))
    sweep(learner, states, worths, sweeps - part * len(tables), float(bonus))


def replay_backward(learner: Learner, horizon: int) -> None:
    """For a horizon, where `learner.q` holds a table for each step, from the first to the last.

    What an action does is the same however many steps are left. So every table learns from the
    outcomes counted in all of them, and one sweep from the last step back settles them all.
    """
    n_states, seen = len(learner.q) // horizon, learner.experience
    pooled = empty_experience((n_states, learner.q.shape[1]), int(seen.used[0]) + 1)
    _pool(seen, pooled, len(learner.q) - n_states)
    kernel_for(learner, _sweep_backward)(learner, pooled, np.zeros(len(learner.q) + n_states))


def _longest_duration(learner: Learner) -> float:
    """Of the pairs' means."""
    if not learner.experience.is_timed:
        return 1.0
    seen = learner.experience.outcomes[: learner.experience.used[0]]
    pairs = seen["state"].astype(np.int64) * learner.q.shape[1] + seen["action"]
    shares = seen["count"] * seen["duration"] / learner.visits.ravel()[pairs]
    return float(np.bincount(pairs, shares).max(initial=0)) or 1.0


def _leap(earlier: Floats, later: Floats) -> Floats | float:
    """All the change still to come, if it shrinks at a steady rate (Aitken, 1926).

    With gamma near 1, the table would otherwise creep to its level for millions of sweeps.
    """
    rate = float((earlier * later).sum() / ((earlier * earlier).sum() or 1))
    is_steady = np.abs(later - rate * earlier).max() < (1 - rate) * np.abs(later).max() / 2
    return later * rate / (1 - rate) if is_steady else 0.0


@compiled
def _sweep(learner: Learner, states: Ints, worths: Floats, sweeps: int, bonus: float) -> bool:
    """Back and forth, so that news crosses the table either way. Returns whether it settled."""
    _read_worths(learner, worths)
    for sweep in range(sweeps):
        has_settled = True
        order = states if sweep % 2 else states[::-1]
        for place in range(len(order)):
            state, later = unsigned(order[place]), order[min(place + AHEAD, len(order) - 1)]
            prefetch(learner.q, later)
            prefetch(learner.experience.first, later)
            prefetch(worths, later)
            worth = _replay_row(learner, learner.experience, worths, state, state, bonus)
            has_settled &= abs(worth - worths[state]) <= SETTLED * abs(worth)
            worths[state] = worth
        if has_settled:
            return True
    return False


@compiled
def _sweep_relative(
    learner: Learner, states: Ints, worths: Floats, sweeps: int, bonus: float, longest: float
) -> None:
    """For the average. What all states would rise by goes to the gain instead, as a rise
    for each unit of time. Taking a step for the `longest` keeps that from overshooting.

    Worths move only after each sweep, and only part of the way, or a cycle would never settle.
    """
    assert learner.gain is not None
    _read_worths(learner, worths)
    for _ in range(sweeps if len(states) else 0):
        rise, change, size = 0.0, 0.0, 0.0
        for state in states:
            worth = _replay_row(learner, learner.experience, worths, state, state, bonus)
            rise += (worth - worths[state]) / len(states)
        for state in states:
            step = learner.rule.worth_of(learner, state) - worths[state] - rise
            worths[state] += 0.7 * step
            change, size = max(change, abs(step), abs(rise)), max(size, abs(worths[state]))
        learner.gain[0] += rise / longest
        if change <= SETTLED * size:
            break


@compiled
def _pool(seen: Experience, pooled: Experience, last_table: int) -> None:
    """The last step is left out: it ends the episode, and so hides where the action leads."""
    n_states = len(pooled.first)
    for outcome in seen.outcomes[: seen.used[0]]:
        if outcome["state"] < last_table:
            state, action = int(outcome["state"] % n_states), int(outcome["action"])
            arrival = NONE if outcome["next_state"] == NONE else outcome["next_state"] % n_states
            entry = pooled.outcomes[pooled.entry_for(state, action, arrival)]
            entry["count"] += outcome["count"]
            share = outcome["count"] / entry["count"]
            entry["reward"] += share * (outcome["reward"] - entry["reward"])


@compiled
def _sweep_backward(learner: Learner, pooled: Experience, worths: Floats) -> None:
    n_states = len(pooled.first)
    for row in range(len(learner.q) - 1, -1, -1):
        if learner.best_value(row) > -np.inf:  # else it has no actions
            state = row % n_states
            later = worths[row - state + n_states :]
            worths[row] = _replay_row(learner, pooled, later, row, state, 0.0)


@inlined
def novelty(tries: int) -> float:
    """A mean's error falls as 1 / sqrt(n), and the chance of something unseen as 1 / n."""
    return 1 / math.sqrt(tries) + UNSEEN / tries


@inlined
def _read_worths(learner: Learner, worths: Floats) -> None:
    for row in range(len(worths)):
        if learner.best_value(row) > -np.inf:  # else it has no actions
            worths[row] = learner.rule.worth_of(learner, row)


@inlined
def _replay_row(
    learner: Learner, seen: Experience, worths: Floats, row: int, state: int, bonus: float
) -> float:
    """Set each tried action's value to the mean of its targets, and return the row's worth."""
    gain = gain_in(learner.gain)
    for action in range(len(learner.actions)):
        tries, total, _ = sum_targets(seen, state, action, worths, learner.discounting, 0.0, gain)
        if tries > 0:
            if bonus != 0:
                total += bonus * novelty(tries) * tries
            learner.q[row, action] = total / tries
    return float(learner.rule.worth_of(learner, row))
