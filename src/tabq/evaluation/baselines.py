"""Holding a policy against others in a live environment, on common random numbers."""

import math
import random
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.episodes import Rollouts, play
from tabq.evaluation.intervals import Interval, has_heavy_tail, mean_interval
from tabq.evaluation.policy_map import action_text
from tabq.exact.grading import Grade
from tabq.randomness import derived_seed

FEWEST_PAIRS = 8  # to win so many in a row by luck has a chance of 1 in 256
MOST_RACED = 200  # actions
SHORTEST_HEAT = 50  # steps


class Baseline(NamedTuple):
    """What a policy was held against."""

    name: str
    value: float
    gain: Interval  # what the policy earns beyond it; with a model, all three are the same
    verdict: str  # on the policy: better, worse, same or unclear


def plain_rivals(own: Rollouts, grade: Grade) -> tuple[Grade, dict[str, Baseline], Rollouts]:
    """`grade` with random play and the best single action; those two; and the random episodes."""
    aimless = own.rival(_Fixed(own, None), trail=own.keeps_trail)
    field = {"random": (aimless, "random play")}
    if len(own.live.actions) <= MOST_RACED:
        label = own.live.actions[action := _best_fixed(own)]
        field["best_fixed"] = own.rival(chooser := _Fixed(own, action)), ""
    if own.copies:  # together they take half the calls
        play([rival for rival, _ in field.values()], most=len(own))
    rivals = {key: against(own, *each) for key, each in field.items()}
    grade = replace(grade, random_value=rivals["random"].value)
    if fixed := rivals.get("best_fixed"):
        name = fixed_name(own.live.actions, action, not chooser.was_forbidden)
        rivals["best_fixed"] = fixed._replace(name=name)
        grade = replace(grade, best_fixed_value=fixed.value, best_fixed_action=label)
    return grade, rivals, aimless


def fixed_name(actions: Sequence[Hashable], action: int, is_always_allowed: bool) -> str:
    words = f"choosing {action_text(actions, action)}"
    return f"always {words}" if is_always_allowed else f"{words} where allowed (else at random)"


def against(own: Rollouts, rival: Rollouts, name: str, share: float = 1 / 8) -> Baseline:
    """The rival plays `own`'s seeds: for a `share` of its budget, and on while it is close."""
    while True:
        with own.live.without_time_limit():
            while len(rival) < len(own) and (
                len(rival) < FEWEST_PAIRS or rival.effort < share * own.budget
            ):
                play([rival], share * own.budget, most=len(own))
        gain = mean_interval(own.values[: len(rival)] - rival.values)
        is_clear = abs(gain.value) > gain.high - gain.low or not gain.is_bounded
        if is_clear or share >= 1 or len(rival) == len(own):
            return compared(own, rival, name)
        share *= 2


def compared(own: Rollouts, rival: Rollouts, name: str) -> Baseline:
    """On the episodes that the rival has played."""
    ours, theirs = own.values[: len(rival)], rival.values
    gain = mean_interval(gaps := ours - theirs)
    # The policy's further episodes show how lucky these seeds were, which the rival shared in part.
    shared = np.cov(ours, theirs)[0, 1] / ours.var(ddof=1) if ours.var() > 0 else 0.0
    value = theirs.mean() + np.clip(shared, 0, 1) * (own.values.mean() - ours.mean())
    if not gaps.any():
        return Baseline(name, float(own.values.mean()), gain, "same")
    if not (own.is_settled and rival.is_settled) or has_heavy_tail(gaps - np.median(gaps)):
        return Baseline(name, float(value), Interval(gain.value), "unclear")
    low, high = (gain.low, gain.high) if gain.is_bounded else (gain.value, gain.value)
    verdict = "better" if low > 0 else "worse" if high < 0 else "unclear"
    return Baseline(name, float(value), gain, verdict)


def _best_fixed(own: Rollouts) -> int:
    """Successive halving (Karnin and others, 2013), on seeds that no comparison uses."""
    count, seed = len(own.live.actions), derived_seed(own.seed, "race")
    field = {action: own.rival(_Fixed(own, action), seed) for action in range(count)}
    each_round = own.budget / 4 / max(1, math.ceil(math.log2(count)))
    cap = max(SHORTEST_HEAT, own.budget // (8 * count))
    while len(field) > 1:
        runners = list(field.values())
        goal = sum(each.effort for each in runners) + each_round
        with own.live.without_time_limit():
            while sum(each.effort for each in runners) < goal:
                play(runners, goal / len(field), cap)
        ranked = sorted(field, key=lambda action: -field[action].values.mean())
        # Many at a time, one round gives each action more steps than a finalist would have had.
        kept = 1 if own.copies else (len(field) + 1) // 2
        field = {action: field[action] for action in ranked[:kept]}
    return next(iter(field))


class _Fixed:
    """That action wherever it is allowed, and otherwise one at random."""

    def __init__(self, own: Rollouts, action: int | None) -> None:
        self._action, self._draw = action, random.Random(own.seed).random
        self._every, self.was_forbidden = range(len(own.live.actions)), False

    def __call__(self, _: object, mask: Bools | None) -> int:
        if self._action is not None and (mask is None or mask[self._action]):
            return self._action
        self.was_forbidden = True
        options = self._every if mask is None else mask.nonzero()[0]
        return int(options[int(self._draw() * len(options))])

    def many(self, _: object, allowed: Bools, luck: Callable[[], Floats]) -> Ints:
        action = self._action
        if action is not None and allowed[:, action].all():
            return np.full(len(allowed), action)
        counts, self.was_forbidden = allowed.sum(axis=1), True
        places = counts.cumsum() - counts + (luck() * counts).astype(np.int64)
        drawn = np.flatnonzero(allowed)[places] % len(self._every)
        return drawn if action is None else np.where(allowed[:, action], action, drawn)
