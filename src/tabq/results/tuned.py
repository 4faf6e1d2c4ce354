"""What `tabq.tune` returns: a rule with its best parameters, and how the others did."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

from tabq.arrays import Bools, Choices
from tabq.errors import TabqError
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Chances, Policy
from tabq.evaluation.tuning.parameters import short_text, spelled
from tabq.exact.evaluation import checked_policy
from tabq.files import StrPath
from tabq.problems.growing import GrowingStates
from tabq.problems.labels import as_cell
from tabq.problems.live import LiveEnv, SavedEnv
from tabq.problems.packing import pack_problem, unpack_problem
from tabq.problems.problem import Problem
from tabq.reports.estimates import baseline_section
from tabq.reports.grades import grade_section
from tabq.reports.report import Listing, Report, Section, counted, figure, own_terms
from tabq.results.archive import Archive, plain
from tabq.results.modules.writing import Deployed, of_rule
from tabq.results.outputs import CANDIDATES
from tabq.results.result import Drawing, PolicyResult

LISTED = 5
RACED = (
    "The candidates raced on common random numbers, and the winner was then valued on evaluation "
    "episodes of its own. Another's figure is the winner's, with their difference in the race."
)


class Tried(NamedTuple):
    arguments: dict[str, Any]
    value: float | None  # with no model: the winner's, less what it led by on their shared draws
    episodes: int  # that it raced for
    is_close: bool  # it did as well as the winner, or the race could not show otherwise
    error: str  # why it has no value


@dataclass(eq=False, repr=False)
class Tuned(PolicyResult):
    suffixes: ClassVar = (".npz", ".csv", ".py")
    csv_kind: ClassVar = CANDIDATES
    q_table: ClassVar = None
    has_fallback: ClassVar = True

    problem: Problem
    rule: Callable[..., Any] | None  # a file cannot hold it
    name: str
    tried: list[Tried]  # the winner first
    evaluation: Evaluation
    settings: dict[str, Any]
    notes: list[str]
    warnings: list[str] = field(default_factory=list)
    saved_chances: Choices | None = None  # what a file holds in the rule's place, with a model

    @property
    def best(self) -> dict[str, Any]:
        return dict(self.tried[0].arguments)

    @property
    def value(self) -> float:
        return self.grade.value

    @property
    def function(self) -> Callable[..., Any] | None:
        """The rule, with its best parameters filled in."""
        return self.rule and partial(self.rule, **self.best)

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        problem = self.problem
        if self.rule is None and self.saved_chances is not None:
            row = enumerate(self.saved_chances[problem.state_index(state)].tolist())
            return {a: p for a, p in row if p and (allowed is None or allowed[a])}
        if allowed is None and isinstance(problem, LiveEnv):
            allowed = problem.allowed_in(state)
        elif allowed is None and problem.has_model and problem.may_have(state):
            allowed = problem.allowed[problem.state_index(state)]
        if not (chances := self._followed.ask(state, allowed)):
            raise self._followed.no_action(state, allowed)
        return chances

    def deployed(self) -> Deployed:
        if self.rule is None and self.problem.has_model:
            return super().deployed()
        return of_rule(self._followed)

    @cached_property
    def _followed(self) -> Policy:
        if self.rule is None:
            raise TabqError(
                f"A file cannot hold the rule, {self.name}. Give it again, as tuned.rule, or call "
                f"it yourself with {spelled(self.best)}."
            )
        return policy_of(self.problem, self.function)

    def summary(self) -> dict[str, Any]:
        more = {"rule": self.name, "best": self.best, "candidates": len(self.tried)}
        more["failed"] = sum(bool(each.error) for each in self.tried)
        return self.summarised(self.evaluation, *self.notes, **more, warnings=self.warnings)

    @property
    def title(self) -> str:
        return f"Tuning {self.name} on {self.problem.name}"

    def report(self) -> Report:
        (sign, noun), is_raced = own_terms(self.problem), not self.grade.exact
        verdict = f"The rule does best with {spelled(self.best)}."
        if close := sum(each.is_close for each in self.tried[1:]):
            how = "could not be told from it" if is_raced else "did just as well"
            verdict += f" {counted(close, 'other candidate')} {how}."
        rows = [
            (*map(short_text, each.arguments.values()), figure(sign * each.value, 7 - 3 * is_raced))
            for each in self.tried[:LISTED]
            if each.value is not None
        ]
        leaders = Listing("The best candidates", (*self.best, noun), rows)
        sections = [
            Section(verdict, tables=[leaders], warnings=self.warnings, notes=self.notes),
            grade_section(self.problem, self.objective, self.evaluation),
            baseline_section(self.problem, self.evaluation.baseline),
        ]
        subtitle = f"{counted(len(self.tried), 'candidate')}, {self.objective.title}"
        return Report(self.title, subtitle, sections, self.detail_sections)

    def method_notes(self) -> list[str]:
        return [] if self.grade.exact else [RACED]

    def draw(self) -> Drawing:
        from tabq.reports.figures.tuning import tuning_figure

        valued = [(it.arguments, it.value) for it in self.tried if it.value is not None]
        return tuning_figure(self.title, self.problem, valued, self.grade.optimal_value)

    def write_csv(self, path: StrPath) -> None:
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            rows, own = csv.writer(file), ("rank", "value", "episodes", "error")
            rows.writerow([*(as_cell(n + "_parameter" * (n in own)) for n in self.best), *own])
            for rank, (arguments, value, episodes, _, error) in enumerate(self.tried, 1):
                cells = map(as_cell, plain(arguments).values())
                rows.writerow([*cells, "" if error else rank, value, episodes, as_cell(error)])

    def to_archive(self) -> Archive:
        problem = self.problem
        kept = problem.kept(with_states=False)
        if isinstance(kept, SavedEnv) and kept.states is None:  # the rule may call parts by name
            names = ("steps_left",) * bool(problem.horizon) + problem.part_names
            kept = replace(kept, states=GrowingStates((), names))
        header, arrays = pack_problem(kept)
        if problem.has_model:
            arrays["chances"] = policy_of(problem, self).tabulated().chances(len(self.actions))
        _ = self.evaluation.spread  # which a file could not work out again
        own = {"name": self.name, "notes": self.notes, "warnings": self.warnings}
        header |= own | {"tried": self.tried, "evaluation": self.evaluation.packed()}
        return Archive("tune", header | {"settings": plain(self.settings)}, arrays)

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        _, header, arrays = archive
        problem, chances = unpack_problem(header, arrays), None
        if problem.has_model:
            allowed = problem.allowed
            chances = checked_policy(problem, allowed, arrays["chances"].reshape(allowed.shape))
        tried = [
            Tried(dict(arguments), value and float(value), int(n), bool(is_close), str(error))
            for arguments, value, n, is_close, error in header["tried"]
        ]
        found, settings = Evaluation.unpacked(header["evaluation"]), dict(header["settings"])
        notes, warnings = (list(map(str, header[name])) for name in ("notes", "warnings"))
        return cls(
            problem, None, str(header["name"]), tried, found, settings, notes, warnings, chances
        )
