"""Learning a table on a problem with a model: at compiled speed, and graded exactly on the way."""

import math

import numpy as np

from tabq.compiling import starting_up
from tabq.exact.grading import NEAR_OPTIMAL, Grader
from tabq.learning.tabular.compiled_loop import CompiledTraining
from tabq.learning.tabular.policy import may_circle
from tabq.training.check_schedule import checks_ahead
from tabq.training.diagnosis import reached_own_aim, table_faults
from tabq.training.driver import Budget, Job
from tabq.training.policy_run import Grading
from tabq.training.table_run import Run

FEWEST_STEPS = 1_000_000  # a policy can be right by luck while its table is still far off
LEAST_CAP, LARGEST_CAP = 150_000_000, 2_000_000_000
# With restarts, Q-learning is sure to get there. So while it is further from optimal than this, it
# may run on to so many times the usual cap.
CLOSE, OVERTIME = 0.01, 10


class ModelJob(Job[Run]):
    def __init__(self, run: Run) -> None:
        assert isinstance(run.training, CompiledTraining)
        super().__init__(run)
        self.training, self.quick_updates = run.training, 200_000 // len(run.actions)

    @property
    def _is_greedy(self) -> bool:
        return not (self.run.has_fallback or may_circle(self.training.learner))

    def default_cap(self) -> int:
        settings = self.training.settings
        may_run_on = settings.restarts and settings.algorithm == "q-learning"
        return min(OVERTIME * self._usual_cap(), LARGEST_CAP) if may_run_on else self._usual_cap()

    def _usual_cap(self) -> int:
        steps = min(max(2000 * self.training.learner.q.size, LEAST_CAP), LARGEST_CAP)
        return steps // self.training.step_cost

    def prepare(self) -> int:
        with starting_up():  # solving is no part of learning's time
            _ = self.run.grader
        return super().prepare()

    def advance(self, budget: Budget) -> None:
        """The compiled loop notes the greedy policy at each check, and stops only where it must."""
        pause_from = FEWEST_STEPS if budget.is_default else math.inf
        pause_from = pause_from if self._is_greedy else 0
        self._due, limit = checks_ahead(
            self.run.steps, len(self.run.problem.states), budget.steps, pause_from
        )
        self._seen = self.training.advance_past(self._due, limit, budget.episodes)

    def check(self, budget: Budget) -> str | None:
        (episodes, policies), grader = self._seen, self.run.grader
        if grader is None or len(policies) == 0:
            return None
        if not self._is_greedy:
            policies = self.run.current_policy()[np.newaxis]
        self.run.checks += map(Grading, self._due, episodes.tolist(), grader.values(policies))
        if not (budget.is_default and self.run.steps == self.run.checks[-1].steps >= FEWEST_STEPS):
            return None
        if self._is_good_enough(grader):
            return "near-optimal"
        if self._cannot_be_told(grader):
            return "unresolved"
        usual_end = budget.steps - self.default_cap() + self._usual_cap()
        if self.run.steps < usual_end:
            return "noisy" if self._stays_noisy(grader, usual_end) else None
        return None if grader.relative_regret(self.run.checks[-1].value) > CLOSE else "cap"

    def finish(self, verdict: str) -> str:
        is_done = verdict == "cap" and not self.run.table_faults and self.run.grade.near_optimal
        return "near-optimal" if is_done else verdict

    def standing(self) -> str:
        return self.run.regret_so_far()

    def _is_good_enough(self, grader: Grader) -> bool:
        regret = grader.relative_regret(self.run.checks[-1].value)
        if grader.best.value == -math.inf:
            return True
        if regret <= NEAR_OPTIMAL:
            return not self.run.table_faults
        policy = self.run.current_policy()
        return grader.epsilon > 0 and reached_own_aim(grader, grader.exploring_value(policy))

    def _stays_noisy(self, grader: Grader, end: int) -> bool:
        """Whether every action is right, and the values would still be off after `end` steps.

        Once every pair has been tried, errors fall as one over the root of the steps. What they
        all share does not count: that is a single draw, which may yet pass close to 0.
        """
        if not grader.relative_regret(self.run.checks[-1].value) <= NEAR_OPTIMAL:
            return False
        mdp, policy, aim = grader.mdp, self.run.current_policy(), grader.aim.q
        is_untried = (mdp.allowed & (self.training.visits == 0))[mdp.reachable].any()
        if is_untried or table_faults(grader, aim, policy):
            return False
        compared, by_then = mdp.reachable[:, np.newaxis] & np.isfinite(aim), aim.copy()
        errors = (self.training.q[compared] - aim[compared]) * math.sqrt(self.run.steps / end)
        by_then[compared] += errors - (errors.min() + errors.max()) / 2
        return bool(table_faults(grader, by_then, policy))

    def _cannot_be_told(self, grader: Grader) -> bool:
        """Whether rounding hides this policy's regret, and would hide even the best one's."""
        values = (self.run.checks[-1].value, grader.best.value)
        is_hidden = all(math.isfinite(v) and math.isnan(grader.relative_regret(v)) for v in values)
        return is_hidden and (self.run.steps >= LEAST_CAP or not self.run.table_faults)
