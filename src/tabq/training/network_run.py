"""The run of a DQN or of Rainbow."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.approximate import checkpoint
from tabq.learning.approximate.defaults import settings_for
from tabq.learning.approximate.encoders import Encoder, model_encoder, saved_encoder
from tabq.learning.approximate.settings import DeepSettings, settle
from tabq.learning.approximate.training import DeepTraining, Trial
from tabq.problems.problem import Problem
from tabq.reports.report import Section, counted, figure
from tabq.results.archive import Archive
from tabq.results.result import Drawing
from tabq.training.approximate_run import ApproximateRun
from tabq.training.policy_run import if_live


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRun(ApproximateRun):
    """What `tabq.train` returns for dqn and rainbow. Only with a model is there a `q`."""

    training: DeepTraining

    @classmethod
    def new(cls, problem: Problem, options: dict[str, Any], given: dict[str, Any]) -> Self:
        if "state" in options:
            raise TabqError("state applies to a table: a network takes the observation itself.")
        settings, encoder = settings_for(problem, options, given)
        training = _training(problem, encoder, settings)
        kept, training.world = problem.kept(with_states=False), problem.world()
        return cls(problem=kept, training=training, options=options, live=if_live(problem))

    @property
    def trials(self) -> list[Trial]:
        return self.training.trials

    @property
    def best_trial(self) -> Trial | None:
        return self.training.best_trial

    def distribution(self, observation: Any) -> tuple[Floats, Floats]:
        """The possible returns, and for each action the chance of each of them."""
        encoded = self.encoded(observation)[np.newaxis]
        atoms, chances = self.training.q_function().distribution(encoded)
        return atoms, chances[0]

    @property
    def reached_target(self) -> bool | None:
        """Whether the fresh episodes met `target_return`, if there is one."""
        target = self.training.settings.target_return
        if target is None or self.estimate is None:
            return None
        return bool(self.grade.episode_return >= target)

    @property
    def warnings(self) -> list[str]:
        training = self.training
        if self.stopped == "diverged":
            return ["The network diverged. Resume with a lower --learning-rate."]
        if training.updates == 0:
            warm_up = training.settings.warm_up
            return [f"The network is still untrained: learning begins after {warm_up:,} steps."]
        if self.grade.near_optimal or self.reached_target:
            return []
        if training.largest_reward == 0:
            return [
                "No reward was ever seen, so there was nothing to learn from. Use more --steps, "
                "or explore for longer, as with --epsilon anneal:1:0.05:100000."
            ]
        advice = "Train for longer with --resume, or try another --seed or a lower --learning-rate."
        if self.grader:
            return [f"A network, unlike a table, is not sure to converge. {advice}"]
        return [advice] if self.reached_target is False else []

    def own_facts(self) -> dict[str, Any]:
        kept = self.best_trial.steps if self.best_trial else self.steps
        return {"updates": self.training.updates, "kept_steps": kept}

    def add_to_report(self, graded: Section, learned: Section) -> None:
        settings = self.training.settings
        if self.reached_target is not None:
            verb = "reaches" if self.reached_target else "falls short of"
            learned.verdict = f"It {verb} the target return of {figure(settings.target_return)}."
            graded.good = self.reached_target
        if best := self.best_trial:
            learned.notes.append(
                f"The weights kept are those of step {best.steps:,}, the best in "
                f"{counted(len(self.trials), 'trial')}. No trial's episode counts in the figures."
            )
        if settings.clip_rewards:
            learned.notes.append(
                "Rewards were clipped to ±1 for learning, so the Q-values are of clipped rewards. "
                "The figures are of the true ones."
            )

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import trials_figure

        if self.grader:
            return super().draw()
        best, target = self.best_trial, self.training.settings.target_return
        kept = (best.steps, self.grade.episode_return) if best and self.estimate else None
        return trials_figure(self.title, self.curve, self.trials, target, kept)

    def attach(self, problem: Problem) -> bool:
        self.live = if_live(problem)
        self.training.world = (self.live or self.problem).world()
        return not self.live or self.training.encoder.suits(self.live)

    def to_archive(self) -> Archive:
        header, arrays = checkpoint.pack(self.training)
        return self.archive_with("dqn", header | {"encoder": self.training.encoder.spec}, arrays)

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        """This needs no PyTorch."""
        _, header, arrays = archive
        training = saved_training(problem, header, given)
        checkpoint.restore(training, header, arrays)
        return cls(problem=problem, training=training, **cls.history_in(header))

    def continued(self, given: dict[str, Any]) -> Self:
        """Only the device and the learning rate may change."""
        kept = self.training.settings
        asked = settle(kept.as_dict() | given)
        self.refuse_changes(asked.changed(device=None, learning_rate=None).as_dict())
        twin = self.from_archive(self.to_archive(), self.problem, asked.as_dict())
        if (kept_steps := twin.training.buffer.used) < min(self.steps, twin.training.buffer.size):
            twin.notes.append(
                f"At step {self.steps:,} it was resumed with only {kept_steps:,} steps to replay."
            )
        if asked.learning_rate != kept.learning_rate:
            twin.notes.append(
                f"Up to step {self.steps:,}, learning_rate was {kept.learning_rate:g}."
            )
        return twin


def saved_training(problem: Problem, header: dict[str, Any], given: dict[str, Any]) -> DeepTraining:
    """For a file's arrays to be put into."""
    settings, model = settle(given), problem.model
    encoder = model_encoder(model, settings.observe) if model else saved_encoder(header["encoder"])
    return _training(problem, encoder, settings)


def _training(problem: Problem, encoder: Encoder, settings: DeepSettings) -> DeepTraining:
    n_states = len(problem.states) if problem.model else None
    return DeepTraining(encoder, len(problem.actions), settings, n_states)
