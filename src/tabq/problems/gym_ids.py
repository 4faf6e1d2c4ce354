"""Making a Gymnasium environment from its id, with a plain message when that fails."""

import ast
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from importlib import import_module, metadata
from typing import Any

import gymnasium as gym
from gymnasium.envs.toy_text.frozen_lake import generate_random_map

from tabq.errors import TabqError, checked_seed, suggestion, tell
from tabq.problems.catalogue import BUILT_INS, GAMES
from tabq.problems.gym_model import Env
from tabq.problems.video_games import family_named, make_game

EnvArgs = Mapping[str, Any] | Iterable[str] | str

_PACKAGES = {"babyai": "minigrid"}  # ids that do not begin with their package's name
# Left as text, "false" or "no" would count as true.
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORDS = _TRUTHS | {"none": None, "null": None}
_made: ContextVar[list[Env]] = ContextVar("made")


@contextmanager
def closing_envs() -> Iterator[list[Env]]:
    """Close each environment that is made from an id within the block, or added to this list."""
    made: list[Env] = []
    token = _made.set(made)
    try:
        yield made
    finally:
        _made.reset(token)
        for env in made:
            try:
                env.close()
            except Exception as error:  # this must not cost the result
                tell(f"The environment did not close: {type(error).__name__}: {error}")


def close_later(env: Env) -> None:
    """At the end of the `closing_envs` block that this is called in, if any."""
    _made.get([]).append(env)


def draws_map(source: object, env_arg: EnvArgs) -> bool:
    """Whether this is a FrozenLake that would make up its map, from no seed."""
    spec = gym.registry.get(source) if isinstance(source, str) else None
    if spec is None or not str(spec.entry_point).endswith(":FrozenLakeEnv"):
        return False
    arguments = spec.kwargs | parse_env_args(env_arg)
    return arguments.get("map_name", "4x4") is None and arguments.get("desc") is None


def with_seeded_map(source: object, options: dict[str, Any], seed: object) -> dict[str, Any]:
    """`options`, with a random lake's map drawn from `seed` and spelled out."""
    if not draws_map(source, options.get("env_arg", ())):
        return options
    desc = generate_random_map(seed=checked_seed(seed))
    return options | {"env_arg": parse_env_args(options.get("env_arg", ())) | {"desc": desc}}


def make_env(name: str, env_arg: EnvArgs = (), **extra: object) -> Env:
    arguments = with_seeded_map(name, {"env_arg": parse_env_args(env_arg)}, 0)["env_arg"] | extra
    _register(name)
    family, quiet = family_named(name), {"disable_env_checker": True} | arguments
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a retired id warns, and then fails
            # tabq checks every observation and reward itself, with messages of its own.
            env = make_game(name, family, **quiet) if family else gym.make(name, **quiet)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise TabqError(_unknown(name, isinstance(error, gym.error.DeprecatedEnv))) from None
    except Exception as error:  # an environment may reject its arguments in any way it likes
        if str(error).startswith("Malformed environment ID"):
            raise TabqError(_unknown(name, False)) from None
        given = " with " * bool(arguments) + ", ".join(f"{k}={v!r}" for k, v in arguments.items())
        cause = str(error).split(" was raised from the environment creator")[0]
        raise TabqError(f"Cannot make {name}{given}: {type(error).__name__}: {cause}") from None
    close_later(env)
    return env


def _register(name: str) -> None:
    """Import the installed package that an unknown id seems to come from, as MiniGrid-... does.

    Only a package that depends on Gymnasium is ever imported.
    """
    if name in gym.registry or ":" in name or family_named(name):
        return
    first = re.split("[-/]", name)[0].lower()
    first = _PACKAGES.get(first, first)
    for package in (first, f"gym_{first}", f"{first}_gym", f"{first}_env", f"{first}_gymnasium"):
        with suppress(ImportError, ValueError):  # it is not installed
            needs = metadata.requires(package) or ()
            if any(need.lower().startswith("gymnasium") for need in needs):
                with redirect_stdout(sys.stderr):  # some greet the user
                    import_module(package)
                return
    if first == "minigrid":
        raise TabqError(f"{name} needs MiniGrid: pip install minigrid")


def parse_env_args(env_arg: EnvArgs) -> dict[str, Any]:
    """`KEY=VALUE` texts as a dict. A value is a Python literal, `true`, `false`, or else text."""
    if isinstance(env_arg, Mapping):
        return dict(env_arg)
    arguments: dict[str, Any] = {}
    is_list = isinstance(env_arg, Iterable) and not isinstance(env_arg, str)
    for text in map(str, env_arg if is_list else [env_arg]):
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise TabqError(f"env_arg must look like KEY=VALUE, not {text!r}.")
        if key in arguments:
            raise TabqError(
                f"env_arg gives {key} twice. Give one value, or try each with `tabq compare`."
            )
        try:
            is_word = value.lower() in _WORDS
            arguments[key] = _WORDS[value.lower()] if is_word else ast.literal_eval(value)
        except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            arguments[key] = value
    return arguments


def _unknown(name: str, retired: bool) -> str:
    stem = name.rpartition(":")[2].rsplit("-v", 1)[0].lower()
    versions = [known for known in gym.registry if known.rsplit("-v", 1)[0].lower() == stem]
    if retired and versions:
        return f"Gymnasium has retired {name}. Use {versions[-1]}."
    own = [*BUILT_INS, *GAMES]
    hint = f" Did you mean {versions[-1]}?" if versions else suggestion(name, [*own, *gym.registry])
    return (
        f"{name!r} is not a built-in problem, a Gymnasium id or a file.{hint} "
        f"The built-ins are: {', '.join(own)}."
    )
