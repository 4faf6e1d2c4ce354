"""What a table's policy does in a state where nothing was ever tried."""

from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools
from tabq.errors import TabqError
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Chances, Policy
from tabq.problems.problem import Problem


class Fallback(NamedTuple):
    given: Any  # None if it was in a file, which could not hold it
    policy: Policy

    @staticmethod
    def of(given: Any, problem: Problem) -> "Fallback":
        policy = policy_of(problem, given)
        return Fallback(given if policy.action is None else problem.actions[policy.action], policy)

    @property
    def words(self) -> str:
        if self.policy.action is None:
            return f"what your fallback, {self.policy.name}, gives"
        return f"{self.given!r} if it is allowed"

    def packed(self, unknown: Bools | None) -> list[Any]:
        """With a model, it holds all that the fallback says in the `unknown` states."""
        policy, said = self.policy, None
        if policy.action is None and unknown is not None:
            states, allowed = policy.problem.states, policy.problem.allowed
            rows = np.flatnonzero(unknown).tolist()
            said = [(row, list(policy.ask(states[row], allowed[row]).items())) for row in rows]
        return [policy.action, policy.name, said]

    @staticmethod
    def unpacked(packed: list[Any], problem: Problem) -> "Fallback":
        action, name, said = packed
        if action is not None:
            return Fallback.of(problem.actions[action], problem)
        by_row = {row: {int(a): float(p) for a, p in chances} for row, chances in said or ()}

        def ask(state: Any, _: Bools | None) -> Chances:
            if said is None:
                raise TabqError(
                    f"State {state!r} is unknown, and a file cannot hold the fallback, {name}. "
                    "Give it again, as run.fallback."
                )
            return by_row.get(problem.state_index(state), {})

        return Fallback(None, Policy(problem, str(name), ask))
