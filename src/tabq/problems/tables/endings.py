"""An end flag under a name that tabq does not know. Ignoring one would change every value."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.problems.tables.cells import NO, YES, Cells
from tabq.problems.tables.columns import option, plain_name
from tabq.problems.tables.reading import Table

_ENDS = "done|finish(ed)?|end(s|ed)?|over|termin(al|ated?|ation)|final|last|absorbing|completed?"
_FILLERS = "(is|has|the|of|ep|episode|game|trial|run|step|state|next|flag)*"
END_NAME = re.compile(f"{_FILLERS}({_ENDS}){_FILLERS}")
_OPPOSITE_NAME = re.compile(f"{_FILLERS}((not|non|un)({_ENDS})|alive|continues?|ongoing){_FILLERS}")

# Whether episodes seem to end at the marked ones of a file's rows, and the mark is a plain "yes".
Judge = Callable[[slice, Bools, bool], bool]


def unnamed_endings(table: Table, ended: Bools, behaves: Judge) -> Bools:
    """The rows that an unused column marks as endings, beyond those known to have `ended`.

    A column with both the name and the behaviour of an end flag is taken for one, and the table's
    notes say so. With only one of the two it is an error, since only the user can tell.
    """
    found, first = np.zeros(len(ended), dtype=np.bool_), 0
    for part in table.parts:
        own = slice(first, first := first + len(part))
        suspects = []
        for place, marked, is_flag, is_named in _markings(part):
            if not (marked & ~ended[own]).any() or _ends_twice(table, own, marked):
                continue
            if (is_like := behaves(own, marked, is_flag)) and is_named and is_flag:
                found[own] |= marked
                part.found_flags.append(place)
            elif is_like or is_named:
                suspects.append((place, marked, is_flag))
        for place, marked, is_flag in suspects:
            if (marked & ~ended[own] & ~found[own]).any():
                raise _question(part, place, marked, is_flag)
    return found


def by_moves(table: Table, state: Ints, next_state: Ints, ended: Bools) -> Judge:
    """For a table whose rows have a next state."""

    def behaves(own: slice, marked: Bools, is_flag: bool) -> bool:
        on, off, after = marked & ~ended[own], ~marked & ~ended[own], next_state[own]
        if not off.any():
            return False
        # A simulator that resets itself shows its start as the next state of every ending.
        restarts = is_flag and bool((after[on] == after[on.argmax()]).all())
        if "probability" in table:
            paid = (table.column(role) for role in ("reward", "cost") if role in table)
            return restarts or (is_flag and any(_splits(x, on, off) for x in (after, *paid)))
        episode = None if table.episodes is None else table.episodes[own]
        breaks, stranded = _signs_of_stopping(state[own], after, episode)
        if episode is None:  # after an ending, the next row may begin where this one led
            goes_on = ~breaks & np.isin(after, state[own][np.roll(breaks, 1)], invert=True)
            if goes_on[on].mean() > 0.05:
                return False
        elif breaks[on].mean() < 0.5:  # in a shuffled episode, some rows follow on by chance
            return False
        stands_out = any(x[on].mean() > max(0.2, 3 * x[off].mean()) for x in (breaks, stranded))
        if is_flag:
            return stands_out or restarts or _splits(after, on, off)
        return stands_out and int(on.sum()) > 2

    return behaves


def _markings(part: Cells) -> Iterator[tuple[int, Bools, bool, bool]]:
    """Each column, the rows it may mark, whether those say "yes", and whether its name agrees."""
    for place, (texts, codes) in part.spare.items():
        name = plain_name(part.source.header[place])
        if set(texts) <= {*YES, *NO, ""}:
            yes = np.isin(texts, YES)[codes]
            yield place, yes, True, bool(END_NAME.fullmatch(name))
            yield place, ~yes, False, bool(_OPPOSITE_NAME.fullmatch(name))
        else:  # all but a usual word, such as "running" among "won" and "lost"
            yield from ((place, codes != usual, False, False) for usual in range(len(texts)))


def _ends_twice(table: Table, own: slice, marked: Bools) -> bool:
    """No episode does, though a unit in a history may live several lives."""
    if table.episodes is None or "next_state" not in table:
        return False
    return bool(np.bincount(table.episodes[own][marked]).max() > 1)


def _signs_of_stopping(state: Ints, next_state: Ints, episode: Ints | None) -> tuple[Bools, Floats]:
    """The rows that the next one of their episode does not follow on from. And, for rows in any
    order, the share of the arrivals at each row's next state that no departure matches."""
    both = np.array([state, next_state], dtype=np.int64)
    if episode is not None:  # so that no two episodes' states meet
        both = np.unique(both + episode * (both.max() + 1), return_inverse=True)[1]
    order = np.arange(len(state)) if episode is None else np.argsort(episode, kind="stable")
    breaks = np.ones(len(state), dtype=np.bool_)
    breaks[order[:-1]] = both[1, order[:-1]] != both[0, order[1:]]
    leaving, arriving = (np.bincount(one, minlength=both.max() + 1) for one in both)
    return breaks, np.maximum(arriving - leaving, 0)[both[1]] / arriving[both[1]]


def _splits(values: Ints | Floats, on: Bools, off: Bools) -> bool:
    """Whether the values alone tell the marked rows from the others."""
    return not np.isin(values[off], values[on]).any()


def _question(part: Cells, place: int, marked: Bools, is_flag: bool) -> TabqError:
    header = part.source.header
    remedy = "add a column called done, which is 1 in those rows and 0 in the others"
    counting = " (with measure in place of ignore, to have it added up)" * is_flag
    if is_flag:
        remedy = f"add {option('done', header, [place])}"
        if "probability" not in part.roles:
            remedy += " (with truncated in place of done, for a time limit)"
    return TabqError(
        f"In {part.name}: the column {header[place]!r} seems to mark where episodes end, first "
        f"in row {part.row_numbers([int(marked.argmax())])[0]}. If it does, {remedy}. "
        f"If it does not, add {option('ignore', header, [place])}{counting}."
    )
