"""An MDP handed out as a Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.mdp import MDP


class ModelEnv(gym.Env[int, int]):
    """`info["action_mask"]` marks the allowed actions, and `info["duration"]` is any mean time.

    Gymnasium expects every action to run, so one that is not allowed acts as the first that is.
    That way no policy can earn more here than in the MDP.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.observation_space: gym.Space[Any] = gym.spaces.Discrete(mdp.n_states)
        self.action_space: gym.Space[Any] = gym.spaces.Discrete(mdp.n_actions)
        self._reward, self._noise = mdp.outcome_rewards
        self._starts = np.cumsum(mdp.start)
        self._state: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        self._state = self._draw(self._starts)
        return self._state, self._info(self._state)

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, state = self.mdp, self._state
        if state is None:
            raise gym.error.ResetNeeded("Call reset before step.")
        if not self.action_space.contains(action):
            raise TabqError(f"An action is a number from 0 to {mdp.n_actions - 1}, not {action!r}.")
        allowed = mdp.allowed[state]
        if not allowed.any():
            return state, 0.0, True, False, self._info(state)
        pair = state * mdp.n_actions + int(action if allowed[action] else allowed.argmax())
        first, end = mdp.offsets[pair : pair + 2]
        outcome = first + self._draw(np.cumsum(mdp.probability[first:end]))
        reward = self._reward[outcome]
        if self._noise is not None:
            reward += self._noise[outcome] * self.np_random.standard_normal()
        self._state = state = int(mdp.next_state[outcome])
        time = {} if mdp.duration is None else {"duration": float(mdp.duration[outcome])}
        return state, float(reward), bool(mdp.terminated[outcome]), False, self._info(state) | time

    def _draw(self, cumulative: Floats) -> int:
        return int(cumulative.searchsorted(self.np_random.random() * cumulative[-1], "right"))

    def _info(self, state: int) -> dict[str, Any]:
        return {"action_mask": self.mdp.allowed[state].astype(np.int8)}


def env_of(mdp: MDP) -> gym.Env[int, int]:
    env = ModelEnv(mdp)
    env.spec = EnvSpec("tabq/MDP-v0", lambda **_: ModelEnv(mdp))
    return env if mdp.time_limit is None else gym.wrappers.TimeLimit(env, mdp.time_limit)
