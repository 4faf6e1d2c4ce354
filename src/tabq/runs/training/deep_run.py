"""A DQN's run: its network, its grade and, on a problem with a model, its table."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import work_clock
from tabq.deep import checkpoint
from tabq.deep.defaults import settings_for
from tabq.deep.encoders import Encoder, model_encoder, saved_encoder
from tabq.deep.settings import DeepSettings, settle
from tabq.deep.training import DeepTraining, Diverged, Trial
from tabq.deep.trials import next_trial, try_policy
from tabq.errors import TabqError
from tabq.exact.grading import NEAR_OPTIMAL
from tabq.learning.policy import greedy_policy
from tabq.problems.horizon import timed
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.spaces import MISFIT
from tabq.runs.archive import Archive, plain
from tabq.runs.estimating import estimate
from tabq.runs.result import masked_choice
from tabq.runs.training.base import Check, TrainingRun
from tabq.runs.training.check_schedule import next_check
from tabq.runs.training.driver import Budget

FEWEST_STEPS = 10_000  # a policy can be right by luck while its values are still far off
NOT_REPEATABLE = (
    "The environment does not repeat itself from the same seed and actions, so this run cannot "
    "be repeated exactly."
)
READ_OUT_NUMBERS = 4_000_000  # held at once while the network is read out as a table


@dataclass(eq=False, repr=False)
class DeepRun(TrainingRun):
    """What `tabq.train` returns for dqn and rainbow. Only with a model is there a `q`."""

    kind: ClassVar = "dqn"

    training: DeepTraining

    @classmethod
    def new(
        cls,
        problem: Problem,
        options: dict[str, Any],
        given: dict[str, Any],
        by_episodes: bool = False,
    ) -> Self:
        if "state" in options:
            raise TabqError("state applies to a table: a network takes the observation itself.")
        settings, encoder = settings_for(problem, options, given)
        run = cls(problem.kept(with_states=False), _training(problem, encoder, settings), options)
        run.attach(problem)
        return run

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

    def act(
        self, state: Any, mask: ArrayLike | None = None, *, steps_left: int | None = None
    ) -> Hashable:
        """The recommended action for a raw observation, among those that a `mask` allows."""
        if self.problem.model:
            return super().act(state, mask, steps_left=steps_left)
        q = self.q_values(timed(self.problem, state, steps_left))
        return self.actions[masked_choice(q, int(q.argmax()), mask)]

    @property
    def model(self) -> MDP:
        if not self.problem.model:
            raise TabqError(
                f"{self.problem.name} has no model, so its network cannot be read out as a table. "
                "Save the run as .npz, and ask it with run.q_values(observation)."
            )
        model: MDP = self.problem.model
        return model

    @property
    def states(self) -> Sequence[Hashable]:
        return self.model.states

    @property
    def allowed(self) -> Bools:
        return self.model.allowed

    def read_out(self) -> Floats:
        """The network's value for every state and action; -inf where one is not allowed."""
        training, states = self.training, range(self.model.n_states)
        count = max(1, READ_OUT_NUMBERS // training.architecture.numbers_per_input)
        chunks = (states[first : first + count] for first in states[::count])
        encoded = (np.stack([*map(training.encoder.encode, chunk)]) for chunk in chunks)
        q = np.concatenate([training.q_values(chunk) for chunk in encoded])
        return np.where(self.allowed, q, -np.inf)

    @cached_property
    def q(self) -> Floats:
        return self.read_out()

    @cached_property
    def policy(self) -> Ints:
        """The index of each state's recommended action; -1 where there is none."""
        return greedy_policy(self.q)

    @property
    def overestimation(self) -> float | None:
        """The mean of max Q - V* over reachable states: above 0, the network promises too much."""
        if self.grader is None:
            return None
        values = self.grader.best.values
        compared = self.model.reachable & np.isfinite(values)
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
        facts, best = super().summary(), self.best_trial
        more = {
            "overestimation": self.overestimation,
            "updates": self.training.updates,
            "kept_steps": best.steps if best else self.steps,
        }
        return facts | dict(plain(more))

    @cached_property
    def known(self) -> Bools:
        """A network has a value for every state, visited or not."""
        return np.ones(len(self.states), dtype=bool)

    def fall_back_on(self, given: Any) -> None:
        raise TabqError("fallback applies to a table: a network has an action for every state.")

    def default_cap(self) -> int:
        return self.training.recipe.steps

    def advance(self, budget: Budget) -> None:
        if self.problem.model:
            self._due = next_check(self.steps, len(self.states))
        else:
            self._due = next_trial(self.steps, self.training.recipe.trial_every)
        try:
            self.training.advance(min(self._due, budget.steps), budget.episodes)
        except Diverged as error:
            self.training.roll_back()
            self.stopped, error.run = "diverged", self
            raise

    def check(self, budget: Budget) -> str | None:
        if self.steps < self._due:
            return None
        if not self.grader:
            return self._try_policy()
        value = self.grader.value(greedy_policy(self.read_out()))
        self.checks.append(Check(self.steps, self.episodes, value))
        is_near = self.grader.relative_regret(value) <= NEAR_OPTIMAL
        return "near-optimal" if is_near and self.steps >= FEWEST_STEPS else None

    def _try_policy(self) -> str | None:
        began = work_clock()
        trial = try_policy(self.training, self.say)
        self.seconds += work_clock() - began  # trials choose the policy, so they count as learning
        return "solved" if trial.solved else None

    def finish(self, verdict: str) -> str:
        """The best of many trials flatters its weights, so they get episodes of their own."""
        if self.grader:
            return super().finish(verdict)
        training, settings = self.training, self.training.settings
        if not self.trials or self.trials[-1].steps != self.steps:
            self._try_policy()
        network, live = training.network(), cast(Any, training.world)

        def choose(observation: Any, mask: Any) -> int:
            return training.greedy(network, training.encoded(observation), mask)

        self.estimate = estimate(live, choose, settings.gamma, settings.seed, self.steps, self.say)
        if training.replay_failed and NOT_REPEATABLE not in self.notes:
            self.notes.append(NOT_REPEATABLE)
        return verdict

    def standing(self) -> str:
        return f"return {self.trials[-1].episode_return:.4g}" if self.trials else super().standing()

    def attach(self, problem: Problem) -> None:
        self.training.world = problem.world()

    def suits(self, problem: Any) -> bool:
        return super().suits(problem) and bool(
            problem.model or self.training.encoder.suits(problem)
        )

    def to_archive(self) -> Archive:
        header, arrays = checkpoint.pack(self.training)
        return self.archive_with(header | {"encoder": self.training.encoder.spec}, arrays)

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        """This needs no PyTorch."""
        (_, header, arrays), settings = archive, settle(given)
        if problem.model:
            encoder = model_encoder(problem.model, settings.observe)
        else:
            encoder = saved_encoder(header["encoder"])
        training = _training(problem, encoder, settings)
        checkpoint.restore(training, header, arrays)
        return cls(problem, training, **cls.progress_in(header))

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


def _training(problem: Problem, encoder: Encoder, settings: DeepSettings) -> DeepTraining:
    n_states = len(problem.states) if problem.model else None
    return DeepTraining(encoder, len(problem.actions), settings, n_states)
