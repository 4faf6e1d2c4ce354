"""The sections on a policy that has no model to grade it, or that has a rival."""

from tabq.evaluation.baselines import Baseline
from tabq.evaluation.evaluation import SMALL_BOUND, Evaluation
from tabq.evaluation.intervals import Interval
from tabq.exact.grading import Grade
from tabq.problems.problem import EXACT_MODEL, Expected, Problem
from tabq.reports.report import Fact, Section, counted, figure, own_terms, per_step, percent

_AGAINST = {
    "worse": "does worse than {}",
    "same": "does no better than {}",
    "unclear": "is not clearly better than {}",
}
AGAINST_BASELINE = {
    "better": "It does better than the baseline.",
    "worse": "It does worse than the baseline.",
    "same": "It does the same as the baseline.",
    "unclear": "The data cannot show which is better, the policy or the baseline.",
}


def notes_on(problem: Problem) -> list[str]:
    """What was assumed in reading it, and why it has no model if it has none."""
    why = [f"{problem.handling}, because {problem.reason}."] if problem.reason else []
    return [*problem.notes, *why]


def surprises_in(problem: Problem) -> list[str]:
    notes = problem.notes if problem.reason in [*Expected] else notes_on(problem)
    return [note for note in notes if not note.startswith(EXACT_MODEL)]


def estimate_section(problem: Problem, evaluation: Evaluation) -> Section:
    notes = surprises_in(problem)
    if not evaluation.episodes:
        return Section(notes=notes)
    verdicts = {rival.verdict for rival in evaluation.rivals.values()}
    good = False if verdicts - {"better"} else None
    return Section(
        " ".join(filter(None, [_standing(evaluation), _bound(evaluation), _search(evaluation)])),
        True if evaluation.has_small_bound and "worse" not in verdicts else good,
        _facts(problem, evaluation),
        notes=notes + _shortcomings(evaluation),
    )


def estimate_details(evaluation: Evaluation) -> list[str]:
    """Where the figures come from, and what they cannot allow for."""
    notes = []
    if evaluation.episodes:
        notes.append(
            f"The figures come from {counted(evaluation.episodes, 'evaluation episode')}, with "
            "common random numbers for the baselines. No interval can allow for a loss that is too "
            "rare to have come up in them."
        )
    if evaluation.grade.regret_high is not None:
        notes.append(
            "The bound on the regret comes from resampling the outcomes that were seen in "
            "learning. It cannot allow for a state that was never met, or for a reward or a loss "
            "larger than any that was seen."
        )
    if evaluation.search:
        notes.append(
            "The search tried other actions by rollouts, from states that the policy visits. What "
            "it gains is a lower bound on the regret: the optimum may be further off."
        )
    return notes + evaluation.reasons


def baseline_section(problem: Problem, baseline: Baseline | None) -> Section:
    """The user's own rule, if they gave one."""
    if baseline is None:
        return Section()
    gain, noun = baseline.gain, "Saving" if problem.costs else "Gain"
    doubt, digits = ("", 6) if gain.low == gain.high else (f"; {span(gain)}", 4)
    facts = [
        Fact("Baseline", figure(own_terms(problem)[0] * baseline.value, digits), baseline.name),
        Fact(noun, figure(gain.value, 4), f"over the baseline{doubt}"),
    ]
    good = False if baseline.verdict == "worse" else None
    return Section(AGAINST_BASELINE[baseline.verdict], good, facts)


def single_action_fact(name: str, value: str, more: str = "") -> Fact:
    """Only an action that is allowed everywhere makes a constant policy."""
    label = "Best single action" if name.startswith("always ") else "Best preferred action"
    return Fact(label, value, name + more)


def gap_words(gap: float | None) -> str:
    """A regret beyond the size of the optimal value makes no useful share of it."""
    return f"an optimality gap of {percent(gap)}" if gap and gap <= 1 else ""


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
        words = [f"does better than {' and '.join(rival.name for rival in rivals.values())}"]
    if evaluation.no_interval and all(r.verdict in ("unclear", "same") for r in rivals.values()):
        return f"The policy's value is not known, because {evaluation.no_interval}."
    return f"The policy {', and '.join(words)}." if words else ""


