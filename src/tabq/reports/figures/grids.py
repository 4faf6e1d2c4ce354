"""A grid as a picture: four Q triangles and an arrow in each cell."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap, Normalize, to_rgba

from tabq.arrays import Floats, Ints
from tabq.evaluation.q_table import QTable
from tabq.problems.grid import Grid
from tabq.problems.maps import CLIFF, FLOOR, MOVES, START, WALL
from tabq.reports.figures.plots import FAINT, INK

SCALE = ListedColormap(colormaps["YlGnBu"](np.linspace(0.04, 0.82, 256)))
UNTRIED = "#e9ecef"
WALL_COLOUR, GAIN_COLOUR, LOSS_COLOUR = "#3e4c59", "#ffd166", "#b5452b"
WITH_TRIANGLES, WITH_NUMBERS = 40, 12  # the most cells across


def draw_map(axes: Axes, grid: Grid) -> None:
    """Walls, exits and cliffs. Cell (row, column) is centred on x = column, y = row."""
    across = max(grid.width, grid.height)
    image = np.zeros((len(grid.cells), 4))
    image[grid.cells == WALL] = to_rgba(WALL_COLOUR)
    for cell, reward in grid.rewards.items():
        is_gain = cell == "G" or (reward > 0 and cell != CLIFF)
        image[grid.cells == cell] = to_rgba(GAIN_COLOUR if is_gain else LOSS_COLOUR)
        for state in np.flatnonzero(grid.cells == cell) if across <= 24 else ():
            label = f"{cell}\n{reward:+g}" if reward and across <= WITH_NUMBERS else cell
            x, y = _centre(grid, state)
            ink, size = INK if is_gain else "white", _text_size(grid, 13)
            axes.text(x, y, label, ha="center", va="center", weight="bold", color=ink, size=size)
    axes.imshow(image.reshape(grid.height, grid.width, 4), interpolation="nearest", zorder=2)
    if across <= WITH_TRIANGLES:
        edges: Any = {"colors": "white", "linewidths": min(2.5, 20 / across), "zorder": 2.5}
        axes.vlines(np.arange(grid.width + 1) - 0.5, -0.5, grid.height - 0.5, **edges)
        axes.hlines(np.arange(grid.height + 1) - 0.5, -0.5, grid.width - 0.5, **edges)
        for x, y in (_centre(grid, state) for state in np.flatnonzero(grid.cells == START)):
            corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]]) * 0.48 + [x, y]
            axes.plot(*corners.T, color=INK, linewidth=1.6, zorder=3)
    for column, push in enumerate(grid.wind if across <= WITH_TRIANGLES else ()):
        if push:
            label = f"{'↑' if push > 0 else '↓'}{abs(push)}"
            axes.text(column, grid.height - 0.42, label, ha="center", va="top", color=FAINT)
    axes.set(xlim=(-0.5, grid.width - 0.5), ylim=(grid.height - 0.5, -0.5))
    axes.set_axis_off()


def draw_table(axes: Axes, grid: Grid, table: QTable) -> None:
    q, policy = table.q, table.policy
    states = np.flatnonzero(np.isin(grid.cells, [FLOOR, START]))
    values = np.where(np.isfinite(q[states]) & table.entries[states], q[states], np.nan)
    scale = ScalarMappable(_range_of(values), SCALE.with_extremes(bad=UNTRIED))
    if max(grid.width, grid.height) > WITH_TRIANGLES:
        best = np.full(len(grid.cells), np.nan)
        best[states] = np.fmax.reduce(values, axis=1)
        image = scale.to_rgba(best.reshape(grid.height, grid.width))
        axes.imshow(image, interpolation="nearest")
    else:
        _draw_triangles(axes, grid, states, values, scale)
        known = states[table.known[states]]
        draw_arrows(axes, grid, known, policy[known])
    draw_map(axes, grid)
    has_untried = table.visits is not None and np.isnan(values).any()
    is_clipped = bool((values < scale.norm.vmin).any())
    bar = axes.figure.colorbar(
        scale,
        cax=axes.inset_axes((1.02, 0, 0.03 * min(1, 0.5 + grid.height / grid.width / 2), 1)),
        extend="min" if is_clipped else "neither",
        label="Q (grey: untried)" if has_untried else "Q",
    )
    bar.outline.set_visible(False)


def draw_arrows(axes: Axes, grid: Grid, states: Ints, actions: Ints) -> None:
    heading = np.array([MOVES[move][::-1] for move in grid.moves])[actions][:, np.newaxis]
    side = heading[..., ::-1] * [1, -1]
    size = 0.11 if max(grid.width, grid.height) <= WITH_NUMBERS else 0.22
    along, across = np.array([[1.1, -0.8, -0.35, -0.8], [0, 0.9, 0, -0.9]])[:, :, np.newaxis] * size
    centres = np.stack(_centre(grid, states), axis=1)[:, np.newaxis]
    heads = list(centres + along * heading + across * side)
    axes.add_collection(
        PolyCollection(heads, facecolors=INK, edgecolors="white", linewidths=0.6, zorder=4)
    )


def _draw_triangles(
    axes: Axes, grid: Grid, states: Ints, values: Floats, scale: ScalarMappable
) -> None:
    centres = np.stack(_centre(grid, states), axis=1)
    for action, move in enumerate(grid.moves):
        out = np.array(MOVES[move][::-1]) / 2
        corners = centres[:, np.newaxis] + [(0, 0), out + out[::-1], out - out[::-1]]
        colours = scale.to_rgba(values[:, action])
        axes.add_collection(
            PolyCollection(list(corners), facecolors=colours, edgecolors="white", linewidths=0.4)
        )
        if max(grid.width, grid.height) <= WITH_NUMBERS:
            for (x, y), value, colour in zip(
                centres + out * (0.62 if out[0] else 0.68), values[:, action], colours, strict=True
            ):
                if not np.isnan(value):
                    ink = "white" if colour[:3] @ [0.3, 0.59, 0.11] < 0.55 else INK
                    size = _text_size(grid, 8.5)
                    axes.text(x, y, _brief(value), ha="center", va="center", size=size, color=ink)


def _range_of(values: Floats) -> Normalize:
    """From the best actions' range, so that a cliff's -100 does not wash out the rest."""
    if np.isnan(values).all():
        return Normalize(0, 1)
    best = np.fmax.reduce(values, axis=1)
    low, high = np.nanmin(best), np.nanmax(best)
    low = max(np.nanmin(values), low - (high - low) / 4) if high > low else np.nanmin(values)
    return Normalize(low, high if high > low else low + 1)


def _brief(value: float) -> str:
    if abs(value) >= 1e4 or 0 < abs(value) < 0.001:
        return f"{value:.0e}".replace("e+0", "e").replace("e-0", "e-")
    decimals = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2 if abs(value) >= 0.1 else 3
    text = f"{value:.{decimals}f}" if value else "0"
    return text.replace("0.", ".") if abs(value) < 1 else text


def _text_size(grid: Grid, largest: float) -> float:
    return largest * min(1.15, cell_inches(grid))


def cell_inches(grid: Grid) -> float:
    return min(1.3, 9.5 / grid.width, 6.4 / grid.height)


def _centre(grid: Grid, state: Any) -> tuple[Any, Any]:
    return state % grid.width, state // grid.width
