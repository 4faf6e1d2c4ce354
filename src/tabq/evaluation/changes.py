"""Changes to a policy, and a small decision tree that says where to make which."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Floats, Ints
from tabq.evaluation.waves import Actor
from tabq.problems.simulators.tracing.batches import Batch

MOST_FIXED = 12  # actions that a change may go to, whatever the policy chose
DEPTH, CUTS = 3, 16
SURE = 2.5  # standard errors, by which a change must have gained


def changes_of(n_actions: int) -> Ints:
    """For each change, the action that takes each action's place. The first changes nothing.
    Others go to a fixed action, or so many places up or down the list."""
    every = np.arange(n_actions)
    fixed = np.unique(np.linspace(0, n_actions - 1, MOST_FIXED).round().astype(int))
    sizes = 2 ** np.arange((n_actions // 3).bit_length())
    shifted = (np.clip(every + shift, 0, n_actions - 1) for shift in (*sizes, *-sizes))
    return np.array([every, *shifted, *(np.full(n_actions, action) for action in fixed)])


def features_of(seen: Batch, actions: Ints) -> Floats:
    """A row each: the policy's action, the state's shape, its numbers' sum, and its numbers."""
    return np.vstack([actions, seen.shapes, seen.numbers.sum(axis=0), seen.numbers])


class Question(NamedTuple):
    feature: int
    cut: float
    below: "Question | int"  # or a change
    above: "Question | int"

    def changes(self, features: Floats) -> Ints:
        """One for each column."""
        below, above = (
            it.changes(features) if isinstance(it, Question) else it
            for it in (self.below, self.above)
        )
        row = features[self.feature] if self.feature < len(features) else 0 * features[0]
        return np.where(row <= self.cut, below, above)


def grown(features: Floats, gains: Floats) -> Question | None:
    """`gains` has a row for each state that was tried, and a column for each change."""
    tree = _grown(features, gains, DEPTH)
    return tree if isinstance(tree, Question) else Question(0, 0, tree, tree) if tree else None


def _grown(features: Floats, gains: Floats, depth: int) -> Question | int:
    """By the cut that gains most. If none gains yet, by the one that best explains the gains."""
    scaled = (gains - gains.mean(axis=0)) / (gains.std(axis=0) + 1e-300)
    sums, count = np.array([gains, gains**2, scaled]), len(gains)
    whole, offers = sums.sum(axis=1), list[tuple[float, float, int, float]]()
    unsplit = _sure_gains(whole)
    for feature, row in enumerate(features if depth else ()):
        order = row.argsort()
        cuts = np.setdiff1d(row[order[:: max(count // CUTS, 1)]], row.max())
        sizes = row[order].searchsorted(cuts, "right")
        below = sums[:, order].cumsum(axis=1)[:, sizes - 1]
        worth = _sure_gains(below).max(1) + _sure_gains(whole[:, np.newaxis] - below).max(1)
        worth = np.maximum(worth - 1.001 * unsplit.max(), 0)
        explained = (below[2] ** 2).sum(axis=1) / (sizes * (count - sizes))
        offers += zip(worth, explained, [feature] * len(cuts), cuts.tolist(), strict=True)
    if not offers:
        return int(unsplit.argmax())
    *_, feature, cut = max(offers)
    is_below = features[feature] <= cut
    sides = [_grown(features[:, side], gains[side], depth - 1) for side in (is_below, ~is_below)]
    is_idle = sides[0] == sides[1] and type(sides[0]) is int
    return sides[0] if is_idle else Question(feature, cut, *sides)


def _sure_gains(sums: Floats) -> Floats:
    """From the sums of gains, and of their squares."""
    return np.asarray(sums[0] - SURE * np.sqrt(np.maximum(sums[1], 0)))


class Changed(NamedTuple):
    """An `Actor` that makes the tree's change in a `share` of its steps, where that is allowed."""

    actor: Actor
    tree: Question
    changes: Ints
    share: float | Floats  # or one for each state

    def many(self, seen: Batch, allowed: Bools, luck: Callable[[], Floats]) -> Ints:
        return self.instead_of(self.actor.many(seen, allowed, luck), seen, allowed, luck())

    def instead_of(self, own: Ints, seen: Batch, allowed: Bools, luck: Floats) -> Ints:
        new = self.changes[self.tree.changes(features_of(seen, own)), own]
        is_made = allowed[np.arange(len(own)), new]
        return np.where(is_made & (luck < self.share), new, own)
