"""The picture of a run of fitted Q-learning."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from tabq.evaluation.evaluation import Evaluation
from tabq.learning.approximate.fitted.training import Tested
from tabq.problems.problem import Problem
from tabq.reports.figures.panels import draw_spread
from tabq.reports.figures.plots import COLOURS, titled
from tabq.reports.report import figure, own_terms, short


def stages_figure(
    title: str, problem: Problem, trials: Sequence[Tested], evaluation: Evaluation
) -> Figure:
    """Each trial's value by its step, the kept policy beside its rivals, and any spread."""
    (sign, noun), spread = own_terms(problem), evaluation.spread
    n_charts = 2 + (len({*spread}) > 1)
    drawing = titled(Figure(figsize=(5 * n_charts, 4)), title)
    stages, rivals, *rest = drawing.subplots(1, n_charts, squeeze=False).flat

    steps, values = [it.steps for it in trials], [sign * it.value for it in trials]
    stages.plot(steps, values, color=COLOURS[1], marker="o")
    for kept in [trial for trial in trials if trial.won][-1:]:
        stages.plot(kept.steps, sign * kept.value, "*", color=COLOURS[2], ms=15, label="kept")
        stages.legend(loc="best", fontsize=9, frameon=True)
    for step, value in zip(steps, values, strict=True):
        stages.annotate(figure(value, 4), (step, value), (4, 5), textcoords="offset points")
    stages.set(title=f"{noun.capitalize()} in the trial after each stage", xlabel="steps")
    stages.set_xlim(0, 1.2 * max(steps, default=1))
    stages.margins(y=0.15)
    stages.xaxis.set_major_formatter(lambda value, _: short(value))

    own = [evaluation.baseline] if evaluation.baseline else []
    field = {"the policy": evaluation.grade.value}
    field |= {rival.name: rival.value for rival in [*own, *evaluation.rivals.values()]}
    lengths = [sign * value for value in field.values()]
    colours = [COLOURS[1]] + [COLOURS[0]] * (len(field) - 1)
    bars = rivals.barh(range(len(field)), lengths, color=colours, tick_label=[*field], alpha=0.8)
    rivals.bar_label(bars, [figure(length, 4) for length in lengths], padding=3)
    rivals.set(title=f"{noun.capitalize()} in the evaluation episodes")
    rivals.margins(x=0.2)
    rivals.invert_yaxis()
    for axes in rest:
        draw_spread(axes, problem, spread)
    return drawing
