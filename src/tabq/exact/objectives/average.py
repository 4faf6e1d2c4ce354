"""The long-run reward a step."""

import numpy as np

from tabq.arrays import Floats
from tabq.exact.chains import SMALL, chain_of
from tabq.exact.evaluation import PolicyArray, walk
from tabq.exact.objectives.discounted import Discounted
from tabq.exact.objectives.objective import Objective
from tabq.exact.optimum import Optimum, fine_tolerance
from tabq.problems.mdp import MDP


class Average(Objective):
    name, meaning = "average", "the long-run {} a step"
    counts_every_step = False

    @property
    def title(self) -> str:
        return "long-run average"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        from tabq.exact.multichain import solve_average  # SciPy is slow to import

        # A far-sighted discounted policy is nearly right, and saves most of the rounds.
        far_sighted = Discounted(1 - (1e-5 if mdp.n_states <= SMALL else 1e-3))
        return solve_average(mdp, far_sighted.solve(mdp, 1e6 * fine_tolerance(mdp)).policy)

    def value(
        self, mdp: MDP, policy: PolicyArray, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        return walk(mdp, policy, reward).gain(if_cheap)

    def values(self, mdp: MDP, policy: PolicyArray) -> Floats:
        from tabq.exact.gains import LongRun

        chain = chain_of(mdp, policy, np.arange(mdp.n_states), mdp.expected_reward)
        return LongRun(chain).gains(chain.reward)

    def episode_return(self, mdp: MDP, policy: PolicyArray, value: float) -> float:
        return np.nan

    def table_error(self, differences: Floats) -> float:
        """Only how a state's actions differ means anything, so a shift of its row is no error."""
        spreads = np.fmax.reduce(differences, axis=1) - np.fmin.reduce(differences, axis=1)
        return super().table_error(spreads / 2)
