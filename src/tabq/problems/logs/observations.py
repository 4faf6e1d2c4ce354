"""Observations and actions with several parts, as a column for each number in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.errors import TabqError
from tabq.files import decoded

MOST_PARTS = 64  # numbers in one observation

Arrays = dict[str, NDArray[Any]]


def split(stem: str, values: Any) -> Arrays:
    """The column `obs`, or `obs[0]` and `obs[1]`, or `obs[stock]` and `obs[day]`."""
    if isinstance(values, tuple) and all(isinstance(part, np.ndarray) for part in values):
        values = dict(enumerate(values))
    elif isinstance(values, list | tuple) and values and isinstance(values[0], Mapping | tuple):
        keys = values[0] if isinstance(values[0], Mapping) else range(len(values[0]))
        if any(not isinstance(one, Mapping | tuple) or len(one) != len(keys) for one in values):
            raise TabqError(f"the entries of {stem} do not all have the same parts.")
        values = {key: [dict(_items(one)).get(key) for one in values] for key in keys}
    if isinstance(values, Mapping):
        parts = (split(f"{stem}[{key}]", part) for key, part in values.items())
        columns = {name: column for part in parts for name, column in part.items()}
        _require_few(len(columns))
        return columns
    values = values if hasattr(values, "shape") else as_array(values)  # HDF5 is not read yet
    width = int(np.prod(values.shape[1:]))
    first = np.asarray(values[0] if values.shape and len(values) else 0)
    if first.dtype == np.uint8 and first.size > MOST_PARTS:  # pixels, or Minari's JPEG files
        raise TabqError("the observations are images. Reduce each to the few numbers that matter.")
    _require_few(width)
    if width == 1:
        return {stem: one_each(stem, values)}
    table = as_array(values).reshape(len(values), width)
    return {f"{stem}[{index}]": table[:, index] for index in range(width)}


def in_order(values: object, space: object) -> object:
    """Parts in their own order. `space` is Gymnasium's, Minari's JSON for one, or None."""
    if not isinstance(values, Mapping | tuple):
        return values
    parts = {str(key).removeprefix("_index_"): part for key, part in _items(values)}
    own = space.get("subspaces") if isinstance(space, dict) else getattr(space, "spaces", None)
    spaces = {str(key): subspace for key, subspace in _items(own or ())}
    keys = sorted(parts, key=int) if all(map(str.isdecimal, parts)) else parts
    return {key: in_order(parts[key], spaces.get(key)) for key in spaces or keys}


def state_of(observation: object, names: Sequence[str]) -> object:
    """A raw observation as the label of a log whose states have these columns, if it is one."""
    leaves = dict(_leaves("obs", observation))
    keys = [name if name in leaves else f"obs[{name}]" for name in names]
    if not (keys and all(key in leaves for key in keys)):
        if hasattr(observation, "keys") or len(leaves) != max(1, len(names)):
            return observation
        keys = list(leaves)
    return tuple(leaves[key] for key in keys) if len(keys) > 1 else leaves[keys[0]]


def one_each(name: str, given: object) -> NDArray[Any]:
    values = as_array(given)
    if values.ndim == 0 or values.size != len(values):
        raise TabqError(f"{name} needs one entry for each step, not the shape {values.shape}.")
    return values.reshape(len(values))


def as_array(given: object) -> NDArray[Any]:
    try:
        values = np.asarray(given)
    except ValueError:
        raise TabqError("an array has rows of different lengths.") from None
    if values.size and isinstance(values.flat[0], bytes):  # as HDF5 gives text
        values = np.vectorize(cache(lambda data: decoded(data).text), [object])(values)
    return np.array(given, dtype=object) if values.dtype.kind == "U" else values


def _items(parts: Any) -> Iterable[tuple[Any, Any]]:
    return dict(parts).items() if hasattr(parts, "keys") else enumerate(parts)


def _leaves(name: str, value: object) -> Iterator[tuple[str, object]]:
    """One observation's numbers, under the names that `split` gives their columns."""
    if isinstance(value, np.ndarray):
        value = value.flat[0] if value.size == 1 else list(value.flat)
    if isinstance(value, list | tuple) or hasattr(value, "keys"):
        for key, part in _items(value):
            yield from _leaves(f"{name}[{key}]", part)
    else:  # a 32-bit 0.7 is 0.7, as it is in the log
        yield name, float(str(value)) if isinstance(value, np.float32) else value


def _require_few(width: int) -> None:
    if width > MOST_PARTS:
        raise TabqError(
            f"an observation has {width:,} numbers, and the limit is {MOST_PARTS}. "
            "Reduce them to the few that matter."
        )
