"""Which kind of run suits a problem and an algorithm, and which job advances it."""

from typing import Any

from tabq.errors import TabqError
from tabq.learning.approximate.settings import approximate_name
from tabq.problems.live import LiveEnv
from tabq.problems.problem import CAP_IT, Problem
from tabq.settings.learning import NETWORKS
from tabq.settings.networks import FITTED_Q
from tabq.training.driver import Job
from tabq.training.fitted_job import FittedJob
from tabq.training.fitted_run import FittedRun
from tabq.training.history import Trained
from tabq.training.live_job import LiveJob
from tabq.training.model_job import ModelJob
from tabq.training.network_run import DeepRun
from tabq.training.online_job import OnlineJob
from tabq.training.online_run import OnlineRun
from tabq.training.table_run import Run
from tabq.training.tile_run import TileRun

_APPROXIMATE: dict[str, type[OnlineRun | FittedRun]] = {"tiles": TileRun, FITTED_Q: FittedRun}
_APPROXIMATE |= dict.fromkeys(NETWORKS, DeepRun)


def require_world(problem: Problem) -> None:
    """Refuse the problem of a loaded run or a fit, which has only labels."""
    if not (problem.has_model or problem.is_game or isinstance(problem, LiveEnv)):
        problem.world()


def new_run(
    problem: Problem, options: dict[str, Any], given: dict[str, Any], by_episodes: bool = False
) -> Trained:
    require_world(problem)
    if problem.is_game:
        from tabq.training.games.jobs import kind_of_game_run  # only games need their kernels

        kind = kind_of_game_run(problem)
        return kind(training=kind.training_type(problem, given), options=options)
    if name := approximate_name(given.get("algorithm")):
        return _APPROXIMATE[name].new(problem, options, given)
    if problem.no_table:
        raise TabqError(
            f"{problem.no_table} {CAP_IT} To learn a table on the states that come up, use --exact "
            "false. Or use --algorithm fitted-q, which needs no table."
        )
    return Run.new(problem, options, given, by_episodes)


def job_for(run: Trained) -> Job[Trained]:
    if isinstance(run, OnlineRun):
        return OnlineJob(run)
    if isinstance(run, FittedRun):
        return FittedJob(run)
    if isinstance(run, Run):
        return ModelJob(run) if run.problem.has_model else LiveJob(run)
    from tabq.training.games.jobs import game_job

    return game_job(run)
