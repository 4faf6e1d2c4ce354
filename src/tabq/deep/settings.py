"""What can be set on a DQN, and what it is when nobody sets it."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tabq.errors import TabqError, number, one_of, whole_number
from tabq.learning.schedules import parse_schedule
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import Settings, checked, declared, defaults, refuse_unknown
from tabq.settings.learning import NETWORKS
from tabq.settings.networks import NetworkSettings

EPSILON_FORMS = "a number, anneal:START:END:STEPS or decay:START:FLOOR:FACTOR"
# Of the settings that a table has too.
DEFAULTS = {"epsilon": "anneal:1:0.05:10000", "n_steps": 5, "episode_cap": 1000}
RAINBOW = {"prioritised": True, "distributional": True, "noisy": True}  # beside dqn's three parts
NOISY_EPSILON = "anneal:1:0:10000"  # from there on, only the noise explores


class DeepSettings(Settings):
    group = NetworkSettings

    @property
    def title(self) -> str:
        return "Rainbow" if self.algorithm == "rainbow" else "DQN"

    @property
    def widths(self) -> list[int]:
        """Of the hidden layers."""
        return [int(width) for width in self.hidden.split("x")]

    @property
    def lookahead(self) -> float:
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


def is_dqn(algorithm: Any) -> bool:
    return isinstance(algorithm, str) and algorithm.strip().lower() in NETWORKS


def settle(given: Mapping[str, Any], for_problem: Mapping[str, Any] | None = None) -> DeepSettings:
    """Check what was given. `for_problem` holds the defaults that depend on the problem."""
    given = {name: value for name, value in given.items() if value is not None}
    refuse_unknown(given, declared(TrainSettings))
    for name in sorted(given.keys() - declared(NetworkSettings)):
        hint = " A network's step size is learning_rate." if name == "alpha" else ""
        raise TabqError(f"{name} applies only to the tabular algorithms, not to a network.{hint}")
    asked = checked(NetworkSettings, given)
    algorithm = one_of("algorithm", asked.pop("algorithm", "dqn"), NETWORKS)
    values = defaults(NetworkSettings) | DEFAULTS | dict(for_problem or {})
    values |= (RAINBOW if algorithm == "rainbow" else {}) | asked | {"algorithm": algorithm}
    # With a model the whole table is graded, and noise alone leaves much of it untried.
    if values["noisy"] and "epsilon" not in asked and "observe" not in values:
        values["epsilon"] = NOISY_EPSILON
    values["epsilon"] = _epsilon("epsilon", values["epsilon"])
    if values["learning_rate"] == 0:
        raise TabqError("learning_rate must be above 0: at 0 nothing is learned.")
    return DeepSettings(values)


def _epsilon(name: str, given: Any) -> float | str:
    kind, *parts = str(given).strip().lower().split(":")
    if kind == "anneal" and len(parts) == 3:
        start = number(f"The start of {name}", parts[0], 0, 1)
        end = number(f"The end of {name}", parts[1], 0, 1)
        return f"anneal:{start:g}:{end:g}:{whole_number(f'The steps of {name}', parts[2], 1)}"
    if (kind == "decay" and len(parts) == 3) or not (parts or kind.isalpha()):
        return parse_schedule(name, given, 1)[1]
    raise TabqError(f"For a network, {name} must be {EPSILON_FORMS}, not {given!r}.")
