"""A Gymnasium environment's table `P` as an MDP, when `P` can be trusted."""

import math
from collections.abc import Iterable
from dataclasses import replace
from inspect import isfunction, signature
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from numpy.typing import ArrayLike

from tabq.errors import TabqError
from tabq.problems.grid import Grid
from tabq.problems.maps import CLIFF, FLOOR, GOAL, HOLE, START
from tabq.problems.mdp import MDP
from tabq.problems.model_env import ModelEnv
from tabq.problems.old_gym import OldEnv, as_gymnasium
from tabq.problems.problem import Expected

Env = gym.Env[Any, Any]

# No amount of sampling proves that `step` follows `P`, so only Gymnasium's own code is trusted.
_TABULAR = "gymnasium.envs.toy_text."
_HARMLESS_WRAPPERS = (
    gym.Wrapper,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)


def reason_to_distrust(env: Env) -> str | None:
    """Why its table may not describe what `env.step` does, or None if it does."""
    inner = env.unwrapped
    if isinstance(inner, ModelEnv):
        if changing_wrapper(env) or not _behaves_as(inner, [ModelEnv]):
            return f"{changing_wrapper(env) or 'its own step or reset'} may change its model"
        is_cut_short = inner.mdp.horizon and time_limit_of(env) != inner.mdp.time_limit
        return "its time limit is not its horizon" if is_cut_short else None
    if not hasattr(inner, "P"):
        return Expected.NO_TABLE
    if wrapper := changing_wrapper(env):
        return f"the wrapper {wrapper} may change what P describes"
    known = [kind for kind in type(inner).__mro__ if kind.__module__.startswith(_TABULAR)]
    if not (_behaves_as(inner, known) and "P" in inner.step.__code__.co_names):
        name = name_of(env) if isinstance(inner, OldEnv) else type(inner).__name__
        return (
            f"{name} has its own step or reset, which may differ from its P "
            "(if they do not, pass tabq.MDP.from_env(env) for an exact grade)"
        )
    # An option that `step` itself reads has an effect beyond P.
    options = {name for kind in known for name in signature(vars(kind)["__init__"]).parameters}
    for option in sorted(options & {*inner.step.__code__.co_names}):
        if option != "render_mode" and getattr(inner, option, None):
            return f"P leaves out the {option.replace('_', ' ')}"
    return None


def trusted_model(env: Env) -> MDP:
    if not isinstance(inner := env.unwrapped, ModelEnv):
        return mdp_from_env(env)
    limit = time_limit_of(env)
    return inner.mdp if limit == inner.mdp.time_limit else replace(inner.mdp, time_limit=limit)


def changing_wrapper(env: Env) -> str | None:
    """The name of a wrapper that may alter observations, actions, rewards or endings."""
    for wrapper in wrappers_of(env):
        same_spaces = (
            wrapper.action_space == wrapper.env.action_space
            and wrapper.observation_space == wrapper.env.observation_space
        )
        if not (same_spaces and _behaves_as(wrapper, _HARMLESS_WRAPPERS)):
            return type(wrapper).__name__
    return None


def time_limit_of(env: Env) -> int | None:
    """Nested limits cut at the smallest, whatever the spec says."""
    limits = [w._max_episode_steps for w in wrappers_of(env) if isinstance(w, wrappers.TimeLimit)]
    return min(limits, default=None)


def name_of(env: Env) -> str:
    spec = env.unwrapped.spec
    return spec.id if spec else type(env.unwrapped).__name__


def mdp_from_env(env: Env, start: ArrayLike | None = None) -> MDP:
    """The MDP in `env.unwrapped.P`, taken on trust."""
    env = as_gymnasium(env)
    inner: Any = env.unwrapped
    first: Any = getattr(inner, "initial_state_distrib", None) if start is None else start
    spaces = (inner.observation_space, inner.action_space)
    if not (hasattr(inner, "P") and all(isinstance(s, gym.spaces.Discrete) for s in spaces)):
        raise TabqError(f"{name_of(env)} needs Discrete spaces and a table P to become an MDP.")
    if first is None:
        raise TabqError(f"{name_of(env)} has no initial_state_distrib, so pass start=.")
    states, actions = (range(int(s.start), int(s.start + s.n)) for s in spaces)
    try:
        rows = [
            (s, a, next_state - states.start, probability, reward, terminated)
            for s, state in enumerate(states)
            for a, action in enumerate(actions)
            for probability, next_state, reward, terminated in inner.P[state][action]
        ]
    except (LookupError, TypeError, ValueError) as error:
        raise TabqError(
            f"In {name_of(env)}, P[state][action] must list (probability, next state, reward, "
            f"terminated) for every state and action ({error!r})."
        ) from None
    names = ("state", "action", "next_state", "probability", "reward", "terminated")
    columns: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=False))
    return MDP.from_outcomes(
        states,
        actions,
        **columns,
        start=first - states.start if np.ndim(first) == 0 else first,
        name=name_of(env),
        time_limit=time_limit_of(env),
        grid=_grid_of(inner, time_limit_of(env)),
    )


def wrappers_of(env: Env) -> list[gym.Wrapper[Any, Any, Any, Any]]:
    return [env, *wrappers_of(env.env)] if isinstance(env, gym.Wrapper) else []


def is_patched(cls: type, name: str) -> bool:
    """Whether this method, in `cls` or in a base, is not the one written in the class's body."""
    methods = ((base, vars(base)[name]) for base in cls.__mro__ if name in vars(base))
    # functools.wraps copies a function's name, but not these.
    return any(
        not isfunction(method)
        or method.__code__.co_qualname != f"{base.__qualname__}.{name}"
        or method.__globals__.get("__name__") != base.__module__
        for base, method in methods
    )


def _behaves_as(env: Env, classes: Iterable[type[Env]]) -> bool:
    """Whether `step` and `reset` are one of these classes' own, however they were reached."""
    step, reset = (getattr(method, "__func__", None) for method in (env.step, env.reset))
    is_known = any(step is known.step and reset is known.reset for known in classes)
    return is_known and not (is_patched(type(env), "step") or is_patched(type(env), "reset"))


def _grid_of(env: Env, time_limit: int | None) -> Grid | None:
    """The map of a lake or a cliff. It is for drawing: the MDP itself always comes from `P`."""
    if isinstance(env, FrozenLakeEnv):
        cells = np.char.replace(np.asarray(env.desc).astype(str), "F", FLOOR)
        moves = ("left", "down", "right", "up")
    elif isinstance(env, CliffWalkingEnv):
        cells = np.where(env._cliff, CLIFF, FLOOR)
        cells[-1, 0], cells[-1, -1] = START, GOAL
        moves = ("up", "right", "down", "left")
    else:
        return None
    letters = cells.ravel().tolist()
    if set(letters) - {START, FLOOR, GOAL, HOLE, CLIFF} or len(letters) != len(env.P):
        return None
    rewards, slip = {}, 0.0
    for state, letter in enumerate(letters):
        for outcomes in env.P[state].values() if letter in (START, FLOOR) else ():
            slip = 1 - outcomes[1][0] if len(outcomes) == 3 else 0.0
            for _, next_state, reward, _ in outcomes:
                if letters[next_state] != START and math.isfinite(reward):
                    rewards[letters[next_state]] = reward
    if START not in letters or not 0 <= slip <= 1:
        return None
    step_reward = rewards.pop(FLOOR, 0)
    rows = tuple("".join(row) for row in cells)
    return Grid(rows, rewards, step_reward, slip, moves=moves, time_limit=time_limit)
