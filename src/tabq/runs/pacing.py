"""Keeping long work responsive: progress, Ctrl-C, and calls that are short enough for both."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# Called now and then with the work done, the work planned, and a few words on how it is going.
Progress = Callable[[int, int, str], None]

CALL_SECONDS = 0.05


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` is the work so far, which can be saved and resumed."""

    def __init__(self, run: Any) -> None:
        super().__init__(
            "The work so far is this exception's .run (in a notebook: sys.last_value.run)."
        )
        self.run = run


class Pace:
    """How many steps to take in one call, so that it lasts about CALL_SECONDS."""

    def __init__(self, first: int) -> None:
        self.steps = first

    def adjust(self, steps: int, seconds: float) -> None:
        in_time = int(steps * CALL_SECONDS / max(seconds, 1e-7))
        self.steps = max(1, min(in_time, max(self.steps, 8 * steps)))


class NowAndThen:
    """Does a chore, such as saving, every so many seconds, but for at most 5% of the time."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._due = seconds, time.monotonic() + seconds

    def maybe(self, chore: Callable[[], None]) -> None:
        if (began := time.monotonic()) >= self._due:
            chore()
            self._due = time.monotonic() + max(self._seconds, 20 * (time.monotonic() - began))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold a first Ctrl-C back until the block ends, so that no step is left half done."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    presses = 0

    def count(*_: Any) -> None:
        nonlocal presses
        presses += 1
        if presses > 1:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, count)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
    if presses:
        signal.raise_signal(signal.SIGINT)
