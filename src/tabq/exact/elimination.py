"""A chain's values by dense elimination, on one strongly connected component at a time.

Most of a policy's states lie on no loop, and so cost only their own edges.
"""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.compiling import compiled_later, inlined
from tabq.exact.markov_chain import BALANCED, Chain


class Components(NamedTuple):
    """The states in an `order` where each component follows all that it leads to."""

    order: Ints
    place: Ints  # each state's, in that order
    first: Ints  # for each state, the place where its component begins
    largest: int


def components_of(chain: Chain) -> Components:
    found, scratch = (np.zeros((3, len(chain.reward)), np.int64) for _ in range(2))
    order, place, first = found
    return Components(order, place, first, int(_find_components(chain, *found, *scratch)))


def eliminated(chain: Chain, gamma: float, parts: Components | None = None) -> Floats:
    """Each state's expected discounted return. Memory goes with the largest component, squared."""
    order, place, first, largest = parts or components_of(chain)
    values, leaving, turnover = np.empty((3, len(order)))
    moves = np.empty((largest, largest))
    _eliminate(chain, gamma, first, order, place, moves, leaving, values, turnover)
    return values[place]


@compiled_later
def _find_components(
    chain: Chain, order: Ints, place: Ints, first: Ints, low: Ints, path: Ints, edge: Ints
) -> int:
    """Tarjan's search (1972), without recursion. Returns the size of the largest.

    On the way `order` holds the states that await a component, and `place` their height in it.
    """
    n, placed, waiting, largest = len(first), 0, 0, 0
    for root in range(n):
        depth = -1 if low[root] else 0
        path[0] = root
        while depth >= 0:
            state = path[depth]
            if low[state] == 0:
                order[waiting], edge[state] = state, chain.offsets[state]
                place[state] = low[state] = waiting = waiting + 1
            next_edge, end, lowest = edge[state], chain.offsets[state + 1], low[state]
            while next_edge < end and low[chain.target[next_edge]]:
                lowest = min(lowest, low[chain.target[next_edge]])
                next_edge += 1
            edge[state], low[state] = next_edge, lowest
            if next_edge < end:
                depth += 1
                path[depth] = chain.target[next_edge]
                continue
            depth -= 1
            if lowest == place[state]:
                size = waiting - lowest + 1
                for height in range(lowest - 1, waiting):
                    first[order[height]], low[order[height]] = placed, n + 1
                placed, waiting = placed + size, lowest - 1
                largest = max(largest, size)
    # Within a component the states keep their own order, in which a map's matrix is banded.
    for at in range(n):
        edge[at] = at
    for state in range(n):
        place[state] = at = edge[first[state]]
        order[at], edge[first[state]] = state, at + 1
    return largest


@compiled_later
def _eliminate(
    chain: Chain,
    gamma: float,
    first: Ints,
    order: Ints,
    place: Ints,
    moves: Floats,
    leaving: Floats,
    values: Floats,
    turnover: Floats,
) -> None:
    """`values` are by place. A move out of a component pays the value of where it leads."""
    begin = 0
    while begin < len(order):
        end = begin + 1
        while end < len(order) and first[order[end]] == begin:
            end += 1
        for at in range(begin, end):
            state, row = order[at], moves[at - begin]
            for other in range(end - begin):
                row[other] = 0
            value, away = chain.reward[state], 1 - gamma + gamma * chain.ending[state]
            for edge in range(chain.offsets[state], chain.offsets[state + 1]):
                arrival, chance = place[chain.target[edge]], gamma * chain.probability[edge]
                if arrival >= begin:
                    row[arrival - begin] += chance
                elif chance > 0:
                    value, away = value + chance * values[arrival], away + chance
            values[at], leaving[at], turnover[at] = value, away, abs(value)
        _fold(moves, leaving[begin:end], values[begin:end], turnover[begin:end])
        begin = end


@inlined
def _fold(moves: Floats, leaving: Floats, values: Floats, turnover: Floats) -> None:
    """Gaussian elimination with no subtraction (Grassmann, Taksar and Heyman, 1985).

    The last state is folded into those that lead to it, and so on down. One that then leads only
    to itself is on a loop with no way out, and its reward is that of one trip round.
    """
    n = len(values)
    for last in range(n - 1, -1, -1):
        away, first = leaving[last], last
        for other in range(last - 1, -1, -1):
            if moves[last, other] > 0:
                away += moves[last, other]
                first = other
        if away == 0:
            away = leaving[last] = 1.0
            if turnover[last] > 0:
                cancels = abs(values[last]) <= BALANCED * turnover[last]
                values[last] = np.nan if cancels else values[last] * np.inf
        moves[last, last] = away
        for state in range(last):
            if moves[state, last] > 0:
                share = moves[state, last] / away
                values[state] += share * values[last]
                turnover[state] += share * turnover[last]
                leaving[state] += share * leaving[last]
                into, source = moves[state, first:last], moves[last, first:last]
                for other in range(len(into)):
                    into[other] += share * source[other]
    for state in range(n):
        for other in range(state):
            if moves[state, other] > 0:
                values[state] += moves[state, other] * values[other]
        values[state] /= moves[state, state]
