"""What one update gave, the simplest form that accounts for several, and a worked example."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.checking.findings import Finding, shown_row
from tabq.checking.forms import Probe, forms_with, parts
from tabq.reports.report import figure

_EXACT = 1e-12  # errors under this are all rounding, so the first such fit is kept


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
