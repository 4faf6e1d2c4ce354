"""Checking a file: finding its update and its choice, wherever the student put them."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from types import MethodType, ModuleType
from typing import Any, NamedTuple

from tabq.checking import source
from tabq.checking.calling import stand_ins
from tabq.checking.findings import Checked
from tabq.checking.functions import JOBS, check_function, new_agent
from tabq.checking.loops import Loop, loops_in
from tabq.checking.roles import likeness, role_of
from tabq.checking.subjects import USUAL_ACTIONS
from tabq.errors import TabqError, suggestion

_AS_END = "time-limit-as-end"
_HINTS = ("q", "n_actions", "actions", "env")  # globals that say how a function is meant to be used


class _Found(NamedTuple):
    name: str
    node: ast.FunctionDef | ast.Lambda
    owner: str | None  # its class
    job: str | None = None
    is_lifted: bool = False


def check_file(path: Path, algorithm: str, function: str | None) -> list[Checked]:
    """Run in a process of its own, since the student's code may do anything."""
    tree = source.parse(path)
    defined, loops = [*_definitions(tree), *_inherited(tree)], list(loops_in(tree))
    if function is not None:
        return [_check(_named(defined, function), tree, path, algorithm)]
    update, choice = (_likeliest(defined, job, algorithm) for job in JOBS)
    update = update or _from_loops(tree, loops, "update")
    if update is None:
        raise TabqError(
            "Found no update, as a function or in a training loop. If there is one, name it "
            "with --function."
        )
    checks = [_check(update, tree, path, algorithm)]
    call = None if update.is_lifted else _from_loops(tree, loops, "update", update.name)
    if call and "truncated" in _parameters(call.node):
        # A right update still takes a time limit for an end if the loop tells it so.
        findings, where = checks[0].findings, f", as the loop calls it from line {call.node.lineno}"
        if _AS_END not in [finding.name for finding in findings]:
            called = _check(call, tree, path, algorithm).findings
            findings += [f._replace(got=f.got + where) for f in called if f.name == _AS_END]
    if choice := choice or _from_loops(tree, loops, "choice"):
        try:
            checks.append(_check(choice, tree, path, algorithm))
        except TabqError as error:
            checks[0].notes.append(f"{choice.name} was not checked. {error}")
    return checks


def _definitions(node: ast.AST, owner: str | None = None) -> Iterator[_Found]:
    for child in ast.iter_child_nodes(node):
        match child:
            case ast.FunctionDef(name):
                yield _Found(name, child, owner)
            case ast.Assign([ast.Name(name)], ast.Lambda() as function):
                yield _Found(name, function, owner)
        yield from _definitions(child, child.name if isinstance(child, ast.ClassDef) else None)


def _inherited(tree: ast.Module) -> Iterator[_Found]:
    """A base class's method is checked as its subclass has it."""
    methods: dict[str, dict[str, _Found]] = {}
    for kind in (line for line in tree.body if isinstance(line, ast.ClassDef)):
        bases = [methods.get(getattr(base, "id", ""), {}) for base in reversed(kind.bases)]
        own = {found.name: found for found in _definitions(kind, kind.name) if found.owner}
        methods[kind.name] = {k: v for base in (*bases, own) for k, v in base.items()}
        if any(bases):
            yield from (found._replace(owner=kind.name) for found in methods[kind.name].values())


def _named(defined: list[_Found], name: str) -> _Found:
    for found in reversed(defined):
        if name in (found.name, f"{found.owner}.{found.name}"):
            return found
    hint = suggestion(name, (found.name for found in defined))
    raise TabqError(f"It defines no function called {name}.{hint}")


def _likeliest(defined: list[_Found], job: str, algorithm: str) -> _Found | None:
    def score(found: _Found) -> int:
        body = found.node.body if isinstance(found.node.body, list) else []
        is_stub = body and all(isinstance(line, ast.Raise | ast.Pass) for line in body[-1:])
        name = f"{found.owner or ''}.{found.name}"
        words = source.words_in(found.node)
        like = likeness(job, name, _parameters(found.node), words, algorithm)
        return min(like, 1) if is_stub else like

    best = max(reversed(defined), key=score, default=None)
    return best._replace(job=job) if best and score(best) else None


def _from_loops(
    tree: ast.Module, loops: list[Loop], job: str, calling: str | None = None
) -> _Found | None:
    for loop in loops:
        if node := loop.update(calling) if job == "update" else loop.choice():
            classes = (c for c in ast.walk(tree) if isinstance(c, ast.ClassDef))
            owner = next((c.name for c in classes if loop.step in ast.walk(c)), None)
            return _Found(
                node.name, node, owner if "self" in _parameters(node) else None, job, True
            )
    return None


def _check(found: _Found, tree: ast.Module, path: Path, algorithm: str) -> Checked:
    module = sys.modules["student"] = ModuleType("student")
    names: dict[str, Any] = vars(module)
    names["__file__"] = str(path)
    names["env"] = stand_in = stand_ins(range(USUAL_ACTIONS))["env"]  # until the file makes one
    own, lent = _statements(found, tree)
    failures = source.run([line for line in own if line not in lent], path, names)
    source.run([line for line in own if line in lent], path, names)
    if (found.owner or found.name) not in names:
        raise TabqError(f"{found.name} could not be defined. {' '.join(failures[:2])}")
    is_guessed = names["env"] is stand_in and any("env" in source.reads(line) for line in own)
    if names["env"] is stand_in and not is_guessed:
        del names["env"]
    if found.owner is None:
        function = names[found.name]
        function.__qualname__ = found.name
    else:
        agents = [value for value in names.values() if isinstance(value, names[found.owner])]
        agent = agents[0] if agents else new_agent(names[found.owner], names)
        is_guessed |= not agents
        lifted = found.is_lifted and MethodType(names[found.name], agent)
        function = lifted or getattr(agent, found.name)
    checked = check_function(function, algorithm, found.job, module=names, is_guessed=is_guessed)
    checked.notes.extend(f"A line was skipped, as it raised {words}." for words in failures[:3])
    return checked


def _statements(found: _Found, tree: ast.Module) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """What must run to define the function, and which of those lines are other functions' own."""
    lines, lent = list(source.top_level(tree.body)), []
    for outer in lines:  # its table and settings may be locals of the function that trains
        if isinstance(outer, ast.FunctionDef) and outer is not found.node:
            holds = outer.lineno <= found.node.lineno <= (outer.end_lineno or 0)
            if holds or {found.name, found.owner} & source.words_in(outer):
                lent += [*_defaults(outer), *outer.body]
    if found.is_lifted and isinstance(found.node, ast.FunctionDef):
        lent.append(found.node)
    everything = source.without_training([*lines, *lent], [found.name])
    wanted = {found.name, found.owner or found.name, *_parameters(found.node)}
    wanted -= {name for name in _parameters(found.node) if role_of(name)}
    for line in everything:
        makes_agent = isinstance(line, ast.Assign) and found.owner in source.reads(line)
        wanted |= {name for name in source.binds(line) if makes_agent or role_of(name) in _HINTS}
    return source.needed(everything, wanted), lent


def _defaults(function: ast.FunctionDef) -> Iterator[ast.stmt]:
    pairs = zip(reversed(function.args.args), reversed(function.args.defaults), strict=False)
    for parameter, value in pairs:
        line = ast.Assign([ast.Name(parameter.arg, ast.Store())], value)
        yield ast.fix_missing_locations(ast.copy_location(line, value))


def _parameters(node: ast.FunctionDef | ast.Lambda) -> list[str]:
    return [p.arg for p in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
