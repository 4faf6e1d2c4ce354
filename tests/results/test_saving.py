import csv
import errno
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import Walkway

import tabq
from tabq import TabqError

pytestmark = pytest.mark.usefixtures("brief_evaluation")
FIXTURES = Path(__file__).parent.parent / "fixtures"
OPERATIONS = Path(__file__).parents[2] / "examples" / "operations.py"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "run.npz"
    tabq.train("gridworld", algorithm="dyna-q", steps=500, out=path)
    return path


@pytest.mark.parametrize(
    "make",
    [
        lambda: tabq.train("windy", algorithm="sarsa", steps=100),
        lambda: tabq.train(Walkway(), steps=500),
        lambda: tabq.solve("russell-norvig"),
    ],
)
def test_a_result_reads_back_whole(make, tmp_path):
    result = make()
    result.save(tmp_path / "run.npz")
    loaded = tabq.load(tmp_path / "run.npz")
    assert loaded.summary() == result.summary() and str(loaded) == str(result)
    with np.load(tmp_path / "run.npz", allow_pickle=False) as arrays:
        assert np.array_equal(arrays["q"], loaded.q) and np.array_equal(
            loaded.policy, result.policy
        )


@pytest.mark.parametrize("name", sorted(json.loads((FIXTURES / "summaries.json").read_text())))
def test_runs_saved_by_each_release_open_and_go_on(name):
    """Never make these files again: users hold files just like them."""
    result, then = (
        tabq.load(FIXTURES / name),
        json.loads((FIXTURES / "summaries.json").read_text())[name],
    )
    assert result.settings == then.pop("settings")
    assert {key: result.summary()[key] for key in then} == pytest.approx(then)
    assert np.array_equal(result.q, np.load(FIXTURES / name)["q"])
    if name.startswith("train"):
        problem = "Blackjack-v1" if "live" in name else None
        assert tabq.train(problem, resume=result, steps=10).steps == then["steps"] + 10


FORMAT_2 = json.loads((FIXTURES / "summaries-v2.json").read_text())


@pytest.mark.parametrize("name", FORMAT_2)
def test_runs_saved_in_format_2_open_and_go_on(name):
    result, then = tabq.load(FIXTURES / name), FORMAT_2[name]
    for key, value in then.items():
        now = result.summary()[key]
        if key == "settings":
            assert now == dict.fromkeys(now, False) | value  # any newer setting is off
        else:
            assert now == pytest.approx(value), key
    if name.startswith(("train", "rainbow", "repeated", "self-play")):
        problem = "Blackjack-v1" if "live" in name else None
        assert tabq.train(problem, resume=result, steps=10).steps == then["steps"] + 10


FORMAT_3 = json.loads((FIXTURES / "summaries-v3.json").read_text())


@pytest.mark.parametrize("name", FORMAT_3)
def test_runs_saved_in_format_3_open_and_go_on(name):
    result, then = tabq.load(FIXTURES / name), FORMAT_3[name]
    assert {key: result.summary()[key] for key in then} == pytest.approx(then)
    if name.startswith("train"):
        problem = "Blackjack-v1" if "live" in name else None
        assert tabq.train(problem, resume=result, steps=10).steps == then["steps"] + 10


@pytest.mark.parametrize("name", ["tiles-v3.npz", "fitted-v3.npz", "dqn-v3.npz"])
def test_saved_weights_still_earn_their_value_and_go_on(name, evaluation_steps):
    """The value in a file's header would survive any misreading of its weights."""
    evaluation_steps(3000)
    problem = "CartPole-v1" if "dqn" in name else runpy.run_path(str(OPERATIONS))["Put"]()
    saved = tabq.load(FIXTURES / name)
    now = tabq.evaluate(problem, saved)
    assert now.low <= saved.grade.high and saved.grade.low <= now.high
    if "tiles" not in name:
        pytest.importorskip("torch")
    resumed = tabq.train(problem, resume=saved, steps=1)
    assert resumed.steps > saved.steps and not resumed.training.replay_failed
    assert resumed.curve.returns[:3].tolist() == saved.curve.returns[:3].tolist()


def test_a_saved_tuned_rule_still_acts():
    tuned = tabq.load(FIXTURES / "tune-v3.npz")
    assert tuned.best == {"way": "right"} and tabq.grade("corridor", tuned).regret == 0


