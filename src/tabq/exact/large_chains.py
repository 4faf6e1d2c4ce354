"""The values of a chain that is too large for dense elimination."""

from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.sparse.linalg import LinearOperator, bicgstab, gmres, splu

from tabq.arrays import Bools, Floats, Ints
from tabq.exact.markov_chain import BALANCED, Chain
from tabq.exact.mixing import is_well_mixed
from tabq.problems.outcomes import reached_from

Matrix: TypeAlias = "sparse.csr_array[np.float64] | sparse.csc_array[np.float64]"

DENSE = 300  # states, up to which a dense solve is the quickest
MOST_STEPS = 1e10  # rounding adds up over an episode: past this, the sixth digit is in doubt


def large_chain_values(chain: Chain, gamma: float, vouch: bool) -> Floats:
    n = len(chain.reward)
    moves = matrix_of(chain)
    if gamma < 1:
        return solve_linear(gamma * moves, chain.reward)

    label, trapped = closed_classes(chain, moves)
    values = np.zeros(n)
    trip = _trip_rewards(moves, chain.reward, label, trapped)
    for loops, worth in ((trip < 0, -np.inf), (trip > 0, np.inf), (np.isnan(trip), np.nan)):
        with np.errstate(invalid="ignore"):
            values[leading_to(loops, moves)] += worth
    passing = np.flatnonzero((values == 0) & ~trapped)
    moves = moves[passing][:, passing]
    values[passing] = solve_linear(moves, chain.reward[passing])
    if vouch and chain.reward[passing].any():
        steps = solve_linear(moves, np.ones(len(passing)))
        if not (steps.min() > 0.5 and steps.max() < MOST_STEPS):
            values[passing] = np.nan
    return values


def closed_classes(chain: Chain, moves: Matrix) -> tuple[Ints, Bools]:
    """A label for each state's class, and whether that class has no way out."""
    n_classes, label = connected_components(moves, connection="strong")
    source, target = moves.nonzero()
    has_exit = np.zeros(n_classes, dtype=bool)
    has_exit[label[source[label[source] != label[target]]]] = True
    has_exit[label[chain.ending > 0]] = True
    return label, ~has_exit[label]


def matrix_of(chain: Chain) -> "sparse.csr_array[Any]":
    shape = (len(chain.reward),) * 2
    moves = sparse.csr_array((chain.probability, chain.target, chain.offsets), shape, copy=True)
    moves.sum_duplicates()
    moves.eliminate_zeros()
    return moves


def leading_to(states: Bools, moves: Matrix) -> Bools:
    if states.all() or not states.any():
        return states
    backward = moves.T.tocsr()
    edges = (backward.indptr.astype(np.int64), backward.indices.astype(np.int32, copy=False))
    return reached_from(states, *edges, np.ones(backward.nnz, dtype=bool))


def _trip_rewards(moves: Matrix, reward: Floats, label: Ints, trapped: Bools) -> Floats:
    """For each trapped state, a number with the sign of one trip's reward; NaN if it cancels."""
    gains, losses = (np.bincount(label, (sign * reward > 0) & trapped) > 0 for sign in (1, -1))
    trip = gains * 1.0 - losses
    mixed = np.flatnonzero((gains & losses)[label])
    if len(mixed):
        classes, homes = np.unique(label[mixed], return_index=True)
        away_from_home = np.ones(len(mixed))
        away_from_home[homes] = 0
        until_home = moves[mixed][:, mixed] @ sparse.diags_array(away_from_home)
        net, turnover = (
            solve_linear(until_home, r[mixed])[homes] for r in (reward, np.abs(reward))
        )
        trip[classes] = np.where(np.abs(net) <= BALANCED * turnover, np.nan, net)
    return np.asarray(trip[label])


def solve_linear(moves: Matrix, reward: Floats, tolerance: float = 0.0) -> Floats:
    """values = reward + moves @ values, to rounding or to a relative `tolerance`.

    Iteration is quick on a well-mixed chain, whose factors would not fit in memory. Factoring is
    quick on a chain laid out in space, where iteration crawls. With a tolerance, iteration is
    tried on any chain.
    """
    n = len(reward)
    if not reward.any():
        return np.zeros(n)
    try:
        if n <= DENSE:
            return np.asarray(np.linalg.solve(np.eye(n) - moves.toarray(), reward), dtype=float)
        if not (tolerance or is_well_mixed(moves.indptr, moves.indices)):
            return np.asarray(_factors(moves).solve(reward))
        graph = moves.copy()
        graph.sum_duplicates()  # SciPy's search never ends if an entry is repeated
        n_classes, place = connected_components(graph, connection="strong")
        if n_classes == n:  # no way back, as where states count the days: this order is triangular
            order = np.argsort(place)
            factors = _factors(moves[order][:, order], "NATURAL", 0)
            return np.asarray(factors.solve(reward[order])[place])
        values = _iterate(moves, reward, tolerance)
        if values is None:
            values = _iterate(moves, reward, tolerance, _sweep_along_flow(moves))
        return np.asarray(_factors(moves).solve(reward) if values is None else values)
    except (RuntimeError, np.linalg.LinAlgError):  # rounding has lost an unlikely way out
        return np.full(n, np.nan)


def _factors(moves: Any, *options: Any) -> Any:
    return splu((sparse.eye_array(moves.shape[0], format="csr") - moves).tocsc(), *options)


def _sweep_along_flow(moves: Matrix) -> Any:
    """A Gauss-Seidel sweep. It carries news round a long cycle, such as the hours of a week,
    where plain iteration takes one step at a time."""
    steps = shortest_path(abs(moves), indices=moves.shape[0] - 1, unweighted=True)
    order = np.argsort(steps, kind="stable")
    factors, place = _factors(sparse.triu(moves[order][:, order], 1), "NATURAL"), np.argsort(order)
    return LinearOperator(moves.shape, lambda side: factors.solve(side[order])[place], dtype=float)


def _iterate(moves: Matrix, reward: Floats, tolerance: float, sweep: Any = None) -> Floats | None:
    """Refine until only rounding is left. None if progress stalls before that."""
    system = LinearOperator(moves.shape, lambda own: own - moves @ own, dtype=float)
    scale, values, earlier = np.abs(reward).max(), np.zeros(len(reward)), np.inf
    while True:
        residual = reward / scale - system @ values
        size, rounding = np.abs(residual).max(), (tolerance or 1e-15) * max(1, np.abs(values).max())
        is_slow = not size < earlier / 4
        if size <= (100 if is_slow else 2) * rounding:
            return np.asarray(values * scale)
        if is_slow:
            return None
        with np.errstate(all="ignore"):
            change, status = bicgstab(
                system, residual / size, rtol=tolerance or 1e-9, maxiter=150, M=sweep
            )
            if status < 0:  # it broke down, which GMRES cannot
                change, _ = gmres(
                    system, residual / size, rtol=1e-9, restart=50, maxiter=2, M=sweep
                )
        values, earlier = values + size * change, size
