"""The built-in games in which players take turns."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from tabq.arrays import big_number
from tabq.errors import TabqError, whole_number
from tabq.games.notation import Board, Heaps
from tabq.games.positions import from_functions
from tabq.games.turns import TurnGame

LINES = ((0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6))
MOST_NIM_MOVES = 5_000_000  # over all its positions

Nim = tuple[tuple[int, ...], int]  # the heaps, and who is to move


def tic_tac_toe(options: dict[str, Any]) -> TurnGame:
    return _tic_tac_toe()


@cache
def _tic_tac_toe() -> TurnGame:
    """A position is nine letters, row by row, and a move is a cell from 0 to 8."""

    def turn(board: str) -> str:
        return "X" if board.count(".") % 2 else "O"

    def moves(board: str) -> list[int]:
        return [cell for cell, mark in enumerate(board) if mark == "."]

    def outcome(board: str, cell: int) -> tuple[str, int, bool]:
        after = board[:cell] + turn(board) + board[cell + 1 :]
        has_won = any(after[a] == after[b] == after[c] != "." for a, b, c in LINES)
        return after, int(has_won), has_won

    game = from_functions("." * 9, turn, moves, outcome, name="tic-tac-toe")
    return replace(game, notation=Board())


def nim(options: dict[str, Any]) -> TurnGame:
    """A move is a heap, counted from 0, and how many to take. Whoever takes the last one wins."""
    given = options.pop("heaps", (3, 4, 5))
    parts = given.split(",") if isinstance(given, str) else np.ravel(given).tolist()
    sizes = tuple(whole_number("A heap", part, 1) for part in parts)
    if sum(sizes) < 2:
        raise TabqError("nim needs two counters at least, so that both sides can move.")
    if (size := 2 * math.prod(size + 1 for size in sizes)) * sum(sizes) > 2 * MOST_NIM_MOVES:
        raise TabqError(
            f"With about {big_number(size).removeprefix('about ')} positions and "
            f"{sum(sizes):,} moves, nim is too large for a table. Use fewer or smaller heaps."
        )

    def turn(position: Nim) -> str:
        return f"player {position[1]}"

    def moves(position: Nim) -> list[tuple[int, int]]:
        return [(heap, n) for heap, left in enumerate(position[0]) for n in range(1, left + 1)]

    def outcome(position: Nim, move: tuple[int, int]) -> tuple[Nim, int, bool]:
        (heaps, player), (heap, taken) = position, move
        after = (*heaps[:heap], heaps[heap] - taken, *heaps[heap + 1 :])
        return (after, 3 - player), int(not any(after)), not any(after)

    game = from_functions((sizes, 1), turn, moves, outcome, name="nim", max_states=size)
    return replace(game, notation=Heaps())
