"""`tabq train`"""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import tabq
from tabq.cli.options import PROBLEM_HELP, AsJson, Replay, given, taking
from tabq.errors import tell
from tabq.files import check_writable
from tabq.interruption import ending_gently
from tabq.settings.commands import TrainSettings


@taking(TrainSettings)
def train(
    problem: Annotated[str | None, typer.Argument(metavar="PROBLEM", help=PROBLEM_HELP)] = None,
    *,
    replay: Replay = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Learn a policy, then grade it."""
    from tabq.cli.console import present, working

    if replay:
        check_writable(replay, (".gif",))
    with ending_gently():
        try:
            with working("Learning") as progress, _rescuing():
                run = tabq.train(problem, progress=progress, **given(options))
        except tabq.Interrupted as interruption:
            run = interruption.run
            tell(f"Interrupted after {run.steps:,} steps. To go on, add: --resume {run.saved_in}")
            if as_json:
                work = {"steps": run.steps, "episodes": run.episodes, "saved": run.saved_in}
                print(json.dumps({"stopped": "interrupted"} | work))
            raise
    present(run, as_json)
    if replay:
        with working("Filming"):
            run.replay(replay)


@contextmanager
def _rescuing() -> Iterator[None]:
    """A run that stops short, and is in no file, is saved in a new one."""
    from tabq.training.driver import say_where
    from tabq.training.history import Trained

    try:
        yield
    except (tabq.Interrupted, Exception) as error:
        run = getattr(error, "run", None)
        if isinstance(run, Trained) and not run.saved_in:
            why = run.stopped if run.stopped in ("interrupted", "diverged") else "finished"
            names = (f"tabq-{why}{f'-{n}' if n > 1 else ''}.npz" for n in itertools.count(1))
            run.save(next(name for name in names if not Path(name).exists()))
            if isinstance(error, Exception):
                say_where(error, run)
        raise
