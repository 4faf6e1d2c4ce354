"""The two parts of a learner that can be swapped: its update rule, and its way of exploring."""

import copy
import inspect
from collections import namedtuple
from collections.abc import Mapping
from functools import cache
from typing import Any, ClassVar, Self

from tabq.arrays import Floats
from tabq.compiling import inlined_method
from tabq.errors import TabqError
from tabq.learning.schedules import Schedule, schedule_of
from tabq.learning.tabular.learner import Learner, Update
from tabq.learning.transition import Step
from tabq.settings.declaration import Settings, declared, refuse_unknown
from tabq.settings.learning import TabularSettings

_PYTHON_ONLY = ("cost", "forget", "fades_out")


class _FrozenType:
    """Lets Numba's disk cache find a part's named tuple by name, as `QLearning.Frozen`."""

    def __get__(self, _: object, part: Any) -> Any:
        return _frozen_type(part)


class Part:
    """Its settings are class attributes, such as `tables = 2`. Its memory is made in `start`."""

    title: ClassVar[str] = ""
    Frozen = _FrozenType()

    def __init__(self, **settings: Any) -> None:
        refuse_unknown(settings, self.settings())
        vars(self).update(settings)

    def start(self, q: Floats) -> None:
        """Make the arrays that it remembers things in. `q` is the starting table: copy it."""

    def settings(self) -> dict[str, Any]:
        """Those that it takes, each with its own default, or else None."""
        names = [name for name in fields_of(type(self)) if name in declared(TabularSettings)]
        for name in (*dir(type(self)), *vars(self)):
            is_trait = name.startswith("_") or name in _TRAITS
            if not is_trait and isinstance(getattr(self, name), int | float | str):
                names.append(name)
        return {name: getattr(self, name, None) for name in names}

    def started(self, settings: Mapping[str, Any], q: Floats) -> Self:
        """A copy with these settings, and with its memory made."""
        part, fields = copy.copy(self), fields_of(type(self))
        for name in self.settings():
            value = settings[name]
            is_rate = fields.get(name) is Schedule
            setattr(part, name, schedule_of(value).simplified() if is_rate else value)
        part.start(q)
        return part

    def frozen(self) -> Any:
        """Its attributes and methods as a named tuple, which is what compiled code can take."""
        return self.Frozen(**vars(self))


class Rule(Part):
    """How a step changes the table. `docs/adding-a-rule.md` shows how to write one."""

    on_policy: ClassVar = False  # it learns the value of the policy that it explores with
    plans: ClassVar = False  # it needs `learner.experience`
    next_value_is: ClassVar = "next value"  # how the lab labels it

    def learn(self, learner: Learner, step: Step) -> Update:
        raise TabqError("A rule needs a method learn(self, learner, step).")

    def cost(self, settings: Settings) -> int:
        """Of one step, roughly, in updates."""
        return 1


class Explorer(Part):
    """How actions are chosen."""

    plans: ClassVar = False  # it needs `learner.experience`

    def choose(self, learner: Learner, state: int) -> int:
        raise TabqError("An explorer needs a method choose(self, learner, state).")

    def expect(self, learner: Learner, state: int) -> float:
        """The mean Q-value of what `choose` would pick. Only Expected SARSA asks."""
        raise TabqError("For expected-sarsa, an explorer needs expect(self, learner, state).")

    def fades_out(self, settings: Settings) -> str:
        """If it stops trying some actions with these settings, what to do about that."""
        return ""


_TRAITS = {*dir(Rule), *dir(Explorer)}


def fields_of(part: type[Part]) -> dict[str, Any]:
    written = (base for base in reversed(part.__mro__) if base not in (Part, Rule, Explorer))
    return {name: hint for base in written for name, hint in inspect.get_annotations(base).items()}


def members_of(part: type[Part]) -> dict[str, Any]:
    names = (name for name in dir(part) if not name.startswith("__") and name != "Frozen")
    return {name: getattr(part, name) for name in names}


def methods_of(part: type[Part]) -> dict[str, Any]:
    """Those that compiled code may call."""
    return {
        name: method
        for name, method in members_of(part).items()
        if inspect.isfunction(method) and name not in (*_PYTHON_ONLY, *dir(Part))
    }


def tuple_type(name: str, fields: list[str], methods: Mapping[str, Any]) -> Any:
    # Numba cannot call the methods of an empty tuple.
    frozen: Any = namedtuple("Frozen", [*fields, "unused"], defaults=[None])  # type: ignore[misc]
    frozen.__name__ = name
    for method_name, method in methods.items():
        setattr(frozen, method_name, inlined_method(method, method_name))
    return frozen


@cache
def _frozen_type(part: type[Part]) -> Any:
    frozen = tuple_type(part.__name__, [*fields_of(part)], methods_of(part))
    frozen.__module__, frozen.__qualname__ = part.__module__, f"{part.__qualname__}.Frozen"
    frozen.forget = getattr(part, "forget", None)
    return frozen
