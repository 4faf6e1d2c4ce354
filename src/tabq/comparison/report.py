"""The report of a comparison."""

import math
from collections.abc import Callable
from itertools import groupby

import numpy as np

from tabq.comparison.plan import Plan
from tabq.comparison.ranking import Standing, Statistic, measure_of
from tabq.comparison.results import RunTable
from tabq.reports.estimates import surprises_in
from tabq.reports.games import STRICTER_THAN_THE_PAPER
from tabq.reports.report import Fact, Listing, Section, figure, own_terms, percent, short
from tabq.reports.runs import additions

LISTED = 30
LEARNING = "return while learning"
# What each measure is called, what the best has of it, and the columns that go with it.
MEASURES = {
    "regret": ("regret", "least", ["gap", LEARNING, "steps to near-optimal"]),
    "value": ("value", "highest", [LEARNING]),
    "profit_gain": ("profit gain", "highest", ["gaps", "Nash", "deterred", "settled"]),
    "payoff": ("payoff a round", "highest", ["values", "gaps", "Nash", "deterred", "settled"]),
    "largest_gap": ("largest best-response gap", "least", ["values", "gaps", "Nash"]),
}
CELLS: dict[str, Callable[[Standing], str]] = {
    "gap": lambda s: "-" if math.isnan(s.gap.estimate) else percent(s.gap.estimate),
    "steps to near-optimal": lambda s: _arrival(s.steps_to_near_optimal, s.share_near_optimal),
    "values": lambda s: ", ".join(figure(value, 4) for value in s.values),
    "gaps": lambda s: ", ".join(figure(gap, 2) for gap in s.best_response_gaps),
    "Nash": lambda s: percent(s.share_equilibrium),
    "deterred": lambda s: percent(s.share_one_round_proof),
    "settled": lambda s: percent(s.share_settled),
}
EXPLAINED = {
    "gap": "The optimality gap is the regret as a share of the optimal value.",
    "steps to near-optimal": "Steps to near-optimal is the median.",
    "gaps": "A gap is what a player's best reply to the others would add to its value. Nash is "
    "the share of runs with no gap.",
    "deterred": "Deterred is the share in which no player gains by deviating just once.",
}


def title_of(plan: Plan) -> str:
    """With as much of the method as every row shares."""
    algorithms, more = plan.values["algorithm"], {additions(c.settings) for c in plan.combinations}
    which = "" if algorithms[1:] or "players" in plan.values else f" of {algorithms[0]}"
    shared = f", with {more.pop()}" if len(more) == 1 and any(more) else ""
    return f"Comparison{which} on {plan.problems[0].name}{shared}"


def name_of(standing: Standing, ranking: list[Standing]) -> str:
    """Its label, with what its method has beyond the update rule if another's differs in that."""
    more = additions(standing.settings) if _marks(ranking) else ""
    return standing.label + f" (with {more})" * bool(more)


def in_own_terms(plan: Plan, name: str) -> tuple[int, str]:
    """The sign and the heading for a figure: a problem given in costs is told in costs."""
    if plan.is_game or not plan.problems[0].costs or name not in ("value", LEARNING):
        return 1, name
    return -1, "cost" if name == "value" else "cost while learning"


def ranking_section(runs: RunTable, ranking: list[Standing]) -> Section:
    plan, measure, marks = runs.plan, measure_of(runs), _marks(ranking)
    noun, _, columns = MEASURES[measure]
    header = [in_own_terms(plan, name)[1] for name in (noun, *columns)]
    groups = [[*members] for _, members in groupby(ranking, lambda standing: standing.group)]
    is_ranked = len(groups) < len(ranking) or len(groups) == 1
    rows = [
        (
            str(place) * is_ranked,
            standing.label + marks.get(additions(standing.settings), ""),
            *_cells(plan, standing, measure, place == 1),
        )
        for members in groups
        for place, standing in enumerate(members, 1)
    ]
    key = [f"And {len(rows) - LISTED:,} more: --json has them all."] * bool(rows[LISTED:])
    key += [f"{mark.strip()} With {more}." for more, mark in marks.items()]
    key += ["Figures are means, with 95% intervals.", *filter(None, map(EXPLAINED.get, columns))]
    if any("~" in cell for row in rows for cell in row[2:]):
        key.append("~ marks a difference from row 1 that is within the noise.")
    if any(standing.figures.get("share_unbounded") for standing in ranking):
        key.append(f"An endless policy may lose for ever, so the {header[0]} is the other runs'.")
    apart = " and ".join(plan.apart)
    title = f"Ranked by {header[0]}{f', for each {apart}' * bool(apart)}"
    table = Listing(title if is_ranked else "Not ranked", ("", "settings", *header), rows[:LISTED])
    return Section(
        f"Rows that differ in {apart} answer different questions, so none is ranked above another."
        if apart
        else _verdict(plan, ranking, measure),
        facts=_optimum(runs) if measure == "regret" and ranking else [],
        tables=[table],
        notes=[
            " ".join(key),
            *(() if plan.is_game else surprises_in(plan.problems[0])),
            *[STRICTER_THAN_THE_PAPER] * (measure == "profit_gain"),
        ],
    )


