"""The figure of a policy fitted to a log."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tabq.arrays import Ints
from tabq.evaluation.q_table import QTable
from tabq.offline.appraisal import THIN, Appraisal
from tabq.problems.problem import Problem
from tabq.reports.figures.panels import table_figure
from tabq.reports.figures.plots import COLOURS, FAINT
from tabq.reports.report import own_terms, per_step, short

_BANDS = (1, 2, THIN, 20, 100, 1000, 10_000)


def fit_figure(title: str, table: QTable, found: Appraisal, support: Ints) -> Figure:
    figure, charts = table_figure(title, table, 2)
    _draw_estimates(charts[0], table.problem, found)
    _draw_support(charts[1], support)
    return figure


def _draw_estimates(axes: Axes, log: Problem, found: Appraisal) -> None:
    sign, noun = own_terms(log)
    rows = [("policy,\nheld out", found.policy, COLOURS[0])]
    rows += [("baseline", found.baseline.value, COLOURS[1])] if found.baseline else []
    rows += [("logged\nbehaviour", found.behaviour, FAINT)]
    for height, (_, interval, colour) in enumerate(rows):
        value, low, high = (sign * x for x in interval)
        if interval.is_bounded:
            axes.plot(
                [low, high], [height, height], color=colour, linewidth=3, solid_capstyle="round"
            )
        axes.plot(value, height, "o", color=colour, markersize=9)
    axes.set_yticks(range(len(rows)), [name for name, _, _ in rows])
    title = noun.title() + f" {per_step(log)}" * log.average
    title += ", with 95% intervals" if any(row[1].is_bounded for row in rows) else ""
    axes.set(title=title, ylim=(len(rows) - 0.4, -0.6))


def _draw_support(axes: Axes, support: Ints) -> None:
    counts = np.histogram(support, [*_BANDS, np.inf])[0]
    names = ["1", *(f"{short(first)}+" for first in _BANDS[1:])]
    axes.bar(names, counts, color=[COLOURS[int(first < THIN)] for first in _BANDS])
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(title="Rows behind each recommendation", xlabel="rows", ylabel="recommendations")
