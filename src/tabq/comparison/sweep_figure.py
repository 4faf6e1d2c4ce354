"""A sweep's figures, against the thing that takes most values."""

import math
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tabq.errors import printable
from tabq.evaluation.tuning.parameters import spelled
from tabq.problems.parts import is_number
from tabq.problems.problem import Problem
from tabq.reports.figures.plots import COLOURS, INK, titled
from tabq.reports.report import own_terms


def sweep_figure(title: str, problem: Problem, scenarios: list[dict[str, Any]]) -> Figure:
    """Each value of a second thing has a colour."""
    (sign, noun), points = own_terms(problem), [each["settings"] for each in scenarios]
    along, *others = sorted(points[0], key=lambda n: -len({repr(it[n]) for it in points}))
    measures = [*dict.fromkeys(name for each in scenarios for name in each["measures"])]
    titles = [noun.title(), "Steps that change, in %", *measures]
    rows = math.ceil(len(titles) / (columns := 3 if len(titles) in (3, 5, 6) else 2))
    figure = titled(Figure(figsize=(4.6 * columns, 3.5 * rows + 0.8)), title)
    panels = [
        figure.add_subplot(rows, columns, place, title=printable(name), xlabel=printable(along))
        for place, name in enumerate(titles, 1)
    ]
    is_numeric = all(is_number(point[along]) for point in points)
    lines: dict[str, list[tuple[Any, ...]]] = {}
    for each in scenarios:
        x, label = each["settings"][along], spelled({n: each["settings"][n] for n in others})
        ends = (sign * each[name] for name in ("low", "high", "first_value", "value"))
        rest = (100 * each["changed"], *(each["measures"].get(n, math.nan) for n in measures))
        lines.setdefault(label, []).append((x if is_numeric else printable(x), *ends, *rest))
    for place, (label, line) in enumerate(lines.items()):
        xs, lows, highs, firsts, *series = zip(*sorted(line) if is_numeric else line, strict=True)
        colour = COLOURS[place % len(COLOURS)]
        panels[0].vlines(xs, lows, highs, color=colour, linewidth=1)
        panels[0].plot(xs, firsts, "--", color=colour, linewidth=1.2)
        for axes, ys in zip(panels, series, strict=True):
            axes.plot(xs, ys, "o-", color=colour, ms=4, label=printable(label), clip_on=False)
    panels[1].set_ylim(0, max(panels[1].get_ylim()[1], 1))
    styles = {"each scenario's own policy": "-", f"the policy for {spelled(points[0])}": "--"}
    key = [Line2D([], [], color=INK, ls=ls, label=printable(name)) for name, ls in styles.items()]
    colours = panels[0].get_legend_handles_labels()[0]
    figure.legend(handles=[*key, *colours], loc="outside lower center", ncols=4, fontsize=9)
    return figure
