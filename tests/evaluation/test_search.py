import numpy as np
import pytest

import tabq
from tabq import Simulator
from tabq.evaluation.changes import grown
from tabq.evaluation.waves import SPEED_UP
from tabq.problems.simulators.copies import Copies


@pytest.fixture(autouse=True)
def short_evaluations(evaluation_steps):
    evaluation_steps(5000).setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 300)


def shelf():
    def step(stock, order, rng):
        left = stock + order - int(rng.integers(10))
        return max(left, 0), max(left, -3 * left)

    return Simulator(0, lambda stock: range(13 - stock), step, costs=True)


@pytest.mark.parametrize(
    ("aim", "level"),
    [
        *(({"average": True}, level) for level in (7, 11)),
        *(({"gamma": 0.9}, level) for level in (3, 7)),
        *(({"horizon": 5}, level) for level in (3, 11)),
    ],
)
def test_the_floor_is_under_the_true_regret_and_not_far_under(aim, level):
    def rule(stock):
        return max(level - stock, 0)

    regret = tabq.grade(shelf(), rule, **aim).regret
    graded = tabq.grade(shelf(), rule, exact=False, **aim)
    assert regret / 3 - 1e-9 <= graded.summary()["regret_low"] <= regret + 1e-9
    assert ("Regret at least" in str(graded)) == (level != 7)
    assert "lower bound on the regret" in " ".join(graded.details().split())


def test_a_prize_that_every_state_offers_is_counted_once():
    def step(day, takes, rng):
        return day + 1, takes, bool(takes) or day == 20

    graded = tabq.grade(Simulator(0, [0, 1], step, gamma=1, exact=False), 0)
    assert graded.evaluation.regret_low == pytest.approx(1)


@pytest.mark.parametrize("gamma", [1, 0.999])
def test_a_cost_that_comes_after_episodes_are_cut_short_is_no_gain(gamma):
    def step(day, borrows, rng):
        if day == 0:
            return 1, 5 * borrows, not borrows
        return day + 1, -10 * (day == 400), day == 400

    loan = Simulator(0, [0, 1], step, gamma=gamma, exact=False)
    assert 5 - 10 * gamma**400 < 0  # so it is best not to borrow
    assert tabq.grade(loan, 0).evaluation.regret_low == 0


def test_there_is_no_search_where_undiscounted_episodes_never_end():
    endless = Simulator(0, [0, 1], lambda _, action, rng: (0, action), gamma=1, exact=False)
    assert "cut short" in tabq.grade(endless, 0).evaluation.no_search


def test_bins_have_no_bound_and_so_get_a_search():
    guess = Simulator(0.5, [0, 1], lambda x, a, rng: (rng.random(), a == (x > 0.5)), gamma=0.5)
    floor = tabq.train(guess, bins=1, steps=500).evaluation.regret_low
    assert 0 < floor <= 2 - 0.5  # a blind policy earns a half in each step but the first


def test_rounding_is_no_gain():
    def step(state, action, rng):
        day, first = state
        first = action if day == 0 else first
        return (day + 1, first), (3 - day if first else day + 1) / 10, day == 2

    problem = Simulator((0, 0), [0, 1], step, gamma=1, exact=False)
    assert 0.1 + 0.2 + 0.3 > 0.3 + 0.2 + 0.1
    assert tabq.grade(problem, 1).evaluation.regret_low == 0


def test_the_search_keeps_to_its_budget_where_a_change_makes_episodes_far_longer(monkeypatch):
    def step(_, stays, rng):
        return 0, 1.0, not stays

    taken, step_copies = [], Copies.step

    def counted(self, states, *more):
        taken.append(states.size)
        return step_copies(self, states, *more)

    monkeypatch.setattr(Copies, "step", counted)
    monkeypatch.setattr("tabq.evaluation.evaluation.plain_rivals", lambda _, it: (it, {}, None))
    graded = tabq.grade(Simulator(0, [0, 1], step, gamma=0.9, exact=False), 0)
    assert graded.evaluation.regret_low == pytest.approx(9, abs=1e-3)
    assert sum(taken) < 5 * 5000 * SPEED_UP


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
