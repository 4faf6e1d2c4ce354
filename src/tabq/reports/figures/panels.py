"""The panels that several figures share."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabq.evaluation.q_table import QTable
from tabq.evaluation.spread import CENTILES
from tabq.exact.grading import NEAR_OPTIMAL, Grader
from tabq.learning.approximate.online import Trial
from tabq.learning.episodes import Curve
from tabq.problems.problem import Problem
from tabq.reports.figures.grids import cell_inches, draw_table
from tabq.reports.figures.plots import COLOURS, FAINT, draw_no_episodes, log_axis, titled
from tabq.reports.figures.policy_panels import draw_policy, policy_inches
from tabq.reports.report import figure, own_terms, short

MOST_BARS = 40


def table_figure(
    title: str, table: QTable, n_charts: int = 0, spread: Sequence[float] = ()
) -> tuple[Figure, list[Axes]]:
    """The table's picture, with empty charts beside it, or below it if it is wide. If episodes'
    totals vary, one more chart shows their `spread`."""
    grid, varies = table.problem.grid, len({*spread}) > 1
    n_charts += varies
    if grid:
        width, height = (cells * cell_inches(grid) for cells in (grid.width, grid.height))
        width, height = max(width, 2) + 1.2, height + 0.6
    else:
        width, height = policy_inches(table)
    if n_charts == 0:
        figure = Figure(figsize=(max(width, 6.5), height + 0.6))
        main = side = figure.subfigures(1, 1, squeeze=False).flat[0]
    elif width > 1.8 * height:
        figure = Figure(figsize=(max(width, 10), height + 3.7))
        main, side = figure.subfigures(2, 1, height_ratios=[height, 3.1], squeeze=False).flat
        shape = (1, n_charts)
    else:
        figure = Figure(figsize=(width + 5, max(height, 2.5 * n_charts) + 0.6))
        main, side = figure.subfigures(1, 2, width_ratios=[width, 5], squeeze=False).flat
        shape = (n_charts, 1)
    if grid:
        draw_table(axes := main.subplots(), grid, table)
        axes.set_title("Q-values and policy")
    else:
        draw_policy(main, table)
    charts = [*side.subplots(*shape, squeeze=False).flat] if n_charts else []
    if varies:
        draw_spread(charts.pop(), table.problem, spread)
    return titled(figure, title), charts


def draw_spread(axes: Axes, problem: Problem, quantiles: Sequence[float]) -> None:
    sign, noun = own_terms(problem, "return")
    totals = np.sort(sign * np.array(quantiles))
    levels, counts = np.unique(totals, return_counts=True)
    if len(levels) <= MOST_BARS:
        width = min(0.8 * np.diff(levels).min(), np.ptp(levels) / 8)
        axes.bar(levels, counts / len(totals), max(width, np.ptp(levels) / 60))
    else:
        axes.hist(totals, MOST_BARS // 2, weights=np.full(len(totals), 1 / len(totals)))
    for centile, style in zip(CENTILES, (":", "-", "--"), strict=True):
        label = f"{centile}th centile: {figure(total := totals[2 * centile - 1], 4)}"
        axes.axvline(
            total, color=COLOURS[1], linestyle=style, linewidth=1.2, label=label, zorder=0.9
        )
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    axes.set(title=f"Spread of an episode's {noun}", xlabel=f"undiscounted {noun}")
    axes.set_ylabel("of episodes")
    axes.legend(loc="best", fontsize=9, frameon=True, edgecolor="none", framealpha=0.9)


def draw_against_exact(axes: Axes, table: QTable, grader: Grader) -> None:
    pairs = grader.mdp.allowed & grader.mdp.reachable[:, None]
    every = 1 + int(pairs.sum()) // 20_000
    sign, unit = own_terms(table.problem)[0], ", as a cost" * table.problem.costs
    exact, own = (sign * q[pairs][::every] for q in (grader.best.q, table.q))
    axes.plot(exact, own, "o", ms=3.5, alpha=0.6)
    axes.axline((sign * grader.best.value,) * 2, slope=1, color=FAINT, linestyle=":")
    axes.set(
        title="Each entry against the exact answer", xlabel=f"Q*{unit}", ylabel=f"your Q{unit}"
    )


def trials_figure(
    title: str,
    problem: Problem,
    curve: Curve,
    trials: list[Trial],
    target: float | None,
    kept: tuple[int, float] | None,
) -> Figure:
    """`kept` is the step whose weights were kept, and their return on episodes of their own."""
    figure = titled(Figure(figsize=(10.5, 4)), title)
    learning, axes = figure.subplots(1, 2, sharey=True, squeeze=False).flat
    sign, noun = own_terms(problem, "return")
    draw_returns(learning, problem, curve)
    axes.set(title=f"{noun.title()} of the greedy policy", xlabel="steps")
    axes.xaxis.set_major_formatter(lambda value, _: short(value))
    steps, returns = [t.steps for t in trials], [sign * t.episode_return for t in trials]
    axes.plot(steps, returns, color=COLOURS[1], marker="o", markersize=3, label="trials")
    if target is not None:
        axes.axhline(sign * target, color=FAINT, linestyle=":", linewidth=1.2, label="target")
    if kept:
        label = "kept, in the evaluation episodes"
        axes.plot(kept[0], sign * kept[1], "*", color=COLOURS[2], markersize=13, label=label)
    axes.set_xlim(0, 1.05 * max(steps, default=1))
    axes.legend(loc="best", fontsize=9)
    return figure


def draw_returns(axes: Axes, problem: Problem, curve: Curve) -> None:
    sign, noun = own_terms(problem, "return")
    episodes, returns = curve.episodes, sign * curve.returns
    axes.set(title=f"{noun.title()} while learning", xlabel="episodes")
    if len(episodes) == 0:
        draw_no_episodes(axes)
        return
    # Each point of the line averages the last fifth of the episodes so far.
    counts = np.concatenate([[0], episodes])
    totals = np.concatenate([[0], np.cumsum(returns * np.diff(counts))])
    since = np.minimum(np.searchsorted(counts, 0.8 * episodes), np.arange(len(episodes)))
    axes.plot(episodes, returns, color=COLOURS[0], alpha=0.18, linewidth=0.8)
    axes.plot(episodes, (totals[1:] - totals[since]) / (episodes - counts[since]), color=COLOURS[0])
    if episodes[-1] > 2000:
        log_axis(axes.xaxis)


def draw_gaps(axes: Axes, grader: Grader, values: dict[int, float]) -> None:
    """`values` are the policy's, by step. Where the optimum is 0, the yardstick stands in."""
    best, steps = grader.best.value, list(values)
    has_gap = grader.gap(best) is not None

    def percent(value: float) -> float:
        gap = grader.gap(value)
        return 100 * (grader.regret(value) / grader.yardstick if gap is None else gap)

    percents = np.array([*map(percent, values.values())])
    near = percent(best - NEAR_OPTIMAL * grader.yardstick) if has_gap else 100 * NEAR_OPTIMAL
    finite = np.isfinite(percents)
    top = max(100.0, percents[finite].max(initial=0))
    axes.plot(steps, np.where(finite, percents, np.nan), "o-", color=COLOURS[1], ms=2.5)
    if len(lost := np.array(steps)[~finite]):
        axes.plot(lost, [2 * top] * len(lost), "^", color=COLOURS[1], ms=4, label="loses for ever")
    axes.axhline(near, color=FAINT, linestyle=":", linewidth=1.2, label="near-optimal")
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.6)  # with room for zero
    axes.set_ylim(-0.002, 4 * top)
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:,.10g}%")
    log_axis(axes.xaxis)
    title = "Optimality gap" if has_gap else "Relative regret"
    axes.set(title=f"{title} of the greedy policy", xlabel="steps")
    axes.legend(loc="best", fontsize=9)
