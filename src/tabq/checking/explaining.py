"""Probing an update, and finding the fewest known slips that give the same results."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.checking.calling import Call, Probe, as_number, ways
from tabq.checking.layouts import ARRAY, N_STATES
from tabq.checking.slips import WORTH, Slip, explanations, outcome
from tabq.checking.subjects import Subject
from tabq.checking.trials import CHANGES, RETURNS, Attempt, agree, tried

MOST_SLIPS = 3
CONSTANTS = ("alpha", "gamma")


class Results(NamedTuple):
    """What one way of calling gave, on steps that end nothing."""

    call: Call
    trials: list[Attempt]
    draws: bool  # it draws the next action itself

    def fit(self, trials: Sequence[Attempt], algorithm: str, slips: Sequence[Slip] = ()) -> bool:
        def fits(probe: Probe, got: Floats | None) -> bool:
            if not self.draws:
                return agree(got, outcome(probe, algorithm, slips))
            each = (replace(probe, next_action=action) for action in range(probe.q.shape[1]))
            return any(agree(got, outcome(one, algorithm, slips)) for one in each)

        return all(fits(trial.probe, trial.table) for trial in trials)


def _probes(n_actions: int, algorithm: str) -> Iterator[Probe]:
    """Small whole numbers, with the best action in several places and rows of either sign."""
    rng = np.random.default_rng(0)
    steps = ((1, 2, 3), (2, 3, -2), (3, 0, 7), (0, 1, 0), (2, 2, 1), (1, 3, -1), (3, 4, 2))
    for count, (state, arrival, reward) in enumerate(steps * 2):
        q = np.array([rng.permutation(n_actions + 5)[:n_actions] + 2.0 for _ in range(N_STATES)])
        best = (1 + count) % n_actions
        q[arrival, best] = q.max() + 1 + count % 2
        if count % 3 == 1:
            q -= q.max() + 1
        action, other = (2 * count) % n_actions if count % 2 else count // 2 % n_actions, best - 1
        alpha, gamma = (0.25, 0.8) if count < len(steps) else (0.3, 0.5)
        probe = Probe(q, state, action, float(reward), arrival, other % n_actions, seed=count)
        worth = float(WORTH[algorithm](probe, q[arrival]))
        yield replace(probe, alpha=alpha, gamma=gamma, next_value=worth)
    yield Probe(np.zeros((N_STATES, n_actions)), 0, 1, 1.0, 1)
    yield Probe(np.full((N_STATES, n_actions), 2.0), 2, 0, -1.0, 3, next_value=2.0)


def working_calls(subject: Subject, algorithm: str) -> tuple[list[Call], list[Call]]:
    """The calls that get through a first step, and the failed one that got furthest, if any."""
    failed: list[tuple[int, Call]] = []
    working: list[Call] = []
    for group in ways(subject):
        for call in group:
            trial = tried(call, next(_probes(len(call.layout.actions), algorithm)))
            if trial.table is None:
                failed.append((trial.progress, call))
            else:
                working.append(replace(call, in_place=trial.source == CHANGES))
                working += [replace(call, returns_last=True)] * (trial.source == RETURNS)
        if working:
            break
    return working, [call for _, call in sorted(failed, key=lambda pair: -pair[0])[:1]]


def is_far_fetched(results: Results) -> bool:
    """NumPy takes a pair for two rows, so broken code may get through by accident."""
    layout, (probe, table, *_) = results.call.layout, results.trials[0]
    is_pair = layout.kind == ARRAY and isinstance(layout.states[0], tuple)
    return is_pair and table is not None and (table != probe.q).sum() != 1


def explained(calls: list[Call], algorithm: str) -> tuple[Results, Sequence[Slip] | None]:
    unlike: dict[bytes, list[Results]] = {}
    for call in calls:
        results = _run(call, algorithm)
        key = b"".join(t.table.tobytes() for t in results.trials if t.table is not None)
        if key not in unlike:
            unlike[key] = [_past_known_ends(r, algorithm) for r in _with_constants(results)]
            for reading in unlike[key]:
                if reading.fit(reading.trials, algorithm):
                    return reading, ()
    readings = [reading for group in unlike.values() for reading in group]
    changing = [r for r in readings if not all(agree(t.table, t.probe.q) for t in r.trials)]
    for count in range(1, MOST_SLIPS + 1):
        if count == 2 and (derived := _with_own_constants(calls, algorithm)):
            return derived, ()
        for reading in changing[: None if count < MOST_SLIPS else 1]:
            for slips in explanations(algorithm, count):
                if reading.fit(reading.trials, algorithm, slips):
                    return reading, slips

    def nearness(reading: Results) -> tuple[int, bool]:
        right = sum(reading.fit([trial], algorithm) for trial in reading.trials)
        return right, not agree(reading.trials[0].table, reading.trials[0].probe.q)

    return max(readings, key=nearness), None


def _run(call: Call, algorithm: str) -> Results:
    probes = list(_probes(len(call.layout.actions), algorithm))
    trials = [tried(call, probe) for probe in probes]
    repeats = range(1, 20) if call.takes("epsilon") and trials[0].table is not None else ()
    again = (tried(call, replace(probes[0], seed=seed)).table for seed in repeats)
    return Results(call, trials, any(not agree(table, trials[0].table) for table in again))


def _measured(call: Call, probe: Probe) -> dict[str, float]:
    """The alpha and gamma that the function acts on, from two steps that each show one."""
    zeros = np.zeros_like(probe.q)
    ones_next = zeros.copy()
    ones_next[probe.next_state] = 1
    steps = (
        replace(probe, q=zeros, reward=1.0, next_value=0.0),
        replace(probe, q=ones_next, reward=0.0, next_value=1.0),
    )
    alpha, both = (
        0.0 if table is None else float(np.abs(table - step.q).max())
        for step in steps
        for table in [tried(call, step).table]
    )
    return {"alpha": alpha, "gamma": both / alpha if alpha else 0.0}


def _with_constants(results: Results) -> Iterator[Results]:
    """An alpha or gamma that cannot be set may be any that the code holds, or that it shows."""
    call, probe = results.call, results.trials[0].probe
    unset = [name for name in CONSTANTS if not call.takes(name)]
    around, measured = call.subject.around, _measured(call, probe) if unset else {}
    held = [*around.literals, *(slot.get() for slot, role in around.slots if role is None)]
    numbers = [value for value in map(as_number, held) if value is not None]

    def candidates(name: str) -> list[float]:
        found = (
            round(value, 9) for value in (measured[name], *sorted(numbers, reverse=name == "gamma"))
        )
        return list(dict.fromkeys(v for v in found if 0 < v < 1))[:4] or [getattr(probe, name)]

    for values in product(*map(candidates, unset)):
        yield _assuming(results, dict(zip(unset, values, strict=True)))


def _assuming(results: Results, constants: dict[str, float]) -> Results:
    trials = [t._replace(probe=replace(t.probe, **constants)) for t in results.trials]  # type: ignore[arg-type]
    return results._replace(trials=trials)


def _with_own_constants(calls: list[Call], algorithm: str) -> Results | None:
    """It may work its alpha out, as from a count of visits, or ignore a parameter."""
    for call in calls:
        unset = CONSTANTS if "gamma" in call.roles.values() else ("alpha",)
        results = _run(replace(call, unset=unset), algorithm)
        call, measured = results.call, _measured(results.call, results.trials[0].probe)
        if "gamma" not in unset and call.takes("gamma"):
            del measured["gamma"]
        elif np.isclose(measured["alpha"], measured["gamma"]):
            continue  # one number is doing both jobs
        results = _assuming(results, measured)
        if all(0 < v < 1 for v in measured.values()) and results.fit(results.trials, algorithm):
            return results
    return None


def _past_known_ends(results: Results, algorithm: str) -> Results:
    """A function that is not told of an end may know some states to be ends, such as its goal."""
    if results.call.hears_of_ends:
        return results

    def acts_as_end(trial: Attempt) -> bool:
        return agree(trial.table, outcome(replace(trial.probe, terminated=True), algorithm))

    trials = results.trials
    ends = {
        t.probe.next_state for t in trials if acts_as_end(t) and not results.fit([t], algorithm)
    }
    others = [trial for trial in trials if trial.probe.next_state not in ends]
    is_by_state = all(acts_as_end(trial) for trial in trials if trial.probe.next_state in ends)
    return results._replace(trials=others) if is_by_state and len(others) > 4 else results
