"""The joint law of some random numbers for each kind of pair, as rows and their chances."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.simulators.tracing.numbering import chosen_runs, distinct

MOST_ROWS = 1_000_000  # in one table, which then stays within about 100 MB


def sums(groups: Ints, numbers: Floats) -> Floats:
    return np.asarray(np.bincount(groups, numbers), float)


def moments(
    groups: Ints, chance: Floats, excess: Floats, noise: Floats | float = 0
) -> tuple[Floats, Floats]:
    """Each group's mean and variance. An `excess` is over the group's first number, so that equal
    numbers have no variance at all. `noise` is a variance that each has of its own."""
    share = chance / sums(groups, chance)[groups]
    mean = sums(groups, share * excess)
    return mean, sums(groups, share * (noise + (excess - mean[groups]) ** 2))


class Crowded(Exception):
    """A table would have too many rows."""


@dataclass
class Joint:
    kind: Ints  # of each row, rising
    chance: Floats
    columns: dict[int, Floats] = field(default_factory=dict)  # by the operation's place
    # One fall of the draws that leads to each row, from which another path can be traced.
    picks: dict[int, Floats] = field(default_factory=dict)
    reward: Floats | None = None  # its share of the reward, once that is worked out
    variance: Floats | None = None  # of that share

    @staticmethod
    def certain(count: int) -> "Joint":
        return Joint(np.arange(count), np.ones(count))

    def take(self, rows: Ints | Bools) -> "Joint":
        columns, picks = (
            {at: each[rows] for at, each in own.items()} for own in (self.columns, self.picks)
        )
        moments = (None if each is None else each[rows] for each in (self.reward, self.variance))
        return Joint(self.kind[rows], self.chance[rows], columns, picks, *moments)

    def counts(self) -> Ints:
        """Of rows for each kind. Every kind has at least one."""
        return np.bincount(self.kind)

    def repeated(self, counts: Ints) -> "Joint":
        if counts.sum() > MOST_ROWS:
            raise Crowded
        return self.take(np.arange(len(counts)).repeat(counts))

    def times(self, other: "Joint") -> "Joint":
        """With another that is independent of it."""
        counts = other.counts()
        joint = self.repeated(counts[self.kind])
        other = other.take(chosen_runs(counts, self.kind))
        joint.chance *= other.chance
        joint.columns |= other.columns
        joint.picks |= other.picks
        for own, theirs in ((joint.reward, other.reward), (joint.variance, other.variance)):
            if own is not None and theirs is not None:
                own += theirs
        return joint

    def marginal(self, kept: Iterable[int], by_reward: bool = False) -> "Joint":
        """Over only these columns, with equal rows merged. Rewards merge into their mean and
        their variance, unless rows are also told apart `by_reward`."""
        columns = {at: self.columns[at] for at in kept if at in self.columns}
        if len(columns) == len(self.columns) and self.reward is None:
            return self
        keys = [self.kind, *columns.values(), *([self.reward] if by_reward else [])]
        which, firsts = distinct(keys, len(self.kind))  # type: ignore[arg-type]
        merged = Joint(self.kind, self.chance, columns, self.picks, self.reward).take(firsts)
        merged.chance = sums(which, self.chance)
        if self.reward is not None and merged.reward is not None:
            excess, merged.variance = moments(
                which, self.chance, self.reward - merged.reward[which]
            )
            merged.reward += excess
        return merged
