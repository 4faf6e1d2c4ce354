"""Fitted Q-learning: a trial after each stage, until one more stage no longer pays."""

from dataclasses import replace

import numpy as np

from tabq.compiling import work_clock
from tabq.evaluation.evaluation import trial_values
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Policy
from tabq.learning.approximate.fitted.training import DOUBLINGS, ROUNDS
from tabq.randomness import derived_seed
from tabq.reports.report import figure, own_terms
from tabq.training.driver import Budget, Job
from tabq.training.fitted_run import FittedRun

WORTH_A_STAGE = 0.002  # of the value: the least gain that is
MOST_STAGES = 8


class FittedJob(Job[FittedRun]):
    is_steady = False  # a step of the first stage takes many times as long as one of the last

    def __init__(self, run: FittedRun) -> None:
        super().__init__(run)
        self._first_stage = self._judged = run.training.stages

    def default_cap(self) -> int:
        return MOST_STAGES * self.run.training.most_stage_steps

    def prepare(self) -> int:
        quick = super().prepare()
        if not self.run.training.rounds and self._is_untried:  # its last trial was interrupted
            self._try_policy()
        return quick

    def advance(self, budget: Budget) -> None:
        self.run.training.advance(budget.steps, budget.episodes)

    def check(self, budget: Budget) -> str | None:
        training = self.run.training
        if training.stages == self._judged:
            return None
        self._judged = training.stages
        value, gain = self._try_policy()
        # While the stages still grow, a policy that is no better is no sign that the best is near.
        if training.stages > DOUBLINGS and gain <= WORTH_A_STAGE * abs(value):
            return "no-gain"
        return "cap" if training.stages >= self._first_stage + MOST_STAGES else None

    def finish(self, verdict: str) -> str:
        """The best of several trials flatters its policy, so that gets episodes of its own."""
        if self._is_untried:
            self._try_policy()
        self.run.estimate = self.run.played(self.say)
        assert self.run.live
        self.run.notes += [it for it in self.run.live.cautions if it not in self.run.notes]
        return verdict

    def standing(self) -> str:
        training, (sign, noun) = self.run.training, own_terms(self.run.problem)
        words = f"stage {training.stages + 1}, round {training.rounds + 1} of {ROUNDS}"
        best = training.best_trial
        return f"{words}, best {noun} {figure(sign * best.value, 4)}" if best else words

    @property
    def _is_untried(self) -> bool:
        tried_at = self.run.trials[-1].steps if self.run.trials else 0
        return "latest" in self.run.training.functions and self.run.steps > tried_at

    def _try_policy(self) -> tuple[float, float]:
        """The latest policy's value, and its lead over the best so far."""
        run, training, began = self.run, self.run.training, work_clock()
        policies = [self._policy(name) for name in ("latest", "best") if name in training.functions]
        seed = derived_seed(training.settings.seed, "trial")
        value, to_beat, *_ = *trial_values(policies, training.settings.gamma, seed), -np.inf
        training.note_trial(value, to_beat)
        run.seconds += work_clock() - began  # trials choose the policy, so they are learning
        return value, value - to_beat

    def _policy(self, name: str) -> Policy:
        candidate = replace(self.run)
        candidate.q_function = self.run.training.functions[name]
        assert candidate.live
        return policy_of(candidate.live, candidate)
