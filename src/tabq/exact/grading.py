"""How far a table, and the policy that goes with it, are from optimal."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.exact.baselines import best_fixed, random_value
from tabq.exact.chains import SMALL
from tabq.exact.evaluation import epsilon_greedy, values_together
from tabq.exact.objectives import Objective, objective_of
from tabq.exact.optimum import Optimum, fine_tolerance
from tabq.exact.solving import soft_optimum
from tabq.exact.yardstick import yardstick
from tabq.problems.mdp import MDP

NEAR_OPTIMAL = 0.001  # as a share of the yardstick
_REMEMBERED_BYTES = 20_000_000
_OUTCOMES_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class Grade:
    """Values are from the start, under the objective. What does not apply is None."""

    value: float  # at gamma 1: -inf if the policy may lose for ever, NaN if undefined
    exact: bool  # from a model, not estimated from episodes
    episode_return: float  # undiscounted, within the time limit
    optimal_value: float | None = None
    regret: float | None = None
    relative_regret: float | None = None  # regret / yardstick; NaN if too fine to resolve
    gap: float | None = None  # regret / |optimal value|; None where that is 0
    low: float | None = None  # a 95% interval for an estimated value
    high: float | None = None
    regret_high: float | None = None  # with no model: a 95% upper bound, from a run's counts
    q_error: float | None = None  # the largest |Q - Q*| in a reachable state
    optimal_share: float | None = None  # of reachable states, those with an optimal action
    epsilon_greedy_value: float | None = None  # the policy's value while it goes on exploring
    best_epsilon_greedy_value: float | None = None
    yardstick: float | None = None  # how much there is to gain by choosing well
    random_value: float | None = None
    best_fixed_value: float | None = None  # of one action, taken wherever it is allowed
    best_fixed_action: Hashable = None
    best_episode_return: float | None = None  # of any policy, within the time limit
    ending_chance: float | None = None  # that an episode ever ends, where one can
    reward_per_step: float | None = None  # in the long run, where none can

    @property
    def near_optimal(self) -> bool:
        return self.relative_regret is not None and self.relative_regret <= NEAR_OPTIMAL

    @property
    def gap_high(self) -> float | None:
        """The gap at a regret of `regret_high`. None if the optimal value could be 0."""
        if self.regret_high is None or self.value <= 0 <= self.value + self.regret_high:
            return None
        return self.regret_high / abs(self.value + self.regret_high)

    @property
    def unresolved(self) -> bool:
        """Whether the solver's own error leaves it open if the policy is near-optimal."""
        return math.isnan(self.relative_regret or 0) and math.isfinite(self.regret or 0)

    @property
    def limit_binds(self) -> bool:
        """Whether some policy earns over 1% more within the time limit."""
        if (best := self.best_episode_return) is None:
            return False
        size = min(abs(best), self.yardstick or math.inf)
        return best - self.episode_return > 0.01 * size + 1e-9 * abs(best) + 1e-300


def gap_of(regret: float, optimal_value: float, error: float) -> float | None:
    """The optimality gap. None where the optimal value is 0, but for the solver's `error`."""
    return regret / abs(optimal_value) if abs(optimal_value) > error else None


def grade_of_optimum(mdp: MDP, objective: Objective, best: Optimum, epsilon: float) -> Grade:
    """With an `epsilon`, `best` is the best epsilon-greedy policy."""
    policy = epsilon_greedy(mdp, best.policy, epsilon) if epsilon else best.policy
    episode_return = objective.episode_return(mdp, policy, best.value)
    figures = best_fixed(mdp, objective) | objective.long_run(mdp, policy, best.value)
    figures["random_value"] = random_value(mdp, objective)
    figures["best_episode_return"] = objective.best_episode_return(mdp)
    gap = gap_of(0.0, best.value, best.error_at(mdp.start))
    return Grade(best.value, True, episode_return, best.value, 0.0, 0.0, gap, **figures)


