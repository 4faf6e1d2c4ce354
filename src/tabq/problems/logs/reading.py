"""A log of steps that were taken: read, checked and numbered."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.errors import TabqError
from tabq.problems.labels import lookalike_note
from tabq.problems.logs.bins import Bins
from tabq.problems.logs.columns import LogSchema
from tabq.problems.logs.datasets import tables_in
from tabq.problems.logs.histories import history_of
from tabq.problems.logs.observations import state_of
from tabq.problems.logs.starts import Start, Trail, start_from, start_of
from tabq.problems.logs.table import LogTable
from tabq.problems.parts import NamedLabels
from tabq.problems.probabilities import ending_note, start_chances
from tabq.problems.tables.columns import ColumnNames
from tabq.problems.tables.endings import by_moves, unnamed_endings
from tabq.problems.tables.reading import Labelled


@dataclass(frozen=True, eq=False)
class Log:
    name: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
    state: Ints
    action: Ints
    reward: Floats  # costs are negated
    next_state: Ints
    terminated: Bools
    start: Start
    episodes: int  # how many it shows ending
    costs: bool
    notes: tuple[str, ...]
    parts: tuple[str, ...]  # the columns that make up a state
    bins: Bins | None
    table: LogTable | None  # kept only with bins, for its raw readings
    duration: Floats | None = None
    measures: Mapping[str, Floats] = field(default_factory=dict)


def read_log(
    sources: Sequence[object],
    columns: ColumnNames = None,
    sheet: str | None = None,
    start: object = None,
    bins: object = None,
) -> Log:
    """Each source is a file, a frame, arrays, a list of steps or episodes, or a list of those."""
    schema = LogSchema(columns, bins)
    if not (tables := [t for source in sources for t in tables_in(source, bool(schema.positions))]):
        raise TabqError("There is no log to read.")
    table = LogTable(tables, schema, sheet)
    labelled = table.labelled(*table.state_roles)
    if "next_state" in table:
        table.refuse_mistyped_endings(labelled)
    if start is None:
        return log_of(table, labelled, None)
    meant = _binned(state_of(start, table.names("state")), table.bins)
    log = log_of(table, labelled, start_chances(meant, labelled.labels))
    if not log.start.chances[log.state].any():
        raise TabqError(f"The log has no rows from the start {start!r}.")
    return log


def log_of(table: LogTable, labelled: Labelled, start: Floats | None) -> Log:
    states, state = labelled.labels, labelled.columns[0]
    actions, (action,) = table.labelled("action")
    require_table(len(states), len(actions), "Group measurements into fewer states with --bins.")
    notes = lookalike_note(states) + lookalike_note(actions)
    if "probability" in (name.lower() for name in table.parts[0].source.header):
        notes += ("The probability column is not used: each row counts as one logged step.",)
    reward = 0 - table.column("cost") if "cost" in table else table.column("reward")
    terminated, truncated = _flags(table)
    rows: Ints | slice = slice(None)
    begin = None if start is None else Start(start, 0)

    if "next_state" in table:
        next_state = labelled.columns[1]
        if "terminated" not in table and "done" not in table:
            terminated, found = _unflagged_endings(table, states, state, next_state, truncated)
            notes += found
        trail = Trail(state, next_state, terminated | truncated, table.episodes, table.file_ends)
        begin, episodes = begin or start_of(trail, states), int(np.count_nonzero(trail.is_last))
    else:
        history = history_of(table, state, action, terminated, truncated)
        next_state, terminated = state[history.successors], history.terminated
        rows = history.rows
        state, action, reward = (column[rows] for column in (state, action, reward))
        if table.schema.is_state_guessed:
            notes += (f"No column is called state, so {table.names('state')[0]!r} stood in.",)
        firsts = state[history.is_first] if history.is_first.any() else state[:1]
        begin = begin or start_from(np.bincount(firsts, minlength=len(states)), states)
        episodes, notes = history.episodes, notes + history.notes

    name, parts = Path(table.parts[0].name).name or table.parts[0].name, tuple(table.names("state"))
    return Log(
        name if len(table.parts) == 1 else f"{name} and {len(table.parts) - 1:,} more",
        NamedLabels(states, parts) if len(parts) > 1 or table.bins or "[" in parts[0] else states,
        actions,
        state,
        action,
        reward,
        next_state,
        terminated,
        begin,
        episodes,
        "cost" in table,
        table.notes + notes + ((begin.note,) if begin.note else ()),
        parts,
        table.bins,
        table if table.bins else None,
        table.column("duration")[rows] if "duration" in table else None,
        {name: amounts[rows] for name, amounts in table.measures.items()},
    )


def _flags(table: LogTable) -> tuple[Bools, Bools]:
    """Which rows are marked as endings, and which as cuts."""
    unmarked = np.zeros(table.file_ends[-1], dtype=np.bool_)
    done, truncated = (table.column(r) if r in table else unmarked for r in ("done", "truncated"))
    if "terminated" in table:
        return table.column("terminated"), truncated | done
    return done & ~truncated, truncated


def _unflagged_endings(
    table: LogTable, states: Sequence[Hashable], state: Ints, next_state: Ints, truncated: Bools
) -> tuple[Bools, tuple[str, ...]]:
    # A range of readings that the log never acts in is only a rare one.
    ending = (np.bincount(state, minlength=len(states)) == 0) & (table.bins is None)
    terminated = ending[next_state] & ~truncated  # a truncated row says that it was not over
    ending &= np.bincount(next_state[terminated], minlength=len(states)) > 0
    ended = terminated | truncated
    terminated |= unnamed_endings(table, ended, by_moves(table, state, next_state, ended)) & ~ended
    return terminated, ending_note(states, ending, "that are only ever arrived at")


def _binned(start: object, bins: Bins | None) -> object:
    """A start may be given as raw readings, by name too, or as a mixture of them in a dict."""
    if bins is None:
        return start
    if isinstance(start, Mapping) and not set(start) & set(bins.names):
        mixture: dict[Hashable, float] = {}
        for reading, chance in start.items():
            mixture[bins.label(reading)] = mixture.get(bins.label(reading), 0) + chance
        return mixture
    return bins.label(start)
