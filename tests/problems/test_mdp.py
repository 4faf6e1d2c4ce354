import numpy as np
import pytest
from scipy.stats import binomtest, chisquare
from small_problems import END, mdp_of

from tabq import MDP, TabqError
from tabq.compiling import compiled
from tabq.problems.sampling import draw_step
from tabq.randomness import stream


def test_outcomes_are_sorted_by_pair_and_impossible_ones_dropped():
    mdp = mdp_of([(1, 0, END, 1, 5), (0, 1, 1, 0.25, 1), (0, 1, 0, 0, 9), (0, 1, 1, 0.75, 3)])
    assert mdp.outcomes(0, 1) == [(0.25, 1, 1.0, False), (0.75, 1, 3.0, False)]
    assert mdp.allowed.tolist() == [[False, True], [True, False]]
    assert mdp.expected_reward.tolist() == [[0, 2.5], [5, 0]]


def test_a_state_where_nothing_can_happen_ends_the_episode():
    mdp = mdp_of([(0, 0, 1, 0.5, 1), (0, 0, 2, 0.5, 1), (1, 0, 1, 1, 0)])
    assert [terminated for *_, terminated in mdp.outcomes(0, 0)] == [True, True]
    assert mdp.reachable.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([(0, 0, 0, 0.9, 1)], "state 0, action 0: the probabilities add up to 0.9"),
        ([(0, 0, 0, 0, 1)], "state 0, action 0: 0.0 is not a probability"),
        ([(0, 1, 0, 1.5, 1), (0, 1, END, -0.5, 1)], "action 1: -0.5 is not a probability"),
        ([(0, 0, 0, 1, np.nan)], "the reward nan"),
        ([(0, 0, 0, np.nan, 1)], "nan is not a probability"),
        ([(0, 0, -1, 1, 1)], "next_state -1 is outside"),
        ([(1, 0, 1, 1, 1)], "start state 0 has no actions"),
    ],
)
def test_a_bad_model_names_the_pair(rows, message):
    with pytest.raises(TabqError, match=message):
        mdp_of(rows)


@compiled
def _tally(world, rng, counts, draws):
    for _ in range(draws):
        counts[world.step(0, 0, rng)[0]] += 1


def sampled(chances, draws, seed=0):
    rows = [(0, 0, target, chance, 1) for target, chance in enumerate(chances)]
    counts = np.zeros(len(chances), np.int64)
    _tally(mdp_of(rows).sampler, stream(seed, "test"), counts, draws)
    return counts


@pytest.mark.parametrize("n_outcomes", [2, 3, 7, 200])
def test_samples_follow_their_probabilities(n_outcomes):
    chances = np.random.default_rng(n_outcomes).dirichlet(np.ones(n_outcomes))
    assert chisquare(sampled(chances, 2_000_000), chances * 2_000_000).pvalue > 1e-4


def test_a_rare_outcome_keeps_its_odds():
    counts = sampled([0.5, 2e-6, 0.5 - 2e-6], 50_000_000)
    assert binomtest(int(counts[1]), 50_000_000, 2e-6).pvalue > 1e-4


@pytest.mark.parametrize(
    "rows",
    [
        [[1 / 3] * 3, [1], [0.9, 0.1]],  # only the longest are even
        [[1 / 3] * 3, [0.2, 0.3, 0.5]],  # one of the longest is not
        [[1], [1]],
    ],
)
def test_even_chances_beside_others_keep_their_odds(rows):
    columns = [(a, s, chance) for a, row in enumerate(rows) for s, chance in enumerate(row)]
    action, arrival, chance = zip(*columns, strict=True)
    mdp = MDP.from_outcomes(
        3,
        len(rows),
        state=[0] * len(action),
        action=action,
        next_state=arrival,
        probability=chance,
        reward=action,
        terminated=True,
    )
    world, rng = mdp.sampler, stream(0, "test")
    for action, row in enumerate(rows):
        arrivals, rewards, *_ = np.array([draw_step(world, 0, action, rng) for _ in range(3000)]).T
        assert set(rewards) == {action}
        for state, chance in enumerate(row):
            assert binomtest(int((arrivals == state).sum()), 3000, chance).pvalue > 1e-4
