"""Atari and MinAtar games, set up as the papers on them do."""

import re
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from tabq.errors import TabqError
from tabq.problems.gym_model import Env

LONGEST_GAME = 27_000  # steps: half an hour of Atari
FRAME_SKIP, STACK, NO_OPS = 4, 4, 30
CELL_PIXELS = 24  # in a film of MinAtar
_OLDER_ID = re.compile(r"[A-Z][A-Za-z]+-v[04]")


def family_named(name: str) -> str | None:
    """For the id of a game, ALE or MinAtar. This registers their games with Gymnasium."""
    package, _, own = name.rpartition(":")
    # Atari's older ids, such as Pong-v4, do not say whose they are.
    if _OLDER_ID.fullmatch(own) and own not in gym.registry:
        with suppress(ImportError):
            import ale_py
    is_older = own in gym.registry and str(gym.registry[own].entry_point).startswith("ale_py")
    is_atari = is_older or package == "ale_py" or "NoFrameskip-v" in own
    family = "ALE" if is_atari else own.partition("/")[0]
    try:
        if family == "ALE":
            import ale_py
            import cv2  # noqa: F401 (Gymnasium's preprocessing needs it)

            ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        elif family == "MinAtar":
            from minatar.gym import register_envs

            if "MinAtar/Breakout-v1" not in gym.registry:
                register_envs()
        else:
            return None
    except ImportError:
        raise TabqError(f"{name} needs the extra `atari`: pip install 'tabq[atari]'") from None
    return family


def family_of(env: Env) -> str | None:
    package = type(env.unwrapped).__module__.partition(".")[0]
    return {"ale_py": "ALE", "minatar": "MinAtar"}.get(package)


def make_game(name: str, family: str, max_episode_steps: int = LONGEST_GAME, **given: Any) -> Env:
    env: Env
    if family == "MinAtar":
        env = _MinAtar(gym.make(name, **given))
    elif given.get("obs_type") == "ram":
        env = gym.make(name, **given)
    else:
        # The wrapper skips the frames, so the emulator must not skip them too.
        skip = given.pop("frameskip", FRAME_SKIP)
        env = gym.make(name, frameskip=1, **given)
        can_wait = env.get_wrapper_attr("get_action_meanings")()[0] == "NOOP"
        env = wrappers.AtariPreprocessing(env, NO_OPS if can_wait else 0, skip)
        env = wrappers.FrameStackObservation(env, STACK)
    return wrappers.TimeLimit(env, max_episode_steps)


class _MinAtar(gym.Wrapper[Any, Any, Any, Any]):
    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        # Its sticky action would outlive the episode, and a seed would not repeat a game.
        self.get_wrapper_attr("game").last_action = 0
        return super().reset(seed=seed, options=options)

    def render(self) -> Any:
        """MinAtar gives one pixel a cell, from 0 to 1."""
        cells = (255 * np.asarray(super().render())).astype(np.uint8)
        return cells.repeat(CELL_PIXELS, 0).repeat(CELL_PIXELS, 1)
