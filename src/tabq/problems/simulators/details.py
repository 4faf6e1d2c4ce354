"""What a file or an object says of its simulator, such as its gamma, and where that is unclear."""

import ast
import linecache
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place, place_of, tree_of

# Simulator's keywords: each one's type, and its meaning if a model's own parameter could have its
# name. Under another type, such as a dict of `costs`, a name is the user's own.
_DETAILS: dict[str, tuple[Any, str]] = {
    "state_names": (Iterable, ""),
    "all_actions": (Iterable, ""),
    "gamma": (int | float, "the discount"),
    "time_limit": (int, "the number of steps at which tabq cuts an episode short"),
    "costs": (bool, "whether step returns costs"),
    "exact": (bool, "whether tabq tries for an exact model"),
    "max_states": (int | float, "a limit on tabq's model"),
    "max_branches": (int | float, "a limit on tabq's model"),
}


def simulator_of(source: Any, name: str) -> Simulator:
    details: dict[str, Any] = {}
    questions = {}
    for detail, (kind, meaning) in _DETAILS.items():
        if not isinstance(value := getattr(source, detail, None), kind):
            continue
        if not (where := meaning and next(_uses(source, detail, value), "")):
            details[detail] = value
            continue
        option = "" if detail == "costs" else f"Give --{detail.replace('_', '-')} to say. "
        questions[detail] = (
            f"In {name}, `{detail}` is {value}, and the simulator itself uses it, at {where}. So "
            f"it may not be {meaning}. {option}{'Or rename' if option else 'Rename'} the "
            f"variable that is used there, and keep `{detail}` for tabq."
        )
    parts = (source.start, source.actions, source.step)
    return Simulator(*parts, name=name, questions=questions, **details)


def _uses(source: Any, name: str, value: object) -> Iterator[str]:
    """Where a simulator's code reads this variable, or something worked out from it."""
    reached = Reachable(source.step, source.actions, source.start)
    for function in reached.functions:
        code = function.__code__
        if (tree := tree_of(function)) is None:
            yield from [place_of(function)] * (name in code.co_names)
            continue
        is_local = name in (*code.co_varnames, *code.co_cellvars)
        is_default = any(default is value for default in function.__defaults__ or ())
        shown = function.__globals__ | ({name: value if is_default else None} if is_local else {})
        yield from (place(code.co_filename, line) for line in _lines(tree, name, value, shown))
    for step in reached.functions[:1]:
        filename, shown = step.__code__.co_filename, step.__globals__ | {name: value}
        needed = reached.read | {"start", "actions", "step"}
        with suppress(SyntaxError):  # the file has been edited since
            for line in list(_set_up(ast.parse("".join(linecache.getlines(filename)))))[::-1]:
                bound = {_name_of(node) for target in line.targets for node in ast.walk(target)}
                if name not in bound and (bound - {"self", ""}) & needed:
                    needed |= set(map(_name_of, ast.walk(line.value)))
                    yield from (place(filename, n) for n in _lines(line.value, name, value, shown))


def _lines(tree: ast.AST, name: str, value: object, shown: Mapping[str, object]) -> Iterator[int]:
    """`rng.gamma(2)` and `stats.gamma` are other things. `shown` holds the known variables."""
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        match node:
            case ast.Name(used, ast.Load()) if used == name and shown.get(name, value) is value:
                yield node.lineno
            case ast.Attribute(ast.Name(owner), used, ast.Load()) if used == name:
                if node not in called and getattr(shown.get(owner), name, value) is value:
                    yield node.lineno


def _set_up(node: ast.AST) -> Iterator[ast.Assign]:
    """The assignments that are made once: in a module, a class or a constructor."""
    for line in ast.iter_child_nodes(node):
        if isinstance(line, ast.Assign):
            yield line
        elif isinstance(line, ast.ClassDef) or _name_of(line) in ("__init__", "__post_init__"):
            yield from _set_up(line)


def _name_of(node: ast.AST) -> str:
    return str(
        next((getattr(node, key) for key in ("id", "attr", "name") if hasattr(node, key)), "")
    )
