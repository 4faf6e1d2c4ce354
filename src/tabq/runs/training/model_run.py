"""A table's run on a problem with a model: learned at compiled speed, and graded exactly."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tabq.arrays import Ints
from tabq.compiling import starting_up
from tabq.exact.grading import NEAR_OPTIMAL, Grader
from tabq.learning.compiled_loop import CompiledTraining
from tabq.learning.defaults import settle
from tabq.learning.policy import may_circle
from tabq.learning.task import Task
from tabq.problems.problem import Problem
from tabq.runs.archive import Archive
from tabq.runs.training.base import Check
from tabq.runs.training.check_schedule import checks_ahead
from tabq.runs.training.diagnosis import reached_own_aim, table_faults
from tabq.runs.training.driver import Budget
from tabq.runs.training.table_run import Run

FEWEST_STEPS = 1_000_000  # a policy can be right by luck while its table is still far off
LEAST_CAP, LARGEST_CAP = 150_000_000, 2_000_000_000
# With restarts, Q-learning is sure to get there. So while it is further from optimal than this, it
# may run on to so many times the usual cap.
CLOSE, OVERTIME = 0.01, 10


@dataclass(eq=False, repr=False)
class ModelRun(Run):
    training: CompiledTraining

    @classmethod
    def new(
        cls,
        problem: Problem,
        options: dict[str, Any],
        given: dict[str, Any],
        by_episodes: bool = False,
    ) -> Self:
        task = Task.of(problem.model)
        training = CompiledTraining(problem.model, settle(task, given, by_episodes), task)
        return cls.around(problem, training, options)

    @classmethod
    def blank_training(
        cls, problem: Problem, header: dict[str, Any], given: Any
    ) -> CompiledTraining:
        task = Task.of(problem.model)
        return CompiledTraining(problem.model, settle(task, given), task)

    @classmethod
    def from_archive(cls, archive: Archive, problem: Problem, given: dict[str, Any]) -> Self:
        run = super().from_archive(archive, problem, given)
        if run._fallback.function_name:  # the saved policy holds all that the function said
            saved = archive.arrays["policy"].tolist()
            said = {s: problem.actions[a] for s, a in zip(problem.states, saved, strict=True)}
            run._fallback = run._fallback._replace(given=said.get)
        return run

    def current_policy(self) -> Ints:
        policy, model = self.training.policy, self.problem.model
        if self.fallback is not None:
            for row in np.flatnonzero(model.reachable & ~self.visits.any(axis=1)).tolist():
                policy[row] = self.fallback_choice(self.states[row], row, model.allowed[row])
        return policy

    def choice(self, state: Any, mask: Any) -> int:
        row = self.state_index(state)
        is_settled = mask is None and self.policy[row] >= 0
        return int(self.policy[row]) if is_settled else super().choice(self.states[row], mask)

    @property
    def _is_greedy(self) -> bool:
        return self.fallback is None and not may_circle(self.training.learner)

    def default_cap(self) -> int:
        settings = self.training.settings
        may_run_on = settings.restarts and settings.algorithm == "q-learning"
        return min(OVERTIME * self._usual_cap(), LARGEST_CAP) if may_run_on else self._usual_cap()

    def _usual_cap(self) -> int:
        steps = min(max(2000 * self.training.learner.q.size, LEAST_CAP), LARGEST_CAP)
        return steps // self.training.step_cost

    def prepare(self) -> int:
        with starting_up():  # solving is no part of learning's time
            _ = self.grader
        self.training.compile()
        return 1 + 200_000 // self.training.step_cost // len(self.actions)

    def advance(self, budget: Budget) -> None:
        """The compiled loop notes the greedy policy at each check, and stops only where it must."""
        pause_from = FEWEST_STEPS if budget.is_default else math.inf
        pause_from = pause_from if self._is_greedy else 0
        self._due, limit = checks_ahead(self.steps, len(self.states), budget.steps, pause_from)
        self._seen = self.training.advance_past(self._due, limit, budget.episodes)

    def check(self, budget: Budget) -> str | None:
        (episodes, policies), grader = self._seen, self.grader
        if grader is None or len(policies) == 0:
            return None
        if not self._is_greedy:
            policies = self.current_policy()[np.newaxis]
        self.checks += map(Check, self._due, episodes.tolist(), grader.values(policies))
        is_due = budget.is_default and self.steps == self.checks[-1].steps >= FEWEST_STEPS
        if is_due and self._is_good_enough(grader):
            return "near-optimal"
        if is_due and self._cannot_be_told(grader):
            return "unresolved"
        is_overtime = budget.steps - self.steps <= self.default_cap() - self._usual_cap()
        is_far = is_due and grader.relative_regret(self.checks[-1].value) > CLOSE
        return "cap" if is_due and is_overtime and not is_far else None

    def finish(self, verdict: str) -> str:
        return verdict if verdict == "cap" and self.table_faults() else super().finish(verdict)

    def table_faults(self) -> list[str]:
        """Only restarts can be expected to get the whole table right."""
        if not (self.grader and self.training.settings.restarts):
            return []
        return table_faults(self.grader, self.training.q, self.current_policy())

    @property
    def warnings(self) -> list[str]:
        if self.stopped == "cap" and self.grade.near_optimal and (faults := self.table_faults()):
            return [
                f"The policy is near-optimal from the start, but {' and '.join(faults)}. "
                "If the whole table matters, train for longer with --steps."
            ]
        return super().warnings

    def _is_good_enough(self, grader: Grader) -> bool:
        regret = grader.relative_regret(self.checks[-1].value)
        if grader.best.value == -math.inf:
            return True
        if regret <= NEAR_OPTIMAL:
            return not self.table_faults()
        policy = self.current_policy()
        return grader.epsilon > 0 and reached_own_aim(grader, grader.exploring_value(policy))

    def _cannot_be_told(self, grader: Grader) -> bool:
        """Whether rounding hides this policy's regret, and would hide even the best one's."""
        values = (self.checks[-1].value, grader.best.value)
        is_hidden = all(math.isfinite(v) and math.isnan(grader.relative_regret(v)) for v in values)
        return is_hidden and (self.steps >= LEAST_CAP or not self.table_faults())
