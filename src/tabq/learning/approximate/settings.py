"""What can be set on tiles and on a DQN, and what it is when nobody sets it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from tabq.errors import TabqError, number, one_of
from tabq.learning.schedules import Rate, parse_schedule, schedule_of
from tabq.learning.task import USUAL_HORIZON
from tabq.problems.mdp import LARGEST_REWARD
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import Settings, checked, declared, defaults, refuse_unknown
from tabq.settings.learning import NETWORKS, TabularSettings
from tabq.settings.networks import APPROXIMATE, FITTED_Q, NetworkSettings, TileOptions

# Of the settings that a table has too.
DEFAULTS: dict[str, Any] = {"epsilon": "anneal:1:0.05:10000", "n_steps": 5}
RAINBOW = {"prioritised": True, "distributional": True, "noisy": True}  # beside dqn's three parts
NOISY_EPSILON = "anneal:1:0:10000"  # from there on, only the noise explores


# A weight's step size falls only as the square root of its count, since its target keeps moving.
TILE_DEFAULTS: dict[str, Any] = {"alpha": "visits:0.5:3:0.5", "epsilon": DEFAULTS["epsilon"]}
TILE_DEFAULTS |= {"q_init": "optimistic"}
TILE_NAMES = frozenset(declared(TileOptions)) - {"n_steps"}
TILE_NAMES |= {"alpha", "lam", "q_init", "sticky", "target_return"}
FITTED_DEFAULTS = {"learning_rate": 0.004}  # twice the DQN's, since it falls to 0 in each stage
FITTED_NAMES = frozenset({"algorithm", "gamma", "seed", "hidden", "learning_rate", "device"})


class _Everything(TabularSettings, NetworkSettings, TileOptions, total=False):
    pass


class OnlineSettings(Settings):
    group: type = _Everything

    @property
    def aimed_epsilon(self) -> float:
        """Like Q-learning, it aims at Q* however it explores."""
        return 0.0

    @cached_property
    def epsilon_schedule(self) -> Rate:
        return schedule_of(self.epsilon).simplified()


class TileSettings(OnlineSettings):
    title = "Tile coding"


class DeepSettings(OnlineSettings):
    group = NetworkSettings

    @property
    def title(self) -> str:
        return "Rainbow" if self.algorithm == "rainbow" else "DQN"

    @property
    def widths(self) -> list[int]:
        """Of the hidden layers."""
        return [int(width) for width in self.hidden.split("x")]


class FittedSettings(DeepSettings):
    title = "Fitted Q-learning"


def approximate_name(algorithm: object) -> str:
    """One of APPROXIMATE, however it was spelled. Empty for an algorithm that keeps a table."""
    name = algorithm.strip().lower().replace("_", "-") if isinstance(algorithm, str) else ""
    return name if name in APPROXIMATE else ""


def is_approximate(algorithm: object) -> bool:
    return bool(approximate_name(algorithm))


def taken_by(algorithm: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the settings that apply to an approximate algorithm."""
    own = {"tiles": TILE_NAMES, FITTED_Q: FITTED_NAMES}
    names = own.get(approximate_name(algorithm), declared(NetworkSettings))
    return {name: value for name, value in given.items() if name in names and value is not None}


def settle_tiles(given: Mapping[str, Any], for_problem: Mapping[str, Any]) -> TileSettings:
    values = _values("tiles", given, TILE_DEFAULTS | dict(for_problem))
    values["alpha"] = parse_schedule("alpha", values["alpha"], USUAL_HORIZON)[1]
    if values["q_init"] != "optimistic":
        values["q_init"] = number("q_init", values["q_init"], -LARGEST_REWARD, LARGEST_REWARD)
    return TileSettings(_learning(values) | {"epsilon": _epsilon(values["epsilon"])})


def settle_fitted(given: Mapping[str, Any]) -> FittedSettings:
    return FittedSettings(_learning(_values(FITTED_Q, given, FITTED_DEFAULTS)))


def _values(algorithm: str, given: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """What was `given`, checked, and for the rest the algorithm's `own` defaults or the usual."""
    given = {name: value for name, value in given.items() if value is not None}
    refuse_unknown(given, declared(TrainSettings))
    for name in sorted(given.keys() - taken_by(algorithm, given).keys()):
        raise TabqError(f"{name} does not apply to {algorithm}.")
    usual = taken_by(algorithm, defaults(_Everything))
    return usual | dict(own) | checked(_Everything, given) | {"algorithm": algorithm}


def _learning(values: dict[str, Any]) -> dict[str, Any]:
    for name in ("alpha", "learning_rate"):
        if values.get(name) == 0:
            raise TabqError(f"{name} must be above 0: at 0 nothing is learned.")
    return values


def _epsilon(given: float | str) -> float | str:
    schedule, spelled = parse_schedule("epsilon", given, 1)
    if schedule.counts_visits:
        raise TabqError(
            f"epsilon {given} counts the visits to each state, and only a table does. "
            "Count the steps instead, as with anneal:START:END:STEPS or steps:START:SCALE."
        )
    return spelled


def settle(given: Mapping[str, Any], for_problem: Mapping[str, Any] | None = None) -> DeepSettings:
    """Check what was given. `for_problem` holds the defaults that depend on the problem."""
    given = {name: value for name, value in given.items() if value is not None}
    refuse_unknown(given, declared(TrainSettings))
    for name in sorted(given.keys() - declared(NetworkSettings)):
        hint = " A network's step size is learning_rate." if name == "alpha" else ""
        owner = "tiles" if name in declared(TileOptions) else "the tabular algorithms"
        raise TabqError(f"{name} applies only to {owner}, not to a network.{hint}")
    asked = checked(NetworkSettings, given)
    algorithm = one_of("algorithm", asked.pop("algorithm", "dqn"), NETWORKS)
    values = defaults(NetworkSettings) | DEFAULTS | dict(for_problem or {})
    values |= (RAINBOW if algorithm == "rainbow" else {}) | asked | {"algorithm": algorithm}
    # With a model the whole table is graded, and noise alone leaves much of it untried.
    if values["noisy"] and "epsilon" not in asked and "observe" not in values:
        values["epsilon"] = NOISY_EPSILON
    values["epsilon"] = _epsilon(values["epsilon"])
    return DeepSettings(_learning(values))
