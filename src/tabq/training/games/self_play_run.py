"""A run of self-play on a turn-taking game."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from tabq.evaluation.q_table import QTable
from tabq.games.self_play import SelfPlay
from tabq.games.turns import TurnGame
from tabq.reports.games import opening_section
from tabq.reports.report import Report, Section, counted, duration
from tabq.reports.runs import STOPPED_SHORT, on_slow_code, work_note
from tabq.results.archive import Archive
from tabq.results.result import Drawing
from tabq.results.sides import SidesResult
from tabq.training.games.base import WORK, GameRun


@dataclass(eq=False, repr=False, kw_only=True)
class SelfPlayRun(SidesResult, GameRun):
    """What `tabq.train` returns for a turn-taking game. `checks` holds a number of steps, and
    then each side's share of positions with a wrong move."""

    kind: ClassVar = "self_play"
    game_type: ClassVar = TurnGame
    training_type: ClassVar = SelfPlay
    row: ClassVar = np.dtype(
        [
            *((name, float) for name in ("value", "largest_gap")),
            *((name, object) for name in ("values", "best_response_gaps")),
            *WORK,
        ]
    )

    training: SelfPlay

    @property
    def problem(self) -> TurnGame:
        return self.training.game

    @cached_property
    def q_table(self) -> QTable:
        training, visits = self.training, self.training.visits
        return QTable(self.problem, training.q, training.policy, visits > 0, visits)

    @property
    def values(self) -> list[float]:
        """What each side is sure of, whatever the other does."""
        return [side.value for side in self.sides]

    @property
    def warnings(self) -> list[str]:
        untried = int((self.problem.allowed & (self.training.visits == 0)).sum())
        legal = self.problem.allowed.sum()
        if self.near_optimal:
            return []
        if untried:
            return [
                f"{untried:,} of the {legal:,} legal moves were never tried, and a "
                "perfect opponent steers toward them. Play for longer, or explore more."
            ]
        return ["Every move was tried, but the table is not yet accurate enough. Play for longer."]

    def summary(self) -> dict[str, Any]:
        return self.standing(**self.history(), notes=[])

    def to_archive(self) -> Archive:
        archive = GameRun.to_archive(self)
        archive.arrays.update(q=self.training.q, policy=self.training.policy)  # for NumPy alone
        return archive

    @property
    def title(self) -> str:
        return f"{self.training.settings.title} by self-play on {self.problem.name}"

    def report(self) -> Report:
        history = Section(STOPPED_SHORT.get(self.stopped, ""), warnings=self.warnings)
        history.notes = on_slow_code(self.training.why_slow)
        sections = [self.sides_section(), history, opening_section(self.problem, self.table)]
        subtitle = f"{self.subtitle}, {counted(self.steps, 'move')}"
        return Report(self.title, subtitle, sections, self.detail_sections)

    def method_notes(self) -> list[str]:
        work = f"{counted(self.episodes, 'game')} and {duration(self.seconds)}"
        return [work_note(self.stopped, work)]

    def draw(self) -> Drawing:
        now = [self.steps, *(side.mistakes / side.positions for side in self.sides)]
        return self.opening_figure("learned", np.array([*self.checks, now]))
