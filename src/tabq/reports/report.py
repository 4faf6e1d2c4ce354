"""A report is a list of sections. These are its parts, and the words that all reports share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tabq.problems.problem import Problem


class Fact(NamedTuple):
    label: str
    value: str
    remark: str = ""

    @property
    def text(self) -> str:
        return f"{self.label}: {self.value}" + f" ({self.remark})" * bool(self.remark)


class Listing(NamedTuple):
    title: str
    header: tuple[str, ...]
    rows: list[tuple[str, ...]]
    footer: str = ""


@dataclass
class Section:
    """What one part of a result has to say. Each kind of line has its own place on the page."""

    verdict: str = ""
    good: bool | None = None  # colours the verdict
    facts: list[Fact] = field(default_factory=list)
    arrows: list[str] = field(default_factory=list)  # a policy as a map, one line for each row
    tables: list[Listing] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Report(NamedTuple):
    """`sections` have the answer, and whatever else would change what the reader does."""

    title: str
    subtitle: str
    sections: list[Section]
    details: Callable[[], list[Section]] = list  # a call, since some figures take time to work out

    def in_full(self) -> "Report":
        """With those of the details that it does not have already."""
        page, more = self.page, self.details()
        facts = [it for each in more for it in each.facts if it not in page.facts]
        notes = [it for each in more for it in each.notes if it not in page.notes]
        return Report(self.title, self.subtitle, [page, Section(facts=facts, notes=notes)])

    @property
    def page(self) -> Section:
        """The sections as one. Any bad news colours the verdict."""
        page = Section(" ".join(each.verdict for each in self.sections if each.verdict).strip())
        for each in self.sections:
            page.good = page.good if each.good is None or page.good is False else each.good
            page.facts += each.facts
            page.arrows += each.arrows
            page.tables += each.tables
            page.warnings += each.warnings
            page.notes += each.notes
        return page


def own_terms(problem: Problem, usual: str = "value") -> tuple[int, str]:
    """The sign and the noun to show a value with: a problem given in costs is told in costs."""
    return (-1, "cost") if problem.costs else (1, usual)


def per_step(problem: Problem) -> str:
    """What a long-run average is for."""
    return "for each unit of time" if problem.has_durations else "a step"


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


def joined(parts: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def short(value: float, digits: int = 6) -> str:
    """Such as 10, 1.5k or 2M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.{digits}g}{suffix}"
    return f"{value:.{digits}g}"
