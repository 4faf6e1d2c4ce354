"""Copying a live environment just as it is. No file is ever unpickled."""

import copy
import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from inspect import getattr_static, isfunction
from types import FunctionType
from typing import Any

import cloudpickle
import gymnasium as gym
import numpy as np
from gymnasium.utils import EzPickle

from tabq.errors import TabqError
from tabq.problems.gym_ids import close_later
from tabq.problems.gym_model import Env, is_patched
from tabq.problems.problem import Problem
from tabq.problems.sampling import ModelWorld

_GENERATORS = (random.Random, np.random.RandomState, np.random.BitGenerator)


def frozen(live: Problem) -> bytes:
    """Each `pickle.loads` of this is a fresh copy, with all that `live` has already found out."""
    file = io.BytesIO()
    try:
        _Pickler(file).dump(live)
    except Exception as error:
        raise TabqError(
            f"{live.name} cannot be copied ({error}). "
            "Open its files and connections in reset, not in __init__."
        ) from None
    return file.getvalue()


def copies(world: Any, count: int) -> list[Any]:
    made = [pickle.loads(frozen(world)) for _ in range(count)]
    for each in made:
        if not isinstance(each, ModelWorld):  # a model has nothing to close
            close_later(each.env)
    return made


def twin(env: Env) -> Env:
    """A copy to try things on. One that holds an engine, a file or the like is its own twin."""
    if not any(issubclass(k, EzPickle) or hasattr(k, "__del__") for k in _Parts(env).kinds):
        with suppress(Exception):
            return copy.deepcopy(env)
    return env


@contextmanager
def generators_pinned(owner: object) -> Iterator[None]:
    """Seed the global generators and any that `owner` holds, and put them back afterwards."""
    generators = _Parts((random.random, np.random.get_state, owner)).generators
    states = [generator.__getstate__() for generator in generators]
    try:
        for generator in generators:
            with suppress(TypeError, ValueError):  # an unusual kind runs on
                generator.__setstate__(type(generator)(0).__getstate__())
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.__setstate__(state)


def rebuilt_parts(env: object) -> list[str]:
    """The attributes of an EzPickle environment, such as a physics engine, that have no copy."""
    if not isinstance(env, EzPickle):
        return []
    return [name for name, value in vars(env).items() if not _Parts(value, env).can_copy]


class _Parts(cloudpickle.Pickler):  # type: ignore[misc]
    """What pickling `value` meets, apart from its `owner`."""

    def __init__(self, value: object, owner: object = None) -> None:
        super().__init__(io.BytesIO())
        self.owner, self.can_copy = owner, True
        self.kinds: set[type] = set()
        self.generators: list[Any] = []
        try:
            self.dump(value)
        except Exception:
            self.can_copy = False

    def persistent_id(self, part: object) -> bool | None:
        self.kinds.add(type(part))
        if isinstance(part, _GENERATORS) and not isinstance(part, random.SystemRandom):
            self.generators.append(part)
            return True
        is_numbers = isinstance(part, np.ndarray) and part.dtype != object
        return is_numbers or part is self.owner or None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Plain pickling loses what was set on an EzPickle environment, or patched into a class."""

    def reducer_override(self, part: object) -> Any:
        if not isinstance(part, gym.Env):
            return super().reducer_override(part)
        patches = _patches(part)
        if not isinstance(part, EzPickle):
            if not patches:
                return NotImplemented
            plain: Any = part.__reduce_ex__(2)
            make, arguments, state = plain[:3]
            return make, arguments, (state, patches), None, None, _restore
        rebuilt = rebuilt_parts(part)
        kept = {name: value for name, value in vars(part).items() if name not in rebuilt}
        recipe = part.__getstate__() if rebuilt else None
        return object.__new__, (type(part),), (recipe, patches | kept), None, None, _restore


def _patches(env: object) -> dict[str, Any]:
    """The methods that a worker's own import of the class would not have."""
    patches = {}
    for name in dir(type(env)):
        method = getattr_static(env, name)
        is_method = isfunction(method) and name not in vars(env) and not name.startswith("__")
        if not (is_method and is_patched(type(env), name)):
            continue
        if hasattr(method, "__wrapped__"):
            # It would be sent as the name that it took over. A bare copy has to be sent whole.
            bare = FunctionType(method.__code__, method.__globals__, closure=method.__closure__)
            bare.__defaults__, bare.__kwdefaults__ = method.__defaults__, method.__kwdefaults__
            method = bare if _Parts(bare, env).can_copy else method
        patches[name] = partial(method, env)
    return patches


def _restore(env: object, saved: tuple[Any, dict[str, Any]]) -> None:
    state, attributes = saved
    if state is not None:
        getattr(env, "__setstate__", vars(env).update)(state)
    vars(env).update(attributes)
