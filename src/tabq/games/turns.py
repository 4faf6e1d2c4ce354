"""A turn-taking game as a problem: how it is saved, and what it is against a fixed opponent."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any, Self

import numpy as np

from tabq.arrays import Bools, Floats
from tabq.errors import TabqError, one_of, whole_number
from tabq.games.minimax import minimax
from tabq.games.notation import NOTATIONS
from tabq.games.sides import sides_policy
from tabq.games.tree import GameTree
from tabq.problems.labels import LabelIndex
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.problems.problem import Problem

WAIT = "wait"  # the one action at the start, if something may be won before the player's first move
NEGLIGIBLE = 1e-15  # a chance that the opponent's turn is still going on


class TurnGame(GameTree):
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
        outcomes: dict[str, Any] = dict(zip(names, zip(*rows, strict=True), strict=True))
        outcomes |= {"start": start, "name": f"{self.name} against {title}", "gamma": self.gamma}
        return MDP.from_outcomes(self.states, actions, **outcomes)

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
        game.require_ending()
        return game
