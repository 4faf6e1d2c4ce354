"""What every objective answers. The answers given here are for a sum over an unlimited time."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tabq.arrays import Choices, Floats, Ints
from tabq.exact.bellman import best_within, model_of
from tabq.exact.chains import chain_of, chain_values
from tabq.exact.evaluation import mean_over, walk, where_it_leads
from tabq.exact.optimum import Optimum
from tabq.problems.mdp import MDP


@dataclass(frozen=True)
class Objective:
    name: ClassVar[str]  # in JSON
    meaning: ClassVar[str]  # of a value, with a place for "reward" or "cost"
    counts_every_step: ClassVar[bool] = True  # or else a passing mistake costs nothing

    gamma: float = 1.0

    @property
    def title(self) -> str:
        return f"gamma {self.gamma:g}"

    def solve(self, mdp: MDP, tolerance: float) -> Optimum:
        """Where floating point cannot prove `tolerance`, the optimum's `bound` is larger."""
        raise NotImplementedError

    def sharpened(self, mdp: MDP, best: Optimum) -> Optimum:
        """As close as floating point allows, for values that are tiny beside the rewards."""
        return best

    def value(
        self, mdp: MDP, policy: Choices, reward: Floats | None = None, if_cheap: bool = False
    ) -> float:
        """From the start, perhaps with another `reward` for each pair. `if_cheap` gives NaN in
        place of factoring a huge matrix."""
        route = walk(mdp, policy, reward)
        return route.value_if_cheap(self.gamma) if if_cheap else route.value(self.gamma)

    def measures(self, mdp: MDP, policy: Choices) -> dict[str, float]:
        """Each of the model's measures, added up as the reward is."""
        return {name: self.value(mdp, policy, means) for name, means in mdp.measures.items()}

    def values(self, mdp: MDP, policy: Choices) -> Floats:
        """From every state. See `chain_values` for the values that are not finite."""
        chain = chain_of(mdp, policy, np.arange(mdp.n_states), mdp.expected_reward)
        return chain_values(chain, self.gamma)

    def episode_return(self, mdp: MDP, policy: Choices, value: float) -> float:
        """Undiscounted, within the time limit. The policy's `value` may be just that."""
        return walk(mdp, policy).episode_return(mdp.time_limit)

    def best_episode_return(self, mdp: MDP) -> float | None:
        """The most that any policy earns within the time limit, even one that counts steps."""
        values = best_within(model_of(mdp, 1.0), mdp.time_limit) if mdp.time_limit else None
        return None if values is None else mean_over(mdp.start, values)

    def long_run(self, mdp: MDP, policy: Choices, value: float) -> dict[str, float]:
        """The chance that an episode ends; or, where none can, the reward a step."""
        if mdp.can_end:
            return {"ending_chance": walk(mdp, policy).ending_chance()}
        return {} if mdp.has_durations else {"reward_per_step": walk(mdp, policy).gain(True)}

    def relevant(self, mdp: MDP, policies: Ints) -> Ints:
        """Each row, less whatever has no bearing on its value from the start."""
        return where_it_leads(mdp, policies)

    def table_error(self, differences: Floats) -> float:
        """From each entry less its aim, with NaN for those that do not count."""
        return float(np.nanmax(np.abs(differences), initial=0))
