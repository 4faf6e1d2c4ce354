"""The loop that tiles and the DQN share: act, step the world, and learn from that step."""

from copy import deepcopy
from dataclasses import astuple, dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools
from tabq.errors import TabqError, number, whole_number
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.approximate.q_function import Arrays, QFunction, refill
from tabq.learning.approximate.settings import OnlineSettings
from tabq.learning.episodes import Curve, no_episodes
from tabq.learning.tabular.loop import FOREVER
from tabq.problems.copying import copies
from tabq.problems.problem import World
from tabq.problems.sampling import ModelWorld
from tabq.problems.spaces import MISFIT
from tabq.randomness import derived_seed


class Trial(NamedTuple):
    """A test of the greedy policy in a live environment."""

    steps: int  # of training, so far
    episodes: int  # that the trial played
    episode_return: float  # their mean
    solved: bool
    bounds: tuple[float, ...] = ()  # on the discounted value, where that is what it is judged by


def _trial(steps: Any, episodes: Any, mean: Any, solved: Any, bounds: Any = ()) -> Trial:
    ends = (min(map(float, bounds)), max(map(float, bounds))) if bounds else ()
    return Trial(int(steps), int(episodes), float(mean), bool(solved), ends)


@dataclass
class Episode:
    """One that is under way. Its number gives its seed."""

    number: int
    actions: list[int] = field(default_factory=list)
    total: float = 0.0


class Arrival(NamedTuple):
    """What an action led to."""

    reward: float
    state: NDArray[Any]  # encoded
    mask: Bools | None
    terminated: bool
    duration: float


