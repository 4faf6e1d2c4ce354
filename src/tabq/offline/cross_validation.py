"""What a fitted policy is worth, judged on rows that it was not fitted on.

Each pair's rows are dealt into two halves. A policy fitted on one half is followed through the
other half's rows, and then the halves swap. docs/methods.md explains the interval.
"""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError
from tabq.evaluation.intervals import Interval
from tabq.offline.batch_q import batch_q
from tabq.offline.samples import LoggedChain, LogSample
from tabq.offline.uncertainty import Appraiser, Errors, Valued
from tabq.randomness import stream

MOST_DEALS, ROWS_FOR_ALL_DEALS = 4, 2_000_000  # a large log's result hardly depends on the deal


class HeldOut(NamedTuple):
    interval: Interval
    unchecked: float  # the share of the policy's steps that the held-out rows could not judge
    fitted: Valued  # the recommended policy, on the whole log
    folds: list[Valued]  # each half's policy, on the other half


class _Fold(NamedTuple):
    flattery: float  # how much better the whole log makes this policy look than it may be
    unchecked: float
    valued: Valued


def cross_validate(appraiser: Appraiser, policy: Ints, pessimism: float, seed: int) -> HeldOut:
    rows, rng = appraiser.rows, stream(seed, "held out")
    fitted = appraiser.on_whole_log(_marked(policy, len(rows.actions)))
    del appraiser.whole  # a large log's halves need the room
    deals = min(MOST_DEALS, max(1, ROWS_FOR_ALL_DEALS // int(rows.visits.sum())))
    folds = [f for _ in range(deals) for f in _both_ways(appraiser, rows.halves(rng), pessimism)]
    flattery, unchecked = np.mean([fold[:2] for fold in folds], axis=0).tolist()
    value = float(np.mean([fold.valued.value for fold in folds]))
    errors = Errors(*np.mean([fold.valued.errors for fold in folds], axis=0))
    errors = errors._replace(variance=errors.variance / 2)  # both halves were used

    # The recommended policy had twice the rows to learn from, so it may well be better.
    widest = fitted._replace(errors=Errors(*np.maximum(fitted.errors, errors)))
    interval = appraiser.interval(widest, value, fitted.value - flattery)
    return HeldOut(interval, unchecked, fitted, [fold.valued for fold in folds])


def _both_ways(appraiser: Appraiser, halves: Bools, pessimism: float) -> list[_Fold]:
    policies = [_policy_from(appraiser, half, pessimism) for half in halves]
    dealt = LogSample(appraiser.rows, halves)
    return [_fold(appraiser, dealt, policy, half) for half, policy in enumerate(policies)]


def _policy_from(appraiser: Appraiser, mask: Bools, pessimism: float) -> Ints:
    rows = appraiser.rows
    if not mask.any():
        return np.full(len(rows.known), -1)
    half = LogSample(rows, mask[np.newaxis])
    try:
        return batch_q(rows, half, appraiser.gamma, pessimism).policy
    except TabqError:  # at gamma 1, half the rows may show a gaining loop but not its way out
        return batch_q(rows, half, 1 - 1 / (appraiser.longest + 1), pessimism).policy


def _fold(appraiser: Appraiser, dealt: LogSample, policy: Ints, fitted_half: int) -> _Fold:
    def following(held_out: Bools, fitted_on: Bools) -> LoggedChain:
        """The chain of the marked pairs' rows in each half."""
        halves = [held_out, fitted_on] if fitted_half else [fitted_on, held_out]
        return appraiser.chain(dealt, np.hstack(halves))

    known, chosen = appraiser.rows.known, _marked(policy, len(appraiser.rows.actions))
    chain = at_best = following(chosen, np.zeros_like(chosen))
    everything = following(chosen, chosen)
    # Too few rows can also make a loop with no way out, where the whole log shows one.
    stuck = chain.trapped & ~everything.trapped
    unchecked = (stuck | (chain.rows == 0))[:, None]
    used = chosen | unchecked
    if unchecked[known].any():
        # Where its action cannot be checked, the policy is credited with the logged behaviour.
        is_bare = ~np.hsplit(dealt.tries, 2)[1 - fitted_half].any(axis=1)
        chain = following(used, appraiser.every & (stuck | is_bare)[:, None])
        # At best, such an action is as good as it looked.
        at_best = following(chosen, chosen & unchecked)
    visits = chain.visits * known
    share = visits @ (unchecked[:, 0] | (policy < 0)) / visits.sum()
    return _Fold(everything.value - at_best.value, float(share), appraiser.valued(chain, used))


def _marked(policy: Ints, n_actions: int) -> Bools:
    """The policy's action in each state; all of them where it has none."""
    return np.asarray((policy[:, None] == np.arange(n_actions)) | (policy[:, None] < 0))
