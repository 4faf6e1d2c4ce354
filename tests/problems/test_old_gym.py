import random
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import tabq
from tabq import TabqError
from tabq.problems.old_gym import as_gymnasium
from tabq.problems.sources import open_problem

pytestmark = pytest.mark.usefixtures("brief_evaluation")


class FourValues:
    """Two steps to the right earn 1, so it is worth 0.9 at gamma 0.9."""

    observation_space, action_space = SimpleNamespace(n=3), SimpleNamespace(n=2)

    def reset(self):
        self.at = 0
        return self.at

    def step(self, action):
        self.at = max(self.at + (1 if action else -1), 0)
        return self.at, float(self.at == 2), self.at == 2, {}


class InArrays(FourValues):
    def reset(self):
        return np.array([super().reset()])

    def step(self, action):
        at, reward, done, info = super().step(action)
        return np.array([at]), np.array([reward]), done, info


class NewBase(FourValues, gym.Env):
    observation_space, action_space = spaces.Discrete(3), spaces.Discrete(2)


class HalfWay(NewBase):
    def reset(self, seed=None, options=None):
        return np.array([super().reset()])


class WithLists:
    actions = ("left", "right")

    def reset(self):
        self.walk = FourValues()
        return "abc"[self.walk.reset()]

    def step(self, action):
        at, reward, done, _ = self.walk.step({"left": 0, "right": 1}[action])
        return "abc"[at], reward, done


class TimeLimit:
    """As the old gym's behaves."""

    def __init__(self, env, steps):
        self.env, self.unwrapped, self._max_episode_steps = env, env, steps
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def reset(self, **keywords):
        self.steps = 0
        return self.env.reset(**keywords)

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        self.steps += 1
        if self.steps >= self._max_episode_steps:
            return observation, reward, True, {"TimeLimit.truncated": not done}
        return observation, reward, done, info


@pytest.mark.parametrize("kind", [FourValues, InArrays, NewBase, HalfWay, WithLists])
def test_each_old_form_is_learned(kind):
    assert tabq.train(kind(), gamma=0.9, steps=500).grade.value == pytest.approx(0.9)


def test_a_policy_takes_the_observations_as_the_environment_gives_them():
    assert tabq.train(InArrays(), steps=500).act(np.array([1])) == 1
    assert tabq.train(WithLists(), steps=500).act("b") == 1


def test_a_time_limit_is_no_ending():
    class Outer(TimeLimit):
        """Which hides the limit, so that only the info tells of it."""

    hidden, shown = open_problem(Outer(FourValues(), 2)), open_problem(TimeLimit(FourValues(), 2))
    assert (hidden.time_limit, shown.time_limit) == (None, 2)
    for problem in (hidden, shown):
        problem.reset(0)
        assert [problem.step(0)[2:4] for _ in range(2)] == [(False, False), (False, True)]
        problem.reset()
        assert [problem.step(1)[2] for _ in range(2)] == [False, True]


def test_a_seed_method_is_used_and_the_lack_of_one_is_reported():
    class Seeded(FourValues):
        observation_space = 10**6

        def seed(self, seed):
            self.random = random.Random(seed)

        def reset(self):
            return self.random.randrange(10**6)

    env = as_gymnasium(Seeded())
    assert env.reset(seed=1) == env.reset(seed=1) != env.reset(seed=2)
    assert not any("cannot be seeded" in note for note in open_problem(Seeded()).notes)
    assert any("FourValues cannot be seeded" in note for note in open_problem(FourValues()).notes)


def test_old_spaces_are_known_by_their_attributes():
    box = SimpleNamespace(low=np.zeros(2, np.float32), high=np.ones(2, np.float32))
    parts = {"b": box, "a": SimpleNamespace(spaces=[SimpleNamespace(nvec=[2, 3])])}
    env = FourValues()
    env.observation_space = SimpleNamespace(spaces=parts)
    expected = {"b": spaces.Box(0, 1, (2,)), "a": spaces.Tuple([spaces.MultiDiscrete([2, 3])])}
    assert as_gymnasium(env).observation_space.spaces == expected
    env.action_space = None
    with pytest.raises(TabqError, match="FourValues needs an action_space"):
        open_problem(env)


def test_an_old_table_can_be_vouched_for():
    env = FourValues()
    env.isd = np.eye(3)[0]
    env.P = {s: {a: [(1, min(s + a, 2), s + a == 2, s + a > 1)] for a in (0, 1)} for s in range(3)}
    assert tabq.solve(tabq.MDP.from_env(env), gamma=0.9).value == pytest.approx(0.9)
