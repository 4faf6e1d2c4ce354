"""What `tabq.fit` returns."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.intervals import ENOUGH, Interval
from tabq.evaluation.policy_map import text_of
from tabq.evaluation.q_table import QTable
from tabq.exact.grading import Grade
from tabq.files import StrPath
from tabq.offline.advice import answers_table, policy_table
from tabq.offline.appraisal import THIN, Appraisal, LogFacts
from tabq.offline.report import appraisal_section
from tabq.problems.horizon import timed
from tabq.problems.packing import pack_labels
from tabq.reports.grades import size_of
from tabq.reports.horizons import horizon_table
from tabq.reports.report import Report, Section, counted
from tabq.reports.runs import settings_note
from tabq.results.archive import Archive, plain
from tabq.results.result import Drawing, PolicyResult


class Recommendation(NamedTuple):
    state: Hashable
    action: Hashable | None  # None if the log never acts in the state
    rows: int  # that tried this action in this state
    state_rows: int  # that tried any action there


@dataclass(eq=False, repr=False)
class Fit(PolicyResult):
    """`value`, `low` and `high` come from held-out rows. `q` does not, and may be optimistic.

    Where the log cannot support an interval, `low` and `high` are -inf and inf.
    """

    problem: LogFacts
    fitted: QTable  # with -inf for an action that the log did not try in a state
    appraisal: Appraisal
    settings: dict[str, Any]
    seconds: float
    asked: Sequence[Any] = ()

    @property
    def q_table(self) -> QTable:
        return self.fitted

    @property
    def visits(self) -> Ints:
        assert self.table.visits is not None
        return self.table.visits

    @property
    def rows(self) -> int:
        return int(self.visits[: len(self.problem.base.states)].sum())

    @property
    def value(self) -> float:
        return self.appraisal.policy.value

    @property
    def low(self) -> float:
        return self.appraisal.policy.low

    @property
    def high(self) -> float:
        return self.appraisal.policy.high

    @property
    def behaviour(self) -> Interval:
        """The value of acting as the log did."""
        return self.appraisal.behaviour

    @property
    def baseline(self) -> Interval | None:
        """The value of the rule that was given as `baseline`."""
        return self.appraisal.baseline and self.appraisal.baseline.value

    @property
    def gain(self) -> Interval | None:
        """What the policy earns beyond the baseline."""
        return self.appraisal.baseline and self.appraisal.baseline.gain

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
    def evaluation(self) -> Evaluation:
        return Evaluation(self.grade, measures=dict(self.appraisal.measures))

    @property
    def improves(self) -> bool:
        return self.appraisal.improves

    @property
    def looks_better(self) -> bool:
        return self.appraisal.looks_better

    @cached_property
    def support(self) -> Ints:
        """For each state, how many rows tried the recommended action there."""
        return self.visits[np.arange(len(self.visits)), self.policy]

    @property
    def warnings(self) -> list[str]:
        found = list(self.problem.faults)
        if column := self.appraisal.too_coarse:
            whose = "baseline" if self.appraisal.policy.is_bounded else "policy"
            found.append(
                f"The {whose} has no interval, because inside a bin the exact {column} can still "
                "predict which action was taken or how it turned out. More --bins may give one."
            )
        elif not self.appraisal.policy.is_bounded:
            found.append(
                f"There is no interval. Each of the policy's actions always turned out the same, "
                f"but {self.appraisal.rows:,} rows are too few to rule out a rare outcome. "
                f"{ENOUGH} would show one that comes once in 100 steps."
            )
        if thin := np.count_nonzero((self.support > 0) & (self.support < THIN)):
            found.append(
                f"Fewer than {THIN} rows stand behind {thin:,} of the "
                f"{counted(int((self.support > 0).sum()), 'recommendation')}."
            )
        if self.appraisal.unchecked >= 0.01:
            found.append(
                f"Held-out rows could not check {self.appraisal.unchecked:.0%} of the policy's "
                "steps. There it is credited with no more than the logged behaviour."
            )
        if (rule := self.appraisal.baseline) and rule.unchecked >= 0.01:
            found.append(
                f"In {rule.unchecked:.0%} of its steps, the baseline takes an action that the log "
                "never tried there. Those count as the logged behaviour, and widen its interval."
            )
        return found

    def advice(self, state: Any, *, steps_left: int | None = None) -> Recommendation:
        """The recommendation for a state, and the rows behind it. Any state may be asked about."""
        index = self.problem.find_state(timed(self.problem, state, steps_left))
        if index is None or self.policy[index] < 0:
            return Recommendation(state, None, 0, 0)
        action, rows = self.actions[self.policy[index]], int(self.visits[index].sum())
        labels = self.problem.base.states
        return Recommendation(labels[index % len(labels)], action, int(self.support[index]), rows)

    def no_action(self, state: Any, row: int) -> TabqError:
        if self.known[row]:
            return TabqError(f"In state {state!r} the log tried none of the mask's actions.")
        return TabqError(f"The log arrives at state {state!r} but never saw an action there.")

    def replay(self, path: StrPath, *, seed: int = 0, env: object = None) -> None:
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
        return self.summarised(
            self.evaluation,
            **more,
            improves=self.improves,
            unchecked=self.appraisal.unchecked,
            steps=self.rows,
            episodes=self.problem.episodes,
            seconds=self.seconds,
            warnings=self.warnings,
        )

    @property
    def title(self) -> str:
        return f"A policy from {self.problem.name}"

    def report(self) -> Report:
        log = self.problem
        if self.asked:
            advice = answers_table(self.table, self.asked)
        else:
            advice = (
                horizon_table(self.table) if log.horizon else policy_table(self.table, log.bins)
            )
        sections = [
            appraisal_section(log, self.appraisal),
            Section(tables=[advice], warnings=self.warnings, notes=list(log.notes)),
        ]
        size = f"{counted(self.rows, 'row')}, {size_of(self.table, self.objective)}"
        return Report(self.title, size, sections, self.detail_sections)

    def detail_sections(self) -> list[Section]:
        cuts = (f"{name} at {', '.join(map(text_of, own))}" for name, own in self.bins.items())
        notes = [f"Readings were cut into ranges: {'; '.join(cuts)}."] * bool(self.bins)
        return [Section(notes=[*notes, settings_note(self.settings)])]

    def draw(self) -> Drawing:
        from tabq.offline.figure import fit_figure

        return fit_figure(self.title, self.table, self.appraisal, self.support)

    def to_archive(self) -> Archive:
        labels = {
            "states": pack_labels(self.problem.base.states),
            "actions": pack_labels(self.actions),
        }
        header = {
            "log": {f.name: getattr(self.problem, f.name) for f in fields(LogFacts)} | labels,
            "appraisal": self.appraisal._asdict(),
            "settings": plain(self.settings),
            "seconds": self.seconds,
        }
        return Archive("fit", header, {"q": self.q, "policy": self.policy, "visits": self.visits})
