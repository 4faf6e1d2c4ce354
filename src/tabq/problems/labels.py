"""Users' names for states and actions: from text, to text, and finding one however it is typed."""

import re
import unicodedata
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

_ANY_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# As programs write numbers. 007, +1 and 2e3 are names.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?([eE][+-][0-9]{1,2})?")
_TRUTHS = {"true": True, "false": False}


class LabelIndex:
    """Finds a label's place: 3 by "3.0", and (1, "a") by "(1, 'a')" or "1,a"."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.labels = labels

    def find(self, label: Any) -> int | None:
        if isinstance(label, Hashable) and label in self._exact:
            return self._exact[label]
        found = self._by_text.get(str(label))
        return self._by_spelling.get(_spelling(label)) if found is None else found

    @cached_property
    def _exact(self) -> dict[Hashable, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def _by_text(self) -> dict[str, int | None]:
        return self._unless_shared(str)

    @cached_property
    def _by_spelling(self) -> dict[str, int | None]:
        return self._unless_shared(_spelling)

    def _unless_shared(self, key_of: Callable[[Any], str]) -> dict[str, int | None]:
        places: dict[str, int | None] = {}
        for index, key in enumerate(map(key_of, self.labels)):
            places[key] = None if key in places else index
        return places


def labels_from(columns: Sequence[Sequence[str]], decimal_comma: bool = False) -> dict[str, Any]:
    """The label that each text stands for, in columns that name the same things.

    Numbers are read as numbers if one column holds nothing else. Otherwise all is text.
    """
    texts = set().union(*columns)
    if all(text.lower() in _TRUTHS for text in texts):
        return {text: _TRUTHS[text.lower()] for text in texts}
    numbers = {text: as_number(text) for text in texts}
    # Where every label has a comma they may be coordinates, and 1,10 is not 1,1.
    if decimal_comma and any(isinstance(number, int) for number in numbers.values()):
        numbers = {text: as_number(text.replace(",", ".")) for text in texts}
    if not any(all(numbers[text] is not None for text in column) for column in columns):
        return {text: from_cell(text) for text in texts}
    return {text: from_cell(text) if n is None else n for text, n in numbers.items()}


def as_number(text: str) -> int | float | None:
    """The number that `text` spells, unless that would lose digits."""
    if not (match := _PLAIN_NUMBER.fullmatch(text)):
        return None
    if match.lastindex == 1:
        return int(text)
    exact = Decimal(text)
    if exact == int(exact):
        return int(exact)
    return float(text) if Decimal(repr(float(text))) == exact else None


def as_cell(label: Hashable) -> str:
    """A label as text that no spreadsheet will run: an apostrophe goes before any formula."""
    text = str(label)
    is_formula = text.lstrip("'").lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r"))
    return "'" + text if is_formula and not _ANY_NUMBER.fullmatch(text) else text


def from_cell(text: str) -> str:
    return text[1:] if text.startswith("'") and as_cell(text[1:]) == text else text


def listed(labels: Sequence[Any], most: int = 8) -> str:
    shown = ", ".join(map(repr, labels[:most]))
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def lookalike_note(labels: Sequence[Hashable]) -> tuple[str, ...]:
    """Points out labels that may be one label, typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (other := seen.setdefault(label.casefold(), label)) != label:
            return (f"{other!r} and {label!r} differ only in letter case, and were kept apart.",)
    return ()


def _spelling(label: Any) -> str:
    if isinstance(label, np.generic | np.ndarray):
        label = label.tolist()
    if isinstance(label, tuple | list):
        return ",".join(map(_spelling, label))
    text = unicodedata.normalize("NFC", str(label))
    parts = (part.strip(" '()[]") for part in text.split(","))
    numbers = ((part, _TRUTHS.get(part.lower(), as_number(part))) for part in parts)
    return ",".join(part if number is None else str(number + 0) for part, number in numbers)
