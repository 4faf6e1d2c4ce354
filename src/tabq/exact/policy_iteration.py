"""Policy iteration: the solver for small problems, gamma 1, and whatever sweeps find hard."""

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled_later
from tabq.exact.bellman import Model, action_values, backup, greedy, rounding_errors
from tabq.exact.chains import SMALL, chain_of, chain_values
from tabq.exact.sweeps import by_distance
from tabq.problems.mdp import MDP
from tabq.progress import tell_progress

MAX_ROUNDS = 500  # far beyond what is needed; the caller's error bound shows if it was not
PLAIN_ROUNDS = 5  # most problems need no more
MOST_SETBACKS = 10  # rounds that lower the values, as only rounding can, over very long episodes


def policy_iteration(mdp: MDP, model: Model, gamma: float, policy: Ints) -> tuple[Floats, Ints]:
    """Improve `policy`, in which -1 means stopping for nothing, until no action beats it.

    An action is changed only for a strictly better one. So at gamma 1 a policy that ends keeps
    ending, unless some loop gains for ever: the values then returned are not finite.
    """
    states, reach, setbacks = np.arange(mdp.n_states), 2, 0

    def worth(policy: Ints) -> Floats:
        return chain_values(chain_of(mdp, policy, states, model.reward), gamma, vouch=False)

    values = worth(policy)
    for rounds in range(MAX_ROUNDS):
        if not np.isfinite(values).all() or setbacks == MOST_SETBACKS:
            break
        noise = 0.0
        if gamma == 1 or mdp.n_states > SMALL:
            own = action_values(model, values)[states, policy]
            noise = 4 * float(np.abs(own - values).max(initial=0, where=policy >= 0))
        better = improved(model, values, policy, noise)
        if not len(changed := np.flatnonzero(better != policy)):
            break
        before, policy, values = values, better, worth(better)
        setbacks += values.sum() < before.sum() - 1e-9 * np.abs(before).sum()
        # On a long chain a round moves a threshold only so far. So try the new action further on
        # too, and in each state follow whichever policy does better, which beats both.
        if rounds >= PLAIN_ROUNDS and mdp.n_states > SMALL:
            action, bold = np.bincount(policy[changed]).argmax(), policy.copy()
            near = by_distance(model, changed)[0][: reach * len(changed)]
            bold[near[model.reward[near, action] > -np.inf]] = action
            is_taken = (bold != policy) & (worth(bold) > values + noise + 1e-14 * np.abs(values))
            reach = min(2 * reach, mdp.n_states) if is_taken.any() else max(reach // 2, 2)
            if is_taken.any():
                policy = np.where(is_taken, bold, policy)
                values = worth(policy)
    return values, policy


def improved(model: Model, values: Floats, policy: Ints, noise: float) -> Ints:
    """A policy that beats `policy`, which earns `values`, by over `noise` wherever it differs.
    Sweeps in place carry the news across a long maze or chain, which saves many rounds."""
    better, ahead = policy.copy(), values.copy()
    for sweep in range(8 if len(values) <= SMALL else 100):
        if not _improve(model, ahead, better, noise, sweep % 2 == 1):
            break
    if len(values) > SMALL:
        kept = int((better == policy).sum())
        tell_progress(kept, len(values), f"better actions in {len(values) - kept:,} states")
    return better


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
    slack, _ = policy_iteration(mdp, model := model._replace(reward=advantage), gamma, stopping)
    if np.isfinite(slack).all():
        unsettled = np.maximum(greedy(model, slack)[2], 0) - slack
        if unsettled.max() <= 1e-9 * slack.max():
            return slack
    return np.full(len(slack), np.inf)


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
