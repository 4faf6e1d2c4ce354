"""What can be set on a DQN, and what it is when nobody sets it."""

import math
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

from tabq.errors import TabqError, checked_seed, number, one_of, suggestion, whole_number
from tabq.learning.schedules import parse_schedule
from tabq.learning.settings import NAMES as TABLE_NAMES
from tabq.problems.mdp import DEFAULT_GAMMA

EPSILON_FORMS = "a number, anneal:START:END:STEPS or decay:START:FLOOR:FACTOR"
GRID_VIEWS = ("one-hot", "coordinates", "pixels")


@dataclass(frozen=True)
class DeepSettings:
    """Every setting in force. One that does not apply is None."""

    algorithm: str = "dqn"
    gamma: float = DEFAULT_GAMMA
    seed: int = 0
    epsilon: float | str = "anneal:1:0.05:10000"
    sticky: float = 0.75  # the chance that an exploring step repeats the action before it
    learning_rate: float = 2e-3
    hidden: tuple[int, ...] = (64, 64)
    batch_size: int = 64
    buffer_size: int = 50_000
    warm_up: int = 1000  # steps before the first update
    update_every: int = 4  # steps
    target_every: int = 25  # updates; at 1 the target network is the network itself
    average_over: int = 100  # updates; the run recommends this running average of the weights
    n_steps: int = 5
    double: bool = True
    dueling: bool = True
    huber: bool = True
    episode_cap: int = 1000  # an episode is cut short here, so that none can run for ever
    device: str = "auto"
    observe: str | None = None  # what the network is shown of a problem with a model
    target_return: float | None = None  # a live environment counts as solved here

    def as_dict(self) -> dict[str, Any]:
        present = {name: value for name, value in asdict(self).items() if value is not None}
        return present | {"hidden": "x".join(map(str, self.hidden))}

    @property
    def horizon(self) -> float:
        """How many steps' rewards a value adds up."""
        return 1 / (1 - self.gamma) if self.gamma < 1 else math.inf

    @property
    def aimed_epsilon(self) -> float:
        """Like Q-learning, a DQN aims at Q* however it explores."""
        return 0.0

    def epsilon_at(self, steps: int, episodes: int) -> float:
        kind, start, end, pace = self._epsilon_parts
        if kind == "decay":
            return max(end, start * pace**episodes)
        return start + (end - start) * min(steps / pace, 1)

    @cached_property
    def _epsilon_parts(self) -> tuple[str, float, float, float]:
        if not isinstance(self.epsilon, str):
            return "anneal", self.epsilon, self.epsilon, 1
        kind, start, end, pace = self.epsilon.split(":")
        return kind, float(start), float(end), float(pace)


NAMES = tuple(field.name for field in fields(DeepSettings))


def is_dqn(algorithm: Any) -> bool:
    return str(algorithm).strip().lower() == "dqn"


def settle(given: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> DeepSettings:
    """Check what was given. `defaults` are those that depend on the problem."""
    given = {name: value for name, value in given.items() if value is not None}
    for name in sorted(given.keys() - NAMES):
        if name in TABLE_NAMES:
            hint = " A network's step size is learning_rate." if name == "alpha" else ""
            raise TabqError(f"{name} applies only to the tabular algorithms, not to dqn.{hint}")
        raise TabqError(f"There is no setting called {name!r}.{suggestion(name, NAMES)}")
    checked = {name: _CHECKS[name](name, value) for name, value in given.items()}
    settings = replace(DeepSettings(), **{**(defaults or {}), **checked})
    if settings.learning_rate == 0:
        raise TabqError("learning_rate must be above 0: at 0 nothing is learned.")
    return settings


def _switch(name: str, given: Any) -> bool:
    word = str(given).strip().lower()
    if word not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise TabqError(f"{name} must be true or false, not {given!r}.")
    return word in ("true", "yes", "on", "1")


def _widths(name: str, given: Any) -> tuple[int, ...]:
    parts = given if isinstance(given, list | tuple) else re.split(r"\s*[x,]\s*", str(given))
    if not 1 <= len(parts) <= 16:
        raise TabqError(f"{name} must list from 1 to 16 layers' widths, such as 64x64.")
    return tuple(whole_number(f"Each width in {name}", part, 1, 10**6) for part in parts)


def _epsilon(name: str, given: Any) -> float | str:
    kind, *parts = str(given).strip().lower().split(":")
    if kind == "anneal" and len(parts) == 3:
        start = number(f"The start of {name}", parts[0], 0, 1)
        end = number(f"The end of {name}", parts[1], 0, 1)
        return f"anneal:{start:g}:{end:g}:{whole_number(f'The steps of {name}', parts[2], 1)}"
    if (kind == "decay" and len(parts) == 3) or not (parts or kind.isalpha()):
        return parse_schedule(name, given, 1)[1]
    raise TabqError(f"For dqn, {name} must be {EPSILON_FORMS}, not {given!r}.")


_CHECKS: dict[str, Any] = {
    "algorithm": partial(one_of, choices=["dqn"]),
    "gamma": partial(number, low=0, high=1),
    "seed": lambda _, given: checked_seed(given),
    "epsilon": _epsilon,
    "sticky": partial(number, low=0, high=1),
    "learning_rate": partial(number, low=0, high=1e30),
    "hidden": _widths,
    "batch_size": partial(whole_number, low=1, high=10**6),
    "buffer_size": partial(whole_number, low=2),
    "warm_up": whole_number,
    "update_every": partial(whole_number, low=1),
    "target_every": partial(whole_number, low=1),
    "average_over": partial(whole_number, low=1),
    "n_steps": partial(whole_number, low=1, high=1000),
    "double": _switch,
    "dueling": _switch,
    "huber": _switch,
    "episode_cap": partial(whole_number, low=1),
    "device": partial(one_of, choices=["auto", "cpu", "gpu"]),
    "observe": partial(one_of, choices=GRID_VIEWS),
    "target_return": number,
}
