"""Names for the array types in use, and the check that a large array will fit."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.errors import TabqError
from tabq.memory import free_memory

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Choices = NDArray[Any]  # for each state an action's index, or else a row of the actions' chances

# A run holds about this much for each (state, action) pair: Q, visits, Q* and working copies.
BYTES_PER_PAIR = 48
ALWAYS_FITS = 2**20  # bytes; looking up the limits would cost more than a small run
CACHE_LINE = 128  # bytes


def apart(array: NDArray[Any]) -> NDArray[Any]:
    """A copy of a small array that shares no cache line, which threads would fight over."""
    margin = CACHE_LINE // array.itemsize + 1
    padded = np.empty(array.size + 2 * margin, array.dtype)
    padded[margin:-margin] = array
    return padded[margin:-margin]


def require_memory(n_bytes: int, what: str, advice: str = "") -> None:
    """Refuse, before anything is allocated, what this process cannot hold."""
    if n_bytes <= ALWAYS_FITS:
        return
    free, words = free_memory()
    if n_bytes > free:
        reason = words.format(byte_size(free))
        raise TabqError(f"{what} needs {byte_size(n_bytes)}, and {reason}. {advice}".strip())


def require_table(n_states: int, n_actions: int, advice: str = "") -> None:
    what = f"A table for {big_number(n_states)} states and {big_number(n_actions)} actions"
    require_memory(n_states * n_actions * BYTES_PER_PAIR, what, advice)


def big_number(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"about 10^{round(math.log10(count)):,}"


def byte_size(n_bytes: int) -> str:
    if 10**9 <= n_bytes < 10**15:
        return f"{n_bytes / 1e9:,.1f} GB ({n_bytes:,} bytes)"
    return f"{big_number(n_bytes)} bytes"
