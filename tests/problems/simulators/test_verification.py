"""The last check of a model, given models that are true and models that are a little off."""

from dataclasses import dataclass, field

import numpy as np
import pytest

from tabq import MDP, Simulator
from tabq.problems.simulators.building.verification import Mismatch, verify


def pair_of(chances, rewards, start):
    """A simulator of these tables, and their model."""
    states, actions, _ = chances.shape
    sums = chances.cumsum(axis=2)

    def step(s, a, rng):
        after = int(sums[s, a].searchsorted(rng.random() * sums[s, a, -1]))
        return after, rewards[s, a, after]

    simulator = Simulator(lambda rng: int(rng.random() > start), range(actions), step)
    first = [start, 1 - start, *[0] * (states - 2)]
    return simulator, MDP.from_arrays(chances, rewards, action_axis=1, start=first)


def tables(seed, states=12):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet(np.full(states, 0.5), (states, 3))
    return chances, rng.integers(1, 4, chances.shape).astype(float)


@pytest.mark.parametrize("seed", range(8))
def test_a_true_model_passes_and_one_with_a_false_pair_does_not(seed):
    chances, rewards = tables(seed, 2 + seed)
    simulator, model = pair_of(chances, rewards, 0.5)
    verify(simulator, model)
    chances = chances.copy()
    chances[1, 2] = 0.4 * chances[1, 2] + 0.6 * (chances[1, 2] == chances[1, 2].min())
    with pytest.raises(Mismatch, match="other chances"):
        verify(simulator, pair_of(chances, rewards, 0.5)[1])


def test_a_false_reward_or_start_is_seen():
    chances, rewards = tables(0)
    simulator, _ = pair_of(chances, rewards, 0.5)
    with pytest.raises(Mismatch, match="does not allow"):
        verify(simulator, pair_of(chances, rewards * 1.0001, 0.5)[1])
    with pytest.raises(Mismatch, match="start gave its outcomes with other chances"):
        verify(simulator, pair_of(chances, rewards, 0.65)[1])


@pytest.mark.parametrize(
    ("states", "true", "claimed"), [(1, 0.5, 0.57), (1, 0.02, 0.002), (3000, 0.5, 0.57)]
)
def test_a_false_chance_is_seen_even_if_no_pair_is_tried_often(states, true, claimed):
    def outcomes(s, a):
        return [(claimed, (s + 1) % states, 1), (1 - claimed, (s + 1) % states, 2)]

    coin = Simulator(0, [0], lambda s, a, rng: ((s + 1) % states, 1 + (rng.random() > true)))
    with pytest.raises(Mismatch, match="other chances"):
        verify(coin, MDP.from_function(0, [0], outcomes))


def test_what_shows_only_late_in_an_episode_is_seen():
    @dataclass(frozen=True)
    class Machine:
        age: int = field(compare=False)  # so every state equals the start

    wears = Simulator(Machine(0), [0], lambda s, a, rng: (Machine(s.age + 1), 1 + (s.age > 500)))
    with pytest.raises(Mismatch, match="does not allow"):
        verify(wears, MDP.from_function(Machine(0), [0], lambda s, a: [(1, s, 1)]))
