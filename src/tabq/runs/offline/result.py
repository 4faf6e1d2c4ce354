"""What `tabq.fit` returns."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.grading import Grade
from tabq.files import StrPath
from tabq.problems.horizon import TimedStates, steps_and_state, timed
from tabq.problems.logs.bins import Bins
from tabq.problems.packing import pack_labels
from tabq.problems.problem import Problem
from tabq.runs.archive import Archive, plain
from tabq.runs.intervals import ENOUGH, Interval
from tabq.runs.result import TableResult, summarise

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

    @cached_property
    def base(self) -> "LogFacts":
        states = self.states.base if isinstance(self.states, TimedStates) else self.states
        return replace(self, states=states, horizon=None) if self.horizon else self

    def find(self, state: Any) -> int | None:
        """The place of a state, or of raw readings. Under a horizon: (steps left, state)."""
        if not self.horizon:
            return self.state_indices.find(self.bins.label(state) if self.bins else state)
        left, own = steps_and_state(state, self.horizon)
        index = self.base.find(own)
        return index if index is None else (self.horizon - left) * len(self.base.states) + index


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

    def divided_by(self, steps: int) -> "Appraisal":
        def each(interval: Interval) -> Interval:
            return Interval(*(x / steps for x in interval))

        rule = self.baseline
        rule = rule and rule._replace(value=each(rule.value), gain=each(rule.gain))
        figures = (each(self.policy), each(self.behaviour), self.unchecked, self.rows)
        return Appraisal(*figures, self.steps / steps, rule, self.too_coarse)


class Recommendation(NamedTuple):
    state: Hashable
    action: Hashable | None  # None if the log never acts in the state
    rows: int  # that tried this action in this state
    state_rows: int  # that tried any action there


@dataclass(eq=False, repr=False)
class Fit(TableResult):
    """`value`, `low` and `high` come from held-out rows. `q` does not, and may flatter.

    Where the log cannot support an interval, `low` and `high` are -inf and inf.
    """

    kind: ClassVar = "fit"

    problem: LogFacts
    q: Floats  # -inf for an action that the log did not try in a state
    policy: Ints
    visits: Ints
    evaluation: Appraisal
    settings: dict[str, Any]
    seconds: float
    asked: Sequence[Any] = ()

    @cached_property
    def allowed(self) -> Bools:
        return self.visits > 0

    @property
    def rows(self) -> int:
        return int(self.visits[: len(self.problem.base.states)].sum())

    @property
    def value(self) -> float:
        return self.evaluation.policy.value

    @property
    def low(self) -> float:
        return self.evaluation.policy.low

    @property
    def high(self) -> float:
        return self.evaluation.policy.high

    @property
    def behaviour(self) -> Interval:
        """The value of acting as the log did."""
        return self.evaluation.behaviour

    @property
    def baseline(self) -> Interval | None:
        """The value of the rule that was given as `baseline`."""
        return self.evaluation.baseline and self.evaluation.baseline.value

    @property
    def gain(self) -> Interval | None:
        """What the policy earns beyond the baseline."""
        return self.evaluation.baseline and self.evaluation.baseline.gain

    @property
    def bins(self) -> dict[str, tuple[float, ...]]:
        """The edges of each column that was cut. Pass them as `bins` to cut another log alike."""
        cuts = zip(*self.problem.bins, strict=True) if self.problem.bins else ()
        return {name: edges for name, edges in cuts if edges}

    @property
    def grade(self) -> Grade:
        episode_return = (
            self.value if self.settings["gamma"] == 1 and not self.problem.average else math.nan
        )
        return Grade(self.value, False, episode_return, low=self.low, high=self.high)

    @property
    def improves(self) -> bool:
        """Whether the policy looks better, on enough rows to have shown a rare loss."""
        return self.looks_better and self.evaluation.rows >= ENOUGH

    @property
    def looks_better(self) -> bool:
        """Whether the policy beats the logged behaviour by more than the doubt about both."""
        usual = self.behaviour
        doubt = math.hypot(self.value - self.low, usual.high - usual.value)
        return self.value - usual.value > doubt + 1e-9 * abs(usual.value)

    @cached_property
    def support(self) -> Ints:
        """For each state, how many rows tried the recommended action there."""
        return self.visits[np.arange(len(self.visits)), self.policy]

    @property
    def warnings(self) -> list[str]:
        found = list(self.problem.faults)
        if column := self.evaluation.too_coarse:
            whose = "baseline" if self.evaluation.policy.is_bounded else "policy"
            found.append(
                f"The {whose} has no interval, because inside a bin the exact {column} can still "
                "predict which action was taken or how it turned out. More --bins may give one."
            )
        elif not self.evaluation.policy.is_bounded:
            found.append(
                f"There is no interval. Each of the policy's actions always turned out the same, "
                f"but {self.evaluation.rows:,} rows are too few to rule out a rare outcome. "
                f"{ENOUGH} would show one that comes once in 100 steps."
            )
        if thin := np.count_nonzero((self.support > 0) & (self.support < THIN)):
            found.append(
                f"{thin:,} of the {np.count_nonzero(self.support):,} recommendations rest on fewer "
                f"than {THIN} rows."
            )
        if self.evaluation.unchecked >= 0.01:
            found.append(
                f"Held-out rows could not check {self.evaluation.unchecked:.0%} of the policy's "
                "steps. There it is credited with no more than the logged behaviour."
            )
        if (rule := self.evaluation.baseline) and rule.unchecked >= 0.01:
            found.append(
                f"In {rule.unchecked:.0%} of its steps, the baseline takes an action that the log "
                "never tried there. Those count as the logged behaviour, and widen its interval."
            )
        return found

    def advice(self, state: Any, *, steps_left: int | None = None) -> Recommendation:
        """The recommendation for a state, and the rows behind it. Any state may be asked about."""
        index = self.problem.find(timed(self.problem, state, steps_left))
        if index is None or self.policy[index] < 0:
            return Recommendation(state, None, 0, 0)
        action, rows = self.actions[self.policy[index]], int(self.visits[index].sum())
        labels = self.problem.base.states
        return Recommendation(labels[index % len(labels)], action, int(self.support[index]), rows)

    def state_index(self, state: Any) -> int:
        if (index := self.problem.find(state)) is None:
            raise TabqError(f"The log never saw state {state!r}, so it has no advice for it.")
        return index

    def act(
        self, state: Any, mask: ArrayLike | None = None, *, steps_left: int | None = None
    ) -> Hashable:
        tried = self.allowed[self.state_index(timed(self.problem, state, steps_left))]
        if not tried.any():
            raise TabqError(f"The log arrives at state {state!r} but never saw an action there.")
        if mask is not None and np.shape(mask) == tried.shape:
            mask = tried & np.asarray(mask, dtype=bool)
            if not mask.any():
                raise TabqError(f"In state {state!r} the log tried none of the mask's actions.")
        return super().act(state, mask, steps_left=steps_left)

    def replay(self, path: StrPath, *, seed: int = 0, env: Any = None) -> None:
        raise TabqError("A fit to a log has no problem to play an episode in.")

    def summary(self) -> dict[str, Any]:
        usual = self.behaviour
        more: dict[str, Any] = {f"behaviour_{name}": x for name, x in usual._asdict().items()}
        if self.problem.costs:
            more |= {"cost": -self.value, "behaviour_cost": -usual.value}
        for key, interval in (("baseline", self.baseline), ("gain", self.gain)):
            more |= (
                {f"{key}_{name}": x for name, x in interval._asdict().items()} if interval else {}
            )
        if self.bins:
            more["bins"] = self.bins
        if self.asked:
            more["advice"] = [
                self.advice(state, steps_left=self.problem.horizon)._asdict()
                for state in self.asked
            ]
        return summarise(
            self.problem,
            self.grade,
            **more,
            improves=self.improves,
            unchecked=self.evaluation.unchecked,
            steps=self.rows,
            episodes=self.problem.episodes,
            seconds=self.seconds,
            warnings=self.warnings,
            settings=self.settings,
        )

    def to_archive(self) -> Archive:
        labels = {
            "states": pack_labels(self.problem.base.states),
            "actions": pack_labels(self.actions),
        }
        header = {
            "log": {f.name: getattr(self.problem, f.name) for f in fields(LogFacts)} | labels,
            "appraisal": self.evaluation._asdict(),
            "settings": plain(self.settings),
            "seconds": self.seconds,
        }
        return Archive("fit", header, {"q": self.q, "policy": self.policy, "visits": self.visits})
