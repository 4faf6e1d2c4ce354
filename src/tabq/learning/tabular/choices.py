"""Which rule and which explorer the settings choose, and which further settings those take."""

import inspect
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from tabq.errors import TabqError, one_of
from tabq.learning.schedules import Schedule, schedule_of
from tabq.learning.tabular.exploration import EpsilonGreedy, Softmax, UpperConfidence
from tabq.learning.tabular.multistep import NStepSarsa, SarsaLambda, WatkinsQLambda
from tabq.learning.tabular.optimism import Optimism
from tabq.learning.tabular.own_code import NextValueRule, Own, part_around
from tabq.learning.tabular.parts import Explorer, Part, Rule
from tabq.learning.tabular.rules import DoubleQ, DynaQ, ExpectedSarsa, QLearning, Sarsa
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import Settings, checked, declared, defaults, real, refuse_unknown
from tabq.settings.learning import EXPLORERS, HELPS, NETWORKS, RULES, TabularSettings
from tabq.settings.networks import APPROXIMATE, TileOptions

BUILT_IN: dict[str, type[Part]] = {
    "q-learning": QLearning,
    "sarsa": Sarsa,
    "expected-sarsa": ExpectedSarsa,
    "double-q": DoubleQ,
    "n-step-sarsa": NStepSarsa,
    "sarsa-lambda": SarsaLambda,
    "q-lambda": WatkinsQLambda,
    "dyna-q": DynaQ,
    "epsilon-greedy": EpsilonGreedy,
    "softmax": Softmax,
    "ucb": UpperConfidence,
    "optimism": Optimism,
}
Kind = TypeVar("Kind", bound=Part)


class LearnerSettings(Settings):
    group = TabularSettings

    @cached_property
    def rule(self) -> Rule:
        return _part(self.algorithm, Rule)

    @cached_property
    def explorer(self) -> Explorer:
        return _part(self.exploration, Explorer)

    @cached_property
    def owned(self) -> dict[str, Any]:
        """The settings that the rule and the explorer take, with any defaults of their own."""
        return dict(self.explorer.settings() | self.rule.settings())

    @property
    def absent(self) -> list[str]:
        """The settings that were the user's own code, in a run that was opened without it."""
        own = {name: getattr(self, name) for name in ("algorithm", "exploration", "alpha")}
        return [name for name, it in own.items() if isinstance(it, Own) and it.value is None]

    @property
    def is_helped(self) -> bool:
        return any(getattr(self, name) for name in HELPS)

    @property
    def title(self) -> str:
        return str(self.algorithm if isinstance(self.algorithm, Own) else self.rule.title)

    @property
    def epsilon_schedule(self) -> Schedule:
        return schedule_of(self.epsilon or 0)

    @property
    def aimed_epsilon(self) -> float:
        """The epsilon that the table allows for: an on-policy rule's lasting one, else 0."""
        is_aimed = self.rule.on_policy and self.exploration == "epsilon-greedy"
        return self.epsilon_schedule.limit if is_aimed else 0.0


def chosen(given: Mapping[str, Any], knows_rewards: bool = True) -> LearnerSettings:
    """What was given, checked, with the defaults that do not depend on the problem."""
    given = {name: value for name, value in given.items() if value is not None}
    parts = _choices(given, knows_rewards)
    general = declared(TabularSettings)
    refuse_unknown(given, [*declared(TrainSettings), *parts.owned])
    for name in given.keys() - _taken(parts):
        others = ["tiles"] if name in declared(TileOptions) else NETWORKS
        owners = owners_by_setting().get(name, others)
        raise TabqError(f"{name} applies only to {' and '.join(owners)}.")
    values = {
        name: value for name, value in defaults(TabularSettings).items() if name in _taken(parts)
    }
    values |= {name: default for name, default in parts.owned.items() if default is not None}
    for name in parts.owned.keys() - general.keys():
        if name in declared(TrainSettings):
            raise TabqError(f"tabq has a setting called {name} already: give yours another name.")
        values[name] = _like(values[name], name, given.pop(name, values[name]))
    return LearnerSettings(values | checked(TabularSettings, given) | parts.as_dict())


