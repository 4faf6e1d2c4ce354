"""The user's own rule, valued on the same log as the fitted policy."""

import math
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.forms import policy_of
from tabq.evaluation.intervals import Z_95, Interval
from tabq.evaluation.policy import Chances, Policy
from tabq.offline.appraisal import BaselineAppraisal, LogFacts
from tabq.offline.cross_validation import HeldOut
from tabq.offline.objectives import FitObjective
from tabq.offline.uncertainty import Appraiser
from tabq.problems.labels import listed
from tabq.problems.logs.reading import Log
from tabq.problems.logs.splitting import Split
from tabq.problems.parts import NamedLabels

MOST_CHOICES = 1000


class BaselineRule(NamedTuple):
    name: str
    chances: Floats  # of each action in each state; all 0 in a state that it leaves out
    notes: tuple[str, ...]
    # Where it changes its action inside a bin, its states are the parts of the bins.
    finer: Split | None
    parents: Ints  # the log's state that each of its states lies in


def read_rule(given: object, log: Log, aim: FitObjective) -> BaselineRule:
    """`given` is a policy in any form. The same one is followed at every step of a horizon."""
    states = NamedLabels(log.states, log.parts if len(log.parts) > 1 else ())
    rule = policy_of(LogFacts(log.name, states, log.actions, bins=log.bins), given)
    acting = np.bincount(log.state, minlength=len(log.states)) > 0
    parents: Ints = np.arange(len(log.states))
    finer = None
    if log.bins is None:
        choices = [rule.ask(state, None) if acting[n] else {} for n, state in enumerate(log.states)]
    else:
        finer, choices = _split(log, rule)
        parents = finer.parents
    chances = np.zeros((len(parents), len(log.actions)))
    for state, choice in enumerate(choices):
        chances[state, list(choice)] = list(choice.values())
    totals, notes = chances.sum(axis=1), [*rule.notes]
    if not totals[acting[parents]].any():
        raise TabqError(f"The baseline has no action for the log's states: {listed(log.states)}.")
    if n := len(np.unique(parents[acting[parents] & (totals == 0)])):
        notes.append(f"The baseline leaves out {n:,} of the states. There it acts as the log did.")
    chances = np.tile(chances, (aim.horizon or 1, 1))
    parents = aim.at_every_step(parents, len(log.states))
    return BaselineRule(rule.name, chances, tuple(notes), finer, parents)


def value_rule(
    rule: BaselineRule, appraiser: Appraiser, held_out: HeldOut, policy: Ints
) -> BaselineAppraisal:
    """Its `appraiser` has the rule's own states."""
    (valued, own, unchecked, _), fitted = appraiser.given(rule.chances), held_out.interval
    reached = (valued.visits > 1e-9) & appraiser.rows.known
    if (rule.chances[reached, policy[rule.parents][reached]] == 1).all():
        no_gain = Interval(0.0, 0.0, 0.0)  # they are one policy
        return BaselineAppraisal(rule.name, own, no_gain, unchecked)

    # Zou and Donner's (2008) interval for a difference, from the two intervals and what they share.
    whole, *folds = (
        appraiser.covariance(other.over(rule.parents), valued)
        for other in (held_out.fitted, *held_out.folds)
    )
    shared = 2 * Z_95**2 * min(whole, float(np.mean(folds)))
    gain = Interval(fitted.value - own.value)
    if fitted.is_bounded and own.is_bounded:
        below = _margin(fitted.value - fitted.low, own.high - own.value, shared)
        above = _margin(fitted.high - fitted.value, own.value - own.low, shared)
        gain = Interval(gain.value, gain.value - below, gain.value + above)
    return BaselineAppraisal(rule.name, own, gain, unchecked)


def _margin(one: float, other: float, shared: float) -> float:
    return math.sqrt(one**2 + other**2 - float(np.clip(shared, -2 * one * other, 2 * one * other)))


def _split(log: Log, rule: Policy) -> tuple[Split, list[Chances]]:
    """The log with each bin cut where the rule's choice changes, and the choice in each part."""
    sides: dict[tuple[tuple[int, float], ...], int] = {(): 0}

    def side_of(reading: object) -> int:
        return sides.setdefault(tuple(rule.ask(reading, None).items()), len(sides))

    split, own = Split.of(log).by_side(log, side_of)
    if len(sides) > MOST_CHOICES:
        raise TabqError(f"With bins, a baseline may give at most {MOST_CHOICES} different answers.")
    choices = list(map(dict, sides))
    return split, [choices[side] for side in own]
