"""The sections on a policy that has no model to grade it, or that has a rival."""

from tabq.evaluation.baselines import Baseline
from tabq.evaluation.evaluation import SMALL_BOUND, Evaluation
from tabq.evaluation.intervals import Interval
from tabq.exact.grading import Grade
from tabq.problems.problem import Problem
from tabq.reports.report import Fact, Section, counted, figure, own_terms, per_step, percent

_AGAINST = {
    "worse": "does worse than {}",
    "same": "does no better than {}",
    "unclear": "is not clearly better than {}",
}
_AGAINST_BASELINE = {
    "better": "It does better than the baseline.",
    "worse": "It does worse than the baseline.",
    "same": "It earns the same as the baseline.",
    "unclear": "These episodes cannot show which is better, the policy or the baseline.",
}


def estimate_section(problem: Problem, evaluation: Evaluation) -> Section:
    notes = [*problem.notes, f"{problem.handling}, because {problem.reason}."]
    if not evaluation.episodes:
        return Section(notes=notes)
    verdicts = {rival.verdict for rival in evaluation.rivals.values()}
    good = False if verdicts - {"better"} else None
    return Section(
        " ".join(filter(None, [_standing(evaluation), _bound(evaluation), _floor(evaluation)])),
        True if evaluation.has_small_bound and "worse" not in verdicts else good,
        _facts(problem, evaluation),
        notes=notes + _notes(evaluation),
    )


def baseline_section(problem: Problem, baseline: Baseline | None) -> Section:
    """The user's own rule, if they gave one."""
    if baseline is None:
        return Section()
    gain, noun = baseline.gain, "Saving" if problem.costs else "Gain"
    remark = "over the baseline" + ("" if gain.low == gain.high else f"; {span(gain)}")
    facts = [
        Fact("Baseline", figure(own_terms(problem)[0] * baseline.value), baseline.name),
        Fact(noun, figure(gain.value, 4), remark),
    ]
    good = False if baseline.verdict == "worse" else None
    return Section(_AGAINST_BASELINE[baseline.verdict], good, facts)


def span(interval: Interval, sign: int = 1) -> str:
    low, high = sorted((sign * interval.low, sign * interval.high))
    words = f"95% interval {figure(low, 4)} to {figure(high, 4)}"
    return words if interval.is_bounded else "no interval"


def beside_yardstick(share: float, grade: Grade) -> str:
    return f"it is {percent(share)} of the {figure(grade.yardstick, 3)} that good choices gain"


def _standing(evaluation: Evaluation) -> str:
    """A baseline that is not beaten comes first."""
    rivals = evaluation.rivals
    words = [
        words.format(" or ".join(names))
        for verdict, words in _AGAINST.items()
        if (names := [rival.name for rival in rivals.values() if rival.verdict == verdict])
    ]
    if rivals and not words:
        words = [f"beats random play{' and the best single action' * ('best_fixed' in rivals)}"]
    if evaluation.no_interval and all(r.verdict in ("unclear", "same") for r in rivals.values()):
        return f"These episodes cannot show what the policy is worth: {evaluation.no_interval}."
    return f"The policy {', and '.join(words)}." if words else ""


def _bound(evaluation: Evaluation) -> str:
    grade, share = evaluation.grade, evaluation.bound_share
    if share is None:
        return ""
    if share >= 1:
        return "The counts cannot yet show that it is near optimal."
    amount = figure(grade.regret_high, 3) if grade.gap_high is None else percent(grade.gap_high)
    within = "optimal" if share < 1e-4 else f"within {amount} of optimal"
    words = f"By the counts it is {within}, with 95% confidence"
    if evaluation.rarest:
        words += f", unless it risks a loss rarer than 1 in {evaluation.rarest:,} steps"
    if share > SMALL_BOUND and grade.gap_high is not None and grade.gap_high <= SMALL_BOUND:
        words += f". That does not count as close, since {beside_yardstick(share, grade)}"
    return words + "."


