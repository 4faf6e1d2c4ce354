from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabq
from tabq import TabqError

MACHINE = Path(__file__).parents[2] / "examples" / "machine.csv"


@pytest.fixture
def logged(tmp_path):
    def log(problem, **options):
        written = tabq.write_log(problem, tmp_path / "log.csv", **options)
        frame = pd.read_csv(tmp_path / "log.csv")
        assert written == (len(frame), frame.episode.nunique())
        return frame

    return log


def test_steps_follow_the_model_in_its_own_labels(logged):
    rows = logged(MACHINE, steps=60_000)
    assert (rows.next_state[:-1].to_numpy() == rows.state[1:].to_numpy()).all()
    assert (rows.terminated.sum(), rows.truncated.sum()) == (0, 1)
    worn = rows.query("state == 'worn' and action == 'run'")
    assert set(worn.cost) == {10}
    assert (worn.next_state == "failing").mean() == pytest.approx(0.4, abs=0.02)
    assert set(rows.query("state == 'broken'").action) == {"replace"}


def test_the_optimal_policy_earns_its_return_and_a_time_limit_truncates(logged):
    rows = logged("FrozenLake-v1", policy="optimal", episodes=2000)
    assert rows.reward.sum() / 2000 == pytest.approx(0.740165, abs=0.03)
    assert rows.groupby("episode").size().max() == 100
    assert (rows.terminated + rows.truncated).sum() == 2000


@pytest.mark.parametrize(
    "policy",
    [
        dict.fromkeys(range(4), "right"),
        lambda state: "right",
        [1] * 5,
        np.tile([0.0, 1.0], (5, 1)),
        "optimal",
    ],
)
def test_every_form_of_policy(logged, policy):
    assert logged("corridor", policy=policy, episodes=2).state.tolist() == [0, 1, 2, 3] * 2


def test_a_saved_table_with_epsilon(logged, tmp_path):
    tabq.solve("corridor", out=tmp_path / "q.csv")
    rows = logged("corridor", policy=tmp_path / "q.csv", epsilon=0.5)
    assert (rows.action == "left").mean() == pytest.approx(0.25, abs=0.02)


def test_a_live_env_and_the_seed(logged):
    first, again, other = (logged("Blackjack-v1", episodes=40, seed=seed) for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    assert first.terminated.sum() == 40 and first.state[0].startswith("(")


def test_bad_requests(logged, tmp_path):
    with pytest.raises(TabqError, match=r"state 'good'.*'replace', which is not allowed"):
        logged(MACHINE, policy={"good": "replace"})
    with pytest.raises(TabqError, match="no model to solve"):
        logged("Blackjack-v1", policy="optimal")
    (tmp_path / "log.csv").write_text(MACHINE.read_text())
    with pytest.raises(TabqError, match="own input"):
        logged(tmp_path / "log.csv")
