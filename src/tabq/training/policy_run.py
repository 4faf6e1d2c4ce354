"""What a table's run and a network's have in common."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tabq.arrays import Bools
from tabq.errors import TabqError
from tabq.evaluation.baselines import Baseline
from tabq.evaluation.evaluation import Evaluation, evaluation_of, unpacked_baseline
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Follower, Policy
from tabq.exact.grading import Grade, Grader
from tabq.learning.episodes import Curve
from tabq.learning.trainer import Trainer
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_problem
from tabq.problems.problem import Problem, rollout
from tabq.reports.estimates import baseline_section
from tabq.reports.grades import grade_section, size_of, table_section
from tabq.reports.policy_tables import policy_section
from tabq.reports.report import Report, Section, counted, duration
from tabq.reports.runs import STOPPED_SHORT, work_note
from tabq.results.archive import Archive
from tabq.results.result import Drawing, PolicyResult
from tabq.training.history import Trained

REHEARSED_STEPS = 1000  # of a baseline, where no model lists the states


class Grading(NamedTuple):
    """The policy's exact value part of the way through."""

    steps: int
    episodes: int
    value: float


def if_live(problem: Problem) -> LiveEnv | None:
    return problem if isinstance(problem, LiveEnv) else None


@dataclass(eq=False, repr=False, kw_only=True)
class PolicyRun(Trained, PolicyResult):
    training: Trainer
    problem: Problem
    checks: list[Grading] = field(default_factory=list)  # with a model
    estimate: Evaluation | None = None  # without one, once the run has finished
    live: LiveEnv | None = None  # what it stepped, which a file cannot hold
    rival: Policy | None = None  # the user's own rule, to hold it against
    saved_baseline: Baseline | None = None  # how that did on a model: a file cannot hold the rule
    searches: bool = True  # for a better policy, as part of its estimate

    @property
    def curve(self) -> Curve:
        """The return of the training episodes."""
        return self.training.curve

    @cached_property
    def grader(self) -> Grader | None:
        settings, mdp = self.training.settings, self.problem
        return Grader(mdp, settings.gamma, settings.aimed_epsilon) if isinstance(mdp, MDP) else None

    @property
    def evaluation(self) -> Evaluation:
        if self.grader:
            return self._exact
        return self.estimate or Evaluation(Grade(np.nan, False, np.nan))

    @cached_property
    def _exact(self) -> Evaluation:
        gamma = self.training.settings.gamma
        policy = policy_of(self.problem, self)
        found = evaluation_of(policy, gamma, baseline=self.rival, grader=self.grader)
        return replace(found, baseline=found.baseline or self.saved_baseline)

    @property
    def baseline(self) -> Baseline | None:
        return self.evaluation.baseline

    def hold_against(self, given: Any) -> None:
        """It is tried at once, so that a fault in it does not wait for the learning to end."""
        self.rival = policy_of(self.live or self.problem, given)
        if self.live:
            self.training.lend_world()
            follower = Follower(self.rival, 0)
            while (steps := sum(follower.steps)) < REHEARSED_STEPS:
                list(rollout(self.live.world(), follower, steps, REHEARSED_STEPS - steps))
        elif isinstance(self.problem, MDP):
            self.rival.followed(self.problem)

    def regret_so_far(self) -> str:
        if self.grader and self.checks:
            return f"regret {self.grader.regret(self.checks[-1].value):.3g}"
        return ""

    def played(self, say: Callable[[str], None], keeps_trails: bool = False) -> Evaluation:
        """From evaluation episodes, in the environment that it learned in."""
        assert self.live is not None
        self.training.lend_world()
        policy, settings = policy_of(self.live, self), self.training.settings
        return evaluation_of(
            policy,
            settings.gamma,
            baseline=self.rival,
            seed=settings.seed,
            effort=self.steps,
            keeps_trails=keeps_trails,
            # Counts give a bound instead, unless a state of the table leaves something out.
            searches=self.searches and (not keeps_trails or self.problem.is_regrouped),
            say=say,
        )

    def allowed_in(self, state: Any, has_met_a_mask: bool) -> Bools:
        """For a state of a live problem that no mask came with."""
        if self.live and (mask := self.live.allowed_in(state)) is not None:
            return mask
        if has_met_a_mask and not (self.live or isinstance(self.actions, range)):
            raise TabqError(
                f"A saved run cannot tell which actions the state {state!r} allows. Pass a mask."
            )
        return np.ones(len(self.actions), dtype=bool)

    @property
    def method(self) -> str:
        """What really ran."""
        return str(self.training.settings.title)

    @property
    def title(self) -> str:
        return f"{self.method} on {self.problem.name}"

    @property
    def size(self) -> str:
        return size_of(self.table, self.objective)

    def graded_section(self) -> Section:
        return grade_section(self.problem, self.objective, self.evaluation)

    def report(self) -> Report:
        graded = self.graded_section()
        is_moot = self.stopped == "cap" and graded.good
        stop = "" if is_moot else STOPPED_SHORT.get(self.stopped, "")
        sections = [
            graded,
            baseline_section(self.problem, self.baseline),
            policy_section(self.q_table) if self.q_table else Section(),
            Section(stop, warnings=self.warnings, notes=self.notes),
        ]
        subtitle = f"{self.size}, {counted(self.steps, 'step')}"
        return Report(self.title, subtitle, sections, self.detail_sections)

    def detail_sections(self) -> list[Section]:
        work = f"{counted(self.episodes, 'episode')} and {duration(self.seconds)}"
        history = Section(notes=[work_note(self.stopped, work)])
        return [table_section(self.problem, self.grade), history, *super().detail_sections()]

    def history(self) -> dict[str, Any]:
        return {"method": self.method} | super().history()

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import draw_gaps, draw_returns, table_figure

        n_charts = 2 if self.grader else 1
        figure, charts = table_figure(self.title, self.table, n_charts, self.evaluation.spread)
        draw_returns(charts[0], self.problem, self.curve)
        if self.grader:
            values = {check.steps: check.value for check in self.checks}
            draw_gaps(charts[1], self.grader, values | {self.steps: self.grade.value})
        return figure

    def continued(self, given: dict[str, Any]) -> Self:
        """A copy to go on with, if the settings that are `given` allow that."""
        raise NotImplementedError

    def attach(self, problem: Problem) -> bool:
        """Give it `problem` to step. False if its table or its network does not fit that."""
        raise NotImplementedError

    def archive_with(self, kind: str, header: dict[str, Any], arrays: dict[str, Any]) -> Archive:
        problem, model = pack_problem(self.problem)
        estimate = {"estimate": self.estimate and self.estimate.packed()}
        if self.grader and (self.rival or self.saved_baseline) and self.stopped != "interrupted":
            header = header | {"baseline": self.baseline}
        return Archive(kind, self.packed_history() | estimate | problem | header, arrays | model)

    @staticmethod
    def history_in(header: dict[str, Any]) -> dict[str, Any]:
        return Trained.history_in(header) | {
            "checks": [Grading(int(steps), int(n), float(v)) for steps, n, v in header["checks"]],
            "estimate": header["estimate"] and Evaluation.unpacked(header["estimate"]),
            "saved_baseline": (own := header.get("baseline")) and unpacked_baseline(*own),
        }
