"""Users' own code: which it is, where it stands, and what it calls things."""

import ast
import inspect
import linecache
import sys
import sysconfig
import textwrap
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from tabq.errors import TabqError

_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
_OWN = str(Path(__file__).parents[2])
_CALLERS = ("tabq.problems.simulators.simulator", "tabq.problems.simulators.tracing.paths")


@cache
def is_library(filename: str) -> bool:
    return filename.startswith((*_FOLDERS, _OWN, "<frozen", "<string>")) or filename.endswith(
        ".pyx"
    )


def is_users(value: object, step: object) -> bool:
    """Whether a function, class, object or module is a user's. An installed simulator's own
    package is no library."""
    packages = {"__main__", _package(getattr(step, "func", step))} - {"builtins"}
    if isinstance(value, FunctionType):
        return _package(value) in packages or not is_library(value.__code__.co_filename)
    kind = value if isinstance(value, type | ModuleType) else type(value)
    module = kind if isinstance(kind, ModuleType) else sys.modules.get(kind.__module__)
    if module is None or _package(module) in packages:
        return True
    return not is_library(getattr(module, "__file__", None) or "<frozen")


def _package(value: object) -> str:
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(name or "builtins").partition(".")[0]


def place(filename: str, line: int) -> str:
    """Such as "shop.py, line 7 (`demand = rng.normal(5)`)"."""
    text = linecache.getline(filename, line).strip()
    return f"{Path(filename).name}, line {line}" + (f" (`{text[:120]}`)" if text else "")


def place_of(function: object) -> str:
    code = getattr(function, "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else ""


def current_place() -> str:
    """The line of users' code that tabq has called, and that is running now."""
    frames = []
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") in _CALLERS:
            break
        frames.append((frame, line))
    else:
        return ""
    return _innermost(frames)


def failing_place(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return place(error.filename, error.lineno) if error.filename and error.lineno else ""
    return _innermost(reversed(list(traceback.walk_tb(error.__traceback__))))


def failure(call: str, error: BaseException) -> TabqError:
    where = f" at {place}" if (place := failing_place(error)) else ""
    kind = "" if isinstance(error, TabqError) else f"{type(error).__name__}: "
    return TabqError(f"{call} failed{where}: {kind}{getattr(error, 'msg', None) or error}")


def takes(function: Any, *arguments: object, **keywords: object) -> bool:
    try:
        inspect.signature(function).bind(*arguments, **keywords)
    except TypeError:
        return False
    except ValueError:  # compiled code may not say
        pass
    return True


def tree_of(function: Any) -> ast.AST | None:
    """A function's syntax, with its file's line numbers. None if its text cannot be had."""
    try:
        lines, first = inspect.getsourcelines(function.__code__)
        return ast.increment_lineno(ast.parse(textwrap.dedent("".join(lines))), first - 1)
    except (AttributeError, OSError, SyntaxError, TypeError):
        return None


def names_in(step: Any) -> tuple[tuple[str, ...], str]:
    """What `step` calls the parts of its state, as in `stock, due = state`, and its action."""
    try:
        state, action, *_ = inspect.signature(step).parameters
    except (TypeError, ValueError):
        return (), ""
    tree = tree_of(step)
    for node in ast.walk(tree) if tree else ():
        match node:
            case ast.Assign([ast.Tuple(parts)], ast.Name(name)) if name == state:
                return tuple(ast.unparse(part) for part in parts), action
    return (state,), action


def names_used(function: FunctionType) -> Iterable[str]:
    """To add to a tally or a log is not to use it, though only a function's text can show that."""
    if tree := tree_of(function):
        return _names_used(tree)
    codes = codes_in(function.__code__)
    return [name for c in codes for name in (*c.co_names, *c.co_freevars, *c.co_varnames)]


def _names_used(node: ast.AST) -> Iterator[str]:
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    match node:
        case ast.Name(name, ast.Load()) | ast.Attribute(_, name, ast.Load()):
            yield name
        case ast.Constant(str(name)):  # as getattr takes it
            yield name
        case ast.Subscript(ast.Name() | ast.Attribute() as target, index, ast.Store()):
            children = [index, *ast.iter_child_nodes(target)]
        case ast.Expr(
            ast.Call(ast.Attribute(ast.Name() | ast.Attribute() as log, "append"), added)
        ):
            children = [*added, *ast.iter_child_nodes(log)]
    for child in children:
        yield from _names_used(child)


def closure_of(function: FunctionType) -> Iterator[tuple[str, Any]]:
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it is empty
            yield name, cell.cell_contents


def codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from codes_in(inner)


def _innermost(frames: Iterable[tuple[FrameType, int]]) -> str:
    """Users' code if there is any, or else the installed code that tabq called."""
    places = [(frame.f_code.co_filename, line) for frame, line in frames]
    outside = [each for each in places if not each[0].startswith((_OWN, "<frozen"))]
    own = [each for each in outside if not is_library(each[0])]
    return place(*(own or outside[::-1])[0]) if outside else ""
