"""The networks and their optimiser, and one gradient step towards the Bellman target."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from tabq.errors import TabqError
from tabq.learning.approximate.architecture import Architecture, Weights, support
from tabq.learning.approximate.encoders import Singles
from tabq.learning.approximate.inference import QFunction, q_function, ranking
from tabq.learning.approximate.losses import best_actions, kl_divergence, of_actions, project
from tabq.learning.approximate.settings import DeepSettings
from tabq.learning.approximate.torch_layers import torch_layers
from tabq.learning.transition import Transitions

MOMENTS = ("exp_avg", "exp_avg_sq")  # Adam's running means of the gradient, and of its square
ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0.0}
ADAM |= {"fused": True, "amsgrad": False, "maximize": False}
LEAST_SPREAD = 0.02  # a screen that stood still in the warm-up may yet move


class Losses(NamedTuple):
    """One number for each step of a batch."""

    losses: Tensor
    errors: Singles  # what prioritised replay goes by
    q: Singles


class Optimiser:
    """Starts from the arrays in `state`, and has brought them up to date when `working` ends."""

    def __init__(
        self,
        architecture: Architecture,
        settings: DeepSettings,
        state: dict[str, Weights],
        updates: int,
        rng: np.random.Generator,
    ) -> None:
        self.settings, self.state, self.device = settings, state, _device(settings.device)
        self._tensors = {
            part: {name: torch.from_numpy(w).to(self.device) for name, w in state[part].items()}
            for part in ("online", "target", "average", *MOMENTS)
        }
        online, target = self._tensors["online"], self._tensors["target"]
        learned = {name: online[name].detach().requires_grad_() for name in architecture.learned}
        # Gradients flow through `_online` alone. With a distribution, it and `_target` give logits.
        stop, kinds = -1 if settings.distributional else None, torch_layers(rng)
        self._online = q_function(architecture, online | learned, stop, kinds)
        self._target = q_function(architecture, target, stop, kinds)
        self._online_q = q_function(architecture, online, None, kinds)
        self._atoms = f"{len(architecture.layers) - 1}.atoms"
        self._parameters = [*learned.values()]
        self._moments = [[self._tensors[part][name] for name in learned] for part in MOMENTS]
        self._counts = [torch.tensor(float(updates), device=self.device) for _ in self._parameters]
        self._is_small = all(kind != "convolution" for kind, _ in architecture.layers)
        is_quicker_in_numpy = self._is_small and self.device.type == "cpu" and not settings.noisy
        self.ranking: QFunction = (
            ranking(architecture, state["online"]) if is_quicker_in_numpy else self._q_values
        )

    def losses(self, batch: Transitions, huber_delta: float) -> Losses:
        """Towards reward + discount * Q(s', a'), where the target network values a'.

        It also picks a' (Mnih et al., 2015), or else the online network does, which is Double DQN
        (van Hasselt et al., 2016).
        """
        now, actions, rewards, later = map(self._tensor, batch[:4])
        discounts = self._tensor(np.where(batch.terminated, 0.0, batch.discount))
        allowed = self._tensor(batch.next_allowed)
        settings = self.settings
        if settings.distributional:
            atoms, next_atoms = (self._tensors[part][self._atoms] for part in ("online", "target"))
            chances = self._target(later).softmax(2)
            choosing_q = self._online_q(later) if settings.double else chances @ next_atoms
            chances = of_actions(chances, best_actions(choosing_q, allowed))
            aim = project(rewards[:, None] + discounts[:, None] * next_atoms, chances, atoms)
            log_chances = of_actions(self._online(now), actions).log_softmax(1)
            losses = kl_divergence(aim, log_chances)
            q = log_chances.detach().exp() @ atoms
            return Losses(losses, losses.numpy(force=True), q.numpy(force=True))

        next_q = self._target(later)
        best = best_actions(self._online_q(later) if settings.double else next_q, allowed)
        aim = rewards.addcmul(discounts, next_q.gather(1, best[:, None])[:, 0])
        q = self._online(now).gather(1, actions[:, None])[:, 0]
        delta = huber_delta if settings.huber else torch.finfo(q.dtype).max
        losses = functional.huber_loss(q, aim, reduction="none", delta=delta)
        found = q.numpy(force=True)
        return Losses(losses, abs(aim.numpy(force=True) - found), found)

    def step(self, losses: Tensor, importance: Singles) -> None:
        """Descends the mean of the losses, weighted by `importance`."""
        parameters, (means, squares) = self._parameters, self._moments
        loss = losses @ self._tensor(importance / len(importance))
        gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss, parameters)]
        rate = self.settings.learning_rate
        with torch.no_grad():  # Adam as a function: the class takes a second to load
            adam(parameters, gradients, means, squares, [], self._counts, lr=rate, **ADAM)

    def standardise(self, inputs: Singles) -> None:
        """Make these inputs' mean 0 in each place, and their spread 1 over all the places."""
        mean = inputs.mean(0)
        gain = 1 / max(float((inputs - mean).std()), LEAST_SPREAD)
        for part in ("online", "target"):
            self._tensors[part]["0.mean"].copy_(self._tensor(mean))
            self._tensors[part]["0.gain"].fill_(gain)

    def span(self, bound: float) -> None:
        """Spread the distribution's atoms from -bound to bound."""
        self._tensors["online"][self._atoms].copy_(self._tensor(support(bound)))

    def follow(self, part: str, share: float = 1.0) -> None:
        """Move the target or the average network this share of the way to the online one."""
        for name, tensor in self._tensors[part].items():
            tensor.lerp_(self._tensors["online"][name], share)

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
        return np.asarray(self._online_q(self._tensor(inputs)).cpu())

    def _tensor(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array.astype("f4") if array.dtype == float else array)
        # Convolutions are quicker with the channels last.
        layout = torch.channels_last if array.ndim == 4 else torch.preserve_format
        return tensor.to(self.device, memory_format=layout)


def _device(choice: str) -> torch.device:
    if choice != "cpu" and torch.cuda.is_available():
        return torch.device("cuda")
    if choice != "cpu" and torch.backends.mps.is_available():
        return torch.device("mps")
    if choice == "gpu":
        raise TabqError("PyTorch finds no GPU here. Leave --device at auto.")
    return torch.device("cpu")
