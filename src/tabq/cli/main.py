"""The program. Each command puts off its heavy imports until it runs, so that `--help` is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

import tabq
from tabq.cli.commands import check, compare, fit, grade, lab, log, show, solve, sweep, train, tune
from tabq.cli.help import GroupedCommand
from tabq.cli.play import play
from tabq.errors import TabqError, printable
from tabq.problems.catalogue import BUILT_INS, GAMES

BAD_INPUT, INTERRUPTED = 2, 130
EPILOG = f"Built-in problems: {', '.join([*BUILT_INS, *GAMES])}."

app = typer.Typer(
    help="Q-learning that you can check. Try: tabq train FrozenLake-v1",
    epilog=EPILOG,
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


app.command(cls=GroupedCommand, epilog=EPILOG)(train)
for _command in (solve, grade, tune, sweep, check, show, fit, log, compare, play, lab):
    app.command(cls=GroupedCommand)(_command)


@app.command()
def problems() -> None:
    """List the built-in problems."""
    for name, summary in ({name: it.summary for name, it in BUILT_INS.items()} | GAMES).items():
        print(f"{name:19}{summary}")


def _skip_last_collection() -> None:
    if "ale_py" not in sys.modules:  # the emulator prints a page about any that is not freed
        gc.freeze()


def main() -> None:
    # A terminal that cannot show a character gets its code instead.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing Numba makes a great many objects, and sifting them would add a tenth to start-up.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    run_command(sys.argv[1:])


def run_command(arguments: list[str]) -> None:
    """It ends in SystemExit, with the command's status."""
    try:
        app(arguments)
    except TabqError as error:
        print("tabq:", "\n".join(map(printable, error.args)), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except MemoryError as error:
        notes = " ".join([str(error), *getattr(error, "__notes__", ())])
        print(f"tabq: There is not enough memory. {printable(notes)}".strip(), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
