"""Rules that pass one sample's news back along the path that led to it."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import inlined_method
from tabq.learning.tabular.learner import NONE, Learner, Update, target_of, transition
from tabq.learning.tabular.parts import Rule
from tabq.learning.tabular.rules import OneStepRule, QLearning, Sarsa
from tabq.learning.transition import Step
from tabq.settings.declaration import Settings

FADED = 1e-8  # a weaker trace is dropped, so that a step costs only what the live traces cost


class NStepSarsa(Rule):
    """Wait for n rewards, then bootstrap as SARSA does (section 7.2)."""

    title, next_value_is, on_policy = "n-step SARSA", "later rewards and value", True

    n_steps: int
    states: Ints  # the last n steps, oldest first
    actions: Ints
    rewards: Floats
    waiting: Ints  # one number: how many of them there are

    def start(self, q: Floats) -> None:
        self.states, self.actions = np.zeros((2, self.n_steps), np.int64)
        self.rewards, self.waiting = np.zeros(self.n_steps), apart(np.zeros(1, np.int64))

    def learn(self, learner: Learner, step: Step) -> Update:
        newest = self.waiting[0]
        self.states[newest], self.actions[newest] = step.state, step.action
        self.rewards[newest] = step.reward
        self.waiting[0] += 1
        last_value = 0.0 if step.terminated else learner.next_action_value(step.next_state)
        ended = step.terminated or step.truncated
        result = Update(NONE, NONE, np.nan, np.nan, np.nan, np.nan, np.nan, np.nan)
        while self.waiting[0] >= (1 if ended else len(self.states)):
            result = self.update_oldest(learner, last_value)
        return result

    def update_oldest(self, learner: Learner, next_value: float) -> Update:
        for index in range(self.waiting[0] - 1, 0, -1):
            next_value = target_of(learner, self.waiting_step(learner, index), next_value)
        oldest = self.waiting_step(learner, 0)
        self.waiting[0] -= 1
        for index in range(self.waiting[0]):
            self.states[index] = self.states[index + 1]
            self.actions[index] = self.actions[index + 1]
            self.rewards[index] = self.rewards[index + 1]
        return learner.update(oldest, next_value)

    def waiting_step(self, learner: Learner, index: int) -> Step:
        state, action, reward = self.states[index], self.actions[index], self.rewards[index]
        return transition(learner, state, action, reward, NONE, False, False)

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
        fade = step.discount * self.lam
        kept = 0
        for index in range(self.live[0]):
            state, action, credit = self.states[index], self.actions[index], self.credit[index]
            if credit > FADED and (state != step.state or action != step.action):
                alpha = learner.alpha.at(learner.visits[state, action] - 1, learner.status)
                learner.q[state, action] += alpha * td_error * credit
                self.states[kept], self.actions[kept] = state, action
                self.credit[kept] = credit * fade
                kept += 1
        self.states[kept], self.actions[kept], self.credit[kept] = step.state, step.action, fade
        self.live[0] = 0 if step.terminated or step.truncated else kept + 1


class TraceRule(OneStepRule):
    lam: float
    traces: Traces

    def start(self, q: Floats) -> None:
        states, actions = np.zeros((2, q.size), np.int64)
        live = apart(np.zeros(1, np.int64))
        self.traces = Traces(self.lam, states, actions, np.zeros(q.size), live)

    def learn(self, learner: Learner, step: Step) -> Update:
        if self.cuts_traces(learner, step):
            self.traces.live[0] = 0
        result = self.learn_one_step(learner, step)
        self.traces.share(learner, step, result.td_error)
        return result

    def cuts_traces(self, learner: Learner, step: Step) -> bool:
        return False

    def forget(self) -> None:
        self.traces.live[0] = 0

    def cost(self, settings: Settings) -> int:
        return 11 if settings.lam else 1


class SarsaLambda(TraceRule, Sarsa):
    """SARSA, with each error shared among the recent pairs (section 12.7)."""

    title = "SARSA(lambda)"


class WatkinsQLambda(TraceRule, QLearning):
    """Q-learning with traces, which are cut by an action that is not greedy (section 12.10)."""

    title = "Watkins's Q(lambda)"

    def cuts_traces(self, learner: Learner, step: Step) -> bool:
        return bool(learner.q[step.state, step.action] < learner.best_value(step.state))
