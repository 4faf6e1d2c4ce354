"""`tabq.tune`: the best parameters of a rule of the user's own."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from tabq.errors import TabqError, naming, suggestion
from tabq.evaluation.evaluation import evaluation_of, many_or_one
from tabq.evaluation.forms import policy_of
from tabq.evaluation.tuning.contests import Contest, ExactContest, Race
from tabq.evaluation.tuning.parameters import Candidate, Parameter, parameters_in, spelled
from tabq.problems.gym_ids import closing_envs, with_seeded_map
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.files import function_or_value
from tabq.problems.sources import open_problem, split_options
from tabq.reports.report import counted
from tabq.results.modules.embedding import Source
from tabq.results.modules.writing import of_policy
from tabq.results.outputs import Outputs, is_module
from tabq.results.tuned import Tried, Tuned
from tabq.settings.commands import TuneSettings
from tabq.settings.declaration import checked, declared, defaults, documented

NEAR_THE_END = 0.01  # of a real interval


@closing_envs()
@documented(TuneSettings)
def tune(problem: object, rule: object, /, **given: object) -> Tuned:
    """The best parameters of `rule(state, level, ...)`, which may be FILE.py:NAME.

    Give each parameter by its name: a range of whole numbers, a list of choices, a tuple
    (low, high) for a real interval, or one fixed value. With a model, each candidate is valued
    exactly. Without one, they are compared on common random numbers, and the winner is then
    valued on evaluation episodes of its own.
    """
    function = function_or_value(rule)
    parameters = _parameters(function, given)
    options, asked = split_options(given)
    asked = defaults(TuneSettings) | checked(TuneSettings, asked)
    out, plot, rival = (asked.pop(name, None) for name in ("out", "plot", "baseline"))
    outputs = Outputs(Tuned.suffixes, out, plot, [problem, rule, rival], csv_kind=Tuned.csv_kind)
    options = with_seeded_map(problem, options, seed := asked["seed"])
    opened = open_problem(problem, **options)
    settings = asked | {"gamma": (gamma := opened.discount(asked.get("gamma")))} | options
    baseline = None if rival is None else policy_of(opened, rival)
    if not opened.has_model and any(map(is_module, outputs.files)):
        first = {name: each.at(each.bounds[0]) for name, each in parameters.items()}
        of_policy(policy_of(opened, partial(function, **first)))  # any refusal precedes the race
        Source("choices", [each.choices for each in parameters.values()])

    contest, winner, notes = _held(opened, function, parameters, settings)
    policy = replace(contest.policy(winner), name=getattr(function, "__name__", "your function"))
    with naming(f"In valuing the winner, {spelled(contest.arguments(winner))}"):
        is_graded = opened.has_model  # with none, random play would only cost time
        found = evaluation_of(policy, gamma, baseline=baseline, is_graded=is_graded, seed=seed)
    gaps = contest.shortfalls(winner)
    ranked = sorted(gaps.items(), key=lambda it: (it[0] != winner, -it[1].episodes, it[1].size))
    tried = [
        Tried(contest.arguments(it), found.grade.value - gap.size, gap.episodes, gap.is_close, "")
        for it, gap in ranked
    ]
    tried += [
        Tried(contest.arguments(it), None, 0, False, why) for it, why in contest.faults.items()
    ]
    if not contest.is_exhaustive:
        notes.append("The candidates came from a search, which can miss a narrow peak.")
    tuned = Tuned(opened, function, policy.name, tried, found, settings, notes)
    equals = [each for each, gap in ranked if not gap.size or each == winner]
    tuned.warnings += [*_on_faults(tried), *_on_ends(parameters, equals), *found.warnings]
    outputs.write(tuned)
    return tuned


def _held(
    problem: Problem, rule: Any, parameters: dict[str, Parameter], settings: dict[str, Any]
) -> tuple[Contest, Candidate, list[str]]:
    """The contest, its winner, and notes on how it went."""
    gamma, seed, steps = settings["gamma"], settings["seed"], settings.get("steps")
    if isinstance(problem, MDP):
        contest = ExactContest(gamma, problem, rule, parameters)
        return contest, contest.run(seed), []

    def raced(copies: Copies | None, slowed: str) -> tuple[Contest, Candidate, list[str]]:
        race = Race(gamma, seed, steps, copies, problem, rule, parameters)
        note = f"The race took one step at a time, and so fewer of them, because {slowed}."
        return race, race.run(seed), [note] if slowed else []

    return many_or_one(problem, raced)


def _parameters(rule: Callable[..., object], given: dict[str, Any]) -> dict[str, Parameter]:
    """Takes them out of `given`, which is left with the settings."""
    if not callable(rule):
        raise TabqError(f"A rule is a function, or FILE.py:NAME, not {rule!r:.80}.")
    own = dict([*inspect.signature(rule).parameters.items()][1:])
    takes_any = any(it.kind is it.VAR_KEYWORD for it in own.values())
    own = {n: it for n, it in own.items() if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)}
    own.pop("steps_left", None)
    values, settings = parameters_in(given.pop("param", None) or ()), declared(TuneSettings)
    for name in [name for name in given if name not in values]:
        if name in own and name in settings and own[name].default is not own[name].empty:
            raise TabqError(
                f"{name} is a parameter of the rule, and a setting of tabq too. Give the rule's as "
                f"param={{{name!r}: ...}}, or with --param."
            )
        if name in own or name not in settings:
            values[name] = given.pop(name)
    for name in () if takes_any else [name for name in values if name not in own]:
        hint = suggestion(name, [*own, *settings])
        raise TabqError(
            f"After the state the rule takes {', '.join(own) or 'nothing'}, not {name}.{hint}"
        )
    missing = [name for name, it in own.items() if it.default is it.empty and name not in values]
    if missing or not values:
        name = [*missing, *own, "level"][0]
        raise TabqError(
            f"Give the values to try for {', '.join(missing) or 'a parameter of the rule'}, as in "
            f"{name}=range(10, 19), or --param {name}=10..18."
        )
    return {name: Parameter.of(name, each) for name, each in values.items()}


def _on_faults(tried: list[Tried]) -> list[str]:
    failed = [each for each in tried if each.error]
    return [
        f"Of {counted(len(tried), 'candidate')}, {len(failed):,} failed and took no part. With "
        f"{spelled(first.arguments)}: {first.error}"
        for first in failed[:1]
    ]


def _on_ends(parameters: dict[str, Parameter], equals: list[Candidate]) -> list[str]:
    """Where the winner and all its `equals` are at an end of a range."""
    found = []
    for place, (name, (choices, (low, high))) in enumerate(parameters.items()):
        margin = NEAR_THE_END * (high - low) * (choices is None)
        is_range = choices is None or (isinstance(choices, range) and len(choices) > 2)
        if is_range and not any(low + margin < each[place] < high - margin for each in equals):
            found.append(f"The best {name} is at an end of its range. A wider one may do better.")
    return found
