"""What the runs of tiles and of a DQN share: trials, a target, and an exact way to go on."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from tabq.errors import TabqError
from tabq.learning.approximate.encoders import Encoder, model_encoder, saved_encoder
from tabq.learning.approximate.online import OnlineTraining, Trial
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.reports.report import Section, figure
from tabq.results.archive import Archive, plain
from tabq.results.result import Drawing
from tabq.training.approximate_run import ApproximateRun, kept_note
from tabq.training.policy_run import if_live


@dataclass(eq=False, repr=False, kw_only=True)
class OnlineRun(ApproximateRun):
    training: OnlineTraining
    kind: ClassVar[str]  # of its file
    step_size: ClassVar[str]  # the advice to lower it

    @staticmethod
    def new_training(problem: Problem, given: dict[str, Any]) -> OnlineTraining:
        raise NotImplementedError

    @staticmethod
    def saved_training(
        problem: Problem, header: dict[str, Any], given: dict[str, Any]
    ) -> OnlineTraining:
        """For a file's arrays to be put into."""
        raise NotImplementedError

    @classmethod
    def new(cls, problem: Problem, options: dict[str, Any], given: dict[str, Any]) -> Self:
        for name in options.keys() & {"state", "bins"}:
            raise TabqError(
                f"{name} is for a table. Tiles and networks take the observation as it is."
            )
        training = cls.new_training(problem, given)
        kept, training.world = problem.kept(with_states=False), problem.world()
        return cls(problem=kept, training=training, options=options, live=if_live(problem))

    @property
    def trials(self) -> list[Trial]:
        return self.training.trials

    @property
    def best_trial(self) -> Trial | None:
        return self.training.best_trial

    @property
    def reached_target(self) -> bool | None:
        """Whether the evaluation episodes met `target_return`, if there is one."""
        target = self.training.settings.target_return
        if target is None or self.estimate is None:
            return None
        return bool(self.grade.episode_return >= target)

    @property
    def warnings(self) -> list[str]:
        if self.grade.near_optimal or self.reached_target:
            return []
        if self.training.largest_reward == 0:
            return [
                "No reward was ever seen, so there was nothing to learn from. Use more --steps, "
                "or explore for longer, as with --epsilon anneal:1:0.05:100000."
            ]
        advice = f"Train for longer with --resume, or try another --seed or {self.step_size}."
        if self.grader:
            return [f"Function approximation need not converge to the optimum. {advice}"]
        return [advice] if self.reached_target is False or self.evaluation.regret_low else []

    def history(self) -> dict[str, Any]:
        kept = self.best_trial.steps if self.best_trial else self.steps
        return super().history() | {"kept_steps": kept}

    def graded_section(self) -> Section:
        graded, target = super().graded_section(), self.training.settings.target_return
        if self.reached_target is not None:
            verb = "reaches" if self.reached_target else "falls short of"
            graded.verdict += f" It {verb} the target return of {figure(target)}."
            graded.good = self.reached_target
        return graded

    def method_notes(self) -> list[str]:
        if not (best := self.best_trial):
            return []
        rank = "the latest that was not clearly beaten" if best.bounds else "the best"
        return [kept_note(best.steps, len(self.trials), rank)]

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import trials_figure

        if self.grader:
            return super().draw()
        best, target = self.best_trial, self.training.settings.target_return
        has_return = math.isfinite(self.grade.episode_return)  # not if no episode ever ends
        kept = (best.steps, self.grade.episode_return) if best and has_return else None
        return trials_figure(self.title, self.problem, self.curve, self.trials, target, kept)

    def attach(self, problem: Problem) -> bool:
        self.live = if_live(problem)
        self.training.world = (self.live or self.problem).world()
        if not self.live:
            return True
        is_alike = plain(self.live.ranges) == plain(self.options.get("ranges"))
        return is_alike and self.training.encoder.suits(self.live)

    def to_archive(self) -> Archive:
        return self.archive_with(self.kind, *self.training.packed())

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        _, header, arrays = archive
        training = cls.saved_training(problem, header, given)
        training.restore(header, arrays)
        return cls(problem=problem, training=training, **cls.history_in(header))


def encoder_in(header: dict[str, Any], problem: Problem, observe: str | None) -> Encoder:
    if isinstance(problem, MDP):
        return model_encoder(problem, observe)
    return saved_encoder(header["encoder"])
