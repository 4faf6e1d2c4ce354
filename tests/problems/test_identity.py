"""Earlier work goes on only where the problem, and the user's own code, still do what they did."""

import random
import threading

import gymnasium as gym
import numpy as np
import pytest
from small_problems import Walkway

import tabq
from tabq import TabqError
from tabq.problems.identity import is_unchanged
from tabq.problems.sources import open_problem

pytestmark = pytest.mark.usefixtures("brief_evaluation")
SALE = """
start, actions, gamma, exact = 5, [60, 90, 120], 0.9, False
def step(seats, price, rng):
    buys = price < rng.normal(90, 30)
    return seats - buys, (price - 0) * buys, seats - buys == 0
"""


class Lock(gym.Env):
    """Only 20 right digits in a row pay. A wrong one starts again."""

    observation_space, action_space = gym.spaces.Discrete(21), gym.spaces.Discrete(2)

    def __init__(self, prize=1.0, noise=lambda: 0.0):
        self.prize, self.noise = prize, noise

    def reset(self, *, seed=None, options=None):
        self.digits = 0
        return 0, {}

    def step(self, action):
        self.digits = self.digits + 1 if action == self.digits % 3 % 2 else 0
        is_open = self.digits == 20
        return self.digits, self.prize * is_open + self.noise(), is_open, False, {}


def is_same(before, after, **aim):
    saved = open_problem(before, **aim).behaviour
    return is_unchanged(saved, open_problem(after, **aim).records())


def test_a_run_resumes_after_a_comment_and_not_after_a_change(tmp_path):
    path, out = tmp_path / "sale.py", tmp_path / "run.npz"
    path.write_text(SALE)
    tabq.train(path, steps=300, out=out)
    path.write_text("# a comment\n" + path.read_text())
    assert tabq.train(path, resume=out, steps=10, out=out).steps == 310
    path.write_text(path.read_text().replace("price - 0", "price - 0.01"))
    with pytest.raises(TabqError, match="other states or rewards"):
        tabq.train(path, resume=out, steps=10)


def test_a_mended_crash_is_the_same_problem_and_a_change_before_it_is_not():
    def shop(least, price):
        def step(state, action, rng):
            return 0, price * action * max(rng.normal(28, 10), least) ** 0.5 // 1

        return tabq.Simulator(0, [0, 1], step, exact=False)

    crashing, mended = shop(-100, 1), shop(0, 1)
    assert len(open_problem(crashing).behaviour) < len(open_problem(mended).behaviour) - 9
    assert is_same(crashing, mended) and not is_same(crashing, shop(0, 2))


@pytest.mark.parametrize("aim", [{}, {"horizon": 50}])
def test_a_prize_that_random_play_would_never_reach_is_seen(aim):
    assert is_same(Lock(), Lock(), **aim) and not is_same(Lock(), Lock(prize=2), **aim)


@pytest.mark.parametrize(
    "source", [lambda: random.random, lambda: np.random.random, lambda: random.Random().random]
)
def test_a_generator_that_ignores_the_seed_hides_no_small_change(source):
    assert is_same(Lock(1, source()), Lock(1, source()))
    assert not is_same(Lock(1, source()), Lock(1.001, source()))


def test_what_never_repeats_itself_is_known_by_its_mean_reward():
    class Restless(Lock):
        def step(self, action):
            return 0, self.prize + next(draws), False, False, {}

    draws = (draw for draw in np.random.default_rng(0).standard_t(3, 100_000))
    assert all(is_same(Restless(), Restless()) for _ in range(5))
    assert not is_same(Restless(), Restless(prize=2))


@pytest.mark.parametrize("can_copy", [True, False])
def test_the_walk_leaves_every_generator_where_it_was(can_copy):
    env = Lock(noise=lambda: random.random() + np.random.random() + env.dice.random())
    env.dice, env.engine = np.random.default_rng(5), None if can_copy else threading.Lock()
    before = random.getstate(), np.random.get_state()[1].tolist()
    assert open_problem(env).behaviour.count("-") == 12
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert env.dice.random() == np.random.default_rng(5).random()
    assert hasattr(env, "digits") != can_copy


def test_an_edited_state_function_is_another_problem():
    run = tabq.train(Walkway(), state=lambda cell: cell % 2, steps=100)
    assert tabq.train(Walkway(), state=lambda cell: cell & 1, resume=run, steps=5).steps == 105
    with pytest.raises(TabqError, match="other states or rewards"):
        tabq.train(Walkway(), state=lambda cell: cell % 3, resume=run, steps=5)
