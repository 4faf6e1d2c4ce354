"""A table's run: its table, its policy and its grade."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from tabq.arrays import Bools, Ints, require_table
from tabq.errors import TabqError
from tabq.evaluation.policy import Chances, surely
from tabq.evaluation.q_table import QTable
from tabq.evaluation.regret_bound import with_bound
from tabq.files import StrPath
from tabq.learning.tabular.choices import chosen
from tabq.learning.tabular.compiled_loop import CompiledTraining
from tabq.learning.tabular.defaults import settle
from tabq.learning.tabular.live_loop import LiveTraining
from tabq.learning.tabular.live_task import live_task, probed_task
from tabq.learning.tabular.loop import Training
from tabq.learning.tabular.own_code import Own, unsaved_memory
from tabq.learning.task import Task
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.problem import Problem
from tabq.problems.spaces import States, layout_of
from tabq.reports.report import Section, counted
from tabq.reports.runs import additions, method_notes, on_slow_code
from tabq.results.archive import Archive
from tabq.results.modules.embedding import Source
from tabq.results.modules.runtime import Part, first_of
from tabq.results.modules.writing import (
    Deployed,
    labelling,
    of_policy,
    of_table,
    ranked,
    within_allowed,
)
from tabq.results.outputs import is_module
from tabq.settings.learning import HELPS
from tabq.training.diagnosis import diagnose, diagnose_live, reached_own_aim, table_faults
from tabq.training.fallback import Fallback
from tabq.training.policy_run import PolicyRun, if_live


@dataclass(eq=False, repr=False, kw_only=True)
class Run(PolicyRun):
    """What `tabq.train` returns."""

    training: Training
    setting_notes: list[str] = field(default_factory=list)  # where one changed another's default
    followed: Ints | None = None  # as in its QTable
    _fallback: Fallback | None = None

    @classmethod
    def new(
        cls, problem: Problem, options: dict[str, Any], given: dict[str, Any], by_episodes: bool
    ) -> Self:
        if isinstance(problem, MDP):
            settings = settle(task := Task.of(problem), given, by_episodes)
            return cls.around(problem, CompiledTraining(problem, settings, task), options)
        assert isinstance(problem, LiveEnv)
        states = problem.states  # a space that no table could hold is refused before any step
        task = probed_task(problem, chosen(given).seed)
        if cuts := states.intervals:  # spelled out, so that no later run has to measure them
            bins, ranges = [cut[2] for cut in cuts], [[*cut[:2]] for cut in cuts]
            options = options | {"bins": bins, "ranges": ranges}
        training = LiveTraining(problem, states, task, settle(task, given, by_episodes))
        return cls.around(problem, training, options)

    @classmethod
    def around(cls, problem: Problem, training: Training, options: dict[str, Any]) -> Self:
        """A run that has taken no step."""
        run = cls(problem=problem.kept(), training=training, options=options, live=if_live(problem))
        run.notes, run.setting_notes = on_slow_code(training.why_slow), [*training.settings.notes]
        return run

    @cached_property
    def q_table(self) -> QTable:
        visits, policy = self.training.visits, self.current_policy()
        return QTable(self.problem, self.training.q, policy, visits > 0, visits, self.followed)

    def current_policy(self) -> Ints:
        """With a model, it has the fallback's likeliest action in the unknown states."""
        policy, problem = self.training.policy, self.problem
        if problem.has_model and self._fallback:
            for row in np.flatnonzero(self._unknown).tolist():
                chances = self._fallback.policy.ask(problem.states[row], problem.allowed[row])
                policy[row] = max(chances, key=chances.__getitem__, default=policy[row])
        return policy

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        """Where neither the table nor the fallback has an action, the starting values decide."""
        if (best := self.table.best(state, allowed)) is not None:
            return surely(best)
        row = self.problem.find_state(state)
        if allowed is None and row is not None and self.problem.has_model:
            allowed = self.problem.allowed[row]
        elif allowed is None:
            allowed = self.allowed_in(state, row is None and not self.training.allowed.all())
        if not allowed.any():
            return {}
        if self._fallback and (chances := self._fallback.policy.ask(state, allowed)):
            return chances
        options = np.flatnonzero(allowed)
        start = 0 if row is None else self.training.learner.q[row, options].argmax()
        return surely(int(options[start]))

    def deployed(self) -> Deployed:
        if self.problem.has_model:
            return super().deployed()
        parts = [of_table(self.table), *self._deployed_fallback()]
        if not self._starts_level:
            q = self.training.learner.q[: len(self.states)]
            parts.append(ranked(self.problem, q, np.ones(q.shape, bool), q.argmax(axis=1)))
        words = f"In a state that it does not know, it takes {self._in_unknown}."
        whole = Deployed([*parts, first_of(range(len(self.actions)))], words)
        return within_allowed(self.live, not self.training.allowed.all(), whole, at=1)

    def require_writable(self, path: StrPath) -> None:
        super().require_writable(path)
        if is_module(path) and not self.problem.has_model:
            Source("parts", [labelling(self.problem), *self._deployed_fallback()])

    def _deployed_fallback(self) -> list[Part]:
        return [of_policy(self._fallback.policy)] if self._fallback else []

    @property
    def has_fallback(self) -> bool:
        return self._fallback is not None

    @property
    def fallback(self) -> Any:
        """What `act` does in an unknown state: a policy in any form, or None for the first allowed
        action. Setting it grades the run afresh."""
        return self._fallback and self._fallback.given

    @fallback.setter
    def fallback(self, given: Any) -> None:
        before = self._fallback
        self.fall_back_on(given)
        lost = before.policy.name if before and before.given is None else None
        is_restored = self._fallback and self._fallback.policy.name == lost
        if self.problem.has_model or not is_restored:  # a saved live run cannot be graded again
            for name in ("q_table", "_exact"):
                vars(self).pop(name, None)
            self.estimate_afresh()

    def fall_back_on(self, given: Any) -> None:
        self._fallback = None if given is None else Fallback.of(given, self.live or self.problem)

    def estimate_afresh(self, say: Callable[[str], None] = lambda _: None) -> None:
        self.estimate = None
        if self.live and isinstance(self.training, LiveTraining):
            played = self.played(say, keeps_trails=self.training.task.is_counted)
            if played.trails:  # a state that has no row is -1 there, and so is counted last
                size = len(self.states) + 1
                steps = np.bincount(played.trails[0]["state"] % size, minlength=size)
                self.followed = self.table.followed = steps
            say("bounding the regret")
            self.estimate = with_bound(played, self.problem, self.training)

    @property
    def table_faults(self) -> list[str]:
        """Only restarts can be expected to get the whole table right."""
        if not (self.grader and self.training.settings.restarts):
            return []
        return table_faults(self.grader, self.training.q, self.current_policy())

    @property
    def warnings(self) -> list[str]:
        if isinstance(self.training, LiveTraining):
            return [*self.evaluation.warnings, *diagnose_live(self.training, self.evaluation)]
        is_cut_short = self.stopped in ("cap", "noisy") and self.grade.near_optimal
        if is_cut_short and (faults := self.table_faults):
            return [
                f"The policy is near-optimal from the start, but {' and '.join(faults)}. "
                "If the whole table matters, train for longer with --steps."
            ]
        return diagnose(self.training, self.grader, self.grade)

    def summary(self) -> dict[str, Any]:
        notes = [*self.setting_notes, *self.notes, *self._on_unknown()]
        return self.summarised(self.evaluation, *notes, **self.history())

    @property
    def method(self) -> str:
        settings = self.training.settings
        if more := additions(settings.as_dict()):
            return f"{settings.title} with {more}"
        return "Textbook Q-learning" if settings.algorithm == "q-learning" else settings.title

    def graded_section(self) -> Section:
        graded, exploring = super().graded_section(), self.grade.epsilon_greedy_value
        if self.grader and not graded.good and reached_own_aim(self.grader, exploring):
            graded.good = True
            graded.verdict += (
                " It is within 0.1% of the best epsilon-greedy policy, which is its aim."
            )
        if self.followed is None or self.followed[np.r_[self._unknown, True]].any():
            graded.notes += self._on_unknown()  # unless the evaluation is known to have met none
        return graded

    def method_notes(self) -> list[str]:
        return [*method_notes(self.training), *self.setting_notes, *self._on_unknown()]

    @property
    def _unknown(self) -> Bools:
        reachable = self.problem.reachable if isinstance(self.problem, MDP) else True
        return np.asarray(~self.training.visits.any(axis=1) & reachable)

    def _on_unknown(self) -> list[str]:
        """What `act` does there, if there can be any."""
        count = int(self._unknown.sum())
        if not (count or self.problem.is_growing):
            return []
        which = "any state" if self.problem.is_growing else counted(count, "state")
        advice = "" if self._fallback else " --fallback changes that."
        return [
            f"In {which} that the run never visited, the policy takes {self._in_unknown}.{advice}"
        ]

    @property
    def _starts_level(self) -> bool:
        start = self.training.settings.q_init
        return start != "random" and not isinstance(start, Own)

    @property
    def _in_unknown(self) -> str:
        words = (
            "the first allowed action" if self._starts_level else "the action that q_init favours"
        )
        return f"{self._fallback.words}, or else {words}" if self._fallback else words

    def to_archive(self) -> Archive:
        training, unknown = self.training, self._unknown if self.problem.has_model else None
        # `q` and `policy` are for readers that have only NumPy.
        arrays = training.arrays() | {"q": training.q, "policy": self.current_policy()}
        arrays |= {} if self.followed is None else {"followed": self.followed}
        header = {
            "rewards": training.task.rewards,
            "counted": training.task.is_counted,
            "setting_notes": self.setting_notes,
            "fallback": self._fallback and self._fallback.packed(unknown),
        }
        return self.archive_with("train", header, arrays)

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        _, header, arrays = archive
        training: Training
        if isinstance(problem, MDP):
            training = CompiledTraining(problem, settle(task := Task.of(problem), given), task)
        else:
            require_table(len(problem.states), len(problem.actions))
            task = live_task(problem, header["rewards"] and RewardRange(*header["rewards"]))
            task = task._replace(helps=HELPS, is_counted=bool(header["counted"]))
            training = LiveTraining(None, problem.states, task, settle(task, given))
        training.restore(arrays)
        fallback = header["fallback"] and Fallback.unpacked(header["fallback"], problem)
        run = cls(problem=problem, training=training, _fallback=fallback, **cls.history_in(header))
        run.setting_notes = list(map(str, header.get("setting_notes", ())))
        if "followed" in arrays:
            run.followed = arrays["followed"].astype(np.int64).reshape(len(problem.states) + 1)
        return run

    def continued(self, given: dict[str, Any]) -> Self:
        kept = self.training.settings.as_dict()
        parts = {name: given.get(name) or kept[name] for name in ("algorithm", "exploration")}
        self.refuse_changes({name: getattr(chosen(parts), name) for name in parts})
        asked = settle(self.training.task, kept | given)
        self.refuse_changes(dict.fromkeys(HELPS, False) | asked.as_dict())
        for name in asked.absent:
            raise TabqError(
                f"This run was trained with code of your own, {kept[name]}, which a file cannot "
                f"hold. Resume it in Python, and pass that again as {name}=."
            )
        twin = self.from_archive(self.to_archive(), self.problem, asked.as_dict())
        for name in unsaved_memory(twin.training.learner):
            raise TabqError(f"Only arrays are saved, so a rule that keeps {name} cannot resume.")
        edited = (
            it for name, it in asked.as_dict().items() if isinstance(it, Own) and it != kept[name]
        )
        twin.notes += [f"{it} was edited after step {self.steps:,}." for it in edited]
        twin._fallback, twin.followed = self._fallback, None
        return twin

    def attach(self, problem: Any) -> bool:
        if not isinstance(self.training, LiveTraining):
            return True
        layout = self.training.states.layout
        if layout and problem.is_growing and not problem.state_function:
            # The saved table has a row for the whole of a space that would now be left to grow.
            vars(problem)["states"] = States(layout_of(problem.env.observation_space))
        if problem.states.layout != layout:
            return False
        if problem.is_growing:
            problem.states.take_over(self.problem.states)
            self.problem, self.training.states = problem.kept(), problem.states
        self.live = self.training.live = problem
        return True
