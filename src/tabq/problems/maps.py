"""Grids as text: optional `name: value` settings, then one line for each row of cells."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from tabq.errors import TabqError, naming, number, one_of, whole_number
from tabq.problems.labels import listed

START, FLOOR, WALL, GOAL, HOLE, CLIFF = "S", ".", "#", "G", "H", "C"
DEFAULT_REWARDS = {GOAL: 1.0, HOLE: -1.0, CLIFF: -100.0}
MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
KINDS = {"start": START, "floor": FLOOR, "wall": WALL, "goal": GOAL, "hole": HOLE, "cliff": CLIFF}
_CAPITALS = {cell: cell for cell in KINDS.values()} | {"X": WALL, "F": FLOOR, " ": FLOOR}
ALPHABET = _CAPITALS | {letter.lower(): cell for letter, cell in _CAPITALS.items()}

SETTINGS = ("legend", "step_reward", "slip", "wind", "moves", "gamma", "time_limit")
_SETTING_LINE = re.compile(r"\s*([A-Za-z][A-Za-z_ -]{2,40}?)\s*[:=]\s*(\S.*)")
_LEGEND_ENTRY = re.compile(r"\s*(\S)\s*=\s*([^\s,;]+)[\s,;]*")


def parse_map(text: str, legend: str | Mapping[str, object] | None = None) -> dict[str, Any]:
    """A Grid's fields."""
    settings: dict[str, Any] = {}
    lines: dict[int, str] = {}
    for line_number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        if match := _SETTING_LINE.fullmatch(line):
            with naming(f"Line {line_number}"):
                name = one_of("setting", match[1].replace(" ", "_"), SETTINGS)
                if name in settings:
                    raise TabqError(f"{name} is set twice.")
                settings[name] = parse_setting(name, match[2].strip())
        elif line:
            lines[line_number] = line
    meanings = settings.pop("legend", {}) | _parse_legend(legend or {})
    rewards = {letter: value for letter, value in meanings.items() if isinstance(value, float)}
    alphabet = ALPHABET | meanings | {letter: letter for letter in rewards}
    return {"rows": _rows(lines, alphabet), "rewards": rewards} | settings


def is_like_map(text: str, any_letters: bool = False) -> bool:
    """Whether it is meant for a map, even a faulty one: it has a map's settings or its cells.

    With `any_letters`, rows of one length in a few other letters count too.
    """
    lines = [line for line in text[:100_000].splitlines() if line.strip()]
    settings = [match[1] for line in lines if (match := _SETTING_LINE.fullmatch(line))]
    rows = [re.sub(r"[\s,;]", "", line) for line in lines if not _SETTING_LINE.fullmatch(line)]
    if any(name.lower().replace(" ", "_") in SETTINGS for name in settings) and rows:
        return len(set("".join(rows))) < 20
    cells = "".join(rows)
    if any_letters and rows:
        width, count = Counter(map(len, rows)).most_common(1)[0]
        return width > 1 and count > max(1, len(rows) / 2) and len(set(cells)) <= 10
    is_drawn = sum(set(row) <= ALPHABET.keys() for row in rows) > len(rows) / 2
    return not lines or is_drawn or sum(cell in ALPHABET for cell in cells) > 0.6 * len(cells)


def parse_setting(name: str, given: Any) -> Any:
    """A setting's checked value, from that or from its text."""
    is_list = isinstance(given, Iterable) and not isinstance(given, str)
    words = given if is_list else str(given).replace(",", " ").split()
    match name:
        case "legend":
            return _parse_legend(given)
        case "wind":
            return tuple(whole_number(name, word, -1000, 1000) for word in words)
        case "moves":
            return tuple(one_of("move", word, MOVES) for word in words)
        case "time_limit":
            return whole_number(name, given, 1)
        case "slip" | "gamma":
            return number(name, given, 0, 1)
    return number(name, given)


