"""Solving a model whose steps take time."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from timed_problems import QUEUE_SERVED, Admission, jobs, jobs_worth, queue, random_model

import tabq
from tabq import MDP, TabqError
from tabq.exact.durations import bound_at_gamma_1, discounted_by_steps


def worth(mdp, chances, gamma):
    """From each state, by dense algebra."""
    moves = np.zeros((mdp.n_states, mdp.n_states))
    pair = np.arange(mdp.allowed.size).repeat(np.diff(mdp.offsets))
    weights = chances.ravel()[pair] * mdp.probability * gamma**mdp.duration
    np.add.at(moves, (pair // mdp.n_actions, mdp.next_state), weights)
    return np.linalg.solve(np.eye(len(moves)) - moves, (chances * mdp.expected_reward).sum(axis=1))


def rate(mdp, chances):
    """The average is the limit of ever fainter discounts."""
    return 1e-8 * worth(mdp, chances, math.exp(-1e-8))


POLICIES = [np.eye(2)[list(policy)] for policy in itertools.product(range(2), repeat=4)]


@pytest.mark.parametrize("seed", range(12))
def test_random_models_against_every_policy(seed):
    mdp, mixed = random_model(seed), np.random.default_rng(seed).dirichlet([1, 1], 4)
    for aim, of in (
        ({"gamma": 0.9}, lambda chances: worth(mdp, chances, 0.9)),
        ({"average": True}, lambda chances: rate(mdp, chances)),
    ):
        best, solved = np.max([of(each) for each in POLICIES], axis=0), tabq.solve(mdp, **aim)
        assert solved.values == pytest.approx(best, abs=1e-5) and solved.bound < 1e-9
        assert of(np.eye(2)[solved.q.argmax(axis=1)]) == pytest.approx(best, abs=1e-5)
        found = tabq.evaluate(mdp, lambda state: dict(enumerate(mixed[state])), **aim)
        assert found.values == pytest.approx(of(mixed), abs=1e-5)


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_averages_table_solves_its_equation(seed):
    solved = tabq.solve(mdp := random_model(seed), average=True)
    onward = mdp.sum_by_pair(mdp.probability * solved.q.max(axis=1)[mdp.next_state])
    expected = mdp.expected_reward - solved.value * mdp.expected_duration + onward
    assert np.ptp(solved.values) < 1e-9 and solved.q == pytest.approx(expected)


def test_the_best_job_for_each_hour_is_not_the_best_for_each_step():
    solved = tabq.solve(jobs(), average=True)
    assert (solved.act("free"), solved.value) == ("short", pytest.approx(1))
    assert "for each unit of time" in str(solved)


@pytest.mark.parametrize("gamma", [1e-9, 0.5, 0.999])
def test_a_discount_follows_the_whole_law_of_a_duration(gamma, tmp_path):
    tabq.solve(jobs(), gamma=0.9, out=tmp_path / "jobs.npz")
    saved = tabq.load(tmp_path / "jobs.npz").problem
    found = [tabq.evaluate(saved, job, gamma=gamma).value for job in ("long", "short")]
    assert found == pytest.approx(jobs_worth(gamma), rel=1e-11)


@pytest.mark.parametrize("aim", [{"gamma": 0.9}, {"average": True}])
def test_the_best_epsilon_greedy_policy(aim):
    solved = tabq.solve(mdp := random_model(1), epsilon=0.2, **aim)
    soft = [0.8 * chances + 0.1 for chances in POLICIES]
    best = max((worth(mdp, each, 0.9) if "gamma" in aim else rate(mdp, each))[0] for each in soft)
    assert solved.value == pytest.approx(best, abs=1e-5)
    assert (solved.q * soft[0][0][solved.policy[:, None] ^ [0, 1]]).sum(axis=1) == pytest.approx(
        solved.best.values
    )


def test_queues():
    assert tabq.solve(queue(), average=True).value == pytest.approx(QUEUE_SERVED, rel=1e-12)
    solved = tabq.solve(Admission(), average=True)
    assert solved.value == pytest.approx(59.108307, abs=1e-6)
    assert [solved.act((jobs, 1)) for jobs in (10, 11)] == ["admit", "reject"]


@pytest.mark.parametrize("aim", [{"gamma": 0.9}, {"average": True}])
def test_a_cycle_that_takes_no_time_is_refused(aim):
    outcomes = {"state": [0, 0, 1], "action": [0, 1, 0], "next_state": [0, 1, 0]}
    mdp = MDP.from_outcomes(2, 2, **outcomes, probability=1, reward=1, duration=[1, 0, 0])
    with pytest.raises(TabqError, match="state 0, action 1, is on a cycle of steps that takes no"):
        tabq.solve(mdp, **aim)


@pytest.mark.parametrize("exact", [True, False])
def test_a_horizon_is_refused(exact):
    with pytest.raises(TabqError, match="a horizon counts steps"):
        tabq.evaluate(jobs(exact=exact), "long", horizon=5)


@pytest.mark.parametrize("brief", [0, 1e-12])
def test_brief_steps_leave_a_large_discounted_model_its_proof(brief):
    rng, n = np.random.default_rng(0), 3000
    state, action = np.divmod(np.arange(2 * n).repeat(3), 2)
    is_instant = (action == 0) & (state % 2 == 0)
    outcomes = {"state": state, "action": action, "next_state": rng.integers(n, size=6 * n)}
    outcomes["next_state"][is_instant] |= 1
    mdp = MDP.from_outcomes(
        n,
        2,
        **outcomes,
        probability=1 / 3,
        reward=-rng.random(6 * n),
        duration=np.where(is_instant, brief, 1),
    )
    solved, values = tabq.solve(mdp, gamma=0.9), np.zeros(n)
    for _ in range(500):
        onward = mdp.sum_by_pair(0.9**mdp.duration * values[mdp.next_state] / 3)
        values = (mdp.expected_reward + onward).max(axis=1)
    assert np.abs(solved.values - values).max() <= solved.bound < 1e-6
    off = solved.best._replace(values=solved.values + 0.01)
    assert 0.01 <= bound_at_gamma_1(discounted_by_steps(mdp, 0.9)[0], off) < 0.1


def test_steps_that_are_all_but_instant_cost_the_average_no_digits():
    mdp = random_model(2)
    nearly = tabq.solve(replace(mdp, duration=np.maximum(mdp.duration, 1e-13)), average=True)
    assert nearly.value == pytest.approx(tabq.solve(mdp, average=True).value, abs=1e-11)
    assert nearly.bound < 1e-9
