"""A learner part of the way through a problem: what the compiled and the live loop share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.errors import TabqError
from tabq.learning.building import arrays_in, filled, new_learner
from tabq.learning.episodes import BIN_ENDS, Curve, no_episodes
from tabq.learning.learner import NONE
from tabq.learning.recommending import recommend
from tabq.learning.settings import Settings, Task

FOREVER = 2**62


class Training:
    def __init__(self, task: Task, settings: Settings) -> None:
        self.task, self.settings = task, settings
        self.learner = new_learner(task, settings)
        self.record = no_episodes(settings.episode_cap)

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        """Learn until the totals reach either limit. How it is split up changes nothing."""
        raise NotImplementedError

    @property
    def allowed(self) -> Bools:
        raise NotImplementedError

    @property
    def steps(self) -> int:
        return int(self.learner.status["steps"])

    @property
    def episodes(self) -> int:
        return int(self.learner.status["episodes"])

    @property
    def q(self) -> Floats:
        """A copy of the table, with -inf for each action that is not allowed."""
        return np.where(self.allowed, self.learner.q, -np.inf)

    @property
    def visits(self) -> Ints:
        return self.learner.visits

    @property
    def policy(self) -> Ints:
        return recommend(self.learner, self.q)

    @property
    def curve(self) -> Curve:
        return self.record.curve(self.episodes)

    def arrays(self) -> dict[str, Any]:
        """All that changes with learning. These are views, not copies."""
        return dict([*arrays_in(self.learner, "learner"), *arrays_in(self.record, "record")])

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Take a copy of what `arrays()` returned, perhaps by way of a file."""
        self.learner = filled(self.learner, "learner", arrays)
        self.record = filled(self.record, "record", arrays)._replace(bin_ends=BIN_ENDS)
        self._check_indices()

    def _check_indices(self) -> None:
        """Compiled code trusts every index, so none from a file may be out of range."""
        learner, (n_states, n_actions) = self.learner, self.learner.q.shape
        limits = {
            "state": (NONE, n_states),
            "states": (0, n_states),
            "next_state": (NONE, n_states),
            "action": (0, n_actions),
            "actions": (0, n_actions),
            "next_action": (NONE, n_actions),
            "last_greedy": (0, n_actions + 1),
            "bin": (0, len(self.record.bin_ends) - 1),
            "live": (0, learner.q.size + 1),
            "waiting": (0, self.settings.n_steps or 1),
        }
        if learner.experience is not None:
            room = len(learner.experience.outcomes)
            limits |= dict.fromkeys(("first", "another", "tried"), (NONE, room))
            limits["used"] = (0, room + 1)
        for name, array in self.arrays().items():
            for field in array.dtype.names or [name.rpartition(".")[2]]:
                values = array[field] if array.dtype.names else array
                low, high = limits.get(field, (-np.inf, np.inf))
                if field not in ("rng", "scores") and not ((values >= low) & (values < high)).all():
                    raise TabqError(f"{name} holds an impossible value")
