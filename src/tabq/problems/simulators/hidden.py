"""What a simulator keeps outside its state, and randomness that does not come from its `rng`.

These are seen even where their effect is too rare for any sample of steps to show.
"""

import dis
import io
import operator
import pickle
import random
import re
import sys
import zlib
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cached_property
from types import FrameType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from tabq.problems.simulators.reasons import HiddenState, NotExact
from tabq.problems.simulators.source import (
    closure_of,
    codes_in,
    current_place,
    is_users,
    names_used,
    place,
    place_of,
)

_ONLY_RNG = "Drawing only from the rng that step is given would make it exact"
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
_SHARED = {"random": random.random, "np.random": np.random.rand}  # methods of those generators
_ATOMS = (int, float, complex, str, bytes, type(None), np.generic, range, Enum)
_CONTAINERS = (list, set, deque, dict, bytearray)
# Where a method, a property, or a partial or cached function keeps what it calls.
_WRAPPED = ("__self__", "__func__", "func", "args", "keywords", "fget", "__wrapped__")
_LIBRARY_DEPTH = 4  # how far into a library's objects to look for a generator

# Built-in functions that bring in the world outside, and names by which code may get to them.
_OUTSIDE = {"urandom", "getrandom", "time", "time_ns", "perf_counter", "perf_counter_ns"}
_OUTSIDE |= {"monotonic", "monotonic_ns", "process_time", "now", "today"}
_SUSPECTS = _OUTSIDE | {"default_rng", "RandomState", "SeedSequence", "Generator", "Random"}
_SUSPECTS |= {"SystemRandom", "secrets", "uuid4"}


class Reachable:
    """All that some functions can reach by name: attributes, globals, closures and defaults.

    A change there makes a model false, unless it is to a tally or a log that nothing reads.
    """

    def __init__(self, step: object, *others: object) -> None:
        self.size = 0  # how many values a check compares
        self.functions: list[FunctionType] = []
        self._mentioned = {"__call__", "__getitem__", "__next__", "__post_init__"}
        self._seen: dict[tuple[int, str], object] = {}
        # Each with its name, which a namespace lacks, and its variables as they were at first.
        self._watched: list[tuple[str, object, dict[str, object]]] = []
        self._unseen: list[tuple[str, object]] = []  # iterators, and compiled code that draws
        self._step = step
        for name, root in (*_SHARED.items(), *(("", root) for root in (step, *others))):
            self._visit(name, root)
        known = 0
        while known < len(self._seen):  # a new function may mention more names
            known = len(self._seen)
            for variables in [before for name, _, before in self._watched if not name]:
                for name in sorted(variables.keys() & self._mentioned):
                    self._visit(name, variables[name])

    def check(self) -> None:
        for own_name, thing, before in self._watched:
            now = _variables(own_name, thing)
            for name in () if _is_same(now, before) else now | before:
                if isinstance(thing, _GENERATORS):
                    whose = "" if name in _SHARED else ", a generator of its own"
                    raise NotExact(f"it draws from `{name}`{whose}", _ONLY_RNG, self._place(name))
                is_cache = isinstance(getattr(type(thing), name, None), cached_property)
                is_kept = name in now and name in before and _is_same([now[name]], [before[name]])
                if name in self.read and not (is_cache or is_kept):
                    raise self._hidden(name)
        for name, thing in self._unseen:
            if isinstance(thing, FunctionType):
                raise NotExact("it draws inside compiled code", _ONLY_RNG, place_of(thing))
            raise self._hidden(name)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Catch a look at the clock or a freshly seeded generator, which leave nothing changed."""
        heard: list[NotExact] = []

        def listen(frame: FrameType, event: str, called: Any) -> None:
            if event != "c_call" or heard or called.__name__ not in _OUTSIDE:
                return
            if frame.f_globals.get("__name__") != "logging" and (where := current_place()):
                is_clock = "random" not in called.__name__
                cause = "it reads the clock" if is_clock else "it makes random numbers of its own"
                heard.append(NotExact(cause, _ONLY_RNG, where))

        if not self._mentioned & _SUSPECTS:  # listening doubles the time taken
            yield
            return
        previous = sys.getprofile()
        sys.setprofile(listen)
        try:
            yield
        finally:
            sys.setprofile(previous if callable(previous) else None)
            if heard:
                raise heard[0]

    @contextmanager
    def writes_undone(self) -> Iterator[None]:
        """A twin cannot stand in for everything, and no traced number may stay in a user's log."""
        things = [
            thing if name else getattr(thing, "__dict__", thing) for name, thing, _ in self._watched
        ]
        stores = [(thing, _entries(thing)) for thing in things if isinstance(thing, _CONTAINERS)]
        try:
            yield
        finally:
            for store, before in stores:
                now, was = _items(store), _items(before)  # == would be traced, as a branch
                if len(now) != len(was) or any(map(operator.is_not, now, was)):
                    _put_back(store, before)

    @cached_property
    def read(self) -> set[str]:
        """The names whose values the functions use."""
        return {name for function in self.functions for name in names_used(function)}

    def _visit(self, name: str, value: object, depth: int = _LIBRARY_DEPTH) -> None:
        """Inside a library's object, where `depth` has fallen, only generators count."""
        if isinstance(value, _ATOMS) or (id(value), name) in self._seen or not depth:
            return
        self._seen[id(value), name] = value
        is_own, inside = depth == _LIBRARY_DEPTH, list[object]()
        if callable(value) and is_own:  # it may have been imported under another name
            self._mentioned |= {str(getattr(value, "__name__", ""))} & _SUSPECTS
        if isinstance(value, random.SystemRandom):
            self._mentioned.add("SystemRandom")
        elif isinstance(value, _GENERATORS):
            self._watch(name or type(value).__name__, value)
        elif isinstance(value, (np.ndarray, tuple, frozenset, *_CONTAINERS)):
            inside = [] if isinstance(value, np.ndarray) else _items(value)
            if is_own and name and not isinstance(value, tuple | frozenset):
                self._watch(name, value)
                self.size += (
                    value.nbytes // 100 if isinstance(value, np.ndarray) else len(inside) // 20
                )
        elif isinstance(value, SimpleNamespace) or is_users(value, self._step):
            self._watch("", value)
            inside = [*value.__mro__[1:]] if isinstance(value, type) else [type(value)]
            if isinstance(value, FunctionType) and value not in self.functions:
                self._add_function(value)
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            self._unseen += [(name, value)] * is_own
        elif isinstance(value, ModuleType | type):
            return
        elif type(value).__module__ in ("builtins", "functools"):
            inside = [getattr(value, part, None) for part in _WRAPPED]
        else:
            inside, depth = list((own := getattr(value, "__dict__", {})).values()), depth - 1
            # Numba keeps a generator of its own, out of sight.
            if "py_func" in own and "random" in own["py_func"].__code__.co_names:
                self._unseen.append((name, own["py_func"]))
        for each in inside:
            self._visit(name, each, depth)

    def _add_function(self, function: FunctionType) -> None:
        if all(function.__globals__ is not other.__globals__ for other in self.functions):
            self._watch("", function.__globals__)
        self.functions.append(function)
        for code in codes_in(function.__code__):
            self._mentioned |= {*code.co_names, *(c for c in code.co_consts if isinstance(c, str))}
        for name, value in _variables("", function).items():
            self._visit(name, value)

    def _watch(self, name: str, thing: object) -> None:
        self._watched.append((name, thing, before := _variables(name, thing)))
        self.size += len(before) // 20 + 1

    def _hidden(self, name: str) -> NotExact:
        return HiddenState(
            f"it has hidden state: `{name}` changes from one call to the next",
            "Making that a part of the state would make it exact (for a cache, use "
            "functools.cache)",
            self._place(name),
        )

    def _place(self, name: str) -> str:
        """Where a name is assigned, or else where it first appears."""
        uses = [
            (each.opname.startswith("STORE"), each.argval, (code.co_filename, line))
            for function in self.functions
            for code in codes_in(function.__code__)
            for each in dis.get_instructions(code)
            if each.positions and (line := each.positions.lineno)
        ]
        uses.sort(key=lambda use: not use[0])
        if name in _SHARED:  # under any name; and SciPy's laws draw from NumPy's
            shared = getattr(_SHARED[name], "__self__", None)
            names = [own for own, thing, _ in self._watched if thing is shared and own != name]
            draws = re.compile("|".join([r"\brandom\.", r"\.rvs\(", *map(re.escape, names)]))
            return next(filter(draws.search, (place(*where) for _, _, where in uses)), "")
        return next((place(*where) for _, used, where in uses if used == name), "")


