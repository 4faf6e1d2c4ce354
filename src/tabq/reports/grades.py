"""The sections that say how good a policy is."""

import numpy as np

from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.q_table import QTable
from tabq.exact.grading import NEAR_OPTIMAL, Grade
from tabq.exact.objectives import Objective
from tabq.problems.problem import Problem
from tabq.reports.estimates import beside_yardstick, estimate_section, span
from tabq.reports.report import Fact, Section, counted, figure, own_terms, per_step, percent


def size_of(table: QTable, objective: Objective) -> str:
    states, actions = len(table.problem.base.states), len(table.actions)
    return f"{counted(states, 'state')}, {counted(actions, 'action')}, {objective.title}"


def meaning_of_value(problem: Problem, objective: Objective) -> str:
    return objective.meaning.format(own_terms(problem, "reward")[1])


def grade_section(problem: Problem, objective: Objective, evaluation: Evaluation) -> Section:
    grade, (sign, noun) = evaluation.grade, own_terms(problem)
    if not grade.exact:
        section = estimate_section(problem, evaluation)
        section.facts += episode_facts(problem, grade) if evaluation.episodes else []
        section.facts += outcome_facts(problem, evaluation)
        return section
    remark = {-np.inf: "it may lose for ever", np.inf: "it may gain for ever"}.get(
        grade.value, f"exact: {meaning_of_value(problem, objective)}"
    )
    facts = [
        Fact(f"Policy {noun}", figure(sign * grade.value), remark),
        Fact(f"Optimal {noun}", figure(sign * (grade.optimal_value or 0))),
        Fact("Regret", figure(grade.regret, 3), _gap_remark(grade)),
        *baseline_facts(problem, grade),
        *outcome_facts(problem, evaluation),
        *_table_facts(problem, grade),
    ]
    verdict = distance_from_optimal(problem, grade)
    return Section(verdict, grade.near_optimal, facts, notes=list(problem.notes))


def outcome_facts(problem: Problem, evaluation: Evaluation) -> list[Fact]:
    """How an episode's total varies, and the measures."""
    (sign, noun), facts = own_terms(problem, "return"), []
    if centiles := sorted(sign * total for total in evaluation.centiles.values()):
        remark = f"the 5th, 50th and 95th of an episode's {noun}, by sampling"
        if problem.model and problem.base.noise is not None:
            remark += ", with the rewards' noise taken as normal"
        facts.append(Fact("Centiles", ", ".join(figure(each, 4) for each in centiles), remark))
    remark = f"a measure, added up as the {own_terms(problem, 'reward')[1]} is"
    for name, each in evaluation.measures.items():
        digits, doubt = (6, "exact") if evaluation.grade.exact else (4, span(each))
        facts.append(Fact(name, figure(each.value, digits), f"{doubt}: {remark}"))
    return facts


def _table_facts(problem: Problem, grade: Grade) -> list[Fact]:
    sign, facts = own_terms(problem)[0], []
    if grade.q_error is not None and grade.optimal_share is not None:
        soft = grade.epsilon_greedy_value is not None
        against = "the best epsilon-greedy policy's Q" if soft else "Q*"
        against += ", apart from a shift of the state's row" * problem.average
        share = percent(grade.optimal_share)
        facts += [
            Fact("Largest Q error", figure(grade.q_error, 3), f"against {against}"),
            Fact("Optimal actions", share, "of reachable states; ties count"),
        ]
    if grade.epsilon_greedy_value is not None and grade.best_epsilon_greedy_value is not None:
        best = figure(sign * grade.best_epsilon_greedy_value)
        remark = f"the best epsilon-greedy policy's is {best}"
        facts.append(Fact("While exploring", figure(sign * grade.epsilon_greedy_value), remark))
    return facts


def episode_facts(problem: Problem, grade: Grade) -> list[Fact]:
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
        label = f"{own_terms(problem, 'reward')[1].title()} {per_step(problem)}"
        remark = "in the long run, which --average aims for"
        facts.append(Fact(label, figure(sign * grade.reward_per_step), remark))
    endless = Fact(f"Episode {noun}", "none", "with no time limit, episodes run too long to add up")
    return facts or [endless]


def baseline_facts(problem: Problem, grade: Grade) -> list[Fact]:
    """What the value is to be held against, and what an episode earns."""
    sign, facts = own_terms(problem)[0], []
    if grade.random_value is not None:
        facts.append(Fact("Random play", figure(sign * grade.random_value)))
    if grade.best_fixed_value is not None:
        remark = f"{grade.best_fixed_action}, wherever it is allowed"
        facts.append(Fact("Best single action", figure(sign * grade.best_fixed_value), remark))
    return facts + episode_facts(problem, grade)


def distance_from_optimal(problem: Problem, grade: Grade) -> str:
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
            why = beside_yardstick(grade.relative_regret or 0, grade)
            words += f" That does not count as near-optimal, since {why}."
    else:
        sign, noun = own_terms(problem)
        words = f"The policy's {noun} is {figure(sign * grade.value)}."
    if grade.ending_chance == 0:
        words += " It never ends an episode, though one could end."
    elif grade.ending_chance is not None and grade.ending_chance < 1 and not grade.near_optimal:
        words += f" It never ends {percent(1 - grade.ending_chance)} of its episodes."
    return words


def time_limit_caveat(problem: Problem, grade: Grade) -> str:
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
