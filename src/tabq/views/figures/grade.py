"""The figure of a table made elsewhere."""

from matplotlib.figure import Figure

from tabq.runs.grading.grade import GradedTable
from tabq.views.panels import table_figure
from tabq.views.plots import FAINT


def draw(graded: GradedTable) -> Figure:
    title, grader = f"Your table on {graded.problem.name}", graded.grader
    figure, charts = table_figure(title, graded, n_charts=1 if grader else 0)
    if grader:
        pairs = grader.mdp.allowed & grader.mdp.reachable[:, None]
        every = 1 + int(pairs.sum()) // 20_000
        exact, given = grader.best.q[pairs][::every], graded.q[pairs][::every]
        charts[0].plot(exact, given, "o", markersize=3.5, alpha=0.6)
        charts[0].axline((grader.best.value,) * 2, slope=1, color=FAINT, linestyle=":")
        charts[0].set(title="Each entry against the exact answer", xlabel="Q*", ylabel="your Q")
    return figure
