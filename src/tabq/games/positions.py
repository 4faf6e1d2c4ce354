"""A turn-taking game from a few functions, by visiting every position that they can reach."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from tabq.arrays import big_number
from tabq.errors import TabqError, whole_number
from tabq.games.notation import Notation
from tabq.games.turns import TurnGame
from tabq.problems.labels import listed
from tabq.problems.mdp import MDP
from tabq.problems.simulators.source import failure

SURVEY_AFTER = 20_000  # positions; a game that gets this far may be far too large to visit
SURVEY_MOVES = 100_000


class _Rules:
    """The user's functions, with what they give checked."""

    def __init__(self, **functions: Callable[..., Any]) -> None:
        self.functions = functions
        self._moves: dict[Hashable, list[Hashable]] = {}

    def call(self, name: str, *arguments: object) -> Any:
        try:
            answer = self.functions[name](*arguments)
            return answer if name == "turn" or isinstance(answer, tuple | set) else list(answer)
        except Exception as error:
            raise failure(f"{name}({', '.join(map(repr, arguments))})", error) from error

    def moves(self, position: Hashable) -> list[Hashable]:
        if position not in self._moves:
            moves = self.call("moves", position)
            self._moves[position] = sorted(moves, key=repr) if isinstance(moves, set) else moves
        return self._moves[position]

    def outcomes(self, position: Hashable, move: Hashable) -> list[tuple[float, Any, float, bool]]:
        """A game is over when it says so, or when there is no move to make."""
        given = self.call("outcome", position, move)
        try:
            each = [(1, *given)] if isinstance(given, tuple) else given
            rows = [
                (float(p), after, float(r), {0: False, 1: True}[done]) for p, after, r, done in each
            ]
            hash(tuple(rows))
        except (TypeError, ValueError, KeyError):
            raise TabqError(
                f"outcome({position!r}, {move!r}) must give (next position, reward, done), or a "
                "list of (probability, next position, reward, done), where a position is hashable, "
                f"such as a tuple. It gave {given!r:.200}."
            ) from None
        return [(p, after, r, done or not self.moves(after)) for p, after, r, done in rows]


def from_functions(
    start: object,
    turn: Callable[[Any], Hashable],
    moves: Callable[[Any], Iterable[Hashable]],
    outcome: Callable[[Any, Any], object],
    *,
    name: str = "the game",
    max_states: int = 1_000_000,
) -> TurnGame:
    """A zero-sum game for two who take turns. Any hashable value is a position.

    `turn(position)` names who is to move, and `moves(position)` gives the legal moves.
    `outcome(position, move)` gives (next position, reward, done), where the mover gains the reward
    and the other loses it; or, by chance, a list of (probability, next position, reward, done).
    `start` is a position, or a dict of positions' probabilities.
    """
    rules = _Rules(turn=turn, moves=moves, outcome=outcome)
    limit = whole_number("max_states", max_states, 1)
    movers: dict[Hashable, Any] = {}

    def visit(position: Hashable) -> list[Hashable]:
        if len(movers) == SURVEY_AFTER:
            _survey(_Rules(**rules.functions), start, name, limit)
        movers[position] = rules.call("turn", position)
        return rules.moves(position)

    tree = MDP.from_function(start, visit, rules.outcomes, max_states=limit, name=name)
    if not tree.allowed[tree.start > 0].any(axis=1).all():
        raise TabqError(f"In one of the starts of {name} there is no move to make.")
    names = {position: str(mover) for position, mover in movers.items()}
    if len(sides := list(dict.fromkeys(names.values()))) != 2:
        raise TabqError(f"turn must name two players in {name}, but it names {listed(sides)}.")
    mover = np.array([names.get(position) == sides[1] for position in tree.states], np.int8)
    game = TurnGame(tree, mover, (sides[0], sides[1]), Notation())
    game.require_ending()
    return game


def _survey(rules: _Rules, start: object, name: str, limit: int) -> None:
    """Play at random, and judge the game's size by how seldom two games meet (Chao, 1984)."""
    rng, starts = random.Random(0), list(start) if isinstance(start, Mapping) else [start]
    met: dict[int, Counter[Hashable]] = defaultdict(Counter)  # after each number of moves
    position, depth = starts[0], 0
    for _ in range(SURVEY_MOVES):
        outcomes = rules.outcomes(position, rng.choice(rules.moves(position)))
        _, position, _, done = rng.choices(outcomes, [outcome[0] for outcome in outcomes])[0]
        met[depth][position] += 1
        position, depth = (rng.choice(starts), 0) if done else (position, depth + 1)
    size = 0
    for counts in met.values():
        times = Counter(counts.values())
        size = max(size, len(counts) + times[1] * (times[1] - 1) // (2 * times[2] + 2))
    if size > 2 * limit:
        raise TabqError(
            f"{name} is too large for a table: a sample of games puts it at over "
            f"{big_number(int(float(f'{size:.1g}')) // 2)} positions, and max_states is {limit:,}."
        )
