"""The Bellman backup, and the error bound that one backup proves."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled_later, inlined
from tabq.problems.mdp import MDP

ROUNDING = 2.0**-52
MOST_BACKUPS = 2_000_000_000  # of outcomes, for a figure beside the value: a few seconds


class Model(NamedTuple):
    """An MDP as the solvers read it: Q[pair] = reward[pair] + sum of weight * V[next_state].

    It shares the MDP's outcomes, since a huge model leaves no room for a copy.
    """

    offsets: Ints  # unsigned, like next_state, which spares Numba from allowing for negatives
    next_state: Ints
    probability: Floats
    reward: Floats  # (states, actions); -inf for an action that may not be taken
    gamma: float = 1.0
    terminated: Bools = np.zeros(0, bool)  # empty if no outcome is


def model_of(mdp: MDP, gamma: float) -> Model:
    outcomes = (mdp.offsets.view(np.uint64), mdp.next_state.view(np.uint32), mdp.probability)
    model = Model(*outcomes, np.where(mdp.allowed, mdp.expected_reward, -np.inf), float(gamma))
    return model._replace(terminated=mdp.terminated) if mdp.has_endings else model


def only(model: Model, usable: Bools) -> Model:
    return model._replace(reward=np.where(usable, model.reward, -np.inf))


def unpaid(model: Model) -> Model:
    return model._replace(reward=np.where(model.reward > -np.inf, 0.0, -np.inf))


@inlined
def weight(model: Model, outcome: int) -> float:
    ends = len(model.terminated) > 0 and model.terminated[outcome]
    return 0.0 if ends else float(model.gamma * model.probability[outcome])


@inlined
def backup(model: Model, values: Floats, state: int, action: int) -> float:
    pair = np.uint64(state * model.reward.shape[1] + action)
    total = 0.0
    for outcome in range(model.offsets[pair], model.offsets[pair + np.uint64(1)]):
        total += weight(model, outcome) * values[model.next_state[outcome]]
    return float(model.reward[state, action] + total)


def action_values(model: Model, values: Floats) -> Floats:
    """Q from finite values."""
    return greedy(model, values)[0]


def greedy(model: Model, values: Floats) -> tuple[Floats, Ints, Floats]:
    """Q from finite values, and each state's first best action and its Q."""
    n = len(model.reward)
    q, policy, best = np.empty(model.reward.shape), np.empty(n, np.int64), np.empty(n)
    _back_up_all(model, values, q, policy, best)
    return q, policy, best


def best_within(model: Model, steps: int) -> Floats | None:
    """Each state's best total over `steps` steps. None if that would take too long."""
    size, states = len(model.probability) + model.reward.size, np.arange(len(model.reward))
    if size * min(steps, 1000) > MOST_BACKUPS:
        return None
    values, before = np.zeros((2, len(states)))
    per_call = min(10 + 10_000_000 // size, 5000)  # short enough for Ctrl-C
    for done in range(0, min(steps, MOST_BACKUPS // size), per_call):
        _back_up_often(model, values, before, min(per_call, steps - done))
        if (left := steps - done - per_call) <= 0:
            return np.asarray(values)
        # Once every step adds the same, whatever is done, the rest is multiplication.
        gain, noise = values - before, 8 * ROUNDING * np.abs(values).max()
        ahead = action_values(unpaid(model), gain)
        best = action_values(model, before).argmax(axis=1)
        is_steady = np.abs(ahead[states, best] - gain).max() <= noise
        if is_steady and (ahead <= gain[:, None] + noise)[model.reward > -np.inf].all():
            return np.asarray(values + left * np.where(np.abs(gain) > noise, gain, 0))
    return None


def largest(numbers: Floats) -> float:
    """In size."""
    return float(max(numbers.max(), -numbers.min()))


def rounding_error(mdp: MDP, values: Floats) -> float:
    """The most that floating point can be out by in one backup."""
    terms = int(np.diff(mdp.offsets).max()) + 2
    return float(terms * ROUNDING * (largest(values) + largest(mdp.expected_reward)))


def rounding_errors(mdp: MDP, model: Model, values: Floats) -> Floats:
    """The same for each pair on its own."""
    terms = np.diff(mdp.offsets).reshape(mdp.allowed.shape) + 2
    sizes = np.where(model.reward > -np.inf, np.abs(model.reward), 0)
    return np.asarray(terms * ROUNDING * action_values(model._replace(reward=sizes), abs(values)))


def enclosure(mdp: MDP, change: Floats, gamma: float) -> tuple[float, float]:
    """How far V*, and the greedy policy's value, can lie from a backup that moved by `change`.

    These are MacQueen's bounds (1966). An ended episode is one more state, which never changes.
    """
    low, high = float(change.min()), float(change.max())
    if mdp.has_endings:
        low, high = min(low, 0.0), max(high, 0.0)
    return low * gamma / (1 - gamma), high * gamma / (1 - gamma)


@compiled_later
def _back_up_often(model: Model, values: Floats, before: Floats, times: int) -> None:
    for _ in range(times):
        for state in range(len(values)):
            before[state] = values[state]
        for state in range(len(values)):
            best = -np.inf
            for action in range(model.reward.shape[1]):
                best = max(best, backup(model, before, state, action))
            values[state] = best if best > -np.inf else 0.0


@compiled_later
def _back_up_all(model: Model, values: Floats, q: Floats, policy: Ints, best: Floats) -> None:
    for state in range(q.shape[0]):
        most, choice = -np.inf, 0
        for action in range(q.shape[1]):
            q[state, action] = worth = backup(model, values, state, action)
            choice = action if worth > most else choice
            most = max(most, worth)
        best[state], policy[state] = most, choice
