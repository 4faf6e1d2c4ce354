"""A problem with a deadline, as one whose state includes the steps left."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints, require_memory, require_table
from tabq.errors import TabqError, whole_number
from tabq.problems.mdp import MDP, RewardRange
from tabq.problems.parts import NamedLabels, WithNames, names_of
from tabq.problems.problem import Problem, horizon_with_durations

Scalar = TypeVar("Scalar", bound=np.generic)
BYTES_PER_OUTCOME = 64  # in the model, the simulator and their working copies


@dataclass(frozen=True)
class TimedStates(Sequence[Hashable], WithNames):
    """The labels (steps left, state), from the first step to the last."""

    base: Sequence[Hashable]
    horizon: int

    def __post_init__(self) -> None:
        own = names_of(self.base)
        object.__setattr__(self, "names", ("steps_left", own[0] if len(own) == 1 else "state"))

    def __len__(self) -> int:
        return self.horizon * len(self.base)

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return [self[place] for place in places]
        step, state = divmod(places, len(self.base))
        return self.horizon - step, self.base[state]


def timed(problem: Problem, state: object, steps_left: int | None) -> Any:
    """The label of `state` in `problem`, which may have a horizon."""
    if problem.horizon and steps_left is None:
        raise TabqError(
            f"Under a horizon, give steps_left too: from {problem.horizon:,} down to 1."
        )
    if steps_left is not None and not problem.horizon:
        raise TabqError("steps_left does not apply: this result has no horizon.")
    return state if steps_left is None else (steps_left, state)


def without_steps_left(label: Any) -> Any:
    """A live environment's labels may be flat: (steps left, x, y)."""
    return label[1] if len(label) == 2 else label[1:]


def by_steps_left(states: Sequence[Any], horizon: int) -> tuple[Sequence[Any], Ints]:
    """The states' own labels, and each one's row at each step; -1 where it has none."""
    if isinstance(states, TimedStates):
        return states.base, np.arange(len(states)).reshape(horizon, -1).T
    places: dict[Hashable, int] = {}
    cells = [
        (places.setdefault(without_steps_left(s), len(places)), horizon - s[0]) for s in states
    ]
    rows = np.full((len(places), horizon), -1)
    rows[tuple(np.array(cells, dtype=int).reshape(-1, 2).T)] = np.arange(len(cells))
    return NamedLabels(places, names_of(states)[1:]), rows


def steps_and_state(label: object, horizon: int) -> tuple[int, Any]:
    if not (isinstance(label, tuple) and len(label) == 2):
        raise TabqError(f"Under a horizon a state is (steps_left, state), not {label!r}.")
    return whole_number("steps_left", label[0], 1, horizon), label[1]


class Unrolled(MDP):
    """A copy of `base` for each step, each leading to the next. The last one ends the episode.

    Solving and grading read only `base`, so the copies of the outcomes wait until they are used.
    """

    _base: MDP
    horizon: int
    _fits = False  # the copies are known to fit in memory

    def __init__(self, base: MDP, horizon: int) -> None:
        if base.duration is not None:
            raise horizon_with_durations(base.name)
        require_table(horizon * base.n_states, base.n_actions, "Use a shorter horizon.")
        own = {"states": TimedStates(base.states, horizon), "_base": base, "horizon": horizon}
        own |= {"time_limit": horizon, "grid": None, "average": False}
        shared = (field.name for field in fields(MDP) if field.name not in vars(Unrolled))
        vars(self).update({name: getattr(base, name) for name in shared} | own)

    def __reduce__(self) -> tuple[type["Unrolled"], tuple[MDP, int]]:
        return Unrolled, (self.base, self.horizon)

    @property
    def base(self) -> MDP:
        return self._base

    @property
    def n_outcomes(self) -> int:
        return self.horizon * self.base.n_outcomes

    def state_index(self, state: Any) -> int:
        left, own = steps_and_state(state, self.horizon)
        return (self.horizon - left) * self.base.n_states + self.base.state_index(own)

    @cached_property
    def start(self) -> Floats:
        return np.pad(self.base.start, (0, self.n_states - self.base.n_states))

    @cached_property
    def allowed(self) -> Bools:
        return np.tile(self.base.allowed, (self.horizon, 1))

    @cached_property
    def expected_reward(self) -> Floats:
        return np.tile(self.base.expected_reward, (self.horizon, 1))

    @cached_property
    def reward_range(self) -> RewardRange:
        lowest, highest, final = self.base.reward_range
        return RewardRange(lowest, highest, max(highest, final))

    @cached_property
    def reachable(self) -> Bools:
        base, reached = self.base, np.zeros((self.horizon, self.base.n_states), dtype=bool)
        counts = np.diff(base.offsets[:: base.n_actions])
        reached[0] = (base.start > 0) & base.allowed.any(axis=1)
        for step in range(1, self.horizon):
            taken = np.repeat(reached[step - 1], counts) & ~base.terminated
            reached[step, base.next_state[taken]] = True
            if (reached[step] == reached[step - 1]).all():
                reached[step:] = reached[step]
                break
        return reached.ravel()

    @cached_property
    def fingerprint(self) -> str:
        return f"{self.base.fingerprint} {self.horizon}"

    @cached_property
    def offsets(self) -> Ints:
        count = self.base.n_outcomes
        offsets = self.base.offsets[:-1] + count * np.arange(self.horizon)[:, None]
        return np.append(offsets, count * self.horizon)

    @cached_property
    def probability(self) -> Floats:
        return self._copies(self.base.probability)

    @cached_property
    def next_state(self) -> Ints:
        targets = self._copies(self.base.next_state)
        later = np.minimum(np.arange(1, self.horizon + 1, dtype=np.int32), self.horizon - 1)
        targets.reshape(self.horizon, -1)[:] += self.base.n_states * later[:, None]
        return np.asarray(targets)

    @cached_property
    def reward(self) -> Floats:
        return self._copies(self.base.reward)

    @cached_property
    def terminated(self) -> Bools:
        ends = self._copies(self.base.terminated)
        ends[-len(self.base.terminated) :] = True
        return ends

    @cached_property
    def noise(self) -> Floats | None:
        return None if self.base.noise is None else self._copies(self.base.noise)

    @cached_property
    def measures(self) -> Mapping[str, Floats]:
        return {name: self._copies(means) for name, means in self.base.measures.items()}

    def _copies(self, column: NDArray[Scalar]) -> NDArray[Scalar]:
        if column.ndim == 2:
            return np.tile(column, (self.horizon, 1))
        if not self._fits:
            what = f"A copy of {self.name} for each of {self.horizon:,} steps"
            advice = "Use a shorter horizon, or `solve`, which needs no copies."
            require_memory(self.horizon * len(column) * BYTES_PER_OUTCOME, what, advice)
            if self.horizon * len(column) >= 2**31:
                raise TabqError(f"{what} would have over 2³¹ outcomes. {advice}")
            self._fits = True
        return np.tile(column, self.horizon)
