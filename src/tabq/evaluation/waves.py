"""Episodes of a simulator, played side by side: one call takes a step in each of them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.learning.tabular.learner import NONE
from tabq.problems.problem import Problem
from tabq.problems.simulators.draws.sampling import Luck
from tabq.problems.simulators.generative import Advanced, Generative
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.timing import DURATION
from tabq.problems.simulators.tracing.batches import Batch
from tabq.randomness import derived_seed

LANES = 32_768  # an episode's luck follows from its number: so many share a seed, each in its lane
SPEED_UP = 50  # so many copies' steps count as one that is taken alone
ROW_CALLS = 20  # and so do so many calls of a function that NumPy lacks
# In plain calls: what a step of a wave may cost before they would be the quicker way, and how much
# more than that a whole wave may.
DEAREST_STEP, PATIENCE = 600, 50_000
FEWEST_TRAILED = 8  # episodes
FADED = 1e-5  # an episode is left once the discount has shrunk the rest of it this far


class Actor(Protocol):
    """Chooses actions in many states, where `luck()` is a uniform draw for each."""

    def many(self, observations: Batch, allowed: Bools, luck: Callable[[], Floats], /) -> Ints: ...


# Chooses for all of a wave's actors in one call, and is told which of them each state is for.
Together = Callable[[Ints, Batch, Bools], Ints]


class Fading(NamedTuple):
    """A discount by time. It takes the place of the first column of a wave's weights."""

    gamma: float
    fewest_steps: int

    def is_over(self, steps: int, time: float) -> bool:
        return steps >= self.fewest_steps and bool(self.gamma**time < FADED)


class FirstSteps:
    """The steps of a wave's first episodes: as many of those as there is `room` for."""

    def __init__(self, live: Problem, room: int) -> None:
        self._live, self._room, self._episodes = live, room, LANES
        self._steps: list[tuple[Any, ...]] = []
        self._size = 0

    def add(
        self, episodes: Ints, age: int, first: int, before: Batch, actions: Ints, moves: Advanced
    ) -> None:
        """`episodes` are those still going, which are at the places from `first` in the rest."""
        while self._size > self._room and self._episodes > FEWEST_TRAILED:
            self._episodes, self._size = self._episodes // 2, self._size // 2
        rows = np.arange(first, first + episodes.searchsorted(self._episodes))
        more = actions, moves.reward, moves.ended
        own = (episodes[: len(rows)].copy(), np.full(len(rows), age), *(it[rows] for it in more))
        self._steps.append((before.take(rows), moves.after.take(rows), *own))
        self._size += len(rows)

    def records(self) -> list[tuple[Any, ...]]:
        """As TRAIL lists them."""
        before, after, *columns = zip(*self._steps, strict=True)
        episode, age, action, reward, ended = map(np.concatenate, columns)
        order = episode.argsort(kind="stable")[: (episode < self._episodes).sum()]
        age, action, reward, ended = (it[order] for it in (age, action, reward, ended))
        rows, going = np.full((2, len(order)), NONE), np.flatnonzero(~ended)
        rows[0] = self._rows(Batch.joined(before).take(order), age)
        rows[1, going] = self._rows(Batch.joined(after).take(order[going]), age[going] + 1)
        columns = [it.tolist() for it in (age, rows[0], action, rows[1], reward, ended)]
        return list(zip(*columns, strict=True))

    def _rows(self, states: Batch, ages: Ints) -> list[int]:
        seen: Any = states.labels()
        if self._live.horizon:
            seen = zip((self._live.horizon - ages).tolist(), seen, strict=True)
        return [NONE if row is None else row for row in map(self._live.find_state, seen)]


def wave(
    world: Generative,
    seed: int,
    numbers: range,
    actors: Sequence[tuple[Actor, FirstSteps | None]],
    weights: Floats,
    together: Together | None = None,
    fading: Fading | None = None,
) -> tuple[Floats, dict[str, Floats], float]:
    """Each actor plays the episodes with these `numbers`, or the first few of them, for as many
    steps as `weights` has rows. Raises OneAtATime if they cannot go together.

    Returns, by actor and episode: its time, whether it ended, and its rewards added up by each
    column of `weights`. Then those sums of the durations and of each measure, by name. And the
    effort, in steps that are taken alone.
    """
    seed, first = derived_seed(seed, f"wave {numbers[0] // LANES}") << 32, numbers[0] % LANES
    live, copies, count = world.live, world.copies, min(len(numbers), LANES - first)
    before, row_calls, steps = copies.effort, copies.row_calls, 0
    lanes = np.tile(np.arange(first, first + count), len(actors))
    going, sums = np.arange(len(lanes)), np.zeros((2 + weights.shape[1], len(lanes)))
    named = defaultdict[str, Floats](lambda: np.zeros(sums[2:].shape))
    sums[0], bounds = 0 if fading else len(weights), count * np.arange(len(actors) + 1)
    now = world.starts_in(lanes, seed)
    for age, shares in enumerate(weights):
        seen, allowed = world.seen(now), now.allowed
        luck = partial(Luck(seed + age + 1, first + count).draw, -1, "random", ())
        if together:
            parts, actions = [], together(going // count, seen, allowed)
        else:
            parts = [slice(*ends) for ends in pairwise(going.searchsorted(bounds).tolist())]
            actions = np.empty(len(going), np.int64)
        for (actor, _), rows in zip(actors, parts, strict=False):
            if rows.stop > rows.start:
                actions[rows] = actor.many(
                    seen.take(rows), allowed[rows], partial(luck, lanes[rows])
                )
        try:
            moves = world.moves(now, actions, seed + age + 1, lanes)
        except TabqError:
            if live.average or age < (live.time_limit or len(weights)):
                raise
            raise OneAtATime("it fails after its time limit") from None
        where = going if len(going) < sums.shape[1] else slice(None)
        more = {**moves.measures, DURATION: moves.duration} if fading else moves.measures
        counted = [(sums[2:], moves.reward), *((named[name], it) for name, it in more.items())]
        for column in shares.nonzero()[0]:
            share = fading.gamma ** sums[0, where] if fading and column == 0 else shares[column]
            for totals, amounts in counted:
                totals[column][where] += share * amounts
        if fading:
            sums[0, where] += moves.duration
        for (_, trail), rows, start in zip(actors, parts, bounds, strict=False):
            if trail:
                trail.add(going[rows] - start, age, rows.start, now.states, actions, moves)
        now, steps = moves.onward, steps + len(going)
        if now.size < len(going):
            over = going[moves.ended]
            sums[1, over] = True
            if not fading:
                sums[0, over] = age + 1
            going, lanes = going[moves.going], lanes[moves.going]
        if not len(going) or (fading and fading.is_over(age + 1, sums[0, going].min())):
            break
        if copies.effort - before > PATIENCE + DEAREST_STEP * age + steps / SPEED_UP:
            raise copies.too_many()
    shape, effort = (len(actors), count, -1), copies.effort - before + steps / SPEED_UP
    effort += (copies.row_calls - row_calls) / ROW_CALLS
    return sums.T.reshape(shape), {name: it.T.reshape(shape) for name, it in named.items()}, effort
