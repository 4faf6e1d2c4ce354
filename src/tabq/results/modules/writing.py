"""From a result to the text of its module."""

import inspect
import sys
import textwrap
from collections import namedtuple
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

import tabq
from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, printable
from tabq.evaluation.policy import Policy
from tabq.evaluation.q_table import QTable
from tabq.problems.growing import NEEDS_FUNCTION, GrowingStates, saved_form
from tabq.problems.live import LiveEnv
from tabq.problems.logs.bins import range_labels
from tabq.problems.parts import names_of
from tabq.problems.problem import Problem
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.spaces import States
from tabq.reports.report import Report
from tabq.results.modules import runtime
from tabq.results.modules.embedding import NotEmbeddable, Source
from tabq.results.modules.runtime import Part, key_of
from tabq.results.outputs import MODULE_HEADING

UNKNOWN = "In a state that it does not know, it raises ValueError."
TRIED = 500  # states, in which a copy of a user's function must answer as the function does


class Deployed(NamedTuple):
    parts: list[Part]  # each is asked in turn, until one has an action
    on_unknown: str = UNKNOWN
    offered: Callable[[Any], Any] | None = None  # the simulator's own list of a state's actions


def module_text(problem: Problem, deployed: Deployed, report: Report) -> str:
    actions = [*map(saved_form, problem.actions)]
    act = runtime.acting(deployed.parts, actions, problem.horizon, deployed.offered)
    source = Source("act", act)
    page, needs = report.page, sorted({*source.imports.values()} - sys.stdlib_module_names)
    call = f"act(state{', steps_left=N' * bool(problem.horizon)})"
    usage = (
        f"{call} gives the action. {deployed.on_unknown} To limit its choice, add allowed=[...]."
    )
    if runtime.ask_for_options in deployed.parts:
        usage += " It asks for that where it cannot tell which actions a state allows."
    lines = [f"{report.title}: {report.subtitle}.", page.verdict, ""]
    lines += [*(fact.text for fact in page.facts), *page.warnings, "", usage]
    lines += [
        f"tabq {tabq.__version__} wrote it, and it needs {' and '.join(needs) or 'only Python'}."
    ]
    # Python would obey a "coding:" in either of the first two lines, so users' text comes later.
    wrapped = [each for line in ["", *lines] for each in textwrap.wrap(printable(line), 98) or [""]]
    return "\n".join([MODULE_HEADING, *(f"# {line}".rstrip() for line in wrapped), "", str(source)])


def of_model(policy: Policy) -> list[Part]:
    """All that it says in every state of its model. Its table ranks the other actions."""
    mdp, (choices, silent, faulty), table = policy.problem, policy.tabulated(), policy.table
    faulty |= silent & (not policy.may_be_silent)
    first = np.where(faulty, -1, choices if choices.ndim == 1 else choices.argmax(axis=1))
    parts = []
    if choices.ndim == 2:
        lots = {
            key_of(mdp.states[row]): [[a, p] for a, p in enumerate(choices[row].tolist()) if p]
            for row in np.flatnonzero((choices > 0).sum(axis=1) > 1).tolist()
        }
        parts.append(runtime.from_table(lots, runtime.plain))
    q = np.where(table.entries, table.q, -np.inf) if table else np.zeros(mdp.allowed.shape)
    usable = mdp.allowed if table else np.arange(len(mdp.actions)) == first[:, None]
    return [*parts, ranked(mdp, q, usable & mdp.allowed, first)]


def of_rule(policy: Policy) -> Deployed:
    """A user's function. With a model, its table stands in if the function cannot be copied."""
    problem, words = policy.problem, "The rule is applied to any state."
    if not problem.has_model:
        return within_allowed(problem, False, Deployed([of_policy(policy)], words))
    try:
        follow = of_policy(policy)
    except NotEmbeddable as why:
        words = f"It has the rule's answers as a table, because {why.cause}. {UNKNOWN}"
        return Deployed(of_model(policy), words)
    rows = np.flatnonzero(policy.tabulated().faulty | ~problem.allowed.any(axis=1)).tolist()
    barred = runtime.from_table({key_of(problem.states[row]): [] for row in rows}, runtime.plain)
    return Deployed([barred, follow] if rows else [follow], words)


def of_table(table: QTable) -> Part:
    return ranked(table.problem, table.q, table.entries, table.policy)


