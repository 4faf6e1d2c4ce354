"""The layers that PyTorch does its own way. The others in `inference.py` serve for tensors too."""

from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tabq.learning.approximate.inference import LAYERS, Layers


def torch_layers(rng: np.random.Generator) -> Layers:
    return LAYERS | {
        "convolution": functional.conv2d,
        "dueling": _dueling,
        "expectation": lambda logits, atoms: logits.softmax(-1) @ atoms,
        "layer norm": lambda x, epsilon: functional.layer_norm(x, x.shape[1:], eps=epsilon),
        "linear": functional.linear,
        "noisy linear": partial(_noisy_linear, rng),
        "relu": torch.relu_,  # in place: no layer before it needs its own output again
        "standardise": _standardise,
    }


def _noisy_linear(
    rng: np.random.Generator,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    weight_sigma: Tensor,
    bias_sigma: Tensor,
) -> Tensor:
    """Each call draws its weights around their means, with factorised noise of a learned size
    (Fortunato et al., 2018)."""
    outputs, inputs = weight.shape
    normal = rng.standard_normal(inputs + outputs, np.float32)
    noise = torch.from_numpy(np.copysign(np.sqrt(abs(normal)), normal)).to(x.device)
    of_inputs, of_outputs = noise[:inputs], noise[inputs:]
    weight = weight.addcmul(weight_sigma, of_outputs.outer(of_inputs))
    return functional.linear(x, weight, bias.addcmul(bias_sigma, of_outputs))


def _dueling(outputs: Tensor) -> Tensor:
    """As in NumPy, but the gradient of one split is quicker than those of two slices."""
    value, advantages = outputs.split_with_sizes([1, outputs.shape[1] - 1], 1)
    return advantages + (value - advantages.sum(1, keepdim=True) / advantages.shape[1])


def _standardise(x: Tensor, mean: Tensor, gain: Tensor) -> Tensor:
    mean = torch.empty_like(x[:1]).copy_(mean)  # laid out like x, which is far quicker
    return (x - mean).mul_(gain)
