"""Calling a student's function with chosen numbers, however it takes them."""

import dis
import inspect
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from enum import EnumType
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tabq.checking.forms import Probe
from tabq.checking.layouts import N_ACTIONS, Layout, first_row, is_filled, is_table, layouts
from tabq.checking.roles import STEP, declared, readings, role_of, roles_of
from tabq.checking.stand_ins import Absent, stand_ins
from tabq.checking.surroundings import Surroundings

_GENERATORS = (np.random.default_rng, np.random.RandomState, random.Random)
_ORDERS = (STEP, ("state", "action", "next_state", "reward"), (*STEP, "next_action"))
_PACKINGS = [(*s, *ends) for s in _ORDERS for ends in (["done"], [], ["terminated", "truncated"])]
_KEPT = ("n_actions", "actions", "rng")  # as the student set them
_READERS = "q|value|max|best|future|target|update"  # helpers that only use the table


class Subject:
    """A function, and what it and the globals of its file, `module`, say about how to call it."""

    def __init__(self, function: Any, module: Mapping[str, Any], table: Any) -> None:
        self.function = getattr(function, "py_func", function)  # Numba freezes globals
        inner = function.func if isinstance(function, partial) else self.function
        self.name = getattr(inner, "__qualname__", "function").rpartition("<locals>.")[2]
        every = inspect.signature(function).parameters.values()
        self.parameters = {p.name: p for p in every if "VAR" not in p.kind.name}
        self.required = [name for name, p in self.parameters.items() if p.default is p.empty]
        self.by_place = [name for name, p in self.parameters.items() if p.kind is p.POSITIONAL_ONLY]
        self.around = Surroundings(inner, owner := getattr(inner, "__self__", None))
        self.declared = declared([getattr(inner, "__globals__", {}), {"self": owner}])
        self._seen = [*((s.name, s.own) for s in self.around.slots.values()), *module.items()]
        # Helpers, data and decays of its own may expect other inputs than the check's.
        helpers = {s.name for s in self.around.holding(None) if inspect.isroutine(s.own)}
        self.is_opaque = any(is_table(slot.own) for slot in self.around.holding(None))
        shared = (slot.own for slot in self.around.holding(None) if type(slot.holder) is dict)
        self.is_opaque |= any(isinstance(each, Absent) for each in shared)  # a missing module
        self.is_opaque |= not all(re.search(_READERS, name.lower()) for name in helpers)
        self.is_opaque |= any(re.search("^env$|dec|^prev|^last", n) for n in self.around.names)
        steps = dis.get_instructions(inner) if hasattr(inner, "__code__") else ()
        changed = {op.argval for op in steps if op.opname == "STORE_FAST"} & {*self.parameters}
        self.is_opaque |= "reward" in map(role_of, changed)  # it shapes the reward
        self.remembered: list[str] = []
        self._find_what_is_not_passed()
        held = (slot.own for slot in self.around.holding("q") if slot.taken_for)
        self.table = next(held, self.own("q")) if table is None else table

    def _find_what_is_not_passed(self) -> None:
        """A table under a name of its own, and the step before, which an agent may remember."""
        roles, around = roles_of(list(self.parameters)), self.around
        passed, slots = {*roles.values()}, around.holding(None)
        self.is_opaque |= not roles.keys() >= {*self.required}  # their roles will be guesses
        tables = [slot for slot in slots if is_table(slot.own)]
        has_table = passed & {"q", "row", "value", "settings"} or around.holding("q")
        if tables and not has_table and roles.keys() >= {*self.required}:
            # Rewards and moves are filled in, where a new table is not.
            around.take(min(tables, key=lambda slot: is_filled(slot.own)), "q")
        if "reward" in passed and len(passed & {"state", "next_state"}) == 1:
            for role in ("state", "action"):
                named = (s for s in slots if role_of(s.name) == role)
                kept = [s for s in named if not (callable(s.own) or type(s.own) is float)]
                if len(kept) == 1 and (role == "state" or self.remembered):
                    around.take(kept[0], role)
                    self.remembered.append(role)
                    self.is_opaque = True  # what it keeps may be the newer state

    def own(self, role: str) -> Any:
        found = (v for name, v in self._seen if role_of(name) == role and not inspect.isroutine(v))
        return next((value for value in found if not isinstance(value, Absent | None)), None)

    def ways(self, job: str) -> Iterator["Call"]:
        for roles in readings(job, list(self.parameters), self.required, self.remembered):
            generators = _GENERATORS[: 3 if "rng" in roles.values() else 1]
            packings = _PACKINGS if "transition" in roles.values() else [()]
            for actions in self._action_sets():
                fitting = layouts(self.table, actions, self.own("states"))
                if "state_row" in roles.values():
                    fitting = (each for each in fitting if isinstance(each.states[0], tuple))
                for rest in product(fitting, generators, packings):
                    yield Call(self, roles, *rest)

    def _action_sets(self) -> list[Sequence[Any]]:
        row, named = first_row(self.table), self.own("actions")
        if (isinstance(row, Mapping) and row) or hasattr(row, "columns"):
            return [list(row)]
        if hasattr(named, "__len__") and len(named) > 1:
            return [list(named), range(len(named))]
        enums = [slot.own for slot in self.around.holding(None) if isinstance(slot.own, EnumType)]
        listed = [each for each in self.around.literals if type(each) is tuple and len(each) > 1]
        space = self.own("action_space") or getattr(self.own("env"), "action_space", None)
        told = self.own("n_actions") or getattr(space, "n", 0)
        is_flat = getattr(self.table, "ndim", 0) == 1
        count = np.shape(row)[-1] if np.ndim(row) and not is_flat else told
        # The code may spell them out, as in range(3) or ("left", "right").
        spelled = (n + more for n in self.around.literals if type(n) is int for more in (0, 1))
        counts = [count] if count > 1 else [N_ACTIONS, *sorted({2, *spelled} & {*range(2, 10)})]
        return [*map(range, counts), *map(list, enums), *map(list, sorted(listed, key=str))]


