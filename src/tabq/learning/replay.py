"""Replay of counted outcomes: Q-learning on all that has been seen, until the table settles.

One update at a time, noise builds up under the max, and news moves one state for each visit.
Taking the mean target over a pair's counted outcomes cures both, and needs no further sample.
"""

import math
from typing import Any

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled, inlined
from tabq.instructions import AHEAD, prefetch, unsigned
from tabq.learning.learner import NONE, Learner, discount, less_gain
from tabq.learning.own_code import kernel_for

FREE_STEP_GAMMA = 0.999
UNSEEN = 15  # the weight of what a pair may not have shown yet; see `novelty`
SETTLED = 1e-9  # of a state's worth: a sweep that changes none by more is the last
FEWEST_TO_LEAP = 20  # sweeps, to measure a rate by


def replay(learner: Learner, work: int, states: Ints | None = None, bonus: float = 0.0) -> None:
    """Sweep `learner.q` until it settles, or about `work` outcomes have been replayed.

    `states` are those to sweep, in order: by default all that were visited. A pair that was tried
    n times gets `bonus * novelty(n)` on top of its reward. An untried one keeps its value.
    """
    n_outcomes, n_pairs = (max(1, int(count)) for count in learner.experience.used)
    if learner.is_total:
        # Any number on a loop that pays nothing confirms itself. A discount on such steps lets it
        # fade, and itself fades as the counts grow.
        tries = int(learner.state_visits.sum()) / n_pairs
        fading = max(FREE_STEP_GAMMA, tries / (tries + 2))
        learner = learner._replace(free_step_gamma=min(learner.free_step_gamma, fading))
    states = np.flatnonzero(learner.state_visits) if states is None else states
    sweeps, worths = max(1, work // n_outcomes), np.zeros(len(learner.q))
    if learner.gain is not None:
        kernel_for(learner, _sweep_relative)(learner, states, worths, sweeps, float(bonus))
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
            prefetch(learner.visits, later)
            prefetch(learner.experience.first, later)
            prefetch(worths, later)
            worth = _replay_state(learner, worths, state, bonus)
            has_settled &= abs(worth - worths[state]) <= SETTLED * abs(worth)
            worths[state] = worth
        if has_settled:
            return True
    return False


@compiled
def _sweep_relative(learner: Any, states: Ints, worths: Floats, sweeps: int, bonus: float) -> None:
    """For the average. What all states would rise by goes to the gain instead.

    Worths move only after each sweep, and only part of the way, or a cycle would never settle.
    """
    _read_worths(learner, worths)
    for _ in range(sweeps if len(states) else 0):
        rise, change, size = 0.0, 0.0, 0.0
        for state in states:
            rise += (_replay_state(learner, worths, state, bonus) - worths[state]) / len(states)
        for state in states:
            step = learner.rule.worth_of(learner, state) - worths[state] - rise
            worths[state] += 0.7 * step
            change, size = max(change, abs(step), abs(rise)), max(size, abs(worths[state]))
        learner.gain[0] += rise
        if change <= SETTLED * size:
            break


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
def _replay_state(learner: Learner, worths: Floats, state: int, bonus: float) -> float:
    """Set each tried action's value to the mean of its targets, and return the state's worth."""
    for action in range(len(learner.actions)):
        tries = learner.visits[state, action]
        if tries > 0:
            total = _sum_of_targets(learner, worths, state, action)
            if bonus != 0:
                total += bonus * novelty(tries) * tries
            learner.q[state, action] = total / tries
    return float(learner.rule.worth_of(learner, state))


@inlined
def _sum_of_targets(learner: Learner, worths: Floats, state: int, action: int) -> float:
    total, entry = 0.0, learner.experience.first[state, action]
    while entry != NONE:
        outcome = learner.experience.outcomes[unsigned(entry)]
        target = less_gain(learner.gain, outcome["reward"])
        if outcome["next_state"] != NONE:
            target += discount(learner, target) * worths[unsigned(outcome["next_state"])]
        total += outcome["count"] * target
        entry = outcome["another"]
    return total
