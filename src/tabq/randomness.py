"""SplitMix64 (Steele, Lea and Flood, 2014): a generator whose whole state is one counter.

Draws are for kernels only: elsewhere they would warn of the overflow that they rely on.
"""

import hashlib
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import apart
from tabq.compiling import inlined
from tabq.instructions import unsigned

# The counter, and the next draw. Having that ready spares the processor a wait at each branch.
Stream = NDArray[np.uint64]

_STRIDE = np.uint64(0x9E3779B97F4A7C15)


def stream(seed: int, purpose: str) -> Stream:
    """An independent stream for each seed and purpose."""
    return stream_at(np.array([derived_seed(seed, purpose, n_bytes=8)], dtype=np.uint64))


def stream_at(counter: NDArray[np.uint64]) -> Stream:
    """`counter` is a stream's `[:1]`, which is all that needs saving."""
    return apart(np.concatenate([counter, mixed(counter + _STRIDE)]))


def derived_seed(seed: int, purpose: str, n_bytes: int = 4) -> int:
    """By default it fits in 32 bits, which is all that some environments accept."""
    return int.from_bytes(hashlib.sha256(f"{seed} {purpose}".encode()).digest()[:n_bytes])


@inlined
def bits(rng: Stream) -> np.uint64:
    draw: np.uint64 = rng[1]
    rng[0] += _STRIDE
    rng[1] = mixed(rng[0] + _STRIDE)
    return draw


@inlined
def mixed(word: Any) -> Any:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@inlined
def uniform(rng: Stream) -> float:
    """A number in [0, 1), with all 53 bits, so that rare events keep their odds."""
    return float(np.int64(bits(rng) >> np.uint64(11))) * 2.0**-53


@inlined
def below(rng: Stream, limit: int) -> int:
    return unsigned((bits(rng) >> np.uint64(32)) * np.uint64(limit) >> np.uint64(32))


@inlined
def normal(rng: Stream) -> float:
    """A standard normal number, by the Box-Muller transform."""
    radius = math.sqrt(-2.0 * math.log(1.0 - uniform(rng)))
    return radius * math.cos(2.0 * math.pi * uniform(rng))
