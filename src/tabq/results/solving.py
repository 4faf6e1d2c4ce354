"""`tabq.solve`: the exact answer."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack, cast

import numpy as np

from tabq.arrays import Floats
from tabq.compiling import work_clock
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.q_table import QTable
from tabq.exact.evaluation import checked_policy, mean_over
from tabq.exact.grading import Grade, grade_of_optimum
from tabq.exact.optimum import Optimum
from tabq.exact.solving import optimum, soft_optimum
from tabq.problems.gym_ids import closing_envs
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.problems.sources import open_problem_or_game, require_model, split_options
from tabq.reports.grades import (
    baseline_facts,
    episode_facts,
    meaning_of_value,
    size_of,
    time_limit_caveat,
)
from tabq.reports.policy_tables import policy_section
from tabq.reports.report import Fact, Report, Section, duration, figure, own_terms
from tabq.results.archive import Archive, plain
from tabq.results.outputs import Outputs
from tabq.results.result import Drawing, PolicyResult
from tabq.results.sides import solve_game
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

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.bound > self.settings["tolerance"]:
            found.append(
                f"Floating point could prove an error of at most {self.bound:.2g}, not the "
                f"{self.settings['tolerance']:g} asked for. Smaller rewards or a lower gamma help."
            )
        if len(doomed := np.flatnonzero(self.values == -np.inf)):
            found.append(
                f"{len(doomed):,} states, such as {self.states[doomed[0]]!r}, are worth minus "
                "infinity: whatever is done there, the losses may go on for ever."
            )
        return found

    def summary(self) -> dict[str, Any]:
        more = {"bound": self.bound, "seconds": self.seconds, "warnings": self.warnings}
        return self.summarised(Evaluation(self.grade), **more)

    @property
    def title(self) -> str:
        epsilon = self.settings.get("epsilon")
        aim = f"The best policy at epsilon {epsilon:g} for" if epsilon else "The exact solution of"
        return f"{aim} {self.problem.name}"

    def report(self) -> Report:
        mdp, (sign, noun) = self.problem, own_terms(self.problem)
        meaning = meaning_of_value(mdp, self.objective)
        solved = Section(
            f"Solved in {duration(self.seconds)}, with a proven error under {self.bound:.2g}.",
            self.bound <= self.settings["tolerance"],
            [Fact(f"Optimal {noun}", figure(sign * self.value, 9), meaning)],
            warnings=self.warnings,
            notes=list(mdp.notes),
        )
        if self.settings.get("epsilon"):  # a policy that never explores is no rival to this one
            rivals = Section(facts=episode_facts(mdp, self.grade))
        else:
            caveat = time_limit_caveat(mdp, self.grade)
            verdict = caveat and f"The policy is optimal with no time limit. {caveat}"
            rivals = Section(verdict, facts=baseline_facts(mdp, self.grade))
        sections = [solved, rivals, policy_section(self.table)]
        return Report(self.title, size_of(self.table, self.objective), sections)

    def draw(self) -> Drawing:
        from tabq.reports.figures.panels import table_figure

        return table_figure(self.title, self.table)[0]

    def to_archive(self) -> Archive:
        model, arrays = pack_mdp(self.problem)
        header = {"mdp": model, "settings": plain(self.settings), "seconds": self.seconds}
        answer = {"q": self.q, "values": self.values, "policy": self.policy}
        return Archive("solve", header | {"bound": self.bound}, arrays | answer)


@closing_envs()
@documented(SolveSettings)
def solve(problem: Any, **settings: Unpack[SolveSettings]) -> Solution:
    """Q*, V* and an optimal policy. With `epsilon`, the best epsilon-greedy policy instead.

    For a turn-taking game it gives the minimax values.
    """
    options, others = split_options(settings)
    asked = defaults(SolveSettings) | checked(SolveSettings, others)
    outputs = Outputs(Solution.suffixes, asked.pop("out", None), asked.pop("plot", None), [problem])
    opened = open_problem_or_game(problem, **options)
    asked = {"gamma": opened.discount(asked.pop("gamma", None))} | asked
    if opened.is_game:
        outputs.write(minimax := solve_game(opened, asked | options))
        return cast(Solution, minimax)
    mdp, began = require_model(opened, problem), work_clock()
    best = soft_optimum(mdp, **asked) if "epsilon" in asked else optimum(mdp, **asked)
    solution = Solution(mdp, best, asked | options, work_clock() - began)
    if best.bound > asked["tolerance"]:
        warnings.warn(solution.warnings[0], RuntimeWarning, stacklevel=2)
    outputs.write(solution)
    return solution


def unpack_solution(archive: Archive) -> Solution:
    _, header, arrays = archive
    mdp = unpack_mdp(header["mdp"], arrays)
    q = arrays["q"].astype(float).reshape(mdp.allowed.shape)
    values = arrays["values"].astype(float).reshape(mdp.n_states)
    policy: Any = checked_policy(mdp, mdp.allowed, arrays["policy"].reshape(mdp.n_states))
    best = Optimum(q, values, policy, mean_over(mdp.start, values), float(header["bound"]))
    settings = dict(header["settings"])
    settings |= {name: float(settings[name]) for name in ("gamma", "tolerance")}
    return Solution(mdp, best, settings, float(header["seconds"]))
