"""Calling a student's function with chosen numbers, however it takes them."""

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from tabq.arrays import Floats
from tabq.checking.layouts import N_STATES, TENSOR, Layout, kinds_like, layouts
from tabq.checking.roles import STEP, readings, role_of
from tabq.checking.subjects import Subject
from tabq.checking.surroundings import MISSING, Slot

_GENERATORS = (np.random.default_rng, np.random.RandomState, random.Random)
_ENDS = {"terminated", "done", "going"}
_PACKINGS = [
    (*step, *ends)
    for step in (STEP, ("state", "action", "next_state", "reward"), (*STEP, "next_action"))
    for ends in (("done",), (), ("terminated", "truncated"))
]
# The student's own are kept, wherever there are any.
_SIZES = {"states", "n_states", "actions", "n_actions"}
_KEPT = _SIZES | {"env", "time", "info", "exploring", "transition"}


@dataclass(frozen=True)
class Probe:
    """One step, with states and actions by number."""

    q: Floats
    state: int
    action: int = 0
    reward: float = 0.0
    next_state: int = 0
    next_action: int = 0
    terminated: bool = False
    truncated: bool = False
    alpha: float = 0.25
    gamma: float = 0.8
    epsilon: float = 0.4
    next_value: float = 0.0  # for a function that is handed the next state's worth
    seed: int = 0


@dataclass(frozen=True)
class Call:
    subject: Subject
    roles: dict[str, str]  # of the parameters
    layout: Layout
    generator: Callable[[int], Any]
    packing: tuple[str, ...]  # the parts of a transition that is passed whole
    unset: tuple[str, ...] = ()  # settings that are measured: left alone, or passed as constants
    returns_last: bool = False  # of several numbers returned, the last is the new value
    in_place: bool = False  # it was seen to change the table, so a returned number is not Q

    def takes(self, role: str) -> bool:
        is_held = bool(self.subject.around.holding(role)) and role not in self.unset
        if "settings" in self.roles.values() and role in self.subject.roles_mentioned:
            return True
        return role in self.roles.values() or role in self.packing or is_held

    @property
    def hears_of_ends(self) -> bool:
        return any(map(self.takes, _ENDS))

    @contextmanager
    def prepared(self, probe: Probe) -> Iterator[Callable[[], tuple[Any, list[Any]]]]:
        """Yields a call, which gives what the function returned and the tables that it had."""
        subject, values = self.subject, self._values(probe)
        given = subject.passed_on | {name: values[role] for name, role in self.roles.items()}
        by_place = [p.name for p in subject.parameters if p.kind is p.POSITIONAL_ONLY]
        arguments = [given.pop(name) for name in by_place if name in given]
        tables = subject.around.holding("q")

        def call() -> tuple[Any, list[Any]]:
            for slot, value in settings:  # again each time, in case the function decays them
                slot.set(value)
            returned = subject.function(*arguments, **given)
            return returned, [*(slot.get() for slot in tables), values["q"]]

        with subject.around.restored():
            settings = list(self._settings(values, probe.seed))
            random.seed(probe.seed)
            np.random.seed(probe.seed)
            yield call

    def words(self) -> str:
        """How the function was called."""
        subject = self.subject
        shown = [
            name if role in (None, name.lower()) else f"{name}=<{role.replace('_', ' ')}>"
            for name in (p.name for p in subject.parameters)
            if (role := self.roles.get(name)) or name in subject.passed_on
        ]
        words = f"{subject.name}({', '.join(shown)})"
        if self.takes("q"):
            words += f", with Q as {self.layout.kind}"
        words += f", for {len(self.layout.actions)} actions"
        outer = [role for role in ("q", "alpha", "gamma", "epsilon") if role not in self.unset]
        labels = [slot.label for role in outer for slot in subject.around.holding(role)]
        return f"{words}, and with {', '.join(labels)} set for the call" if labels else words

    def _settings(self, values: dict[str, Any], seed: int) -> Iterator[tuple[Slot, Any]]:
        for slot, role in self.subject.around.slots:
            own = slot.get()
            is_absent = own is MISSING or own is None
            is_resized = self.subject.is_guessed and role == "n_actions"
            is_kept = role in _KEPT and not (is_absent or is_resized)
            if role is None or role in self.unset or is_kept:
                continue
            if role == "rng" and not is_absent:
                is_modern = isinstance(own, np.random.Generator)
                yield slot, np.random.default_rng(seed) if is_modern else type(own)(seed)
            elif role in ("q", "alpha", "gamma", "epsilon") or role not in self.roles.values():
                yield slot, values[role]

    def _values(self, probe: Probe) -> dict[str, Any]:
        layout, q = self.layout, probe.q
        table = layout.make(q)
        values = stand_ins(layout.actions, probe.seed) | vars(probe)
        values |= {name: getattr(Probe, name) for name in self.unset}
        for step in ("", "next_"):
            at = values[f"{step}state"]
            state = values[f"{step}state"] = layout.states[at]
            values[f"{step}action"] = layout.actions[values[f"{step}action"]]
            values[f"{step}row"] = _row(table, at, state, q)
            for part in (0, 1):
                values[f"{step}state_{part}"] = state[part] if isinstance(state, tuple) else None
        # Alone or beside `truncated`, done means terminated; beside `terminated`, it means either.
        done = probe.terminated or (probe.truncated and self.takes("terminated"))
        values |= {
            "q": table,
            "value": q.item(probe.state, probe.action),
            "done": done,
            "going": not done,
            "visits": layout.make(np.full_like(q, 3)),
            "rng": self.generator(probe.seed),
            "binning": lambda state, *_, **__: state,  # the probes' states are the table's already
        }
        values["transition"] = values["settings"] = _Record(values[role] for role in self.packing)
        values["transition"].fields = values
        return values


