"""Tiny environments for the tests of binning and the DQN."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces

# Settings under which a test's DQN learns in a few hundred updates.
QUICK = {
    "algorithm": "dqn",
    "hidden": "32",
    "batch_size": 32,
    "warm_up": 50,
    "update_every": 2,
    "target_every": 10,
    "learning_rate": 0.01,
    "epsilon": 0.5,
    "buffer_size": 2000,
    "device": "cpu",
}


class Sign(gym.Env):
    """One step: action 1 pays for a positive number, and action 0 for a negative one."""

    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, prize=1.0):
        self.prize = prize

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.choice([-1, 1], 1) * self.np_random.uniform(0.5, 3, 1)
        return self.x.astype(np.float32), {}

    def step(self, action):
        reward = self.prize * (action == (self.x[0] > 0))
        return self.x.astype(np.float32), reward, True, False, {}


class Drift(gym.Env):
    """Pays 1 a step for ever, whatever is done, from a random place."""

    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(2, start=5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(2, np.float32), {}

    def step(self, action):
        assert action in (5, 6)
        return self.np_random.random(2, np.float32), 1.0, False, False, {}


def drift(limit=3):
    return gym.wrappers.TimeLimit(Drift(), limit)


class Gate(gym.Env):
    """Two steps. In the second, action 0 pays 1, action 1 pays 2, and action 2 is forbidden."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        self.is_through = False
        return 0, {"action_mask": [0, 0, 1]}

    def step(self, action):
        assert (action == 2) != self.is_through
        if self.is_through:
            return 1, action + 1.0, True, False, {}
        self.is_through = True
        return 1, 0.0, False, False, {"action_mask": [1, 1, 0]}


class Spot(gym.Env):
    """One step: say whether a dot is in the picture's left half or its right."""

    observation_space = spaces.Box(0, 255, (6, 8, 3), np.uint8)
    action_space = spaces.Discrete(2)

    @staticmethod
    def picture(row, column):
        image = np.zeros((6, 8, 3), np.uint8)
        image[row, column] = 255
        return image

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = self.np_random.integers((6, 8))
        return self.picture(*self.place), {}

    def step(self, action):
        return self.picture(*self.place), float(action == self.place[1] // 4), True, False, {}
