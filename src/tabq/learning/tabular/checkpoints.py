"""Taking a learner apart into named arrays, to copy or save it, and putting it together again."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from tabq.errors import TabqError
from tabq.learning.tabular.parts import Part
from tabq.randomness import stream_at

Parts = TypeVar("Parts")


def arrays_in(parts: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each array inside nested named tuples, under a name such as `learner.rule.halves`."""
    if isinstance(parts, np.ndarray | np.void):
        yield name, np.asarray(parts)[:1] if name.endswith(".rng") else np.asarray(parts)
    for field, part in _fields(parts).items():
        yield from arrays_in(part, f"{name}.{field}")


def filled(parts: Parts, name: str, arrays: Mapping[str, Any]) -> Parts:
    """`parts`, with a copy of the matching entry of `arrays` in place of each of its arrays."""
    if name.endswith(".rng"):
        return stream_at(arrays[name].astype(np.uint64, casting="no").reshape(1))  # type: ignore[return-value]
    if isinstance(parts, np.ndarray | np.void):
        array = np.array(arrays[name], order="C")
        may_grow = name.endswith(".outcomes") and array.ndim == 1 and len(array) > 0
        if array.dtype != parts.dtype or not (array.shape == parts.shape or may_grow):
            raise TabqError(f"{name} has the wrong shape or type")
        return array[()] if parts.ndim == 0 and array.dtype.names else array  # type: ignore[return-value]
    fields = {f: filled(part, f"{name}.{f}", arrays) for f, part in _fields(parts).items()}
    if isinstance(parts, Part):
        twin = copy.copy(parts)
        vars(twin).update(copy.deepcopy(fields))
        return twin
    return type(parts)(**fields) if fields else parts


def enlarged(old: Any, blank: Any) -> Any:
    """`old`, with each array that is larger in `blank` filled out from there."""
    if isinstance(old, np.ndarray) and np.ndim(blank) == old.ndim and np.size(blank) > old.size:
        blank[tuple(map(slice, old.shape))] = old
        return blank
    larger = _fields(blank)
    fields = {name: enlarged(part, larger.get(name)) for name, part in _fields(old).items()}
    if isinstance(old, Part):
        vars(old).update(fields)
        return old
    return type(old)(**fields) if fields else old


def _fields(parts: Any) -> dict[str, Any]:
    """A Part is not frozen into a tuple where it has to run in Python."""
    return vars(parts) if isinstance(parts, Part) else getattr(parts, "_asdict", dict)()
