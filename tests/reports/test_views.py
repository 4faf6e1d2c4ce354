import re
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image
from small_problems import Walkway, stay_or_leave

import tabq
from tabq import TabqError
from tabq.checking.results import Check, Checks, Grades
from tabq.reports.figures.plots import log_axis
from tabq.reports.report import figure, percent
from tabq.results.result import Result

pytestmark = pytest.mark.usefixtures("brief_evaluation")
HOSTILE = "[red]<script>$\\frac$\x1b[2J"


def test_a_grid_has_four_triangles_and_an_arrow_in_each_cell():
    axes = tabq.solve("gridworld").plot().axes[0]
    assert [len(shapes.get_paths()) for shapes in axes.collections[:5]] == [15] * 5
    assert ".75" in [text.get_text() for text in axes.texts]


def test_the_cliff_does_not_wash_out_the_scale():
    rightward = tabq.solve("cliff").plot().axes[0].collections[3].get_facecolor()
    assert np.abs(rightward[0] - rightward[10]).max() > 0.3


FIXTURES = Path(__file__).parents[1] / "fixtures"
DRAWN = {
    "a run on a grid": lambda: tabq.train("windy", steps=5),
    "a run on a model": lambda: tabq.train("Taxi-v4", steps=1e4),
    "a live run": lambda: tabq.train(Walkway(), steps=300),
    "a wide solution": lambda: tabq.solve("S" + "." * 60 + "G\n"),
    "a solution with no way out": lambda: tabq.solve("S#G\n", gamma=1),
    "a solution within limits": lambda: tabq.solve(
        replace(stay_or_leave(1, 0), measures={"risk": np.array([[1.0, 0]])}),
        gamma=0.9,
        subject_to="risk<=3",
    ),
    "a tuned rule": lambda: tabq.tune("corridor", lambda _, way: way, way=["left", "right"]),
    "a sweep": lambda: tabq.sweep("corridor", gamma=[0.5, 0.9]),
    "a graded table": lambda: tabq.grade("corridor", np.zeros((5, 2))),
    "a graded game": lambda: tabq.grade("nim", tabq.solve("nim").q),
    "a comparison": lambda: tabq.compare(
        "gridworld", alpha=[0.1, "linear"], epsilon=[0.1, 0.2], seeds=2, steps=9
    ),
    "a comparison on a game": lambda: tabq.compare("prisoners-dilemma", seeds=2, steps=99),
} | {
    name: partial(tabq.load, FIXTURES / f"{name}.npz")
    for name in (
        *("dqn-v1", "rainbow-v2", "fit-v2", "minimax-v2", "repeated-v2", "self-play-v2"),
        *("tiles-v3", "fitted-v3"),
    )
}


@cache
def made(name):
    return DRAWN[name]()


@pytest.mark.parametrize("name", DRAWN)
def test_every_result_draws_itself(name, tmp_path):
    result = made(name)
    result.plot(tmp_path / "plot.png")
    assert len(np.unique(np.array(Image.open(tmp_path / "plot.png").convert("L")))) > 50
    assert "data:image/png;base64," in result._repr_html_()
    assert result.report().title in str(result)


@pytest.mark.parametrize("name", DRAWN)
def test_every_result_leads_with_its_answer_and_gives_its_settings_on_request(name):
    result = made(name)
    brief, full = (" ".join(text.split()) for text in (str(result), result.details()))
    report = result.report()
    assert report.page.verdict
    assert brief.startswith(f"{report.title} {report.subtitle} {report.page.verdict}")
    assert "Settings:" not in brief and "Settings:" in full
    assert all(note in full and full.count(note) == 1 for note in report.page.notes)
    assert not re.search(r"\.\d{12}|\b1 [a-z]+s\b,|fresh episode|Help:|the counts", full)


def test_no_kind_of_result_that_draws_is_left_out():
    def kinds_under(kind):
        return {each for below in kind.__subclasses__() for each in kinds_under(below)} | {kind}

    tested = {type(made(name)) for name in DRAWN}
    assert {kind for kind in kinds_under(Result) if not kind.__subclasses__()} - tested <= {
        Check, Checks, Grades
    }  # fmt: skip


def test_a_result_with_no_figure_says_so():
    graded = tabq.grade("corridor", "right")
    assert "<img" not in graded._repr_html_()
    with pytest.raises(TabqError, match="no plot"):
        graded.plot()


@pytest.mark.parametrize(("suffix", "magic"), [("svg", b"<?xml"), ("pdf", b"%PDF")])
def test_vector_formats(suffix, magic, tmp_path):
    tabq.solve("corridor", plot=tmp_path / f"plot.{suffix}")
    assert (tmp_path / f"plot.{suffix}").read_bytes().startswith(magic)


def test_users_text_stays_text():
    solution = tabq.solve(replace(stay_or_leave(0, 1), name=HOSTILE, states=[HOSTILE]))
    assert "[red]<script>" in str(solution) and "\x1b" not in str(solution)
    assert "<script>" not in solution._repr_html_()


def test_a_replay_has_a_frame_for_each_step(tmp_path):
    tabq.solve("cliff").replay(tmp_path / "cliff.gif")
    assert Image.open(tmp_path / "cliff.gif").n_frames == 14
    tabq.solve("Taxi-v4").replay(tmp_path / "taxi.gif")
    assert 6 < Image.open(tmp_path / "taxi.gif").n_frames < 20
    with pytest.raises(TabqError, match="pass the environment"):
        tabq.train(Walkway(), steps=10).replay(tmp_path / "walk.gif")


def test_numbers_are_not_rounded_into_a_false_claim():
    assert [percent(share) for share in (0, 1e-9, 0.00123, 0.99999, 1)] == [
        "0%", "under 0.0001%", "0.12%", "99.9%", "100%"
    ]  # fmt: skip
    assert [figure(x) for x in (-0.0, 1234567.8, -np.inf)] == ["0", "1,234,568", "minus infinity"]


@pytest.mark.parametrize("steps", [(12_000, 99_000), (1000, 1100), (11, 111), (1, 10**9)])
def test_the_labels_of_a_narrow_log_axis_stay_apart(steps):
    axes = Figure(figsize=(3, 2)).subplots()
    axes.plot(steps, [0, 1])
    log_axis(axes.xaxis)
    axes.figure.draw_without_rendering()
    low, high = axes.get_xlim()
    shown = [t for t in axes.get_xticklabels(which="both") if low <= t.get_position()[0] <= high]
    boxes = [label.get_window_extent() for label in shown if label.get_text()]
    assert boxes and not any(one.overlaps(other) for one, other in combinations(boxes, 2))
