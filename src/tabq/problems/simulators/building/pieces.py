"""A model's outcomes as they are found, and their assembly into the arrays of an MDP."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.simulators.timing import DURATION, WAIT, Timing
from tabq.problems.simulators.tracing.joint import moments
from tabq.problems.simulators.tracing.numbering import chosen_runs, runs

CANCELLED = 1e-14  # of a sum, beside its terms


class Sizes(NamedTuple):
    """The numbers of outcomes at which a model begins to keep less of its rewards."""

    # Until then each different reward is an outcome of its own. Afterwards, outcomes with the same
    # next state are merged, and keep the mean and the variance of their rewards.
    every_reward: int = 500_000
    reward_by_outcome: int = 5_000_000  # beyond this, those two are kept only for each pair


class Piece(NamedTuple):
    """Outcomes of some pairs. Each pair has the rows of its kind, and its own next states."""

    state: Ints
    action: Ints
    kind: Ints
    own_reward: Floats  # what a pair adds to its rows' rewards
    counts: Ints  # of each kind's rows
    chance: Floats
    reward: Floats
    variance: Floats
    done: Bools
    times: dict[str, Floats]  # for each row: its mean duration, and the number of its wait
    measures: dict[str, Floats]  # what these outcomes add to each pair's mean
    is_brief: bool = False  # `reward` and `variance` hold one number for each kind

    @property
    def sizes(self) -> Ints:
        return self.counts[self.kind]

    @property
    def is_usable(self) -> bool:
        figures = (self.own_reward, self.reward, np.sqrt(self.variance), *self.measures.values())
        is_forward = all(each.min() >= 0 for each in self.times.values())
        return is_forward and all(np.abs(each).max() <= LARGEST_REWARD / 2 for each in figures)

    def by_outcome(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return by_row[chosen_runs(self.counts, self.kind)]

    def rewards(self) -> Floats:
        return _sum(self.own_reward.repeat(self.sizes), self.by_outcome(self.reward))

    def brief(self) -> "Piece":
        """With only the mean and the variance of each kind's reward."""
        if self.is_brief:
            return self
        kinds = np.arange(len(self.counts)).repeat(self.counts)
        first = self.reward[self.counts.cumsum() - self.counts]
        mean, variance = moments(kinds, self.chance, self.reward - first[kinds], self.variance)
        return self._replace(reward=_sum(mean, first), variance=variance, is_brief=True)


