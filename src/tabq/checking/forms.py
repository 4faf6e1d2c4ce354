"""The form of an update: `keep + rate × (reward + discount × worth − minus)`.

Each of the six parts has its right value and some usual wrong ones, and varies by itself. A form
picks a value for each part, and its mistakes are the names of those that it picks.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints

ILLEGAL = -1e12  # in a cell that a table does not have
Part = dict[str, list[float]]  # the values that it may have, by the name of the mistake


class Probe(NamedTuple):
    """One step, with states and actions by number."""

    q: Floats
    state: int
    action: int = 0
    reward: float = 0.0
    next_state: int = 0
    next_action: int = 0
    alpha: float = 0.25
    gamma: float = 0.8
    epsilon: float = 0.4
    terminated: bool = False
    truncated: bool = False
    seed: int = 0

    @property
    def old(self) -> float:
        return float(self.q.item(self.state, self.action))

    @property
    def ahead(self) -> list[float]:
        """The next state's values."""
        return [value for value in self.q[self.next_state].tolist() if value > ILLEGAL]

    def worth(self, algorithm: str) -> float:
        """Of the next state."""
        if algorithm == "sarsa":
            return float(self.q.item(self.next_state, self.next_action))
        row, epsilon = self.ahead, self.epsilon * (algorithm == "expected-sarsa")
        return (1 - epsilon) * max(row) + epsilon * sum(row) / len(row)


def parts(p: Probe, algorithm: str) -> list[Part]:
    """A mistake that comes earlier is preferred to one that gives the same numbers."""
    alpha, gamma, old, reward, row = p.alpha, p.gamma, p.old, p.reward, p.ahead
    here, there = p.q[p.state].tolist(), p.q[p.next_state].tolist()
    best, best_here = there.index(max(there)), here.index(max(here))
    strays = [there[p.action], there[p.next_action], there[best]]
    strays += [here[p.next_action], here[best_here], here[best]]
    keep: Part = {"": [old], "overwrites-q": [0], "adds-q-twice": [2 * old]}
    keep |= {"wrong-cell": strays}
    rate: Part = {"": [alpha], "missing-alpha": [1], "wrong-sign": [-alpha]}
    rate |= {"misplaced-alpha": [1 - alpha], "swapped-alpha-gamma": [gamma]}
    paid: Part = {"": [reward], "missing-reward": [0], "wrong-sign": [-reward]}
    paid |= {"misplaced-gamma": [gamma * reward], "misplaced-alpha": [reward / alpha]}
    discount: Part = {"": [gamma], "missing-future": [0], "missing-gamma": [1]}
    discount |= {"misplaced-gamma": [1, 1 - gamma], "misplaced-alpha": [gamma / alpha]}
    discount |= {"wrong-sign": [-gamma], "swapped-alpha-gamma": [alpha]}
    worth: Part = {"": [p.worth(algorithm)]}
    worth["q-learning-for-sarsa"] = [max(row)] * (algorithm == "sarsa")
    worth["argmax-for-max"] = [best, len(row) - 1]  # max of a dict is its last key
    others = ["q-learning", "sarsa"] if algorithm == "expected-sarsa" else ["expected-sarsa"]
    worth["wrong-algorithm"] = [*map(p.worth, others)]
    worth |= {"max-from-zero": [max(0, *row)], "min-for-max": [min(row)]}
    worth["wrong-max"] = [there[p.action], sum(row) / len(row), sum(row), p.q.max()]
    worth["wrong-max"] += [p.q[:, p.action].max(), max(row[:-1] or row), max(row[1:] or row)]
    worth["this-state-for-next"] = [p._replace(next_state=p.state).worth(algorithm)]
    worth["this-state-for-next"] += [there[best_here]]
    worth |= {"argmax-for-max this-state-for-next": [best_here], "integer-table": [int(max(row))]}
    worth["sarsa-for-q-learning"] = [p.worth("sarsa")] * (algorithm == "q-learning")
    minus: Part = {"": [old], "missing-minus-q": [0], "wrong-sign": [-old]}
    minus |= {"wrong-cell": strays, "misplaced-alpha": [old / alpha]}
    minus |= {"extra-minus-q": [2 * old], "misplaced-gamma": [gamma * old]}
    minus["misplaced-alpha misplaced-gamma"] = [gamma * old / alpha]
    if p.terminated:
        discount = {name: [0] * len(values) for name, values in discount.items()}
    return [minus, paid, rate, keep, discount, worth]


@cache
def forms_with(count: int, algorithm: str) -> tuple[Ints, list[tuple[str, ...]]]:
    """The forms with at most `count` mistakes, the simplest first, as places among the values."""
    found: list[tuple[tuple[int, ...], tuple[str, ...], int]] = [((), (), 0)]
    start = 0
    for part in parts(Probe(np.ones((1, 1)), 0), algorithm):
        names = [name.split() for name, values in part.items() for _ in values]
        found = [
            ((*form, start + place), both, wrong_parts + bool(new))
            for form, old, wrong_parts in found
            for place, new in enumerate(names)
            if len(both := tuple(dict.fromkeys([*new, *old]))) <= count
        ]
        start += len(names)
    found.sort(key=lambda each: (len(each[1]), each[2]))
    return np.array([form for form, _, _ in found]), [names for _, names, _ in found]
