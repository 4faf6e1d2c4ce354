"""The range of each number in a Box observation, and cutting it into equal bins."""

import math
import re
from collections.abc import Callable, Iterable
from functools import reduce
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled
from tabq.errors import TabqError, number, whole_number
from tabq.problems.problem import World
from tabq.problems.scouting import Numbers, scouted
from tabq.problems.spaces import (
    MISFIT,
    Layout,
    States,
    count_of,
    layout_of,
    leaf_values,
    leaves,
    misfit,
    require_rows,
)

Range = tuple[float, float]

NO_REAL_BOUND = 1e30  # many environments write the largest float for infinity
TOO_WIDE = 100  # declared bounds are not believed if they are this many times what a walk sees
MOST_SCOUTED = 100  # numbers; with more, no few landmarks could tell the states apart
LONGEST_CLOCK = 1000  # values; a count that runs on for longer is cut like any other number


class Survey(NamedTuple):
    """How to see where a problem's numbers lie."""

    name: str
    n_actions: int
    walk: Callable[[], Iterable[Any]]  # gives the observations of random play, in order
    world: World | None = None  # for a learning policy to step


def binned_states(space: spaces.Space[Any], survey: Survey, bins: object, ranges: object) -> States:
    """`bins` is a count, or one for each number. `ranges` holds a (low, high) or None for each."""
    name, n_actions = survey.name, survey.n_actions
    if type(space) is spaces.Space:
        raise TabqError(
            f"bins applies to states that are all plain numbers, and {name} has others, such as "
            "text, True or None. Write those as numbers, or use --algorithm tiles or fitted-q."
        )
    layout = layout_of(space, boxes_as_reals=True)
    n_numbers = sum(len(leaf["reals"][0]) for leaf in leaves(layout) if "reals" in leaf)
    if n_numbers == 0:
        raise TabqError(f"bins applies to Box observations, and those of {name} are {space}.")
    asked = _each("bins", bins, n_numbers, name)
    counts = [whole_number("bins", part, 1, 10**9) for part in asked]
    others = math.prod(count_of(leaf) for leaf in leaves(layout) if "reals" not in leaf)
    advice = "Use fewer --bins, or --algorithm dqn."
    counts *= n_numbers // len(asked)
    require_rows(name, others * math.prod(counts), n_actions, advice)

    layout, clocks = measured_layout(space, survey, ranges)
    cuts = zip(counts, clocks, strict=True)
    for leaf in leaves(layout):
        if "reals" in leaf:
            found = []
            for low, high, (count, is_clock) in zip(*leaf.pop("reals"), cuts, strict=False):
                is_whole = is_clock and len(asked) == 1  # a count of its own is obeyed
                found.append(
                    (low - 0.5, high + 0.5, int(high - low + 1)) if is_whole else (low, high, count)
                )
            leaf["bins"] = [*map(list, zip(*found, strict=True))]
    require_rows(name, count_of(layout), n_actions, advice)
    return States(layout)


def rows_in(states: States, columns: Floats) -> Ints:
    """As `states.number`, for many observations, each a column."""
    rows = np.zeros(columns.shape[1], np.int64)
    for column, (count, first, per_unit) in zip(columns, states.scales, strict=True):
        _add_digit(rows, column, float(first), float(per_unit or 1), count)
    return rows


@compiled
def _add_digit(rows: Ints, column: Floats, low: float, scale: float, count: int) -> None:
    for copy in range(len(rows)):
        place = min(max((column[copy] - low) * scale, 0.0), count - 1.0)
        rows[copy] = rows[copy] * count + np.int32(place)


def measured_layout(
    space: spaces.Space[Any], survey: Survey, ranges: object = None
) -> tuple[Layout, Bools]:
    """The space's layout, with a finite range for every number in a Box, and which are clocks."""
    layout = layout_of(space, boxes_as_reals=True)
    is_box = ["reals" in leaf for leaf in leaves(layout)]
    boxes = [leaf["reals"] for leaf in leaves(layout) if "reals" in leaf]
    declared = [pair for box in boxes for pair in zip(*box, strict=True)]

    def numbers_of(observation: Any) -> Floats:
        try:
            parts = zip(leaf_values(layout, observation), is_box, strict=True)
            numbers = np.concatenate([np.ravel(part) for part, wanted in parts if wanted])
            return np.asarray_chkfinite(numbers, float).reshape(len(declared))
        except MISFIT:
            raise misfit(survey.name, observation, space) from None

    found, clocks = measured(declared, numbers_of, survey, ranges)
    for lows, highs in boxes:
        for index in range(len(lows)):
            lows[index], highs[index] = found.pop(0)
    return layout, clocks


