"""Step sizes, exploration rates and temperatures that shrink with experience."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from tabq.compiling import inlined_method
from tabq.errors import TabqError, number, whole_number

Clock = np.void | Mapping[str, int]  # a learner's "steps" and "episodes" so far


class Rate(Protocol):
    def at(self, visits: int, status: Clock) -> float:
        """The rate after this many earlier visits."""


class Constant(NamedTuple):
    """A rate that never changes. As a type of its own, it compiles to a loop with no sums in it."""

    start: float

    @inlined_method
    def at(self, visits: int, status: Clock) -> float:
        return self.start


class Schedule(NamedTuple):
    """`start * (scale / (scale + count)) ** power`, but never less than `floor`.

    For a step size, a power above 1/2 and up to 1, with no floor, meets the Robbins-Monro
    conditions. `count` is the visits to the pair (alpha) or the state (epsilon), or with
    `by_steps` all the steps so far. With power 0 it shrinks by the factor `per_episode` instead,
    or with `by_steps` by a factor of e every `scale` steps, or if it `is_straight` along a line
    that reaches `floor` after `scale` steps.
    """

    start: float = 1.0
    scale: float = 1.0
    power: float = 0.0
    floor: float = 0.0
    per_episode: float = 1.0
    by_steps: bool = False
    is_straight: bool = False
    is_constant: bool = False  # then only `start` counts

    @inlined_method
    def at(self, visits: int, status: Clock) -> float:
        if self.power == 0:
            steps: int = status["steps"]
            if self.is_straight:
                return self.start + (self.floor - self.start) * min(steps / self.scale, 1.0)
            if self.by_steps:
                return max(self.floor, self.start * math.exp(-steps / self.scale))
            return max(self.floor, self.start * self.per_episode ** float(status["episodes"]))
        count: int = status["steps"] if self.by_steps else visits
        shrink = self.scale / (self.scale + count)
        # A general power costs as much as the rest of the step, so the usual ones avoid it.
        if self.power == 0.5:
            shrink = math.sqrt(shrink)
        elif self.power != 1:
            shrink = math.pow(shrink, self.power)
        return max(self.floor, self.start * shrink)

    def simplified(self) -> "Schedule | Constant":
        return Constant(self.start) if self.is_constant else self

    @property
    def limit(self) -> float:
        """The rate in the long run."""
        return self.start if self.is_constant else self.floor

    @property
    def counts_visits(self) -> bool:
        return self.power > 0 and not self.by_steps

    @property
    def meets_robbins_monro(self) -> bool:
        return 0.5 < self.power <= 1 and self.floor == 0


FORMS = (
    "a number, linear:SCALE, poly:POWER, visits:START:SCALE, steps:START:SCALE, "
    "exp:START:RATE, anneal:START:END:STEPS or decay:START:FLOOR:FACTOR"
)


def parse_schedule(
    name: str, given: float | str, horizon: float, highest: float = 1.0
) -> tuple[Schedule, float | str]:
    """The schedule, and its full spelling. A bare `linear` takes `horizon` as its scale."""
    kind, *parts = str(given).strip().lower().split(":")

    def part(index: int, what: str, low: float, high: float, default: float = 0.0) -> float:
        if index >= len(parts):
            return default
        return number(f"The {what} of {name}", parts[index], low, high)

    if kind == "linear" and len(parts) <= 2:
        schedule = Schedule(1.0, part(0, "scale", 1e-6, 1e15, horizon), 1.0, part(1, "floor", 0, 1))
        numbers = [schedule.scale]
    elif kind == "poly" and 1 <= len(parts) <= 3:
        power, scale = part(0, "power", 1e-6, 10), part(1, "scale", 1e-6, 1e15, 1.0)
        schedule = Schedule(1.0, scale, power, part(2, "floor", 0, 1))
        numbers = [power, scale]
    elif kind in ("steps", "visits") and 2 <= len(parts) <= 3:
        numbers = [part(0, "start", 0, highest), part(1, "scale", 1e-6, 1e15)]
        power = part(2, "power", 1e-6, 10, 1.0)
        schedule = Schedule(numbers[0], numbers[1], power, by_steps=kind == "steps")
        numbers += [power] if power != 1 else []
    elif kind == "exp" and 2 <= len(parts) <= 3:
        numbers = [part(0, "start", 0, highest), part(1, "rate", 1e-15, 1)]
        floor = part(2, "floor", 0, numbers[0])
        schedule = Schedule(numbers[0], 1 / numbers[1], floor=floor, by_steps=True)
    elif kind == "anneal" and len(parts) == 3:
        start, end = part(0, "start", 0, highest), part(1, "end", 0, highest)
        steps = float(whole_number(f"The steps of {name}", parts[2], 1))
        return Schedule(start, steps, floor=end, is_straight=True), _spell(kind, start, end, steps)
    elif kind == "decay" and len(parts) == 3:
        start = part(0, "start", 0, highest)
        floor, factor = part(1, "floor", 0, start), part(2, "factor", 0, 1)
        schedule = Schedule(start, floor=floor, per_episode=factor, is_constant=factor == 1)
        return schedule, _spell(kind, start, floor, factor)
    else:
        try:
            float(given)
        except (TypeError, ValueError, OverflowError):
            raise TabqError(f"{name} must be {FORMS}, not {given!r}.") from None
        constant = number(name, given, 0, highest)
        return Schedule(constant, is_constant=True), constant
    return schedule, _spell(kind, *numbers, *([schedule.floor] if schedule.floor else []))


def schedule_of(spelled: float | str) -> Schedule:
    """For a setting that has been checked."""
    return parse_schedule("A rate", spelled, 1, math.inf)[0]


def _spell(kind: str, *numbers: float) -> str:
    return ":".join([kind, *(repr(float(value)).removesuffix(".0") for value in numbers)])
