"""A table made elsewhere, lined up with a problem: as Q-values, as chances, or as actions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.q_table import QTable
from tabq.evaluation.tables.arrays import misshapen, read_array
from tabq.evaluation.tables.dicts import read_dict, unwrapped
from tabq.evaluation.tables.lookup import Entries, Lookup
from tabq.evaluation.tables.rows import read_table
from tabq.exact.evaluation import checked_policy
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.outcomes import SUM_TOLERANCE
from tabq.problems.problem import Problem
from tabq.problems.tables.kinds import is_frame

ROUNDED = 0.02  # how far from 1 a row of chances may add up to, once they are rounded
AS_CHANCES = (
    "The table's rows add up to 1, so they were read as the actions' chances. If they are "
    "Q-values, give their argmax."
)


class GivenTable(NamedTuple):
    problem: Problem  # whose states its rows are for
    choices: Choices  # -1, or zeros, in a state that it leaves out
    notes: tuple[str, ...]
    table: QTable | None = None  # if it holds Q-values
    is_partial: bool = False  # it names its states, and so may leave some out
    warnings: tuple[str, ...] = ()
    whole: Floats | None = None  # the Q-values, with those of actions that are not allowed


def given_table(problem: Problem, given: Any) -> GivenTable:
    """`given` is an array, a dict, a data frame, or the path of a file of rows and columns."""
    problem = problem.for_reading()
    if isinstance(given, Path) or is_frame(given):
        entries = read_table(given, problem)
    elif isinstance(given := unwrapped(given, problem.base), Mapping):
        entries = read_dict(given, problem.base)
    else:
        entries = read_array(given, problem)
    if entries.q.ndim == 1:
        return GivenTable(
            problem, checked_policy(problem, problem.allowed, entries.q), entries.notes
        )
    entries = _for_every_step(problem, entries)
    if (chances := _chances(problem, entries)) is not None:
        return GivenTable(problem, chances, (*entries.notes, AS_CHANCES))
    return _greedy(problem, entries)


def aligned(table: QTable, problem: Problem) -> GivenTable:
    """A result's table. The states and actions that `problem` lacks are left out."""
    own, has_entry = table.problem, table.allowed
    target = problem if own.horizon else problem.base
    is_numbered = isinstance(own.states, range) and isinstance(target.states, range)
    if is_numbered and own.model and table.q.shape != target.allowed.shape:
        raise misshapen(target, table.q.shape)  # its numbers mean other states
    entries = Entries(table.q, table.policy, has_entry)
    if own.states != target.states or own.actions != target.actions:
        entries = _by_label(table, has_entry, target)
    return _greedy(problem, _for_every_step(problem, entries))


def _by_label(table: QTable, has_entry: Bools, problem: Problem) -> Entries:
    lookup, (state, action) = Lookup(problem), np.nonzero(has_entry)
    rows, columns = (
        np.array([-1 if (at := lookup.find(noun, label)) is None else at for label in labels], int)
        for noun, labels in (("state", table.states), ("action", table.actions))
    )
    kept = (rows[state] >= 0) & (columns[action] >= 0)
    if not kept.any():
        raise TabqError(
            f"The policy is for {table.problem.name}, and has no state of {problem.name}."
        )
    state, action = state[kept], action[kept]
    is_best = table.policy[state] == action
    return Entries.at(lookup, rows[state], columns[action], table.q[state, action], is_best)


def greedy_or_first(q: Floats, allowed: Bools) -> Ints:
    """Greedy, and the first allowed action in a state that has no entries."""
    policy = greedy_policy(q)
    return np.where((policy < 0) & allowed.any(axis=1), allowed.argmax(axis=1), policy)


def _for_every_step(problem: Problem, entries: Entries) -> Entries:
    """A table that takes no notice of the steps left is the same at each."""
    steps = len(problem.states) // max(len(entries.q), 1)
    if steps <= 1:
        return entries
    copies: Any = (it if it is None else np.concatenate([it] * steps) for it in entries[:3])
    return Entries._make((*copies, entries.notes))


def _chances(problem: Problem, entries: Entries) -> Floats | None:
    """Rows that add up to 1 are chances. Where each has a single 1, either reading acts alike."""
    if entries.policy is not None and (entries.policy >= 0).any():
        return None
    q = entries.q if entries.given is None else np.where(entries.given, entries.q, 0)
    matters = problem.model.reachable if problem.model else problem.allowed.any(axis=1)
    matters = matters & (True if entries.given is None else entries.given.any(axis=1))
    with np.errstate(invalid="ignore"):
        error = np.where((q >= 0).all(axis=1), np.abs(q.sum(axis=1) - 1), np.inf)
    is_proper = error <= SUM_TOLERANCE
    telling = matters & ~(is_proper & (q == 1).any(axis=1))
    if not telling.any():
        return None
    is_rounded = error[matters].max() <= ROUNDED and (q == q.round(3)).all() and q.shape[1] > 1
    if is_proper[telling].mean() <= 0.5 and not is_rounded:
        return None
    try:
        chances = checked_policy(problem, problem.allowed & (matters | is_proper)[:, None], q)
    except TabqError as fault:
        raise TabqError(f"{fault} If the table holds Q-values, give their argmax.") from None
    return np.asarray(chances, dtype=float)


def _greedy(problem: Problem, entries: Entries) -> GivenTable:
    allowed, warnings = problem.allowed, []
    given = allowed if entries.given is None else allowed & entries.given
    q = np.where(given, entries.q, -np.inf)
    for state, action in np.argwhere(np.isnan(q) | (q == np.inf))[:1]:
        raise TabqError(
            f"The table holds {q[state, action]} for state {problem.states[state]!r}, "
            f"action {problem.actions[action]!r}."
        )
    policy = greedy_or_first(q, allowed)
    if (named := entries.policy) is not None:
        is_allowed = allowed[np.arange(len(q)), named]
        policy = np.where((named >= 0) & is_allowed, named, policy)
        if (
            problem.model
            and (overruled := (named >= 0) & ~is_allowed & problem.model.reachable).any()
        ):
            warnings.append(
                f"In {overruled.sum():,} states, such as {problem.states[overruled.argmax()]!r}, "
                "the policy's action is not allowed. Its best allowed action is graded there."
            )
    table = QTable(problem, q, policy, given)
    choices = np.where(table.known, policy, -1)
    is_partial, is_usable = entries.given is not None, np.isfinite(entries.q)
    whole = np.where(is_usable & entries.given if is_partial else is_usable, entries.q, -np.inf)
    return GivenTable(problem, choices, entries.notes, table, is_partial, tuple(warnings), whole)
