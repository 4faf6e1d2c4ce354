"""What a file or an object says of its simulator, such as its gamma, and where that is unclear."""

import ast
from collections.abc import Iterable
from types import FunctionType
from typing import Any

from tabq.problems.simulators.hidden import Surroundings
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place, place_of, tree_of

# Simulator's keywords: each one's type, and its meaning if a model's own parameter could have its
# name. Under another type, such as a dict of `costs`, a name is the user's own.
_DETAILS: dict[str, tuple[Any, str]] = {
    "state_names": (Iterable, ""),
    "all_actions": (Iterable, ""),
    "gamma": (int | float, ""),
    "time_limit": (int, "the number of steps at which tabq cuts an episode short"),
    "costs": (bool, "whether step returns costs"),
    "exact": (bool, "whether tabq tries for an exact model"),
    "max_states": (int | float, "a limit on tabq's model"),
    "max_branches": (int | float, "a limit on tabq's model"),
}


def simulator_of(source: Any, name: str) -> Simulator:
    details: dict[str, Any] = {}
    questions, functions = {}, None
    for detail, (kind, meaning) in _DETAILS.items():
        if not isinstance(value := getattr(source, detail, None), kind):
            continue
        if meaning and functions is None:
            functions = Surroundings(source.step, source.actions, source.start).functions
        uses = (_use(function, detail, value) for function in (meaning and functions) or ())
        if not (where := next(filter(None, uses), "")):
            details[detail] = value
            continue
        option = "" if detail == "costs" else f"Give --{detail.replace('_', '-')} to say. "
        questions[detail] = (
            f"In {name}, `{detail}` is {value}, and the simulator itself reads it, at {where}. So "
            f"it may not be {meaning}. {option}{'Or rename' if option else 'Rename'} the "
            f"variable that is read there, and keep `{detail}` for tabq."
        )
    parts = (source.start, source.actions, source.step)
    return Simulator(*parts, name=name, questions=questions, **details)


def _use(function: FunctionType, name: str, value: object) -> str:
    """Where a function reads this variable. `rng.gamma(2)` and `stats.gamma` are other things."""
    code, known = function.__code__, function.__globals__
    if (tree := tree_of(function)) is None:
        return place_of(function) * (name in code.co_names)
    is_global = name not in (*code.co_varnames, *code.co_cellvars) and known.get(name) is value
    is_default = any(default is value for default in function.__defaults__ or ())
    called = [node.func for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for node in ast.walk(tree):
        match node:
            case ast.Name(used, ast.Load()) if used == name:
                is_read = is_global or name in code.co_freevars or is_default
            case ast.Attribute(ast.Name(owner), used, ast.Load()) if used == name:
                is_read = node not in called and getattr(known.get(owner), name, value) is value
            case _:
                continue
        if is_read:
            return place(code.co_filename, node.lineno)
    return ""
