"""Numbering the observations of a Gymnasium space, so that they can index a table."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, overload

import numpy as np
from gymnasium import spaces

from tabq.arrays import BYTES_PER_PAIR, big_number, byte_size, require_table
from tabq.errors import TabqError
from tabq.problems.growing import GrowingStates, label_of
from tabq.problems.parts import WithNames

# A space as plain data that a saved run can hold: {"range": [first, count]},
# {"array": [firsts, counts]}, {"tuple": [layouts]} or {"dict": [[key, layout], ...]}. A Box may be
# {"reals": [lows, highs]}, which a table can index once it is {"bins": [lows, highs, counts]}.
Layout = dict[str, Any]
Cut = tuple[float, float, int]  # low, high, and how many bins

# What a function of an observation raises when the observation does not fit the layout.
MISFIT = (LookupError, TypeError, ValueError, OverflowError)

MOST_LAID_OUT = 1_000_000  # states; in a larger space they are numbered as they are met
PICTURE = 10_000  # an observation with this many numbers is too rich for a table

_COUNTABLE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)


class States(Sequence[Hashable], WithNames):
    """Every observation in a space. A compound one is labelled by its numbers in order.

    A binned number is labelled by its bin, from 0.
    """

    function = None  # each observation is its own state

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        numbers = _numbers(layout)
        self.digits = [digit for digit, _ in numbers]
        self.cuts = [cut for _, cut in numbers]
        self.intervals = [cut for cut in self.cuts if cut]
        self.names = tuple(_names_in(layout, "state")) if "dict" in layout else ()
        self.room = math.prod(map(len, self.digits))  # every state has its row already
        # For each number: how many places it has, where they begin, and its bins to the unit.
        self.scales = [
            (len(digit), cut[0], len(digit) / (cut[1] - cut[0]))
            if cut
            else (len(digit), digit[0], 0)
            for digit, cut in numbers
        ]
        # Arrays among other parts cannot be looked up, and real numbers seldom come again.
        self._remembers = all("range" in leaf for leaf in leaves(layout)) and "dict" not in layout
        self._remembers |= "array" in layout
        self._rows: dict[Hashable, int] = {}

    def __len__(self) -> int:
        return self.room

    @overload
    def __getitem__(self, index: int) -> Hashable: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Hashable]: ...
    def __getitem__(self, index: int | slice) -> Hashable | Sequence[Hashable]:
        chosen = range(self.room)[index]
        if isinstance(chosen, range):
            return [self[i] for i in chosen]
        digits = []
        for digit in reversed(self.digits):
            chosen, place = divmod(chosen, len(digit))
            digits.append(digit[place])
        return digits[0] if "range" in self.layout else tuple(reversed(digits))

    def number(self, observation: Any) -> int:
        """Its row. Raises one of MISFIT for anything outside the space."""
        if not self._remembers:
            return self._row(observation)
        is_array = type(observation) is np.ndarray and "array" in self.layout
        key = tuple(observation.ravel().tolist()) if is_array else observation
        try:
            return self._rows[key]
        except KeyError:
            return self._rows.setdefault(key, self._row(observation))
        except TypeError:  # it is or holds a list or an array
            return self._row(observation)

    find = number

    def packed(self) -> Layout:
        return self.layout

    def _row(self, observation: Any) -> int:
        row = 0
        values: list[Any] = []
        for part in leaf_values(self.layout, observation):
            values += [part] if type(part) is int else np.asarray(part).ravel().tolist()
        for (count, first, per_unit), value in zip(self.scales, values, strict=True):
            place = value - first
            if per_unit:
                # The outer bins reach to infinity. NaN passes both limits, and int refuses it.
                place *= per_unit
                place = 0 if place < 0 else count - 1 if place >= count else place
            elif place % 1 or not 0 <= place < count:
                raise ValueError(value)
            row = row * count + int(place)
        return row


def states_of(
    space: spaces.Space[Any], n_actions: int, name: str, walk: Callable[[], Iterable[object]]
) -> States | GrowingStates:
    """A small space is laid out whole. Pictures, and real numbers that do not repeat on a `walk`,
    are refused."""
    parts = _leaf_spaces(space)
    boxes = [part for part in parts if isinstance(part, spaces.Box)]
    is_picture = any(box.low.size >= PICTURE for box in boxes)
    if reals := [box.low for box in boxes if np.issubdtype(box.dtype, np.floating)]:
        seen = [] if is_picture else list(map(label_of, walk()))
        if seen and len(set(seen)) <= 0.9 * len(seen):
            return GrowingStates()
        count = 2 ** (8 * reals[0].nbytes)
        raise TabqError(
            f"{name} does not fit in a table. Its observation is continuous: {reals[0].size:,} "
            f"real numbers, which can take {big_number(count)} values. So many states need "
            f"{byte_size(count * BYTES_PER_PAIR)} for each action. {_advice(parts)}"
        )
    if not is_picture and not all(isinstance(part, _COUNTABLE) for part in parts):
        return GrowingStates()
    count = count_of(layout := layout_of(space))
    if not is_picture and count > MOST_LAID_OUT:
        return GrowingStates()
    require_rows(name, count, n_actions, _advice(parts))
    return States(layout)


def count_of(layout: Layout) -> int:
    """How many observations there are, even if far too many to lay out."""
    sizes = Counter(digit.stop - digit.start for digit, _ in _numbers(layout))
    return math.prod(size**repeats for size, repeats in sizes.items())


def require_rows(name: str, count: int, n_actions: int, advice: str) -> None:
    try:
        require_table(count, n_actions, advice)
    except TabqError as error:
        raise TabqError(f"{name} does not fit in a table. {error}") from None


def misfit(name: str, observation: object, space: spaces.Space[Any]) -> TabqError:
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
            return {
                "reals": [end.ravel().astype(float).tolist() for end in (space.low, space.high)]
            }
        case spaces.Box():
            # In Python's own integers, which cannot overflow.
            lows, highs = (end.ravel().astype(object) + 0 for end in (space.low, space.high))
            return {"array": [lows.tolist(), (highs - lows + 1).tolist()]}
        case spaces.MultiDiscrete():
            return {"array": [space.start.ravel().tolist(), space.nvec.ravel().tolist()]}
        case spaces.MultiBinary():
            size = math.prod(space.shape)
            return {"array": [[0] * size, [2] * size]}
    raise TabqError(
        f"tabq cannot read a {type(space).__name__} observation. It takes Discrete, "
        "MultiDiscrete, MultiBinary, Box, and Tuples and Dicts of those."
    )


def leaves(layout: Layout) -> list[Layout]:
    """The parts that are neither a tuple nor a dict, in order."""
    if "tuple" in layout or "dict" in layout:
        return [leaf for part in _parts(layout) for leaf in leaves(part)]
    return [layout]


def leaf_values(layout: Layout, observation: Any) -> list[Any]:
    """What an observation holds for each of `leaves(layout)`."""
    if "tuple" not in layout and "dict" not in layout:
        return [observation]
    if "dict" in layout and isinstance(observation, dict | Mapping):  # the first is quick to test
        observation = [observation[key] for key, _ in layout["dict"]]
    values = []
    for part, content in zip(_parts(layout), observation, strict=True):
        values += leaf_values(part, content)
    return values


def _leaf_spaces(space: spaces.Space[Any]) -> list[spaces.Space[Any]]:
    if not isinstance(space, spaces.Tuple | spaces.Dict):
        return [space]
    parts = space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces
    return [leaf for part in parts for leaf in _leaf_spaces(part)]


def _advice(parts: list[spaces.Space[Any]]) -> str:
    """For a space that no table could hold."""
    network = "a network in place of the table with --algorithm dqn or --algorithm rainbow."
    numbers = sum(math.prod(part.shape or ()) for part in parts) or 1
    if numbers > math.log2(MOST_LAID_OUT):  # even two bins each would be too many
        return f"Put {network}"
    bins = min(8, int(MOST_LAID_OUT ** (1 / numbers)))
    cut = f"Cut each number of a Box into a few intervals with --bins, such as --bins {bins}"
    return f"{cut}, or put {network}"


def _parts(layout: Layout) -> list[Layout]:
    return [part for _, part in layout["dict"]] if "dict" in layout else list(layout["tuple"])


def _numbers(layout: Layout) -> list[tuple[range, Cut | None]]:
    """For each single number in order, the values in its labels, and its bins if it has any."""
    match layout:
        case {"range": [first, count]}:
            return [(range(first, first + count), None)]
        case {"array": columns}:
            return [(range(first, first + n), None) for first, n in zip(*columns, strict=True)]
        case {"bins": columns}:
            for low, high, count in (cuts := list(zip(*columns, strict=True))):
                if not (-math.inf < low < high < math.inf and count > 0):  # in a damaged file
                    raise TabqError(f"There cannot be {count} bins from {low} to {high}.")
            return [(range(cut[2]), cut) for cut in cuts]
    return [number for part in _parts(layout) for number in _numbers(part)]


def _names_in(layout: Layout, name: str) -> list[str]:
    if "dict" in layout:
        return [each for key, part in layout["dict"] for each in _names_in(part, str(key))]
    count = len(_numbers(layout))
    return [name] if count == 1 else [f"{name}[{index}]" for index in range(count)]
