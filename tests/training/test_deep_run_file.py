"""Saved runs of a DQN and of a binned table. Every later release must open the fixtures."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tabq
from tabq import TabqError
from tabq.results.archive import Archive, read_archive, write_archive

FIXTURES = Path(__file__).parents[1] / "fixtures"
DQN, BINNED = FIXTURES / "dqn-v1.npz", FIXTURES / "binned-v1.npz"
LEANING_RIGHT, LEANING_LEFT = [0, 0, 0.1, 0.5], [0, 0, -0.1, -0.5]


@pytest.mark.parametrize("path", [DQN, BINNED])
def test_a_fixture_opens_whole(path, tmp_path):
    run = tabq.load(path)
    assert (run.problem.name, run.steps, run.stopped) == ("CartPole-v1", 3000, "steps")
    assert (run.act(LEANING_RIGHT), run.act(LEANING_LEFT)) == (1, 0)
    assert run.grade.low < run.grade.value < run.grade.high
    assert run.curve.episodes[-1] == run.episodes
    assert run.curve.returns.sum() == run.curve.steps[-1]  # CartPole pays 1 a step
    assert "CartPole-v1" in repr(run)
    run.plot(tmp_path / "run.png")
    run.save(tmp_path / "again.npz")
    assert tabq.load(tmp_path / "again.npz").summary() == run.summary()


def test_the_dqn_fixture_computes_what_it_did_when_saved():
    assert tabq.load(DQN).q_values(LEANING_RIGHT) == pytest.approx([32.0692, 40.8369], rel=1e-4)


def test_the_binned_fixture_keeps_its_bins(tmp_path):
    run = tabq.load(BINNED)
    assert run.states.intervals[2:] == [(-0.2, 0.2, 4), (-2, 2, 4)]
    assert run.states[run.state_index([0, 0, 0.15, -0.5])] == (0, 0, 3, 1)
    assert run.visits.sum() == 3000


@pytest.mark.parametrize("path", [DQN, BINNED])
def test_a_fixture_resumes(path, evaluation_steps):
    if path == DQN:
        pytest.importorskip("torch")
    evaluation_steps(5, episodes=2)
    assert tabq.train("CartPole-v1", resume=path, steps=50).steps == 3050


def test_a_wrong_observation_is_named():
    for path in (DQN, BINNED):
        for observation in ([0, 0, 0], [0, 0, np.nan, 0], "left", None):
            with pytest.raises(TabqError, match="is not an observation of CartPole-v1"):
                tabq.load(path).act(observation)


def damaged(path, tmp_path, header=None, arrays=None):
    kind, old_header, old_arrays = read_archive(path)
    arrays = old_arrays | {
        name: change(old_arrays[name]) for name, change in (arrays or {}).items()
    }
    kept = {name: array for name, array in arrays.items() if array is not None}
    write_archive(tmp_path / "bad.npz", Archive(kind, old_header | (header or {}), kept))
    return tmp_path / "bad.npz"


@pytest.mark.parametrize(
    "damage",
    [
        {"arrays": {"weights": lambda _: None}},
        {"arrays": {"best_weights": lambda w: w[:-1]}},
        {"arrays": {"best_weights": lambda w: w * np.float32("nan")}},
        {"arrays": {"moments": lambda m: m.astype(float)}},
        {"arrays": {"buffer.actions": lambda a: a + 2}},
        {"arrays": {"buffer.allowed": lambda a: ~a}},
        {"arrays": {"episode_actions": lambda _: np.array([-1])}},
        {"header": {"steps": -1}},
        {"header": {"written": 7}},
        {"header": {"reward_unit": 0}},
        {"header": {"rng": {}}},
        {"header": {"settings": {"hidden": "9x9"}}},
        {"header": {"encoder": {"vectors": {"reals": [[0, 0, 0, 0], [1, 1, 1, 0]]}}}},
    ],
)
def test_a_damaged_dqn_is_refused(damage, tmp_path):
    with pytest.raises(TabqError, match=r"bad\.npz is damaged"):
        tabq.load(damaged(DQN, tmp_path, **damage))


@pytest.mark.parametrize(
    "header",
    [
        {"chosen": [2]},
        {"chosen": [0, 0]},
        {"chosen": [0], "under_way": [None]},
        {"under_way": []},
        {"under_way": [[0, [-1], 0]]},
        {"written": [3145, 3145]},
    ],
)
def test_damaged_episodes_are_refused(header, tmp_path):
    tabq.load(DQN).save(tmp_path / "again.npz")
    with pytest.raises(TabqError, match=r"bad\.npz is damaged"):
        tabq.load(damaged(tmp_path / "again.npz", tmp_path, header))


@pytest.mark.parametrize("last", [(2, 2, 4), (2, -2, 4), (-2, 2, 5), (-2, None, 4), (-2, 2, 4.0)])
def test_damaged_bins_are_refused(last, tmp_path):
    live = read_archive(BINNED).header["live"]
    for column, value in zip(live["states"]["bins"], last, strict=True):
        column[-1] = value
    with pytest.raises(TabqError, match=r"bad\.npz is damaged"):
        tabq.load(damaged(BINNED, tmp_path, {"live": live}))


@pytest.mark.parametrize("path", [DQN, BINNED])
def test_half_a_file_is_refused(path, tmp_path):
    (tmp_path / "half.npz").write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(TabqError, match="is damaged"):
        tabq.load(tmp_path / "half.npz")


def without_torch(*arguments):
    program = "import sys; sys.modules['torch'] = None; from tabq.cli.main import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


def test_without_pytorch_a_saved_network_still_opens():
    assert json.loads(without_torch("show", DQN, "--json").stdout)["settings"]["algorithm"] == "dqn"


def test_without_pytorch_training_says_how_to_get_it():
    done = without_torch("train", "CartPole-v1", "--algorithm", "dqn")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "tabq[deep]" in done.stderr
