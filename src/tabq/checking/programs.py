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
from argparse import ArgumentParser
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import gymnasium
import numpy as np

import tabq
from tabq.checking.findings import error_words
from tabq.checking.functions import undisturbed
from tabq.checking.instrumenting import (
    WATCH,
    Instrumenter,
    add_episodes,
    answer_prompts,
    join_writes,
    switch_on,
    turn_tables,
)
from tabq.checking.parsing import parse
from tabq.checking.roles import role_of
from tabq.checking.stand_ins import (
    TYPED,
    Absent,
    CommandLine,
    TypedText,
    append_row,
    parsed_arguments,
)
from tabq.checking.watching import Enough, Watch
from tabq.checking.worlds import Corridor, Observed, made, resets_to_pair
from tabq.problems.simulators.source import is_library

# Displays, logs and compilers, none of which the learning needs.
_SILENCED = {"matplotlib", "pylab", "seaborn", "plotly", "pygame", "tkinter", "turtle", "cv2"}
_SILENCED |= {"PIL", "imageio", "IPython", "tqdm", "wandb", "Tkinter", "OpenGL"}
_SILENCED |= {"numba", "subprocess", "threading"}
_RETIRED = {"int": int, "float": float, "bool8": np.bool_, "Inf": np.inf, "NINF": -np.inf}
_RETIRED |= {"product": np.prod, "float_": np.float64, "NaN": np.nan}
IMPORTING = "<import>"  # among the callers of a write that another file made as it was imported
_SWITCHED = "It does not train as it stands, so the check took the branches that do."
_MOST_CALLBACKS = 20
_LAZY_HINTS = __future__.annotations.compiler_flag  # so that no type hint can fail


class Program(Loader):
    """It also imports the student's own modules, so that they are watched too."""

    def __init__(self, path: Path, watch: Watch, in_pairs: bool, is_switched: bool) -> None:
        self.path, self.watch, self.notes, self.failures = path, watch, list[str](), list[str]()
        self.tree, self.module = parse(path, self.notes), ModuleType("__main__")
        self.is_whole = not self.notes  # so a name that it lacks is the student's own slip
        add_episodes(self.tree)
        answer_prompts(self.tree)
        self.corridor = Observed(Corridor(in_pairs), watch)
        self.notes += [_SWITCHED] * (is_switched and switch_on(self.tree))
        self._undo, self.text = ExitStack(), ""  # of all its modules so far

    @contextmanager
    def running(self) -> Iterator[None]:
        """Runs it. Nothing waits, shows or depends on the clock, and every draw is seeded."""
        clock, seeds = itertools.count(0, 0.001), itertools.count()
        seed, sample = random.seed, random.sample
        changes: list[tuple[Any, dict[str, Any]]] = [
            (time, {"sleep": Absent(), "time": lambda: next(clock)}),
            (np.random.bit_generator, {"randbits": lambda _: next(seeds)}),  # NumPy's entropy
            (random, {"seed": lambda a=None, *_: a is None or seed(a)}),
            (np, _RETIRED),
            (os, {"system": Absent()}),  # as to clear the screen
            (random, {"sample": lambda items, k: sample(list(items), k)}),  # a set, as it once took
            (gymnasium, {"make": self._make}),
            (gymnasium.envs, {"make": self._make}),
            (ArgumentParser, {"parse_args": parsed_arguments}),
            (Absent, {"world": self.corridor, "callbacks": []}),
            (sys, {"argv": CommandLine([self.path.name]), "meta_path": [self, *sys.meta_path]}),
            (sys, {"path": [*sys.path, str(self.path.parent)]}),
        ]
        with undisturbed(), self._undo, patch.dict(vars(tabq), lab=Absent(), check=Absent()):
            for holder, values in changes:
                self._undo.enter_context(patch.multiple(holder, create=True, **values))
            self._undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
            sys.modules["__main__"], self.module.__file__ = self.module, str(self.path)
            random.seed(0)
            np.random.seed(0)
            self.exec_module(self.module)
            for _ in Absent.callbacks[:_MOST_CALLBACKS]:
                with patch("os._exit", sys.exit):  # a button may quit
                    self.attempt(self._call_back)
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

    def _call_back(self) -> None:
        """One callback, and then those that it schedules, as a game's timer does."""
        waiting, period = Absent.callbacks, self.watch.period
        first, others = waiting.pop(0), len(waiting)
        first()
        while len(waiting) > others and not self.watch.is_past(period):
            waiting.pop()()

    def find_spec(self, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path)
        if not (spec and str(spec.origin).endswith(".py")) or is_library(str(spec.origin)):
            return None
        spec.loader = self
        self._undo.callback(sys.modules.pop, name, None)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        path, watch = Path(str(module.__file__)), self.watch
        lent = {WATCH: watch, "__import__": self._import, "input": lambda *_: TypedText(TYPED)}
        module.__builtins__ = vars(builtins) | lent | {"display": Absent()}  # type: ignore[attr-defined]
        is_main = module is self.module
        lines = (tree := copy.deepcopy(self.tree) if is_main else parse(path, [])).body
        self.text += ast.unparse(tree)
        turn_tables(tree)
        join_writes(tree)
        watch.may_end = bool(re.search(r"\b(while|break)\b|done|termin", self.text))
        watch.resets_to_pair = resets_to_pair(self.text)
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
                name = re.sub(r"^gym\b", "gymnasium", name)
                module = __import__(name, names or {}, {}, taken, level)
                if name == "pandas":
                    module.DataFrame.append = append_row
                gone = {each: Absent() for each in taken or () if not hasattr(module, each)}
                is_retired = gone.keys() - {"*"} and is_library(module.__file__ or "")
                return SimpleNamespace(**vars(module), **gone) if is_retired else module
        except Exception:
            self.notes.append(f"{name} could not be imported, so a stand-in took its place.")
        if taken != ("*",):
            return Absent()
        self.is_whole = False
        used = re.findall(r"\b(?:[A-Z]|gl)\w+", self.text) * (name.partition(".")[0] in _SILENCED)
        shown = {each for each in used if not role_of(each)} - {*vars(builtins), *(names or ())}
        return SimpleNamespace(**dict.fromkeys(shown, Absent()))

    def _make(self, id: Any, **options: Any) -> Any:
        try:
            env = made(id, options)
            is_own = not is_library(inspect.getfile(type(env.unwrapped)))  # so perhaps for old Gym
            return env.unwrapped if is_own else Observed(env, self.watch)
        except Exception:
            self.notes.append(f"{id} could not be made, so a small world took its place.")
            return Absent()
