"""A policy in print: arrows for a grid; else rules, a map, or the states that matter most."""

import re
from collections.abc import Hashable, Sequence

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import printable
from tabq.evaluation.policy_map import (
    NO_STATE,
    UNKNOWN,
    Axis,
    DecisionRule,
    PolicyMap,
    action_name,
    state_text,
    text_of,
)
from tabq.evaluation.q_table import QTable
from tabq.problems.grid import Grid
from tabq.problems.maps import FLOOR, START
from tabq.problems.parts import parts_of
from tabq.reports.horizons import horizon_table
from tabq.reports.report import Listing, Report, Section, counted, figure, own_terms, percent

RULES_HEADING = "# The policy for "
ARROWS = {"up": "↑", "down": "↓", "left": "←", "right": "→"}
LARGEST_MAP = 40  # cells across, or down
WIDEST_MAP, LONGEST_MAP = 96, 80  # characters, and lines
LISTED_STATES = 25
MOST_PARTS = 3  # of a state, for decision rules or a map
BUSIEST = 12  # the rows shown when there is no room for all


def policy_section(table: QTable) -> Section:
    grid = table.problem.base.grid
    if grid and max(grid.width, grid.height) <= LARGEST_MAP:
        if table.problem.horizon:
            return Section(arrows=_arrows_in_time(grid, table))
        return Section(arrows=arrow_rows(grid, table.policy, table.known))
    if table.problem.horizon:
        return Section(tables=[horizon_table(table)])
    if grid:
        return Section()
    states = np.flatnonzero(table.policy >= 0)
    laid_out = None if _varies_in_many_parts(table, states) else table.policy_map
    can_merge = laid_out and len(laid_out.axes) <= MOST_PARTS and table.has_ordered_states
    rules = table.rules() if can_merge else []
    has_runs = laid_out and any(axis.is_numeric for axis in laid_out.axes)
    if len(states) <= LISTED_STATES and not (has_runs and 0 < len(rules) < len(states)):
        in_order = [state for rule in rules for state in rule.states]
        rows = _state_rows(table, in_order if len(in_order) == len(states) else states.tolist())
        return Section(tables=[Listing("Policy", ("state", "action", _noun(table)), rows)])
    known = [rule for rule in rules if rule.action is not None]
    if 0 < len(known) <= LISTED_STATES:
        rows = [(str(rule), _values(table, rule.states, 4)) for rule in known]
        rest = "In any other state, the best action is unknown." * (len(known) < len(rules))
        return Section(tables=[Listing("Policy", ("decision rule", _noun(table)), rows, rest)])
    if laid_out and rules and (lines := _map_rows(laid_out, table.actions)):
        return Section(arrows=lines)
    return Section(tables=[_busiest_table(table, known)] if table.known.any() else [])


def as_markdown(table: QTable, report: Report) -> str:
    """Every rule, under the report's own verdict: a page to hand to someone."""

    def literal(text: object) -> str:
        return re.sub(r"[\\`*_\[\]<>|&$~]", r"\\\g<0>", printable(text))

    page = report.page
    facts = [f"- {fact.text}" for fact in page.facts]
    lines = [RULES_HEADING + table.problem.name, "", f"{report.subtitle}. {page.verdict}", ""]
    lines = [*map(literal, (*lines, *facts)), "", "| when | do |", "|---|---|"]
    lines += [f"| {literal(rule.when)} | {literal(rule.then)} |" for rule in table.rules()]
    return "\n\n".join(["\n".join(lines), *map(literal, page.warnings + page.notes)]) + "\n"


def arrow_rows(grid: Grid, policy: Ints, known: Bools) -> list[str]:
    marks = [
        (ARROWS[grid.moves[action]] if is_known else "?") if cell in (FLOOR, START) else cell
        for cell, action, is_known in zip(grid.cells.tolist(), policy.tolist(), known, strict=True)
    ]
    return [
        " ".join(marks[first : first + grid.width]) for first in range(0, len(marks), grid.width)
    ]


