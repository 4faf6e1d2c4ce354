"""`tabq.solve`: the exact answer."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Unpack, cast

import numpy as np

from tabq.arrays import Bools, Choices, Floats
from tabq.compiling import work_clock
from tabq.errors import TabqError
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.policy import Chances
from tabq.evaluation.q_table import QTable
from tabq.exact.evaluation import checked_policy, epsilon_greedy, mean_over
from tabq.exact.grading import Grade, gap_of, grade_of_optimum
from tabq.exact.limits import Limit, limits_in, require_measures
from tabq.exact.objectives import objective_of
from tabq.exact.optimum import Optimum
from tabq.exact.solving import optimum, soft_optimum
from tabq.files import StrPath, check_writable
from tabq.problems.gym_ids import closing_envs
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.problems.sources import open_problem_or_game, require_model, split_options
from tabq.reports.estimates import surprises_in
from tabq.reports.grades import meaning_of_value, outcome_facts, size_of, time_limit_caveat
from tabq.reports.limits import LimitCheck, ShownTable, limits_section, time_limit_notes
from tabq.reports.policy_tables import policy_section
from tabq.reports.report import Fact, Report, Section, counted, duration, figure, own_terms, percent
from tabq.results.archive import Archive, plain
from tabq.results.outputs import Outputs
from tabq.results.result import Drawing, PolicyResult
from tabq.results.sides import MinimaxSolution, solve_game
from tabq.results.table_file import write_table
from tabq.settings.commands import SolveSettings
from tabq.settings.declaration import checked, defaults, documented


@dataclass(eq=False, repr=False)
class Solution(PolicyResult):
    """`q`, `values` and what `policy` earns are all within `bound` of optimal."""

    problem: MDP
    best: Optimum
    settings: dict[str, Any]
    seconds: float

    @cached_property
    def q_table(self) -> QTable:
        return QTable(self.problem, self.best.q, self.best.policy, self.problem.allowed)

    @property
    def values(self) -> Floats:
        """From each state, under the objective."""
        return self.best.values if self.best.gains is None else self.best.gains

    @property
    def value(self) -> float:
        """From the start distribution."""
        return self.best.value

    @property
    def bound(self) -> float:
        return self.best.bound

    @cached_property
    def grade(self) -> Grade:
        epsilon = self.settings.get("epsilon", 0)
        return grade_of_optimum(self.problem, self.objective, self.best, epsilon)

    @cached_property
    def evaluation(self) -> Evaluation:
        return Evaluation.on_model(self.problem, self.objective, self._followed, self.grade)

    @property
    def _followed(self) -> Choices:
        epsilon = self.settings.get("epsilon")
        return epsilon_greedy(self.problem, self.policy, epsilon) if epsilon else self.policy

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.bound > self.settings["tolerance"]:
            found.append(
                f"Floating point could prove an error of at most {self.bound:.2g}, not the "
                f"{self.settings['tolerance']:g} asked for. Use smaller rewards or a lower gamma."
            )
        if len(doomed := np.flatnonzero(self.values == -np.inf)):
            found.append(
                f"In {counted(len(doomed), 'state')}, such as {self.states[doomed[0]]!r}, the "
                "losses may go on for ever, whatever is done."
            )
        return found

    def summary(self) -> dict[str, Any]:
        more = {"bound": self.bound, "seconds": self.seconds, "warnings": self.warnings}
        return self.summarised(self.evaluation, **more)

    @property
    def title(self) -> str:
        epsilon = self.settings.get("epsilon")
        aim = f"The best policy at epsilon {epsilon:g} for" if epsilon else "The exact solution of"
        return f"{aim} {self.problem.name}"

    def report(self) -> Report:
        # It does without `grade`, whose baselines can take longer than solving did.
        mdp, objective, policy = self.problem, self.objective, self._followed
        has_episodes = mdp.time_limit or mdp.base.can_end
        earned = objective.episode_return(mdp, policy, self.value) if has_episodes else np.nan
        own, verdict, caveat = Grade(self.value, True, earned), "The policy is optimal", ""
        if self.settings.get("epsilon"):
            verdict = "No epsilon-greedy policy is better"
        else:
            own = replace(own, best_episode_return=objective.best_episode_return(mdp))
            caveat = time_limit_caveat(mdp, own)
        solved = self._solved("Optimal {}", verdict + " with no time limit" * bool(caveat))
        outcomes = outcome_facts(mdp, Evaluation.on_model(mdp, objective, policy, own))
        sections = [solved, Section(caveat, facts=outcomes), policy_section(self.table)]
        return Report(self.title, size_of(self.table, objective), sections, self.detail_sections)

    def detail_sections(self) -> list[Section]:
        figures, *rest = super().detail_sections()
        return (
            rest if self.settings.get("epsilon") else [figures, *rest]
        )  # its rivals never explore

    def method_notes(self) -> list[str]:
        return [f"It was solved in {duration(self.seconds)}."]

    def _solved(self, label: str, verdict: str) -> Section:
        mdp, (sign, noun) = self.problem, own_terms(self.problem)
        meaning = meaning_of_value(mdp, self.objective)
        return Section(
            f"{verdict}, with a proven error of at most {self.bound:.2g}.",
            self.bound <= self.settings["tolerance"],
            [Fact(label.format(noun), figure(sign * self.value, 9), meaning)],
            warnings=self.warnings,
            notes=surprises_in(mdp),
        )

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import table_figure

        table = self.table if self.problem.base.grid else self.shown  # an arrow is one move
        return table_figure(self.title, table, spread=self.evaluation.spread)[0]

    def to_archive(self) -> Archive:
        model, arrays = pack_mdp(self.problem)
        header = {"mdp": model, "settings": plain(self.settings), "seconds": self.seconds}
        answer = {"q": self.q, "values": self.values, "policy": self.policy}
        return Archive("solve", header | {"bound": self.bound}, arrays | answer)


@dataclass(eq=False, repr=False)
class LimitedSolution(Solution):
    """No policy within the limits beats `value` by more than `bound`. `policy` holds only each
    state's likeliest action, and `q` charges each limited measure at its price."""

    probabilities: Floats  # shape (states, actions)
    limits: list[LimitCheck]
    deterministic_value: float | None  # of the best such policy found within the limits
    unlimited_value: float
    shortfall: float = 0.0  # beside a plan that no policy of the state alone can carry out

    @property
    def warnings(self) -> list[str]:
        if not self.shortfall:
            return super().warnings
        return [
            "This is the best policy found that goes by the state alone. A plan that chooses at "
            f"random, once, whether to stay in a loop for ever does {self.shortfall:.3g} better. "
            "A policy can do the like with a horizon, or with an action that ends the episode."
        ]

    @property
    def prices(self) -> dict[str, float]:
        """What one more unit of slack is worth. Of a measure's two limits, one at most binds."""
        rising = sorted(self.limits, key=lambda each: each.price or 0)
        return {each.measure: each.price or 0.0 for each in rising}

    @property
    def has_fallback(self) -> bool:
        return bool(self.shown.draws)

    def chances(self, state: Any, allowed: Bools | None) -> Chances:
        draw = self.shown.draws.get(self.problem.find_state(state), {})
        draw = {action: p for action, p in draw.items() if allowed is None or allowed[action]}
        total = sum(draw.values())
        return {action: p / total for action, p in draw.items()} or super().chances(state, allowed)

    @cached_property
    def grade(self) -> Grade:
        mdp, value, policy = self.problem, self.value, self.probabilities
        earned = self.objective.episode_return(mdp, policy, value)
        long_run = self.objective.long_run(mdp, policy, value)
        gap = gap_of(0.0, self.best.value, self.best.error_at(mdp.start))
        return Grade(value, True, earned, value, 0.0, 0.0, gap, **long_run)

    def summary(self) -> dict[str, Any]:
        draws = [
            {"state": self.states[row], "chances": {self.actions[a]: p for a, p in draw.items()}}
            for row, draw in self.shown.draws.items()
        ]
        return super().summary() | dict(plain(self._findings | {"draws": draws}))

    @property
    def title(self) -> str:
        return f"The best policy within limits for {self.problem.name}"

    def report(self) -> Report:
        mdp, (sign, _) = self.problem, own_terms(self.problem)
        rivals = Section(notes=time_limit_notes(mdp))
        if self.shown.draws and (plain := self.deterministic_value) is not None:
            remark = f"the best deterministic policy found; {figure(self.value - plain, 3)} worse"
            rivals.facts.append(Fact("Deterministic", figure(sign * plain), remark))
        elif self.shown.draws:
            remark = "each deterministic policy tried breaks a limit"
            rivals.facts.append(Fact("Deterministic", "none found", remark))
        rivals.facts.append(Fact("With no limit", figure(sign * self.unlimited_value)))
        rivals.facts += outcome_facts(mdp, self.evaluation)
        if (ends := self.grade.ending_chance) is not None and ends < 1:
            remark = "of episodes stay in a loop for ever"
            rivals.facts.append(Fact("Never ending", percent(1 - ends), remark))
        if any(self.prices.values()):
            rivals.notes.append(
                "The Q-values charge each limited measure at its price, and a policy that is "
                "greedy in them may break a limit. Follow the policy as it is given."
            )
        solved = self._solved("Best {} within limits", "This is the constrained optimum")
        checks = limits_section(self.limits)
        sections = [solved, checks, rivals, self.shown.section()]
        size = size_of(self.table, self.objective)
        return Report(self.title, size, sections, self.detail_sections)

    def write_csv(self, path: StrPath) -> None:
        write_table(path, self.table, self.probabilities if self.shown.draws else None)

    def to_archive(self) -> Archive:
        kind, header, arrays = super().to_archive()
        arrays["probabilities"] = self.probabilities
        return Archive(kind, header | self._findings, arrays)

    @property
    def _followed(self) -> Choices:
        return self.probabilities

    @cached_property
    def shown(self) -> ShownTable:
        return ShownTable(self.table, self.probabilities)

    @property
    def _findings(self) -> dict[str, Any]:
        return {
            "limits": [each._asdict() for each in self.limits],
            "deterministic_value": self.deterministic_value,
            "unlimited_value": self.unlimited_value,
            "shortfall": self.shortfall,
        }


