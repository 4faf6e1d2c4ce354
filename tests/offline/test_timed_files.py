"""Logs and tables with a column of durations, and with measures."""

import numpy as np
import pandas as pd
import pytest
from timed_problems import QUEUE_MEASURES, QUEUE_SERVED, jobs, queue, random_model

import tabq
from tabq import TabqError

# Up pays 10 and lasts 4 hours, and down costs 3 and lasts 1: 7 in each 5 hours.
MACHINE = {
    "state": ["up", "down"],
    "action": "run",
    "next_state": ["down", "up"],
    "reward": [10, -3],
}


def table(tmp_path, **columns):
    pd.DataFrame(MACHINE | {"probability": 1} | columns).to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_a_table_with_durations_and_a_measure(tmp_path):
    path = table(tmp_path, **{"Duration (h)": [4, 1], "repairs": [0, 2], "note": ["a", "b"]})
    graded = tabq.grade(path, "run", average=True)
    assert (graded.value, graded.measures) == (pytest.approx(1.4), {"repairs": pytest.approx(0.4)})
    assert "Columns left out: 'note'." in graded.problem.notes
    solved = tabq.solve(path, gamma=0.5, start="up")
    assert solved.value == pytest.approx((10 - 3 / 16) / (1 - 1 / 32))


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"duration": ["long", "short"]}, {}),
        ({"duration": ["", ""]}, {}),
        ({"duration": [4, 1]}, {"columns": "ignore=duration"}),
        ({"price": ["1,5", "n/a"], "size": [1e300, 2]}, {}),
    ],
)
def test_other_columns_change_nothing(tmp_path, columns, options):
    graded = tabq.grade(table(tmp_path, **columns), "run", average=True, **options)
    assert (graded.value, graded.measures) == (pytest.approx(3.5), {})


@pytest.mark.parametrize("cell", [-1, ""])
def test_a_bad_duration_is_refused_with_its_row(tmp_path, cell):
    with pytest.raises(TabqError, match=r"row 3, column 'duration': .* --columns ignore=duration"):
        tabq.solve(table(tmp_path, duration=[4, cell]))


def test_only_a_named_measure_counts_where_an_episode_would_be_over(tmp_path):
    path = table(tmp_path, next_state="down", reward=[10, 0], broken=[1, 1])
    assert tabq.grade(path, "run", gamma=0.5, start="up").measures == {"broken": 1}
    named = tabq.grade(path, "run", gamma=0.5, start="up", columns="measure=broken")
    assert named.measures == {"broken": 2}


@pytest.mark.parametrize("aim", [{"average": True}, {"gamma": 0.99}, {"gamma": 0.6}])
def test_a_fit_goes_by_the_time(tmp_path, aim):
    tabq.write_log(jobs(time_limit=20), tmp_path / "log.csv", steps=20_000)
    fit, best = (
        tabq.fit(tmp_path / "log.csv", out=tmp_path / "fit.npz", **aim),
        tabq.solve(jobs(), **aim),
    )
    assert fit.act("free") == best.act("free")
    assert abs(fit.value - best.value) < fit.high - fit.low < 0.1 * best.value
    report = " ".join(str(tabq.load(tmp_path / "fit.npz")).split())
    assert "for each unit of time" in report and "add --columns ignore=duration" in report


def test_a_fit_gives_the_measures_that_are_named(tmp_path):
    tabq.write_log(queue(), tmp_path / "log.csv", steps=20_000)
    asked = {"columns": "measure=lost+waiting", "out": tmp_path / "fit.npz"}
    fit = tabq.fit(tmp_path / "log.csv", average=True, **asked)
    assert abs(fit.value - QUEUE_SERVED) < fit.high - fit.low < 0.2
    for name, true in QUEUE_MEASURES.items():
        low, high = fit.summary()["measure_intervals"][name]
        assert abs(fit.measures[name] - true) < high - low < 0.2
    assert tabq.load(tmp_path / "fit.npz").measures == fit.measures


@pytest.mark.parametrize("aim", [{"average": True}, {"gamma": 0.9}])
def test_a_fit_with_steps_that_take_no_time(tmp_path, aim):
    tabq.write_log(mdp := random_model(1), tmp_path / "log.csv", steps=40_000, time_limit=10)
    fit, best = tabq.fit(tmp_path / "log.csv", **aim), tabq.solve(mdp, **aim)
    assert (mdp.expected_duration == 0).any()
    assert abs(fit.value - best.value) < fit.high - fit.low < 0.2 * abs(best.value)


def test_a_cycle_that_takes_no_time_in_a_log():
    log = pd.DataFrame({"state": 0, "action": 0, "next_state": 0, "reward": np.ones(2)})
    assert tabq.fit(log.assign(duration=[0, 1]), gamma=0.5).q[0, 0] == pytest.approx(4)
    with pytest.raises(TabqError, match="takes no time"):
        tabq.fit(log.assign(duration=0))
    with pytest.raises(TabqError, match="a horizon counts steps"):
        tabq.fit(log.assign(duration=1), horizon=3)
