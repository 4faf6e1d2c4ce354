"""`tabq.Experiment`: learning that you can step through, steer by hand and change on the way."""

import copy
from typing import Any, NamedTuple, Unpack

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError, one_of, whole_number
from tabq.learning.tabular.checkpoints import arrays_in, filled
from tabq.learning.tabular.choices import applicable, own_settings
from tabq.learning.tabular.compiled_loop import CompiledTraining
from tabq.learning.tabular.defaults import settle, unaided
from tabq.learning.tabular.experience import empty_experience
from tabq.learning.tabular.learner import NONE, Update, act_once
from tabq.learning.tabular.loop import FOREVER, new_learner
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.task import Task
from tabq.learning.transition import Step
from tabq.problems.mdp import MDP
from tabq.problems.sources import open_model, split_options
from tabq.settings.commands import ExperimentSettings
from tabq.settings.declaration import documented


class LearnedStep(NamedTuple):
    """What happened in one step, and what was learned from it."""

    step: Step
    update: Update
    explored: bool | None  # None when the action was chosen by hand, or by a restart


class Experiment:
    """Takes the arguments of `tabq.train`, with exploring starts and replay off by default.

    With the same settings, and no changes, it learns the very same table.
    """

    @documented(ExperimentSettings)
    def __init__(self, problem: Any, **settings: Unpack[ExperimentSettings]) -> None:
        options, self._given = split_options(settings)
        self.training = _new_training(open_model(problem, **options), self._given)

    @property
    def problem(self) -> MDP:
        return self.training.mdp

    @property
    def q(self) -> Floats:
        """Shape (states, actions), with -inf for each action that is not allowed."""
        return self.training.q

    @property
    def policy(self) -> Ints:
        return self.training.policy

    @property
    def steps(self) -> int:
        return self.training.steps

    @property
    def episodes(self) -> int:
        return self.training.episodes

    def run(self, steps: Any = None, episodes: Any = None) -> None:
        """Learn for this many more steps or episodes, whichever ends first."""
        if steps is None and episodes is None:
            raise TabqError("Say how long to run for: give steps, episodes or both.")
        last_step = FOREVER if steps is None else self.steps + whole_number("steps", steps)
        last_episode = (
            FOREVER if episodes is None else self.episodes + whole_number("episodes", episodes)
        )
        while self.steps < last_step and self.episodes < last_episode:
            # In short calls, so that Ctrl-C is heard.
            self.training.advance(min(last_step, self.steps + 100_000), last_episode)

    def step(self, action: int | str | None = None) -> LearnedStep:
        """Take one step. Name an `action`, or give its index, to choose it for the learner."""
        training = self.training
        if isinstance(action, str):
            names = [str(name) for name in self.problem.actions]
            action = names.index(one_of("action", action, names))
        if action is not None or training.is_restarting:
            return LearnedStep(*training.step(action), explored=None)
        # SARSA's update chooses the action after this one, so ask about this one first.
        learner = training.learner
        learner.status["next_action"] = kernel_for(learner, act_once)(learner, training.state)
        explored = bool(learner.status["explored"])
        return LearnedStep(*training.step(), explored)

    def change(self, problem: Any = None, **settings: Any) -> None:
        """Go on with other settings, or on another problem with the same states and actions.

        The table and the visit counts are kept. A new seed starts new streams of randomness.
        """
        options, settings = split_options(settings)
        if "q_init" in settings:
            raise TabqError("q_init applies only at the start. Begin a new experiment instead.")
        mdp = open_model(self.problem if problem is None else problem, **options)
        if mdp.allowed.shape != self.problem.allowed.shape:
            raise TabqError(
                f"The table has shape {self.problem.allowed.shape}, and {mdp.name} needs "
                f"{mdp.allowed.shape}. Begin a new experiment instead."
            )
        given = applicable(self._given | settings, own_settings(self._given)) | settings
        changed = _new_training(mdp, given)
        before, after = self.training.settings, changed.settings
        if before.restarts != after.restarts or (after.is_helped and mdp is not self.problem):
            raise TabqError("With exploring starts or replay, that needs a new experiment.")
        is_timed = mdp.has_durations or self.problem.has_durations
        if is_timed and (mdp is not self.problem or before.gamma != after.gamma):
            raise TabqError("Where steps have durations, that change needs a new experiment.")
        changed.restore(_carried_over(self.training, changed))
        self.training, self._given = changed, given

    def copy(self) -> "Experiment":
        """An independent copy, which goes on from the same step."""
        twin = copy.copy(self)
        twin.training = _copy_of(self.training)
        return twin

    def __repr__(self) -> str:
        return f"<Experiment on {self.problem.name}: {self.steps:,} steps>"


def _new_training(mdp: MDP, given: dict[str, Any]) -> CompiledTraining:
    task = Task.of(mdp)
    training = CompiledTraining(mdp, settle(task, unaided(given)), task)
    # A later change may call for what was seen so far, as one to Dyna-Q does.
    is_timed = task.is_timed(training.settings.gamma)
    experience = empty_experience(mdp.allowed.shape, task.n_outcomes, is_timed)
    training.learner = training.learner._replace(experience=experience)
    return training


def _copy_of(training: CompiledTraining) -> CompiledTraining:
    twin, arrays = copy.copy(training), training.arrays()
    twin.learner = filled(training.learner, "learner", arrays)
    twin.record = filled(training.record, "record", arrays)
    twin.rng = training.rng.copy()
    return twin


def _carried_over(old: CompiledTraining, new: CompiledTraining) -> dict[str, Any]:
    """The arrays for `new`: those of `old`, wherever they still mean the same."""
    before, after = old.settings, new.settings
    same_rule = (before.algorithm, before.n_steps) == (after.algorithm, after.n_steps)
    past = _copy_of(old)
    state, committed = past.record.current["state"], past.learner.status["next_action"]
    if state != NONE and not new.mdp.reachable[state]:
        past.learner.abandon_episode()
        past.record.abandon()
    elif not same_rule or (committed != NONE and not new.allowed[state, committed]):
        past.learner.abandon_episode()

    fresh = ["learner.explorer", "learner.allowed"]
    fresh += [] if same_rule else ["learner.rule"]
    fresh += [] if before.seed == after.seed else ["learner.rng", "world.rng"]
    kept = {name: a for name, a in past.arrays().items() if not name.startswith(tuple(fresh))}
    if not same_rule:  # its memory starts from the table so far
        kept |= arrays_in(new_learner(new.task, after, old.learner.q)[0].rule, "learner.rule")
    if new.mdp is not old.mdp:
        # The old outcomes stay in memory, and the new problem may add all of its own.
        seen = old.learner.experience.outcomes[: old.learner.experience.used[0]]
        kept["learner.experience.outcomes"] = np.concatenate(
            [seen, new.learner.experience.outcomes]
        )
    return new.arrays() | kept
