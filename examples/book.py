"""What the textbook examples share: the book's settings, and one look for their plots."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tabq.reports.figures.plots import STYLE

# Sutton and Barto explore one step in ten, and start every table at zero.
BOOK = {"epsilon": 0.1, "q_init": 0}


@contextmanager
def chart(name: str, title: str, xlabel: str, ylabel: str) -> Iterator[Axes]:
    """Saved as NAME.png, in the folder named on the command line or else the current one."""
    with matplotlib.rc_context(STYLE):
        axes = Figure(figsize=(7, 4)).subplots()
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
        yield axes
        axes.legend()
        axes.figure.savefig(Path(*sys.argv[1:2], f"{name}.png"), dpi=110)
