import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog
from small_problems import END, dense, every_policy, mdp_of, small_mdps, stay_or_leave, total_within

import tabq
from tabq import MDP, Grid, TabqError
from tabq.exact import chains, evaluation, policy_iteration
from tabq.exact.evaluation import epsilon_greedy
from tabq.exact.objectives import discounted

GYMNASIUM = [
    ("FrozenLake-v1", {}, (0.542026, 0.068891, 0.823529), 0.740165),
    ("FrozenLake8x8-v1", {}, (0.414640, 0.006411, 1), 0.862955),
    ("CliffWalking-v1", {}, (-12.247898, -7.458134, -13), -13),
    ("CliffWalkingSlippery-v1", {}, (-46.352672, -9.936417, -64.709176), -64.709176),
    ("Taxi-v4", {}, (6.327464, -1.263323, 7.93), 7.93),
    ("Taxi-v4", {"is_rainy": True}, (2.247629, -3.763147, 3.954575), 3.954575),
]


@pytest.fixture(params=["dense", "sparse"], scope="module")
def either_method(request):
    """Small problems are sent down the large ones' path too."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (
            (chains, evaluation, policy_iteration, discounted) if request.param == "sparse" else ()
        ):
            patch.setattr(module, "SMALL", 0)
        yield


@pytest.mark.parametrize(("name", "env_arg", "values", "episode_return"), GYMNASIUM)
def test_gymnasium(name, env_arg, values, episode_return, either_method):
    solutions = [tabq.solve(name, env_arg=env_arg, gamma=gamma) for gamma in (0.99, 0.9, 1)]
    assert [s.value for s in solutions] == pytest.approx(values, abs=1.5e-6)
    assert solutions[0].grade.episode_return == pytest.approx(episode_return, abs=1e-6)
    for solution in solutions:
        earned = tabq.evaluate(solution.problem, solution.policy, gamma=solution.settings["gamma"])
        assert solution.bound <= 1e-6 and earned.value == pytest.approx(solution.value, abs=1e-6)


def test_textbook_grids():
    assert tabq.solve("gridworld").value == pytest.approx(0.754950, abs=1e-6)
    assert tabq.solve("windy").value == -15
    assert tabq.solve("maze").value == pytest.approx(0.95**13)
    published = [0.8516, 0.9078, 0.9578, 0.8016, 0.7003, 0.7453, 0.6953, 0.6514, 0.4279]
    values = tabq.solve("russell-norvig").values[[0, 1, 2, 4, 6, 8, 9, 10, 11]]
    assert values == pytest.approx(published, abs=5e-5)


def test_epsilon_greedy_on_the_cliff():
    best = tabq.solve("cliff")
    ties = np.isclose(best.q, best.q.max(axis=1, keepdims=True)) & best.allowed
    chances = 0.025 * best.allowed + 0.9 * ties / np.maximum(1, ties.sum(axis=1, keepdims=True))
    assert tabq.evaluate("cliff", chances).value == pytest.approx(-50.800048, abs=1e-6)
    assert tabq.solve("cliff", epsilon=0.1).value == pytest.approx(-20.707677, abs=1e-6)


@settings(max_examples=80)
@given(small_mdps(most_states=6), st.sampled_from([0, 0.3, 0.9, 0.999]))
def test_agrees_with_a_linear_program(either_method, mdp, gamma):
    moves, rewards = dense(mdp)
    own = np.eye(mdp.n_states)[:, None, :]
    program = linprog(
        np.ones(mdp.n_states),
        (gamma * moves - own)[mdp.allowed],
        -rewards[mdp.allowed],
        bounds=(None, None),
    )
    solution = tabq.solve(mdp, gamma=gamma)
    slack = solution.bound + 1e-8
    assert solution.values == pytest.approx(program.x, abs=slack, rel=1e-10)
    assert total_within(mdp, solution.policy, 20, gamma) == pytest.approx(
        program.x, abs=slack, rel=1e-10
    )
    assert (np.isfinite(solution.q) == mdp.allowed).all()


@settings(max_examples=40)
@given(small_mdps(most_states=3), st.sampled_from([0.1, 0.5, 1]))
def test_the_best_epsilon_greedy_policy_beats_every_other(mdp, epsilon):
    def worth(policy):
        return tabq.evaluate(mdp, epsilon_greedy(mdp, policy, epsilon), gamma=0.9).value

    best = tabq.solve(mdp, gamma=0.9, epsilon=epsilon)
    assert best.value == pytest.approx(max(map(worth, every_policy(mdp)))) == worth(best.policy)


def brute_force(mdp, policy):
    """The limit of the expected total, with an infinity where it keeps moving."""
    total = total_within(mdp, policy, 30)
    return np.where(np.abs(total) > 1e4, np.copysign(np.inf, total), total)


@settings(max_examples=250)
@given(st.one_of(small_mdps(), small_mdps(rewards=(-2, -1, 0, 0, 0))))
def test_gamma_one_agrees_with_trying_every_policy(either_method, mdp):
    totals = np.array([brute_force(mdp, policy) for policy in every_policy(mdp)])
    try:
        solution = tabq.solve(mdp, gamma=1)
    except TabqError as error:
        assert ("unbounded" in str(error)) == (totals == np.inf).any()
        assert (totals == np.inf).any() or any(
            np.isnan(tabq.evaluate(mdp, policy, gamma=1).values).any()
            for policy in every_policy(mdp)
        )
        return
    assert solution.values == pytest.approx(totals.max(axis=0), abs=1e-6)
    assert brute_force(mdp, solution.policy) == pytest.approx(solution.values, abs=1e-6)
    assert tabq.evaluate(mdp, solution.policy, gamma=1).values == pytest.approx(solution.values)
    assert solution.bound < 1e-9


@pytest.mark.parametrize(
    ("mdp", "value", "action"),
    [
        (stay_or_leave(0, 1), 1, 1),
        (stay_or_leave(0, -1), 0, 0),
        (stay_or_leave(0, 0, 1), 0.5, 1),
        (stay_or_leave(-1, -5), -5, 1),
        (mdp_of([(0, 0, 1, 1, 9), (0, 1, END, 1, -3), (1, 0, 1, 1, -1)]), -3, 1),
        (mdp_of([(0, 0, 1, 1, 1), (1, 0, 0, 1, -1), (1, 1, END, 1, 0)]), 1, 0),
        (mdp_of([(0, 0, 0, 0.1, 9), (0, 0, 0, 0.9, -1), (0, 1, END, 1, -1)]), 0, 0),
    ],
)
def test_gamma_one(mdp, value, action, either_method):
    solution = tabq.solve(mdp, gamma=1)
    assert (solution.value, solution.policy[0], solution.q[0].argmax()) == (value, action, action)


def test_at_gamma_one_the_argmax_of_the_table_reaches_the_goal():
    firm = {"env_arg": {"is_slippery": False}, "gamma": 1}
    assert tabq.grade("FrozenLake-v1", tabq.solve("FrozenLake-v1", **firm).q, **firm).value == 1


@pytest.mark.parametrize(
    ("mdp", "message"),
    [
        (stay_or_leave(1, 5), "unbounded: a loop through state 0, action 0"),
        (mdp_of([(0, 0, 1, 1, 5), (1, 0, 2, 1, -1), (2, 0, 1, 1, 2)]), "unbounded.*state 2"),
        (mdp_of([(0, 0, 1, 1, 1), (1, 0, 0, 1, -1), (1, 1, END, 1, -9)]), "undefined"),
    ],
)
def test_a_problem_with_no_answer_is_named(mdp, message, either_method):
    with pytest.raises(TabqError, match=message):
        tabq.solve(mdp, gamma=1)


def test_losing_for_ever_is_named():
    solution = tabq.solve("S#G\n", gamma=1)
    assert solution.value == -np.inf and "minus infinity" in str(solution)
    assert solution.summary()["value"] is None


def test_a_bound_that_cannot_be_proved_is_not_passed_over():
    with pytest.warns(RuntimeWarning, match="could prove"):
        solution = tabq.solve(stay_or_leave(1e9, 0), gamma=0.999999)
    assert solution.bound > 1e-6


def test_large_problems_meet_their_bound():
    rng, n = np.random.default_rng(0), 1500
    mixed = MDP.from_outcomes(
        n,
        2,
        state=np.arange(6 * n) // 6,
        action=np.arange(6 * n) // 3 % 2,
        next_state=rng.integers(n, size=6 * n),
        probability=rng.dirichlet(np.ones(3), 2 * n).ravel(),
        reward=rng.normal(size=6 * n),
    )
    spatial = Grid(("S" + "." * 39, *["." * 40] * 38, "." * 39 + "G"), slip=0.3).to_mdp()
    for mdp in (mixed, spatial):
        solution = tabq.solve(mdp, gamma=0.99, tolerance=1e-3)
        moves, rewards = dense(mdp)
        states, values = np.arange(mdp.n_states), solution.values
        for _ in range(6):  # Howard's policy iteration, from a near answer
            policy = (rewards + 0.99 * moves @ values).argmax(axis=1)
            values = np.linalg.solve(
                np.eye(len(states)) - 0.99 * moves[states, policy], rewards[states, policy]
            )
        assert tabq.grade(mdp, solution.q).value == pytest.approx(mdp.start @ values, abs=1e-3)
        exact = tabq.evaluate(mdp, solution.policy).value
        assert tabq.grade(mdp, solution.q).value == pytest.approx(exact, abs=1e-10)
        assert np.abs(solution.values - values).max() <= solution.bound <= 1e-3


def test_a_value_that_rounding_would_garble_is_not_given():
    def against_the_current(n):
        rows = [(s, 0, max(s - 1, 0), 0.51, -1) for s in range(n)]
        return mdp_of(rows + [(s, 0, s + 1 if s < n - 1 else END, 0.49, -1) for s in range(n)])

    climbs = [1 / 0.49]  # the expected steps from each state to the next
    for _ in range(999):
        climbs.append((1 + 0.51 * climbs[-1]) / 0.49)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chains, "SMALL", 1000)
        small, large = (
            tabq.evaluate(against_the_current(n), [0] * n, gamma=1) for n in (1000, 1001)
        )
    assert small.value == pytest.approx(-sum(climbs)) and np.isnan(large.value)


@pytest.mark.parametrize("limit", [1, 2, 64, 2**20])
def test_the_episode_return_stops_at_the_time_limit(limit):
    mdp = mdp_of([(0, 0, 1, 1, 3), (1, 0, 0, 1, -1)], time_limit=limit)
    assert tabq.evaluate(mdp, [0, 0]).episode_return == 3 * ((limit + 1) // 2) - limit // 2


@pytest.mark.parametrize("policy", [[0, 0], [2], [0.5], [[0.5, 0.49]], "up"])
def test_a_bad_policy_is_refused(policy):
    with pytest.raises(TabqError, match=r"policy|one of the actions"):
        tabq.evaluate(stay_or_leave(0, 1), policy)
