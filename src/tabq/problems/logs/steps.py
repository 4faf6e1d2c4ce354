"""A log as a training loop keeps it: a list of steps, or a list of episodes that are such lists."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.problems.tables.records import HEAD

_ORDER = ("state", "action", "reward", "next_state", "done", "truncated")


def is_steps(given: Sequence[object]) -> bool:
    """Whether it lists steps or episodes, and not files, frames or dicts of arrays."""
    first = next((one for one in given if not isinstance(one, list) or one), None)
    return _is_step(first) or (isinstance(first, list | tuple) and any(map(_is_step, first[:1])))


def arrays_of(given: Sequence[Any], by_position: bool) -> dict[str, Any]:
    """Dicts and named tuples give their own names. Other rows are in the usual order."""
    episodes = [given] if _is_step(given[0]) else given
    if not all(isinstance(episode, list | tuple) for episode in episodes):
        raise TabqError("it begins with an episode, so each entry must be a list of steps.")
    rows = [step._asdict() if hasattr(step, "_asdict") else step for e in episodes for step in e]
    keys = rows[0].keys() if (is_named := isinstance(rows[0], Mapping)) else range(len(rows[0]))
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping if is_named else list | tuple) or len(row) != len(keys):
            raise TabqError(f"step {number} is not like the first, which has {len(keys)} parts.")
    columns = [[row.get(key) if is_named else row[key] for row in rows] for key in keys]
    if is_named:
        arrays: dict[str, Any] = dict(zip(map(str, keys), columns, strict=True))
    elif by_position:
        arrays = {str(n): np.fromiter(column, object) for n, column in enumerate(columns, 1)}
    elif not 3 <= len(keys) <= len(_ORDER) or (len(keys) > 3 and _is_in_another_order(columns)):
        raise TabqError(
            "its steps do not seem to be (state, action, reward, next_state, done). Give the "
            "position of each part, as in columns='state=1,action=2,next_state=3,reward=4'."
        )
    else:
        arrays = dict(zip(_ORDER, columns, strict=False))
    if episodes[0] is not given:
        arrays.setdefault("episode", np.repeat(np.arange(len(given)), [*map(len, given)]))
    return arrays


def _is_step(row: object) -> bool:
    """A step holds a number, its reward, where an episode holds only steps."""
    parts = (
        row.values() if isinstance(row, Mapping) else row if isinstance(row, list | tuple) else ()
    )
    is_arrays = isinstance(row, Mapping) and any(
        np.ndim(row.get(k, 0)) for k in ("reward", "rewards")
    )
    return not is_arrays and any(isinstance(part, Number) for part in parts)


def _is_in_another_order(columns: list[list[Any]]) -> bool:
    """Whether the third part seems to be the next state, or the fifth the next action."""
    texts = [[str(part) for part in column[:HEAD]] for column in columns]

    def leads(part: int, to: int) -> float:
        return sum(map(str.__eq__, texts[part], texts[to][1:])) / len(texts[to])

    third, fourth = (len({*t} & {*texts[0]}) * leads(n, 0) for n, t in enumerate(texts[2:4], 2))
    return third > fourth or (len(texts) > 4 and len({*texts[4]}) > 1 and leads(4, 1) > 0.8)
