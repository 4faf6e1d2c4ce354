"""The best long-run reward a step, by Howard's multichain policy iteration, with a proven bound.

See Puterman, Markov Decision Processes (1994), section 9.2.
"""

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError
from tabq.exact.bellman import Model, action_values, model_of, only, rounding_errors, unpaid
from tabq.exact.chains import chain_of
from tabq.exact.evaluation import mean_over
from tabq.exact.gains import LongRun
from tabq.exact.loops import endless_pairs, moves_of
from tabq.exact.markov_chain import BALANCED
from tabq.exact.optimum import Optimum
from tabq.exact.policy_iteration import MAX_ROUNDS, error_bounds, improved
from tabq.problems.mdp import MDP

LEVEL = 1e-12  # gains that differ by this share are taken to be equal


def solve_average(mdp: MDP, policy: Ints) -> Optimum:
    """Improve `policy` until no action leads to a better gain, or at that gain a better bias."""
    model, states = model_of(mdp, 1.0), np.arange(mdp.n_states)
    better, seen = policy, set[int]()
    while hash(better.tobytes()) not in seen and len(seen) < MAX_ROUNDS + mdp.n_states:
        policy = better
        seen.add(hash(policy.tobytes()))  # rounding could make two policies take turns
        gains, biases = _evaluated(mdp, policy)
        drift = _drift(mdp, gains)
        q = np.where(drift < 0, -np.inf, action_values(model, biases) - gains[:, None])
        own = q[states, policy]
        if drift.max() > 0:
            better = np.where(drift.max(axis=1) > 0, drift.argmax(axis=1), policy)
            swept = improved(unpaid(model), gains, policy, LEVEL * np.abs(gains).max())
        else:
            residual = np.abs(own - biases).max(initial=0, where=np.isfinite(own))
            noise = 4 * residual + 1e-15 * np.abs(biases)
            better = np.where(q.max(axis=1) > own + noise, q.argmax(axis=1), policy)
            net = only(model._replace(reward=model.reward - gains[:, None]), drift == 0)
            swept = improved(net, biases, policy, float(noise.max()))
        if (swept != policy).sum() > 2 * (better != policy).sum() > 0:  # as along a chain
            better = swept
    bound = _error_bound(mdp, model, gains, biases, policy)
    best = Optimum.of(mdp, q, policy, bound)
    return best._replace(value=mean_over(mdp.start, gains), gains=gains)


def _evaluated(mdp: MDP, policy: Ints) -> tuple[Floats, Floats]:
    """The gains, and the biases whose own long-run mean is 0, so that classes can be compared."""
    chain = chain_of(mdp, policy, np.arange(mdp.n_states), mdp.expected_reward)
    long_run = LongRun(chain)
    gains, biases = long_run.gains_and_biases(chain.reward)
    for state in np.flatnonzero(~np.isfinite(biases))[:1]:
        raise TabqError(
            f"The long-run average from state {mdp.states[state]!r} hangs on a chance too small "
            "for floating point. Use a gamma below 1, or a horizon."
        )
    return gains, biases - long_run.gains(biases)


def _drift(mdp: MDP, gains: Floats) -> Floats:
    """How far each action is expected to move the gain. Differences are taken first, so that even
    the smallest chance of a worse class is not lost in rounding."""
    noise = LEVEL * np.abs(gains).max()
    if np.ptp(gains) <= noise and not mdp.has_endings:
        return np.zeros(mdp.allowed.shape)
    here = np.repeat(gains, np.diff(mdp.offsets[:: mdp.n_actions]))
    change = np.where(mdp.terminated, 0, gains[mdp.next_state]) - here
    change = np.where(np.abs(change) > noise, change * mdp.probability, 0)
    drift = mdp.sum_by_pair(change)
    return np.where(np.abs(drift) > BALANCED / 100 * mdp.sum_by_pair(np.abs(change)), drift, 0)


def _error_bound(mdp: MDP, model: Model, gains: Floats, biases: Floats, policy: Ints) -> float:
    """Every policy settles in some loop. There, whatever the biases are, it earns the long-run
    mean of reward + next bias - bias (Odoni, 1969). What is left is the choice of loop, which is
    a problem of total reward."""
    is_level = np.ptp(gains) == 0 and not mdp.has_endings
    endless, loop = endless_pairs(moves_of(mdp), mdp.allowed)
    level = (np.bincount(loop, gains) / np.maximum(1, np.bincount(loop)))[loop]
    excess = action_values(model, biases) - (biases + level)[:, None]
    acting = np.flatnonzero(policy >= 0)
    excess[acting, policy[acting]] = np.abs(excess[acting, policy[acting]])
    excess += 2 * rounding_errors(mdp, model, biases)
    bound = 2 * excess.max(initial=0, where=endless) + 2 * np.abs(level - gains).max()
    if not is_level:
        slack = error_bounds(mdp, unpaid(model), 1.0, level, policy, endless).max()
        bound += min(2 * slack, np.ptp(np.append(level, [0] * mdp.has_endings)))
    return float(bound)
