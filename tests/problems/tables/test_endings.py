import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tabq
from tabq import TabqError
from tabq.problems.logs.reading import read_log
from tabq.problems.sources import open_model

STEPS = [("lobby", "enter", 0, "hall", False), ("hall", "leave", 1, "lobby", True)]


def visits(flag):
    """Worth 0.9 at gamma 0.9 if leaving ends the episode, and 0.9 / 0.19 if it does not."""
    return pd.DataFrame(STEPS * 20, columns=["state", "action", "reward", "next_state", flag])


def walks(resets_itself=False):
    """Random walks from 2 or 3, which end on reaching 0, and half the time on reaching 5."""
    rng, rows, state = np.random.default_rng(0), [], 2
    for episode in range(60):
        is_over = False
        while not is_over:
            after = min(state + rng.choice([-1, 1]), 5)
            is_over = after == 0 or (after == 5 and rng.random() < 0.5)
            start = 2 if resets_itself else rng.choice([2, 3])
            shown = start if is_over and resets_itself else max(after, 1)
            rows.append((episode, state, "go", int(after == 4), shown, is_over))
            state = start if is_over else after
    return pd.DataFrame(rows, columns=["episode", "state", "action", "reward", "next_state", "zz"])


@pytest.mark.parametrize(
    "name", ["game_over", "finished", "is_terminated", "episode_done", "End of Episode"]
)
def test_a_flag_with_a_telling_name_is_read_in_logs_and_tables(name):
    assert read_log([visits(name)]).terminated.tolist() == [False, True] * 20
    table = visits(name)[:2].assign(probability=1)
    assert tabq.solve(table, gamma=0.9, start="lobby").value == pytest.approx(0.9)


def test_any_other_name_is_a_question_with_both_answers():
    table = visits("fertig")[:2].assign(probability=1)
    for read in (lambda: open_model(table), lambda: read_log([visits("fertig")])):
        with pytest.raises(TabqError, match=r"'fertig'.*row 2.*done=fertig.*ignore=fertig"):
            read()
    for columns, value in (("done=fertig", 0.9), ("ignore=fertig", 0.9 / 0.19)):
        best = tabq.solve(table, gamma=0.9, start="lobby", columns=columns)
        assert best.value == pytest.approx(value)


@pytest.mark.parametrize("resets_itself", [False, True])
@pytest.mark.parametrize("without", [[], ["episode"]])
@pytest.mark.parametrize("shuffled", [False, True])
def test_a_flag_is_known_by_its_behaviour(resets_itself, without, shuffled):
    log = walks(resets_itself).drop(columns=without)
    log = log.sample(frac=1, random_state=0) if shuffled else log
    with pytest.raises(TabqError, match="'zz' seems to mark where episodes end"):
        read_log([log])


@pytest.mark.parametrize("words", [(1, 0), ("", "x"), ("running", "lost")])
def test_so_is_one_that_is_upside_down_or_in_words(words):
    log = walks().drop(columns="episode")
    with pytest.raises(TabqError, match=r"'zz' seems.*add a column called done"):
        read_log([log.assign(zz=np.where(log.zz, words[1], words[0]))])


@pytest.mark.parametrize("without", [["zz"], ["zz", "episode"]])
@pytest.mark.parametrize("shuffled", [False, True])
def test_other_flags_are_left_out_and_named(without, shuffled):
    log, rng = walks(), np.random.default_rng(1)
    log["explored"], log["rare"] = rng.random(len(log)) < 0.5, rng.random(len(log)) < 0.03
    log["shift"], log["is_first"] = rng.choice(["am", "pm"], len(log)), ~log.episode.duplicated()
    log = log.drop(columns=without).sample(frac=1, random_state=0) if shuffled else log
    notes = read_log([log.drop(columns=without, errors="ignore")]).notes
    assert "Columns left out: 'explored', 'rare', 'shift', 'is_first'." in notes


def test_a_flag_that_changes_nothing_is_no_question():
    log = visits("zz").replace({"next_state": {"lobby": "street"}})
    assert read_log([log]).terminated.sum() == 20


def test_a_table_whose_ending_rows_lead_back_into_the_problem():
    model = gym.make("Taxi-v4").unwrapped.P
    rows = [(s, a, *outcome) for s in model for a in model[s] for outcome in model[s][a]]
    with pytest.raises(TabqError, match="'delivered' seems to mark"):
        open_model(pd.DataFrame(rows, columns=["s", "a", "p", "sp", "r", "delivered"]))


def test_a_column_that_also_marks_rows_that_go_on_is_no_end_flag():
    log = walks().drop(columns="episode")
    log["completed"] = log.pop("zz") | (log.next_state == 4)
    assert read_log([log.rename(columns={"completed": "high"})]).notes[0].endswith("'high'.")
    with pytest.raises(TabqError, match="'completed' seems to mark"):
        read_log([log])
