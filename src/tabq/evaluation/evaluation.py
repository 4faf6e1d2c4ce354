"""One call from a policy to its value, exact or with an interval, beside its baselines."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from tabq.arrays import Bools, Choices, Floats
from tabq.errors import TabqError
from tabq.evaluation import episodes
from tabq.evaluation.baselines import Baseline, against, plain_rivals
from tabq.evaluation.crowd import Crowd
from tabq.evaluation.episodes import Rollouts
from tabq.evaluation.intervals import Interval
from tabq.evaluation.policy import OVERRULED, SILENT, Follower, Policy
from tabq.evaluation.search import gain_by_search, rough_values
from tabq.evaluation.spread import CENTILES, quantiles, totals_on_model
from tabq.exact.evaluation import mean_over, states_reached
from tabq.exact.grading import Grade, Grader
from tabq.exact.objectives import Objective, objective_of
from tabq.problems.growing import saved_form
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.sampled import SampledSimulator

Found = TypeVar("Found")
SMALL_BOUND = 0.01  # as a share of the yardstick


@dataclass
class Evaluation:
    grade: Grade
    baseline: Baseline | None = None  # the user's own
    warnings: list[str] = field(default_factory=list)
    values: Floats | None = field(default=None, compare=False)  # from each state, if asked for
    measures: dict[str, Interval] = field(default_factory=dict)  # if exact, all three are the same
    # What `spread` comes from: a policy on a model, to be played if that is wanted, or else itself.
    followed: tuple[MDP, Choices] | None = field(default=None, compare=False, repr=False)
    quantiles: list[float] = field(default_factory=list, compare=False, repr=False)
    # The rest is for a value that was estimated.
    episodes: int = 0
    cut_short: int = 0  # episodes that were stopped while later rewards still counted
    rivals: dict[str, Baseline] = field(default_factory=dict)  # "random" and "best_fixed"
    no_interval: str = ""  # why, unless it is that the episodes were all alike
    no_bound: str = ""  # why a run's counts give no `regret_high`
    slowed: str = ""  # why a simulator's episodes could not be played many at a time
    search: Interval | None = None  # what the best change that a search proposed would gain
    no_search: str = ""  # why a simulator's policy had none
    rarest: int = 0  # the counts would have shown a loss that comes once in so many steps
    trails: list[NDArray[np.void]] = field(default_factory=list, compare=False, repr=False)

    @property
    def spread(self) -> list[float]:
        """Evenly spaced quantiles of an episode's undiscounted total, if episodes end."""
        if self.followed and (self.grade.ending_chance == 1 or self.followed[0].time_limit):
            self.quantiles, self.followed = quantiles(totals_on_model(*self.followed)), None
        return self.quantiles

    @property
    def centiles(self) -> dict[int, float]:
        return {centile: self.spread[2 * centile - 1] for centile in CENTILES if self.spread}

    @property
    def bound_share(self) -> float | None:
        """`regret_high` as a share of the yardstick."""
        grade = self.grade
        return None if grade.regret_high is None else grade.regret_high / (grade.yardstick or 1)

    @property
    def regret_low(self) -> float | None:
        """A floor under the regret, if there was a search."""
        return self.search and max(self.search.low, 0.0)

    @property
    def has_small_bound(self) -> bool:
        return self.bound_share is not None and self.bound_share <= SMALL_BOUND

    @property
    def reasons(self) -> list[str]:
        """For what is missing."""
        missing = {"interval": self.no_interval, "bound on the regret": self.no_bound}
        missing["search for a better policy"] = self.no_search
        return [f"There is no {what}, because {why}." for what, why in missing.items() if why]

    def summary(self) -> dict[str, Any]:
        """Strict JSON has no infinity, so `value_is` says why a value is null."""
        reasons = {"-inf": "minus infinity", "inf": "plus infinity", "nan": "undefined"}
        facts = asdict(self.grade) | {"gap_high": self.grade.gap_high}
        facts["value_is"] = reasons.get(str(self.grade.value), "finite")
        facts["episode_centiles"] = self.centiles or None
        facts["measures"] = {name: each.value for name, each in self.measures.items()}
        if not self.grade.exact:
            facts["measure_intervals"] = {name: each[1:] for name, each in self.measures.items()}
        if self.search:
            facts |= {f"search_{part}": it for part, it in self.search._asdict().items()}
            facts["regret_low"] = self.regret_low
        if self.baseline:
            facts["baseline_value"] = self.baseline.value
            facts |= {f"gain_{part}": it for part, it in self.baseline.gain._asdict().items()}
            facts["against_baseline"] = self.baseline.verdict
        return facts

    def packed(self) -> dict[str, Any]:
        unsaved: dict[str, Any] = {"values": None, "trails": [], "followed": None}
        return vars(self) | unsaved | {"grade": asdict(self.grade)}

    @staticmethod
    def unpacked(saved: Mapping[str, Any]) -> "Evaluation":
        grade = Grade(**saved["grade"])
        grade = replace(grade, best_fixed_action=saved_form(grade.best_fixed_action))
        own, search = saved.get("baseline"), saved.get("search")
        return replace(
            Evaluation(**{**saved, "grade": grade}),
            baseline=own and unpacked_baseline(*own),
            rivals={key: unpacked_baseline(*rival) for key, rival in saved["rivals"].items()},
            measures={k: Interval(*map(float, it)) for k, it in saved.get("measures", {}).items()},
            search=search and Interval(*map(float, search)),
        )

    @staticmethod
    def on_model(mdp: MDP, objective: Objective, policy: Choices, grade: Grade) -> "Evaluation":
        measures = {k: Interval(it, it, it) for k, it in objective.measures(mdp, policy).items()}
        return Evaluation(grade, measures=measures, followed=(mdp, policy))