def _parse_legend(legend: str | Mapping[str, object]) -> dict[str, Any]:
    """Each letter's meaning: one of the usual cells, or the reward of an exit."""
    if not isinstance(legend, Mapping):
        if _LEGEND_ENTRY.sub("", text := str(legend)).strip():
            raise TabqError(f"Cannot read the legend {text!r}. Write it like w=wall,a=start,b=10.")
        legend = dict(_LEGEND_ENTRY.findall(text))
    meanings: dict[str, Any] = {}
    for letter, meaning in legend.items():
        cell = KINDS.get(str(meaning).lower()) or ALPHABET.get(str(meaning))
        try:
            meanings[letter] = cell or number("reward", meaning)
        except TabqError:
            raise TabqError(
                f"The legend gives {letter!r} the meaning {meaning!r}. "
                f"Use a reward, or one of: {', '.join(KINDS)}."
            ) from None
    return meanings


def _rows(lines: dict[int, str], alphabet: dict[str, str]) -> tuple[str, ...]:
    trimmed = {n: line.strip() for n, line in lines.items() if line.strip()}
    if not trimmed:
        raise TabqError("The map is empty.")
    stride = 2 if _has_separators(list(trimmed.values()), alphabet) else 1
    # Spaces round the map are only margins, unless the map draws its floor with spaces.
    spaces_are_floor = stride == 1 and (
        any(" " in line for line in trimmed.values())
        or (
            len(set(map(len, lines.values()))) == 1 and not _draws_floor(trimmed.values(), alphabet)
        )
    )
    drawn = lines if spaces_are_floor else _with_rows_of_spaces(lines, trimmed)

    unknown = {cell for line in drawn.values() for cell in line[::stride]} - alphabet.keys()
    for line_number, line in drawn.items():
        for letter in sorted(unknown.intersection(line[::stride]), key=line.index):
            others = unknown - {letter}
            also = f" Nor is any of {listed(sorted(others))}." if others else ""
            raise TabqError(
                f"Line {line_number}, column {lines[line_number].index(letter) + 1}: "
                f"{letter!r} is not a cell.{also} A map uses S G # X . F H C and space, with no "
                "title. Give other letters a meaning with a legend, such as "
                f"--legend '{letter}=wall'."
            )
    rows = {n: line[::stride].translate(str.maketrans(alphabet)) for n, line in drawn.items()}
    first, width = next((n, len(row)) for n, row in rows.items())
    for line_number, row in rows.items():
        if len(row) != width:
            raise TabqError(
                f"Line {line_number}, column {min(len(row), width) * stride + 1}: this row has "
                f"{len(row)} cells, but the row on line {first} has {width}."
            )
    return tuple(rows.values())


def _with_rows_of_spaces(lines: dict[int, str], trimmed: dict[int, str]) -> dict[int, str]:
    """Between two rows, a line of spaces as wide as they are is a row of floor."""
    first, last = min(trimmed), max(trimmed)
    width, end = len(trimmed[first]), len(lines[first].rstrip())
    drawn = {}
    for n, line in lines.items():
        is_inside = first < n < last
        if n in trimmed or (is_inside and line == " " * end):
            drawn[n] = trimmed.get(n, " " * width)
        elif line == " " * end or (is_inside and line.count(" ") > end - width):
            raise TabqError(
                f"Line {n} has only spaces, so it may be a row of floor or a blank line. "
                "Draw floor as '.', or delete the line."
            )
    return drawn


def _draws_floor(lines: Iterable[str], alphabet: dict[str, str]) -> bool:
    """Whether some visible letter in the map means floor."""
    return any(alphabet.get(letter) == FLOOR for letter in set("".join(lines)) - {" "})


def _has_separators(lines: list[str], alphabet: dict[str, str]) -> bool:
    """Whether the map is written like `S . . G` or `S,.,.,G`."""
    between = set("".join(line[1::2] for line in lines))
    if between == {" "}:
        return _draws_floor(lines, alphabet)
    return len(between) == 1 and between <= set(",;\t") - alphabet.keys()
