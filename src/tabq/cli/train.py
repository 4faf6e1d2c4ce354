"""`tabq train`"""

import itertools
import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import tabq
from tabq.cli import options as shared
from tabq.cli.options import AsJson, Option, Replay, given, taking
from tabq.errors import printable
from tabq.files import check_writable


@taking(
    *shared.LEARNING,
    *shared.BUDGET,
    shared.SEED,
    *shared.PROBLEM,
    Option("resume", "RUN.npz", "Go on from a saved run. A budget counts further steps."),
    shared.OUT,
    shared.PLOT,
)
def train(
    problem: Annotated[
        str | None, typer.Argument(metavar="PROBLEM", help=shared.PROBLEM_HELP)
    ] = None,
    *,
    replay: Replay = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Learn a policy, then grade it."""
    from tabq.cli.console import present, working

    if replay:
        check_writable(replay, (".gif",))
    try:
        with working("Learning") as progress:
            run = tabq.train(problem, progress=progress, **given(options))
    except tabq.Interrupted as interruption:
        run = interruption.run
        saved = _keep(run, options["out"], "interrupted")
        message = f"Interrupted after {run.steps:,} steps. To go on, add: --resume {saved}"
        print(printable(message), file=sys.stderr)
        if as_json:
            work = {"steps": run.steps, "episodes": run.episodes, "saved": saved}
            print(json.dumps({"stopped": "interrupted"} | work))
        raise
    except tabq.Diverged as error:
        if (saved := _keep(error.run, options["out"], "diverged")) not in (options["out"] or ()):
            error.args = (f"{error} The last good weights are in {saved}.",)
        raise
    present(run, as_json)
    if replay:
        with working("Filming"):
            run.replay(replay)


def _keep(run: Any, out: list[str] | None, why: str) -> str:
    """Where an unfinished run is saved. If no file was named for it, a new one is made."""
    for path in out or ():
        if path.lower().endswith(".npz"):
            return path
    names = (f"tabq-{why}{f'-{n}' if n > 1 else ''}.npz" for n in itertools.count(1))
    path = next(name for name in names if not Path(name).exists())
    run.save(path)
    return path
