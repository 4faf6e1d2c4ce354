"""Going on from a saved run, with the settings and the problem that it had."""

import os
from dataclasses import replace
from typing import Any

import tabq
from tabq.errors import TabqError
from tabq.learning.approximate.settings import approximate_name, is_approximate
from tabq.learning.tabular.loop import Training
from tabq.learning.tabular.own_code import Own
from tabq.problems.aims import aim_in
from tabq.problems.growing import NEEDS_FUNCTION, saved_form
from tabq.problems.gym_ids import with_seeded_map
from tabq.problems.identity import is_same_model, is_unchanged
from tabq.problems.live import LiveEnv, SavedEnv
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.sources import open_problem
from tabq.results.archive import plain
from tabq.training.choosing import why_sampled
from tabq.training.games.base import GameRun
from tabq.training.policy_run import PolicyRun
from tabq.training.rehearsal import learns_otherwise

_BINNING = ("bins", "ranges")


def resumed(saved: Any, source: Any, options: dict[str, Any], given: dict[str, Any]) -> Any:
    """`saved` is a path or a run. A run that is handed in stays as it was."""
    earlier = tabq.load(saved) if isinstance(saved, str | os.PathLike) else saved
    if isinstance(earlier, GameRun):
        return earlier.resumed(source, options, given)
    if not isinstance(earlier, PolicyRun):
        raise TabqError("Only a run saved by `tabq train` can be resumed.")
    kept, asked = earlier.training.settings, given.get("algorithm")
    if asked is not None and (is_approximate(asked) or is_approximate(kept.algorithm)):
        earlier.refuse_changes({"algorithm": approximate_name(asked) or asked})
    if "state" in earlier.options and "state" not in options:
        # A file's word is never taken for which code to run.
        if not callable(function := earlier.options["state"]):
            raise TabqError(NEEDS_FUNCTION)
        options = options | {"state": function}
    run = earlier.continued(given)
    if "state" in earlier.options:
        run.options["state"] = options["state"]
    run.estimate, run.saved_baseline, trained_on = None, None, run.problem
    problem = _reopened(run, source, with_seeded_map(source, options, kept.seed))
    if isinstance(trained_on, SavedEnv) and isinstance(problem, LiveEnv):
        if trained_on.behaviour and not is_unchanged(trained_on.behaviour, problem.records()):
            raise TabqError(
                f"The saved run was trained on {trained_on.name}, which now gives other states or "
                "rewards from the same seeds. Undo the change, or leave out --resume."
            )
        if run.problem is trained_on:
            run.problem = replace(trained_on, behaviour=problem.behaviour, reason=problem.reason)
    before, training = kept.as_dict(), run.training
    for name, it in training.settings.as_dict().items():
        is_edited = isinstance(it, Own) and it != before[name]
        if is_edited and isinstance(training, Training) and learns_otherwise(training, problem):
            raise TabqError(
                f"The saved run was trained with {it} as its {name}, which now learns otherwise "
                "from the same seed. Undo the change, or leave out --resume."
            )
    return run


def _reopened(run: PolicyRun, source: Any, options: dict[str, Any]) -> Problem:
    """The problem, with the run attached to it."""
    name = run.problem.name
    if source is None and run.problem.has_model and not options and run.attach(run.problem):
        return run.problem
    if source is None:
        raise TabqError(f"Name the problem too: this run was trained on {name}.")

    is_named = isinstance(source, str | os.PathLike)
    kept = {key: value for key, value in run.options.items() if is_named or key in _BINNING}
    kept |= aim_in(run.options)
    try:
        problem = open_problem(
            source, why_sampled(run.training.settings.algorithm), **kept | options
        )
        if problem.has_model and run.problem.handling == SampledSimulator.handling:
            problem = open_problem(source, **kept | options | {"exact": False})  # as it was learned
        if isinstance(problem, SampledSimulator):
            problem = problem.with_order_of(run.problem.actions)
    except TabqError as error:
        raise TabqError(f"The saved run was trained on {name}. {error}") from None
    # The bins are compared as part of the states, however they were spelled.
    changes = {key: value for key, value in options.items() if key not in kept.keys() & _BINNING}
    is_reshaped = not problem.has_model and plain(run.options | changes) != plain(run.options)
    if is_reshaped or not (_is_alike(run.problem, problem) and run.attach(problem)):
        other = "a different version of it" if problem.name == name else problem.name
        changed = [key for key in changes if plain(changes[key]) != plain(run.options.get(key))]
        if changed and problem.name == name:
            other += f": {' and '.join(changed)} changed"
        raise TabqError(f"The saved run was trained on {name}, and cannot go on with {other}.")
    return problem


def _is_alike(saved: Problem, problem: Problem) -> bool:
    if isinstance(saved, MDP):
        return isinstance(problem, MDP) and is_same_model(saved, problem)
    was, now = ([it.fingerprint, it.time_limit, *it.actions] for it in (saved, problem))
    return not problem.has_model and saved_form(was) == saved_form(now)
