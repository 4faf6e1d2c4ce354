import csv
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tabq
from tabq import TabqError

pytestmark = pytest.mark.usefixtures("brief_evaluation")


class Ring(gym.Env):
    """700 places, in a space that is as large as `size` says."""

    action_space = spaces.Discrete(2)

    def __init__(self, size=10**12, show=int):
        self.observation_space, self.show = spaces.Discrete(size), show

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = int(self.np_random.integers(700))
        return self.show(self.place), {}

    def step(self, action):
        reward = float(action == self.place % 2)
        self.place = (self.place + 1 + int(self.np_random.integers(3))) % 700
        return self.show(self.place), reward, self.np_random.random() < 0.3, False, {}


FIXED = {"alpha": 0.2, "epsilon": 0.3, "q_init": 0.5, "episode_cap": 50}


@pytest.mark.parametrize("algorithm", ["q-learning", "double-q", "q-lambda"])
def test_growing_changes_nothing_that_is_learned(algorithm):
    whole, grown = (
        tabq.train(Ring(size), algorithm=algorithm, steps=4000, **FIXED) for size in (700, 10**12)
    )
    assert 600 < len(grown.states) == len(grown.q) <= 700
    assert np.array_equal(grown.q, whole.q[grown.states])
    assert grown.grade.value == whole.grade.value


def test_a_grown_table_is_saved_resumed_and_graded(tmp_path):
    def ring():
        return Ring(show=lambda place: {"at": np.array([place, 7]), "word": "go"})

    unbroken = tabq.train(ring(), steps=1500, **FIXED)
    tabq.train(ring(), steps=200, out=tmp_path / "run.npz", **FIXED)
    run = tabq.train(ring(), steps=1300, resume=tmp_path / "run.npz", out=tmp_path / "q.csv")
    assert (run.states, run.states.names) == (unbroken.states, ("at[0]", "at[1]", "word"))
    assert np.array_equal(run.q, unbroken.q)
    for table in (run, tmp_path / "q.csv"):
        assert run.grade.low < tabq.grade(ring(), table).value < run.grade.high


def test_state_maps_an_observation_and_is_never_taken_from_a_file(tmp_path):
    def parity(place):
        return "odd" if place % 2 else "even"

    path = tmp_path / "run.npz"
    run = tabq.train(Ring(), state=parity, steps=3000, out=path)
    assert (sorted(run.states), run.act(11), run.act(10**6)) == (["even", "odd"], 1, 0)
    assert tabq.load(path, state=parity).act(13) == 1
    assert tabq.train(Ring(), resume=path, state=parity, steps=5).steps == 3005
    for without in (lambda: tabq.load(path).act(1), lambda: tabq.train(Ring(), resume=path)):
        with pytest.raises(TabqError, match="Pass that function again"):
            without()
    with pytest.raises(TabqError, match=r"state failed at test_growing.py, line \d+"):
        tabq.train(Ring(), state=lambda place: place[0])


def test_whole_numbers_in_a_box_of_floats_need_no_bins():
    env = Ring(show=lambda place: np.float32([place % 2, 3]))
    env.observation_space = spaces.Box(0, 9, (2,))
    assert tabq.train(env, steps=2000).act(np.float32([1, 3])) == 1


def test_states_that_do_not_repeat_are_pointed_out_early(capsys):
    run = tabq.train(Ring(), state=lambda place: np.random.default_rng().random(), steps=5001)
    assert "hardly ever repeat" in capsys.readouterr().err
    assert "--bins" in run.warnings[0] and "dqn" in run.warnings[0]


def test_a_rule_of_thumb_is_logged_in_states_as_they_come(tmp_path):
    tabq.write_log(Ring(), tmp_path / "log.csv", policy=lambda place: place % 2, steps=200)
    with (tmp_path / "log.csv").open() as file:
        assert {row["reward"] for row in csv.DictReader(file)} == {"1.0"}


def test_minigrid_is_found_and_learned_as_it_is():
    pytest.importorskip("minigrid")
    finds = "from tabq.problems.gym_ids import make_env; make_env('MiniGrid-Empty-5x5-v0')"
    subprocess.run([sys.executable, "-c", finds], check=True)
    run = tabq.train("MiniGrid-Empty-5x5-v0", steps=8000, q_init=0, epsilon=1, gamma=0.6)
    assert (len(run.states), run.states.names) == (34, ("direction", "image", "mission"))
    assert run.grade.episode_return == pytest.approx(0.955)
