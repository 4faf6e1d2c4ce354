"""The network as a list of layers, which `inference.py` runs in NumPy or in PyTorch."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from tabq.arrays import require_memory
from tabq.learning.approximate.encoders import Singles

Weights = dict[str, Singles]  # named by the layer's index and their role, as in "2.bias"
Shapes = dict[str, tuple[int, ...]]

# (filters, kernel, stride, padding), for each kind of image.
CONVOLUTIONS = {
    "pictures": ((8, 3, 1, 1), (16, 3, 2, 1)),
    "planes": ((16, 3, 1, 0),),  # Young and Tian (2019)
    "screens": ((16, 8, 4, 1), (32, 4, 2, 1)),  # Mnih et al. (2013)
}
ATOMS = 51  # Bellemare et al. (2017)
FIRST_NOISE = 0.5  # sigma_0 of Fortunato et al. (2018)
MOMENTS = ("exp_avg", "exp_avg_sq")  # Adam's running means of the gradient, and of its square
COPIES = ("online", "target", "average")
NORM_EPSILON = 1e-5  # PyTorch's own
STANDARDISING_STEPS = 256  # of the warm-up, to measure the usual observation by
# The weights that training sets from what it has seen, and how each starts.
NOT_LEARNED: dict[str, Callable[[tuple[int, ...]], Any]] = {
    "atoms": lambda _: support(1.0),
    "mean": np.zeros,
    "gain": np.ones,
}


class Architecture:
    def __init__(
        self,
        shape: tuple[int, ...],
        n_actions: int,
        widths: Sequence[int],
        batch_size: int,
        *,
        kind: str = "numbers",
        layer_norm: bool = False,
        dueling: bool = False,
        distributional: bool = False,
        noisy: bool = False,
        standardise: bool = False,
    ) -> None:
        """`shape` and `kind` are an encoder's, and `batch_size` counts the inputs of an update."""
        self._layer_norm, self._noisy, self.is_distributional = layer_norm, noisy, distributional
        self.multiplications = 0  # to pass a batch forward
        self._batch_size = batch_size
        self.layers: list[tuple[str, dict[str, Any]]] = []  # each one's kind and options
        self.shapes: Shapes = {}  # of the weights
        self.numbers_per_input = math.prod(shape)  # held for each observation in a forward pass
        if standardise:
            # It takes away what never changes, such as a game's backdrop, and magnifies the rest.
            self._add("standardise", {"mean": shape, "gain": (1,)})
        convolutions = CONVOLUTIONS.get(kind, ())
        for index, (filters, kernel, stride, pad) in enumerate(convolutions):
            if index:
                self._add("relu")
            weights = {"weight": (filters, shape[0], kernel, kernel), "bias": (filters,)}
            self._add("convolution", weights, stride=stride, padding=pad)
            shape = (filters, *((n + 2 * pad - kernel) // stride + 1 for n in shape[1:]))
            self.numbers_per_input += math.prod(shape)
            self.multiplications += batch_size * math.prod(shape[1:] + weights["weight"])
        inputs = math.prod(shape)
        if convolutions:
            self._add("reshape", to=(inputs,))
            self._activate()
        for width in widths:
            self._dense(inputs, width)
            self._activate()
            inputs = width

        outputs, atoms = n_actions + dueling, ATOMS if distributional else 1
        self._head = len(self.layers)
        self._dense(inputs, outputs * atoms)
        if distributional:
            self._add("reshape", to=(outputs, atoms))
        if dueling:
            self._add("dueling")
        if distributional:
            self._add("expectation", {"atoms": (atoms,)})

        self.learned = [name for name in self.shapes if name.split(".")[1] not in NOT_LEARNED]
        self.size = sum(math.prod(self.shapes[name]) for name in self.learned)
        self.numbers_per_input += sum(widths) + outputs * atoms
        inputs_held = max(6 * batch_size, 3 * STANDARDISING_STEPS * standardise)
        require_memory(
            4 * (10 * self.size + inputs_held * self.numbers_per_input),
            f"A network of {self.size:,} weights, with batches of {batch_size:,},",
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
        if self.is_distributional:
            # The outer atoms are far out, so they start with almost no chance.
            weights[f"{self._head}.bias"].reshape(-1, ATOMS)[:] -= abs(np.linspace(-10, 10, ATOMS))
        return {name: w.astype(np.float32) for name, w in weights.items()}

    def _add(self, kind: str, shapes: Shapes | None = None, **options: Any) -> None:
        for role, shape in (shapes or {}).items():
            self.shapes[f"{len(self.layers)}.{role}"] = shape
        self.layers.append((kind, options))

    def _dense(self, inputs: int, outputs: int) -> None:
        shapes = {"weight": (outputs, inputs), "bias": (outputs,)}
        self.multiplications += self._batch_size * inputs * outputs
        if self._noisy:
            shapes |= {f"{role}_sigma": shape for role, shape in shapes.items()}
        self._add("noisy linear" if self._noisy else "linear", shapes)

    def _activate(self) -> None:
        if self._layer_norm:
            self._add("layer norm", epsilon=NORM_EPSILON)
        self._add("relu")


def optimiser_state(weights: Weights) -> dict[str, Weights]:
    """What an `Optimiser` works on: these weights, their copies, and Adam's moments."""
    zeros = {name: np.zeros_like(w) for name, w in weights.items()}
    state = {part: deepcopy(weights if part in COPIES else zeros) for part in COPIES + MOMENTS}
    return state | {"online": weights}


def support(bound: float) -> Singles:
    """Atoms from -bound to bound: evenly spaced near 0, and in even ratios far from it.

    So they can span every return that the rewards allow, and still tell small ones apart.
    """
    return np.sinh(np.linspace(-1, 1, ATOMS) * math.asinh(bound)).astype(np.float32)