def _bound(evaluation: Evaluation) -> str:
    grade, share = evaluation.grade, evaluation.bound_share
    if share is None:
        return ""
    if share >= 1:
        return "The run is too short to show how near to optimal it is."
    amount = figure(grade.regret_high, 3) if grade.gap_high is None else percent(grade.gap_high)
    within = "optimal" if share < 1e-4 else f"within {amount} of optimal"
    words = f"It is {within}, with 95% confidence"
    if evaluation.rarest:
        words += f", unless it risks a loss rarer than 1 in {evaluation.rarest:,} steps"
    if share > SMALL_BOUND and grade.gap_high is not None and grade.gap_high <= SMALL_BOUND:
        words += f". That does not count as close, since {beside_yardstick(share, grade)}"
    return words + "."


def _search(evaluation: Evaluation) -> str:
    if not evaluation.search:
        return ""
    if not (floor := evaluation.regret_low):
        return "A search found no better policy, which does not prove that there is none."
    size = abs(evaluation.grade.value)
    amount = percent(floor / size) if floor < size else figure(floor, 3)
    return f"A search found a policy that is better by at least {amount}, with 95% confidence."


def _facts(problem: Problem, evaluation: Evaluation) -> list[Fact]:
    grade, (sign, noun) = evaluation.grade, own_terms(problem)
    interval = Interval(*(x for x in (grade.value, grade.low, grade.high) if x is not None))
    label = f"Policy {noun}" + f" {per_step(problem)}" * problem.average
    facts = [Fact(label, figure(sign * grade.value, 4), span(interval, sign))]
    if grade.regret_high is not None:
        gap = f"; {words}" if (words := gap_words(grade.gap_high)) else ""
        facts.append(Fact("Regret at most", figure(grade.regret_high, 3), f"95% bound{gap}"))
    if evaluation.search and evaluation.regret_low:
        gain = evaluation.search
        remark = f"the search gained {figure(gain.value, 3)}, {span(gain)}"
        facts.append(Fact("Regret at least", figure(evaluation.regret_low, 3), remark))
    for key, rival in evaluation.rivals.items():
        value, lead = figure(sign * rival.value, 4), _lead_remark(rival)
        fixed = single_action_fact(rival.name, value, f"; {lead}")
        facts.append(fixed if key == "best_fixed" else Fact("Random play", value, lead))
    return facts


def _shortcomings(evaluation: Evaluation) -> list[str]:
    """What this estimate lacks, that another might have."""
    grade, notes = evaluation.grade, []
    if grade.low is None and not evaluation.no_interval:
        notes.append(
            f"There is no interval, because all {evaluation.episodes:,} evaluation episodes came "
            "out the same, and so few can miss a rare loss."
        )
    if evaluation.cut_short:
        notes.append(
            f"{evaluation.cut_short:,} of the {evaluation.episodes:,} evaluation episodes were cut "
            "short, so the value leaves out their later steps."
        )
    if evaluation.slowed and (evaluation.no_interval or grade.low != grade.high):
        notes.append(
            "The evaluation episodes were played one step at a time, which leaves a wider "
            f"interval, because {evaluation.slowed}."
        )
    # Where a search or a bound has spoken, the reason for the other's absence is a detail.
    if grade.regret_high is None and not evaluation.search:
        notes += evaluation.reasons or ["With no model, the optimality gap is unknown."]
    return notes


def _lead_remark(rival: Baseline) -> str:
    gain = rival.gain
    if rival.verdict == "same":
        return "the policy did the same in every episode"
    sign, verb = (-1, "trails") if gain.value < 0 else (1, "leads")
    ends = sorted({sign * end for end in (gain[1:] if gain.is_bounded else gain[:1])})
    return f"the policy {verb} by {' to '.join(figure(end, 3) for end in ends)}"
