"""Checking an MDP's arrays. A sound model is read once, and no copy of its outcomes is made."""

from typing import Any

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.problems.outcomes import SUM_TOLERANCE


def check_shapes(mdp: Any) -> None:
    outcomes, pairs = (mdp.n_outcomes,), (mdp.n_states, mdp.n_actions)
    if mdp.n_outcomes == 0:
        raise TabqError(f"{mdp.name} has no transitions.")
    layout = {
        "offsets": (np.int64, [(mdp.n_states * mdp.n_actions + 1,)]),
        "probability": (np.float64, [outcomes]),
        "next_state": (np.int32, [outcomes]),
        "reward": (np.float64, [outcomes, pairs]),
        "terminated": (np.bool_, [outcomes]),
        "start": (np.float64, [(mdp.n_states,)]),
        "noise": (np.float64, [outcomes, pairs]),
        "duration": (np.float64, [outcomes]),
    }
    given = [(name, getattr(mdp, name), *form) for name, form in layout.items()]
    given += [(f"The measure {name}", it, np.float64, [pairs]) for name, it in mdp.measures.items()]
    for name, array, dtype, shapes in given:
        if array is None and name in ("noise", "duration"):
            continue
        if array.dtype != dtype or array.shape not in shapes or not array.flags.c_contiguous:
            sizes = " or ".join(" by ".join(f"{n:,}" for n in shape) for shape in shapes)
            raise TabqError(f"{name} must be {sizes} contiguous {dtype.__name__} values.")


def check_outcomes(mdp: Any, largest_reward: float) -> None:
    def refuse(good: Bools, column: Floats | Ints, fault: str) -> None:
        first = int(good.argmin())
        pair = first if good.ndim == 2 else np.searchsorted(mdp.offsets, first, side="right") - 1
        raise TabqError(f"In {mdp.describe_pair(pair)}: {fault.format(column.flat[first])}.")

    def require(column: Floats | Ints, low: float, high: float, fault: str) -> None:
        if not (column.min() >= low and (high == np.inf or column.max() <= high)):
            refuse((column >= low) & (column <= high), column, fault)

    offsets = mdp.offsets
    if offsets[0] != 0 or offsets[-1] != mdp.n_outcomes or (offsets[1:] < offsets[:-1]).any():
        raise TabqError("offsets must rise from 0 to the number of outcomes.")
    require(mdp.probability, np.nextafter(0, 1), np.inf, "{} is not a probability")
    require(mdp.reward, -largest_reward, largest_reward, "the reward {} is not usable")
    require(mdp.next_state, 0, mdp.n_states - 1, "there is no next state {}")
    acting = np.diff(offsets[:: mdp.n_actions]) > 0
    if not (acting.all() or (goes_on := acting[mdp.next_state] | mdp.terminated).all()):
        refuse(goes_on, mdp.next_state, "next state {} has no actions, yet the episode goes on")
    if mdp.noise is not None:
        require(mdp.noise, 0, largest_reward, "{} is not a standard deviation")
    if mdp.duration is not None:
        require(mdp.duration, 0, largest_reward, "the duration {} is not a length of time")
    if mdp.waits:
        mdp.waits.check(mdp.n_outcomes)
    for measure in mdp.measures.values():
        require(measure, -largest_reward, largest_reward, "a measure of {} is not usable")
    sums = mdp.sum_by_pair(mdp.probability)
    sums[~mdp.allowed] = 1
    require(sums, 1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE, "the probabilities add up to {:.9g}, not 1")


def check_start(mdp: Any) -> None:
    if not (mdp.start.min() >= 0 and abs(mdp.start.sum() - 1) <= SUM_TOLERANCE):
        raise TabqError("The start probabilities must be at least 0 and add up to 1.")
    if not mdp.allowed[mdp.start > 0].any():
        label = mdp.states[int(mdp.start.argmax())]
        raise TabqError(f"The start state {label!r} has no actions, so there is nothing to do.")
