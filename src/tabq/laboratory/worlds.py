"""The grids that the lab can open, and the edits that it can make to them.

A world is named by text alone: a known name, or a map. A link can name no file and no module.
"""

from dataclasses import replace
from functools import lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from tabq.errors import TabqError, number, one_of, suggestion, whole_number
from tabq.exact.solving import optimum
from tabq.problems.catalogue import BUILT_INS
from tabq.problems.grid import Grid
from tabq.problems.gym_ids import closing_envs
from tabq.problems.maps import ALPHABET, FLOOR, KINDS, START
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.sources import open_problem

LARGEST_SIDE = 30
LONGEST_MAP = 10_000  # characters
GYMNASIUM = ("FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1")
NAMED = (*BUILT_INS, *GYMNASIUM)
_EXIT_LETTERS = [letter for letter in ascii_lowercase + ascii_uppercase if letter not in ALPHABET]


class GridWorld(NamedTuple):
    mdp: MDP
    grid: Grid


@lru_cache(maxsize=32)
@closing_envs()
def world_of(problem: str) -> GridWorld:
    if problem in NAMED:
        return _drawable(open_problem(problem))
    if "\n" not in problem:
        raise TabqError(f"There is no world called {problem[:40]!r}.{suggestion(problem, NAMED)}")
    if len(problem) > LONGEST_MAP:
        raise TabqError(f"A map for the lab has at most {LONGEST_MAP:,} characters.")
    grid = _within_size(Grid.parse(problem))
    return GridWorld(grid.to_mdp(), grid)


@closing_envs()
def problem_text(source: object, options: dict[str, Any]) -> str:
    """The name or the map of whatever `tabq train` would open."""
    if isinstance(source, str) and source in NAMED and not options:
        return source
    if options.get("horizon") or options.get("average"):
        raise TabqError("The lab shows discounted and total reward. Use `tabq train` for this.")
    mdp, grid = _drawable(open_problem(source, **options))
    text = replace(grid, time_limit=mdp.time_limit, gamma=mdp.gamma).to_text()
    real, drawn = (optimum(model, 0.9).q[mdp.reachable] for model in (mdp, world_of(text).mdp))
    if mdp.noise is not None or not np.allclose(real, drawn, atol=1e-5):
        raise TabqError(f"{mdp.name} does not behave as its map does, so the lab cannot show it.")
    return text


def painted(grid: Grid, cells: object, brush: object, reward: object = None) -> Grid:
    """`brush` is a kind of cell, or "reward" for an exit that pays `reward`."""
    if not isinstance(cells, list) or len(cells) > len(grid.cells):
        raise TabqError("cells must be a list of the map's cells.")
    brush = one_of("brush", brush, [*KINDS, "reward"])
    states = [whole_number("cell", cell, 0, len(grid.cells) - 1) for cell in cells]
    letters, rewards = grid.cells.copy(), dict(grid.rewards)
    if brush == "reward":
        letters[states] = FLOOR
        amount = number("reward", reward)
        letter = _letter_for(amount, {k: v for k, v in rewards.items() if k in letters})
        rewards[letter] = amount
    else:
        letter = KINDS[brush]
    if letter == START and states:
        letters[letters == START], states = FLOOR, states[-1:]
    letters[states] = letter
    if START not in letters:
        raise TabqError("The map needs a start. Move it with the Start brush, then paint here.")
    rows = tuple("".join(row) for row in letters.reshape(grid.height, grid.width))
    in_use = {k: v for k, v in rewards.items() if k in letters or k in KINDS.values()}
    return replace(grid, rows=rows, rewards=in_use)


def resized(grid: Grid, width: object, height: object) -> Grid:
    """Rows and columns come and go at the bottom and the right. A lost start moves inside."""
    width = whole_number("width", width, 1, LARGEST_SIDE)
    height = whole_number("height", height, 1, LARGEST_SIDE)
    rows = [row[:width].ljust(width, FLOOR) for row in (*grid.rows, *[""] * height)[:height]]
    if not any(START in row for row in rows):
        row, column = divmod(int((grid.cells == START).argmax()), grid.width)
        row, column = min(row, height - 1), min(column, width - 1)
        rows[row] = rows[row][:column] + START + rows[row][column + 1 :]
    wind = (*grid.wind, *[0] * width)[:width] if grid.wind else ()
    return replace(grid, rows=tuple(rows), wind=wind)


def _letter_for(amount: float, taken: dict[str, float]) -> str:
    same = [letter for letter in _EXIT_LETTERS if taken.get(letter) == amount]
    free = [letter for letter in _EXIT_LETTERS if letter not in taken]
    if not same + free:
        raise TabqError(f"A map holds at most {len(_EXIT_LETTERS)} different rewards.")
    return (same + free)[0]


def _drawable(problem: Problem) -> GridWorld:
    if not isinstance(problem, MDP) or problem.grid is None:
        raise TabqError(
            f"The lab shows grids, and {problem.name} is not one. Open a map file, or one of: "
            f"{', '.join(NAMED)}."
        )
    return GridWorld(problem, _within_size(problem.grid))


def _within_size(grid: Grid) -> Grid:
    if max(grid.width, grid.height) > LARGEST_SIDE:
        raise TabqError(
            f"The lab shows maps up to {LARGEST_SIDE}x{LARGEST_SIDE}, and this one is "
            f"{grid.width}x{grid.height}. `tabq train` takes larger ones."
        )
    return grid
