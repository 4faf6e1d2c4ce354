"""Checking an update: its findings on steps that go on, that end, and that meet a time limit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tabq.checking.calling import Call, Probe
from tabq.checking.explaining import CONSTANTS, Results, explained, is_far_fetched, working_calls
from tabq.checking.findings import Checked, Finding, distinct
from tabq.checking.layouts import N_STATES, holds_integers
from tabq.checking.slips import Slip, explanations
from tabq.checking.subjects import Subject
from tabq.checking.trials import Attempt, agree, example, tried


def check_update(subject: Subject, algorithm: str) -> Checked:
    calls, furthest = working_calls(subject, algorithm)
    results, slips = explained(calls or furthest, algorithm)
    if slips is None and furthest and is_far_fetched(results):
        results, slips = explained(furthest, algorithm)
    call, trials, _ = results
    findings = _going_on(results, algorithm, slips)
    if call.hears_of_ends and not any(trial.table is None for trial in trials):
        findings = _with_ends(findings, results, algorithm, slips)
    if holds_integers(subject.table):
        findings.append(_integer_example(call, trials[0].probe, algorithm))
    findings += _ignored_settings(results, algorithm)
    called = f"{call.words()}. {trials[0].source}".strip()
    return Checked(subject.name, "update", called, distinct(findings), list(_notes(results)))


def _ignored_settings(results: Results, algorithm: str) -> Iterator[Finding]:
    call, probe = results.call, results.trials[0].probe
    scheduled = ("alpha",) if call.takes("visits") or call.takes("time") else ()
    for name in call.unset:
        given = replace(probe, **{name: getattr(Probe, name)})
        if name in call.roles.values() and name not in scheduled:
            trial = tried(call, given)
            if not results.fit([trial], algorithm):
                yield example("ignored-setting", call, trial, algorithm)


def _going_on(results: Results, algorithm: str, slips: Sequence[Slip] | None) -> list[Finding]:
    call, trials, _ = results
    wrong = [trial for trial in trials if not results.fit([trial], algorithm)]
    if slips is not None:
        return [
            example(slip.name, call, shows[0], algorithm)
            for slip in slips
            for others in [[other for other in slips if other is not slip]]
            for shows in [[t for t in wrong if not results.fit([t], algorithm, others)] or wrong]
        ]
    if crashed := [trial for trial in trials if trial.table is None]:
        return [example("crashes", call, crashed[0], algorithm)]
    if all(agree(trial.table, trial.probe.q) for trial in trials):
        return [example("no-change", call, wrong[0], algorithm)]
    for trial in wrong:
        changed = np.argwhere(trial.table != trial.probe.q).tolist()
        if changed not in ([], [[trial.probe.state, trial.probe.action]]):
            return [example("wrong-cell", call, trial, algorithm)]
    return [example("unknown", call, wrong[0], algorithm)]


def _with_ends(
    findings: list[Finding], results: Results, algorithm: str, slips: Sequence[Slip] | None
) -> list[Finding]:
    """The same steps again, as an episode's last, and as the last before a time limit."""
    call = results.call
    going = [t for t in results.trials[:7] if t.probe.state != t.probe.next_state]

    def again(**flags: bool) -> list[Attempt]:
        return [tried(call, replace(trial.probe, **flags)) for trial in going]  # type: ignore[arg-type]

    def same(these: list[Attempt], those: list[Attempt]) -> bool:
        return all(agree(a.table, b.table) for a, b in zip(these, those, strict=True))

    def found(name: str, trials: list[Attempt]) -> list[Finding]:
        wrong = [trial for trial in trials if not results.fit([trial], algorithm)]
        return [example(name, call, trial, algorithm) for trial in wrong[:1]]

    ended, names = again(terminated=True), [finding.name for finding in findings]
    unended = [t._replace(probe=replace(t.probe, terminated=False)) for t in ended]
    if "missing-future" in names and results.fit(unended, algorithm):
        return found("inverted-end", ended)
    if results.fit(ended, algorithm) or (slips and results.fit(ended, algorithm, slips)):
        pass
    elif any(trial.table is None for trial in ended):
        findings += found("crashes", [trial for trial in ended if trial.table is None])
    elif same(ended, going):
        probe = ended[0].probe
        elsewhere = replace(probe, next_state=N_STATES - 1, next_value=-probe.next_value)
        ignores_future = slips is None and same(ended[:1], [tried(call, elsewhere)])
        findings += [] if ignores_future else found("bootstraps-past-end", ended)
    elif all(agree(trial.table, trial.probe.q) for trial in ended):
        findings += found("no-update-at-end", ended)
    elif slips is not None:
        each = (one for count in (1, 2) for one in explanations(algorithm, count))
        own = next((one for one in each if results.fit(ended, algorithm, one)), ())
        for name in [slip.name for slip in own] or ["unknown"]:
            findings += found(name, ended)
    cut = again(truncated=True) if call.takes("truncated") else going
    if not (same(cut, going) or results.fit(cut, algorithm, slips or ())):
        is_end = same(cut, ended) or same(ended, going)
        findings += found("time-limit-as-end" if is_end else "unknown", cut)
    return findings


def _integer_example(call: Call, probe: Probe, algorithm: str) -> Finding:
    first = replace(probe, q=np.zeros_like(probe.q), reward=1.0, next_value=0.0)
    finding = example("integer-table", call, Attempt(first, first.q), algorithm)
    return finding._replace(got="0, once it is stored in your table, which is an array of integers")


def _notes(results: Results) -> Iterator[str]:
    call, (first, *_) = results.call, results.trials
    if first.table is None:
        return
    for name, table in call.subject.namesakes.items():
        if call.subject.table is None and holds_integers(table):
            yield (
                f"Your global {name} holds integers. If that is the table that you pass, every "
                f"update is cut to a whole number: check with q={name}."
            )
    if not call.hears_of_ends:
        yield (
            f"{call.subject.name} is not told when an episode ends. That is right only if the "
            "values of a terminal state stay 0, or if it can tell such a state itself."
        )
    elif not (call.takes("truncated") or call.takes("terminated")):
        yield (
            f"{call.subject.name} has one flag for the end. Pass it `terminated`, not "
            "`terminated or truncated`: a time limit is not an end."
        )
    if unset := [name for name in CONSTANTS if not call.takes(name)]:
        values = " and ".join(f"{name} {getattr(first.probe, name):g}" for name in unset)
        names = " or ".join(unset)
        yield f"{call.subject.name} gives no way to set {names}, so it was held to {values}."
