"""Real draws for many copies of a simulator, from the laws that the stand-in generator names."""

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled
from tabq.instructions import unsigned
from tabq.problems.simulators.draws.laws import COUNTS, law_of
from tabq.problems.simulators.reasons import NotExact
from tabq.problems.simulators.tracing.numbering import distinct, groups

MOST_TABLES = 64  # laws for one draw; with more, NumPy's own method is quicker
_WHOLE = {"binomial": 1, "hypergeometric": 3}  # NumPy wants so many parameters as integers
_QUICKER = {name: f"standard_{name}" for name in ("normal", "exponential", "gamma")}


class Luck:
    """One step's draws. Copies in the same lane get the same luck in their first draw, in their
    second, and so on, whatever they do and in whichever call: these are common random numbers.

    That holds unless a parameter other than `loc` or `scale` differs widely between the copies.
    Draws are then independent, which is as true a sample.
    """

    def __init__(self, seed: int, n_lanes: int) -> None:
        self._seed, self._n_lanes = seed, n_lanes
        self._made: dict[tuple[Any, ...], NDArray[Any]] = {}

    def draw(
        self, turn: int, name: str, parameters: Sequence[Any], lanes: Ints, first: int = 0
    ) -> NDArray[Any]:
        """A parameter is one number, or a column of floats with one for each lane given. `first`
        is the place of the first of these copies, which tells them from the others."""
        columns = [each for each in parameters if type(each) is np.ndarray]
        if name in ("weighted", "choice"):
            return _by_weight(self._shared(turn, "random").take(lanes), name, parameters)
        if name == "even":
            law_of(name, min(int(np.min(parameters[0])), 1))  # it refuses an empty range
            return np.asarray(self._shared(turn, "random").take(lanes) * parameters[0], np.int64)
        if name in COUNTS:
            with suppress(NotExact):  # it has too many values for a table
                if (picks := self._by_tables(turn, name, parameters, columns, lanes)) is not None:
                    return picks
        elif not columns:
            return self._shared(turn, name, *parameters).take(lanes)
        whole = [np.asarray(each).astype(np.int64) for each in parameters[: _WHOLE.get(name, 0)]]
        method = getattr(self._generator((turn, first)), name)
        return np.asarray(method(*whole, *parameters[len(whole) :], size=len(lanes)))

    def _by_tables(
        self, turn: int, name: str, parameters: Sequence[Any], columns: list[Floats], lanes: Ints
    ) -> Floats | None:
        """By the inverse of each distribution function."""
        luck = self._shared(turn, "random").take(lanes)
        kinds: list[Any] = [slice(None)]
        if columns:
            which, firsts = distinct(columns, len(lanes))
            if len(firsts) > MOST_TABLES:
                return None
            kinds = groups(which)
        for rows in kinds:
            given = [each[rows][0] if type(each) is np.ndarray else each for each in parameters]
            whole = _WHOLE.get(name, 0)
            own = luck[rows]
            _invert(own, *_table(name, *map(int, given[:whole]), *given[whole:]))
            luck[rows] = own
        return luck

    def _shared(self, turn: int, name: str, *parameters: float) -> NDArray[Any]:
        if (key := (turn, name, *map(float, parameters))) not in self._made:
            method = getattr(self._generator(key), _QUICKER.get(name, name))
            self._made[key] = method(*parameters, size=self._n_lanes)
        return self._made[key]

    def _generator(self, purpose: object) -> np.random.Generator:
        """For one use. To make a new one would take longer than most draws do."""
        start = hashlib.blake2b(repr((self._seed, purpose)).encode(), digest_size=16).digest()
        _SPARE.state["state"]["state"] = int.from_bytes(start)
        _SPARE.generator.bit_generator.state = _SPARE.state
        return _SPARE.generator


class _Spare(threading.local):
    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)
        self.state: Any = self.generator.bit_generator.state


_SPARE = _Spare()


@lru_cache(maxsize=MOST_TABLES)
def _table(name: str, *parameters: float) -> tuple[Floats, Floats, Ints]:
    """A law's values and its distribution function, with a guide to where a search begins in each
    of many equal slices of luck (Chen and Asau, 1974)."""
    law = law_of(name, *parameters)
    below = np.r_[np.cumsum(law.chances)[:-1], np.inf]
    slices = np.linspace(0, 1, 1024, endpoint=False)
    return np.array(law.values, float), below, below.searchsorted(slices, "right").astype(np.int32)


@compiled
def _invert(luck: Floats, values: Floats, below: Floats, guide: Ints) -> None:
    """Turn uniform draws into the law's."""
    for row in range(len(luck)):
        place = unsigned(guide[unsigned(int(luck[row] * len(guide)))])
        while below[place] <= luck[row]:
            place += 1
        luck[row] = values[place]


def _by_weight(luck: Floats, name: str, weights: Sequence[Any]) -> Ints:
    total, least = sum(weights), reduce(np.minimum, weights)
    if name == "choice":  # the worst row raises what NumPy would
        worst = np.argmax(np.maximum(np.abs(total - 1), np.where(least < 0, np.inf, 0)))
        law_of(name, *(np.broadcast_to(each, luck.shape)[worst] for each in weights))
    picks, passed, luck = np.zeros(len(luck), np.int64), 0.0, luck * total
    for weight in weights[:-1]:
        passed = passed + weight
        picks += luck >= passed
    return picks
