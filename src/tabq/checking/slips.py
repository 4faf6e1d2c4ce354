"""The update as a formula with parts, and each known mistake as a change to a part or two."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import combinations
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats

Parts = dict[str, Any]
ILLEGAL = -1e12  # in a cell that a table does not have


class Probe(NamedTuple):
    """One step, with states and actions by number."""

    q: Floats
    state: int
    action: int = 0
    reward: float = 0.0
    next_state: int = 0
    next_action: int = 0
    alpha: float = 0.25
    gamma: float = 0.8
    epsilon: float = 0.4
    terminated: bool = False
    truncated: bool = False
    seed: int = 0


# What the next state is worth, from its row.
WORTH: dict[str, Callable[[Probe, Any], Any]] = {
    "q-learning": lambda p, row: max(row),
    "expected-sarsa": lambda p, row: (1 - p.epsilon) * max(row) + p.epsilon * sum(row) / len(row),
    "sarsa": lambda p, row: row[p.next_action],
}
_RIGHT: Parts = {
    "cell": lambda p: (p.state, p.action),
    "row": lambda p: p.q[p.next_state],
    "keep": lambda p: 1,
    "sign": 1,
    "rate": lambda p: p.alpha,
    "reward": lambda p: 1,
    "discount": lambda p: p.gamma,
    "minus": lambda p: 1,
    "store": float,
    "ends": lambda p: p.terminated,
}


class Slip(NamedTuple):
    name: str
    parts: Parts


def outcome(probe: Probe, algorithm: str, slips: Iterable[Slip] = ()) -> tuple[Any, float]:
    """The cell that an update with these slips changes, and its new value."""
    parts: Parts = _RIGHT | {"worth": WORTH[algorithm]}
    for slip in slips:
        parts |= slip.parts
    p, cell = probe, parts["cell"](probe)
    old = p.q[cell]
    taken = p.q[parts["old"](p)] if "old" in parts else old  # read from another cell
    future = 0 if parts["ends"](p) else parts["worth"](p, parts["row"](p))
    target = parts["reward"](p) * p.reward + parts["discount"](p) * future
    step = parts["sign"] * parts["rate"](p) * (target - parts["minus"](p) * taken)
    return cell, parts["store"](parts["keep"](p) * (taken if parts.get("from_old") else old) + step)


@cache
def explanations(algorithm: str, count: int) -> list[tuple[Slip, ...]]:
    """Every set of `count` slips that can be made together."""
    # SARSA comes late, since it accounts for any one value of the next state.
    names = {used: f"{used}-for-{algorithm}" for used in WORTH if used != algorithm}
    names |= {used: "wrong-algorithm" for used in names if "expected" in names[used]}
    others = [_slip(name, worth=WORTH[used]) for used, name in names.items()]
    every = combinations(sorted(others + _SLIPS, key=lambda s: s.name.startswith("sarsa")), count)
    keyed = ((slips, [key for name, parts in slips for key in (name, *parts)]) for slips in every)
    return [slips for slips, keys in keyed if len(keys) == len(set(keys))]


def _slip(name: str, **parts: Any) -> Slip:
    return Slip(name, parts)


def _times(factor: float) -> Callable[[Probe], float]:
    return lambda p: factor


_gamma, _here = attrgetter("gamma"), attrgetter("state", "action")
_OTHER_CELLS: list[Callable[[Probe], Any]] = [
    lambda p: (p.next_state, p.action),
    lambda p: (p.next_state, p.next_action),
    lambda p: (p.next_state, p.q[p.next_state].argmax()),
    lambda p: (p.state, p.next_action),
    lambda p: (p.state, p.q[p.state].argmax()),
    lambda p: (p.state, p.q[p.next_state].argmax()),
    lambda p: (p.action % p.q.shape[0], p.state % p.q.shape[1]),
]
_SLIPS = [
    _slip("argmax-for-max", worth=lambda p, row: row.argmax()),
    _slip("argmax-for-max", worth=lambda p, row: len(row) - 1),  # max of a dict is its last key
    _slip("max-from-zero", worth=lambda p, row: max(0, *row)),
    _slip("min-for-max", worth=lambda p, row: min(row)),
    _slip("this-state-for-next", row=lambda p: p.q[p.state]),
    _slip("this-state-for-next", worth=lambda p, row: row[p.q[p.state].argmax()]),
    _slip("wrong-max", worth=lambda p, row: row[p.action]),
    _slip("wrong-max", worth=lambda p, row: row.mean()),
    _slip("wrong-max", worth=lambda p, row: row.sum()),
    _slip("wrong-max", worth=lambda p, row: p.q.max()),
    _slip("wrong-max", worth=lambda p, row: max(p.q[:, p.action])),
    _slip("wrong-max", worth=lambda p, row: max(row[:-1], default=0)),
    _slip("wrong-max", worth=lambda p, row: max(row[1:], default=0)),
    _slip("missing-future", discount=_times(0)),
    _slip("missing-reward", reward=_times(0)),
    _slip("missing-gamma", discount=_times(1)),
    _slip("misplaced-gamma", reward=_gamma),
    _slip("misplaced-gamma", minus=_gamma),
    _slip("misplaced-gamma", reward=_gamma, minus=_gamma),
    _slip("misplaced-gamma", reward=_gamma, discount=_times(1)),
    _slip("misplaced-gamma", minus=_gamma, discount=_times(1)),
    _slip("misplaced-gamma", keep=_gamma, discount=_times(1)),
    _slip("misplaced-gamma", discount=lambda p: p.gamma**2),
    _slip("misplaced-gamma", discount=lambda p: 1 - p.gamma),
    _slip("missing-minus-q", minus=_times(0)),
    _slip("extra-minus-q", minus=_times(2)),
    _slip("wrong-sign", sign=-1),
    _slip("wrong-sign", minus=_times(-1)),
    _slip("wrong-sign", reward=_times(-1)),
    _slip("wrong-sign", discount=lambda p: -p.gamma),
    _slip("missing-alpha", rate=_times(1)),
    _slip("misplaced-alpha", rate=lambda p: 1 - p.alpha),
    _slip("misplaced-alpha", minus=lambda p: 1 / p.alpha),
    _slip("misplaced-alpha", discount=lambda p: p.gamma / p.alpha),
    _slip("misplaced-alpha", discount=lambda p: p.gamma / p.alpha, minus=lambda p: 1 / p.alpha),
    _slip("swapped-alpha-gamma", rate=_gamma, discount=lambda p: p.alpha),
    _slip("overwrites-q", keep=_times(0)),
    _slip("adds-q-twice", keep=_times(2)),
    _slip("integer-table", store=np.trunc),
    _slip("integer-table", store=np.round),
    *(_slip("wrong-cell", cell=cell) for cell in _OTHER_CELLS),
    *(_slip("wrong-cell", cell=cell, old=_here, from_old=True) for cell in _OTHER_CELLS),
    *(_slip("wrong-cell", cell=cell, old=_here) for cell in _OTHER_CELLS[:1]),
    *(_slip("wrong-cell", old=cell) for cell in _OTHER_CELLS),
]
INVERTED_END = _slip("inverted-end", ends=lambda p: not p.terminated)
PAST_END = _slip("bootstraps-past-end", ends=lambda p: False)
LIMIT_AS_END = _slip("time-limit-as-end", ends=lambda p: True)
NO_UPDATE = _slip("no-update-at-end", keep=_times(1), rate=_times(0))
