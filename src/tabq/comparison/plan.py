"""Which runs a comparison is made of."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tabq.errors import TabqError, tidy, whole_number
from tabq.learning.approximate.settings import is_approximate, taken_by
from tabq.learning.tabular.choices import applicable, own_settings
from tabq.learning.tabular.defaults import settle
from tabq.learning.tabular.live_task import live_task
from tabq.learning.tabular.loop import FOREVER
from tabq.learning.tabular.own_code import Own
from tabq.learning.task import Task
from tabq.loading.migrations import migrated_behaviour
from tabq.problems.copying import generators_pinned
from tabq.problems.gym_ids import draws_map, parse_env_args, with_seeded_map
from tabq.problems.identity import agree, is_unchanged, record_of
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.problem import Problem
from tabq.problems.sources import open_problem, open_problem_or_game
from tabq.results.archive import plain
from tabq.settings.commands import CompareSettings
from tabq.settings.declaration import declared, refuse_unknown, split
from tabq.settings.learning import HELPS
from tabq.settings.networks import FITTED_Q
from tabq.settings.problems import ProblemOptions
from tabq.training.choosing import why_no_table, why_sampled
from tabq.training.kinds import new_run, require_world
from tabq.training.rehearsal import record_of_own_code

MOST_COMBINATIONS, MOST_RUNS = 10_000, 10_000_000
MEASURED_STEPS = 1000  # of a walk, to see whether a simulator's measures have changed
BUDGETS = {"steps": "step_budget", "episodes": "episode_budget"}
# These change what a learner sees, or who learns. Every other option makes another problem.
_SAME_PROBLEM = ("bins", "ranges", "state", "state_names", "players", "stable_for")


class Combination(NamedTuple):
    problem: int  # which of the plan's problems
    given: dict[str, Any]  # the learning settings as `tabq.train` would be given them
    budget: dict[str, int]
    settings: dict[str, Any]  # all that is in force, defaults and the problem's options included
    key: str  # from the model or the name, the settings, the budget, and the text of own code
    own: bool  # whether any of the user's own code learns
    behaviour: str = ""  # records, between bars: of the problem, own code, and a sweep's measures
    reopen: tuple[str, dict[str, Any]] | None = None  # the problem, if the seed shapes it

    def reopened(self, seed: int) -> Problem | None:
        if not self.reopen:
            return None
        return open_problem(self.reopen[0], **with_seeded_map(*self.reopen, seed))


@dataclass
class Plan:
    problems: list[Problem]
    combinations: list[Combination]
    seeds: range
    swept: list[str]  # the settings that were given several values

    @property
    def is_game(self) -> bool:
        return self.problems[0].is_game

    @cached_property
    def values(self) -> dict[str, list[Any]]:
        """The different ones that each setting takes."""
        found: dict[str, dict[str, Any]] = {}
        for combination in self.combinations:
            for name, value in self.shown(combination).items():
                found.setdefault(name, {})[repr(value)] = value
        return {name: [*each.values()] for name, each in found.items()}

    @cached_property
    def apart(self) -> list[str]:
        """The settings across which figures are in different units."""
        names = ("gamma", *(name for name in declared(ProblemOptions) if name not in _SAME_PROBLEM))
        return [name for name in names if len(self.values.get(name, ())) > 1]

    def would_repeat(self, index: int, key: str, behaviour: str) -> bool:
        """Whether a combination would still give the runs that were saved with these."""
        combination = self.combinations[index]
        problem, is_same_text = self.problems[combination.problem], key == combination.key
        behaviour = migrated_behaviour(behaviour, combination.behaviour, problem, is_same_text)
        was, learned, *measured = behaviour.split("|")
        now, learns, *measures = combination.behaviour.split("|")
        if measured != measures:
            return False
        if combination.own and not (agree(learned, learns) if learned and learns else is_same_text):
            return False
        if isinstance(problem, LiveEnv) and not agree(was, now):
            return is_unchanged(was, problem.records())
        return agree(was, now)

    def shown(self, combination: Combination) -> dict[str, Any]:
        """Its settings leave out a switch that is off, which has to be named if it is swept."""
        settings, switches = combination.settings, set(HELPS) & {*self.swept} & {*combination.given}
        return settings | {name: name in settings for name in sorted(switches)}

    def label(self, combination: Combination) -> str:
        settings = self.shown(combination)
        return label_of(settings, self.swept) or str(settings["algorithm"])


def label_of(settings: Mapping[str, Any], names: list[str]) -> str:
    """Such as "sarsa, alpha 0.5"."""
    return ", ".join(
        f"{name} " * (name not in ("algorithm", "exploration")) + tidy(settings[name])
        for name in names
        if name in settings
    )


def make_plan(
    source: Any,
    n_seeds: int,
    first_seed: int,
    given: Mapping[str, Any],
    is_saved: bool,
    solves: bool = False,
) -> Plan:
    """Every combination is checked here, before any is run. If it `solves`, no model is learned."""
    first = whole_number("seed", first_seed)  # seeds are held in 64 bits here
    seeds = range(first, first + n_seeds)
    axes = {name: _values(name, value) for name, value in given.items() if value is not None}
    size = int(np.prod([float(len(values)) for values in axes.values()]))
    if size > MOST_COMBINATIONS or size * len(seeds) > MOST_RUNS:
        raise TabqError(
            f"{size:,} combinations of {len(seeds):,} seeds are too many. The limits are "
            f"{MOST_COMBINATIONS:,} combinations and {MOST_RUNS:,} runs."
        )
    shaping, learning = split(ProblemOptions, axes)
    tabular = (s for s in _product(learning) if not is_approximate(s.get("algorithm")))
    own = {name for settings in tabular for name in own_settings(settings)}
    refuse_unknown(learning, [*declared(CompareSettings), *own])
    problems, combinations, used = [], {}, set()
    # If one learner must do without a model, all do, so that their figures are of one kind.
    sampled = "" if solves else max(map(why_sampled, learning.get("algorithm", [None])))
    for options in _product(shaping):
        problems.append(problem := open_problem_or_game(source, sampled, **options))
        require_world(problem)
        named = learning.keys() - BUDGETS
        chosen = {"algorithm": [FITTED_Q]} if why_no_table(problem, options, named) else {}
        does = problem.behaviour if isinstance(problem, LiveEnv) else record_of(problem.fingerprint)
        measures = f"|{_record_of_measures(problem)}" if solves and problem.measure_names else ""
        reopen = (source, options) if draws_map(source, options.get("env_arg", ())) else None
        for settings in _product(learning | chosen):
            new = _combination(len(problems) - 1, problem, options, settings, own, solves)
            learns = ""
            if is_saved and new.own and not problem.is_game:
                learns = record_of_own_code(problem, new.given, new.budget.get("steps", FOREVER))
            behaviour = f"{does}|{learns}{measures}"
            combinations[new.key] = new._replace(behaviour=behaviour, reopen=reopen)
            used |= {*new.given, *new.budget}
    for name in learning.keys() - used:
        raise TabqError(f"{name} applies to none of the algorithms being compared.")
    swept = [BUDGETS.get(name, name) for name, values in axes.items() if len(values) > 1]
    swept.sort(key=lambda name: name != "algorithm")
    _name_own_values([combination.settings for combination in combinations.values()])
    return Plan(problems, list(combinations.values()), seeds, swept)


def _record_of_measures(problem: Problem) -> str:
    if isinstance(problem, MDP):
        return record_of({name: it.tobytes() for name, it in problem.base.measures.items()})
    assert isinstance(problem, LiveEnv)
    with generators_pinned(live := problem.twin()):
        steps = itertools.islice(live.random_walk(0), MEASURED_STEPS)
        return record_of([repr(live.last_measures) for _ in steps])


def _name_own_values(all_settings: list[dict[str, Any]]) -> None:
    """Put names in place of the user's own code and tables. Two lambdas get a number each."""
    own = [(s, key) for s in all_settings for key in s if isinstance(s[key], Own)]
    distinct = dict.fromkeys((key, settings[key]) for settings, key in own)
    for settings, key in own:
        it = settings[key]
        namesakes = [other for at, other in distinct if (at, other.name) == (key, it.name)]
        settings[key] = it.name + (f" {namesakes.index(it) + 1}" if namesakes[1:] else "")


