"""A Policy from whatever a user has: the one reader behind every verb."""

import inspect
import os
from collections import namedtuple
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from tabq.arrays import Bools
from tabq.errors import TabqError, number, suggestion
from tabq.evaluation.policy import Acting, Chances, Policy, if_allowed, surely
from tabq.evaluation.tables.files import table_in
from tabq.evaluation.tables.given import aligned, table_policy
from tabq.evaluation.tables.lookup import Lookup
from tabq.evaluation.tables.rows import listed_actions
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.probabilities import NEVER_ROUNDING
from tabq.problems.problem import Problem
from tabq.problems.simulators.files import is_python_file, load_function
from tabq.problems.simulators.source import failure
from tabq.problems.tables.kinds import is_frame


def policy_of(problem: Problem, given: object) -> Policy:
    """`given` is one action; a function of the state; a dict, an array or a table of actions,
    chances or Q-values; a result; or a file that holds any of these."""
    if isinstance(given, Hashable) and not (callable(given) or isinstance(given, Acting)):
        if (action := LabelIndex(problem.actions).find(given)) is not None:
            return _always(problem, action)
        if isinstance(given, str | os.PathLike) and (path := Path(given).expanduser()).suffix:
            held = load_function(str(path)) if is_python_file(str(path)) else table_in(path)
            return replace(_policy_in(problem, held), name=path.name)
        if isinstance(given, str | Real) and not os.path.isfile(str(given)):  # noqa: PTH113
            raise TabqError(
                f"{given!r:.80} is not one of the actions, {listed(problem.actions)}, nor a "
                f"function or a file.{suggestion(str(given), map(str, problem.actions))}"
            )
        given = table_in(Path(given)) if isinstance(given, str | os.PathLike) else given
    return _policy_in(problem, given)


def _policy_in(problem: Problem, given: object) -> Policy:
    if isinstance(given, Acting) and given.function:
        return _rule(problem, "your tuned rule", given.function)
    if isinstance(given, Acting):
        return _of_result(problem, given)
    if callable(function := getattr(given, "act", given)):
        name = getattr(function, "__name__", "")
        return _rule(problem, name if name.isidentifier() else "your function", function)
    if hasattr(given, "to_dict") and not is_frame(given):  # a pandas Series
        given = given.to_dict()
    if isinstance(given, Mapping) and _holds_actions(problem, given):
        return _listed(problem, list(given.items()))
    is_rows = isinstance(given, Path) or is_frame(given)
    if is_rows and (rows := listed_actions(given, problem.part_names or ["state"])):
        return _listed(problem, rows)
    return replace(table_policy(problem, given), rows=problem.states)


def _always(problem: Problem, action: int) -> Policy:
    def ask(_: Any, allowed: Bools | None) -> Chances:
        return surely(action if allowed is None or allowed[action] else None)

    choices = np.where(problem.allowed[:, action], action, -1) if problem.has_model else None
    return Policy(problem, f"always {problem.actions[action]}", ask, choices, action=action)


def _rule(problem: Problem, name: str, function: Callable[..., object]) -> Policy:
    """`function` gives an action, a dict of actions' chances, or None where it has nothing."""
    actions, parts, counts_steps = LabelIndex(problem.actions), problem.part_names, False
    named = namedtuple("State", parts, rename=True)  # type: ignore[misc]
    with suppress(TypeError, ValueError):  # a compiled function may not say
        counts_steps = "steps_left" in inspect.signature(function).parameters

    def call(function: Callable[..., object], state: Any) -> Any:
        more = {}
        if problem.horizon:
            more, state = {"steps_left": state[0]} if counts_steps else {}, state[1]
        fits = type(state) is tuple and len(state) == len(parts) > 1
        return function(named(*state) if fits else state, **more)  # for `state.stock`

    def ask(observation: Any, allowed: Bools | None) -> Chances:
        state = observation[1] if problem.horizon else observation
        try:
            choice = call(function, observation)
        except Exception as error:
            raise failure(f"The rule, in state {state!r},", error) from error
        return if_allowed(chances_in(choice, actions, state), problem, state, allowed)

    return Policy(problem, name, ask, rule=(function, call))


