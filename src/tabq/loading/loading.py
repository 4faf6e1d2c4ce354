"""Opening a saved result of any kind."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tabq.errors import TabqError, reading
from tabq.files import StrPath
from tabq.learning.tabular.own_code import unpack_settings
from tabq.loading.migrations import migrated
from tabq.problems.growing import GrowingStates
from tabq.problems.packing import unpack_problem
from tabq.problems.steps_left import keeping_steps_left
from tabq.results.archive import Archive, read_archive
from tabq.results.result import Result
from tabq.results.sides import MinimaxSolution
from tabq.results.solving import unpack_solution
from tabq.results.tuned import Tuned
from tabq.training.fitted_run import FittedRun
from tabq.training.network_run import DeepRun
from tabq.training.table_run import Run
from tabq.training.tile_run import TileRun


def load(path: StrPath, *, state: Callable[[Any], object] | None = None) -> Any:
    """Read what `save` or `--out` wrote to an `.npz` file. Nothing in the file is ever run.

    A file cannot hold a function, so a run that was trained with `state` needs it again to act.
    """
    archive = read_archive(Path(path).expanduser())
    with reading(path):
        result = _result_in(migrated(archive))
    if state is not None:
        if not (isinstance(result, Run) and "state" in result.options):
            raise TabqError(f"{path} was not trained with state=.")
        assert isinstance(result.states, GrowingStates)
        result.options["state"] = state
        result.states.function = keeping_steps_left(state) if result.problem.horizon else state
    return result


def _result_in(archive: Archive) -> Result:
    """Logs and games bring libraries and kernels of their own, which wait until they are needed."""
    runs: dict[str, type[Run | DeepRun | TileRun | FittedRun]] = {
        "train": Run,
        "dqn": DeepRun,
        "tiles": TileRun,
        "fitted-q": FittedRun,
    }
    if kind := runs.get(archive.kind):
        problem = unpack_problem(archive.header, archive.arrays)
        return kind.from_archive(archive, problem, unpack_settings(archive.header["settings"]))
    if archive.kind == "fit":
        from tabq.offline.fit_file import unpack_fit

        return unpack_fit(archive)
    if archive.kind in ("repeated", "self_play"):
        from tabq.training.games.repeated_run import RepeatedRun
        from tabq.training.games.self_play_run import SelfPlayRun

        return (RepeatedRun if archive.kind == "repeated" else SelfPlayRun).from_archive(archive)
    if archive.kind == "tune":
        return Tuned.from_archive(archive)
    unpack = {"solve": unpack_solution, "minimax": MinimaxSolution.from_archive}[archive.kind]
    return unpack(archive)
