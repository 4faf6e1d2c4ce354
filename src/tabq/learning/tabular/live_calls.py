"""The compiled calls of the live loop, made cheap enough for every step of an environment."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tabq.compiling import compiled, specialised
from tabq.learning.episodes import Episodes
from tabq.learning.tabular.learner import NONE, Learner, transition
from tabq.learning.tabular.own_code import kernel_for


class LiveCalls(NamedTuple):
    """Each returns the next action, or NONE if the episode is over."""

    begin: Callable[[int], int]
    observe: Callable[[int, float, int, bool, bool, float], int]
    retry: Callable[[int, int, float, int, bool, float], None]  # a restart is no episode's step


def live_calls(learner: Learner, record: Episodes) -> LiveCalls:
    # Numba takes ten times as long to accept a record as an array that holds it.
    status, current = (np.asarray(one).reshape(1) for one in (learner.status, record.current))
    parts = (learner[:-1], status, record[:-1], current)
    step = (0, 0.0, 0, False, False, 1.0)
    return LiveCalls(
        partial(specialised(kernel_for(learner, _begin), parts, 0), parts),
        partial(specialised(kernel_for(learner, _observe), parts, *step), parts),
        partial(kernel_for(learner, _retry), parts),
    )


@compiled
def _begin(parts: Any, state: int) -> int:
    learner_fields, status, _, current = parts
    current[0]["state"] = state
    return Learner(*learner_fields, status[0]).act(state)  # type: ignore[call-arg]


@compiled
def _observe(
    parts: Any, action: int, reward: float, arrival: int, ended: bool, is_cut: bool, time: float
) -> int:
    learner_fields, status, record_fields, current = parts
    learner = Learner(*learner_fields, status[0])  # type: ignore[call-arg]
    record = Episodes(*record_fields, current[0])  # type: ignore[call-arg]
    is_cut = is_cut or record.is_last_step()
    state = record.current["state"]
    step = transition(learner, state, action, reward, arrival, ended, is_cut, time)
    learner.observe(step)
    record.current["state"] = record.note(learner, step)
    return NONE if ended or is_cut else learner.act(arrival)


@compiled
def _retry(
    parts: Any, state: int, action: int, reward: float, arrival: int, ended: bool, time: float
) -> None:
    learner = Learner(*parts[0], parts[1][0])  # type: ignore[call-arg]
    step = transition(learner, state, action, reward, arrival, ended, False, time)
    learner.tally(step)
    learner.rule.learn(learner, step)
    learner.restarts.tour["steps"] += 1
