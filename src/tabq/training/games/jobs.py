"""Learning a game: when to grade it, and when to stop."""

from typing import Any

from tabq.errors import TabqError
from tabq.exact.grading import NEAR_OPTIMAL
from tabq.games.minimax import assess
from tabq.games.turns import TurnGame
from tabq.learning.tabular.loop import FOREVER
from tabq.problems.problem import Problem
from tabq.training.check_schedule import next_check
from tabq.training.driver import Budget, Job
from tabq.training.games.base import GameRun
from tabq.training.games.repeated_run import RepeatedRun
from tabq.training.games.self_play_run import SelfPlayRun
from tabq.training.history import Trained
from tabq.training.model_job import FEWEST_STEPS, LEAST_CAP

MOST_ROUNDS = 100_000_000


def kind_of_game_run(game: Problem) -> type[GameRun]:
    return SelfPlayRun if isinstance(game, TurnGame) else RepeatedRun


def game_job(run: Any) -> Job[Trained]:
    return SelfPlayJob(run) if isinstance(run, SelfPlayRun) else RepeatedJob(run)


class RepeatedJob(Job[RepeatedRun]):
    quick_updates = 20_000

    def default_cap(self) -> int:
        return MOST_ROUNDS // self.run.training.step_cost

    def advance(self, budget: Budget) -> None:
        if budget.episodes < FOREVER:
            raise TabqError("A repeated game has no episodes. Give its rounds as steps.")
        self.run.training.advance(budget.steps, budget.is_default)

    def check(self, budget: Budget) -> str | None:
        return "settled" if self.run.settled else None

    def standing(self) -> str:
        return f"stable for {self.run.training.stable:,}"


class SelfPlayJob(Job[SelfPlayRun]):
    quick_updates = 20_000

    def default_cap(self) -> int:
        return LEAST_CAP // self.run.training.step_cost

    def advance(self, budget: Budget) -> None:
        self._due = next_check(max(self.run.steps, len(self.run.problem.states)), 1)
        self.run.training.advance(min(budget.steps, self._due), budget.episodes)

    def check(self, budget: Budget) -> str | None:
        """To be unbeaten is not enough: it must punish a mistake too, in any position."""
        run = self.run
        if run.steps < self._due:
            return None
        game, policy, slack = run.problem, run.training.policy, NEAR_OPTIMAL * run.problem.stake
        losses = run.perfect.losses(policy)
        run.checks.append([run.steps, *((losses[game.turns_of(s)] > 0).mean() for s in (0, 1))])
        if not budget.is_default or run.steps < FEWEST_STEPS or losses.max() > slack:
            return None
        gaps = (assess(game, run.settings["gamma"], policy, side).gap for side in (0, 1))
        return "near-optimal" if not losses.any() or max(gaps) <= slack else None

    def standing(self) -> str:
        checks = self.run.checks
        return f"wrong in {max(checks[-1][1:]):.1%} of positions" if checks else ""
