"""A log with no next state: each row leads to the next one of its episode."""

from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Ints
from tabq.errors import TabqError
from tabq.problems.labels import listed
from tabq.problems.logs.columns import COUNTERS
from tabq.problems.logs.starts import is_grouped
from tabq.problems.logs.table import LogTable
from tabq.problems.tables.columns import option, plain_name
from tabq.problems.tables.endings import unnamed_endings

_NAME_THE_TIME = "Name the column that orders them with --columns time=NAME."


class History(NamedTuple):
    """Rows are by episode, then in order. One that nothing is known to follow is left out."""

    rows: Ints
    successors: Ints  # the row after each; an ending's is itself
    terminated: Bools
    is_first: Bools
    episodes: int
    notes: tuple[str, ...]


def history_of(
    table: LogTable, state: Ints, action: Ints, terminated: Bools, truncated: Bools
) -> History:
    episode = table.episodes
    order, is_last = _in_order(table, episode)
    order = order.astype(np.int32)  # a large log needs the room
    if episode is not None and "time" not in table:
        _refuse_reordered(table, order, is_last, terminated, state, action)
    closing = np.zeros(len(order), dtype=np.bool_)
    closing[order] = is_last

    def behaves(own: slice, marked: Bools, is_flag: bool) -> bool:
        return is_flag if episode is None else bool(closing[own][marked].all())

    flagged = unnamed_endings(table, terminated | truncated, behaves)
    if episode is None:
        _refuse_unnamed_units(table)

    ended = (terminated | (flagged & ~truncated))[order]
    is_last |= ended | truncated[order]
    gaps = _gaps(table, order, is_last)
    is_first, is_cut = np.r_[True, is_last[:-1]], (is_last | gaps) & ~ended
    if is_cut.all():
        raise TabqError(
            f"In {table.parts[0].name}, no row has a next state: none ends its episode, and none "
            "is followed by another of the same episode. Name a column with --columns "
            "next_state=NAME, episode=NAME or done=NAME."
        )
    notes = _notes(table, int(np.count_nonzero(is_cut & ~gaps)), int(gaps.sum()), bool(ended.any()))
    kept = ~is_cut
    successors = np.where(ended, order, np.roll(order, -1))[kept]
    return History(order[kept], successors, ended[kept], is_first[kept], int(is_last.sum()), notes)


def _in_order(table: LogTable, episode: Ints | None) -> tuple[Ints, Bools]:
    """The rows by episode and time, and which of those are the last of their episode."""
    n_rows = int(table.file_ends[-1])
    times = [table.column("time", index) for index in range(table.widths.get("time", 0))]
    groupings = [[] if episode is None else [episode]]
    if len(table.parts) > 1:
        # A unit's times may run on from file to file. If they clash, the files reuse its name.
        files = np.repeat(np.arange(len(table.parts)), np.diff(table.file_ends, prepend=0))
        groupings = [*(groupings if times else []), [files, *groupings[0]]]
    for groups in groupings:
        order = np.lexsort([*groups, *times][::-1]) if groups or times else np.arange(n_rows)
        is_last = _changes(groups, order)
        if not times or not (ties := ~is_last & ~_changes(times, order)).any():
            return order, is_last
    if episode is None and _restarts(table, times[0]):
        is_last = np.r_[np.diff(times[0]) <= 0, True]
        is_last[table.file_ends - 1] = True
        return np.arange(n_rows), is_last
    raise _tie(table, *order[ties.argmax() :][:2].tolist())


def _changes(columns: list[Ints], order: Ints) -> Bools:
    """Whether any of the columns differs in the row that follows. The very last row counts."""
    changes = np.arange(len(order)) == len(order) - 1
    for column in columns:
        ordered = column[order]
        changes[:-1] |= ordered[1:] != ordered[:-1]
    return np.asarray(changes)


