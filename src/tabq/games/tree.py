"""The positions and moves of a zero-sum game for two who take turns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError
from tabq.games.notation import Notation
from tabq.problems.labels import Respelled
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem


@dataclass(frozen=True, eq=False, repr=False)
class GameTree(Problem):
    """Its states are positions, and its actions moves. Every reward and value is the mover's."""

    rules: MDP  # as if one player made all the moves
    mover: Ints  # for each position, 0 or 1
    sides: tuple[str, str]  # what the two are called
    notation: Notation
    reading_for: int = 0  # the side whose position is meant, where a label does not say
    notes: tuple[str, ...] = ()

    gamma, is_game, time_limit = 1.0, True, None

    def __repr__(self) -> str:
        return f"<Game {self.name}>"

    @property
    def name(self) -> str:
        return self.rules.name

    @cached_property
    def states(self) -> Sequence[Hashable]:
        return Respelled(self.rules.states, partial(self.notation.positions, side=self.reading_for))

    @cached_property
    def actions(self) -> Sequence[Hashable]:
        return Respelled(self.rules.actions, self.notation.moves)

    @property
    def allowed(self) -> Bools:
        return self.rules.allowed

    @cached_property
    def fingerprint(self) -> tuple[str, str]:
        return self.rules.fingerprint, np.packbits(self.mover).tobytes().hex()

    @cached_property
    def stake(self) -> float:
        """The size of the largest reward."""
        return float(np.abs(self.rules.reward).max()) or 1.0

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The position and the move of each outcome."""
        pair = np.repeat(np.arange(self.allowed.size), np.diff(self.rules.offsets))
        return np.divmod(pair, self.rules.n_actions)

    def turns_of(self, side: int) -> Bools:
        return np.asarray(self.rules.reachable & (self.mover == side))

    def require_ending(self) -> None:
        """Refuse a game that the players could keep going for ever, whatever chance does."""
        from tabq.exact.loops import endless_pairs, moves_of  # SciPy is slow to import

        endless, _ = endless_pairs(moves_of(self.rules), self.allowed)
        for position, move in np.argwhere(endless)[-1:].tolist():
            raise TabqError(
                f"{self.name} may never end: from {self.states[position]!r}, the move "
                f"{self.actions[move]!r} leads to positions that the players can repeat for ever. "
                "Count the moves in the position, and call it a draw after so many."
            )
