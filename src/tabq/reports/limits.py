"""Limits on measures in a report, and the states in which a policy acts at random."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.policy_map import DecisionRule, action_text, state_text, text_of
from tabq.evaluation.q_table import QTable
from tabq.exact.objectives import Objective
from tabq.problems.parts import NamedLabels, names_of
from tabq.problems.problem import Problem
from tabq.reports.estimates import surprises_in
from tabq.reports.grades import exact_facts, outcome_facts
from tabq.reports.policy_tables import LISTED_STATES, policy_section
from tabq.reports.report import Fact, Listing, Section, counted, figure, percent


class LimitCheck(NamedTuple):
    """How a policy stands to one limit."""

    limit: str
    measure: str
    value: float
    kept: bool | None  # None where the measure's interval lies across the limit
    price: float | None = None  # what one more unit of slack is worth to the best policy

    @property
    def fact(self) -> Fact:
        verdict = {True: "kept", False: "broken", None: "too close to tell"}[self.kept]
        is_close = not self.kept and self.limit.endswith(f"={figure(self.value)}")
        remark = f"{self.measure} is {figure(self.value, 12 if is_close else 6)}"
        if self.price is not None:
            remark += f"; price {figure(self.price, 4)}, for each unit of slack"
        return Fact(f"Limit {self.limit}", verdict, remark)


def limits_section(checks: Sequence[LimitCheck]) -> Section:
    """A broken limit is all that needs saying."""
    for kept, words in (
        (False, "The policy breaks {}."),
        (None, "The evaluation episodes cannot show whether the policy keeps to {}."),
        (True, "The policy keeps to {}."),
    ):
        if named := [each.limit for each in checks if each.kept is kept]:
            facts = [each.fact for each in checks]
            return Section(words.format(" and ".join(named)), None if kept else False, facts)
    return Section()


def limited_grade_section(problem: Problem, objective: Objective, found: Evaluation) -> Section:
    """An exact grade, whose optimum is the best within the limits."""
    grade, notes = found.grade, [*surprises_in(problem), *time_limit_notes(problem)]
    facts = exact_facts(problem, objective, grade, "Best {} within limits")
    section = Section(facts=facts + outcome_facts(problem, found), notes=notes)
    if grade.regret is not None:
        section.good = grade.near_optimal
        gap = percent(grade.gap) if grade.gap else figure(grade.regret, 3)
        words = f"It falls {gap} short of the best that does."
        if np.isfinite(grade.regret):
            section.verdict = words if grade.regret else "No policy that does so is better."
    return section


def time_limit_notes(problem: Problem) -> list[str]:
    if problem.horizon or not problem.time_limit:
        return []
    steps = problem.time_limit
    return [f"The value and the measures ignore the time limit. --horizon {steps} counts it."]


class ShownTable(QTable):
    """A table as it is printed: each state that draws has an action of its own, such as 3 or 4."""

    def __init__(self, own: QTable, chances: Floats) -> None:
        rows = np.flatnonzero(np.count_nonzero(chances, axis=1) > 1).tolist()
        self.own, self.chances = own, chances
        self.draws: dict[Any, dict[int, float]] = {
            row: {a: p for a, p in enumerate(chances[row].tolist()) if p} for row in rows
        }
        policy = own.policy.copy()
        policy[rows] = len(own.actions) + np.arange(len(rows))
        values = own.q[np.arange(len(policy)), own.policy, None]
        q = np.broadcast_to(values, (len(policy), len(own.actions) + len(rows)))
        super().__init__(own.problem, q, policy, own.entries)

    @property
    def actions(self) -> Sequence[Hashable]:
        own = self.own.actions
        drawn = (" or ".join(text_of(own[a]) for a in draw) for draw in self.draws.values())
        return NamedLabels([*own, *drawn], names_of(own))

    def rules(self) -> list[DecisionRule]:
        rules = super().rules()
        for place, rule in enumerate(rules):
            if rule.states and (row := rule.states[0]) in self.draws:
                likeliest = self.own.actions[self.own.policy[row]]
                rules[place] = rule._replace(then=self._in_words(row), action=likeliest)
        return rules

    def step_shares(self) -> tuple[Floats, str]:
        return replace(self.own, policy=cast(Ints, self.chances)).step_shares()

    def section(self) -> Section:
        """A grid's arrows can show only the likeliest move."""
        section = policy_section(self.own if self.problem.base.grid else self)
        listed = [*self.draws][:LISTED_STATES]
        rows = [(state_text(self.states, row), self._in_words(row)) for row in listed]
        title = f"Acts at random in {counted(len(self.draws), 'state')}"
        section.tables += [Listing(title, ("state", "probabilities"), list(rows))] if rows else []
        return section

    def _in_words(self, row: int) -> str:
        draw, own = self.draws[row].items(), self.own.actions
        return " or ".join(f"{action_text(own, a)} ({100 * chance:.6g}%)" for a, chance in draw)
