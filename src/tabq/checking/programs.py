"""Running a student's program under a `Watch`, one statement at a time, as a notebook would."""

import __future__

import ast
import builtins
import copy
import inspect
import itertools
import os
import random
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np

import tabq
from tabq.checking.findings import Unchecked, error_words
from tabq.checking.functions import undisturbed
from tabq.checking.roles import role_of
from tabq.checking.stand_ins import Absent
from tabq.checking.watching import WATCH, Enough, Watch
from tabq.checking.worlds import SHORT, Corridor, Observed, made
from tabq.problems.simulators.importing import cells_of, without_magics
from tabq.problems.simulators.source import is_library

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv"}
_TESTS = {ast.Lt: ("lt", "gt"), ast.Gt: ("gt", "lt"), ast.LtE: ("le", "ge"), ast.GtE: ("ge", "le")}
_CONVERTERS = ("int", "float", "round", "np.round", "np.around")
_LEAVING = "{1} = {0}.period\nif {0}.is_past({1}): break"
_TRAINS = re.compile(r"(?s)(\b(for|while) .*){2}\] \+?= |train\w*\(")  # loops that write, or a call
_FLAG = re.compile(r"(?i)[\w.]*\b(is_?)?train(ing)?(_mode)?\b(?![(.])")

# Displays, logs and compilers, none of which the learning needs.
_SILENCED = {"matplotlib", "pylab", "seaborn", "plotly", "pygame", "tkinter", "turtle", "cv2"}
_SILENCED |= {"PIL", "imageio", "IPython", "tqdm", "wandb", "numba", "subprocess"}
_RETIRED = {"int": int, "float": float, "bool8": np.bool_, "Inf": np.inf, "NINF": -np.inf}
_PYTHON_2 = {  # in which many course templates are written
    r"\bprint\b *(>>)?(?=[^\s=(#.,)])": "",  # what follows it is an expression
    r"(?<=\d)L\b|\bx(?=range\()|(?<=\.)iter(?=items|keys|values)": "",
    r"\braise (\w+),(.*)": r"raise \1(\2)",
    r"\b(except [\w.]+), *(\w+):": r"\1 as \2:",
    r"\.has_key\(": ".__contains__(",
    r"(?<=[ (])[\w.]+\.(items|keys|values)\(\)": r"list(\g<0>)",
}
IMPORTING = "<import>"  # among the callers of a write that another file made as it was imported
_SWITCHED = "It does not train as it stands, so the check took the branches that do."
_LAZY_HINTS = __future__.annotations.compiler_flag  # so that no type hint can fail


def parse(path: Path, notes: list[str]) -> ast.Module:
    """Python 2 is translated, and a notebook's cell that is not Python is left out, with a note."""
    try:
        cells = [without_magics(cell) for cell in cells_of(path)]
        for at, cell in enumerate(cells):
            if _is_valid(cell) and not re.search(r"\b(xrange|has_key|iteritems)\(", cell):
                continue
            for old, new in _PYTHON_2.items():
                cells[at] = re.sub(old, new, cells[at].expandtabs())
            if _is_valid(cells[at]):
                notes.append("It is in Python 2, which was translated.")
            elif path.suffix.lower() == ".ipynb":
                cells[at] = "\n" * cell.count("\n")
                notes.append(f"The cell that starts {cell[:30]!r} is not Python, and was left out.")
        return ast.parse("\n".join(cells), path.name)
    except OSError as error:
        raise Unchecked(f"Cannot read it: {error.strerror}.") from None
    except SyntaxError as error:
        place = f"Line {error.lineno}" if error.lineno else "It"
        raise Unchecked(f"{place} is not valid Python: {error.msg}.") from None
    except ValueError:
        raise Unchecked("It is neither Python in UTF-8 nor a notebook.") from None


def _is_valid(code: str) -> bool:
    with suppress(SyntaxError):
        return bool(ast.parse(code))
    return False


