"""The section on what a log says that a fitted policy is worth."""

from tabq.evaluation.intervals import ENOUGH, Interval
from tabq.offline.appraisal import Appraisal, LogFacts
from tabq.reports.estimates import AGAINST_BASELINE, span
from tabq.reports.report import Fact, Section, counted, figure, own_terms, per_step


def appraisal_section(log: LogFacts, found: Appraisal) -> Section:
    sign, noun = own_terms(log)
    label = f"Policy {noun}" + f" {per_step(log)}" * log.average
    facts = [
        _fact(label, found.policy, sign, "on held-out rows"),
        _fact("Logged behaviour", found.behaviour, sign, "acting as the log did"),
    ]
    if rule := found.baseline:
        facts.append(_fact("Baseline", rule.value, sign, rule.name))
        facts.append(_fact("Saving" if log.costs else "Gain", rule.gain, 1, "over the baseline"))
    facts += [_fact(name, it, 1, "a measure, on all rows") for name, it in found.measures.items()]
    verdict = _verdict(found) + _against_baseline(found)
    return Section(verdict, found.improves, facts, notes=_unseen_loss(found))


def _fact(label: str, interval: Interval, sign: int, source: str) -> Fact:
    return Fact(label, figure(sign * interval.value, 4), f"{span(interval, sign)}, {source}")


def _verdict(found: Appraisal) -> str:
    if found.improves:
        return "On held-out rows, the policy does better than the logged behaviour."
    if found.looks_better:
        return (
            f"The policy looks better than the logged behaviour, but the log cannot show it: only "
            f"{counted(found.rows, 'row')} took its actions, and it takes {ENOUGH} to "
            "show a loss that comes once in 100 steps."
        )
    if found.policy.high < found.behaviour.low:
        return (
            "The log cannot show an improvement: the policy does worse than the logged behaviour."
        )
    return "The log cannot show an improvement on the logged behaviour."


def _against_baseline(found: Appraisal) -> str:
    if found.baseline is None:
        return ""
    _, low, high = found.baseline.gain
    verdict = "better" if low > 0 and found.rows >= ENOUGH else "worse" if high < 0 else "unclear"
    return " " + AGAINST_BASELINE["same" if low == high == 0 else verdict]


def _unseen_loss(found: Appraisal) -> list[str]:
    """No interval can allow for a loss of any size, so this gives the size that would matter."""
    if not (found.looks_better and found.steps > 0):
        return []
    size = figure((found.policy.value - found.behaviour.value) / found.steps * found.rows, 2)
    return [
        f"A loss of {size} that came once in {found.rows:,} steps would undo the gain. The log "
        "could have missed such a loss, and the intervals do not allow for it."
    ]
