"""The report of a comparison."""

import math
from collections.abc import Callable
from itertools import groupby

import numpy as np

from tabq.comparison.ranking import Standing, Statistic, measure_of
from tabq.comparison.results import RunTable
from tabq.reports.report import Fact, Listing, Section, figure, own_terms, percent, short
from tabq.training.games.repeated_run import NO_GUARANTEE

LISTED = 30
# What each measure is called, what the best has of it, and the columns that go with it.
MEASURES = {
    "regret": ("regret", "least", ["gap", "return while learning", "steps to near-optimal"]),
    "value": ("value", "highest", ["return while learning"]),
    "profit_gain": ("profit gain", "highest", ["gaps", "no gap", "deterred", "settled"]),
    "payoff": ("payoff a round", "highest", ["values", "gaps", "no gap", "deterred", "settled"]),
    "largest_gap": ("largest best-response gap", "least", ["values", "gaps", "no gap"]),
}
CELLS: dict[str, Callable[[Standing], str]] = {
    "gap": lambda s: "-" if math.isnan(s.gap.estimate) else percent(s.gap.estimate),
    "return while learning": lambda s: _mean(s.learning_return),
    "steps to near-optimal": lambda s: _arrival(s.steps_to_near_optimal, s.share_near_optimal),
    "values": lambda s: ", ".join(figure(value, 4) for value in s.values),
    "gaps": lambda s: ", ".join(figure(gap, 2) for gap in s.best_response_gaps),
    "no gap": lambda s: percent(s.share_equilibrium),
    "deterred": lambda s: percent(s.share_one_round_proof),
    "settled": lambda s: percent(s.share_settled),
}
EXPLAINED = {
    "gap": "The gap is the regret as a share of the optimal value.",
    "steps to near-optimal": "Steps to near-optimal is the median.",
    "gaps": "A gap is what a player's best reply to the others would add to its value. A run with "
    "no gap is a Nash equilibrium.",
    "deterred": "Deterred: no player gains by deviating from the cycle just once.",
    "settled": NO_GUARANTEE,
}


def ranking_section(runs: RunTable, ranking: list[Standing]) -> Section:
    plan, measure = runs.plan, measure_of(runs)
    noun, _, columns = MEASURES[measure]
    groups = [[*members] for _, members in groupby(ranking, lambda standing: standing.group)]
    is_ranked = len(groups) < len(ranking) or len(groups) == 1
    rows = [
        (str(place) * is_ranked, standing.label, *_cells(standing, measure, place == 1))
        for members in groups
        for place, standing in enumerate(members, 1)
    ]
    more = f"and {len(rows) - LISTED:,} more: --json has them all" if rows[LISTED:] else ""
    apart = " and ".join(plan.apart)
    title = f"Ranked by {noun}{f', for each {apart}' * bool(apart)}" if is_ranked else "Not ranked"
    meanings = " ".join(["Means with 95% intervals.", *filter(None, map(EXPLAINED.get, columns))])
    section = Section(
        f"Rows that differ in {apart} answer different questions, so none is ranked above another."
        if apart
        else _verdict(ranking, measure),
        tables=[Listing(title, ("", "settings", noun, *columns), rows[:LISTED], more)],
        notes=[*(() if plan.is_game else plan.problems[0].notes), meanings],
    )
    if measure == "regret" and len(plan.problems) == 1 and ranking:
        section.facts += _baselines(runs)
    if len(groups) < len(ranking):
        section.notes.append("~ marks a difference from row 1 that is within the noise.")
    if any(standing.figures.get("share_unbounded") for standing in ranking):
        section.notes.append(
            f"An endless policy may lose for ever. The {noun} is the other runs' mean."
        )
    return section


def _baselines(table: RunTable) -> list[Fact]:
    """Those that every run shares: a sweep of gamma gives each its own."""
    rows, (sign, noun) = table.rows[table.done], own_terms(table.plan.problems[0])
    labels = {
        "optimal_value": f"Optimal {noun}",
        "random_value": "Random play",
        "best_fixed_value": "Best single action",
        "best_episode_return": "Best in the limit",
    }
    shared = (name for name in labels if (rows[name] == rows[name][0]).all())
    return [Fact(labels[name], figure(sign * rows[name][0]), "exact") for name in shared]


def _verdict(ranking: list[Standing], measure: str) -> str:
    if len(ranking) < 2:
        return ""
    first, close = ranking[0], [other.label for other in ranking[1:] if other.within_noise]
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
            return f"Every run is optimal{aim}, so the ranking is by return while learning."
    noun, best, _ = MEASURES[measure]
    if not close:
        return f"{first.label} has the {best} {noun}, by more than the noise."
    others = " and ".join(f"({label})" if "," in label else label for label in close)
    others = others if len(close) <= 2 else f"{len(close)} others"
    return f"{first.label} ranks first, but its lead over {others} is within the noise."


def _cells(standing: Standing, measure: str, is_first: bool) -> list[str]:
    cells = {measure: _mean(getattr(standing, measure))}
    cells |= {column: CELLS[column](standing) for column in MEASURES[measure][2]}
    if standing.within_noise and not is_first:
        cells[measure] += " ~"
    if standing.figures.get("learning_return_within_noise") and not is_first:
        cells["return while learning"] += " ~"
    if standing.figures.get("share_unbounded"):
        cells[measure] += f" ({percent(standing.share_unbounded)} endless)"
    return [*cells.values()]


def _mean(mean: Statistic) -> str:
    if math.isnan(mean.estimate):
        return "-"
    margin = mean.high - mean.estimate
    if margin < 1e-9 * abs(mean.estimate):
        margin = 0
    return figure(mean.estimate, 4) + ("" if math.isnan(margin) else f" ± {figure(margin, 2)}")


def _arrival(steps: Statistic, share: float) -> str:
    if not math.isfinite(steps.estimate):
        return f"reached by {percent(share)}"
    median, low, high = (short(count, 3) if math.isfinite(count) else "never" for count in steps)
    return median if math.isnan(steps.low) else f"{median} ({low} to {high})"