def chances_in(choice: object, actions: LabelIndex, state: object) -> Chances:
    chances: dict[int, float] = {}
    for label, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
        if (action := actions.find(label)) is None and label is not None:
            raise TabqError(
                f"In state {state!r} the rule chooses {label!r}, which is not one of the "
                f"actions: {listed(actions.labels)}."
            )
        if action is not None and chance != 0:
            chances[action] = 1 if chance == 1 else number(f"The chance of {label!r}", chance, 0, 1)
    if chances and isinstance(choice, Mapping) and choice.get(None) and actions.find(None) is None:
        raise TabqError(
            f"In state {state!r} the rule gives a chance to None, which is not an action. Give "
            "chances to actions only, or return None alone where the rule has no answer."
        )
    total = sum(chances.values())
    if chances and abs(total - 1) > NEVER_ROUNDING:
        raise TabqError(f"In state {state!r} the rule's chances add up to {total:g}, and not to 1.")
    return chances if total == 1 else {action: p / total for action, p in chances.items()}


def _listed(problem: Problem, rows: Sequence[tuple[object, object]]) -> Policy:
    """A rule that looks each state up."""
    choices: dict[Hashable, Any] = {}
    spellings = Lookup(problem.base) if problem.base.grid or problem.is_game else None
    for key, choice in rows:
        row = spellings.find("state", key) if spellings else None
        state = problem.label_for(key) if row is None else problem.base.states[row]
        if choices.setdefault(state, choice) != choice:
            raise TabqError(
                f"The policy gives both {choices[state]!r} and {choice!r} for the state {state!r}."
            )
    index, answers = LabelIndex(list(choices)), list(choices.values())

    def look_up(state: Any) -> Any:
        return None if (row := index.find(problem.label_for(state))) is None else answers[row]

    return replace(_rule(problem, "your table", look_up), rule=None)


def _holds_actions(problem: Problem, table: Mapping[Any, object]) -> bool:
    """As against Q-values. Whole numbers could be either, so then the keys must be states."""
    actions = LabelIndex(problem.actions)
    has_floats = any(isinstance(action, float) for action in problem.actions)
    single = [v for v in table.values() if not isinstance(v, Mapping | list | np.ndarray)]
    if not single or any(isinstance(v, float | np.floating) and not has_floats for v in single):
        return False
    if any(isinstance(v, tuple) and actions.find(v) is None for v in single):  # a row of values
        return False
    if all(isinstance(v, str) and actions.find(v) is not None for v in single):
        return True
    if not (problem.is_growing or problem.base.horizon):  # a live problem cannot shed its horizon
        lookup = Lookup(problem.base)
        return any(lookup.find("state", key) is not None for key in table)
    return all(v is None or isinstance(v, str) or actions.find(v) is not None for v in single)


def _of_result(problem: Problem, result: Acting) -> Policy:
    """By label, since each problem lists its states and actions in an order of its own."""
    own, table = result.problem, result.q_table
    if own.horizon and not problem.horizon:
        raise TabqError("The policy depends on the steps left. Give a --horizon too.")
    lookup = Lookup(problem.base)
    places = [lookup.find("action", action) for action in own.actions]
    if places.count(None) == len(places):
        raise TabqError(
            f"The policy's actions are {listed(own.actions)}, and those of {problem.name} are "
            f"{listed(problem.actions)}."
        )
    is_alike = places == list(range(len(problem.actions)))
    exists, columns = np.array([p is not None for p in places]), [p or 0 for p in places]

    def own_state(state: Any) -> Any:
        return state[1] if problem.horizon and not own.horizon else state

    def ask(state: Any, allowed: Bools | None) -> Chances:
        state, mask = own_state(state), allowed
        if not is_alike:
            mask = exists if allowed is None else exists & allowed[columns]
        if not own.may_have(state) or not (is_alike or np.any(mask)):
            return {}
        return {columns[a]: chance for a, chance in result.chances(state, mask).items()}

    def first_choice(state: Any) -> int | None:
        state = own_state(state)
        best = table.best(state) if table and own.may_have(state) else None
        return None if best is None else places[best]

    is_direct = is_alike and not own.has_model and bool(own.horizon) == bool(problem.horizon)
    asking = result.chances if is_direct else ask
    policy = Policy(problem, "your saved policy", asking, None, table, True, first_choice)
    if is_direct and not result.has_fallback:
        policy.rows, policy.scores = own.states, result.scores
    if table and own is problem and (problem.has_model or problem.is_game):
        policy.choices = table.policy
    elif table and (problem.has_model or problem.is_game) and not own.is_regrouped:
        given = aligned(table, problem)
        policy.choices, policy.table, policy.warnings = given.choices, given.table, given.warnings
    return replace(policy, choices=None) if result.has_fallback else policy
