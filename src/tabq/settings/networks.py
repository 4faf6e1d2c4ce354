"""The settings of a network, and of tiles."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from tabq.errors import TabqError, whole_number
from tabq.settings.declaration import Setting, choice, real, switch, whole
from tabq.settings.learning import NETWORKS, LearningSettings

FITTED_Q = "fitted-q"
APPROXIMATE = ("tiles", FITTED_Q, *NETWORKS)  # the algorithms that keep no table
VIEWS = ("one-hot", "numbers", "coordinates", "pixels")
ON_OFF = "true|false"


def widths(name: str, given: Any) -> str:
    parts = given if isinstance(given, list | tuple) else re.split(r"\s*[x,]\s*", str(given))
    if not 1 <= len(parts) <= 16:
        raise TabqError(f"{name} must list from 1 to 16 layers' widths, such as 64x64.")
    return "x".join(str(whole_number(f"Each width in {name}", part, 1, 10**6)) for part in parts)


class TileOptions(LearningSettings, total=False):
    tiles: Annotated[
        int,
        Setting(
            "N",
            "For tiles: the tiles along each dimension. Default: fewer for more dimensions.",
            whole(1, 10**6),
        ),
    ]
    tilings: Annotated[
        int,
        Setting(
            "N", "For tiles: the number of offset tilings. Default: 16, or 32.", whole(1, 1024)
        ),
    ]


class NetworkSettings(LearningSettings, total=False):
    sticky: Annotated[
        float,
        Setting("0..1", "The probability that exploring repeats an action.", real(0, 1), 0.75),
    ]
    learning_rate: Annotated[float, Setting("RATE", "Adam's step size.", real(0, 1e30), 0.002)]
    hidden: Annotated[
        str | Sequence[int], Setting("NxN", "The hidden layers' widths.", widths, "64x64", depth=1)
    ]
    batch_size: Annotated[int, Setting("N", "Steps in each update.", whole(1, 10**6), 64)]
    buffer_size: Annotated[int, Setting("N", "Steps kept for replay.", whole(2), 50_000)]
    warm_up: Annotated[int, Setting("STEPS", "Steps before the first update.", whole(), 1000)]
    update_every: Annotated[int, Setting("STEPS", "Steps between updates.", whole(1), 4)]
    target_every: Annotated[
        int, Setting("UPDATES", "The target network's lag; 1 for none.", whole(1), 25)
    ]
    average_over: Annotated[
        int,
        Setting("UPDATES", "The span of the policy's running average of weights.", whole(1), 100),
    ]
    double: Annotated[bool, Setting(ON_OFF, "Double-Q targets.", switch, True)]
    dueling: Annotated[bool, Setting(ON_OFF, "A dueling head.", switch, True)]
    prioritised: Annotated[
        bool, Setting(ON_OFF, "Prioritised replay, as in rainbow.", switch, False)
    ]
    distributional: Annotated[
        bool, Setting(ON_OFF, "Learn a distribution of returns, as rainbow does.", switch, False)
    ]
    noisy: Annotated[
        bool, Setting(ON_OFF, "Explore by noisy layers, as rainbow does.", switch, False)
    ]
    layer_norm: Annotated[
        bool, Setting(ON_OFF, "Layer normalisation, as for MinAtar.", switch, False)
    ]
    standardise: Annotated[
        bool, Setting(ON_OFF, "Subtract the mean observation, as for screens.", switch, False)
    ]
    clip_rewards: Annotated[
        bool, Setting(ON_OFF, "Learn from rewards clipped to ±1, as for Atari.", switch, False)
    ]
    envs: Annotated[
        int, Setting("N", "Copies of the environment that step together.", whole(1, 1024), 1)
    ]
    huber: Annotated[bool, Setting(ON_OFF, "The Huber loss, not the squared error.", switch, True)]
    device: Annotated[
        str,
        Setting(
            "NAME",
            "cpu, gpu, or auto for a GPU if the network is large.",
            choice(["auto", "cpu", "gpu"]),
            "auto",
        ),
    ]
    observe: Annotated[
        str,
        Setting(
            "VIEW",
            "What a network sees of a model's state: one-hot, numbers, or a grid's coordinates or "
            "pixels. Default: numbers for states that hold some, and otherwise one-hot.",
            choice(VIEWS),
        ),
    ]
    target_return: Annotated[
        float, Setting("R", "Stop at this return. Default: Gymnasium's threshold.", real())
    ]
