"""A report's parts, apart from how they are drawn, and the words that reports share."""

import math
from dataclasses import dataclass, field
from functools import singledispatch
from importlib import import_module
from typing import Any, NamedTuple

from tabq.runs.result import Result


class Fact(NamedTuple):
    label: str
    value: str
    remark: str = ""


class Table(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footer: str = ""


@dataclass
class Report:
    title: str
    subtitle: str = ""
    verdict: str = ""
    good: bool | None = None  # colours the verdict
    facts: list[Fact] = field(default_factory=list)
    arrows: list[str] = field(default_factory=list)  # a grid's policy, one line for each row
    tables: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@singledispatch
def describe(result: Result) -> Report:
    """Each kind of result registers its report, in a module under `views/reports`."""
    raise NotImplementedError(type(result).__name__)


def report_of(result: Result) -> Report:
    import_module(f"tabq.views.reports.{result.kind}")
    return describe(result)


def figure(value: float | None, digits: int = 6) -> str:
    """A number as people read it."""
    if value is None or math.isnan(value):
        return "undefined"
    if math.isinf(value):
        return "infinite" if value > 0 else "minus infinity"
    return f"{value:,.0f}" if 10**digits <= abs(value) < 1e15 else f"{value + 0.0:.{digits}g}"


def percent(share: float) -> str:
    """Never rounded to 0% or 100% unless it is."""
    if 0 < share < 1e-6:
        return "under 0.0001%"
    if share < 0.1:
        return f"{100 * share:.2g}%"
    return f"{100 * (min(share, 0.999) if share < 1 - 1e-9 else share):,.1f}%".replace(".0%", "%")


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.2g} ms" if seconds < 0.0995 else f"{seconds:,.2f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings_line(settings: dict[str, Any], without: tuple[str, ...] = ()) -> str:
    return ", ".join(f"{name} {value}" for name, value in settings.items() if name not in without)
