"""A policy that depends on the steps left, in print."""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from itertools import groupby

import numpy as np

from tabq.arrays import Ints
from tabq.evaluation.policy_map import NO_STATE, UNKNOWN, action_name, state_text
from tabq.evaluation.q_table import QTable
from tabq.problems.horizon import by_steps_left
from tabq.problems.mdp import MDP
from tabq.problems.parts import is_number, parts_of
from tabq.reports.report import Listing

LISTED_STATES, LISTED_CHANGES = 30, 6


def timetable(table: QTable) -> tuple[Sequence[Hashable], Ints, Ints]:
    """The states' labels, the places of those to show, and their actions at each step.

    A learner is shown only where it can come, since it has no other chance to learn.
    """
    labels, cells = by_steps_left(table.states, table.problem.horizon or 1)
    actions = np.where(table.known | (table.policy < 0), table.policy, UNKNOWN)
    if isinstance(table.problem, MDP) and table.visits is not None:
        actions[~table.problem.reachable] = NO_STATE
    actions = np.where(cells < 0, UNKNOWN, actions[cells])
    rows = np.flatnonzero((actions >= 0).any(axis=1)).tolist()
    first = labels[rows[0]] if rows else None
    if not isinstance(labels, range) and all(map(is_number, parts_of(first))):
        with suppress(TypeError):  # labels of several kinds stay in the user's order
            rows = sorted(rows, key=labels.__getitem__)
    return labels, np.array(rows, dtype=int), actions[rows]


def horizon_table(table: QTable) -> Listing:
    labels, rows, actions = timetable(table)
    shown = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), LISTED_STATES)).round())
    lines = [
        (state_text(labels, rows[place]), _changes(actions[place], table.actions))
        for place in shown.astype(int).tolist()
    ]
    footer = "--plot FILE.png draws it"
    if len(shown) < len(rows):
        footer = f"These are {len(shown)} of {len(rows):,} states. {footer}"
    header = ("state", f"{action_name(table.actions)} (steps left)")
    return Listing("Policy", header, list(lines), f"{footer}, and --out FILE.csv has it all.")


def _changes(actions: Ints, labels: Sequence[Hashable]) -> str:
    """Such as "wait (9 to 4), sell (3 to 1)"."""
    lefts = zip(range(len(actions), 0, -1), actions.tolist(), strict=True)
    parts = []
    for action, run in groupby((x for x in lefts if x[1] != NO_STATE), key=lambda x: x[1]):
        first, *rest = (left for left, _ in run)
        name = "unknown" if action == UNKNOWN else labels[action]
        parts.append(f"{name} ({first} to {rest[-1]})" if rest else f"{name} ({first})")
    if len(parts) > LISTED_CHANGES:
        parts[LISTED_CHANGES - 2 : -1] = ["…"]
    return ", ".join(parts)
