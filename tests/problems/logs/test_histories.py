"""Logs with no next state."""

import ast
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.logs.reading import read_log


def steps_of(log):
    """Each row in labels. What follows an ending does not matter."""
    columns = (log.state, log.action, log.reward, log.next_state, log.terminated)
    return sorted(
        (log.states[s], log.actions[a], r, "" if ended else log.states[after])
        for s, a, r, after, ended in zip(*columns, strict=True)
    )


def history(rows, columns="unit week state action reward"):
    return pd.DataFrame(rows, columns=columns.split())


CLOCKS = {
    "step": lambda n: n,
    "Week": lambda n: 7 * n - 20,
    "timestamp": lambda n: pd.Timestamp("2023-12-31 22:00") + pd.Timedelta(minutes=45 * n),
    "date": lambda n: f"{pd.Timestamp('2023-12-20') + pd.Timedelta(days=9 * n):%d/%m/%Y}",
    "Service date": lambda n: f"{pd.Timestamp('2023-12-20') + pd.Timedelta(days=9 * n):%m/%d/%y}",
    "day": lambda n: f"{pd.Timestamp('2023-12-20') + pd.Timedelta(days=9 * n):%B %d, %Y}",
    "month": lambda n: f"{2023 + (n + 9) // 12}-{(n + 9) % 12 + 1:02}",
    # The clocks go back between these, so that their text is out of order.
    "datetime": lambda n: ["2023-10-29T02:30:00+02:00", "2023-10-29T02:10:00+01:00"][n % 2].replace(
        "2023", str(2023 + n // 2)
    ),
}


@pytest.mark.parametrize("clock", CLOCKS)
@settings(derandomize=True, max_examples=2, deadline=None)
@given(seed=st.integers(0, 999))
def test_a_shuffled_history_reads_back_as_its_steps(tmp_path_factory, clock, seed):
    rng, rows, expected = np.random.default_rng(seed), [], []
    for unit in range(6):
        length = 12 if unit == 0 else rng.integers(1, 12)
        states, actions = rng.choice(list("abc"), length), rng.choice(list("xy"), length)
        for n in range(length):
            ended, reward = rng.random() < 0.2, float(rng.integers(9))
            rows.append((f"P{unit}", CLOCKS[clock](n), states[n], actions[n], reward, ended))
            if ended or n + 1 < length:
                expected.append((states[n], actions[n], reward, "" if ended else states[n + 1]))
    frame = pd.DataFrame(rows, columns=["Machine", clock, "state", "action", "reward", "done"])
    frame, path = frame.sample(frac=1, random_state=seed), tmp_path_factory.mktemp("log") / "h.csv"
    frame.to_csv(path, index=False)
    assert steps_of(read_log([path])) == sorted(expected)
    assert steps_of(read_log([frame[::2], frame[1::2]])) == sorted(expected)


@pytest.mark.parametrize("without", [[], ["episode"]])
@pytest.mark.parametrize("flag", ["done", "finished"])
def test_the_next_row_gives_the_value(without, flag):
    rows = [(n // 2, *[("lobby", "enter", 0, 0), ("hall", "leave", 1, 1)][n % 2]) for n in range(8)]
    log = history(rows, f"episode state action reward {flag}").drop(columns=without)
    assert tabq.fit(log, gamma=0.9).value == pytest.approx(0.9)


def test_a_last_row_that_did_not_end_is_a_cut():
    log = history([(unit, week, "on", "run", 1) for unit in "AB" for week in range(3)])
    fit = tabq.fit(log, gamma=0.9)
    assert fit.value == pytest.approx(10)
    assert (fit.summary()["steps"], fit.summary()["episodes"]) == (4, 2)
    with pytest.raises(TabqError, match="gamma below 1, or --average"):
        tabq.fit(log, gamma=1)


def test_a_missing_step_is_not_bridged():
    log = history([("A", n, f"s{n}", "go", 0) for n in (0, 1, 2, 4, 5)], "unit step s a r")
    assert [(s, after) for s, _, _, after in steps_of(read_log([log]))] == [
        ("s0", "s1"),
        ("s1", "s2"),
        ("s4", "s5"),
    ]


def test_files_may_keep_their_times_in_different_units(tmp_path):
    days = pd.date_range("2024-01-01", periods=6)
    log = history([("A", day, n, "go", 0) for n, day in enumerate(days)], "unit date s a r")
    log[::3].to_csv(tmp_path / "log.csv")
    log[1::3].to_parquet(tmp_path / "log.parquet")
    parts = [tmp_path / "log.csv", tmp_path / "log.parquet", log[2::3].astype({"date": "M8[ns]"})]
    assert steps_of(read_log(parts)) == [(n, "go", 0, n + 1) for n in range(5)]


def test_a_missed_week_is_not_bridged_but_irregular_visits_are():
    weeks = pd.date_range("2024-01-01", periods=30, freq="7D")
    for dates, rows in [(weeks.delete(9), 27), (weeks[[0, 1, 3, 4, 9, 11]], 5)]:
        log = history([("A", date, "on", "go", 0) for date in dates], "unit date s a r")
        assert len(read_log([log]).state) == rows


def test_episodes_are_told_apart_by_a_step_that_restarts_a_file_or_two_columns():
    one = history([(0, "a", "go", 1), (1, "b", "go", 2)], "step s a r")
    twice = [("a", "go", 1, "b")] * 2
    assert steps_of(read_log([pd.concat([one, one])])) == twice
    assert steps_of(read_log([one.assign(episode=7)] * 2)) == twice
    both = pd.concat([one.assign(episode=7, unit=unit) for unit in "AB"])
    assert steps_of(read_log([both], columns="episode=unit+episode")) == twice


TURNS = history(
    [
        (unit, week, "abc"[(week + unit) % 3], "xy"[week % 2], 0)
        for week in range(4)
        for unit in (1, 2)
    ]
)
AMBIGUOUS = {
    "rows 1 and 9 have the same week for the same unit": pd.concat([TURNS, TURNS[:1]]),
    "same week, so their order is ambiguous.*episode=NAME": TURNS.drop(columns="unit"),
    "sorted by state": TURNS.drop(columns="week").sort_values("state"),
    "go on after the row that ends them": TURNS.assign(done=TURNS.week == 3).drop(columns="week")[
        ::-1
    ],
    "no episode column.*'pump'": TURNS.drop(columns="week").rename(columns={"unit": "pump"}),
    "'unit', 'episode' could each": TURNS.assign(episode=0),
    "day first or the month first": TURNS.assign(
        week=np.repeat([f"0{d}/0{5 - d}/2024" for d in (1, 2, 3, 4)], 2)
    ),
    "row 1, column 'week': 'spring' is not a number, a date": TURNS.assign(week="spring"),
    "no row has a next state": TURNS.assign(unit=range(8)),
    "'scrapped' seems to mark where episodes end": TURNS.assign(scrapped=TURNS.week == 3),
    "Which of 'grade', 'scrapped' are known before": TURNS.rename(
        columns={"state": "grade"}
    ).assign(scrapped=TURNS.week == 3),
}


@pytest.mark.parametrize("message", AMBIGUOUS)
def test_what_is_ambiguous_is_refused(message):
    with pytest.raises(TabqError, match=message):
        read_log([AMBIGUOUS[message]])


def test_a_log_with_a_next_state_has_no_use_for_its_time():
    log = read_log([history([(1, "soon", "x", 0, "later")], "unit time action reward next_time")])
    assert log.states == ["later", "soon"]


def test_a_column_that_shows_the_outcome_is_kept_out_of_the_state():
    rng = np.random.default_rng(0)
    demand, bake = rng.integers(0, 4, (2, 4000))
    log = pd.DataFrame({"day": range(4000), "unit": 1, "weather": "wet", "customers": demand})
    log = log.assign(action=bake, reward=5 * np.minimum(demand, bake) - 2 * bake)
    with pytest.raises(TabqError, match=r"state=weather\+customers"):
        tabq.fit(log)
    fit = tabq.fit(log, gamma=0.9, columns="state=weather")
    assert fit.act("wet") == 2 and fit.low < (5 * 1.25 - 4) / 0.1 < fit.high


@pytest.mark.parametrize(
    "names",
    [
        ("in stock", "it's $5"),
        ("price, net", "a+b=c"),
        ("a+b", "a-b"),
        ("x", "x"),
        ("1", "2"),
        ("7", "é\n\u200b中"),
    ],
)
def test_the_option_that_is_printed_works_whatever_the_columns_are_called(tmp_path, names):
    rows = [(1, week, week, 5, "go", 0) for week in range(3)]
    log = tmp_path / "log.csv"
    pd.DataFrame(rows, columns=["pump", "week", *names, "action", "reward"]).to_csv(log)
    with pytest.raises(TabqError) as asked:
        read_log([log], "episode=pump")
    _, option, keyword = asked.value.args
    flag, text = shlex.split(option)
    assert flag == "--columns" and option.isprintable()
    for columns in (["episode=pump", text], ast.literal_eval(keyword.removeprefix("columns="))):
        assert read_log([log], columns).states == [(0, 5), (1, 5), (2, 5)]
