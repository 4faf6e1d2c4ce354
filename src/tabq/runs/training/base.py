"""What a table's run and a network's have in common."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.exact.grading import Grade, Grader
from tabq.learning.episodes import Curve
from tabq.learning.own_code import pack_settings
from tabq.problems.packing import pack_problem
from tabq.problems.problem import Problem
from tabq.runs.archive import Archive, plain
from tabq.runs.estimating import Estimate
from tabq.runs.result import TableResult, summarise
from tabq.runs.training.driver import Budget
from tabq.runs.training.work import Work
from tabq.settings.learning import HELPS


class Check(NamedTuple):
    """The policy's exact value part of the way through."""

    steps: int
    episodes: int
    value: float


@dataclass(eq=False, repr=False)
class TrainingRun(Work, TableResult):
    problem: Problem
    training: Any
    options: dict[str, Any]
    stopped: str = "interrupted"  # or: near-optimal, cap, steps, episodes; a DQN's solved, diverged
    seconds: float = 0.0
    checks: list[Check] = field(default_factory=list)  # with a model
    estimate: Estimate | None = None  # without one, once the run has finished
    notes: list[str] = field(default_factory=list)

    @property
    def visits(self) -> Ints | None:
        visits: Ints | None = self.training.visits
        return visits

    @property
    def curve(self) -> Curve:
        """The return of the training episodes."""
        curve: Curve = self.training.curve
        return curve

    @cached_property
    def grader(self) -> Grader | None:
        settings = self.training.settings
        model = self.problem.model
        return Grader(model, settings.gamma, settings.aimed_epsilon) if model else None

    @cached_property
    def grade(self) -> Grade:
        if self.grader:
            return self.grader.grade(self.q, self.policy)
        return self.estimate.grade if self.estimate else Grade(np.nan, False, np.nan)

    @property
    def warnings(self) -> list[str]:
        """Why the run fell short, and what to change."""
        raise NotImplementedError

    def summary(self) -> dict[str, Any]:
        facts = summarise(self.problem, self.grade, **self.work())
        return facts | {"notes": facts["notes"] + self.notes}

    # For the driver. See `Driven`.

    def prepare(self) -> int:
        self.estimate = None
        self.training.advance(self.steps)
        return 1

    def advance(self, budget: Budget) -> None:
        self.training.advance(budget.steps, budget.episodes)

    def finish(self, verdict: str) -> str:
        return "near-optimal" if verdict == "cap" and self.grade.near_optimal else verdict

    def standing(self) -> str:
        if self.grader and self.checks:
            return f"regret {self.grader.regret(self.checks[-1].value):.3g}"
        return ""

    # For saving and resuming.

    def continued(self, given: dict[str, Any]) -> Self:
        """A copy to go on with, if the settings that are `given` allow that."""
        raise NotImplementedError

    def attach(self, problem: Problem) -> None:
        """Give a resumed run something to step."""

    def suits(self, problem: Problem) -> bool:
        """Whether it can go on with `problem`."""
        saved = self.problem
        return all(
            getattr(saved, part) == getattr(problem, part)
            for part in ("fingerprint", *(() if saved.model else ("actions", "time_limit")))
        )

    def refuse_changes(self, asked: dict[str, Any]) -> None:
        kept = self.training.settings.as_dict()
        for name, value in asked.items():
            if str(was := kept.get(name, False if name in HELPS else None)) != str(value):
                raise TabqError(f"A resumed run keeps its settings: {name} was {was}, not {value}.")

    def archive_with(self, header: dict[str, Any], arrays: dict[str, Any]) -> Archive:
        """What every kind of run saves, and then these."""
        problem, model = pack_problem(self.problem)
        settings = pack_settings(self.training.settings.as_dict())
        estimate = self.estimate and self.estimate.packed()
        progress = {name: getattr(self, name) for name in ("stopped", "seconds", "checks", "notes")}
        progress |= {"settings": settings, "options": plain(self.options), "estimate": estimate}
        return Archive(self.kind, progress | problem | header, arrays | model)

    @staticmethod
    def progress_in(header: dict[str, Any]) -> dict[str, Any]:
        """The fields that `archive_with` saved."""
        return {
            "options": dict(header["options"]),
            "stopped": str(header["stopped"]),
            "seconds": float(header["seconds"]),
            "checks": [Check(int(steps), int(n), float(v)) for steps, n, v in header["checks"]],
            "estimate": header["estimate"] and Estimate.unpacked(header["estimate"]),
            "notes": [str(note) for note in header.get("notes", ())],
        }
