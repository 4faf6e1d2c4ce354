"""How far a policy can be from optimal, from the counts of a live run alone.

Models that could have given the counts are drawn by resampling them, and the policy is graded
exactly on each. No learner sees any of this.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.episodes import HEAVY_TAIL
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.intervals import UNSEEN, has_heavy_tail
from tabq.evaluation.markov_check import differs_from_counts, telling_past
from tabq.exact.grading import Grader
from tabq.learning.tabular.experience import Experience
from tabq.learning.tabular.learner import NONE
from tabq.learning.tabular.live_help import states_met
from tabq.learning.tabular.live_loop import LiveTraining
from tabq.problems.counts import Counts
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.randomness import derived_seed

DRAWS = 39  # the largest of so many is above a further one 39 times in 40
# The policy was picked by these very counts, and so was the time to stop. The draws allow for that
# by varying this many times as much as the counts alone would make them.
CAUTION = 1.5
FEWEST_STEPS = 5000
ROUNDING = 1e-9


class NoBound(Exception):
    """Its message ends the sentence "There is no bound, because..."."""


def with_bound(played: Evaluation, problem: Problem, training: LiveTraining) -> Evaluation:
    trails, played = played.trails, replace(played, trails=[])
    try:
        if training.states.intervals:
            raise NoBound("a bin leaves out part of the state")
        if training.task.is_timed(training.settings.gamma):
            raise NoBound("the empirical model leaves out how the steps' durations vary")
        if not training.task.is_counted:
            raise NoBound("the run kept no empirical model")
        if training.live and training.live.cautions:
            raise NoBound("the table lacks some of the actions")
        counted, policy, own = CountedModel(problem, training), training.policy, trails[0]
        if played.no_interval or _has_heavy_rewards(np.concatenate(trails), len(problem.actions)):
            raise NoBound(played.no_interval or HEAVY_TAIL)
        counted.check_against(trails)
        if (policy[own["state"]] != own["action"]).any():
            raise NoBound("a state's mask differs between visits, so it leaves something out")
        regret_high = max(counted.regrets(policy))
    except NoBound as why:
        return replace(played, no_bound=str(why))
    grade = replace(played.grade, regret_high=regret_high, yardstick=counted.grader.yardstick)
    # A loss could hide best in the state that was tried least for its share of the policy's steps.
    states, steps = np.unique(own["state"], return_counts=True)
    rarest = (training.visits[states, policy[states]] * len(own) / steps).min() / UNSEEN
    return replace(played, grade=grade, rarest=int(float(f"{rarest:.2g}")))


def _has_heavy_rewards(trail: NDArray[np.void], n_actions: int) -> bool:
    """Only how one pair's rewards differ among themselves is left to chance."""
    pair = np.unique(trail["state"] * n_actions + trail["action"], return_inverse=True)[1]
    means = np.bincount(pair, trail["reward"]) / np.bincount(pair)
    deviations = trail["reward"] - means[pair]
    return has_heavy_tail(deviations[np.abs(deviations) > 1e-9 * np.abs(means[pair])])


class Targets(NamedTuple):
    """Of reward plus the next state's worth, by the counts."""

    means: Floats  # for each pair
    variances: Floats
    surprises: tuple[Floats, Floats]  # how far an unseen one may fall below the mean, and rise