def _restarts(table: LogTable, steps: Ints) -> bool:
    """Whether the time only counts up in ones, and goes back to its start for each episode."""
    is_next, is_start = np.diff(steps) == 1, steps[1:] == steps[0]
    is_sorted = (np.diff(steps) >= 0).all()  # then it is units that take turns
    return table.widths["time"] == 1 and bool((is_next | is_start).all()) and not is_sorted


def _tie(table: LogTable, one: int, other: int) -> TabqError:
    part, first = table.locate(one)
    rows = part.row_numbers([first, first + other - one])
    whose = f" for the same {' and '.join(table.names('episode'))}" if "episode" in table else ""
    remedy = (
        "Remove a repeated row, or name what orders them with --columns time=NAME+NAME."
        if whose
        else "If they belong to different units, name that column with --columns episode=NAME."
    )
    return TabqError(
        f"In {part.name}, rows {rows[0]} and {rows[1]} have the same "
        f"{' and '.join(table.names('time'))}{whose}, so their order is ambiguous. {remedy}"
    )


def _refuse_reordered(
    table: LogTable, order: Ints, is_last: Bools, ended: Bools, state: Ints, action: Ints
) -> None:
    """With no time, the file's order is all there is. These are signs that it was lost."""
    prefix = f"In {table.parts[0].name}, the order of the rows is ambiguous:"
    endings = np.add.reduceat(ended[order], np.flatnonzero(np.r_[True, is_last[:-1]]), dtype=int)
    if endings.max() == 1 and (ended[order] & ~is_last).sum() > 0.1 * endings.sum():
        raise TabqError(f"{prefix} episodes go on after the row that ends them. {_NAME_THE_TIME}")
    if (np.diff(order)[~is_last[:-1]] > 1).any():  # the episodes take turns
        for name, column in (("state", state), ("action", action)):
            if is_grouped(column):
                raise TabqError(f"{prefix} they are sorted by {name}. {_NAME_THE_TIME}")


def _refuse_unnamed_units(table: LogTable) -> None:
    """Any unused column could tell units apart, whose rows would otherwise be chained together."""
    for part in table.parts:
        header = part.source.header
        if unused := [
            p for p in table.schema.unused(header, part.roles) if p not in part.found_flags
        ]:
            names = listed([header[place] for place in unused], 20)
            raise TabqError(
                f"In {part.name}, there is no next_state column, and no episode column to say "
                f"which row follows which. If one of {names} is either, name it with "
                "--columns next_state=NAME or episode=NAME. If each row simply follows the one "
                f"before, add {option('ignore', header, unused)}."
            )


def _gaps(table: LogTable, order: Ints, is_last: Bools) -> Bools:
    """The rows after which a step is missing, if the time counts steps or keeps to a schedule."""
    if table.widths.get("time") == 1 and not is_last.all():
        strides = np.diff(table.column("time", 0)[order], append=0)
        strides /= np.median(strides[~is_last])
        regular = np.mean(np.abs(strides[~is_last] - 1) < 0.15)  # months differ a little
        if regular > (0.5 if plain_name(table.names("time")[0]) in COUNTERS else 0.9):
            return np.asarray((strides > 1.75) & ~is_last)
    return np.zeros(len(order), dtype=np.bool_)


def _notes(table: LogTable, cuts: int, gaps: int, has_endings: bool) -> tuple[str, ...]:
    whose = f" of the same {' and '.join(table.names('episode'))}" if "episode" in table else ""
    order = f"by {' and '.join(table.names('time'))}" if "time" in table else "as they stand"
    notes = [f"Each row is one step, and leads to the next row{whose}, in order {order}."]
    if cuts:
        notes.append(
            f"Last rows that did not end an episode ({cuts:,}) serve only as next states."
            + ("" if has_endings else " If they did end one, mark them in a column called done.")
        )
    if gaps:
        notes.append(f"Rows before a missing step ({gaps:,}) serve only as next states.")
    return tuple(notes)
