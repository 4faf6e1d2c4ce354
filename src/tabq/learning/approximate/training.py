"""The DQN: it stores each step, and now and then learns from a batch of stored ones."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools
from tabq.errors import TabqError, whole_number
from tabq.learning.approximate.architecture import (
    STANDARDISING_STEPS,
    Architecture,
    optimiser_state,
)
from tabq.learning.approximate.buffer import PrioritisedBuffer, ReplayBuffer
from tabq.learning.approximate.defaults import RECIPES
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.approximate.inference import Network, require_torch
from tabq.learning.approximate.online import Arrival, OnlineTraining
from tabq.learning.approximate.q_function import Arrays
from tabq.learning.approximate.settings import DeepSettings
from tabq.learning.tabular.loop import FOREVER
from tabq.learning.task import USUAL_HORIZON

if TYPE_CHECKING:
    from tabq.learning.approximate.optimiser import Optimiser

# As multiples of the largest return that the rewards allow: weights are good while |Q| is below
# the first, and have diverged once it is above the second.
PLAUSIBLE, DIVERGED = 2, 100
# A file holds this much of the buffer at most, so that saving neither stalls nor fills the disk.
SAVED_BYTES = 128_000_000


class Diverged(TabqError):
    """The network's values blew up. `run` holds the last good weights."""

    run: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Diverged, self.args  # a worker process sends back the message alone


def architecture_for(encoder: Encoder, n_actions: int, settings: DeepSettings) -> Architecture:
    parts = ("layer_norm", "dueling", "distributional", "noisy", "standardise")
    chosen: dict[str, bool] = {part: getattr(settings, part) for part in parts}
    shape, widths = encoder.input_shape, settings.widths
    return Architecture(shape, n_actions, widths, settings.batch_size, kind=encoder.kind, **chosen)


