"""What an error in a student's code says, and how far the code had got."""

from collections.abc import Iterator
from pathlib import Path
from types import TracebackType


def error_words(error: BaseException) -> str:
    """The error, and the last line of the student's own code that it passed through."""
    own = list(_own_steps(error))
    lines = [step.tb_lineno for step in own if step.tb_frame.f_globals is own[0].tb_frame.f_globals]
    return f"{type(error).__name__}: {error}"[:300] + (f" (line {lines[-1]})" if lines else "")


def progress_of(error: BaseException) -> int:
    """How far a failed call got: a slip in the code is likelier than a table that did not fit."""
    return next((step.tb_lasti for step in _own_steps(error)), -1)


def _own_steps(error: BaseException) -> Iterator[TracebackType]:
    step = error.__traceback__
    while step is not None:
        if Path(step.tb_frame.f_code.co_filename).parent != Path(__file__).parent:
            yield step
        step = step.tb_next
