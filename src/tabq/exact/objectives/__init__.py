"""The ways in which rewards add up: one class for each."""

from tabq.exact.objectives.average import Average
from tabq.exact.objectives.discounted import Discounted
from tabq.exact.objectives.horizon import Horizon
from tabq.exact.objectives.objective import Objective
from tabq.exact.objectives.timed import TimedAverage, TimedDiscounted
from tabq.exact.objectives.total import Total
from tabq.problems.problem import Problem

__all__ = ["Objective", "objective_of"]


def objective_of(problem: Problem, gamma: float) -> Objective:
    is_timed = problem.has_durations
    if problem.average:
        return TimedAverage() if is_timed else Average()
    if problem.horizon:
        return Horizon(gamma, problem.horizon)
    return Total() if gamma == 1 else TimedDiscounted(gamma) if is_timed else Discounted(gamma)
