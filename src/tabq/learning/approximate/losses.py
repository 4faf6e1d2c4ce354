"""What the DQN is trained towards: a value, or a distribution of returns."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tabq.learning.approximate.encoders import Singles
from tabq.learning.approximate.optimiser import Optimiser
from tabq.learning.approximate.settings import DeepSettings
from tabq.learning.transition import Transitions


class Losses(NamedTuple):
    """One number for each step of a batch."""

    losses: Tensor
    errors: Singles  # what prioritised replay goes by
    q: Singles


def dqn_losses(
    networks: Optimiser, settings: DeepSettings, batch: Transitions, huber_delta: float
) -> Losses:
    """Towards reward + discount * Q(s', a'), where the target network values a'.

    It also picks a' (Mnih et al., 2015), or else the online network does, which is Double DQN
    (van Hasselt et al., 2016).
    """
    now, actions, rewards, later = map(networks.tensor, batch[:4])
    discounts = networks.tensor(np.where(batch.terminated, 0.0, batch.discount))
    allowed = networks.tensor(batch.next_allowed)
    if settings.distributional:
        atoms, next_atoms = networks.atoms("online"), networks.atoms("target")
        chances = networks.target(later).softmax(2)
        choosing_q = networks.online_q(later) if settings.double else chances @ next_atoms
        chances = of_actions(chances, best_actions(choosing_q, allowed))
        aim = project(rewards[:, None] + discounts[:, None] * next_atoms, chances, atoms)
        log_chances = of_actions(networks.online(now), actions).log_softmax(1)
        losses = kl_divergence(aim, log_chances)
        q = log_chances.detach().exp() @ atoms
        return Losses(losses, losses.numpy(force=True), q.numpy(force=True))

    next_q = networks.target(later)
    best = best_actions(networks.online_scores(later) if settings.double else next_q, allowed)
    aim = rewards.addcmul(discounts, next_q.gather(1, best[:, None])[:, 0])
    q = networks.online(now).gather(1, actions[:, None])[:, 0]
    delta = huber_delta if settings.huber else torch.finfo(q.dtype).max
    losses = functional.huber_loss(q, aim, reduction="none", delta=delta)
    found = q.numpy(force=True)
    return Losses(losses, abs(aim.numpy(force=True) - found), found)


def best_actions(q: Tensor, allowed: Tensor) -> Tensor:
    return torch.where(allowed, q, -torch.inf).argmax(1)


def of_actions(values: Tensor, actions: Tensor) -> Tensor:
    """From (batch, actions, ...) to (batch, ...)."""
    return values[torch.arange(len(actions), device=actions.device), actions]


def project(returns: Tensor, chances: Tensor, atoms: Tensor) -> Tensor:
    """Shares each return's chance between the two atoms around it (Bellemare et al., 2017).

    The nearer atom gets the larger share, so the mean is kept however the atoms are spaced.
    """
    returns = returns.clamp(atoms[0], atoms[-1])
    above = torch.searchsorted(atoms, returns).clamp(1, len(atoms) - 1)
    low, high = atoms[above - 1], atoms[above]
    upward = chances * (returns - low) / (high - low)
    projected = chances.new_zeros(len(chances), len(atoms))
    return projected.scatter_add_(1, above, upward).scatter_add_(1, above - 1, chances - upward)


def kl_divergence(target: Tensor, log_chances: Tensor) -> Tensor:
    return functional.kl_div(log_chances, target.clamp(min=0), reduction="none").sum(1)
