"""Running a network in NumPy: it needs no PyTorch, and is quicker on one small observation."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tabq.learning.approximate.architecture import Architecture, Weights, dueling
from tabq.learning.approximate.encoders import Singles

QFunction = Callable[[Singles], Singles]  # from (batch, *input_shape) to (batch, actions)


def _conv2d(x: Singles, *arguments: int, weight: Singles, bias: Singles) -> Any:
    *_, kernel, stride, pad = arguments
    padded = np.pad(x, ((0, 0), (0, 0), (pad, pad), (pad, pad))) if pad else x
    patches = sliding_window_view(padded, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]
    return (np.tensordot(patches, weight, ((1, 4, 5), (1, 2, 3))) + bias).transpose(0, 3, 1, 2)


def _linear(x: Singles, *_: int, weight: Singles, bias: Singles, **noise: Singles) -> Any:
    """A recommended policy acts without noise."""
    return x @ weight.T + bias


def _layer_norm(x: Singles, width: int, epsilon: float, _: bool) -> Any:
    x = x - x.sum(1, keepdims=True) / width
    return x / np.sqrt((x * x).sum(1, keepdims=True) / width + epsilon)


def softmax(logits: Singles) -> Any:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


# Each takes the input, and then its module's arguments and weights.
LAYERS: dict[str, Callable[..., Any]] = {
    "Conv2d": _conv2d,
    "Dueling": dueling,
    "Expectation": lambda x, _, atoms: softmax(x) @ atoms,
    "Flatten": lambda x: x.reshape(len(x), -1),
    "LayerNorm": _layer_norm,
    "Linear": _linear,
    "NoisyLinear": _linear,
    "ReLU": lambda x: np.maximum(x, 0),
    "Standardise": lambda x, *_, mean, gain: (x - mean) * gain,
    "Unflatten": lambda x, _, shape: x.reshape(len(x), *shape),
}


def q_function(architecture: Architecture, weights: Weights, stop: int | None = None) -> QFunction:
    """Runs the layers before `stop`. It follows any later change to the arrays in `weights`."""
    layers = []
    for index, (kind, arguments) in enumerate(architecture.layers[:stop]):
        own = {key.split(".")[1]: w for key, w in weights.items() if key.startswith(f"{index}.")}
        layers.append((partial(LAYERS[kind], **own), arguments))

    def q_values(x: Singles) -> Singles:
        for layer, arguments in layers:
            x = layer(x, *arguments)
        return x

    return q_values


def ranking(architecture: Architecture, weights: Weights) -> QFunction:
    """Scores that order the actions as Q does. A dueling head's advantages are enough."""
    if architecture.layers[-1][0] != "Dueling":
        return q_function(architecture, weights)
    outputs = q_function(architecture, weights, -1)
    return lambda x: outputs(x)[:, 1:]
