"""Learning by stepping a real environment. The updates are the compiled ones."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.errors import TabqError
from tabq.learning.tabular.checkpoints import enlarged, filled
from tabq.learning.tabular.choices import LearnerSettings
from tabq.learning.tabular.experience import with_room
from tabq.learning.tabular.learner import NONE
from tabq.learning.tabular.live_calls import NO_MASK, LiveCalls
from tabq.learning.tabular.live_help import after_round, least_tried, settled
from tabq.learning.tabular.live_swarm import (
    COPY,
    FEWEST_COPIES,
    MOST_COPIES,
    STEPS_FOR_EACH,
    Samples,
    Swarm,
    choose_for,
    count,
)
from tabq.learning.tabular.loop import FOREVER, Training, new_learner
from tabq.learning.tabular.optimism import Optimism
from tabq.learning.tabular.replay import replay
from tabq.learning.tabular.rounds import round_after
from tabq.learning.task import Task
from tabq.problems.live import LiveEnv
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.randomness import derived_seed

# An environment cannot be saved, but it can be seeded again and its actions replayed. Seeding
# afresh at the first reset after this many steps keeps that replay short.
RESEED_STEPS = 1000
BY_COUNTS = ("q-learning", "optimism", "linear:1")  # the default algorithm, exploration and alpha


class LiveTraining(Training):
    """`live` is None in a run that was loaded and not resumed."""

    def __init__(
        self, live: LiveEnv | None, states: Any, task: Task, settings: LearnerSettings
    ) -> None:
        super().__init__(task, settings)
        self.live = live
        self.states = states  # where they grow, the learner has spare rows after theirs
        self.starts = np.zeros(task.n_states, np.int64)  # how many episodes began in each
        self._action = NONE  # chosen, and not yet taken
        # Since the last seeding: each action, NONE for a reset, and ~(row + 1) for a restart.
        self._history: list[int] = []
        self._to_retry: list[int] = []  # pairs for restarts to try, between episodes
        self._settled: Floats | None = None
        self._seeded_at = 0
        self._in_step = False  # whether the environment is where the history says
        # Many at a time: the episodes as a file keeps them, and how many of the samples in hand
        # have been counted. That is NONE once the simulator has turned out not to allow it.
        self._saved_swarm, self._place = (np.zeros(0, COPY), np.zeros(0)), 0
        self._samples: Samples | None = None
        self.slowed = ""  # why it did not

    @property
    def allowed(self) -> Bools:
        """A mask may differ from one visit to the next. What was ever taken was allowed."""
        return np.asarray((self.visits > 0) | np.asarray(self.learner.allowed)[: len(self.states)])

    @property
    def q(self) -> Floats:
        if self._settled is None and self.settings.replay_counts:
            is_many = len(self._episodes_now()[0]) > 0
            self._settled = settled(self.learner, self.steps, self.step_cost, is_many)
        q = self.learner.q if self._settled is None else self._settled
        return np.where(self.allowed, q[: len(self.states)], -np.inf)

    @property
    def visits(self) -> Ints:
        return self.learner.visits[: len(self.states)]

    def lend_world(self) -> None:
        self._in_step = False

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        live = self.live
        assert live is not None
        if not self._in_step:
            self._replay(live)
        self._in_step, self._settled = False, None
        while self.steps < step_limit and self.episodes < episode_limit:
            current = round_after(self.steps - max(self._place, 0))
            steps = min(step_limit, current.end) - self.steps
            if is_many := self.may_go_many and self.steps >= FEWEST_COPIES * STEPS_FOR_EACH:
                try:
                    self._count_many(step_limit, episode_limit)
                except OneAtATime as why:
                    self.slowed, self._place = str(why), NONE
            elif self._action == NONE and self._to_retry:
                self._retry(live, steps)
            else:
                self._play(live, steps, episode_limit)
            is_due = self.steps >= current.end and self._place <= 0
            if is_due and self.settings.replay_counts:
                is_optimistic = isinstance(self.settings.explorer, Optimism)
                after_round(self.learner, current, is_optimistic, self.step_cost, is_many)
            if is_due and self.settings.restarts:
                self._to_retry = least_tried(self.learner, current).tolist()
        self._in_step = True

    @property
    def may_go_many(self) -> bool:
        """Only by default, when the values come from the counts and not from each step's update."""
        settings = self.settings
        is_default = (settings.algorithm, settings.exploration, settings.alpha) == BY_COUNTS
        is_able = isinstance(self.live, SampledSimulator) and self.live.can_learn_many
        return is_default and bool(settings.replay_counts) and is_able and self._place != NONE

    def compile(self) -> None:
        _ = self._calls
        if self.settings.replay_counts:
            replay(self.learner, 0, np.empty(0, np.int64))

    def arrays(self) -> dict[str, Any]:
        position = np.array([self._action, self._seeded_at, *self._history], dtype=np.int64)
        own = {
            "position": position,
            "starts": self.starts,
            "to_retry": np.array(self._to_retry, np.int64),
        }
        now, numbers = self._episodes_now()
        if len(now) or self._place:
            own |= {"copies": now, "numbers": numbers, "counted": np.array(self._place)}
        return super().arrays() | {f"world.{name}": array for name, array in own.items()}

    def restore(self, arrays: Mapping[str, Any]) -> None:
        vars(self).pop("_swarm", None)
        if "world.copies" in arrays:
            now = arrays["world.copies"].astype(COPY, casting="no")
            self._saved_swarm = now, arrays["world.numbers"].astype(float)
            self._place = int(arrays["world.counted"])
        super().restore(arrays)
        self._action, self._seeded_at, *self._history = map(int, arrays["world.position"])
        self._settled = None
        self.starts = filled(self.starts, "world.starts", arrays)
        self._to_retry = list(map(int, arrays["world.to_retry"]))
        n_states, n_actions = len(self.states), self.task.n_actions
        actions_exist = all(NONE - n_states <= a < n_actions for a in self._history)
        actions_exist &= all(0 <= pair < n_states * n_actions for pair in self._to_retry)
        actions_exist &= NONE <= self._action < n_actions
        in_episode = self.record.current["state"] != NONE
        if not (
            actions_exist and self._copies_fit() and self.allowed.any(axis=1).all()
        ) or in_episode != (self._action >= 0):
            raise TabqError("the episode under way is in an impossible state")

    @cached_property
    def _calls(self) -> LiveCalls:
        return LiveCalls(self.learner, self.record)

    @cached_property
    def _swarm(self) -> Swarm:
        assert isinstance(self.live, SampledSimulator)
        return Swarm(self.live, *self._saved_swarm)

    def _episodes_now(self) -> tuple[NDArray[np.void], Floats]:
        if "_swarm" not in vars(self):
            return self._saved_swarm
        swarm = self._swarm
        return swarm.now, swarm.states.numbers.ravel() if self.states.intervals else np.zeros(0)

    def _copies_fit(self) -> bool:
        now, numbers = self._saved_swarm
        limits = {"state": len(self.states), "age": self.record.cap}
        return self._place == NONE or (
            0 <= self._place <= len(now) <= min(self.steps // STEPS_FOR_EACH, MOST_COPIES)
            and numbers.size == len(now) * len(self.states.intervals)
            and all(((now[name] >= 0) & (now[name] < end)).all() for name, end in limits.items())
        )

    def _count_many(self, step_limit: int, episode_limit: int) -> None:
        """Go on with one call's samples. They follow from what is saved, so it may stop early."""
        swarm, began = self._swarm, self.steps - self._place
        if not len(swarm.now):
            self._move_on(None)
            self._abandon()
        pairs = self._to_retry[-len(swarm.now) :]
        if not (samples := self._samples):
            seed = derived_seed(self.settings.seed, f"copies {began}", 8)
            samples = self._samples = swarm.sample(pairs, seed, self.record.cap)
            self._make_room(int(samples.arrival.max()))
            swarm.note_allowed(np.asarray(self.learner.allowed), samples)
        self._make_room(0)
        span = (self._place, min(len(samples.state), step_limit - began))
        self._place = count(
            self.learner, self.record, samples, swarm.recent, span, episode_limit, not pairs
        )
        if pairs:
            self.learner.restarts.tour["steps"] += self._place - span[0]
        if self._place >= len(samples.state):
            self._samples, self._place = None, 0
            if pairs:
                del self._to_retry[-len(pairs) :]
            else:
                self._move_on(samples)

    def _move_on(self, samples: Samples | None) -> None:
        swarm, width = self._swarm, min(self.steps // STEPS_FOR_EACH, MOST_COPIES)
        seed = derived_seed(self.settings.seed, f"starts {self.steps}", 8)
        starts = swarm.move_on(samples, width, seed)
        self._make_room(int(starts.max(initial=0)))
        np.add.at(self.starts, starts, 1)
        choose_for(
            self.learner, swarm.now, np.array(swarm.allowed, order="C"), np.empty_like(self.starts)
        )

    def _play(self, live: LiveEnv, steps: int, episode_limit: int) -> None:
        """Go on with the episodes, until one ends where something else is due."""
        history, episodes, is_timed = self._history, self.episodes, live.has_durations
        step, row_of, action = live.step, live.state, self._action
        observe, rows, used, room = self._at_hand
        for _ in range(steps):
            if action == NONE:
                state = self._reset(live)
                action = self._action = self._calls.begin(state)
                observe, rows, used, room = self._at_hand
            observation, reward, ended, is_cut, mask = step(action)
            if (state := row_of(observation)) >= rows or used[0] >= room:
                self._make_room(state)
                observe, rows, used, room = self._at_hand
            history.append(action)
            time = live.last_duration if is_timed else 1.0
            mask = NO_MASK if mask is None or ended else mask
            action = self._action = observe(action, reward, state, ended, is_cut, time, mask)
            if action == NONE and ((episodes := episodes + 1) >= episode_limit or self._to_retry):
                return

    @property
    def _at_hand(self) -> tuple[Any, int, Any, int]:
        """What every step needs, until the arrays next grow."""
        seen = self.learner.experience
        used, room = ([0], 1) if seen is None else (seen.used.data, len(seen.outcomes))
        return self._calls.observe, self.task.n_states, used, room

    def _retry(self, live: LiveEnv, steps: int) -> None:
        """Restart in the states of the least tried pairs, for one step each."""
        for _ in range(min(steps, len(self._to_retry))):
            row, action = divmod(self._to_retry.pop(), self.task.n_actions)
            if live.restart(row, self._seed_if_due()) is None:
                continue
            observation, reward, terminated, _, mask = live.step(action)
            self._history += [~(row + 1), action]
            self._make_room(state := live.state(observation))
            if not terminated:
                self._allow(state, mask)
            self._calls.retry(row, action, reward, state, terminated, live.last_duration)

    def _reset(self, live: LiveEnv) -> int:
        observation, mask = live.reset(self._seed_if_due())
        self._history.append(NONE)
        if (state := live.state(observation)) >= self.task.n_states:
            self._make_room(state)
        self._allow(state, mask)
        self.starts[state] += 1
        return state

    def _make_room(self, state: int) -> None:
        """For this state's row, and for one more outcome."""
        learner = with_room(self.learner)
        if state >= self.task.n_states:
            shape = (self.states.room, self.task.n_actions)
            advice = "Make fewer states with --state or --bins, or use --algorithm dqn."
            require_table(*shape, advice)
            self.task = self.task._replace(n_states=shape[0], allowed=np.ones(shape, dtype=bool))
            learner = enlarged(learner, new_learner(self.task, self.settings)[0])
            self.starts = enlarged(self.starts, np.zeros(shape[0], np.int64))
        elif learner is self.learner:
            return
        self.learner, self._calls = learner, LiveCalls(learner, self.record)

    def _allow(self, state: int, mask: Bools | None) -> None:
        if mask is not None and self.learner.allowed is not None:
            self.learner.allowed[state] = mask

    def _seed_if_due(self) -> int | None:
        if 0 < len(self._history) < RESEED_STEPS:
            return None
        self._history.clear()
        self._seeded_at = self.steps
        return self._seed()

    def _seed(self) -> int:
        return derived_seed(self.settings.seed, f"world {self._seeded_at}")

    def _replay(self, live: LiveEnv) -> None:
        """Bring the environment back to where learning left it, or else start a new episode."""
        observation, mask, is_over = None, None, False
        for index, action in enumerate([*self._history, self._action]):
            if action > NONE and (is_over or (mask is not None and not mask[action])):
                break
            if index == len(self._history):
                if action == NONE or live.find_state(observation) == self.record.current["state"]:
                    return
            elif action == NONE:
                (observation, mask), is_over = live.reset(None if index else self._seed()), False
            elif action < NONE:
                if not (restarted := live.restart(~action - 1, None if index else self._seed())):
                    break
                (observation, mask), is_over = restarted, False
            else:
                observation, _, terminated, truncated, mask = live.step(action)
                is_over = terminated or truncated
        self.replay_failed = True
        self._abandon()

    def _abandon(self) -> None:
        self._history.clear()
        self._action = NONE
        self.record.abandon()
        self.learner.abandon_episode()
