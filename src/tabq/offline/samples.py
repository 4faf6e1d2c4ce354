"""Some of a log's rows as a model, and the chain that a policy makes of them."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from tabq.arrays import Bools, Floats
from tabq.exact.chains import chain_of
from tabq.exact.durations import discounted_by_steps, instant_cycles
from tabq.exact.large_chains import leading_to, solve_linear
from tabq.offline.rows import LoggedRows
from tabq.problems.horizon import Unrolled

TOLERANCE = 1e-11  # far below any log's noise


class LogSample:
    """`masks` has a row of flags for each part. Each part has its own copy of the actions."""

    def __init__(self, rows: LoggedRows, masks: Bools) -> None:
        counts, self.masks = rows.counts(masks), masks
        mdp = counts.mdp(counts.tries.sum(axis=1), rows.name)
        lost: Floats | Bools = counts.is_lost
        if (duration := mdp.duration) is not None:
            if not masks.all():  # where only a part of the rows shows a cycle that takes no time
                duration = duration + counts.by_outcome(instant_cycles(mdp).astype(float))
                mdp = replace(mdp, duration=duration)
            lost = np.where(lost, rows.gamma ** (duration - 1), 0)
        self.mdp = Unrolled(mdp, rows.horizon) if rows.horizon else mdp
        self.tries = rows.at_every_step(counts.tries)
        # Each pair's chance of going on to a state that these rows never act in.
        self.lost = rows.at_every_step(counts.mean(lost))
        if rows.horizon:
            self.lost[-mdp.n_states :] = 0

    def reward(self, unknown: float, gamma: float) -> Floats:
        """Of each pair, if a state with no rows is worth `unknown`."""
        return self.mdp.expected_reward + gamma * unknown * self.lost


class LoggedChain:
    """Each state's future is like its rows in `sample`, of which each counts for its `weights`."""

    def __init__(
        self,
        sample: LogSample,
        weights: Bools | Floats,
        start: Floats,
        gamma: float,
        unknown: float,
        longest: float,
    ) -> None:
        rows, n = sample.tries * weights, len(start)
        self.rows, self.start = rows.sum(axis=1), start
        chances = rows / np.where(self.rows > 0, self.rows, 1)[:, None]
        mdp, step_gamma = discounted_by_steps(sample.mdp, gamma)
        chain = chain_of(mdp, chances, np.arange(n), sample.reward(unknown, gamma))
        self._reward, self._ending = chain.reward, chain.ending
        self._losing = gamma * (chances * sample.lost).sum(axis=1)
        edges = (chain.probability, chain.target, chain.offsets.astype(np.int32))
        self._moves: Any = sparse.csr_array(edges, shape=(n, n))
        self._moves *= step_gamma
        if gamma == 1:  # a total must be finite, so a loop with no way out is left in the end
            self._moves.data[np.repeat(self.trapped, np.diff(chain.offsets))] *= 1 - 1 / longest

    @cached_property
    def trapped(self) -> Bools:
        """The states from which these rows never lead to an end."""
        return ~leading_to(self._ending > 0, self._moves)

    @cached_property
    def values(self) -> Floats:
        return solve_linear(self._moves, self._reward, TOLERANCE)

    @cached_property
    def visits(self) -> Floats:
        """The expected, discounted number of steps taken from each state."""
        return np.maximum(solve_linear(self._moves.T, self.start, TOLERANCE), 0)

    @property
    def value(self) -> float:
        return float(self.start @ self.values)

    @property
    def lost(self) -> float:
        """The discounted chance of arriving where the log has nothing to say."""
        return float(self.visits @ self._losing)
