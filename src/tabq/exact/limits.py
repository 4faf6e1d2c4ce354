"""A limit on a measure, such as lost<=0.25."""

import re
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError, number, suggestion
from tabq.exact.bellman import largest
from tabq.problems.mdp import MDP

LEEWAY = 1e-9  # as a share of a limit's unit: to be over it by less is only rounding


class Limit(NamedTuple):
    measure: str
    sign: int  # 1 for <=, and -1 for >=
    level: float
    unit: float = 0.0  # what an excess is measured in, on a model

    def __str__(self) -> str:
        return f"{self.measure}{'<=' if self.sign > 0 else '>='}{self.level:.15g}"

    def excess(self, total: float) -> float:
        return self.sign * (total - self.level)

    def on(self, mdp: MDP) -> "Limit":
        """Its unit is its own size, unless that is lost beside what one step adds."""
        least = 1e-3 * largest(mdp.base.measures[self.measure])
        return self._replace(unit=max(abs(self.level), least) or 1.0)

    def is_kept(self, total: float) -> bool:
        return self.excess(total) <= LEEWAY * self.unit


def charges(mdp: MDP, limits: Iterable[Limit], prices: Floats) -> Floats:
    """What each pair's measures cost, in shape (states, actions)."""
    each = zip(limits, prices, strict=True)
    return np.asarray(
        sum(price * limit.sign * mdp.measures[limit.measure] for limit, price in each)
    )


def limits_in(given: Any) -> list[Limit]:
    """From `subject_to`: a text, several, or None."""
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return [] if given is None else [*dict.fromkeys(map(_limit, [given] if is_one else given))]


def require_measures(limits: Iterable[Limit], names: Collection[str], problem: str) -> None:
    for limit in limits:
        if not names:
            raise TabqError(
                f"The limit {limit} needs a measure, and {problem} has none. A simulator's "
                f"`step` gives measures as a fourth value, such as {{{limit.measure!r}: 1}}."
            )
        if limit.measure not in names:
            raise TabqError(
                f"{problem} has no measure {limit.measure!r}. It has {', '.join(names)}."
                + suggestion(limit.measure, names)
            )


def _limit(text: object) -> Limit:
    if parts := re.fullmatch(r"([^<>=]+)([<>])=(.+)", str(text).strip()):
        measure, sign = parts[1].strip(), 1 if parts[2] == "<" else -1
        return Limit(measure, sign, number(f"The limit on {measure}", parts[3]))
    raise TabqError(
        f"subject_to must be a measure, <= or >=, and a number, such as 'lost<=0.25', not "
        f"{text!r:.80}. In a shell, put it in quotes."
    )
