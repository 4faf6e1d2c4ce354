"""The one-step update rules. They differ in one thing: what they take the next state to be worth.

The arithmetic that they share is `update_table`, in learner.py. Section numbers refer to Sutton and
Barto, Reinforcement Learning: An Introduction, 2nd edition.
"""

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.learning.tabular.exploration import greedy_action
from tabq.learning.tabular.learner import Learner, Update
from tabq.learning.tabular.parts import Rule
from tabq.learning.transition import Step
from tabq.settings.declaration import Settings


class OneStepRule(Rule):
    def worth_of(self, learner: Learner, state: int) -> float:
        raise NotImplementedError

    def learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else self.worth_of(learner, step.next_state)
        return learner.update(step, next_value)

    learn_one_step = learn  # for rules that add to it: compiled code has no `super`


class QLearning(OneStepRule):
    """The next state is worth its best action (Watkins, 1989; section 6.5)."""

    title, next_value_is = "Q-learning", "best next value"

    def worth_of(self, learner: Learner, state: int) -> float:
        return learner.best_value(state)


class Sarsa(OneStepRule):
    """It is worth the action that will really be taken (Rummery and Niranjan, 1994; 6.4)."""

    title, next_value_is, on_policy = "SARSA", "next action’s value", True

    def worth_of(self, learner: Learner, state: int) -> float:
        return learner.next_action_value(state)


class ExpectedSarsa(OneStepRule):
    """It is worth the average over what might be taken (van Seijen and others, 2009; 6.6)."""

    title, next_value_is, on_policy = "Expected SARSA", "expected next value", True

    def worth_of(self, learner: Learner, state: int) -> float:
        return float(learner.explorer.expect(learner, state))


class DoubleQ(Rule):
    """One table picks the best action and the other values it (van Hasselt, 2010; 6.7)."""

    title, next_value_is = "Double Q-learning", "other table’s value"

    halves: Floats  # (2, states, actions); the learner's own table is their mean
    visits: Ints  # each half's step size follows its own updates

    def start(self, q: Floats) -> None:
        self.halves = np.stack([q, q])
        self.visits = np.zeros(self.halves.shape, np.int64)

    def learn(self, learner: Learner, step: Step) -> Update:
        coin = learner.random_below(2)
        picker, judge = self.halves[coin], self.halves[1 - coin]
        next_value = 0.0
        if not step.terminated:
            next_value = judge[step.next_state, greedy_action(learner, picker, step.next_state)]
        self.visits[coin, step.state, step.action] += 1
        result = learner.update_table(picker, self.visits[coin], step, next_value)
        learner.q[step.state, step.action] = (result.new + judge[step.state, step.action]) / 2
        return result


class DynaQ(QLearning):
    """Q-learning, then the same update on remembered steps (Sutton, 1990; section 8.2)."""

    title, plans = "Dyna-Q", True

    planning_steps: int

    def learn(self, learner: Learner, step: Step) -> Update:
        result = self.learn_one_step(learner, step)
        for _ in range(self.planning_steps):
            self.learn_one_step(learner, learner.experience.recall(learner))
        return result

    def cost(self, settings: Settings) -> int:
        return int(1 + settings.planning_steps)
