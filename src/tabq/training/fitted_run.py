"""The run of fitted Q-learning."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.approximate.fitted.training import FittedTraining, Tested
from tabq.learning.approximate.inference import require_torch
from tabq.learning.approximate.settings import settle_fitted
from tabq.problems.problem import Problem
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.spaces import MISFIT
from tabq.reports.report import Section
from tabq.results.archive import Archive
from tabq.results.result import Drawing
from tabq.settings.networks import FITTED_Q
from tabq.training.approximate_run import ApproximateRun, kept_note

REGROUPING = {"state", "bins", "ranges"}  # the options that change what counts as a state


@dataclass(eq=False, repr=False, kw_only=True)
class FittedRun(ApproximateRun):
    """What `tabq.train` returns for fitted-q."""

    training: FittedTraining

    @classmethod
    def new(cls, problem: Problem, options: dict[str, Any], given: dict[str, Any]) -> Self:
        for name in sorted(options.keys() & REGROUPING):
            raise TabqError(f"{name} does not apply to {FITTED_Q}, which takes a state as it is.")
        if not (isinstance(problem, SampledSimulator) and problem.copies()):
            raise TabqError(
                f"{FITTED_Q} puts a step function in states of its own choosing. "
                + (
                    f"That cannot be done with {problem.name}, because {problem.reason}."
                    if isinstance(problem, SampledSimulator)
                    else f"{problem.name} is not a step function: use --algorithm dqn."
                )
            )
        settings = settle_fitted(given | {"gamma": problem.discount(given.get("gamma"))})
        require_torch(settings.title)
        training = FittedTraining(len(problem.actions), settings)
        run = cls(problem=problem.kept(with_states=False), training=training, options=options)
        run.attach(problem)
        return run

    def attach(self, problem: Problem) -> bool:
        if not (isinstance(problem, SampledSimulator) and problem.copies()):
            return False
        self.live = problem
        self.training.attach(problem)
        return True

    def q_values(self, observation: Any) -> Floats:
        """Each action's value in a state. That of the best allowed action is the state's value,
        where it is known which are allowed."""
        kept, encoded = self.training.q_function(), self.encoded(observation)[np.newaxis]
        gaps, value = kept.advantage.values(encoded)[0], kept.value.values(encoded)[0, 0]
        # An early stage may have the best policy, but its values are rough and look less far ahead.
        with suppress(*MISFIT):
            latest = self.training.functions.get("latest", kept)
            value = latest.value.values(latest.encoder.encode(observation)[np.newaxis])[0, 0]
        if self.live or not self.training.has_met_a_mask:
            gaps = np.where(self.allowed_in(observation, False), gaps, -np.inf)
            value -= gaps.max() if np.isfinite(gaps.max()) else 0
        return np.asarray(value + gaps)

    @property
    def trials(self) -> list[Tested]:
        return self.training.trials

    @property
    def best_trial(self) -> Tested | None:
        return self.training.best_trial

    @property
    def warnings(self) -> list[str]:
        if self.stopped == "cap":
            return ["The policy was still improving. To go on, use --resume."]
        if self.stopped != "no-gain" and self.training.stages < 3:
            return ["The first stages give only a rough policy. To go on, use --resume."]
        return []

    def history(self) -> dict[str, Any]:
        kept = self.best_trial.steps if self.best_trial else self.steps
        return super().history() | {"kept_steps": kept, "stages": self.training.stages}

    def graded_section(self) -> Section:
        graded = super().graded_section()
        if why := self.training.slowed:
            graded.notes.append(f"It learned from fewer steps, taken one at a time, because {why}.")
        return graded

    def method_notes(self) -> list[str]:
        return [kept_note(best.steps, len(self.trials))] if (best := self.best_trial) else []

    def draw(self) -> Drawing:
        from tabq.reports.figures.stages import stages_figure

        return stages_figure(self.title, self.problem, self.trials, self.evaluation)

    def to_archive(self) -> Archive:
        return self.archive_with(FITTED_Q, *self.training.packed())

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        """This needs no PyTorch."""
        training = FittedTraining(len(problem.actions), settle_fitted(given))
        training.restore(archive.header, archive.arrays)
        return cls(problem=problem, training=training, **cls.history_in(archive.header))

    def continued(self, given: dict[str, Any]) -> Self:
        """Only the device may change."""
        asked = settle_fitted(self.training.settings.as_dict() | given)
        self.refuse_changes(asked.changed(device=None).as_dict())
        return self.from_archive(self.to_archive(), self.problem, asked.as_dict())
