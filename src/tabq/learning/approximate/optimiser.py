"""The networks and their optimiser, which takes a gradient step on any loss."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim.adam import adam

from tabq.errors import TabqError
from tabq.learning.approximate.architecture import COPIES, MOMENTS, Architecture, Weights, support
from tabq.learning.approximate.encoders import Singles
from tabq.learning.approximate.inference import Forward, forward, ranking
from tabq.learning.approximate.torch_layers import torch_layers

ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
ADAM |= {"fused": True, "amsgrad": False, "maximize": False}
LEAST_SPREAD = 0.02  # a screen that stood still in the warm-up may yet move
# Launching an update's kernels on a GPU takes as long as a CPU needs for a batch of this many
# multiplications.
WORTH_A_GPU = 20_000_000


class Optimiser:
    """Starts from the arrays in `state`, and has brought them up to date when `working` ends.

    `online`, `target` and `online_q` map a tensor of inputs to the values. Gradients flow through
    `online` alone. With a distribution, it and `target` give logits.
    """

    def __init__(
        self,
        architecture: Architecture,
        state: dict[str, Weights],
        updates: int,
        rng: np.random.Generator,
        device: str = "auto",
    ) -> None:
        self.state, self.device = state, _device(device, architecture)
        self._tensors = {
            part: {name: torch.from_numpy(w).to(self.device) for name, w in state[part].items()}
            for part in COPIES + MOMENTS
        }
        online, target = self._tensors["online"], self._tensors["target"]
        learned = {name: online[name].detach().requires_grad_() for name in architecture.learned}
        stop, kinds = -1 if architecture.is_distributional else None, torch_layers(rng)
        self.online = forward(architecture, online | learned, stop, kinds)
        self.target = forward(architecture, target, stop, kinds)
        self.online_q = forward(architecture, online, None, kinds)
        # Only the order of the actions is wanted of this one, and a dueling head is slow.
        self.online_scores = ranking(architecture, online, kinds)
        self._atoms = f"{len(architecture.layers) - 1}.atoms"
        self._parameters = [*learned.values()]
        self._moments = [[self._tensors[part][name] for name in learned] for part in MOMENTS]
        self._counts = [torch.tensor(float(updates), device=self.device) for _ in self._parameters]
        layers = {kind for kind, _ in architecture.layers}
        self._is_small = "convolution" not in layers
        self.acts_in_numpy = (
            self._is_small and self.device.type == "cpu" and "noisy linear" not in layers
        )
        self.ranking: Forward = (
            ranking(architecture, state["online"]) if self.acts_in_numpy else self._q_values
        )

    def step(self, loss: Tensor, rate: float) -> None:
        """One of Adam's, down a loss that was worked out from `online`."""
        parameters, (means, squares) = self._parameters, self._moments
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, parameters)]
        with torch.no_grad():  # Adam as a function: the class takes a second to load
            adam(parameters, gradients, means, squares, [], self._counts, lr=rate, **ADAM)

    def atoms(self, part: str) -> Tensor:
        return self._tensors[part][self._atoms]

    def standardise(self, inputs: Singles) -> None:
        """Make these inputs' mean 0 in each place, and their spread 1 over all the places."""
        mean = inputs.mean(0)
        gain = 1 / max(float((inputs - mean).std()), LEAST_SPREAD)
        for part in ("online", "target"):
            self._tensors[part]["0.mean"].copy_(self.tensor(mean))
            self._tensors[part]["0.gain"].fill_(gain)

    def span(self, bound: float) -> None:
        """Spread the distribution's atoms from -bound to bound."""
        self.atoms("online").copy_(self.tensor(support(bound)))

    def follow(self, part: str, share: float = 1.0) -> None:
        """Move the target or the average network this share of the way to the online one."""
        own, online = self._tensors[part], self._tensors["online"]
        torch._foreach_lerp_([*own.values()], [online[name] for name in own], share)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Leaves PyTorch as it was."""
        threads = torch.get_num_threads()
        if self._is_small:
            torch.set_num_threads(1)  # on so little work, threads only wait for each other
        try:
            with torch.enable_grad():
                yield
        except torch.OutOfMemoryError:
            raise TabqError(
                "The GPU ran out of memory. Use a smaller --batch-size, or --device cpu."
            ) from None
        finally:
            torch.set_num_threads(threads)
            for part, tensors in self._tensors.items():
                for name, tensor in tensors.items():
                    torch.from_numpy(self.state[part][name]).copy_(tensor)

    def _q_values(self, inputs: Singles) -> Singles:
        return np.asarray(self.online_q(self.tensor(inputs)).cpu())

    def tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype("f4") if array.dtype == float else array)
        # Convolutions are quicker with the channels last.
        layout = torch.channels_last if array.ndim == 4 else torch.preserve_format
        return tensor.to(self.device, memory_format=layout)


def _device(choice: str, architecture: Architecture) -> torch.device:
    if choice == "auto" and architecture.multiplications < WORTH_A_GPU:
        choice = "cpu"
    if choice != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if choice != "cpu" and torch.backends.mps.is_available():
        return torch.device("mps")
    if choice == "gpu":
        raise TabqError("PyTorch finds no GPU here. Leave --device at auto.")
    return torch.device("cpu")