@closing_envs()
@documented(SolveSettings)
def solve(problem: object, **settings: Unpack[SolveSettings]) -> Solution:
    """Q*, V* and an optimal policy. With `epsilon`, the best epsilon-greedy policy instead.

    With `subject_to`, it is the best policy within those limits, which may act at random.
    For a turn-taking game it gives the minimax values.
    """
    options, others = split_options(settings)
    asked = defaults(SolveSettings) | checked(SolveSettings, others)
    outputs = Outputs(Solution.suffixes, asked.pop("out", None), asked.pop("plot", None), [problem])
    if (limits := limits_in(asked.pop("subject_to", None))) and "epsilon" in asked:
        raise TabqError("epsilon does not go with subject_to. Leave one of them out.")
    opened = open_problem_or_game(problem, **options)
    asked = {"gamma": opened.discount(asked.pop("gamma", None))} | asked
    if opened.is_game:
        require_measures(limits, (), opened.name)
        for path in outputs.files:
            check_writable(path, MinimaxSolution.suffixes)
        outputs.write(minimax := solve_game(opened, asked | options))
        return cast(Solution, minimax)
    mdp, began = require_model(opened, problem), work_clock()
    if limits:
        solution: Solution = _solve_within(mdp, limits, asked | options)
    else:
        best = soft_optimum(mdp, **asked) if "epsilon" in asked else optimum(mdp, **asked)
        solution = Solution(mdp, best, asked | options, work_clock() - began)
    if solution.bound > asked["tolerance"]:
        warnings.warn(solution.warnings[0], RuntimeWarning, stacklevel=2)
    outputs.write(solution)
    return solution


