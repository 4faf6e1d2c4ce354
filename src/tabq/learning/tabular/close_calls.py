"""Which pairs deserve more tries: those that may be their state's best, for all the counts say."""

import math

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled
from tabq.learning.tabular.experience import Experience, sum_targets
from tabq.learning.tabular.learner import Learner
from tabq.learning.transition import Discounting

STANDARD_ERRORS = 1.5  # either side of a value: two that overlap are a close call


def close_calls(learner: Learner, episode_visits: Ints) -> Floats:
    """Each pair's share of the further tries. All are 0 if no choice is in doubt.

    A doubt costs in proportion to its standard error, and to how often episodes meet it. The sum
    of such costs is least when the tries go by the power 2/3 of the two together.
    """
    q = np.where(learner.visits > 0, learner.q, -np.inf)
    worths, deviation = np.where(learner.state_visits, q.max(axis=1), 0), np.zeros(q.shape)
    _deviations_of_targets(learner.experience, worths, learner.discounting, deviation)
    margin = STANDARD_ERRORS * deviation / np.sqrt(np.maximum(learner.visits, 1))
    is_close = q + margin >= (q - margin).max(axis=1, keepdims=True)
    is_close &= is_close.sum(axis=1, keepdims=True) > 1
    # A run stops once both its value and its whole table are right, so the two weigh the same.
    importance = episode_visits + episode_visits.mean()
    shares: Floats = is_close * (importance[:, np.newaxis] * deviation) ** (2 / 3)
    return shares / float(shares.sum() or 1)


@compiled
def _deviations_of_targets(seen: Experience, worths: Floats, by: Discounting, out: Floats) -> None:
    for entry in seen.tried[: seen.used[1]]:
        state, action = seen.outcomes[entry]["state"], seen.outcomes[entry]["action"]
        tries, total, _ = sum_targets(seen, state, action, worths, by, 0.0)
        _, total, squares = sum_targets(seen, state, action, worths, by, total / tries)
        scatter = max(0.0, squares - total**2 / tries) + seen.scatter[state, action]
        out[state, action] = math.sqrt(scatter / tries)
