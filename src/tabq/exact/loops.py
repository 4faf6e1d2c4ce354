"""Where an episode can go on for ever, and where it can surely be brought to an end."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from tabq.arrays import Bools, Ints
from tabq.compiling import compiled
from tabq.problems.mdp import MDP


class Moves(NamedTuple):
    """The outcomes that do not end the episode, sorted by the state that they lead to."""

    pair: Ints
    source: Ints
    target: Ints
    offsets: Ints  # where each target's outcomes begin
    may_end: Bools  # (states, actions)
    # The pairs that never leave their state. They are set aside in a search for dead ends, where
    # each would hold it up for a round.
    stays: Bools


def moves_of(mdp: MDP) -> Moves:
    pair = np.repeat(np.arange(mdp.allowed.size), np.diff(mdp.offsets))[~mdp.terminated]
    target = mdp.next_state[~mdp.terminated]
    order = np.argsort(target, kind="stable")
    pair, target = pair[order], target[order]
    offsets = np.searchsorted(target, np.arange(mdp.n_states + 1))
    source, may_end = pair // mdp.n_actions, mdp.any_by_pair(mdp.terminated)
    stays = mdp.allowed & ~may_end
    stays.ravel()[pair[source != target]] = False
    return Moves(pair, source, target, offsets, may_end, stays)


def endless_pairs(moves: Moves, usable: Bools) -> tuple[Bools, Ints]:
    """The usable pairs that some policy repeats for ever, and a label for each state's loop.

    The loops are the maximal end components (de Alfaro, 1997).
    """
    staying, usable = usable & moves.stays, usable & ~moves.may_end & ~moves.stays
    while True:
        _avoid_dead_ends(moves, usable, np.zeros(len(usable), dtype=bool))
        _, label = connected_components(_graph(moves, usable), connection="strong")
        leaves = moves.pair[label[moves.source] != label[moves.target]]
        if not usable.ravel()[leaves].any():
            return usable | staying, label
        usable.ravel()[leaves] = False


def surely_ending(mdp: MDP, moves: Moves, havens: Bools) -> tuple[Bools, Ints]:
    """The pairs after which an ending or a haven is still certain, and a policy that gets there.

    The policy is -1 in a haven, and where no such pair exists.
    """
    usable = mdp.allowed & ~moves.stays
    while True:
        last_states = np.flatnonzero(havens | (usable & moves.may_end).any(axis=1))
        distance = np.full(mdp.n_states, np.inf)
        if len(last_states):
            backward = _graph(moves, usable).T
            distance = dijkstra(backward, indices=last_states, min_only=True, unweighted=True)
        # A state with nothing usable may still be led to, until the dead ends are struck out.
        if not usable.ravel()[moves.pair[np.isinf(distance)[moves.target]]].any():
            break
        usable[np.isinf(distance)] = False
        _avoid_dead_ends(moves, usable, havens)
    usable |= moves.stays & np.isfinite(distance)[:, None]

    progresses = moves.may_end.copy()
    progresses.ravel()[moves.pair[distance[moves.target] < distance[moves.source]]] = True
    # Any action that may get closer would end in time, but the nearest on average ends soonest.
    ahead = mdp.sum_by_pair(
        np.where(mdp.terminated, -1, distance[mdp.next_state]) * mdp.probability
    )
    policy = np.where(usable & progresses, ahead, np.inf).argmin(axis=1)
    return usable, np.where(havens | np.isinf(distance), -1, policy)


def _graph(moves: Moves, usable: Bools) -> sparse.csr_array:
    edges = usable.ravel()[moves.pair]
    ends = (moves.source[edges].astype(np.int32), moves.target[edges])
    return sparse.csr_array((np.ones(edges.sum()), ends), shape=(len(usable),) * 2)


def _avoid_dead_ends(moves: Moves, usable: Bools, havens: Bools) -> None:
    """Strike out each pair that may lead to a state with no usable pair, and so on."""
    choices = usable.sum(axis=1) + havens
    dead = np.flatnonzero(choices == 0)
    stack = np.resize(dead, len(usable))
    _strike_out(moves, usable.ravel(), choices, stack, len(dead))


@compiled
def _strike_out(moves: Moves, usable: Bools, choices: Ints, stack: Ints, waiting: int) -> None:
    while waiting:
        waiting -= 1
        dead = stack[waiting]
        for move in range(moves.offsets[dead], moves.offsets[dead + 1]):
            if usable[moves.pair[move]]:
                usable[moves.pair[move]] = False
                choices[moves.source[move]] -= 1
                if choices[moves.source[move]] == 0:
                    stack[waiting] = moves.source[move]
                    waiting += 1
