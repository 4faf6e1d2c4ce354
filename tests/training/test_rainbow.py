"""Rainbow, several environments and video games, from end to end."""

import re
import subprocess
import sys
import threading
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from deep_envs import QUICK, Sign, Spot, drift
from PIL import Image

import tabq
from tabq import TabqError
from tabq.problems.gym_ids import make_env

pytest.importorskip("torch")

RAINBOW = QUICK | {"algorithm": "rainbow"}


@pytest.fixture(autouse=True)
def short_grading(evaluation_steps, monkeypatch):
    evaluation_steps(50, episodes=2)
    monkeypatch.setattr("tabq.training.online_job.FEWEST_STEPS", 10)
    monkeypatch.setattr("tabq.training.online_job.FEWEST_EPISODES", 2)


@pytest.mark.parametrize("scale", [1000])
def test_the_learned_distribution_is_the_exact_one(scale):
    """Two coins: the first pays 0 or 1, and the second 0 or, one time in four, -8."""
    coins = tabq.MDP.from_outcomes(
        2,
        1,
        state=[0, 0, 1, 1],
        action=[0] * 4,
        next_state=[1] * 4,
        probability=[0.5, 0.5, 0.75, 0.25],
        reward=np.array([0, 1, 0, -8]) * scale,
        terminated=[False, False, True, True],
        start=0,
    )
    slow = {"update_every": 10, "batch_size": 128, "buffer_size": 8000, "prioritised": False}
    run = tabq.train(coins, gamma=0.5, steps=4000, **RAINBOW | slow)
    atoms, (chances,) = run.distribution(0)
    nearest = abs(atoms[:, np.newaxis] / scale - [-4, -3, 0, 1]).argmin(1)
    assert np.bincount(nearest, chances) == pytest.approx([1 / 8, 1 / 8, 3 / 8, 3 / 8], abs=0.04)
    assert chances @ atoms == pytest.approx(run.q[0, 0], rel=1e-4)
    assert run.q[0, 0] / scale == pytest.approx(0.5 - 0.5 * 2, abs=0.2)


def test_rainbow_is_graded_exactly_and_is_dqn_with_every_part_on():
    run = tabq.train("corridor", gamma=0.9, steps=800, **RAINBOW)
    values = [0.9**n - 0.04 * (1 - 0.9**n) / 0.1 for n in (3, 2, 1, 0)]
    assert run.q[:4, 1] == pytest.approx(values, abs=0.05)
    assert (run.grade.exact, run.grade.regret) == (True, 0)
    parts = dict.fromkeys(("prioritised", "distributional", "noisy", "layer_norm"), True)
    short = [tabq.train("corridor", steps=80, **given) for given in (RAINBOW, QUICK | parts)]
    assert np.array_equal(short[0].q, short[1].q)


def test_a_plain_network_has_no_distribution():
    with pytest.raises(TabqError, match="needs `distributional`"):
        tabq.train("corridor", steps=1, **QUICK).distribution(0)


def test_environments_that_step_together_keep_their_episodes_apart():
    run = tabq.train(drift(limit=2), gamma=0.8, steps=1002, envs=3, **QUICK)
    assert run.q_values([0.5, 0.5]) == pytest.approx([5, 5], abs=0.3)
    assert (run.episodes, set(run.curve.returns)) == (501, {2})
    assert len(np.unique(run.training.buffer.frames[:3], axis=0)) == 3


def test_the_copies_are_closed_and_the_users_own_is_not():
    env = Sign()
    env.close = partial(setattr, env, "prize", "closed")
    run = tabq.train(env, envs=3, steps=5, **QUICK)
    assert [world.env.prize for world in run.training.worlds] == [1, "closed", "closed"]


def test_an_environment_that_cannot_be_copied_is_named():
    env = Sign()
    env.lock = threading.Lock()
    with pytest.raises(TabqError, match="Sign cannot be copied"):
        tabq.train(env, envs=2, steps=5, **QUICK)


def test_rewards_are_clipped_for_learning_only():
    run = tabq.train(Sign(50), steps=500, clip_rewards=True, **QUICK)
    assert run.q_values([2.0]) == pytest.approx([0, 1], abs=0.15)
    assert (run.grade.episode_return, run.curve.returns.max()) == (50, 50)


class Screen(Spot):
    """The dot is faint, on a busy backdrop that never changes."""

    observation_space = gym.spaces.Box(0, 255, (36, 40, 3), np.uint8)
    backdrop = np.random.default_rng(0).integers(200, size=(36, 40, 3), dtype=np.uint8)

    def picture(self, row, column):
        image = self.backdrop.copy()
        image[6 * row : 6 * row + 2, 5 * column : 5 * column + 2] += 50
        return image


