"""One stage of fitted Q-learning: new networks, and rounds in which their step size falls to 0."""

from collections import deque
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.learning.approximate.encoders import Singles
from tabq.learning.approximate.fitted.backup import MOST_TRIES, Backup, RoundTargets, targets_for
from tabq.learning.approximate.fitted.networks import ROUNDING, Standardised, ValueAndAdvantage
from tabq.learning.approximate.fitted.regression import PASSES, UPDATES, Regression
from tabq.learning.approximate.settings import FittedSettings
from tabq.learning.task import USUAL_HORIZON
from tabq.problems.simulators.generative import Generative, Situations
from tabq.problems.simulators.roaming import Roamers
from tabq.problems.simulators.tracing.numbering import distinct

STEPS_KEPT = 50  # of the roamers: the states for a round are drawn from these
LONGEST = 30  # times the lookahead: how long a roamer's episode may last, once the policy is sound
EPSILON = 0.15
FULL_RATE = 0.25  # of a stage. After that, the step size falls as the square of what is left.
FIRST_FIT = 10  # new networks get so many times the updates, to catch up with the old ones
# Of the usual gap between the best action and another. An action this far behind counts a quarter
# as much, since only close calls need a precise advantage.
CLOSE_CALL = 0.5
LEVEL_ROUNDS = 10  # in which an error that all the values share is worked off, at any discount


class StagePlan(NamedTuple):
    rounds: int
    states: int  # in each round
    roamers: int
    # Where nothing ends, a poor policy can drift without bound. So an early stage may play short
    # episodes, and discount what lies more than so many steps ahead.
    short_look: int | None


class Work(NamedTuple):
    steps: int
    returns: Floats  # of the episodes that came to an end


