"""The best policy within limits, against the linear programme over occupancies."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog
from small_problems import END, mdp_of

import tabq
from tabq import MDP, TabqError

AIMS = {
    "discounted": {"gamma": 0.9},
    "total": {"gamma": 1},
    "horizon": {"horizon": 5},
    "discounted horizon": {"horizon": 4, "gamma": 0.8},
    "average": {"average": True},
    "discounted by time": {"gamma": 0.8},
    "average by time": {"average": True},
}


def random_model(seed, aim, n=6):
    """Every third model has whole numbers, and so ties. Any policy comes back to state 0."""
    rng, size = np.random.default_rng(seed), 3 * n
    state, action = np.divmod(np.arange(size).repeat(3), 3)
    is_last = np.arange(3 * size) % 3 == 2

    def by_pair():
        return (rng.integers(3, size=size) if seed % 3 == 0 else rng.random(size)).repeat(3)

    return MDP.from_outcomes(
        n,
        3,
        state=state,
        action=action,
        next_state=np.where(is_last, 0, rng.integers(n, size=3 * size)),
        probability=rng.dirichlet([3, 3, 1], size).ravel(),
        reward=by_pair() * (-1) ** seed,
        costs=seed % 2 == 1,
        terminated=is_last & (aim == "total"),
        duration=rng.uniform(0.2, 3, 3 * size) if "time" in aim else None,
        measures={"wear": by_pair(), "heat": 100 * by_pair(), "served": by_pair()},
        start=0,
    )


def by_programme(mdp, limits, gamma=1.0, horizon=None, average=False):
    """The best value, or None. A limit is (measure, sign, level)."""
    n, steps = mdp.n_states, horizon or 1
    pair = np.arange(mdp.allowed.size).repeat(np.diff(mdp.offsets))
    time = np.ones(len(pair)) if mdp.duration is None else mdp.duration
    into = np.zeros((n, mdp.allowed.size))
    np.add.at(into, (mdp.next_state, pair), mdp.probability * gamma**time * ~mdp.terminated)
    out = np.kron(np.eye(n), np.ones(mdp.n_actions))
    flows, sources = out - into, mdp.start
    if horizon:
        flows = np.kron(np.eye(steps), out) - np.kron(np.eye(steps, k=-1), into)
        sources = np.pad(sources, (0, n * (steps - 1)))
    if average:
        flows = np.vstack([flows, np.bincount(pair, mdp.probability * time)])
        sources = np.append(0 * sources, 1)
    rows = [sign * np.tile(mdp.measures[name].ravel(), steps) for name, sign, _ in limits]
    levels = [sign * level for _, sign, level in limits]
    found = linprog(-np.tile(mdp.expected_reward.ravel(), steps), rows, levels, flows, sources)
    return None if found.x is None else -found.fun


def limits_met_by_some_policy(mdp, seed, aim):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.5] * 3, mdp.n_states)
    return [
        (name, sign, tabq.evaluate(replace(mdp, reward=mdp.measures[name]), chances, **aim).value)
        for name, sign in [("wear", 1), ("served", -1), ("heat", 1)][: 1 + seed // 3 % 3]
    ]


def texts(limits):
    return [f"{name}{'<=' if sign > 0 else '>='}{level!r}" for name, sign, level in limits]


@pytest.mark.parametrize("name", AIMS)
def test_the_value_is_the_programmes_and_few_states_draw(name):
    aim, drew = AIMS[name], 0
    for seed in range(9):
        mdp = random_model(seed, name)
        limits = limits_met_by_some_policy(mdp, seed, aim)
        solved = tabq.solve(mdp, subject_to=texts(limits), **aim)
        assert solved.value == pytest.approx(by_programme(mdp, limits, **aim), abs=1e-7)
        assert solved.bound < 1e-7
        assert tabq.evaluate(mdp, solved).value == pytest.approx(solved.value, abs=1e-9)
        for measure, sign, level in limits:
            total = tabq.evaluate(replace(mdp, reward=mdp.measures[measure]), solved).value
            assert sign * (total - level) <= 1e-8 * level
            assert solved.measures[measure] == pytest.approx(total)
        draws = (np.count_nonzero(solved.probabilities, axis=1) > 1).sum()
        assert draws <= len(limits)
        assert (
            solved.deterministic_value is None or solved.deterministic_value <= solved.value + 1e-9
        )
        drew += draws > 0
    assert drew >= 3


@pytest.mark.parametrize("name", AIMS)
def test_a_price_is_the_slope_of_the_value(name):
    aim, mdp = AIMS[name], random_model(4, name)
    limits = limits_met_by_some_policy(mdp, 4, aim)
    solved = tabq.solve(mdp, subject_to=texts(limits), **aim)
    assert any(solved.prices.values())
    for measure in solved.prices:
        eased = [(m, sign, level + sign * 1e-4 * (m == measure)) for m, sign, level in limits]
        slope = (by_programme(mdp, eased, **aim) - by_programme(mdp, limits, **aim)) / 1e-4
        assert solved.prices[measure] == pytest.approx(slope, abs=1e-5)


def bets(**details):
    """One choice, which pays 0, 3 or 4 at a risk of 0, 1 or 2."""
    rows = [(0, action, END, 1, pay) for action, pay in enumerate([0, 3, 4])]
    return mdp_of(rows, measures={"risk": [0, 1, 2]}, gamma=1, **details)


@pytest.mark.parametrize(
    ("level", "value", "price", "plain"),
    [(0, 0, 3, 0), (0.5, 1.5, 3, 0), (1, 3, 1, 3), (1.25, 3.25, 1, 3), (2, 4, 0, 4), (9, 4, 0, 4)],
)
def test_at_a_kink_the_price_is_that_of_more_slack(level, value, price, plain):
    solved = tabq.solve(bets(), subject_to=f"risk<={level}")
    found = (solved.value, solved.prices["risk"], solved.deterministic_value)
    assert found == pytest.approx((value, price, plain), abs=1e-9)
    assert solved.unlimited_value == 4


def test_forty_days_that_tie_draw_on_only_one():
    day = mdp_of([(0, 0, 0, 1, 0), (0, 1, 0, 1, 1)], measures={"risk": [0, 1]})
    solved = tabq.solve(day, horizon=40, subject_to="risk<=17.25")
    assert sorted(solved.probabilities[:, 1]) == pytest.approx([0] * 22 + [0.25] + [1] * 17)


def test_a_limit_that_cannot_be_met_names_one_that_can():
    with pytest.raises(TabqError, match=r"No policy keeps to risk>=3\. .* is risk>=2\.$"):
        tabq.solve(bets(), subject_to="risk>=3")
    mdp = random_model(1, "discounted")
    for limits in (["wear<=0"], ["wear<=2", "served>=9"]):
        with pytest.raises(TabqError) as refusal:
            tabq.solve(mdp, gamma=0.9, subject_to=limits)
        eased = str(refusal.value).split(" is ")[1][:-1].split(" and ")
        near = tabq.solve(mdp, gamma=0.9, subject_to=eased).limits
        tighter = [
            (it.measure, s, it.value * (1 - s * 1e-3)) for it, s in zip(near, (1, -1), strict=False)
        ]
        assert by_programme(mdp, tighter, gamma=0.9) is None


def test_the_average_can_choose_between_recurrent_classes():
    rows = [(0, 0, 1, 1, 0), (0, 1, 2, 1, 0), (1, 0, 1, 1, 1), (2, 0, 2, 1, 5)]
    mdp = mdp_of(rows, measures={"noise": [0, 0, 0, 1]})
    solved = tabq.solve(mdp, average=True, subject_to="noise<=0.25")
    assert (solved.value, *solved.probabilities[0]) == pytest.approx((2, 0.75, 0.25))


def test_the_average_takes_another_way_round_a_loop_that_it_stays_in():
    """Room 1 is the nearest way to room 2, but a policy that stays there cannot also pass."""
    rows = [(0, 0, 1, 1, 0), (0, 1, 3, 1, -1), (1, 0, 1, 1, 1), (1, 1, 2, 1, 0)]
    rows += [(2, 0, 2, 1, 5), (3, 0, 2, 1, -1)]
    mdp = mdp_of(rows, measures={"noise": [0, 0, 0, 0, 1, 0]})
    solved = tabq.solve(mdp, average=True, subject_to="noise<=0.25")
    assert (solved.value, *solved.probabilities[0]) == pytest.approx((2, 0.75, 0.25))


def two_rooms(toll):
    rows = [(0, 0, 0, 1, 1), (0, 1, 1, 1, 1 - toll), (1, 0, 1, 1, 0), (1, 1, 0, 1, -toll)]
    return mdp_of(rows, measures={"noise": [1, 1, 0, 0]})


def test_loops_are_joined_where_that_is_free_and_else_it_is_refused():
    solved = tabq.solve(two_rooms(0), average=True, subject_to="noise<=0.3")
    assert (solved.value, solved.measures["noise"]) == pytest.approx((0.3, 0.3))
    with pytest.raises(TabqError, match=r"stay in some loop.*gamma below 1"):
        tabq.solve(two_rooms(1), average=True, subject_to="noise<=0.3")
    stays = tabq.solve(two_rooms(1), gamma=0.9, subject_to="noise<=3").value
    assert 1 + 0.9 * stays == pytest.approx(3)  # the discounted steps in the first room


def test_at_gamma_1_waiting_for_ever_is_no_way_to_keep_to_a_limit():
    rows = [(0, 0, 0, 1, -1), (0, 1, END, 1, -1), (0, 2, END, 1, -5)]
    mdp = mdp_of(rows, measures={"ruin": [0, 0.5, 0.1], "steps": [1, 1, 1]}, gamma=1)
    assert tabq.solve(mdp, subject_to="ruin<=0.2").value == pytest.approx(-4)
    with pytest.raises(TabqError, match=r"add up for ever.*gamma below 1"):
        tabq.solve(mdp, subject_to="steps>=3")


def test_at_gamma_1_a_policy_cannot_rest_for_ever_by_chance(tmp_path):
    mdp = mdp_of([(0, 0, 0, 1, 0), (0, 1, END, 1, 1)], measures={"ruin": [0, 0.5]}, gamma=1)
    with pytest.warns(RuntimeWarning, match="stay in a loop for ever does 0.4 better"):
        solved = tabq.solve(mdp, subject_to="ruin<=0.2", out=tmp_path / "s.npz")
    assert (solved.value, solved.bound) == pytest.approx((0, 0.4), abs=1e-6)
    assert tabq.load(tmp_path / "s.npz").warnings == solved.warnings
    assert tabq.solve(mdp, horizon=9, subject_to="ruin<=0.2").value == pytest.approx(0.4)


def with_free_loops(seed, n=5):
    """The first action moves for nothing, and the others are bets that may end the episode."""
    rng, rows, ruin = np.random.default_rng(seed), [], []
    for state in range(n):
        rows += [(state, 0, rng.choice([state, rng.integers(n)]), 1, 0)]
        for action, ending in zip((1, 2), rng.uniform(0.1, 0.6, 2), strict=True):
            rows += [(state, action, rng.integers(n), 1 - ending, 0)]
            rows += [(state, action, END, ending, rng.integers(1, 4))]
        ruin += [0, 0, rng.integers(1, 4) / 4, 0, rng.integers(1, 4) / 4]
    return mdp_of(rows, measures={"ruin": ruin}, gamma=1)


def by_every_resting_set(mdp, level):
    """The best stationary value: a programme for each set of states that it could rest in."""
    n, values = mdp.n_states, []
    pair = np.arange(mdp.allowed.size).repeat(np.diff(mdp.offsets))
    flows = np.kron(np.eye(n), np.ones(mdp.n_actions))
    np.add.at(flows, (mdp.next_state, pair), -mdp.probability * ~mdp.terminated)
    free = np.where(mdp.allowed[:, 0], mdp.next_state[mdp.offsets[:-1:3] % len(pair)], np.arange(n))
    for rests in map(np.array, product([False, True], repeat=n)):
        if rests[free[rests]].all():
            bounds = [(0, None if it else 0) for it in (mdp.allowed & ~rests[:, None]).flat]
            limit, balance = ([mdp.measures["ruin"].ravel()], [level]), flows * ~rests[:, None]
            rewards = -mdp.expected_reward.ravel()
            values.append(linprog(rewards, *limit, balance, mdp.start * ~rests, bounds).fun)
    return -min(value for value in values if value is not None)


@pytest.mark.filterwarnings("ignore:This is the best policy found")
@pytest.mark.parametrize("seed", range(6))
def test_at_gamma_1_the_best_stationary_policy_is_found(seed):
    solved = tabq.solve(mdp := with_free_loops(seed), subject_to="ruin<=0.3")
    assert solved.value == pytest.approx(by_every_resting_set(mdp, 0.3), abs=1e-7)
    assert solved.measures["ruin"] <= 0.3 + 1e-9
    assert tabq.evaluate(mdp, solved).value == pytest.approx(solved.value)


def test_a_state_that_is_never_visited_gets_the_best_action_at_the_prices():
    rows = [(0, 0, END, 1, 0), (0, 1, END, 1, 3), (1, 0, END, 1, 0), (1, 1, END, 1, 2)]
    rows += [(2, 0, END, 1, 0), (2, 1, END, 1, 4)]
    mdp = mdp_of(rows, measures={"risk": [0, 1] * 3}, gamma=1)
    assert tabq.solve(mdp, subject_to="risk<=0.5").probabilities[1:].tolist() == [[1, 0], [0, 1]]


def test_a_model_too_large_for_dense_elimination():
    mdp = random_model(1, "average", n=1200)
    solved = tabq.solve(mdp, average=True, subject_to="wear<=0.35")
    priced = mdp.expected_reward - solved.prices["wear"] * (mdp.measures["wear"] - 0.35)
    ceiling = tabq.solve(replace(mdp, reward=priced), average=True).value
    assert (solved.value, solved.measures["wear"]) == pytest.approx((ceiling, 0.35), abs=1e-8)
    assert len(solved.summary()["draws"]) == 1
