"""A Q-table as a CSV file: `state,action,q,best,visits`, in the user's own labels."""

import csv
from pathlib import Path
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.evaluation.q_table import QTable
from tabq.files import StrPath
from tabq.problems.horizon import without_steps_left
from tabq.problems.labels import as_cell

_STATES_AT_ONCE = 20_000


def write_table(path: StrPath, table: QTable, chances: Floats | None = None) -> None:
    """A policy that draws lots has its `chances` in one more column, `probability`."""
    drawn = {} if chances is None else {"probability": chances}
    states, actions, q, visits = table.states, table.actions, table.q, table.visits
    allowed, policy = table.allowed, np.where(table.known, table.policy, -1)
    is_timed = bool(table.problem.horizon)
    action_cells = [as_cell(action) for action in actions]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        header = ["steps_left"] * is_timed + ["state", "action", "q", "best", "visits"]
        rows.writerow([*header, *drawn])
        for first in range(0, len(states), _STATES_AT_ONCE):
            labels: Any = states[first : first + _STATES_AT_ONCE]
            state_cells = [as_cell(without_steps_left(s) if is_timed else s) for s in labels]
            offset, action = np.nonzero(allowed[first : first + _STATES_AT_ONCE])
            state = first + offset
            columns = (
                *[(labels[index][0] for index in offset.tolist())] * is_timed,
                (state_cells[index] for index in offset.tolist()),
                (action_cells[index] for index in action.tolist()),
                q[state, action].tolist(),
                (policy[state] == action).astype(int).tolist(),
                [0] * len(state) if visits is None else visits[state, action].tolist(),
                *(column[state, action].tolist() for column in drawn.values()),
            )
            rows.writerows(zip(*columns, strict=True))
