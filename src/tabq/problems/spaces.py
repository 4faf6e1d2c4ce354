"""Numbering the observations of a Gymnasium space, so that they can index a table."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from gymnasium import spaces

from tabq.arrays import BYTES_PER_PAIR, big_number, byte_size, require_table
from tabq.errors import TabqError

# A space as plain data that a saved run can hold: {"range": [first, count]},
# {"array": [firsts, counts]}, {"tuple": [layouts]} or {"dict": [[key, layout], ...]}.
Layout = dict[str, Any]

TOO_LARGE_ADVICE = "A table needs a small, finite set of states."


class States(Sequence[Hashable]):
    """Every observation in a space. A compound one is labelled by its numbers in order."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._count, self.number = _numbering(layout)

    def __len__(self) -> int:
        return self._count

    @overload
    def __getitem__(self, index: int) -> Hashable: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hashable]: ...
    def __getitem__(self, index: int | slice) -> Hashable | Sequence[Hashable]:
        chosen = range(self._count)[index]
        if isinstance(chosen, range):
            return [self[i] for i in chosen]
        digits = []
        for digit in reversed(self.digits):
            chosen, place = divmod(chosen, len(digit))
            digits.append(digit[place])
        return digits[0] if "range" in self.layout else tuple(reversed(digits))

    @cached_property
    def digits(self) -> list[range]:
        return _digits_of(self.layout)


def states_of(space: spaces.Space[Any], n_actions: int, name: str) -> States:
    """Refuses, before anything is allocated, a space that no table could hold."""
    count = _count(space)
    try:
        require_table(count, n_actions, TOO_LARGE_ADVICE)
    except TabqError as error:
        raise TabqError(f"{name} is too large. {error}") from None
    return States(_layout(space))


def _count(space: spaces.Space[Any]) -> int:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        count = 2 ** (8 * space.low.nbytes)
        raise TabqError(
            f"The observation is continuous: {space.low.size:,} real numbers, which can take "
            f"{big_number(count)} values. A table with that many states needs "
            f"{byte_size(count * BYTES_PER_PAIR)} for each action. {TOO_LARGE_ADVICE}"
        )
    if isinstance(space, spaces.Tuple | spaces.Dict):
        parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
        return math.prod(map(_count, parts))
    lows, highs = _limits(space)
    sizes, repeats = np.unique(highs.astype(float) - lows + 1, return_counts=True)
    return math.prod(int(size) ** int(repeat) for size, repeat in zip(sizes, repeats, strict=True))


def _limits(space: spaces.Space[Any]) -> tuple[Any, Any]:
    """The lowest and highest value of each whole number in an observation."""
    match space:
        case spaces.Discrete():
            return np.array([space.start]), np.array([int(space.start) + int(space.n) - 1])
        case spaces.MultiDiscrete():
            return space.start.ravel(), space.start.ravel() + space.nvec.ravel().astype(int) - 1
        case spaces.MultiBinary():
            return np.zeros(space.shape, int).ravel(), np.ones(space.shape, int).ravel()
        case spaces.Box():
            return space.low.ravel(), space.high.ravel()
    raise TabqError(
        f"A table cannot index a {type(space).__name__} observation. It takes Discrete, "
        "MultiDiscrete, MultiBinary, whole-number Box, and Tuples and Dicts of those."
    )


def _layout(space: spaces.Space[Any]) -> Layout:
    match space:
        case spaces.Discrete():
            return {"range": [int(space.start), int(space.n)]}
        case spaces.Tuple():
            return {"tuple": [_layout(part) for part in space.spaces]}
        case spaces.Dict():
            return {"dict": [[key, _layout(part)] for key, part in space.spaces.items()]}
    lows, highs = (limit.astype(int) for limit in _limits(space))
    return {"array": [lows.tolist(), (highs - lows + 1).tolist()]}


def _parts(layout: Layout) -> list[Layout]:
    ((kind, content),) = layout.items()
    if kind == "array":
        return [{"range": [first, count]} for first, count in zip(*content, strict=True)]
    return [part for _, part in content] if kind == "dict" else list(content)


def _digits_of(layout: Layout) -> list[range]:
    if "range" in layout:
        first, count = layout["range"]
        return [range(first, first + count)]
    return [digit for part in _parts(layout) for digit in _digits_of(part)]


def _numbering(layout: Layout) -> tuple[int, Callable[[Any], int]]:
    """How many observations there are, and a function that numbers one.

    That function raises LookupError, TypeError or ValueError for anything outside the space.
    """
    if "range" in layout:
        first, count = layout["range"]

        def number_one(value: Any) -> int:
            whole = int(value)
            if whole != value or not 0 <= whole - first < count:
                raise ValueError(value)
            return int(whole - first)

        return count, number_one

    parts = [_numbering(part) for part in _parts(layout)]
    keys = [key for key, _ in layout.get("dict", [])]
    is_array = "array" in layout

    def number_many(value: Any) -> int:
        if is_array:
            value = np.ravel(value).tolist()
        elif keys and isinstance(value, Mapping):
            value = [value[key] for key in keys]
        index = 0
        for (count, number), part in zip(parts, value, strict=True):
            index = index * count + number(part)
        return index

    return math.prod(count for count, _ in parts), number_many
