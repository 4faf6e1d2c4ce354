"""The expected total reward: gamma 1."""

import numpy as np

from tabq.arrays import Choices
from tabq.exact.objectives.objective import Objective
from tabq.exact.optimum import Optimum
from tabq.problems.mdp import MDP


class Total(Objective):
    name, meaning = "total", "the expected total {} from the start"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        from tabq.exact.undiscounted import solve_undiscounted  # SciPy is slow to import

        best = Optimum.of(mdp, *solve_undiscounted(mdp))
        # A free loop ties with the way out of it. Lowering the ties by their last bit makes a
        # plain argmax of the table a policy that earns the table's values.
        q = np.minimum(best.q, np.nextafter(best.values, -np.inf)[:, None])
        acting = np.flatnonzero(best.policy >= 0)
        q[acting, best.policy[acting]] = best.values[acting]
        return best._replace(q=q)

    def episode_return(self, mdp: MDP, policy: Choices, value: float) -> float:
        return super().episode_return(mdp, policy, value) if mdp.time_limit else value