def _marks(ranking: list[Standing]) -> dict[str, str]:
    """A footnote's mark for each kind of method, where rows differ in more than their labels."""
    kinds = {additions(standing.settings) for standing in ranking}
    marked = sorted(kinds - {""}) if len(kinds) > 1 else []
    return {more: " " + "*" * place for place, more in enumerate(marked, 1)}


def _optimum(table: RunTable) -> list[Fact]:
    """If every run shares it: a sweep of gamma gives each its own."""
    values = table.rows["optimal_value"][table.done]
    sign, noun = own_terms(table.plan.problems[0])
    return [Fact(f"Optimal {noun}", figure(sign * values[0]))] * bool((values == values[0]).all())


def _verdict(plan: Plan, ranking: list[Standing], measure: str) -> str:
    if not ranking:
        return ""
    (first, *rest), (noun, best, _) = ranking, MEASURES[measure]
    sign, noun = in_own_terms(plan, noun)
    if not rest:
        return f"The mean {noun} is {_mean(getattr(first, measure), sign)}."
    if first.runs < 2:
        return "One seed cannot tell a difference from noise. Use more --seeds."
    if measure == "regret":
        rows = np.concatenate([standing.rows for standing in ranking])
        if (np.isnan(rows["relative_regret"]) & np.isfinite(rows["regret"])).all():
            return "The solver cannot tell the runs apart: the differences are lost in rounding."
        if (rows["relative_regret"] == 0).all():
            most = rows["best_episode_return"]
            binds = (most - rows["episode_return"] > 0.01 * np.abs(most)).any()
            aim = " with no time limit, though not within it" if binds else ""
            _, instead = in_own_terms(plan, LEARNING)
            return f"Every run is optimal{aim}, so the ranking is by {instead}."
    winner, close = name_of(first, ranking), [it for it in rest if it.within_noise]
    if not close:
        return f"{winner} has the {best if sign > 0 else 'least'} {noun}, by more than the noise."
    other = f"{len(close)} others" if close[1:] else name_of(close[0], ranking)
    return f"{winner} ranks first, but its lead over {other} is within the noise."


def _cells(plan: Plan, standing: Standing, measure: str, is_first: bool) -> list[str]:
    def mean(name: str, statistic: Statistic, is_close: bool) -> str:
        return _mean(statistic, in_own_terms(plan, name)[0]) + " ~" * (is_close and not is_first)

    ranked_by = mean(measure, getattr(standing, measure), standing.within_noise)
    if standing.figures.get("share_unbounded"):
        ranked_by += f" ({percent(standing.share_unbounded)} endless)"
    return [ranked_by] + [
        mean(name, standing.learning_return, standing.learning_return_within_noise)
        if name == LEARNING
        else CELLS[name](standing)
        for name in MEASURES[measure][2]
    ]


def _mean(mean: Statistic, sign: int) -> str:
    if math.isnan(mean.estimate):
        return "-"
    margin = mean.high - mean.estimate
    if margin < 1e-9 * abs(mean.estimate):
        margin = 0
    estimate = figure(sign * mean.estimate, 4)
    return estimate if math.isnan(margin) else f"{estimate} ± {figure(margin, 2)}"


def _arrival(steps: Statistic, share: float) -> str:
    if not math.isfinite(steps.estimate):
        return f"reached by {percent(share)}"
    median, low, high = (short(count, 3) if math.isfinite(count) else "never" for count in steps)
    return median if math.isnan(steps.low) else f"{median} ({low} to {high})"
