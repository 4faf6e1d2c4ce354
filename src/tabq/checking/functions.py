"""From a function, a class or an agent to the check of each function in it."""

import inspect
import io
import random
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from tabq.checking.calling import stand_ins, ways
from tabq.checking.choices import check_choice
from tabq.checking.findings import Checked
from tabq.checking.layouts import N_STATES
from tabq.checking.roles import likeness, role_of, roles_of
from tabq.checking.subjects import USUAL_ACTIONS, Subject
from tabq.checking.updates import check_update
from tabq.errors import TabqError

JOBS = ("update", "choice")


def check_object(given: Any, algorithm: str, table: Any = None) -> list[Checked]:
    is_guessed = isinstance(given, type)
    if inspect.isroutine(given) or isinstance(given, partial) or hasattr(given, "py_func"):
        function = _bound(given)
        is_guessed = function is not given
        return [check_function(_by_name(function), algorithm, table=table, is_guessed=is_guessed)]
    agent = new_agent(given, {}) if is_guessed else given
    methods = {
        name: getattr(agent, name)
        for name, _ in inspect.getmembers(type(agent), inspect.isfunction)
    }
    found: list[tuple[Any, str | None]] = []
    for job in JOBS:
        scores = {name: _score(job, agent, name, algorithm) for name in methods}
        if any(scores.values()):
            found.append((methods[max(scores, key=scores.__getitem__)], job))
    if not found and "__call__" in methods:
        found.append((methods["__call__"], None))
    if not found:
        raise TabqError(
            "check takes a function, an agent with an update method, or Python files. "
            f"It found no update in this {type(agent).__name__}."
        )
    return [
        check_function(f, algorithm, job, table=table, is_guessed=is_guessed) for f, job in found
    ]


def check_function(
    function: Any,
    algorithm: str,
    job: str | None = None,
    *,
    module: Mapping[str, Any] | None = None,
    table: Any = None,
    is_guessed: bool = False,
) -> Checked:
    with _undisturbed():
        subject = Subject(function, job or _job_of(function), module or {}, table, is_guessed)
        if subject.has_table and any(ways(subject)):
            is_choice = subject.job == "choice"
            checked = check_choice(subject) if is_choice else check_update(subject, algorithm)
            # Either of these may be the fault of a wrong guess at what a name is for.
            names = {finding.name for finding in checked.findings}
            if not names & {"crashes", "no-change"} or (
                subject.is_table_named and not subject.unknown
            ):
                return checked
    if not subject.is_table_named:
        raise TabqError(
            f"Cannot find the table that {subject.name} uses. Make it a parameter, a global or "
            "an attribute, with a name such as Q or q_table."
        )
    raise TabqError(
        f"Cannot tell what to pass to {subject.name} for {', '.join(subject.unknown)}. Give each "
        "a default, or a name such as Q, state, action, reward, next_state or terminated."
    )


def new_agent(kind: type, module: Mapping[str, Any]) -> Any:
    """Made from the file's globals and stand-ins; failing that, one with only its methods."""
    values = stand_ins(range(USUAL_ACTIONS)) | {"alpha": 0.1, "gamma": 0.9, "epsilon": 0.1}
    values |= {"rng": np.random.default_rng(0), "q": np.zeros((N_STATES, USUAL_ACTIONS))}
    try:
        every = inspect.signature(kind).parameters.values()
        given = {
            p.name: module.get(p.name, values.get(role_of(p.name) or "", USUAL_ACTIONS))
            for p in every
            if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
        }
        with _undisturbed():
            return kind(**given)
    except Exception:
        return object.__new__(kind)


def _bound(function: Any) -> Any:
    """A method that was taken from its class, as in `Agent.update`, gets an agent."""
    if _parameters(function)[:1] != ["self"] or not inspect.isfunction(function):
        return function
    kind = function.__globals__.get(function.__qualname__.partition(".")[0])
    owner = new_agent(kind, {}) if isinstance(kind, type) else SimpleNamespace()
    return MethodType(function, owner)


def _by_name(function: Any) -> Any:
    """What a partial gives by position becomes defaults, so that a probe can replace it."""
    if not isinstance(function, partial):
        return function
    given = dict(zip(_parameters(function.func), function.args, strict=False))
    return partial(function.func, **given, **function.keywords)


def _job_of(function: Any) -> str:
    names = _parameters(function)
    if names[:1] == ["args"]:
        raise TabqError("Cannot tell what to pass for *args. Give each parameter a name.")
    roles = set(roles_of(names).values())
    is_update = roles & {"reward", "next_state", "transition", "alpha", "gamma"}
    is_named = re.search("upd|learn", getattr(function, "__name__", ""), re.IGNORECASE)
    is_long = len(names) > 3 and "epsilon" not in roles
    return "update" if is_update or is_named or is_long else "choice"


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        raise TabqError(f"Cannot check {function!r}: it is not written in Python.") from None


def _score(job: str, agent: Any, name: str, algorithm: str) -> int:
    method = getattr(agent, name)
    mentioned = inspect.unwrap(method).__code__.co_names
    return likeness(
        job, f"{type(agent).__name__}.{name}", _parameters(method), mentioned, algorithm
    )


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Thousands of calls print nothing, and leave the global generators where they were."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
