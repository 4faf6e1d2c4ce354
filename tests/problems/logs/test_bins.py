import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.logs.bins import cuts_for, edges_for
from tabq.problems.logs.reading import read_log

STATE = "state=wear+size"


def pumps(n=2000):
    """One step. Fixing pays from a wear of 6 in a big pump, and from 3 in a small one."""
    rng = np.random.default_rng(0)
    wear, size = rng.uniform(0, 10, n).round(3), rng.choice(["big", "small"], n)
    action = rng.choice(["fix", "run"], n)
    cost = np.where(action == "fix", np.where(size == "big", 6, 3), wear)
    columns = {"wear": wear, "size": size, "action": action, "cost": cost}
    return pd.DataFrame({"unit": range(n), **columns, "done": 1})


def test_a_binned_policy_takes_raw_readings_and_is_printed_as_ranges(tmp_path):
    tabq.fit(pumps(), bins={"wear": range(1, 10)}, columns=STATE, out=tmp_path / "fit.npz")
    fit = tabq.load(tmp_path / "fit.npz")
    forms = [(6, "big"), [99, "big"], "3.0, small", {"size": "small", "wear": 4.5}]
    assert [fit.act(form) for form in forms] == ["fix"] * 4
    assert [fit.act((5.999, "big")), fit.act((-1, "small")), fit.act(fit.states[0])] == ["run"] * 3
    assert fit.act(pumps().query("wear > 7").iloc[0]) == "fix"
    lines = [" ".join(line.split()) for line in repr(fit).splitlines()]
    for start in ("big under 6 run", "big 6 and over fix", "small under 3 run"):
        assert any(line.startswith(start) for line in lines)
    assert fit.advice((1, "huge")).action is None
    for wrong, message in [(5, "needs 'wear', 'size'"), ((np.nan, "big"), "reading of wear")]:
        with pytest.raises(TabqError, match=message):
            fit.act(wrong)


@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.integers(0, 999), st.integers(2, 12), st.sampled_from([1e-7, 1, 1e4]), st.booleans())
def test_every_logged_reading_falls_in_its_rows_state(seed, count, scale, is_single):
    rng = np.random.default_rng(seed)
    x = (rng.normal(3, 2, (2, 200)).round(1) * scale).astype("f4" if is_single else "f8")
    frame = pd.DataFrame({"x": x[0], "next_x": x[1], "action": 0, "reward": 0})
    log = read_log([frame], bins=count)
    assert [log.bins.label(reading) for reading in x[0]] == [log.states[s] for s in log.state]
    assert [log.bins.label(reading) for reading in x[1]] == [log.states[s] for s in log.next_state]
    assert len(log.states) == count and np.bincount(log.state).max() < 1.6 * 200 / count


def test_a_count_gives_short_edges_and_leaves_few_values_alone():
    assert edges_for(np.linspace(0, 100.3, 1001), 4) == (25, 50, 75)
    assert edges_for(np.r_[np.zeros(90), np.arange(1, 11)], 3) == (1,)
    assert edges_for(np.array([1.0, 2, 3] * 9), 3) is None
    log = read_log([pumps(50).assign(size=[1, 2] * 25)], STATE, bins=3)
    assert {size for _, size in log.states} == {1, 2} and log.bins.edges[1] is None


@pytest.mark.parametrize(
    ("given", "cuts"),
    [
        (4, [4, None, 4]),
        ("4", [4, None, 4]),
        ("4,6", [4, None, 6]),
        ([[1, 2], 3], [(1, 2), None, 3]),
        ([None, None, [5]], [None, None, (5,)]),
        ("1:2.5", [(1, 2.5), None, (1, 2.5)]),
        (np.array([-np.inf, 0.5, np.inf]), [(0.5,), None, (0.5,)]),
        ("Heat=60,80,wear=4", [4, None, (60, 80)]),
        ("heat=60:", [None, None, (60,)]),
    ],
)
def test_ways_to_ask_for_bins(given, cuts):
    assert cuts_for(given, ["wear", "make", "heat"], [True, False, True]) == cuts


@pytest.mark.parametrize(
    ("bins", "message"),
    [
        (0, "count of bins"),
        (10**9, "count of bins"),
        ("many", "count of bins"),
        ([], "empty"),
        ("wear=3:2", "must rise"),
        ("tear=3", "names 'tear', but the state is 'wear', 'size'"),
        ("size=3", "row 1, column 'size': '.*' is not a usable number"),
    ],
)
def test_bad_bins_are_refused(bins, message):
    with pytest.raises(TabqError, match=message):
        tabq.fit(pumps(20), bins=bins, columns=STATE)


def test_readings_are_read_as_spreadsheets_write_them(tmp_path):
    pumps(50).to_csv(tmp_path / "log.csv", sep=";", decimal=",")
    assert (
        read_log([tmp_path / "log.csv"], STATE, bins=4).bins
        == read_log([pumps(50)], STATE, bins=4).bins
    )


def test_a_log_of_ever_new_states_suggests_bins():
    plain, binned = (tabq.fit(pumps(100), columns=STATE, bins=bins) for bins in (None, 3))
    assert "Nearly every row is a new state" in plain.warnings[0] and "--bins" in plain.warnings[0]
    assert not any("--bins" in warning for warning in binned.warnings)
