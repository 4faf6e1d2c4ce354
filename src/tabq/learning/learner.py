"""Everything that a learner knows, and the one update that every rule ends in."""

from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import inlined, inlined_method
from tabq.learning.schedules import Schedule
from tabq.randomness import Stream

NONE = -1  # in place of a state or an action

# A learner's changing numbers. They live in an array so that compiled code can write to them.
STATUS = np.dtype(
    [
        ("steps", np.int64),
        ("episodes", np.int64),
        ("next_action", np.int64),  # the action that a SARSA rule has committed to, or NONE
        ("explored", np.int64),  # whether the last choice was made in order to explore
    ]
)


class Step(NamedTuple):
    """One sample. A time limit sets `truncated`: the episode stops, but the future still counts."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool


class Update(NamedTuple):
    """The arithmetic of one update, to Q[state, action]."""

    state: int
    action: int
    next_value: float
    target: float
    td_error: float
    alpha: float
    old: float
    new: float


class Learner(NamedTuple):
    rule: Any  # from rules.py, with its own memory
    explorer: Any  # from exploration.py
    q: Floats  # (states, actions)
    allowed: Bools | None  # (states, actions); None when every action always is
    actions: Any  # 0, 1, 2...: a tuple when they are few, so that loops over them unroll
    visits: Ints  # (states, actions)
    state_visits: Ints
    last_greedy: Ints  # each state's last greedy action, or past the end after a tie: only a guess
    experience: Any  # from experience.py, or None when nothing needs it
    alpha: Schedule
    gamma: float
    free_step_gamma: float  # takes gamma's place on a step that pays nothing
    rng: Stream
    status: Any  # one STATUS record

    @inlined_method
    def act(self, state: int) -> int:
        committed: int = self.status["next_action"]
        if committed == NONE:
            return int(self.explorer.choose(self, state))
        self.status["next_action"] = NONE
        return committed

    @inlined_method
    def observe(self, step: Step) -> Update:
        self.visits[step.state, step.action] += 1
        self.state_visits[step.state] += 1
        _remember(self.experience, step)
        update: Update = self.rule.learn(self, step)
        self.status["steps"] += 1
        if step.terminated or step.truncated:
            self.status["episodes"] += 1
            self.status["next_action"] = NONE
        return update

    def abandon_episode(self) -> None:
        """The next step will not follow from the last one, so no credit may pass between them."""
        self.status["next_action"] = NONE
        if hasattr(self.rule, "forget"):
            self.rule.forget()


@inlined
def update(learner: Learner, q: Floats, step: Step, next_value: float) -> Update:
    """Q(s, a) <- Q(s, a) + alpha * (reward + gamma * next_value - Q(s, a))"""
    target = step.reward + discount(learner, step.reward) * next_value
    alpha = step_size(learner, step.state, step.action)
    old = q[step.state, step.action]
    td_error = target - old
    new = old + alpha * td_error
    q[step.state, step.action] = new
    return Update(step.state, step.action, next_value, target, td_error, alpha, old, new)


@inlined
def discount(learner: Learner, reward: float) -> float:
    return learner.free_step_gamma if reward == 0 else learner.gamma


@inlined
def step_size(learner: Learner, state: int, action: int) -> float:
    return learner.alpha.at(learner.visits[state, action] - 1, learner.status)


@inlined
def best_value(learner: Learner, q: Floats, state: int) -> float:
    """The largest Q(state, a) among the allowed actions."""
    best = -np.inf
    for action in range(len(learner.actions)):
        best = max(best, value_if_allowed(learner, q, state, action))
    return best


@inlined
def value_if_allowed(learner: Learner, q: Floats, state: int, action: int) -> float:
    return q[state, action] if is_allowed(learner.allowed, state, action) else -np.inf


@inlined
def is_allowed(allowed: Bools | None, state: int, action: int) -> bool:
    if allowed is None:
        return True
    return bool(allowed[state, action])


@inlined
def _remember(experience: Any, step: Step) -> None:
    if experience is not None:
        experience.add(step)
