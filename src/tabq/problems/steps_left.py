"""A live environment with a deadline: its observation becomes (steps left, observation)."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from tabq.problems.gym_model import Env, time_limit_of
from tabq.problems.old_gym import five_values, with_info


class StepsLeft(gym.Wrapper[Any, Any, Any, Any]):
    """The horizon ends the episode, and takes the place of any time limit."""

    def __init__(self, env: Env, horizon: int) -> None:
        super().__init__(env)
        self.horizon = self.left = horizon
        self._own_limit, self._steps = time_limit_of(env) or horizon, 0
        own = getattr(env, "observation_space", None) or spaces.Space()
        self.observation_space = spaces.Tuple([spaces.Discrete(horizon, start=1), own])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self.left, self._steps = self.horizon, 0
        if options:  # a restart, in a state that was met before
            self.left, state = options["state"]
            observation, info = self.env.reset(seed=seed, options={"state": state})
        else:
            observation, info = with_info(self.env.reset(seed=seed))
        return (self.left, observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        observation, reward, ended, cut, info = result if len(result) == 5 else five_values(result)
        self.left, self._steps = self.left - 1, self._steps + 1
        ended, cut = ended or self.left == 0, cut and self._steps < self._own_limit
        return (max(self.left, 1), observation), reward, ended, cut, info


def keeping_steps_left(function: Callable[[Any], object]) -> Callable[[Any], Any]:
    """A user's function of an observation, as a function of (steps left, observation)."""
    return lambda timed: (timed[0], function(timed[1]))