def unpacked_baseline(name: str, value: float, gain: list[float], verdict: str) -> Baseline:
    return Baseline(str(name), float(value), Interval(*map(float, gain)), str(verdict))


def evaluation_of(
    policy: Policy,
    gamma: float,
    *,
    baseline: Policy | None = None,
    is_graded: bool = True,
    grader: Grader | None = None,
    seed: int = 0,
    effort: int | None = None,
    keeps_trails: bool = False,
    searches: bool = False,
    say: Callable[[str], None] = lambda _: None,
) -> Evaluation:
    """Unless it `is_graded`, the policy is held against nothing but its `baseline`.

    With a model, a `grader` spares solving it again. Without one, `effort` is about how many steps
    to spend, and `say` is told how that is going. If it `searches`, it also tries to better a
    simulator's policy.
    """
    if isinstance(mdp := policy.problem, MDP):
        grader = (grader or Grader(mdp, gamma)) if is_graded else None
        return _exact(policy, mdp, gamma, baseline, grader)

    def estimated(copies: Copies | None, slowed: str) -> Evaluation:
        follower = _follower(policy, seed, copies)
        own = Rollouts(policy.problem, follower, gamma, seed, keeps_trails, copies=copies)
        own.until_enough(effort, say)
        found = Evaluation(
            own.grade,
            warnings=_lapses(follower, "policy"),
            measures=own.measures,
            quantiles=quantiles(own.totals),
            episodes=len(own),
            cut_short=own.cut_short,
            no_interval=own.no_interval,
            slowed=slowed,
        )
        if baseline:
            rival = _follower(baseline, seed, copies)
            found.baseline = against(own, own.rival(rival), baseline.name, share=1)
            found.warnings += _lapses(rival, "baseline")
        if is_graded:
            found.grade, found.rivals, aimless = plain_rivals(own, found.grade)
            found.trails = [own.trail, aimless.trail] if keeps_trails else []
        if searches and slowed:
            found.no_search = "that needs many copies to be stepped at a time"
        elif searches and copies and own.no_interval:
            found.no_search = "no gain could be given an interval either"
        elif searches and copies and own.left_out == math.inf:
            found.no_search = "episodes that are cut short cannot show which policy earns more"
        elif searches and copies:
            try:
                found.search = gain_by_search(own, say)
            except (OneAtATime, TabqError) as why:  # a rule need not answer where it never leads
                found.no_search = f"trying other actions failed: {str(why).rstrip('.')}"
        return found

    return many_or_one(policy.problem, estimated)


