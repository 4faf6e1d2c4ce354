"""Finding the fewest known slips that give what an update gave, and a worked example of each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.checking.findings import Finding, error_words, shown, shown_row
from tabq.checking.slips import ILLEGAL, WORTH, Probe, Slip, explanations, outcome

TOLERANCE = 1e-4  # allows single precision, and rounding to four places
Slips = tuple[Slip, ...]


@dataclass
class Attempt:
    """One update. There are several `probes` if its settings or next action are not all known."""

    probes: list[Probe]
    table: Floats  # afterwards
    states: Sequence[Any]
    actions: Sequence[Any]
    error: BaseException | None = None

    @cached_property
    def changed(self) -> list[tuple[int, ...]]:
        return [tuple(at) for at in np.argwhere(self.table != self.probes[0].q).tolist()]

    def fitting(self, algorithm: str, slips: Sequence[Slip] = ()) -> Probe | None:
        for probe in () if self.error else self.probes:
            cell, value = outcome(probe, algorithm, slips)
            if abs(self.table[cell] - value) <= TOLERANCE and self.changed in ([], [cell]):
                return probe
        return None


def simplest(attempts: list[Attempt], algorithm: str, count: int, misses: int = 0) -> Slips | None:
    """The first set of `count` slips that accounts for all but `misses` of the attempts."""
    for slips in explanations(algorithm, count):
        missed = (attempt for attempt in attempts if not attempt.fitting(algorithm, slips))
        if not any(islice(missed, misses, None)):
            return slips
    return None


def examples(attempts: Sequence[Attempt], algorithm: str, slips: Sequence[Slip]) -> list[Finding]:
    """For each slip, an attempt that the others do not account for."""
    found = {}
    for attempt in (each for each in reversed(attempts) if not each.fitting(algorithm)):
        for slip in slips if (probe := attempt.fitting(algorithm, slips)) else ():
            if probe and not attempt.fitting(algorithm, [s for s in slips if s is not slip]):
                found[slip.name] = example(slip.name, attempt, probe, algorithm)
    return [found[slip.name] for slip in slips if slip.name in found]


def example(name: str, attempt: Attempt, probe: Probe, algorithm: str) -> Finding:
    row, here = probe.q[probe.next_state], (probe.state, probe.action)

    def cell(state: int, action: int) -> str:
        return f"Q[{attempt.states[state]!r}, {attempt.actions[action]!r}]"

    given = [f"{cell(*here)} = {shown(probe.q[here])}", f"reward {shown(probe.reward)}"]
    if len(values := row[row > ILLEGAL]):
        arrival = attempt.states[probe.next_state]
        given.append(f"next state {arrival!r} with values {shown_row(values)}")
    if name == "this-state-for-next":
        given.append(f"this state's values {shown_row(probe.q[probe.state])}")
    if "sarsa" in name or algorithm == "sarsa":
        given.append(f"next action {attempt.actions[probe.next_action]!r}")
    given += [f"alpha {shown(probe.alpha)}", f"gamma {shown(probe.gamma)}"]
    given += [f"epsilon {shown(probe.epsilon)}"] * (algorithm == "expected-sarsa")
    given += ["terminated"] * probe.terminated + ["truncated, not terminated"] * probe.truncated

    old, worth = probe.q[here], WORTH[algorithm](probe, row)
    future = "" if probe.terminated else f" + {shown(probe.gamma)} × {_term(worth)}"
    error = f"{shown(probe.reward)}{future} − {_term(old)}"
    new = f"{shown(old)} + {shown(probe.alpha)} × ({error}) = {shown(outcome(probe, algorithm)[1])}"
    cells = [f"{cell(*at)} = {shown(attempt.table[at])}" for at in attempt.changed[:4]]
    cells += ["..."] * (len(attempt.changed) > 4)
    cells += [f"{cell(*here)} still {shown(old)}"] * (here not in attempt.changed)
    got = error_words(attempt.error) if attempt.error else ", ".join(cells)
    return Finding(name, ", ".join(given), f"{cell(*here)} = {new}", got)


def cut_to_integer(value: float) -> Finding:
    got = f"{int(value)}, once it is stored in your table, which is an array of integers"
    return Finding("integer-table", f"a new value of {shown(value)}", shown(value), got)


def _term(value: float) -> str:
    return f"({shown(value)})" if value < 0 else shown(value)
