"""Outcomes from a user's functions, by visiting every state that they can reach."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tabq.arrays import Ints
from tabq.errors import TabqError, whole_number
from tabq.problems.parts import numbers_in
from tabq.problems.probabilities import normalised, start_chances

MOST_OUTCOMES = 50_000_000


def outcomes_of_functions(
    start: object,
    actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable],
    outcomes: Callable[[Any, Any], object],
    max_states: int,
    costs: bool,
) -> dict[str, Any]:
    """The arguments of `MDP.from_outcomes`."""
    limit = whole_number("max_states", max_states, 1, 2**31 - 1)
    firsts = start if isinstance(start, Mapping) else {hashable_state("start", start): 1}
    states = {label: row for row, label in enumerate(firsts)}  # numbered as they are met
    choices: dict[Hashable, int] = {}
    waiting, queued = list(firsts), set(states.values())
    everywhere = [] if callable(actions) else distinct_actions(actions)
    whole, real = array("i"), array("d")  # (state, action, next state, done), (chance, reward)

    for label in waiting:
        state = states[label]
        for name in distinct_actions(actions(label), label) if callable(actions) else everywhere:
            action, before = choices.setdefault(name, len(choices)), len(real)
            for outcome in _each("outcomes", outcomes(label, name), label, name):
                chance, after, reward, done = _unpacked(outcome, label, name)
                if chance == 0:
                    continue
                if (target := states.setdefault(after, len(states))) >= limit:
                    raise TabqError(
                        f"More than {limit:,} states can be reached; the latest is {after!r}. "
                        "Bound what grows, or raise max_states."
                    )
                whole.extend((state, action, target, done))
                real.extend((chance, reward))
                if len(real) > 2 * MOST_OUTCOMES:
                    raise TabqError(f"The problem has more than {MOST_OUTCOMES:,} outcomes.")
                if not done and target not in queued:
                    queued.add(target)
                    waiting.append(after)
            if len(real) == before:
                raise TabqError(f"In state {label!r}, action {name!r} has no possible outcome.")

    def place(pair: int) -> str:
        state, action = divmod(int(pair), len(choices))
        return f"In state {list(states)[state]!r}, action {list(choices)[action]!r}"

    if not real:
        raise TabqError(f"The start {waiting[0]!r} has no actions, so there is nothing to do.")
    source, taken, arrival, ends = np.asarray(whole).reshape(-1, 4).T
    chances, rewards = np.asarray(real).reshape(-1, 2).T
    chances, notes = normalised(source.astype(np.int64) * len(choices) + taken, chances, place)
    labels, row = in_order(list(states), np.unique(source).tolist())
    # If the first state offers every action, they were met in the user's own order.
    is_listed = len(np.unique(taken[source == source[0]])) == len(choices)
    names, column = in_order(list(choices), () if is_listed else range(len(choices)))
    return {
        "states": labels,
        "actions": names,
        "state": row[source],
        "action": column[taken],
        "next_state": row[arrival],
        "probability": chances,
        "reward": 0 - rewards if costs else rewards,
        "terminated": ends,
        "start": start_chances(firsts, labels),
        "notes": notes,
    }


def in_order(labels: list[Hashable], used: Sequence[int]) -> tuple[list[Hashable], Ints]:
    """Labels made of numbers rise, so that an array's order is the natural one. Returns them and
    each one's new place. They stay as they were met unless all that are `used` are such."""
    keys = list(map(numbers_in, labels))
    order = list(range(len(labels)))
    if used and all(keys[place] for place in used):
        order.sort(key=lambda place: (not keys[place], keys[place]))
    return [labels[place] for place in order], np.argsort(order).astype(np.int32)


def distinct_actions(offered: object, *state: Hashable) -> list[Hashable]:
    # A set's order changes from run to run, and the numbering must not.
    if isinstance(offered, set | frozenset):
        offered = sorted(offered, key=lambda action: (numbers_in(action), repr(action)))
    labels = list(_each("actions", offered, *state))
    try:
        return list(dict.fromkeys(labels))
    except TypeError:
        raise TabqError(f"Actions must be hashable, such as tuples, not {labels!r:.200}.") from None


def _each(function: str, returned: object, *arguments: Hashable) -> Iterator[Any]:
    if not isinstance(returned, Iterable) or isinstance(returned, str):
        call = f"{function}({', '.join(map(repr, arguments))})" if arguments else function
        raise TabqError(f"{call} must give a list, not {returned!r}.")
    return iter(returned)


def _unpacked(outcome: Any, state: Hashable, action: Hashable) -> tuple[float, Any, float, bool]:
    try:
        chance, after, reward, done = outcome if len(outcome) == 4 else (*outcome, False)
        hash(after)
        if done in (True, False):
            return float(chance), after, float(reward), bool(done)
    except (TypeError, ValueError, OverflowError):
        pass
    raise TabqError(
        f"In state {state!r}, action {action!r}: an outcome is (probability, next state, reward) "
        f"or (probability, next state, reward, done), with a hashable state, not {outcome!r}."
    )


def hashable_state(what: str, state: object) -> Hashable:
    try:
        hash(state)
    except TypeError:
        raise TabqError(
            f"{what} must be hashable, and {state!r} is not hashable: a step could change it in "
            "place. Make the state a tuple or a frozen dataclass."
        ) from None
    return state
