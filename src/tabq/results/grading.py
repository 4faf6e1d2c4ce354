"""`tabq.grade`: the same grade as a run's, for a policy made elsewhere."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Unpack

import numpy as np

from tabq.arrays import Bools
from tabq.errors import TabqError
from tabq.evaluation.baselines import Baseline
from tabq.evaluation.evaluation import Evaluation, evaluation_of
from tabq.evaluation.forms import policy_of
from tabq.evaluation.policy import Chances, Policy
from tabq.evaluation.q_table import QTable
from tabq.evaluation.tables.other_readings import better_reading
from tabq.exact.grading import Grade, Grader
from tabq.exact.limits import Limit, limits_in, require_measures
from tabq.exact.objectives import objective_of
from tabq.exact.solving import DEFAULT_TOLERANCE
from tabq.files import StrPath
from tabq.games.sides import sides_policy
from tabq.problems.gym_ids import closing_envs, with_seeded_map
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.sources import open_problem_or_game, split_options
from tabq.reports.estimates import baseline_section
from tabq.reports.grades import grade_section, size_of, table_section
from tabq.reports.limits import LimitCheck, limited_grade_section, limits_section
from tabq.reports.policy_tables import policy_section
from tabq.reports.report import Listing, Report, Section, counted, figure
from tabq.results.evaluating import with_its_objective
from tabq.results.outputs import Outputs
from tabq.results.result import Drawing, PolicyResult
from tabq.results.sides import GradedSides, turn_taking
from tabq.results.table_file import write_table
from tabq.settings.commands import GradeSettings
from tabq.settings.declaration import checked, defaults, documented

WORST_LISTED = 5
# What a grade says of the optimum with no limits, or of rivals that ignore them.
_UNLIMITED: dict[str, Any] = dict.fromkeys(
    (
        *("optimal_value", "regret", "relative_regret", "gap", "q_error", "optimal_share"),
        *("random_value", "best_fixed_value", "best_fixed_action", "best_episode_return"),
    )
)


class WorstState(NamedTuple):
    state: Hashable
    action: Hashable
    best_action: Hashable
    loss: float  # what the action costs, if every later one is optimal


@dataclass(eq=False, repr=False)
class Graded(PolicyResult):
    """What `tabq.grade` returns. The fields of `grade`, such as `regret`, can be read directly."""

    suffixes: ClassVar = (".csv",)

    problem: Problem
    graded: Policy
    evaluation: Evaluation
    settings: dict[str, Any]
    grader: Grader | None  # if the policy has a table whose rows are the model's
    hint: str | None = None  # another way to read the table, under which it grades well
    limits: list[LimitCheck] = field(default_factory=list)

    def __getattr__(self, name: str) -> Any:
        if name not in (*Grade.__dataclass_fields__, "near_optimal"):
            raise AttributeError(name)
        return getattr(self.grade, name)

    @property
    def baseline(self) -> Baseline | None:
        return self.evaluation.baseline

    @property
    def keeps_limits(self) -> bool | None:
        """None where the episodes cannot tell."""
        verdicts = {each.kept for each in self.limits}
        return False if False in verdicts else None if None in verdicts else True

    @property
    def q_table(self) -> QTable | None:
        return self.graded.table

    @property
    def has_fallback(self) -> bool:
        return self.graded.choices is None

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        if allowed is None and self.problem.has_model:
            allowed = self.problem.allowed[self.problem.state_index(state)]
        return self.graded.ask(state, allowed)

    @property
    def worst(self) -> list[WorstState]:
        """The reachable states whose action costs most."""
        if self.grader is None:
            return []
        losses = np.where(self.grader.mdp.reachable, self.grader.losses(self.policy), 0)
        best, actions = self.grader.best.policy, self.actions
        return [
            WorstState(self.states[s], actions[self.policy[s]], actions[best[s]], float(losses[s]))
            for s in np.argsort(-losses, kind="stable")[:WORST_LISTED]
            if losses[s] > 0
        ]

    @property
    def warnings(self) -> list[str]:
        found = [*filter(None, [self.hint]), *self.evaluation.warnings]
        if self.graded.as_given is None or self.grade.near_optimal:
            return found
        tied = (self.q == self.q.max(axis=1, keepdims=True)) & self.table.entries
        matters = self.grader.mdp.reachable if self.grader else True
        if undecided := int(((tied.sum(axis=1) > 1) & matters).sum()):
            found.append(
                f"In {counted(undecided, 'state')} the table ties for the best action. The "
                "first is graded, as argmax would take it, unless a `best` column names another."
            )
        return found

    def summary(self) -> dict[str, Any]:
        worst = [state._asdict() for state in self.worst]
        more: dict[str, Any] = {"worst_states": worst} if self.q_table else {}
        if self.limits:
            more |= {"limits": [each._asdict() for each in self.limits]}
            more |= {"keeps_limits": self.keeps_limits}
        return self.summarised(self.evaluation, *self.graded.notes, **more, warnings=self.warnings)

    @property
    def title(self) -> str:
        name = "" if self.graded.name.startswith("your ") else f", {self.graded.name},"
        whose = "Your table" if self.q_table else f"Your policy{name}"
        return f"{whose} on {self.problem.name}"

    def report(self) -> Report:
        problem, table = self.problem, self.q_table
        rows = [(*map(str, each[:3]), figure(each.loss, 3)) for each in self.worst]
        state = "(steps left, state)" if problem.horizon else "state"
        worst = Listing("Worst states", (state, "action", "best action", "loss"), rows)
        sections = [
            Section(warnings=self.warnings, notes=list(self.graded.notes)),
            limits_section(self.limits),
            limited_grade_section(problem, self.objective, self.evaluation)
            if self.limits and self.grade.exact
            else grade_section(problem, self.objective, self.evaluation),
            baseline_section(problem, self.baseline),
            table_section(problem, self.grade),
            policy_section(table) if table and table.problem.grid else Section(),
            Section(tables=[worst] if rows else []),
        ]
        subtitle = size_of(table, self.objective) if table else self.objective.title
        return Report(self.title, subtitle, sections, self.detail_sections)

    def write_csv(self, path: StrPath) -> None:
        is_whole = self.problem.has_model and self.table.problem is self.problem
        choices = self.graded.tabulated().choices if is_whole and self.has_fallback else self.policy
        write_table(path, self.table, choices.astype(float) if choices.ndim == 2 else None)

    @property
    def can_draw(self) -> bool:
        return self.q_table is not None

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import draw_against_exact, table_figure

        n_charts, spread = 1 if self.grader else 0, self.evaluation.spread
        drawing, charts = table_figure(self.title, self.table, n_charts, spread)
        if self.grader:
            draw_against_exact(charts[0], self.table, self.grader)
        return drawing


@closing_envs()
@documented(GradeSettings)
def grade(problem: object, table: object, **asked: Unpack[GradeSettings]) -> Graded | GradedSides:
    """Grade a policy, in any form that `evaluate` takes. A Q-table stands for its greedy policy.

    With a `baseline`, which is such a policy too, the result says which of the two is better.
    With `subject_to`, it says whether the policy keeps to those limits, and compares it with the
    best that does.
    """
    out, plot = asked.pop("out", None), asked.pop("plot", None)
    outputs = Outputs(Graded.suffixes, out, plot, [problem, table, asked.get("baseline")])
    table, asked = with_its_objective(table, asked)
    options, rest = split_options(asked)
    rest = defaults(GradeSettings) | checked(GradeSettings, rest)
    seed, rival = rest["seed"], rest.get("baseline")
    options = with_seeded_map(problem, options, seed)
    opened = open_problem_or_game(problem, **options)
    settings = {"gamma": (gamma := opened.discount(rest.get("gamma")))} | options
    limits = limits_in(rest.get("subject_to", _own_limits(table, opened, gamma)))
    if opened.is_game or opened.has_model:
        require_measures(limits, opened.measure_names, opened.name)
    if opened.is_game:
        if rival is not None:
            raise TabqError("In a game, baseline needs an --opponent.")
        sides = GradedSides(game := turn_taking(opened), settings, sides_policy(game, table))
        outputs.write(sides)
        return sides

    policy = policy_of(opened, table)
    if (out or plot) and policy.table is None:
        raise TabqError("This policy has no Q-table to write or to draw.")
    baseline = None if rival is None else policy_of(opened, rival)
    grader = Grader(opened, gamma) if isinstance(opened, MDP) else None
    found = evaluation_of(
        policy, gamma, baseline=baseline, grader=grader, seed=seed, searches=not limits
    )
    settings |= {} if grader else {"seed": seed}
    is_lined_up = policy.table is not None and policy.table.problem is opened
    result = Graded(opened, policy, found, settings, grader if is_lined_up else None)
    if limits:
        settings["subject_to"] = [*map(str, limits)]
        _hold_to(limits, result)
    elif grader and policy.as_given is not None:
        result.hint = better_reading(grader, policy.as_given, found.grade.value)
    outputs.write(result)
    return result


def _own_limits(given: object, problem: Problem, gamma: float) -> list[Limit] | None:
    """A result is held to the limits that it was made for, under the objective that it was."""
    if not isinstance(given, PolicyResult) or given.objective != objective_of(problem, gamma):
        return None
    limits = limits_in(given.settings.get("subject_to"))
    return [it for it in limits if it.measure in problem.measure_names]


def _hold_to(limits: list[Limit], result: Graded) -> None:
    """With a model, the optimum becomes the best within the limits. A policy that breaks one has
    no regret, since it may well earn more."""
    from tabq.exact.constrained import searched  # SciPy is slow to import

    found, result.grader = result.evaluation, None
    mdp = result.problem if isinstance(result.problem, MDP) else None
    require_measures(limits, found.measures, result.problem.name)
    for limit in limits:
        total, *ends = found.measures[limit.measure]
        verdicts = {(limit.on(mdp) if mdp else limit).is_kept(end) for end in ends}
        kept = verdicts.pop() if len(verdicts) == 1 else None
        result.limits.append(LimitCheck(str(limit), limit.measure, total, kept))
    if not mdp:
        return
    own = found.grade
    found.grade = replace(own, **_UNLIMITED)
    try:
        search, best = searched(mdp, result.settings["gamma"], limits, DEFAULT_TOLERANCE)
    except TabqError as why:  # the verdict on this policy still stands
        found.warnings.append(str(why))
        return
    error = abs(search.ceiling - best.value) + search.noise(best)
    size = abs(best.value) if abs(best.value) > error else None
    scale = min(own.yardstick or np.inf, size or np.inf)
    found.grade = replace(found.grade, optimal_value=best.value, yardstick=scale)
    if result.keeps_limits:
        regret = 0.0 if best.value - own.value <= error else best.value - own.value
        gap = size and regret / size
        found.grade = replace(found.grade, regret=regret, relative_regret=regret / scale, gap=gap)
