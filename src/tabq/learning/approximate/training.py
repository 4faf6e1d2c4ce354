"""The DQN's loop: act, store the step, and now and then learn from a batch of stored ones."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools
from tabq.errors import TabqError
from tabq.learning.approximate.architecture import STANDARDISING_STEPS, Architecture
from tabq.learning.approximate.buffer import PrioritisedBuffer, ReplayBuffer
from tabq.learning.approximate.defaults import RECIPES
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.approximate.inference import Network, require_torch
from tabq.learning.approximate.settings import DeepSettings
from tabq.learning.episodes import Curve, no_episodes
from tabq.learning.tabular.loop import FOREVER
from tabq.learning.task import USUAL_HORIZON
from tabq.problems.copying import copies
from tabq.problems.problem import World
from tabq.problems.sampling import ModelWorld
from tabq.problems.spaces import MISFIT
from tabq.randomness import derived_seed

if TYPE_CHECKING:
    from tabq.learning.approximate.optimiser import Optimiser

# As multiples of the largest return that the rewards allow: weights are good while |Q| is below
# the first, and have diverged once it is above the second.
PLAUSIBLE, DIVERGED = 2, 100


class Diverged(TabqError):
    """The network's values blew up. `run` holds the last good weights."""

    run: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Diverged, self.args  # a worker process sends back the message alone


class Trial(NamedTuple):
    """A test of the greedy policy in a live environment."""

    steps: int  # of training, so far
    episodes: int  # that the trial played
    episode_return: float  # their mean
    solved: bool


@dataclass
class Episode:
    """One that is under way. Its number gives its seed."""

    number: int
    actions: list[int] = field(default_factory=list)
    total: float = 0.0


def architecture_for(encoder: Encoder, n_actions: int, settings: DeepSettings) -> Architecture:
    parts = ("layer_norm", "dueling", "distributional", "noisy", "standardise")
    chosen: dict[str, bool] = {part: getattr(settings, part) for part in parts}
    shape, widths = encoder.input_shape, settings.widths
    return Architecture(shape, n_actions, widths, settings.batch_size, kind=encoder.kind, **chosen)


