"""What a run may count on from any learner, table or network."""

import gymnasium as gym
import numpy as np
import pytest

import tabq

LESSON = {"alpha": 0.1, "epsilon": "anneal:1:0.1:200", "q_init": 0}
NETWORK = {"algorithm": "dqn", "epsilon": "exp:1:0.01", "warm_up": 100, "hidden": 8}


def live_lake():
    return gym.wrappers.TransformReward(gym.make("FrozenLake-v1"), float)


@pytest.mark.parametrize(
    ("make", "settings"),
    [(lambda: "FrozenLake-v1", LESSON), (live_lake, LESSON), (live_lake, NETWORK)],
)
def test_stopping_and_lending_the_world_change_nothing(make, settings):
    if settings is NETWORK:
        pytest.importorskip("torch")
    problems = make(), make()
    whole, split = (tabq.train(it, steps=1, **settings).training for it in problems)
    whole.advance(400)
    for steps in (2, 57, 58, 400):
        split.compile()
        split.advance(steps)
        assert split.steps == steps
        split.lend_world()
        if isinstance(problems[1], gym.Env):
            problems[1].reset(seed=99)
    assert not split.replay_failed and split.episodes == whole.episodes > 10
    np.testing.assert_equal(split.curve, whole.curve)
    split.advance(10**6, whole.episodes + 3)
    assert split.episodes == len(split.curve.returns) == whole.episodes + 3
