"""From many runs to a ranking that says what is noise."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.comparison.batches import Rows
from tabq.comparison.curves import Curves
from tabq.comparison.plan import label_of
from tabq.comparison.results import RunTable
from tabq.evaluation.intervals import margin_of_error

_LOSSES = ("regret", "largest_gap")


class Statistic(NamedTuple):
    """An estimate with its 95% interval. NaN where the runs cannot give one."""

    estimate: float
    low: float
    high: float


@dataclass(eq=False)
class Standing:
    """One combination of settings, over its seeds. Each of its `figures` is an attribute too."""

    label: str
    group: str  # the settings that make its problem or its gamma differ from others'
    settings: dict[str, Any]
    figures: dict[str, Statistic | float | list[float]]
    rows: Rows  # every finished run's figures, in seed order
    curves: Curves

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["figures"][name]
        except KeyError:
            raise AttributeError(name) from None


def measure_of(table: RunTable) -> str:
    """The figure that the ranking is by."""
    rows = table.rows[table.done]
    if "payoff" in table.figures:
        return "profit_gain" if np.isfinite(rows["profit_gain"]).any() else "payoff"
    return "largest_gap" if table.plan.is_game else "regret" if rows["exact"].all() else "value"


def rank(table: RunTable) -> list[Standing]:
    """The best first within each group. Figures of two groups are in different units."""
    plan, done, measure = table.plan, table.done, measure_of(table)
    costs = {"within_noise": table.rows[measure] * (1 if measure in _LOSSES else -1)}
    if not plan.is_game:  # which breaks ties
        costs["learning_return_within_noise"] = -table.rows["learning_return"]

    def order(index: int) -> list[float]:
        own = [cost[index][done[index]] for cost in costs.values()]
        means = np.nan_to_num([mean_of(cost).estimate for cost in own], nan=np.inf)
        return [(~np.isfinite(own[0])).mean(), *means]

    groups: dict[str, list[int]] = {}
    for index in np.flatnonzero(done.any(axis=1)).tolist():
        groups.setdefault(label_of(plan.combinations[index].settings, plan.apart), []).append(index)
    standings = []
    for group, members in groups.items():
        members.sort(key=order)
        for index in members:
            combination, rows = plan.combinations[index], table.rows[index][done[index]]
            figures = {"runs": len(rows)} | (_of_players if plan.is_game else _of_learner)(rows)
            shared = done[index] & done[members[0]]
            for name, cost in costs.items():
                figures[name] = within_noise(cost[index][shared], cost[members[0]][shared])
            names = plan.label(combination), group, plan.shown(combination)
            standings.append(Standing(*names, figures, rows, table.curves[index]))
    return standings


def _of_learner(rows: Rows) -> dict[str, Statistic | float | list[float]]:
    return {
        **{name: mean_of(rows[name]) for name in ("value", "regret", "gap", "learning_return")},
        "steps_to_near_optimal": median_of(rows["steps_to_near_optimal"]),
        "share_near_optimal": float(np.isfinite(rows["steps_to_near_optimal"]).mean()),
        "share_unbounded": float((~np.isfinite(rows["value"])).mean()),
    }


def _of_players(rows: Rows) -> dict[str, Statistic | float | list[float]]:
    def column(name: str) -> Floats:
        return np.array(rows[name].tolist() if name in (rows.dtype.names or ()) else [np.nan])

    return {
        **{n: mean_of(column(n)) for n in ("profit_gain", "payoff", "value", "largest_gap")},
        **{n: column(n).mean(axis=0).tolist() for n in ("values", "best_response_gaps")},
        "share_equilibrium": float((column("largest_gap") == 0).mean()),
        "share_one_round_proof": float(np.mean(1 - np.sign(column("one_round_gaps").max(axis=-1)))),
        "share_settled": float(column("settled").mean()),
    }


def mean_of(samples: Floats) -> Statistic:
    """Of those that are finite."""
    finite = samples[np.isfinite(samples)]
    if len(finite) == 0:
        return Statistic(np.nan, np.nan, np.nan)
    mean, margin = float(finite.mean()), margin_of_error(finite)
    return Statistic(mean, mean - margin, mean + margin)


def median_of(samples: Floats) -> Statistic:
    """The interval is between two order statistics, so runs that never arrive (inf) count too."""
    from scipy.special import bdtr

    ordered, n = np.sort(samples), len(samples)
    outside = int((bdtr(np.arange(n), n, 0.5) <= 0.025).sum())
    low, high = (ordered[outside - 1], ordered[n - outside]) if outside else (np.nan, np.nan)
    return Statistic(float(ordered[(n - 1) // 2]), float(low), float(high))


def within_noise(first: Floats, second: Floats) -> bool:
    """Paired t-tests, seed by seed: on how often the figure is finite, and then on its size."""
    both = np.isfinite(first) & np.isfinite(second)
    finiteness = np.isfinite(first) * 1.0 - np.isfinite(second)
    rounding = 1e-12 * np.abs(first[both]).max(initial=0)
    tests = ((mean_of(finiteness), 0.0), (mean_of(first[both] - second[both]), rounding))
    return not any(interval.low > slack or interval.high < -slack for interval, slack in tests)
