"""What can be set on a DQN, and what it is when nobody sets it."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tabq.errors import TabqError, one_of
from tabq.learning.schedules import Rate, parse_schedule, schedule_of
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import Settings, checked, declared, defaults, refuse_unknown
from tabq.settings.learning import NETWORKS
from tabq.settings.networks import NetworkSettings

# Of the settings that a table has too.
DEFAULTS: dict[str, Any] = {"epsilon": "anneal:1:0.05:10000", "n_steps": 5, "episode_cap": 1000}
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

    @cached_property
    def epsilon_schedule(self) -> Rate:
        return schedule_of(self.epsilon).simplified()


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
    schedule, values["epsilon"] = parse_schedule("epsilon", values["epsilon"], 1)
    if schedule.counts_visits:
        raise TabqError(
            f"epsilon {asked['epsilon']} counts the visits to each state, and a network does not. "
            "Count its steps instead, as with anneal:START:END:STEPS or steps:START:SCALE."
        )
    if values["learning_rate"] == 0:
        raise TabqError("learning_rate must be above 0: at 0 nothing is learned.")
    return DeepSettings(values)
