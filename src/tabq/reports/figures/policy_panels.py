"""A policy as a picture: a line, a map, small multiples, or the most visited states."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_rgba
from matplotlib.figure import FigureBase
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from tabq.arrays import Floats, Ints
from tabq.errors import printable
from tabq.evaluation.policy_map import (
    MOST_WORDS,
    UNKNOWN,
    Axis,
    PolicyMap,
    action_name,
    action_text,
    state_text,
    text_of,
)
from tabq.evaluation.q_table import QTable
from tabq.problems.parts import is_number, names_of
from tabq.reports.figures.grids import SCALE
from tabq.reports.figures.plots import COLOURS, FAINT, INK
from tabq.reports.horizons import timetable
from tabq.reports.report import own_terms

GREY = "#d5d9de"
MOST_PANELS, MOST_BARS, MOST_KEYS = 12, 20, 12
_UNKNOWN_KEY = "unknown"


def policy_inches(table: QTable) -> tuple[float, float]:
    if table.problem.horizon or (laid_out := _drawable(table)) is None or len(laid_out.axes) < 3:
        return 7.5, 5.6
    rows, columns = _arrangement(min(MOST_PANELS, *laid_out.actions.shape))
    return max(7.5, 3.1 * columns + 1.3), max(4.2, 2.5 * rows + 0.6)


def draw_policy(figure: FigureBase, table: QTable) -> None:
    if table.problem.horizon:
        _draw_by_steps_left(figure, table)
    elif (laid_out := _drawable(table)) is None:
        _draw_busiest(figure.subplots(), table)
    elif len(laid_out.axes) == 1:
        _draw_line(figure, laid_out, table)
    else:
        _draw_maps(figure, laid_out, table.actions)


def _drawable(table: QTable) -> PolicyMap | None:
    laid_out = table.policy_map
    if laid_out is None or len(laid_out.axes) > 3:
        return None
    is_just_numbered = not table.has_ordered_states and laid_out.actions.size > 4 * MOST_WORDS
    return None if is_just_numbered else laid_out


def _draw_line(figure: FigureBase, laid_out: PolicyMap, table: QTable) -> None:
    (axis,), chosen, labels = laid_out.axes, laid_out.actions, table.actions
    top, bottom = figure.subplots(2, 1, sharex=True, height_ratios=[3, 2], squeeze=False).flat
    known, used = chosen >= 0, _used(chosen, labels)
    is_amount = _are_amounts(labels, used)
    levels = {a: labels[a] if is_amount else place for place, a in enumerate(used)}
    heights = np.array([levels.get(action, np.nan) for action in chosen.tolist()], dtype=float)
    sign, noun = own_terms(table.problem)
    noun = "relative " * table.problem.average + noun
    values = np.where(known, sign * table.q[laid_out.states, np.maximum(chosen, 0)], np.nan)
    is_measured = axis.is_numeric and not axis.cut
    x = np.array(axis.values if is_measured else range(len(chosen)), dtype=float)
    style = {"marker": "o", "markersize": 6 if len(x) <= 40 else 2.5}
    style["linestyle"] = "-" if axis.is_numeric else ""
    top.plot(x, heights, drawstyle="steps-mid", color=COLOURS[0], **style)
    bottom.plot(x, values, color=COLOURS[2], **style)
    if not is_amount:
        ticks = range(0, len(used), 1 + len(used) // MOST_WORDS)
        top.set_yticks(ticks, [_cut(labels[used[tick]]) for tick in ticks])
        top.set_ylim(-0.5, max(len(used), 1) - 0.5)
    elif len(used) <= 8:
        top.set_yticks([levels[action] for action in used])
    else:
        top.yaxis.set_major_locator(MaxNLocator(integer=True))
    if is_measured:
        bottom.xaxis.set_major_locator(MaxNLocator(integer=True))
    else:
        _mark(bottom.xaxis, axis)
    if (unknown := chosen == UNKNOWN).any():
        middles = (x[1:] + x[:-1]) / 2
        edges = np.concatenate([[x[0] - 0.5], middles, [x[-1] + 0.5]])
        spans = list(zip(edges[:-1][unknown], np.diff(edges)[unknown], strict=True))
        for axes in (top, bottom):
            axes.broken_barh(spans, (0, 1), color=GREY, lw=0, transform=axes.get_xaxis_transform())
        top.legend([Patch(color=GREY)], [_UNKNOWN_KEY], loc="lower right", bbox_to_anchor=(1, 0.98))
    top.set(title="Policy", ylabel=_cut(action_name(labels)))
    bottom.set(title=f"{noun.capitalize()}, by the table", xlabel=_cut(axis.name))


def _draw_maps(figure: FigureBase, laid_out: PolicyMap, labels: Sequence[Hashable]) -> None:
    """The longest part runs across. Of three, the shortest gives the panels."""
    order = sorted(range(len(laid_out.axes)), key=lambda part: -len(laid_out.axes[part].values))
    across, down, *rest = (laid_out.axes[part] for part in order)
    layers = laid_out.actions.transpose(order[::-1]).reshape(
        -1, len(down.values), len(across.values)
    )
    shown = np.unique(np.linspace(0, len(layers) - 1, MOST_PANELS).round().astype(int)).tolist()
    key = _Key(labels, layers[shown])
    rows, columns = _arrangement(len(shown))
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    for place, (axes, index) in enumerate(zip(panels, shown, strict=False)):
        axes.imshow(key.colours[layers[index]], origin="lower", aspect="auto", interpolation="none")
        axes.grid(False)
        _mark(axes.xaxis, across, 16 // columns + 2)
        _mark(axes.yaxis, down, 16 // rows + 2)
        axes.set_xlabel(_cut(across.name) if place + columns >= len(shown) else "")
        axes.set_ylabel("" if place % columns else _cut(down.name))
        if rest:
            axes.set_title(_cut(f"{rest[0].name} {rest[0].span(index, index)}", 32), size=10)
        else:
            axes.set_title("Policy")
            _write_cells(axes, layers[0], labels, key.colours)
    for axes in panels[len(shown) :]:
        axes.remove()
    if len(shown) < len(layers):
        note = f"{len(shown)} of the {len(layers)} values of {_cut(rest[0].name)} are shown"
        figure.supxlabel(note, size=9, color=FAINT)
    key.draw(figure, panels[: len(shown)])


def _draw_by_steps_left(figure: FigureBase, table: QTable) -> None:
    labels, rows, actions = timetable(table)
    axes, key, horizon = figure.subplots(), _Key(table.actions, actions), actions.shape[1]
    if len(rows):
        cells = actions[:: 1 + len(rows) // 1000, :: 1 + horizon // 1000]
        extent = (horizon + 0.5, 0.5, -0.5, len(rows) - 0.5)
        axes.imshow(
            key.colours[cells], origin="lower", aspect="auto", interpolation="none", extent=extent
        )
    ticks = range(0, len(rows), 1 + len(rows) // (MOST_WORDS + 1))
    axes.set_yticks(ticks, [_cut(text_of(labels[rows[tick]])) for tick in ticks], size=8.5)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.grid(False)
    name = _cut(", ".join(names_of(labels)) or "state", 50)
    axes.set(title="Policy", xlabel="steps left", ylabel=name)
    key.draw(figure, [axes])


def _write_cells(axes: Axes, cells: Ints, labels: Sequence[Hashable], colours: Floats) -> None:
    texts = {action: _cut(text_of(labels[action])) for action in _used(cells, labels)}
    if max(cells.shape) > 32 or cells.shape[1] * max(map(len, texts.values()), default=0) > 66:
        return
    for (row, column), action in np.ndenumerate(cells):
        if action >= 0:
            ink = "white" if colours[action, :3] @ [0.3, 0.59, 0.11] < 0.55 else INK
            size = 7 if max(cells.shape) > 16 else 9
            axes.text(
                column, row, texts[int(action)], ha="center", va="center", size=size, color=ink
            )


def _draw_busiest(axes: Axes, table: QTable) -> None:
    shares, whose = table.step_shares()
    states = np.argsort(-shares * table.known, kind="stable")[:MOST_BARS]
    states = states[(shares * table.known)[states] > 0]
    chosen, places = table.policy[states], range(len(states))
    bars = axes.barh(
        places, 100 * shares[states], color=_Key(table.actions, chosen).colours[chosen]
    )
    axes.bar_label(bars, [_cut(action_text(table.actions, a)) for a in chosen], padding=4, size=9)
    axes.set_yticks(places, [_cut(state_text(table.states, s), 56) for s in states], size=8.5)
    axes.tick_params(axis="y", labelcolor=INK, length=0)
    axes.invert_yaxis()
    axes.margins(x=0.25, y=0.02)
    axes.grid(False, axis="y")
    axes.set(title="Policy in the most visited states", xlabel=f"% of {whose}")


class _Key:
    """A colour for each action. Amounts take theirs from a scale."""

    def __init__(self, labels: Sequence[Hashable], chosen: Ints) -> None:
        self.labels, self.used = labels, _used(chosen, labels)
        self.has_unknown, self.scale = bool((chosen == UNKNOWN).any()), None
        self.colours = np.zeros((len(labels) + 2, 4))  # UNKNOWN and NO_STATE count from the end
        self.colours[UNKNOWN] = to_rgba(GREY)
        if _are_amounts(labels, self.used) and len(self.used) > 2:
            amounts = np.array([labels[action] for action in self.used], dtype=float)
            self.scale = ScalarMappable(Normalize(amounts.min(), amounts.max()), SCALE)
            self.colours[self.used] = self.scale.to_rgba(amounts)
        else:
            many = colormaps["turbo"](np.linspace(0.03, 0.97, len(self.used)))
            for place, action in enumerate(self.used):
                is_few = len(self.used) <= len(COLOURS)
                self.colours[action] = to_rgba(COLOURS[place]) if is_few else many[place]

    def draw(self, figure: FigureBase, panels: list[Axes]) -> None:
        listed = self.used[: 2 * MOST_KEYS]
        if self.scale and len(self.used) > MOST_KEYS:
            name, listed = _cut(action_name(self.labels)), []
            ticks = MaxNLocator(integer=True)
            figure.colorbar(self.scale, ax=panels, label=name, ticks=ticks, aspect=30, pad=0.02)
        texts = [_cut(action_text(self.labels, action)) for action in listed]
        if self.has_unknown:
            listed, texts = [*listed, UNKNOWN], [*texts, _UNKNOWN_KEY]
        if listed:
            patches = [Patch(color=self.colours[action]) for action in listed]
            figure.legend(patches, texts, loc="outside right center", fontsize=9)


def _used(chosen: Ints, labels: Sequence[Any]) -> list[int]:
    used = [action for action in np.unique(chosen).tolist() if action >= 0]
    is_numeric = all(is_number(labels[action]) for action in used)
    return sorted(used, key=labels.__getitem__) if is_numeric else used


def _are_amounts(labels: Sequence[Hashable], used: list[int]) -> bool:
    """A few actions that are only numbered from 0 are different things, not more or less."""
    is_numbered = isinstance(labels, range) and len(labels) <= len(COLOURS)
    return not is_numbered and all(is_number(labels[action]) for action in used)


def _mark(drawn: Any, axis: Axis, most: int = 12) -> None:
    """Ticks for an axis whose cells lie at 0, 1, 2..."""
    count = len(axis.values)
    every = math.ceil(count / most) if axis.is_numeric else 1
    if axis.cut:  # the outer bins have no outer edge
        places = range(1, count, every)
        drawn.set_ticks(
            [p - 0.5 for p in places], [f"{axis.edge(axis.values[p]):g}" for p in places]
        )
        return
    texts = [_cut(text_of(value)) for value in axis.values[::every]]
    is_crowded = drawn.axis_name == "x" and sum(map(len, texts)) > 4 * most
    slanted = {"rotation": 40, "ha": "right"} if is_crowded else {}
    drawn.set_ticks(range(0, count, every), texts, **slanted)


def _arrangement(count: int) -> tuple[int, int]:
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def _cut(label: object, most: int = 20) -> str:
    text = printable(label)
    return text if len(text) <= most else text[: most - 1] + "…"
