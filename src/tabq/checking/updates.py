"""Checking an update by calling it: on steps that go on, that end, and that meet a time limit."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product

import numpy as np

from tabq.checking.calling import Call, Subject
from tabq.checking.explaining import Attempt, cut_to_integer, example, examples, simplest
from tabq.checking.findings import Checked, Finding
from tabq.checking.layouts import N_STATES, as_number, holds_integers, is_table
from tabq.checking.slips import INVERTED_END, LIMIT_AS_END, NO_UPDATE, PAST_END, Probe, Slip

ENDS = ("terminated", "done", "going")
_RETURNS = "It leaves the table as it was, so its caller must store what it returns."
_NO_FLAG = "It takes no notice of an end, which is right only if a terminal state's values stay 0."
_ONE_FLAG = "Pass it `terminated`, not `terminated or truncated`: a time limit is not an end."

Run = tuple[Call, list[Attempt]]


def check_update(subject: Subject, algorithm: str) -> tuple[Call, Checked]:
    (call, attempts), slips = _explained(_runs(subject, algorithm), algorithm)
    findings, notes = [cut_to_integer(0.25)] * holds_integers(subject.table), []
    if slips is None:
        findings.append(_unexplained(call, attempts))
    else:
        # A table of its own that starts at 0 may stay so at the ends.
        is_zero = any(np.ndim(s.own) and not np.any(s.own) for s in subject.around.holding("q"))
        found = _with_ends(call, attempts, slips)
        findings += (kept := [f for f in found if not (is_zero and f.name == PAST_END.name)])
        used, given = attempts[0].fitting(algorithm, slips), attempts[0].probes[-1]
        own = {n: v for n in ("alpha", "gamma") if (v := getattr(used, n)) != getattr(given, n)}
        if own.keys() & call.roles.values() and not call.takes("time", "visits"):
            findings.append(example("ignored-setting", attempts[0], given, algorithm))
        notes = [f"It was held to its own {name}, {value:g}." for name, value in own.items()]
        notes += [_RETURNS] * (call.returned is not None)
        notes += [_NO_FLAG] * (kept != found or not call.takes(*ENDS))
        notes += [_ONE_FLAG] * (call.takes(*ENDS) and not call.takes("truncated", "terminated"))
    distinct = {finding.name: finding for finding in findings}
    return call, Checked(subject.name, "update", call.words(), [*distinct.values()], notes)


def _probes(call: Call) -> Iterator[Probe]:
    """Small whole numbers, with the best action in several places and rows of either sign."""
    rng, n_actions = np.random.default_rng(0), len(call.layout.actions)
    steps = ((1, 2, 3), (2, 3, -2), (3, 0, 7), (0, 1, 0), (2, 2, 1), (1, 3, -1), (3, 4, 2))
    for count, (state, arrival, reward) in enumerate(steps * 2):
        q = np.array([rng.permutation(n_actions + 5)[:n_actions] + 2.0 for _ in range(N_STATES)])
        best = (1 + count) % n_actions
        q[arrival, best] = q.max() + 1 + count % 2
        if count % 3 == 1:
            q -= q.max() + 1
        action, other = (2 * count) % n_actions if count % 2 else count // 2 % n_actions, best - 1
        rates = (0.25, 0.8) if count < len(steps) else (0.3, 0.5)
        yield Probe(q, state, action, float(reward), arrival, other % n_actions, *rates, seed=count)
    yield Probe(np.zeros((N_STATES, n_actions)), 0, 1, 1.0, 1)


def _tried(call: Call, probe: Probe) -> Attempt:
    layout = call.layout
    try:
        with call.prepared(probe.seed) as run:
            returned, own = run(probe)
        parts, table = returned if isinstance(returned, tuple) else (returned,), layout.read(own)
    except (Exception, SystemExit) as error:
        return Attempt([probe], probe.q, layout.states, layout.actions, error)
    for part in filter(is_table, parts):
        with suppress(LookupError, TypeError, ValueError):
            table = layout.read(part)
    if call.returned is not None and (value := as_number(parts[call.returned])) is not None:
        table[probe.state, probe.action] = value
    if probe.terminated:  # one way to end is to zero the next state's values
        np.copyto(row := table[probe.next_state], probe.q[probe.next_state], where=row == 0)
    return Attempt([probe], table, layout.states, layout.actions)


def _runs(subject: Subject, algorithm: str) -> list[Run]:
    """What each way of calling gave, if it got through a first step and differs from the rest."""
    runs: dict[bytes, Run] = {}
    failed: list[Run] = []
    for way in islice(subject.ways("update"), 2000):
        call = way._replace(algorithm=algorithm)
        if (first := _tried(call, next(_probes(call)))).error:
            failed.insert(0 if isinstance(first.error, NameError) else len(failed), (call, [first]))
        elif not (runs and "tensor" in call.layout.kind):  # whose entries are views, hiding slips
            # A changed table comes before a returned number, which may then be the TD error.
            for way in [call] if first.changed else [call._replace(returned=at) for at in (0, -1)]:
                attempts = [_tried(way, probe) for probe in _probes(way)]
                runs.setdefault(b"".join(a.table.tobytes() for a in attempts), (way, attempts))
                if all(attempt.fitting(algorithm) for attempt in attempts):
                    return [(way, attempts)]
    return [*runs.values()] or failed[:1]


def _explained(runs: list[Run], algorithm: str) -> tuple[Run, tuple[Slip, ...] | None]:
    changing = [(call, each) for call, each in runs if any(one.changed for one in each)]
    for count, is_loose in ((0, False), (1, False), (0, True), (2, False), (3, False)):
        for call, attempts in changing[: None if count < 3 else 1]:
            widened = list(_widened(call, attempts, is_loose))
            if (slips := simplest(widened, algorithm, count)) is not None:
                return (call, widened), slips
    return (changing or runs)[0], None


def _widened(call: Call, attempts: list[Attempt], is_loose: bool) -> Iterator[Attempt]:
    """Each attempt, with every alpha, gamma and next action that it may have used.

    One that cannot be set may be any that the code holds, or shows. `is_loose` allows an alpha that
    is worked out, as from a count of visits, and a parameter that is ignored.
    """
    first, around = attempts[0].probes[0], call.subject.around
    held = map(as_number, [*around.literals, *(slot.own for slot in around.holding(None))])
    numbers = [] if is_loose else sorted(value for value in held if value and 0 < value < 1)[:6]
    shown = {alpha: _step(call, first._replace(alpha=alpha), 1, 0) for alpha in (0.25, 0.3)}
    gammas = [g for g in (_step(call, first, 0, 1) / (shown[0.25] or 1), *numbers) if 0 < g < 1]
    gammas += [] if call.takes("gamma") or call.subject.declared["gamma"] - {1} else [1.0]
    frees_gamma = not call.takes("gamma") or (is_loose and "gamma" in call.roles.values())
    again = (_tried(call, first._replace(seed=seed)).table for seed in range(1, 20))
    draws = call.takes("epsilon") and any((table != attempts[0].table).any() for table in again)
    # A function that is not told of an end may know some states to be ends, such as its goal.
    going = [each for each in attempts if _step(call, each.probes[0]._replace(state=5), 0, 1)]
    for attempt in going if len(going) > 4 and not call.takes(*ENDS) else attempts:
        (given,), frees_alpha = attempt.probes, is_loose or not call.takes("alpha")
        alphas = [alpha for alpha in (shown[given.alpha], *numbers) if 0 < alpha < 1] * frees_alpha
        nexts = range(len(call.layout.actions)) if draws else [given.next_action]
        each = product(alphas or [given.alpha], gammas * frees_gamma or [given.gamma], nexts)
        probes = [given._replace(alpha=a, gamma=g, next_action=n) for a, g, n in each]
        yield replace(attempt, probes=[*probes, given])


def _step(call: Call, probe: Probe, reward: float, future: float) -> float:
    """How far it moves a value of 0, for this reward and this value of the next state."""
    q = np.zeros_like(probe.q)
    q[probe.next_state] = future
    return round(float(np.abs(_tried(call, probe._replace(q=q, reward=reward)).table - q).max()), 9)


def _unexplained(call: Call, attempts: list[Attempt]) -> Finding:
    wrong = min((a for a in attempts if not a.fitting(call.algorithm)), key=lambda a: not a.error)
    probe = wrong.probes[0]
    name = "unknown" if wrong.changed in ([], [(probe.state, probe.action)]) else "wrong-cell"
    name = name if any(each.changed for each in attempts) else "no-change"
    return example("crashes" if wrong.error else name, wrong, probe, call.algorithm)


def _with_ends(call: Call, going: list[Attempt], slips: Sequence[Slip]) -> list[Finding]:
    """The same steps again, as an episode's last, and as the last before a time limit."""
    findings = examples(going, algorithm := call.algorithm, slips)
    for roles, own in ((ENDS, PAST_END), (("truncated",), LIMIT_AS_END)):
        ending = [[p._replace(**{roles[0]: True}) for p in each.probes] for each in going[:4]]  # type: ignore[arg-type]
        ends = [replace(_tried(call, p[-1]), probes=p) for p in ending if call.takes(*roles)]
        if "missing-future" in dict(slips) and (found := examples(ends, algorithm, [INVERTED_END])):
            return found
        for each in (slips, (), [*slips, own], [NO_UPDATE], simplest(ends, algorithm, 1) or ()):
            if all(attempt.fitting(algorithm, each) for attempt in ends):
                findings += examples(ends, algorithm, () if each is slips else each)
                break
        else:
            findings.append(_unexplained(call, ends))
    return findings
