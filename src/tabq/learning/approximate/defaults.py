"""The defaults that follow from the problem, and from the kind of its observations."""

from typing import Any, NamedTuple

from tabq.errors import TabqError
from tabq.learning.approximate.encoders import Encoder, live_encoder, model_encoder, usual_view
from tabq.learning.approximate.settings import DeepSettings, OnlineSettings, settle
from tabq.learning.tabular.loop import FOREVER
from tabq.learning.task import LONGEST_HORIZON
from tabq.problems.live import LiveEnv
from tabq.problems.mdp import MDP
from tabq.problems.problem import Problem
from tabq.problems.video_games import family_of

BUFFER_BYTES = 1_500_000_000  # a default buffer holds no more
# Returns of several steps include exploring ones, which would keep Q away from Q*.
WITH_A_MODEL = {"n_steps": 1, "sticky": 0.0}
# Rainbow has 51 outputs to learn for each one of the DQN's.
RAINBOW_ON_NUMBERS = {"hidden": "128x128", "layer_norm": True, "learning_rate": 1e-3}
_GAME = {"n_steps": 3, "sticky": 0.0, "layer_norm": True}


class Recipe(NamedTuple):
    steps: int  # a run with no budget ends here
    trial_every: int  # steps, at first
    settings: dict[str, Any]
    envs: int = 1  # for a video game; copies of a user's environment might not be independent


RECIPES = {
    "numbers": Recipe(200_000, 2000, {}),
    "pictures": Recipe(200_000, 2000, {"batch_size": 32}),
    "planes": Recipe(
        500_000,
        25_000,
        _GAME
        | {
            "hidden": "128",
            "learning_rate": 1e-3,
            "update_every": 8,
            "target_every": 100,
            "warm_up": 2000,
            "buffer_size": 100_000,
            "epsilon": "anneal:1:0.02:50000",
        },
        envs=16,
    ),
    "screens": Recipe(
        1_000_000,
        50_000,
        _GAME
        | {
            "hidden": "256",
            "learning_rate": 2.5e-4,
            "standardise": True,
            "batch_size": 32,
            "update_every": 8,
            "target_every": 250,
            "warm_up": 5000,
            "buffer_size": 200_000,
            "epsilon": "anneal:1:0.01:100000",
        },
        envs=16,
    ),
}


def encoder_for(
    problem: Problem, asked: OnlineSettings, observe: str | None
) -> tuple[Encoder, dict[str, Any]]:
    """With the defaults that tiles and networks alike take from the problem."""
    if problem.average:
        raise TabqError(
            f"{asked.algorithm} learns a discounted value, not the average: use a gamma near 1."
        )
    limit = problem.time_limit
    cap = min(asked.episode_cap or limit or LONGEST_HORIZON, limit or FOREVER)
    defaults: dict[str, Any] = {"episode_cap": cap, "gamma": problem.discount(asked.gamma)}
    if isinstance(problem, MDP):
        if asked.target_return is not None:
            raise TabqError(
                f"target_return applies to a live environment. {problem.name} has a model, so "
                "learning stops when the policy is near-optimal."
            )
        observe = observe or usual_view(problem)
        return model_encoder(problem, observe), defaults | {"observe": observe}
    assert isinstance(problem, LiveEnv)
    if observe is not None:
        raise TabqError(f"observe applies to a problem with a model, and {problem.name} has none.")
    _ = problem.actions  # refuse continuous ones before the environment is stepped
    encoder = live_encoder(problem, problem.ranges)
    if problem.ranges is not None and encoder.kind != "numbers":
        raise TabqError(f"ranges applies to numbers, and {problem.name} shows images.")
    return encoder, defaults | {"target_return": problem.reward_threshold}


def settings_for(problem: Problem, given: dict[str, Any]) -> tuple[DeepSettings, Encoder]:
    asked = settle(given)
    encoder, defaults = encoder_for(problem, asked, asked.observe)
    defaults |= WITH_A_MODEL if problem.has_model else {}
    recipe = RECIPES[encoder.kind]
    if isinstance(problem, LiveEnv) and (family := family_of(problem.env)):
        defaults |= {"envs": recipe.envs, "clip_rewards": family == "ALE"}
    if asked.algorithm == "rainbow" and encoder.kind == "numbers":
        defaults |= RAINBOW_ON_NUMBERS
    if size := recipe.settings.get("buffer_size"):
        defaults["buffer_size"] = min(size, BUFFER_BYTES // encoder.frame_bytes)
    settings = settle(given, recipe.settings | defaults)
    return settings.changed(episode_cap=defaults["episode_cap"]), encoder