class OnlineTraining:
    """An `Approximator` that plays its own episodes. A run that was only loaded has no `world`."""

    default_steps: int  # a run with no budget ends here
    trial_every: int  # steps, at first
    weights: dict[str, Arrays]  # "best" holds a copy of those that did best in a trial
    latest: str  # which of the weights are tried
    counts: tuple[str, ...] = ("steps", "episodes")  # these attributes are saved as they are
    amounts: tuple[str, ...] = ("largest_reward",)

    def __init__(
        self, encoder: Encoder, n_actions: int, settings: OnlineSettings, n_states: int | None
    ) -> None:
        self.encoder, self.n_actions, self.settings = encoder, n_actions, settings
        self.world: World | None = None
        self.rng = np.random.default_rng(settings.seed)
        self.trials: list[Trial] = []
        self.steps = self.episodes = 0
        self.largest_reward = 0.0
        self.record = no_episodes(settings.episode_cap)
        self.visits = None if n_states is None else np.zeros((n_states, n_actions), np.int64)
        self.envs: int = settings.envs or 1
        self.under_way: list[Episode | None] = [None] * self.envs
        self.chosen: list[int] = []  # actions for the environments still to step in this round
        self.replay_failed = False
        self._in_step = [False] * self.envs  # whether each world is where its episode left it

    def function_of(self, weights: Arrays) -> QFunction:
        raise NotImplementedError

    @property
    def has_met_a_mask(self) -> bool:
        raise NotImplementedError

    def compile(self) -> None:
        raise NotImplementedError

    def _begin(self, env: int, state: NDArray[Any], mask: Bools | None) -> None:
        raise NotImplementedError

    def _learn(self, env: int, action: int, arrival: Arrival) -> None:
        raise NotImplementedError

    def _position(self, env: int) -> tuple[NDArray[Any], Bools]:
        """An environment's newest frame, and the actions allowed there."""
        raise NotImplementedError

    def _greedy(self) -> list[int]:
        """The best allowed action in each environment."""
        raise NotImplementedError

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        for env, is_in_step in enumerate(self._in_step):
            if not is_in_step:
                self._replay(env)
        self._in_step = [False] * self.envs
        while self.steps < step_limit and self.episodes < episode_limit:
            if not self.chosen:
                self._begin_episodes()
                self.chosen = self._choose()
            env = self.envs - len(self.chosen)
            world, episode, action = self.worlds[env], self.under_way[env], self.chosen[0]
            assert episode is not None

            if self.visits is not None and isinstance(world, ModelWorld):
                self.visits[world.state, action] += 1
            observation, reward, terminated, truncated, mask = world.step(action)
            try:
                state = self.encoded(observation)
            except TabqError:
                if not terminated:
                    raise
                # An ending, such as None or "sold", has no value, so any state can stand for it.
                state = np.stack([self._position(env)[0]] * self.encoder.depth)
            arrival = Arrival(reward, state, mask, terminated, world.last_duration)

            self.steps += 1
            episode.actions.append(self.chosen.pop(0))
            episode.total += reward
            if terminated or truncated or len(episode.actions) >= self.record.cap:
                self.episodes += 1
                self.record.add_episode(self.episodes, self.steps, episode.total)
                self.under_way[env] = None
            self._learn(env, action, arrival)
        self._in_step = [True] * self.envs

    def _choose(self) -> list[int]:
        """An epsilon-greedy action for each environment."""
        clock = {"steps": self.steps, "episodes": self.episodes}
        epsilon = self.settings.epsilon_schedule.at(0, clock)
        actions = [
            self._explore(episode, self._position(env)[1]) if self.rng.random() < epsilon else -1
            for env, episode in enumerate(self.under_way)
        ]
        if -1 not in actions:
            return actions
        return [best if own < 0 else own for own, best in zip(actions, self._greedy(), strict=True)]

    def _explore(self, episode: Episode | None, allowed: Bools) -> int:
        # Fresh draws cancel each other out. Holding an action builds up speed, or distance.
        last = episode.actions[-1:] if episode else []
        if last and allowed[last[0]] and self.rng.random() < self.settings.sticky:
            return last[0]
        choices = allowed.nonzero()[0]
        return int(choices[self.rng.integers(len(choices))])

    @property
    def best_trial(self) -> Trial | None:
        """Of equals, the latest. With bounds, any that is not clearly beaten counts as equal."""
        if judged := [trial for trial in self.trials if trial.bounds]:
            floor = max(trial.bounds[0] for trial in judged)
            return [trial for trial in judged if trial.bounds[1] >= floor][-1]
        return max(reversed(self.trials), key=lambda t: (t.solved, t.episode_return), default=None)

    def keep_as_best(self) -> None:
        self.weights["best"] = deepcopy(self.weights[self.latest])

    def q_function(self) -> QFunction:
        """That of the best trial, or else the latest."""
        return self.function_of(self.weights.get("best", self.weights[self.latest]))

    def encoded(self, observation: Any) -> NDArray[Any]:
        try:
            return self.encoder.encode(observation)
        except MISFIT:
            raise TabqError(
                f"The observation {observation!r} does not fit the observation space, or is not "
                "finite."
            ) from None

    @cached_property
    def worlds(self) -> list[World]:
        assert self.world is not None
        return [self.world, *copies(self.world, self.envs - 1)]

    @property
    def curve(self) -> Curve:
        return self.record.curve(self.episodes)

    def lend_world(self) -> None:
        self._in_step[0] = False

    def _begin_episodes(self) -> None:
        for env, episode in enumerate(self.under_way):
            if episode is None:
                self.under_way[env] = episode = Episode(self.steps + env)
                observation, mask = self._reset(env, episode)
                self._begin(env, self.encoded(observation), mask)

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
            frame, allowed = self._position(env)
            is_same = np.array_equal(self.encoded(observation)[-1], frame)
            if is_same and (allowed == (True if mask is None else mask)).all():
                return
        self.replay_failed, self.under_way[env], self.chosen = True, None, []

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        """All its state, as a JSON header and plain arrays."""
        header = {name: getattr(self, name) for name in self.counts + self.amounts}
        header["under_way"] = [episode and astuple(episode) for episode in self.under_way]
        header |= {"chosen": self.chosen.copy(), "trials": self.trials}
        header |= {"rng": self.rng.bit_generator.state, "encoder": self.encoder.spec}
        return header, self._arrays()

    def restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        for name in self.counts:
            setattr(self, name, whole_number(name, header[name], 0, 2**44))
        for name in self.amounts:
            setattr(self, name, number(name, header[name]))
        self.chosen = [int(action) for action in header["chosen"]]
        self.under_way = [
            e and Episode(int(e[0]), [*map(int, e[1])], float(e[2])) for e in header["under_way"]
        ]
        self.rng.bit_generator.state = header["rng"]
        self.trials = [_trial(*saved) for saved in header["trials"]]
        if self.trials:
            self.keep_as_best()
        refill(self._arrays(), arrays)
        self.record.resume_after(self.episodes)
        if not self._is_possible():
            raise TabqError("the stored steps are impossible")

    def _arrays(self) -> Arrays:
        """Views of all that is saved."""
        arrays = {f"{part}.{k}": w for part, own in self.weights.items() for k, w in own.items()}
        arrays |= {f"record.{k}": getattr(self.record, k) for k in ("bin_rewards", "bin_steps")}
        return arrays if self.visits is None else arrays | {"visits": self.visits}

    def _is_possible(self) -> bool:
        taken = [action for episode in self.under_way if episode for action in episode.actions]
        return (
            len(self.under_way) == self.envs >= len(self.chosen)
            and all(self.under_way[self.envs - len(self.chosen) :])
            and all(0 <= action < self.n_actions for action in taken + self.chosen)
        )
