"""Rules that pass one sample's news back along the path that led to it."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import inlined_method
from tabq.learning.learner import (
    NONE,
    Learner,
    Step,
    Update,
    best_value,
    discount,
    step_size,
    update,
)
from tabq.learning.rules import next_action_value

FADED = 1e-8  # a weaker trace is dropped, so that a step costs only what the live traces cost


class NStepSarsa(NamedTuple):
    """Wait for n rewards, then bootstrap as SARSA does (section 7.2)."""

    states: Ints  # the last n steps, oldest first
    actions: Ints
    rewards: Floats
    waiting: Ints  # one number: how many of them there are

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        newest = self.waiting[0]
        self.states[newest], self.actions[newest] = step.state, step.action
        self.rewards[newest] = step.reward
        self.waiting[0] += 1
        last_value = 0.0 if step.terminated else next_action_value(learner, step.next_state)
        ended = step.terminated or step.truncated
        result = Update(NONE, NONE, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)
        while self.waiting[0] >= (1 if ended else len(self.states)):
            result = self.update_oldest(learner, last_value)
        return result

    @inlined_method
    def update_oldest(self, learner: Learner, last_value: float) -> Update:
        oldest = Step(self.states[0], self.actions[0], self.rewards[0], NONE, False, False)
        self.waiting[0] -= 1
        for index in range(self.waiting[0]):
            self.states[index], self.actions[index] = (
                self.states[index + 1],
                self.actions[index + 1],
            )
            self.rewards[index] = self.rewards[index + 1]
        next_value = last_value
        for index in range(self.waiting[0] - 1, -1, -1):
            next_value = self.rewards[index] + discount(learner, self.rewards[index]) * next_value
        return update(learner, learner.q, oldest, next_value)

    def forget(self) -> None:
        self.waiting[0] = 0


class Traces(NamedTuple):
    """Replacing eligibility traces: a list of recent pairs, each with its share of the credit."""

    lam: float
    states: Ints
    actions: Ints
    credit: Floats
    live: Ints  # one number: the length of the list

    @inlined_method
    def share(self, learner: Learner, step: Step, td_error: float) -> None:
        """Give the earlier pairs their share of this step's error, then add this step's pair."""
        fade = discount(learner, step.reward) * self.lam
        kept = 0
        for index in range(self.live[0]):
            state, action, credit = self.states[index], self.actions[index], self.credit[index]
            if credit > FADED and (state != step.state or action != step.action):
                learner.q[state, action] += step_size(learner, state, action) * td_error * credit
                self.states[kept], self.actions[kept] = state, action
                self.credit[kept] = credit * fade
                kept += 1
        self.states[kept], self.actions[kept], self.credit[kept] = step.state, step.action, fade
        self.live[0] = 0 if step.terminated or step.truncated else kept + 1


class SarsaLambda(NamedTuple):
    """SARSA, with each error shared among the recent pairs (section 12.7)."""

    traces: Traces

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else next_action_value(learner, step.next_state)
        result = update(learner, learner.q, step, next_value)
        self.traces.share(learner, step, result.td_error)
        return result

    def forget(self) -> None:
        self.traces.live[0] = 0


class WatkinsQLambda(NamedTuple):
    """Q-learning with traces, which are cut by an action that is not greedy (section 12.10)."""

    traces: Traces

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        if learner.q[step.state, step.action] < best_value(learner, learner.q, step.state):
            self.traces.live[0] = 0
        next_value = 0.0 if step.terminated else best_value(learner, learner.q, step.next_state)
        result = update(learner, learner.q, step, next_value)
        self.traces.share(learner, step, result.td_error)
        return result

    def forget(self) -> None:
        self.traces.live[0] = 0
