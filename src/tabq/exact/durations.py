"""A model whose steps take time, as an ordinary one with the same states, actions and values.

See Puterman, Markov Decision Processes (1994), chapter 11.
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.exact.bellman import action_values, model_of, rounding_error, unpaid
from tabq.exact.optimum import Optimum
from tabq.problems.mdp import MDP
from tabq.problems.problem import takes_no_time

BRIEF = 1e-3  # of the mean pair's


class Evened(NamedTuple):
    """For the average. In `mdp`, each pair pays its reward over its `time`."""

    mdp: MDP
    time: Floats  # (states, actions); positive, and in the long run the same as the durations
    tick: float  # the time that a step of `mdp` stands for
    lent: Floats  # by state: how much more time the steps from there on count for than they take


def discounted_by_steps(mdp: MDP, gamma: float) -> tuple[MDP, float]:
    """A model and its gamma. What a pair loses to time beyond that is a chance of ending."""
    if mdp.duration is None or gamma == 1:
        return mdp, gamma
    if mdp.derived.get("by steps", [None])[0] != gamma:  # a policy is valued many times
        _instant_pairs(mdp)
        kept = mdp.discounts(gamma) * ~mdp.terminated
        lost = mdp.sum_by_pair(mdp.probability * (1 - kept))
        least = 0.0 if _brief(mdp, lost).any() else min(float(lost[mdp.allowed].min()), 0.5)
        shares = (mdp.probability * kept / (1 - least), (lost - least) / (1 - least))
        mdp.derived["by steps"] = gamma, _with_one_more(mdp, *shares, ends=True), 1 - least
    _, ordinary, step_gamma = mdp.derived["by steps"]
    return paying(ordinary, mdp.expected_reward), step_gamma


def evened(mdp: MDP) -> Evened:
    """Schweitzer's transformation (1971): a slow step becomes a quick one that mostly stays put."""
    if "evened" not in mdp.derived:
        time, lent = _positive_times(mdp)
        tick = float(time[mdp.allowed].min())
        moving = mdp.probability * (tick / time).ravel().repeat(np.diff(mdp.offsets))
        ordinary = _with_one_more(mdp, moving, 1 - tick / time, ends=False)
        mdp.derived["evened"] = Evened(ordinary, time, tick, lent)
    found: Evened = mdp.derived["evened"]
    return found._replace(mdp=paying(found.mdp, mdp.expected_reward / found.time))


def bound_at_gamma_1(ordinary: MDP, best: Optimum) -> float:
    """For a model from `discounted_by_steps`: what a backup changes, times the most steps that an
    episode can be expected to last. Brief steps leave it no gamma below 1 to prove that by."""
    ending = ordinary.sum_by_pair(ordinary.probability * ordinary.terminated)
    brief = _brief(ordinary, ending)
    steps = (_in_a_row(ordinary, brief).max() + 1) / ending[ordinary.allowed & ~brief].min()
    q, acting = (
        action_values(model_of(ordinary, 1.0), best.values),
        np.flatnonzero(best.policy >= 0),
    )
    change = np.abs([q[acting].max(axis=1), q[acting, best.policy[acting]]] - best.values[acting])
    return float(2 * steps * (change.max() + rounding_error(ordinary, best.values)))


def instant_cycles(mdp: MDP) -> Bools:
    """The pairs that some policy repeats for ever while no time passes."""
    return _cycles(mdp, mdp.allowed & (mdp.expected_duration == 0))


def paying(mdp: MDP, reward: Floats) -> MDP:
    """With another reward for each pair, as far as the solvers can tell."""
    mdp = copy(mdp)
    vars(mdp)["expected_reward"] = reward
    return mdp


def _positive_times(mdp: MDP) -> tuple[Floats, Floats]:
    """A step that takes next to no time borrows some from the step before. Adding the fall in any
    number for each state changes no long-run total, and here it counts the brief steps ahead."""
    time, instant = np.where(mdp.allowed, mdp.expected_duration, 1), _instant_pairs(mdp)
    brief = instant if _cycles(mdp, brief := _brief(mdp, time)).any() else brief
    if not brief.any():
        return time, np.zeros(mdp.n_states)
    ahead = _in_a_row(mdp, brief)
    lent = ahead * time[mdp.allowed & ~brief].min() / (2 * ahead.max())
    later = action_values(unpaid(model_of(mdp, 1.0)), lent)
    return np.where(mdp.allowed, time + lent[:, None] - later, 1), lent


def _brief(mdp: MDP, time: Floats) -> Bools:
    """The pairs whose time, or loss to time, is so small that to measure all by it loses digits."""
    return np.asarray(mdp.allowed & (time < BRIEF * time[mdp.allowed].mean()))


def _cycles(mdp: MDP, pairs: Bools) -> Bools:
    if not pairs.any():
        return pairs
    from tabq.exact.loops import endless_pairs, moves_of  # SciPy is slow to import

    return endless_pairs(moves_of(mdp), pairs)[0]


def _in_a_row(mdp: MDP, pairs: Bools) -> Floats:
    """From each state, the most of these pairs that a policy can expect to take before another."""
    from tabq.exact.undiscounted import solve_undiscounted  # SciPy is slow to import

    ends = mdp.terminated | ~pairs.ravel().repeat(np.diff(mdp.offsets))
    counting = replace(mdp, reward=pairs.astype(float), terminated=ends, duration=None, waits=None)
    return Optimum.of(counting, *solve_undiscounted(counting)).values


def _instant_pairs(mdp: MDP) -> Bools:
    """Those that take no time. Refuses a model in which they can follow each other for ever."""
    for pair in np.flatnonzero(instant_cycles(mdp))[:1]:
        raise takes_no_time(f"In {mdp.name}, {mdp.describe_pair(pair)}, is on")
    return np.asarray(mdp.allowed & (mdp.expected_duration == 0))


def _with_one_more(mdp: MDP, chances: Floats, extra: Floats, ends: bool) -> MDP:
    """With these `chances`, and each pair's `extra` chance of staying where it is."""
    pairs: Ints = np.flatnonzero(mdp.allowed)
    places = mdp.offsets[pairs + 1]
    chances = np.insert(chances, places, extra.ravel()[pairs])
    kept = chances > 0
    offsets = mdp.offsets + np.r_[0, mdp.allowed.cumsum()]
    return replace(
        mdp,
        offsets=np.r_[0, kept.cumsum()][offsets],
        probability=chances[kept],
        next_state=np.insert(mdp.next_state, places, pairs // mdp.n_actions)[kept],
        terminated=np.insert(mdp.terminated, places, ends)[kept],
        reward=np.zeros(mdp.allowed.shape),
        noise=None,
        duration=None,
        waits=None,
    )
