"""Learning tiles or a DQN: graded on a model, or else tried out to keep the best weights."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tabq.compiling import work_clock
from tabq.evaluation.intervals import margin_of_error
from tabq.exact.grading import NEAR_OPTIMAL
from tabq.learning.approximate.online import OnlineTraining, Trial
from tabq.learning.approximate.training import Diverged
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.problem import rollout
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.randomness import derived_seed
from tabq.training.check_schedule import next_check
from tabq.training.driver import Budget, Job
from tabq.training.online_run import OnlineRun
from tabq.training.policy_run import Grading

EARLIEST_STOP = 10_000  # steps; a policy can be right by luck while its values are still far off
FEWEST_EPISODES, MOST_EPISODES = 5, 100
ENOUGH_EPISODES = 50  # to call a problem solved
STANDARD_ERRORS = 4  # by which the mean must clear the target: the best of many trials flatters
FEWEST_STEPS = 1000  # or an eighth of those between trials: short episodes are cheap


class OnlineJob(Job[OnlineRun]):
    def default_cap(self) -> int:
        return self.run.training.default_steps

    def advance(self, budget: Budget) -> None:
        run, training = self.run, self.run.training
        if run.problem.has_model:
            self._due = next_check(run.steps, len(run.problem.states))
        else:
            self._due = next_trial(run.steps, training.trial_every)
        try:
            training.advance(min(self._due, budget.steps), budget.episodes)
        except Diverged as error:
            run.stopped, error.run = "diverged", run
            raise

    def check(self, budget: Budget) -> str | None:
        run = self.run
        if run.steps < self._due:
            return None
        if not run.grader:
            return self._try_policy()
        value = run.grader.value(greedy_policy(run.read_out()))
        run.checks.append(Grading(run.steps, run.episodes, value))
        is_near = run.grader.relative_regret(value) <= NEAR_OPTIMAL
        return "near-optimal" if is_near and run.steps >= EARLIEST_STOP else None

    def finish(self, verdict: str) -> str:
        """The best of many trials flatters its weights, so they get episodes of their own."""
        run = self.run
        if run.grader:
            return "near-optimal" if verdict == "cap" and run.grade.near_optimal else verdict
        if not run.trials or run.trials[-1].steps != run.steps:
            self._try_policy()
        run.estimate = run.played(self.say)
        return verdict

    def standing(self) -> str:
        trials = self.run.trials
        return f"return {trials[-1].episode_return:.4g}" if trials else self.run.regret_so_far()

    def _try_policy(self) -> str | None:
        began = work_clock()
        trial = try_policy(self.run.training, self.say)
        self.run.seconds += work_clock() - began  # trials choose the policy, so they are learning
        return "solved" if trial.solved else None


def next_trial(steps: int, first_gap: int) -> int:
    """The first 32 are evenly spaced, and then there are 16 each time that the steps double."""
    gap = first_gap << (steps // (32 * first_gap)).bit_length()
    return (steps // gap + 1) * gap


def try_policy(training: OnlineTraining, say: Callable[[str], None]) -> Trial:
    """Records a trial, and keeps the weights if it is the best so far.

    It plays on past the first few episodes only while the target looks within reach.
    """
    target = training.settings.target_return
    fewest_steps = max(FEWEST_STEPS, training.trial_every // 8)
    training.lend_world()
    returns: list[float] = []
    values: list[float] = []
    steps, solved = 0, False
    while not solved and (len(returns) < MOST_EPISODES or steps < fewest_steps):
        episode_return, value, length = _play(training, len(returns))
        values.append(value)
        returns.append(episode_return)
        steps += length
        say(f"in a trial, episode {len(returns):,}")
        if len(returns) < FEWEST_EPISODES:
            continue
        mean, error = np.mean(returns), np.std(returns, ddof=1) / math.sqrt(len(returns))
        if target is not None and mean >= target:
            solved = len(returns) >= ENOUGH_EPISODES and mean - STANDARD_ERRORS * error >= target
        elif steps >= fewest_steps:
            break
    trial = Trial(training.steps, len(returns), float(np.mean(returns)), bool(solved))
    if target is None and isinstance(training.world, SampledSimulator):
        # Its discount is part of the problem, and its luck can outweigh any change of policy.
        value, margin = float(np.mean(values)), margin_of_error(np.array(values))
        trial = trial._replace(bounds=(value - margin, value + margin))
    training.trials.append(trial)
    if training.best_trial is trial:
        training.keep_as_best()
    return trial


def _play(training: OnlineTraining, index: int) -> tuple[float, float, int]:
    """An episode's return, its discounted return and its length."""
    world, settings = training.world, training.settings
    assert world is not None
    function = training.function_of(training.weights[training.latest])

    def choose(observation: Any, mask: Any) -> int:
        return function.greedy(training.encoded(observation), mask)

    seed = derived_seed(settings.seed, f"trial {training.steps} {index}")
    total, value, time, length = 0.0, 0.0, 0.0, 0
    for step in rollout(world, choose, seed, settings.episode_cap):
        total, value = total + step.reward, value + settings.gamma**time * step.reward
        time, length = time + world.last_duration, length + 1
    return total, value, length