def trial_values(policies: Sequence[Policy], gamma: float, seed: int) -> list[float]:
    """Quick estimates, to choose by. All the policies meet the same luck."""
    live = policies[0].problem

    def estimated(copies: Copies | None, _: str) -> list[float]:
        field = [
            Rollouts(live, _follower(it, seed, copies), gamma, seed, False, False, copies=copies)
            for it in policies
        ]
        return rough_values(field, len(field) * episodes.STEP_BUDGET / (6 if copies else 2))

    return many_or_one(live, estimated)


def _follower(policy: Policy, seed: int, copies: Copies | None) -> Follower:
    return Crowd(policy, seed, copies) if copies else Follower(policy, seed)


def many_or_one(problem: Problem, work: Callable[[Copies | None, str], Found]) -> Found:
    """`work` is given the copies to step, or else any reason why they could not be."""
    if not (copies := problem.copies() if isinstance(problem, SampledSimulator) else None):
        return work(None, "")
    try:
        with threadpool_limits(1, "blas"):  # on a small network, threads only wait for each other
            return work(copies, "")
    except OneAtATime as why:  # all begin again, so that they still share their luck
        slowed = str(why)
    return work(None, slowed)


def _exact(
    policy: Policy, mdp: MDP, gamma: float, baseline: Policy | None, grader: Grader | None
) -> Evaluation:
    objective, (choices, silent, faulty) = objective_of(mdp, gamma), policy.followed(mdp)
    if grader:
        q = policy.table.q if policy.table and policy.table.problem is mdp else None
        if q is not None and (lacking := mdp.allowed & (q == -np.inf)).any():
            q = np.where(lacking, grader.best.q, q)  # no entry, so no error
        found = Evaluation.on_model(mdp, objective, choices, grader.grade(choices, q))
    else:
        is_whole = policy.may_be_silent or not (silent | faulty).any()
        is_valued = is_whole or states_reached(mdp, choices)
        values = np.where(is_valued, objective.values(mdp, choices), np.nan)
        value = mean_over(mdp.start, values)
        grade = Grade(value, True, objective.episode_return(mdp, choices, value))
        found = replace(Evaluation.on_model(mdp, objective, choices, grade), values=values)
    found.warnings = [*policy.warnings, *_gaps(policy, silent & mdp.reachable, "policy")]
    if baseline:
        choices, silent, _ = baseline.followed(mdp)
        value, rival = found.grade.value, objective.value(mdp, choices)
        gain = 0.0 if math.isclose(value, rival, rel_tol=1e-9) else value - rival
        verdict = {1: "better", -1: "worse", 0: "same"}.get(np.sign(gain), "unclear")
        found.baseline = Baseline(baseline.name, rival, Interval(gain, gain, gain), verdict)
        found.warnings += [*baseline.warnings, *_gaps(baseline, silent & mdp.reachable, "baseline")]
    return found


def _gaps(policy: Policy, silent: Bools, noun: str) -> list[str]:
    if not (policy.may_be_silent and silent.any()):
        return []
    example = policy.problem.states[int(silent.argmax())]
    return [
        f"The {noun} has no row for {silent.sum():,} states, such as {example!r}. The first "
        "allowed action is graded there.",
    ]


def _lapses(follower: Follower, noun: str) -> list[str]:
    if follower.steps[SILENT] == (steps := sum(follower.steps)):
        name = follower.policy.problem.name
        raise TabqError(f"The {noun} has no action for any state that came up in {name}.")
    causes = (
        (follower.steps[SILENT], f"the {noun} had no row for the state. The first"),
        (follower.steps[OVERRULED], f"the action mask overruled the {noun}. Its best"),
    )
    return [
        f"In {count:,} of {steps:,} steps ({count / steps:.1%}) {cause} allowed action was taken."
        for count, cause in causes
        if count
    ]
