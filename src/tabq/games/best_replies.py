"""What fixed policies earn in a repeated game, and what a best reply to them would add."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.exact.bellman import action_values, model_of
from tabq.exact.evaluation import mean_over, walk
from tabq.exact.objectives import objective_of
from tabq.exact.optimum import fine_tolerance
from tabq.exact.solving import optimum
from tabq.games.repeated import RepeatedGame

ROUNDS_BEFORE, ROUNDS_AFTER = 2, 15  # a forced deviation


class Outcome(NamedTuple):
    """Each list but the first has an entry for each player."""

    cycle: list[int]  # the states that play goes round; none if a player acts at random
    payoffs: list[float]  # a round, in the long run
    values: list[float]  # discounted: the mean over the cycle, or else from the given state
    gaps: list[float]  # what the best reply to the others would add to that
    one_round_gaps: list[float]  # the most that one deviation adds, if the policy then resumes


def outcome_of(
    game: RepeatedGame, chances: Sequence[Floats], gammas: Sequence[float], state: int
) -> Outcome:
    cycle = _cycle(game, chances, state)
    start = np.zeros(game.n_states)
    start[cycle or [state]] = 1 / (len(cycle) or 1)
    outcome = Outcome(cycle, [], [], [], [])
    for player, gamma in enumerate(gammas):
        mdp = game.facing(player, chances, start)
        tolerance = fine_tolerance(mdp) / (1 - gamma)
        values = objective_of(mdp, gamma).values(mdp, chances[player])
        one_round = action_values(model_of(mdp, gamma), values).max(axis=1) - values
        value, best = mean_over(start, values), optimum(mdp, gamma, tolerance).value
        paid = (mdp.expected_reward * chances[player]).sum(axis=1)
        outcome.payoffs.append(float(start @ paid) if cycle else walk(mdp, chances[player]).gain())
        outcome.values.append(value)
        for gaps, gap in zip(outcome[3:], (best - value, one_round[start > 0].max()), strict=True):
            gaps.append(float(gap) if gap > tolerance else 0.0)
    return outcome


def profit_gain(game: RepeatedGame, payoffs: Sequence[float]) -> float | None:
    if game.landmarks is None:
        return None
    nash, monopoly = (game.landmarks[name][1] for name in ("nash", "monopoly"))
    return (float(np.mean(payoffs)) - nash) / (monopoly - nash)


def forced_deviation(game: RepeatedGame, policies: Sequence[Ints], state: int) -> Ints | None:
    """Shape (rounds, players): the actions around one round in which the first player takes the
    other action that pays most at once. In a pricing game it must be a cut."""
    rounds = []
    for index in range(-ROUNDS_BEFORE, ROUNDS_AFTER + 1):
        actions = [int(policy[state]) for policy in policies]
        if index == 0:
            own, every = actions[0], np.arange(game.sizes[0])
            others = every[every < own if game.landmarks else every != own]
            if len(others) == 0:
                return None
            actions[0] = int(others[game.payoffs[(others, *actions[1:], 0)].argmax()])
        rounds.append(actions)
        state = game.after(state, int(np.ravel_multi_index(actions, game.sizes)))
    return np.array(rounds)


def _cycle(game: RepeatedGame, chances: Sequence[Floats], state: int) -> list[int]:
    """It begins at its lowest state, so that where it was entered does not show."""
    met: dict[int, int] = {}
    while state not in met:
        met[state] = len(met)
        if any(own[state].max() < 1 for own in chances):
            return []
        actions = [int(own[state].argmax()) for own in chances]
        state = game.after(state, int(np.ravel_multi_index(actions, game.sizes)))
    cycle = list(met)[met[state] :]
    first = cycle.index(min(cycle))
    return cycle[first:] + cycle[:first]
