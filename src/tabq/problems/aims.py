"""Holding a model to a horizon, or to its long-run average."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.problems.horizon import Unrolled
from tabq.problems.mdp import MDP
from tabq.problems.outcomes import reached_from
from tabq.problems.problem import episodes_end
from tabq.settings.declaration import checked, split
from tabq.settings.problems import Aim


def aim_in(options: Mapping[str, Any]) -> dict[str, Any]:
    """The horizon or the average, checked, if the options ask for either."""
    aim = {name: it for name, it in checked(Aim, split(Aim, options)[0]).items() if it}
    if len(aim) > 1:
        raise TabqError("Aim for the total over a horizon, or the long-run average, not both.")
    for name in aim if options.get("time_limit") else ():
        raise TabqError(f"time_limit does not go with {name}, which says how long counts.")
    return aim


def aimed(mdp: MDP, horizon: int | None = None, average: bool = False) -> MDP:
    if not (horizon or average):
        return mdp
    mdp = mdp.base
    if mdp.time_limit not in (None, horizon):
        note = f"The problem's own limit of {mdp.time_limit:,} steps plays no part."
        mdp = replace(mdp, time_limit=None, notes=(*mdp.notes, note))
    if horizon:
        return Unrolled(mdp, horizon)
    if not mdp.has_endings:
        return replace(mdp, average=True)
    # A state that only leads to itself, for nothing, is one more place to settle in.
    ends = mdp.terminated & ~(mdp.resting & mdp.allowed.any(axis=1))[mdp.next_state]
    endless = replace(mdp, terminated=ends, average=True)
    if endless.can_end or (mdp.can_end and mdp.reward_range.highest <= 0 and _can_always_end(mdp)):
        raise episodes_end(mdp.name)
    return endless


def _can_always_end(mdp: MDP) -> bool:
    source = np.repeat(
        np.arange(mdp.n_states, dtype=np.int32), np.diff(mdp.offsets[:: mdp.n_actions])
    )
    order = np.argsort(mdp.next_state)
    offsets = np.searchsorted(mdp.next_state[order], np.arange(mdp.n_states + 1))
    last = np.bincount(source, mdp.terminated, mdp.n_states) > 0
    can_end = reached_from(last, offsets, source[order], ~mdp.terminated[order])
    return bool(can_end[mdp.reachable].all())
