"""A network's run: its network, its grade and, on a problem with a model, its table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats
from tabq.errors import TabqError
from tabq.evaluation.policy import Chances, surely
from tabq.evaluation.q_table import QTable
from tabq.learning.approximate import checkpoint
from tabq.learning.approximate.defaults import settings_for
from tabq.learning.approximate.encoders import Encoder, Vectors, model_encoder, saved_encoder
from tabq.learning.approximate.inference import QFunction
from tabq.learning.approximate.settings import DeepSettings, settle
from tabq.learning.approximate.training import DeepTraining, Trial
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.problem import Problem
from tabq.problems.spaces import MISFIT
from tabq.reports.grades import grade_section, size_of
from tabq.reports.policy_tables import policy_section
from tabq.reports.report import Fact, Report, Section, counted, figure
from tabq.results.archive import Archive
from tabq.results.result import Drawing
from tabq.training.policy_run import PolicyRun, if_live

READ_OUT_NUMBERS = 4_000_000  # held at once while the network is read out as a table


@dataclass(eq=False, repr=False, kw_only=True)
class DeepRun(PolicyRun):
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

    def q_values(self, observation: Any) -> Floats:
        """Each action's value, for a raw observation or a state's label."""
        if self.problem.model:
            return np.array(self.q[self.state_index(observation)])
        return np.asarray(self.training.q_values(self._encoded(observation))[0])

    def distribution(self, observation: Any) -> tuple[Floats, Floats]:
        """The possible returns, and for each action the chance of each of them."""
        atoms, chances = self.training.distribution(self._encoded(observation))
        return atoms, chances[0]

    def _encoded(self, observation: Any) -> NDArray[Any]:
        if self.problem.model:
            observation = self.state_index(observation)
        try:
            return self.training.encoder.encode(observation)[np.newaxis]
        except MISFIT:
            name = self.problem.name
            raise TabqError(f"{observation!r} is not an observation of {name}.") from None

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        if self.q_table:
            return super().chances(state, allowed)
        encoded = self._encoded(state)[0]
        if allowed is None:
            allowed = self.allowed_in(state, self._has_met_a_mask)
        return surely(
            self.training.greedy(self._network, encoded, allowed) if allowed.any() else None
        )

    def scores(self, states: Floats) -> NDArray[Any] | None:
        encoder = self.training.encoder
        encoded = encoder.encode_rows(states) if isinstance(encoder, Vectors) else None
        return None if encoded is None else self._network(encoder.inputs(encoded))

    @cached_property
    def _network(self) -> QFunction:
        return self.training.network()

    @cached_property
    def _has_met_a_mask(self) -> bool:
        buffer = self.training.buffer
        return not buffer.allowed[: buffer.used][buffer.has_step[: buffer.used]].all()

    @cached_property
    def q_table(self) -> QTable | None:
        """A network has a value for every state, visited or not."""
        if not self.problem.model:
            return None
        q = self.read_out()
        return QTable(self.problem, q, greedy_policy(q), self.problem.allowed, self.training.visits)

    @property
    def table(self) -> QTable:
        if self.q_table is None:
            raise TabqError(
                f"{self.problem.name} has no model, so its network cannot be read out as a table. "
                "Save the run as .npz, and ask it with run.q_values(observation)."
            )
        return self.q_table

    @property
    def visits(self) -> Any:
        return self.training.visits

    def read_out(self) -> Floats:
        """The network's value for every state and action; -inf where one is not allowed."""
        training, states = self.training, range(len(self.problem.states))
        count = max(1, READ_OUT_NUMBERS // training.architecture.numbers_per_input)
        chunks = (states[first : first + count] for first in states[::count])
        encoded = (np.stack([*map(training.encoder.encode, chunk)]) for chunk in chunks)
        q = np.concatenate([training.q_values(chunk) for chunk in encoded])
        return np.where(self.problem.allowed, q, -np.inf)

    @property
    def overestimation(self) -> float | None:
        """The mean of max Q - V* over reachable states: above 0, the network promises too much."""
        if self.grader is None:
            return None
        values = self.grader.best.values
        compared = self.grader.mdp.reachable & np.isfinite(values)
        excess = self.q[compared].max(axis=1) - values[compared]
        return float(excess.mean()) if len(excess) else np.nan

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

    def summary(self) -> dict[str, Any]:
        kept = self.best_trial.steps if self.best_trial else self.steps
        own = {"overestimation": self.overestimation, "updates": self.training.updates}
        facts = self.history() | own | {"kept_steps": kept}
        return self.summarised(self.evaluation, *self.notes, **facts)

    def report(self) -> Report:
        training, settings, table = self.training, self.training.settings, self.q_table
        inputs = "×".join(map(str, training.encoder.input_shape))
        size = f"{inputs} inputs, {counted(len(self.actions), 'action')}, {self.objective.title}"
        size = size_of(table, self.objective) if table else size
        network, graded = Section(), grade_section(self.problem, self.objective, self.evaluation)
        if self.reached_target is not None:
            verb = "reaches" if self.reached_target else "falls short of"
            network.verdict = f"It {verb} the target return of {figure(settings.target_return)}."
            graded.good = self.reached_target
        if table:
            remark = "max Q less V*, averaged over reachable states"
            network.facts.append(Fact("Overestimation", figure(self.overestimation, 3), remark))
        if best := self.best_trial:
            network.notes.append(
                f"The weights kept are those of step {best.steps:,}, the best in "
                f"{counted(len(self.trials), 'trial')}. No trial's episode counts in the figures."
            )
        if settings.clip_rewards:
            network.notes.append(
                "Rewards were clipped to ±1 for learning, so the Q-values are of clipped rewards. "
                "The figures are of the true ones."
            )
        subtitle = f"{size}, {counted(training.architecture.size, 'weight')}, seed {settings.seed}"
        policy = policy_section(table) if table else Section()
        return Report(self.title, subtitle, [graded, network, policy, self.history_section()])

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
