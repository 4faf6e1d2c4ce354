"""Which entry of an array belongs to which state. An array has no labels to say."""

import math
from collections.abc import Hashable, Iterator
from itertools import permutations
from typing import Any, cast

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError
from tabq.evaluation.tables.lookup import Entries
from tabq.problems.growing import GrowingStates
from tabq.problems.horizon import without_steps_left
from tabq.problems.labels import listed
from tabq.problems.parts import MetLabels, numbers_in
from tabq.problems.problem import Problem
from tabq.problems.spaces import States

Shape = tuple[int, ...]
BY_STATE = "The array was indexed by the state itself."
_BY_LABEL = "Give a dict, such as dict(zip(states, array)), or the result that the array came from."


def read_array(given: object, problem: Problem) -> Entries:
    """Its `q` has a row for each state or, if the array holds actions, one number for each."""
    array, n_actions = _numbers(given, problem), len(problem.actions)
    has_rows = array.ndim > 1 and array.shape[-1] == n_actions
    for spare in (False, True):  # a reading that uses the whole array comes first
        rows = _places(problem, array.shape[:-1], spare) if has_rows else None
        cells = _places(problem, array.shape, spare) if array.ndim else None
        if rows is not None:
            _require_one_reading(array, cells is not None)
            return Entries(array.reshape(-1, n_actions)[rows])
        if cells is not None:
            return Entries(array.ravel()[cells])
    for axes in permutations(range(array.ndim)) if 1 < array.ndim < 5 else ():
        *leading, last = array.transpose(axes).shape
        if last == n_actions and _places(problem, tuple(leading), spare=False) is not None:
            remedy = "table.T" if array.ndim == 2 else f"table.transpose{axes}"
            raise TabqError(
                f"{misshapen(problem.base, array.shape)} It would fit transposed, as {remedy}."
            )
    raise misshapen(problem.base, array.shape)


def read_by_state(given: Any, problem: Problem, examples: Iterator[Any]) -> Entries:
    """For states that are numbered as they are met. The array's indices become those of `problem`,
    which has none yet. `examples` are labels of some, which show how many axes a state takes."""
    array, steps = _numbers(given, problem), problem.horizon
    states = cast(GrowingStates, problem.states)
    example = next(examples)
    own = without_steps_left(example) if steps else example
    if not (count := len(numbers_in(own))):
        raise TabqError(f"An array cannot be indexed by a state such as {own!r}. {_BY_LABEL}")

    def fits(shape: Shape) -> bool:
        return len(shape) == count or (len(shape) == count + 1 and shape[0] == steps)

    has_rows = array.shape[-1:] == (len(problem.actions),) and fits(array.shape[:-1])
    if has_rows:
        _require_one_reading(array, fits(array.shape))
    elif not fits(array.shape):
        raise TabqError(
            f"An array of shape {array.shape} cannot be indexed by a state such as {own!r}, with "
            f"or without an axis for the {len(problem.actions):,} actions. {_BY_LABEL}"
        )
    shape = array.shape[:-1] if has_rows else array.shape
    if steps and len(shape) == 1 < steps and len(array) % steps == 0:
        _require_too_few_for_each_step(array, steps, {own, *map(without_steps_left, examples)})
    for index in np.ndindex(shape):
        label: Hashable = index[-count:] if count > 1 else index[-1]
        if len(index) > count:  # from the first step to the last
            left = shape[0] - index[0]
            label = (left, label) if len(example) == 2 else (left, *index[1:])
        states.add_written(str(label), label)
    return Entries(array.reshape(len(states), *array.shape[len(shape) :]), notes=(BY_STATE,))


def _numbers(given: object, problem: Problem) -> Floats:
    try:
        array = np.asarray(given, dtype=float)
    except (TypeError, ValueError, OverflowError):
        raise TabqError(
            "A policy is an action, a function, a result, or a table: a dict, a file or an array."
        ) from None
    require_known_order(problem)
    return array


def require_known_order(problem: Problem) -> None:
    """Of the actions, for anything that gives them by their places."""
    if isinstance(problem.actions, MetLabels):
        raise TabqError(
            f"It is unclear which place in a row is which action of {problem.name}, since its "
            f"first state does not offer them all: {listed(problem.actions)}. List just these in "
            "all_actions, or give a dict with each state's action, or its {action: value}, or the "
            "result that the table came from."
        )


