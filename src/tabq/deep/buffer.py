"""The replay buffer, and the n-step returns that are read from it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints, require_memory
from tabq.deep.encoders import Encoder
from tabq.errors import TabqError


class Batch(NamedTuple):
    """The target for each step is `returns + discounts * value(next_observations)`."""

    observations: NDArray[Any]
    actions: Ints
    returns: Floats
    discounts: Floats  # gamma to the power of the steps taken; 0 if the episode terminated
    next_observations: NDArray[Any]
    next_allowed: Bools


class ReplayBuffer:
    """A ring of slots in order of time. Each holds one frame, and the step taken from it.

    A step's next observation is the next slot, so no frame is stored twice. An episode's last
    observation has a slot too, with no step, and that is where n-step returns stop.
    """

    def __init__(self, size: int, encoder: Encoder, n_actions: int) -> None:
        if size < 2 * encoder.depth + 2:
            raise TabqError(f"buffer_size must be at least {2 * encoder.depth + 2}, not {size}.")
        what = f"A replay buffer of {size:,} steps"
        require_memory(size * slot_bytes(encoder, n_actions), what, "Use a smaller --buffer-size.")
        self.size, self.depth = size, encoder.depth
        self.written = 0
        self.frames = np.zeros((size, *encoder.frame_shape), encoder.dtype)
        self.allowed = np.zeros((size, n_actions), bool)
        self.terminal = np.zeros(size, bool)
        self.has_step = np.zeros(size, bool)
        self.actions = np.zeros(size, np.int64)
        self.rewards = np.zeros(size)

    @property
    def newest(self) -> int:
        return (self.written - 1) % self.size

    def begin_episode(self, observation: NDArray[Any], mask: Bools | None) -> None:
        for frame in observation:
            self._write(frame, mask, False)

    def add(
        self,
        action: int,
        reward: float,
        next_observation: NDArray[Any],
        next_mask: Bools | None,
        terminated: bool,
    ) -> None:
        slot = self.newest
        self.actions[slot], self.rewards[slot], self.has_step[slot] = action, reward, True
        self._write(next_observation[-1], next_mask, terminated)

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        """Slots that have a step, uniformly. Call it just after `add`, when there is one."""
        slots = np.empty(0, np.int64)
        while len(slots) < count:
            drawn = rng.integers(min(self.written, self.size), size=2 * count)
            slots = np.concatenate([slots, drawn[self.has_step[drawn]]])
        return slots[:count]

    def batch(self, slots: Ints, n_steps: int, gamma: float) -> Batch:
        ahead = (slots[:, np.newaxis] + np.arange(n_steps)) % self.size
        in_episode = np.logical_and.accumulate(self.has_step[ahead], axis=1)
        returns = (self.rewards[ahead] * in_episode) @ gamma ** np.arange(n_steps)
        lengths = in_episode.sum(axis=1)
        ends = (slots + lengths) % self.size
        # A time limit is not terminal: the last observation's value still counts.
        discounts = np.where(self.terminal[ends], 0.0, gamma**lengths)
        before, after = self.observations(slots), self.observations(ends)
        return Batch(before, self.actions[slots], returns, discounts, after, self.allowed[ends])

    def observations(self, slots: Ints) -> NDArray[Any]:
        return self.frames.take(slots[:, np.newaxis] + np.arange(1 - self.depth, 1), 0, mode="wrap")

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Views of the slots in use."""
        names = ("frames", "allowed", "terminal", "has_step", "actions", "rewards")
        return {f"buffer.{name}": getattr(self, name)[: self.written] for name in names}

    def _write(self, frame: NDArray[Any], mask: Bools | None, terminal: bool) -> None:
        slot = self.written % self.size
        self.frames[slot], self.terminal[slot] = frame, terminal
        self.allowed[slot] = True if mask is None else mask
        # Steps from the stacks that held the overwritten frame go with it.
        for later in range(slot, slot + self.depth):
            self.has_step[later % self.size] = False
        self.written += 1


def slot_bytes(encoder: Encoder, n_actions: int) -> int:
    return math.prod(encoder.frame_shape) * int(np.dtype(encoder.dtype).itemsize) + n_actions + 18
