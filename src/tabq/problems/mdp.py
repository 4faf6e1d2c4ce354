"""The one model: a validated, sparse, finite Markov decision process."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Bools, Floats, Ints, require_table
from tabq.errors import TabqError, number, whole_number
from tabq.problems.functions import outcomes_of_functions
from tabq.problems.labels import LabelIndex
from tabq.problems.outcomes import (
    SUM_TOLERANCE,
    assemble,
    mean_by_pair,
    reached_from,
    resting_states,
)
from tabq.problems.problem import Problem
from tabq.problems.sampling import ModelWorld, Sampler, durations_of, lottery_of
from tabq.problems.waits import Waits

if TYPE_CHECKING:
    import gymnasium as gym


LARGEST_REWARD = 1e100  # far enough below the largest float that no sum of rewards overflows


class OutcomeRewards(NamedTuple):
    mean: Floats
    noise: Floats | None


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
    `reward` and `noise` each hold a number for every outcome, or else have shape (states, actions).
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
    duration: Floats | None = None  # each outcome's mean time, if steps take time
    waits: Waits | None = None  # how those times vary, if any is a continuous draw
    # Each measure's mean for a step, in the user's own sign, in shape (states, actions).
    measures: Mapping[str, Floats] = field(default_factory=dict)
    # The number of states and the arrays that were found sound, so that `replace` need not look.
    checked: tuple[int, tuple[object, ...]] = field(default=(0, ()), kw_only=True)
    has_model = True

    def __post_init__(self) -> None:
        if self.gamma is not None:
            object.__setattr__(self, "gamma", number("gamma", self.gamma, 0, 1))
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", whole_number("time_limit", self.time_limit, 1))
        _check_shapes(self)
        arrays = (self.offsets, *self._columns, self.waits, self.measures)
        if self.checked[0] != self.n_states or any(map(operator.is_not, arrays, self.checked[1])):
            _check_outcomes(self)
            object.__setattr__(self, "checked", (self.n_states, arrays))
        _check_start(self)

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
        duration: ArrayLike | None = None,
        measures: Mapping[str, ArrayLike] | None = None,
        **details: Any,
    ) -> MDP:
        """Build from parallel columns with one entry per outcome, in any order.

        `states` and `actions` are counts or labels; the columns hold their indices. `start` is a
        state's index or a distribution; by default it is uniform over the states where something
        can still happen. `measures` holds a column for each name. `details` are the remaining
        fields, such as `name` and `gamma`.
        """

        states = range(states) if isinstance(states, int | np.integer) else states
        actions = range(actions) if isinstance(actions, int | np.integer) else actions
        require_table(len(states), len(actions))
        columns = (state, action, next_state, probability, reward, terminated, noise, duration)
        arrays = assemble(states, actions, *columns, measures or {}, start)
        return cls(states, actions, **arrays, **details)

    @staticmethod
    def from_arrays(
        P: object,
        R: object,
        *,
        action_axis: int | None = None,
        s_indices: ArrayLike | None = None,
        a_indices: ArrayLike | None = None,
        allowed: ArrayLike | None = None,
        start: object = None,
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
        start: object,
        actions: Callable[[Any], Iterable[Hashable]] | Iterable[Hashable],
        outcomes: Callable[[Any, Any], Iterable[Sequence[object]]],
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

    @property
    def n_outcomes(self) -> int:
        return len(self.probability)

    @cached_property
    def allowed(self) -> Bools:
        """Shape (states, actions)."""
        return (self.offsets[1:] > self.offsets[:-1]).reshape(self.n_states, self.n_actions)

    @cached_property
    def expected_reward(self) -> Floats:
        """Shape (states, actions); zero where an action is not allowed."""
        return self._means(self.reward)

    @cached_property
    def expected_duration(self) -> Floats:
        """Likewise. A step takes one unit of time, unless it has a `duration`."""
        return self.allowed.astype(float) if self.duration is None else self._means(self.duration)

    @cached_property
    def typical_duration(self) -> float | None:
        return None if self.duration is None else float(self.duration.mean()) or 1.0

    @property
    def measure_names(self) -> Sequence[str]:
        return [*self.base.measures]

    def discounts(self, gamma: float) -> Floats:
        """For each outcome, the mean of gamma to the power of its duration."""
        if self.duration is None or self.waits is None or gamma == 0:
            return gamma ** (np.ones(self.n_outcomes) if self.duration is None else self.duration)
        rate = float(np.log(gamma))
        logs = rate * self.duration + self.waits.log_mean_of_exp(rate)
        return np.exp(np.where(self.duration > 0, np.minimum(logs, 0), 0))

    @property
    def outcome_rewards(self) -> OutcomeRewards:
        """Those that are held for each pair are repeated, which a huge model has no room for."""

        def spread(column: Floats) -> Floats:
            return column if column.ndim == 1 else column.ravel().repeat(np.diff(self.offsets))

        noise = None if self.noise is None else spread(self.noise)
        return OutcomeRewards(spread(self.reward), noise)

    @cached_property
    def reward_range(self) -> RewardRange:
        going_on, final = ~self.terminated, self.terminated
        if self.reward.ndim == 2:
            going_on, final = self.any_by_pair(going_on), self.any_by_pair(final)
        return RewardRange(
            lowest=float(self.reward.min(initial=np.inf, where=going_on)),
            highest=float(self.reward.max(initial=-np.inf, where=going_on)),
            highest_final=float(self.reward.max(initial=-np.inf, where=final)),
        )

    @cached_property
    def reachable(self) -> Bools:
        """The states in which some policy, from the start, has to choose an action."""
        by_state = self.offsets[:: self.n_actions]
        reached = reached_from(self.start > 0, by_state, self.next_state, ~self.terminated)
        return np.asarray(reached & (np.diff(by_state) > 0))

    @cached_property
    def resting(self) -> Bools:
        """The states in which no action pays anything, adds to a measure or leads elsewhere."""
        counted = (self.reward, *self.measures.values())
        return resting_states(self.offsets, self.next_state, counted, self.n_actions)

    @cached_property
    def has_endings(self) -> bool:
        return bool(self.terminated.any())

    @cached_property
    def can_end(self) -> bool:
        """Whether any policy can end an episode."""
        return self.has_endings and bool(self.any_by_pair(self.terminated)[self.reachable].any())

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two MDPs only if they behave alike."""
        digest = hashlib.sha256(
            f"{self.time_limit} {self.n_actions}{' average' * self.average}".encode()
        )
        for array in (self.offsets, self.start, *self._columns, *(self.waits or ())):
            digest.update(b"" if array is None else array.data)
        return digest.hexdigest()

    @property
    def base(self) -> MDP:
        return self

    @cached_property
    def sampler(self) -> Sampler:
        """It holds no state, so runs and threads share it."""
        # An episode that starts where there is nothing to do has no steps to learn from.
        starts = np.flatnonzero((self.start > 0) & self.allowed.any(axis=1))
        rewards = self.outcome_rewards
        return Sampler(
            self.n_actions,
            lottery_of(self.offsets, self.probability),
            self.next_state.view(np.uint32),
            rewards.mean,
            self.terminated,
            rewards.noise,
            lottery_of(np.array([0, len(starts)]), self.start[starts] / self.start[starts].sum()),
            starts.astype(np.uint32),
            None if self.duration is None else durations_of(self.duration, self.waits),
        )

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What solvers have worked out from its outcomes, and will need again."""
        return {}

    def world(self) -> ModelWorld:
        return ModelWorld(self.sampler, self.allowed)

    def sum_by_pair(self, per_outcome: Floats | Bools) -> Floats:
        """Add up one number per outcome into shape (states, actions)."""
        return self._by_pair(np.add, per_outcome, float)

    def any_by_pair(self, per_outcome: Bools) -> Bools:
        return self._by_pair(np.logical_or, per_outcome, bool)

    def outcomes(self, state: Any, action: Any) -> list[tuple[float, Any, float, bool]]:
        """One pair's (probability, next state, reward, terminated), in the problem's own labels.

        A whole number that is no label is taken as an index, and the answer is then by index too.
        """
        row, by_label = _place("state", state, self.state_indices)
        pair = row * self.n_actions + _place("action", action, LabelIndex(self.actions))[0]
        own = slice(self.offsets[pair], self.offsets[pair + 1])
        columns = (self.probability, self.next_state, self.terminated)
        chances, arrivals, endings = (column[own].tolist() for column in columns)
        paid = self.reward[own] if self.reward.ndim == 1 else self.reward.flat[pair]
        rewards = np.broadcast_to(paid, len(chances)).tolist()
        arrivals = [self.states[arrival] for arrival in arrivals] if by_label else arrivals
        return list(zip(chances, arrivals, rewards, endings, strict=True))

    def describe_pair(self, pair: int | np.intp) -> str:
        state, action = divmod(int(pair), self.n_actions)
        return f"state {self.states[state]!r}, action {self.actions[action]!r}"

    def __repr__(self) -> str:
        return f"<MDP {self.name}: {self.n_states:,} states, {self.n_actions:,} actions>"

    @property
    def _columns(self) -> tuple[Floats | Ints | Bools | None, ...]:
        optional = self.noise, self.duration
        return self.probability, self.next_state, self.reward, self.terminated, *optional

    def _means(self, column: Floats) -> Floats:
        if column.ndim == 2:
            return column * self.allowed if column[~self.allowed].any() else column
        means = np.empty(self.allowed.shape)
        mean_by_pair(self.offsets, self.probability, column, means.ravel())
        return means

    def _by_pair(self, how: np.ufunc, per_outcome: ArrayLike, dtype: type) -> np.ndarray[Any, Any]:
        results: np.ndarray[Any, Any] = np.zeros(self.allowed.shape, dtype)
        firsts = self.offsets[: self.offsets.searchsorted(self.n_outcomes)]
        how.reduceat(per_outcome, firsts, dtype=dtype, out=results.ravel()[: len(firsts)])
        results[~self.allowed] = 0
        return results


def _place(kind: str, given: object, index: LabelIndex) -> tuple[int, bool]:
    """The index that `given` stands for, and whether it is a label."""
    if (found := index.find(given)) is not None:
        return found, True
    if isinstance(given, int | np.integer) and 0 <= given < len(index.labels):
        return int(given), False
    raise TabqError(f"There is no {kind} {given!r}.")


def _check_shapes(mdp: MDP) -> None:
    outcomes, pairs = (mdp.n_outcomes,), (mdp.n_states, mdp.n_actions)
    if mdp.n_outcomes == 0:
        raise TabqError(f"{mdp.name} has no transitions.")
    layout: dict[str, tuple[type, list[tuple[int, ...]]]] = {
        "offsets": (np.int64, [(mdp.n_states * mdp.n_actions + 1,)]),
        "probability": (np.float64, [outcomes]),
        "next_state": (np.int32, [outcomes]),
        "reward": (np.float64, [outcomes, pairs]),
        "terminated": (np.bool_, [outcomes]),
        "start": (np.float64, [(mdp.n_states,)]),
        "noise": (np.float64, [outcomes, pairs]),
        "duration": (np.float64, [outcomes]),
    }
    given = [(name, getattr(mdp, name), *form) for name, form in layout.items()]
    given += [(f"The measure {name}", it, np.float64, [pairs]) for name, it in mdp.measures.items()]
    for name, array, dtype, shapes in given:
        if array is None and name in ("noise", "duration"):
            continue
        if array.dtype != dtype or array.shape not in shapes or not array.flags.c_contiguous:
            sizes = " or ".join(" by ".join(f"{n:,}" for n in shape) for shape in shapes)
            raise TabqError(f"{name} must be {sizes} contiguous {dtype.__name__} values.")


def _check_outcomes(mdp: MDP) -> None:
    """A sound model is read once, and no copy of its outcomes is made."""

    def refuse(good: Bools, column: Floats | Ints, fault: str) -> None:
        first = int(good.argmin())
        pair = first if good.ndim == 2 else np.searchsorted(mdp.offsets, first, side="right") - 1
        raise TabqError(f"In {mdp.describe_pair(pair)}: {fault.format(column.flat[first])}.")

    def require(column: Floats | Ints, low: float, high: float, fault: str) -> None:
        if not (column.min() >= low and (high == np.inf or column.max() <= high)):
            refuse((column >= low) & (column <= high), column, fault)

    offsets = mdp.offsets
    if offsets[0] != 0 or offsets[-1] != mdp.n_outcomes or (offsets[1:] < offsets[:-1]).any():
        raise TabqError("offsets must rise from 0 to the number of outcomes.")
    require(mdp.probability, np.nextafter(0, 1), np.inf, "{} is not a probability")
    require(mdp.reward, -LARGEST_REWARD, LARGEST_REWARD, "the reward {} is not usable")
    require(mdp.next_state, 0, mdp.n_states - 1, "there is no next state {}")
    acting = np.diff(offsets[:: mdp.n_actions]) > 0
    if not (acting.all() or (goes_on := acting[mdp.next_state] | mdp.terminated).all()):
        refuse(goes_on, mdp.next_state, "next state {} has no actions, yet the episode goes on")
    if mdp.noise is not None:
        require(mdp.noise, 0, LARGEST_REWARD, "{} is not a standard deviation")
    if mdp.duration is not None:
        require(mdp.duration, 0, LARGEST_REWARD, "the duration {} is not a length of time")
    if mdp.waits:
        mdp.waits.check(mdp.n_outcomes)
    for measure in mdp.measures.values():
        require(measure, -LARGEST_REWARD, LARGEST_REWARD, "a measure of {} is not usable")
    sums = mdp.sum_by_pair(mdp.probability)
    sums[~mdp.allowed] = 1
    require(sums, 1 - SUM_TOLERANCE, 1 + SUM_TOLERANCE, "the probabilities add up to {:.9g}, not 1")


def _check_start(mdp: MDP) -> None:
    if not (mdp.start.min() >= 0 and abs(mdp.start.sum() - 1) <= SUM_TOLERANCE):
        raise TabqError("The start probabilities must be at least 0 and add up to 1.")
    if not mdp.allowed[mdp.start > 0].any():
        label = mdp.states[int(mdp.start.argmax())]
        raise TabqError(f"The start state {label!r} has no actions, so there is nothing to do.")