def ranked(problem: Problem, q: Floats, usable: Bools, first: Ints) -> Part:
    """Each state's `first` action, and then its other `usable` ones from the best down."""
    rows = np.flatnonzero(usable.any(axis=1) & (first >= 0))
    is_later = np.arange(q.shape[1]) != first[rows, None]
    orders = np.lexsort((-q[rows], is_later, ~usable[rows] & is_later)).tolist()
    counts = (usable[rows] | ~is_later).sum(axis=1).tolist()
    each, states = zip(rows.tolist(), orders, counts, strict=True), problem.states
    table = {key_of(states[row]): order[:count] for row, order, count in each}
    if len(table) < len(rows):
        raise NotEmbeddable("two of its states have the same text, and differ only as objects")
    return runtime.from_table(table, labelling(problem))


def of_policy(policy: Policy) -> Part:
    """A rule, one action or a Q-table, on a problem that has no model."""
    problem = policy.problem
    if policy.action is not None:
        return runtime.first_of([policy.action])
    if policy.table and list(policy.table.actions) == list(problem.actions):
        return of_table(policy.table)
    if not policy.rule:
        raise NotEmbeddable(f"{policy.name} is not a function, an action or a Q-table")
    rule, counts = policy.rule[0], False
    with suppress(TypeError, ValueError):  # a compiled function may not say
        counts = bool(problem.horizon) and "steps_left" in inspect.signature(rule).parameters
    record = _record(problem.part_names)
    places = {key_of(action): place for place, action in enumerate(problem.actions)}
    follow = runtime.from_rule(rule, places, record, bool(problem.horizon), counts)
    _copy_of(follow, questions := [(state, None) for state in _some_states(problem)])
    for each in questions:  # tabq also reads "2" or [2] as the action 2
        if _answer(follow, each) is None and _answer(policy.ask, each):
            raise NotEmbeddable(f"its answer in {each[0]!r:.80} is not the action itself")
    return follow


def _answer(function: Callable[..., Any], question: tuple[Any, ...]) -> Any:
    with suppress(Exception):
        return function(*question)


def _copy_of(function: Callable[..., Any], questions: list[tuple[Any, ...]]) -> Source:
    """Source cannot show all that a function depends on, so the copy is tried beside it."""
    source, names = Source("it", function), dict[str, Any]()
    try:
        exec(str(source), names)
    except Exception as error:
        raise NotEmbeddable(f"a copy of your function fails with {error!r:.80}") from None
    own = [_answer(function, each) for each in questions]
    for question, expected in zip(questions, own, strict=True):
        if _answer(names["it"], question) != expected:
            if own != [_answer(function, each) for each in questions]:
                break  # it draws lots of its own
            raise NotEmbeddable(f"a copy of your function answers otherwise in {question[0]!r:.80}")
    return source


def _some_states(problem: Problem) -> list[Any]:
    """An environment that cannot be copied gives none: a walk would break into its episode."""
    if problem.has_model:
        count = len(problem.states)
        return [problem.states[row] for row in range(0, count, 1 + count // TRIED)]
    if isinstance(problem, LiveEnv) and (twin := problem.twin()).env is not problem.env:
        return [*islice(twin.wander(), TRIED)]
    return []


def _record(names: Sequence[str]) -> type | None:
    return namedtuple("State", names, rename=True) if names[1:] else None


def labelling(problem: Problem) -> Callable[[Any], Any]:
    """From a raw state to its label in the problem's table."""
    states = problem.states
    if isinstance(states, States):
        return partial(runtime.in_space, states.layout, states.digits, states.cuts)
    if isinstance(states, GrowingStates):
        if getattr(states.function, "__module__", "") == GrowingStates.__module__:
            raise TabqError(NEEDS_FUNCTION)
        return partial(runtime.as_met, states.function)
    if problem.has_model:
        return runtime.plain
    bins = getattr(problem, "bins", None)  # a log's
    ranges = [(edges, range_labels(edges or ())) for edges in bins.edges] if bins else []
    names = bins.names if bins else names_of(problem.base.states)
    return partial(runtime.as_logged, names, ranges, bool(problem.horizon))


def within_allowed(
    live: Problem | None, is_limited: bool, deployed: Deployed, at: int = 0
) -> Deployed:
    """From place `at` on, its parts need to know the allowed actions. A simulator's own function
    for those is copied, if it needs no library. Otherwise the caller is asked."""
    if isinstance(live, SampledSimulator):
        offered = live.env.unwrapped.simulator.actions  # type: ignore[attr-defined]
        is_limited = callable(offered) or len(offered) < len(live.actions)
        if callable(offered):
            offered = partial(runtime.offered_in, offered, _record(live.state_names))
            states = [(each[1] if live.horizon else each,) for each in _some_states(live)]
            with suppress(NotEmbeddable):
                if {*_copy_of(offered, states).imports.values()} <= sys.stdlib_module_names:
                    return deployed._replace(offered=offered)
    asking: list[Part] = [runtime.ask_for_options] * is_limited
    return deployed._replace(parts=[*deployed.parts[:at], *asking, *deployed.parts[at:]])
