"""The algorithms and ways of exploring by name, with the settings and memory that each needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.learning.experience import DynaQ
from tabq.learning.exploration import EpsilonGreedy, Softmax, UpperConfidence
from tabq.learning.multistep import NStepSarsa, SarsaLambda, Traces, WatkinsQLambda
from tabq.learning.rules import DoubleQ, ExpectedSarsa, QLearning, Sarsa

if TYPE_CHECKING:
    from tabq.learning.settings import Settings


class Entry(NamedTuple):
    title: str
    build: Callable[[Any, Floats], Any]  # from the Settings and the starting table
    settings: tuple[str, ...] = ()  # those that only it uses
    on_policy: bool = False  # it learns the value of the exploring policy
    plans: bool = False  # it needs the learner's experience


def _scratch(q: Floats) -> Floats:
    return apart(np.zeros(q.shape[1]))


def _counter() -> Ints:
    return apart(np.zeros(1, np.int64))


def _traces(settings: Settings, q: Floats) -> Traces:
    states, actions = np.zeros((2, q.size), np.int64)
    return Traces(settings.lam or 0.0, states, actions, np.zeros(q.size), _counter())


def _n_step(settings: Settings, q: Floats) -> NStepSarsa:
    states, actions = np.zeros((2, settings.n_steps or 1), np.int64)
    return NStepSarsa(states, actions, np.zeros(len(states)), _counter())


ALGORITHMS = {
    "q-learning": Entry("Q-learning", lambda settings, q: QLearning()),
    "sarsa": Entry("SARSA", lambda settings, q: Sarsa(), on_policy=True),
    "expected-sarsa": Entry("Expected SARSA", lambda settings, q: ExpectedSarsa(), on_policy=True),
    "double-q": Entry("Double Q-learning", lambda settings, q: DoubleQ(np.stack([q, q]))),
    "n-step-sarsa": Entry("n-step SARSA", _n_step, ("n_steps",), on_policy=True),
    "sarsa-lambda": Entry(
        "SARSA(lambda)", lambda settings, q: SarsaLambda(_traces(settings, q)), ("lam",), True
    ),
    "q-lambda": Entry(
        "Watkins's Q(lambda)", lambda settings, q: WatkinsQLambda(_traces(settings, q)), ("lam",)
    ),
    "dyna-q": Entry(
        "Dyna-Q",
        lambda settings, q: DynaQ(settings.planning_steps),
        ("planning_steps",),
        plans=True,
    ),
}

EXPLORERS = {
    "epsilon-greedy": Entry(
        "epsilon-greedy", lambda settings, q: EpsilonGreedy(settings.epsilon_schedule), ("epsilon",)
    ),
    "softmax": Entry(
        "softmax",
        lambda settings, q: Softmax(settings.temperature_schedule, _scratch(q)),
        ("temperature",),
    ),
    "ucb": Entry(
        "UCB", lambda settings, q: UpperConfidence(settings.bonus, _scratch(q)), ("bonus",)
    ),
}
