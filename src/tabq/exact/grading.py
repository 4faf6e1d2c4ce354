"""How far a table, and the policy that goes with it, are from optimal."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.exact.evaluation import epsilon_greedy, walk, where_it_leads
from tabq.exact.solving import Optimum, optimum, soft_optimum
from tabq.problems.mdp import MDP

NEAR_OPTIMAL = 0.001  # as a share of |V*|
_REMEMBERED_BYTES = 20_000_000


@dataclass(frozen=True)
class Grade:
    """Values are expected discounted returns from the start. What does not apply is None."""

    value: float  # at gamma 1: -inf if the policy may lose for ever, NaN if undefined
    exact: bool  # from a model, not estimated from episodes
    episode_return: float  # undiscounted, within the time limit
    optimal_value: float | None = None
    regret: float | None = None
    relative_regret: float | None = None  # as a share of |V*|; see Grader.scale
    low: float | None = None  # a 95% interval for an estimated value
    high: float | None = None
    q_error: float | None = None  # the largest |Q - Q*| in a reachable state
    optimal_share: float | None = None  # of reachable states, those with an optimal action
    epsilon_greedy_value: float | None = None  # the policy's value while it goes on exploring
    best_epsilon_greedy_value: float | None = None

    @property
    def near_optimal(self) -> bool:
        return self.relative_regret is not None and self.relative_regret <= NEAR_OPTIMAL


class Grader:
    """Solves a problem once, and then grades any number of tables on it.

    With an `epsilon`, tables are held against the best epsilon-greedy policy's as well.
    """

    def __init__(self, mdp: MDP, gamma: float, epsilon: float = 0.0) -> None:
        self.mdp, self.gamma, self.epsilon = mdp, gamma, epsilon
        sizes = np.abs(mdp.expected_reward[mdp.expected_reward != 0])
        self._smallest = float(sizes.min()) if len(sizes) else 1.0
        self._tolerance = 1e-9 * float(sizes.max(initial=self._smallest))
        self.best = optimum(mdp, gamma, self._tolerance)
        self._known: dict[tuple[bytes, bool], float] = {}

    @cached_property
    def aim(self) -> Optimum:
        """What the learner's table should approach."""
        if self.epsilon == 0:
            return self.best
        return soft_optimum(self.mdp, self.gamma, self.epsilon, self._tolerance)

    @cached_property
    def scale(self) -> float:
        """|V*|. Where that cannot be told from zero, the smallest reward stands in for it."""
        is_zero = abs(self.best.value) <= min(self.best.bound, self._tolerance)
        return self._smallest if is_zero else abs(self.best.value)

    def grade(self, q: Floats, policy: Ints) -> Grade:
        reachable, soft = self.mdp.reachable, self.epsilon > 0
        compared = reachable[:, None] & np.isfinite(self.aim.q)
        return replace(
            self.grade_policy(policy),
            q_error=float(np.abs(q[compared] - self.aim.q[compared]).max(initial=0)),
            optimal_share=float((self.losses(policy)[reachable] == 0).mean()),
            epsilon_greedy_value=self.exploring_value(policy) if soft else None,
            best_epsilon_greedy_value=self.aim.value if soft else None,
        )

    def grade_policy(self, policy: Ints) -> Grade:
        """The part of the grade that is about what the policy earns."""
        (policy,) = where_it_leads(self.mdp, policy[np.newaxis])
        value = self._worth(policy)
        is_total = self.gamma == 1 and self.mdp.time_limit is None
        episode_return = value if is_total else self._worth(policy, within_limit=True)
        shortfall = (self.regret(value), self.relative_regret(value))
        return Grade(value, True, episode_return, self.best.value, *shortfall)

    def value(self, policy: Ints) -> float:
        return self.values(policy[np.newaxis])[0]

    def values(self, policies: Ints) -> list[float]:
        return list(map(self._worth, where_it_leads(self.mdp, policies)))

    def exploring_value(self, policy: Ints) -> float:
        return walk(self.mdp, epsilon_greedy(self.mdp, policy, self.epsilon)).value(self.gamma)

    def regret(self, value: float) -> float:
        """NaN where there is nothing to compare: the value is undefined, or V* is -inf."""
        shortfall = self.best.value - value
        return 0.0 if shortfall <= 1e-13 * abs(value) < math.inf else shortfall

    def relative_regret(self, value: float) -> float:
        return self.regret(value) / self.scale

    def optimal_actions(self, aim: Optimum | None = None) -> Bools:
        """Shape (states, actions). Actions that the solver cannot tell apart all count."""
        q, bound = (aim or self.best).q, (aim or self.best).bound
        best = q.max(axis=1, keepdims=True)
        margin = 2 * min(bound, self._tolerance) + 1e-12 * np.abs(best)
        return np.asarray((q >= best - margin) & self.mdp.allowed)

    def losses(self, policy: Ints) -> Floats:
        """What each state's action costs, if every later one is optimal."""
        wrong = np.flatnonzero(~self._is_optimal[np.arange(len(policy)), policy] & (policy >= 0))
        losses = np.zeros(len(policy))
        losses[wrong] = self.best.values[wrong] - self.best.q[wrong, policy[wrong]]
        return losses

    @cached_property
    def _is_optimal(self) -> Bools:
        return self.optimal_actions()

    def _worth(self, policy: Ints, within_limit: bool = False) -> float:
        """Many seeds come to the same policy, as far as the states that it reaches go."""
        key = (policy.tobytes(), within_limit)
        known = self._known.get(key)
        if known is None:
            if len(self._known) * policy.nbytes > _REMEMBERED_BYTES:
                self._known.clear()
            route, limit = walk(self.mdp, policy), self.mdp.time_limit
            known = route.episode_return(limit) if within_limit else route.value(self.gamma)
            self._known[key] = known
        return known
