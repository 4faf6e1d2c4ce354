"""Environments as they were written before Gymnasium, or with no library at all."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers
from gymnasium.envs.registration import EnvSpec

from tabq.errors import TabqError
from tabq.problems.labels import listed
from tabq.problems.simulators.source import takes

# Where a class may keep each space: as a space, a count or a list.
_OBSERVATIONS = ("observation_space", "state_space", "states", "n_states", "num_states", "nS")
_ACTIONS = ("action_space", "actions", "n_actions", "num_actions", "nA")


def is_env(source: Any) -> bool:
    """Whether it is an object with `reset()` and `step(action)`."""
    if isinstance(source, gym.Env):
        return True
    has_methods = all(callable(getattr(source, name, None)) for name in ("reset", "step"))
    return has_methods and not inspect.isclass(source) and takes(source.step, 0)


def as_gymnasium(env: Any) -> gym.Env[Any, Any]:
    """The environment itself if it is one of Gymnasium's kind, and otherwise an adapter."""
    if isinstance(env, gym.Env) and (env is not env.unwrapped or _is_current(env)):
        return env
    if type(env).__name__ == "TimeLimit" and getattr(env, "_max_episode_steps", None):
        # Gymnasium's own takes its place, since that can be lifted while a value is measured.
        return wrappers.TimeLimit(OldEnv(env.env), env._max_episode_steps)
    return OldEnv(env)


def adapting_notes(env: gym.Env[Any, Any]) -> tuple[str, ...]:
    return tuple(env.unwrapped.notes) if isinstance(env.unwrapped, OldEnv) else ()


def with_info(result: Any) -> Any:
    """What `reset` returned, as (observation, info)."""
    is_pair = isinstance(result, tuple | list) and len(result) == 2
    return result if is_pair and isinstance(result[1], dict | Mapping | None) else (result, {})


def five_values(result: object) -> Any:
    """What `step` returned, with a `done` split into terminated and truncated."""
    if not isinstance(result, tuple | list) or len(result) not in (3, 4):
        return result
    observation, reward, done, info = (*result, None)[:4]
    if isinstance(info, bool | np.bool_):  # it is the info that is missing
        return *result, {}
    is_cut = bool(done and isinstance(info, Mapping) and info.get("TimeLimit.truncated"))
    return observation, _single(reward), done and not is_cut, is_cut, info or {}


class OldEnv(gym.Env[Any, Any]):
    def __init__(self, env: Any) -> None:
        inner = getattr(env, "unwrapped", env)
        name = getattr(getattr(inner, "spec", None), "id", None) or type(inner).__name__
        self.env, self.spec = env, EnvSpec("old")
        self.spec.id = name
        observations, labels = _space_of(env, _OBSERVATIONS)
        # Under a bare Space, each observation becomes a state when it is first met.
        self.observation_space = spaces.Space() if labels or observations is None else observations
        self.action_space, self._actions = _space_of(env, _ACTIONS)
        if self.action_space is None:
            raise TabqError(
                f"{name} needs an action_space: a count, a list, or a space such as "
                "gymnasium.spaces.Discrete(4)."
            )
        # The old wrappers pass on any keyword, whether or not the environment takes it.
        self._reset_seeds = takes(env.reset, seed=0) and takes(inner.reset, seed=0)
        self._has_seed = callable(getattr(env, "seed", None)) and takes(env.seed, 0)
        if hasattr(inner, "P"):
            self.P = inner.P
            self.initial_state_distrib = getattr(
                inner, "initial_state_distrib", getattr(inner, "isd", None)
            )
        self.notes = [
            f"{name} does not follow Gymnasium's interface, and was adapted. A `done` counts as a "
            "real ending, unless info['TimeLimit.truncated'] says that time ran out."
        ]
        owner = getattr(getattr(inner, "seed", None), "__module__", None)
        if not self._reset_seeds and (not self._has_seed or owner == "gym.core"):
            self.notes.append(
                f"{name} cannot be seeded: its reset takes no seed, and it has no seed method of "
                "its own. If it draws random numbers, the same seed will not give the same run."
            )
        if self._actions:
            self.notes.append(f"Actions go by their places in the list {listed(self._actions)}.")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        if seed is not None and self._has_seed and not self._reset_seeds:
            self.env.seed(seed % 2**32)  # as much as np.random.seed takes
        keywords = {"seed": seed % 2**32} if seed is not None and self._reset_seeds else {}
        observation, info = with_info(self.env.reset(**keywords))
        return self._observation(observation), info or {}

    def step(self, action: Any) -> Any:
        own = int(action) if self._actions is None else self._actions[action]
        result = five_values(self.env.step(own))
        if not isinstance(result, tuple | list) or len(result) != 5:
            return result  # for the caller to refuse
        return self._observation(result[0]), *result[1:]

    def _observation(self, observation: Any) -> Any:
        is_one = isinstance(self.observation_space, spaces.Discrete)
        return _single(observation) if is_one else observation


def _is_current(env: gym.Env[Any, Any]) -> bool:
    own = (getattr(env, name, None) for name in ("observation_space", "action_space"))
    return takes(env.reset, seed=0) and all(isinstance(space, spaces.Space) for space in own)


def _single(value: object) -> Any:
    is_wrapped = isinstance(value, np.ndarray | list | tuple) and np.size(value) == 1
    return np.asarray(value).item() if is_wrapped else value


def _space_of(env: object, names: Sequence[str]) -> tuple[Any, Sequence[Any] | None]:
    """The space, and what its numbers stand for if the environment has only a list."""
    for given in (getattr(env, attribute, None) for attribute in names):
        if isinstance(given, list | tuple | range | dict) and len(given):
            is_count = list(given) == list(range(len(given)))
            return spaces.Discrete(len(given)), None if is_count else list(given)
        if (space := _converted(given)) is not None:
            return space, None
    return None, None


def _converted(space: Any) -> Any:
    """Gymnasium's space for one of the old gym's, which it knows by their attributes."""
    if isinstance(space, spaces.Space):
        return space
    if isinstance(space, int | np.integer):
        return spaces.Discrete(space) if space > 0 else None
    if isinstance(parts := getattr(space, "spaces", None), Mapping):
        return spaces.Dict([(key, _converted(part)) for key, part in parts.items()])
    if parts is not None:
        return spaces.Tuple(map(_converted, parts))
    if hasattr(space, "nvec"):
        return spaces.MultiDiscrete(space.nvec)
    if hasattr(space, "low"):
        low, high = np.asarray(space.low), np.asarray(space.high)
        return spaces.Box(low, high, dtype=getattr(space, "dtype", low.dtype))
    if type(space).__name__ == "MultiBinary":
        return spaces.MultiBinary(space.n)
    return (
        spaces.Discrete(space.n, start=getattr(space, "start", 0)) if hasattr(space, "n") else None
    )