class CountedModel:
    """The MDP in which each outcome is as likely as it was frequent, over the states seen."""

    def __init__(self, problem: Problem, training: LiveTraining) -> None:
        experience, self.settings = training.learner.experience, training.settings
        starts = training.starts[: len(training.states)]
        seen = states_met(training.learner)[: len(training.states)]
        _require_enough(problem, training, seen)
        self.rows, self.place = np.flatnonzero(seen), np.where(seen, np.cumsum(seen) - 1, NONE)
        self.counts, self.starts = _counts(experience, self.place), starts[seen]
        self.tries = np.maximum(self.counts.tries, 1)
        self.scatter, self.widest = experience.scatter[self.rows], experience.widest
        self.mdp = self.counts.mdp(self.starts, average=problem.average)

    @cached_property
    def grader(self) -> Grader:
        with _solving():
            grader = Grader(self.mdp, self.settings.gamma)
        q = grader.best.q[self.mdp.allowed]
        if not np.isfinite(q).all():
            raise NoBound("some actions seem to lose for ever; use a gamma below 1")
        if np.ptp(self.mdp.reward) == 0 and not (self.mdp.can_end and self.mdp.reward[0]):
            raise NoBound("every step has paid the same, so any prize is yet to be seen")
        return grader

    def regrets(self, policy: Ints) -> Iterator[float]:
        """The policy's regret on each of the drawn models. The bound is the largest."""
        objective, policy = self.grader.objective, policy[self.rows]
        rng = np.random.default_rng(derived_seed(self.settings.seed, "bound"))
        for _ in range(DRAWS):
            model = self._drawn(policy, rng)
            with _solving():
                best = objective.solve(model, 1e-5 * self.grader.yardstick)
            regret = best.value - objective.value(model, policy)
            if not np.isfinite(regret):
                raise NoBound("the policy may never end; use a gamma below 1")
            yield max(regret, 0.0) + best.error_at(model.start)

    def check_against(self, trails: Sequence[NDArray[np.void]]) -> None:
        """Raises NoBound if fresh episodes show that the counts are not the whole story."""
        n_actions, worths, targets = self.mdp.n_actions, self.grader.best.values, self._targets
        tiny = ROUNDING * (np.abs(worths).max() + np.abs(self.mdp.reward).max())
        tries, means, variances = (by_pair.ravel() for by_pair in (self.tries, *targets[:2]))
        for trail in trails:
            rows = np.concatenate([trail["state"], trail["next_state"][~trail["ended"]]])
            if (rows == NONE).any() or (self.place[rows] == NONE).any():
                raise NoBound("the evaluation reached a state where no action has been tried")
            pair = self.place[trail["state"]] * n_actions + trail["action"]
            onward = np.where(trail["ended"], 0, worths[self.place[trail["next_state"]]])
            target = trail["reward"] + self.settings.gamma * onward
            if past := telling_past(trail, pair, target, tiny):
                raise NoBound(
                    f"in the evaluation what an action led to depended on {past}, so the state "
                    "leaves something out"
                )
            if differs_from_counts(pair, target, tries, means, variances, tiny):
                raise NoBound(
                    "the evaluation episodes contradict the training data, so the state leaves "
                    "something out or the environment changes with time"
                )

    @cached_property
    def _targets(self) -> Targets:
        mdp, worths = self.mdp, self.grader.best.values
        target = mdp.reward + self.settings.gamma * worths[mdp.next_state] * ~mdp.terminated
        means = self.counts.mean(target)
        errors = target - self.counts.by_outcome(means)
        variances = self.counts.mean(errors**2) + self.scatter / self.tries
        # As far as any other pair's has, but not beyond all the targets that there have been.
        below, above = self.widest
        fall = np.maximum(min(errors.min(), below), target.min() + below - means)
        rise = np.minimum(max(errors.max(), above), target.max() + above - means)
        return Targets(means, variances, (fall, rise))

    def _drawn(self, policy: Ints, rng: np.random.Generator) -> MDP:
        drawn, size = self.counts.resampled(rng, CAUTION), self.tries.shape
        shift = rng.normal(size=size) * np.sqrt(CAUTION * self.scatter) / self.tries
        # Each pair also gets one try's weight on an outcome that it has not shown, as surprising
        # as any that another has: a bad one for the policy's action, and a good one for the rest.
        is_own = policy[:, None] == np.arange(self.mdp.n_actions)
        unseen, (means, _, surprises) = rng.exponential(size=size), self._targets
        surprise = np.where(is_own, *surprises)
        # A good one leads elsewhere, so a loop cannot collect it again and again. The average
        # counts only what comes again and again.
        leaves = self.mdp.allowed & ~is_own & (not self.mdp.average)
        shift += surprise * unseen / (unseen + self.tries) * ~leaves
        drawn = replace(drawn, reward=drawn.reward + drawn.by_outcome(shift))
        exits = replace(
            drawn,
            offsets=np.r_[0, leaves.cumsum()],
            count=(unseen * drawn.tries / self.tries)[leaves],
            next_state=np.zeros(leaves.sum(), np.int32),
            reward=(means + surprise)[leaves],
            terminated=leaves[leaves],
        )
        return (drawn + exits).mdp(rng.gamma(self.starts), average=self.mdp.average)


def _counts(experience: Experience, place: Ints) -> Counts:
    """Over the states that have a `place`."""
    outcomes, n_actions = experience.outcomes[: experience.used[0]], experience.first.shape[1]
    outcomes = outcomes[np.lexsort((outcomes["action"], outcomes["state"]))]
    state, ends = place[outcomes["state"]], outcomes["next_state"] == NONE
    n_states = place.max() + 1
    return Counts(
        range(n_states),
        range(n_actions),
        np.searchsorted(state * n_actions + outcomes["action"], range(n_states * n_actions + 1)),
        outcomes["count"].astype(float),
        np.where(ends, state, place[outcomes["next_state"]]).astype(np.int32),
        outcomes["reward"].copy(),
        ends,
    )


def _require_enough(problem: Problem, training: LiveTraining, seen: Bools) -> None:
    untried = np.argwhere(training.allowed & (training.visits == 0) & seen[:, None])
    for row, action in untried[:1]:
        many = f"{len(untried):,} reachable actions are" if untried[1:].size else "one action is"
        example = f"{problem.actions[action]!r} in state {training.states[row]!r:.60}"
        raise NoBound(f"{many} untried{', such as' if untried[1:].size else ':'} {example}")
    if training.steps < FEWEST_STEPS:
        raise NoBound(f"a run of under {FEWEST_STEPS:,} steps can miss too much that is rare")


@contextmanager
def _solving() -> Iterator[None]:
    try:
        yield
    except TabqError:
        why = "the data cannot rule out a loop that pays for ever; use a gamma below 1"
        raise NoBound(why) from None
