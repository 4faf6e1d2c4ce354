"""Fitting the two networks to a round's targets, in PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats
from tabq.learning.approximate.architecture import optimiser_state
from tabq.learning.approximate.encoders import Singles
from tabq.learning.approximate.fitted.networks import ValueAndAdvantage
from tabq.learning.approximate.inference import Network
from tabq.learning.approximate.optimiser import Optimiser
from tabq.problems.simulators.tracing.batches import Batch

AT_ONCE = 2048  # inputs, whose hidden layers then stay in the processor's cache
UPDATES, PASSES = 32, 2  # in a round, and over its states
# An error that all of a state's advantages share changes no choice. It counts only this much.
SHARED_ERROR = 0.01


class Regression:
    """Within `working`, it changes the weights of its `function`."""

    def __init__(self, function: ValueAndAdvantage, device: str, rng: np.random.Generator) -> None:
        def optimiser(network: Network) -> Optimiser:
            return Optimiser(network.architecture, optimiser_state(network.weights), 0, rng, device)

        self.function = function
        self._value, self._advantage = optimiser(function.value), optimiser(function.advantage)

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._value.working(), self._advantage.working():
            yield

    def inputs(self, states: Batch) -> Singles:
        return self.function.encoder.inputs(self.function.encoder.encode_batch(states))

    def values(self, inputs: Singles) -> Floats:
        network = self.function.value
        return self._outputs(self._value, inputs)[:, 0] * network.unit + network.origin

    def advantages(self, inputs: Singles, allowed: Bools) -> Floats:
        return np.where(allowed, self._outputs(self._advantage, inputs), -np.inf)

    def fit(
        self, inputs: Singles, values: Floats, advantages: Floats, weights: Floats, rates: Floats
    ) -> None:
        """By least squares, which keeps a rare prize at its full worth. There is an update for
        each of the `rates`, and a weight for each advantage."""
        value, advantage, tensor = self.function.value, self.function.advantage, self._value.tensor
        shares = weights / weights.sum(axis=1, keepdims=True)
        targets = (values - value.origin) / (value.unit or 1), advantages / (advantage.unit or 1)
        arrays: list[NDArray[Any]] = [inputs, *targets, weights, shares]
        batches = [*zip(*(tensor(it).chunk(UPDATES // PASSES) for it in arrays), strict=True)]
        for update, rate in enumerate(rates.tolist()):
            given, aim, aims, weight, share = batches[update % len(batches)]
            self._value.step((self._value.online(given)[:, 0] - aim).square().mean(), rate)
            errors = self._advantage.online(given) - aims
            shared = (share * errors.detach()).sum(1, keepdim=True)
            errors = errors - (1 - SHARED_ERROR) * shared
            self._advantage.step((weight * errors.square()).mean(), rate)

    def _outputs(self, optimiser: Optimiser, inputs: Singles) -> Floats:
        parts = torch.split(optimiser.tensor(inputs), AT_ONCE)
        return np.asarray(torch.cat([*map(optimiser.online_q, parts)]).cpu(), float)
