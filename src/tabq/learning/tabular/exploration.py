"""How actions are chosen. An explorer can `choose` one, and say what value to `expect`."""

import math

import numpy as np

from tabq.arrays import Floats, apart
from tabq.compiling import inlined
from tabq.learning.schedules import Schedule, schedule_of
from tabq.learning.tabular.learner import Learner, best_in, value_if_allowed
from tabq.learning.tabular.parts import Explorer
from tabq.randomness import below, uniform
from tabq.settings.declaration import Settings


class EpsilonGreedy(Explorer):
    """With chance epsilon any allowed action, and otherwise the best one."""

    title = "epsilon-greedy"

    epsilon: Schedule

    def choose(self, learner: Learner, state: int) -> int:
        epsilon = self.epsilon.at(learner.state_visits[state], learner.status)
        if uniform(learner.rng) < epsilon:
            learner.status["explored"] = True
            return random_action(learner, state)
        learner.status["explored"] = False
        return greedy_action(learner, learner.q, state)

    def expect(self, learner: Learner, state: int) -> float:
        total, count = 0.0, 0
        for action in range(len(learner.actions)):
            if learner.allows(state, action):
                total += learner.q[state, action]
                count += 1
        epsilon = self.epsilon.at(learner.state_visits[state], learner.status)
        return (1 - epsilon) * learner.best_value(state) + epsilon * total / count

    def fades_out(self, settings: Settings) -> str:
        epsilon = schedule_of(settings.epsilon)
        goes_on = epsilon.limit > 0 or (epsilon.start > 0 and 0 < epsilon.power <= 1)
        return "" if goes_on else "Leave --epsilon at its default, which fades but never stops."


class Softmax(Explorer):
    """Each action in proportion to exp(Q / temperature)."""

    title = "softmax"

    temperature: Schedule
    weights: Floats  # scratch, one for each action

    def start(self, q: Floats) -> None:
        self.weights = apart(np.zeros(q.shape[1]))

    def choose(self, learner: Learner, state: int) -> int:
        spot = uniform(learner.rng) * self.weigh(learner, state)
        chosen = 0
        for action in range(len(learner.actions)):
            if spot >= 0 and self.weights[action] > 0:
                chosen = action
                spot -= self.weights[action]
        learner.status["explored"] = self.weights[chosen] < 1
        return chosen

    def expect(self, learner: Learner, state: int) -> float:
        total, value = self.weigh(learner, state), 0.0
        for action in range(len(learner.actions)):
            value += self.weights[action] / total * learner.q[state, action]
        return value

    def weigh(self, learner: Learner, state: int) -> float:
        temperature = self.temperature.at(learner.state_visits[state], learner.status)
        best, total = learner.best_value(state), 0.0
        for action in range(len(learner.actions)):
            behind = value_if_allowed(learner, learner.q, state, action) - best
            if behind == 0 or behind <= -40 * temperature:  # e ** -40 would be lost in the sum
                self.weights[action] = behind == 0
            else:
                self.weights[action] = math.exp(behind / temperature)
            total += self.weights[action]
        return total

    def fades_out(self, settings: Settings) -> str:
        temperature = schedule_of(settings.temperature)
        goes_on = temperature.limit > 0 or temperature.start * temperature.power > 0
        return "" if goes_on else "Leave --temperature at its default, which cools slowly."


class UpperConfidence(Explorer):
    """The largest Q + bonus * sqrt(ln(visits to the state) / visits to the pair); untried first."""

    title = "UCB"

    bonus: float
    scores: Floats  # scratch, one for each action

    def start(self, q: Floats) -> None:
        self.scores = apart(np.zeros(q.shape[1]))

    def choose(self, learner: Learner, state: int) -> int:
        best = self.score(learner, state)
        chosen, ties = 0, 0
        for action in range(len(learner.actions)):
            if self.scores[action] == best:
                ties += 1
                if ties == 1 or below(learner.rng, ties) == 0:
                    chosen = action
        learner.status["explored"] = learner.q[state, chosen] < learner.best_value(state)
        return chosen

    def expect(self, learner: Learner, state: int) -> float:
        best, total, ties = self.score(learner, state), 0.0, 0
        for action in range(len(learner.actions)):
            if self.scores[action] == best:
                total += learner.q[state, action]
                ties += 1
        return total / ties

    def score(self, learner: Learner, state: int) -> float:
        log_visits, best = math.log(max(1, learner.state_visits[state])), -np.inf
        for action in range(len(learner.actions)):
            visits = learner.visits[state, action]
            score = value_if_allowed(learner, learner.q, state, action)
            if score > -np.inf:
                score += self.bonus * math.sqrt(log_visits / visits) if visits else np.inf
            self.scores[action] = score
            best = max(best, score)
        return best

    def fades_out(self, settings: Settings) -> str:
        return "" if settings.bonus else "Use a --bonus above 0."


@inlined
def random_action(learner: Learner, state: int) -> int:
    while True:
        action = below(learner.rng, len(learner.actions))
        if learner.allows(state, action):
            return action


@inlined
def greedy_action(learner: Learner, q: Floats, state: int) -> int:
    """The best allowed action. Ties break at random."""
    # The last answer usually still stands, and the processor can run ahead while that is checked.
    guess = int(learner.last_greedy[state])
    if guess < len(learner.actions) and is_sole_best(learner, q, state, guess):
        return guess
    best = best_in(learner, q, state)
    ties = 0
    for action in range(len(learner.actions)):
        ties += value_if_allowed(learner, q, state, action) >= best
    if ties > 1:
        learner.last_greedy[state] = len(learner.actions)
        return nth_at_least(learner, q, state, best, below(learner.rng, ties))
    chosen = learner.last_greedy[state] = nth_at_least(learner, q, state, best, 0)
    return chosen


@inlined
def is_sole_best(learner: Learner, q: Floats, state: int, action: int) -> bool:
    if len(learner.actions) == 1:
        return True
    rest = value_if_allowed(learner, q, state, int(action == 0))
    for place in range(1, len(learner.actions) - 1):
        value = value_if_allowed(learner, q, state, place + (place >= action))
        rest = value if value > rest else rest  # `max` is slower
    return value_if_allowed(learner, q, state, action) > rest


@inlined
def nth_at_least(learner: Learner, q: Floats, state: int, value: float, skip: int) -> int:
    """The action that comes after `skip` others whose Q is at least `value`."""
    chosen, met = 0, 0
    for action in range(len(learner.actions) - 1):  # with no branch to mispredict
        met += value_if_allowed(learner, q, state, action) >= value
        chosen += met <= skip
    return chosen
