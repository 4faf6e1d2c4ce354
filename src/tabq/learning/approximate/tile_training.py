"""Laying tiles over a problem's states, and learning their weights."""

import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, big_number
from tabq.compiling import specialised
from tabq.errors import TabqError
from tabq.learning.approximate.defaults import encoder_for
from tabq.learning.approximate.encoders import SPREAD, Encoder, Parts, Vectors, usual_view
from tabq.learning.approximate.online import Arrival, OnlineTraining
from tabq.learning.approximate.q_function import Arrays
from tabq.learning.approximate.settings import TileSettings, settle_tiles
from tabq.learning.approximate.tiles import TileLearner, Tiles, Tilings, greedy_in, learn
from tabq.learning.schedules import schedule_of
from tabq.learning.tabular.defaults import optimistic_value
from tabq.learning.task import USUAL_HORIZON, Task
from tabq.learning.transition import Transition
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.problem import Problem

# A tiling has about as many tiles as a default run can visit hundreds of times each. Beyond
# MOST_NUMBERS, that leaves too few to span each number. Beyond FINEST, more tilings serve better.
TILES_IN_ALL, MOST_NUMBERS, FINEST = 1000, 8, 16
MOST_WEIGHTS = 10_000_000
FADED = 0.01  # a weaker trace is dropped
CLOCK = np.dtype([("steps", np.int64), ("episodes", np.int64)])
USE_A_NETWORK = "Use a network: --algorithm fitted-q on a simulator, or --algorithm dqn."


def view_of(problem: Problem) -> str | None:
    if problem.grid:
        return "coordinates"
    return usual_view(problem) if isinstance(problem, MDP) else None


def tile_settings_for(problem: Problem, given: dict[str, Any]) -> tuple[TileSettings, Encoder]:
    asked = settle_tiles(given, {})
    encoder, defaults = encoder_for(problem, asked, view_of(problem))
    if not isinstance(encoder, Vectors) or encoder.n_reals > MOST_NUMBERS:
        raise TabqError(
            f"A state of {problem.name} has {math.prod(encoder.frame_shape):,} numbers, and tiles "
            f"can cover {MOST_NUMBERS} at most. {USE_A_NETWORK}"
        )
    if not encoder.n_reals:
        raise TabqError(
            f"Tiles cover numbers, and the states of {problem.name} are only told apart. Use a "
            "table, as with --algorithm q-learning."
        )
    n_numbers = encoder.n_reals + _has_steps_left(problem, encoder)
    defaults["tiles"] = min(round(TILES_IN_ALL ** (1 / n_numbers)), FINEST)
    # A power of two, and at least four for each number (Miller and Glanz, 1996).
    defaults["tilings"] = 16 if n_numbers <= 4 else 32
    defaults.pop("observe", None)
    settings = settle_tiles(given, defaults)
    if settings.q_init == "optimistic":  # so that it looks beyond the first reward that it finds
        best = optimistic_value(_task(problem), settings.gamma)
        settings = settings.changed(q_init=float(f"{best:.6g}"))
    return settings.changed(episode_cap=defaults["episode_cap"]), encoder


def _task(problem: Problem) -> Task:
    if isinstance(problem, MDP):
        return Task.of(problem)
    assert isinstance(problem, LiveEnv)
    steps = [(reward, ended) for _, (_, reward, ended, *_) in problem.random_walk(0)]
    ongoing = [reward for reward, ended in steps if not ended]
    final = max([0.0, *(reward for reward, ended in steps if ended)])
    rewards = RewardRange(min(ongoing, default=np.inf), max(ongoing, default=-np.inf), final)
    return Task(0, len(problem.actions), None, rewards, horizon=problem.horizon)


def _has_steps_left(problem: Problem, encoder: Vectors) -> bool:
    """Whether its first category is really a number."""
    return bool(problem.horizon) and not isinstance(encoder, Parts)


def tilings_for(encoder: Vectors, settings: TileSettings, has_steps_left: bool) -> Tilings:
    """A category is a place of its own, but the steps left are tiled like any number."""
    edge, n_reals = math.asinh(SPREAD), encoder.n_reals
    lows = np.array([-edge] * n_reals + [0] * len(encoder.categories))
    widths = np.array([2 * edge] * n_reals + [*map(len, encoder.categories)])
    is_tiled = np.arange(len(lows)) < n_reals + has_steps_left
    scales = np.where(is_tiled, settings.tiles / widths, 1)
    # Shifts by odd multiples keep the tilings from lining up along the diagonal.
    odd = np.outer(range(settings.tilings), 2 * np.arange(len(lows)) + 1)
    shifts = is_tiled * (odd / settings.tilings % 1) - lows * scales
    return Tilings(scales, shifts, np.where(is_tiled, settings.tiles + 1, widths).astype(np.int64))


