"""A table made elsewhere, lined up with a problem: as Q-values, as chances, or as actions."""

import copy
from collections.abc import Hashable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.policy import Chances, Policy, if_allowed, surely
from tabq.evaluation.q_table import QTable
from tabq.evaluation.tables.arrays import misshapen, read_array, read_by_state
from tabq.evaluation.tables.dicts import read_dict, unwrapped
from tabq.evaluation.tables.lookup import Entries, Lookup
from tabq.evaluation.tables.rows import read_table
from tabq.exact.evaluation import as_chances, checked_policy
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.growing import GrowingStates
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP
from tabq.problems.outcomes import SUM_TOLERANCE
from tabq.problems.probabilities import NEVER_ROUNDING
from tabq.problems.problem import Problem
from tabq.problems.tables.kinds import is_frame

AS_CHANCES = (
    "The table's rows add up to 1, so they were read as the actions' chances. If they are "
    "Q-values, give their argmax."
)


def table_policy(problem: Problem, given: object) -> Policy:
    """`given` is an array, a dict, a data frame, or the path of a file of rows and columns."""
    own = problem.for_reading()
    if isinstance(given, Path) or is_frame(given):
        entries = read_table(given, own)
    elif isinstance(given := unwrapped(given, own.base), Mapping):
        entries = read_dict(given, own if _has_timed_rows(given, own) else own.base)
    elif own.is_growing:
        entries = read_by_state(given, own, _examples(problem))
    else:
        entries = read_array(given, own)
    if own.horizon and isinstance(own.states, GrowingStates):
        _let_steps_be_ignored(own.states)
    if entries.q.ndim == 1:
        return _chosen(problem, own, checked_policy(own, own.allowed, entries.q), entries.notes)
    entries = _for_every_step(own, entries)
    if (chances := _chances(own, entries)) is not None:
        return _chosen(problem, own, chances, (*entries.notes, AS_CHANCES))
    return _greedy(problem, own, entries)


def aligned(table: QTable, problem: Problem) -> Policy:
    """A result's table. The states and actions that `problem` lacks are left out."""
    own, has_entry = table.problem, table.allowed
    target = problem if own.horizon else problem.base
    is_numbered = isinstance(own.states, range) and isinstance(target.states, range)
    if is_numbered and own.has_model and table.q.shape != target.allowed.shape:
        raise misshapen(target, table.q.shape)  # its numbers mean other states
    entries = Entries(table.q, table.policy, has_entry)
    if own.states != target.states or own.actions != target.actions:
        entries = _by_label(table, has_entry, target)
    return _greedy(problem, problem, _for_every_step(problem, entries))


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


def _has_timed_rows(table: Mapping[Any, Any], problem: Problem) -> bool:
    """Whether it holds a row for each (steps left, state), as dict(zip(states, q)) does."""
    return problem.base is not problem and all(
        (isinstance(row, Mapping) or np.ndim(row))
        and problem.may_have(key)
        and Lookup(problem.base).find("state", key) is None
        for key, row in table.items()
    )


def _examples(problem: Problem) -> Iterator[Hashable]:
    """Labels of some states, where they are numbered as they are met."""
    yield from problem.states
    if isinstance(problem, LiveEnv):
        twin = problem.twin()
        yield twin.states[twin.state(twin.reset(0)[0])]
        for observation, (arrival, _, terminated, *_) in twin.random_walk(0):
            yield twin.states[twin.state(observation if terminated else arrival)]


def _for_every_step(problem: Problem, entries: Entries) -> Entries:
    """A table that takes no notice of the steps left is the same at each."""
    steps = len(problem.states) // max(len(entries.q), 1)
    if steps <= 1:
        return entries
    copies = (it if it is None else np.concatenate([it] * steps) for it in entries[:3])
    return Entries._make((*copies, entries.notes))


def _chances(problem: Problem, entries: Entries) -> Floats | None:
    """Rows that add up to 1 are chances. Where each has one entry, either reading acts alike."""
    if entries.policy is not None:  # its column is headed q
        return None
    q = entries.q if entries.given is None else np.where(entries.given, entries.q, 0)
    matters = problem.reachable if isinstance(problem, MDP) else problem.allowed.any(axis=1)
    matters = matters & q.any(axis=1)  # chances are often left at 0 in a state that never comes
    with np.errstate(invalid="ignore"):
        error = np.where((q >= 0).all(axis=1), np.abs(q.sum(axis=1) - 1), np.inf)
    is_proper = error <= SUM_TOLERANCE
    telling = matters & ~(is_proper & (q == 1).any(axis=1))
    if (np.count_nonzero(q[telling], axis=1) < 2).all():
        return None
    is_rounded = error[matters].max() <= NEVER_ROUNDING and (q == q.round(3)).all()
    if is_proper[telling].mean() <= 0.5 and not is_rounded:
        return None
    try:
        chances = checked_policy(problem, problem.allowed & (matters | is_proper)[:, None], q)
    except TabqError as fault:
        raise TabqError(f"{fault} If the table holds Q-values, give their argmax.") from None
    return np.asarray(chances, dtype=float)


def _let_steps_be_ignored(states: GrowingStates) -> None:
    """A table need take no notice of the steps left. These `states` came from it, and grow."""
    function, listed = states.function, copy.copy(states)
    listed.function = None

    def state_of(observation: Any) -> Any:
        timed = function(observation) if function else observation
        return timed[1] if listed.find(timed) is None else timed

    states.function = state_of


def _chosen(problem: Problem, own: Problem, choices: Choices, notes: tuple[str, ...]) -> Policy:
    """Of actions or chances, with a row for each of `own`'s states."""

    def ask(state: Any, allowed: Bools | None) -> Chances:
        if (row := own.find_state(own.label_for(state))) is None:
            return {}
        chances = as_chances(choices[row : row + 1], len(own.actions))[0].tolist()
        return if_allowed({a: p for a, p in enumerate(chances) if p}, problem, state, allowed)

    return Policy(problem, "your array", ask, choices if own is problem else None, notes=notes)


def _greedy(problem: Problem, own: Problem, entries: Entries) -> Policy:
    allowed, warnings = own.allowed, []
    is_given = True if entries.given is None else entries.given
    q = np.where(allowed & is_given, entries.q, -np.inf)
    for state, action in np.argwhere(np.isnan(q) | (q == np.inf))[:1]:
        raise TabqError(
            f"The table holds {q[state, action]} for state {own.states[state]!r}, "
            f"action {own.actions[action]!r}."
        )
    best = greedy_or_first(q, allowed)
    if (named := entries.policy) is not None:
        is_allowed = allowed[np.arange(len(q)), named]
        best = np.where((named >= 0) & is_allowed, named, best)
        if isinstance(own, MDP) and (overruled := (named >= 0) & ~is_allowed & own.reachable).any():
            warnings.append(
                f"In {overruled.sum():,} states, such as {own.states[int(overruled.argmax())]!r}, "
                "the policy's action is not allowed. Its best allowed action is graded there."
            )
    table = QTable(own, q, best, allowed & is_given)
    return Policy(
        problem,
        "your table",
        lambda state, mask: surely(table.best(own.label_for(state), mask)),
        np.where(table.known, best, -1) if own is problem else None,
        table,
        may_be_silent=entries.given is not None,  # it names its states, and may leave some out
        first_choice=lambda state: table.best(own.label_for(state)),
        notes=entries.notes,
        warnings=tuple(warnings),
        as_given=np.where(np.isfinite(entries.q) & is_given, entries.q, -np.inf),
    )
