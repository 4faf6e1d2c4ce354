"""Numbering the observations of a Gymnasium space, so that they can index a table."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np
from gymnasium import spaces

from tabq.arrays import BYTES_PER_PAIR, big_number, byte_size, require_table
from tabq.errors import TabqError
from tabq.problems.growing import GrowingStates, label_of

# A space as plain data that a saved run can hold: {"range": [first, count]},
# {"array": [firsts, counts]}, {"tuple": [layouts]} or {"dict": [[key, layout], ...]}. A Box may be
# {"reals": [lows, highs]}, which a table can index once it is {"bins": [lows, highs, counts]}.
Layout = dict[str, Any]

# What a function of an observation raises when the observation does not fit the layout.
MISFIT = (LookupError, TypeError, ValueError, OverflowError)

MOST_LAID_OUT = 1_000_000  # states; in a larger space they are numbered as they are met
PICTURE = 10_000  # an observation with this many numbers is too rich for a table
MOST_REMEMBERED = 100_000  # tuple observations, which are slow to number

_COUNTABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)


class States(Sequence[Hashable]):
    """Every observation in a space. A compound one is labelled by its numbers in order.

    A binned number is labelled by its bin, from 0.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._count, self.number = _numbering(layout)
        self.find, self.room = self.number, self._count  # every state has its row already
        self.names = tuple(_names_in(layout, "state")) if "dict" in layout else ()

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
        return [_digit(number) for number in _numbers(self.layout)]

    def packed(self) -> Layout:
        return self.layout

    @cached_property
    def cuts(self) -> list[tuple[float, float, int] | None]:
        """For each part, its (low, high, bins) if it is binned."""
        return [tuple(n["interval"]) if "interval" in n else None for n in _numbers(self.layout)]

    @cached_property
    def intervals(self) -> list[tuple[float, float, int]]:
        """(low, high, bins) for each number that is binned."""
        return [cut for cut in self.cuts if cut]


def states_of(
    space: spaces.Space[Any], n_actions: int, name: str, walk: Callable[[], Iterable[Any]]
) -> States | GrowingStates:
    """A small space is laid out whole. Pictures, and real numbers that do not repeat on a `walk`,
    are refused."""
    boxes = [part for part in _leaf_spaces(space) if isinstance(part, spaces.Box)]
    is_hopeless = any(box.low.size >= PICTURE for box in boxes)
    if not is_hopeless and any(np.issubdtype(box.dtype, np.floating) for box in boxes):
        seen = list(map(label_of, walk()))
        if not (is_hopeless := len(set(seen)) > 0.9 * len(seen)):
            return GrowingStates()
    is_countable = all(isinstance(part, _COUNTABLE) for part in _leaf_spaces(space))
    try:
        if is_hopeless or (is_countable and _count(space) <= MOST_LAID_OUT):
            require_table(_count(space), n_actions, _advice(space))
            return States(layout_of(space))
    except TabqError as error:
        raise TabqError(f"{name} does not fit in a table. {error}") from None
    return GrowingStates()


def misfit(name: str, observation: Any, space: spaces.Space[Any]) -> TabqError:
    return TabqError(
        f"{name} returned the observation {observation!r}, which is outside its "
        f"observation space {space}."
    )


def layout_of(space: spaces.Space[Any], boxes_as_reals: bool = False) -> Layout:
    match space:
        case spaces.Discrete():
            return {"range": [int(space.start), int(space.n)]}
        case spaces.Tuple():
            return {"tuple": [layout_of(part, boxes_as_reals) for part in space.spaces]}
        case spaces.Dict():
            parts = space.spaces.items()
            return {"dict": [[key, layout_of(part, boxes_as_reals)] for key, part in parts]}
        case spaces.Box() if boxes_as_reals:
            return {"reals": [limit.astype(float).tolist() for limit in _limits(space)]}
    lows, highs = (limit.astype(int) for limit in _limits(space))
    return {"array": [lows.tolist(), (highs - lows + 1).tolist()]}


def leaves(layout: Layout) -> list[Layout]:
    """The parts that are neither a tuple nor a dict, in order."""
    if "tuple" in layout or "dict" in layout:
        return [leaf for part in _parts(layout) for leaf in leaves(part)]
    return [layout]


def leaf_values(layout: Layout, observation: Any) -> list[Any]:
    """What an observation holds for each of `leaves(layout)`."""
    if "dict" in layout and isinstance(observation, Mapping):
        observation = [observation[key] for key, _ in layout["dict"]]
    if "tuple" in layout or "dict" in layout:
        pairs = zip(_parts(layout), observation, strict=True)
        return [value for part, content in pairs for value in leaf_values(part, content)]
    return [observation]


