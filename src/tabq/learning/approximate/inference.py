"""Running a network. In NumPy it needs no PyTorch, and is quicker on one small observation."""

from collections.abc import Callable, Mapping
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.approximate.architecture import Architecture, Weights
from tabq.learning.approximate.encoders import Encoder, Singles
from tabq.learning.approximate.q_function import QFunction

Forward = Callable[[Singles], Singles]  # from (batch, *input_shape) to (batch, actions)
Layers = dict[str, Callable[..., Any]]  # each takes the input, and its weights and options by name
_ZERO = np.zeros((), np.float32)  # NumPy takes as long to convert a plain 0 as to compare with it


def _convolution(x: Singles, weight: Singles, bias: Singles, stride: int, padding: int) -> Any:
    padded = np.pad(x, ((0, 0), (0, 0), (padding,) * 2, (padding,) * 2)) if padding else x
    patches = sliding_window_view(padded, weight.shape[2:], (2, 3))[:, :, ::stride, ::stride]
    return (np.tensordot(patches, weight, ((1, 4, 5), (1, 2, 3))) + bias).transpose(0, 3, 1, 2)


def _linear(x: Singles, weight: Singles, bias: Singles, **noise: Singles) -> Any:
    """A recommended policy acts without noise."""
    return x.dot(weight.T) + bias


def _layer_norm(x: Singles, epsilon: float) -> Any:
    x = x - x.sum(-1, keepdims=True) / x.shape[-1]
    return x / np.sqrt((x * x).sum(-1, keepdims=True) / x.shape[-1] + epsilon)


def dueling(outputs: Singles) -> Any:
    """Q = V + A - mean(A), where V is the first output (Wang et al., 2016)."""
    value, advantages = outputs[:, :1], outputs[:, 1:]
    return advantages + (value - advantages.sum(1, keepdims=True) / advantages.shape[1])


def softmax(logits: Singles) -> Any:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


LAYERS: Layers = {
    "convolution": _convolution,
    "dueling": dueling,
    "expectation": lambda logits, atoms: softmax(logits) @ atoms,
    "layer norm": _layer_norm,
    "linear": _linear,
    "noisy linear": _linear,
    "relu": lambda x: np.maximum(x, _ZERO),
    "reshape": lambda x, to: x.reshape(len(x), *to),
    "standardise": lambda x, mean, gain: (x - mean) * gain,
}


def forward(
    architecture: Architecture,
    weights: Mapping[str, Any],
    stop: int | None = None,
    kinds: Layers = LAYERS,
) -> Callable[[Any], Any]:
    """Runs the layers before `stop`. It follows any later change to the arrays in `weights`."""
    layers = []
    for index, (kind, options) in enumerate(architecture.layers[:stop]):
        own = {key.split(".")[1]: w for key, w in weights.items() if key.startswith(f"{index}.")}
        layers.append(partial(kinds[kind], **own, **options))

    return partial(_through, layers)  # unlike a closure, it is copied along with its weights


def _through(layers: list[partial[Any]], x: Any) -> Any:
    for layer in layers:
        x = layer(x)
    return x


def ranking(
    architecture: Architecture, weights: Mapping[str, Any], kinds: Layers = LAYERS
) -> Callable[[Any], Any]:
    """Scores that order the actions as Q does. A dueling head's advantages are enough."""
    if architecture.layers[-1][0] != "dueling":
        return forward(architecture, weights, None, kinds)
    outputs = forward(architecture, weights, -1, kinds)
    return lambda x: outputs(x)[..., 1:]


class Network(QFunction):
    """Its outputs are multiples of `unit`, counted from `origin`."""

    def __init__(
        self,
        encoder: Encoder,
        architecture: Architecture,
        weights: Weights,
        unit: float = 1.0,
        origin: float = 0.0,
    ) -> None:
        self.encoder, self.architecture, self.weights = encoder, architecture, weights
        self.unit, self.origin = unit, origin
        self.size, self.numbers_per_input = architecture.size, architecture.numbers_per_input

    def values(self, encoded: NDArray[Any]) -> Floats:
        outputs = self._forward(self.encoder.inputs(encoded))
        return np.asarray(outputs.astype(float) * self.unit + self.origin)

    def scores(self, encoded: NDArray[Any]) -> Singles:
        return self._ranking(self.encoder.inputs(encoded))

    def scores_of_one(self, encoded: NDArray[Any]) -> Singles:
        """Dense layers are much quicker on a vector than on a batch of one."""
        inputs = self.encoder.inputs(encoded[np.newaxis])
        if inputs.ndim == 2 and not self.architecture.is_distributional:
            return self._ranking(inputs[0])
        return np.asarray(self._ranking(inputs)[0])

    def distribution(self, encoded: NDArray[Any]) -> tuple[Floats, Floats]:
        """The atoms, and their chances for each (observation, action)."""
        if not self.architecture.is_distributional:
            raise TabqError("This network learned no distribution: that needs `distributional`.")
        logits = forward(self.architecture, self.weights, -1)(self.encoder.inputs(encoded))
        atoms = self.weights[f"{len(self.architecture.layers) - 1}.atoms"]
        return atoms.astype(float) * self.unit + self.origin, softmax(logits).astype(float)

    @cached_property
    def _forward(self) -> Forward:
        return forward(self.architecture, self.weights)

    @cached_property
    def _ranking(self) -> Forward:
        return ranking(self.architecture, self.weights)


def require_torch(who: str) -> None:
    """Call it before importing anything that trains a network."""
    if not find_spec("torch"):
        raise TabqError(f"{who} needs PyTorch. Get it with: pip install 'tabq[deep]'")
