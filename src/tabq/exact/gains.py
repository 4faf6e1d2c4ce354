"""A chain's long-run reward a step, called its gain, and each state's bias: what starting there
adds in all. The chain may be periodic, and have several closed classes. Ending earns 0 a step."""

import numpy as np
from scipy import sparse

from tabq.arrays import Floats, Ints
from tabq.exact.chains import chain_values
from tabq.exact.large_chains import closed_classes, matrix_of, solve_linear
from tabq.exact.markov_chain import Chain


def anchored(moves: sparse.csr_array, label: Ints) -> tuple[sparse.csr_array, Ints]:
    """In each closed class, gain + bias = reward + moves @ bias. The bias of one state, its home,
    is set to 0, and the class's gain takes its place among the unknowns. Returns the matrix that
    then stands for `moves`, and each state's home."""
    _, homes, own = np.unique(label, return_index=True, return_inverse=True)
    places, home = np.arange(len(label)), homes[own]
    if not len(places):
        return moves, home
    away = (places != home) * 1.0
    gain = sparse.csr_array((np.ones(len(places)), (places, home)), moves.shape)
    return moves @ sparse.diags_array(away) + (sparse.diags_array(1 - away) - gain), home


class LongRun:
    def __init__(self, chain: Chain) -> None:
        moves = matrix_of(chain)
        label, closed = closed_classes(chain, moves)
        self._closed = np.flatnonzero(closed)
        self._moves, self._home = anchored(moves[self._closed][:, self._closed], label[closed])
        self._away = self._home != np.arange(len(self._home))
        self.is_unichain = (~self._away).sum() == 1 and not chain.ending.any()
        self._until_closed = chain._replace(
            probability=np.where(np.repeat(closed, np.diff(chain.offsets)), 0, chain.probability),
            ending=np.where(closed, 1.0, chain.ending),
        )

    def gains(self, reward: Floats) -> Floats:
        return self._gains(solve_linear(self._moves, reward[self._closed]))

    def gains_and_biases(self, reward: Floats) -> tuple[Floats, Floats]:
        """The biases in each class are those that are 0 at its home."""
        unknowns = solve_linear(self._moves, reward[self._closed])
        gains = self._gains(unknowns)
        return gains, self._on_the_way(reward - gains, unknowns * self._away)

    def _gains(self, unknowns: Floats) -> Floats:
        nothing = np.zeros(len(self._until_closed.reward))
        if self.is_unichain:
            return np.asarray(nothing + unknowns[self._home[0]])
        return self._on_the_way(nothing, unknowns[self._home])

    def _on_the_way(self, reward: Floats, on_arrival: Floats) -> Floats:
        """The total of `reward` until a closed class is reached, and what is paid there."""
        reward[self._closed] = on_arrival
        if len(self._closed) == len(reward):
            return reward
        return chain_values(self._until_closed._replace(reward=reward), 1.0, vouch=False)
