"""Making a Gymnasium environment from its id, with a plain message when that fails."""

import ast
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium as gym

from tabq.errors import TabqError, suggestion
from tabq.problems.catalogue import BUILT_INS
from tabq.problems.gym_model import Env

EnvArgs = Mapping[str, Any] | Iterable[str] | str


def make_env(name: str, env_arg: EnvArgs = (), **extra: Any) -> Env:
    arguments = parse_env_args(env_arg) | extra
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a retired id warns, and then fails
            # tabq checks every observation and reward itself, with messages of its own.
            return gym.make(name, **{"disable_env_checker": True} | arguments)
    except (gym.error.UnregisteredEnv, gym.error.DeprecatedEnv) as error:
        raise TabqError(_unknown(name, isinstance(error, gym.error.DeprecatedEnv))) from None
    except Exception as error:  # an environment may reject its arguments in any way it likes
        if str(error).startswith("Malformed environment ID"):
            raise TabqError(_unknown(name, False)) from None
        given = (
            f" with {', '.join(f'{k}={v!r}' for k, v in arguments.items())}" if arguments else ""
        )
        cause = str(error).split(" was raised from the environment creator")[0]
        raise TabqError(f"Cannot make {name}{given}: {type(error).__name__}: {cause}") from None


def parse_env_args(env_arg: EnvArgs) -> dict[str, Any]:
    """`KEY=VALUE` texts as a dict. A value is a Python literal, `true`, `false`, or else text."""
    if isinstance(env_arg, Mapping):
        return dict(env_arg)
    arguments: dict[str, Any] = {}
    for text in [env_arg] if isinstance(env_arg, str) else env_arg:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise TabqError(f"env_arg must look like KEY=VALUE, not {text!r}.")
        # Left as text, "false" or "no" would count as true.
        words = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
        try:
            arguments[key] = (words | {"none": None, "null": None})[value.lower()]
        except KeyError:
            try:
                arguments[key] = ast.literal_eval(value)
            except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
                arguments[key] = value
    return arguments


def _unknown(name: str, retired: bool) -> str:
    stem = name.rpartition(":")[2].rsplit("-v", 1)[0].lower()
    versions = [known for known in gym.registry if known.rsplit("-v", 1)[0].lower() == stem]
    if retired and versions:
        return f"Gymnasium has retired {name}. Use {versions[-1]}."
    hint = (
        f" Did you mean {versions[-1]}?"
        if versions
        else suggestion(name, [*BUILT_INS, *gym.registry])
    )
    return (
        f"{name!r} is not a built-in problem, a Gymnasium id or a file.{hint} "
        f"The built-ins are: {', '.join(BUILT_INS)}."
    )
