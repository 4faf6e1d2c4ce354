"""Trying the greedy policy in a live environment, to keep the best weights and to stop."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tabq.deep.inference import ranking
from tabq.deep.training import DeepTraining, Trial
from tabq.problems.problem import rollout
from tabq.randomness import derived_seed

FEWEST_EPISODES, MOST_EPISODES = 5, 100
ENOUGH_EPISODES = 50  # to call a problem solved
STANDARD_ERRORS = 4  # by which the mean must clear the target: the best of many trials flatters
FEWEST_STEPS = 1000  # or an eighth of those between trials: short episodes are cheap


def next_trial(steps: int, first_gap: int) -> int:
    """The first 32 are evenly spaced, and then there are 16 each time that the steps double."""
    gap = first_gap << (steps // (32 * first_gap)).bit_length()
    return (steps // gap + 1) * gap


def try_policy(training: DeepTraining, say: Callable[[str], None]) -> Trial:
    """Records a trial, and keeps the weights if it is the best so far.

    It plays on past the first few episodes only while the target looks within reach.
    """
    target = training.settings.target_return
    fewest_steps = max(FEWEST_STEPS, training.recipe.trial_every // 8)
    training.lend_world()
    returns: list[float] = []
    steps, solved = 0, False
    while not solved and (len(returns) < MOST_EPISODES or steps < fewest_steps):
        episode_return, length = _play(training, len(returns))
        returns.append(episode_return)
        steps += length
        say(f"in a trial, episode {len(returns):,}")
        if len(returns) < FEWEST_EPISODES:
            continue
        mean, error = np.mean(returns), np.std(returns, ddof=1) / math.sqrt(len(returns))
        if target is not None and mean >= target:
            solved = len(returns) >= ENOUGH_EPISODES and mean - STANDARD_ERRORS * error >= target
        elif steps >= fewest_steps:
            break
    trial = Trial(training.steps, len(returns), float(np.mean(returns)), bool(solved))
    training.trials.append(trial)
    if training.best_trial is trial:
        training.keep_as_best()
    return trial


def _play(training: DeepTraining, index: int) -> tuple[float, int]:
    world, settings = training.world, training.settings
    assert world is not None
    network = ranking(training.architecture, training.weights["average"])

    def choose(observation: Any, mask: Any) -> int:
        return training.greedy(network, training.encoded(observation), mask)

    seed = derived_seed(settings.seed, f"trial {training.steps} {index}")
    rewards = [step.reward for step in rollout(world, choose, seed, settings.episode_cap)]
    return sum(rewards), len(rewards)
