"""A tuned rule's value against each of its parameters."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabq.errors import printable
from tabq.evaluation.tuning.parameters import short_text
from tabq.problems.parts import is_number
from tabq.problems.problem import Problem
from tabq.reports.figures.plots import COLOURS, FAINT, titled
from tabq.reports.report import own_terms


def tuning_figure(
    title: str, problem: Problem, valued: list[tuple[dict[str, Any], float]], optimum: float | None
) -> Figure:
    """`valued` has each candidate's arguments and value, with the winner first."""
    (sign, noun), best = own_terms(problem), valued[0][0]
    names = [n for n in best if len({repr(it[n]) for it, _ in valued}) > 1] or [*best][:1]
    columns = min(len(names), 3)
    rows = math.ceil(len(names) / columns)
    figure = titled(Figure(figsize=(max(4.5 * columns, 9), 3.6 * rows + 0.5)), title)
    values = [sign * value for _, value in valued]
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, place, xlabel=printable(name), ylabel=noun)
        xs = [arguments[name] for arguments, _ in valued]
        xs = xs if all(map(is_number, xs)) else [printable(short_text(x)) for x in xs]
        # Where few of its values come twice, as in a search, there is no best for each to join up.
        tops = {x: y for y, x in sorted(zip(values, xs, strict=True), reverse=sign < 0)}
        if is_number(xs[0]) and (len(names) == 1 or len(tops) <= len(xs) / 2):
            axes.plot(*zip(*sorted(tops.items()), strict=True), label="the best at each value")
        axes.plot(xs, values, "o", color=COLOURS[0], ms=3, alpha=0.35, label="candidates")
        axes.plot(xs[:1], values[:1], "*", color=COLOURS[1], ms=13, label="chosen")
        if optimum is not None:
            axes.axhline(sign * optimum, color=FAINT, linestyle=":", linewidth=1.2, label="optimal")
        if all(isinstance(x, int) for x in xs):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=4, fontsize=9)
    return figure
