"""A learner for a loop that you write yourself."""

import math
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Floats, Ints, require_table
from tabq.errors import TabqError, number, whole_number
from tabq.learning.tabular.defaults import settle, unaided
from tabq.learning.tabular.experience import with_room
from tabq.learning.tabular.learner import NONE, Update, act_once, observe_once
from tabq.learning.tabular.loop import new_learner
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.tabular.policy import recommend
from tabq.learning.tabular.replay import replay
from tabq.learning.tabular.rounds import round_after
from tabq.learning.task import Task
from tabq.problems.mdp import LARGEST_REWARD, RewardRange
from tabq.settings.declaration import documented
from tabq.settings.learning import TabularSettings


class Agent:
    """Takes the learning settings of `tabq.train`, and makes the textbook updates.

    `allowed` is a (states, actions) mask. Q starts at 0, or optimistic if `max_reward` is given.

    >>> agent = Agent(16, 4, alpha=0.1, epsilon=0.1, gamma=0.99, q_init=0)
    >>> round(agent.update(0, 3, -0.04, 1, False).new, 6)
    -0.004
    """

    @documented(TabularSettings)
    def __init__(
        self,
        n_states: int,
        n_actions: int,
        *,
        allowed: ArrayLike | None = None,
        max_reward: float | None = None,
        **settings: Unpack[TabularSettings],
    ) -> None:
        shape = (whole_number("n_states", n_states, 1), whole_number("n_actions", n_actions, 1))
        require_table(*shape)
        mask = np.ones(shape, dtype=bool) if allowed is None else np.array(allowed, bool, order="C")
        if mask.shape != shape:
            raise TabqError(f"allowed must have shape {shape}, not {mask.shape}.")
        rewards = None
        if max_reward is not None:
            best = number("max_reward", max_reward, -LARGEST_REWARD, LARGEST_REWARD)
            rewards = RewardRange(-np.inf, best, best)
        task = Task(*shape, mask, rewards, helps=("replay_counts",))
        self._settings = settle(task, unaided(settings))
        self._learner, _ = new_learner(task._replace(is_live=True), self._settings)
        self._allowed = mask
        self._choose = kernel_for(self._learner, act_once)
        self._observe = kernel_for(self._learner, observe_once)
        self._arrived_at = NONE  # where the last update left off

    @property
    def settings(self) -> dict[str, Any]:
        return {k: v for k, v in self._settings.as_dict().items() if k != "episode_cap"}

    @property
    def q(self) -> Floats:
        """The table itself, not a copy. The entries of forbidden actions mean nothing."""
        return self._learner.q

    @property
    def visits(self) -> Ints:
        return self._learner.visits

    @property
    def policy(self) -> Ints:
        return recommend(self._learner, np.where(self._allowed, self.q, -np.inf))

    def act(self, state: int, mask: ArrayLike | None = None) -> int:
        """Choose an action. SARSA takes the one that its last update bootstrapped from."""
        state = self._enter(state, mask)
        if not np.isfinite(self.q[state]).all():
            raise TabqError(f"Q[{state}] must hold finite numbers. Forbid an action with a mask.")
        committed = int(self._learner.status["next_action"])
        if committed != NONE and self._allowed[state, committed]:
            return committed
        self._learner.status["next_action"] = NONE
        return self._choose(self._learner, state)

    def update(
        self,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        terminated: bool,
        truncated: bool = False,
        *,
        next_action: int | None = None,
        next_mask: ArrayLike | None = None,
    ) -> Update:
        """Learn from one step. A time limit is `truncated`, never `terminated`.

        SARSA chooses its own next action unless you pass `next_action`.
        """
        learner = self._learner = with_room(self._learner)
        action = self._allowed_action("action", self._index("state", state, 0), action)
        reward = number("reward", reward, -LARGEST_REWARD, LARGEST_REWARD)
        next_state = self._index("next_state", next_state, 0)
        state = self._enter(state, None)
        if not terminated:
            self._restrict(next_state, next_mask)
        learner.status["next_action"] = NONE
        if next_action is not None and not terminated:
            learner.status["next_action"] = self._allowed_action(
                "next_action", next_state, next_action
            )
        self._arrived_at = next_state
        sample = (state, action, reward, next_state, bool(terminated), bool(truncated))
        update = self._observe(learner, sample)
        if not math.isfinite(learner.q[state, action]):
            raise TabqError(f"Q[{state}, {action}] is no longer a finite number.")
        if self._settings.replay_counts:
            steps = int(learner.status["steps"])
            if steps == (current := round_after(steps - 1)).end:
                replay(learner, current.replay_work)
        return update

    def _enter(self, state: int, mask: ArrayLike | None) -> int:
        state = self._index("state", state, 0)
        self._restrict(state, mask)
        if state != self._arrived_at:  # the loop was reset without saying so
            self._learner.abandon_episode()
        return state

    def _restrict(self, state: int, mask: ArrayLike | None) -> None:
        row = self._allowed[state] if mask is None else np.asarray(mask, dtype=bool)
        if row.shape != self._allowed[state].shape:
            raise TabqError(f"A mask needs {self._allowed.shape[1]} entries, one for each action.")
        if True not in row:
            raise TabqError(f"No action is allowed in state {state}.")
        self._allowed[state] = row

    def _allowed_action(self, name: str, state: int, given: Any) -> int:
        action = self._index(name, given, 1)
        if not self._allowed[state, action]:
            raise TabqError(f"Action {action} is not allowed in state {state}.")
        return action

    def _index(self, name: str, given: Any, axis: int) -> int:
        count = self._allowed.shape[axis]
        if isinstance(given, int | np.integer) and 0 <= given < count:
            return int(given)
        raise TabqError(f"{name} must be a whole number from 0 to {count - 1}, not {given!r}.")
