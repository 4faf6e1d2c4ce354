"""A Gymnasium environment with no model to trust, which has to be stepped."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from tabq.arrays import Bools
from tabq.errors import TabqError
from tabq.problems.binning import Survey, binned_states
from tabq.problems.copying import generators_pinned, twin
from tabq.problems.growing import GrowingStates, saved_form
from tabq.problems.gym_model import (
    Env,
    changing_wrapper,
    mdp_from_env,
    name_of,
    time_limit_of,
    wrappers_of,
)
from tabq.problems.identity import record_of, walk
from tabq.problems.mdp import LARGEST_REWARD
from tabq.problems.model_env import ModelEnv
from tabq.problems.old_gym import five_values, with_info
from tabq.problems.parts import given_names
from tabq.problems.problem import Outcome, Problem, episodes_end, horizon_with_durations
from tabq.problems.spaces import MISFIT, States, misfit, states_of
from tabq.problems.steps_left import StepsLeft, keeping_steps_left

WALK_STEPS = 2000


@dataclass(frozen=True, eq=False)
class SavedEnv(Problem):
    """What a run keeps of a live environment."""

    name: str
    states: Any  # States or GrowingStates; None under a network
    actions: Sequence[Hashable]
    time_limit: int | None
    reason: str = ""
    notes: tuple[str, ...] = ()
    costs: bool = False
    handling: str = Problem.handling
    horizon: int | None = None
    average: bool = False
    behaviour: str = ""  # see identity.py
    typical_duration: float | None = None
    can_restart = False

    @property
    def is_regrouped(self) -> bool:
        return self.states is not None and bool(self.states.intervals or self.states.function)

    @property
    def part_names(self) -> tuple[str, ...]:
        return () if self.is_regrouped else self.states.names[bool(self.horizon) :]

    def find_state(self, state: Any) -> int | None:
        try:
            row: int | None = self.states.find(state)
        except TabqError:
            raise
        except MISFIT:
            raise TabqError(f"{state!r} is not an observation of {self.name}.") from None
        return row

    def state_index(self, state: Any) -> int:
        if (row := self.find_state(state)) is None:
            raise TabqError(f"The state {state!r} was never met, so the table has no row for it.")
        return row


@dataclass(frozen=True, eq=False)
class LiveEnv(Problem):
    """Checks all that the environment returns. Actions are numbered from 0."""

    env: Env
    reason: str = ""  # why it is not run from a model
    notes: tuple[str, ...] = ()
    bins: object = None  # as the user gave them; see binning.py
    ranges: object = None
    state_function: Callable[[Any], Any] | None = None  # from an observation to a state
    state_names: tuple[str, ...] = ()
    horizon: int | None = None  # see `aimed`
    average: bool = False

    def __post_init__(self) -> None:
        if isinstance(inner := self.env.unwrapped, ModelEnv) and inner.mdp.has_durations:
            raise TabqError(
                f"The steps of {inner.mdp.name} have durations, which an environment that is "
                "stepped live would lose. Pass the model itself."
            )

    @property
    def last_duration(self) -> float:
        return 1.0

    @property
    def last_measures(self) -> Mapping[str, float]:
        return {}

    def aimed(self, horizon: int | None = None, average: bool = False) -> "LiveEnv":
        if horizon and self.has_durations:
            raise horizon_with_durations(self.name)
        if self.horizon:
            raise TabqError(f"{self.name} already has a horizon.")
        if not horizon:
            return replace(self, average=average)
        function = self.state_function and keeping_steps_left(self.state_function)
        env = StepsLeft(self.env, horizon)
        return replace(self, env=env, state_function=function, horizon=horizon, average=False)

    @cached_property
    def name(self) -> str:
        return name_of(self.env)

    @cached_property
    def behaviour(self) -> str:
        """It tells more than the `fingerprint`, but two records of one problem may differ."""
        return next(self.records())

    def records(self) -> Iterator[str]:
        """Of one walk after another. They leave the environment as it was, if it can be copied."""
        live = self.twin()
        outline = (saved_form(list(self.actions)), self.time_limit, self.can_restart)

        def state_of(observation: Any) -> Any:
            """The steps left would make every state seem new."""
            state = self.state_function(observation) if self.state_function else observation
            return state[1] if self.horizon else state

        while True:
            with generators_pinned(live):
                record = record_of(outline, walk(live, len(self.actions), state_of))
            yield record

    def twin(self) -> Self:
        return replace(self, env=twin(self.env))

    @cached_property
    def time_limit(self) -> int | None:
        return self.horizon or time_limit_of(self.env)

    @cached_property
    def actions(self) -> Sequence[Hashable]:
        space = self.env.action_space
        if not isinstance(space, spaces.Discrete):
            raise TabqError(
                f"{self.name} has {type(space).__name__} actions. Q-learning picks the best of a "
                "list of actions, so it needs a Discrete action space."
            )
        return range(int(space.start), int(space.start) + int(space.n))

    @cached_property
    def states(self) -> States | GrowingStates:
        states = self._numbering()
        # Under a horizon a growing table's state is one part of a label, so its own have no place.
        if self.state_names and (states.layout or not self.horizon):
            names = ("steps_left",) * bool(self.horizon) + self.state_names
            states.names = given_names(names, states[0] if len(states) else names)
        return states

    @property
    def part_names(self) -> tuple[str, ...]:
        return () if self.state_function else self.state_names

    @property
    def can_restart(self) -> bool:
        return False

    def restart(self, row: int, seed: int | None = None) -> tuple[Any, Bools | None] | None:
        """As `reset`, but in a state of the table. None if that one cannot be returned to."""
        return None

    def allowed_in(self, observation: Any) -> Bools | None:
        """The actions that a state allows, if that can be asked without going there."""
        return None

    @property
    def cautions(self) -> list[str]:
        """What stepping it has shown that a report should say."""
        return []

    def _own_states(self) -> States | GrowingStates:
        return states_of(self.env.observation_space, len(self.actions), self.name, self.wander)

    def _numbering(self) -> States | GrowingStates:
        if self.state_function is not None:
            if self.bins is not None or self.ranges is not None:
                raise TabqError("Give either state or bins: each says what a state is.")
            return GrowingStates(function=self.state_function)
        if self.bins is not None:
            survey = Survey(self.name, len(self.actions), self.wander, self)
            return binned_states(self.env.observation_space, survey, self.bins, self.ranges)
        if self.ranges is not None:
            raise TabqError("ranges says where the bins lie, so it needs bins too.")
        return self._own_states()

    @cached_property
    def reward_threshold(self) -> float | None:
        """The return that Gymnasium counts as solved, if the task is the registered one."""
        spec = self.env.spec
        registered = gym.registry.get(spec.id) if spec else None
        if spec is None or registered is None or spec.additional_wrappers or self.average:
            return None
        blank = {"render_mode": None}
        is_same = repr(blank | spec.kwargs | blank) == repr(blank | registered.kwargs | blank)
        is_same &= self.time_limit == registered.max_episode_steps
        return registered.reward_threshold if is_same else None

    def random_walk(self, seed: int) -> Iterator[tuple[Any, Outcome]]:
        """Each observation, and the outcome of a random action there."""
        _ = self.behaviour  # as it was handed over, before any step has changed it
        observation, mask = self.reset(seed)
        for draw in np.random.default_rng(seed).random(WALK_STEPS):
            choices = range(len(self.actions)) if mask is None else np.flatnonzero(mask)
            outcome = self.step(int(choices[int(draw * len(choices))]))
            yield observation, outcome
            observation, _, terminated, truncated, mask = outcome
            if terminated or truncated:
                observation, mask = self.reset()

    def wander(self) -> Iterator[Any]:
        """Some typical observations, which are the same whatever a run's seed."""
        return (observation for observation, _ in self.random_walk(0))

    def world(self) -> "LiveEnv":
        if self.bins is not None:
            _ = self.states  # placing the bins takes a walk, which must not break into an episode
        return self

    def kept(self, with_states: bool = True) -> SavedEnv:
        states = self.states if with_states else None
        facts = (self.time_limit, self.reason, self.notes, self.costs, self.handling)
        aim = (self.horizon, self.average)
        seen = (self.behaviour, self.typical_duration)
        return SavedEnv(self.name, states, self.actions, *facts, *aim, *seen)

    def find_state(self, state: Any) -> int | None:
        return self.states.find(state) if self.is_growing else self.state(state)

    def state_index(self, state: Any) -> int:
        return SavedEnv(self.name, self.states, self.actions, self.time_limit).state_index(state)

    def reset(self, seed: int | None = None) -> tuple[Any, Bools | None]:
        """The first observation, and the actions allowed there."""
        obeys_mask, result = self._obeys_mask, with_info(self.env.reset(seed=seed))
        try:
            observation, info = result
            return observation, self._mask(info, False) if obeys_mask else None
        except TabqError:
            raise
        except (TypeError, ValueError):
            raise TabqError(f"{self.name}.reset must return (observation, info).") from None

    def step(self, action: int) -> Outcome:
        result = self.env.step(self._own_actions[action])
        try:
            result = result if len(result) == 5 else five_values(result)
            observation, reward, terminated, truncated, info = result
            reward, terminated, truncated = float(reward), bool(terminated), bool(truncated)
        except (TypeError, ValueError):
            raise TabqError(
                f"{self.name}.step must return (observation, reward, terminated, truncated, info), "
                "with one number as the reward."
            ) from None
        if not abs(reward) <= LARGEST_REWARD:
            raise TabqError(
                f"{self.name} returned the reward {reward} for action {self.actions[action]}, "
                f"on the way to the observation {observation!r}."
            )
        if terminated and self.average:
            raise episodes_end(self.name)
        mask = self._mask(info, terminated or truncated) if self._obeys_mask else None
        return observation, reward, terminated, truncated, mask

    def state(self, observation: Any) -> int:
        try:
            return self.states.number(observation)
        except TabqError:
            raise
        except MISFIT:
            raise misfit(self.name, observation, self.env.observation_space) from None

    @contextmanager
    def without_time_limit(self) -> Iterator[None]:
        limits = {
            wrapper: wrapper._max_episode_steps
            for wrapper in wrappers_of(self.env)
            if isinstance(wrapper, wrappers.TimeLimit)
        }
        _ = self.time_limit  # read while it is still in force
        try:
            for wrapper in limits:
                wrapper._max_episode_steps = 2**62
            yield
        finally:
            for wrapper, limit in limits.items():
                wrapper._max_episode_steps = limit

    @cached_property
    def _own_actions(self) -> list[int]:
        """As `action_space.sample` gives them. A space takes longer to check a plain int."""
        return list(np.array(self.actions, dtype=self.env.action_space.dtype))

    @cached_property
    def _obeys_mask(self) -> bool:
        """Where its own table P gives outcomes for every action, its own mask is only advice."""
        inner: Any = self.env.unwrapped
        try:
            listed = mdp_from_env(inner, inner.observation_space.start).allowed
        except (TabqError, AttributeError):
            return True
        if (listed.any(axis=1) != listed.all(axis=1)).any():
            return True
        # P knows nothing of a mask that a wrapper adds.
        return bool(changing_wrapper(self.env)) and "action_mask" not in with_info(inner.reset())[1]

    def _mask(self, info: object, is_over: bool) -> Bools | None:
        if not (isinstance(info, dict) and "action_mask" in info):
            return None
        mask = np.asarray(info["action_mask"], dtype=bool)
        if mask.shape != (len(self.actions),):
            raise TabqError(
                f"{self.name} gave an action_mask of shape {mask.shape} "
                f"for {len(self.actions)} actions."
            )
        if 1 in mask.tobytes():  # ten times as quick as `any`
            return mask
        if is_over:
            return None
        raise TabqError(f"{self.name} masked every action, yet did not end the episode.")
