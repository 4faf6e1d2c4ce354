"""What can be set on fitted Q-learning."""

from collections.abc import Mapping
from typing import Any

from tabq.errors import TabqError
from tabq.learning.approximate.settings import FITTED_NAMES, DeepSettings
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import checked, declared, defaults, refuse_unknown
from tabq.settings.networks import FITTED_Q, NetworkSettings

PEAK_RATE = 0.004  # twice the DQN's, since it falls to 0 in each stage


class FittedSettings(DeepSettings):
    title = "Fitted Q-learning"


def settle_fitted(given: Mapping[str, Any]) -> FittedSettings:
    refuse_unknown(given, declared(TrainSettings))
    for name in sorted(given.keys() - FITTED_NAMES):
        raise TabqError(f"{name} does not apply to {FITTED_Q}.")
    values = {name: it for name, it in defaults(NetworkSettings).items() if name in FITTED_NAMES}
    values |= (
        {"learning_rate": PEAK_RATE} | checked(NetworkSettings, given) | {"algorithm": FITTED_Q}
    )
    if values["learning_rate"] == 0:
        raise TabqError("learning_rate must be above 0: at 0 nothing is learned.")
    return FittedSettings(values)
