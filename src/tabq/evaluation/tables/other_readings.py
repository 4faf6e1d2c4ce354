"""Whether a table that grades badly would grade well if it were meant in another way."""

from collections.abc import Iterator
from itertools import permutations

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.tables.given import greedy_or_first
from tabq.exact.grading import Grader
from tabq.problems.labels import listed

BADLY = 0.05  # a relative regret above this
WELL = 0.2  # one below this, and below this share of the table's own
LIKE = 0.4  # the least correlation with how the optimum ranks the actions
STATES_COMPARED = 5000
ORDERS_TRIED = 4  # for each layout, the orders of actions that agree most with the optimum


def better_reading(grader: Grader, table: Floats, value: float) -> str | None:
    """`table` is as it was given, with -inf for no entry, and `value` is what it earns."""
    mdp, own = grader.mdp, grader.relative_regret(value)
    if own <= BADLY or (np.isnan(own) and np.isfinite(value)):
        return None
    found, least = [], max(LIKE, _likeness(grader, table) + 0.05)
    for ways, q in _readings(grader, table):
        q = np.where(mdp.allowed, q, -np.inf)
        # By chance, some reading of a half-learned table may act well. Its numbers give it away.
        if (likeness := _likeness(grader, q)) < least:
            continue
        earned = grader.value(greedy_or_first(q, mdp.allowed))
        if grader.relative_regret(earned) <= WELL * np.fmin(own, 1):
            # With two actions, negating and swapping give one policy. The values tell which it is.
            known = mdp.reachable[:, None] & np.isfinite(q) & np.isfinite(grader.best.q)
            error = np.abs(q[known] - grader.best.q[known]).sum()
            found.append((-round(likeness, 6), error, len(ways), ways, earned))
    if not found:
        return None
    *_, ways, earned = min(found)
    sign, verb = (-1, "cost") if mdp.costs else (1, "earn")
    return (
        f"The table would grade well {', and '.join(ways)}: it would {verb} {sign * earned:.4g}, "
        f"where the best is {sign * grader.best.value:.4g}. Check how it was written."
    )


def _likeness(grader: Grader, q: Floats) -> float:
    """How a table's preferences among the actions correlate with the optimum's."""
    states = np.flatnonzero(grader.mdp.reachable)
    states = states[:: len(states) // STATES_COMPARED + 1]
    q, best = q[states], grader.best.q[states]
    known = np.isfinite(q) & np.isfinite(best)
    own, right = (_preferences(table, known) for table in (q, best))
    return float((own * right).sum() / (np.linalg.norm(own) * np.linalg.norm(right) or 1))


def _preferences(q: Floats, known: Bools) -> Floats:
    """Each action's rank in its state, around 0, so that no huge penalty outweighs the rest."""
    from scipy.stats import rankdata

    ranks = rankdata(np.where(known, q, np.inf), axis=1)
    return np.asarray(known * (ranks - (known.sum(axis=1, keepdims=True) + 1) / 2))


def _readings(grader: Grader, table: Floats) -> Iterator[tuple[list[str], Floats]]:
    mdp = grader.mdp
    names = mdp.grid.moves if mdp.grid else mdp.actions
    for layout, laid_out in _layouts(grader, table):
        negated = np.where(np.isfinite(laid_out), -laid_out, -np.inf)
        for ways, q in ((layout, laid_out), ([*layout, "negated (as costs)"], negated)):
            if ways:
                yield ways, q
            for order in _orders(grader, q) if len(ways) < 2 else ():
                meant = listed([names[action] for action in order], 12)
                yield [*ways, f"with its actions in the order {meant}"], q[:, np.argsort(order)]


def _layouts(grader: Grader, table: Floats) -> Iterator[tuple[list[str], Floats]]:
    yield [], table
    if len(table) == table.shape[1]:
        yield ["transposed"], table.T
    if (grid := grader.mdp.grid) and min(grid.height, grid.width) > 1:
        by_columns = table.reshape(grid.width, grid.height, -1).swapaxes(0, 1)
        yield ["transposed, with (column, row) for (row, column)"], by_columns.reshape(table.shape)
        upside_down = table.reshape(grid.height, grid.width, -1)[::-1]
        yield ["with its rows counted from the bottom"], upside_down.reshape(table.shape)


def _orders(grader: Grader, q: Floats) -> list[Ints]:
    """The action that each column may stand for."""
    from scipy.optimize import linear_sum_assignment

    count = q.shape[1]
    is_chosen = q == q.max(axis=1, keepdims=True)
    decided = grader.mdp.reachable & (is_chosen.sum(axis=1) == 1)
    agreement = is_chosen[decided].T.astype(float) @ grader.optimal_actions()[decided]
    if count > 6:
        return [linear_sum_assignment(agreement, maximize=True)[1]]
    orders = np.array(list(permutations(range(count))))[1:]  # the first is the table's own
    scores = agreement[np.arange(count), orders].sum(axis=1)
    return list(orders[np.argsort(-scores, kind="stable")[:ORDERS_TRIED]])
