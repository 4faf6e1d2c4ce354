"""The form of an update: `keep + rate × (reward + discount × worth − minus)`.

Each of the six parts has its right value and some usual wrong ones, and varies by itself. A form
picks a value for each part, and its mistakes are the names of those that it picks. An `Attempt`
is what one update gave, and the simplest form that fits several attempts names their mistakes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.checking.findings import Finding, shown_row
from tabq.reports.report import figure

_EXACT = 1e-12  # errors under this are all rounding, so the first such fit is kept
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
    keep |= {"wrong-cell": strays, "misplaced-gamma": [gamma * old]}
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


@dataclass
class Attempt:
    """Where it is not known what the update was given, there are several candidates."""

    probes: list[Probe]  # which differ in the next state or the next action
    alphas: list[float]
    gammas: list[float]
    rewards: list[float]
    changes: dict[tuple[int, ...], float]  # the cells that changed, and their new values
    states: Sequence[Any]
    actions: Sequence[Any]
    algorithm: str
    tolerance: float
    error: str = ""

    @cached_property
    def value(self) -> float:
        """The new value, or NaN if the update failed or changed another cell."""
        here = (probe := self.probes[0]).state, probe.action
        is_faulty = self.error or self.changes.keys() - {here}
        return np.nan if is_faulty else self.changes.get(here, probe.old)

    @cached_property
    def right(self) -> Probe | None:
        """The candidate that makes it right. The closest, since another may come near by chance."""
        best, least = None, self.tolerance
        for probe in self.probes:
            old, worth = probe.old, 0 if probe.terminated else probe.worth(self.algorithm)
            for gamma, alpha, reward in product(self.gammas, self.alphas, self.rewards):
                error = abs(old + alpha * (reward + gamma * worth - old) - self.value)
                if error < least:
                    best = probe._replace(alpha=alpha, gamma=gamma, reward=reward)
                    least = error if error > _EXACT else 0
        return best

    @cached_property
    def candidates(self) -> list[Probe]:
        each = product(self.probes, dict.fromkeys(self.rewards), self.alphas, self.gammas)
        return [probe._replace(reward=r, alpha=a, gamma=g) for probe, r, a, g in each]

    @cached_property
    def _values(self) -> Floats:
        """Every value of every part, with a column for each candidate."""
        each = (parts(probe, self.algorithm) for probe in self.candidates)
        return np.array([[v for part in six for vs in part.values() for v in vs] for six in each]).T

    def fits(self, forms: Ints) -> Bools:
        """For each form and each candidate, whether they give the new value."""
        minus, reward, rate, keep, discount, worth = self._values[forms.T]
        error = keep + rate * (reward + discount * worth - minus) - self.value
        return np.asarray(np.abs(error) < self.tolerance)

    def example(self, name: str, probe: Probe | None = None, **changes: Any) -> Finding:
        p = (probe or self.right or self.candidates[0])._replace(**changes)
        here, worth = (p.state, p.action), p.worth(self.algorithm)
        given = [f"{self._cell(*here)} = {figure(p.old)}", f"reward {figure(p.reward)}"]
        if not p.terminated or name.endswith("-end"):
            arrival = self.states[p.next_state]
            given.append(f"next state {arrival!r} with values {shown_row(p.ahead)}")
        if name == "this-state-for-next":
            given.append(f"this state's values {shown_row(p._replace(next_state=p.state).ahead)}")
        if "sarsa" in name or self.algorithm == "sarsa":
            given.append(f"next action {self.actions[p.next_action]!r}")
        given += [f"alpha {figure(p.alpha)}", f"gamma {figure(p.gamma)}"]
        given += [f"epsilon {figure(p.epsilon)}"] * (self.algorithm == "expected-sarsa")
        given += ["terminated"] * p.terminated + ["truncated, not terminated"] * p.truncated

        future = "" if p.terminated else f" + {figure(p.gamma)} × {figure(worth)}"
        new = p.old + p.alpha * (p.reward + p.gamma * worth * (not p.terminated) - p.old)
        step = f"{figure(p.alpha)} × ({figure(p.reward)}{future} − {figure(p.old)})"
        step = re.sub(r" (-[\d.e+-]+)", r" (\1)", step)
        expected = f"{self._cell(*here)} = {figure(p.old)} + {step} = {figure(new)}"
        cells = [f"{self._cell(*at)} = {figure(value)}" for at, value in self.changes.items()]
        cells[4:] = ["..."] * (len(cells) > 4)
        cells += [f"{self._cell(*here)} still {figure(p.old)}"] * (here not in self.changes)
        return Finding(name, ", ".join(given), expected, self.error or ", ".join(cells))

    def _cell(self, state: int, action: int) -> str:
        return f"Q[{self.states[state]!r}, {self.actions[action]!r}]"


def explained(attempts: Sequence[Attempt], most: int, misses: int = 0) -> list[Finding] | None:
    """The mistakes, `most` at most, of the simplest form that fits all but `misses` attempts."""
    for count in range(most + 1):
        forms, names = forms_with(count, attempts[0].algorithm)
        left, missed = np.arange(len(forms)), np.zeros(len(forms))
        for attempt in attempts:
            missed[left] += ~attempt.fits(forms[left]).any(axis=1)
            if not len(left := left[missed[left] <= misses]):
                break
        else:
            return [_shown(name, attempts, forms[left[0]]) for name in names[left[0]]]
    return None


def _shown(name: str, attempts: Sequence[Attempt], form: Ints) -> Finding:
    """An example that has this form, and that no form without this mistake accounts for."""
    forms, names = forms_with(1, attempts[0].algorithm)
    others = forms[[name not in each for each in names]]
    fitting = [(each, fits) for each in attempts if (fits := each.fits(form[None])[0]).any()]
    attempt, fits = next((f for f in fitting if not f[0].fits(others).any()), fitting[0])
    return attempt.example(name, attempt.candidates[fits.argmax()])


def cut_to_integer(value: float) -> Finding:
    got = f"{int(value)}, once it is stored in your table, which is an array of integers"
    return Finding("integer-table", f"a new value of {figure(value)}", figure(value), got)
