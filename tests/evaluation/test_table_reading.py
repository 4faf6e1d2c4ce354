import numpy as np
import pandas as pd
import polars as pl
import pytest

import tabq
from tabq import TabqError
from tabq.evaluation.forms import policy_of
from tabq.problems.sources import open_problem

LAKE = "FrozenLake-v1"
Q = np.random.default_rng(0).normal(size=(16, 4))
MOVES = ["left", "down", "right", "up"]

WRITERS = {
    "savetxt": lambda path: np.savetxt(path, Q),
    "savetxt with commas": lambda path: np.savetxt(path, Q, delimiter=",", header="my table"),
    "pandas": lambda path: pd.DataFrame(Q).to_csv(path),
    "no index": lambda path: pd.DataFrame(Q).to_csv(path, index=False),
    "no header": lambda path: pd.DataFrame(Q).to_csv(path, header=False),
    "german": lambda path: pd.DataFrame(Q).to_csv(path, sep=";", decimal=","),
    "other names": lambda path: pd.DataFrame(Q, columns=list("wxyz")).to_csv(path, sep="\t"),
    "reordered": lambda path: pd.DataFrame(Q, columns=MOVES).iloc[::-1, ::-1].to_csv(path),
    "by pair": lambda path: tabq.grade(LAKE, Q).save(path),
}


@pytest.mark.parametrize("form", WRITERS)
def test_a_table_reads_back_however_it_was_written(tmp_path, form):
    WRITERS[form](tmp_path / "q.csv")
    assert (tabq.grade(LAKE, tmp_path / "q.csv").q == Q).all()


def test_frames_and_workbooks(tmp_path):
    pd.DataFrame(Q).to_excel(tmp_path / "q.xlsx")
    by_pair = pd.DataFrame(Q).stack().rename_axis(["state", "action"]).to_frame("q")
    for table in (pd.DataFrame(Q), pl.DataFrame(Q), by_pair, tmp_path / "q.xlsx"):
        assert tabq.grade(LAKE, table).q == pytest.approx(Q)


def test_best_settles_a_tie(tmp_path):
    rows = [f"{s},{a},0,{a == 'right'}" for s in range(4) for a in ("left", "right")]
    (tmp_path / "q.csv").write_text("\n".join(["state,action,q,best", *rows]))
    assert tabq.grade("corridor", tmp_path / "q.csv").regret == 0
    (tmp_path / "q.csv").write_text("\n".join(["state,action,q,other", *rows]))
    assert tabq.grade("corridor", tmp_path / "q.csv").regret > 1


def test_a_missing_pair_is_never_chosen_and_a_missing_state_is_reported(tmp_path):
    (tmp_path / "q.csv").write_text("state,action,q\n0,1,-5\n1,1,-5\n2,1,-5\n")
    graded = tabq.grade("corridor", tmp_path / "q.csv")
    assert graded.policy[:4].tolist() == [1, 1, 1, 0]
    assert "no row for 1 states, such as 3" in graded.warnings[0]
    assert np.isfinite(graded.q_error)


def test_tuples_read_back_for_a_live_env(tmp_path):
    (tmp_path / "q.csv").write_text('state,action,q\n"(12, 4, 0)",1,0.5\n"(13,4,True)",0,0.25\n')
    blackjack = open_problem("Blackjack-v1")
    q = policy_of(blackjack, tmp_path / "q.csv").table.q.reshape(32, 11, 2, 2)
    assert (q[12, 4, 0, 1], q[13, 4, 1, 0], np.isfinite(q).sum()) == (0.5, 0.25, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action,q\n9,left,1", "no state 9|no state '9'"),
        ("state,action,q\n0,up,1", "no action 'up'"),
        ("state,action,q\n0,left,1\n\n0.0,left,2", "rows 2 and 4 have the same"),
        ("state,action,q\n0,left,nan", "row 2, column 'q'"),
        ("state,action,score\n0,left,1\n0,right,2", "no q column"),
        ("1.5,2\n" * 6, "6 rows of 2 cells.*needs 5 rows of 2"),
        ("0,1\n" + "1.5,2\n" * 4, "4 rows of 2 cells"),
        ("0,0,0\n" * 5, "repeats a state"),
        ("1,2\n1,2\n1,x\n1,2\n1,2", "row 3, column 2: 'x'"),
        ("1,2\n1,2\n1,2,3\n1,2\n1,2", "row 3 has 3 cells"),
        ("right,stay\n" + "1,2\n" * 5, "'stay' is not an action"),
        ("1,nan\n" * 5, "row 1, column 2: 'nan' is no number"),
        ("state,left,right\n" + "1,2,\n" * 5, "nothing under the header's last cell, 'right'"),
        ("", "0 rows"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(tmp_path, text, message):
    (tmp_path / "q.csv").write_text(text)
    with pytest.raises(TabqError, match=message):
        tabq.grade("corridor", tmp_path / "q.csv")


@pytest.mark.usefixtures("brief_evaluation")
def test_a_binned_run_is_graded_under_its_own_bins(tmp_path):
    run = tabq.train("CartPole-v1", bins="1,1,3,3", steps=200, out=tmp_path / "run.npz")
    graded = tabq.grade("CartPole-v1", tmp_path / "run.npz")
    assert graded.value == pytest.approx(run.grade.value, rel=0.1)
    assert (graded.policy == run.policy)[run.policy >= 0].all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("0,left,0.5\n0,right,0.2", "state 0: the probabilities add up to 0.7"),
        ("0,left,0.5\n0,right,0.5\n0,left,0.25", "rows 2 and 4 have the same"),
        ("0,left,half\n0,right,0.5", "row 2, column 'probability': 'half'"),
        ("0,,1", "row 2, column 'action': the cell is empty"),
    ],
)
def test_a_fault_in_a_policys_file_is_named(tmp_path, rows, message):
    (tmp_path / "policy.csv").write_text(f"state,action,probability\n{rows}")
    with pytest.raises(TabqError, match=rf"policy\.csv.*{message}"):
        tabq.grade("corridor", tmp_path / "policy.csv")


def test_a_column_for_an_action_called_a_is_not_a_column_of_actions():
    model = pd.DataFrame({"s": "x", "a": ["a", "b"], "sp": "end", "p": 1, "r": [1, 5]})
    assert tabq.grade(model, pd.DataFrame({"state": ["x"], "a": 0.5, "b": 2.5})).value == 5
