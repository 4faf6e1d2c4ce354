"""The expected total over a fixed number of steps, by backward induction.

The problem is an `Unrolled` one. Only the model beneath it is read, once for each step.
"""

from dataclasses import dataclass, replace

import numpy as np

from tabq.arrays import Choices, Floats, Ints
from tabq.compiling import compiled
from tabq.exact.bellman import Model, backup, model_of, rounding_error
from tabq.exact.evaluation import as_chances, mean_over
from tabq.exact.objectives.objective import Objective
from tabq.exact.optimum import Optimum
from tabq.problems.mdp import MDP
from tabq.progress import tell_progress

OUTCOMES_A_CALL = 20_000_000  # short enough for Ctrl-C


@dataclass(frozen=True)
class Horizon(Objective):
    name, meaning = "horizon", "the expected total {} over the horizon"

    steps: int = 1

    @property
    def title(self) -> str:
        return f"horizon {self.steps:,}" + (f", {super().title}" if self.gamma < 1 else "")

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        q = np.where(mdp.allowed, mdp.expected_reward, -np.inf)
        values = self._induce(mdp, q, None)
        bound = 2 * self.steps * rounding_error(mdp.base, values)
        return Optimum.of(mdp, q, q.argmax(axis=1), bound)

    def value(
        self, mdp: MDP, policy: Choices, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        return mean_over(mdp.start, self.values(mdp, policy, reward))

    def values(self, mdp: MDP, policy: Choices, reward: Floats | None = None) -> Floats:
        q = (mdp.expected_reward if reward is None else reward).copy()
        return self._induce(mdp, q, as_chances(policy, mdp.n_actions))

    def episode_return(self, mdp: MDP, policy: Choices, value: float) -> float:
        return value if self.gamma == 1 else replace(self, gamma=1.0).value(mdp, policy)

    def best_episode_return(self, mdp: MDP) -> float | None:
        return replace(self, gamma=1.0).solve(mdp, 0).value

    def long_run(self, mdp: MDP, policy: Choices, value: float) -> dict[str, float]:
        return {}

    def relevant(self, mdp: MDP, policies: Ints) -> Ints:
        return np.where(mdp.reachable, policies, -1)

    def _induce(self, mdp: MDP, q: Floats, chances: Floats | None) -> Floats:
        """Add to each reward in `q` what follows it, and return each state's value."""
        model, n = model_of(mdp.base, self.gamma), mdp.base.n_states
        model.reward[:] = 0
        values = np.zeros(len(q) + n)  # with no steps left, nothing more is earned
        per_call = 1 + OUTCOMES_A_CALL // len(model.probability)
        for last in range(self.steps, 0, -per_call):
            _step_back(model, q, chances, values, last, first := max(last - per_call, 0))
            if first and chances is None:
                tell_progress(self.steps - first, self.steps, f"{first:,} steps to go")
        return values[:-n]


@compiled
def _step_back(
    model: Model, q: Floats, chances: Floats | None, values: Floats, last: int, first: int
) -> None:
    """A state is worth its actions' mean under `chances`, or else the best of them."""
    n_states, n_actions = model.reward.shape
    for step in range(last - 1, first - 1, -1):
        later = values[(step + 1) * n_states :]
        for state in range(n_states):
            row, best, mean = step * n_states + state, -np.inf, 0.0
            for action in range(n_actions):
                if chances is None:
                    q[row, action] += backup(model, later, state, action)
                    best = max(best, q[row, action])
                elif chances[row, action] > 0:
                    worth = q[row, action] + backup(model, later, state, action)
                    mean += chances[row, action] * worth
            values[row] = best if best > -np.inf else mean