class DeepTraining(OnlineTraining):
    """It is saved and restored without PyTorch."""

    settings: DeepSettings
    latest = "average"
    counts, amounts = (*OnlineTraining.counts, "updates"), (*OnlineTraining.amounts, "reward_unit")

    def __init__(
        self,
        encoder: Encoder,
        n_actions: int,
        settings: DeepSettings,
        n_states: int | None = None,
        typical_duration: float | None = None,
    ) -> None:
        super().__init__(encoder, n_actions, settings, n_states)
        self.default_steps, self.trial_every, *_ = RECIPES[encoder.kind]
        self.architecture = architecture_for(encoder, n_actions, settings)
        buffer = PrioritisedBuffer if settings.prioritised else ReplayBuffer
        self.buffer = buffer(
            settings.buffer_size, encoder, n_actions, settings.envs, bool(typical_duration)
        )
        discount = settings.gamma ** (typical_duration or 1)
        self._lookahead = 1 / (1 - discount) if discount < 1 else np.inf  # steps in a value
        self.weights = optimiser_state(self.architecture.initial_weights(self.rng))
        self.updates = 0
        self.reward_unit = 1.0  # the network's outputs are in this unit

    def compile(self) -> None:
        _ = self.optimiser

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        try:
            with self.optimiser.working():
                super().advance(step_limit, episode_limit)
        except Diverged:
            self._roll_back()
            raise

    def _begin(self, env: int, state: NDArray[Any], mask: Bools | None) -> None:
        self.buffer.begin_episode(env, state, mask)

    def _learn(self, env: int, action: int, arrival: Arrival) -> None:
        settings = self.settings
        reward = min(max(arrival.reward, -1.0), 1.0) if settings.clip_rewards else arrival.reward
        self.buffer.add(env, action, reward, *arrival[1:])
        if reward and not self.largest_reward:
            self.reward_unit = abs(reward)  # the warm-up may have seen none to judge by
        self.largest_reward = max(self.largest_reward, abs(reward))
        if self.steps >= settings.warm_up and self.steps % settings.update_every == 0:
            self._update()

    def _position(self, env: int) -> tuple[NDArray[Any], Bools]:
        slot = self.buffer.newest(env)
        return self.buffer.frames[slot], self.buffer.allowed[slot]

    def _greedy(self) -> list[int]:
        """From one pass through the network."""
        buffer = self.buffer
        if self.envs == 1 and self.optimiser.acts_in_numpy:
            frame, allowed = self._position(0)
            mask = allowed if 0 in allowed.tobytes() else None
            return [self._online.greedy(frame[np.newaxis], mask)]
        rows = np.array([buffer.newest(env) for env in range(self.envs)])
        q = self.optimiser.ranking(self.encoder.inputs(buffer.observations(rows)))
        q = np.fmax(q, -3e38)  # so that a forbidden action loses even to a value that has blown up
        return list(np.where(buffer.allowed[rows], q, -np.inf).argmax(1).tolist())

    def _update(self) -> None:
        from tabq.learning.approximate.losses import dqn_losses

        settings, buffer, optimiser = self.settings, self.buffer, self.optimiser
        if self.updates == 0:
            self.reward_unit = self._typical_value()
            if settings.standardise:
                seen = buffer.observations(buffer.draw(STANDARDISING_STEPS, self.rng))
                optimiser.standardise(self.encoder.inputs(seen))
        largest = self.largest_reward / self.reward_unit or 1.0
        if settings.distributional:
            steps = self._lookahead if settings.gamma < 1 else settings.episode_cap
            optimiser.span(largest * steps)  # no return can lie outside

        slots = buffer.draw(settings.batch_size, self.rng)
        batch = buffer.batch(slots, settings.n_steps, settings.gamma)
        batch = batch._replace(
            state=self.encoder.inputs(batch.state),
            reward=batch.reward / self.reward_unit,
            next_state=self.encoder.inputs(batch.next_state),
        )
        # The Huber loss discounts errors beyond its delta. Below the largest reward, that would
        # make a rare prize look smaller than it is.
        losses, errors, q = dqn_losses(optimiser, settings, batch, huber_delta=max(largest, 1))

        possible = max(largest, 1) * max(min(self._lookahead, self.steps), 10)
        # A distribution's mean cannot leave its atoms, so there it is the loss that blows up.
        size = errors.mean() if settings.distributional else abs(q).max()
        if not (size < DIVERGED * possible and np.isfinite(errors).all()):
            raise Diverged(
                f"The network diverged after {self.steps:,} steps: its outputs are far beyond "
                "any return that the rewards allow. Try a lower --learning-rate, or a higher "
                "--target-every."
            )
        if size < PLAUSIBLE * possible:
            # Each update jolts the greedy policy. The average of the recent weights is steadier.
            optimiser.follow("average", 1 / min(settings.average_over, 1 + self.updates // 4))

        importance = np.ones(len(slots), np.float32)
        if isinstance(buffer, PrioritisedBuffer):
            importance = buffer.importance(slots, self.steps)
            buffer.reprioritise(slots, errors)
        optimiser.step(losses @ optimiser.tensor(importance / len(slots)), settings.learning_rate)
        self.updates += 1
        if self.updates % settings.target_every == 0:
            optimiser.follow("target")

    def _typical_value(self) -> float:
        """With outputs near 1, one learning rate suits rewards in cents and in millions."""
        sizes = np.abs(self.buffer.rewards[self.buffer.has_step])
        length = min(self._lookahead, self.steps / (self.episodes + 1), USUAL_HORIZON)
        one_prize = sizes[sizes > 0].mean() if sizes.any() else 1.0
        return float(max(one_prize, np.median(sizes) * length / 3))

    @cached_property
    def _online(self) -> Network:
        return self.function_of(self.weights["online"])

    def function_of(self, weights: Arrays) -> Network:
        return Network(self.encoder, self.architecture, weights, self.reward_unit)

    @property
    def has_met_a_mask(self) -> bool:
        buffer = self.buffer
        return not buffer.allowed[: buffer.used][buffer.has_step[: buffer.used]].all()

    @cached_property
    def optimiser(self) -> "Optimiser":
        require_torch("The DQN")
        from tabq.learning.approximate.optimiser import Optimiser

        device = self.settings.device
        return Optimiser(self.architecture, self.weights, self.updates, self.rng, device)

    def _roll_back(self) -> None:
        """Return to the last good weights."""
        for name, good in self.weights["average"].items():
            self.weights["online"][name][...] = self.weights["target"][name][...] = good
            self.weights["exp_avg"][name][...] = self.weights["exp_avg_sq"][name][...] = 0
        del self.optimiser

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        header, arrays = super().packed()
        header["written"], stored = self.buffer.arrays(SAVED_BYTES)
        return header, arrays | {f"buffer.{name}": column for name, column in stored.items()}

    def restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        self.buffer.written = [whole_number("written", count) for count in header["written"]]
        super().restore(header, arrays)

    def _arrays(self) -> Arrays:
        return super()._arrays() | {f"buffer.{k}": it for k, it in self.buffer.arrays()[1].items()}

    def _is_possible(self) -> bool:
        stored = self.buffer.arrays()[1]
        actions, has_step = stored["actions"], stored["has_step"]
        return bool(
            super()._is_possible()
            and len(self.buffer.written) == self.envs
            and ((actions >= 0) & (actions < self.n_actions)).all()
            and stored["allowed"][has_step].any(axis=1).all()
            and (stored.get("priorities", has_step)[has_step] > 0).all()
            and self.reward_unit > 0
        )