class Call(NamedTuple):
    subject: Subject
    roles: dict[str, str]  # of the parameters
    layout: Layout
    generator: Callable[[int], Any]
    packing: tuple[str, ...]  # the parts of a transition that is passed whole
    algorithm: str = "q-learning"  # for a function that is handed the next state's worth
    returned: int | None = None  # which of its results is the new value, if it changes no table

    def takes(self, *roles: str) -> bool:
        around, taken = self.subject.around, [*self.roles.values(), *self.packing]
        fields = [*map(role_of, around.names)] if "settings" in taken else []
        return any(role in taken or role in fields or around.holding(role) for role in roles)

    @contextmanager
    def prepared(self, seed: int) -> Iterator[Callable[[Probe], tuple[Any, Any]]]:
        """Yields a call, which gives what the function returned and the table that it had."""
        subject, lent = self.subject, stand_ins(self.layout.actions) | {"rng": self.generator(seed)}
        slots = [(slot, role) for slot in subject.around.slots.values() if (role := slot.role)]

        def call(probe: Probe) -> tuple[Any, Any]:
            values = self._values(probe, lent)
            for slot, role in slots:
                if role not in _KEPT or isinstance(slot.own, Absent | None):
                    slot.set(values[role])
            given = {name: values[role] for name, role in self.roles.items()}
            by_place = [given.pop(name) for name in subject.by_place if name in given]
            return subject.function(*by_place, **given), values["q"]

        with subject.around.restored():
            for slot in subject.around.holding("rng"):
                is_modern = isinstance(slot.own, np.random.Generator)
                slot.set(np.random.default_rng(seed) if is_modern else type(slot.own)(seed))
            random.seed(seed)
            np.random.seed(seed)
            yield call

    def words(self) -> str:
        """How the function was called."""
        roles = [(name, self.roles[name]) for name in self.subject.parameters if name in self.roles]
        shown = ", ".join(n if r == n.lower() else f"{n}=<{r.replace('_', ' ')}>" for n, r in roles)
        table = f"with Q as {self.layout.kind}, " * self.takes("q")
        return f"{self.subject.name}({shown}), {table}for {len(self.layout.actions)} actions."

    def _values(self, probe: Probe, lent: dict[str, Any]) -> dict[str, Any]:
        layout, q = self.layout, probe.q
        values = lent | probe._asdict() | {"q": (table := layout.make(q))}
        for step, at in (("", probe.state), ("next_", probe.next_state)):
            values[f"{step}state"] = state = layout.states[at]
            if isinstance(state, tuple):
                values[f"{step}state_row"], values[f"{step}state_column"] = state[:2]
            values[f"{step}action"] = layout.actions[values[f"{step}action"]]
            values[f"{step}row"] = table[state] if "dict of" in layout.kind else q[at].copy()
        # Alone or beside `truncated`, done means terminated; beside `terminated`, it means either.
        done = probe.terminated or (probe.truncated and self.takes("terminated"))
        values |= {"done": done, "going": not done, "value": probe.old}
        values["next_value"] = probe.worth(self.algorithm)
        values["visits"] = layout.make(np.full_like(q, 3)) if self.takes("visits") else None
        values["transition"] = values["settings"] = _Record(values[role] for role in self.packing)
        values["transition"].fields = values
        return values


class _Record(tuple[Any, ...]):
    """A transition or a bag of settings: it unpacks, and has fields by any of their usual names."""

    fields: dict[str, Any]

    def get(self, name: Any, default: Any = None) -> Any:
        return self.fields[role_of(name) or name] if isinstance(name, str) else tuple(self)[name]

    __getattr__ = __getitem__ = get
