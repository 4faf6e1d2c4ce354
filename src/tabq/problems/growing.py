"""States that are numbered as they are met, so that only those cost memory."""

import dataclasses
import hashlib
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, NoReturn

import numpy as np

from tabq.errors import TabqError
from tabq.problems.parts import NamedLabels, given_names, own_names, parts_of, plain_label
from tabq.problems.simulators.source import failure

FIRST_ROWS = 256
SPELLED_OUT = 16  # an array with more numbers than this is known by a digest

NEEDS_FUNCTION = (
    "This run was trained with state=, which a file cannot hold. Pass that function again, "
    "as state= to tabq.load or with --resume."
)


class GrowingStates(NamedLabels):
    """`function` maps an observation to a state. By default each observation is one."""

    layout = None  # no space is laid out beforehand
    intervals = digits = ()

    def __init__(
        self,
        labels: Iterable[Hashable] = (),
        names: Iterable[str] = (),
        function: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(labels, names)
        self.function = function
        self._rows = {label: row for row, label in enumerate(self)}
        self._written: dict[str, int] = {}  # rows that a table's file names by their text

    @property
    def room(self) -> int:
        """The rows that a table keeps for them. It doubles, so that growing costs little."""
        return max(FIRST_ROWS, 1 << (len(self) - 1).bit_length())

    def number(self, observation: Any) -> int:
        """Its row, which is a new one if it has not been met."""
        state = self._state(observation)
        if not self and self.names:
            given_names(self.names, label_of(state))
        elif not self:
            self.names = own_names(state) or _names_in(state, "")
        return self.add(label_of(state))

    def add(self, label: Hashable) -> int:
        if (row := self._row(label)) is None:
            if any(part != part for part in parts_of(label)):
                raise TabqError(f"The state {label!r} holds NaN, which equals nothing.")
            row = self._rows[label] = len(self)
            self.append(plain_label(label))
        return row

    def add_written(self, text: str, label: Hashable) -> int:
        """`label` is a guess at what `text` stands for. A state that prints as `text` is it too."""
        return self._written.setdefault(text, self.add(label))

    def find(self, observation: Any) -> int | None:
        return self._row(label_of(self._state(observation)))

    def take_over(self, earlier: "GrowingStates") -> None:
        """Begin with the rows of an earlier run."""
        self[:], self.names, self._rows = earlier, earlier.names, dict(earlier._rows)

    def packed(self) -> dict[str, Any]:
        return {"met": list(map(saved_form, self)), "has_function": self.function is not None}

    @staticmethod
    def unpacked(packed: Mapping[str, Any]) -> "GrowingStates":
        function = _absent if packed["has_function"] else None
        return GrowingStates(map(saved_form, packed["met"]), (), function)

    def _state(self, observation: Any) -> object:
        try:
            return observation if self.function is None else self.function(observation)
        except TabqError:
            raise
        except Exception as error:
            raise failure("The function given as state", error) from error

    def _row(self, label: Hashable) -> int | None:
        row = self._rows.get(label)
        if row is None and (row := self._rows.get(saved_form(label))) is not None:
            self._rows[label], self[row] = row, plain_label(label)  # it came back from a file
        return self._written.get(str(label)) if row is None and self._written else row


def label_of(state: object) -> Hashable:
    """A hashable state is its own label. Arrays, lists and dicts become one flat tuple."""
    try:
        hash(state)
    except TypeError:
        parts = _flat(state)
        return parts[0] if len(parts) == 1 else tuple(parts)
    return state


def saved_form(label: object) -> Any:
    """A label made only of numbers, text and tuples, which is the same in every process."""
    if isinstance(label, np.generic):
        label = label.item()
    if type(label) in (int, str, float, bool, type(None)):
        return label
    if isinstance(label, tuple | list) or dataclasses.is_dataclass(label):
        return tuple(map(saved_form, label if isinstance(label, list) else parts_of(label)))
    if isinstance(label, frozenset):
        return "{" + ", ".join(sorted(repr(saved_form(member)) for member in label)) + "}"
    return int(label) if isinstance(label, int) else str(label)


def _flat(value: object) -> list[Hashable]:
    if isinstance(value, Mapping):
        return [part for key in sorted(value, key=str) for part in _flat(value[key])]
    if isinstance(value, tuple | list):
        return [part for each in value for part in _flat(each)]
    if isinstance(value, np.ndarray):
        if value.size <= SPELLED_OUT or value.dtype.kind not in "biuf":
            return list(value.ravel().tolist())
        numbers = value.astype(np.float64 if value.dtype.kind == "f" else np.int64, order="C")
        return ["#" + hashlib.blake2b(numbers.data, digest_size=8).hexdigest()]
    if isinstance(value, set):
        return [frozenset(value)]
    if not isinstance(value, Hashable):
        raise TabqError(
            f"A state holds a {type(value).__name__}, which is not hashable. Map each observation "
            "to a tuple with state=."
        )
    return [value]


def _names_in(state: object, name: str) -> tuple[str, ...]:
    """A dict's keys name its parts."""
    if isinstance(state, Mapping):
        keys = sorted(state, key=str)
        return tuple(each for key in keys for each in _names_in(state[key], str(key)))
    count = len(_flat(state)) if name else 0
    return (name,) if count == 1 else tuple(f"{name}[{index}]" for index in range(count))


def _absent(_: object) -> NoReturn:
    raise TabqError(NEEDS_FUNCTION)
