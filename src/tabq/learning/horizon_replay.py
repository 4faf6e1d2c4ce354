"""Replay of counted outcomes under a horizon, where there is a table for each step.

What an action does is the same however many steps are left. So every table learns from the
outcomes counted in all of them, and one sweep from the last step back settles them all.
"""

import numpy as np

from tabq.arrays import Floats
from tabq.compiling import compiled
from tabq.instructions import unsigned
from tabq.learning.experience import Experience, empty_experience
from tabq.learning.learner import NONE, Learner, Step
from tabq.learning.own_code import kernel_for


def replay_backward(learner: Learner, horizon: int) -> None:
    """`learner.q` holds the tables one after another, from the first step to the last."""
    n_states, n_actions = len(learner.q) // horizon, learner.q.shape[1]
    seen = learner.experience
    pooled = empty_experience((n_states, n_actions), int(seen.used[0]) + 1)
    _pool(seen, pooled, len(learner.q) - n_states)
    kernel_for(learner, _sweep_backward)(learner, pooled, np.zeros(len(learner.q) + n_states))


@compiled
def _pool(seen: Experience, pooled: Experience, last_table: int) -> None:
    """The last step is left out: it ends the episode, and so hides where the action leads."""
    n_states = len(pooled.first)
    for outcome in seen.outcomes[: seen.used[0]]:
        if outcome["state"] < last_table:
            state, action = int(outcome["state"] % n_states), int(outcome["action"])
            arrival = NONE if outcome["next_state"] == NONE else outcome["next_state"] % n_states
            step = Step(state, action, 0.0, arrival, arrival == NONE, False)
            entry = pooled.outcomes[pooled.entry_for(step, arrival)]
            entry["count"] += outcome["count"]
            share = outcome["count"] / entry["count"]
            entry["reward"] += share * (outcome["reward"] - entry["reward"])


@compiled
def _sweep_backward(learner: Learner, pooled: Experience, worths: Floats) -> None:
    n_states = len(pooled.first)
    for row in range(len(learner.q) - 1, -1, -1):
        state = row % n_states
        later = worths[row - state + n_states :]
        for action in range(len(learner.actions)):
            total, tries, entry = 0.0, 0, pooled.first[state, action]
            while entry != NONE:
                outcome = pooled.outcomes[unsigned(entry)]
                target = outcome["reward"]
                if outcome["next_state"] != NONE:
                    target += learner.gamma * later[unsigned(outcome["next_state"])]
                total, tries = total + outcome["count"] * target, tries + outcome["count"]
                entry = outcome["another"]
            if tries > 0:
                learner.q[row, action] = total / tries
        if learner.best_value(row) > -np.inf:  # else it has no actions
            worths[row] = learner.rule.worth_of(learner, row)
