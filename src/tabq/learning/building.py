"""Making a learner from its settings, and taking one apart to copy or save it."""

from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import numpy as np

from tabq.arrays import apart
from tabq.errors import TabqError
from tabq.learning.algorithms import ALGORITHMS, EXPLORERS
from tabq.learning.experience import empty_experience
from tabq.learning.learner import NONE, STATUS, Learner
from tabq.learning.settings import Settings, Task, has_free_steps, optimistic_value
from tabq.randomness import stream, stream_at

UNROLLED_ACTIONS = 8

Parts = TypeVar("Parts")


def new_learner(task: Task, settings: Settings) -> Learner:
    shape = (task.n_states, task.n_actions)
    if settings.q_init == "random":
        q = np.random.default_rng(settings.seed).uniform(-0.01, 0.01, shape)
    elif settings.q_init == "optimistic" and task.rewards:
        q = np.full(shape, optimistic_value(task.rewards, settings.gamma), dtype=float)
    else:
        q = np.full(shape, settings.q_init, dtype=float)
    status = apart(np.zeros(1, STATUS))[0]
    status["next_action"] = NONE
    algorithm = ALGORITHMS[settings.algorithm]
    remembers = algorithm.plans or (settings.gamma == 1 and has_free_steps(task))
    few = task.n_actions <= UNROLLED_ACTIONS
    return Learner(
        rule=algorithm.build(settings, q),
        explorer=EXPLORERS[settings.exploration].build(settings, q),
        q=q,
        allowed=task.allowed,
        actions=tuple(range(task.n_actions)) if few else np.arange(task.n_actions),
        visits=np.zeros(shape, np.int64),
        state_visits=np.zeros(task.n_states, np.int64),
        last_greedy=np.zeros(task.n_states, np.uint32),
        experience=empty_experience(shape, task.n_outcomes) if remembers else None,
        alpha=settings.alpha_schedule,
        gamma=settings.gamma,
        free_step_gamma=(
            settings.gamma if settings.free_step_gamma is None else settings.free_step_gamma
        ),
        rng=stream(settings.seed, "learner"),
        status=status,
    )


def with_room(learner: Learner) -> Learner:
    """For problems whose number of outcomes is not known beforehand."""
    experience = learner.experience
    if experience is None or experience.used[0] < len(experience.outcomes):
        return learner
    return learner._replace(experience=experience.doubled())


def arrays_in(parts: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Each array inside nested named tuples, under a name such as `learner.rule.halves`."""
    if isinstance(parts, np.ndarray | np.void):
        yield name, np.asarray(parts)[:1] if name.endswith(".rng") else np.asarray(parts)
    for field in getattr(parts, "_fields", ()):
        yield from arrays_in(getattr(parts, field), f"{name}.{field}")


def filled(parts: Parts, name: str, arrays: Mapping[str, Any]) -> Parts:
    """`parts`, with a copy of the matching entry of `arrays` in place of each of its arrays."""
    if name.endswith(".rng"):
        return stream_at(arrays[name].astype(np.uint64, casting="no").reshape(1))  # type: ignore[return-value]
    if isinstance(parts, np.ndarray | np.void):
        array = np.array(arrays[name], order="C")
        may_grow = name.endswith(".outcomes") and array.ndim == 1 and len(array) > 0
        if array.dtype != parts.dtype or not (array.shape == parts.shape or may_grow):
            raise TabqError(f"{name} has the wrong shape or type")
        return array[()] if array.ndim == 0 else array  # type: ignore[return-value]
    if not (fields := getattr(parts, "_fields", ())):
        return parts
    return type(parts)(*[filled(getattr(parts, f), f"{name}.{f}", arrays) for f in fields])
