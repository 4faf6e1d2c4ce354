"""The commands. Heavy imports wait until one runs, so that `--help` is quick."""

import atexit
import gc
import itertools
import json
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

import tabq
from tabq.cli import compare, fit, lab
from tabq.cli import options as shared
from tabq.cli.options import AsJson, Option, Problem, Replay, given, taking
from tabq.errors import TabqError, printable
from tabq.files import check_writable
from tabq.problems.catalogue import BUILT_INS

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    help="Q-learning that you can check. Try: tabq train FrozenLake-v1",
    epilog=f"Built-in problems: {', '.join(BUILT_INS)}.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tabq {tabq.__version__}")
        raise typer.Exit


@app.callback()
def _(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command(epilog=f"Built-in problems: {', '.join(BUILT_INS)}.")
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


@app.command()
@taking(
    shared.GAMMA,
    Option("tolerance", "ERROR", "The error bound to prove. Default: 1e-6."),
    Option("epsilon", "0..1", "Find the best epsilon-greedy policy instead."),
    *shared.PROBLEM,
    shared.OUT,
    shared.PLOT,
)
def solve(problem: Problem, *, as_json: AsJson = False, **options: Any) -> None:
    """Find the exact Q*, V* and policy."""
    from tabq.cli.console import present, working

    with working("Solving"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Floating point")  # the report says it
        solution = tabq.solve(problem, **given(options))
    present(solution, as_json)


@app.command()
@taking(
    shared.GAMMA,
    shared.SEED,
    *shared.PROBLEM,
    shared.OUT._replace(help="Write the table (.csv)."),
    shared.PLOT,
)
def grade(
    problem: Problem,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A Q-table: .npy, .csv or .npz.")],
    *,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Grade a Q-table made elsewhere."""
    from tabq.cli.console import present, working

    with working("Grading"):
        graded = tabq.grade(problem, table, **given(options))
    present(graded, as_json)


@app.command()
@taking(shared.OUT, shared.PLOT, shared.SEED._replace(help="Which episode to film. Default: 0."))
def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run saved with --out FILE.npz.")],
    *,
    replay: Replay = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print, plot, replay or export a saved run."""
    from tabq.cli.console import present, working
    from tabq.runs.result import Outputs

    with working("Reading"):
        result = tabq.load(run)
        Outputs(type(result), options["out"], options["plot"]).write(result)
        if replay:
            result.replay(replay, seed=options["seed"] or 0)
    present(result, as_json)


for _module in (fit, compare, lab):
    _module.register(app)


@app.command()
def problems() -> None:
    """List the built-in problems."""
    for name, built_in in BUILT_INS.items():
        print(f"{name:16}{built_in.summary}")


def _keep(run: Any, out: list[str] | None, why: str) -> str:
    """Where an unfinished run is saved. If no file was named for it, a new one is made."""
    for path in out or ():
        if path.lower().endswith(".npz"):
            return path
    names = (f"tabq-{why}{f'-{n}' if n > 1 else ''}.npz" for n in itertools.count(1))
    path = next(name for name in names if not Path(name).exists())
    run.save(path)
    return path


def main() -> None:
    # A terminal that cannot show an arrow, or a label, gets a question mark.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Importing Numba makes a great many objects, and sifting them would add a tenth to start-up.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        app()
    except TabqError as error:
        print(f"tabq: {printable(error)}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
