"""Running a batch of seeds. This is all that a worker does."""

import pickle
import threading
from collections import defaultdict
from concurrent.futures import CancelledError
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.comparison.curves import GAP_STEPS, Curves
from tabq.comparison.plan import Combination
from tabq.compiling import starting_up, work_clock
from tabq.exact.grading import NEAR_OPTIMAL, Grader
from tabq.learning.approximate.settings import is_approximate
from tabq.learning.tabular.choices import LearnerSettings
from tabq.learning.tabular.compiled_loop import CompiledTraining
from tabq.learning.tabular.defaults import settle
from tabq.learning.task import Task
from tabq.problems.gym_ids import close_later, closing_envs
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.progress import Pace
from tabq.training.driver import drive
from tabq.training.games.base import GameRun
from tabq.training.history import Trained
from tabq.training.kinds import job_for, new_run
from tabq.training.model_job import ModelJob
from tabq.training.policy_run import PolicyRun
from tabq.training.table_run import Run

Rows = NDArray[Any]  # a record for each run

# What is kept of each run but a game's. A figure that does not apply is NaN.
ROW = np.dtype(
    [
        *((name, float) for name in ("value", "optimal_value", "regret", "gap", "relative_regret")),
        ("exact", bool),
        *((name, float) for name in ("low", "high", "regret_high", "episode_return")),
        *((name, float) for name in ("random_value", "best_fixed_value", "best_episode_return")),
        ("learning_return", float),  # the mean over the training episodes
        ("steps_to_near_optimal", float),  # the first check that was; inf if none was
        ("steps", np.int64),
        ("episodes", np.int64),
        ("seconds", float),
    ]
)


class SeedBatch(NamedTuple):
    combination: int
    seeds: list[int]


class Finished(NamedTuple):
    batch: SeedBatch
    rows: dict[int, tuple[object, ...]]  # by seed
    errors: dict[int, str]
    curves: Curves
    seconds: float  # without compiling and solving


class Worker:
    """Holds the plan, and each problem's solution, from one batch to the next."""

    def __init__(self, combinations: list[Combination], problems: list[Problem | bytes]) -> None:
        """A live environment comes frozen, so that no run inherits what another did to it."""
        self.combinations, self.problems = combinations, problems
        self.cancelled = threading.Event()
        self._grader = cache(Grader)
        self._prepared: dict[str, tuple[Task, LearnerSettings, Grader]] = {}
        self._paces = defaultdict[str, Pace](lambda: Pace(0))
        self._preparing = threading.Lock()

    def run(self, batch: SeedBatch) -> Finished:
        combination, began = self.combinations[batch.combination], work_clock()
        rows, errors, curves = {}, {}, Curves()
        for seed in batch.seeds:
            try:
                with closing_envs():
                    rows[seed] = self.row(combination, seed, curves)
            except CancelledError:
                raise
            except Exception as error:  # one run's failure must not cost the others
                errors[seed] = f"{type(error).__name__}: {error}".removeprefix("TabqError: ")[:500]
        return Finished(batch, rows, errors, curves, work_clock() - began)

    def row(self, combination: Combination, seed: int, curves: Curves) -> tuple[object, ...]:
        return _measure(self.trained(combination, seed), curves)

    def trained(self, combination: Combination, seed: int) -> Trained:
        if isinstance(run := self._new_run(combination, seed), PolicyRun):
            run.searches = False  # no row has a place for what that would find
        job = job_for(run)
        budget = job.budget(*map(combination.budget.get, ("steps", "episodes")))
        pace = self._paces[combination.key] if isinstance(job, ModelJob) else None
        drive(job, budget, self._stop_if_cancelled, pace)
        return job.run

    def _new_run(self, combination: Combination, seed: int) -> Trained:
        problem: Any = self.problems[combination.problem]
        given = combination.given | {"seed": seed}
        if isinstance(problem, bytes):
            close_later((problem := pickle.loads(problem)).env)
        if combination.reopen:
            problem = combination.reopened(seed)
        elif isinstance(problem, MDP) and not is_approximate(given.get("algorithm")):
            task, settings, grader = self._prepare(combination, problem)
            seeded = settings.changed(seed=seed)
            seeded.rule, seeded.explorer = settings.rule, settings.explorer  # slow to look up
            run = Run.around(problem, CompiledTraining(problem, seeded, task), {})
            run.grader = grader
            return run
        return new_run(problem, {}, given, "episodes" in combination.budget)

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

    def _stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError


@lru_cache(maxsize=2)
def worker_from(packed: bytes) -> Worker:
    """`packed` makes it, and comes from tabq's own client. No file is ever unpickled."""
    worker: Worker = pickle.loads(packed)()
    return worker


def _measure(run: Trained, curves: Curves) -> tuple[object, ...]:
    if isinstance(run, GameRun):
        curves.add(run.paths())
        return tuple(np.nan if (it := getattr(run, n)) is None else it for n in run.row.names)
    assert isinstance(run, PolicyRun)
    grader, curve = run.grader, run.curve
    grade = grader.grade_policy(run.policy) if grader else run.grade
    paths, arrival = [curve.returns, curve.lengths], None
    if grader:
        steps = [check.steps for check in run.checks] + [run.steps]
        values = [check.value for check in run.checks] + [grade.value]
        regrets = zip(steps, map(grader.relative_regret, values), strict=True)
        arrival = next((at for at, regret in regrets if regret <= NEAR_OPTIMAL), np.inf)
        if grade.gap is not None:
            # A run keeps its last policy from one check to the next, and after it has stopped.
            gaps = np.fmin(np.array([*map(grader.gap, values)]), 1)
            paths.append(np.append(np.nan, gaps)[np.searchsorted(steps, GAP_STEPS, side="right")])
    curves.add(paths, run.steps)
    own = {
        "learning_return": curve.returns @ curve.sizes / run.episodes if run.episodes else None,
        "steps_to_near_optimal": arrival,
        "steps": run.steps,
        "episodes": run.episodes,
        "seconds": run.seconds,
    }
    figures = (own[name] if name in own else getattr(grade, name) for name in ROW.names or ())
    return tuple(np.nan if figure is None else figure for figure in figures)