def _require_one_reading(array: Floats, fits_as_actions: bool) -> None:
    """`array` fits with a row for each state. Rows that add up to 1 are chances."""
    could_be_actions = fits_as_actions and np.isin(array, range(-1, array.shape[-1])).all()
    if could_be_actions and array.any() and (array.sum(axis=-1) != 1).any():
        raise TabqError(
            f"An array of shape {array.shape} could hold a row of values for each state, or an "
            "action for each step and state. Give a function, or a dict keyed by state."
        )


def _require_too_few_for_each_step(array: Floats, steps: int, seen: set[Hashable]) -> None:
    """A model's table under a horizon is flat, with a row for each step and state."""
    if len(seen) * steps <= len(array):
        raise TabqError(
            f"An array of shape {array.shape} could have a row for each state, or for each step "
            "and state. For the first, give dict(enumerate(array)). For the second, give "
            f"array.reshape{steps, len(array) // steps, *array.shape[1:]}."
        )


def misshapen(problem: Problem, shape: Shape) -> TabqError:
    n_states, n_actions = len(problem.states), len(problem.actions)
    return TabqError(
        f"{problem.name} has {n_states:,} states and {n_actions:,} actions, "
        f"so its table has shape {n_states, n_actions} and its policy {(n_states,)}, not {shape}."
    )


def _places(problem: Problem, shape: Shape, spare: bool) -> Ints | None:
    """Where each state lies among leading axes of this shape, flattened. None if it cannot say.

    With `spare`, the axes may run on past the largest state.
    """
    if not (steps := problem.horizon):
        return _untimed_places(problem, shape, spare)
    if (places := _untimed_places(problem, shape, spare)) is not None:
        return np.tile(places, steps)
    if shape == (len(problem.states),):
        return np.arange(shape[0])
    if shape[0] == steps and (places := _untimed_places(problem, shape[1:], spare)) is not None:
        # The array runs from the first step to the last, and a live problem's rows the other way.
        step = np.arange(steps)[:: 1 if problem.has_model else -1, None]
        return np.asarray((step * math.prod(shape[1:]) + places).ravel())
    return None


def _untimed_places(problem: Problem, shape: Shape, spare: bool) -> Ints | None:
    states, grid = problem.base.states, problem.base.grid
    if isinstance(states, States):
        axes = tuple(map(len, states.digits))[bool(problem.horizon) :]
    elif grid or isinstance(states, range) or problem.is_game:
        axes = (grid.height, grid.width) if grid else (len(states),)
    else:
        return _by_label(problem.base, shape, spare)
    return np.arange(math.prod(axes)) if shape in (axes, (math.prod(axes),)) else None


def _by_label(problem: Problem, shape: Shape, spare: bool) -> Ints | None:
    """By the state itself where that is whole numbers, or else in the order of the states."""
    states, acting = problem.states, np.flatnonzero(problem.allowed.any(axis=1))
    parts = [numbers_in(states[row]) for row in acting.tolist()]
    by_state = _indices(parts, shape)
    places = np.arange(len(states))
    if shape == (len(states),):
        is_unclear = isinstance(states, MetLabels) and len(acting) > 1 and not all(parts)
        if is_unclear if by_state is None else (by_state != acting).any():
            raise TabqError(
                f"It is unclear which row of the array is which state of {problem.name}, whose "
                f"states are in the order {listed(states)}. {_BY_LABEL}"
            )
        return places
    if by_state is None or not (spare or tuple(np.max(parts, axis=0) + 1) == shape):
        return None
    places[:], places[acting] = 0, by_state
    return places


def _indices(parts: list[tuple[Any, ...]], shape: Shape) -> Ints | None:
    if not all(len(own) == len(shape) and all(x % 1 == 0 for x in own) for own in parts):
        return None
    try:
        return np.asarray(np.ravel_multi_index(tuple(np.array(parts, dtype=np.int64).T), shape))
    except (ValueError, OverflowError):  # some lie outside it
        return None
