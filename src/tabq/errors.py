"""The one error that users see, and the checks that raise it."""

import math
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from decimal import Decimal, InvalidOperation
from difflib import get_close_matches
from typing import Any


class TabqError(ValueError):
    """Bad input. The message names the cause and the place, and needs no traceback.

    Any further arguments are lines of code for the user to run.
    """

    def __str__(self) -> str:
        return "\n".join(map(str, self.args))


def number(name: str, given: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """`given` as a finite float from `low` to `high` inclusive."""
    try:
        value = float(given)
    except (TypeError, ValueError, OverflowError):
        raise TabqError(f"{name} must be a number, not {given!r}.") from None
    if not math.isfinite(value):
        raise TabqError(f"{name} must be a finite number, not {given}.")
    if not low <= value <= high:
        span = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise TabqError(f"{name} must be {span}, not {given}.")
    return value


def whole_number(name: str, given: Any, low: int = 0, high: int = 2**62) -> int:
    """`given` as an int from `low` to `high` inclusive. `1e7` and `10_000_000` are accepted."""
    try:
        value = Decimal(str(given))
    except InvalidOperation:
        value = Decimal("NaN")
    if not value.is_finite() or value != value.to_integral_value():
        raise TabqError(f"{name} must be a whole number, such as 1000 or 1e6, not {given!r}.")
    if not low <= value <= high:
        span = f"at least {low:,}" if value < low else f"at most {high:,}"
        raise TabqError(f"{name} must be {span}, not {given}.")
    return int(value)


def checked_seed(given: Any) -> int:
    return whole_number("seed", given, 0, 2**128)


def one_of(name: str, given: Any, choices: Iterable[str]) -> str:
    """The choice that `given` names, in any letter case, with `_` standing for `-`."""
    choices = list(choices)
    if isinstance(given, str) and given in choices:
        return given
    by_spelling = {_spelling(choice): choice for choice in choices}
    if _spelling(given) in by_spelling:
        return by_spelling[_spelling(given)]
    hint = suggestion(str(given), choices)
    raise TabqError(f"Unknown {name} {given!r}.{hint} Choose from: {', '.join(choices)}.")


def suggestion(given: str, known: Iterable[str]) -> str:
    """ " Did you mean ...?" when a known name is close to `given`, else nothing."""
    by_lower_case = {name.lower(): name for name in known}
    close = get_close_matches(given.lower(), by_lower_case, n=1, cutoff=0.7)
    return f" Did you mean {by_lower_case[close[0]]}?" if close else ""


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Turn whatever a damaged file sets off into one plain message."""
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise TabqError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise TabqError(f"{path} is damaged, or is not a run saved by tabq ({cause}).") from None


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Puts the place before any error's message."""
    try:
        yield
    except TabqError as error:
        raise TabqError(f"{place}: {error.args[0]}", *error.args[1:]) from None


def printable(text: object) -> str:
    """Users' text with its control characters spelled out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def rounded(text: str) -> str:
    """With 1.4 for 1.4000000000000001, except between quotes, where a repr has users' text."""
    quoted_or_long = r"""(['"])(?:\\.|[^\\])*?\1|\d+\.\d{7,}"""
    return re.sub(quoted_or_long, lambda it: it[0] if it[1] else f"{float(it[0]):.10g}", text)


def tidy(value: object) -> str:
    """As `str` gives it, with its floats rounded."""
    return rounded(str(value)) if isinstance(value, float | tuple | list | dict) else str(value)


def tell(message: str) -> None:
    """Say something on stderr. A terminal that has been closed must not stop a save."""
    with suppress(OSError):
        print(printable(message), file=sys.stderr)


def _spelling(name: Any) -> str:
    return str(name).strip().lower().replace("_", "-")
