"""`tabq.train`: learn, then grade."""

from typing import Any, Unpack, cast

from tabq.errors import TabqError, tell
from tabq.problems.gym_ids import closing_envs, with_seeded_map
from tabq.problems.sources import open_problem_or_game, split_options
from tabq.progress import Progress
from tabq.results.outputs import Outputs
from tabq.settings.commands import TrainSettings
from tabq.settings.declaration import documented
from tabq.settings.networks import FITTED_Q
from tabq.training.choosing import why_no_table, why_sampled
from tabq.training.driver import drive_and_save
from tabq.training.fitted_run import FittedRun
from tabq.training.kinds import job_for, new_run
from tabq.training.network_run import DeepRun
from tabq.training.resuming import resumed
from tabq.training.table_run import Run
from tabq.training.tile_run import TileRun


@closing_envs()
@documented(TrainSettings)
def train(
    problem: Any = None, *, progress: Progress | None = None, **settings: Unpack[TrainSettings]
) -> Run | DeepRun | TileRun | FittedRun:
    """Learn a policy for `problem`, and grade it.

    `problem` is a built-in's name, a Gymnasium id or environment, a path, a Simulator, a Grid, an
    MDP or a Game. With no budget, learning goes on until the policy is near-optimal, or reaches a
    cap.
    """
    options, given = split_options(settings)
    steps, episodes, resume, fallback, baseline, out, plot = (
        given.pop(name, None)
        for name in ("steps", "episodes", "resume", "fallback", "baseline", "out", "plot")
    )
    if given.pop("subject_to", None):
        raise TabqError(
            "train cannot keep to a limit. With a model, solve finds the best policy within it. "
            "Without one, charge for the measure in the reward, train, and then check the limit "
            "with grade --subject-to."
        )
    outputs = Outputs(Run.suffixes, out, plot, [problem, baseline], own=resume)
    if resume is not None:
        run = resumed(resume, problem, options, given)
    elif problem is None:
        raise TabqError("Name a problem to train on, such as FrozenLake-v1 or gridworld.")
    else:
        options = with_seeded_map(problem, options, given.get("seed", 0))
        opened = open_problem_or_game(problem, why_sampled(given.get("algorithm")), **options)
        if why := fallback is None and why_no_table(opened, options, given):
            given["algorithm"] = FITTED_Q
            tell(choice := f"{why} So no table can serve, and the algorithm is {FITTED_Q}.")
        run = new_run(opened, options, given, by_episodes=episodes is not None)
        run.notes += [choice] if why else []
    if baseline is not None:
        run.hold_against(baseline)
    if fallback is not None:
        run.fall_back_on(fallback)
    for path in outputs.files:
        run.require_writable(path)
    if progress and "bins" in run.options:
        shape = f"{len(run.problem.states):,} states and {len(run.actions):,} actions"
        tell(f"The bins make a table of {shape}.")
    job = job_for(run)
    drive_and_save(job, job.budget(steps, episodes), outputs, progress)
    return cast(Run | DeepRun | TileRun | FittedRun, run)
