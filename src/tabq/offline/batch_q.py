"""Batch Q-learning: the table that Q-learning settles on when it replays a log without end.

Replaying rows is learning in the MDP whose probabilities are the rows' shares, so that is solved.
"""

import numpy as np

from tabq.arrays import Floats
from tabq.exact.optimum import Optimum
from tabq.exact.solving import optimum
from tabq.offline.rows import LoggedRows, state_variances, variance
from tabq.offline.samples import LogSample


def batch_q(rows: LoggedRows, sample: LogSample, gamma: float, pessimism: float) -> Optimum:
    """The policy is -1 in a state that the sample has no rows for."""
    floor, ceiling = rows.value_range(gamma)
    tolerance = max(1e-9 * (ceiling - floor), 1e-200)
    # A state with no rows to say what comes next is worth the least that anything could be.
    reward = sample.reward(floor, gamma)
    plain = optimum(sample.mdp, gamma, tolerance, reward)
    if pessimism == 0 or not (penalty := _penalty(rows, sample, plain, gamma)).any():
        return plain
    return optimum(sample.mdp, gamma, tolerance, reward - pessimism * penalty)


def _penalty(rows: LoggedRows, sample: LogSample, plain: Optimum, gamma: float) -> Floats:
    """spread * (1 / sqrt(rows) - 1 / sqrt(the rows of the state's most tried action))

    That is the standard error which an action has only because it was tried less. If every
    step were charged, ending the episode early would look better than it is.
    """
    count = sample.tries
    is_finite = np.isfinite(plain.values) & count.any(axis=1)
    lowest = float(plain.values[is_finite].min()) if is_finite.any() else 0.0
    _, scatter, _ = rows.moments(sample.masks[0], np.where(is_finite, plain.values, lowest), gamma)
    spread = np.sqrt(variance(scatter, count - 1, state_variances(scatter, count)[:, None]))

    # One row shows no spread, so all of its lead over the usual action may be luck.
    most = count.max(axis=1, keepdims=True)
    usual = np.where(count == most, plain.q, -np.inf).max(axis=1, keepdims=True)
    is_lucky = (count == 1) & (plain.q > usual) & np.isfinite(usual)
    spread += np.subtract(plain.q, usual, out=np.zeros(count.shape), where=is_lucky)
    return np.asarray(spread * (np.maximum(count, 1) ** -0.5 - np.maximum(most, 1) ** -0.5))
