import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.sources import open_model

MOVES = pd.DataFrame(
    [("a", "go", "b", 1), ("a", "stay", "a", 1), ("b", "go", "won", 0.5), ("b", "go", "lost", 0.5)],
    columns=["state", "action", "next_state", "probability"],
)


def test_a_states_reward_is_paid_there_even_if_it_ends_the_episode():
    rewards = pd.DataFrame({"state": ["won", "a", "b"], "reward": [8, -1, -2]})
    best = tabq.solve(MOVES, rewards=rewards, gamma=0.5, start="a")
    assert best.value == pytest.approx(-1 + 0.5 * (-2 + 0.5 * 0.5 * 8))
    assert "go by state" in repr(best)


@pytest.mark.parametrize("has_header", [True, False])
def test_a_lone_probability_of_0_marks_an_exit(tmp_path, has_header):
    moves, pay = tmp_path / "moves.csv", tmp_path / "pay.csv"
    rows = "dock,sail,port,0.5\ndock,sail,dock,0.5\nport,leave,port,0.0\n"
    moves.write_text("s,a,sp,p\n" * has_header + rows)
    pay.write_text("s,r\n" * has_header + "dock,-1\nport,10\nreef,None\n")
    columns = None if has_header else "state=1,action=2,next_state=3,probability=4,reward=2"
    best = tabq.solve(moves, rewards=pay, columns=columns, gamma=0.9, start="dock")
    assert best.value == pytest.approx((-1 + 0.45 * 10) / (1 - 0.45))


def test_a_probability_of_0_beside_other_actions_is_no_exit():
    with pytest.raises(TabqError, match=r"action 'stay'.*add up to 0"):
        open_model(MOVES.assign(probability=[1, 0, 0.5, 0.5], reward=1))


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from(["s", "s a", "s a sp", "wide"]))
def test_a_model_split_in_two_reads_back(tmp_path, seed, keys):
    rng = np.random.default_rng(seed)
    rows = [(s, a, sp, 0.25) for s in range(4) for a in ("x", "y") for sp in range(4)]
    moves, by = (
        pd.DataFrame(rows, columns=["s", "a", "sp", "p"]),
        keys.replace("wide", "s a").split(),
    )
    rewards = moves[by].drop_duplicates().sample(frac=1, random_state=seed)
    rewards["r"] = rng.integers(1, 999, len(rewards)) / 8
    whole = moves.merge(rewards)
    wide = rewards.pivot(index="s", columns="a", values="r") if keys == "wide" else None
    (rewards.set_index("s") if wide is None else wide).to_csv(tmp_path / "r.csv")
    assert (
        open_model(moves, rewards=tmp_path / "r.csv").fingerprint == open_model(whole).fingerprint
    )


def test_two_sheets_of_one_workbook_share_their_column_names(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "model.xlsx") as book:
        costs = pd.DataFrame({"state": ["a", "b"], "move": "go", "spend": [1, 2]})
        costs.to_excel(book, sheet_name="costs", index=False)
        MOVES.rename(columns={"action": "move"}).to_excel(book, sheet_name="moves", index=False)
    mdp = open_model(path, rewards=path, columns="action=move,cost=spend")
    assert mdp.costs and mdp.expected_reward[:2].tolist() == [[-1, 0], [-2, 0]]
    assert any("leaves out 1, such as state 'a', action 'stay'" in note for note in mdp.notes)


@pytest.mark.parametrize(
    ("moves", "states", "message"),
    [
        (MOVES, ["a", "c"], "has the state 'c', but the transitions have only 'a', 'b'"),
        (MOVES, ["a", "a"], "gives state 'a' twice"),
        (MOVES.assign(r=1), ["a", "b"], "reward column of its own.*ignore=r"),
    ],
)
def test_tables_that_do_not_match_are_refused(moves, states, message):
    with pytest.raises(TabqError, match=message):
        open_model(moves, rewards=pd.DataFrame({"state": states, "reward": 1}))
    with pytest.raises(TabqError, match=r"no reward column.*--rewards"):
        open_model(MOVES)
