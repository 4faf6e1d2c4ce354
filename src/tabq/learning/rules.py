"""The one-step update rules. They differ in one thing: what they take the next state to be worth.

The arithmetic that they share is `update`, in learner.py. Section numbers refer to Sutton and
Barto, Reinforcement Learning: An Introduction, 2nd edition.
"""

from typing import NamedTuple

from tabq.arrays import Floats
from tabq.compiling import inlined, inlined_method
from tabq.learning.exploration import greedy_action
from tabq.learning.learner import Learner, Step, Update, best_value, update
from tabq.randomness import below


class QLearning(NamedTuple):
    """The next state is worth its best action (Watkins, 1989; section 6.5)."""

    memory: None = None  # it needs none, but Numba cannot call the methods of an empty tuple

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else best_value(learner, learner.q, step.next_state)
        return update(learner, learner.q, step, next_value)


class Sarsa(NamedTuple):
    """It is worth the action that will really be taken (Rummery and Niranjan, 1994; 6.4)."""

    memory: None = None

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else next_action_value(learner, step.next_state)
        return update(learner, learner.q, step, next_value)


class ExpectedSarsa(NamedTuple):
    """It is worth the average over what might be taken (van Seijen and others, 2009; 6.6)."""

    memory: None = None

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        next_value = 0.0 if step.terminated else learner.explorer.expect(learner, step.next_state)
        return update(learner, learner.q, step, next_value)


class DoubleQ(NamedTuple):
    """One table picks the best action and the other values it (van Hasselt, 2010; 6.7)."""

    halves: Floats  # (2, states, actions); the learner's own table is their mean

    @inlined_method
    def learn(self, learner: Learner, step: Step) -> Update:
        coin = below(learner.rng, 2)
        picker, judge = self.halves[coin], self.halves[1 - coin]
        next_value = 0.0
        if not step.terminated:
            next_value = judge[step.next_state, greedy_action(learner, picker, step.next_state)]
        result = update(learner, picker, step, next_value)
        learner.q[step.state, step.action] = (result.new + judge[step.state, step.action]) / 2
        return result


@inlined
def next_action_value(learner: Learner, next_state: int) -> float:
    """Choose the next action now, commit to taking it, and return its value."""
    action = learner.act(next_state)
    learner.status["next_action"] = action
    return float(learner.q[next_state, action])
