"""A sweep's work: one scenario's answer, and how the first scenario's policy fares there."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from tabq.comparison.batches import Worker
from tabq.comparison.curves import Curves
from tabq.comparison.plan import Combination
from tabq.errors import TabqError
from tabq.evaluation.evaluation import evaluation_of
from tabq.evaluation.forms import policy_of
from tabq.evaluation.intervals import Interval
from tabq.evaluation.policy import SILENT, Follower, Policy
from tabq.evaluation.policy_map import action_text, state_text
from tabq.exact.evaluation import states_reached
from tabq.problems.mdp import MDP
from tabq.problems.problem import rollout
from tabq.reports.report import counted, percent
from tabq.results.solving import Solution, solve

# `loss` is what the first scenario's policy gives up here, and `changed` is the share of this
# one's steps in which that policy's action would no longer do.
FIGURES = ("value", "low", "high", "first_value", "loss", "loss_low", "loss_high", "changed")
SCENARIO = np.dtype([*((name, float) for name in FIGURES), ("exact", bool), ("details", object)])
EXAMPLES, SAMPLED_STEPS = 3, 2000

# The share of steps that change, the commonest changes, and where the first policy has no answer.
Changes = tuple[float, list[str], str]


class ScenarioWorker(Worker):
    """Each works out the first policy for itself, so that no scenario waits for another."""

    _first: Any = None

    def row(self, combination: Combination, seed: int, curves: Curves) -> tuple[object, ...]:
        answer = self._answer(combination, seed)
        if combination is self.combinations[0]:
            self._first = answer
        elif self._first is None:
            self._first = self._answer(self.combinations[0], seed)
        problem, gamma = getattr(answer, "live", answer.problem), combination.settings["gamma"]
        own = policy_of(problem, answer)
        evaluated = partial(evaluation_of, own, gamma, is_graded=False, seed=seed)
        try:
            found = evaluated(baseline=(first := policy_of(problem, self._first)))
            changed, changes, unknown = (
                _changes(answer, first) if problem.has_model else _sampled_changes(own, first, seed)
            )
            words = f"the first policy has no answer in {unknown}, and takes the first action."
            warnings = [words] if unknown else []
        except TabqError:  # the states have another form here, or the actions are others
            found, changed, changes = evaluated(), np.nan, []
            warnings = ["the first policy does not fit the problem."]
        grade = found.grade
        loss = found.baseline.gain if found.baseline else Interval(np.nan, np.nan, np.nan)
        ends = (np.nan if end is None else end for end in (grade.low, grade.high))
        measures = {name: each.value for name, each in found.measures.items()}
        details = {"measures": measures, "changes": changes, "warnings": warnings}
        return grade.value, *ends, grade.value - loss.value, *loss, changed, grade.exact, details

    def _answer(self, combination: Combination, seed: int) -> Any:
        problem = combination.reopened(seed) or self.problems[combination.problem]
        if isinstance(problem, MDP):
            return solve(problem, gamma=combination.settings["gamma"])
        return self.trained(combination, seed)


def _changes(solution: Solution, first: Policy) -> Changes:
    """An action that ties with the best is no change."""
    mdp, (was, silent, _) = solution.problem, first.tabulated()
    is_kept = solution.best.optimal_actions(mdp)[np.arange(mdp.n_states), was] | (was < 0)
    shares = np.where(is_kept, 0, solution.table.step_shares()[0])
    busiest = [row for row in np.argsort(-shares, kind="stable")[:EXAMPLES] if shares[row]]
    changes = [
        _change(state_text(mdp.states, row), mdp.actions, was[row], solution.policy[row])
        for row in busiest
    ]
    count = int((silent & states_reached(mdp, was)).sum())
    return float(shares.sum()), changes, f"{counted(count, 'state')} that it meets" * bool(count)


def _sampled_changes(own: Policy, first: Policy, seed: int) -> Changes:
    problem, changes = own.problem, Counter[str]()
    now, was = Follower(own, seed), Follower(first, seed)

    def choose(state: Any, mask: Any) -> int:
        if (action := now(state, mask)) != (before := was(state, mask)):
            changes[_change(f"{state!s:.60}", problem.actions, before, action)] += 1
        return action

    while (steps := sum(now.steps)) < SAMPLED_STEPS:
        list(rollout(problem.world(), choose, seed + steps, SAMPLED_STEPS))
    unknown = f"{percent(was.steps[SILENT] / steps)} of the steps" * bool(was.steps[SILENT])
    return changes.total() / steps, [text for text, _ in changes.most_common(EXAMPLES)], unknown


def _change(state: str, actions: Any, was: int, now: int) -> str:
    return f"{state}: {action_text(actions, now)}, not {actions[was]}"
