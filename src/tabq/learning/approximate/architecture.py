"""The network as a list of layers, which `modules.py` builds and `inference.py` reads."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tabq.arrays import require_memory
from tabq.learning.approximate.encoders import Encoder, Singles
from tabq.learning.approximate.settings import DeepSettings

Weights = dict[str, Singles]  # named as in the module's state_dict

# (filters, kernel, stride, padding), for each kind of image.
CONVOLUTIONS = {
    "pictures": ((8, 3, 1, 1), (16, 3, 2, 1)),
    "planes": ((16, 3, 1, 0),),  # Young and Tian (2019)
    "screens": ((16, 8, 4, 1), (32, 4, 2, 1)),  # Mnih et al. (2013)
}
ATOMS = 51  # Bellemare et al. (2017)
FIRST_NOISE = 0.5  # sigma_0 of Fortunato et al. (2018)
NORM_EPSILON = 1e-5  # PyTorch's own
STANDARDISING_STEPS = 256  # of the warm-up, to measure the usual observation by
# The weights that training sets from what it has seen, and how each starts.
NOT_LEARNED: dict[str, Callable[[tuple[int, ...]], Any]] = {
    "atoms": lambda _: support(1.0),
    "mean": np.zeros,
    "gain": np.ones,
}


class Architecture:
    def __init__(self, encoder: Encoder, n_actions: int, settings: DeepSettings) -> None:
        shape, self._settings = encoder.input_shape, settings
        self.layers: list[tuple[str, tuple[Any, ...]]] = []  # a module's class and its arguments
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the weights
        self.numbers_per_input = math.prod(shape)  # held for each observation in a forward pass
        if settings.standardise:
            self._add("Standardise", *shape, mean=shape, gain=(1,))
        convolutions = CONVOLUTIONS.get(encoder.kind, ())
        for index, (filters, kernel, stride, pad) in enumerate(convolutions):
            if index:
                self._add("ReLU")
            weights = {"weight": (filters, shape[0], kernel, kernel), "bias": (filters,)}
            self._add("Conv2d", shape[0], filters, kernel, stride, pad, **weights)
            shape = (filters, *((n + 2 * pad - kernel) // stride + 1 for n in shape[1:]))
            self.numbers_per_input += math.prod(shape)
        inputs = math.prod(shape)
        if convolutions:
            self._add("Flatten")
            self._activate(inputs)
        for width in settings.widths:
            self._dense(inputs, width)
            self._activate(width)
            inputs = width

        outputs, atoms = n_actions + settings.dueling, ATOMS if settings.distributional else 1
        self._head = len(self.layers)
        self._dense(inputs, outputs * atoms)
        if settings.distributional:
            self._add("Unflatten", 1, (outputs, atoms))
        if settings.dueling:
            self._add("Dueling")
        if settings.distributional:
            self._add("Expectation", atoms, atoms=(atoms,))

        learned = (v for k, v in self.shapes.items() if k.split(".")[1] not in NOT_LEARNED)
        self.size = sum(map(math.prod, learned))
        self.numbers_per_input += sum(settings.widths) + outputs * atoms
        inputs_held = max(6 * settings.batch_size, 3 * STANDARDISING_STEPS * settings.standardise)
        require_memory(
            4 * (10 * self.size + inputs_held * self.numbers_per_input),
            f"A network of {self.size:,} weights, with batches of {settings.batch_size:,},",
            "Use a smaller --hidden or --batch-size.",
        )

    def initial_weights(self, rng: np.random.Generator) -> Weights:
        """As PyTorch starts its own layers, but from the run's seed."""
        weights: dict[str, Any] = {}
        for name, shape in self.shapes.items():
            layer, role = name.split(".")
            if role in NOT_LEARNED:
                weights[name] = NOT_LEARNED[role](shape)
                continue
            bound = 1 / math.sqrt(math.prod(self.shapes[f"{layer}.weight"][1:]))
            if role.endswith("sigma"):
                weights[name] = np.full(shape, FIRST_NOISE * bound)
            else:
                weights[name] = rng.uniform(-bound, bound, shape)
        if self._settings.distributional:
            # The outer atoms are far out, so they start with almost no chance.
            weights[f"{self._head}.bias"].reshape(-1, ATOMS)[:] -= abs(np.linspace(-10, 10, ATOMS))
        return {name: w.astype(np.float32) for name, w in weights.items()}

    def _add(self, kind: str, *arguments: Any, **shapes: tuple[int, ...]) -> None:
        self.shapes |= {f"{len(self.layers)}.{role}": shape for role, shape in shapes.items()}
        self.layers.append((kind, arguments))

    def _dense(self, inputs: int, outputs: int) -> None:
        shapes = {"weight": (outputs, inputs), "bias": (outputs,)}
        if self._settings.noisy:
            shapes |= {f"{role}_sigma": shape for role, shape in shapes.items()}
        self._add("NoisyLinear" if self._settings.noisy else "Linear", inputs, outputs, **shapes)

    def _activate(self, width: int) -> None:
        if self._settings.layer_norm:
            self._add("LayerNorm", width, NORM_EPSILON, False)
        self._add("ReLU")


def support(bound: float) -> Singles:
    """Atoms from -bound to bound: evenly spaced near 0, and in even ratios far from it.

    So they can span every return that the rewards allow, and still tell small ones apart.
    """
    return np.sinh(np.linspace(-1, 1, ATOMS) * math.asinh(bound)).astype(np.float32)


def dueling(outputs: Any) -> Any:
    """Q = V + A - mean(A), where V is the first output (Wang et al., 2016). Arrays or tensors."""
    value, advantages = outputs[:, :1], outputs[:, 1:]
    return advantages + (value - advantages.sum(1, keepdims=True) / advantages.shape[1])
