import gymnasium as gym
import pytest

import tabq
from tabq.evaluation import abreast
from tabq.problems.live import LiveEnv


@pytest.mark.parametrize(("name", "steps"), [("CartPole-v1", 3000), ("MountainCar-v0", 300)])
def test_episodes_abreast_are_those_that_would_go_alone(name, steps, evaluation_steps, monkeypatch):
    evaluation_steps(steps)
    run = tabq.train(name, algorithm="tiles", steps=1000, gamma=0.9)
    made, copies = [], abreast.copies
    monkeypatch.setattr(abreast, "copies", lambda *given: made.append(1) or copies(*given))
    together = tabq.grade(name, run).evaluation
    alone = tabq.grade(name, lambda seen: run.act(seen), gamma=0.9).evaluation
    assert made == [1] and (together.episodes > abreast.ABREAST) == (name == "CartPole-v1")
    assert together == alone


@pytest.mark.parametrize("change", ["wrapper", "step", "render_mode"])
def test_an_environment_that_the_user_changed_is_not_copied(change):
    env = gym.make("CartPole-v1", render_mode="rgb_array" if change == "render_mode" else None)
    if change == "wrapper":
        env = gym.wrappers.RecordEpisodeStatistics(env)
    if change == "step":
        env.unwrapped.step = env.unwrapped.step
    assert not abreast._is_classic(LiveEnv(env))
