"""Copies of a simulator that roam side by side, to show which states a policy meets."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.problems.simulators.generative import Generative, Situations, any_allowed, new_seed

Choose = Callable[[Situations], Ints]


class Roamed(NamedTuple):
    """One step of every copy."""

    before: Situations
    actions: Ints
    returns: Floats  # of the episodes that it ended or cut short


class Roamers:
    """No two copies behave alike, so that some suit any problem. They differ in how often they
    explore, in how long they keep to an exploring action, and in how long their episodes last."""

    def __init__(
        self,
        world: Generative,
        count: int,
        lookahead: int,
        rng: np.random.Generator,
        longest: float = 4,
    ) -> None:
        """Episodes last from half of `lookahead` steps to `longest` times that, on average."""
        self._world, self._rng = world, rng
        self.now, self.has_seen_an_ending = world.starts(count, new_seed(rng)), False
        self._held, self._earned = any_allowed(self.now.allowed, rng), np.zeros(count)
        self._boldness = 3 * np.linspace(0, 1, count) ** 2  # its mean is 1
        self._stubbornness = rng.random(count) ** 0.25
        # A copy that seldom explores goes astray slowly, and so may show what the long run is like.
        self._lifetime = lookahead / np.clip(self._boldness, 1 / longest, 2)
        self._first_cut = rng.integers(1, lookahead + 1, count)  # or they would all be of one age

    def step(self, choose: Choose | None, epsilon: float = 0.0) -> Roamed:
        """They follow `choose`, but for a share `epsilon` of their steps. Without it, they act
        at random."""
        now, rng, every = self.now, self._rng, np.arange(self.now.size)
        keeps = (rng.random(now.size) < self._stubbornness) & now.allowed[every, self._held]
        self._held[~keeps] = any_allowed(now.allowed[~keeps], rng)
        actions = self._held.copy()
        if choose:
            explores = rng.random(now.size) < epsilon * self._boldness
            actions = np.where(explores, actions, choose(now))
        moves = self._world.moves(now, actions, new_seed(rng))
        self._earned += moves.reward
        self._first_cut -= 1
        self.has_seen_an_ending |= moves.onward.size < now.size

        is_cut = (self._first_cut == 0) | (rng.random(now.size) * self._lifetime < 1)
        is_cut |= now.ages + 1 == self._world.live.time_limit
        places = np.full(now.size, -1)
        places[moves.going] = np.arange(moves.onward.size)
        over, self.now = np.flatnonzero((places < 0) | is_cut), moves.onward
        returns, self._earned[over] = self._earned[over], 0.0
        if len(over):
            places[over] = moves.onward.size + np.arange(len(over))
            fresh = self._world.starts(len(over), new_seed(rng))
            self.now = Situations.joined([moves.onward, fresh]).take(places)
        return Roamed(now, actions, returns)
