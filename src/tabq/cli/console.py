"""What a command prints while it works, and when it is done."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING, Any, NamedTuple

from tabq.interruption import interruptible

if TYPE_CHECKING:
    from tabq.progress import Progress as ProgressCallback
    from tabq.results.result import Result

LOG_SECONDS = 10  # between progress lines, when stderr is not a terminal


@contextmanager
def working(doing: str) -> Iterator["ProgressCallback"]:
    """Show progress on stderr, where anything that an environment prints goes too."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    from tabq.progress import watching

    console = Console(stderr=True)
    columns = (
        TextColumn(doing),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    bar = Progress(*columns, console=console, transient=True)
    task = bar.add_task("", total=None)
    log_at = time.monotonic() + LOG_SECONDS

    def progress(done: int, planned: int, words: str) -> None:
        nonlocal log_at
        bar.update(task, completed=done, total=planned, description=words)
        if not console.is_terminal and time.monotonic() > log_at:
            log_at += LOG_SECONDS
            print(f"{doing}: {words}", file=sys.stderr)

    with (
        interruptible(),
        bar if console.is_terminal else nullcontext(),
        redirect_stdout(sys.stderr),
        _compile_notice(),
        watching(progress),
    ):
        yield progress


class Printer(NamedTuple):
    details: bool = False
    as_json: bool = False

    def show(self, result: "Result") -> None:
        if self.as_json:
            print(json.dumps(result.summary(), allow_nan=False))
        else:
            from tabq.reports.terminal import show

            show(result.report().in_full() if self.details else result.report())


def _compile_notice() -> Any:
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, _: Any) -> None:
            if not self.said:
                self.said = True
                print("Compiling for this machine. It happens only on first use.", file=sys.stderr)

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Notice())
