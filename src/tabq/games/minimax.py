"""Perfect play in a turn-taking game, and what it takes from any other."""

from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tabq.arrays import Bools, Choices, Floats, Ints
from tabq.compiling import compiled_later
from tabq.errors import TabqError
from tabq.exact.evaluation import as_chances
from tabq.games.tree import GameTree
from tabq.learning.tabular.policy import greedy_policy
from tabq.problems.mdp import MDP

ROUNDING = 1e-9  # as a share of the stake
SETTLED = 1e-15  # as a share of the stake, or of a larger value
MOST_SWEEPS = 100_000
LONGEST_LINE = 60


class Minimax(NamedTuple):
    q: Floats  # for the mover; -inf for a move that is not legal
    values: Floats  # for the mover; 0 where the game is over
    policy: Ints
    best_moves: Bools

    def losses(self, policy: Ints) -> Floats:
        """What each position's move gives away, if all the later ones are perfect."""
        chosen = (np.arange(len(policy)), policy)
        return np.where(
            (self.policy < 0) | self.best_moves[chosen], 0, self.values - self.q[chosen]
        )


class Move(NamedTuple):
    side: str
    position: Hashable
    move: Hashable
    better: Hashable | None  # if it was a mistake of the policy's


class Side(NamedTuple):
    """How a policy does on one side, against the best reply to it."""

    name: str
    optimal_value: float
    value: float
    gap: float  # what a perfect opponent takes from it
    positions: int
    mistakes: int  # the positions in which its move is not a best one
    line: list[Move]  # a game that shows the gap, if there is one


@lru_cache(maxsize=2)
def minimax(game: GameTree, gamma: float) -> Minimax:
    """The other side's gain is a loss."""
    rules, (position, _) = game.rules, game.pairs
    sign = np.where(game.mover[rules.next_state] == game.mover[position], 1, -1)
    return _backward(game, rules, gamma * sign)


def _backward(game: GameTree, rules: MDP, discounts: Floats | float) -> Minimax:
    """Value iteration on some or all of the game's moves. It works back from the end, through each
    group of positions that chance can repeat. In most games each position is such a group."""
    weight, values = discounts * rules.probability * ~rules.terminated, np.zeros(rules.n_states)
    immediate = np.where(rules.allowed, rules.expected_reward, -np.inf)
    moves = (immediate, rules.offsets, rules.next_state, weight)
    if not _settle(*moves, values, *_from_the_end(game), game.stake):
        raise TabqError(f"{game.name} goes on too long to solve. Limit its moves, or lower gamma.")
    q = immediate + rules.sum_by_pair(weight * values[rules.next_state])
    values = np.where(game.rules.reachable, q.max(axis=1), 0)
    return Minimax(q, values, greedy_policy(q), q >= values[:, np.newaxis] - ROUNDING * game.stake)


@lru_cache(maxsize=2)
def _from_the_end(game: GameTree) -> tuple[Ints, Ints]:
    """The positions, each after those that it leads to for good, and where each group begins."""
    from scipy.sparse import csgraph, csr_array  # SciPy is slow to import

    rules = game.rules
    source, target = game.pairs[0][~rules.terminated], rules.next_state[~rules.terminated]
    graph = csr_array((np.ones(len(source)), (source, target)), shape=(rules.n_states,) * 2)
    _, group = csgraph.connected_components(graph, connection="strong")
    assert (group[source] >= group[target]).all()  # Pearce's algorithm numbers them so
    order = np.flatnonzero(rules.reachable)[group[rules.reachable].argsort(kind="stable")]
    return order, np.r_[0, np.bincount(group[order]).cumsum()]


@compiled_later
def _settle(
    immediate: Floats,
    offsets: Ints,
    next_state: Ints,
    weight: Floats,
    values: Floats,
    order: Ints,
    bounds: Ints,
    stake: float,
) -> bool:
    """Sweep each group until its values stand still. False if they will not."""
    n_moves = immediate.shape[1]
    for group in range(len(bounds) - 1):
        sweeps, change, size = 0, np.inf, stake
        while change > SETTLED * size:
            sweeps, change = sweeps + 1, 0.0
            if sweeps == MOST_SWEEPS:
                return False
            for position in order[bounds[group] : bounds[group + 1]]:
                best = -np.inf
                for move in range(n_moves):
                    pair, q = position * n_moves + move, immediate[position, move]
                    for outcome in range(offsets[pair], offsets[pair + 1]):
                        q += weight[outcome] * values[next_state[outcome]]
                    best = max(best, q)
                change, size = max(change, abs(best - values[position])), max(size, abs(best))
                values[position] = best
    return True


def assess(game: GameTree, gamma: float, policy: Choices, side: int) -> Side:
    """With its own moves fixed, the game is an MDP for the opponent."""
    rules, (position, move), perfect = game.rules, game.pairs, minimax(game, gamma)
    sign, chances = np.where(game.mover == side, 1, -1), as_chances(policy, rules.n_actions)
    # Where it moves at random, its worst move stands for them all.
    worst = np.where(chances > 0, perfect.q, np.inf).argmin(axis=1)
    weight = np.where(sign[position] < 0, 1, chances[position, move])
    kept = weight > 0
    opponents = MDP.from_outcomes(
        rules.n_states,
        rules.n_actions,
        state=position[kept],
        action=np.where(sign[position] < 0, move, worst[position])[kept],
        next_state=rules.next_state[kept],
        probability=(weight * rules.probability)[kept],
        reward=-(sign[position] * rules.reward)[kept],
        terminated=rules.terminated[kept],
        start=rules.start,
    )
    reply = _backward(game, opponents, gamma)
    optimal_value = float(rules.start @ (sign * perfect.values))
    gap = optimal_value + float(rules.start @ reply.values)
    gap = gap if gap > ROUNDING * game.stake else 0.0
    is_wrong, own = perfect.losses(worst) > 0, game.turns_of(side)
    line = (
        _line(game, side, reply.policy, sign * perfect.values + reply.values, perfect)
        if gap
        else []
    )
    counts = int(own.sum()), int((own & is_wrong).sum())
    return Side(game.sides[side], optimal_value + 0, optimal_value - gap, gap, *counts, line)


def _line(
    game: GameTree, side: int, moves: Ints, shortfall: Floats, perfect: Minimax
) -> list[Move]:
    """Chance goes the way that holds most of the shortfall, and after that the likeliest way."""
    rules, line = game.rules, list[Move]()
    position = int((rules.start * shortfall).argmax())
    while len(line) < LONGEST_LINE:
        move, mover = int(moves[position]), game.mover[position]
        is_mistake = mover == side and not perfect.best_moves[position, move]
        better = game.actions[perfect.policy[position]] if is_mistake else None
        line.append(Move(game.sides[mover], game.states[position], game.actions[move], better))
        pair = position * rules.n_actions + move
        own = np.arange(rules.offsets[pair], rules.offsets[pair + 1])
        ahead = np.where(rules.terminated[own], 0, shortfall[rules.next_state[own]])
        is_shown = any(earlier.better is not None for earlier in line)
        outcome = own[(rules.probability[own] * (1 if is_shown else ahead)).argmax()]
        position = int(rules.next_state[outcome])
        is_repeat = any(earlier.position == game.states[position] for earlier in line)
        if rules.terminated[outcome] or is_repeat:
            break
    return line
