"""The parts of a report that say what a policy does, and how good it is."""

from typing import Any

import numpy as np

from tabq.exact.grading import NEAR_OPTIMAL, Grade
from tabq.runs.estimating import Estimate
from tabq.runs.result import TableResult
from tabq.views.estimates import estimate_facts, estimate_notes, standing_without_model
from tabq.views.report import Fact, Report, counted, figure, own_terms, percent


def size_of(result: TableResult) -> str:
    """And the objective."""
    states = result.problem.base.states
    actions = counted(len(result.actions), "action")
    return f"{counted(len(states), 'state')}, {actions}, {result.objective.title}"


def meaning_of_value(result: TableResult) -> str:
    return result.objective.meaning.format(own_terms(result.problem, "reward")[1])


def add_grade(report: Report, result: Any) -> None:
    problem, grade = result.problem, result.grade
    sign, noun = own_terms(problem)
    report.notes += problem.notes
    if not grade.exact:
        _add_estimate(report, problem, grade, result.estimate)
        return
    remark = {-np.inf: "it may lose for ever", np.inf: "it may gain for ever"}.get(
        grade.value, f"exact: {meaning_of_value(result)}"
    )
    report.facts.append(Fact(f"Policy {noun}", figure(sign * grade.value), remark))
    if grade.optimal_value is not None and (grade.q_error is not None or result.kind == "rule"):
        report.facts += [
            Fact(f"Optimal {noun}", figure(sign * grade.optimal_value)),
            Fact("Regret", figure(grade.regret, 3), _gap_remark(grade)),
        ]
    add_baselines(report, problem, grade)
    if grade.q_error is not None and grade.optimal_share is not None:
        soft = grade.epsilon_greedy_value is not None
        against = "the best epsilon-greedy policy's Q" if soft else "Q*"
        against += ", apart from a shift of the state's row" * problem.average
        report.facts += [
            Fact("Largest Q error", figure(grade.q_error, 3), f"against {against}"),
            Fact(
                "Optimal actions", percent(grade.optimal_share), "of reachable states; ties count"
            ),
        ]
    if grade.epsilon_greedy_value is not None and grade.best_epsilon_greedy_value is not None:
        best = (
            f"the best epsilon-greedy policy's is {figure(sign * grade.best_epsilon_greedy_value)}"
        )
        report.facts.append(
            Fact("While exploring", figure(sign * grade.epsilon_greedy_value), best)
        )


def episode_facts(problem: Any, grade: Grade) -> list[Fact]:
    """What the policy earns with no discount, unless that is the very thing aimed for."""
    if problem.average or (problem.horizon and grade.episode_return == grade.value):
        return []
    (sign, noun), facts = own_terms(problem, "return"), []
    if np.isfinite(grade.episode_return):
        within = f", within {counted(problem.time_limit, 'step')}" if problem.time_limit else ""
        total = figure(sign * grade.episode_return)
        facts.append(Fact(f"Episode {noun}", total, f"undiscounted{within}"))
    if grade.best_episode_return is not None:
        best = figure(sign * grade.best_episode_return)
        remark = "of any policy in that time"
        if grade.limit_binds and not problem.horizon:
            remark += f", which --horizon {problem.time_limit} aims for"
        facts.append(Fact(f"Best episode {noun}", best, remark))
    if grade.reward_per_step is not None and np.isfinite(grade.reward_per_step):
        label = f"{own_terms(problem, 'reward')[1].title()} a step"
        remark = "in the long run, which --average aims for"
        facts.append(Fact(label, figure(sign * grade.reward_per_step), remark))
    endless = Fact(f"Episode {noun}", "none", "with no time limit, episodes run too long to add up")
    return facts or [endless]


def add_baselines(report: Report, problem: Any, grade: Grade) -> None:
    """What the value is to be held against, and what an episode earns."""
    sign = own_terms(problem)[0]
    if grade.random_value is not None:
        report.facts.append(Fact("Random play", figure(sign * grade.random_value)))
    if grade.best_fixed_value is not None:
        remark = f"{grade.best_fixed_action}, wherever it is allowed"
        report.facts.append(
            Fact("Best single action", figure(sign * grade.best_fixed_value), remark)
        )
    report.facts += episode_facts(problem, grade)


def standing_of(result: Any) -> tuple[str, bool | None]:
    """The headline, and whether it is good news."""
    if not result.grade.exact:
        return standing_without_model(result.estimate)
    return distance_from_optimal(result.problem, result.grade), result.grade.near_optimal


def distance_from_optimal(problem: Any, grade: Grade) -> str:
    """The headline."""
    if grade.unresolved:
        words = "The solver cannot tell how good the policy is: the difference is lost in rounding."
    elif grade.near_optimal:
        words = f"The policy is {'optimal' if grade.regret == 0 else 'within 0.1% of optimal'}"
        if caveat := time_limit_caveat(problem, grade):
            words += " with no time limit"
        if wrong := 1 - (1 if grade.optimal_share is None else grade.optimal_share):
            words += f"{',' if caveat else ''} from the start, but its action is not the best in "
            words += f"{percent(wrong)} of the reachable states"
        words = f"{words}. {caveat}".strip()
    elif grade.regret is not None and np.isfinite(grade.regret):
        amount = figure(grade.regret, 3) if grade.gap is None else percent(grade.gap)
        words = f"The policy falls {amount} short of optimal"
        is_aimless = grade.random_value is not None and grade.value <= grade.random_value
        words += ", and does no better than random play." if is_aimless else "."
        if grade.gap is not None and grade.gap <= NEAR_OPTIMAL:
            words += (
                " That does not count as near-optimal, since it is "
                f"{percent(grade.relative_regret or 0)} of the {figure(grade.yardstick, 3)} that "
                "good choices gain."
            )
    else:
        sign, noun = own_terms(problem)
        words = f"The policy's {noun} is {figure(sign * grade.value)}."
    if grade.ending_chance == 0:
        words += " It never ends an episode, though one could end."
    elif grade.ending_chance is not None and grade.ending_chance < 1 and not grade.near_optimal:
        words += f" It never ends {percent(1 - grade.ending_chance)} of its episodes."
    return words


def time_limit_caveat(problem: Any, grade: Grade) -> str:
    """What must be said beside the word "optimal", where the time limit changes what is best."""
    if problem.horizon or not problem.time_limit:
        return ""
    limit = counted(problem.time_limit, "step")
    if grade.best_episode_return is None:
        return f"The best within the limit of {limit} would take too long to work out."
    if not grade.limit_binds:
        return ""
    sign, verb = (-1, "costs") if problem.costs else (1, "earns")
    own, best = (figure(sign * x, 4) for x in (grade.episode_return, grade.best_episode_return))
    return (
        f"Within the limit of {limit} it {verb} {own}, where {best} is possible: "
        f"--horizon {problem.time_limit} aims for that."
    )


def _gap_remark(grade: Grade) -> str:
    if grade.unresolved:
        return "too fine for the solver to resolve"
    return f"a gap of {percent(grade.gap)}" if grade.gap and np.isfinite(grade.gap) else ""


def _add_estimate(report: Report, problem: Any, grade: Grade, estimate: Estimate | None) -> None:
    report.notes.append(f"{problem.handling}, because {problem.reason}.")
    if estimate is None:
        return
    report.facts += [*estimate_facts(problem, estimate), *episode_facts(problem, grade)]
    report.notes += estimate_notes(estimate)
