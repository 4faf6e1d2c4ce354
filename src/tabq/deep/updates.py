"""One gradient step towards the Bellman target. This is the only module that imports PyTorch."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from tabq.deep.buffer import Batch
from tabq.deep.network import Layer, Network
from tabq.errors import TabqError

try:
    import torch
    from torch import Tensor
    from torch.nn import functional
    from torch.optim.adam import adam
except ModuleNotFoundError:
    raise TabqError("The DQN needs PyTorch. Get it with: pip install 'tabq[deep]'") from None

if TYPE_CHECKING:
    from tabq.deep.training import DeepTraining


def targets(
    returns: Tensor, discounts: Tensor, choosing_q: Tensor, valuing_q: Tensor, allowed: Tensor
) -> Tensor:
    """r + gamma Q(s', a'), where a' is the best allowed action according to `choosing_q`.

    With the target network's values as both, this is max Q(s', .) (Mnih et al., 2015). With the
    online network choosing, it is Double DQN (van Hasselt, Guez and Silver, 2016).
    """
    best = choosing_q.masked_fill(~allowed, -torch.inf).argmax(1, keepdim=True)
    return returns + discounts * valuing_q.gather(1, best)[:, 0]


def forward(network: Network, layers: list[Layer], x: Tensor) -> Tensor:
    for weight, bias, stride in layers[:-1]:
        if stride:
            x = functional.conv2d(x, weight, bias, stride, padding=1).relu_()
        else:
            x = functional.linear(x.flatten(1), weight, bias).relu_()
    q: Tensor = network.head(functional.linear(x, layers[-1].weight, layers[-1].bias))
    return q


class Updater:
    """Steps a training's weights. On a CPU its tensors are the training's own arrays."""

    def __init__(self, training: "DeepTraining") -> None:
        self.training, self.device = training, _device(training.settings.device)
        arrays = (training.weights, training.target_weights, *training.moments)
        self._on_host = [torch.from_numpy(array) for array in arrays]
        self._on_device = [self._tensor(array) for array in arrays]
        self.weights, self.target_weights, self.mean, self.variance = self._on_device
        self.gradient = torch.zeros_like(self.weights)
        self.count = torch.tensor(float(training.updates), device=self.device)
        network = training.network
        self.online, self.target = network.layers(self.weights), network.layers(self.target_weights)
        for layer, slopes in zip(self.online, network.layers(self.gradient), strict=True):
            layer.weight.requires_grad_().grad = slopes.weight
            layer.bias.requires_grad_().grad = slopes.bias

    def find_gradient(self, batch: Batch, huber_delta: float) -> float:
        """Returns the largest |Q| in the batch, or NaN if the loss is not finite."""
        network, settings = self.training.network, self.training.settings
        inputs = self.training.encoder.inputs
        now = self._tensor(inputs(batch.observations))
        later = self._tensor(inputs(batch.next_observations))
        with torch.no_grad():
            valuing_q = forward(network, self.target, later)
            choosing_q = forward(network, self.online, later) if settings.double else valuing_q
            returns, discounts = self._tensor(np.array([batch.returns, batch.discounts], "f4"))
            allowed = self._tensor(batch.next_allowed)
            target = targets(returns, discounts, choosing_q, valuing_q, allowed)
        q = forward(network, self.online, now).gather(1, self._tensor(batch.actions)[:, None])[:, 0]
        if settings.huber:
            loss = functional.huber_loss(q, target, delta=huber_delta)
        else:
            loss = functional.mse_loss(q, target) / 2
        self.gradient.zero_()
        loss.backward()  # type: ignore[no-untyped-call]
        return q.detach().abs().max().item() if np.isfinite(loss.item()) else np.nan

    def step(self) -> None:
        # The function, not the class: it keeps its state in our arrays, and has less overhead.
        adam(
            [self.weights],
            [self.gradient],
            exp_avgs=[self.mean],
            exp_avg_sqs=[self.variance],
            max_exp_avg_sqs=[],
            state_steps=[self.count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.training.settings.learning_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
        self._on_host[0].copy_(self.weights)  # actions are chosen on the host

    def refresh_target(self) -> None:
        self.target_weights.copy_(self.weights)

    @contextmanager
    def working(self) -> Iterator[None]:
        """Afterwards the training's arrays are up to date, and PyTorch is as it was."""
        threads = torch.get_num_threads()
        if not self.online[0].stride:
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
            for on_host, on_device in zip(self._on_host, self._on_device, strict=True):
                on_host.copy_(on_device)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


def _device(choice: str) -> torch.device:
    if choice != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if choice != "cpu" and torch.backends.mps.is_available():
        return torch.device("mps")
    if choice == "gpu":
        raise TabqError("PyTorch finds no GPU here. Leave --device at auto.")
    return torch.device("cpu")
