import numpy as np
import pytest

import tabq
from tabq import Simulator
from tabq.evaluation.changes import grown


@pytest.fixture(autouse=True)
def short_evaluations(evaluation_steps):
    evaluation_steps(5000).setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 300)


def shelf():
    def step(stock, order, rng):
        left = stock + order - int(rng.integers(10))
        return max(left, 0), max(left, -3 * left)

    return Simulator(0, lambda stock: range(13 - stock), step, costs=True)


@pytest.mark.parametrize("aim", [{"average": True}, {"gamma": 0.9}, {"horizon": 5}])
@pytest.mark.parametrize("level", [3, 7, 11])
def test_the_floor_is_under_the_true_regret_and_not_far_under(aim, level):
    def rule(stock):
        return max(level - stock, 0)

    regret = tabq.grade(shelf(), rule, **aim).regret
    graded = tabq.grade(shelf(), rule, exact=False, **aim)
    assert regret / 3 - 1e-9 <= graded.summary()["regret_low"] <= regret + 1e-9
    assert ("Regret at least" in str(graded)) == (level != 7)
    assert "never a ceiling" in str(graded)


def test_a_prize_that_every_state_offers_is_counted_once():
    def step(day, takes, rng):
        return day + 1, takes, bool(takes) or day == 20

    graded = tabq.grade(Simulator(0, [0, 1], step, gamma=1, exact=False), 0)
    assert graded.evaluation.regret_low == pytest.approx(1)


def test_a_rule_that_fails_off_its_own_path_is_still_graded():
    problem = Simulator(0, [0, 1], lambda place, move, rng: (move, 1 + move), gamma=0.5)
    graded = tabq.grade(problem, lambda place: {0: 0}[place], exact=False)
    assert graded.value == pytest.approx(2, abs=1e-4)
    assert "no search" in str(graded) and "regret_low" not in graded.summary()


def test_the_tree_finds_where_a_change_pays_and_not_noise():
    rng = np.random.default_rng(0)
    features, noise = rng.random((3, 4000)), rng.normal(size=(4000, 3)) * [0, 1, 1]
    assert grown(features, noise - [0, 0.2, 0.2]) is None
    pays = (features[1] > 0.5) & (features[2] < 0.5)
    tree = grown(features, noise + np.outer(np.where(pays, 1, -1), [0, 0, 1]) - [0, 1, 0])
    assert np.mean(tree.changes(features) == 2 * pays) > 0.9
