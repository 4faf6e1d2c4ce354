"""The network's shape, and its forward pass in NumPy, which is quicker for one observation.

All the weights are one flat vector, so that copying, saving or stepping them is one call.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tabq.arrays import require_memory
from tabq.deep.encoders import Singles
from tabq.deep.settings import DeepSettings

# (filters, kernel, stride). The large pair is that of Mnih et al. (2013).
SMALL_CONVOLUTIONS = ((8, 3, 1), (16, 3, 2))
LARGE_CONVOLUTIONS = ((16, 8, 4), (32, 4, 2))
LARGE_SIDE = 36  # pixels


class Layer(NamedTuple):
    weight: Any  # (outputs, inputs), or (filters, channels, kernel, kernel)
    bias: Any
    stride: int  # 0 unless it is a convolution, whose input is padded by one pixel


class Network:
    def __init__(self, input_shape: tuple[int, ...], n_actions: int, settings: DeepSettings):
        self.dueling = settings.dueling
        self._shapes: list[tuple[tuple[int, ...], int]] = []
        numbers = math.prod(input_shape)  # held for each observation in a forward pass
        if len(input_shape) == 3:
            is_large = min(input_shape[1:]) >= LARGE_SIDE
            for filters, kernel, stride in LARGE_CONVOLUTIONS if is_large else SMALL_CONVOLUTIONS:
                self._shapes.append(((filters, input_shape[0], kernel, kernel), stride))
                input_shape = (filters, *((n + 2 - kernel) // stride + 1 for n in input_shape[1:]))
                numbers += math.prod(input_shape)
        # A dueling head has one more output, the first: the state's value.
        widths = [math.prod(input_shape), *settings.hidden, n_actions + settings.dueling]
        self._shapes += [((widths[i], widths[i - 1]), 0) for i in range(1, len(widths))]
        self.size = sum(math.prod(shape) + shape[0] for shape, _ in self._shapes)
        self.numbers_per_input = numbers + sum(widths[1:])
        require_memory(
            4 * (10 * self.size + 6 * settings.batch_size * self.numbers_per_input),
            f"A network of {self.size:,} weights, with batches of {settings.batch_size:,},",
            "Use a smaller --hidden or --batch-size.",
        )

    def layers(self, weights: Any) -> list[Layer]:
        """Views of a flat array or tensor."""
        layers, first = [], 0
        for shape, stride in self._shapes:
            middle = first + math.prod(shape)
            weight, bias = weights[first:middle], weights[middle : middle + shape[0]]
            layers.append(Layer(weight.reshape(shape), bias, stride))
            first = middle + shape[0]
        return layers

    def first_weights(self, rng: np.random.Generator) -> Singles:
        """As PyTorch starts its own layers, but from the run's seed."""
        weights = np.empty(self.size, np.float32)
        for weight, bias, _ in self.layers(weights):
            bound = 1 / math.sqrt(weight[0].size)
            weight[...] = rng.uniform(-bound, bound, weight.shape)
            bias[...] = rng.uniform(-bound, bound, bias.shape)
        return weights

    def q_values(self, layers: list[Layer], x: Singles) -> Singles:
        """Shape (batch, actions)."""
        for weight, bias, stride in layers[:-1]:
            if stride:
                x = _convolve(x, weight, stride) + bias[:, np.newaxis, np.newaxis]
            else:
                x = x.reshape(len(x), -1) @ weight.T + bias
            x = np.maximum(x, 0)
        return np.asarray(self.head(x @ layers[-1].weight.T + layers[-1].bias))

    def head(self, outputs: Any) -> Any:
        """Q = V + A - mean(A) (Wang et al., 2016), on an array or a tensor."""
        if not self.dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return advantages + (value - advantages.sum(1)[:, None] / advantages.shape[1])


def _convolve(images: Singles, filters: Singles, stride: int) -> Singles:
    padded = np.pad(images, ((0, 0), (0, 0), (1, 1), (1, 1)))
    patches = sliding_window_view(padded, filters.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    return np.tensordot(patches, filters, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2)
