"""What is kept of a log, and what it says that a policy is worth."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from tabq.errors import TabqError
from tabq.evaluation.intervals import ENOUGH, Interval
from tabq.problems.growing import GrowingStates
from tabq.problems.horizon import TimedStates, steps_and_state
from tabq.problems.logs.bins import Bins
from tabq.problems.logs.observations import state_of
from tabq.problems.parts import names_of
from tabq.problems.problem import Problem

THIN = 5  # a recommendation with fewer rows than this behind it is called thin


@dataclass(frozen=True, eq=False)
class LogFacts(Problem):
    """What is kept of a log once its rows are gone."""

    name: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    costs: bool = False
    notes: tuple[str, ...] = ()
    episodes: int = 0  # how many the log shows ending
    faults: tuple[str, ...] = ()  # what limits any fit to it
    bins: Bins | None = None
    horizon: int | None = None
    average: bool = False
    typical_duration: float | None = None

    @cached_property
    def base(self) -> "LogFacts":
        states = self.states.base if isinstance(self.states, TimedStates) else self.states
        return replace(self, states=states, horizon=None) if self.horizon else self

    @property
    def is_regrouped(self) -> bool:
        return self.bins is not None

    def label_for(self, state: Any) -> Any:
        """From a raw observation, or raw readings."""
        state = state_of(state, names_of(self.base.states))
        return self.bins.label(state) if self.bins else state

    def find_state(self, state: Any) -> int | None:
        """Under a horizon, a state is (steps left, state)."""
        if isinstance(self.states, GrowingStates):
            return self.states.find(state)
        if not self.horizon:
            return self.state_indices.find(self.label_for(state))
        left, own = steps_and_state(state, self.horizon)
        index = self.base.find_state(own)
        return index if index is None else (self.horizon - left) * len(self.base.states) + index

    def state_index(self, state: Any) -> int:
        if (index := self.find_state(state)) is None:
            raise TabqError(f"The log never saw state {state!r}, so it has no advice for it.")
        return index

    def for_reading(self) -> "LogFacts":
        """A log shows only some of the states, so a table may name others."""
        return replace(self, states=GrowingStates())


class BaselineAppraisal(NamedTuple):
    """The user's own rule."""

    name: str
    value: Interval
    gain: Interval  # what the fitted policy adds to it
    unchecked: float  # the share of its steps whose action the log never tried there


class Appraisal(NamedTuple):
    policy: Interval
    behaviour: Interval
    unchecked: float  # the share of the policy's steps that the held-out rows could not judge
    rows: int  # that took the policy's actions, in the states that it reaches
    steps: float  # how many the policy's value adds up, discounted
    baseline: BaselineAppraisal | None
    too_coarse: str = ""  # a column whose bins hide too much for an interval
    measures: Mapping[str, Interval] = {}  # under the policy, on all of the rows

    @property
    def looks_better(self) -> bool:
        """Whether the policy beats the logged behaviour by more than the doubt about both."""
        own, usual = self.policy, self.behaviour
        doubt = math.hypot(own.value - own.low, usual.high - usual.value)
        return own.value - usual.value > doubt + 1e-9 * abs(usual.value)

    @property
    def improves(self) -> bool:
        """Whether the policy looks better, on enough rows to have shown a rare loss."""
        return self.looks_better and self.rows >= ENOUGH

    def divided_by(self, steps: float) -> "Appraisal":
        def each(interval: Interval) -> Interval:
            return Interval(*(x / steps for x in interval))

        rule = self.baseline
        rule = rule and rule._replace(value=each(rule.value), gain=each(rule.gain))
        figures = (each(self.policy), each(self.behaviour), self.unchecked, self.rows)
        measures = {name: each(interval) for name, interval in self.measures.items()}
        return Appraisal(*figures, self.steps / steps, rule, self.too_coarse, measures)
