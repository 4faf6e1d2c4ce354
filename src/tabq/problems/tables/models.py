"""A transition table as an MDP."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tabq.arrays import Floats, Ints, require_table
from tabq.errors import TabqError
from tabq.problems.labels import listed, lookalike_note
from tabq.problems.mdp import MDP
from tabq.problems.probabilities import UNIFORM_START, ending_note, normalised
from tabq.problems.tables.columns import ColumnNames, Schema, option
from tabq.problems.tables.endings import by_moves, unnamed_endings
from tabq.problems.tables.reading import Table
from tabq.problems.tables.rewards import SharedSchema, read_rewards

NEEDED = ("state", "action", "next_state", "probability", "reward")
OPTIONAL = ("cost", "done", "terminated", "duration", "measure")


def mdp_from_table(
    source: object, columns: ColumnNames = None, sheet: str | None = None, rewards: object = None
) -> MDP:
    """`rewards` is a second table, if the first has only the transitions."""
    schema = (
        Schema(NEEDED, OPTIONAL, columns)
        if rewards is None
        else SharedSchema(NEEDED[:-1], ("reward", *OPTIONAL), columns)
    )
    table = Table([source], schema, sheet)
    cells = table.parts[0]
    if rewards is not None and (own := next((r for r in ("reward", "cost") if r in table), None)):
        raise TabqError(
            f"{cells.name} has a {own} column of its own. To use the second table instead, add "
            f"{option('ignore', cells.source.header, cells.roles[own])}."
        )
    labelled = table.labelled("state", "next_state")
    table.refuse_mistyped_endings(labelled)
    states, (state, next_state) = _as_met(*labelled)
    actions, (action,) = _as_met(*table.labelled("action"))
    require_table(len(states), len(actions))
    pair = state.astype(np.int64) * len(actions) + action

    def place(faulty: int) -> str:
        rows = np.flatnonzero(pair == faulty)
        numbers = listed(cells.row_numbers(rows[:10]) + [0] * len(rows[10:]), 10)
        own = f"state {states[state[rows[0]]]!r}, action {actions[action[rows[0]]]!r}"
        return f"{cells.name}, {own} ({'rows' if len(rows) > 1 else 'row'} {numbers})"

    lookalikes = lookalike_note(states) + lookalike_note(actions)
    # A probability of 0 marks an exit, in a state that has nothing else.
    chances = table.column("probability")
    is_exit = (np.bincount(state, chances != 0)[state] == 0) & (np.bincount(pair)[pair] == 1)
    probability, notes = normalised(pair, chances + is_exit, place, " ".join(lookalikes))
    next_state = np.where(is_exit, state, next_state)
    notes += ending_note(states, np.bincount(state, is_exit) > 0, "with only a probability of 0")
    acting = np.bincount(state, minlength=len(states)) > 0
    terminated = is_exit | table.marked_endings()
    ended = is_exit | ~acting[next_state]
    terminated |= unnamed_endings(table, ended, by_moves(table, state, next_state, ended))
    notes += ending_note(states, ~acting, "with no rows of their own")
    rows = {"state": state, "action": action, "next_state": next_state}
    outcomes: dict[str, Any] = rows | {"probability": probability, "terminated": terminated}
    if "duration" in table:
        outcomes["duration"] = table.column("duration")
    if rewards is None:
        costs = "cost" in table
        outcomes["reward"] = 0 - table.column("cost") if costs else table.column("reward")
    else:
        labels = {"state": states, "action": actions, "next_state": states}
        outcomes["reward"], of_states, costs, more = read_rewards(rewards, columns, labels, rows)
        outcomes, notes = _with_exits(outcomes, of_states * ~acting), notes + more
    measures, more = _measures(table, schema, outcomes)
    return MDP.from_outcomes(
        states,
        actions,
        **outcomes,
        measures=measures,
        start=acting / acting.sum(),
        name=Path(cells.name).name,
        costs=costs,
        notes=(*table.notes, *lookalikes, *notes, *more, UNIFORM_START),
    )


def _measures(
    table: Table, schema: Schema, outcomes: dict[str, Any]
) -> tuple[dict[str, Floats], tuple[str, ...]]:
    """Those that were named, or else each other column of numbers. One of those must change no
    value, so it does not keep an episode going in a state where that would be over."""
    cells, state, found, notes = table.parts[0], outcomes["state"], table.measures, []
    is_active = (outcomes["reward"] != 0) | (outcomes["next_state"] != state)
    is_over = (np.bincount(state, is_active) == 0)[state[: len(cells)]]
    for place in [] if found else schema.unused(cells.source.header, cells.roles):
        amounts = None if place in cells.found_flags else cells.spare_numbers(place)
        if amounts is None or (len(amounts) > 2 and (np.diff(amounts) == 1).all()):
            continue  # which only numbers the rows
        found[name := cells.source.header[place]] = amounts * ~is_over
        cells.roles["measure"] = (*cells.roles.get("measure", ()), place)
        if amounts[is_over].any():
            naming = option("measure", cells.source.header, [place])
            notes.append(
                f"The measure {name!r} is not counted in a state that only leads to itself and "
                f"pays nothing. To count it there, add {naming}."
            )
    exits = (0, len(state) - len(cells))
    return {name: np.pad(amounts, exits) for name, amounts in found.items()}, tuple(notes)


def _with_exits(outcomes: dict[str, Any], prizes: Floats) -> dict[str, Any]:
    """A state with a reward but no rows gets a last step that pays it, as in textbooks."""
    exits = np.flatnonzero(prizes)
    goes_on = {"terminated": outcomes["terminated"] & (prizes[outcomes["next_state"]] == 0)}
    last = {"state": exits, "action": 0, "next_state": exits, "reward": prizes[exits]}
    last |= {"probability": 1.0, "terminated": True, "duration": 0.0}
    return {
        name: np.concatenate([column, np.broadcast_to(np.asarray(last[name]), len(exits))])
        for name, column in (outcomes | goes_on).items()
    }


def _as_met(
    labels: Sequence[Hashable], columns: list[Ints]
) -> tuple[Sequence[Hashable], list[Ints]]:
    """Text keeps the order in which the user listed it. Numbers stay in order of size."""
    if not isinstance(labels[0], str):
        return labels, columns
    order = np.argsort(np.unique(np.concatenate(columns), return_index=True)[1])
    places = np.argsort(order)
    return [labels[index] for index in order.tolist()], [places[column] for column in columns]