class Program(Loader):
    """It also imports the student's own modules, so that they are watched too."""

    def __init__(self, path: Path, watch: Watch, in_pairs: bool, is_switched: bool) -> None:
        self.path, self.watch, self.notes, self.failures = path, watch, list[str](), list[str]()
        self.tree, self.module = parse(path, self.notes), ModuleType("__main__")
        self.is_whole = not self.notes  # so a name that it lacks is the student's own slip
        self.corridor = Observed(Corridor(in_pairs), SHORT, watch, self.tree)
        self.notes += [_SWITCHED] * (is_switched and switch_on(self.tree))
        self._undo = ExitStack()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Runs it. Nothing waits, shows or depends on the clock, and every draw is seeded."""
        clock, seeded, sample = itertools.count(0, 0.001), np.random.default_rng, random.sample
        changes: list[tuple[Any, dict[str, Any]]] = [
            (time, {"sleep": Absent(), "time": lambda: next(clock)}),
            (np.random, {"default_rng": lambda seed=None: seeded(0 if seed is None else seed)}),
            (np, _RETIRED),
            (os, {"system": Absent()}),  # as to clear the screen
            (random, {"sample": lambda items, k: sample(list(items), k)}),  # a set, as it once took
            (gymnasium, {"make": self._make}),
            (Absent, {"world": self.corridor}),
            (sys, {"argv": [self.path.name], "meta_path": [self, *sys.meta_path]}),
        ]
        with undisturbed(), self._undo, patch.dict(vars(tabq), lab=Absent(), check=Absent()):
            for holder, values in changes:
                self._undo.enter_context(patch.multiple(holder, create=True, **values))
            self._undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
            sys.modules["__main__"], self.module.__file__ = self.module, str(self.path)
            random.seed(0)
            np.random.seed(0)
            self.exec_module(self.module)
            yield

    def functions(self) -> dict[str, Any]:
        """Those that the file defines, and the methods of its classes."""
        named = vars(self.module).items()
        own = {name: v for name, v in named if getattr(v, "__module__", None) == "__main__"}
        for name, kind in list(own.items()):
            methods = inspect.getmembers(kind, inspect.isfunction) if inspect.isclass(kind) else []
            own |= {f"{name}.{each}": method for each, method in methods}
        return {name: value for name, value in own.items() if inspect.isfunction(value)}

    def attempt(self, work: Callable[..., Any], *arguments: Any) -> None:
        failure = ""
        try:
            work(*arguments)
        except Enough:
            pass
        except (Exception, SystemExit) as error:
            failure, start = error_words(error), "It" if work is exec else "Called by the check, it"
            self.failures.append(f"{start} raised {failure}.")
            self.is_whole &= work is not exec or isinstance(error, NameError)
        if self.watch.writes:
            self.watch.close(failure)

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if not (spec and str(spec.origin).endswith(".py")) or is_library(str(spec.origin)):
            return None
        spec.loader = self
        self._undo.callback(sys.modules.pop, name, None)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, watch = Path(str(module.__file__)), self.watch
        lent = {WATCH: watch, "__import__": self._import, "input": lambda *_: "5"}
        module.__builtins__ = vars(builtins) | lent | {"display": Absent()}  # type: ignore[attr-defined]
        is_main = module is self.module
        lines = (tree := copy.deepcopy(self.tree) if is_main else parse(path, [])).body
        watch.may_end |= bool(re.search(r"\b(while|break)\b|done|termin", ast.unparse(tree)))
        while lines and (line := lines.pop(0)):
            if is_main and isinstance(line, ast.If) and "__name__" in ast.unparse(line.test):
                lines[:0] = line.body
            elif not watch.is_done:
                tree = ast.fix_missing_locations(Instrumenter().visit(ast.Module([line], [])))
                title = f"loop_at_line_{line.lineno}" if is_main else IMPORTING
                code = compile(tree, path.name, "exec", _LAZY_HINTS).replace(co_qualname=title)
                self.attempt(exec, code, vars(module))

    def _import(self, name: str, names: Any = (), _: Any = 0, taken: Any = (), up: int = 0) -> Any:
        try:
            if name.partition(".")[0] not in _SILENCED:
                level = up if names and names.get("__package__") else 0
                return __import__(
                    re.sub(r"^gym\b", "gymnasium", name), names or {}, {}, taken, level
                )
        except Exception:
            self.notes.append(f"{name} could not be imported, so a stand-in took its place.")
        self.is_whole &= taken != ("*",)
        used = re.findall(r"\b[A-Z]\w+", ast.unparse(self.tree)) * (name == "tkinter")
        return SimpleNamespace(**dict.fromkeys(used, Absent())) if taken == ("*",) else Absent()

    def _make(self, id: Any, **options: Any) -> Any:
        try:
            return Observed(*made(id, options), self.watch, self.tree)
        except Exception:
            self.notes.append(f"{id} could not be made, so a small world took its place.")
            return Absent()


class Instrumenter(ast.NodeTransformer):
    """Passes sums, subscripts and loops through the watch. Every line keeps its number."""

    def visit(self, node: ast.AST) -> Any:
        match node := self.generic_visit(node):
            case ast.BinOp(left, operator, right) if name := _OPERATORS.get(type(operator)):
                return _call("apply", node, ast.Constant(name), left, right)
            case ast.AugAssign(target, operator, value) if name := _OPERATORS.get(type(operator)):
                change = ast.Constant(f"i{name}"), value
                if isinstance(target, ast.Subscript):
                    return _line("change", node, target.value, target.slice, *change)
                (old := copy.copy(target)).ctx = ast.Load()
                new = _call("apply", node, change[0], old, value)
                return ast.copy_location(ast.Assign([target], new), node)
            case ast.Assign([ast.Subscript(holder, key)], value):
                return _line("write", node, value, holder, key)
            case ast.Subscript(holder, key, ast.Load()):
                return _call("read", node, holder, key)
            case ast.Call(ast.Attribute(_, "get" | "setdefault") as method, [_, *_] as given, []):
                return _call("look_up", node, method, *given)
            case ast.Call(function, [_, *_] as given, []) if ast.unparse(function) in _CONVERTERS:
                return _call("converted", node, function, *given)
            case ast.Attribute(_, "ix"):  # as pandas once had
                node.attr = "loc"
            case ast.Compare(left, [test], [right]) if tests := _TESTS.get(type(test)):
                for name, epsilon, other in ((tests[0], left, right), (tests[1], right, left)):
                    label = getattr(epsilon, "id", None) or getattr(epsilon, "attr", "")
                    if label != "e" and role_of(label) == "epsilon":
                        return _call("explores", node, ast.Constant(name), epsilon, other)
            case ast.Assign([ast.Tuple(parts)], ast.Call()):
                # Such as `there, reward, done = move(here, action)`: a step of the world.
                names = {role_of(part.id): part.id for part in parts if isinstance(part, ast.Name)}
                if "reward" in names and (end := names.get("terminated") or names.get("done")):
                    seen = (ast.Name(each, ast.Load()) for each in (names["reward"], end))
                    return [node, _line("stepped", node, *seen)]
            case ast.While() | ast.For(_, ast.Call() | ast.Name() | ast.Attribute()):  # no [a, b]
                began = f"{WATCH}{node.lineno}"
                for part in ast.walk(added := ast.parse(_LEAVING.format(WATCH, began))):
                    ast.copy_location(part, node)
                node.body.insert(0, added.body[1])
                return [added.body[0], node]
        return node


def switch_on(tree: ast.Module) -> bool:
    """Make each `if` take a branch that trains, or that loads no table. True if any changed."""
    before = ast.unparse(tree)
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.If)):
        test, ways = ast.unparse(node.test), [ast.Module(w, []) for w in (node.body, node.orelse)]
        gain, loss = (bool(_TRAINS.search(way)) - ("load" in way) for way in map(ast.unparse, ways))
        if gain != loss and not re.search("__name__|done|termin", test):
            test = str(gain > loss)
        node.test = ast.parse(_FLAG.sub("True", test), mode="eval").body
    return ast.unparse(tree) != before


def _line(name: str, place: ast.AST, *arguments: ast.expr) -> ast.stmt:
    return ast.copy_location(ast.Expr(_call(name, place, *arguments)), place)


def _call(name: str, place: ast.AST, *arguments: ast.expr) -> ast.expr:
    method = ast.Attribute(ast.Name(WATCH, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(method, list(arguments), []), place)
