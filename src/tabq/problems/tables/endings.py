"""An end flag under a name that tabq does not know. Ignoring one would change every value."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Protocol

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.problems.tables.cells import NO, YES, Cells, Words
from tabq.problems.tables.columns import option, plain_name
from tabq.problems.tables.reading import Table

_ENDS = "done|finish(ed)?|end(s|ed)?|over|termin(al|ated?|ation)|final|last|absorbing|completed?"
_FILLERS = "(is|has|the|of|ep|episode|game|trial|run|step|state|next|flag)*"
_END_NAME = re.compile(f"{_FILLERS}({_ENDS}){_FILLERS}")
_OPPOSITE_NAME = re.compile(f"{_FILLERS}((not|non|un)({_ENDS})|alive|continues?|ongoing){_FILLERS}")


class Judge(Protocol):
    def may_end_at(self, marked: Bools) -> bool: ...
    def end_at(self, marked: Bools, is_flag: bool) -> bool: ...


def unnamed_endings(table: Table, state: Ints, next_state: Ints, ended: Bools) -> Bools:
    """The rows that an unused column marks as endings, beyond those known to have `ended`.

    A column with both the name and the behaviour of an end flag is taken for one, and the table's
    notes say so. With only one of the two it is an error, since only the user can tell.
    """
    return spare_endings(table, ended, lambda own: _Moves(table, own, state, next_state, ended))


def is_end_name(plain_name: str) -> bool:
    return bool(_END_NAME.fullmatch(plain_name))


def spare_endings(table: Table, ended: Bools, judge: Callable[[slice], Judge]) -> Bools:
    """The same, by any `judge` of how a column behaves in one file's rows."""
    found, first = np.zeros(len(ended), dtype=np.bool_), 0
    for part in table.parts:
        own = slice(first, first := first + len(part))
        suspects = [one for place in part.spare for one in _suspects(part, place, judge(own))]
        for place, marked, is_sure in sorted(suspects, key=lambda one: not one[2]):
            if (marked & ~ended[own] & ~found[own]).any():
                if not is_sure:
                    raise _question(part, place, marked)
                found[own] |= marked
                part.found_flags.append(place)
    return found


def _suspects(part: Cells, place: int, rows: Judge) -> Iterator[tuple[int, Bools, bool]]:
    """The column, the rows that it may mark as endings, and whether that is beyond doubt."""
    spare, name = part.spare[place], plain_name(part.source.header[place])
    if (flag := _as_flag(spare)) is not None:
        is_named, behaves = is_end_name(name), rows.end_at(flag, is_flag=True)
        if behaves or (is_named and rows.may_end_at(flag)):
            yield place, flag, behaves and is_named
        if _OPPOSITE_NAME.fullmatch(name) and rows.may_end_at(~flag):
            yield place, ~flag, False
    for usual in range(len(spare.texts)):  # such as "running", among "won" and "lost"
        if rows.end_at(marked := spare.codes != usual, is_flag=False):
            yield place, marked, False


def _as_flag(spare: Words) -> Bools | None:
    if not set(spare.texts) <= {*YES, *NO, ""}:
        return None
    return np.isin(spare.texts, YES)[spare.codes]


def _question(part: Cells, place: int, marked: Bools) -> TabqError:
    header, flag = part.source.header, _as_flag(part.spare[place])
    remedy = "add a column called done, which is 1 in those rows and 0 in the others"
    if flag is not None and (flag == marked).all():
        remedy = f"add {option('done', header, [place])}"
        if "probability" not in part.roles:
            remedy += " (with truncated in place of done, for a time limit)"
    return TabqError(
        f"In {part.name}: the column {header[place]!r} seems to mark where episodes end, first "
        f"in row {part.row_numbers([int(marked.argmax())])[0]}. If it does, {remedy}. "
        f"If it does not, add {option('ignore', header, [place])}."
    )


class _Moves:
    """What one file's rows show about where episodes stop."""

    def __init__(
        self, table: Table, own: slice, state: Ints, next_state: Ints, ended: Bools
    ) -> None:
        self.state, self.next_state, self.open = state[own], next_state[own], ~ended[own]
        self.episode = None if table.episodes is None else table.episodes[own]
        self.reward = next((table.column(r)[own] for r in ("reward", "cost") if r in table), None)
        self.is_model = "probability" in table

    def may_end_at(self, marked: Bools) -> bool:
        """No episode ends twice."""
        if self.episode is None:
            return True
        return len(np.unique(self.episode[marked])) == np.count_nonzero(marked)

    def end_at(self, marked: Bools, is_flag: bool) -> bool:
        on, off = marked & self.open, ~marked & self.open
        if not (on.any() and off.any()):
            return False
        # A simulator that resets itself shows its start as the next state of every ending.
        restarts = (self.next_state[on] == self.next_state[on.argmax()]).all()
        if self.is_model:
            by_outcome = _splits(self.next_state, on, off) or _splits(self.reward, on, off)
            return is_flag and bool(restarts or by_outcome)
        if self._breaks[off].mean() > 0.6 * (1 - self._chance_of_following):  # not in order
            stands_out = self._stranded[on].mean() > max(0.2, 3 * self._stranded[off].mean())
            is_like = stands_out or (is_flag and (restarts or _splits(self.next_state, on, off)))
            return bool(is_like and (is_flag or on.sum() > 2) and self.may_end_at(marked))
        if self.episode is not None:
            return bool(self._breaks[on].mean() > 0.95) and self.may_end_at(marked)
        beginnings = self.state[np.r_[True, self._breaks[:-1]]]
        if (self._breaks[on] | np.isin(self.next_state[on], beginnings)).mean() < 0.95:
            return False
        stands_out = self._breaks[on].mean() > max(0.2, 3 * self._breaks[off].mean())
        return bool((stands_out and (is_flag or on.sum() > 2)) or (restarts and is_flag))

    @cached_property
    def _breaks(self) -> Bools:
        """The rows that the next row of their episode does not follow on from."""
        if self.episode is None:
            return np.asarray(np.r_[self.next_state[:-1] != self.state[1:], True])
        order = np.argsort(self.episode, kind="stable")
        this, after = order[:-1], order[1:]
        breaks = np.ones(len(order), dtype=np.bool_)
        breaks[this] = self.next_state[this] != self.state[after]
        breaks[this] |= self.episode[this] != self.episode[after]
        return breaks

    @cached_property
    def _chance_of_following(self) -> float:
        shares = np.bincount(self.state, minlength=self.next_state.max() + 1) / len(self.state)
        return float(shares[self.next_state].mean())

    @cached_property
    def _stranded(self) -> Floats:
        """Of the arrivals at each row's next state, the share that no departure matches."""
        both = np.r_[self.state, self.next_state].astype(np.int64)
        if self.episode is not None:
            both += np.tile(self.episode, 2) * (
                both.max() + 1
            )  # so that no two episodes' states meet
        places = np.unique(both, return_inverse=True)[1].reshape(2, -1)
        leaving, arriving = (np.bincount(one, minlength=places.max() + 1) for one in places)
        return np.asarray(np.maximum(arriving - leaving, 0)[places[1]] / arriving[places[1]])


def _splits(values: Ints | Floats | None, on: Bools, off: Bools) -> bool:
    """Whether the values alone tell the marked rows from the others."""
    return values is not None and not np.isin(values[off], values[on]).any()
