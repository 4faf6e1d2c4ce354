"""Running a batch of seeds. This is all that a worker does."""

import pickle
import threading
import time
from concurrent.futures import CancelledError
from functools import cache
from typing import Any, NamedTuple, cast

import numpy as np

from tabq.compiling import starting_up, work_clock
from tabq.exact.grading import NEAR_OPTIMAL, Grader
from tabq.learning.choices import LearnerSettings
from tabq.learning.compiled_loop import CompiledTraining
from tabq.learning.defaults import settle
from tabq.learning.task import Task
from tabq.problems.gym_ids import closing_envs
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.runs.comparison.curves import Curves
from tabq.runs.comparison.plan import Combination
from tabq.runs.games.base import GameRun
from tabq.runs.training.base import TrainingRun
from tabq.runs.training.driver import budget_for, drive
from tabq.runs.training.kinds import kind_of_run
from tabq.runs.training.model_run import ModelRun
from tabq.runs.training.train import train

# What is kept of each run. A figure that does not apply is NaN.
ROW = np.dtype(
    [
        *((name, float) for name in ("value", "optimal_value", "regret", "relative_regret")),
        ("exact", bool),
        *((name, float) for name in ("low", "high", "regret_high", "episode_return")),
        *((name, float) for name in ("random_value", "best_fixed_value", "best_episode_return")),
        ("learning_return", float),  # the mean over the training episodes
        ("steps_to_near_optimal", float),  # the first check within 0.1%; inf if none was
        ("steps", np.int64),
        ("episodes", np.int64),
        ("seconds", float),
    ]
)


def row_for(problem: Problem | bytes) -> Any:
    is_game = isinstance(problem, Problem) and problem.is_game
    return kind_of_run(cast(Problem, problem), None).row if is_game else ROW


class Batch(NamedTuple):
    combination: int
    seeds: list[int]


class Finished(NamedTuple):
    batch: Batch
    rows: Any  # a ROW for each seed
    errors: dict[int, str]  # by seed
    curves: Curves
    seconds: float
    start_up: float = 0.0  # further seconds, spent compiling and solving


class Worker:
    """Holds the plan, and each problem's solution, from one batch to the next."""

    def __init__(self, combinations: list[Combination], problems: list[Problem | bytes]) -> None:
        """A live environment comes frozen, so that no run inherits what another did to it."""
        self.combinations, self.problems = combinations, problems
        self.cancelled = threading.Event()
        self._grader = cache(Grader)
        self._prepared: dict[str, tuple[Task, LearnerSettings, Grader]] = {}
        self._preparing = threading.Lock()

    def run(self, batch: Batch) -> Finished:
        began, began_work = time.perf_counter(), work_clock()
        combination, errors, curves = self.combinations[batch.combination], {}, Curves()
        rows = np.zeros(len(batch.seeds), row_for(self.problems[combination.problem]))
        for index, seed in enumerate(batch.seeds):
            try:
                rows[index] = _measure(self._train(combination, seed), curves)
            except CancelledError:
                raise
            except Exception as error:  # one run's failure must not cost the others
                errors[seed] = f"{type(error).__name__}: {error}".removeprefix("TabqError: ")[:500]
        seconds = work_clock() - began_work
        return Finished(batch, rows, errors, curves, seconds, time.perf_counter() - began - seconds)

    def _train(self, combination: Combination, seed: int) -> TrainingRun:
        problem = self.problems[combination.problem]
        given: dict[str, Any] = combination.given | combination.budget | {"seed": seed}
        if combination.reopen:
            return train(**combination.reopen, **given, progress=self._stop_if_cancelled)
        if isinstance(problem, bytes):
            with closing_envs() as made:
                live = pickle.loads(problem)
                made.append(live.env)
                return train(live, **given)
        if problem.is_game:
            return train(problem, **given, progress=self._stop_if_cancelled)
        if combination.is_deep:
            return train(problem, **given)
        task, settings, grader = self._prepare(combination, problem.model)
        training = CompiledTraining(problem.model, settings.changed(seed=seed), task)
        run = ModelRun.around(problem, training, {})
        run.grader = grader
        budget = budget_for(run, given.get("steps"), given.get("episodes"))
        drive(run, budget, self._stop_if_cancelled)
        return run

    def _prepare(self, combination: Combination, mdp: MDP) -> tuple[Task, LearnerSettings, Grader]:
        """What all the seeds of a combination share."""
        with starting_up(), self._preparing:
            if combination.key not in self._prepared:
                task = Task.of(mdp)
                settings = settle(task, combination.given, "episodes" in combination.budget)
                grader = self._grader(mdp, settings.gamma, settings.aimed_epsilon)
                grader.grade_policy(grader.best.policy)  # works out the baselines, once
                self._prepared[combination.key] = task, settings, grader
        return self._prepared[combination.key]

    def _stop_if_cancelled(self, *_: Any) -> None:
        if self.cancelled.is_set():
            raise CancelledError


def _measure(run: TrainingRun | GameRun, curves: Curves) -> tuple[Any, ...]:
    if isinstance(run, GameRun):
        curves.add_paths(run.paths())
        return tuple(np.nan if (it := getattr(run, n)) is None else it for n in run.row.names)
    grade, curve = run.grader.grade_policy(run.policy) if run.grader else run.grade, run.curve
    steps: list[int] = []
    regrets: list[float] = []
    if run.grader:
        steps = [check.steps for check in run.checks] + [run.steps]
        values = [check.value for check in run.checks] + [grade.value]
        regrets = list(map(run.grader.relative_regret, values))
    curves.add(curve, steps, regrets)
    arrivals = (at for at, regret in zip(steps, regrets, strict=True) if regret <= NEAR_OPTIMAL)
    own = {
        "learning_return": curve.returns @ curve.sizes / run.episodes if run.episodes else None,
        "steps_to_near_optimal": next(arrivals, np.inf) if run.grader else None,
        "steps": run.steps,
        "episodes": run.episodes,
        "seconds": run.seconds,
    }
    figures = (own[name] if name in own else getattr(grade, name) for name in ROW.names or ())
    return tuple(np.nan if figure is None else figure for figure in figures)
