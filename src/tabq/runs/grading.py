"""`tabq.grade`: the same grade as a run's, for a table made elsewhere."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, whole_number
from tabq.exact.grading import Grade, Grader
from tabq.files import StrPath
from tabq.learning.recommending import greedy_policy
from tabq.problems.mdp import MDP
from tabq.problems.opening import Problem, open_problem, split_options
from tabq.runs.estimating import Estimate, estimate_table
from tabq.runs.loading import load
from tabq.runs.result import Outputs, Paths, TableResult
from tabq.runs.run import summarise

WORST_LISTED = 5


class Mistake(NamedTuple):
    state: Hashable
    action: Hashable
    best_action: Hashable
    loss: float  # what the action costs, if every later one is optimal


@dataclass(eq=False, repr=False)
class GradedTable(TableResult):
    """What `tabq.grade` returns. The fields of `grade`, such as `regret`, can be read directly."""

    kind: ClassVar = "grade"
    suffixes: ClassVar = (".csv",)

    problem: Problem
    table: Floats
    recommended: Ints
    grade: Grade
    settings: dict[str, Any]
    grader: Grader | None = None
    estimate: Estimate | None = None

    def __getattr__(self, name: str) -> Any:
        if name not in (*Grade.__dataclass_fields__, "near_optimal"):
            raise AttributeError(name)
        return getattr(self.grade, name)

    @property
    def states(self) -> Sequence[Hashable]:
        return self.problem.states

    @property
    def actions(self) -> Sequence[Hashable]:
        return self.problem.actions

    @property
    def allowed(self) -> Bools:
        return _allowed(self.problem)

    @property
    def q(self) -> Floats:
        return self.table

    @property
    def policy(self) -> Ints:
        return self.recommended

    @property
    def visits(self) -> None:
        return None

    @property
    def worst(self) -> list[Mistake]:
        """The reachable states whose action costs most."""
        if self.grader is None:
            return []
        losses = np.where(self.grader.mdp.reachable, self.grader.losses(self.policy), 0)
        best, actions = self.grader.best.policy, self.actions
        return [
            Mistake(self.states[s], actions[self.policy[s]], actions[best[s]], float(losses[s]))
            for s in np.argsort(-losses, kind="stable")[:WORST_LISTED]
            if losses[s] > 0
        ]

    @property
    def warnings(self) -> list[str]:
        tied = (self.q == self.q.max(axis=1, keepdims=True)) & self.allowed
        undecided = (tied.sum(axis=1) > 1) & (self.grader.mdp.reachable if self.grader else True)
        if self.grade.near_optimal or not undecided.any():
            return []
        return [
            f"In {undecided.sum():,} states the table ties for the best action. The first is "
            "graded, as argmax would take it, unless a `best` column names another."
        ]

    def summary(self) -> dict[str, Any]:
        worst = [mistake._asdict() for mistake in self.worst]
        more = {"worst_states": worst, "warnings": self.warnings, "settings": self.settings}
        return summarise(self.problem, self.grade, **more)


def grade(
    problem: Any,
    table: Any,
    *,
    gamma: float | str | None = None,
    seed: int | str = 0,
    out: Paths = None,
    plot: StrPath | None = None,
    **options: Any,
) -> GradedTable:
    """Grade the greedy policy of a Q-table: an array, a result, or a .npy, .csv or .npz file."""
    outputs = Outputs(GradedTable, out, plot, [problem, table])
    options, unknown = split_options(options)
    opened = open_problem(problem, **options, **unknown)
    discount = opened.discount(gamma)
    q, policy = _checked(opened, *_read(opened, table))
    settings = {"gamma": discount} | options
    if isinstance(opened, MDP):
        grader = Grader(opened, discount)
        result = GradedTable(opened, q, policy, grader.grade(q, policy), settings, grader)
    else:
        settings["seed"] = seed = whole_number("seed", seed, 0, 2**128)
        estimate = estimate_table(opened, q, policy, discount, seed)
        result = GradedTable(opened, q, policy, estimate.grade, settings, estimate=estimate)
    outputs.write(result)
    return result


def _read(problem: Problem, table: Any) -> tuple[Any, Ints | None]:
    """The table's numbers, and the policy that came with them, if one did."""
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        if path.suffix.lower() == ".npy":
            try:
                return np.load(path, mmap_mode="r", allow_pickle=False), None
            except (OSError, ValueError, EOFError) as error:
                cause = getattr(error, "strerror", None) or "it is not a plain array of numbers"
                raise TabqError(f"Cannot read {path}: {cause}.") from None
        if path.suffix.lower() != ".npz":
            raise TabqError("CSV tables are not read yet.")
        table = load(path)
    return (table.q, table.policy) if isinstance(table, TableResult) else (table, None)


def _checked(problem: Problem, table: Any, policy: Ints | None) -> tuple[Floats, Ints]:
    allowed = _allowed(problem)
    try:
        q = np.asarray(table, dtype=float)
    except (TypeError, ValueError):
        raise TabqError("A Q-table is an array of numbers, with a row for each state.") from None
    if q.shape != allowed.shape and q.shape == _natural_shape(problem):
        q = q.reshape(allowed.shape)
    if q.shape != allowed.shape:
        raise TabqError(
            f"{problem.name} has {allowed.shape[0]:,} states and {allowed.shape[1]:,} actions, "
            f"so its table has shape {allowed.shape}, not {q.shape}."
        )
    q = np.where(allowed, q, -np.inf)
    for state, action in np.argwhere(np.isnan(q) | (q == np.inf))[:1]:
        raise TabqError(
            f"The table holds {q[state, action]} for state {problem.states[state]!r}, "
            f"action {problem.actions[action]!r}."
        )
    greedy = greedy_policy(q)
    greedy = np.where((greedy < 0) & allowed.any(axis=1), allowed.argmax(axis=1), greedy)
    if policy is None:
        return q, greedy
    return q, np.where((policy >= 0) & allowed[np.arange(len(q)), policy], policy, greedy)


def _allowed(problem: Problem) -> Bools:
    if isinstance(problem, MDP):
        return problem.allowed
    return np.ones((len(problem.states), len(problem.actions)), dtype=bool)


def _natural_shape(problem: Problem) -> tuple[int, ...]:
    """The shape of a table indexed by row and column, or by each part of an observation."""
    if not isinstance(problem, MDP):
        return (*map(len, problem.states.digits), len(problem.actions))
    return (problem.grid.height, problem.grid.width, problem.n_actions) if problem.grid else ()
