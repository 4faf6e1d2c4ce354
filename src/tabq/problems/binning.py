"""The range of each number in a Box observation, and cutting it into equal bins."""

import math
import re
from collections.abc import Callable, Iterable
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from tabq.arrays import Floats
from tabq.errors import TabqError, number, whole_number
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

Walk = Callable[[], Iterable[Any]]  # gives some typical observations
Range = tuple[float, float]

NO_REAL_BOUND = 1e30  # many environments write the largest float for infinity
TOO_WIDE = 100  # declared bounds are not believed if they are this many times what a walk sees


def binned_states(
    space: spaces.Space[Any], n_actions: int, name: str, bins: Any, ranges: Any, walk: Walk
) -> States:
    """`bins` is a count, or one for each number. `ranges` holds a (low, high) or None for each."""
    layout = layout_of(space, boxes_as_reals=True)
    n_numbers = sum(len(leaf["reals"][0]) for leaf in leaves(layout) if "reals" in leaf)
    if n_numbers == 0:
        raise TabqError(f"bins applies to Box observations, and those of {name} are {space}.")
    counts = [whole_number("bins", part, 1, 10**9) for part in _each("bins", bins, n_numbers, name)]
    given = [_range(part) for part in _each("ranges", ranges, n_numbers, name)]
    others = math.prod(count_of(leaf) for leaf in leaves(layout) if "reals" not in leaf)
    require_rows(
        name, others * math.prod(counts), n_actions, "Use fewer --bins, or --algorithm dqn."
    )

    for leaf in leaves(layout := measured_layout(space, name, walk, given)):
        if "reals" in leaf:
            lows, highs = leaf.pop("reals")
            leaf["bins"], counts = [lows, highs, counts[: len(lows)]], counts[len(lows) :]
    return States(layout)


def bins_of(states: States, columns: Floats) -> list[Floats]:
    """For many observations, each a column, the labels that `states` would give them."""
    return [
        np.floor((row - cut[0]) * (cut[2] / (cut[1] - cut[0]))).clip(0, cut[2] - 1) if cut else row
        for row, cut in zip(columns, states.cuts, strict=True)
    ]


def measured_layout(
    space: spaces.Space[Any], name: str, walk: Walk, given: list[Range | None] | None = None
) -> Layout:
    """The space's layout, with a finite range for every number in a Box."""
    layout = layout_of(space, boxes_as_reals=True)
    boxes = [leaf["reals"] for leaf in leaves(layout) if "reals" in leaf]
    places = [(lows, highs, index) for lows, highs in boxes for index in range(len(lows))]
    given = given or [None] * len(places)
    seen: Any = _seen(layout, space, name, walk, len(places)) if None in given else given
    for (lows, highs, index), chosen, typical in zip(places, given, seen, strict=True):
        lows[index], highs[index] = chosen or _sensible(lows[index], highs[index], *typical)
    return layout


def _sensible(low: float, high: float, least: float, most: float) -> Range:
    """A range, from the declared bounds and the extremes that were seen."""
    is_bounded = max(-low, high) < NO_REAL_BOUND
    if is_bounded and high > low and (least == most or high - low < TOO_WIDE * (most - least)):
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


def _seen(layout: Layout, space: spaces.Space[Any], name: str, walk: Walk, size: int) -> Any:
    """The least and the most of each number, over a walk."""
    is_box = ["reals" in leaf for leaf in leaves(layout)]
    least, most = np.full(size, np.inf), np.full(size, -np.inf)
    for observation in walk():
        try:
            parts = zip(leaf_values(layout, observation), is_box, strict=True)
            numbers = np.concatenate([np.ravel(part) for part, wanted in parts if wanted])
            numbers = np.asarray_chkfinite(numbers, float).reshape(size)
        except MISFIT:
            raise misfit(name, observation, space) from None
        least, most = np.minimum(least, numbers), np.maximum(most, numbers)
    return list(zip(least.tolist(), most.tolist(), strict=True))


def _each(option: str, given: Any, n_numbers: int, name: str) -> list[Any]:
    """One entry for each number. A single entry stands for all of them."""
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
    return parts * (n_numbers // len(parts))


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
