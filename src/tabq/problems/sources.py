"""From whatever the user calls a problem to an MDP, or to an environment to step."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from tabq.errors import TabqError, number, whole_number
from tabq.problems.aims import aim_in, aimed
from tabq.problems.catalogue import BUILT_INS, GAMES
from tabq.problems.formats.readers import from_data, from_file, from_map, is_data
from tabq.problems.grid import Grid
from tabq.problems.gym_ids import closing_envs, make_env, parse_env_args
from tabq.problems.gym_model import Env, reason_to_distrust, trusted_model
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP
from tabq.problems.old_gym import adapting_notes, as_gymnasium, is_env
from tabq.problems.parts import MetLabels, NamedLabels, given_names, split_names
from tabq.problems.probabilities import UNIFORM_START, start_chances
from tabq.problems.problem import CAP_IT, Expected, Problem
from tabq.problems.simulators.files import (
    as_problem,
    function_or_value,
    is_python_file,
    is_simulator,
    load_problem,
)
from tabq.problems.simulators.sampled import open_simulator
from tabq.problems.simulators.simulator import Simulator
from tabq.settings.declaration import declared, refuse_unknown, split
from tabq.settings.problems import Aim, ProblemOptions, SimulatorOptions


def split_options(given: Mapping[str, object]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The options that shape the problem, and the others. None counts as not given."""
    options, others = split(ProblemOptions, given)
    return split(Aim, options)[1] | aim_in(options), others


def open_problem(source: object, why_sampled: str = "", /, **options: Any) -> Problem:
    """`source` is a built-in's name, a Gymnasium id or env, a path, a map, a data frame, a Grid
    or an MDP. Given a reason `why_sampled`, no model is built of a simulator."""
    if (problem := open_problem_or_game(source, why_sampled, **options)).is_game:
        raise TabqError(
            f"{problem.name} has several players. To make it an ordinary problem, fix the others "
            "with an opponent, such as --opponent random."
        )
    return problem


def open_problem_or_game(source: object, why_sampled: str = "", /, **options: Any) -> Problem:
    aim, options = aim_in(options), split(Aim, options)[1]
    # Each step takes out its own options.
    problem = _open(source, options, bool(aim), why_sampled).shaped(options)
    if problem.is_game and aim:
        raise TabqError(f"In a game, {next(iter(aim))} needs an --opponent.")
    if isinstance(problem, MDP) and problem.horizon and options:
        problem, aim = problem.base, aim or {"horizon": problem.horizon}
    if isinstance(problem, MDP):
        problem = _shaped_model(problem, options)
    elif isinstance(problem, LiveEnv):
        problem = _shaped_env(problem, options)
    refuse_unknown(options, known := declared(ProblemOptions))
    for name in options:
        kind = known[name].applies_to
        raise TabqError(f"{name} applies to {kind}, and {problem.name} is not one.")
    if aim and isinstance(problem, LiveEnv):
        return problem.aimed(**aim)
    return aimed(problem, **aim) if isinstance(problem, MDP) else problem


@closing_envs()
def open_model(source: object, **options: Any) -> MDP:
    return require_model(open_problem(source, **options), source)


def require_model(problem: Problem, source: object) -> MDP:
    if not isinstance(problem, MDP):
        is_named = isinstance(source, str | os.PathLike)
        named = f" {shlex.quote(str(source))}" if is_named else ""
        why = f"{problem.name} has no model to trust: {problem.reason}."
        why = f"{problem.no_table} {CAP_IT}" if problem.no_table else why
        raise TabqError(
            f"{why} `tabq train{named}` can still learn it, and estimates the policy's value."
        )
    return problem


