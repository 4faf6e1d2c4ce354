"""Evaluation many episodes at a time, against exact values and against one step at a time."""

import random
from dataclasses import replace

import numpy as np
import pytest

import tabq
from tabq.evaluation.evaluation import evaluation_of
from tabq.evaluation.forms import policy_of
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.simulators.tracing.batches import Batch
from tabq.problems.simulators.tracing.shapes import Shapes
from tabq.problems.sources import open_problem


def sell(stock, order, rng):
    demand = rng.poisson(2)
    return max(stock + order - demand, 0), order + stock + 5 * max(demand - stock - order, 0)


def wear(miles, action, rng):
    if action == "replace":
        return rng.exponential(1), -3
    return miles + rng.exponential(1), -miles, miles > 7


SHOP = tabq.Simulator({0: 0.5, 2: 0.5}, lambda s: range(5 - s), sell, costs=True, gamma=0.9)
SAMPLED = replace(SHOP, exact=False)
ENGINE = tabq.Simulator(0.0, ["keep", "replace"], wear, gamma=0.8, exact=False)


@pytest.fixture(autouse=True)
def short_episodes(monkeypatch, evaluation_steps):
    monkeypatch.setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 200)
    evaluation_steps(3000)


def top_up(stock):
    return max(3 - stock, 0)


def assert_covers(found, exact):
    """At twice the margin, which chance exceeds once in 10,000 times."""
    assert abs(found.value - exact) < found.high - found.low < abs(exact) / 5


@pytest.mark.parametrize("aim", [{}, {"average": True}, {"horizon": 6}, {"gamma": 0}])
@pytest.mark.parametrize(
    "policy",
    [
        top_up,
        0,
        lambda stock: {0: stock / 5, 4 - stock: 1 - stock / 5} if stock < 4 else 0,
        {0: 2, 1: 2, 2: 0, 3: 0, 4: 0},
        lambda stock: {"0": 3, "1": 1}.get(str(stock), 0),
    ],
)
def test_each_form_covers_its_exact_value_under_each_objective(policy, aim):
    graded = tabq.grade(SAMPLED, policy, **aim)
    assert graded.evaluation.episodes >= 1024 and not graded.evaluation.slowed
    assert_covers(graded.grade, tabq.evaluate(SHOP, policy, **aim).value)


def test_the_rivals_and_a_rule_of_the_steps_left_get_their_exact_values():
    def rule(stock, steps_left):
        return top_up(stock) if steps_left > 2 else 0

    exact, found = (tabq.grade(each, rule, horizon=5).grade for each in (SHOP, SAMPLED))
    assert_covers(found, exact.value)
    assert found.random_value == pytest.approx(exact.random_value, rel=0.03)
    assert found.best_fixed_action == exact.best_fixed_action


def test_a_state_with_no_actions_ends_an_episode_and_intervals_keep_their_coverage():
    walk = tabq.Simulator(
        3, lambda left: ["go"] * (left > 0), lambda left, _, rng: (left - (rng.random() < 0.5), 1)
    )
    found = [tabq.evaluate(replace(walk, exact=False), "go", gamma=1, seed=n) for n in range(60)]
    assert sum(each.low <= 6 <= each.high for each in found) >= 52  # 57 is usual
    assert len({each.value for each in found}) > 55


def test_a_baseline_shares_the_policys_draws():
    noisy = tabq.Simulator(0, [0, 1], lambda s, a, rng: (s, a + rng.normal(0, 50)), exact=False)
    gain = tabq.evaluate(noisy, 1, baseline=0, horizon=4).baseline.gain
    assert [*gain] == pytest.approx([4, 4, 4])
    coin = lambda _: {0: 0.5, 1: 0.5}  # noqa: E731
    assert tabq.evaluate(noisy, coin, baseline=coin, gamma=0.5).baseline.verdict == "same"


