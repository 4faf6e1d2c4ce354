"""Checking an update by calling it: on steps that go on, that end, and that meet a time limit."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice

import numpy as np

from tabq.checking.attempts import Attempt, cut_to_integer, explained
from tabq.checking.calling import Call, Subject
from tabq.checking.findings import NO_END, Checked, Finding, Unchecked, error_words
from tabq.checking.forms import Probe
from tabq.checking.layouts import N_STATES, as_number, holds_integers, is_filled, is_table

ENDS = ("terminated", "done", "going")
TOLERANCE = 1e-4  # allows single precision, and rounding to four places
_RETURNS = "It leaves the table as it was, so its caller must store what it returns."
_ONE_FLAG = "Pass it `terminated`, not `terminated or truncated`: a time limit is not an end."

Run = tuple[Call, list[Attempt]]


def check_update(subject: Subject, algorithm: str) -> tuple[Call, Checked]:
    (call, going), found = _simplest(_runs(subject, algorithm))
    given = going[0].probes[0]
    if found is None and _shapes_reward(call, given):
        raise Unchecked(f"{subject.name} adds to the reward or scales it, which may be meant.")
    draws = algorithm == "sarsa" and found == [] and len(going[0].probes) > 1
    if draws and not any(all(_turns_greedy(call, each, e) for each in going) for e in (0, 1)):
        raise Unchecked(f"{subject.name} may not choose its next action from the next state's row.")
    findings = [_unexplained(going)] if found is None else _with_ends(call, going, found)
    # A table of its own that starts at 0 may stay so at the ends.
    is_zero = any(is_table(s.own) and not is_filled(s.own) for s in subject.around.holding("q"))
    kept = [each for each in findings if not (is_zero and each.name == "bootstraps-past-end")]
    notes = [_RETURNS] * (call.returned is not None)
    notes += [NO_END] * (kept != findings or not call.takes(*ENDS))
    notes += [_ONE_FLAG] * (call.takes(*ENDS) and not call.takes("truncated", "terminated"))
    for name in ("alpha", "gamma"):
        if (value := getattr(going[0].right or given, name)) != getattr(given, name):
            notes.append(f"It was held to its own {name}, {value:g}.")
            if name in call.roles.values() and not call.takes("time", "visits"):
                kept.append(going[0].example("ignored-setting", given))
    kept += [cut_to_integer(0.25)] * holds_integers(subject.table)
    distinct = {finding.name: finding for finding in kept}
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
        action = (2 * count) % n_actions if count % 2 else count // 2 % n_actions
        other = best - (count != 5)  # or, of two actions, the next would always be the worst
        rates = (0.25, 0.8) if count < len(steps) else (0.3, 0.5)
        yield Probe(q, state, action, float(reward), arrival, other % n_actions, *rates, seed=count)
    yield Probe(np.zeros((N_STATES, n_actions)), 0, 1, 1.0, 1)


def _tried(call: Call, probe: Probe) -> Attempt:
    layout, given = call.layout, ([probe], [probe.alpha], [probe.gamma], [probe.reward])
    attempt = Attempt(*given, {}, layout.states, layout.actions, call.algorithm, TOLERANCE)
    try:
        with call.prepared(probe.seed) as run:
            returned, own = run(probe)
        parts, table = returned if isinstance(returned, tuple) else (returned,), layout.read(own)
    except (Exception, SystemExit) as error:
        return replace(attempt, error=error_words(error))
    for part in filter(is_table, parts):
        with suppress(LookupError, TypeError, ValueError):
            table = layout.read(part)
    if call.returned is not None and (value := as_number(parts[call.returned])) is not None:
        table[probe.state, probe.action] = value
    if probe.terminated and probe.next_state != probe.state:  # it may zero the next state's values
        np.copyto(row := table[probe.next_state], probe.q[probe.next_state], where=row == 0)
    changed = map(tuple, np.argwhere(table != probe.q).tolist())
    return replace(attempt, changes={cell: table.item(cell) for cell in changed})


def _runs(subject: Subject, algorithm: str) -> list[Run]:
    """What each way of calling gave, if it got through a first step and differs from the rest."""
    runs: dict[str, Run] = {}
    failed: list[Run] = []
    for way in islice(subject.ways("update"), 2000):
        call = way._replace(algorithm=algorithm)
        if (first := _tried(call, next(_probes(call)))).error:
            failed.append((call, [first]))
        elif not (runs and "tensor" in call.layout.kind):  # whose entries are views, hiding slips
            # A changed table comes before a returned number, which may then be the TD error.
            for way in [call] if first.changes else [call._replace(returned=at) for at in (0, -1)]:
                attempts = [_tried(way, probe) for probe in _probes(way)]
                runs.setdefault(str([each.changes for each in attempts]), (way, attempts))
                if all(attempt.right for attempt in attempts):
                    return [(way, attempts)]
    return [*runs.values()] or [max(failed, key=lambda run: "NameError" in run[1][0].error)]


def _simplest(runs: list[Run]) -> tuple[Run, list[Finding] | None]:
    changing = [(call, each) for call, each in runs if any(one.changes for one in each)]
    widened = cache(lambda at, is_loose: list(_widened(*changing[at], is_loose)))
    for most, is_loose in ((0, False), (1, False), (0, True), (2, False), (3, False)):
        for at, (call, _) in enumerate(changing[: None if most < 3 else 1]):
            if (findings := explained(widened(at, is_loose), most)) is not None:
                return (call, widened(at, is_loose)), findings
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
    gammas *= not call.takes("gamma") or (is_loose and "gamma" in call.roles.values())
    again = (_tried(call, first._replace(seed=seed)).value for seed in range(1, 100))
    draws = any(value != attempts[0].value for value in again)
    # A function that is not told of an end may know some states to be ends, such as its goal.
    going = [each for each in attempts if _step(call, each.probes[0]._replace(state=5), 0, 1)]
    for attempt in going if len(going) > 4 and not call.takes(*ENDS) else attempts:
        (given,), frees_alpha = attempt.probes, is_loose or not call.takes("alpha")
        alphas = [alpha for alpha in (shown[given.alpha], *numbers) if 0 < alpha < 1] * frees_alpha
        others = [given._replace(next_action=n) for n in range(len(call.layout.actions) * draws)]
        rates = {"alphas": [*alphas, given.alpha], "gammas": [*gammas, given.gamma]}
        yield replace(attempt, probes=[given, *others], **rates)  # type: ignore[arg-type]


def _step(call: Call, probe: Probe, reward: float, future: float) -> float:
    """How far it moves a value of 0, for this reward and this value of the next state."""
    q = np.zeros_like(probe.q)
    q[probe.next_state] = future
    return round(abs(_tried(call, probe._replace(q=q, reward=reward)).value), 9)


def _shapes_reward(call: Call, probe: Probe) -> bool:
    return _step(call, probe, 0, 0) > 0 or 0 < _step(call, probe, 1, 0) != probe.alpha


def _turns_greedy(call: Call, attempt: Attempt, epsilon: float) -> bool:
    """SARSA that draws its own next action is Q-learning, at one end of epsilon's range."""
    changes = _tried(call, attempt.probes[0]._replace(epsilon=epsilon)).changes
    return bool(replace(attempt, changes=changes, algorithm="q-learning").right)


