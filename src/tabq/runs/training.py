"""`tabq.train`: learn, then grade."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tabq.compiling import work_clock
from tabq.deep.settings import NAMES as DEEP_NAMES
from tabq.deep.settings import is_dqn
from tabq.deep.training import Diverged
from tabq.errors import TabqError
from tabq.exact.grading import Grader
from tabq.files import StrPath
from tabq.learning.compiled_loop import CompiledTraining
from tabq.learning.live_loop import LiveTraining, live_task, probed_task
from tabq.learning.recommending import may_circle
from tabq.learning.settings import NAMES, Task, settle
from tabq.learning.training import FOREVER
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.opening import Problem, open_problem, split_options
from tabq.runs.deep_run import DeepRun
from tabq.runs.deep_training import DEFAULT_CAP, finish_deep, new_deep_run
from tabq.runs.estimating import estimate_table
from tabq.runs.pacing import Interrupted, Pace, Progress, uninterrupted
from tabq.runs.result import Outputs, Paths
from tabq.runs.resuming import resumed
from tabq.runs.run import Check, LiveFacts, Run
from tabq.runs.stopping import (
    FEWEST_STEPS,
    Budget,
    budget_for,
    checks_ahead,
    default_cap,
    is_good_enough,
    step_cost,
)

CHECKPOINT_SECONDS = 5.0
NOT_REPEATABLE = (
    "The environment did not repeat itself from the same seed and actions, so the resumed run "
    "began a new episode and may differ from an unbroken one."
)


def train(
    problem: Any = None,
    *,
    steps: int | float | str | None = None,
    episodes: int | float | str | None = None,
    resume: Run | DeepRun | StrPath | None = None,
    out: Paths = None,
    plot: StrPath | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run | DeepRun:
    """Learn a policy for `problem`, and grade it.

    `problem` is a built-in's name, a Gymnasium id or environment, a path, a Grid or an MDP. With
    no budget, learning goes on until the policy is within 0.1% of optimal, or reaches a cap.
    `settings` are the command line's options, such as `algorithm`, `gamma`, `alpha` and `seed`.
    """
    outputs = Outputs(Run, out, plot, [problem])
    options, settings = split_options(settings)
    run = _opened(problem, resume, options, settings)
    if isinstance(run, DeepRun) and outputs.files != outputs.archives:
        _ = run.model  # a .csv needs a table: refuse now, not when the work is done
    if progress and isinstance(run, Run) and "bins" in run.options:
        shape = f"{len(run.states):,} states and {len(run.actions):,} actions"
        print(f"The bins make a table of {shape}.", file=sys.stderr)
    try:
        if isinstance(run, DeepRun):
            budget = budget_for(run.training, steps, episodes, DEFAULT_CAP)
            finish_deep(run, budget, _reporter(run, budget, outputs, progress))
        else:
            budget = budget_for(run.training, steps, episodes, default_cap(run.training))
            finish(run, budget, _reporter(run, budget, outputs, progress))
    except Diverged as error:
        for path in outputs.archives:
            run.save(path)
            error.args = (f"{error} The last good weights are in {path}.",)
        raise
    except KeyboardInterrupt:
        run.stopped = "interrupted"
        for path in outputs.archives:
            run.save(path)
        raise Interrupted(run) from None
    outputs.write(run)
    return run


def _opened(
    problem: Any, resume: Any, options: dict[str, Any], given: dict[str, Any]
) -> Run | DeepRun:
    if resume is not None:
        return resumed(resume, problem, options, given)
    if problem is None:
        raise TabqError("Name a problem to train on, such as FrozenLake-v1 or gridworld.")
    if is_dqn(given.get("algorithm")):
        return new_deep_run(open_problem(problem, **options), options, given)
    for name in sorted((given.keys() & DEEP_NAMES) - set(NAMES)):
        raise TabqError(f"{name} applies only to dqn.")
    return _new_run(open_problem(problem, **options), options, given)


def _new_run(problem: Problem, options: dict[str, Any], given: dict[str, Any]) -> Run:
    """A run that has taken no step."""
    if isinstance(problem, MDP):
        task = Task.of(problem)
        return Run(problem, CompiledTraining(problem, settle(task, given), task), options)
    seed = settle(live_task(problem, RewardRange(0, 0, 0)), given).seed  # checks the rest too
    task = probed_task(problem, seed)
    if cuts := problem.states.intervals:  # spelled out, so that no later run has to measure them
        options = options | {
            "bins": [cut[2] for cut in cuts],
            "ranges": [[*cut[:2]] for cut in cuts],
        }
    training = LiveTraining(problem, task, settle(task, given))
    return Run(LiveFacts.of(problem, problem.states), training, options)


def finish(run: Run, budget: Budget, between_calls: Callable[[], None] = lambda: None) -> None:
    """Learn to the end of the budget, grading on the way."""
    training, grader = run.training, run.grader
    run.stopped, run.estimate = "interrupted", None
    training.advance(training.steps)  # compile now, while Ctrl-C still acts at once
    pace = Pace(1 if grader is None else 1 + 200_000 // step_cost(training) // len(run.actions))
    while (verdict := budget.verdict(training)) is None:
        before, seconds_before = training.steps, run.seconds
        limit = min(before + pace.steps, budget.steps)
        if isinstance(training, CompiledTraining) and grader:
            if _learn_and_check(run, training, grader, budget._replace(steps=limit)):
                verdict = "near-optimal"
                break
        else:
            with uninterrupted():  # a step of a live environment must not be left half done
                began = work_clock()
                training.advance(limit, budget.episodes)
                run.seconds += work_clock() - began
        pace.adjust(training.steps - before, run.seconds - seconds_before)
        between_calls()
    if isinstance(training, LiveTraining) and training.live and isinstance(run.problem, LiveFacts):
        training.lend_env()
        gamma, seed = training.settings.gamma, training.settings.seed
        run.estimate = estimate_table(
            training.live, training.q, training.policy, gamma, seed, training.steps
        )
        if training.replay_failed:
            run.problem = run.problem._replace(notes=(*run.problem.notes, NOT_REPEATABLE))
    elif budget.is_default and run.grade.near_optimal:
        verdict = "near-optimal"
    run.stopped = verdict


def _learn_and_check(run: Run, training: CompiledTraining, grader: Grader, budget: Budget) -> bool:
    """One compiled call, graded at the checks on its way. Returns whether that is good enough."""
    must_repair = may_circle(training.learner)
    pause_from = 0 if must_repair else FEWEST_STEPS if budget.is_default else FOREVER
    checks, limit = checks_ahead(training, budget.steps, pause_from)
    began = work_clock()
    episodes, policies = training.advance_past(checks, limit, budget.episodes)
    run.seconds += work_clock() - began
    if len(policies) == 0:
        return False
    values = grader.values(training.policy[np.newaxis] if must_repair else policies)
    run.checks += map(Check, checks, episodes.tolist(), values)
    is_due = budget.is_default and training.steps == run.checks[-1].steps >= FEWEST_STEPS
    return is_due and is_good_enough(training, grader, values[-1])


def _reporter(
    run: Run | DeepRun, budget: Budget, outputs: Outputs, progress: Progress | None
) -> Callable[[], None]:
    """What happens between calls: progress is shown, and a long run is saved now and then."""
    first_step, first_episode = run.steps, run.episodes
    save_at = time.monotonic() + CHECKPOINT_SECONDS

    def report() -> None:
        nonlocal save_at
        if progress:
            words = f"{run.steps:,} steps"
            if run.grader and run.checks:
                words += f", regret {run.grader.regret(run.checks[-1].value):.3g}"
            elif isinstance(run, DeepRun) and run.trials:
                words += f", return {run.trials[-1].episode_return:.4g}"
            if budget.steps < budget.episodes:
                progress(run.steps - first_step, budget.steps - first_step, words)
            else:
                progress(run.episodes - first_episode, budget.episodes - first_episode, words)
        if (began := time.monotonic()) >= save_at:
            for path in outputs.archives:
                run.save(path)
            save_at = time.monotonic() + max(CHECKPOINT_SECONDS, 20 * (time.monotonic() - began))

    return report
