"""Following every fall of the draws along one path of a step, for many pairs at once.

Draws that have not met are kept in separate tables, and a table forgets each number once nothing
more needs it. So independent draws are never multiplied out, and a sum of draws is a convolution.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.problems.simulators.draws.laws import NEGLIGIBLE, Law, Tails, law_of
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.timing import SQUARE
from tabq.problems.simulators.tracing.columns import (
    ON_COLUMNS,
    distinct_rows,
    on_columns,
    row_by_row,
)
from tabq.problems.simulators.tracing.joint import Joint, moments, sums
from tabq.problems.simulators.tracing.numbering import chosen_runs, distinct, groups
from tabq.problems.simulators.tracing.plan import PathPlan
from tabq.problems.simulators.tracing.traced import Role

_FAILED = Law([np.nan], [1.0])  # type: ignore[list-item]


class Fork(NamedTuple):
    """Pairs that may leave a path at a guard, all with the same value there."""

    guard: int
    value: float  # NaN if the operation at that place failed
    pairs: Ints
    witness: int  # one of them, which leaves on these first draws
    picks: Sequence[float] = ()
    chance: float = 1.0


class Reached(NamedTuple):
    """The outcomes at the end of a path. Each pair has the rows of its kind."""

    pairs: Ints
    kinds: Ints
    rows: Joint
    reward: Floats  # what each pair adds to its rows' rewards
    done: Bools  # for each row
    parts_by_pair: dict[int, Any]  # the next state's numbers, by their place in it
    parts_by_row: dict[int, Floats]
    times: dict[str, Floats]  # for each row
    measures: dict[str, Floats]  # what these outcomes add to each pair's mean


class Following:
    """One run along a path. A column is held for each pair, for each kind, or, if it is random, in
    one of the tables. Guards up to `since` belong to the path that this one was found from."""

    def __init__(self, plan: PathPlan, since: int, tails: Tails) -> None:
        self.plan, self.since, self.tails = plan, since, tails
        self.forks: list[Fork] = []

    def run(self, inputs: Sequence[Floats], pairs: Ints, room: int) -> Reached | None:
        """None if no pair gets to the end. Each different reward is an outcome of its own, if that
        makes no more than `room` outcomes."""
        self.pairs, self.by_pair = pairs, dict[int, Any]()
        for at in self.plan.early:
            role, _, _, value = self.plan.operations[at]
            if role in (Role.INPUT, Role.CONSTANT):
                self.by_pair[at] = inputs[at][self.pairs] if role is Role.INPUT else value
            elif not self._do_for_pairs(at):
                return None
        self._sort_into_kinds()
        return self._outcomes(room) if all(map(self._do_for_kinds, self.plan.by_kind)) else None

    def _do_for_pairs(self, at: int) -> bool:
        operation = self.plan.operations[at]
        column = self.by_pair[at] = self._result(at, [self.by_pair[a] for a in operation.arguments])
        if (leaving := self._leaving(at, column)) is not None:
            for value, rows in _by_value(column, leaving):
                self.forks.append(Fork(at, value, self.pairs[rows], self.pairs[rows[0]]))
            self._keep_pairs(~leaving)
        return len(self.pairs) > 0

    def _sort_into_kinds(self) -> None:
        given = {at: self.by_pair[at] for at in self.plan.kind_by}
        columns = [each for each in given.values() if type(each) is np.ndarray]
        self.kinds, firsts = distinct(columns, len(self.pairs))
        self.by_kind, self.n_kinds = _rows_of(given, firsts), len(firsts)
        self.tables: list[Joint] = []

    def _do_for_kinds(self, at: int) -> bool:
        operation = self.plan.operations[at]
        table = self._table_for(at)
        arguments = [self._column(table, each) for each in operation.arguments]
        if operation.role is Role.DRAW:
            table, column = self._drawn(table, at, arguments)
            table.picks[at] = column
        else:
            column = self._result(at, arguments)
        is_random = self.plan.is_random[at]
        if operation.role is not Role.GUARD:
            (table.columns if is_random else self.by_kind)[at] = column
        if (leaving := self._leaving(at, column)) is not None:
            if at > self.since:
                self._fork(table, at, column, leaving)
            table = table.take(~leaving)
        if is_random:
            self.tables.append(table)
        if leaving is not None:
            self._keep_kinds(np.bincount(table.kind, minlength=self.n_kinds) > 0)
        return self.n_kinds > 0

    def _table_for(self, at: int) -> Joint:
        """Takes out the tables that hold an operation's arguments, and makes them one."""
        role, _, arguments, _ = self.plan.operations[at]
        own = [table for table in self.tables if table.columns.keys() & set(arguments)]
        self.tables = [table for table in self.tables if not table.columns.keys() & set(arguments)]
        if len(own) > 1 or role is Role.DRAW:  # rows are about to multiply
            last_use = self.plan.last_use
            own = [t.marginal(c for c in t.columns if last_use.get(c, 0) >= at) for t in own]
        return reduce(Joint.times, own) if own else Joint.certain(self.n_kinds)

    def _column(self, table: Joint, at: int) -> Any:
        if at in table.columns:
            return table.columns[at]
        own = self.by_kind[at]
        return own[table.kind] if type(own) is np.ndarray else own

    def _result(self, at: int, arguments: list[Any]) -> Floats:
        operation = self.plan.operations[at]
        if operation.role is Role.GUARD:
            return np.asarray(arguments[0])
        with np.errstate(all="ignore"):
            column = on_columns(operation, arguments)
        if column is None:
            column, _ = row_by_row(operation.function, arguments, self._examples(at))
        return column

    def _examples(self, at: int) -> list[Any]:
        return [self.plan.operations[each].value for each in self.plan.operations[at].arguments]

    def _leaving(self, at: int, column: Floats) -> Bools | None:
        """The rows that break a guard, or for which the operation failed, if there are any."""
        role, function, _, value = self.plan.operations[at]
        if function in ON_COLUMNS:
            return None
        leaving: Bools = column != value if role is Role.GUARD else np.isnan(column)
        return leaving if leaving.any() else None

    def _drawn(self, table: Joint, at: int, parameters: list[Any]) -> tuple[Joint, Floats]:
        """The table with a row for each value of the draw, and those values."""
        which, given = np.zeros(len(table.kind), np.intp), [tuple(parameters)]
        if np.ndarray in map(type, parameters):
            which, given = distinct_rows(parameters, self._examples(at))  # type: ignore[assignment]
        laws = [_law_or_failure(self.plan.operations[at].function, each) for each in given]
        self.tails.is_cut |= any(law.is_cut for law in laws)
        sizes = np.array([len(law.values) for law in laws])
        table = table.repeated(sizes[which])
        places = chosen_runs(sizes, which)
        table.chance *= np.concatenate([law.chances for law in laws])[places]
        values = np.concatenate([law.values for law in laws], dtype=float)[places]
        # Far below what a walk of the branches drops, since those would add up here.
        if not (is_kept := table.chance > NEGLIGIBLE**2).all():
            return table.take(is_kept), values[is_kept]
        return table, values

    def _fork(self, table: Joint, at: int, column: Floats, leaving: Bools) -> None:
        """For each other value, note the pairs that may have it, and its likeliest draws."""
        others = np.ones(self.n_kinds)  # the chance that the other tables have kept to the path
        for other in self.tables:
            others *= np.bincount(other.kind, other.chance)
        chances, order = table.chance * others[table.kind], self.kinds.argsort(kind="stable")
        sizes = np.bincount(self.kinds)
        starts = sizes.cumsum() - sizes
        for value, rows in _by_value(column, leaving):
            row, kinds = rows[chances[rows].argmax()], np.unique(table.kind[rows])
            picks = {draw: values[row] for draw, values in table.picks.items()}
            for other in self.tables:
                first, end = other.kind.searchsorted([table.kind[row], table.kind[row] + 1])
                likeliest = first + other.chance[first:end].argmax()
                picks |= {draw: values[likeliest] for draw, values in other.picks.items()}
            pairs = self.pairs[order[chosen_runs(sizes, kinds)]]
            witness = self.pairs[order[starts[table.kind[row]]]]
            known = [picks[draw] for draw in sorted(picks) if draw < at]
            self.forks.append(Fork(at, value, pairs, witness, known, chances[row]))

    def _keep_pairs(self, kept: Bools) -> None:
        self.pairs, self.by_pair = self.pairs[kept], _rows_of(self.by_pair, kept)

    def _keep_kinds(self, kept: Bools) -> None:
        if kept.all():
            return
        new = (kept.cumsum() - 1).astype(np.int32)
        self._keep_pairs(kept[self.kinds])
        self.kinds, self.n_kinds = new[self.kinds[kept[self.kinds]]], int(kept.sum())
        self.by_kind = _rows_of(self.by_kind, kept)
        self.tables = [table.take(kept[table.kind]) for table in self.tables]
        for table in self.tables:
            table.kind = new[table.kind]

    def _outcomes(self, room: int) -> Reached:
        plan, tables = self.plan, self.tables or [Joint.certain(self.n_kinds)]
        for at in plan.late:
            self.by_pair[at] = self._result(
                at, [self.by_pair[a] for a in plan.operations[at].arguments]
            )
        kept = [*plan.parts, plan.done, plan.variance, *plan.times.values()]
        for table in tables:
            table.picks, table.reward = {}, _total(plan.terms, table.columns, len(table.kind))
            self.tails.weigh(table.chance, table.reward)
        merged = [table.marginal(kept, by_reward=True) for table in tables] if room > 0 else []
        sizes = np.prod([table.counts() for table in merged], axis=0, dtype=float)
        if not merged or sizes[self.kinds].sum() > room:
            merged = [table.marginal(kept) for table in tables]
        rows = reduce(Joint.times, merged)
        rows.variance += self._column(rows, plan.variance)
        reward = _total(plan.terms, self.by_pair, len(self.pairs))
        self.tails.weigh(rows.chance, np.abs(reward).max())
        done = np.broadcast_to(self._column(rows, plan.done), rows.kind.shape)
        if ((done != 0) & (done != 1)).any():
            raise OneAtATime("what it gives as done is not always True or False")
        by_pair, by_row = (
            {place: own[at] for place, at in enumerate(plan.parts) if at in own}
            for own in (self.by_pair, rows.columns)
        )
        times = {name: self._column(rows, at) + 0 * rows.chance for name, at in plan.times.items()}
        measures = dict[str, Floats]()
        for name, terms in plan.measures.items():
            share, square = self._shares(terms, tables)
            measures[name] = measures.get(name, 0) + share
            if not name.startswith(SQUARE):
                measures[SQUARE + name] = measures.get(SQUARE + name, 0) + square
        return Reached(
            self.pairs, self.kinds, rows, reward, done == 1, by_pair, by_row, times, measures
        )

    def _shares(self, terms: dict[int, float], tables: list[Joint]) -> Floats:
        """For each pair, the chance of this path times a measure's mean and mean square on it."""
        drawn, chance = np.zeros((2, self.n_kinds)), np.ones(self.n_kinds)
        for table in tables:
            amounts = _total(terms, table.columns, len(table.kind))
            drawn += moments(table.kind, table.chance, amounts)
            chance *= sums(table.kind, table.chance)
        mean = _total(terms, self.by_pair, len(self.pairs)) + drawn[0, self.kinds]
        return np.asarray(chance[self.kinds] * [mean, mean**2 + drawn[1, self.kinds]])


def _total(terms: dict[int, float], columns: dict[int, Any], count: int) -> Floats:
    total = np.zeros(count)
    for at in terms.keys() & columns.keys():
        total += terms[at] * columns[at]
    return total


def _rows_of(columns: dict[int, Any], rows: Ints | Bools) -> dict[int, Any]:
    return {at: each[rows] if type(each) is np.ndarray else each for at, each in columns.items()}


def _by_value(column: Floats, chosen: Bools) -> list[tuple[float, Ints]]:
    rows = np.flatnonzero(chosen)
    return [(float(column[rows[own[0]]]), rows[own]) for own in groups(column[rows])]


def _law_or_failure(name: str, parameters: tuple[object, ...]) -> Law:
    try:
        return law_of(name, *parameters)
    except (ValueError, TypeError):  # a plain call will show the error, with its line
        return _FAILED
