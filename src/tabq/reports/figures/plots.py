"""Figures: their shared look, and the way from a result to a file."""

import io
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullFormatter

from tabq.errors import printable
from tabq.files import PLOT_SUFFIXES, StrPath, check_writable, replacing
from tabq.reports.report import short

# Okabe and Ito's colours, which stay distinct under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#8C6D31")
INK, FAINT = "#1f2933", "#7b8794"

STYLE: Any = {
    "axes.edgecolor": "#cbd2d9",
    "axes.formatter.use_mathtext": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": "#52606d",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 11,
    "axes.titleweight": "bold",
    "figure.constrained_layout.use": True,
    "figure.facecolor": "white",
    "font.size": 10,
    "grid.color": "#eef1f4",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "savefig.dpi": 150,
    "text.color": INK,
    "text.parse_math": False,  # a label with dollar signs is only a label
    "xtick.color": FAINT,
    "ytick.color": FAINT,
}


def plot(draw: Callable[[], Figure], path: StrPath | None = None) -> Figure:
    if path is not None:
        check_writable(path, PLOT_SUFFIXES)
    with matplotlib.rc_context(STYLE):
        figure = draw()
        if path is None:
            figure.draw_without_rendering()  # ticks take their style when they are first drawn
        else:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=Path(path).suffix[1:].lower())
        _let_numbers_be_typeset(figure)
    # A notebook knows how to show a Figure only once pyplot has been used.
    vars(figure)["_repr_png_"] = partial(as_png, figure)
    return figure


def as_png(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=110)
    return png.getvalue()


def _let_numbers_be_typeset(figure: Figure) -> None:
    """If an axis is later made logarithmic, its ticks are mathtext. Fixed ticks hold labels."""
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        if not isinstance(axis.get_major_locator(), FixedLocator):
            axis.offsetText.set_parse_math(True)
            for tick in (*axis.majorTicks, *axis.minorTicks):
                tick.label1.set_parse_math(True)
                tick.label2.set_parse_math(True)


def titled(figure: Figure, title: str) -> Figure:
    text = textwrap.fill(printable(title), int(8 * figure.get_figwidth()))  # characters an inch
    figure.suptitle(text, x=0.01, ha="left", fontsize=14, fontweight="bold")
    return figure


def draw_band(axes: Axes, band: Any, colour: str, label: str | None = None) -> None:
    """A comparison's mean curve, with its interval shaded."""
    axes.fill_between(band.x, band.low, band.high, color=colour, alpha=0.18, linewidth=0)
    axes.plot(band.x, band.mean, color=colour, linewidth=1.4, label=label)


def draw_no_episodes(axes: Axes) -> None:
    axes.text(0.5, 0.5, "No episode has ended", ha="center", color=FAINT, transform=axes.transAxes)


def log_axis(axis: Any) -> None:
    """A logarithmic axis, labelled 10, 1k, 1M. Under a power of ten it stays linear, since a
    logarithmic one may have no major tick there."""
    low, high = axis.get_data_interval()
    if high >= 10 * low:
        getattr(axis.axes, f"set_{axis.axis_name}scale")("log")
        axis.set_minor_formatter(NullFormatter())
    axis.set_major_formatter(lambda value, _: short(value))
