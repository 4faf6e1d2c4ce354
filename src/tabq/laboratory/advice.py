"""Advice that is known to work, because a copy of the learner has just followed it."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from tabq.errors import TabqError
from tabq.laboratory.diagnosis import has_noise, standing, verdict
from tabq.laboratory.edits import changed
from tabq.laboratory.scene import Json, Scene, Setup
from tabq.laboratory.timeline import Moment
from tabq.learning.schedules import schedule_of

# The steps after a change at which the policy is graded. It must be good at every one from LATE on,
# so that noise cannot pass for a cure.
LATE = 1_000_000
EARLY = [digit * 10**power for power in range(2, 6) for digit in (1, 2, 5)]
CHECKS = [*EARLY, *range(LATE, 2 * LATE + 1, LATE // 5)]
SLICE_SECONDS = 0.05  # in a notebook, a click has to wait for the slice that is under way


class Remedy(NamedTuple):
    reason: str
    words: str
    settings: Setup

    def then(self, other: "Remedy") -> "Remedy":
        words = " and ".join(filter(None, (self.words, other.words)))
        return Remedy(self.reason, words, self.settings | other.settings)


NO_REMEDY = "None of the usual changes to alpha or exploration does much better."
PATIENCE = Remedy("It is still learning.", "", {})
DECAY = Remedy(
    "In the long run, this alpha is too noisy.", "let alpha decay", {"alpha": "visits:0.1:500"}
)
LOWER_ALPHA = Remedy(DECAY.reason, "lower alpha to 0.01", {"alpha": 0.01})
RAISE_ALPHA = Remedy("Each update corrects too little.", "raise alpha to 0.5", {"alpha": 0.5})
RESTART = Remedy(
    "More steps alone are not enough.",
    "restart with optimistic Q and alpha decay",
    DECAY.settings | {"q_init": "optimistic"},
)


def remedies(moment: Moment) -> list[Remedy]:
    """The changes whose words are true of this learner, the mildest first."""
    fault = verdict(moment, moment.answer.exact) if moment.answer.exact else None
    if fault is None or fault.pair is None:
        return []
    settings, learner = moment.training.settings, moment.training.learner
    alpha = learner.alpha.at(learner.visits[fault.pair], learner.status)
    calmer = [DECAY] if has_noise(moment) and schedule_of(settings.alpha).limit > 0 else []
    found = [PATIENCE, *calmer]
    found += [LOWER_ALPHA] if calmer and alpha > 0.01 else []
    found += [RAISE_ALPHA] if alpha < 0.5 else []
    mild = len(found)
    for epsilon in (0.3, 0.5, 0.9):
        if settings.epsilon_schedule.limit < epsilon:
            change = {"exploration": "epsilon-greedy", "epsilon": epsilon}
            explore = Remedy("It explores too little.", f"explore with epsilon {epsilon}", change)
            found += [explore, *map(explore.then, calmer)]
    if settings.q_init != "optimistic":
        # A new epsilon gives an on-policy learner a new aim, so that is its last resort.
        found.insert(mild if settings.aimed_epsilon else len(found), RESTART)

    if fault.cause != "time limit":
        return found
    unlimited = replace(moment.world.grid, time_limit=None).to_text()
    lift = Remedy("", "lift the time limit", {"problem": unlimited})
    return [*map(lift.then, found), *found]


class Rehearsal:
    """Finds the first remedy that makes the policy optimal, or else the one that does best."""

    def __init__(self, scene: Scene, learner: int, now: Moment) -> None:
        self.scene, self.learner, self._now = scene, learner, now
        self._to_beat = _shortfall(now) / 2
        untried = remedies(now)
        self._advice: Json = {"reason": NO_REMEDY if untried else "", "link": None}
        self._work, self._lock = self._try_each(untried), threading.Lock()

    def go_on(self) -> Json:
        """The advice, or a note that there is more to do."""
        with self._lock:
            deadline = time.monotonic() + SLICE_SECONDS
            for steps in self._work:
                if time.monotonic() > deadline:
                    return {"pending": steps, "of": CHECKS[-1]}
            return self._advice

    def _try_each(self, untried: list[Remedy]) -> Iterator[int]:
        for remedy in untried:
            if self._to_beat:
                with suppress(TabqError):  # the scene has no room for another change, or more steps
                    yield from self._try(remedy)

    def _try(self, remedy: Remedy) -> Iterator[int]:
        scene = changed(self.scene.branched({}), remedy.settings)
        own = scene.of_each_learner()[self.learner]
        if any(own.setup.get(name) != value for name, value in remedy.settings.items()):
            return  # the second learner has that setting fixed
        moment, shortfalls = self._now.copy() if scene.step else Moment.first(own.origin), {}
        if remedy.settings:
            moment.change(remedy.settings)
        # Being nearer to another aim than before would be no progress.
        has_same_aim = len({m.training.settings.aimed_epsilon for m in (moment, self._now)}) == 1
        for steps in CHECKS:
            while left := scene.step + steps - moment.steps:
                moment.experiment.run(min(left, moment.stride))
                yield moment.steps - scene.step
            shortfall = shortfalls[steps] = _shortfall(moment)
            is_closer = shortfall < self._to_beat and has_same_aim
            if steps >= LATE and shortfall and not is_closer:
                return
        worst = max(shortfalls[steps] for steps in CHECKS if steps >= LATE)
        last_miss = max((steps for steps in CHECKS if shortfalls[steps] > worst), default=0)
        steps = next(steps for steps in CHECKS if steps > last_miss)
        words = remedy.words or "keep learning"
        outcome = "closer" if worst else "optimal" if has_same_aim else "optimal for that epsilon"
        self._advice = {
            "reason": remedy.reason,
            "words": words[0].upper() + words[1:],
            "promise": f"{outcome} in {steps:,} steps",
            "link": scene.at(scene.step + steps).to_link(),
        }
        self._to_beat = worst / 2  # a stronger remedy must earn its place


def _shortfall(moment: Moment) -> float:
    exact = moment.answer.exact
    return standing(moment, exact)[1] if exact else math.inf
