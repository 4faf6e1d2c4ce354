"""Trying the greedy policy in a live environment, to keep the best weights and to stop."""

import math
from typing import NamedTuple

import numpy as np

from tabq.deep.training import DeepTraining
from tabq.randomness import derived_seed

FEWEST_EPISODES, MOST_EPISODES = 5, 100
ENOUGH_EPISODES = 50  # to call a problem solved
STANDARD_ERRORS = 4  # by which the mean must clear the target: the best of many trials flatters
FEWEST_STEPS = 1000  # short episodes are cheap, so more of them are played


class Trial(NamedTuple):
    steps: int  # of training, so far
    episodes: int  # that the trial played
    episode_return: float  # their mean
    solved: bool

    @property
    def merit(self) -> tuple[bool, float]:
        return self.solved, self.episode_return


def next_trial(steps: int) -> int:
    """Every 2,000 steps at first, and then 16 times for each doubling."""
    gap = 2000 << (steps // 64_000).bit_length()
    return (steps // gap + 1) * gap


def try_policy(training: DeepTraining) -> Trial:
    """Plays on past the first few episodes only while the target looks within reach."""
    target = training.settings.target_return
    training.lend_world()
    returns: list[float] = []
    steps, solved = 0, False
    while not solved and (len(returns) < MOST_EPISODES or steps < FEWEST_STEPS):
        episode_return, length = _play(training, len(returns))
        returns.append(episode_return)
        steps += length
        if len(returns) < FEWEST_EPISODES:
            continue
        mean, error = np.mean(returns), np.std(returns, ddof=1) / math.sqrt(len(returns))
        if target is not None and mean >= target:
            solved = len(returns) >= ENOUGH_EPISODES and mean - STANDARD_ERRORS * error >= target
        elif steps >= FEWEST_STEPS:
            break
    return Trial(training.steps, len(returns), float(np.mean(returns)), bool(solved))


def _play(training: DeepTraining, index: int) -> tuple[float, int]:
    world, settings = training.world, training.settings
    assert world is not None
    observation, mask = world.reset(derived_seed(settings.seed, f"trial {training.steps} {index}"))
    layers = training.network.layers(training.average)
    total, steps, is_over = 0.0, 0, False
    while not is_over and steps < settings.episode_cap:
        action = training.greedy(layers, training.encoded(observation), mask)
        observation, reward, terminated, truncated, mask = world.step(action)
        total, steps, is_over = total + reward, steps + 1, terminated or truncated
    return total, steps
