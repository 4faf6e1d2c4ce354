"""A training's state as plain arrays and a JSON header, and back. Neither way needs PyTorch."""

from dataclasses import astuple
from typing import Any

import numpy as np

from tabq.errors import TabqError, number, whole_number
from tabq.learning.approximate.training import DeepTraining, Episode, Trial

# A file holds this much of the buffer at most, so that saving neither stalls nor fills the disk.
BUFFER_BYTES = 128_000_000

_COUNTS = ("steps", "episodes", "updates")
_AMOUNTS = ("reward_unit", "largest_reward")


def pack(training: DeepTraining) -> tuple[dict[str, Any], dict[str, Any]]:
    header = {name: getattr(training, name) for name in _COUNTS + _AMOUNTS}
    header["written"], stored = training.buffer.arrays(BUFFER_BYTES)
    header["under_way"] = [episode and astuple(episode) for episode in training.under_way]
    header |= {"chosen": training.chosen.copy(), "trials": training.trials}
    header["rng"] = training.rng.bit_generator.state
    return header, _arrays(training, stored)


def restore(training: DeepTraining, header: dict[str, Any], arrays: dict[str, Any]) -> None:
    for name in _COUNTS:
        setattr(training, name, whole_number(name, header[name], 0, 2**44))
    for name in _AMOUNTS:
        setattr(training, name, number(name, header[name]))
    training.buffer.written = [whole_number("written", count) for count in header["written"]]
    training.chosen = [int(action) for action in header["chosen"]]
    training.under_way = [
        e and Episode(int(e[0]), [*map(int, e[1])], float(e[2])) for e in header["under_way"]
    ]
    training.rng.bit_generator.state = header["rng"]
    training.trials = [Trial(int(s), int(n), float(r), bool(b)) for s, n, r, b in header["trials"]]
    if training.trials:
        training.keep_as_best()
    for name, view in _arrays(training, training.buffer.arrays()[1]).items():
        if arrays[name].dtype != view.dtype or arrays[name].shape != view.shape:
            raise TabqError(f"{name} has the wrong shape or type")
        if view.dtype.kind == "f" and not np.isfinite(arrays[name]).all():
            raise TabqError(f"{name} holds a number that is not finite")
        view[...] = arrays[name]
    training.record.current["bin"] = training.record.bin_ends.searchsorted(training.episodes)
    if not _is_possible(training):
        raise TabqError("the stored steps are impossible")


def _is_possible(training: DeepTraining) -> bool:
    buffer, episodes = training.buffer, training.under_way
    taken = [episode.actions for episode in episodes if episode]
    actions = np.concatenate([buffer.actions[: buffer.used], training.chosen, *taken])
    has_step = buffer.has_step[: buffer.used]
    return bool(
        len(buffer.written) == len(episodes) == buffer.envs >= len(training.chosen)
        and all(episodes[buffer.envs - len(training.chosen) :])
        and ((actions >= 0) & (actions < training.n_actions)).all()
        and buffer.allowed[: buffer.used][has_step].any(axis=1).all()
        and (getattr(buffer, "priorities", buffer.has_step)[: buffer.used][has_step] > 0).all()
        and training.reward_unit > 0
    )


def _arrays(training: DeepTraining, stored: dict[str, Any]) -> dict[str, Any]:
    """Views of all that has a fixed shape, given how much the buffer holds."""
    arrays: dict[str, Any] = {
        f"{part}.{name}": w for part, own in training.weights.items() for name, w in own.items()
    }
    arrays |= {f"record.{k}": getattr(training.record, k) for k in ("bin_rewards", "bin_steps")}
    if training.visits is not None:
        arrays["visits"] = training.visits
    return arrays | {f"buffer.{name}": column for name, column in stored.items()}
