"""A training run: its table, its policy and its grade."""

from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.exact.grading import Grade, Grader
from tabq.learning.episodes import Curve
from tabq.learning.training import Training
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP
from tabq.problems.spaces import MISFIT, States
from tabq.runs.archive import Archive, plain
from tabq.runs.diagnosis import diagnose
from tabq.runs.estimating import Estimate
from tabq.runs.result import TableResult


class Check(NamedTuple):
    """The policy's exact value part of the way through."""

    steps: int
    episodes: int
    value: float


class LiveFacts(NamedTuple):
    """What is kept of an environment that has no model."""

    name: str
    states: Any  # a spaces.States; None for a DQN
    actions: range
    time_limit: int | None
    reason: str  # why it was stepped
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(live: LiveEnv, states: States | None) -> "LiveFacts":
        return LiveFacts(live.name, states, live.actions, live.time_limit, live.reason, live.notes)


@dataclass(eq=False, repr=False)
class Run(TableResult):
    """What `tabq.train` returns."""

    kind: ClassVar = "train"

    problem: MDP | LiveFacts
    training: Training
    options: dict[str, Any]  # those that shaped the problem
    stopped: str = "interrupted"  # or: near-optimal, cap, steps, episodes
    seconds: float = 0.0
    checks: list[Check] = field(default_factory=list)
    estimate: Estimate | None = None  # in a live environment, once the run has finished

    @property
    def allowed(self) -> Bools:
        return self.training.allowed

    @cached_property
    def q(self) -> Floats:
        """Shape (states, actions), with -inf for each action that is not allowed."""
        return self.training.q

    @cached_property
    def policy(self) -> Ints:
        """The index of each state's recommended action; -1 where there is none."""
        return self.training.policy

    @property
    def visits(self) -> Ints:
        return self.training.visits

    @property
    def steps(self) -> int:
        return self.training.steps

    @property
    def episodes(self) -> int:
        return self.training.episodes

    @property
    def curve(self) -> Curve:
        """The return of the training episodes."""
        return self.training.curve

    @property
    def settings(self) -> dict[str, Any]:
        """`tabq.train(problem, **run.settings)` repeats the run."""
        return settings_to_repeat(self)

    @cached_property
    def grader(self) -> Grader | None:
        settings = self.training.settings
        if isinstance(self.problem, MDP):
            return Grader(self.problem, settings.gamma, settings.aimed_epsilon)
        return None

    @cached_property
    def grade(self) -> Grade:
        if self.grader:
            return self.grader.grade(self.q, self.policy)
        return self.estimate.grade if self.estimate else Grade(np.nan, False, np.nan)

    @property
    def warnings(self) -> list[str]:
        """Why the run fell short, and what to change."""
        return diagnose(self.training, self.grader, self.grade)

    def state_index(self, state: Any) -> int:
        if isinstance(self.problem, MDP):
            return super().state_index(state)
        try:
            return int(self.problem.states.number(state))
        except MISFIT:
            raise TabqError(f"{state!r} is not an observation of {self.problem.name}.") from None

    def summary(self) -> dict[str, Any]:
        return summarise(
            self.problem,
            self.grade,
            steps=self.steps,
            episodes=self.episodes,
            seconds=self.seconds,
            stopped=self.stopped,
            warnings=self.warnings,
            settings=self.settings,
        )

    def to_archive(self) -> Archive:
        from tabq.runs.run_file import pack_run

        return pack_run(self)


def settings_to_repeat(run: Any) -> dict[str, Any]:
    budget = {"episodes": run.episodes} if run.stopped == "episodes" else {"steps": run.steps}
    return dict(run.training.settings.as_dict() | budget | run.options)


def summarise(problem: Any, grade: Grade, **more: Any) -> dict[str, Any]:
    """Strict JSON has no infinity, so `value_is` says why a value is null."""
    reasons = {"-inf": "minus infinity", "inf": "plus infinity", "nan": "undefined"}
    facts = {"problem": problem.name, **asdict(grade)}
    facts["value_is"] = reasons.get(str(grade.value), "finite")
    if isinstance(problem, MDP) and problem.costs:
        facts["cost"] = -grade.value
    notes = list(problem.notes)
    if hasattr(problem, "reason"):
        notes.append(f"The environment was stepped live, because {problem.reason}.")
    return dict(plain(facts | {"notes": notes} | more))
