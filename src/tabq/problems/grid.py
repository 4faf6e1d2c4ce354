"""Grid worlds: a map, its settings, and the MDP that they describe."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Ints, require_table
from tabq.errors import TabqError, number
from tabq.problems.maps import (
    CLIFF,
    DEFAULT_REWARDS,
    FLOOR,
    MOVES,
    SETTINGS,
    START,
    WALL,
    parse_map,
    parse_setting,
)
from tabq.problems.mdp import MDP


@dataclass(frozen=True)
class Grid:
    """States are the cells, numbered by rows.

    A move pays `step_reward`, unless it ends on a cell listed in `rewards`: that pays its own
    reward instead. A cliff sends the agent back to the start. The other listed cells are exits.
    """

    rows: tuple[str, ...]
    rewards: Mapping[str, float] = field(default_factory=dict)
    step_reward: float = -0.04
    slip: float = 0.0  # the chance of going sideways instead, half to each side
    wind: tuple[int, ...] = ()  # cells pushed upward on leaving each column
    moves: tuple[str, ...] = tuple(MOVES)  # the actions, in order
    gamma: float | None = None
    time_limit: int | None = None

    def __post_init__(self) -> None:
        rewards = {cell: number(f"The reward of {cell}", r) for cell, r in self.rewards.items()}
        own = vars(self)  # it is frozen
        own |= {"rows": tuple(self.rows), "rewards": DEFAULT_REWARDS | rewards}
        for name in ("step_reward", "slip", "wind", "moves"):
            own[name] = parse_setting(name, own[name])
        self._check_map()

    @staticmethod
    def parse(text: str, legend: str | Mapping[str, object] | None = None, **settings: Any) -> Grid:
        """Read a text map. `settings` take the place of those in the text."""
        return Grid(**parse_map(text, legend) | settings)

    def to_text(self) -> str:
        """The text that `parse` reads back as this grid."""
        legend = tuple(f"{c}={r!r}" for c, r in self.rewards.items() if DEFAULT_REWARDS.get(c) != r)
        header = ""
        for name in SETTINGS:
            value = legend if name == "legend" else getattr(self, name)
            if value != getattr(Grid, name, ()):
                text = " ".join(map(str, value)) if isinstance(value, tuple) else value
                header += f"{name}: {text}\n"
        return header + "\n" * bool(header) + "\n".join(self.rows) + "\n"

    @property
    def height(self) -> int:
        return len(self.rows)

    @property
    def width(self) -> int:
        return len(self.rows[0])

    @cached_property
    def cells(self) -> NDArray[np.str_]:
        """Each state's letter."""
        return np.array(self.rows).view("U1")

    @cached_property
    def exits(self) -> Bools:
        return np.isin(self.cells, [cell for cell in self.rewards if cell != CLIFF])

    def to_mdp(self, name: str = "grid") -> MDP:
        require_table(self.height * self.width, len(self.moves))
        starts = np.flatnonzero(self.cells == START)
        state = np.flatnonzero((self.cells != WALL) & (self.cells != CLIFF)).astype(np.int32)
        veers = [1 - self.slip, self.slip / 2, self.slip / 2] if self.slip else [1.0]
        shape = (len(state), len(self.moves), len(veers))

        landing = np.empty(shape, dtype=np.int32)
        for action, move in enumerate(self.moves):
            down, right = MOVES[move]
            headings = [(down, right), (right, down), (-right, -down)]
            for veer, heading in enumerate(headings[: len(veers)]):
                landing[:, action, veer] = self._landing(state, *heading)
        pays = np.full(len(self.cells), self.step_reward)
        for cell, value in self.rewards.items():
            pays[self.cells == cell] = value
        reward = pays[landing]
        # As in Gymnasium, an exit has rows of its own, in which nothing happens.
        at_exit = self.exits[state]
        landing[at_exit], reward[at_exit] = state[at_exit, None, None], 0

        columns: dict[str, Any] = {
            "state": np.broadcast_to(state[:, None, None], shape).ravel(),
            "action": np.broadcast_to(np.arange(shape[1], dtype=np.int8)[:, None], shape).ravel(),
            "next_state": landing.ravel(),
            "probability": np.broadcast_to(veers, shape).ravel(),
            "reward": reward.ravel(),
        }
        falls = (self.cells == CLIFF)[columns["next_state"]]
        if falls.any():
            columns = _send_back(columns, falls, starts)
        mdp = MDP.from_outcomes(
            len(self.cells),
            self.moves,
            **columns,
            terminated=self.exits[columns["next_state"]],
            start=(self.cells == START) / len(starts),
            name=name,
            gamma=self.gamma,
            time_limit=self.time_limit,
            grid=self,
        )
        if not mdp.sum_by_pair(mdp.terminated)[mdp.reachable].any():
            return replace(mdp, notes=("There is no way from the start to a goal or an exit.",))
        return mdp

    def _landing(self, state: Ints, down: int, right: int) -> Ints:
        """Where a move and then the wind take the agent."""
        landing = self._neighbour(state, down, right)
        if self.wind:
            push = np.array(self.wind)[state % self.width]
            for gust in range(min(np.abs(push).max(), self.height)):
                landing = self._neighbour(landing, -np.sign(push) * (np.abs(push) > gust), 0)
        return landing

    def _neighbour(self, state: Ints, down: int | Ints, right: int) -> Ints:
        row = np.clip(state // self.width + down, 0, self.height - 1)
        column = np.clip(state % self.width + right, 0, self.width - 1)
        beside = row * self.width + column
        return np.where((self.cells == WALL)[beside], state, beside)

    def _check_map(self) -> None:
        for cell in self.rewards:
            if len(cell) != 1 or cell in (START, FLOOR, WALL) or not cell.strip().isprintable():
                raise TabqError(f"{cell!r} cannot stand for an exit. Choose another letter.")
        known = {START, FLOOR, WALL, *self.rewards}
        for index, row in enumerate(self.rows, 1):
            if len(row) != self.width:
                raise TabqError(f"Row {index} has {len(row)} cells, but row 1 has {self.width}.")
            if not known.issuperset(row):
                raise TabqError(f"Row {index} has an unknown cell {min(set(row) - known)!r}.")
        if not any(START in row for row in self.rows):
            raise TabqError("The map has no start. Mark one cell with S.")
        if self.wind and len(self.wind) != self.width:
            raise TabqError(f"wind needs {self.width} numbers, one a column, not {len(self.wind)}.")
        if not self.moves or len(set(self.moves)) != len(self.moves):
            raise TabqError("moves must name at least one move, and none twice.")


def _send_back(columns: dict[str, Any], falls: Bools, starts: Ints) -> dict[str, Any]:
    """Replace each fall from a cliff by one outcome for each start cell."""
    copies = np.where(falls, len(starts), 1)
    columns = {name: np.repeat(column, copies) for name, column in columns.items()}
    fallen = np.repeat(falls, copies)
    columns["next_state"][fallen] = np.tile(starts, falls.sum())
    columns["probability"][fallen] /= len(starts)
    return columns
