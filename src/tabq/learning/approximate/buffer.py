"""The replay buffer, the n-step returns that are read from it, and prioritised replay."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Ints, require_memory
from tabq.errors import TabqError
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.transition import Transition, Transitions

PRIORITY_EXPONENT, FIRST_BETA = 0.5, 0.4  # as in Hessel et al. (2018)
LEAST_ERROR = 1e-4  # so that every step can be drawn again


class ReplayBuffer:
    """A ring of slots in order of time. Each holds one frame, and the step taken from it.

    The environments' slots are interleaved: a step's next observation is `envs` slots on, so no
    frame is stored twice. An episode's last observation has a slot too, with no step, and that is
    where n-step returns stop.
    """

    columns: tuple[str, ...] = ("frames", "allowed", "terminal", "has_step", "actions", "rewards")

    def __init__(
        self, size: int, encoder: Encoder, n_actions: int, envs: int = 1, is_timed: bool = False
    ) -> None:
        if size < (least := (2 * encoder.depth + 2) * envs):
            raise TabqError(f"buffer_size must be at least {least}, not {size}.")
        self.slot_bytes = encoder.frame_bytes + n_actions + 18 + 4 * ("priorities" in self.columns)
        self.slot_bytes += 8 * is_timed
        what = f"A replay buffer of {size:,} steps"
        require_memory(size * self.slot_bytes, what, "Use a smaller --buffer-size.")
        self.size, self.depth, self.envs = size - size % envs, encoder.depth, envs
        self.written = [0] * envs  # how many frames each environment has stored
        self.frames = np.zeros((self.size, *encoder.frame_shape), encoder.dtype)
        self.allowed = np.zeros((self.size, n_actions), bool)
        self.terminal = np.zeros(self.size, bool)
        self.has_step = np.zeros(self.size, bool)
        self.actions = np.zeros(self.size, np.int64)
        self.rewards = np.zeros(self.size)
        self.durations = np.zeros(self.size) if is_timed else None  # or else each step takes 1
        self.columns += ("durations",) * is_timed

    @property
    def used(self) -> int:
        return min(max(self.written) * self.envs, self.size)

    def newest(self, env: int) -> int:
        return ((self.written[env] - 1) * self.envs + env) % self.size

    def begin_episode(self, env: int, observation: NDArray[Any], mask: Bools | None) -> None:
        for frame in observation:
            self._write(env, frame, mask, False)

    def add(
        self,
        env: int,
        action: int,
        reward: float,
        next_observation: NDArray[Any],
        next_mask: Bools | None,
        terminated: bool,
        duration: float = 1.0,
    ) -> None:
        slot = self.newest(env)
        self.actions[slot], self.rewards[slot], self.has_step[slot] = action, reward, True
        if self.durations is not None:
            self.durations[slot] = duration
        self._write(env, next_observation[-1], next_mask, terminated)

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Slots that have a step. Call it just after `add`, when there is one."""
        slots = self._some_slots(2 * count, rng)
        while len(slots) < count:
            slots = np.concatenate([slots, self._some_slots(2 * count, rng)])
        return slots[:count]

    def batch(self, slots: Ints, n_steps: int, gamma: float) -> Transitions:
        """Each transition spans up to `n_steps` steps, and its discount all of them."""
        steps = np.arange(n_steps)
        ahead = (slots[:, np.newaxis] + self.envs * steps) % self.size
        in_episode = np.logical_and.accumulate(self.has_step[ahead], axis=1)
        rewards, lengths = self.rewards[ahead] * in_episode, in_episode.sum(axis=1)
        if self.durations is None:
            returns, elapsed = rewards @ gamma**steps, lengths
        else:
            durations = self.durations[ahead] * in_episode
            starts = durations.cumsum(axis=1) - durations
            returns, elapsed = (rewards * gamma**starts).sum(axis=1), durations.sum(axis=1)
        ends = (slots + self.envs * lengths) % self.size
        terminated = self.terminal[ends]
        return Transition(
            self.observations(slots),
            self.actions[slots],
            returns,
            self.observations(ends),
            terminated,
            truncated=~(terminated | self.has_step[ends]),
            discount=gamma**elapsed,
            next_allowed=self.allowed[ends],
        )

    def observations(self, slots: Ints) -> NDArray[Any]:
        return self.frames.take(slots[:, np.newaxis] + self._stack, 0, mode="wrap")

    def arrays(self, most_bytes: float = np.inf) -> tuple[list[int], dict[str, NDArray[Any]]]:
        """`written`, and views of the slots in use. Past `most_bytes`, copies of the newest."""
        if self.used * self.slot_bytes <= most_bytes:
            return self.written, {name: getattr(self, name)[: self.used] for name in self.columns}
        rows = max(int(most_bytes // (self.slot_bytes * self.envs)), self.depth + 1)
        kept = np.minimum(self.written, rows)
        times = np.subtract(self.written, kept) + np.arange(kept.max())[:, np.newaxis]
        slots = (times * self.envs + np.arange(self.envs)).ravel() % self.size
        arrays = {name: getattr(self, name)[slots] for name in self.columns}
        arrays["has_step"][: (self.depth - 1) * self.envs] = False  # their stacks are cut
        return kept.tolist(), arrays

    @cached_property
    def _stack(self) -> Ints:
        return self.envs * np.arange(1 - self.depth, 1)

    def _some_slots(self, tries: int, rng: np.random.Generator) -> Ints:
        slots = rng.integers(self.used, size=tries)
        return slots[self.has_step[slots]]

    def _write(self, env: int, frame: NDArray[Any], mask: Bools | None, terminal: bool) -> None:
        self.written[env] += 1
        slot = self.newest(env)
        self.frames[slot], self.terminal[slot] = frame, terminal
        self.allowed[slot] = True if mask is None else mask
        # Steps from the stacks that held the overwritten frame go with it.
        for later in range(self.depth):
            self.has_step[(slot + later * self.envs) % self.size] = False


class PrioritisedBuffer(ReplayBuffer):
    """Draws each step in proportion to a power of its last error (Schaul et al., 2016)."""

    columns = (*ReplayBuffer.columns, "priorities")

    def __init__(
        self, size: int, encoder: Encoder, n_actions: int, envs: int = 1, is_timed: bool = False
    ) -> None:
        super().__init__(size, encoder, n_actions, envs, is_timed)
        self.priorities = np.zeros(self.size, np.float32)

    @cached_property
    def highest(self) -> float:
        return float(self.priorities[: self.used].max(initial=0)) or 1.0

    def add(self, env: int, *step: Any, **named: Any) -> None:
        self.priorities[self.newest(env)] = self.highest  # so that a new step is soon replayed
        super().add(env, *step, **named)

    def importance(self, slots: Ints, steps: int) -> NDArray[np.float32]:
        """Weights that undo the bias of the draw, the more fully the longer the run."""
        beta = 1 - (1 - FIRST_BETA) * self.size / (self.size + steps)
        priorities = self.priorities[slots]
        return np.asarray((priorities.min() / priorities) ** beta)

    def reprioritise(self, slots: Ints, errors: NDArray[np.float32]) -> None:
        self.priorities[slots] = np.maximum(errors, LEAST_ERROR) ** PRIORITY_EXPONENT
        vars(self).pop("highest", None)

    def _some_slots(self, tries: int, rng: np.random.Generator) -> Ints:
        """Rejection sampling: as exact as a sum tree, with nothing to keep up."""
        slots = super()._some_slots(8 * tries, rng)
        return slots[rng.random(len(slots)) * self.highest < self.priorities[slots]]