def _varies_in_many_parts(table: QTable, states: Ints) -> bool:
    """A few states can show it, where laying them all out takes longer than solving."""
    states = states[table.known[states]]
    few = (parts_of(table.states[row]) for row in states[:: 1 + len(states) // 100].tolist())
    return sum(len(set(part)) > 1 for part in zip(*few, strict=False)) > MOST_PARTS


def _arrows_in_time(grid: Grid, table: QTable) -> list[str]:
    """The map at a few moments, side by side."""
    horizon, width = table.problem.horizon or 1, max(2 * grid.width + 3, 20)
    count = min(WIDEST_MAP // width, 4, horizon)
    policies, known = (column.reshape(horizon, -1) for column in (table.policy, table.known))
    maps = [
        [f"{counted(horizon - step, 'step')} left", *arrow_rows(grid, policies[step], known[step])]
        for step in (horizon * place // count for place in range(count))
    ]
    return ["".join(row.ljust(width) for row in rows).rstrip() for rows in zip(*maps, strict=True)]


def _state_rows(table: QTable, states: list[int]) -> list[tuple[str, ...]]:
    return [
        (
            state_text(table.states, state),
            text_of(table.actions[table.policy[state]]) if table.known[state] else "unknown",
            _values(table, [state]),
        )
        for state in states
    ]


def _busiest_table(table: QTable, rules: list[DecisionRule]) -> Listing:
    """Rules if they say much more than single states would."""
    shares, whose = table.step_shares()
    if rules and 2 * len(rules) <= table.known.sum():
        weights = np.array([shares[rule.states].sum() for rule in rules])
        chosen, noun = _heaviest(weights), "decision rule"
        header: tuple[str, ...] = (noun,)
        rows: list[tuple[str, ...]] = [(str(rules[index]),) for index in chosen]
        rest = f"of {len(rules):,} rules"
    else:
        weights, chosen, noun = shares, _heaviest(shares * table.known), "state"
        header, rows = ("state", "action", _noun(table)), _state_rows(table, chosen)
        rest = f"of {counted(int((table.known & (table.policy >= 0)).sum()), 'state')}"
    return Listing(
        f"Policy: the most visited {noun}s",
        (*header, "steps"),
        [(*row, percent(weights[index])) for row, index in zip(rows, chosen, strict=True)],
        f"These {len(chosen)} {rest} take {percent(min(weights[chosen].sum(), 1))} of {whose}. "
        "--out FILE.md writes them all.",
    )


def _heaviest(weights: Floats) -> list[int]:
    order = np.argsort(-weights, kind="stable")[:BUSIEST]
    return [int(index) for index in order if weights[index] > 0]


def _map_rows(laid_out: PolicyMap, labels: Sequence[Hashable]) -> list[str]:
    """Two parts as a block of text, or three as several blocks, if that fits the page."""
    axes, cells = laid_out.axes, laid_out.actions
    if len(axes) == 1 or any(axis.cut for axis in axes):
        return []
    key = ". A ?, or a state not shown, is unknown" * bool((cells == UNKNOWN).any())
    by_size = sorted(range(len(axes)), key=lambda part: cells.shape[part])
    for order in (by_size, [*by_size[:-2], *by_size[:-3:-1]]):
        *outer, down, across = (axes[part] for part in order)
        lines = [f"Policy: {action_name(labels)}, by {down.name} and {across.name}{key}"]
        layers = cells.transpose(order).reshape(-1, len(down.values), len(across.values))
        for place, layer in enumerate(layers):
            if (layer >= 0).any():
                lines += ["", *(f"{axis.name} {axis.span(place, place)}" for axis in outer)]
                lines += _block(layer, down, across, labels)
        if len(lines) <= LONGEST_MAP and max(map(len, lines[1:]), default=np.inf) <= WIDEST_MAP:
            return lines
    return []


def _block(cells: Ints, down: Axis, across: Axis, labels: Sequence[Hashable]) -> list[str]:
    rows, columns = (range(min(at), max(at) + 1) for at in np.nonzero(cells >= 0))
    marks = {NO_STATE: "", UNKNOWN: "?"}
    texts = [[f"{down.name} \\ {across.name}", *(across.values[column] for column in columns)]]
    for row in rows:
        chosen = cells[row, columns].tolist()
        texts.append([down.values[row], *(marks[a] if a < 0 else labels[a] for a in chosen)])
    texts = [[printable(text_of(text)) for text in row] for row in texts]
    first, width = max(len(row[0]) for row in texts), max(len(t) for r in texts for t in r[1:])
    head, *body = (
        f"{row[0]:>{first}} │ " + " ".join(text.rjust(width) for text in row[1:]) for row in texts
    )
    return [head, "─" * len(head), *body]


def _values(table: QTable, states: list[int], digits: int = 6) -> str:
    """What the table says that these states are worth."""
    states = [state for state in states if table.known[state]]
    if not states:
        return ""
    values = own_terms(table.problem)[0] * table.q[states, table.policy[states]]
    low, high = figure(values.min(), digits), figure(values.max(), digits)
    return low if low == high else f"{low} to {high}"


def _noun(table: QTable) -> str:
    return ("relative " if table.problem.average else "") + own_terms(table.problem)[1]
