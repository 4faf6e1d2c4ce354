"""Approaching V* on a large, well-mixed problem. The caller proves a bound on the result."""

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled, unsigned
from tabq.exact.bellman import Model, action_values, backup
from tabq.problems.mdp import MDP

MOST_INNER_SWEEPS = 24


def is_well_mixed(offsets: Ints, targets: Ints) -> bool:
    """Whether a few steps lead to very many states, as they do not on a map or a chain.

    State i leads to `targets[offsets[i]:offsets[i + 1]]`.
    """
    reached = frontier = {(len(offsets) - 1) // 3, 2 * (len(offsets) - 1) // 3}
    for steps in range(1, 17):
        ahead = (targets[offsets[state] : offsets[state + 1]] for state in frontier)
        frontier = set().union(*(states.tolist() for states in ahead)) - reached
        reached = reached | frontier
        if len(reached) > max(300, 2 * (2 * steps + 1) ** 2):  # more than two squares of a map
            return True
    return False


def modified_policy_iteration(mdp: MDP, model: Model, spread: float) -> Floats | None:
    """Values that one backup changes evenly, to within `spread`; None if that is slow to come.

    Each round picks the best actions, then sweeps with those alone, which costs much less.
    """
    n, ends = mdp.n_states, bool(mdp.terminated.any())
    values, after = np.zeros(n), np.zeros(n)
    room = min(n * int(np.diff(mdp.offsets).max()), len(model.weight))
    chosen = Model(
        np.zeros(n + 1, np.uint64), np.empty(room, np.uint32), np.empty(room), np.zeros((n, 1))
    )
    widths = [np.inf] * 4
    while True:
        _choose(model, values, after, chosen)
        change = after - values
        width = max(change.max(), 0) - min(change.min(), 0) if ends else np.ptp(change)
        if width <= spread:
            return values
        if not width < widths[-4] / 4:
            return None
        if ends:
            after += _even_shift(chosen, change)
        values, after = after, values
        # While the actions are still changing, their exact worth is of little use.
        aim = max(spread / 2, width * min(0.2, width / widths[-1]) ** 3)
        for _ in range(MOST_INNER_SWEEPS if len(widths) > 5 else 2):
            is_settled = _follow(chosen, values, after) <= aim
            values, after = after, values
            if is_settled:
                break
        widths.append(width)


def _even_shift(chosen: Model, change: Floats) -> float:
    """What repeating the backup would add in the end, were the states mixed perfectly.

    Where nothing ends, an even shift changes no difference and is left to the error bound.
    """
    staying = action_values(chosen._replace(reward=0 * change[:, None]), np.ones(len(change)))[:, 0]
    going_on = staying > 0
    return float(change[going_on] @ staying[going_on] / max((1 - staying[going_on]).sum(), 1e-300))


@compiled
def _choose(model: Model, values: Floats, after: Floats, chosen: Model) -> None:
    """One backup into `after`, with each state's best action copied into `chosen`."""
    filled = 0
    for state in range(len(values)):
        best, choice = -np.inf, 0
        for action in range(model.reward.shape[1]):
            q = backup(model, values, state, action)
            choice = action if q > best else choice
            best = max(best, q)
        pair = unsigned(state * model.reward.shape[1] + choice)
        for outcome in range(model.offsets[pair], model.offsets[pair + 1]):
            chosen.next_state[unsigned(filled)] = model.next_state[outcome]
            chosen.weight[unsigned(filled)] = model.weight[outcome]
            filled += 1
        chosen.offsets[state + 1] = filled
        chosen.reward[state, 0] = model.reward[state, choice] if best > -np.inf else 0.0
        after[state] = best if best > -np.inf else 0.0


@compiled
def _follow(chosen: Model, values: Floats, after: Floats) -> float:
    """One backup into `after`. Returns how unevenly it changed the values."""
    low, high = np.inf, -np.inf
    for state in range(len(values)):
        after[state] = backup(chosen, values, state, 0)
        low, high = min(low, after[state] - values[state]), max(high, after[state] - values[state])
    return high - low
