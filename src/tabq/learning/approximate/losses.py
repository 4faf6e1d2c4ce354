"""What the network is trained towards: a value, or a distribution of returns."""

import torch
from torch import Tensor
from torch.nn import functional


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
