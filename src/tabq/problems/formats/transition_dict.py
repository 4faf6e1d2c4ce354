"""A dict in Gymnasium's form: P[state][action] lists (probability, next state, reward, done)."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError
from tabq.problems.mdp import MDP
from tabq.problems.probabilities import UNIFORM_START, ending_note, normalised

FORM = "P[state][action] must list (probability, next state, reward, done)"


def is_transition_dict(source: object) -> bool:
    """Whether it begins as one does, with three levels above a probability."""
    for _ in range(3):
        entries = _items(source) if isinstance(source, Mapping | list | tuple) else ()
        source = next((entry for _, entry in entries if entry not in ({}, [], ())), None)
    return isinstance(source, list | tuple)


def mdp_from_dict(
    P: object, name: str = "P", label_of: Callable[[Any], Hashable] = lambda x: x
) -> MDP:
    """`label_of` restores the labels of a dict that has been through JSON."""
    own, rows = [], []
    for state, choices in _items(P, "P"):
        own.append(state := label_of(state))
        for action, outcomes in _items(choices, f"P[{state!r}]"):
            where = f"P[{state!r}][{action!r}]"
            for _, outcome in _items(outcomes, where):
                chance, target, reward, *done = _checked(outcome, where)
                rows.append((state, label_of(action), label_of(target), chance, reward, any(done)))
    if not rows:
        raise TabqError(f"it has no transitions: {FORM}.")
    sources, taken, targets, chances, rewards, endings = zip(*rows, strict=True)
    try:
        states, (state, next_state) = _numbered(own, sources, targets)
        actions, (action,) = _numbered([], taken)
    except TypeError:
        raise TabqError(f"{FORM}, and a next state must be a number, a name or a tuple.") from None

    def place(pair: int) -> str:
        return f"P[{states[pair // len(actions)]!r}][{actions[pair % len(actions)]!r}]"

    probability, notes = normalised(state * len(actions) + action, np.array(chances), place)
    idle = np.bincount(state, minlength=len(states)) == 0
    return MDP.from_outcomes(
        states,
        actions,
        state=state,
        action=action,
        next_state=next_state,
        probability=probability,
        reward=rewards,
        terminated=endings,
        name=name,
        notes=(*notes, *ending_note(states, idle, "with no actions"), UNIFORM_START),
    )


def _items(given: object, where: str = "") -> Iterable[tuple[Any, Any]]:
    if isinstance(given, Mapping):
        return given.items()
    if isinstance(given, list | tuple):
        return enumerate(given)
    raise TabqError(f"{FORM}, but {where} is a {type(given).__name__}.")


def _checked(outcome: object, where: str) -> tuple[Any, ...]:
    if isinstance(outcome, list | tuple) and len(outcome) in (3, 4):
        chance, target, reward, *done = outcome
        is_flag = all(isinstance(flag, Real | np.bool_) and flag in (0, 1) for flag in done)
        is_real = all(isinstance(number, Real) for number in (chance, reward))
        if is_flag and is_real:
            with suppress(OverflowError):
                return float(chance), target, float(reward), *done
    raise TabqError(f"{FORM}, but {where} holds {repr(outcome)[:80]}.")


def _numbered(first: list[Any], *columns: Sequence[Any]) -> tuple[Sequence[Hashable], list[Ints]]:
    """Whole numbers go by size, so that they index a Q-table, and other labels as they are met."""
    met = dict.fromkeys([*first, *(label for column in columns for label in column)])
    labels: Any = [label.item() if isinstance(label, np.generic) else label for label in met]
    if all(type(label) is int for label in labels):
        labels.sort()
        labels = range(len(labels)) if labels == list(range(len(labels))) else labels
    place_of = {label: place for place, label in enumerate(labels)}
    return labels, [np.array([place_of[label] for label in column]) for column in columns]
