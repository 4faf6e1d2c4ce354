"""The run of a DQN or of Rainbow."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabq.arrays import Floats
from tabq.learning.approximate.defaults import settings_for
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.approximate.inference import Network
from tabq.learning.approximate.settings import DeepSettings, settle
from tabq.learning.approximate.training import DeepTraining
from tabq.problems.problem import Problem
from tabq.training.online_run import OnlineRun, encoder_in

RAINBOW_PARTS = ("double", "dueling", "prioritised", "distributional", "noisy")
CLIPPED = "The Q-values are of rewards clipped to ±1. The report's figures are of the true rewards."


def saved_training(problem: Problem, header: dict[str, Any], given: dict[str, Any]) -> DeepTraining:
    """For a file's arrays to be put into."""
    settings = settle(given)
    return _training(problem, encoder_in(header, problem, settings.observe), settings)


def _training(problem: Problem, encoder: Encoder, settings: DeepSettings) -> DeepTraining:
    n_states = len(problem.states) if problem.has_model else None
    return DeepTraining(encoder, len(problem.actions), settings, n_states, problem.typical_duration)


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRun(OnlineRun):
    """What `tabq.train` returns for dqn and rainbow. Only with a model is there a `q`."""

    training: DeepTraining
    kind, step_size = "dqn", "a lower --learning-rate"
    saved_training = staticmethod(saved_training)

    @staticmethod
    def new_training(problem: Problem, given: dict[str, Any]) -> DeepTraining:
        settings, encoder = settings_for(problem, given)
        return _training(problem, encoder, settings)

    def distribution(self, observation: Any) -> tuple[Floats, Floats]:
        """The possible returns, and for each action the chance of each of them."""
        assert isinstance(self.q_function, Network)
        atoms, chances = self.q_function.distribution(self.encoded(observation)[np.newaxis])
        return atoms, chances[0]

    @property
    def warnings(self) -> list[str]:
        training = self.training
        if self.stopped == "diverged":
            return ["The network diverged. Resume with a lower --learning-rate."]
        if training.updates == 0:
            warm_up = training.settings.warm_up
            return [f"The network is still untrained: learning begins after {warm_up:,} steps."]
        return super().warnings

    def history(self) -> dict[str, Any]:
        return {"updates": self.training.updates} | super().history()

    @property
    def method(self) -> str:
        """Rainbow's parts can be switched one by one, so the name lists those that were on."""
        settings = self.training.settings
        parts = [name for name in RAINBOW_PARTS if getattr(settings, name)]
        if len(parts) == len(RAINBOW_PARTS):
            return "A variant of Rainbow"
        parts += [f"{settings.n_steps}-step"] * (settings.n_steps > 1)
        return f"{' '.join(parts).capitalize()} DQN".strip()

    def method_notes(self) -> list[str]:
        return super().method_notes() + [CLIPPED] * self.training.settings.clip_rewards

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