def test_a_run_whose_simulator_now_lists_its_states_in_another_order_goes_on():
    def step(stock, order, rng):
        return max(stock - 1, 0) + order, min(stock, 1) - 0.4 * order

    shop = tabq.Simulator(2, lambda stock: [0, 1] if stock < 2 else [0], step)
    run = tabq.train(shop, resume=FIXTURES / "train-simulator-v2.npz", steps=1000)
    assert list(run.states) == [2, 1, 0] and list(tabq.solve(shop).states) == [0, 1, 2]
    assert run.steps == 1010 and tabq.grade(shop, run).regret == run.grade.regret == 0


def test_a_comparison_saved_by_the_first_release_goes_on(tmp_path):
    for path in FIXTURES.glob("compare-v1.*"):
        shutil.copy(path, tmp_path)
    settings = {"algorithm": ["sarsa", "q-learning"], "alpha": 0.5, "epsilon": 0.1, "steps": 200}
    resumed = tabq.compare("gridworld", seeds=3, out=tmp_path / "compare-v1.csv", **settings)
    afresh = tabq.compare("gridworld", seeds=3, **settings)
    assert resumed.resumed == 4
    assert [row["value"] for row in resumed.rows()] == pytest.approx(
        [row["value"] for row in afresh.rows()]
    )


def test_the_table_has_one_row_for_each_allowed_pair(tmp_path):
    run = tabq.train("russell-norvig", steps=1000, out=tmp_path / "q.csv")
    rows = list(csv.DictReader((tmp_path / "q.csv").read_text().splitlines()))
    assert list(rows[0]) == ["state", "action", "q", "best", "visits"] and len(rows) == 44
    assert [float(row["q"]) for row in rows] == run.q[run.allowed].tolist()
    assert [row["action"] for row in rows if row["best"] == "1"] == [
        run.act(s) for s in range(12) if run.visits[s].any()
    ]
    assert sum(int(row["visits"]) for row in rows) == 1000


@settings(max_examples=150)
@given(st.floats(0, 1, exclude_max=True), st.one_of(st.none(), st.integers(1, 255)))
def test_a_damaged_file_is_a_clear_error_or_harmless(saved, where, flip):
    data = bytearray(saved.read_bytes())
    place = int(where * len(data))
    data[place:] = b"" if flip is None else bytes([data[place] ^ flip]) + data[place + 1 :]
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(data)
    try:
        assert np.array_equal(tabq.load(damaged).q, tabq.load(saved).q)
    except TabqError as error:
        assert "damaged.npz" in str(error)


def rewritten(saved, change):
    arrays = dict(np.load(saved))
    change(arrays)
    np.savez(saved.with_name("edited.npz"), **arrays)
    return saved.with_name("edited.npz")


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.pop("learner.q"),
        lambda a: a.update({"learner.q": np.zeros((3, 3))}),
        lambda a: a["learner.q"].fill(np.nan),
        lambda a: a["learner.last_greedy"].fill(9),
        lambda a: a["record.current"]["state"].fill(10**9),
        lambda a: a["mdp.next_state"].fill(99),
        lambda a: a["learner.experience.tried"].fill(10**6),
        lambda a: a.update(header=np.array([{"a": print}], dtype=object)),
    ],
)
def test_impossible_contents_are_refused(saved, change):
    with pytest.raises(TabqError, match="damaged"):
        tabq.load(rewritten(saved, change))


def test_a_later_format_asks_for_an_upgrade(saved):
    header = np.frombuffer(b'{"format": 99, "kind": "train", "tabq": "9.0"}', np.uint8)
    with pytest.raises(TabqError, match="later tabq"):
        tabq.load(rewritten(saved, lambda arrays: arrays.update(header=header)))


def test_a_full_disk_leaves_the_last_run_whole(tmp_path, monkeypatch):
    run = tabq.train("gridworld", steps=100, out=tmp_path / "run.npz")

    def fill_up(file, **arrays):
        file.write(b"half a run")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fill_up)
    with pytest.raises(TabqError, match="No space left"):
        tabq.train(resume=run, steps=100, out=tmp_path / "run.npz")
    assert tabq.load(tmp_path / "run.npz").steps == 100 and len(list(tmp_path.iterdir())) == 1


def test_an_input_is_never_overwritten(tmp_path):
    tabq.solve("gridworld", out=tmp_path / "q.csv")
    with pytest.raises(TabqError, match="own input"):
        tabq.grade("gridworld", tmp_path / "q.csv", out=tmp_path / "q.csv")
