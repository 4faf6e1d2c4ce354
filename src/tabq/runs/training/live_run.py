"""A table's run in an environment that has to be stepped. Its value is estimated."""

import itertools
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tabq.arrays import Bools, require_table
from tabq.errors import TabqError, tell
from tabq.learning.choices import chosen
from tabq.learning.defaults import settle
from tabq.learning.live_loop import LiveTraining
from tabq.learning.live_task import live_task, probed_task
from tabq.problems.mdp import RewardRange
from tabq.problems.problem import Problem
from tabq.problems.spaces import States, layout_of
from tabq.runs.archive import Archive
from tabq.runs.baselines import with_baselines
from tabq.runs.estimating import SMALL_BOUND, Estimate, Plays
from tabq.runs.regret_bound import CountedModel, NoBound
from tabq.runs.training.driver import Budget
from tabq.runs.training.table_run import Run
from tabq.settings.learning import HELPS

CAP = 1_000_000
FIRST_CHECK = 50_000  # steps; an earlier stop would give a rare prize too few chances to show
EARLY_STEPS, HOPELESS_STEPS = 5000, 50_000  # when to say that states do not repeat, and to stop
HARDLY_REPEATING = 0.7  # the share of steps that meet a new state

LOOSE_BOUND = (
    "The counts are too few to show that the policy is near optimal. Train for longer, with "
    "--resume or a larger --steps."
)
NOT_REPEATABLE = (
    "The environment did not repeat itself from the same seed and actions, so the resumed run "
    "began a new episode and may differ from an unbroken one."
)


