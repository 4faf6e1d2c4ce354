"""What is lent to a student's code in place of a display, a missing module or an argument."""

import dis
import inspect
import random
import re
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Discrete

from tabq.checking.layouts import N_ACTIONS, N_STATES
from tabq.checking.roles import role_of

_LEARNS = "(?i)train|learn|^q"
TYPED = 5  # at any prompt


class TypedText(str):
    """To a question that the check does not understand. As a float, it is likely to be a rate."""

    def __float__(self) -> float:
        return 0.3


class CommandLine(list[str]):
    """It has as many arguments as are asked for."""

    def __getitem__(self, at: Any) -> Any:
        return TypedText(1) if isinstance(at, int) and at > 0 else super().__getitem__(at)


class ActionSpace(Discrete[np.int64]):
    """Students give this name to a list of actions too."""

    def __len__(self) -> int:
        return int(self.n)

    def __getitem__(self, place: int) -> int:
        return range(self.n)[place]


def stand_ins(actions: Sequence[Any] = range(N_ACTIONS)) -> dict[str, Any]:
    """A value for each role that says nothing about the step."""
    sizes = {
        "n_actions": len(actions),
        "n_states": N_STATES,
        "actions": list(actions),
        "action_space": ActionSpace(len(actions), seed=0),
        "observation_space": Discrete(N_STATES),
        "states": list(range(N_STATES)),
        "binning": lambda state, *_, **__: state,  # the check's states are the table's already
        "legal": lambda *_, **__: list(actions),
    }
    return sizes | {"env": Absent(**sizes), "time": 100, "exploring": True}


def lent(name: str) -> Any:
    """A likely value for a parameter, or for a part of something that is absent."""
    if re.search("episodes|steps|iter|epoch|games|^n$|^[te]_?max", name.lower()):
        return 500
    if (role := role_of(name)) and role not in ("env", "time"):
        values = {"alpha": 0.1, "gamma": 0.9, "epsilon": 0.1, "q": np.zeros((N_STATES, N_ACTIONS))}
        return (stand_ins() | values | {"rng": np.random.default_rng(0)}).get(role, Absent())
    return 0.5 if re.search("decay|eps|rate|alpha|beta", name.lower()) else Absent()


class Absent(int):
    """It accepts whatever is done with it, and as a number it suits any size."""

    world: Any = None  # whose `reset`, `step` and `action_space` it has
    callbacks: ClassVar[list[Callable[[], Any]]] = []

    def __new__(cls, items: Any = None, **own: Any) -> "Absent":
        vars(new := super().__new__(cls, N_STATES)).update(own, _items=items)
        return new

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in ("ndim", "py_func"):
            raise AttributeError(name)
        if name in ("reset", "step", "action_space") and Absent.world and name not in vars(self):
            return getattr(Absent.world, name)
        if name == "trange":
            return lambda *bounds, **_: Absent(range(*bounds))
        is_class = re.match("[A-Z][a-z]", name)
        found = Absent() if is_class else vars(self).get(str(role_of(name)), lent(name))
        return _Rate(found) if type(found) is float else found

    def __call__(self, first: Any = None, *given: Any, **named: Any) -> Any:
        """A decorator gives its function back, and a progress bar its items. A function that is
        handed to a timer, a button or a thread is kept, to be called."""
        extra = named.get("args", given[1:])
        Absent.callbacks += [partial(f, *extra) for f in (*given, *named.values()) if _is_own(f)]
        items = first if isinstance(first, range | list | Iterator) else None
        return first if inspect.isfunction(first) else Absent(items)

    def __iter__(self) -> Iterator[Any]:
        count = _unpacked()
        return iter([Absent()] * (count or 2) if count or self._items is None else self._items)

    def __getitem__(self, key: Any) -> Any:
        return lent(key) if isinstance(key, str) else Absent()

    def __mro_entries__(self, _: Any) -> tuple[type]:
        return (type("Missing", (MissingBase,), {}),)

    def __eq__(self, _: object, *__: Any) -> bool:
        return False  # so no event is the one to quit

    __enter__ = __setitem__ = __call__
    __exit__, __hash__ = __eq__, int.__hash__


class _Rate(float):
    """It may be a method after all, as `convert_alpha` is."""

    __call__ = Absent()


class MissingBase:
    """A base class that is not there might have set any attribute."""

    def __init__(self, *_: Any, **__: Any) -> None: ...

    def __getattr__(self, name: str) -> Any:
        if role_of(name) == "q":
            raise AttributeError(name)
        return getattr(Absent(), name)


def arguments_for(function: Callable[..., Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """For each parameter with no default, the program's global of that name, or a stand-in."""
    every = inspect.signature(function).parameters.values()
    names = [p.name for p in every if p.default is p.empty and "VAR" not in p.kind.name]
    given = {name: _argument(name) for name in names}
    if isinstance(space := getattr(own.get("env"), "observation_space", None), Discrete):
        shape = space.n, own["env"].action_space.n
        given |= {name: np.zeros(shape) for name in names if role_of(name) == "q"}
    return given | {name: own[name] for name in names if name in own and not callable(own[name])}


def parsed_arguments(parser: ArgumentParser, *_: Any, **__: Any) -> Namespace:
    """Its defaults. A choice that has none is the one that learns, and the rest are stand-ins."""
    for option in (each for each in parser._actions if each.default is None):
        choices = sorted(option.choices or (), key=lambda c: not re.search(_LEARNS, str(c)))
        if choices or option.required:
            value = [*choices, _argument(option.dest)][0]
            is_rate = option.type is float and isinstance(value, Absent)
            option.required, option.default = False, TypedText(TYPED) if is_rate else value
    return parser.parse_known_args([])[0]


def _argument(name: str) -> Any:
    """As a number, a stand-in would open whichever file of this process has that descriptor."""
    return "" if re.search("file|path", name.lower()) else lent(name)


def append_row(frame: Any, row: Any, **_: Any) -> Any:
    """A data frame's retired `append`, but in place, so that the table stays the same one."""
    label = len(frame) if getattr(row, "name", None) is None else row.name
    frame.loc[label] = row if isinstance(row, dict) else row * 1.0
    return frame


class StoredStep(dict[Any, int]):
    """A step that an agent has kept. Each field is 0 or 1, which suits whatever it stands for."""

    def __missing__(self, key: Any) -> int:
        return self.setdefault(key, random.randrange(2))

    def __iter__(self) -> Iterator[int]:
        return (self[place] for place in range(_unpacked()))

    __getattr__ = dict.__getitem__


def _is_own(value: Any) -> bool:
    return inspect.isfunction(value) or inspect.ismethod(value)


def _unpacked() -> int:
    """How many names the caller of `__iter__` unpacks into, if any."""
    caller = sys._getframe(2)
    operation, count = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2]
    return count if operation == dis.opmap["UNPACK_SEQUENCE"] else 0
