"""The expected discounted reward."""

import numpy as np

from tabq.arrays import Floats
from tabq.exact.bellman import Model, action_values, enclosure, greedy, model_of, rounding_error
from tabq.exact.chains import SMALL
from tabq.exact.evaluation import mean_over
from tabq.exact.mixing import mixes_well, modified_policy_iteration
from tabq.exact.objectives.objective import Objective
from tabq.exact.optimum import Optimum
from tabq.exact.policy_iteration import error_bounds, policy_iteration
from tabq.exact.sweeps import sweep_outward
from tabq.problems.mdp import MDP

MOST_SHARPENED = 20_000  # states; past this, policy iteration takes too long


class Discounted(Objective):
    name, meaning = "discounted", "the expected discounted {} from the start"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        gamma, model = self.gamma, model_of(mdp, self.gamma)
        if mdp.n_states <= SMALL:
            best = Optimum.of(mdp, model.reward, model.reward.argmax(axis=1), np.inf)
        else:
            spread = 0.9 * tolerance * (1 - gamma)
            found = mixes_well(mdp) and modified_policy_iteration(model, mdp.has_endings, spread)
            values = found[0] if found else sweep_outward(mdp, model, gamma, spread)
            best = self._certified(mdp, model, values)
        if best.bound <= tolerance:
            return best
        return self._certified(mdp, model, policy_iteration(mdp, model, gamma, best.policy)[0])

    def sharpened(self, mdp: MDP, best: Optimum) -> Optimum:
        if mdp.n_states > MOST_SHARPENED:
            finest = 8 * rounding_error(mdp, best.values) / (1 - self.gamma)
            return self.solve(mdp, finest) if finest < best.bound / 4 else best
        model = model_of(mdp, self.gamma)
        values, policy = policy_iteration(mdp, model, self.gamma, best.policy)
        errors = error_bounds(mdp, model, self.gamma, values, policy)
        best = Optimum.of(mdp, action_values(model, values), policy, float(errors.max()))
        return best._replace(errors=errors)

    def _certified(self, mdp: MDP, model: Model, values: Floats) -> Optimum:
        """From any guess at V*, with a bound that does not depend on how it was got."""
        q, policy, best = greedy(model, values)
        acting = best > -np.inf
        low, high = enclosure(mdp, np.where(acting, best - values, 0), self.gamma)
        if low > 0 or high < 0:
            q += (low + high) / 2
            best += (low + high) / 2
        best[~acting], policy[~acting] = 0, -1
        bound = high - low + rounding_error(mdp, values) / (1 - self.gamma)
        return Optimum(q, best, policy, mean_over(mdp.start, best), bound)
