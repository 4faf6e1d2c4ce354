"""The figure of an exact solution."""

from matplotlib.figure import Figure

from tabq.runs.solving import Solution
from tabq.views.panels import table_figure
from tabq.views.report import report_of


def draw(solution: Solution) -> Figure:
    return table_figure(report_of(solution).title, solution)[0]
