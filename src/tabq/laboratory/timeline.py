"""Reaching any step of a scene exactly, by replaying it from the nearest remembered moment."""

import time
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError, one_of
from tabq.laboratory.ground_truth import Answer, answer_for
from tabq.laboratory.scene import MOST_STEPS, Change, Setup, checked, differences
from tabq.laboratory.worlds import GridWorld, world_of
from tabq.learning.tabular.compiled_loop import CompiledTraining
from tabq.training.experiment import Experiment, LearnedStep

MOST_MOMENTS = 24
STRIDE_UPDATES = 200_000
LONGEST_EPISODE = 100_000  # steps that one press of "Episode" may take
DIVERGED = 1e200  # far above any sum of rewards, and safely below infinity

# The steps at which the table is sampled for the charts: eight to each doubling.
MARKS = sorted({0, *(round(2 ** (i / 8)) for i in range(8 * MOST_STEPS.bit_length() + 1))})


class OutOfTime(Exception):
    """The work so far is remembered, so asking again gets further."""

    def __init__(self, reached: int) -> None:
        self.reached = reached


class Sample(NamedTuple):
    q: Floats
    distance: tuple[float, float] | None


@dataclass
class Moment:
    """A learner at some step. A remembered one has yet to make the changes due at that step."""

    setup: Setup
    experiment: Experiment
    changes_made: int = 0
    changed_at: int = 0  # the last step at which the map or gamma changed, and so the exact answer
    visits_then: Ints | int = 0

    @staticmethod
    def first(setup: Setup) -> "Moment":
        settings = dict(setup)
        return Moment(setup, Experiment(world_of(settings.pop("problem")).mdp, **settings))

    @property
    def steps(self) -> int:
        return self.experiment.steps

    @property
    def training(self) -> CompiledTraining:
        return self.experiment.training

    @property
    def world(self) -> GridWorld:
        return world_of(self.setup["problem"])

    @property
    def answer(self) -> Answer:
        settings = self.training.settings
        return answer_for(self.setup["problem"], settings.gamma, settings.aimed_epsilon)

    @property
    def tries(self) -> Ints:
        """Each pair's visits since the exact answer last changed."""
        return self.training.visits - self.visits_then

    @property
    def stride(self) -> int:
        """How many steps are sure to take only a moment."""
        return max(STRIDE_UPDATES // self.training.step_cost, 1)

    def copy(self) -> "Moment":
        return replace(self, experiment=self.experiment.copy())

    def change(self, entries: Setup) -> None:
        setup = checked(self.setup | entries)
        news = differences(self.setup, setup)
        is_new_map = world_of(setup["problem"]).mdp.fingerprint != self.world.mdp.fingerprint
        if is_new_map or "gamma" in news:
            self.changed_at, self.visits_then = self.steps, self.training.visits.copy()
        problem = news.pop("problem", None)
        self.experiment.change(world_of(problem).mdp if problem else None, **news)
        self.setup = setup


class LastStep(NamedTuple):
    before: Moment
    transition: LearnedStep
    next_action: int  # the one that a SARSA rule has committed to, or NONE


class View(NamedTuple):
    moment: Moment
    last: LastStep | None
    samples: dict[int, Sample]


class Timeline:
    def __init__(self, origin: Setup) -> None:
        self.origin = origin
        self.changes: tuple[Change, ...] = ()
        self.samples: dict[int, Sample] = {}
        self._spaced = [Moment.first(origin)]
        self._recent: deque[Moment] = deque(maxlen=4)
        self._sample(self._spaced[0])

    def follow(self, changes: tuple[Change, ...]) -> None:
        """Forget whatever came after the first difference from the changes so far."""
        for old, new in zip_longest(self.changes, changes):
            if old != new:
                fork = min(change.at for change in (old, new) if change)
                self._spaced = [m for m in self._spaced if m.steps <= fork]
                self._recent = deque((m for m in self._recent if m.steps <= fork), maxlen=4)
                self.samples = {at: sample for at, sample in self.samples.items() if at <= fork}
                break
        self.changes = changes

    def view(self, step: int, deadline: float) -> View:
        """The learner at `step`, with the changes due there made, and how it got there."""
        moment, last = self.reach(max(step - 1, 0), deadline), None
        if step > 0:
            self._make_changes(moment)
            before = moment.copy()
            transition = self.step(moment)
            committed = int(moment.training.learner.status["next_action"])
            last = LastStep(before, transition, committed)
            self._remember(moment)
        if not (np.abs(moment.training.learner.q) < DIVERGED).all():
            raise TabqError(f"By step {step:,} the table has diverged. Use a smaller alpha.")
        self._make_changes(moment)
        return View(moment, last, self.samples)

    def reach(self, step: int, deadline: float) -> Moment:
        """A moment of the caller's own."""
        earlier = (m for m in (*self._spaced, *self._recent) if m.steps <= step)
        moment = max(earlier, key=lambda m: m.steps).copy()
        while moment.steps < step:
            self._advance(moment, step)
            out_of_time = moment.steps < step and time.monotonic() > deadline
            if out_of_time or moment.steps == step:
                self._remember(moment)
            if out_of_time:
                raise OutOfTime(moment.steps)
        return moment

    def end_of_episode(self, step: int, deadline: float) -> int:
        """The step at which the episode under way ends, or as far as one request may go."""
        moment = self.reach(step, deadline)
        episodes, limit = moment.experiment.episodes, min(step + LONGEST_EPISODE, MOST_STEPS)
        while moment.steps < limit and moment.experiment.episodes == episodes:
            self._advance(moment, limit, episodes=1)
        return moment.steps

    def step(self, moment: Moment) -> LearnedStep:
        """One step: by hand if the scene says so, and otherwise the learner's choice."""
        action, due = None, self._make_changes(moment)
        if due and due.at == moment.steps:
            moves = moment.world.grid.moves
            action = moves.index(one_of("move", due.what, moves))
            moment.changes_made += 1
        transition = moment.experiment.step(action)
        self._sample(moment)
        return transition

    def _advance(self, moment: Moment, limit: int, episodes: int | None = None) -> None:
        """Go some way towards `limit`, stopping at the next mark or change."""
        due = self._make_changes(moment)
        if due and due.at == moment.steps:
            self.step(moment)
            return
        mark = MARKS[bisect_right(MARKS, moment.steps)]
        stop = min(limit, mark, moment.steps + moment.stride, due.at if due else limit)
        moment.experiment.run(stop - moment.steps, episodes)
        if self._sample(moment) and moment.steps > moment.stride:  # less is quick to replay
            self._remember(moment)

    def _make_changes(self, moment: Moment) -> Change | None:
        """Make those that are due. What is returned is a later one, or a move by hand."""
        for due in self.changes[moment.changes_made :]:
            if due.at > moment.steps or isinstance(due.what, str):
                return due
            moment.change(due.what)
            moment.changes_made += 1
        return None

    def _sample(self, moment: Moment) -> bool:
        step = moment.steps
        if step in self.samples or MARKS[bisect_right(MARKS, step) - 1] != step:
            return False
        training = moment.training
        self.samples[step] = Sample(training.learner.q.copy(), moment.answer.distance(training.q))
        return True

    def _remember(self, moment: Moment) -> None:
        kept, spaced = moment.copy(), self._spaced
        self._recent.append(kept)
        spaced.insert(bisect_right(spaced, kept.steps, key=lambda m: m.steps), kept)
        if len(spaced) > MOST_MOMENTS:
            # Dropping the one that leaves the smallest gap keeps them evenly spread.
            inner = range(1, len(spaced) - 1)
            del spaced[min(inner, key=lambda i: spaced[i + 1].steps - spaced[i - 1].steps)]
