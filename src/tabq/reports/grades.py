"""The sections that say how good a policy is."""

import numpy as np

from tabq.evaluation.baselines import fixed_name
from tabq.evaluation.evaluation import Evaluation
from tabq.evaluation.q_table import QTable
from tabq.exact.grading import NEAR_OPTIMAL, Grade
from tabq.exact.objectives import Objective
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.spaces import States
from tabq.reports.estimates import (
    beside_yardstick,
    estimate_details,
    estimate_section,
    gap_words,
    notes_on,
    single_action_fact,
    span,
    surprises_in,
)
from tabq.reports.report import Fact, Section, counted, figure, own_terms, per_step, percent


def size_of(table: QTable, objective: Objective) -> str:
    states = table.problem.base.states
    noun = "bin" if isinstance(states, States) and states.intervals else "state"
    return (
        f"{counted(len(states), noun)}, {counted(len(table.actions), 'action')}, {objective.title}"
    )


def meaning_of_value(problem: Problem, objective: Objective) -> str:
    return objective.meaning.format(own_terms(problem, "reward")[1])


def grade_section(problem: Problem, objective: Objective, evaluation: Evaluation) -> Section:
    grade = evaluation.grade
    if grade.exact:
        facts = exact_facts(problem, objective, grade)
        facts += [] if grade.near_optimal else _baseline_facts(problem, grade)  # for scale
        verdict = distance_from_optimal(problem, grade)
        section = Section(verdict, grade.near_optimal, facts, notes=surprises_in(problem))
    else:
        section = estimate_section(problem, evaluation)
    section.facts += outcome_facts(problem, evaluation)
    return section


def grade_details(problem: Problem, evaluation: Evaluation) -> Section:
    """Further figures, and where the grade comes from."""
    grade, (sign, noun) = evaluation.grade, own_terms(problem, "return")
    facts = _baseline_facts(problem, grade) if grade.exact else []
    if grade.best_episode_return is not None and not problem.horizon:
        best = figure(sign * grade.best_episode_return)
        facts.append(Fact(f"Best episode {noun}", best, "of any policy, within the time limit"))
    if grade.reward_per_step is not None and not problem.average:
        label = f"{own_terms(problem, 'reward')[1].title()} {per_step(problem)}"
        remark = "in the long run, which --average aims for"
        facts.append(Fact(label, figure(sign * grade.reward_per_step), remark))
    if centiles := sorted(sign * total for total in evaluation.centiles.values()):
        remark = f"the 5th, 50th and 95th of an episode's {noun}, by sampling"
        if isinstance(problem, MDP) and problem.base.noise is not None:
            remark += ", with the rewards' noise taken as normal"
        facts.append(Fact("Centiles", ", ".join(figure(each, 4) for each in centiles), remark))
    return Section(facts=facts, notes=notes_on(problem) + estimate_details(evaluation))


def exact_facts(
    problem: Problem, objective: Objective, grade: Grade, best: str = "Optimal {}"
) -> list[Fact]:
    sign, noun = own_terms(problem)
    remark = {-np.inf: "it may lose for ever", np.inf: "it may gain for ever"}.get(
        grade.value, f"exact: {meaning_of_value(problem, objective)}"
    )
    facts = [Fact(f"Policy {noun}", figure(sign * grade.value), remark)]
    if grade.optimal_value is not None:
        facts.append(Fact(best.format(noun), figure(sign * grade.optimal_value)))
    if grade.regret and not grade.unresolved:
        facts.append(Fact("Regret", figure(grade.regret, 3), gap_words(grade.gap)))
    if grade.epsilon_greedy_value is not None and grade.best_epsilon_greedy_value is not None:
        remark = "the best epsilon-greedy policy's is "
        remark += figure(sign * grade.best_epsilon_greedy_value)
        facts.append(Fact("While exploring", figure(sign * grade.epsilon_greedy_value), remark))
    return facts


def outcome_facts(problem: Problem, evaluation: Evaluation) -> list[Fact]:
    """What an episode earns with no discount, unless that is the value itself; and the measures."""
    grade, (sign, noun), facts = evaluation.grade, own_terms(problem, "return"), []
    total = figure(sign * grade.episode_return, digits := 6 if grade.exact else 4)
    is_new = total != figure(sign * grade.value, digits) and not problem.average
    if is_new and np.isfinite(grade.episode_return):
        within = f", within {counted(problem.time_limit, 'step')}" if problem.time_limit else ""
        facts.append(Fact(f"Episode {noun}", total, f"undiscounted{within}"))
    remark = f"a measure, added up as the {own_terms(problem, 'reward')[1]} is"
    for name, each in evaluation.measures.items():
        doubt = "exact" if grade.exact else span(each)
        facts.append(Fact(name, figure(each.value, digits), f"{doubt}: {remark}"))
    return facts


def table_section(problem: Problem, grade: Grade) -> Section:
    """How near the whole table is to the exact one."""
    if grade.q_error is None or grade.optimal_share is None:
        return Section()
    against = "Q*" if grade.epsilon_greedy_value is None else "the best epsilon-greedy policy's Q"
    against += ", apart from a shift of the state's row" * problem.average
    error = Fact("Largest Q error", figure(grade.q_error, 3), f"against {against}")
    share = Fact("Optimal actions", percent(grade.optimal_share), "of reachable states; ties count")
    return Section(facts=[error, share])


def _baseline_facts(problem: Problem, grade: Grade) -> list[Fact]:
    sign, facts = own_terms(problem)[0], []
    if grade.random_value is not None:
        facts.append(Fact("Random play", figure(sign * grade.random_value)))
    if grade.best_fixed_value is not None and isinstance(mdp := problem, MDP):
        action, allowed = mdp.actions.index(grade.best_fixed_action), mdp.allowed[mdp.reachable]
        name = fixed_name(mdp.actions, action, (allowed[:, action] == allowed.any(axis=1)).all())
        facts.append(single_action_fact(name, figure(sign * grade.best_fixed_value)))
    return facts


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
        amount = percent(grade.gap or 0) if gap_words(grade.gap) else figure(grade.regret, 3)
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
