"""A problem in a Python file, `FILE.py` or `FILE.py:NAME`, or in an object of the user's."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from tabq.errors import TabqError, suggestion
from tabq.problems.grid import Grid
from tabq.problems.old_gym import is_env
from tabq.problems.problem import Problem
from tabq.problems.simulators.details import simulator_of
from tabq.problems.simulators.importing import run_file
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import failing_place, failure

PARTS = ("start", "actions", "step")
_FILE_AND_NAME = re.compile(r"(.+\.(?:py|ipynb))(?::(\w+))?", re.IGNORECASE)


def is_python_file(name: str) -> bool:
    return bool(_FILE_AND_NAME.fullmatch(name))


def is_simulator(source: object) -> bool:
    """Whether it is a module, an object or a class that means to be one."""
    return hasattr(source, "step") and not (is_env(source) or isinstance(source, range | slice))


def load_problem(source: str, arguments: Mapping[str, object]) -> object:
    """Run the file, as importing it would, and give the problem that it defines."""
    module, path, name = _run(source)
    if name is None and not all(hasattr(module, part) for part in PARTS):
        name = _only_problem(module, path)
    if name is None:
        return as_problem(module, arguments, path.name)
    if not hasattr(module, name):
        raise TabqError(f"{path} defines no {name}.{suggestion(name, vars(module))}")
    return as_problem(getattr(module, name), arguments, f"{path.name}:{name}")


def function_or_value(given: object) -> Any:
    """`given`, unless it is text that names a Python file."""
    return load_function(given) if isinstance(given, str) and is_python_file(given) else given


def load_function(source: str) -> Callable[..., Any]:
    """Run the file, and give the function that is named, or else its only one."""
    module, path, name = _run(source)
    own = _defined(module, inspect.isfunction)
    function: object = vars(module).get(name or (own[0] if len(own) == 1 else ""))
    if not callable(function):
        raise TabqError(f"Name a function as {path}:NAME. It defines {', '.join(own) or 'none'}.")
    return function


def as_problem(source: object, arguments: Mapping[str, object], name: str | None = None) -> object:
    """A class, or a function that makes a problem, is called with the arguments."""
    name = name or getattr(source, "__name__", type(source).__name__)
    if inspect.isclass(source) or inspect.isfunction(source):
        source = _made(source, arguments, name)
    elif arguments:
        raise TabqError(f"env_arg is for a class or a function to call, and {name} is neither.")
    if isinstance(source, Simulator):
        is_unnamed = source.name == Simulator.name and name != "Simulator"
        return replace(source, name=name) if is_unnamed else source
    if isinstance(source, Problem | Grid | Mapping) or is_env(source):
        return source
    if missing := [part for part in PARTS if not hasattr(source, part)]:
        raise TabqError(
            f"{name} has no {' and no '.join(missing)}. A simulator needs start, actions and "
            "step(state, action, rng)."
        )
    return simulator_of(source, name)


def _made(maker: Any, arguments: Mapping[str, Any], name: str) -> Any:
    # A class may be only a namespace, whose step takes no self.
    step = inspect.getattr_static(maker, "step", None)
    if inspect.isfunction(step) and not arguments and not hasattr(maker, "reset"):
        parameters = list(inspect.signature(step).parameters)
        if len(parameters) == 3 and parameters[0] != "self":
            return maker
    try:
        return maker(**arguments)
    except Exception as error:
        advice = "" if failing_place(error) else ". Give its arguments with --env-arg KEY=VALUE."
        raise TabqError(f"{failure(f'Making {name}', error)}{advice}") from error


def _run(source: str) -> tuple[ModuleType, Path, str | None]:
    [(file, name)] = _FILE_AND_NAME.findall(source)
    return run_file(path := Path(file).expanduser()), path, name or None


def _defined(module: ModuleType, is_kind: Callable[[Any], bool]) -> list[str]:
    """The functions or the classes that a file defines, and does not import."""
    things = vars(module).items()
    return [name for name, it in things if is_kind(it) and it.__module__ == module.__name__]


def _only_problem(module: ModuleType, path: Path) -> str | None:
    """The name of the one problem in a file. An object comes before the class that made it."""
    # A dict of settings may give its keys as attributes, and raise KeyError for any other name.
    named = vars(module).items()
    things = {name: it for name, it in named if not (name[0] == "_" or isinstance(it, dict))}
    classes = _defined(module, lambda thing: inspect.isclass(thing) and hasattr(thing, "step"))
    objects = [
        name
        for name, thing in things.items()
        if isinstance(thing, Problem | Grid)
        or is_env(thing)
        or (not inspect.isclass(thing) and all(hasattr(thing, part) for part in PARTS))
    ]
    if len(found := objects or [name for name in classes if name in things]) > 1:
        raise TabqError(
            f"{path} defines several problems: {', '.join(found)}. Name one, as in "
            f"{path}:{found[0]}."
        )
    return found[0] if found else None
