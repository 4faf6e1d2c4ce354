"""How often a policy takes each action in each state."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tabq.arrays import Choices, Floats, Ints
from tabq.exact.evaluation import as_chances, walk
from tabq.exact.gains import anchored
from tabq.exact.large_chains import Matrix, closed_classes, matrix_of, solve_linear
from tabq.exact.mixing import is_well_mixed
from tabq.problems.mdp import MDP

TINY = 1e-100  # in place of visits that are lost in rounding


def occupancy(mdp: MDP, gamma: float, policy: Choices) -> Floats:
    """Shape (2, states, actions): the share of steps in the long run, and the discounted number
    of visits until then. Steps must have no durations."""
    chances, visits = as_chances(policy, mdp.n_actions), np.zeros((2, mdp.n_states))
    if mdp.horizon:
        visits[1] = _step_by_step(mdp.base, gamma, chances)
        return visits[:, :, None] * chances
    states, chain, start = walk(mdp, policy)
    moves = gamma * matrix_of(chain)
    label, closed = closed_classes(chain, moves)
    closed &= gamma == 1
    passing = sparse.diags_array(1.0 - closed) @ moves
    arrivals = np.maximum(_visits(passing, start), TINY)
    visits[1, states[~closed]] = arrivals[~closed]
    if closed.any():
        inner = moves[closed][:, closed]
        visits[0, states[closed]] = _balance(inner, label[closed], arrivals[closed])
    return visits[:, :, None] * chances


def _balance(moves: sparse.csr_array, label: Ints, arrivals: Floats) -> Floats:
    """In each closed class, one equation of balance gives way to the class's share of the steps."""
    system, home = anchored(moves, label)
    shares = np.bincount(home, arrivals, len(home)).astype(float)
    return np.maximum(_visits(system.tocsr(), shares), TINY)


def _visits(moves: Matrix, sources: Floats) -> Floats:
    """visits = sources + visits @ moves. A state that many lead to would fill the factors of the
    transposed matrix, so it is the matrix itself that is factored."""
    if is_well_mixed(moves.indptr, moves.indices):
        return solve_linear(moves.T.tocsr(), sources, 1e-13)
    factors: Any = splu((sparse.eye_array(len(sources)) - moves).tocsc())
    return np.asarray(factors.solve(sources, "T"))


def _step_by_step(mdp: MDP, gamma: float, chances: Floats) -> Floats:
    going_on = (gamma * mdp.probability * ~mdp.terminated, mdp.next_state, mdp.offsets)
    moves = sparse.csr_array(going_on, (mdp.allowed.size, mdp.n_states)).T
    visits = [mdp.start]
    for now in chances.reshape(-1, *mdp.allowed.shape)[:-1]:
        visits.append(moves @ (visits[-1][:, None] * now).ravel())
    return np.concatenate(visits)
