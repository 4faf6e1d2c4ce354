"""The table that Q-learning settles on when it replays logged rows without end."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tabq.arrays import Bools, Floats
from tabq.exact.solving import Optimum, optimum
from tabq.problems.mdp import MDP
from tabq.runs.offline.tally import Steps, Tally, state_variances, variance

DEFAULT_PESSIMISM = 1.5  # the least regret in benchmarks/offline.py


@dataclass
class Fitter:
    tally: Tally
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    pessimism: float

    def fit(self, sample: Bools, steps: Steps, gamma: float) -> Optimum:
        """`steps` are the sample's totals. The policy is -1 in a state that it has no rows for."""
        floor = self.tally.value_range(gamma)[0]
        model = self._replayed(steps, gamma, floor)
        tolerance = 1e-9 * max(float(np.abs(self.tally.rewards).max()), 1e-200)
        plain = optimum(model, gamma, tolerance)
        if self.pessimism == 0:
            return plain
        doubt = self._doubt(sample, steps, plain, gamma)
        if not doubt.any():
            return plain
        penalty = np.repeat(self.pessimism * doubt.ravel(), np.diff(model.offsets))
        return optimum(replace(model, reward=model.reward - penalty), gamma, tolerance)

    def _replayed(self, steps: Steps, gamma: float, floor: float) -> MDP:
        """Replaying rows is learning in the MDP whose probabilities are the rows' shares.

        A state with no rows to say what comes next is worth `floor`.
        """
        acting = steps.count.reshape(self.tally.shape).any(axis=1)
        count = np.maximum(steps.count, 1)
        reward = (steps.reward + gamma * floor * (steps.lost + steps.moves @ ~acting)) / count
        stopping = steps.ended + steps.lost
        offsets = steps.moves.indptr + np.r_[0, np.cumsum(stopping > 0)]
        places, widths = steps.moves.indptr[1:][stopping > 0], np.diff(offsets)
        probability = np.insert(steps.moves.data, places, stopping[stopping > 0])
        probability /= np.repeat(count, widths)
        return MDP(
            self.states,
            self.actions,
            offsets=offsets.astype(np.int64),
            probability=probability,
            next_state=np.insert(steps.moves.indices, places, 0).astype(np.int32, copy=False),
            reward=np.repeat(reward, widths),
            terminated=np.insert(~acting[steps.moves.indices], places, True),
            start=acting / acting.sum(),
        )

    def _doubt(self, sample: Bools, steps: Steps, plain: Optimum, gamma: float) -> Floats:
        """spread * (1 / sqrt(rows) - 1 / sqrt(the rows of the state's most tried action))

        That is the standard error which an action has only because it was tried less. If every
        step were charged, ending the episode early would look better than it is.
        """
        count = steps.count.reshape(self.tally.shape)
        is_finite = np.isfinite(plain.values) & count.any(axis=1)
        lowest = float(plain.values[is_finite].min()) if is_finite.any() else 0.0
        values = np.where(is_finite, plain.values, lowest)
        scatter = self.tally.scatter(sample, values, lowest, gamma)
        spread = np.sqrt(variance(scatter, count - 1, state_variances(scatter, count)[:, None]))

        # One row shows no spread, so all of its lead over the usual action may be luck.
        most = count.max(axis=1, keepdims=True)
        usual = np.where(count == most, plain.q, -np.inf).max(axis=1, keepdims=True)
        is_lucky = (count == 1) & (plain.q > usual) & np.isfinite(usual)
        spread += np.subtract(plain.q, usual, out=np.zeros(count.shape), where=is_lucky)
        return np.asarray(spread * (np.maximum(count, 1) ** -0.5 - np.maximum(most, 1) ** -0.5))
