"""A fitted policy in print, with the rows behind each recommendation."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from tabq.arrays import Ints
from tabq.evaluation.q_table import QTable
from tabq.problems.horizon import timed
from tabq.problems.logs.bins import Bins, range_label, range_labels
from tabq.problems.parts import parts_of
from tabq.reports.policy_tables import LISTED_STATES
from tabq.reports.report import Listing


def policy_table(table: QTable, bins: Bins | None) -> Listing:
    """The most often logged states, if there are too many to list."""
    if bins:
        return _ranges(table, bins)
    acting = np.flatnonzero(table.policy >= 0)
    more, footer = len(acting) - LISTED_STATES, ""
    if more > 0:
        acting = acting[
            np.argsort(-_visits(table)[acting].sum(axis=1), kind="stable")[:LISTED_STATES]
        ]
        footer = _MORE.format(more)
    return Listing("Policy", _HEADER, [_row(table, state) for state in acting.tolist()], footer)


def _ranges(table: QTable, bins: Bins) -> Listing:
    """Neighbouring ranges of the most finely cut column are joined where their action is one."""
    along = max(reversed(range(len(bins.names))), key=lambda index: len(bins.edges[index] or ()))
    edges = bins.edges[along] or ()
    place_of = {label: place for place, label in enumerate(range_labels(edges))}
    lines: dict[tuple[str, ...], list[tuple[int, int]]] = {}
    for state in np.flatnonzero(table.policy >= 0).tolist():
        others = list(map(str, parts_of(table.states[state])))
        place = place_of[others.pop(along)]
        lines.setdefault(tuple(others), []).append((place, state))

    rows = []
    for rest, line in lines.items():
        # Along an unbroken run of ranges, the place keeps step with the count.
        for _, run in groupby(enumerate(line), lambda x: (x[1][0] - x[0], table.policy[x[1][1]])):
            places, states = zip(*(one for _, one in run), strict=True)
            cells = (*rest, range_label(edges, places[0], places[-1]), *_row(table, *states)[1:])
            rows.append((int(_visits(table)[list(states)].sum()), cells))
    footer, more = "", len(rows) - LISTED_STATES
    if more > 0:
        busiest = sorted(range(len(rows)), key=lambda row: -rows[row][0])[:LISTED_STATES]
        rows, footer = [rows[row] for row in sorted(busiest)], _MORE.format(more)
    names = (*bins.names[:along], *bins.names[along + 1 :], bins.names[along])
    return Listing("Policy", (*names, *_HEADER[1:]), [cells for _, cells in rows], footer)


def answers_table(table: QTable, asked: Sequence[object]) -> Listing:
    log, rows = table.problem, []
    for state in asked:
        row = log.find_state(timed(log, state, log.horizon))
        unseen = (str(state), "none: the log never saw an action there", "0 of 0", "")
        rows.append(_row(table, row) if row is not None and table.known[row] else unseen)
    return Listing("Advice for the first step" if log.horizon else "Advice", _HEADER, rows)


_HEADER = ("state", "action", "rows behind it", "most logged")
_MORE = "and {:,} less often logged: --out FILE.csv has them all"


def _row(table: QTable, state: int, *alike: int) -> tuple[str, ...]:
    counts = _visits(table)[[state, *alike]].sum(axis=0)
    return (
        str(table.problem.base.states[state]),
        str(table.actions[table.policy[state]]),
        f"{counts[table.policy[state]]:,} of {counts.sum():,}",
        str(table.actions[int(counts.argmax())]),
    )


def _visits(table: QTable) -> Ints:
    assert table.visits is not None
    return table.visits
