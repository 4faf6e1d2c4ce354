"""Policy iteration: the solver for small problems, gamma 1, and whatever sweeps find hard."""

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled_later
from tabq.exact.bellman import Model, action_values, backup, rounding_errors
from tabq.exact.chains import SMALL, chain_of, chain_values
from tabq.problems.mdp import MDP

MAX_ROUNDS = 500  # far beyond what is needed; the caller's error bound shows if it was not


def policy_iteration(mdp: MDP, model: Model, gamma: float, policy: Ints) -> tuple[Floats, Ints]:
    """Improve `policy`, in which -1 means stopping for nothing, until no action beats it.

    An action is changed only for a strictly better one. So at gamma 1 a policy that ends keeps
    ending, unless some loop gains for ever: the values then returned are not finite.
    """
    states = np.arange(mdp.n_states)
    for _ in range(MAX_ROUNDS):
        values = chain_values(chain_of(mdp, policy, states, model.reward), gamma, vouch=False)
        if not np.isfinite(values).all():
            return values, policy
        noise = 0.0
        if gamma == 1 or mdp.n_states > SMALL:
            own = action_values(model, values)[states, policy]
            noise = 4 * float(np.abs(own - values).max(initial=0, where=policy >= 0))
        better, ahead = policy.copy(), values.copy()
        # Sweeps in between carry news across a long maze in far fewer rounds.
        for sweep in range(8 if mdp.n_states <= SMALL else 100):
            if not _improve(model, ahead, better, noise, sweep % 2 == 1):
                break
        if (better == policy).all():
            return values, policy
        policy = better
    return chain_values(chain_of(mdp, policy, states, model.reward), gamma, vouch=False), policy


def error_bounds(
    mdp: MDP, model: Model, gamma: float, values: Floats, policy: Ints, neutral: Bools | None = None
) -> Floats:
    """How far each state's value can be from optimal, and from what `policy` earns there.

    What any policy gains over `values` is its total of Q - V along the way. So the error is at
    most the best value of the same problem with Q - V, rounded up, as its rewards.
    """
    advantage = action_values(model, values) - values[:, None]
    acting = np.flatnonzero(policy >= 0)
    advantage[acting, policy[acting]] = np.abs(advantage[acting, policy[acting]])
    advantage += rounding_errors(mdp, model, values)
    if neutral is not None:  # going round a loop that nets nothing gains nothing, however rounded
        advantage[neutral] = np.minimum(advantage[neutral], 0)
    stopping = np.full(len(values), -1)
    slack, _ = policy_iteration(mdp, model._replace(reward=advantage), gamma, stopping)
    return slack if np.isfinite(slack).all() else np.full(len(slack), np.inf)


@compiled_later
def _improve(model: Model, values: Floats, policy: Ints, noise: float, backward: bool) -> bool:
    """One sweep in place. Returns whether any action changed."""
    n_states, n_actions = model.reward.shape
    changed = False
    for index in range(n_states):
        state = n_states - 1 - index if backward else index
        if policy[state] >= 0:
            values[state] = max(values[state], backup(model, values, state, policy[state]))
        for action in range(n_actions):
            q = backup(model, values, state, action)
            if q > values[state] + noise + 1e-14 * (abs(q) + abs(model.reward[state, action])):
                values[state], policy[state], changed = q, action, True
    return changed
