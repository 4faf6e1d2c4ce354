"""A table for both sides of a turn-taking game, held against a perfect opponent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tabq.arrays import Floats
from tabq.compiling import work_clock
from tabq.errors import TabqError
from tabq.evaluation.q_table import QTable
from tabq.evaluation.tables.given import greedy_or_first
from tabq.exact.grading import NEAR_OPTIMAL
from tabq.games.minimax import Minimax, Side, assess, minimax
from tabq.games.sides import SidesPolicy
from tabq.games.turns import TurnGame
from tabq.problems.problem import Problem
from tabq.reports.games import opening_section, sides_section
from tabq.reports.report import Fact, Report, Section, counted, duration, figure
from tabq.reports.runs import settings_note
from tabq.results.archive import Archive, plain
from tabq.results.result import Drawing, PolicyResult


class SidesResult(PolicyResult):
    """`q` is in the terms of whoever is to move."""

    suffixes: ClassVar[tuple[str, ...]] = (".npz", ".csv")

    if TYPE_CHECKING:

        @property
        def problem(self) -> TurnGame: ...
        @property
        def title(self) -> str: ...

    @cached_property
    def perfect(self) -> Minimax:
        return minimax(self.problem, self.settings["gamma"])

    @cached_property
    def sides(self) -> list[Side]:
        """Those that the table covers."""
        return [assess(self.problem, self.settings["gamma"], self.policy, side) for side in (0, 1)]

    @property
    def value(self) -> float:
        """What the first of `sides` is sure of, whatever the other does."""
        return self.sides[0].value

    @property
    def best_response_gaps(self) -> list[Any]:
        """For each side, what a perfect opponent takes from it. None if the table lacks it."""
        return self._by_side(lambda side: side.gap)

    @property
    def near_optimal(self) -> bool:
        return max(side.gap for side in self.sides) <= NEAR_OPTIMAL * self.problem.stake

    @property
    def subtitle(self) -> str:
        positions = counted(int(self.problem.rules.reachable.sum()), "position")
        return f"{positions} to move in, gamma {self.settings['gamma']:g}"

    def sides_section(self) -> Section:
        return sides_section(self.problem, self.sides, self.near_optimal)

    def detail_sections(self) -> list[Section]:
        return [Section(notes=[*self.method_notes(), settings_note(self.settings)])]

    def replay(self, *_: object, **__: object) -> None:
        raise TabqError("A game has no film. To see it played, use `tabq play`.")

    def standing(self, **more: object) -> dict[str, Any]:
        """Its summary, with what only its own kind has."""
        sides = self.sides
        facts = {
            "problem": self.problem.name,
            "objective": self.objective.name,
            "exact": True,
            "value": self.value,
            "optimal_value": sides[0].optimal_value,
            "regret": max(side.gap for side in sides),
            "optimal_share": 1 - sum(s.mistakes for s in sides) / sum(s.positions for s in sides),
            "sides": self.problem.sides,
            "values": self._by_side(lambda side: side.value),
            "best_response_gaps": self.best_response_gaps,
            "lines": self._by_side(lambda side: side.line and [m._asdict() for m in side.line]),
        }
        return dict(plain(facts | more | {"settings": self.settings}))

    def opening_figure(self, label: str = "", progress: Floats | None = None) -> Drawing:
        """Each first move's minimax value. With a `label`, the table's own is beside it."""
        from tabq.reports.figures.games import opening_figure

        own = self.q if label else None
        return opening_figure(self.title, self.problem, self.perfect.q, own, label, progress)

    def _by_side(self, figure_of: Callable[[Side], object]) -> list[Any]:
        figures = {side.name: figure_of(side) for side in self.sides}
        return list(map(figures.get, self.problem.sides))


@dataclass(eq=False, repr=False)
class MinimaxSolution(SidesResult):
    """What `tabq.solve` returns for a turn-taking game."""

    problem: TurnGame
    settings: dict[str, Any]
    seconds: float = 0.0

    @cached_property
    def q_table(self) -> QTable:
        return QTable(self.problem, self.perfect.q, self.perfect.policy, self.problem.allowed)

    @property
    def values(self) -> Floats:
        """Of each position, for whoever is to move."""
        return self.perfect.values

    def summary(self) -> dict[str, Any]:
        return self.standing(seconds=self.seconds, warnings=[], notes=[])

    @property
    def title(self) -> str:
        return f"The minimax solution of {self.problem.name}"

    def report(self) -> Report:
        verdict = self.sides_section().verdict
        facts = [
            Fact(f"Value to {side.name}", figure(side.optimal_value, 9), "if both play perfectly")
            for side in self.sides
        ]
        sections = [Section(verdict, True, facts), opening_section(self.problem, self.table)]
        return Report(self.title, self.subtitle, sections, self.detail_sections)

    def method_notes(self) -> list[str]:
        return [f"It was solved in {duration(self.seconds)}."]

    def draw(self) -> Drawing:
        return self.opening_figure()

    def to_archive(self) -> Archive:
        game, arrays = self.problem.packed()
        header = {"game": game, "settings": plain(self.settings), "seconds": self.seconds}
        answer = {"q": self.q, "values": self.values, "policy": self.policy}
        return Archive("minimax", header, arrays | answer)

    @staticmethod
    def from_archive(archive: Archive) -> "MinimaxSolution":
        _, header, arrays = archive
        game = TurnGame.unpacked(header["game"], arrays)
        settings = header["settings"] | {"gamma": game.discount(header["settings"]["gamma"])}
        return MinimaxSolution(game, settings, float(header["seconds"]))


@dataclass(eq=False, repr=False)
class GradedSides(SidesResult):
    """What `tabq.grade` returns for a turn-taking game."""

    suffixes: ClassVar = (".csv",)

    problem: TurnGame
    settings: dict[str, Any]
    graded: SidesPolicy

    @property
    def q_table(self) -> QTable:
        return self.graded.table

    @cached_property
    def sides(self) -> list[Side]:
        covered, gamma = np.flatnonzero(self.graded.covers).tolist(), self.settings["gamma"]
        return [assess(self.problem, gamma, self.graded.chances, side) for side in covered]

    @cached_property
    def warnings(self) -> list[str]:
        game, found = self.problem, []
        absent = game.rules.reachable & np.array(self.graded.covers)[game.mover] & ~self.known
        if absent.any():
            found.append(
                f"The table has no entry for {counted(absent.sum(), 'position')}, such as "
                f"{game.states[int(absent.argmax())]!r}. The first legal move is graded there."
            )
        second = game.turns_of(1)
        negated = np.where(self.table.entries & second[:, np.newaxis], -self.q, self.q)
        other = greedy_or_first(negated, game.allowed)
        wrong = [np.count_nonzero(self.perfect.losses(p)[second] > 0) for p in (self.policy, other)]
        if 2 * wrong[1] < wrong[0]:
            gap = assess(game, self.settings["gamma"], other, 1).gap
            found.append(
                f"Each side was graded on its largest value. If {game.sides[1]} takes the "
                f"smallest, it is wrong in {wrong[1]:,} positions and not {wrong[0]:,}, and a "
                f"perfect opponent takes {gap:.3g} from it. If so, negate its values."
            )
        return found

    def summary(self) -> dict[str, Any]:
        return self.standing(warnings=self.warnings, notes=self.graded.notes)

    @property
    def title(self) -> str:
        return f"Your table on {self.problem.name}"

    def report(self) -> Report:
        reading = Section(warnings=self.warnings, notes=list(self.graded.notes))
        sections = [self.sides_section(), reading]
        return Report(self.title, self.subtitle, sections, self.detail_sections)

    def draw(self) -> Drawing:
        return self.opening_figure("your table")


def solve_game(game: Problem, settings: dict[str, Any]) -> MinimaxSolution:
    if "epsilon" in settings:
        raise TabqError("In a game, epsilon needs an --opponent.")
    settings.pop("tolerance")  # it is solved to rounding
    began, solution = work_clock(), MinimaxSolution(turn_taking(game), settings)
    _ = solution.perfect
    solution.seconds = work_clock() - began
    return solution


def turn_taking(game: Problem) -> TurnGame:
    if not isinstance(game, TurnGame):
        raise TabqError(
            f"In {game.name}, what is best depends on the other players. Fix them with an "
            "opponent, such as --opponent random."
        )
    return game
