"""The ways in which rewards add up: one class for each."""

from typing import Any

from tabq.exact.objectives.average import Average
from tabq.exact.objectives.discounted import Discounted
from tabq.exact.objectives.horizon import Horizon
from tabq.exact.objectives.objective import Objective
from tabq.exact.objectives.timed import TimedAverage, TimedDiscounted
from tabq.exact.objectives.total import Total

__all__ = ["Objective", "objective_of"]


def objective_of(problem: Any, gamma: float) -> Objective:
    is_timed = getattr(problem, "has_durations", False)
    if getattr(problem, "average", False):
        return TimedAverage() if is_timed else Average()
    if horizon := getattr(problem, "horizon", None):
        return Horizon(gamma, horizon)
    return Total() if gamma == 1 else TimedDiscounted(gamma) if is_timed else Discounted(gamma)
