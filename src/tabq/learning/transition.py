"""What every learner learns from. Its target is `reward + discount * the next state's value`."""

from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from tabq.arrays import Bools, Floats
from tabq.compiling import inlined_method

Index = TypeVar("Index")
Amount = TypeVar("Amount")
Flag = TypeVar("Flag")
Mask = TypeVar("Mask")


class Transition(NamedTuple, Generic[Index, Amount, Flag, Mask]):
    """Only `terminated` makes the future worth nothing. A time limit sets `truncated`.

    `discount` allows for the `duration`. Under the average, the gain is charged for that time.
    """

    state: Index
    action: Index
    reward: Amount
    next_state: Index
    terminated: Flag
    truncated: Flag
    discount: Amount
    next_allowed: Mask
    duration: Amount = 1.0  # type: ignore[assignment]


Step = Transition[int, float, bool, None]  # a table has a mask for each of its states already
Transitions = Transition[NDArray[Any], Floats, Bools, Bools]  # each field has a row for each


class Discounting(NamedTuple):
    """How a table's transitions get their discounts."""

    gamma: float
    free_step_gamma: float  # takes gamma's place on a step that pays nothing
    is_total: bool  # see Task.is_total
    time_gamma: float | None = None  # for each unit of time, if that counts; the others are then 1

    @inlined_method
    def for_reward(self, reward: float) -> float:
        return self.free_step_gamma if reward == 0 else self.gamma
