"""Approaching V* on a large, well-mixed problem. The caller proves a bound on the result."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled, inlined
from tabq.exact.bellman import Model, action_values, backup
from tabq.instructions import AHEAD, prefetch, unsigned
from tabq.problems.mdp import MDP

MOST_INNER_SWEEPS = 24


def is_well_mixed(offsets: Ints, targets: Ints) -> bool:
    """Whether a few steps lead to very many states, as they do not on a map or a chain.

    State i leads to `targets[offsets[i]:offsets[i + 1]]`.
    """
    reached = np.zeros(len(offsets) - 1, dtype=bool)
    frontier = np.unique([len(reached) // 3, 2 * len(reached) // 3])
    reached[frontier], total = True, len(frontier)
    for steps in range(1, 17):
        firsts, counts = offsets[frontier], offsets[frontier + 1] - offsets[frontier]
        ahead = targets[
            np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)
        ]
        frontier = np.unique(ahead[~reached[ahead]])
        reached[frontier], total = True, total + len(frontier)
        if total > max(300, 2 * (2 * steps + 1) ** 2):  # more than two squares of a map
            return True
    return False


class Choices(NamedTuple):
    """Each state's best action so far, laid out so that sweeping with them alone is quick."""

    model: Model  # with one action for each state
    action: Ints
    leaving: Floats  # 1 less the weight on staying put, which a sweep solves in closed form
    safe_until: Floats  # no other can overtake it until the values have moved this much in all


def modified_policy_iteration(mdp: MDP, model: Model, gamma: float, spread: float) -> Floats | None:
    """Values that one backup changes evenly, to within `spread`; None if that is slow to come.

    Each round picks the best actions, then sweeps with those alone, which costs much less.
    """
    n, ends = mdp.n_states, bool(mdp.terminated.any())
    offsets = np.zeros(n + 1, np.uint64)
    offsets[1:] = reduce(np.maximum, np.diff(mdp.offsets).reshape(n, -1).T).cumsum()
    room = (np.zeros(offsets[-1], np.uint32), np.empty(offsets[-1]), np.zeros((n, 1)))
    chosen = Choices(Model(offsets, *room), np.full(n, -1), np.ones(n), np.full(n, -np.inf))

    def width_of(change: Floats) -> float:
        low, high = float(change.min()), float(change.max())
        return max(high, 0) - min(low, 0) if ends else high - low

    values, after, moved = reduce(np.maximum, model.reward.T).copy(), np.zeros(n), 0.0
    values[values == -np.inf] = 0
    widths = [np.inf] * 6
    while True:
        _choose(model, values, after, chosen, np.flatnonzero(chosen.safe_until <= moved), moved)
        change = after - values
        if (width := width_of(change)) <= spread:
            return np.asarray(values)
        if not width < widths[-6] / 8:
            return None
        if ends:
            after += _even_shift(chosen.model, change)
        # While the actions are still changing, their exact worth is of little use.
        aim = max(spread / 2, width * min(0.2, width / widths[-1]) ** 3)
        # A sweep in place would turn an even rise, which does no harm, into an uneven one.
        drift = 0.0 if ends else float(change.mean()) * gamma
        for _ in range(MOST_INNER_SWEEPS if len(widths) > 8 else 2):
            unevenness, rise = _follow(chosen.model, chosen.leaving, after, drift)
            if unevenness <= aim:
                break
            drift += rise / 2
        moved += width_of(after - values)
        values, after = after, values
        widths.append(width)


def _even_shift(chosen: Model, change: Floats) -> float:
    """What repeating the backup would add in the end, were the states mixed perfectly.

    Where nothing ends, an even shift changes no difference and is left to the error bound.
    """
    staying = action_values(chosen._replace(reward=0 * change[:, None]), np.ones(len(change)))[:, 0]
    going_on = staying > 0
    return float(change[going_on] @ staying[going_on] / max((1 - staying[going_on]).sum(), 1e-300))


@compiled
def _choose(
    model: Model, values: Floats, after: Floats, chosen: Choices, close: Ints, moved: float
) -> None:
    """One backup into `after`. Only where the choice was `close` are all the actions looked at."""
    n_actions, own = model.reward.shape[1], chosen.model
    for state in range(len(values) if len(close) < len(values) else 0):
        after[state] = backup(own, values, state, 0)
    for place in range(len(close)):
        state = unsigned(close[place])
        _prefetch_state(model, unsigned(close[min(place + AHEAD, len(close) - 1)]))
        best, second, choice = -np.inf, -np.inf, 0
        for action in range(n_actions):
            q = backup(model, values, state, action)
            choice = action if q > best else choice
            best, second = max(best, q), max(second, min(best, q))
        after[state] = best if best > -np.inf else 0.0
        chosen.safe_until[state] = moved + best - second
        if choice != chosen.action[state]:
            chosen.action[state], filled = choice, own.offsets[state]
            own.reward[state, 0] = model.reward[state, choice] if best > -np.inf else 0.0
            pair = unsigned(state * n_actions + choice)
            leaving = 1.0
            for outcome in range(model.offsets[pair], model.offsets[pair + 1]):
                leaving -= model.weight[outcome] * (model.next_state[outcome] == state)
                own.next_state[filled] = model.next_state[outcome]
                own.weight[filled] = model.weight[outcome]
                filled += np.uint64(1)
            chosen.leaving[state] = max(leaving, 0.1)  # any less would magnify the drift
            for spare in range(filled, own.offsets[state + 1]):
                own.weight[spare] = 0.0


@inlined
def _prefetch_state(model: Model, state: int) -> None:
    """The processor reads ahead by itself only when no state is skipped."""
    first = unsigned(model.offsets[unsigned(state * model.reward.shape[1])])
    prefetch(model.reward, state)
    for outcome in range(first, first + 24, 8):  # a line of the cache holds 8
        prefetch(model.weight, outcome)
        prefetch(model.next_state, outcome)


@compiled
def _follow(chosen: Model, leaving: Floats, values: Floats, drift: float) -> tuple[float, float]:
    """One sweep in place, less `drift`. Returns the spread of the changes, and their mean."""
    low, high, total = np.inf, -np.inf, 0.0
    for state in range(len(values)):
        change = backup(chosen, values, state, 0) - drift - values[state]
        values[state] += change / leaving[state]
        low, high, total = min(low, change), max(high, change), total + change
    return high - low, total / len(values)
