"""Results in a console that is not UTF-8, and in a notebook that has not used pyplot."""

import io
import sys
from dataclasses import replace

import pytest
from matplotlib.text import Text
from PIL import Image
from small_problems import stay_or_leave

import tabq


@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_a_narrow_encoding_keeps_arrows_and_labels(encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    print(tabq.solve("S.G\n"))
    print(tabq.solve(replace(stay_or_leave(0, 1), states=["東"])))
    print(tabq.compare("gridworld", seeds=3, steps=50), flush=True)
    shown = sys.stdout.buffer.getvalue().decode(encoding)
    assert "> > G" in shown and shown.count("\\u") == shown.count("\\u6771") > 0


def test_a_figure_shows_itself_in_a_fresh_notebook():
    formatters = pytest.importorskip("IPython.core.formatters")
    png = formatters.PNGFormatter()(tabq.solve("corridor").plot())
    assert Image.open(io.BytesIO(png)).width > 500


def test_an_axis_made_logarithmic_is_typeset_and_labels_are_not():
    figure = tabq.solve(replace(stay_or_leave(1, 2), states=["$a$"])).plot()
    figure.axes[1].set_yscale("log")
    figure.draw_without_rendering()
    with_dollars = [text for text in figure.findobj(Text) if "$" in text.get_text()]
    assert {text.get_text() for text in with_dollars if not text.get_parse_math()} == {"$a$"}
    assert any("mathdefault" in text.get_text() for text in with_dollars)