class Stage:
    """It learns on the states that `previous` leads to, in their units, and from its values."""

    def __init__(
        self,
        world: Generative,
        settings: FittedSettings,
        plan: StagePlan,
        previous: ValueAndAdvantage | None,
        rng: np.random.Generator,
    ) -> None:
        self._world, self._settings, self._plan, self._rng = world, settings, plan, rng
        self._regression = Regression(previous, settings.device, rng) if previous else None
        self._gamma, lookahead = settings.gamma, max(world.live.horizon or 0, USUAL_HORIZON)
        if plan.short_look and not (world.live.horizon or _can_end(world, rng)):
            lookahead, step = plan.short_look, world.live.typical_duration or 1
            self._gamma = min(self._gamma, (1 - 1 / lookahead) ** (1 / step))
        longest = 4 if plan.short_look else LONGEST
        self._roamers = Roamers(world, plan.roamers, lookahead, rng, longest)
        self._warm_up = lookahead * (1 if plan.short_look else 4)
        self._met, self._gain, self.rounds = deque[Situations](maxlen=STEPS_KEPT), 0.0, 0

    @property
    def function(self) -> ValueAndAdvantage:
        assert self._regression
        return self._regression.function

    def round(self) -> Work:
        """Draw some states, back their values up by one step, and fit the networks to that."""
        world = self._world
        with self._regression.working() if self._regression else nullcontext():
            roamed, states = self._roam(), self._drawn()
        old = self._regression or self._new_regression(states)

        def value_of(arrivals: Situations) -> Floats:
            return old.values(old.inputs(world.seen(arrivals)))

        with old.working():
            inputs = old.inputs(world.seen(states))
            values, advantages = old.values(inputs), old.advantages(inputs, states.allowed)
            backup = Backup(world, value_of, self._gamma, self._gain, values.max())
            weights = _weights(advantages, self._rng)
            targets = targets_for(backup, states, advantages.argmax(axis=1), weights > 0, self._rng)
        if self.rounds == 0:
            self._regression = self._new_regression(states)
            inputs = self._regression.inputs(world.seen(states))
        self._fit(inputs, targets, float((targets.value - values).mean()), weights)
        self.rounds += 1
        return Work(roamed.steps + targets.steps, roamed.returns)

    def _fit(self, inputs: Singles, targets: RoundTargets, error: float, weights: Floats) -> None:
        """The `error` that all states share goes to the gain or the origin, not to the weights."""
        left = 1 - (self.rounds + np.arange(UPDATES) / UPDATES) / self._plan.rounds
        pace, aims = np.minimum(left / (1 - FULL_RATE), 1) ** 2, targets.value - error
        if self.rounds == 0:
            pace, self.function.value.origin = np.tile(pace, FIRST_FIT), float(aims.mean())
        assert self._regression
        value, advantage = self.function.value, self.function.advantage
        # Each takes its unit from the first targets that vary by more than rounding error.
        for network, own in ((value, aims), (advantage, targets.advantage[weights > 0])):
            if not network.unit and own.std() > ROUNDING * abs(targets.value).max():
                network.unit = float(own.std())
        with self._regression.working():
            rates = self._settings.learning_rate * pace
            self._regression.fit(inputs, aims, targets.advantage, weights, rates)
        error *= np.sqrt(pace[0])  # its noise must average out too
        if self._world.live.average:
            self._gain += error / (targets.duration or 1)
        else:  # a backup alone would work off only 1 - discount of it
            value.origin += error * (1 + pace[-1] / LEVEL_ROUNDS / max(1 - targets.discount, 1e-3))

    def _roam(self) -> Work:
        """As many steps as a round draws states. At first, enough to get far from the start."""
        roamers, returns = self._roamers, []
        count = self._plan.states // self._plan.roamers if self.rounds else self._warm_up
        for _ in range(count):
            before, _, earned = roamers.step(self._greedy if self._regression else None, EPSILON)
            self._met.append(before)
            returns.append(earned)
        return Work(count * self._plan.roamers, np.concatenate(returns))

    def _drawn(self) -> Situations:
        """From the states met. One that keeps coming up, as a start does, counts for less."""
        met, rng = Situations.joined(self._met), self._rng
        seen = self._world.seen(met)
        which = distinct([seen.shapes, *seen.numbers], met.size)[0]
        odds = (np.bincount(which) ** -0.5)[which].cumsum()
        evenly = (np.arange(self._plan.states) + rng.random()) / self._plan.states
        return met.take(rng.permutation(odds.searchsorted(evenly * odds[-1])))

    def _greedy(self, states: Situations) -> Ints:
        assert self._regression
        inputs = self._regression.inputs(self._world.seen(states))
        return np.asarray(self._regression.advantages(inputs, states.allowed).argmax(axis=1))

    def _new_regression(self, states: Situations) -> Regression:
        encoder, settings = Standardised.around(self._world.seen(states)), self._settings
        sizes = states.allowed.shape[1], settings.widths, states.size * PASSES // UPDATES
        return Regression(ValueAndAdvantage(encoder, *sizes, self._rng), settings.device, self._rng)


def _can_end(world: Generative, rng: np.random.Generator) -> bool:
    roamers = Roamers(world, 32, USUAL_HORIZON, rng)
    for _ in range(3 * USUAL_HORIZON):
        roamers.step(None)
    return roamers.has_seen_an_ending


def _weights(advantages: Floats, rng: np.random.Generator) -> Floats:
    """1 for the greedy action, less for one that is further behind, and 0 if it is not to be tried.
    Of very many actions, each state tries a sample, which favours the close calls."""
    gaps = advantages.max(axis=1, keepdims=True) - advantages
    behind = gaps[(gaps > 0) & (gaps < np.inf)]
    closeness = 1 / (1 + gaps / (CLOSE_CALL * (np.median(behind) if len(behind) else 1.0)))
    if gaps.shape[1] > MOST_TRIES:
        odds = closeness / rng.standard_exponential(gaps.shape)
        odds[np.arange(len(odds)), advantages.argmax(axis=1)] = np.inf
        np.put_along_axis(closeness, odds.argpartition(-MOST_TRIES)[:, :-MOST_TRIES], 0, axis=1)
    return np.asarray(closeness**2)