def _values(name: str, value: Any) -> list[Any]:
    if name == "env_arg" and not isinstance(value, Mapping):
        value = value if isinstance(value, EachOf) else EachOf(env_arg_axes(value))
        if value:
            return list(value)
        raise TabqError("An argument of the problem was given an empty list.")
    setting, depth = declared(CompareSettings).get(name), _depth(value)
    if depth == 0 or (setting and (not setting.sweepable or depth == setting.depth)):
        return [value]
    if len(value) == 0:
        raise TabqError(f"{name} was given an empty list.")
    return list(plain(list(value)) if isinstance(value, np.ndarray) else value)


def _depth(value: Any) -> float:
    """How deeply lists are nested. Text in a list is a whole value, whatever the setting."""
    if not isinstance(value, list | tuple | range | np.ndarray) or getattr(value, "ndim", 1) == 0:
        return 0
    is_whole = len(value) == 0 or any(isinstance(part, str) for part in value)
    return math.inf if is_whole else 1 + max(map(_depth, value))


def env_arg_axes(texts: Any) -> dict[str, list[Any]]:
    """A key that is given more than once is swept."""
    axes: dict[str, list[Any]] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        for key, value in parse_env_args(text).items():
            axes.setdefault(key, []).append(value)
    return axes


class EachOf(list[dict[str, Any]]):
    """Every combination of some arguments' values."""

    def __init__(self, axes: Mapping[str, list[Any]]) -> None:
        super().__init__(_product(axes))


