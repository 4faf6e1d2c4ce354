"""The few questions that every problem answers, whatever it came from."""

import copy
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from tabq.arrays import Bools
from tabq.errors import TabqError, number
from tabq.problems.growing import GrowingStates
from tabq.problems.labels import LabelIndex
from tabq.problems.parts import names_of

DEFAULT_GAMMA = 0.99
NO_DISCOUNT = "The long-run average has no discount, so it takes no gamma."
EXACT_MODEL = "The model is exact: it follows every way that the simulator's draws can fall."
CAP_IT = (  # for a state that grows without end
    "Cap it with min(), end the episode there, or leave it out of the state. If it does have a "
    "limit, give a --max-states that allows for it."
)

# Observation, reward, terminated, truncated, and the actions allowed next if the world says.
Outcome = tuple[Any, float, bool, bool, Bools | None]
Chooser = Callable[[Any, Bools | None], int]  # from an observation and its mask, an action's index


class Expected(StrEnum):
    """Reasons to have no model that the user chose, or would expect. They make no news."""

    NO_TABLE = "it has no transition table P"
    ASKED = "it was given exact=False"
    REGROUPED = "the learner sees it only through --state or --bins"
    FITTED = "fitted-q uses no model"


class World(Protocol):
    """Something to step. Actions are numbered from 0."""

    @property
    def last_duration(self) -> float: ...  # of the latest step; 1 unless steps have durations
    @property
    def last_measures(self) -> Mapping[str, float]: ...  # any that it leaves out were 0

    def reset(self, seed: int | None = None) -> tuple[Any, Bools | None]: ...
    def step(self, action: int) -> Outcome: ...


