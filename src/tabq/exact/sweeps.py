"""Approaching V* on a large problem laid out in space. The caller proves a bound on the result."""

from functools import reduce

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled
from tabq.exact.bellman import Model, backup, weight
from tabq.instructions import unsigned
from tabq.problems.mdp import MDP
from tabq.progress import tell_progress

MAX_OUTWARD_SWEEPS = 2000


def sweep_outward(mdp: MDP, model: Model, gamma: float, spread: float) -> Floats:
    """In-place sweeps, in order of distance from the best reward, from a pessimistic start.

    On a problem laid out in space, one such sweep carries the news all the way across.
    """
    n = mdp.n_states
    best_reward = reduce(np.maximum, model.reward.T)  # much quicker than max along short rows
    order, ahead = by_distance(model, np.flatnonzero(best_reward == best_reward.max()))
    place = np.empty(n, np.uint32)
    place[order] = np.arange(n)
    room = (np.empty_like(model.offsets), np.empty_like(model.next_state))
    ordered = Model(*room, np.empty_like(model.probability), np.empty_like(model.reward))
    _reorder(model, order, place, ordered)

    worst = min(0.0, best_reward.min(initial=0, where=best_reward > -np.inf)) / (1 - gamma)
    values = np.where(best_reward[order] > -np.inf, worst, 0.0)
    chosen = np.zeros(n, np.uint32)
    first = _settle_outward(ordered, values, chosen, ahead, spread / 2)
    earlier_change = np.inf
    for sweep in range(MAX_OUTWARD_SWEEPS):
        # The states nearest the reward settle first, and need only an occasional visit after that.
        previous = 0 if sweep % 16 == 15 else first
        change, first = _sweep_in_place(ordered, values, chosen, previous, n, spread / 8)
        tell_progress(first, n, f"error {change:.0e}")
        if change <= spread / 2:
            if previous == 0:
                break
            first = 0
        if sweep % 200 == 0:
            if change > earlier_change / 3:
                break
            earlier_change = change
    return values[place]


def by_distance(model: Model, sources: Ints) -> tuple[Ints, Ints]:
    """Every state, breadth first backward from `sources`; those that lead to none come last.
    And for each place in that order, the place that is one step further out."""
    n = len(model.reward)
    order, ahead = np.empty(n, np.int64), np.full(n, n)
    order[: len(sources)] = sources
    seen = np.zeros(n, dtype=bool)
    seen[sources] = True
    lists = (np.zeros(n + 2, np.uint32), np.empty(len(model.probability), np.uint32))
    found = _search_backward(model, *lists, seen, order, ahead, len(sources))
    order[found:] = np.flatnonzero(~seen)
    return order, ahead


@compiled
def _search_backward(
    model: Model, starts: Ints, sources: Ints, seen: Ints, order: Ints, ahead: Ints, found: int
) -> int:
    n_states, n_actions = model.reward.shape
    for target in model.next_state:
        starts[target + 2] += 1
    for state in range(n_states):
        starts[state + 2] += starts[state + 1]
    for state in range(n_states):
        first, last = model.offsets[state * n_actions], model.offsets[(state + 1) * n_actions]
        for outcome in range(first, last):
            slot = model.next_state[outcome] + 1
            sources[unsigned(starts[slot])] = state
            starts[slot] += 1
    done = 0
    while done < found:
        for source in sources[starts[order[done]] : starts[order[done] + 1]]:
            if not seen[source]:
                seen[source], order[found] = True, source
                found += 1
        ahead[done] = found
        done += 1
    return found


@compiled
def _reorder(model: Model, order: Ints, place: Ints, ordered: Model) -> None:
    """Renumber the states, and solve each action's chance of staying put in closed form."""
    n_actions, filled = model.reward.shape[1], np.uint64(0)
    for index, state in enumerate(order):
        ordered.offsets[index * n_actions] = filled
        filled += model.offsets[(state + 1) * n_actions] - model.offsets[state * n_actions]
    ordered.offsets[-1] = filled
    for state in range(len(order)):  # writing out of order is quicker than reading out of order
        index = place[state]
        filled = ordered.offsets[index * n_actions]
        for action in range(n_actions):
            pair, begun, moving = unsigned(state * n_actions + action), filled, 1.0
            for outcome in range(model.offsets[pair], model.offsets[pair + 1]):
                target, chance = model.next_state[outcome], weight(model, outcome)
                ordered.next_state[filled], ordered.probability[filled] = place[target], chance
                if target == state:
                    moving, ordered.probability[filled] = moving - chance, 0.0
                filled += np.uint64(1)
            ordered.offsets[index * n_actions + action] = begun
            ordered.reward[index, action] = model.reward[state, action] / moving
            if moving < 1:
                for outcome in range(begun, filled):
                    ordered.probability[outcome] /= moving


@compiled
def _settle_outward(model: Model, values: Floats, chosen: Ints, ahead: Ints, still: float) -> int:
    """Sweep a band that moves outward, and leaves states behind as they settle. Where slips are
    rare, that takes two dozen visits each. Returns the first state that has not settled."""
    first, last = 0, 1
    while last < len(values):
        # A band that states are slow to leave speeds up, so as not to hold up the rest.
        begun = first
        for sweep in range(3):
            before = last
            last = min(max(ahead[last - 1], last + 1 + (last - first) // 48), len(values))
            if sweep == 0:
                first = _sweep_in_place(model, values, chosen, begun, last, still)[1]
                continue
            # Two sweeps in three keep to the actions last chosen, which costs much less.
            for state in range(unsigned(begun), before):
                worth = backup(model, values, state, chosen[state])
                if worth > values[state] + still:
                    first = min(first, state)
                values[state] = max(values[state], worth)
            _sweep_in_place(model, values, chosen, before, last, still)
    return first


@compiled
def _sweep_in_place(
    model: Model, values: Floats, chosen: Ints, first: int, last: int, still: float
) -> tuple[float, int]:
    """The largest change among these states, and the first of them that is not `still`."""
    largest, first_moving = 0.0, first
    for state in range(unsigned(first), last):
        best, choice = -np.inf, 0
        for action in range(model.reward.shape[1]):
            q = backup(model, values, state, action)
            choice = action if q > best else choice
            best = max(best, q)
        chosen[state] = choice
        if best > -np.inf:
            largest = max(largest, abs(best - values[state]))
            values[state] = best
        if largest <= still:
            first_moving = state
    return largest, first_moving
