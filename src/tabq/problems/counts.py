"""Outcomes that were seen, and how often: the model that experience alone can give."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.mdp import MDP


@dataclass(frozen=True, eq=False)
class Counts:
    """Laid out like an `MDP`: pair p owns outcomes `offsets[p]` up to `offsets[p + 1]`."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    offsets: Ints
    count: Floats  # positive, and not always whole
    next_state: Ints
    reward: Floats  # the mean
    terminated: Bools
    duration: Floats | None = None

    @cached_property
    def tries(self) -> Floats:
        return self.by_pair(self.count)

    @cached_property
    def is_lost(self) -> Bools:
        """The outcomes that go on to a state in which nothing was tried."""
        return np.asarray((self.tries.sum(axis=1) == 0)[self.next_state] & ~self.terminated)

    def by_pair(self, per_outcome: Floats) -> Floats:
        """Sums, in shape (states, actions)."""
        is_tried, sums = np.diff(self.offsets) > 0, np.zeros(len(self.offsets) - 1)
        sums[is_tried] = np.add.reduceat(per_outcome, self.offsets[:-1][is_tried])
        return sums.reshape(len(self.states), len(self.actions))

    def by_outcome(self, per_pair: Floats) -> Floats:
        return np.repeat(per_pair.ravel(), np.diff(self.offsets))

    def mean(self, per_outcome: Floats | Bools) -> Floats:
        """Over each pair's tries; 0 where it has none."""
        return self.by_pair(self.count * per_outcome) / np.where(self.tries > 0, self.tries, 1)

    def __add__(self, other: "Counts") -> "Counts":
        """Each pair's outcomes in both. Those that they share are listed twice. No durations."""
        places = np.repeat(self.offsets[1:], np.diff(other.offsets))
        return Counts(
            self.states,
            self.actions,
            self.offsets + other.offsets,
            np.insert(self.count, places, other.count),
            np.insert(self.next_state, places, other.next_state),
            np.insert(self.reward, places, other.reward),
            np.insert(self.terminated, places, other.terminated),
        )

    def resampled(self, rng: np.random.Generator, spread: float = 1.0) -> "Counts":
        """By the Bayesian bootstrap (Rubin, 1981), with its variance multiplied by `spread`."""
        return replace(self, count=spread * rng.gamma(self.count / spread) + 1e-100)

    def mdp(self, starts: Floats | Ints, name: str = "the counts", average: bool = False) -> MDP:
        """Each outcome is as likely as it was frequent, and so is each start. A lost outcome ends
        the episode. A state that has only led to itself is not taken for an end."""
        probability = self.by_outcome(self.tries)
        np.divide(self.count, probability, out=probability)
        outcomes = (probability, self.next_state, self.reward, self.terminated | self.is_lost)
        start = starts / starts.sum()
        fields = (self.states, self.actions, self.offsets, *outcomes, start)
        return MDP(*fields, name=name, average=average, duration=self.duration)