def applicable(given: Mapping[str, Any], others: Iterable[str] = ()) -> dict[str, Any]:
    """`given`, less the settings of some other algorithm or explorer, and those in `others`."""
    taken, known = _taken(_choices(given, True)), [*declared(TrainSettings), *others]
    return {name: value for name, value in given.items() if name in taken or name not in known}


def own_settings(given: Mapping[str, Any]) -> list[str]:
    """The names that only the user's own rule or explorer takes."""
    return [name for name in _choices(given, True).owned if name not in declared(TrainSettings)]


def titles(names: Iterable[str]) -> dict[str, str]:
    """For RULES or EXPLORERS."""
    return {name: BUILT_IN[name].title for name in names}


@cache
def owners_by_setting() -> dict[str, list[str]]:
    owners: dict[str, list[str]] = {}
    for name, part in BUILT_IN.items():
        for setting in part().settings():
            owners.setdefault(setting, []).append(name)
    return owners


def _taken(parts: LearnerSettings) -> set[str]:
    return declared(TabularSettings).keys() - owners_by_setting().keys() | parts.owned.keys()


def _choices(given: Mapping[str, Any], knows_rewards: bool) -> LearnerSettings:
    """Giving an epsilon, a temperature or a bonus is enough to choose the way of exploring."""
    algorithm = _named("algorithm", given.get("algorithm") or "q-learning", [*RULES, *APPROXIMATE])
    rule = _part(algorithm, Rule)
    hints = {name for name in given if given[name] is not None} - rule.settings().keys()
    hinted = {owner for name in hints for owner in owners_by_setting().get(name, ())}
    implied = [way for way in EXPLORERS if way in hinted]
    # An on-policy rule pays for its own exploring. A random step off a cliff, however rare, keeps
    # it from the best route. Softmax tries only what looks nearly as good, but needs a scale.
    default = "softmax" if rule.on_policy and knows_rewards else "epsilon-greedy"
    exploration = given.get("exploration") or (*implied, default)[0]
    exploration = _named("exploration", exploration, [*EXPLORERS])
    return LearnerSettings({"algorithm": algorithm, "exploration": exploration})


def _named(setting: str, given: Any, names: list[str]) -> str | Own:
    kind = Rule if setting == "algorithm" else Explorer
    if isinstance(given, Own):
        return given if given.value is None else replace(Own.of(given.value), name=given.name)
    if inspect.isclass(given) and issubclass(given, kind):
        given = given()
    if isinstance(given, kind) or (kind is Rule and callable(given) and not inspect.isclass(given)):
        return Own.of(given)
    if callable(given) or isinstance(given, Part):
        raise TabqError(f"As {setting}, a class must be a subclass of tabq.{kind.__name__}.")
    if (name := one_of(setting, given, names)) in APPROXIMATE:
        raise TabqError(f"{name} keeps no table, and only a table will do here.")
    return name


def _part(choice: str | Own, kind: type[Kind]) -> Kind:
    if isinstance(choice, str):
        part = BUILT_IN[choice]()
    elif choice.value is None:  # the run was opened without its code
        traits = {"on_policy": choice.on_policy, "plans": choice.plans}
        part = type("Absent", (kind,), traits | dict.fromkeys(choice.settings, ""))()
    else:
        is_function = not isinstance(choice.value, Part)
        part = part_around(choice.value, NextValueRule) if is_function else choice.value
    return cast(Kind, part)


def _like(default: Any, name: str, given: Any) -> Any:
    """A user's own setting is a number if its default is one."""
    if isinstance(default, str):
        return given
    number = real()(name, given)
    return type(default)(number) if number == type(default)(number) else number
