"""Approaching V* on a large, well-mixed problem. The caller proves a bound on the result."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled, inlined
from tabq.exact.bellman import ROUNDING, Model, action_values, backup, largest, unpaid, weight
from tabq.instructions import AHEAD, prefetch, unsigned
from tabq.problems.mdp import MDP
from tabq.progress import tell_progress

MOST_INNER_SWEEPS = 24
WIDEST_BAND = 250  # new states a step, up to which a chain with long jumps is quicker to factor


def mixes_well(mdp: MDP) -> bool:
    return is_well_mixed(mdp.offsets[:: mdp.n_actions], mdp.next_state)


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
        is_wide = len(frontier) > WIDEST_BAND or total > len(reached) / 2
        if is_wide and total > max(300, 2 * (2 * steps + 1) ** 2):  # more than two squares of a map
            return True
    return False


class Chosen(NamedTuple):
    """Each state's best action so far, laid out so that sweeping with them alone is quick."""

    model: Model  # with one action for each state
    action: Ints
    leaving: Floats  # 1 less the weight on staying put, which a sweep solves in closed form
    safe_until: Floats  # no other can overtake it until the values have moved this much in all


def modified_policy_iteration(
    model: Model, ends: bool, spread: float = 0.0
) -> tuple[Floats, Floats] | None:
    """Values, and a backup's change in them, which is even to within `spread` or else to rounding.
    None if that is slow to come, or never does, as where the gain depends on the start.

    Each round picks the best actions, then sweeps with those alone, which costs much less.
    """
    n, is_choosing = len(model.reward), model.reward.shape[1] > 1
    longest = reduce(np.maximum, np.diff(model.offsets).reshape(n, -1).T)
    offsets = np.zeros(n + 1, np.uint64)
    longest.cumsum(out=offsets[1:])
    room = (np.zeros(offsets[-1], np.uint32), np.empty(offsets[-1]), np.zeros((n, 1)))
    chosen = Chosen(Model(offsets, *room), np.full(n, -1), np.ones(n), np.full(n, -np.inf))
    rounding = 2 * (float(longest.max()) + 2) * ROUNDING

    def width_of(change: Floats) -> float:
        low, high = float(change.min()), float(change.max())
        return max(high, 0) - min(low, 0) if ends else high - low

    values, after, moved = reduce(np.maximum, model.reward.T).copy(), np.zeros(n), 0.0
    values[values == -np.inf] = 0
    patience = 20 if is_choosing else 6  # rounds; early policies may wander
    widths, is_plain = [np.inf] * patience, True
    while True:
        _choose(model, values, after, chosen, np.flatnonzero(chosen.safe_until <= moved), moved)
        change = after - values
        goal = spread or rounding * (largest(values) + largest(chosen.model.reward))
        if (width := width_of(change)) <= goal:
            return values, change
        if not width < widths[-patience] / 8:
            return None
        if is_choosing:  # the bar counts digits, of which a float has 16
            tell_progress(max(16 - round(np.log10(width / goal)), 0), 16, f"error {width:.0e}")
        if ends:
            after += _even_shift(chosen.model, change)
        # While the actions are still changing, their exact worth is of little use.
        share = min(0.2, width / widths[-1]) ** 3 if len(widths) > patience + 2 else 0.5
        aim = max(goal / 2, width * share)
        drift = 0.0 if ends else float(change.mean()) * model.gamma
        if not (is_plain := is_plain and _relax(chosen, after, drift, aim)):
            _relax_steadily(chosen, after, drift, aim, ends)
        moved += width_of(after - values)
        values, after = after, values
        widths.append(width)


def _relax(chosen: Chosen, values: Floats, drift: float, aim: float) -> bool:
    """Sweep in place until the changes are even to within `aim`. False if sweeps gain little.

    Such a sweep would turn an even rise, which does no harm, into an uneven one, so `drift`
    follows the rise and takes it out. That is quick where the order of the states means nothing.
    """
    spreads = [np.inf] * 3
    for _ in range(MOST_INNER_SWEEPS):
        unevenness, rise, _ = _follow(chosen, values, None, drift, 0.0, False)
        if not aim < unevenness < 0.6 * spreads[-3]:
            return unevenness <= aim
        drift += rise / 2
        spreads.append(unevenness)
    return True


def _relax_steadily(chosen: Chosen, values: Floats, drift: float, aim: float, ends: bool) -> None:
    """Where states come in long runs, following the rise overshoots. So `drift` stays as it is,
    and the sweeps count how often they take it out. What it lacks is taken out at the end."""
    steps, lack, backward, is_slow, before = np.zeros(len(values)), 0.0, False, False, np.inf
    for _ in range(MOST_INNER_SWEEPS):
        unevenness, rise, time = _follow(chosen, values, steps, drift, lack, backward)
        lack = rise / time if time > 0.01 and not ends else lack
        if unevenness <= aim:
            break
        # Turning round breaks up a cycle, such as the days of a week.
        is_slow, before = is_slow or unevenness > 0.7 * before, unevenness
        backward = is_slow and not backward
    values -= lack * steps


def _even_shift(chosen: Model, change: Floats) -> float:
    """What repeating the backup would add in the end, were the states mixed perfectly.

    Where nothing ends, an even shift changes no difference and is left to the error bound.
    """
    staying = action_values(unpaid(chosen), np.ones(len(change)))[:, 0]
    going_on = staying > 0
    return float(change[going_on] @ staying[going_on] / max((1 - staying[going_on]).sum(), 1e-300))


@compiled
def _choose(
    model: Model, values: Floats, after: Floats, chosen: Chosen, close: Ints, moved: float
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
                target, chance = model.next_state[outcome], weight(model, outcome)
                own.next_state[filled], own.probability[filled] = target, chance
                leaving -= chance * (target == state)
                filled += np.uint64(1)
            chosen.leaving[state] = max(leaving, 0.1)  # any less would magnify the drift
            for spare in range(filled, own.offsets[state + 1]):
                own.probability[spare] = 0.0


@inlined
def _prefetch_state(model: Model, state: int) -> None:
    """The processor reads ahead by itself only when no state is skipped."""
    first = unsigned(model.offsets[unsigned(state * model.reward.shape[1])])
    prefetch(model.reward, state)
    for outcome in range(first, first + 24, 8):  # a line of the cache holds 8
        prefetch(model.probability, outcome)
        prefetch(model.next_state, outcome)


@compiled
def _follow(
    chosen: Chosen, values: Floats, steps: Floats | None, drift: float, lack: float, backward: bool
) -> tuple[float, float, float]:
    """One sweep in place of the `values`, less `drift`, and of the `steps` that they add up.
    Returns the spread of the changes, less `lack` for each step, and the mean change in each."""
    own, n = chosen.model, len(values)
    low, high, rise, time = np.inf, -np.inf, 0.0, 0.0
    for index in range(n):
        state = unsigned(n - 1 - index if backward else index)
        earned, taken = own.reward[state, 0] - drift - values[state], 1.0
        for outcome in range(own.offsets[state], own.offsets[state + 1]):
            earned += own.probability[outcome] * values[own.next_state[outcome]]
            if steps is not None:
                taken += own.probability[outcome] * steps[own.next_state[outcome]]
        values[state] += earned / chosen.leaving[state]
        if steps is not None:
            taken -= steps[state]
            steps[state] += taken / chosen.leaving[state]
        low, high = min(low, earned - lack * taken), max(high, earned - lack * taken)
        rise, time = rise + earned, time + taken
    return high - low, rise / n, time / n