def measured(
    declared: list[Range], numbers_of: Numbers, survey: Survey, ranges: object = None
) -> tuple[list[Range], Bools]:
    """For each number, its range in `ranges`, or else its declared one, or else, if that says
    little, where a learning policy goes. And whether it is a clock."""
    if ranges is not None and not declared:
        raise TabqError(f"ranges applies to Box observations, and {survey.name} has none.")
    given = [_range(part) for part in _each("ranges", ranges, len(declared), survey.name)]
    given = (given * len(declared))[: len(declared)]
    is_open = np.array([chosen is None for chosen in given], bool)
    if not is_open.any():
        return [chosen for chosen in given if chosen], is_open
    rows, is_few = map(numbers_of, survey.walk()), len(declared) <= MOST_SCOUTED
    met = walked = (
        np.array([*rows]) if is_few else reduce(_widened, rows, np.empty((0, len(given))))
    )
    usual = [*walked.T]
    ends = zip(declared, walked.min(axis=0), walked.max(axis=0), strict=True)
    is_unknown = is_open & [not _is_believed(*bounds, *seen) for bounds, *seen in ends]
    if survey.world and is_unknown.any() and is_few:
        usual, met = scouted(survey.world, survey.n_actions, numbers_of, walked)
    met = np.concatenate([walked, met])
    found, clocks = [], is_open & _ticks(walked) & ~(met % 1).any(axis=0)
    for index, bounds in enumerate(declared):
        is_declared = is_open[index] and not is_unknown[index]
        first, last = map(round, bounds if is_declared else _extremes(met[:, index]))
        clocks[index] &= 0 < last - first <= LONGEST_CLOCK
        seen = _extremes(usual[index] if is_unknown[index] else walked[:, index])
        found.append((first, last) if clocks[index] else given[index] or _sensible(*bounds, *seen))
    return found, clocks


def _widened(ends: Floats, row: Floats) -> Floats:
    """Two rows, the least and the most: a whole walk of large observations might not fit."""
    rows = np.vstack([ends, row])
    return np.array([rows.min(axis=0), rows.max(axis=0)])


def _extremes(numbers: Floats) -> Range:
    return float(numbers.min()), float(numbers.max())


def _ticks(rows: Floats) -> Bools:
    """Whether each number often goes up by one, and otherwise nearly always back to its start, or
    else counts down in that way."""
    is_clock = np.zeros(rows.shape[1], bool)
    for times in (rows, -rows) if len(rows) > 2 else ():
        ticks, restarts = np.diff(times, axis=0) == 1, times[1:] == times.min(axis=0)
        is_clock |= (ticks.mean(axis=0) >= 1 / 4) & ((ticks | restarts).mean(axis=0) >= 0.9)
    return is_clock


def _is_believed(low: float, high: float, least: float, most: float) -> bool:
    is_bounded = max(-low, high) < NO_REAL_BOUND
    return is_bounded and high > low and (least == most or high - low < TOO_WIDE * (most - least))


def _sensible(low: float, high: float, least: float, most: float) -> Range:
    """A range, from the declared bounds and the extremes that were seen."""
    if _is_believed(low, high, least, most):
        return _rounded(low, high, 6)
    if least == most:
        least, most = least - max(abs(least), 1), most + max(abs(most), 1)
    elif least < 0 < most and 1 / 3 < most / -least < 3:
        # Most such numbers are velocities, whose sign matters: an even count then cuts at zero.
        least, most = min(least, -most), max(most, -least)
    if max(least, low) < min(most, high):
        least, most = max(least, low), min(most, high)
    return _rounded(least, most, 2)


def _rounded(low: float, high: float, digits: int) -> Range:
    decimals = digits - 1 - math.floor(math.log10(high - low))
    return round(low, decimals), round(high, decimals)


def _each(option: str, given: object, n_numbers: int, name: str) -> list[Any]:
    """One entry for each number, or a single one that stands for all of them."""
    if isinstance(given, str):
        parts = re.split(r"\s*[,x]\s*" if option == "bins" else ",", given.strip())
    else:
        parts = list(given) if np.iterable(given) else [given]
    if option == "ranges" and len(parts) == 2 and all(isinstance(p, Real) for p in parts):
        parts = [parts]
    if len(parts) not in (1, n_numbers):
        raise TabqError(
            f"An observation of {name} has {n_numbers:,} numbers, so {option} needs that many "
            f"entries, or one for all, not {len(parts)}."
        )
    return parts


def _range(given: Any) -> Range | None:
    if given is None or str(given).strip().lower() in ("", "auto"):
        return None
    ends = given.split(":") if isinstance(given, str) else np.ravel(given).tolist()
    if len(ends) != 2:
        raise TabqError(f"Each of ranges must be LOW:HIGH or auto, not {given!r}.")
    low, high = (number("Each end in ranges", end, -NO_REAL_BOUND, NO_REAL_BOUND) for end in ends)
    if not high - low > 1 / NO_REAL_BOUND:
        raise TabqError(f"In ranges, {low:g} must be below {high:g}.")
    return low, high
