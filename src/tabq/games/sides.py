"""Any policy, as one for both sides of a turn-taking game."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Acting
from tabq.evaluation.q_table import QTable
from tabq.evaluation.tables.dicts import unwrapped
from tabq.evaluation.tables.files import opened
from tabq.evaluation.tables.lookup import Lookup
from tabq.games.tree import GameTree

AFTERSTATES = "The table has one number for each position, so a move is worth the one it leads to."


class SidesPolicy(NamedTuple):
    table: QTable  # for a policy that came with no values, they are its chances
    chances: Floats
    covers: tuple[bool, ...] = (True, True)  # whether it has moves for each side
    notes: tuple[str, ...] = ()


def sides_policy(game: GameTree, given: object) -> SidesPolicy:
    """A label that does not say whose turn it is may be read for either side."""
    given = opened(given, (".json", ".npz"))
    saved = given.problem if isinstance(given, Acting) else None  # saving may change its labels
    own_game = saved if saved and saved.fingerprint == game.fingerprint else None
    given, notes, covers = unwrapped(given, game), dict[str, None](), []
    q, chances = np.full(game.allowed.shape, -np.inf), np.zeros(game.allowed.shape)
    for side in (0, 1):
        reader, own = replace(game, reading_for=side), game.turns_of(side)
        if (by_move := _afterstates(reader, given)) is not None:
            notes[AFTERSTATES] = None
        if side == 0 or not callable(given):
            policy = policy_of(own_game or reader, given if by_move is None else by_move)
            found = policy.tabulated()
        for row in np.flatnonzero(own & found.faulty)[:1].tolist():
            policy.raise_fault(row)
        chances[own] = found.chances(len(game.actions))[own]
        answered = own & ~found.silent
        q[answered] = (
            policy.table.q if policy.table else np.where(game.allowed, chances, -np.inf)
        )[answered]
        covers.append(bool(answered.any()))
        notes |= dict.fromkeys(policy.notes)
    if not any(covers):
        raise TabqError(f"The table has no entry for any legal move of {game.name}.")
    moves = np.where(chances.any(axis=1), chances.argmax(axis=1), -1)
    return SidesPolicy(QTable(game, q, moves, q > -np.inf), chances, tuple(covers), tuple(notes))


def _afterstates(game: GameTree, table: object) -> Floats | None:
    """If `table` has a number for each position, each move's. A position that it lacks counts 0."""
    if not (isinstance(table, Mapping) and all(isinstance(v, Real) for v in table.values())):
        return None
    lookup, rules, worth = Lookup(game), game.rules, np.zeros(len(game.states))
    is_given, are_moves = np.zeros(len(worth), dtype=bool), True
    for position, value in table.items():
        if (row := lookup.find("state", position)) is None:
            return None
        worth[row], is_given[row] = value, True
        move = lookup.find("action", value) if isinstance(value, Integral) else None
        are_moves &= move is not None and bool(game.allowed[row, move])
    q = rules.sum_by_pair(rules.probability * worth[rules.next_state])
    has_any = rules.sum_by_pair(is_given[rules.next_state]).any(axis=1, keepdims=True)
    return None if are_moves else np.where(has_any, q, -np.inf)