@pytest.mark.parametrize("grouping", [{"bins": 6, "ranges": (0, 6)}, {"state": lambda x: x // 2}])
def test_a_table_over_real_numbers_is_asked_once_for_each_row(grouping, monkeypatch):
    run = tabq.train(ENGINE, steps=3000, **grouping)
    assert run.evaluation.episodes >= 1024 and not run.evaluation.slowed
    monkeypatch.setattr(SampledSimulator, "copies", lambda _: None)
    alone = tabq.evaluate(ENGINE, run)
    assert abs(run.grade.value - alone.value) < alone.high - alone.low


@pytest.mark.parametrize("aim", [{}, {"horizon": 3}])
def test_a_network_is_run_on_all_the_copies_at_once(aim):
    run = tabq.train(ENGINE, algorithm="dqn", steps=20, **aim)
    assert run.evaluation.episodes >= 1024 and not run.evaluation.slowed
    states = [(1, 0.2), (3, 2.5), (2, 6.0)] if aim else [0.2, 2.5, 6.0]
    alone = [*map(run.q_values, states)]
    assert np.diff(run.scores(Batch.of(states, Shapes()))) / np.diff(alone) == pytest.approx(
        1 / run.training.reward_unit, rel=1e-3
    )


def test_a_trail_holds_whole_episodes_in_order():
    def count(number, _, rng):
        return number + 1, number, rng.random() < 0.3

    live = open_problem(tabq.Simulator(0, [0], count, exact=False), horizon=4)
    rows = [live.state((4 - number, number)) for number in range(4)]
    trail = evaluation_of(policy_of(live, 0), 1, keeps_trails=True).trails[0]
    age, ended = trail["age"], trail["ended"]
    assert len(trail) > 1000 and age[0] == 0 and ended[-1] and ended[age == 3].all()
    assert np.array_equal(age[1:], np.where(ended, 0, age + 1)[:-1])
    assert np.array_equal(trail["state"], np.take(rows, age)) and (trail["reward"] == age).all()
    assert np.array_equal(trail["next_state"], np.where(ended, -1, np.roll(trail["state"], -1)))


def test_a_rule_with_luck_or_a_memory_of_its_own_is_not_frozen_and_its_line_is_named():
    dice, turns = random.Random(0), [0]

    def alternate(_):
        turns[0] += 1
        return turns[0] % 2

    flat = tabq.Simulator(0, [0, 1], lambda s, a, rng: (s, a), exact=False)
    for rule in (lambda _: int(dice.random() < 0.5), alternate):
        graded = tabq.grade(flat, rule, horizon=10)
        assert graded.grade.value == pytest.approx(5, abs=0.4)
        assert "test_waves.py, line" in graded.evaluation.slowed
        assert ("played one step at a time" in str(graded)) == (rule is not alternate)  # no noise


@pytest.mark.parametrize(
    ("problem", "policy", "aim"),
    [
        (SAMPLED, lambda stock: 4 if stock == 1 else 1, {}),
        (SAMPLED, lambda stock: "many" if stock == 1 else 1, {}),
        (SAMPLED, lambda stock: None if stock == 1 else 1, {}),
        (SAMPLED, lambda stock: {0: 0.5} if stock == 1 else 1, {}),
        (SAMPLED, lambda stock: 1 + 0 // (stock - 1), {"horizon": 9}),
        (replace(SAMPLED, start=3), 2, {}),
        (replace(SAMPLED, step=lambda s, a, rng: (s // 2, 1 / (s - 1))), 0, {}),
        (ENGINE, "keep", {"average": True}),
    ],
)
def test_a_fault_gets_the_message_that_one_step_at_a_time_gives(problem, policy, aim, monkeypatch):
    with pytest.raises(tabq.TabqError) as together:
        tabq.evaluate(problem, policy, **aim)
    monkeypatch.setattr(SampledSimulator, "copies", lambda _: None)
    with pytest.raises(tabq.TabqError) as alone:
        tabq.evaluate(problem, policy, **aim)
    assert str(together.value) == str(alone.value)
