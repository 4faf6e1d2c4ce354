"""A learner part of the way through a problem: what the compiled and the live loop share."""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np

from tabq.arrays import BYTES_PER_PAIR, Bools, Floats, Ints, apart, require_memory
from tabq.errors import TabqError
from tabq.learning.episodes import BIN_ENDS, Curve, no_episodes
from tabq.learning.schedules import schedule_of
from tabq.learning.tabular.checkpoints import arrays_in, filled
from tabq.learning.tabular.choices import LearnerSettings
from tabq.learning.tabular.defaults import optimistic_value
from tabq.learning.tabular.experience import OUTCOME, empty_experience
from tabq.learning.tabular.learner import NONE, STATUS, Learner
from tabq.learning.tabular.own_code import Guarded, Own, StepSizeFunction, made_ready, part_around
from tabq.learning.tabular.parts import Part
from tabq.learning.tabular.policy import recommend
from tabq.learning.tabular.restarts import no_restarts
from tabq.learning.task import Task
from tabq.learning.transition import Discounting
from tabq.randomness import stream

FOREVER = 2**62
UNROLLED_ACTIONS = 8  # each count up to this is compiled apart, for speed
INTERPRETED_COST = 500  # of a step in Python, in compiled updates


def new_learner(
    task: Task, settings: LearnerSettings, q: Floats | None = None
) -> tuple[Learner, str]:
    """A learner, and why it cannot be compiled if it cannot. `q` takes the place of `q_init`."""
    q = _starting_table(task, settings) if q is None else q.copy()

    def ready(part: Part, choice: str | Own) -> Any:
        started = part.started(settings.as_dict(), q)
        return Guarded(started) if isinstance(choice, Own) else started.frozen()

    alpha, gamma, free = settings.alpha, settings.gamma, settings.free_step_gamma
    status = apart(np.zeros(1, STATUS))[0]
    status["next_action"] = NONE
    may_circle = task.is_total(gamma) and task.has_free_steps
    plans = settings.rule.plans or settings.explorer.plans or settings.is_helped
    remembers = plans or may_circle or task.is_counted
    if remembers:
        size = task.n_outcomes * OUTCOME.itemsize + q.size * (32 + BYTES_PER_PAIR)
        advice = "Add --restarts off --replay-counts off." if settings.is_helped else ""
        require_memory(size, "Counting each pair's outcomes", advice)
    discounting = Discounting(gamma, gamma if free is None else free, task.is_total(gamma))
    is_timed = task.is_timed(gamma)
    few = task.n_actions <= UNROLLED_ACTIONS and not task.is_live  # beside Python it gains nothing
    learner = Learner(
        rule=ready(settings.rule, settings.algorithm),
        explorer=ready(settings.explorer, settings.exploration),
        q=q,
        allowed=task.allowed,
        actions=tuple(range(task.n_actions)) if few else np.arange(task.n_actions),
        visits=np.zeros(q.shape, np.int64),
        state_visits=np.zeros(task.n_states, np.int64),
        last_greedy=np.zeros(task.n_states, np.uint32),
        experience=empty_experience(q.shape, task.n_outcomes, is_timed) if remembers else None,
        restarts=no_restarts(q.shape) if settings.restarts else None,
        alpha=(
            ready(part_around(alpha.value, StepSizeFunction), alpha)
            if isinstance(alpha, Own)
            else schedule_of(alpha).simplified()
        ),
        gamma=gamma,
        discounting=Discounting(1.0, 1.0, False, gamma) if is_timed else discounting,
        gain=_starting_gain(task, settings) if task.average else None,
        rng=stream(settings.seed, "learner"),
        status=status,
    )
    return (learner, "") if settings.absent else made_ready(learner)


