from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import tabq
from tabq.problems.live import LiveEnv
from tabq.problems.sources import open_model, open_problem

MACHINE = Path(__file__).parents[2] / "examples" / "machine.csv"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("problem", [MACHINE, "russell-norvig", "FrozenLake-v1"])
def test_the_env_passes_gymnasiums_check(problem):
    check_env(open_model(problem, reward_noise=0.1).to_env().unwrapped)


def test_episodes_earn_the_exact_return_within_the_time_limit():
    best = tabq.solve("FrozenLake-v1")
    env, returns = best.problem.to_env(), np.zeros(1000)
    for episode in range(len(returns)):
        (state, _), over = env.reset(seed=episode), False
        while not over:
            state, reward, terminated, truncated, _ = env.step(best.policy[state])
            returns[episode] += reward
            over = terminated or truncated
    assert returns.mean() == pytest.approx(0.740165, abs=3 * 0.44 / len(returns) ** 0.5)


def test_a_masked_action_earns_no_more_than_an_allowed_one():
    env = open_model(MACHINE, start="broken").to_env()
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [0, 0, 1]
    assert env.step(0)[:2] == (0, -200)
    with pytest.raises(tabq.TabqError, match="from 0 to 2"):
        env.step(3)


def test_it_runs_from_its_own_model_unless_something_changes_it():
    mdp = open_model(MACHINE)
    assert open_problem(gym.wrappers.RecordEpisodeStatistics(mdp.to_env())) is mdp
    assert open_problem(gym.wrappers.TimeLimit(mdp.to_env(), 7)).time_limit == 7
    assert isinstance(open_problem(gym.wrappers.TransformReward(mdp.to_env(), abs)), LiveEnv)
    patched = mdp.to_env()
    patched.step = lambda action: (0, 1.0, True, False, {})
    assert isinstance(open_problem(patched), LiveEnv)


def test_a_time_limit_may_cut_a_horizon_short():
    env = gym.wrappers.TimeLimit(open_model(MACHINE, horizon=5).to_env(), 3)
    assert open_problem(env).time_limit == 3
