"""The user's own rule, valued on the same log as the fitted policy."""

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.logs.reading import Log
from tabq.problems.logs.splitting import Split
from tabq.runs.intervals import Z_95, Interval
from tabq.runs.offline.cross_validation import HeldOut
from tabq.runs.offline.objectives import FitObjective
from tabq.runs.offline.result import BaselineAppraisal
from tabq.runs.offline.uncertainty import Appraiser
from tabq.runs.own_rule import chances_in, own_rule, with_named_parts

MOST_CHOICES = 1000


class BaselineRule(NamedTuple):
    name: str
    chances: Floats  # of each action in each state; all 0 in a state that it leaves out
    notes: tuple[str, ...]
    # Where it changes its action inside a bin, its states are the parts of the bins.
    finer: Split | None
    parents: Ints  # the log's state that each of its states lies in


def read_rule(given: Any, log: Log, aim: FitObjective) -> BaselineRule:
    """A function of the state, a dict or table of actions, a result, or one action throughout."""
    rule = own_rule(given, log.actions, log.parts)
    acting = np.bincount(log.state, minlength=len(log.states)) > 0
    parents: Ints = np.arange(len(log.states))
    finer = None
    if rule.function is None:
        choices = list(map(_numbered(rule.rows, log).get, range(len(log.states))))
    elif log.bins is None:
        choose = with_named_parts(rule.function, log.parts)
        choices = [choose(state) if acting[n] else None for n, state in enumerate(log.states)]
    else:
        finer, choices = _split(log, with_named_parts(rule.function, log.parts))
        parents = finer.parents

    chances, actions = np.zeros((len(parents), len(log.actions))), LabelIndex(log.actions)
    for state, choice in enumerate(choices):
        for action, chance in chances_in(choice, actions, log.states[parents[state]]):
            chances[state, action] += chance
    totals, notes = chances.sum(axis=1), []
    if not totals[acting[parents]].any():
        raise TabqError(f"The baseline has no action for the log's states: {listed(log.states)}.")
    if n := len(np.unique(parents[acting[parents] & (totals == 0)])):
        notes.append(f"The baseline leaves out {n:,} of the states. There it acts as the log did.")
    chances /= np.where(totals > 0, totals, 1)[:, None]
    chances = np.tile(chances, (aim.horizon or 1, 1))  # it is the same rule at every step
    parents = aim.at_every_step(parents, len(log.states))
    return BaselineRule(rule.name, chances, tuple(notes), finer, parents)


def value_rule(
    rule: BaselineRule, appraiser: Appraiser, held_out: HeldOut, policy: Ints
) -> BaselineAppraisal:
    """Its `appraiser` has the rule's own states."""
    (valued, own, unchecked, _), fitted = appraiser.given(rule.chances), held_out.interval
    reached = (valued.visits > 1e-9) & appraiser.rows.known
    if (rule.chances[reached, policy[rule.parents][reached]] == 1).all():
        return BaselineAppraisal(
            rule.name, own, Interval(0.0, 0.0, 0.0), unchecked
        )  # they are one policy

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


def _split(log: Log, choose: Callable[[Any], Any]) -> tuple[Split, list[Any]]:
    """The log with each bin cut where the rule's choice changes, and the choice in each part."""
    sides: dict[Any, tuple[int, Any]] = {None: (0, None)}

    def side_of(reading: Any) -> int:
        choice = choose(reading)
        key = choice if isinstance(choice, Hashable) else repr(choice)
        return (sides.get(key) or sides.setdefault(key, (len(sides), choice)))[0]

    split, own = Split.of(log).by_side(side_of)
    if len(sides) > MOST_CHOICES:
        raise TabqError(f"With bins, a baseline may give at most {MOST_CHOICES} different answers.")
    choices = [choice for _, choice in sides.values()]
    return split, [choices[side] for side in own]


def _numbered(rows: Any, log: Log) -> dict[int, Any]:
    states, choices = LabelIndex(log.states), dict[int, Any]()
    for label, choice in rows:
        state = states.find(log.bins.label(label) if log.bins else label)
        if state is not None and choices.setdefault(state, choice) != choice:
            raise TabqError(
                f"The baseline gives both {choices[state]!r} and {choice!r} for the state "
                f"{log.states[state]!r}."
            )
    return choices
