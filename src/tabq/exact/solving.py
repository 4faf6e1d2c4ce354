"""Q*, V* and an optimal policy, with a proven bound on their error."""

from dataclasses import replace

import numpy as np

from tabq.arrays import Floats, require_memory
from tabq.exact.bellman import action_values, model_of
from tabq.exact.durations import discounted_by_steps, paying
from tabq.exact.objectives import objective_of
from tabq.exact.optimum import Optimum
from tabq.problems.horizon import Unrolled
from tabq.problems.mdp import MDP

DEFAULT_TOLERANCE = 1e-6


def optimum(
    mdp: MDP, gamma: float, tolerance: float = DEFAULT_TOLERANCE, reward: Floats | None = None
) -> Optimum:
    """Solve to `tolerance`, perhaps with another `reward` for each pair. Where floating point
    cannot prove that much, `bound` is larger."""
    return objective_of(mdp, gamma).solve(mdp if reward is None else paying(mdp, reward), tolerance)


def soft_optimum(
    mdp: MDP, gamma: float, epsilon: float, tolerance: float = DEFAULT_TOLERANCE
) -> Optimum:
    """The best policy for someone who acts at random with chance `epsilon`: SARSA's aim.

    `values` allow for the random actions; `q` takes its first action as told; `policy` is the
    action meant.
    """
    mdp, gamma = discounted_by_steps(mdp, gamma)
    trembling = _trembling(mdp.base, epsilon)
    best = optimum(Unrolled(trembling, mdp.horizon) if mdp.horizon else trembling, gamma, tolerance)
    doomed = np.isinf(best.values)
    q = action_values(model_of(mdp, gamma), np.where(doomed, 0, best.values))
    q[mdp.sum_by_pair(doomed[mdp.next_state] & ~mdp.terminated) > 0] = -np.inf
    if best.gains is not None:
        q -= best.gains[:, None] * mdp.expected_duration
    return best._replace(q=q)


def _trembling(mdp: MDP, epsilon: float) -> MDP:
    """The MDP in which, with chance `epsilon`, a random allowed action replaces the one chosen."""
    require_memory(100 * mdp.n_outcomes * mdp.n_actions, "The best epsilon-greedy policy")
    pair = np.repeat(np.arange(mdp.allowed.size), np.diff(mdp.offsets))
    state, taken = np.divmod(pair, mdp.n_actions)
    outcome, meant = np.nonzero(mdp.allowed[state])
    chance = epsilon / mdp.allowed.sum(axis=1)[state[outcome]]
    chance += (1 - epsilon) * (taken[outcome] == meant)
    mixed = MDP.from_outcomes(
        mdp.states,
        mdp.actions,
        state=state[outcome],
        action=meant,
        next_state=mdp.next_state[outcome],
        probability=chance * mdp.probability[outcome],
        reward=(mdp.expected_reward.ravel()[pair] if mdp.reward.ndim == 2 else mdp.reward)[outcome],
        duration=None if mdp.duration is None else mdp.duration[outcome],
        terminated=mdp.terminated[outcome],
        start=mdp.start,
    )
    return replace(mixed, name=mdp.name, average=mdp.average)
