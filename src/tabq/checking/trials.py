"""One call of an update: what it made of the table, and that as a worked example."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.checking.calling import Call, Probe, as_number
from tabq.checking.findings import Finding, shown, shown_row
from tabq.checking.layouts import is_table
from tabq.checking.slips import WORTH, outcome
from tabq.checking.tracebacks import error_words, progress_of

TOLERANCE = 1e-4  # allows single precision, and rounding to four places
CHANGES, RETURNS = "It changes the table.", "It returns the new value."


class Attempt(NamedTuple):
    probe: Probe
    table: Floats | None  # afterwards; None if the call failed
    source: str = ""  # where the result was read
    error: str = ""
    progress: int = 0  # how far a failed call got


def agree(one: Floats | None, other: Floats | None) -> bool:
    return one is not None and other is not None and bool(abs(one - other).max() <= TOLERANCE)


def tried(call: Call, probe: Probe) -> Attempt:
    try:
        with call.prepared(probe) as run:
            returned, tables = run()
        trial = _read(call, probe, returned, tables)
        table, arrival = trial.table, probe.next_state
        if probe.terminated and table is not None and not table[arrival].any():
            table[arrival] = probe.q[arrival]  # one way to end is to zero it
        return trial
    except (Exception, SystemExit) as error:
        return Attempt(probe, None, error=error_words(error), progress=progress_of(error))


def _read(call: Call, probe: Probe, returned: Any, tables: list[Any]) -> Attempt:
    """A changed table comes before a returned number, which may then be the TD error."""
    parts = returned if isinstance(returned, tuple) else (returned,)
    for part in filter(is_table, parts):
        with suppress(LookupError, TypeError, ValueError):
            return Attempt(probe, call.layout.read(part), "It returns the table.")
    for table in map(call.layout.read, tables):
        if not np.array_equal(table, probe.q):
            return Attempt(probe, table, CHANGES)
    after = probe.q.copy()
    for part in () if call.in_place else parts[:: -1 if call.returns_last else 1]:
        if (value := as_number(part)) is not None:
            after[probe.state, probe.action] = value
            return Attempt(probe, after, RETURNS)
        if np.shape(part) == after.shape[1:]:
            after[probe.state] = part
            return Attempt(probe, after, "It returns the state's row.")
    return Attempt(probe, after)


def example(name: str, call: Call, trial: Attempt, algorithm: str) -> Finding:
    probe, states, actions = trial.probe, call.layout.states, call.layout.actions
    row, here = probe.q[probe.next_state], (probe.state, probe.action)

    def cell(state: int, action: int) -> str:
        return f"Q[{states[state]!r}, {actions[action]!r}]"

    given = [
        f"{cell(*here)} = {shown(probe.q[here])}",
        f"reward {shown(probe.reward)}",
        f"next state {states[probe.next_state]!r} with values {shown_row(row)}",
    ]
    if name == "this-state-for-next":
        given.append(f"this state's values {shown_row(probe.q[probe.state])}")
    if call.takes("next_action") or algorithm == "sarsa":
        given.append(f"next action {actions[probe.next_action]!r}")
    given += [f"alpha {shown(probe.alpha)}", f"gamma {shown(probe.gamma)}"]
    given += [f"epsilon {shown(probe.epsilon)}"] * (algorithm == "expected-sarsa")
    given += ["terminated"] * probe.terminated + ["truncated, not terminated"] * probe.truncated

    old, worth = probe.q[here], WORTH[algorithm](probe, row)
    future = "" if probe.terminated else f" + {shown(probe.gamma)} × {_term(worth)}"
    expected = (
        f"{cell(*here)} = {shown(old)} + {shown(probe.alpha)} × ({shown(probe.reward)}{future} − "
        f"{_term(old)}) = {shown(outcome(probe, algorithm)[here])}"
    )
    got = trial.error
    if trial.table is not None:
        changed = [tuple(at) for at in np.argwhere(trial.table != probe.q).tolist()]
        cells = [f"{cell(*at)} = {shown(trial.table[at])}" for at in changed[:4]]
        unchanged = [f"{cell(*here)} still {shown(old)}"] * (here not in changed)
        got = ", ".join(cells + ["..."] * (len(changed) > 4) + unchanged)
    return Finding(name, ", ".join(given), expected, got)


def _term(value: float) -> str:
    return f"({shown(value)})" if value < 0 else shown(value)