class Grader:
    """Solves a problem once, and then grades any number of tables on it.

    With an `epsilon`, tables are held against the best epsilon-greedy policy's as well.
    """

    def __init__(self, mdp: MDP, gamma: float, epsilon: float = 0.0) -> None:
        self.mdp, self.gamma, self.epsilon = mdp, gamma, epsilon
        self.objective = objective = objective_of(mdp, gamma)
        self._random_value = random_value(mdp, objective)
        self.best = objective.solve(mdp, fine_tolerance(mdp))
        self.yardstick = yardstick(mdp, objective, self.best, self._random_value)
        is_blunt = self.best.error_at(mdp.start) > 1e-3 * NEAR_OPTIMAL * self.yardstick
        if is_blunt and (sharper := objective.sharpened(mdp, self.best)) is not self.best:
            self.best = sharper
            self.yardstick = yardstick(mdp, objective, sharper, self._random_value)
        self._error = self.best.error_at(mdp.start)
        # Many seeds come to the same policy, as far as the states that it reaches go.
        self._values: dict[bytes, float] = {}
        self._returns: dict[bytes, float] = {}

    @cached_property
    def aim(self) -> Optimum:
        """What the learner's table should approach."""
        if self.epsilon == 0:
            return self.best
        return soft_optimum(self.mdp, self.gamma, self.epsilon, fine_tolerance(self.mdp))

    def grade(self, policy: Choices, q: Floats | None = None) -> Grade:
        """`policy` is an action, or each action's chance, for each state. `q` is its table."""
        grade = self.grade_policy(policy)
        long_run: Any = self.objective.long_run(self.mdp, policy, grade.value)
        grade, soft = replace(grade, **long_run), self.epsilon > 0
        if q is None:
            return grade
        if policy.ndim == 2:
            return replace(grade, q_error=self.table_error(q))
        return replace(
            grade,
            q_error=self.table_error(q),
            optimal_share=float((self.losses(policy)[self.mdp.reachable] == 0).mean()),
            epsilon_greedy_value=self.exploring_value(policy) if soft else None,
            best_epsilon_greedy_value=self.aim.value if soft else None,
        )

    def grade_policy(self, policy: Choices) -> Grade:
        """The part of the grade that is about what the policy earns."""
        mdp, objective = self.mdp, self.objective
        if policy.ndim == 2:
            value = objective.value(mdp, policy)
            earned = objective.episode_return(mdp, policy, value)
        else:
            kept = objective.relevant(mdp, policy[np.newaxis])
            (value,) = _recalled(self._values, kept, self._valued)
            (earned,) = _recalled(
                self._returns, kept, lambda new: [objective.episode_return(mdp, new[0], value)]
            )
        return Grade(value, True, earned, **self._standing(value))

    def _standing(self, value: float) -> dict[str, Any]:
        """The fields of a Grade that say where a value stands."""
        shortfall = {"regret": self.regret(value), "relative_regret": self.relative_regret(value)}
        optimum = {"optimal_value": self.best.value, "gap": self.gap(value)}
        return optimum | shortfall | self._baselines

    def table_error(self, q: Floats) -> float:
        """The largest, against the aim, in the states that can be reached."""
        compared = self.mdp.reachable[:, None] & np.isfinite(self.aim.q)
        differences = np.subtract(q, self.aim.q, out=np.full(q.shape, np.nan), where=compared)
        return self.objective.table_error(differences)

    def value(self, policy: Ints) -> float:
        return self.values(policy[np.newaxis])[0]

    def values(self, policies: Ints) -> list[float]:
        return _recalled(self._values, self.objective.relevant(self.mdp, policies), self._valued)

    def exploring_value(self, policy: Ints) -> float:
        return self.objective.value(self.mdp, epsilon_greedy(self.mdp, policy, self.epsilon))

    def regret(self, value: float) -> float:
        """NaN where there is nothing to compare: the value is undefined, or V* is -inf."""
        shortfall = self.best.value - value
        rounding = min(self._error, 1e-11 * abs(value))
        return 0.0 if shortfall <= rounding and math.isfinite(value) else shortfall

    def gap(self, value: float) -> float | None:
        return gap_of(self.regret(value), self.best.value, self._error)

    def relative_regret(self, value: float) -> float:
        """As a share of the yardstick. NaN where the solver's error could hide a shortfall."""
        regret, error = self.regret(value), self._error
        is_open = regret - error <= NEAR_OPTIMAL * self.yardstick < regret + error
        return math.nan if is_open else regret / self.yardstick

    def optimal_actions(self, aim: Optimum | None = None) -> Bools:
        return (aim or self.best).optimal_actions(self.mdp)

    def losses(self, policy: Ints) -> Floats:
        """What each state's action costs, if every later one is optimal."""
        wrong = np.flatnonzero(~self._is_optimal[np.arange(len(policy)), policy] & (policy >= 0))
        losses = np.zeros(len(policy))
        losses[wrong] = self.best.values[wrong] - self.best.q[wrong, policy[wrong]]
        return losses

    @cached_property
    def _baselines(self) -> dict[str, Any]:
        return best_fixed(self.mdp, self.objective) | {
            "random_value": self._random_value,
            "best_episode_return": self.objective.best_episode_return(self.mdp),
            "yardstick": self.yardstick,
        }

    @cached_property
    def _is_optimal(self) -> Bools:
        return self.optimal_actions()

    def _valued(self, policies: list[Ints]) -> Iterator[float]:
        mdp, is_plain_sum = self.mdp, self.objective.name in ("discounted", "total")
        if mdp.n_states > SMALL or mdp.has_durations or not is_plain_sum:
            yield from (self.objective.value(mdp, policy) for policy in policies)
            return
        size = 1 + _OUTCOMES_AT_ONCE // (1 + mdp.n_outcomes)
        for at in range(0, len(policies), size):
            yield from values_together(mdp, np.array(policies[at : at + size]), self.gamma).tolist()


def _recalled(
    memory: dict[bytes, float],
    policies: Ints,
    work_out: Callable[[list[Ints]], Iterable[float]],
) -> list[float]:
    """A figure for each policy. Only new ones are worked out. Other threads share the `memory`."""
    keyed = [(policy.tobytes(), policy) for policy in policies]
    found = {key: figure for key, _ in keyed if (figure := memory.get(key)) is not None}
    if new := {key: policy for key, policy in keyed if key not in found}:
        if len(memory) * len(keyed[0][0]) > _REMEMBERED_BYTES:
            memory.clear()
        found.update(zip(new, work_out([*new.values()]), strict=True))
        memory.update(found)
    return [found[key] for key, _ in keyed]