def _variables(name: str, thing: Any) -> dict[str, object]:
    """A copy of what a namespace holds, made without running any property. Anything else is one
    variable, under its own name."""
    if isinstance(thing, random.Random):
        return {name: thing.getstate()}
    if isinstance(thing, np.random.Generator):
        return {name: pickle.dumps(thing.bit_generator.state)}
    if isinstance(thing, np.random.RandomState):
        return {name: pickle.dumps(thing.get_state(legacy=False))}
    if name:
        is_array = isinstance(thing, np.ndarray)
        return {name: zlib.crc32(thing.tobytes()) if is_array else _items(thing)}
    if type(thing) is dict:
        return dict(thing)
    variables = dict(getattr(thing, "__dict__", {}))
    if isinstance(thing, FunctionType):
        code, defaults = thing.__code__, reversed(thing.__defaults__ or ())
        variables.update(
            zip(reversed(code.co_varnames[: code.co_argcount]), defaults, strict=False)
        )
        return variables | dict(closure_of(thing)) | (thing.__kwdefaults__ or {})
    slots = (slot for base in type(thing).__mro__ for slot in vars(base).get("__slots__", ()))
    return variables | {slot: getattr(thing, slot, None) for slot in slots if slot[:2] != "__"}


def _items(container: Any) -> list[object]:
    if isinstance(container, defaultdict) and container.default_factory in (int, float, list):
        container = {key: value for key, value in container.items() if value}  # a look-up adds one
    return [*container, *container.values()] if isinstance(container, dict) else list(container)


def _entries(store: Any) -> dict[Any, Any] | list[Any]:
    return dict(store) if isinstance(store, dict) else list(store)


def _put_back(store: Any, before: Any) -> None:
    if isinstance(store, dict):  # it may be a module's, and so is never emptied
        for key in store.keys() - before.keys():
            del store[key]
        for key, value in before.items():
            store[key] = value
    else:
        store.clear()
        (store.update if isinstance(store, set) else store.extend)(before)


def _is_same(now: object, before: object) -> bool:
    try:
        return bool(now == before)
    except (ValueError, NotExact):  # an array was replaced, or a draw was kept
        return False
