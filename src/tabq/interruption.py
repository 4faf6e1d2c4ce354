"""Ctrl-C and other signals: stopping between steps, so that the work so far can be kept."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

# What a job scheduler or a closing terminal sends. Windows has no SIGHUP.
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `run` is the work so far, which can be saved and resumed."""

    def __init__(self, run: Any) -> None:
        super().__init__(
            "The work so far is this exception's .run (in a notebook: sys.last_value.run)."
        )
        self.run = run


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold signals back until the block ends, so that no step is left half done.

    A second Ctrl-C acts at once.
    """
    held: list[int] = []

    def hold(number: int, _: Any) -> None:
        held.append(number)
        if held.count(signal.SIGINT) > 1:
            raise KeyboardInterrupt

    handled = [number for number in (signal.SIGINT, *ENDINGS) if callable(signal.getsignal(number))]
    with _handling(handled, hold):
        yield
    if held:
        signal.raise_signal(held[0])


@contextmanager
def ending_gently() -> Iterator[None]:
    """SIGTERM and SIGHUP act as Ctrl-C within the block, and end the program after it.

    One that the program handles itself, or ignores as under nohup, is left alone.
    """
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        if len(received) == 1:  # they often come twice, and the second must not spoil the save
            raise KeyboardInterrupt

    try:
        with _handling([n for n in ENDINGS if signal.getsignal(n) is signal.SIG_DFL], stop):
            yield
    finally:
        if received:
            raise SystemExit(128 + received[0])


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C stays a KeyboardInterrupt, though DuckDB and Numba turn it into other errors."""
    is_pressed = False

    def press(*_: Any) -> None:
        nonlocal is_pressed
        is_pressed = True
        raise KeyboardInterrupt

    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    try:
        with _handling([signal.SIGINT] if is_usual else [], press):
            yield
    except Exception:
        if not is_pressed:
            raise
    if is_pressed:
        raise KeyboardInterrupt


@contextmanager
def _handling(numbers: Iterable[int], handler: Callable[[int, Any], None]) -> Iterator[None]:
    """Only the main thread receives signals."""
    is_main = threading.current_thread() is threading.main_thread()
    previous = {number: signal.signal(number, handler) for number in numbers if is_main}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)
