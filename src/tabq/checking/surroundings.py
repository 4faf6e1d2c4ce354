"""What a function reaches beyond its parameters: globals, closures, `self` and their settings."""

import copy
import dis
import inspect
from argparse import Namespace
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from enum import EnumType
from numbers import Real
from types import CellType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tabq.checking.layouts import is_table
from tabq.checking.roles import role_of
from tabq.checking.stand_ins import Absent
from tabq.problems.simulators.source import codes_in, is_library, is_users

_DEEPEST = 5  # through helpers and attributes, as in self.config.alpha


class Slot(NamedTuple):
    """A variable that the function can see. Only one that exists is ever set."""

    holder: Any  # a dict, a closure's cell, or an object
    name: str
    own: Any
    taken_for: str | None = None  # a role that its name alone does not give it

    def set(self, value: Any) -> None:
        holder, name = self.holder, "cell_contents" if type(self.holder) is CellType else self.name
        if isinstance(holder, dict):
            holder[name] = value
        else:  # a frozen dataclass too
            (setattr if isinstance(holder, type) else object.__setattr__)(holder, name, value)

    @property
    def role(self) -> str | None:
        """What the name stands for, if what it holds agrees."""
        role, own = role_of(self.name), self.own
        if self.taken_for or (role == "binning" and inspect.isroutine(own)):
            return self.taken_for or role
        if role in ("actions", "legal") and (inspect.isroutine(own) or role == "legal"):
            return "legal"
        is_open = own is None or isinstance(own, Absent)
        if role in ("alpha", "gamma", "epsilon", "n_actions"):
            return role if is_open or (isinstance(own, Real) and self.name != "e") else None
        if role in ("q", "actions", "visits"):
            is_listing = is_table(own) or isinstance(own, str | tuple | np.ndarray)
            return role if is_open or is_listing else None
        return role if role == "rng" and hasattr(type(own), "choice") else None


class Surroundings:
    """The globals, closures and attributes that a function's code and its helpers' name."""

    def __init__(self, *starts: Any) -> None:
        self.names: set[str] = set()
        self.literals: set[Any] = set()
        self.slots: dict[tuple[int, str], Slot] = {}
        for start in starts * 3:  # each round may find more names to look for
            self._follow(start, 0)

    def holding(self, role: str | None) -> list[Slot]:
        return [slot for slot in self.slots.values() if slot.role == role]

    def take(self, slot: Slot, role: str) -> None:
        self.slots[id(slot.holder), slot.name] = slot._replace(taken_for=role)

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Lend the function copies, so that a check leaves the student's work as it was."""
        slots, holders = self.slots.values(), {key for key, _ in self.slots}
        inherited = [s for s in slots if s.name not in getattr(s.holder, "__dict__", [s.name])]
        try:
            for slot in self.holding(None):
                is_store = isinstance(slot.own, list | dict | set | deque | np.ndarray)
                if is_store and id(slot.own) not in holders:
                    slot.set(copy.copy(slot.own))
            yield
        finally:
            for slot in slots:
                slot.set(slot.own)
            for slot in inherited:
                delattr(slot.holder, slot.name)

    def _follow(self, value: Any, depth: int) -> None:
        found, names = [], sorted(self.names)
        if inspect.isfunction(function := getattr(value, "__func__", value)):
            shared, code = (function := inspect.unwrap(function)).__globals__, function.__code__
            for part in () if depth and is_library(shared.get("__file__", "")) else codes_in(code):
                self.names |= {*part.co_names, *(c for c in part.co_consts if isinstance(c, str))}
                self.literals |= set(part.co_consts)
                used = [op.argval for op in dis.get_instructions(part) if "GLOBAL" in op.opname]
                found += [Slot(shared, name, shared[name]) for name in used if name in shared]
            cells = zip(code.co_freevars, function.__closure__ or (), strict=True)
            found += [Slot(cell, name, cell.cell_contents) for name, cell in cells]
        elif isinstance(value, dict):
            found = [Slot(value, name, value[name]) for name in names if name in value]
        elif is_users(value, None) or isinstance(value, SimpleNamespace | Namespace):
            held = [n for n in names if not isinstance(getattr(type(value), n, None), property)]
            held *= not isinstance(value, EnumType)  # whose members cannot be set
            found = [Slot(value, n, getattr(value, n)) for n in held if hasattr(value, n)]
        for slot in found:
            self.slots.setdefault((id(slot.holder), slot.name), slot)
            if slot.role is None and depth < _DEEPEST:
                self._follow(slot.own, depth + 1)