def _product(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values()))


def _combination(
    index: int,
    problem: Problem,
    options: dict[str, Any],
    given: dict[str, Any],
    own: set[str],
    solves: bool,
) -> Combination:
    budget = {name: whole_number(name, given.pop(name), 1) for name in BUDGETS if name in given}
    is_solved, is_untabled = solves and problem.has_model, is_approximate(given.get("algorithm"))
    if is_untabled and not (is_solved or problem.is_game):
        given = taken_by(given["algorithm"], given)
        options = {name: v for name, v in options.items() if name != "bins"}
    elif not is_solved:
        given = applicable(given, own)
    if is_solved:
        settings: dict[str, Any] = {"gamma": problem.discount(given.get("gamma"))}
    elif is_untabled or problem.is_game:
        settings = new_run(problem, options, given).training.settings.as_dict()
    else:
        unprobed = RewardRange(0, 0, 0)
        task = Task.of(problem) if isinstance(problem, MDP) else live_task(problem, unprobed)
        settings = settle(task, given, by_episodes="episodes" in budget).as_dict()
        # In a live environment these defaults follow what each run happens to find.
        if not problem.has_model:
            found = {"alpha", "temperature", "bonus", "free_step_gamma"}
            found |= {"episode_cap"} if settings["exploration"] == "optimism" else set()
            for name in found - given.keys():
                settings.pop(name, None)
    settings.pop("seed", None)
    settings |= {BUDGETS[name]: n for name, n in budget.items() if not is_solved} | plain(options)
    code = {name: it.fingerprint for name, it in settings.items() if isinstance(it, Own)}
    functions = {name: Own.of(option) for name, option in options.items() if callable(option)}
    text = json.dumps([problem.fingerprint, plain(settings | code)], sort_keys=True)
    # The letter keeps a spreadsheet from reading the key as a number.
    key = "k" + hashlib.sha256(text.encode()).hexdigest()[:12]
    return Combination(index, given, budget, settings | functions, key, bool(code))
