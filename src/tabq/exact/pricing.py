"""The best mixture of policies within limits, by column generation (Dantzig and Wolfe, 1960).

A small linear programme mixes the policies found so far, and so puts a price on each limit. The
objective's own solver then finds the best policy at those prices, until that is no better.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import linprog

from tabq.arrays import Bools, Choices, Floats
from tabq.errors import TabqError
from tabq.exact.bellman import largest
from tabq.exact.durations import paying
from tabq.exact.limits import LEEWAY, Limit, charges
from tabq.exact.objectives import Objective
from tabq.exact.optimum import Optimum, fine_tolerance
from tabq.problems.mdp import MDP

MAGNIFIED = 1e3  # HiGHS's tolerances are absolute, and go no finer than 1e-10
_FINEST: Any = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class Candidate(NamedTuple):
    policy: Choices
    value: float
    excess: Floats  # over each limit, in its unit

    @property
    def is_finite(self) -> bool:
        return bool(np.isfinite([self.value, *self.excess]).all())


class Mixture(NamedTuple):
    weights: Floats  # of the candidates
    value: float
    excess: Floats
    prices: Floats  # for each limit's unit

    @property
    def allowance(self) -> float:
        """The excess to allow, so that this one is sure to be within it."""
        return float(max(self.excess.max() + 1e-12, 0))


@dataclass(eq=False)
class PriceSearch:
    mdp: MDP
    objective: Objective
    limits: Sequence[Limit]
    reward: Floats
    usable: Bools
    tolerance: float
    candidates: list[Candidate] = field(default_factory=list)
    ceiling: float = np.inf  # proven: no policy within the limits earns more

    def __post_init__(self) -> None:
        self.units = np.array([limit.unit for limit in self.limits])
        self.aim = min(self.tolerance / 8, 1e-9 * (largest(self.reward) or 1))

    def tried(self, policy: Choices) -> Candidate:
        mdp, value = self.mdp, self.objective.value
        names = {limit.measure for limit in self.limits}
        totals = {name: value(mdp, policy, mdp.measures[name]) for name in names}
        excess = [limit.excess(totals[limit.measure]) for limit in self.limits]
        return Candidate(policy, value(mdp, policy, self.reward), excess / self.units)

    def noise(self, mixed: Mixture) -> float:
        """A value this close to the mixture's counts as the same."""
        return float(4 * self.aim + 4e-12 * (abs(mixed.value) + mixed.prices.sum()))

    def mixture(self, allowance: float | None) -> Mixture:
        """The best with no excess over `allowance`. If that is None, the one with least excess."""
        if not all(each.is_finite for each in self.candidates):
            raise self._endless()
        values = np.array([each.value for each in self.candidates])
        excess = np.array([each.excess for each in self.candidates])
        size = float(np.ptp(values)) or 1.0
        costs = (values.max() - values) / size * (allowance is not None)
        held = None if allowance is None else allowance * MAGNIFIED
        found = linprog(  # for the weights, and then the largest excess
            MAGNIFIED * np.append(costs, allowance is None),
            MAGNIFIED * np.column_stack([excess.T, -np.ones(len(self.limits))]),
            np.zeros(len(self.limits)),
            [[1] * len(values) + [0]],
            [MAGNIFIED],
            [(0, None)] * len(values) + [(held, held)],
            method="highs-ds",
            options=_FINEST,
        )
        if found.x is None:
            raise TabqError("Floating point cannot settle limits so tight. Ease them a little.")
        weights = np.maximum(found.x[:-1], 0) / MAGNIFIED
        prices = np.maximum(-found.ineqlin.marginals, 0) * (1 if allowance is None else size)
        return Mixture(weights, float(weights @ values), weights @ excess, prices)

    def nearest(self) -> Mixture:
        """One that keeps to the limits, or else the one whose largest excess is least."""
        if not self.candidates:
            self._add(1.0, np.zeros(len(self.limits)))
        while (mixed := self.mixture(None)).excess.max() > 0:
            if mixed.prices @ (mixed.excess - self._add(0.0, mixed.prices).excess) <= LEEWAY / 10:
                break
        return mixed

    def best(self, allowance: float) -> Mixture:
        """`priced` is then the optimum at its prices. Where the value has a kink, a little more
        allowance makes them the worth of more slack, and not the cost of less."""
        known = {(each.value, *each.excess) for each in self.candidates}
        while True:
            mixed = self.mixture(allowance + LEEWAY)
            _, value, excess = self._add(1.0, mixed.prices)
            gain = value - mixed.value - mixed.prices @ (excess - mixed.excess)
            if gain <= self.aim or (value, *excess) in known:
                return self.mixture(allowance)._replace(prices=mixed.prices)
            known.add((value, *excess))

    def _add(self, weight: float, prices: Floats) -> Candidate:
        """The best policy for `weight` times the reward, less each excess at its price."""
        # At gamma 1, whatever is not counted at all may add up for ever.
        for least in (0, LEEWAY * (weight * largest(self.reward) + prices.sum() or 1)):
            weight = max(weight, least / (largest(self.reward) or 1))
            self.priced = self._optimum(weight, np.maximum(prices, least) / self.units)
            if (found := self.tried(self.priced.policy)).is_finite:
                self.candidates.append(found)
                return found
        raise self._endless()

    def _optimum(self, weight: float, prices: Floats) -> Optimum:
        mdp = paying(self.mdp, weight * self.reward - charges(self.mdp, self.limits, prices))
        vars(mdp)["allowed"] = self.usable
        try:
            best = self.objective.solve(mdp, self.aim if weight == 1 else fine_tolerance(mdp))
        except TabqError as error:
            raise (self._endless() if self.objective.name == "total" else error) from None
        if weight == 1:
            credit = float(prices @ [limit.sign * limit.level for limit in self.limits])
            self.ceiling = min(self.ceiling, best.value + credit + best.error_at(mdp.start))
        return best

    def _endless(self) -> TabqError:
        return TabqError(
            "At gamma 1 the reward or a limited measure can add up for ever here, so the limits "
            "cannot be priced. Use a gamma below 1, --horizon or --average."
        )