def _open(source: object, options: dict[str, Any], has_aim: bool, why_sampled: str) -> Problem:
    if isinstance(source, str) and source in GAMES:
        from tabq.games.built_in import MAKERS

        source = MAKERS[source](options)
    elif isinstance(source, str | os.PathLike) and is_python_file(os.fspath(source)):
        source = load_problem(os.fspath(source), parse_env_args(options.pop("env_arg", ())))
        if is_env(source) and "time_limit" in options:  # a command line cannot wrap it
            limit = whole_number("time_limit", options.pop("time_limit"), 1)
            source = gym.wrappers.TimeLimit(as_gymnasium(source), limit)
    if isinstance(source, Problem):
        return source
    if is_env(source):
        return _from_env(as_gymnasium(source), options)
    if isinstance(source, Grid):
        return from_map(source.to_text(), "grid", options)
    if is_data(source):
        return from_data(source, options)
    if isinstance(source, Simulator):
        return _from_simulator(source, options, has_aim, why_sampled)
    if is_simulator(source):
        made = as_problem(source, parse_env_args(options.pop("env_arg", ())))
        return _open(made, options, has_aim, why_sampled)
    if not isinstance(source, str | os.PathLike):
        raise TabqError(
            "A problem is a built-in's name, a Gymnasium id or environment, a path, a data "
            "frame, a P dict, a matrix, a Simulator, a Grid or an MDP, not a "
            f"{type(source).__name__}."
        )
    name = os.fspath(source)
    if "\n" in name:
        return from_map(name, "grid", options)
    if isinstance(source, str) and name in BUILT_INS:
        return from_map(BUILT_INS[name].text, name, options)
    if name not in gym.registry and _is_path(source):
        return from_file(Path(name).expanduser(), options)
    limit = options.pop("time_limit", None)
    extra = {} if limit is None else {"max_episode_steps": whole_number("time_limit", limit, 1)}
    return _from_env(make_env(name, options.pop("env_arg", ()), **extra), options)


def _shaped_model(mdp: MDP, options: dict[str, Any]) -> MDP:
    changes = _taken(options, "time_limit")
    if "start" in options:
        changes["start"] = start_chances(options.pop("start"), mdp.states)
        changes["notes"] = tuple(note for note in mdp.notes if note != UNIFORM_START)
    if "state_names" in options:
        first = mdp.states[int(changes.get("start", mdp.start).argmax())]
        kind = MetLabels if isinstance(mdp.states, MetLabels) else NamedLabels
        changes["states"] = kind(mdp.states, given_names(options.pop("state_names"), first))
    if noise := number("reward_noise", options.pop("reward_noise", 0), 0):
        changes["noise"] = np.hypot(0 * mdp.reward if mdp.noise is None else mdp.noise, noise)
    return replace(mdp, **changes) if changes else mdp


def _shaped_env(live: LiveEnv, options: dict[str, Any]) -> LiveEnv:
    changes = _taken(options, "bins", "ranges")
    if "state" in options:
        if not callable(function := function_or_value(options.pop("state"))):
            raise TabqError(f"state must be a function, or FILE.py:NAME, not {function!r}.")
        changes |= {"state_function": function, "state_names": ()}
    if "state_names" in options:
        changes["state_names"] = split_names(options.pop("state_names") or ())
    return replace(live, **changes) if changes else live


def _taken(options: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: options.pop(name) for name in names if name in options}


def _from_simulator(
    simulator: Simulator, options: dict[str, Any], has_aim: bool, why_sampled: str
) -> Problem:
    given = _taken(options, "time_limit", *declared(SimulatorOptions))
    # The question about gamma waits until a discount is needed. An aim takes a time limit's place.
    settled = {"gamma", *given, *["time_limit"] * has_aim}
    for name, question in simulator.questions.items():
        if name not in settled:
            raise TabqError(question)
    reason = Expected.REGROUPED if options.keys() & {"state", "bins"} else why_sampled
    return open_simulator(replace(simulator, **given), reason)


def _is_path(source: str | os.PathLike[str]) -> bool:
    """A Gymnasium id may hold dots and slashes too, but it does not end like a file's name."""
    suffix = os.path.splitext(source)[1]  # noqa: PTH122 (Path fails on an over-long name)
    return not isinstance(source, str) or os.path.lexists(source) or suffix[1:].isalnum()


def _from_env(env: Env, options: dict[str, Any]) -> Problem:
    reason = Expected.REGROUPED if "state" in options else reason_to_distrust(env)
    return LiveEnv(env, reason, adapting_notes(env)) if reason else trusted_model(env)
