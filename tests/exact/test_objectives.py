"""A deadline, and the long-run average, against answers found another way."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from small_problems import END, dense, mdp_of, small_mdps, stay_or_leave

import tabq
from tabq import MDP, TabqError
from tabq.exact.solving import optimum
from tabq.problems.horizon import Unrolled
from tabq.problems.sources import open_model

SIMULATORS = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "simulators.py"))


@cache
def model(name):
    return open_model(SIMULATORS[name]())


def gains_by_linear_programme(mdp):
    """The least g with g >= P g and g + h >= r + P h (Puterman, section 9.3)."""
    moves, rewards = dense(mdp)
    n = mdp.n_states
    own = np.eye(n)[np.nonzero(mdp.allowed)[0]]
    change = moves[mdp.allowed] - own
    rows = np.block([[change, 0 * own], [-own, change]])
    limits = np.concatenate([np.zeros(len(own)), -rewards[mdp.allowed]])
    return linprog(np.repeat([1, 0], n), rows, limits, bounds=(None, None)).x[:n]


def gains_by_squaring(mdp, policy):
    """Staying put half of the time changes no gain, and takes out any period."""
    (moves, rewards), states = dense(mdp), np.arange(mdp.n_states)
    lazy = (np.eye(len(states)) + moves[states, policy]) / 2
    return np.linalg.matrix_power(lazy, 2**20) @ rewards[states, policy]


@pytest.mark.parametrize(
    ("name", "aim", "value"),
    [
        ("Seats", {"horizon": 50}, 2185.724796),
        ("Inventory", {"horizon": 24}, -135.002864),
        ("Battery", {"horizon": 24}, 268.681017),
        ("Servers", {"horizon": 24}, 77.409813),
        ("Inventory", {"average": True}, -4.395295),
        ("Battery", {"average": True}, 11.463277),
        ("Servers", {"average": True}, 2.747642),
    ],
)
def test_the_simulators_have_their_known_optima(name, aim, value):
    best = tabq.solve(model(name), **aim)
    assert best.value == pytest.approx(value, abs=1e-6) and best.bound < 1e-6
    assert tabq.evaluate(model(name), best.policy, **aim).value == pytest.approx(value, abs=1e-6)
    assert [best.summary()["objective"]] == list(aim)


@settings(max_examples=120)
@given(small_mdps(most_states=6))
def test_the_average_is_that_of_a_linear_programme(mdp):
    """These problems are often periodic, and often have several closed classes."""
    best, gains = optimum(replace(mdp, average=True), 1.0), gains_by_linear_programme(mdp)
    assert best.bound < 1e-9
    assert best.gains == pytest.approx(gains, abs=1e-7)
    assert gains_by_squaring(mdp, best.policy) == pytest.approx(gains, abs=1e-7)


@pytest.mark.parametrize("seed", range(3))
def test_the_average_over_many_classes_is_that_of_a_linear_programme(seed):
    rng, rows = np.random.default_rng(seed), []
    for state in range(120):
        ahead = (state // 6 * 6 + (state + 1) % 6, min(state + int(rng.integers(12)), 119))
        rows += [(state, 0, ahead[0], 1, rng.normal())]
        rows += [(state, 1, t, 0.5, rng.normal()) for t in ahead if state // 6 % 3]
    best = tabq.solve(mdp := mdp_of(rows), average=True)
    assert len(np.unique(best.values.round(9))) > 5
    assert best.values == pytest.approx(gains_by_linear_programme(mdp), abs=1e-7)


def test_the_bound_on_the_average_is_true_of_a_wrong_answer(monkeypatch):
    from tabq.exact import multichain

    monkeypatch.setattr(multichain, "MAX_ROUNDS", -2)  # it stops at the policy that it is given
    loops = [
        (0, 0, 0, 1, 1),
        (0, 1, 1, 1, 0),
        (1, 0, 1, 1, 3),
        (2, 0, 2, 1, 0.5),
        (2, 1, 2, 1, 0.6),
    ]
    for policy, shortfall in ([0, 0, 1], 2), ([1, 0, 0], 0.1):
        wrong = multichain.solve_average(mdp_of(loops), np.array(policy))
        assert list(wrong.policy) == policy and shortfall <= wrong.bound <= 5 * shortfall


def test_the_smallest_chance_of_a_worse_class_is_not_taken_for_a_better_reward():
    rows = [(0, 0, 0, 1, 1), (0, 1, 0, 1 - 1e-14, 2), (0, 1, 1, 1e-14, 2), (1, 0, 1, 1, -1)]
    best = tabq.solve(mdp_of(rows), average=True)
    assert (best.value, best.act(0)) == (1, 0)


def test_a_queue_that_is_almost_never_empty_has_its_closed_form():
    n = 1500
    rows = [
        (s, 0, min(max(s + move, 0), n - 1), chance, s)
        for s in range(n)
        for move, chance in ((1, 0.75), (-1, 0.25))
    ]
    best = tabq.solve(mdp_of(rows), average=True)
    assert best.value == pytest.approx(n - 1 - 0.5, abs=1e-8) and best.bound < 1e-6


def test_a_large_problem_with_a_long_cycle_is_solved():
    """Each hour pays its own number, whichever of its states is drawn."""
    rng, state = np.random.default_rng(0), np.arange(168 * 200).repeat(3)
    later = rng.integers(200, size=len(state)) * 168 + (state + 1) % 168
    columns = {"action": 0 * state, "probability": 1 / 3, "reward": state % 168}
    week = MDP.from_outcomes(168 * 200, 1, state=state, next_state=later, **columns)
    policy = np.zeros(week.n_states, dtype=int)
    assert tabq.evaluate(week, policy, average=True).value == pytest.approx(83.5, abs=1e-9)


def test_among_equal_averages_the_better_way_there_is_taken():
    rows = [(0, 0, 1, 1, 0), (0, 1, 1, 1, 5), (1, 0, 1, 1, 1)]
    assert tabq.solve(mdp_of(rows), average=True).act(0) == 1
    assert tabq.grade(mdp_of(rows), [[1, 0], [1, 0]], average=True).near_optimal


@settings(max_examples=60)
@given(small_mdps(), st.integers(1, 6), st.sampled_from([1, 0.5]))
def test_a_horizon_is_plain_backward_induction(mdp, horizon, gamma):
    (moves, rewards), values = dense(mdp), np.zeros(mdp.n_states)
    rewards[~mdp.allowed] = -np.inf
    best = tabq.solve(mdp, horizon=horizon, gamma=gamma)
    for left in range(1, horizon + 1):
        q = rewards + gamma * moves @ values
        values = q.max(axis=1)
        assert q[0, best.act(0, steps_left=left)] == pytest.approx(values[0])
    assert best.value == pytest.approx(values[0])

    # The copies that a learner samples are the same problem.
    copies = Unrolled(mdp, horizon)
    parts = ("offsets", "probability", "next_state", "reward", "terminated", "start")
    plain = MDP(range(copies.n_states), mdp.actions, *(getattr(copies, name) for name in parts))
    assert tabq.solve(plain, gamma=gamma).value == pytest.approx(values[0])
    assert (plain.reachable == copies.reachable).all()


def test_a_table_that_ignores_the_clock_can_be_held_to_a_horizon():
    lake = "FrozenLake8x8-v1"
    timeless = tabq.solve(lake)
    graded = tabq.grade(lake, timeless.q, horizon=50)
    assert (graded.value, graded.optimal_value) == pytest.approx((0.203, 0.228), abs=5e-4)
    assert tabq.evaluate(lake, timeless.policy, horizon=50).value == pytest.approx(graded.value)


@pytest.mark.parametrize("suffix", [".csv", ".npz"])
@pytest.mark.parametrize("aim", [{"horizon": 4}, {"average": True}])
def test_a_solution_is_saved_and_graded_as_optimal(aim, suffix, tmp_path):
    best = tabq.solve(model("Servers"), **aim, out=tmp_path / f"best{suffix}")
    assert tabq.grade(model("Servers"), tmp_path / f"best{suffix}", **aim).regret == 0
    if suffix == ".npz":
        loaded = tabq.load(tmp_path / "best.npz")
        assert loaded.summary() == best.summary() and str(loaded) == str(best)
    else:
        header = (tmp_path / "best.csv").read_text().splitlines()[0].split(",")
        assert ("steps_left" in header) == ("horizon" in aim)


def test_a_never_ending_problem_reports_its_reward_a_step():
    result = tabq.solve(mdp_of([(0, 0, 1, 1, 1), (1, 0, 0, 1, 4)]))
    assert result.summary()["reward_per_step"] == pytest.approx(2.5)
    assert "Reward a step" in result.details() and "Episode return" not in str(result)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tabq.solve(stay_or_leave(1, 3), average=True), "episodes end"),
        (lambda: tabq.solve("FrozenLake-v1", average=True), "episodes end"),
        (lambda: tabq.solve(model("Servers"), average=True, gamma=0.9), "no gamma"),
        (lambda: tabq.solve(model("Servers"), average=True, horizon=3), "not both"),
        (lambda: tabq.solve("gridworld", horizon=3, time_limit=9), "time_limit"),
        (lambda: tabq.solve("gridworld", horizon=0), "at least 1"),
        (lambda: tabq.solve("gridworld", horizon=1e14), "shorter horizon"),
        (lambda: tabq.solve("gridworld", horizon=3).act(0), "steps_left"),
        (lambda: tabq.solve("gridworld", horizon=3).act(0, steps_left=4), "at most 3"),
        (lambda: tabq.solve(mdp_of([(0, 0, END, 1, 1)])).act(0, steps_left=1), "no horizon"),
    ],
)
def test_what_does_not_apply_is_refused(call, words):
    with pytest.raises(TabqError, match=words):
        call()
