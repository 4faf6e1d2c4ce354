"""What to hold a policy's value against: play that takes no thought."""

import math
from typing import Any

import numpy as np

from tabq.exact.chains import SMALL
from tabq.exact.evaluation import uniform_over
from tabq.exact.mixing import mixes_well
from tabq.exact.objectives import Objective
from tabq.problems.mdp import MDP

MOST_OUTCOMES = 4_000_000  # about a second's work


def random_value(mdp: MDP, objective: Objective) -> float | None:
    """None if it is undefined, or would cost far more than solving."""
    if _is_dearer_than_solving(mdp.base):
        return None
    value = objective.value(mdp, uniform_over(mdp.allowed), if_cheap=True)
    return None if math.isnan(value) else value


def best_fixed(mdp: MDP, objective: Objective) -> dict[str, Any]:
    """The best single action and its value. Where it is not allowed, play is random."""
    are_many = mdp.n_actions * np.clip(mdp.n_states, 100, SMALL) ** 2 > 50 * SMALL**2
    if are_many or _is_dearer_than_solving(mdp.base):
        return {}
    acting, values = mdp.allowed.any(axis=1), {}
    for action in np.flatnonzero(mdp.allowed[mdp.reachable].any(axis=0)).tolist():
        can = mdp.allowed[:, action]
        policy = np.where(can, action, -1)
        if (can != acting).any():
            only_it = np.arange(mdp.n_actions) == action
            policy = uniform_over(np.where(can[:, None], only_it, mdp.allowed))
        values[action] = objective.value(mdp, policy, if_cheap=True)
    if np.isnan([*values.values()]).any():
        return {}
    best = max(values, key=values.__getitem__)
    return {"best_fixed_value": values[best], "best_fixed_action": mdp.actions[best]}


def _is_dearer_than_solving(mdp: MDP) -> bool:
    """Each sweep for these baselines reads every outcome, where most of the solver's read few."""
    return mdp.n_outcomes > MOST_OUTCOMES and mixes_well(mdp)