def _solve_within(mdp: MDP, limits: list[Limit], settings: dict[str, Any]) -> LimitedSolution:
    from tabq.exact.constrained import constrained_optimum  # SciPy is slow to import

    began, gamma = work_clock(), settings["gamma"]
    found = constrained_optimum(mdp, gamma, limits, settings["tolerance"])
    best, chances, prices = found[:3]
    totals = objective_of(mdp, gamma).measures(mdp, chances)
    checks = [
        LimitCheck(str(limit), limit.measure, total, limit.on(mdp).is_kept(total), price)
        for limit, price in zip(limits, prices.tolist(), strict=True)
        for total in [totals[limit.measure]]
    ]
    settings = settings | {"subject_to": [*map(str, limits)]}
    return LimitedSolution(mdp, best, settings, work_clock() - began, chances, checks, *found[3:])


def unpack_solution(archive: Archive) -> Solution:
    _, header, arrays = archive
    mdp = unpack_mdp(header["mdp"], arrays)
    q = arrays["q"].astype(float).reshape(mdp.allowed.shape)
    values = arrays["values"].astype(float).reshape(mdp.n_states)
    policy = checked_policy(mdp, mdp.allowed, arrays["policy"].reshape(mdp.n_states))
    best = Optimum(q, values, policy, mean_over(mdp.start, values), float(header["bound"]))
    settings = dict(header["settings"])
    settings |= {name: float(settings[name]) for name in ("gamma", "tolerance")}
    solution = (mdp, best, settings, float(header["seconds"]))
    if "limits" not in header:
        return Solution(*solution)
    chances = checked_policy(mdp, mdp.allowed, arrays["probabilities"].reshape(q.shape))
    limits = [LimitCheck(**each) for each in header["limits"]]
    rivals = header["deterministic_value"], header["unlimited_value"], float(header["shortfall"])
    return LimitedSolution(*solution, chances, limits, *rivals)
