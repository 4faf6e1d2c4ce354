"""What a file or an object says of its simulator, such as its gamma, and where that is unclear."""

import ast
import linecache
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place, place_of, tree_of

# Simulator's keywords: each one's type, and its meaning if a model's own parameter could have its
# name. Under another type, such as a dict of `costs`, a name is the user's own.
_DETAILS: dict[str, tuple[Any, str]] = {
    "state_names": (Iterable, ""),
    "all_actions": (Iterable, ""),
    "gamma": (Real, "the discount"),
    "time_limit": (Integral, "the number of steps at which tabq cuts an episode short"),
    "costs": (bool, "whether step returns costs"),
    "exact": (bool, "whether tabq tries for an exact model"),
    "max_states": (Real, "a limit on tabq's model"),
    "max_branches": (Real, "a limit on tabq's model"),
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
        if (syntax := tree_of(function)) is None:
            yield from [place_of(function)] * (name in code.co_names)
            continue
        is_local = name in (*code.co_varnames, *code.co_cellvars)
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        is_default = any(default is value for default in defaults)
        shown = function.__globals__ | ({name: value if is_default else None} if is_local else {})
        yield from (place(code.co_filename, line) for line in _lines(syntax, name, value, shown))
    for step in reached.functions[:1]:
        filename, shown = step.__code__.co_filename, step.__globals__ | {name: value}
        needed = reached.read | {"start", "actions", "step"}
        with suppress(SyntaxError):  # the file has been edited since
            tree = ast.parse("".join(linecache.getlines(filename)))
            for targets, given in list(_set_up(tree))[::-1]:
                bound = {_name_of(node) for target in targets for node in ast.walk(target)}
                if name not in bound and (bound - {"self", ""}) & needed:
                    needed |= set(map(_name_of, ast.walk(given)))
                    yield from (place(filename, n) for n in _lines(given, name, value, shown))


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


def _set_up(node: ast.AST) -> Iterator[tuple[list[ast.expr], ast.expr]]:
    """What is stored before any step, in a module, a class or a constructor, and its source."""
    for line in ast.iter_child_nodes(node):
        match line:
            case ast.Assign(targets, given):
                yield targets, given
            case ast.AnnAssign(into, _, ast.expr() as given) | ast.AugAssign(into, _, given):
                yield [into], given
            case ast.Expr(ast.Call(ast.Attribute(into, "append" | "extend" | "update")) as given):
                yield [into], given
            case ast.FunctionDef(name) if name not in ("__init__", "__post_init__"):
                continue
            case ast.If(ast.Compare(ast.Name("__name__"))):
                continue
            case ast.stmt():
                yield from _set_up(line)


def _name_of(node: ast.AST) -> str:
    return str(
        next((getattr(node, key) for key in ("id", "attr", "name") if hasattr(node, key)), "")
    )
