"""From a function, a class or an agent to the check of each function in it, by calling it."""

import dis
import inspect
import io
import random
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from tabq.checking.calling import Call, Subject
from tabq.checking.choices import check_choice
from tabq.checking.findings import NO_END, Checked, Unchecked
from tabq.checking.layouts import N_ACTIONS, N_STATES, SPREAD, is_filled
from tabq.checking.roles import likeness, role_of, roles_of
from tabq.checking.stand_ins import Absent, MissingBase, arguments_for
from tabq.checking.updates import check_update
from tabq.errors import TabqError

# Right code gives these too, if it is called with states or a table that it could never meet.
_DOUBTFUL = {"unknown", "no-change", "wrong-cell", "missing-future", "wrong-max", "missing-alpha"}
_DOUBTFUL |= {"not-an-action", "uneven-exploration", "never-explores", "wrong-epsilon"}
_DOUBTFUL |= {"this-state-for-next", "always-explores"}
_TRAIN = "Check a file that trains with it, so that it can be watched."


def check_object(given: Any, algorithm: str, table: Any) -> Iterable[Checked]:
    if inspect.isroutine(given) or isinstance(given, partial) or hasattr(given, "py_func"):
        return [check_function(_by_name(_bound(given)), algorithm, {}, table)]
    agent = new_agent(given, {}) if isinstance(given, type) else given
    methods = dict(inspect.getmembers(agent, inspect.ismethod))
    found = [n for job in ("update", "choice") for n in likeliest(methods, job, algorithm)[:1]]
    if not found and "__call__" not in methods:
        cause = f"It found no update in this {type(agent).__name__}."
        raise TabqError(f"check takes a function, an agent or Python files. {cause}")
    return (check_function(methods[name], algorithm, {}, table) for name in found or ["__call__"])


def check_function(
    function: Any, algorithm: str, module: Mapping[str, Any], table: Any, is_whole: bool = True
) -> Checked:
    """`is_whole` says that the function has every name that it would have in its own program."""
    roles = roles_of(names := _parameters(function))
    is_update = likeness("update", getattr(function, "__name__", ""), names, algorithm) > 0
    is_update |= bool({"reward", "alpha", "gamma"} & {*roles.values()})
    with undisturbed():
        name = (subject := Subject(function, module, table)).name
        if not any(subject.ways("update" if is_update else "choice")):
            unknown = ", ".join(each for each in subject.required if each not in roles)
            raise Unchecked(f"Cannot tell what to pass to {name} for {unknown or 'Q'}. {_TRAIN}")
        call, checked = check_update(subject, algorithm) if is_update else check_choice(subject)
    if doubt := next(_doubts(call, checked, bool(module), is_whole), None):
        raise Unchecked(f"{name} {doubt}. {_TRAIN}")
    return checked


def _doubts(call: Call, checked: Checked, is_file: bool, is_whole: bool) -> Iterator[str]:
    """Why calls prove nothing, for or against it."""
    subject, around = call.subject, call.subject.around
    is_heir = isinstance(getattr(subject.function, "__self__", None), MissingBase)
    adds_rows = "dict" in call.layout.kind and not hasattr(subject.table, "default_factory")
    fills = adds_rows and around.names & {"uniform", "rand", "randn", "ones"}
    if checked.job == "update" and not checked.findings:
        if is_heir and not call.takes("gamma"):
            yield "takes no gamma, though its missing base class may set one"
        if is_file and NO_END in checked.notes and (fills or is_filled(subject.table)):
            yield "ignores ends, and its table does not start at 0"
    is_plain = SPREAD in call.layout.kind or call.layout.states[0] == 0
    doubtful = set() if is_plain and not subject.is_opaque else {*_DOUBTFUL}
    if "dict" in call.layout.kind:  # in which it may keep its values under other keys
        doubtful |= {"no-change", "always-explores"}
    if getattr(subject.table, "shape", ())[-1:] == (N_STATES,):  # a width that a stand-in chose
        doubtful |= {"uneven-exploration"}
    if not call.takes("gamma") and any(type(s.own) is float for s in around.holding(None)):
        doubtful |= {"missing-gamma"}  # that number may be an average reward
    if not (call.takes("alpha") or subject.declared["alpha"]):  # which suits some worlds
        doubtful |= {"missing-alpha"}
    for mistake, _, _, got in checked.findings:
        if mistake == "crashes":
            is_slip = is_whole and got.startswith(("NameError", "UnboundLocal", "NotImplemented"))
            if not (is_slip and {*call.roles.values()} - {"env"}):  # or it is a whole training run
                yield f"raised {got} on the check's own arguments"
        elif not call.takes("q", "row", "value", "settings"):
            yield "uses no table that the check can find"
        elif mistake in doubtful or (mistake == "not-an-action" and got != "None"):
            yield f"looks wrong ({mistake}), but may need other inputs"


def likeliest(functions: Mapping[str, Any], job: str, algorithm: str) -> list[str]:
    """The names of those that look most like the one that does `job`, the last defined first."""
    scores = {}
    for name, function in functions.items():
        score = likeness(job, name, _parameters(function), algorithm)
        scores[name] = score + 2 * (score and job == "choice" and mentions_epsilon(function))
    return [name for name in reversed(scores) if scores[name] == max(1, *scores.values())]


def mentions_epsilon(function: Any) -> bool:
    return "epsilon" in map(role_of, function.__code__.co_names + function.__code__.co_varnames)


def new_agent(kind: type, module: Mapping[str, Any]) -> Any:
    """If its constructor fails on stand-ins, it gets only what that would have set."""
    agent: Any = object.__new__(kind)
    for sizes in ({}, {"action_space": N_ACTIONS}):  # which may be a space or a number
        with undisturbed(), suppress(Exception):
            agent.__init__(**arguments_for(kind, {**module, **sizes}))
            return agent
    steps = dis.get_instructions(agent.__init__)
    for name in {step.argval for step in steps if step.opname == "STORE_ATTR"} - {*dir(agent)}:
        setattr(agent, name, Absent())
    return agent


def _bound(function: Any) -> Any:
    """A method that was taken from its class, as in `Agent.update`, gets an agent."""
    if not inspect.isfunction(function) or _parameters(function)[:1] != ["self"]:
        return function
    kind = function.__globals__.get(function.__qualname__.partition(".")[0])
    agent = new_agent(kind, {}) if isinstance(kind, type) else SimpleNamespace()
    return MethodType(function, agent)


def _by_name(function: Any) -> Any:
    """What a partial gives by position becomes defaults, so that a probe can replace it."""
    if not isinstance(function, partial):
        return function
    given = dict(zip(_parameters(function.func), function.args, strict=False))
    return partial(function.func, **given, **function.keywords)


def _parameters(function: Any) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        raise TabqError(f"Cannot check {function!r}: it is not written in Python.") from None


@contextmanager
def undisturbed() -> Iterator[None]:
    """Thousands of calls print nothing, and leave the global generators where they were."""
    python, numpy = random.getstate(), np.random.get_state()
    try:
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        random.setstate(python)
        np.random.set_state(numpy)
