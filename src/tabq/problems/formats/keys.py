"""JSON as Python's dicts become it, with keys such as "(0, 'up')". No key is ever run as code."""

import json
import re
from collections import Counter
from collections.abc import Hashable

from tabq.errors import TabqError
from tabq.problems.labels import NUMPY_SCALAR, as_number

MOST_NESTED, LONGEST_KEY = 20, 10_000
_PART = re.compile(r"""'[^']*'|"[^"]*"|<[^<>]*>|[(),\[\]]|[^\s(),\[\]][^(),\[\]]*""")
_ENUM = re.compile(r"<\w+\.\w+: (.*)>")


def parse_json(text: str) -> object:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        advice = " Write it with json.dump, not with print or str." * ("'" in text or "(" in text)
        place = f"line {error.lineno}, column {error.colno}"
        raise TabqError(f"it is not valid JSON ({error.msg}: {place}).{advice}") from None
    except TabqError:
        raise
    except (RecursionError, ValueError):
        raise TabqError("it is nested too deeply, or has a number that is too long.") from None


def label_of(key: object, depth: int = 0) -> Hashable:
    """What a key or a JSON value stood for: (0, 'up') for "(0, 'up')" and for [0, "up"]."""
    if isinstance(key, str):
        return _parsed(key)
    key = key.tolist() if hasattr(key, "tolist") else key
    if isinstance(key, list | tuple) and depth < MOST_NESTED:
        return tuple(label_of(part, depth + 1) for part in key)
    if isinstance(key, list | dict | set):
        raise TabqError(f"a {type(key).__name__} cannot be a state or an action.")
    label: Hashable = key
    return label


def _parsed(text: str) -> Hashable:
    """A number, a truth value or a tuple, if the text spells one, and otherwise the text."""
    if not text.startswith(("(", "[")) or len(text) > LONGEST_KEY:
        return _scalar(text)
    open_tuples: list[list[Hashable]] = [[]]
    for part in _PART.findall(NUMPY_SCALAR.sub(r"\1\2", text)):
        if part in "([" and len(open_tuples) < MOST_NESTED:
            open_tuples.append([])
        elif part in ")]" and len(open_tuples) > 1:
            closed = tuple(open_tuples.pop())
            open_tuples[-1].append(closed)
        elif part in "([)]":
            return text
        elif part != ",":
            part = enum[1] if (enum := _ENUM.fullmatch(part)) else part.strip()
            is_quoted = len(part) > 1 and part[0] == part[-1] and part[0] in "'\""
            open_tuples[-1].append(part[1:-1] if is_quoted else _scalar(part))
    is_whole = len(open_tuples) == len(open_tuples[0]) == 1 and text[0] + text[-1] in ("()", "[]")
    return open_tuples[0][0] if is_whole else text


def _scalar(text: str) -> Hashable:
    if text in ("True", "False"):
        return text == "True"
    number = as_number(text)
    return number if isinstance(number, int) or str(number) == text != "None" else text


def _without_repeats(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise TabqError(f"it has the key {key[:60]!r} twice.")
    return found
