"""The report on a policy fitted to a log."""

from tabq.runs.intervals import ENOUGH, Interval
from tabq.runs.offline.result import Fit
from tabq.views.fit_tables import fit_table
from tabq.views.policies import size_of
from tabq.views.report import Fact, Report, counted, figure


def describe(fit: Fit) -> Report:
    log, rows = fit.problem, fit.rows
    noun = ("cost" if log.costs else "value") + (" a step" if log.average else "")
    settings = f"pessimism {fit.settings['pessimism']:g}"
    return Report(
        f"A policy from {log.name}",
        f"{counted(rows, 'row')}, {size_of(fit)}, {settings}",
        verdict(fit) + _against_baseline(fit),
        fit.improves,
        facts=[
            _fact(f"Policy {noun}", fit.evaluation.policy, log.costs, "on held-out rows"),
            _fact("Logged behaviour", fit.behaviour, log.costs, "acting as the log did"),
            *_baseline_facts(fit),
        ],
        tables=[fit_table(fit)],
        warnings=fit.warnings,
        notes=[*log.notes, *_bin_notes(fit), *_unseen_loss(fit)],
    )


def verdict(fit: Fit) -> str:
    if fit.improves:
        return "On held-out rows, the policy does better than the logged behaviour."
    if fit.looks_better:
        return (
            f"The policy looks better than the logged behaviour, but the log cannot show it: only "
            f"{counted(fit.evaluation.rows, 'row')} took its actions, and it takes {ENOUGH} to "
            "show a loss that comes once in 100 steps."
        )
    if fit.high < fit.behaviour.low:
        return (
            "The log cannot show an improvement: the policy does worse than the logged behaviour."
        )
    return "The log cannot show an improvement on the logged behaviour."


def _against_baseline(fit: Fit) -> str:
    if (gain := fit.gain) is None:
        return ""
    if gain.low == gain.high == 0:
        return " It is the same as the baseline."
    if gain.low > 0 and fit.evaluation.rows >= ENOUGH:
        return " It does better than the baseline."
    if gain.high < 0:
        return " It does worse than the baseline."
    return " The log cannot show which is better, the policy or the baseline."


def _baseline_facts(fit: Fit) -> list[Fact]:
    if (rule := fit.evaluation.baseline) is None:
        return []
    return [
        _fact("Baseline", rule.value, fit.problem.costs, rule.name),
        _fact("Saving" if fit.problem.costs else "Gain", rule.gain, False, "over the baseline"),
    ]


def _bin_notes(fit: Fit) -> list[str]:
    if not fit.bins:
        return []
    cuts = (f"{name} at {', '.join(f'{x:.12g}' for x in own)}" for name, own in fit.bins.items())
    return [f"Readings were cut into ranges: {'; '.join(cuts)}."]


def as_shown(interval: Interval, costs: bool) -> Interval:
    return Interval(-interval.value, -interval.high, -interval.low) if costs else interval


def _fact(label: str, interval: Interval, costs: bool, source: str) -> Fact:
    value, low, high = (figure(x, 4) for x in as_shown(interval, costs))
    bounds = f"95% interval {low} to {high}" if interval.is_bounded else "no interval"
    return Fact(label, value, f"{bounds}, {source}")


def _unseen_loss(fit: Fit) -> list[str]:
    """No interval can allow for a loss of any size, so this gives the size that would matter."""
    rows, steps = fit.evaluation.rows, fit.evaluation.steps
    if not (fit.looks_better and steps > 0):
        return []
    size = figure((fit.value - fit.behaviour.value) / steps * rows, 2)
    return [
        f"The intervals allow for no loss worse than the log's worst. One of {size} that comes "
        f"once in {rows:,} steps would undo the gain, and could be missing from this log."
    ]
