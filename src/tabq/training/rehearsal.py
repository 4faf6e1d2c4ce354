"""Knowing a user's own rule, explorer or step size again by what it learns in a short run."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from tabq.arrays import Floats
from tabq.learning.tabular.loop import FOREVER, Training
from tabq.problems.copying import generators_pinned
from tabq.problems.live import LiveEnv
from tabq.problems.problem import Problem
from tabq.training.kinds import new_run

# A rehearsal lasts a fraction of a second: so many compiled updates, or so many steps in Python.
UPDATES, SLOW_STEPS = 2**20, 2**14


def record_of_own_code(problem: Problem, given: dict[str, Any], steps: int = FOREVER) -> str:
    """As in problems/identity.py, of its tables. Blank if they differ from one try to the next."""

    def record() -> str:
        tables = (t.q for t in _rehearsal(problem, given, steps) if t.steps.bit_count() == 1)
        return "-".join(hashlib.sha256(q.astype("f").tobytes()).hexdigest()[:8] for q in tables)

    return first if (first := record()) == record() else ""


def learns_otherwise(saved: Training, problem: Problem) -> bool:
    """A saved run is its own record: its table if it is short, and else its first episodes."""

    def outcome(training: Training, is_whole: bool) -> Floats:
        curve = training.curve
        return training.q if is_whole else np.transpose([curve.returns, curve.lengths])[:-1]

    def repeat() -> tuple[Floats, Floats]:
        *_, last = saved, *_rehearsal(problem, saved.settings.as_dict(), saved.steps)
        now, then = (outcome(each, last.steps == saved.steps) for each in (last, saved))
        return now[: len(then)], then[: len(now)]

    now, then = repeat()
    return not np.allclose(now, then) and np.array_equal(now, repeat()[0])


def _rehearsal(problem: Problem, given: dict[str, Any], steps: int) -> Iterator[Training]:
    """A fresh training, each time that its steps have doubled, until `steps` or a crash."""
    if isinstance(problem, LiveEnv):
        problem, steps = problem.twin(), min(steps, SLOW_STEPS)
    with generators_pinned(problem), suppress(Exception):
        training = new_run(problem, {}, given).training
        steps = min(steps, max(UPDATES // training.step_cost, SLOW_STEPS))
        while training.steps < steps:
            training.advance(min(2 * training.steps or 1, steps))
            yield training
