"""Q(s, a) as the sum of two networks: a state's value, and each action's advantage over it."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.learning.approximate.architecture import Architecture
from tabq.learning.approximate.encoders import Parts
from tabq.learning.approximate.inference import Network
from tabq.learning.approximate.labels import MOST_KINDS, Columns
from tabq.learning.approximate.q_function import Arrays, QFunction
from tabq.problems.simulators.tracing.batches import Batch

WIDTH = 6  # of a number's range on each side, in standard deviations. Small inputs fit smoothly.
ROUNDING = 1e-12  # of a number: one that varies by less is a constant
FIRST_OUTPUT = 0.1  # of the usual size: a new network should add little noise of its own


class Standardised(Parts):
    """A state's numbers, each by its distance from the mean."""

    @classmethod
    def around(cls, states: Batch) -> Self:
        """There is also a place for each rare form of state that was met earlier."""
        known = states.known.examples
        columns = Columns.of([*known[:MOST_KINDS], *(known[it] for it in np.unique(states.shapes))])
        columns = columns if columns.kinds else Columns.of([None])  # a network needs an input
        numbers = columns.rows_of(states)[:, len(columns.sizes) :]
        mean, span = numbers.mean(axis=0), np.ptp(numbers, axis=0)
        spread = np.maximum(numbers.std(axis=0), span / len(numbers))  # tiny ones square to 0
        reach = WIDTH * np.where(span > ROUNDING * abs(mean), spread, np.maximum(abs(mean), 1))
        return cls(columns.kinds, np.transpose([mean - reach, mean + reach]).tolist())

    def _reined(self, scaled: Floats) -> Floats:
        """Not at all. A cost that rises with a queue should go on rising beyond the states met."""
        return scaled


class ValueAndAdvantage(QFunction):
    """They share no weights. The value's targets are far noisier than the advantages', from which
    the luck cancels, and would drown them."""

    encoder: Standardised

    def __init__(
        self,
        encoder: Standardised,
        n_actions: int,
        widths: Sequence[int],
        batch_size: int,
        rng: np.random.Generator,
    ) -> None:
        def network(outputs: int) -> Network:
            architecture = Architecture(encoder.input_shape, outputs, widths, batch_size)
            weights = architecture.initial_weights(rng)
            for name in list(weights)[-2:]:
                weights[name] *= FIRST_OUTPUT
            return Network(encoder, architecture, weights, unit=0.0)

        self.encoder, self.value, self.advantage = encoder, network(1), network(n_actions)
        self.size = self.value.size + self.advantage.size
        self.numbers_per_input = self.advantage.numbers_per_input

    def values(self, encoded: NDArray[Any]) -> Floats:
        return self.value.values(encoded) + self.advantage.values(encoded)

    def scores(self, encoded: NDArray[Any]) -> NDArray[Any]:
        return self.advantage.scores(encoded)

    @property
    def is_finite(self) -> bool:
        arrays = np.array(self.units), *self.arrays("").values()
        return all(np.isfinite(each).all() for each in arrays)

    @property
    def units(self) -> list[list[float]]:
        return [[network.unit, network.origin] for network in (self.value, self.advantage)]

    def arrays(self, name: str) -> Arrays:
        networks = {"value": self.value, "advantage": self.advantage}
        return {
            f"{name}.{part}.{key}": weights
            for part, network in networks.items()
            for key, weights in network.weights.items()
        }
