"""Which kind of job suits a problem and an algorithm."""

from typing import Any

from tabq.learning.approximate.settings import is_dqn
from tabq.problems.live import LiveEnv
from tabq.problems.problem import Problem
from tabq.training.driver import Job
from tabq.training.history import Trained
from tabq.training.live_job import LiveJob
from tabq.training.model_job import ModelJob
from tabq.training.network_job import NetworkJob
from tabq.training.network_run import DeepRun
from tabq.training.table_run import Run


def new_job(
    problem: Problem, options: dict[str, Any], given: dict[str, Any], by_episodes: bool
) -> Job[Trained]:
    if problem.is_game:
        from tabq.training.games.jobs import new_game_job  # only games need their kernels

        return new_game_job(problem, options, given)
    if is_dqn(given.get("algorithm")):
        return NetworkJob.new(problem, options, given)
    if isinstance(problem, LiveEnv):
        return LiveJob.new(problem, options, given, by_episodes)
    return ModelJob.new(problem.model, options, given, by_episodes)


def job_for(run: Trained) -> Job[Trained]:
    """To go on with a run."""
    if isinstance(run, DeepRun):
        return NetworkJob(run)
    if isinstance(run, Run):
        return ModelJob(run) if run.problem.model else LiveJob(run)
    from tabq.training.games.jobs import game_job

    return game_job(run)
