"""Restarts: going back to each state that has been seen, and trying each of its actions.

Episodes from the start reach some states too rarely to learn them. These tries reach them all.
"""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints, apart
from tabq.compiling import compiled, inlined, inlined_method
from tabq.instructions import AHEAD, prefetch, unsigned
from tabq.learning.tabular.close_calls import close_calls
from tabq.learning.tabular.learner import NONE, Learner, Update, check_widths, transition
from tabq.learning.transition import Step
from tabq.problems.sampling import Sampler
from tabq.randomness import Stream

TOUR = np.dtype(
    [
        ("steps", np.int64),  # taken so far; `Learner.status` counts only those of episodes
        ("n_known", np.int64),
        ("place", np.int64),  # in `known`, of the state that is being tried
        ("turn", np.int64),  # the action that is being tried, or NONE before the first
        ("tries", np.int64),  # of that action, still to be made
        ("quota", np.int64),  # the tries that each action gets on this tour
    ]
)
NO_UPDATE = Update(NONE, NONE, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
# Short tours find the states soon. Long ones are quicker, as a pair stays in the processor's cache.
FIRST_QUOTA, LARGEST_QUOTA = 4, 128
# A standard error knows only the outcomes that have shown. So many tries of each pair show one with
# a chance of 1 in 100 over 99 times in 100. Judging sooner costs a short run a quarter more time.
TRIES_BEFORE_JUDGING = 500
EXTRA = 3  # tries for the close calls, to each one that is shared out evenly


class Restarts(NamedTuple):
    """A tour of the known states, in the order in which they were first seen."""

    known: Ints
    is_known: Bools
    state_tries: Ints  # the part of `Learner.state_visits` that restarts made
    extra: Floats  # (states, actions): further tries on each tour, as a multiple of the quota
    tour: np.void  # one TOUR record

    @inlined_method
    def meet(self, state: int) -> None:
        if not self.is_known[state]:
            self.is_known[state] = True
            self.known[self.tour["n_known"]] = state
            self.tour["n_known"] += 1

    def in_order(self) -> Ints:
        return self.known[: self.tour["n_known"]]


def plan_tour(learner: Learner) -> None:
    """Take in what the episodes have found, and share out the extra tries."""
    restarts, n_pairs = learner.restarts, int(learner.experience.used[1])
    new = np.flatnonzero((learner.state_visits > 0) & ~restarts.is_known)
    restarts.known[restarts.tour["n_known"] :][: len(new)], restarts.is_known[new] = new, True
    restarts.tour["n_known"] += len(new)
    if restarts.tour["steps"] >= TRIES_BEFORE_JUDGING * n_pairs:
        episode_visits = learner.state_visits - restarts.state_tries
        restarts.extra[:] = EXTRA * n_pairs * close_calls(learner, episode_visits)


def no_restarts(shape: tuple[int, ...]) -> Restarts:
    tour = apart(np.zeros(1, TOUR))[0]
    tour["quota"], tour["turn"] = FIRST_QUOTA, NONE
    known, is_known, state_tries = (np.zeros(shape[0], kind) for kind in (np.int64, bool, np.int64))
    return Restarts(known, is_known, state_tries, np.zeros(shape), tour)


@compiled
def try_pairs(
    learner: Learner, world: Sampler, rng: Stream, steps: int, learns: bool
) -> tuple[Step, Update]:
    """Go on with the tour for this many steps. Returns the last one, with its arithmetic.

    Unless it `learns`, it updates no pair, and only counts the steps for a replay.
    """
    check_widths(learner, world.n_actions)
    restarts, tour = learner.restarts, learner.restarts.tour
    step, update = transition(learner, 0, 0, 0.0, 0, False, False), NO_UPDATE
    while steps > 0:
        state, action = unsigned(restarts.known[tour["place"]]), unsigned(tour["turn"])
        tries = min(steps, tour["tries"])
        for _ in range(tries):
            step, update = _try(learner, world, rng, state, action, learns)
        restarts.state_tries[state] += tries
        tour["steps"] += tries
        tour["tries"] -= tries
        steps -= tries
        if steps > 0:
            _move_on(learner, world, rng)
    # Made again, so that counting need not keep each discount.
    return transition(learner, *(step[:6] + step[8:])), update


@inlined
def _try(
    learner: Learner, world: Sampler, rng: Stream, state: int, action: int, learns: bool
) -> tuple[Step, Update]:
    next_state, reward, terminated, time = world.timed_step(state, action, rng)
    if not terminated:
        learner.restarts.meet(unsigned(next_state))
    step = transition(learner, state, action, reward, next_state, terminated, False, time)
    learner.tally(step)
    return step, learner.rule.learn(learner, step) if learns else NO_UPDATE


@inlined
def _move_on(learner: Learner, world: Sampler, rng: Stream) -> None:
    restarts, tour = learner.restarts, learner.restarts.tour
    tour["turn"] += 1
    if tour["turn"] == len(learner.actions):
        restarts.meet(world.reset(rng))  # a start need not be reachable from any other
        tour["turn"], tour["place"] = 0, tour["place"] + 1
        _look_ahead(learner, world)
    if tour["place"] == tour["n_known"]:
        tour["place"], tour["quota"] = 0, min(2 * tour["quota"], LARGEST_QUOTA)
    state, action = unsigned(restarts.known[tour["place"]]), unsigned(tour["turn"])
    if learner.allows(state, action):
        tour["tries"] = int(tour["quota"] * (1 + restarts.extra[state, action]))
        learner.experience.guess_pair(state, action)


@inlined
def _look_ahead(learner: Learner, world: Sampler) -> None:
    """In a large table, each state of the tour would otherwise begin with a wait for memory."""
    restarts, place = learner.restarts, learner.restarts.tour["place"]
    if place + AHEAD < restarts.tour["n_known"]:
        soon, later = restarts.known[place + AHEAD // 2], restarts.known[place + AHEAD]
        world.get_ready(soon, later)
        prefetch(learner.visits, later)
        prefetch(learner.state_visits, later)
        prefetch(learner.experience.first, later)
        prefetch(restarts.state_tries, later)
        prefetch(restarts.extra, later)