class DeepTraining:
    """A network's `Trainer`. `world` is None in a run that was only loaded."""

    def __init__(
        self, encoder: Encoder, n_actions: int, settings: DeepSettings, n_states: int | None = None
    ) -> None:
        self.encoder, self.n_actions, self.settings = encoder, n_actions, settings
        self.world: World | None = None
        self.rng = np.random.default_rng(settings.seed)
        self.recipe = RECIPES[encoder.kind]
        self.architecture = architecture_for(encoder, n_actions, settings)
        buffer = PrioritisedBuffer if settings.prioritised else ReplayBuffer
        self.buffer = buffer(settings.buffer_size, encoder, n_actions, settings.envs)
        self.weights = self.architecture.initial_state(self.rng)
        self.trials: list[Trial] = []

        self.steps = self.episodes = self.updates = 0
        self.reward_unit = 1.0  # the network's outputs are in this unit
        self.largest_reward = 0.0
        self.record = no_episodes(settings.episode_cap)
        self.visits = None if n_states is None else np.zeros((n_states, n_actions), np.int64)
        self.under_way: list[Episode | None] = [None] * settings.envs
        self.chosen: list[int] = []  # actions for the environments still to step in this round
        self.replay_failed = False
        self._in_step = [False] * settings.envs  # whether each world is where its episode left it

    def compile(self) -> None:
        _ = self.optimiser

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        settings, buffer, optimiser = self.settings, self.buffer, self.optimiser
        for env, is_in_step in enumerate(self._in_step):
            if not is_in_step:
                self._replay(env)
        self._in_step = [False] * settings.envs
        with optimiser.working():
            while self.steps < step_limit and self.episodes < episode_limit:
                if not self.chosen:
                    self._begin_episodes()
                    self.chosen = self._choose()
                env = settings.envs - len(self.chosen)
                world, episode, action = self.worlds[env], self.under_way[env], self.chosen[0]
                assert episode is not None

                if self.visits is not None and isinstance(world, ModelWorld):
                    self.visits[world.state, action] += 1
                observation, score, terminated, truncated, mask = world.step(action)
                reward = min(max(score, -1.0), 1.0) if settings.clip_rewards else score
                buffer.add(env, action, reward, self.encoded(observation), mask, terminated)

                self._count(reward)
                episode.actions.append(self.chosen.pop(0))
                episode.total += score
                if terminated or truncated or len(episode.actions) >= settings.episode_cap:
                    self.episodes += 1
                    self.record.add_episode(self.episodes, self.steps, episode.total)
                    self.under_way[env] = None

                if self.steps >= settings.warm_up and self.steps % settings.update_every == 0:
                    self._update()
        self._in_step = [True] * settings.envs

    def _choose(self) -> list[int]:
        """An epsilon-greedy action for each environment, from one pass through the network."""
        buffer, clock = self.buffer, {"steps": self.steps, "episodes": self.episodes}
        epsilon = self.settings.epsilon_schedule.at(0, clock)
        slots = [buffer.newest(env) for env in range(buffer.envs)]
        actions = [
            self._explore(episode, buffer.allowed[slot]) if self.rng.random() < epsilon else -1
            for episode, slot in zip(self.under_way, slots, strict=True)
        ]
        if -1 not in actions:
            return actions
        rows = np.array(slots)
        q = self.optimiser.ranking(self.encoder.inputs(buffer.observations(rows)))
        # With fmax, a forbidden action loses even to a value that has blown up.
        best = np.where(buffer.allowed[rows], np.fmax(q, -3e38), -np.inf).argmax(1).tolist()
        return [greedy if own < 0 else own for own, greedy in zip(actions, best, strict=True)]

    def _explore(self, episode: Episode | None, allowed: Bools) -> int:
        # Fresh draws cancel each other out. Holding an action builds up speed, or distance.
        last = episode.actions[-1:] if episode else []
        if last and allowed[last[0]] and self.rng.random() < self.settings.sticky:
            return last[0]
        choices = allowed.nonzero()[0]
        return int(choices[self.rng.integers(len(choices))])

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
            steps = settings.lookahead if settings.gamma < 1 else settings.episode_cap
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

        possible = max(largest, 1) * max(min(settings.lookahead, self.steps), 10)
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
        length = min(self.settings.lookahead, self.steps / (self.episodes + 1), USUAL_HORIZON)
        one_prize = sizes[sizes > 0].mean() if sizes.any() else 1.0
        return float(max(one_prize, np.median(sizes) * length / 3))

    @property
    def best_trial(self) -> Trial | None:
        """Of equals, the latest."""
        return max(reversed(self.trials), key=lambda t: (t.solved, t.episode_return), default=None)

    def keep_as_best(self) -> None:
        self.weights["best"] = deepcopy(self.weights["average"])

    def latest(self) -> Network:
        return Network(self.encoder, self.architecture, self.weights["average"], self.reward_unit)

    def q_function(self) -> Network:
        """That of the best trial, or else the latest."""
        weights = self.weights.get("best", self.weights["average"])
        return Network(self.encoder, self.architecture, weights, self.reward_unit)

    @property
    def has_met_a_mask(self) -> bool:
        buffer = self.buffer
        return not buffer.allowed[: buffer.used][buffer.has_step[: buffer.used]].all()

    def encoded(self, observation: Any) -> NDArray[Any]:
        try:
            return self.encoder.encode(observation)
        except MISFIT:
            raise TabqError(
                f"The observation {observation!r} does not fit the observation space, or is not "
                "finite."
            ) from None

    @cached_property
    def optimiser(self) -> "Optimiser":
        require_torch("The DQN")
        from tabq.learning.approximate.optimiser import Optimiser

        device = self.settings.device
        return Optimiser(self.architecture, self.weights, self.updates, self.rng, device)

    @cached_property
    def worlds(self) -> list[World]:
        assert self.world is not None
        return [self.world, *copies(self.world, self.settings.envs - 1)]

    @property
    def curve(self) -> Curve:
        return self.record.curve(self.episodes)

    def lend_world(self) -> None:
        self._in_step[0] = False

    def roll_back(self) -> None:
        """Return to the last good weights."""
        for name, good in self.weights["average"].items():
            self.weights["online"][name][...] = self.weights["target"][name][...] = good
            self.weights["exp_avg"][name][...] = self.weights["exp_avg_sq"][name][...] = 0
        del self.optimiser

    def _count(self, reward: float) -> None:
        if reward and not self.largest_reward:
            self.reward_unit = abs(reward)  # the warm-up may have seen none to judge by
        self.largest_reward = max(self.largest_reward, abs(reward))
        self.steps += 1

    def _begin_episodes(self) -> None:
        for env, episode in enumerate(self.under_way):
            if episode is None:
                self.under_way[env] = episode = Episode(self.steps + env)
                observation, mask = self._reset(env, episode)
                self.buffer.begin_episode(env, self.encoded(observation), mask)

    def _reset(self, env: int, episode: Episode) -> tuple[Any, Bools | None]:
        return self.worlds[env].reset(derived_seed(self.settings.seed, f"world {episode.number}"))

    def _replay(self, env: int) -> None:
        """A world cannot be saved, but it can be seeded again and the episode's actions retaken."""
        if (episode := self.under_way[env]) is None:
            return
        observation, mask = self._reset(env, episode)
        for action in episode.actions:
            if mask is not None and not mask[action]:
                break
            observation, _, terminated, truncated, mask = self.worlds[env].step(action)
            if terminated or truncated:
                break
        else:
            slot = self.buffer.newest(env)
            is_same = np.array_equal(self.encoded(observation)[-1], self.buffer.frames[slot])
            if is_same and (self.buffer.allowed[slot] == (True if mask is None else mask)).all():
                return
        self.replay_failed, self.under_way[env], self.chosen = True, None, []
