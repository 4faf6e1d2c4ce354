"""What a policy's module is made of. Only the standard library may be used here."""

import array
import bisect
import dataclasses
import hashlib
import random
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tabq.problems.growing import SPELLED_OUT
from tabq.problems.spaces import Cut, Layout, leaf_values
from tabq.problems.tables.columns import plain_name

Options = list[int] | None  # the places of the allowed actions, if they are known
# From a state, which under a horizon is (steps left, state): each action's chance, or nothing.
Part = Callable[[Any, Options], Mapping[int, float]]


def acting(parts: list[Part], actions: list[Any], horizon: int | None, offered: Any) -> Any:
    def act(state: Any, mask: Any = None, *, allowed: Any = None, steps_left: Any = None) -> Any:
        """The action for a state. `allowed` lists those to choose from, or `mask` marks them."""
        if horizon and steps_left not in range(1, horizon + 1):
            raise ValueError(f"steps_left must be from 1 to {horizon}.")
        if not horizon and steps_left is not None:
            raise ValueError("This policy takes no steps_left.")
        if mask is None and (allowed is not None or offered):
            keys = offered(state) if allowed is None else set(map(key_of, allowed))
            mask = [key_of(action) in keys for action in actions]
        options = None
        if mask is not None:
            options = [a for a, is_on in zip(range(len(actions)), mask, strict=True) if is_on]
        for part in parts if options != [] else ():
            if chances := part((steps_left, state) if horizon else state, options):
                places = [*chances]
                if len(places) > 1:
                    places = random.choices(places, [*chances.values()])
                return actions[places[0]]
        raise ValueError(f"The policy has no allowed action for the state {state!r}.")

    return act


def from_table(table: dict[str, list[Any]], label: Callable[[Any], Any]) -> Part:
    def look_up(state: Any, options: Options) -> Mapping[int, float]:
        """An entry lists places in `actions`, the best first, or pairs of a place and a chance."""
        own = label(state)
        entry = table.get(key_of(own), table.get(key_of(str(plain(own)))))
        if entry == []:
            raise ValueError(f"The policy has no action for the state {state!r}.")
        if entry and isinstance(entry[0], list):
            return {a: chance for a, chance in entry if options is None or a in options}
        return dict.fromkeys([a for a in entry or () if options is None or a in options][:1], 1)

    return look_up


def from_rule(rule: Any, places: dict[str, int], record: Any, is_timed: bool, counts: bool) -> Part:
    def follow(state: Any, options: Options) -> Mapping[int, float]:
        more, state = ({"steps_left": state[0]} if counts else {}), state[1] if is_timed else state
        choice = rule(named(record, state), **more)
        if choice is None and key_of(None) not in places:
            return {}
        chances = choice.items() if isinstance(choice, Mapping) else [(choice, 1)]
        found = {places.get(key_of(action), -1): p for action, p in chances if p}
        if not set(found) <= set(places.values() if options is None else options):
            raise ValueError(f"In state {state!r} the rule's choice, {choice!r}, is not allowed.")
        return found

    return follow


def offered_in(actions: Callable[[Any], Any], record: Any, state: Any) -> set[str]:
    return set(map(key_of, actions(named(record, state))))


def named(record: Any, state: Any) -> Any:
    """A user's function may ask a state for its parts by name."""
    fits = record and type(state) in (tuple, list) and len(state) == len(record._fields)
    return record(*state) if fits else state


def from_scores(encode: Callable[[Any], Any], scores: Callable[[Any], Any]) -> Part:
    def best(state: Any, options: Options) -> Mapping[int, float]:
        q = scores(encode(state)[None])[0].tolist()
        return {max(options or range(len(q)), key=lambda action: q[action]): 1}

    return best


def first_of(order: Sequence[int]) -> Part:
    def first(_: Any, options: Options) -> Mapping[int, float]:
        return dict.fromkeys([a for a in order if options is None or a in options][:1], 1)

    return first


def ask_for_options(state: Any, options: Options) -> Mapping[int, float]:
    if options is None:
        raise ValueError(f"Say which actions the state {state!r} allows, with allowed=[...].")
    return {}


def key_of(label: Any) -> str:
    return repr(plain(label))


def plain(label: Any) -> Any:
    """Numbers, text and tuples, in one form for all labels that are equal."""
    label = label.tolist() if hasattr(label, "tolist") else label
    if dataclasses.is_dataclass(label):
        label = [getattr(label, field.name) for field in dataclasses.fields(label)]
    if isinstance(label, tuple | list):
        return tuple(map(plain, label))
    if isinstance(label, set | frozenset):
        return "{" + ", ".join(sorted(map(key_of, label))) + "}"
    if isinstance(label, int) or (isinstance(label, float) and label.is_integer()):
        return int(label)
    return label if label is None or isinstance(label, float) else str(label)


def flat(value: Any, most: float = float("inf")) -> list[Any]:
    """Its single parts. An array of more than `most` numbers is known by a digest."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=str)]
    if hasattr(value, "dtype") and value.size > most and value.dtype.kind in "biuf":
        numbers = array.array("d" if value.dtype.kind == "f" else "q", value.ravel().tolist())
        return ["#" + hashlib.blake2b(numbers, digest_size=8).hexdigest()]
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, tuple | list):
        return [x for each in value for x in flat(each, most)]
    return [value]


def as_met(function: Any, observation: Any) -> Any:
    """A hashable state is its own label. Arrays, lists and dicts become one flat tuple."""
    state = function(observation) if function else observation
    try:
        hash(state)
    except TypeError:
        parts = flat(state, SPELLED_OUT)
        return parts[0] if len(parts) == 1 else parts
    return state


def in_space(layout: Layout, digits: list[range], cuts: list[Cut | None], observation: Any) -> Any:
    """Its numbers, each as its bin if it has any. The outer bins reach to infinity."""
    label = []
    for value, digit, cut in zip(flat(leaf_values(layout, observation)), digits, cuts, strict=True):
        if cut:
            low, high, count = cut
            value = int(min(max((value - low) * (count / (high - low)), 0), count - 1))
        label.append(digit[digit.index(value)])
    return label[0] if "range" in layout else label


def as_logged(names: Sequence[str], ranges: list[Any], is_timed: bool, state: Any) -> Any:
    """From readings, in the columns' order or by name. Those that were cut become their ranges."""
    if is_timed:
        return state[0], as_logged(names, ranges, False, state[1])
    if hasattr(state, "keys"):
        named = {plain_name(str(key)): value for key, value in dict(state).items()}
        state = [named[plain_name(name.removeprefix("obs["))] for name in names]
    parts = list(state) if getattr(state, "ndim", 0) or isinstance(state, tuple | list) else [state]
    for place, (edges, labels) in enumerate(ranges):
        if edges and parts[place] not in labels:
            if (reading := float(str(parts[place]))) != reading:
                raise ValueError(f"The state {state!r} holds NaN.")
            parts[place] = labels[bisect.bisect_right(edges, reading)]
    return parts[0] if len(parts) == 1 else parts
