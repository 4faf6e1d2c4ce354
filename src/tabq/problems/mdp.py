"""The one model: a validated, sparse, finite Markov decision process."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.errors import TabqError, number, whole_number
from tabq.problems.functions import outcomes_of_functions
from tabq.problems.labels import LabelIndex
from tabq.problems.outcomes import SUM_TOLERANCE, assemble, mean_by_pair, reached_from
from tabq.problems.problem import Problem
from tabq.problems.sampling import ModelWorld, Sampler, sampler_of

if TYPE_CHECKING:
    import gymnasium as gym


LARGEST_REWARD = 1e100  # far enough below the largest float that no sum of rewards overflows


class RewardRange(NamedTuple):
    """All that a learner is told of the rewards. A range over no steps is from inf to -inf."""

    lowest: float  # on steps after which the episode goes on
    highest: float
    highest_final: float  # on steps that end it


@dataclass(frozen=True, eq=False, repr=False)
class MDP(Problem):
    """For each allowed (state, action) pair, a list of outcomes.

    Pair `state * n_actions + action` owns outcomes `offsets[pair]` up to `offsets[pair + 1]`.
    A pair with no outcomes is not allowed. Build one with a `from_...` method.
    """

    states: Sequence[Hashable]  # the user's labels
    actions: Sequence[Hashable]
    offsets: Ints  # int64
    probability: Floats  # positive; each pair's add up to 1
    next_state: Ints  # int32
    reward: Floats
    terminated: Bools  # nothing is earned after this outcome, whatever its next state
    start: Floats  # the chance that an episode starts in each state
    noise: Floats | None = None  # the standard deviation of Gaussian noise on each reward
    name: str = "MDP"
    gamma: float | None = None  # the problem's own discount, if it has one
    time_limit: int | None = None
    costs: bool = False  # the user gave costs: `reward` holds them negated
    notes: tuple[str, ...] = ()  # what was assumed in reading the problem, for the report
    grid: Any = None  # a Grid to draw it on
    average: bool = False
    gamma_question: str = ""

    def __post_init__(self) -> None:
        if self.gamma is not None:
            object.__setattr__(self, "gamma", number("gamma", self.gamma, 0, 1))
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", whole_number("time_limit", self.time_limit, 1))
        self._check_shapes()
        self._check_outcomes()
        self._check_start()

    @classmethod
    def from_outcomes(
        cls,
        states: int | Sequence[Hashable],
        actions: int | Sequence[Hashable],
        *,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        terminated: ArrayLike = False,
        noise: ArrayLike | None = None,
        start: ArrayLike | None = None,
        **details: Any,
    ) -> MDP:
        """Build from parallel columns with one entry per outcome, in any order.

        `states` and `actions` are counts or labels; the columns hold their indices. `start` is a
        state's index or a distribution; by default it is uniform over the states where something
        can still happen. `details` are the remaining fields, such as `name` and `gamma`.
        """

        states = range(states) if isinstance(states, int | np.integer) else states
        actions = range(actions) if isinstance(actions, int | np.integer) else actions
        require_table(len(states), len(actions))
        columns = (state, action, next_state, probability, reward, terminated, noise)
        return cls(states, actions, **assemble(states, actions, *columns, start), **details)

    @staticmethod
    def from_arrays(
        P: Any,
        R: Any,
        *,
        action_axis: int | None = None,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
        start: Any = None,
        states: Sequence[Hashable] | None = None,
        actions: Sequence[Hashable] | None = None,
        costs: bool = False,
        **details: Any,
    ) -> MDP:
        """Build from transition probabilities `P` and rewards `R`, dense or SciPy-sparse.

        `P` is `P[a][s, s']` (`action_axis` 0), `P[s, a, s']` (1), `P[s, s', a]` (2), or has one
        row for each pair in `s_indices` and `a_indices`. `R` is per state, per (state, action), or
        shaped like `P`. A reward of -inf, or False in `allowed[s, a]`, forbids an action.
        """
        from tabq.problems.matrices import outcomes_in_arrays  # SciPy is slow to import

        indices, labels = (s_indices, a_indices), (states, actions)
        found = outcomes_in_arrays(P, R, action_axis, indices, allowed, start, labels, costs)
        return MDP.from_outcomes(**found | details, costs=costs)

    @staticmethod
    def from_function(
        start: Any,
        actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable],
        outcomes: Callable[[Any, Any], Iterable[Sequence[Any]]],
        *,
        max_states: int = 1_000_000,
        costs: bool = False,
        **details: Any,
    ) -> MDP:
        """Build by following `outcomes` to every state that can be reached from `start`.

        `start` is a state, or a dict of states' probabilities; any hashable value is a state.
        `actions(state)` gives the allowed actions, and none ends the episode. `outcomes(state,
        action)` gives each (probability, next state, reward), or (..., reward, done).
        """
        found = outcomes_of_functions(start, actions, outcomes, max_states, costs)
        return MDP.from_outcomes(**found | details, costs=costs)

    @staticmethod
    def from_env(env: Any, start: ArrayLike | None = None) -> MDP:
        """The model in a Gymnasium env's table `P`. You vouch that its `step` follows `P`."""
        from tabq.problems.gym_model import mdp_from_env

        return mdp_from_env(env, start)

    def to_env(self) -> gym.Env[int, int]:
        """A Gymnasium env. Its observations and actions are places in `states` and `actions`."""
        from tabq.problems.model_env import env_of

        return env_of(self)

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @cached_property
    def allowed(self) -> Bools:
        """Shape (states, actions)."""
        return (np.diff(self.offsets) > 0).reshape(self.n_states, self.n_actions)

    @cached_property
    def expected_reward(self) -> Floats:
        """Shape (states, actions); zero where an action is not allowed."""
        means = np.empty(self.allowed.shape)
        mean_by_pair(self.offsets, self.probability, self.reward, means.ravel())
        return means

    @cached_property
    def reward_range(self) -> RewardRange:
        def extreme(pick: Any, initial: float, where: Bools) -> float:
            return float(pick(self.reward, initial=initial, where=where))

        return RewardRange(
            lowest=extreme(np.min, np.inf, ~self.terminated),
            highest=extreme(np.max, -np.inf, ~self.terminated),
            highest_final=extreme(np.max, -np.inf, self.terminated),
        )

    @cached_property
    def reachable(self) -> Bools:
        """The states in which some policy, from the start, has to choose an action."""
        by_state = self.offsets[:: self.n_actions]

        reached = reached_from(self.start > 0, by_state, self.next_state, ~self.terminated)
        return np.asarray(reached & self.allowed.any(axis=1))

    @cached_property
    def resting(self) -> Bools:
        """The states in which no action pays anything or leads anywhere else."""
        counts = np.diff(self.offsets[:: self.n_actions])
        source = np.repeat(np.arange(self.n_states, dtype=np.int32), counts)
        resting = np.ones(self.n_states, dtype=np.bool_)
        resting[source[(self.reward != 0) | (self.next_state != source)]] = False
        return resting

    @cached_property
    def can_end(self) -> bool:
        """Whether any policy can end an episode."""
        return bool(
            self.terminated.any() and self.sum_by_pair(self.terminated)[self.reachable].any()
        )

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two MDPs only if they behave alike."""
        digest = hashlib.sha256(
            f"{self.time_limit} {self.n_actions}{' average' * self.average}".encode()
        )
        outcomes = (self.probability, self.next_state, self.reward, self.terminated, self.noise)
        for array in (self.offsets, self.start, *outcomes):
            digest.update(b"" if array is None else array.data)
        return digest.hexdigest()

    @property
    def model(self) -> MDP:
        return self

    @cached_property
    def sampler(self) -> Sampler:
        """It holds no state, so runs and threads share it."""
        return sampler_of(self)

    def world(self) -> ModelWorld:
        return ModelWorld(self.sampler, self.allowed)

    def sum_by_pair(self, per_outcome: Floats | Bools) -> Floats:
        """Add up one number per outcome into shape (states, actions)."""
        sums, firsts = np.zeros(self.allowed.shape), self.offsets[:-1][self.allowed.ravel()]
        sums[self.allowed] = np.add.reduceat(per_outcome, firsts, dtype=float)
        return sums

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Any, float, bool]]:
        """One pair's (probability, next state, reward, terminated), in the problem's own labels.

        A whole number that is no label is taken as an index, and the answer is then by index too.
        """
        row, by_label = _place("state", state, self.state_indices)
        pair = row * self.n_actions + _place("action", action, LabelIndex(self.actions))[0]
        own = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = (self.probability, self.next_state, self.reward, self.terminated)
        chances, arrivals, rewards, endings = (column[own].tolist() for column in columns)
        arrivals = [self.states[arrival] for arrival in arrivals] if by_label else arrivals
        return list(zip(chances, arrivals, rewards, endings, strict=True))

    def describe_pair(self, pair: int) -> str:
        state, action = divmod(int(pair), self.n_actions)
        return f"state {self.states[state]!r}, action {self.actions[action]!r}"

    def __repr__(self) -> str:
        return f"<MDP {self.name}: {self.n_states:,} states, {self.n_actions:,} actions>"

    def _check_shapes(self) -> None:
        n_outcomes = len(self.probability)
        if n_outcomes == 0:
            raise TabqError(f"{self.name} has no transitions.")
        layout = {
            "offsets": (np.int64, self.n_states * self.n_actions + 1),
            "probability": (np.float64, n_outcomes),
            "next_state": (np.int32, n_outcomes),
            "reward": (np.float64, n_outcomes),
            "terminated": (np.bool_, n_outcomes),
            "start": (np.float64, self.n_states),
        } | ({} if self.noise is None else {"noise": (np.float64, n_outcomes)})
        for name, (dtype, length) in layout.items():
            array = getattr(self, name)
            if array.dtype != dtype or array.shape != (length,) or not array.flags.c_contiguous:
                raise TabqError(f"{name} must be {length:,} contiguous {dtype.__name__} values.")
        if (
            self.offsets[0] != 0
            or self.offsets[-1] != n_outcomes
            or np.diff(self.offsets).min() < 0
        ):
            raise TabqError("offsets must rise from 0 to the number of outcomes.")

    def _check_outcomes(self) -> None:
        def require(good: Bools, column: Floats | Ints, fault: str) -> None:
            if not good.all():
                first = int(good.argmin())
                pair = int(np.searchsorted(self.offsets, first, side="right")) - 1
                raise TabqError(f"In {self.describe_pair(pair)}: {fault.format(column[first])}.")

        require(self.probability > 0, self.probability, "{} is not a probability")
        require(np.abs(self.reward) <= LARGEST_REWARD, self.reward, "the reward {} is not usable")
        inside = (self.next_state >= 0) & (self.next_state < self.n_states)
        require(inside, self.next_state, "there is no next state {}")
        goes_on = self.terminated | np.any(self.allowed, axis=1)[self.next_state]
        require(goes_on, self.next_state, "next state {} has no actions, yet the episode goes on")
        if self.noise is not None:
            usable = (self.noise >= 0) & (self.noise <= LARGEST_REWARD)
            require(usable, self.noise, "{} is not a standard deviation")
        sums = self.sum_by_pair(self.probability).ravel()
        wrong = np.flatnonzero(self.allowed.ravel() & (np.abs(sums - 1) > SUM_TOLERANCE))
        if len(wrong):
            raise TabqError(
                f"In {self.describe_pair(wrong[0])}: "
                f"the probabilities add up to {sums[wrong[0]]:.9g}, not 1."
            )

    def _check_start(self) -> None:
        if not (self.start.min() >= 0 and abs(self.start.sum() - 1) <= SUM_TOLERANCE):
            raise TabqError("The start probabilities must be at least 0 and add up to 1.")
        if not self.allowed[self.start > 0].any():
            label = self.states[int(self.start.argmax())]
            raise TabqError(f"The start state {label!r} has no actions, so there is nothing to do.")


def _place(kind: str, given: Any, index: LabelIndex) -> tuple[int, bool]:
    """The index that `given` stands for, and whether it is a label."""
    if (found := index.find(given)) is not None:
        return found, True
    if isinstance(given, int | np.integer) and 0 <= given < len(index.labels):
        return int(given), False
    raise TabqError(f"There is no {kind} {given!r}.")