def _starting_table(task: Task, settings: LearnerSettings) -> Floats:
    shape, start = (task.n_states, task.n_actions), settings.q_init
    if isinstance(start, Own):
        start = 0 if start.value is None else start.value
    elif start == "random":
        start = np.random.default_rng(settings.seed).uniform(-0.01, 0.01, shape)
    elif start == "optimistic" and task.rewards:
        start = optimistic_value(task, settings.gamma)
    return np.full(shape, start, dtype=float)


def _starting_gain(task: Task, settings: LearnerSettings) -> Floats:
    """Expecting the best reward at every step makes whatever is tried look worse than the rest."""
    is_optimistic = task.rewards is not None and settings.q_init == "optimistic"
    start = task.rewards.highest if task.rewards and is_optimistic else 0.0
    rate = 1 / task.n_states  # so it moves about as fast as each state
    return apart(np.array([start, rate]) / (task.duration or 1))


class Training:
    """A table's `Trainer`."""

    replay_failed = False

    def __init__(self, task: Task, settings: LearnerSettings) -> None:
        self.task, self.settings = task, settings
        self.learner, self.why_slow = new_learner(task, settings)
        self.record = no_episodes(settings.episode_cap)
        self._unread: dict[str, Any] = {}  # the memory of a user's rule whose code is absent

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        raise NotImplementedError

    def compile(self) -> None:
        self.advance(self.steps)

    def lend_world(self) -> None:
        """A model's sampler is its own."""

    @property
    def allowed(self) -> Bools:
        raise NotImplementedError

    @property
    def step_cost(self) -> int:
        """Roughly, in compiled updates."""
        is_slow = self.why_slow or numba.config.DISABLE_JIT
        return int(self.settings.rule.cost(self.settings)) * (INTERPRETED_COST if is_slow else 1)

    @property
    def steps(self) -> int:
        return int(self.learner.status["steps"]) + self.restart_steps

    @property
    def restart_steps(self) -> int:
        return int(self.learner.restarts.tour["steps"]) if self.learner.restarts else 0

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
        own = [*arrays_in(self.learner, "learner"), *arrays_in(self.record, "record")]
        return self._unread | dict(own)

    def restore(self, arrays: Mapping[str, Any]) -> None:
        """Take a copy of what `arrays()` returned, perhaps by way of a file."""
        given = {**arrays, "learner.actions": np.arange(self.task.n_actions)}
        self.learner = filled(self.learner, "learner", given)
        if not self.task.is_live:  # a model says what is allowed, whatever a file does
            self.learner = self.learner._replace(allowed=self.task.allowed)
        self.record = filled(self.record, "record", arrays)._replace(bin_ends=BIN_ENDS)
        if self.settings.absent:
            self._unread = {name: array for name, array in arrays.items() if ".own." in name}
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
            "last_state": (NONE, n_states),
            "last_action": (0, n_actions),
            "last_greedy": (0, n_actions + 1),
            "bin": (0, len(self.record.bin_ends) - 1),
            "live": (0, learner.q.size + 1),
            "waiting": (0, self.settings.n_steps or 1),
        }
        if learner.experience is not None:
            room = len(learner.experience.outcomes)
            limits |= dict.fromkeys(("first", "another", "tried"), (NONE, room))
            limits |= {"used": (0, room + 1), "last_to": (0, room)}
        if restarts := learner.restarts:
            count = int(restarts.is_known.sum())
            limits |= {"known": (0, n_states), "n_known": (count, count + 1)}
            limits |= {"place": (0, max(count, 1)), "tries": (0, 2**40), "quota": (1, 2**20)}
            limits |= {"extra": (0, 2**40), "turn": (NONE, n_actions)}
        for name, array in self.arrays().items():
            if ".own." in name:  # users' code checks its own indices
                continue
            for field in array.dtype.names or [name.rpartition(".")[2]]:
                values = array[field] if array.dtype.names else array
                low, high = limits.get(field, (-np.inf, np.inf))
                if field not in ("rng", "scores") and not ((values >= low) & (values < high)).all():
                    raise TabqError(f"{name} holds an impossible value")
