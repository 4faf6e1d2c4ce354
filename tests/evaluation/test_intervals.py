import math

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import tabq
from tabq.evaluation.intervals import mean_interval


@pytest.mark.parametrize(
    ("draw", "truth"),
    [
        (lambda rng: -rng.lognormal(0, 2, 150), -(math.e**2)),
        (lambda rng: rng.lognormal(0, 1, 30), math.e**0.5),
        (lambda rng: rng.normal(size=300) - 500 * (rng.random(300) < 0.01), -5),
    ],
)
def test_an_interval_holds_a_skewed_mean(draw, truth):
    rng = np.random.default_rng(0)
    intervals = [mean_interval(draw(rng)) for _ in range(1000)]
    assert np.mean([low <= truth <= high for _, low, high in intervals]) >= 0.9


def test_symmetric_samples_get_students_interval():
    samples = np.array([1.0, 2, 4, 6, 7])
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert mean_interval(samples) == pytest.approx((4, expected.low, expected.high))


def test_an_interval_follows_the_units_of_its_samples():
    samples = np.random.default_rng(0).lognormal(size=50)
    value, low, high = mean_interval(samples)
    assert mean_interval(7 - 1e120 * samples) == pytest.approx(
        (-1e120 * value, -1e120 * high, -1e120 * low)
    )


class Payouts(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, draw):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.draw(self.np_random), False, False, {}


def test_a_few_episodes_that_are_all_alike_get_no_interval(tmp_path):
    run = tabq.train(Payouts(lambda rng: 1.0), gamma=0.99, steps=100, out=tmp_path / "run.npz")
    for result in (run, tabq.load(tmp_path / "run.npz")):
        assert result.grade.value == pytest.approx(100, abs=0.01)
        assert result.grade.low is None and result.summary()["high"] is None
        assert "There is no interval" in " ".join(repr(result).split())
    assert mean_interval(np.ones(300)) == (1, 1, 1)


def test_rare_losses_earn_more_episodes():
    even, lopsided = (
        tabq.train(
            gym.wrappers.TimeLimit(Payouts(draw), 10), gamma=0.8, steps=100
        ).estimate.episodes
        for draw in (lambda rng: rng.random(), lambda rng: -1.0 * (rng.random() < 0.002))
    )
    assert lopsided > 1.9 * even
