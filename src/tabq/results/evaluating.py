"""`tabq.evaluate`: the worth of any policy, exactly with a model and estimated without one."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Unpack

from tabq.arrays import Floats
from tabq.evaluation.baselines import Baseline
from tabq.evaluation.evaluation import evaluation_of
from tabq.evaluation.forms import policy_of
from tabq.evaluation.tables.files import opened
from tabq.problems.aims import aim_in
from tabq.problems.gym_ids import closing_envs, with_seeded_map
from tabq.problems.sources import open_problem, split_options
from tabq.results.result import PolicyResult
from tabq.settings.commands import EvaluateSettings
from tabq.settings.declaration import checked, documented


class _Worth(NamedTuple):
    value: float  # from the start distribution
    values: Floats | None  # from each state; None with no model
    episode_return: float  # undiscounted, within the time limit


class PolicyValue(_Worth):
    """It unpacks as three. With no model, `low` and `high` are a 95% interval for `value`."""

    low: float | None = None
    high: float | None = None
    baseline: Baseline | None = None
    measures: Mapping[str, float] = {}  # each added up as the reward is

    def __repr__(self) -> str:
        more = (f", {name}={it!r}" for name, it in vars(self).items() if it is not None)
        return f"{super().__repr__()[:-1]}{''.join(more)})"


@closing_envs()
@documented(EvaluateSettings)
def evaluate(problem: object, policy: object, **settings: Unpack[EvaluateSettings]) -> PolicyValue:
    """The value of a policy: exact with a model, and otherwise from evaluation episodes.

    `policy` is one action; a function from a state to an action, or to a dict of probabilities;
    a dict, an array or a table of actions, probabilities or Q-values; a result; or a file of these.
    Under a horizon a function may take `steps_left` too, and an array may hold a policy for each
    step, from first to last.
    """
    policy, settings = with_its_objective(policy, settings)
    options, others = split_options(settings)
    asked = checked(EvaluateSettings, others)
    seed, rival = asked.get("seed", 0), asked.get("baseline")
    own = open_problem(problem, **with_seeded_map(problem, options, seed))
    found = evaluation_of(
        policy_of(own, policy),
        own.discount(asked.get("gamma")),
        baseline=None if rival is None else policy_of(own, rival),
        is_graded=False,
        seed=seed,
    )
    for warning in (*found.warnings, *found.reasons):
        warnings.warn(warning, stacklevel=3)
    result = PolicyValue(found.grade.value, found.values, found.grade.episode_return)
    result.low, result.high, result.baseline = found.grade.low, found.grade.high, found.baseline
    if found.measures:
        result.measures = {name: each.value for name, each in found.measures.items()}
    return result


def with_its_objective(policy: object, settings: Any) -> tuple[Any, Any]:
    """A result is held to the objective that it was made for, unless another is asked for."""
    policy, is_asked = opened(policy), settings.get("gamma") is not None or aim_in(settings)
    if is_asked or not isinstance(policy, PolicyResult):
        return policy, settings
    own = {"horizon": policy.problem.horizon, "average": policy.problem.average}
    return policy, settings | own | {"gamma": policy.settings["gamma"]}
