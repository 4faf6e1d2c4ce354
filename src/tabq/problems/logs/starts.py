"""Where a log's episodes begin, whether or not its rows are in order."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints


class Trail(NamedTuple):
    state: Ints
    next_state: Ints
    is_last: Bools  # the row says that its episode stops there
    episode: Ints | None
    file_ends: Ints  # the row after each file's last


class Start(NamedTuple):
    chances: Floats
    samples: int  # how many episodes it was counted from; 0 if it is not an estimate
    note: str = ""


def start_of(trail: Trail, states: Sequence[Hashable]) -> Start:
    counts, breaks = _first_rows(trail, len(states))
    # Rows that are sorted by state often follow on too, so an order with breaks is not trusted
    # if fewer episodes account for the same rows.
    if counts is None or breaks > counts.sum() / 10:
        unordered = _unmatched_departures(trail, len(states))
        if (
            counts is None
            or is_grouped(trail.state)
            or is_grouped(trail.next_state)
            or (unordered is not None and unordered.sum() <= counts.sum())
        ):
            counts = unordered
    if counts is None:
        note = "The rows do not show where episodes begin, so values are averaged over the rows."
        start = start_from(np.bincount(trail.state, minlength=len(states)), states)
        return start._replace(note=f"{note} --start changes that.")
    return start_from(counts, states)


def start_from(counts: Ints, states: Sequence[Hashable]) -> Start:
    """`counts` is how many episodes begin in each state."""
    total = int(counts.sum())
    if np.count_nonzero(counts) == 1:
        note = f"Values are from {states[int(counts.argmax())]!r}, where the log begins."
    else:
        note = f"Values are averaged over the first states of {total:,} episodes."
    return Start(counts / total, total if total > 1 else 0, f"{note} --start changes that.")


def is_grouped(column: Ints) -> bool:
    """Whether there are several labels, and each one's rows stand together, as after sorting."""
    changes = np.count_nonzero(column[1:] != column[:-1])
    return bool(0 < changes == np.count_nonzero(np.bincount(column)) - 1)


def _first_rows(trail: Trail, n_states: int) -> tuple[Ints | None, int]:
    """How many episodes begin in each state, if each row follows on from the one before; and how
    many rows, within a file, fail to."""
    state, after, is_last, episode, file_ends = trail
    new_file = np.zeros(len(state), dtype=np.bool_)
    new_file[file_ends[:-1]] = True
    if episode is not None:
        heads = episode[np.r_[True, (episode[1:] != episode[:-1]) | new_file[1:]]]
        if len(np.unique(heads)) * len(file_ends) < len(heads):  # episodes take turns
            order = np.argsort(episode, kind="stable")
            state, after, episode = state[order], after[order], episode[order]
            is_last = is_last[order]
            files = np.cumsum(new_file, dtype=np.int32)[order]
            new_file[1:] = files[1:] != files[:-1]
    goes_on = ~is_last[:-1] if episode is None else ~is_last[:-1] & (episode[1:] == episode[:-1])
    follows = after[:-1] == state[1:]
    if goes_on.any():
        arrivals, departures = (np.bincount(x, minlength=n_states) for x in (after, state))
        by_chance = float(arrivals / len(state) @ departures / len(state))
        # Without ids or flags, each end of an episode is a break too.
        needed = 0.9 if episode is not None else (1 + 2 * by_chance) / 3
        if follows[goes_on].mean() < needed:
            return None, 0
    breaks = int(np.count_nonzero(goes_on & ~follows & ~new_file[1:]))
    if episode is not None:  # and rows that come after their episode's ending
        breaks += int(
            np.count_nonzero(is_last[:-1] & (episode[1:] == episode[:-1]) & ~new_file[1:])
        )
    # Within a named episode, a break is a missing row, unless another file reuses the name.
    goes_on &= follows if episode is None else follows | ~new_file[1:]
    return np.bincount(state[np.r_[True, ~goes_on]], minlength=n_states), breaks


def _unmatched_departures(trail: Trail, n_states: int) -> Ints | None:
    """An episode leaves its first state once more than it arrives there, in whatever order."""
    leaving, arriving = trail.state, trail.next_state[~trail.is_last]
    if trail.episode is None:
        surplus = np.bincount(leaving, None, n_states) - np.bincount(arriving, None, n_states)
        counts = np.maximum(surplus, 0)
    else:
        shift = trail.episode.astype(np.int64) * n_states
        left, departures = np.unique(leaving + shift, return_counts=True)
        arrived = np.sort(arriving + shift[~trail.is_last])
        surplus = departures - (arrived.searchsorted(left, "right") - arrived.searchsorted(left))
        counts = np.bincount(np.repeat(left % n_states, surplus.clip(0)), minlength=n_states)
    # Rows that were sampled one by one leave surpluses too, but no endings to match them.
    endings = 1.05 * trail.is_last.sum() + len(trail.file_ends)
    is_whole = trail.episode is not None or counts.sum() <= endings
    return counts if is_whole and counts.any() else None