def _unexplained(attempts: list[Attempt]) -> Finding:
    wrong = min((each for each in attempts if not each.right), key=lambda each: not each.error)
    name = "crashes" if wrong.error else "wrong-cell" if np.isnan(wrong.value) else "unknown"
    if name == "unknown" and not any(each.value % 1 for each in attempts):
        name = "integer-table" if any(each.changes for each in attempts) else "no-change"
    return wrong.example(name)


def _with_ends(call: Call, going: list[Attempt], found: list[Finding]) -> list[Finding]:
    """The same steps again, as an episode's last, and as the last before a time limit."""
    has_future = "missing-future" not in [finding.name for finding in found]
    for flag in ["terminated"] * call.takes(*ENDS) + ["truncated"] * call.takes("truncated"):
        ends = []
        for each in going[:4]:
            last = [probe._replace(**{flag: True}) for probe in each.probes]  # type: ignore[arg-type]
            tried = _tried(call, last[0])
            ends.append(replace(each, probes=last, changes=tried.changes, error=tried.error))
        is_same = all(end.value == each.value for end, each in zip(ends, going, strict=False))
        if not any(end.changes or end.error for end in ends):
            found.append(ends[0].example("no-update-at-end"))
        elif is_same:
            is_past = has_future and flag == "terminated"
            found += [ends[0].example("bootstraps-past-end")] * is_past
        elif not has_future:
            return [ends[0].example("inverted-end")]
        elif flag == "truncated":
            found.append(ends[0].example("time-limit-as-end"))
        elif any(end.value != end.probes[0].reward for end in ends):  # which it may just store
            found += [_unexplained(ends)] if (own := explained(ends, 2)) is None else own
    return found
