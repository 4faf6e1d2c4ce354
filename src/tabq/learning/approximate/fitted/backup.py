"""One Bellman backup: try every action in some states, and make targets of what follows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.simulators.generative import Generative, Situations, new_seed

AT_ONCE = 32_768  # steps in one call of the simulator: more would not stay in the processor's cache
GREEDY_DRAWS = 2  # further tries of the greedy action, whose luck nothing cancels
# In a state. With fewer actions, each is tried several times; with more, a sample of them is.
FEWEST_TRIES, MOST_TRIES = 6, 16


class Backup(NamedTuple):
    """What the steps are valued by."""

    world: Generative
    value_of: Callable[[Situations], Floats]
    gamma: float
    gain: float  # for each unit of time, if the aim is the long-run average; otherwise 0
    # The highest value among the states at hand. A network's guess at a state beyond them can
    # rise without end otherwise, since each backup confirms the last one's.
    ceiling: float

    def tried(
        self, states: Situations, rows: Ints, actions: Ints, lanes: Ints, rng: np.random.Generator
    ) -> Floats:
        """For each try, its target, its discount and its duration. A lane's tries share draws."""
        seed, found = new_seed(rng), np.zeros((3, len(rows)))
        for first in range(0, len(rows), AT_ONCE):
            part = slice(first, first + AT_ONCE)
            moves = self.world.moves(states.take(rows[part]), actions[part], seed, lanes[part])
            target, discount, duration = found[:, part]
            duration[:] = moves.duration
            discount[moves.going] = self.gamma ** duration[moves.going]  # it is 0 at an ending
            if moves.onward.size:
                target[moves.going] = np.minimum(self.value_of(moves.onward), self.ceiling)
            target[:] = moves.reward - self.gain * duration + discount * target
        return found


class RoundTargets(NamedTuple):
    value: Floats  # of each state, under the greedy action
    advantage: Floats  # of each action over that one
    discount: float  # the greedy steps' mean
    duration: float
    steps: int  # that they took


def targets_for(
    backup: Backup, states: Situations, greedy: Ints, is_tried: Bools, rng: np.random.Generator
) -> RoundTargets:
    every, (count, n_actions) = np.arange(states.size), states.allowed.shape
    draws = max(FEWEST_TRIES // n_actions, 1)
    rows, actions = is_tried.nonzero()
    q = np.zeros((count, n_actions))
    for _ in range(draws):  # the actions of a state meet the same luck
        q[rows, actions] += backup.tried(states, rows, actions, rows, rng)[0] / draws

    again = np.tile(every, GREEDY_DRAWS)
    own_lanes = np.arange(len(again))
    more, discount, duration = backup.tried(states, again, greedy[again], own_lanes, rng)
    value = (draws * q[every, greedy] + more.reshape(-1, count).sum(0)) / (draws + GREEDY_DRAWS)
    advantage = np.where(is_tried, q - q[every, greedy, np.newaxis], 0)
    steps = draws * len(rows) + len(again)
    return RoundTargets(value, advantage, float(discount.mean()), float(duration.mean()), steps)
