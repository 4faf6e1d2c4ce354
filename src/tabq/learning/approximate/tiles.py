"""Linear Q-learning on tile coding (Sutton and Barto, sections 9.5.4 and 12.10).

A tiling is a coarse grid over the state's numbers, and several overlap, each shifted a little. A
state lies in one tile of each, and Q(s, a) is the sum of those tiles' weights for the action.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled, inlined
from tabq.learning.approximate.encoders import Encoder, Singles
from tabq.learning.approximate.q_function import QFunction
from tabq.learning.schedules import Schedule
from tabq.learning.transition import Transition


class Tilings(NamedTuple):
    """In tiling t, a state's number i lies at place `floor(x * scales[i] + shifts[t, i])`."""

    scales: Floats
    shifts: Floats
    places: Ints  # how many each number has; the outer ones take whatever lies beyond


class TileLearner(NamedTuple):
    tilings: Tilings
    weights: Floats  # (tiles, actions)
    reversals: Ints  # for each weight, how often its TD error has changed sign
    was_short: Bools  # and whether the last one was above 0
    alpha: Schedule
    lam: float
    clock: NDArray[np.void]  # one record of the steps and episodes so far
    # Replacing traces, with a row for each recent step, and the newest first.
    tiles: Ints  # (steps, tilings)
    actions: Ints
    credit: Floats  # (steps, tilings): the share of the next error that each weight gets
    ahead: Ints  # scratch, for the next state's tiles


@inlined
def find_tiles(tilings: Tilings, state: NDArray[Any], tiles: Ints) -> None:
    for tiling in range(len(tiles)):
        tile = tiling
        for i, count in enumerate(tilings.places):
            place = state[i] * tilings.scales[i] + tilings.shifts[tiling, i]
            tile = tile * count + int(min(max(place, 0.0), count - 1.0))
        tiles[tiling] = tile


@inlined
def value_of(weights: Floats, tiles: Ints, action: int) -> float:
    total = 0.0
    for tile in tiles:
        total += weights[tile, action]
    return total


@inlined
def best_of(weights: Floats, tiles: Ints, allowed: Bools) -> tuple[int, float]:
    """The best allowed action, and its value."""
    best, highest = -1, -np.inf
    for action in range(len(allowed)):
        value = value_of(weights, tiles, action) if allowed[action] else -np.inf
        if value > highest:
            best, highest = action, value
    return best, highest


@compiled
def learn(learner: TileLearner, step: Transition[Any, float, bool, Bools], allowed: Bools) -> float:
    """Watkins's Q(lambda). Returns the TD error."""
    weights, tiles = learner.weights, learner.tiles[0]
    find_tiles(learner.tilings, step.state, tiles)
    find_tiles(learner.tilings, step.next_state, learner.ahead)

    old = value_of(weights, tiles, step.action)
    next_value = 0.0 if step.terminated else best_of(weights, learner.ahead, step.next_allowed)[1]
    td_error = step.reward + step.discount * next_value - old

    if old < best_of(weights, tiles, allowed)[1]:
        learner.credit[:] = 0  # what follows an exploring step says nothing of the steps before
    _credit_newest(learner, step.action, td_error > 0)
    for age, action in enumerate(learner.actions):
        for tiling, tile in enumerate(learner.tiles[age]):
            weights[tile, action] += learner.credit[age, tiling] * td_error
    _fade(learner, step.discount * learner.lam)
    return float(td_error)


@inlined
def _credit_newest(learner: TileLearner, action: int, is_short: bool) -> None:
    """The tilings share the step size, so that Q(s, a) moves by alpha times the error.

    Errors of one sign mean that there is far to go, and errors of both that what is left is noise.
    So only a change of sign moves alpha along its schedule (Kesten, 1958).
    """
    learner.actions[0] = action
    for tiling, tile in enumerate(learner.tiles[0]):
        alpha = learner.alpha.at(learner.reversals[tile, action], learner.clock[0])
        learner.reversals[tile, action] += is_short != learner.was_short[tile, action]
        learner.was_short[tile, action] = is_short
        for age in range(1, len(learner.actions)):
            if learner.tiles[age, tiling] == tile and learner.actions[age] == action:
                learner.credit[age, tiling] = 0
        learner.credit[0, tiling] = alpha / len(learner.ahead)


@inlined
def _fade(learner: TileLearner, factor: float) -> None:
    for age in range(len(learner.actions) - 1, 0, -1):
        learner.actions[age] = learner.actions[age - 1]
        for tiling in range(len(learner.ahead)):
            learner.tiles[age, tiling] = learner.tiles[age - 1, tiling]
            learner.credit[age, tiling] = learner.credit[age - 1, tiling] * factor


@compiled
def greedy_in(learner: TileLearner, state: NDArray[Any], allowed: Bools) -> int:
    find_tiles(learner.tilings, state, learner.ahead)
    return best_of(learner.weights, learner.ahead, allowed)[0]


class Tiles(QFunction):
    def __init__(self, encoder: Encoder, tilings: Tilings, weights: Floats) -> None:
        self.encoder, self.tilings, self.weights = encoder, tilings, weights
        self.size, self.numbers_per_input = weights.size, tilings.shifts.size + weights.shape[1]

    def values(self, encoded: NDArray[Any]) -> Floats:
        q = np.empty((len(encoded), self.weights.shape[1]))
        tiles = np.empty(len(self.tilings.shifts), np.int64)
        _fill_values(*self.tilings, self.weights, np.ascontiguousarray(encoded), tiles, q)
        return q


@compiled
def _fill_values(
    scales: Floats,
    shifts: Floats,
    places: Ints,
    weights: Floats,
    states: Singles,
    tiles: Ints,
    q: Floats,
) -> None:
    for row in range(len(q)):
        find_tiles(Tilings(scales, shifts, places), states[row, 0], tiles)
        for action in range(q.shape[1]):
            q[row, action] = value_of(weights, tiles, action)