def _floor(evaluation: Evaluation) -> str:
    if not (floor := evaluation.regret_low):
        return "A search found no policy that is clearly better." if evaluation.search else ""
    size = abs(evaluation.grade.value)
    amount = percent(floor / size) if floor < size else figure(floor, 3)
    return f"A search found a policy that is better by at least {amount}, with 95% confidence."


def _facts(problem: Problem, evaluation: Evaluation) -> list[Fact]:
    grade, (sign, noun) = evaluation.grade, own_terms(problem)
    interval = Interval(*(x for x in (grade.value, grade.low, grade.high) if x is not None))
    remark = f"estimated{f' {per_step(problem)}' * problem.average}: {span(interval, sign)}"
    facts = [Fact(f"Policy {noun}", figure(sign * grade.value, 4), remark)]
    if grade.regret_high is not None:
        gap = "" if grade.gap_high is None else f": a gap of {percent(grade.gap_high)}"
        facts.append(Fact("Regret at most", figure(grade.regret_high, 3), f"95% bound{gap}"))
    if evaluation.search and evaluation.regret_low:
        gain = evaluation.search
        remark = f"the search gained {figure(gain.value, 3)}, {span(gain)}"
        facts.append(Fact("Regret at least", figure(evaluation.regret_low, 3), remark))
    for key, rival in evaluation.rivals.items():
        label, remark = "Random play", _lead_remark(rival)
        if key == "best_fixed":
            label = "Best single action"
            remark = f"{grade.best_fixed_action}, wherever it is allowed; {remark}"
        facts.append(Fact(label, figure(sign * rival.value, 4), remark))
    return facts


def _notes(evaluation: Evaluation) -> list[str]:
    rare = f"a loss that comes once in {evaluation.episodes:,} episodes"
    words = f"The policy's figures come from {counted(evaluation.episodes, 'fresh episode')}."
    words += " Its rivals played some of the same seeds." if evaluation.rivals else ""
    if evaluation.grade.low is not None:
        words += f" The interval cannot allow for what they never showed, such as {rare}."
    elif not evaluation.no_interval:
        words += f" They all earned the same, but so few can miss {rare}. So there is no interval."
    notes = [words]
    if evaluation.cut_short:
        notes.append(
            f"{evaluation.cut_short:,} of them were cut short, so the value leaves out what they "
            "would have gone on to earn."
        )
    if evaluation.slowed and (
        evaluation.no_interval or evaluation.grade.low != evaluation.grade.high
    ):
        notes.append(
            "They were played one step at a time, which leaves a wider interval, because "
            f"{evaluation.slowed}."
        )
    notes += evaluation.reasons
    if evaluation.grade.regret_high is not None:
        notes.append(
            "The bound on the regret covers only what was seen in learning. It cannot allow for a "
            "state that was never met, or for a prize or a loss larger than any that came."
        )
    elif evaluation.search:
        notes.append(
            "The search tried other actions by rollouts, from states that the policy visits. What "
            "it gains is a floor under the regret, never a ceiling: the optimum may be further off."
        )
    elif not evaluation.no_bound:
        notes.append("With no model, the distance from optimal is unknown.")
    return notes


def _lead_remark(rival: Baseline) -> str:
    value, low, high = rival.gain
    if rival.verdict == "same":
        return "the policy earned the same in every episode"
    if low == high or not rival.gain.is_bounded:
        lead = f"the policy {'leads' if value > 0 else 'trails'} by {figure(abs(value), 3)}"
        return f"{lead} in these episodes" if rival.verdict == "unclear" else lead
    if rival.verdict == "unclear":
        return f"the policy's lead is somewhere from {figure(low, 3)} to {figure(high, 3)}"
    if rival.verdict == "worse":
        return f"the policy trails by {figure(-high, 3)} to {figure(-low, 3)}"
    return f"the policy leads by {figure(low, 3)} to {figure(high, 3)}"