def _leaf_spaces(space: spaces.Space[Any]) -> list[spaces.Space[Any]]:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return [space]
    parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
    return [leaf for part in parts for leaf in _leaf_spaces(part)]


def _advice(space: spaces.Space[Any]) -> str:
    """For a space that no table could hold."""
    network = "a network in place of the table with --algorithm dqn or --algorithm rainbow."
    numbers = sum(math.prod(part.shape or ()) for part in _leaf_spaces(space)) or 1
    if numbers > math.log2(MOST_LAID_OUT):  # even two bins each would be too many
        return f"Put {network}"
    bins = min(8, int(MOST_LAID_OUT ** (1 / numbers)))
    cut = f"Cut each number of a Box into a few intervals with --bins, such as --bins {bins}"
    return f"{cut}, or put {network}"


def _count(space: spaces.Space[Any]) -> int:
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.floating):
        count = 2 ** (8 * space.low.nbytes)
        raise TabqError(
            f"Its observation is continuous: {space.low.size:,} real numbers, which can take "
            f"{big_number(count)} values. So many states need {byte_size(count * BYTES_PER_PAIR)} "
            f"for each action. {_advice(space)}"
        )
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return math.prod(map(_count, _leaf_spaces(space)))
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
        f"tabq cannot read a {type(space).__name__} observation. It takes Discrete, "
        "MultiDiscrete, MultiBinary, Box, and Tuples and Dicts of those."
    )


def _parts(layout: Layout) -> list[Layout]:
    ((kind, content),) = layout.items()
    if kind == "array":
        return [{"range": [first, count]} for first, count in zip(*content, strict=True)]
    if kind == "bins":
        return [{"interval": list(cut)} for cut in zip(*content, strict=True)]
    return [part for _, part in content] if kind == "dict" else list(content)


def _numbers(layout: Layout) -> list[Layout]:
    """The layout of each single number, in order."""
    if "range" in layout or "interval" in layout:
        return [layout]
    return [number for part in _parts(layout) for number in _numbers(part)]


def _digit(number: Layout) -> range:
    first, count = number["range"] if "range" in number else (0, number["interval"][2])
    return range(first, first + count)


def _names_in(layout: Layout, name: str) -> list[str]:
    if "dict" in layout:
        return [each for key, part in layout["dict"] for each in _names_in(part, str(key))]
    count = len(_numbers(layout))
    return [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]


def _numbering(layout: Layout) -> tuple[int, Callable[[Any], int]]:
    """How many observations there are, and a function that numbers one.

    That function raises one of MISFIT for anything outside the space.
    """
    if "range" in layout:
        first, count = layout["range"]

        def number_one(value: Any) -> int:
            try:
                whole = int(value)
            except TypeError:  # older environments put it in an array of one
                (value,) = value
                whole = int(value)
            if whole != value or not 0 <= whole - first < count:
                raise ValueError(value)
            return int(whole - first)

        return count, number_one

    if "interval" in layout:
        low, high, count = layout["interval"]
        if not (-math.inf < low < high < math.inf and isinstance(count, int) and count > 0):
            raise TabqError(f"There cannot be {count} bins from {low} to {high}.")
        per_unit, last = count / (high - low), count - 1
        # The outer bins reach to infinity. NaN passes through both limits, and int refuses it.
        return count, lambda value: int(min(max((value - low) * per_unit, 0), last))

    parts = [_numbering(part) for part in _parts(layout)]
    keys = [key for key, _ in layout.get("dict", [])]
    is_array = "array" in layout or "bins" in layout

    def number_many(value: Any) -> int:
        if is_array:
            value = np.ravel(value).tolist()
        elif keys and isinstance(value, Mapping):
            value = [value[key] for key in keys]
        index = 0
        for (count, number), part in zip(parts, value, strict=True):
            index = index * count + number(part)
        return index

    total = math.prod(count for count, _ in parts)
    repeats = "tuple" in layout and all("range" in leaf for leaf in leaves(layout))
    return total, _remembering(number_many) if repeats and total <= MOST_REMEMBERED else number_many


def _remembering(number: Callable[[Any], int]) -> Callable[[Any], int]:
    known: dict[Any, int] = {}  # not an lru_cache, which cannot be sent to a worker

    def recall(value: Any) -> int:
        try:
            return known[value]
        except KeyError:
            return known.setdefault(value, number(value))
        except TypeError:  # it is or holds a list or an array
            return number(value)

    return recall