class TileTraining(OnlineTraining):
    settings: TileSettings
    default_steps, trial_every, latest = 500_000, 10_000, "online"
    counts = (*OnlineTraining.counts, "masks_met")

    def __init__(self, encoder: Encoder, problem: Problem, settings: TileSettings) -> None:
        assert isinstance(encoder, Vectors)
        n_states = len(problem.states) if problem.has_model else None
        super().__init__(encoder, len(problem.actions), settings, n_states)
        tilings = tilings_for(encoder, settings, _has_steps_left(problem, encoder))
        shape = (settings.tilings * math.prod(tilings.places.tolist()), self.n_actions)
        if math.prod(shape) > MOST_WEIGHTS:
            raise TabqError(
                f"Tiles would need {big_number(math.prod(shape))} weights for {problem.name}, and "
                f"may have {MOST_WEIGHTS:,}. Try fewer --tiles or --tilings. {USE_A_NETWORK}"
            )
        remembered = max(1, sum(settings.lam**age > FADED for age in range(USUAL_HORIZON)))
        traces = (remembered, settings.tilings)
        self.learner = TileLearner(
            tilings,
            weights=np.full(shape, settings.q_init / settings.tilings),
            reversals=np.zeros(shape, np.int64),
            was_short=np.zeros(shape, bool),
            alpha=schedule_of(settings.alpha),
            lam=settings.lam,
            clock=np.zeros(1, CLOCK),
            tiles=np.zeros(traces, np.int64),
            actions=np.zeros(remembered, np.int64),
            credit=np.zeros(traces),
            ahead=np.zeros(settings.tilings, np.int64),
        )
        self.weights = {"online": {"weights": self.learner.weights}}
        self.masks_met = 0
        self._all = np.ones(self.n_actions, bool)
        self._state, self._allowed = np.zeros(encoder.frame_shape, np.float32), self._all.copy()

    def function_of(self, weights: Arrays) -> Tiles:
        return Tiles(self.encoder, self.learner.tilings, weights["weights"])

    @property
    def has_met_a_mask(self) -> bool:
        return self.masks_met > 0

    def compile(self) -> None:
        _ = self._kernels

    @cached_property
    def _kernels(self) -> tuple[Callable[..., float], Callable[..., int]]:
        learner, state, mask = self.learner, self._state, self._all
        step = Transition(state, 0, 0.0, state, False, False, 1.0, mask)
        return (
            partial(specialised(learn, learner, step, mask), learner),
            partial(specialised(greedy_in, learner, state, mask), learner),
        )

    def _begin(self, env: int, state: NDArray[Any], mask: Bools | None) -> None:
        self.learner.credit[:] = 0
        self._move_to(state, mask)

    def _learn(self, env: int, action: int, arrival: Arrival) -> None:
        reward, state, mask, terminated, duration = arrival
        allowed = self._all if mask is None else np.ascontiguousarray(mask)
        discount = self.settings.gamma**duration
        step = Transition(
            self._state, action, reward, state[0], terminated, False, discount, allowed
        )
        self.learner.clock[0] = self.steps - 1, self.episodes
        td_error = self._kernels[0](step, self._allowed)
        self.largest_reward = max(self.largest_reward, abs(reward))
        self._move_to(state, None if terminated else mask)
        largest_return = self.steps * self.largest_reward + abs(self.settings.q_init)
        if abs(td_error) > USUAL_HORIZON * largest_return:
            raise TabqError(
                f"The tiles diverged after {self.steps:,} steps: their values are far beyond any "
                "return that the rewards allow. Start again with a lower --alpha or --lambda."
            )

    def _move_to(self, state: NDArray[Any], mask: Bools | None) -> None:
        self._state[:], self._allowed[:] = state[0], True if mask is None else mask
        self.masks_met += mask is not None and 0 in mask.tobytes()

    def _position(self, env: int) -> tuple[NDArray[Any], Bools]:
        return self._state, self._allowed

    def _greedy(self) -> list[int]:
        return [self._kernels[1](self._state, self._allowed)]

    def _arrays(self) -> Arrays:
        names = ("reversals", "was_short", "tiles", "actions", "credit")
        own = {f"learner.{name}": getattr(self.learner, name) for name in names}
        return super()._arrays() | own | {"state": self._state, "allowed": self._allowed}

    def _is_possible(self) -> bool:
        learner = self.learner
        indices = ((learner.tiles, len(learner.weights)), (learner.actions, self.n_actions))
        fit = all(((it >= 0) & (it < limit)).all() for it, limit in indices)
        return bool(
            super()._is_possible() and fit and self._allowed.any() and learner.reversals.min() >= 0
        )
