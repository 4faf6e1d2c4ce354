"""A search by rollouts for a better policy. What it gains is a floor under the regret.

Rollouts only propose changes. Their gains do not add up, since one change may spend what another
would have found. So each proposal is played as a policy, and the best is valued on other draws.
"""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.baselines import compared
from tabq.evaluation.changes import Changed, Question, changes_of, features_of, grown
from tabq.evaluation.episodes import FEWEST_EPISODES, Rollouts, play
from tabq.evaluation.intervals import Interval
from tabq.evaluation.waves import SPEED_UP, Actor, Together
from tabq.learning.task import USUAL_HORIZON
from tabq.problems.problem import Chooser
from tabq.problems.simulators.generative import Generative, Situations, new_seed
from tabq.problems.simulators.roaming import Roamers
from tabq.problems.simulators.tracing.batches import Batch
from tabq.randomness import derived_seed

LENGTHS = (16, 64, 256)  # of rollouts: short ones are precise, and long ones see further
SHARES = (1, 0.6, 0.2)  # of the time that a change is made: too much of one may overshoot
SHORT_RUN = 500  # steps of an episode that is played only to choose by, for the long-run average
ROUNDING = 1e-9  # of a value: the same rewards in another order may differ by less
NO_GAIN = Interval(0.0, 0.0, 0.0)


def gain_by_search(own: Rollouts, say: Callable[[str], None]) -> Interval:
    """Over the policy that played `own`, many at a time. Raises OneAtATime as its copies do."""
    assert own.copies
    say("searching for a better policy")
    seed, actor = derived_seed(own.seed, "search"), cast(Actor, own.choose)
    rng = np.random.default_rng(seed)
    world = Generative(own.live, own.copies)
    proposals = [Changed(actor, *it, 1) for it in _proposals(own, world, rng)]
    if not proposals or not (best := _best(own, proposals, seed, rng)):
        return NO_GAIN
    # The policy's own episodes had no part in that choice, so their draws are as good as fresh.
    rival = own.rival(cast(Chooser, best))
    most, goal = max(len(own) // 3, FEWEST_EPISODES), max(own.effort, own.budget) / 2
    with own.live.without_time_limit():
        while len(rival) < most and rival.effort < goal:  # its episodes may be far longer
            play([rival], goal, most=most)
    lead = compared(own, rival, "the search's policy").gain
    # An episode that is cut short hides a cost that was put off until later.
    doubt = own.left_out + rival.left_out + ROUNDING * float(np.abs(rival.values).max())
    return Interval(-lead.value, -lead.high - doubt, -lead.low + doubt)


def _best(
    own: Rollouts, proposals: list[Changed], seed: int, rng: np.random.Generator
) -> Changed | None:
    """Of the proposals, each at each share. None if the policy does better as it is."""
    actor, shares = proposals[0].actor, np.array([0, *SHARES * len(proposals)])

    def together(whose: Ints, seen: Batch, allowed: Bools) -> Ints:
        actions = actor.many(seen, allowed, lambda: rng.random(seen.size))
        ends = whose.searchsorted(range(1, len(shares) + 1, len(SHARES))).tolist()
        for each, rows in zip(proposals, map(slice, ends, ends[1:]), strict=True):
            if len(ids := whose[rows]):
                actions[rows] = each._replace(share=shares[ids]).instead_of(
                    actions[rows], seen.take(rows), allowed[rows], rng.random(len(ids))
                )
        return actions

    candidates = [None, *(each._replace(share=share) for each in proposals for share in SHARES)]
    field = [own.rival(own.choose, seed) for _ in candidates]
    values = rough_values(field, own.budget / 2, together)
    has_value = [each.left_out < np.inf for each in field]
    return candidates[np.where(has_value, values, -np.inf).argmax()]


def rough_values(
    field: list[Rollouts], effort: float, together: Together | None = None
) -> list[float]:
    """On the same draws, for about this `effort` in all."""
    live, goal = field[0].live, effort / len(field)
    with live.without_time_limit():
        while field[0].effort < goal:
            play(field, goal, SHORT_RUN if live.average else 2**62, together=together)
    return [float(each.values.mean()) for each in field]


def _proposals(
    own: Rollouts, world: Generative, rng: np.random.Generator
) -> Iterator[tuple[Question, Ints]]:
    def choose(now: Situations, lanes: Ints | None = None) -> Ints:
        def luck() -> Floats:
            return rng.random(now.size) if lanes is None else rng.random(lanes[-1] + 1)[lanes]

        return cast(Actor, own.choose).many(world.seen(now), now.allowed, luck)

    budget, changes = own.budget * SPEED_UP // 4, changes_of(len(own.live.actions))
    lookahead = max(own.live.horizon or 0, USUAL_HORIZON)
    roamers = Roamers(world, max(budget // (8 * lookahead), 8), lookahead, rng)
    visits, chosen, _ = zip(*(roamers.step(choose) for _ in range(2 * lookahead)), strict=True)
    visited, actions = Situations.joined(visits), np.concatenate(chosen)
    # An action that is seldom taken, such as a repair, may be the one that matters.
    weights = np.bincount(actions)[actions] ** -0.5 * (visited.allowed.sum(axis=1) > 1)
    tries = np.mean([len(set(each)) for each in changes.T.tolist()])
    lasted = 1.0  # another action may lead to far longer episodes than the policy's
    for length in LENGTHS if weights.any() else ():
        steps = min(length, max(visited.ages.max() + 1, 4 * lasted))
        count = max(int(budget / (steps * tries)), 8)
        rows = rng.choice(visited.size, count, p=weights / weights.sum())
        states, tried = visited.take(rows), changes[:, actions[rows]].T
        each = np.arange(count)[:, np.newaxis]
        is_tried = np.zeros(states.allowed.shape, bool)
        is_tried[each, tried] = True
        is_tried &= states.allowed
        q, lasted, goes_on = _returns(own, world, states, is_tried, length, choose, rng)
        gains = np.nan_to_num(q[each, tried] - q[each, tried[:, :1]])
        if tree := grown(features_of(world.seen(states), actions[rows]), gains):
            yield tree, changes
        if not goes_on:
            break


def _returns(
    own: Rollouts,
    world: Generative,
    states: Situations,
    is_tried: Bools,
    length: int,
    choose: Callable[[Situations, Ints], Ints],
    rng: np.random.Generator,
) -> tuple[Floats, float, bool]:
    """Of each action that is tried and then the policy, on the same draws for all those of a
    state. Then the mean steps of a rollout, and whether longer rollouts would have shown more."""
    rows, first = is_tried.nonzero()
    actions: Ints = first
    now, going = states.take(rows), np.arange(len(rows))
    totals, discounts = np.zeros(len(rows)), np.ones(len(rows))
    rate, steps = own.values.mean() if own.live.average else 0.0, 0
    for age in range(length):
        moves = world.moves(now, actions, new_seed(rng), rows[going])
        fading = min(2 * (1 - age / length), 1)  # a sudden end would favour putting off a cost
        totals[going] += fading * discounts * (moves.reward - rate * moves.duration)
        discounts = (discounts * own.gamma**moves.duration)[moves.going]
        now, going, steps = moves.onward, going[moves.going], steps + now.size
        if not now.size:
            break
        actions = choose(now, rows[going])
    q = np.full(is_tried.shape, np.nan)
    q[rows, first] = totals
    return q, steps / len(rows), bool(discounts.max(initial=0) > 1 / length)
