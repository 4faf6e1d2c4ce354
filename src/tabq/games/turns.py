"""A zero-sum game for two who take turns."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError, one_of, whole_number
from tabq.games.minimax import minimax, require_ending
from tabq.games.notation import NOTATIONS, Notation
from tabq.games.sides import sides_policy
from tabq.problems.labels import LabelIndex, Respelled
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.problems.problem import Problem

WAIT = "wait"  # the one action at the start, if something may be won before the player's first move
NEGLIGIBLE = 1e-15  # a chance that the opponent's turn is still going on


@dataclass(frozen=True, eq=False, repr=False)
class TurnGame(Problem):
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
    def fingerprint(self) -> Any:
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

    def shaped(self, options: dict[str, Any]) -> Problem:
        if "opponent" not in options:
            return self
        side = whole_number("side", options.pop("side", 1), 1, 2) - 1
        opponent = options.pop("opponent")
        is_word = isinstance(opponent, str) and "." not in opponent
        if not is_word or LabelIndex(self.actions).find(opponent) is not None:
            policy = sides_policy(self, opponent)
            if not policy.covers[1 - side]:
                raise TabqError(f"The opponent's table has no moves for {self.sides[1 - side]}.")
            return self._against(policy.chances, side, "a trained opponent")
        opponent = one_of("opponent", opponent, ("random", "perfect"))
        moves = self.allowed if opponent == "random" else minimax(self, self.gamma).best_moves
        return self._against(moves, side, f"{opponent} play")

    def _against(self, moves: Bools | Floats, side: int, title: str) -> MDP:
        """The opponent takes its `moves` by their weights, as part of the player's own step."""
        rules, (position, move) = self.rules, self.pairs
        chances = moves / np.maximum(moves.sum(axis=1, keepdims=True), 1e-300)
        weight = rules.probability * np.where(
            self.mover[position] == side, 1, chances[position, move]
        )
        columns = (move, weight, rules.next_state, rules.reward, rules.terminated)
        every = list(zip(*(column.tolist() for column in columns), strict=True))
        firsts, mover = rules.offsets[:: rules.n_actions].tolist(), self.mover.tolist()

        @cache
        def replies(first: int, is_over: bool) -> dict[tuple[int, float, bool], float]:
            """Where the player next moves, what it is paid meanwhile, and whether the game ends."""
            ends: dict[tuple[int, float, bool], float] = defaultdict(float)
            going = {(first, 0.0, is_over): 1.0}
            while sum(going.values()) > NEGLIGIBLE:
                before, going = going, defaultdict(float)
                for (here, paid, done), chance in before.items():
                    if done or mover[here] == side:
                        ends[here, paid, done] += chance
                        continue
                    for _, odds, after, reward, ending in every[firsts[here] : firsts[here + 1]]:
                        if odds:
                            going[after, paid - reward, ending] += chance * odds
            return ends

        rows = [
            (here, action, after, odds * chance, reward + paid, done)
            for here in np.flatnonzero(self.turns_of(side)).tolist()
            for action, odds, arrival, reward, ending in every[firsts[here] : firsts[here + 1]]
            for (after, paid, done), chance in replies(arrival, ending).items()
        ]
        start: Floats = np.zeros(rules.n_states)
        actions = self.actions
        for first in np.flatnonzero(rules.start).tolist():
            opening = replies(first, False)
            if any(paid or done for _, paid, done in opening):
                actions, start[first] = [*self.actions, WAIT], rules.start[first]
                rows += [(first, len(self.actions), s, p, r, d) for (s, r, d), p in opening.items()]
            else:
                for (here, _, _), chance in opening.items():
                    start[here] += rules.start[first] * chance
        names = ("state", "action", "next_state", "probability", "reward", "terminated")
        outcomes: Any = dict(zip(names, zip(*rows, strict=True), strict=True))
        details: Any = {"name": f"{self.name} against {title}", "gamma": self.gamma}
        return MDP.from_outcomes(self.states, actions, **outcomes, start=start, **details)

    def seating(self, saved: Self) -> Self:
        return self

    def packed(self) -> tuple[dict[str, Any], dict[str, Any]]:
        rules, arrays = pack_mdp(self.rules)
        header = {"rules": rules, "sides": self.sides, "notation": self.notation.name}
        return header, arrays | {"game.mover": self.mover}

    @classmethod
    def unpacked(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        rules, (first, second) = unpack_mdp(header["rules"], arrays), map(str, header["sides"])
        mover = (arrays["game.mover"].reshape(rules.n_states) != 0).astype(np.int8)
        game = cls(rules, mover, (first, second), NOTATIONS[header["notation"]])
        require_ending(game)
        return game