class Problem:
    """A model, a live environment, or what a saved run kept of one."""

    gamma: float | None = None  # its own discount, if it has one
    gamma_question: str = ""  # what to ask, if a variable of the user's may or may not be that
    costs: bool = False  # the user gave costs, and rewards are their negatives
    grid: Any = None  # a Grid to draw it on
    reason: str = ""  # why it has no model to trust
    handling: str = "The environment was stepped live"  # for that reason
    no_table: str = ""  # why no table or model could hold its states
    horizon: int | None = None  # the aim is the total over so many steps, which states count down
    average: bool = False  # the aim is the long-run reward a step
    has_model: bool = False  # it is an MDP, and need not be stepped
    is_game: bool = False  # it has several players; see games/

    if TYPE_CHECKING:  # fields in some kinds, and worked out on demand in others

        @property
        def name(self) -> str: ...
        @property
        def states(self) -> Sequence[Hashable]: ...
        @property
        def actions(self) -> Sequence[Hashable]: ...
        @property
        def time_limit(self) -> int | None: ...
        @property
        def notes(self) -> tuple[str, ...]: ...
        @property
        def typical_duration(self) -> float | None: ...
    else:
        typical_duration = None  # a scale for the time that a step takes, if steps have durations

    @property
    def measure_names(self) -> Sequence[str]:
        """Those that it is known to give, though a policy's episodes may never show them."""
        return ()

    @property
    def has_durations(self) -> bool:
        return self.typical_duration is not None

    @property
    def base(self) -> "Problem":
        """The problem without its horizon, and so without the steps left in its states."""
        return self

    @property
    def allowed(self) -> Bools:
        """Shape (states, actions). A live environment may forbid more as it goes."""
        return np.ones((len(self.states), len(self.actions)), dtype=bool)

    @property
    def fingerprint(self) -> Hashable:
        """Differs between two problems that are known to differ."""
        return self.name

    @property
    def is_growing(self) -> bool:
        """Whether `states` holds only those met so far."""
        return isinstance(self.states, GrowingStates)

    @property
    def is_regrouped(self) -> bool:
        """Whether `states` are bins, or what a function makes of the observations."""
        return False

    @property
    def part_names(self) -> tuple[str, ...]:
        """What the parts of a state are called, as a policy is shown it."""
        return names_of(self.base.states)

    def label_for(self, state: Any) -> Any:
        """The label under which a table of actions lists a state."""
        return state

    def may_have(self, state: Any) -> bool:
        """False if it has a model, and no such state."""
        try:
            return not self.has_model or self.state_index(state) >= 0
        except TabqError:
            return False

    def for_reading(self) -> "Problem":
        """Where states are numbered as they are met, a copy that takes its states from a table."""
        if not isinstance(states := self.states, GrowingStates):
            return self
        twin = copy.copy(self)
        vars(twin)["states"] = GrowingStates((), states.names, states.function)
        vars(twin).pop("state_indices", None)
        return twin

    def world(self) -> World:
        raise TabqError(f"A saved run does not hold {self.name} itself. Name the problem too.")

    def without_time_limit(self) -> AbstractContextManager[None]:
        """Within this, its world does not cut episodes short."""
        return nullcontext()

    def state(self, observation: Any) -> int:
        """The table's row for what its world shows."""
        return int(observation)

    def find_state(self, state: Any) -> int | None:
        """As `state_index`, but None for a state that a growing table has not met."""
        return self.state_index(state)

    def state_index(self, state: Any) -> int:
        """The table's row for a state as the user knows it."""
        if (index := self.state_indices.find(state)) is None:
            raise TabqError(f"There is no state {state!r}.")
        return index

    def discount(self, gamma: float | str | None) -> float:
        """The gamma in force: the one asked for, else the problem's own, else the default."""
        if self.average and gamma is not None and number("gamma", gamma) != 1:
            raise TabqError(NO_DISCOUNT)
        if gamma is not None:
            return number("gamma", gamma, 0, 1)
        return answered(self.default_discount)

    @property
    def default_discount(self) -> float | str:
        """The gamma in force if none is asked for, or else the question to put to the user."""
        if self.horizon or self.average:
            return 1.0
        return self.gamma_question or (DEFAULT_GAMMA if self.gamma is None else self.gamma)

    def shaped(self, options: dict[str, Any]) -> "Problem":
        """Take out of `options` those that only its own kind knows, and apply them."""
        return self

    def kept(self, with_states: bool = True) -> "Problem":
        """What a run keeps of it, and saves. A network has no use for numbered states."""
        return self

    @cached_property
    def state_indices(self) -> LabelIndex:
        return LabelIndex(self.states)


def answered(discount: float | str) -> float:
    if isinstance(discount, str):
        raise TabqError(discount)
    return discount


def episodes_end(name: str) -> TabqError:
    return TabqError(
        f"In {name} episodes end, so there is no long run to average over. For the total reward "
        "use --gamma 1, and for the total by a deadline use --horizon."
    )


def horizon_with_durations(name: str) -> TabqError:
    return TabqError(
        f"The steps of {name} have durations, and a horizon counts steps, not time. Use --gamma or "
        "--average; or put the time that is left in the state, and end the episode when it is up. "
        "For a table whose column of that name means something else, add --columns ignore=duration."
    )


def takes_no_time(where: str) -> TabqError:
    return TabqError(
        f"{where} a cycle of steps that takes no time, so a policy could stop the clock for ever. "
        "Give one of those steps a duration above 0, or forbid it."
    )


class Played(NamedTuple):
    observation: Any
    action: int
    reward: float
    next_observation: Any
    terminated: bool
    truncated: bool


def rollout(world: World, choose: Chooser, seed: int | None, cap: int) -> Iterator[Played]:
    """One episode of a policy, cut at `cap` steps. With no seed, the world's randomness runs on."""
    observation, mask = world.reset(seed)
    for steps in range(1, cap + 1):
        action = choose(observation, mask)
        arrival, reward, terminated, truncated, mask = world.step(action)
        truncated = not terminated and (truncated or steps == cap)
        yield Played(observation, action, reward, arrival, terminated, truncated)
        if terminated or truncated:
            return
        observation = arrival
