"""The long-run reward a step."""

import numpy as np

from tabq.arrays import Choices, Floats
from tabq.exact.bellman import Model, greedy, largest, model_of, rounding_error
from tabq.exact.chains import SMALL, chain_of
from tabq.exact.evaluation import gains_of, walk
from tabq.exact.mixing import mixes_well, modified_policy_iteration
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
        is_mixed = mdp.n_states > SMALL and mixes_well(mdp)
        if is_mixed and not mdp.has_endings and (best := _with_one_gain(mdp)):
            return best
        from tabq.exact.multichain import solve_average  # SciPy is slow to import

        # A discounted policy that sees across the problem is nearly right, and saves most rounds.
        sight = 1e3 if is_mixed else 1e5 if mdp.n_states <= SMALL else min(mdp.n_states**2, 1e9)
        far_sighted = Discounted(1 - 1 / sight).solve(mdp, 1e6 * fine_tolerance(mdp))
        return solve_average(mdp, far_sighted.policy)

    def value(
        self, mdp: MDP, policy: Choices, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        return walk(mdp, policy, reward).gain(if_cheap)

    def values(self, mdp: MDP, policy: Choices) -> Floats:
        return gains_of(chain_of(mdp, policy, np.arange(mdp.n_states), mdp.expected_reward))

    def episode_return(self, mdp: MDP, policy: Choices, value: float) -> float:
        return np.nan

    def long_run(self, mdp: MDP, policy: Choices, value: float) -> dict[str, float]:
        return {"reward_per_step": value}

    def table_error(self, differences: Floats) -> float:
        """Only how a state's actions differ means anything, so a shift of its row is no error."""
        spreads = np.fmax.reduce(differences, axis=1) - np.fmin.reduce(differences, axis=1)
        return super().table_error(spreads / 2)


def _with_one_gain(mdp: MDP) -> Optimum | None:
    """From every state, the best gain and the greedy policy's lie between the least and the most
    that a backup adds (Odoni, 1969). None unless those two meet."""
    if not (found := modified_policy_iteration(model_of(mdp, 1.0), ends=False)):
        return None
    values = found[0]
    if (mean := _long_run_mean(model_of(mdp, 1.0), values)) is None:
        return None
    q, policy, best = greedy(model_of(mdp, 1.0), values)
    change = np.where(best > -np.inf, best - values, 0)
    gain, bound = float(change.mean()), float(np.ptp(change)) + 2 * rounding_error(mdp, values)
    q -= gain + mean  # biases have a long-run mean of 0
    return Optimum.of(mdp, q, policy, bound)._replace(value=gain, gains=np.full(len(q), gain))


def _long_run_mean(model: Model, values: Floats) -> float | None:
    """Under the greedy policy. None if it depends on the start. It writes over the rewards."""
    policy = greedy(model, values)[1]
    model.reward.fill(-np.inf)
    model.reward[np.arange(len(values)), policy] = values
    found = modified_policy_iteration(model, False, 1e-10 * largest(values))
    return float(found[1].mean()) if found else None
