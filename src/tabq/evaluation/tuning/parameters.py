"""The values that a rule's parameters may take, and the search among them."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tabq.errors import TabqError, number, whole_number
from tabq.problems.gym_ids import parse_env_args
from tabq.problems.parts import is_number, plain_label

MOST_LISTED = 2000  # so many candidates are each tried; among more, an optimiser searches

Candidate = tuple[float, ...]  # for each parameter, a place among its choices or a real number


class Parameter(NamedTuple):
    choices: Sequence[Any] | None  # None for a real interval
    bounds: tuple[float, float]  # of the interval, or of the places among the choices

    @staticmethod
    def of(name: str, given: Any) -> "Parameter":
        """A tuple of two numbers is an interval. Text, or anything single, is the only choice."""
        if isinstance(given, tuple) and len(given) == 2 and all(map(is_number, given)):
            low, high = (number(f"Each end of {name}", end) for end in given)
            if low >= high:
                raise TabqError(f"In {name}, {low:g} must be below {high:g}.")
            return Parameter(None, (low, high))
        if isinstance(given, str | Mapping) or not np.iterable(given):
            given = [given]
        elif not isinstance(given, range):
            given = sorted(given, key=str) if isinstance(given, set | frozenset) else given
            given = [*map(plain_label, given)]
        if not given:
            raise TabqError(f"{name} was given no values to try.")
        return Parameter(given, (0, len(given) - 1))

    def at(self, place: float) -> Any:
        return place if self.choices is None else self.choices[int(place)]


def spelled(arguments: Mapping[str, Any]) -> str:
    """Such as "level 17, cap 5"."""
    return ", ".join(f"{name} {short_text(value)}" for name, value in arguments.items())


def short_text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else getattr(value, "__name__", str(value))


def parameters_in(texts: str | Iterable[str] | Mapping[str, Any]) -> dict[str, Any]:
    """From the command line's NAME=VALUES, what Python would be given."""
    if isinstance(texts, Mapping):
        return dict(texts)
    given: dict[str, Any] = {}
    for text in [texts] if isinstance(texts, str) else texts:
        name, _, values = (part.strip() for part in str(text).partition("="))
        if not (name and values) or name in given:
            raise TabqError(
                "Give each parameter once, as in level=10..18, cap=3,5,7 or share=0.1:0.9, "
                f"unlike {text!r}."
            )
        given[name] = _values_in(name, values)
    return given


def _values_in(name: str, text: str) -> Any:
    ends = [_literal(part.strip()) for part in text.replace("..", ":").split(":")]
    if len(ends) == 1 or not all(map(is_number, ends)):
        listed = _literal(f"[{text}]")  # which keeps the commas inside a tuple or a quoted text
        return listed if type(listed) is list else [_literal(x.strip()) for x in text.split(",")]
    if ".." in text and len(ends) <= 3 and all(isinstance(end, int) for end in ends):
        return range(ends[0], ends[1] + 1, whole_number(f"The step of {name}", [*ends, 1][2], 1))
    if len(ends) > 2:
        raise TabqError(
            f"Only whole numbers take a step, as in {name}=0..100..5. In place of {text!r}, list "
            "the values with commas, or give an interval as LOW:HIGH."
        )
    return tuple(ends)


def _literal(text: str) -> Any:
    return parse_env_args(f"value={text}")["value"]


def search(
    parameters: Sequence[Parameter],
    values_of: Callable[[list[Candidate]], list[float]],
    generations: int,
    seed: int,
) -> bool:
    """Asks for the values of every candidate, and says so, or else for those of promising ones.

    A rule's value rises and falls in steps, which differential evolution does not mind.
    """
    if math.prod(len(it.choices) if it.choices else math.inf for it in parameters) <= MOST_LISTED:
        values_of([*itertools.product(*(range(len(it.choices or ())) for it in parameters))])
        return True
    import scipy.optimize

    evolve: Any = scipy.optimize.differential_evolution  # its stubs have no vectorised form
    try:
        evolve(
            lambda columns: -np.array(values_of([*map(tuple, columns.T.tolist())])),
            [it.bounds for it in parameters],
            integrality=[it.choices is not None for it in parameters],
            maxiter=generations,
            tol=1e-7,
            seed=np.random.default_rng(seed),
            polish=False,
            vectorized=True,
            updating="deferred",
        )
    except RuntimeError as error:  # in which SciPy wraps a ValueError
        raise error.__cause__ or error from None
    return False
