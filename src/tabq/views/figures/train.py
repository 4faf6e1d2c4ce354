"""The figure of a training run."""

from matplotlib.figure import Figure

from tabq.learning.algorithms import ALGORITHMS
from tabq.runs.run import Run
from tabq.views.panels import draw_regret, draw_returns, table_figure
from tabq.views.plots import draw


@draw.register
def _(run: Run) -> Figure:
    title = f"{ALGORITHMS[run.training.settings.algorithm].title} on {run.problem.name}"
    figure, charts = table_figure(title, run.problem, run, n_charts=2 if run.grader else 1)
    draw_returns(charts[0], run.curve.episodes, run.curve.returns)
    if run.grader:
        values = {check.steps: check.value for check in run.checks} | {run.steps: run.grade.value}
        draw_regret(charts[1], list(values), list(map(run.grader.relative_regret, values.values())))
    return figure
