"""Keeping long work responsive: calls that are short enough for progress and checkpoints."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tabq.compiling import work_clock

# Called now and then with the work done, the work planned, and a few words on how it is going.
Progress = Callable[[int, int, str], None]

# For work that is done on the way, such as building a model, to which no callback is handed.
_watcher: ContextVar[Progress | None] = ContextVar("watcher", default=None)

CALL_SECONDS = 0.05
FIRST_FORECAST = 3.0  # seconds


@contextmanager
def watching(progress: Progress) -> Iterator[None]:
    token = _watcher.set(progress)
    try:
        yield
    finally:
        _watcher.reset(token)


def tell_progress(done: int, planned: int, words: str) -> None:
    if watcher := _watcher.get():
        watcher(done, planned, words)


class Pace:
    """How many steps to take in one call, so that it lasts about CALL_SECONDS."""

    def __init__(self, first: int) -> None:
        self.steps = first

    def adjust(self, steps: int, seconds: float) -> None:
        in_time = int(steps * CALL_SECONDS / max(seconds, 1e-7))
        self.steps = max(1, min(in_time, max(self.steps, 8 * steps)))


def time_left(began: float, share: float) -> str:
    """Of work that `began` by work_clock, and of which this share is done. Blank at first."""
    spent = work_clock() - began  # compiling says nothing about the rest
    if spent < FIRST_FORECAST or not 0 < share < 1:
        return ""
    left = spent * (1 - share) / share
    return f"about {left:.0f} s left" if left < 90 else f"about {left / 60:,.0f} min left"


class NowAndThen:
    """Does a chore, such as saving, every so many seconds, but for at most 5% of the time."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._due = seconds, time.monotonic() + seconds

    def maybe(self, chore: Callable[[], None]) -> None:
        if (began := time.monotonic()) >= self._due:
            chore()
            self._due = time.monotonic() + max(self.seconds, 20 * (time.monotonic() - began))
