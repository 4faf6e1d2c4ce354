"""One game between a person and a learned policy."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from tabq.errors import TabqError, checked_seed, whole_number
from tabq.evaluation.tables.files import table_in
from tabq.games.sides import sides_policy
from tabq.games.turns import TurnGame
from tabq.problems.catalogue import GAMES
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.sources import open_problem_or_game
from tabq.results.result import PolicyResult
from tabq.settings.declaration import split
from tabq.settings.problems import NimOptions


class Match:
    def __init__(
        self, path: str, game: Any = None, side: Any = None, seed: Any = None, **options: Any
    ) -> None:
        """`side` is the person's: by default the first, unless that is all that the table plays."""
        saved = table_in(Path(path).expanduser())
        self.game = _game_of(saved, game, options)
        self.table, _, covers, _ = sides_policy(self.game, saved)
        default = 1 if covers[1] else 2
        self.side = whole_number("side", default if side is None else side, 1, 2) - 1
        if not covers[1 - self.side]:
            raise TabqError(f"{path} has no moves for {self.game.sides[1 - self.side]}.")
        self._world, self.score, self.is_over = self.game.rules.world(), 0.0, False
        seed = np.random.SeedSequence().entropy if seed is None else seed
        self._row = int(self._world.reset(checked_seed(seed))[0])

    @property
    def is_yours(self) -> bool:
        return bool(self.game.mover[self._row] == self.side)

    @property
    def values(self) -> dict[Hashable, float]:
        """The table's value of each legal move, to whoever is to make it."""
        legal = [] if self.is_over else np.flatnonzero(self.game.allowed[self._row]).tolist()
        return {self.game.actions[move]: float(self.table.q[self._row, move]) for move in legal}

    def picture(self) -> list[str]:
        remarks = {m: f"{v:+.2f}" if v > -np.inf else "?" for m, v in self.values.items()}
        return self.game.notation.picture(self.game.states[self._row], remarks)

    def reply(self) -> Hashable:
        """Of winning moves that the table values alike, it takes the one that pays soonest."""
        q, move = self.table.q[self._row], int(self.table.policy[self._row])
        paid = np.where(q == q[move], self.game.rules.expected_reward[self._row], -np.inf)
        return self._make(int(paid.argmax()) if q[move] > 0 and paid.max() > paid[move] else move)

    def move(self, typed: str) -> None:
        places = LabelIndex(self.game.actions)
        place = places.find(typed.strip())
        place = places.find(",".join(typed.split())) if place is None else place
        if place is None or not self.game.allowed[self._row, place]:
            raise TabqError(
                f"{typed!r} is not a legal move. Choose from {listed([*self.values], 20)}."
            )
        self._make(place)

    def _make(self, move: int) -> Hashable:
        sign = 1 if self.is_yours else -1
        self._row, reward, self.is_over, *_ = self._world.step(move)
        self.score += sign * reward
        return self.game.actions[move]


def _game_of(saved: object, source: object, options: dict[str, Any]) -> TurnGame:
    game = None
    if isinstance(saved, PolicyResult):
        name, against, _ = (game := saved.problem).name.partition(" against ")
        if source is None and against and name in GAMES:  # it was trained with an opponent
            source, options = name, split(NimOptions, saved.settings)[0] | options
    if source is not None or (options and isinstance(game, TurnGame)):
        game = open_problem_or_game(game if source is None else source, **options)
    if not isinstance(game, TurnGame):
        raise TabqError(
            "`tabq play` needs a run on a game in which players take turns, such as tic-tac-toe. "
            "For any other table of such a game, name the game with --game."
        )
    return game
