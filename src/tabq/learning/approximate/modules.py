"""The network as PyTorch modules."""

from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from tabq.learning.approximate.architecture import Architecture, Weights, dueling


class Standardise(nn.Module):
    """Takes away what never changes, such as a game's backdrop, and magnifies the rest."""

    mean: Tensor
    gain: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.empty(shape))
        self.register_buffer("gain", torch.empty(1))

    def forward(self, x: Tensor) -> Tensor:
        mean = torch.empty_like(x[:1]).copy_(self.mean)  # laid out like x, which is far quicker
        return (x - mean).mul_(self.gain)


class Dueling(nn.Module):
    def forward(self, outputs: Tensor) -> Tensor:
        q: Tensor = dueling(outputs)
        return q


class NoisyLinear(nn.Linear):
    """Each call draws its weights around their means, with factorised noise of a learned size
    (Fortunato et al., 2018)."""

    rng: np.random.Generator

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.weight_sigma = nn.Parameter(torch.empty(outputs, inputs))
        self.bias_sigma = nn.Parameter(torch.empty(outputs))

    def forward(self, x: Tensor) -> Tensor:
        normal = self.rng.standard_normal(self.in_features + self.out_features, np.float32)
        noise = torch.from_numpy(np.copysign(np.sqrt(abs(normal)), normal)).to(x.device)
        of_inputs, of_outputs = noise[: self.in_features], noise[self.in_features :]
        weight = self.weight.addcmul(self.weight_sigma, of_outputs.outer(of_inputs))
        return functional.linear(x, weight, self.bias.addcmul(self.bias_sigma, of_outputs))


class Expectation(nn.Module):
    """From the logits of each action's distribution of returns to its mean."""

    atoms: Tensor

    def __init__(self, count: int) -> None:
        super().__init__()
        self.register_buffer("atoms", torch.empty(count))

    def forward(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1) @ self.atoms


class QNetwork(nn.Sequential):
    """On a CPU, its parameters share their memory with `weights`."""

    def __init__(
        self, architecture: Architecture, weights: Weights, rng: np.random.Generator
    ) -> None:
        own = (Standardise, Dueling, NoisyLinear, Expectation)
        kinds = vars(nn) | {kind.__name__: kind for kind in own}
        with torch.device("meta"):  # allocates nothing, and draws no random number
            super().__init__(*(kinds[kind](*arguments) for kind, arguments in architecture.layers))
        self.load_state_dict({k: torch.from_numpy(w) for k, w in weights.items()}, assign=True)
        for layer in self:
            if isinstance(layer, NoisyLinear):
                layer.rng = rng

    @property
    def atoms(self) -> Tensor:
        return self[-1].get_buffer("atoms")

    def logits(self, x: Tensor) -> Tensor:
        """Of a distributional network: shape (batch, actions, atoms)."""
        for layer in islice(self, len(self) - 1):
            x = layer(x)
        return x
