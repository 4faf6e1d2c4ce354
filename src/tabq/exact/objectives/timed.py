"""The discount and the average where steps take time. Each solves an ordinary model instead."""

import numpy as np

from tabq.arrays import Choices, Floats
from tabq.exact.durations import bound_at_gamma_1, discounted_by_steps, evened
from tabq.exact.objectives.average import Average
from tabq.exact.objectives.discounted import Discounted
from tabq.exact.objectives.objective import Objective
from tabq.exact.objectives.total import Total
from tabq.exact.optimum import Optimum
from tabq.problems.mdp import MDP


class TimedDiscounted(Discounted):
    @property
    def title(self) -> str:
        return f"{super().title} for each unit of time"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        objective, ordinary = self._ordinary(mdp)
        best = objective.solve(ordinary, tolerance)
        if objective.gamma == 1 and best.bound > tolerance:
            return best._replace(bound=min(best.bound, bound_at_gamma_1(ordinary, best)))
        return best

    def sharpened(self, mdp: MDP, best: Optimum) -> Optimum:
        objective, ordinary = self._ordinary(mdp)
        return objective.sharpened(ordinary, best)

    def value(
        self, mdp: MDP, policy: Choices, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        objective, ordinary = self._ordinary(mdp)
        return objective.value(ordinary, policy, reward, if_cheap)

    def values(self, mdp: MDP, policy: Choices) -> Floats:
        objective, ordinary = self._ordinary(mdp)
        return objective.values(ordinary, policy)

    def long_run(self, mdp: MDP, policy: Choices, value: float) -> dict[str, float]:
        if mdp.can_end:
            return super().long_run(mdp, policy, value)
        return {"reward_per_step": TimedAverage().value(mdp, policy, if_cheap=True)}

    def _ordinary(self, mdp: MDP) -> tuple[Objective, MDP]:
        ordinary, gamma = discounted_by_steps(mdp, self.gamma)
        return Total() if gamma == 1 else Discounted(gamma), ordinary


class TimedAverage(Average):
    meaning = "the long-run {} for each unit of time"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        ordinary, time, tick, lent = evened(mdp)
        best = super().solve(ordinary, tolerance)
        # What an action falls short by was for each unit of time, and a bias was for each tick.
        biases = tick * best.values + lent * np.asarray(best.gains)
        q = biases[:, None] + (best.q - best.values[:, None]) * time
        return best._replace(q=q, values=biases)

    def value(
        self, mdp: MDP, policy: Choices, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        ordinary, time, *_ = evened(mdp)
        rate = None if reward is None else reward / time
        return super().value(ordinary, _by_time(policy, time), rate, if_cheap)

    def values(self, mdp: MDP, policy: Choices) -> Floats:
        ordinary, time, *_ = evened(mdp)
        return super().values(ordinary, _by_time(policy, time))


def _by_time(policy: Choices, time: Floats) -> Choices:
    """From each action's share of a state's steps to its share of the time that is spent there."""
    if policy.ndim == 1:
        return policy
    spent = policy * time
    return np.asarray(spent / np.maximum(spent.sum(axis=1, keepdims=True), 1e-300))
