"""Users' names for states and actions: from text, to text, and finding one however it is typed."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import is_dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from tabq.problems.growing import saved_form

_ANY_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
# As programs write numbers. 007, +1 and 2e3 are names.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]{1,40})?([eE][+-][0-9]{1,2})?")
# NumPy 2 writes a number inside a tuple as np.int64(3).
NUMPY_SCALAR = re.compile(r"\b(?:np|numpy)\.(?:\w+\(([^()]*)\)|(True|False)_)")
_ROW_OF_NUMBERS = re.compile(r"(?=\(.*\)$|\[.*\]$)(?:[-+.,\s\d()\[\]]|(?<=[\d.])e|np\.\w+)++", re.S)
_TRUTHS = {"true": True, "false": False}


class Respelled(list[Hashable]):
    """Labels that know how else they may be written, such as a board as text or as a tuple."""

    def __init__(
        self, labels: Iterable[Hashable], meanings: Callable[[Any], list[Hashable]]
    ) -> None:
        super().__init__(labels)
        self.meanings = meanings


class LabelIndex:
    """Finds a label's place: 3 by "3.0", and (1, "a") by "(1, 'a')" or "1,a"."""

    def __init__(self, labels: Sequence[Hashable]) -> None:
        self.labels = labels

    def find(self, label: Any) -> int | None:
        if isinstance(label, Hashable) and label in self._exact:
            return self._exact[label]
        for meant in self.labels.meanings(label) if isinstance(self.labels, Respelled) else ():
            if meant in self._exact:
                return self._exact[meant]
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
    is_numeric = any(all(numbers[text] is not None for text in column) for column in columns)
    if not is_numeric or _are_section_numbers(columns, numbers):
        first: dict[str, str] = {}  # (0, 1), (0,1) and [0. 1.] are one label
        rows = sorted(filter(_ROW_OF_NUMBERS.fullmatch, texts), key=lambda text: (len(text), text))
        alike = {text: first.setdefault(_nesting(text) + _spelling(text), text) for text in rows}
        return {text: alike.get(text) or from_cell(text) for text in texts}
    return {text: from_cell(text) if n is None else n for text, n in numbers.items()}


def _are_section_numbers(columns: Sequence[Sequence[str]], numbers: dict[str, Any]) -> bool:
    """Whether 1.1 and 1.10 are both there, and not because one column pads its decimals."""
    fractions = [text for text, number in numbers.items() if isinstance(number, float)]
    spellings = Counter(numbers[text] for text in fractions if "e" not in text.lower())
    for column in columns if max(spellings.values(), default=0) > 1 else ():
        own = [text for text in column if isinstance(numbers[text], float)]
        widths = {len(re.split("[.,]", text)[-1]) for text in own}
        if len(widths) > 1 and any(t.endswith("0") and spellings[numbers[t]] > 1 for t in own):
            return True
    return False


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


def listed(labels: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(repr, labels[:most]))
    return shown if len(labels) <= most else f"{shown} and {len(labels) - most:,} more"


def lookalike_note(labels: Sequence[Hashable]) -> tuple[str, ...]:
    """Points out labels that may be one label, typed in two ways."""
    seen: dict[str, str] = {}
    for label in labels:
        if isinstance(label, str) and (other := seen.setdefault(label.casefold(), label)) != label:
            return (f"{other!r} and {label!r} differ only in letter case, and were kept apart.",)
    decimals = (label for label in labels if isinstance(label, str) and "." in label)
    for label in decimals:
        if label.endswith("0") and as_number(label) and (other := label.rstrip("0")) in seen:
            return (f"{other!r} and {label!r} were read as two names, not as one number.",)
    return ()


def _nesting(text: str) -> str:
    """((1,), (2, 3)) and ((1, 2), (3,)) differ in this alone."""
    marked = re.sub(r"[^\s,()\[\]]+", "n", NUMPY_SCALAR.sub("0", text))
    return marked.translate(str.maketrans("[]", "()", ", \n"))


def _spelling(label: object) -> str:
    if type(label) is int:  # as most parts of a million states are
        return str(label)
    if is_dataclass(label) or isinstance(label, frozenset):
        label = saved_form(label)  # which is all that a saved run holds of it
    if isinstance(label, np.generic | np.ndarray):
        label = label.tolist()
    if isinstance(label, tuple | list):
        return ",".join(map(_spelling, label))
    text = unicodedata.normalize("NFC", str(label))
    text = NUMPY_SCALAR.sub(r"\1\2", text).replace("frozenset(", "")
    parts = [part.strip(" '()[]") for part in text.split(",")]
    if _ROW_OF_NUMBERS.fullmatch(text):  # an array has no commas, and writes 1.0 as 1.
        parts = [part.rstrip(".") for part in re.findall(r"[^\s,()\[\]]+", text)]
    numbers = ((part, _TRUTHS.get(part.lower(), as_number(part))) for part in parts)
    return ",".join(part if number is None else str(number + 0) for part, number in numbers)
