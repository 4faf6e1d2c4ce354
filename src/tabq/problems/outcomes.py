"""From loose columns of outcomes to the sorted arrays that an MDP holds."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled_later
from tabq.errors import TabqError, whole_number

SUM_TOLERANCE = 1e-6  # what single precision loses; readers of typed numbers allow more


def assemble(
    states: Sequence[Hashable],
    actions: Sequence[Hashable],
    state: ArrayLike,
    action: ArrayLike,
    next_state: ArrayLike,
    probability: ArrayLike,
    reward: ArrayLike,
    terminated: ArrayLike,
    noise: ArrayLike | None,
    duration: ArrayLike | None,
    measures: Mapping[str, ArrayLike],
    start: ArrayLike | None,
) -> dict[str, Any]:
    """The array fields of an MDP, which checks their values."""
    n_states, n_actions = len(states), len(actions)
    pair = _indices("state", state, n_states).astype(np.int64) * n_actions
    pair += _indices("action", action, n_actions)
    chance = _column("probability", probability, np.float64, len(pair))
    sums = np.bincount(pair, chance)[pair]
    # An impossible outcome is dropped, unless its pair has no other: that is an error to report.
    keep: Ints | slice = slice(None)
    if not chance.all() or (pair[1:] < pair[:-1]).any():
        possible = np.flatnonzero((chance != 0) | (sums == 0))
        keep = possible[np.argsort(pair[possible], kind="stable")]
    np.divide(chance, sums, out=chance, where=np.abs(sums - 1) <= SUM_TOLERANCE)
    del sums

    def sorted_column(name: str, values: ArrayLike, dtype: type) -> NDArray[Any]:
        return _column(name, values, dtype, len(chance))[keep]

    pair = pair[keep]
    target = sorted_column("next_state", _indices("next_state", next_state, n_states), np.int32)
    rewards = sorted_column("reward", reward, np.float64)
    ends = sorted_column("terminated", terminated, np.bool_)
    offsets = np.zeros(n_states * n_actions + 1, dtype=np.int64)
    np.cumsum(np.bincount(pair, minlength=n_states * n_actions), out=offsets[1:])

    means = {name: np.empty((n_states, n_actions)) for name in measures}
    for name, column in measures.items():
        amounts = sorted_column(name, column, np.float64)
        mean_by_pair(offsets, chance[keep], amounts, means[name].ravel())

    # An episode is over in these.
    resting = resting_states(offsets, target, (rewards, *means.values()), n_actions)
    starts = np.diff(offsets[::n_actions]) > 0 if resting.all() else ~resting
    return {
        "offsets": offsets,
        "probability": chance[keep],
        "next_state": target,
        "reward": rewards,
        "terminated": ends | resting[target],
        "noise": None if noise is None else sorted_column("noise", noise, np.float64),
        "duration": None if duration is None else sorted_column("duration", duration, np.float64),
        "measures": means,
        "start": _start(start, starts),
    }


def resting_states(
    offsets: Ints, next_state: Ints, counted: Sequence[Floats], n_actions: int
) -> Bools:
    """Those in which no action adds to anything that is `counted`, or leads anywhere else."""
    by_state = offsets[::n_actions]
    resting: Bools = np.diff(by_state) == 0
    acting = np.flatnonzero(~resting)
    pays = np.zeros(len(acting), bool)
    for paid in counted:
        if paid.ndim == 2:
            pays |= ((paid != 0) & (np.diff(offsets) > 0).reshape(paid.shape)).any(axis=1)[acting]
        else:
            pays |= np.logical_or.reduceat(paid != 0, by_state[acting])
    resting[acting] = ~pays
    for extreme in () if pays.all() else (np.minimum, np.maximum):
        resting[acting] &= extreme.reduceat(next_state, by_state[acting]) == acting
    return resting


def reached_from(sources: Bools, offsets: Ints, targets: Ints, usable: Bools) -> Bools:
    """The nodes that a walk from `sources` can reach along the `usable` edges."""
    reached = sources.copy()
    queue = np.zeros(len(sources), dtype=np.int64)
    first = np.flatnonzero(sources)
    queue[: len(first)] = first
    _spread(reached, queue, len(first), np.ascontiguousarray(offsets), targets, usable)
    return reached


@compiled_later
def _spread(
    reached: Bools, queue: Ints, waiting: int, offsets: Ints, targets: Ints, usable: Bools
) -> None:
    while waiting:
        waiting -= 1
        node = queue[waiting]
        for edge in range(offsets[node], offsets[node + 1]):
            if usable[edge] and not reached[targets[edge]]:
                reached[targets[edge]] = True
                queue[waiting] = targets[edge]
                waiting += 1


@compiled_later
def mean_by_pair(offsets: Ints, probability: Floats, reward: Floats, means: Floats) -> None:
    for pair in range(len(means)):
        total, turnover = 0.0, 0.0
        for outcome in range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1])):
            total += probability[outcome] * reward[outcome]
            turnover += probability[outcome] * abs(reward[outcome])
        # A fair bet must come to exactly nothing: at gamma 1, rounding would add up for ever.
        means[pair] = 0.0 if abs(total) < 1e-14 * turnover else total


def _column(name: str, values: ArrayLike, dtype: type, length: int) -> NDArray[Any]:
    try:
        return np.array(np.broadcast_to(values, (length,)), dtype=dtype)
    except (TypeError, ValueError):
        raise TabqError(f"{name} must hold one number for each of {length:,} outcomes.") from None


def _indices(name: str, values: ArrayLike, count: int) -> Ints:
    indices = np.asarray(values)
    if indices.size == 0:
        raise TabqError("The problem has no transitions.")
    if indices.dtype.kind not in "iu" or indices.ndim != 1:
        raise TabqError(f"{name} must be a list of whole numbers.")
    if indices.min() < 0 or indices.max() >= count:
        stray = indices[(indices < 0) | (indices >= count)][0]
        raise TabqError(f"{name} {stray} is outside the range 0 to {count - 1}.")
    return indices


def _start(start: ArrayLike | None, candidates: Bools) -> Floats:
    if start is None:
        return candidates / np.float64(candidates.sum())
    chances = np.zeros(len(candidates))
    if np.ndim(start) == 0:
        chances[whole_number("start", start, 0, len(candidates) - 1)] = 1
    elif np.shape(start) == chances.shape:
        chances[:] = start
    else:
        raise TabqError(f"start must be one state, or {len(chances):,} probabilities.")
    total = chances.sum()
    return chances / total if abs(total - 1) <= SUM_TOLERANCE else chances
