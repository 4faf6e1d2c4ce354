"""What stands in for a table where none would fit: values for a batch of states."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats
from tabq.errors import TabqError
from tabq.learning.approximate.encoders import Encoder
from tabq.learning.trainer import Trainer

Arrays = dict[str, NDArray[Any]]


class QFunction:
    """It takes a batch of what its `encoder` gives, and needs NumPy alone."""

    encoder: Encoder
    size: int  # how many weights were learned
    numbers_per_input: int  # held at once, for each state of a batch

    def values(self, encoded: NDArray[Any]) -> Floats:
        """Of shape (batch, actions), in the problem's own units."""
        raise NotImplementedError

    def scores(self, encoded: NDArray[Any]) -> NDArray[Any]:
        """They order the actions as the values do, and may be quicker."""
        return self.values(encoded)

    def scores_of_one(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(self.scores(encoded[np.newaxis])[0])

    def greedy(self, encoded: NDArray[Any], mask: Bools | None) -> int:
        """The best allowed action in one state."""
        q = self.scores_of_one(encoded)
        if mask is None:
            return int(q.argmax())
        choices = mask.nonzero()[0]
        return int(choices[q[choices].argmax()])


class Approximator(Trainer, Protocol):
    """A `Trainer` that learns a `QFunction`."""

    @property
    def has_met_a_mask(self) -> bool:
        """Whether any state so far forbade an action."""

    def q_function(self) -> QFunction:
        """The one that it recommends."""


def refill(views: Arrays, saved: Mapping[str, NDArray[Any]]) -> None:
    """Write a file's arrays into an approximator's own."""
    for name, view in views.items():
        if saved[name].dtype != view.dtype or saved[name].shape != view.shape:
            raise TabqError(f"{name} has the wrong shape or type")
        if view.dtype.kind == "f" and not np.isfinite(saved[name]).all():
            raise TabqError(f"{name} holds a number that is not finite")
        view[...] = saved[name]
