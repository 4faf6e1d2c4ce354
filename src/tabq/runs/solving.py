"""`tabq.solve`: the exact answer."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Unpack, cast

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import work_clock
from tabq.exact.baselines import best_fixed, random_value
from tabq.exact.evaluation import checked_policy, epsilon_greedy, mean_over
from tabq.exact.grading import Grade
from tabq.exact.optimum import Optimum
from tabq.exact.solving import optimum, soft_optimum
from tabq.problems.gym_ids import closing_envs
from tabq.problems.mdp import MDP
from tabq.problems.packing import pack_mdp, unpack_mdp
from tabq.problems.sources import open_model, open_problem_or_game, split_options
from tabq.runs.archive import Archive, plain
from tabq.runs.games.sides import solve_game
from tabq.runs.outputs import Outputs
from tabq.runs.result import TableResult, summarise
from tabq.settings.commands import SolveSettings
from tabq.settings.declaration import checked, defaults, documented


@dataclass(eq=False, repr=False)
class Solution(TableResult):
    """`q`, `values` and what `policy` earns are all within `bound` of optimal."""

    kind: ClassVar = "solve"

    problem: MDP
    best: Optimum
    settings: dict[str, Any]
    seconds: float
    visits = None

    @property
    def allowed(self) -> Bools:
        return self.problem.allowed

    @property
    def q(self) -> Floats:
        return self.best.q

    @property
    def policy(self) -> Ints:
        return self.best.policy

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
        mdp, objective, epsilon = self.problem, self.objective, self.settings.get("epsilon")
        policy = epsilon_greedy(mdp, self.policy, epsilon) if epsilon else self.policy
        episode_return = objective.episode_return(mdp, policy, self.value)
        figures = best_fixed(mdp, objective) | objective.long_run(mdp, policy)
        figures["random_value"] = random_value(mdp, objective)
        figures["best_episode_return"] = objective.best_episode_return(mdp)
        gap = 0.0 if abs(self.value) > self.best.error_at(mdp.start) else None
        return Grade(self.value, True, episode_return, self.value, 0.0, 0.0, gap, **figures)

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
        return summarise(self.problem, self.grade, **more, settings=self.settings)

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
        return cast(Solution, solve_game(opened, asked | options, outputs))
    mdp, began = open_model(opened), work_clock()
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
