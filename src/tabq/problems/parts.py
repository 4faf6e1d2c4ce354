"""The parts of a state, such as (stock, arriving), and what they are called."""

import copy
import dataclasses
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from tabq.errors import TabqError

_ATOMS = frozenset({int, float, bool, str, type(None)})


class WithNames:
    """Labels whose parts have names."""

    names: tuple[str, ...]


class NamedLabels(list[Hashable], WithNames):
    def __init__(self, labels: Iterable[Hashable] = (), names: Iterable[str] = ()) -> None:
        super().__init__(labels)
        self.names = tuple(names)


class MetLabels(NamedLabels):
    """Labels in an order that the user did not give, and can know only if they are numbers."""


def numbers_in(label: object) -> tuple[Any, ...]:
    """Its parts, if they are all numbers or truths, and else nothing."""
    parts = parts_of(label)
    return (
        parts if all(isinstance(part, int | float | np.number | np.bool_) for part in parts) else ()
    )


def parts_of(label: object) -> tuple[Any, ...]:
    if isinstance(label, tuple):
        return label
    if dataclasses.is_dataclass(label):
        return tuple(getattr(label, field.name) for field in dataclasses.fields(label))
    return (label,)


def own_names(label: object) -> tuple[str, ...]:
    """The fields of a named tuple or a dataclass."""
    if dataclasses.is_dataclass(label):
        return tuple(field.name for field in dataclasses.fields(label))
    return tuple(getattr(label, "_fields", ()))


def names_of(labels: Sequence[Hashable]) -> tuple[str, ...]:
    """Empty where nobody has named the parts."""
    given = labels.names if isinstance(labels, WithNames) else ()
    return given or (own_names(labels[0]) if len(labels) else ())


def is_number(value: object) -> bool:
    return type(value) in (int, float) or isinstance(value, np.integer | np.floating)


def split_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """`names` may be one text, as in "stock,day"."""
    is_list = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(str(name).strip() for name in (names if is_list else str(names).split(",")))


def given_names(names: str | Iterable[str], example: Hashable) -> tuple[str, ...]:
    found = split_names(names)
    if len(found) != (count := len(parts_of(example))):
        raise TabqError(
            f"state_names has {len(found)} names, but the state {example!r} has {count} "
            f"part{'s' * (count != 1)}."
        )
    return found


def unstarred(names: Sequence[str], count: int) -> tuple[str, ...]:
    """For `count` parts: `on_hand, *rest` gives on_hand, rest[0], rest[1] and so on."""
    spare = range(count - len(names) + 1)
    groups = ([f"{name[1:]}[{n}]" for n in spare] if name[0] == "*" else [name] for name in names)
    return tuple(name for group in groups for name in group)


def is_plain(label: object) -> bool:
    """Whether it is one of Python's own numbers or texts, or a flat tuple of them, as most are."""
    return _ATOMS.issuperset(map(type, label) if type(label) is tuple else [type(label)])


def plain_label(label: object) -> Any:
    """An equal label with Python's numbers in place of NumPy's, which print badly."""
    if is_plain(label):
        return label
    if isinstance(label, np.generic):
        return label.item()
    if type(label) is tuple:
        return tuple(map(plain_label, label))
    if isinstance(label, tuple) and hasattr(label, "_make"):
        return label._make(map(plain_label, label))
    if dataclasses.is_dataclass(label) and any(isinstance(p, np.generic) for p in parts_of(label)):
        label = copy.copy(label)
        for name, part in zip(own_names(label), parts_of(label), strict=True):
            object.__setattr__(label, name, plain_label(part))  # it may be frozen
    return label