def ways(subject: Subject) -> list[list[Call]]:
    """Ways to call it: first those that fit the student's own table, then the others."""
    names = [p.name for p in subject.parameters if p.name not in subject.passed_on]
    remembers_state = bool(subject.around.holding("state"))
    calls = [
        Call(subject, roles, layout, generator, packing)
        for roles in readings(subject.job, names, subject.required, remembers_state)
        for actions in subject.action_sets()
        for layout in layouts(subject.table, actions, subject.own("states") or ())
        for generator in _GENERATORS[: 3 if "rng" in roles.values() else 1]
        for packing in (_PACKINGS if "transition" in roles.values() else [()])
    ]
    own = kinds_like(subject.table)

    def rank(kind: str) -> int:
        # A tensor's entry is a view, which would hide an update that changes only a local copy.
        return 0 if kind in own else 2 if kind == TENSOR else 1

    return [[call for call in calls if rank(call.layout.kind) == place] for place in range(3)]


class _Record(tuple[Any, ...]):
    """A transition or a bag of settings: it unpacks, and has fields by any of their usual names."""

    fields: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if (role := role_of(name)) is None:
            raise AttributeError(name)
        return self.fields[role]

    def __getitem__(self, key: Any) -> Any:
        return getattr(self, key) if isinstance(key, str) else super().__getitem__(key)

    def get(self, name: str, default: Any = None) -> Any:
        return getattr(self, name, default)


def stand_ins(actions: Sequence[Hashable], seed: int = 0) -> dict[str, Any]:
    """A value for each role that says nothing about the step."""
    count = len(actions)
    space = Discrete(count, seed=seed)
    sizes = {"n_actions": count, "n_states": N_STATES, "actions": list(actions)}
    env = SimpleNamespace(action_space=space, observation_space=Discrete(N_STATES), **sizes)
    env.nA, env.nS, env.unwrapped = count, N_STATES, env
    return sizes | {
        "states": list(range(N_STATES)),
        "env": env,
        "action_space": space,
        "time": 100,
        "info": {},
        "exploring": True,
    }


def _row(table: Any, at: int, state: Any, q: Floats) -> Any:
    with suppress(KeyError):
        if isinstance(table, dict | list):
            return table[state if isinstance(table, dict) else at]
    return table[at] if np.shape(table) == q.shape and type(table) is type(q) else q[at].copy()


def as_number(value: Any) -> float | None:
    if getattr(value, "shape", None) in ((), (1,)):
        value = value.item()
    return float(value) if isinstance(value, Real) else None
