"""Each command passes its options to the Python call of the same name, and prints the result."""

import itertools
import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

import tabq
from tabq.cli.console import Printer, working
from tabq.cli.options import PROBLEM_HELP, AsJson, Problem, Replay, SavedRun, taking
from tabq.errors import printable, tell
from tabq.files import check_writable
from tabq.interruption import ending_gently
from tabq.settings import commands as settings

FAILED = 1
_TABLES_HELP = "Q-tables, or a decision rule as FILE.py:NAME."
_RULE_HELP = "A function from a state and some parameters to an action."
_LOG_HELP = "Rows of state, action and reward; arrays; or a Minari dataset. Several make one log."
_GRID_HELP = "A built-in grid, a map file, FrozenLake or CliffWalking."


@taking(settings.TrainSettings)
def train(
    problem: Annotated[str | None, Argument(metavar="PROBLEM", help=PROBLEM_HELP)] = None,
    *,
    replay: Replay = None,
    printer: Printer,
    **options: Any,
) -> None:
    """Learn a policy, then grade it."""
    if replay:
        check_writable(replay, (".gif",))
    with ending_gently():
        try:
            with working("Learning") as progress, _rescuing():
                run = tabq.train(problem, progress=progress, **options)
        except tabq.Interrupted as interruption:
            run = interruption.run
            tell(f"Interrupted after {run.steps:,} steps. To go on, add: --resume {run.saved_in}")
            if printer.as_json:
                work = {"steps": run.steps, "episodes": run.episodes, "saved": run.saved_in}
                print(json.dumps({"stopped": "interrupted"} | work))
            raise
    printer.show(run)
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


@taking(settings.SolveSettings)
def solve(problem: Problem, *, printer: Printer, **options: Any) -> None:
    """Find the exact Q*, V* and policy."""
    with working("Solving"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Floating point")  # the report says it
        solution = tabq.solve(problem, **options)
    printer.show(solution)


@taking(settings.GradesSettings)
def grade(
    problem: Problem,
    tables: Annotated[list[str], Argument(metavar="TABLE...", help=_TABLES_HELP)],
    *,
    printer: Printer,
    **options: Any,
) -> None:
    """Grade a Q-table made elsewhere, or several, or a decision rule."""
    if len(tables) == 1:
        options.pop("timeout", None)
        with working("Grading"):
            graded = tabq.grade(problem, tables[0], **options)
        printer.show(graded)
        return
    from tabq.checking.check import grade_files

    with working("Grading") as progress:
        grades = grade_files(problem, tables, progress=progress, **options)
    printer.show(grades)
    if any(file["error"] for file in grades.files):
        raise Exit(FAILED)


@taking(settings.TuneSettings)
def tune(
    problem: Problem,
    rule: Annotated[str, Argument(metavar="FILE.py:NAME", help=_RULE_HELP)],
    *,
    printer: Printer,
    **options: Any,
) -> None:
    """Find the best parameters for a decision rule of your own.

    Give the values to try for each: --param level=10..18 --param cap=3,5,7
    """
    with working("Tuning"):
        tuned = tabq.tune(problem, rule, **options)
    printer.show(tuned)


@taking(settings.CheckSettings)
def check(
    files: Annotated[list[str], Argument(metavar="FILE.py...", help="Or notebooks.")],
    *,
    printer: Printer,
    **options: Any,
) -> None:
    """Name the mistakes in hand-written Q-learning. This runs the files' code."""
    with working("Checking") as progress:
        result = tabq.check(*files, progress=progress, **options)
    printer.show(result)
    if not result.passed:
        raise Exit(FAILED)


@taking(settings.ShowSettings)
def show(run: SavedRun, *, replay: Replay = None, printer: Printer, **options: Any) -> None:
    """Print, plot, replay or export a saved run."""
    from tabq.results.outputs import Outputs

    with working("Reading"):
        result = tabq.load(run)
        out, plot = options.get("out"), options.get("plot")
        Outputs(result.suffixes, out, plot, csv_kind=result.csv_kind, own=run).write(result)
        if replay:
            result.replay(replay, seed=options.get("seed", 0))
    printer.show(result)


@taking(settings.FitSettings)
def fit(
    logs: Annotated[list[str], Argument(metavar="LOG...", help=_LOG_HELP)],
    *,
    printer: Printer,
    **options: Any,
) -> None:
    """Learn a policy from logged steps."""
    with working("Fitting"):
        result = tabq.fit(*logs, **options)
    printer.show(result)


@taking(settings.LogSettings)
def log(
    problem: Problem,
    *,
    out: Annotated[str, Option(metavar="FILE.csv", help="Where to write the log.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Follow a policy, and write a log of its steps."""
    from tabq.reports.report import counted

    with working("Logging"):
        written = tabq.write_log(problem, out, **options)
    work = f"{counted(written.steps, 'step')} in {counted(written.episodes, 'episode')}"
    print(json.dumps(written._asdict()) if as_json else printable(f"Wrote {work} to {out}."))


@taking(settings.CompareSettings, sweeps=True)
def compare(problem: Problem, *, printer: Printer, **options: Any) -> None:
    """Run many seeds and settings, side by side.

    Repeat any setting to try each of its values: --algorithm q-learning --algorithm sarsa
    """
    _present_runs(tabq.compare, "Comparing", problem, printer, options)


@taking(settings.SweepSettings, sweeps=True)
def sweep(problem: Problem, *, printer: Printer, **options: Any) -> None:
    """What if: answer a problem for each value of a parameter.

    Repeat one or two, with your own estimate first: --env-arg penalty=4 --env-arg penalty=9
    """
    _present_runs(tabq.sweep, "Sweeping", problem, printer, options)


def _present_runs(
    verb: Callable[..., Any], doing: str, problem: str, printer: Printer, options: dict[str, Any]
) -> None:
    with ending_gently():
        try:
            with working(doing) as progress:
                runs = verb(problem, progress=progress, **options)
        except tabq.Interrupted as interruption:
            done = int(interruption.run.results.done.sum())
            if "out" in options:
                tell(f"Interrupted after {done:,} runs. The same command goes on from there.")
            else:
                tell(f"Interrupted after {done:,} runs. With --out FILE.csv they would be kept.")
                if done:
                    printer.show(interruption.run)
            raise
    printer.show(runs)


@taking(settings.LabSettings, without=settings.NOT_IN_THE_LAB)
def lab(
    problem: Annotated[str, Argument(metavar="PROBLEM", help=_GRID_HELP)] = "gridworld",
    *,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the address.")] = False,
    **options: Any,
) -> None:
    """Watch every update in the browser.

    Unless told otherwise, it learns epsilon-greedily, with alpha 0.1, epsilon 0.1 and Q at 0.
    """
    tabq.lab(problem, browser=not no_browser, block=True, **options)
