"""Solving at gamma 1, where a value is the expected total reward.

Never ending is allowed. A loop that pays nothing is worth 0, one that loses is worth minus
infinity, and one that gains leaves the problem with no answer.
"""

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.bellman import Model, action_values, model_of, only
from tabq.exact.loops import Moves, endless_pairs, moves_of, surely_ending
from tabq.exact.markov_chain import BALANCED
from tabq.exact.policy_iteration import error_bounds, policy_iteration
from tabq.problems.mdp import MDP


def solve_undiscounted(mdp: MDP) -> tuple[Floats, Ints, float]:
    """Q*, a policy that earns it, and a bound on the error."""
    model, moves = model_of(mdp, 1.0), moves_of(mdp)
    swinging = _swinging_pairs(mdp, model, moves)
    free, loop = endless_pairs(moves, model.reward == 0)
    havens = np.any(free, axis=1)  # staying in a free loop is as good as stopping
    usable, policy = surely_ending(mdp, moves, havens)
    model = only(model, usable)
    values, policy = policy_iteration(mdp, model, 1.0, policy)

    doomed = np.any(mdp.allowed, axis=1) & ~np.any(usable, axis=1)
    tiny = BALANCED * np.abs(mdp.expected_reward).max()
    tempting = np.any(swinging, axis=1) & (doomed | (values < -tiny))
    for state in np.flatnonzero(tempting | ~np.isfinite(values))[:1]:
        raise TabqError(
            f"At gamma 1 the value of state {mdp.states[state]!r} is undefined: on a loop through "
            f"it, gains and losses cancel, so the total never settles. {_remedy(mdp)}"
        )
    q = action_values(model, values)
    bound = float(error_bounds(mdp, model, 1.0, values, policy, free | swinging).max())
    bound += _spread_within(loop[havens], values[havens])
    resting = havens & (policy < 0)
    policy[resting] = free[resting].argmax(axis=1)
    policy[doomed] = np.where(mdp.allowed, mdp.expected_reward, -np.inf)[doomed].argmax(axis=1)
    return q, policy, bound


def _swinging_pairs(mdp: MDP, model: Model, moves: Moves) -> Bools:
    """The pairs on loops whose gains and losses cancel. A loop that gains is an error."""
    if not ((model.reward > 0) & ~moves.may_end).any():
        return np.zeros_like(mdp.allowed)
    endless, _ = endless_pairs(moves, mdp.allowed)
    # Someone who may stop at any time stays on a loop for ever only if it gains.
    looping = only(model, endless)
    values, policy = policy_iteration(mdp, looping, 1.0, np.full(mdp.n_states, -1))
    if not np.isfinite(values).all():
        chosen = (np.arange(mdp.n_actions) == policy[:, None]) & ~np.isfinite(values)[:, None]
        on_loop, _ = endless_pairs(moves, chosen)
        pair = int((on_loop & (model.reward > 0)).argmax())
        raise TabqError(
            f"At gamma 1 the reward is unbounded: a loop through {mdp.describe_pair(pair)} "
            f"gains for ever. {_remedy(mdp)}"
        )
    tight = action_values(looping, values) >= values[:, None] - BALANCED * values.max()
    level, label = endless_pairs(moves, tight)
    paying = np.isin(label, label[(level & (model.reward > 0)).any(axis=1)])
    return level & paying[:, None]


def _remedy(mdp: MDP) -> str:
    if mdp.can_end:
        return "Use a gamma below 1, or take the gain out of that loop."
    return (
        "Episodes never end, so ask for the reward a step with --average, or use a gamma below 1."
    )


def _spread_within(loop: Ints, values: Floats) -> float:
    """The states of a free loop are worth the same, so any difference among them is error."""
    highest, lowest = np.full((2, loop.max(initial=0) + 1), [[-np.inf], [np.inf]])
    np.maximum.at(highest, loop, values)
    np.minimum.at(lowest, loop, values)
    return float((highest - lowest)[np.unique(loop)].sum())