def test_a_screen_is_standardised_so_that_a_faint_dot_is_soon_seen(tmp_path):
    settings = QUICK | {"learning_rate": 0.001, "warm_up": 200}
    tabq.train(Screen(), steps=500, out=tmp_path / "run.npz", **settings)
    run, places = tabq.load(tmp_path / "run.npz"), list(np.ndindex(6, 8))
    assert [run.act(Screen().picture(*place)) for place in places] == [c // 4 for _, c in places]
    mean = np.moveaxis(255 * run.q_function.weights["0.mean"], 0, -1)
    assert mean - Screen.backdrop == pytest.approx(0, abs=5)
    assert (mean - Screen.backdrop).sum() == pytest.approx(4 * 3 * 50, rel=0.01)  # one dot in all


def test_a_table_is_refused_for_pictures_with_advice_that_can_be_followed():
    env = Screen()
    env.observation_space = gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    with pytest.raises(TabqError, match=r"free\. Put a network .* rainbow"):
        tabq.train(env)


def test_training_and_grading_show_the_time_left(monkeypatch):
    monkeypatch.setattr("tabq.progress.FIRST_FORECAST", 0)
    lines = []
    tabq.train(Sign(), steps=20, progress=lambda *shown: lines.append(shown[2]), **QUICK)
    for pattern in (r"1 steps, about \d+ \w+ left", "in a trial", r"grading on episode 1, about"):
        assert any(re.search(pattern, line) for line in lines)


def test_a_large_buffer_is_saved_in_part_and_the_run_goes_on(monkeypatch, tmp_path):
    monkeypatch.setattr("tabq.learning.approximate.training.SAVED_BYTES", 3000)
    tabq.train("CartPole-v1", steps=301, envs=2, out=tmp_path / "run.npz", **RAINBOW)
    with np.load(tmp_path / "run.npz") as saved:
        assert 2000 < sum(saved[k].nbytes for k in saved if k.startswith("buffer.")) <= 3000
    run = tabq.train("CartPole-v1", resume=tmp_path / "run.npz", steps=50)
    assert run.steps == 351
    assert run.notes == ["At step 301 it was resumed with only 74 steps to replay."]


@pytest.mark.parametrize(
    ("name", "module"), [("ALE/Pong-v5", "ale_py"), ("MinAtar/Freeway-v1", "minatar.gym")]
)
def test_without_the_extra_a_game_gives_the_install_command(name, module, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(TabqError, match=r"pip install 'tabq\[atari\]'"):
        tabq.train(name, algorithm="rainbow")


@pytest.mark.parametrize(("env_arg", "skip"), [((), 4), ("frameskip=2", 2)])
def test_atari_skips_frames_once(env_arg, skip):
    pytest.importorskip("ale_py")
    env = make_env("ALE/Pong-v5", env_arg)
    env.reset(seed=0)
    before = env.unwrapped.ale.getEpisodeFrameNumber()
    assert env.step(0)[0].shape == (4, 84, 84)
    assert env.unwrapped.ale.getEpisodeFrameNumber() - before == skip


@pytest.mark.parametrize("game", ["Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"])
def test_a_seed_repeats_a_game_of_minatar_whatever_came_before(game):
    pytest.importorskip("minatar")
    env = make_env(f"MinAtar/{game}-v1", "sticky_action_prob=0.9")

    def film(last):
        env.reset(seed=1)
        return [env.step(action)[0] for action in [1] * 40 + [last] * 40][:40]

    assert np.array_equal(film(2), film(0))


def test_minatar_trains_resumes_and_replays_from_its_id(tmp_path):
    pytest.importorskip("minatar")
    name, path = "MinAtar/Breakout-v1", tmp_path / "run.npz"
    settings = {"algorithm": "rainbow", "warm_up": 60, "batch_size": 8, "hidden": 8}
    tabq.train(name, steps=77, out=path, **settings)
    run, whole = tabq.train(name, resume=path, steps=23), tabq.train(name, steps=100, **settings)
    np.testing.assert_equal(run.training.weights["online"], whole.training.weights["online"])
    assert (run.settings["envs"], run.settings["clip_rewards"]) == (16, False)
    assert run.act(gym.make(name).reset(seed=0)[0]) in range(3)
    run.replay(tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as film:
        assert (film.size, film.n_frames > 3) == ((240, 240), True)


def test_a_command_on_atari_leaves_no_emulator_to_complain_at_exit():
    pytest.importorskip("ale_py")
    code = """
from tabq.cli.main import main
from tabq.problems.gym_ids import make_env
garbage = [make_env("ALE/Pong-v5")]
garbage.append(garbage)
del garbage
main()
"""
    done = subprocess.run([sys.executable, "-c", code, "problems"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