@dataclass(eq=False, repr=False)
class LiveRun(Run):
    training: LiveTraining

    @classmethod
    def new(
        cls, live: Any, options: dict[str, Any], given: dict[str, Any], by_episodes: bool = False
    ) -> Self:
        _ = live.states  # a space that no table could hold is refused before any step
        task = probed_task(live, chosen(given).seed)
        if cuts := live.states.intervals:  # spelled out, so that no later run has to measure them
            bins, ranges = [cut[2] for cut in cuts], [[*cut[:2]] for cut in cuts]
            options = options | {"bins": bins, "ranges": ranges}
        settings = settle(task, given, by_episodes)
        return cls.around(live, LiveTraining(live, live.states, task, settings), options)

    @classmethod
    def blank_training(cls, problem: Problem, header: dict[str, Any], given: Any) -> LiveTraining:
        require_table(len(problem.states), len(problem.actions))
        task = live_task(problem, header["rewards"] and RewardRange(*header["rewards"]))
        task = task._replace(helps=HELPS, is_counted=bool(header.get("counted")))
        return LiveTraining(None, problem.states, task, settle(task, given))

    def to_archive(self) -> Archive:
        archive = super().to_archive()
        return archive._replace(header=archive.header | {"counted": self.training.task.is_counted})

    def attach(self, live: Any) -> None:
        if live.is_growing:
            live.states.take_over(self.states)
            self.problem, self.training.states = live.kept(), live.states
        self.training.live = live

    def suits(self, live: Any) -> bool:
        layout = self.training.states.layout
        if super().suits(live) and layout and live.is_growing and not live.state_function:
            # Format 1 laid out a space of any size.
            vars(live)["states"] = States(layout_of(live.env.observation_space))
        return super().suits(live) and bool(live.states.layout == layout)

    def allowed_in(self, state: Any, row: int | None) -> Bools:
        live = self.training.live
        if live and (mask := live.allowed_in(state)) is not None:
            return mask
        if row is not None:
            return super().allowed_in(state, row)
        if not (live or isinstance(self.actions, range) or self.allowed.all()):
            raise TabqError(
                f"State {state!r} was never met, and a saved run cannot tell which actions it "
                "allows. Pass a mask."
            )
        return np.ones(len(self.actions), dtype=bool)

    def regrade(self) -> None:
        self.estimate = None
        if (live := self.training.live) is not None:
            self.training.lend_env()
            settings = self.training.settings
            plays = Plays(
                live, self.choice, settings.gamma, settings.seed, self.training.task.is_counted
            )
            estimate, aimless = with_baselines(plays.until_enough(self.steps, self.say))
            try:
                self.estimate = self._with_bound(estimate, [plays.trail, aimless.trail])
            except NoBound as why:
                self.estimate = estimate._replace(no_bound=str(why))

    def _with_bound(self, estimate: Estimate, trails: list[Any]) -> Estimate:
        self.say("bounding the regret")
        counted = self._counted()
        counted.check_against(trails)
        policy, own = self.current_policy(), trails[0]
        if (policy[own["state"]] != own["action"]).any():
            raise NoBound("a state's mask differs between visits, so it leaves something out")
        regret_high = max(counted.regrets(policy))
        grade = replace(estimate.grade, regret_high=regret_high, yardstick=counted.grader.yardstick)
        return estimate._replace(grade=grade)

    def _counted(self) -> CountedModel:
        if self.training.states.intervals:
            raise NoBound("a bin leaves out part of the state")
        if not self.training.task.is_counted:
            raise NoBound("the run was begun by an earlier tabq, which kept no counts")
        if self.training.live and self.training.live.cautions:
            raise NoBound("the table lacks some of the actions")
        return CountedModel(self.problem, self.training)

    def _has_small_bound(self) -> bool:
        with suppress(NoBound):
            counted = self._counted()
            most = SMALL_BOUND * counted.grader.yardstick
            return all(regret <= most for regret in counted.regrets(self.current_policy()))
        return False

    @property
    def warnings(self) -> list[str]:
        live, share = self.training.live, self.estimate and self.estimate.bound_share
        if isinstance(share, float) and share <= SMALL_BOUND:
            return []
        if isinstance(share, float) and self.training.settings.replay_counts:
            return [LOOSE_BOUND] if share > 5 * SMALL_BOUND else []
        return [*(live.cautions if live else ()), *(self._on_repeats() or super().warnings)]

    def summary(self) -> dict[str, Any]:
        facts = super().summary()
        if self.estimate and self.estimate.no_bound:
            facts["notes"].append(self.estimate.on_no_bound)
        return facts

    def _on_repeats(self) -> list[str]:
        new = len(self.states) / max(self.steps, 1)
        if not self.problem.is_growing or self.steps < EARLY_STEPS or new < HARDLY_REPEATING:
            return []
        return [
            f"States hardly ever repeat: {len(self.states):,} were met in {self.steps:,} steps, "
            "and a table learns only by coming back. Group them with --bins or state=, or put a "
            "network in place of the table with --algorithm dqn."
        ]

    def default_cap(self) -> int:
        if self.training.settings.replay_counts:  # it stops by itself
            return CAP
        return min(max(1000 * self.training.learner.q.size, 200_000), CAP)

    def prepare(self) -> int:
        self.training.compile()
        return super().prepare()

    def advance(self, budget: Budget) -> None:
        stops = (EARLY_STEPS, HOPELESS_STEPS) if self.problem.is_growing else ()
        limit = min([budget.steps, _check_after(self.steps), *(s for s in stops if s > self.steps)])
        self.training.advance(limit, budget.episodes)

    def check(self, budget: Budget) -> str | None:
        is_due = budget.is_default and self.steps == _check_after(self.steps - 1)
        if is_due and self.training.settings.replay_counts and self._has_small_bound():
            return "small-bound"
        if self.steps == EARLY_STEPS < budget.steps:
            for notice in self._on_repeats():
                tell(notice)
        is_hopeless = self.steps == HOPELESS_STEPS and len(self.states) > 0.9 * self.steps
        return "unrepeating" if is_hopeless and self.problem.is_growing else None

    def finish(self, verdict: str) -> str:
        self.regrade()
        if self.training.replay_failed:
            self.notes.append(NOT_REPEATABLE)
        return "settled" if verdict == "small-bound" and self.grade.regret_high is None else verdict


def _check_after(steps: int) -> int:
    """Two for each doubling, in the same places however a run is split."""
    checks = (round(FIRST_CHECK * 2 ** (index / 2), -4) for index in itertools.count())
    return int(next(check for check in checks if check > steps))
