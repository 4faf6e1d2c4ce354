"""The environment that a watched program steps, which soon shows it both kinds of end."""

import copy
import random
import re
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import find_highest_version, make, parse_env_id
from gymnasium.spaces import Box, Discrete

from tabq.checking.layouts import N_ACTIONS, N_STATES
from tabq.checking.watching import Watch, WorldStep

SHORT, _LONG = 20, 500  # time limits: one brought forward, and the longest that is waited for
_FEW, _SEARCH = 4, 10_000  # with fewer ends, it jumps to the brink of one, sought for these steps
_DROPPED = ("render_mode", "new_step_api")  # options for a display, or for an old Gym
_RETURNED = {2: [], 3: ["done"], 4: ["done", "info"], 5: ["terminated", "truncated", "info"]}


class Corridor(gymnasium.Env[Any, Any]):
    """In place of a world that is not there. Its last state is the end."""

    def __init__(self, in_pairs: bool) -> None:
        self.observation_space, self.action_space = Discrete(N_STATES), Discrete(N_ACTIONS)
        self.labels = [divmod(at, 3) if in_pairs else at for at in range(N_STATES)]
        self.at, self.actions = 0, dict[str, int]()

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        self.at = 0
        return self.labels[0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        number = self.actions.setdefault(str(action), len(self.actions))
        self.at = at = max(0, min(self.at + (1, -1, 2, 0)[number % 4], N_STATES - 1))
        return self.labels[at], (-1.0, 2.0, -3.0, 0.0, -2.0, 7.0)[at], at == N_STATES - 1, False, {}


class Observed(gymnasium.Env[Any, Any]):
    """It returns what the program unpacks, so programs for the old Gym run too."""

    def __init__(self, env: Any, watch: Watch) -> None:
        self.inner, self.spec, self.watch = (inner := env.unwrapped), env.spec, watch
        self.limit = self._max_episode_steps = env.spec.max_episode_steps if env.spec else SHORT
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.env, self.seen, self.reward = self, inner.reset(seed=0)[0], 0.0
        self.steps = self.resets = self.episodes = self.ends = 0
        self.beyond: Any = None  # what the next step is to give
        self.render = self.seed = lambda *_, **__: ""  # type: ignore[method-assign]
        self.action_space.seed(0)

    def __getattr__(self, name: str) -> Any:
        space = {"nS": "observation_space", "nA": "action_space"}.get(name)
        return getattr(self, space).n if space else getattr(vars(self).get("inner"), name)

    def reset(self, *_: Any, **__: Any) -> Any:
        self.episodes += bool(self.steps and self.watch.writes)  # of learning
        self.resets, self.steps, (self.seen, info) = self.resets + 1, 0, self.inner.reset()
        self.watch.moves[-1].is_last, self.beyond = True, None
        return (self.seen, info) if self.watch.resets_to_pair else self.seen

    def step(self, action: Any) -> Any:
        before, watch, self.steps = dict(vars(self.inner)), self.watch, self.steps + 1
        seen, reward, terminated, _, info = self.beyond or self.inner.step(action)
        jump, may_move, self.beyond = None, watch.writes and not self.beyond, None
        if may_move and SHORT < self.steps == self.limit <= _LONG:
            self.limit = SHORT  # now that the program has shown that it waits for it
        # One episode is kept going, to find whether the program ever meets the time limit. If it
        # were the first, the program might think its problem solved, and stop.
        held = {0: SHORT, _FEW: self.limit or 0}.get(self.episodes, 0)
        if may_move and self.steps <= held <= _LONG:
            jump = (before, self.seen) if terminated else None
        elif may_move and terminated and self.ends < 2 * _FEW:
            jump = self._edge(before, action)
        elif may_move and (self.episodes > 3 or len(watch.moves) > _LONG) and self.ends < _FEW:
            jump = self.brink if (self.steps + SHORT * self.episodes) % (2 * SHORT) == 10 else None
        if jump:
            vars(self.inner).update(jump[0])
            seen, reward, terminated = jump[1], self.reward if terminated else reward, False
        truncated = not terminated and self.steps >= (self.limit or self.steps + 1)
        self.ends += bool(terminated and (reward or self.reward))  # a reward of 0 hides mistakes
        observed = str(self.seen) if isinstance(self.observation_space, Discrete) else ""
        self.seen, self.reward = seen, reward
        watch.has_world, watch.rounds, done = True, watch.rounds + 20, terminated or truncated
        order = _order(watch.unpacked)
        is_told = truncated and "truncated" in order
        watch.moves[-1].is_last &= self.steps == 1 or watch.moves[-1].terminated  # or it went on
        total = reward + (0 if watch.moves[-1].is_last else watch.moves[-1].total)
        if is_float := isinstance(reward, float):
            reward = reward * 1.0  # an object of its own, by which an update is traced to this step
        move = WorldStep(reward, terminated, is_told, done, not jump, 0, str(action), total)
        move.observed, move.is_first = observed, self.steps == 1
        watch.moves.append(move)
        if is_float:
            watch.payments[id(reward)] = move
        parts = {"next_state": seen, "reward": reward, "done": done, "info": info}
        parts |= {"terminated": terminated, "truncated": truncated}
        return tuple(parts[role] for role in order)

    def _edge(self, before: dict[str, Any], action: Any) -> tuple[dict[str, Any], Any] | None:
        """A state just short of this end. One just past it follows, and may share its bin."""
        if isinstance(self.observation_space, Box) and "state" in before:
            world, start = copy.copy(self.inner), np.array(before["state"])
            for back in np.linspace(0, 2, 64)[:, None] * (self.inner.state - start):
                vars(world).update(before, state=start - back)
                if not (step := world.step(action))[2]:
                    return vars(world), step[0]
                self.beyond = step
        self.beyond = None
        return None

    @cached_property
    def brink(self) -> tuple[dict[str, Any], Any] | None:
        """A state one step from an end that pays, found by holding random actions for a while."""
        rng, world, action = random.Random(0), copy.copy(self.inner), self.action_space.sample()
        seen, paid = world.reset()[0], 0
        for _ in range(_SEARCH):
            brink, is_held = (dict(vars(world)), seen), rng.random() < 0.96
            action = action if is_held and hasattr(seen, "__len__") else self.action_space.sample()
            seen, reward, terminated, *_ = world.step(action)
            if terminated and (reward or paid):
                return brink
            vars(world).update(brink[0] if terminated else {})
            seen, paid = brink[1] if terminated else seen, reward
        return None


def made(name: str, options: dict[str, Any]) -> Any:
    """Gymnasium's environment, with no display. An old version is renewed."""
    space, stem, _ = parse_env_id(name)
    newest = f"{stem}-v{find_highest_version(space, stem)}"
    spec = gymnasium.spec(name if name in gymnasium.registry else newest)
    if isinstance(spec.entry_point, str):
        spec.entry_point = re.sub(r"^gym\b", "gymnasium", spec.entry_point)
    return make(spec, **{key: value for key, value in options.items() if key not in _DROPPED})


def resets_to_pair(code: str) -> bool:
    """Whether a program expects `reset` to give `info` too, as it has since `step` gave five."""
    counts = {line.count(",") + 1 for line in re.findall(r"(.*,.*) = \S+\.step\(", code)}
    is_new = "new_step_api" not in code and (5 in counts or not counts)
    return is_new or bool(
        re.search(r", \*?(_|info) = \S+reset|return_info=True|reset\(\)\[0", code)
    )


def _order(unpacked: list[str | None]) -> list[str]:
    """What to return from `step`, for the names that the program gives to its results."""
    order = ["next_state", "reward", *_RETURNED.get(len(unpacked), [])]
    for at, role in enumerate(unpacked):
        if role in ("reward", "done") and role in order:
            order.insert(at, order.pop(order.index(role)))
    return order
