"""Values by components, against NumPy's solver and against worked sums."""

import numpy as np
import pytest

import tabq
from tabq.exact.elimination import eliminated
from tabq.exact.grading import Grader
from tabq.exact.markov_chain import Chain


def chain_from(moves, reward):
    source, target = np.nonzero(moves)
    offsets = np.searchsorted(source, np.arange(len(moves) + 1))
    ending = 1 - moves.sum(axis=1)
    return Chain(offsets, target.astype(np.int32), moves[source, target], ending, reward)


@pytest.mark.parametrize("gamma", [0.0, 0.9, 1.0])
def test_any_mix_of_loops_and_trees_has_the_values_of_a_direct_solve(gamma):
    rng = np.random.default_rng(0)
    for _ in range(60):
        n = rng.integers(1, 40)
        moves = rng.random((n, n)) * (rng.random((n, n)) < rng.uniform(0.3, 3) / n)
        moves /= moves.sum(axis=1, keepdims=True) + 0.1
        reward = rng.normal(size=n)
        truth = np.linalg.solve(np.eye(n) - gamma * moves, reward)
        assert eliminated(chain_from(moves, reward), gamma) == pytest.approx(truth, abs=1e-10)


def test_at_gamma_one_a_closed_loop_decides_all_that_leads_to_it():
    moves = np.zeros((8, 8))
    moves[[0, 1, 2, 3, 4, 5], [1, 0, 2, 3, 0, 3]] = 1  # a losing pair, a gainer and a free loop
    moves[6, [2, 4]] = moves[7, [5, 7]] = 0.5
    values = eliminated(chain_from(moves, np.array([1.0, -2, 1, 0, 9, 4, 0, 1])), 1.0)
    np.testing.assert_equal(values, [-np.inf, -np.inf, np.inf, 0, -np.inf, 4, np.nan, 6])


@pytest.mark.parametrize("name", ["Taxi-v4", "FrozenLake8x8-v1"])
def test_a_policy_has_the_same_value_to_the_bit_in_any_company(name):
    best, rng = tabq.solve(name), np.random.default_rng(0)
    mdp, shape = best.problem, (12, len(best.policy))
    is_spoiled = rng.random(shape) < np.linspace(0, 0.5, 12)[:, np.newaxis]
    policies = np.where(is_spoiled, rng.integers(mdp.n_actions, size=shape), best.policy)
    grader = Grader(mdp, 0.99)
    alone = [grader.objective.value(mdp, policy) for policy in policies]
    assert grader.values(policies[[5, 3, 5]]) == [alone[5], alone[3], alone[5]]
    assert grader.values(policies) == alone and len(set(alone)) > 6
