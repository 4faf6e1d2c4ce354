"""The figure of a comparison: curves with bands, and a chart of the swept settings."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabq.comparison.curves import Band
from tabq.comparison.plan import Plan, label_of
from tabq.comparison.ranking import Standing, measure_of
from tabq.comparison.report import LEARNING, MEASURES, in_own_terms, name_of
from tabq.comparison.results import RunTable
from tabq.errors import printable, tidy
from tabq.reports.figures.games import ROUNDS, mark_landmarks
from tabq.reports.figures.plots import COLOURS, draw_band, draw_no_episodes, log_axis, titled

MOST_NUMBERED = 100  # cells of a heat map


def comparison_figure(runs: RunTable, ranking: list[Standing]) -> Figure:
    plan = runs.plan
    places = {plan.label(combination): n for n, combination in enumerate(plan.combinations)}
    in_order = sorted(ranking, key=lambda standing: places[standing.label])
    measure, title = measure_of(runs), f"{plan.problems[0].name}: {len(plan.seeds):,} seeds"
    if plan.is_game:
        game = plan.problems[plan.combinations[places[ranking[0].label]].problem]
        return titled(_of_game(plan, in_order, measure, ranking[0], game), title)
    has_gap = any(len(standing.curves.regret.x) for standing in ranking)
    is_swept = bool({*plan.swept} - {"algorithm"})
    figure = Figure(figsize=(12 if has_gap or is_swept else 7, 8.4 if is_swept else 4.8))
    panels: Any = figure.subplots(1 + is_swept, 1 + (has_gap or is_swept), squeeze=False)

    shown = ranking[: len(COLOURS)]
    sign, learning = in_own_terms(plan, LEARNING)
    bands = [standing.curves.returns for standing in shown]
    bands = bands if sign > 0 else [Band(it.x, -it.mean, -it.high, -it.low) for it in bands]
    for standing, band, colour in zip(shown, bands, COLOURS, strict=False):
        name = textwrap.fill(printable(name_of(standing, ranking)), 45)
        draw_band(panels[0, 0], band, colour, name)
        if has_gap:
            draw_band(panels[0, 1], standing.curves.regret, colour)
    _finish_returns(panels[0, 0], [band for band in bands if len(band.x)], learning)
    if has_gap:
        panels[0, 1].set(
            title="Optimality gap of the greedy policy, counted up to 100%", xlabel="steps"
        )
        panels[0, 1].yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        log_axis(panels[0, 1].xaxis)
    elif is_swept:
        panels[0, 1].set_axis_off()
    if is_swept:
        measure = "gap" if plan.apart and has_gap else measure  # regrets are in different units
        _draw_sweep(panels[1, 0], in_order, plan.swept, "learning_return", f"Mean {learning}", sign)
        sign, noun = in_own_terms(plan, measure)
        _draw_sweep(panels[1, 1], in_order, plan.swept, measure, f"Final {noun}", sign)
    first = f", first {len(shown)} of {len(ranking)}" if len(shown) < len(ranking) else ""
    return titled(figure, f"{title}, 95% bands{first}")


def _of_game(
    plan: Plan, standings: list[Standing], measure: str, first: Standing, game: Any
) -> Figure:
    """Its spread or its sweep, and the response to a cut in price."""
    title, has_cut = MEASURES[measure][0].capitalize(), len(first.curves.path(0, ROUNDS).x) > 0
    figure = Figure(figsize=(13 if has_cut else 7.5, 5))
    panels: Any = figure.subplots(1, 1 + has_cut, squeeze=False)[0]
    if len(plan.swept) == 2:
        _draw_heat_map(panels[0], standings, plan.swept, measure)
    elif plan.swept:
        _draw_sweep(panels[0], standings, plan.swept, measure, title)
    else:
        panels[0].hist(first.rows[measure], bins=25, edgecolor="white")
        panels[0].set(title=f"{title} of each run", ylabel="runs")
    if has_cut:
        for index, name in enumerate(("firm 1", "its rivals")):
            draw_band(panels[1], first.curves.path(index, ROUNDS), COLOURS[index], name)
        mark_landmarks(panels[1], game)
        which = f"\n{printable(first.label)}" if plan.swept else ""
        panels[1].set_title(f"Firm 1 is forced to cut its price once{which}")
        panels[1].legend(loc="lower right", bbox_to_anchor=(1, 0.15))
    return figure


def _finish_returns(axes: Axes, bands: list[Band], title: str) -> None:
    axes.set(title=title.capitalize(), xlabel="episodes")
    if not bands:
        draw_no_episodes(axes)
    elif max(band.x[-1] for band in bands) > 2000:
        log_axis(axes.xaxis)
    elif min(len(band.x) for band in bands) >= 50:
        # The first few episodes can be so bad that they would flatten all the rest.
        low = min(band.low[len(band.x) // 20 :].min() for band in bands)
        high = max(band.high[len(band.x) // 20 :].max() for band in bands)
        if high > low:
            axes.set_ylim(low - 0.1 * (high - low), high + 0.1 * (high - low))
    axes.legend(loc="best", fontsize=9, frameon=True, edgecolor="none")


def _draw_sweep(
    axes: Axes, standings: list[Standing], swept: list[str], measure: str, title: str, sign: int = 1
) -> None:
    """Across the setting that takes the most values, with a line for each of the others'."""
    counts = {name: len({str(s.settings.get(name)) for s in standings}) for name in swept}
    across = max(swept, key=lambda name: (name != "algorithm", counts[name]))
    others = [name for name in swept if name != across]
    standings = [standing for standing in standings if across in standing.settings]
    values = list(dict.fromkeys(tidy(standing.settings[across]) for standing in standings))
    try:
        places = {value: float(value) for value in values}
    except ValueError:
        places = {value: index for index, value in enumerate(values)}
    lines: dict[str, list[tuple[float, ...]]] = {}
    for standing in standings:
        point = (places[tidy(standing.settings[across])], *getattr(standing, measure))
        lines.setdefault(label_of(standing.settings, others), []).append(point)
    for index, (label, points) in enumerate(lines.items()):
        x, mean, low, high = np.array(sorted(points)).T
        style = ("-", "--", ":")[index // len(COLOURS) % 3]
        errors, label = [mean - low, high - mean], printable(label)
        axes.errorbar(
            x, sign * mean, errors[::sign], fmt=f"o{style}", markersize=4, capsize=3, label=label
        )
    if min(places.values(), default=0) > 0 and max(places.values()) > 20 * min(places.values()):
        log_axis(axes.xaxis)
        axes.minorticks_off()
    if len(values) <= 12:
        axes.set_xticks(list(places.values()), list(map(printable, values)))
    axes.set(title=title, xlabel=across)
    if others and len(lines) <= 12:
        axes.legend(fontsize=9)


def _draw_heat_map(axes: Axes, standings: list[Standing], swept: list[str], measure: str) -> None:
    """A setting that some algorithm does not take leaves that algorithm one cell, under a dash."""
    cells = {
        tuple(str(standing.settings.get(name, "-")) for name in swept): standing
        for standing in standings
    }
    rows, columns = (list(dict.fromkeys(values)) for values in zip(*cells, strict=True))
    means = np.full((len(rows), len(columns)), np.nan)
    for (row, column), standing in cells.items():
        means[rows.index(row), columns.index(column)] = getattr(standing, measure).estimate
    image: Any = axes.imshow(means, "viridis", origin="lower", aspect="auto")
    axes.figure.colorbar(image)
    for (row, column), standing in cells.items() if len(cells) <= MOST_NUMBERED else ():
        y, x = rows.index(row), columns.index(column)
        colour = "black" if sum(image.to_rgba(means[y, x])[:3]) > 1.35 else "white"
        text = f"{means[y, x]:.3g}{'*' * (standing.share_settled < 1)}"
        axes.text(x, y, text, ha="center", va="center", color=colour, fontsize=9)
    for axis, values, name in ((axes.yaxis, rows, swept[0]), (axes.xaxis, columns, swept[1])):
        places = range(0, len(values), 1 + len(values) // 13)
        axis.set_ticks(list(places), [printable(values[place]) for place in places])
        axis.set_label_text(name)
    if sum(map(len, columns)) > 45:
        axes.tick_params(axis="x", labelrotation=30)
    is_marked = len(cells) <= MOST_NUMBERED and any(s.share_settled < 1 for s in standings)
    axes.set_title(f"Mean {MEASURES[measure][0]}{' (*: some runs did not settle)' * is_marked}")
    axes.grid(False)