@dataclass
class Pieces:
    sizes: Sizes
    pieces: list[Piece] = field(default_factory=list)
    n_outcomes: int = 0
    n_rows: int = 0  # fewer, where pairs share them
    # One array, which grows in place and is freed at once: it is the largest thing kept.
    _next_states: Ints = field(default_factory=lambda: np.empty(0, np.int32))

    def add(self, piece: Piece, next_states: Ints) -> None:
        first, self.n_outcomes = self.n_outcomes, self.n_outcomes + len(next_states)
        self.pieces.append(piece.brief() if self.is_by_pair else piece)
        self.n_rows += len(piece.chance)
        if self.n_outcomes > len(self._next_states):
            self._next_states.resize(self.n_outcomes * 9 // 8, refcheck=False)
        self._next_states[first : self.n_outcomes] = next_states

    @property
    def room(self) -> int:
        """For outcomes that differ only in their rewards."""
        return self.sizes.every_reward - self.n_outcomes

    @property
    def is_by_pair(self) -> bool:
        return self.n_outcomes > self.sizes.reward_by_outcome

    @property
    def n_bytes(self) -> int:
        """At the peak, which comes while they are assembled."""
        return 16 * self.n_outcomes + 9 * self.n_rows

    def undo(self, n_pieces: int) -> None:
        """Keep only so many."""
        self.n_outcomes -= sum(int(piece.sizes.sum()) for piece in self.pieces[n_pieces:])
        del self.pieces[n_pieces:]

    def assembled(self, row: Ints, column: Ints, sign: float, timing: Timing) -> dict[str, Any]:
        """The outcomes' fields of an MDP, given each state's row and each action's column."""

        def pairs() -> Iterator[Ints]:  # quick to work out again, and large to keep
            for each in self.pieces:
                yield row[each.state].astype(np.int64) * len(column) + column[each.action]

        offsets = np.zeros(len(row) * len(column) + 1, np.int64)
        for piece, pair in zip(self.pieces, pairs(), strict=True):
            offsets[pair + 1] += piece.sizes
        np.cumsum(offsets, out=offsets)

        def laid_out(values: Iterator[NDArray[Any]], dtype: type) -> NDArray[Any]:
            array: NDArray[Any] = np.zeros(self.n_outcomes, dtype)
            filled = offsets[:-1].copy()
            for piece, pair, own in zip(self.pieces, pairs(), values, strict=True):
                if own.any():  # memory that is never written takes no room
                    array[runs(filled[pair], piece.sizes)] = own
                filled[pair] += piece.sizes
            return array

        def spread(by_row: Callable[[Piece], NDArray[Any]], dtype: type) -> NDArray[Any]:
            values = (
                p.by_outcome(by_row(p)) if by_row(p).any() else np.zeros(0) for p in self.pieces
            )
            return laid_out(values, dtype)

        ends = np.cumsum([piece.sizes.sum() for piece in self.pieces])
        next_state = laid_out(
            (row[own] for own in np.split(self._next_states, ends)[:-1]), np.int32
        )
        self._next_states = np.empty(0, np.int32)
        if not self.is_by_pair:
            reward = laid_out(map(Piece.rewards, self.pieces), float)
            variance = spread(lambda piece: piece.variance, float)
        else:
            reward, variance = self._by_pair(pairs(), (len(row), len(column)))
        measures = defaultdict[str, Floats](lambda: np.zeros((len(row), len(column))))
        for piece in self.pieces:
            for name, shares in piece.measures.items():
                measures[name][row[piece.state], column[piece.action]] += shares
        optional: dict[str, Any] = {"measures": dict(sorted(measures.items()))}
        if timing.is_given:
            optional["duration"] = spread(lambda p: p.times.get(DURATION, np.zeros(0)), float)
            optional["waits"] = timing.waits(spread(lambda p: p.times.get(WAIT, np.zeros(0)), int))
        return optional | {
            "offsets": offsets,
            "next_state": next_state,
            "reward": np.add(np.multiply(reward, sign, out=reward), 0.0, out=reward),  # never -0.0
            "noise": np.sqrt(variance, out=variance) if variance.any() else None,
            "probability": spread(lambda piece: piece.chance, float),
            "terminated": spread(lambda piece: piece.done, np.bool_),
        }

    def _by_pair(self, pairs: Iterator[Ints], shape: tuple[int, int]) -> tuple[Floats, Floats]:
        """The mean and the variance of each pair's reward, over the pieces that it is in."""
        total, mean, variance = (np.zeros(shape[0] * shape[1]) for _ in range(3))
        for piece, pair in zip(map(Piece.brief, self.pieces), pairs, strict=True):
            mass = np.add.reduceat(piece.chance, piece.counts.cumsum() - piece.counts)[piece.kind]
            own_mean = _sum(piece.own_reward, piece.reward[piece.kind])
            own_variance = piece.variance[piece.kind]
            total[pair] = so_far = total[pair] + mass
            share, apart = mass / so_far, own_mean - mean[pair]
            mean[pair] = _sum(mean[pair], share * apart)
            earlier = variance[pair] + share * apart**2
            variance[pair] = (1 - share) * earlier + share * own_variance
        return mean.reshape(shape), variance.reshape(shape)


def _sum(one: Floats, other: Floats) -> Floats:
    """What comes to nothing must do so exactly: at gamma 1, rounding would add up for ever."""
    total = one + other
    total[np.abs(total) < CANCELLED * np.abs(one)] = 0
    return total
