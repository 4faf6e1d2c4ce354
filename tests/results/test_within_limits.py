"""A policy that draws lots to keep to a limit is the same policy in every verb and file."""

import json
import re
from collections import Counter

import pytest
from small_problems import END, mdp_of

import tabq
from tabq import TabqError


class ServiceLevel:
    start, costs = (0, 0), True

    def actions(self, state):
        return range(25 - sum(state))

    def step(self, state, order, rng):
        on_hand, due = state
        demand = rng.poisson(5)
        left = max(on_hand - demand, 0)
        return (left + due, order), left, False, {"lost": max(demand - on_hand, 0)}


BETS = mdp_of(
    [(0, action, END, 1, pay) for action, pay in enumerate([0, 3, 4])],
    measures={"risk": [0, 1, 2]},
    gamma=1,
)


def text_of(result):
    return " ".join(repr(result).split())


@pytest.fixture(scope="module")
def service():
    return tabq.solve(ServiceLevel(), average=True, subject_to="lost<=0.25")


def test_the_service_level(service):
    facts = json.loads(json.dumps(service.summary(), allow_nan=False))
    assert facts["cost"] == pytest.approx(3.850101, abs=1e-6)
    assert facts["limits"][0]["value"] == pytest.approx(0.25)
    assert -facts["deterministic_value"] > facts["cost"]
    (draw,) = facts["draws"]
    assert sum(draw["chances"].values()) == pytest.approx(1)
    assert "optimal" not in text_of(service).lower()
    assert "Acts at random in 1 state" in text_of(service)
    assert sum("%) or " in rule.then for rule in service.rules()) == 1
    assert service.plot().axes


def test_act_draws_by_the_chances_and_repeats():
    first, second = (tabq.solve(BETS, subject_to="risk<=1.25") for _ in range(2))
    actions = [first.act(0) for _ in range(2000)]
    assert actions[:50] == [second.act(0) for _ in range(50)]
    assert Counter(actions) == pytest.approx({1: 1500, 2: 500}, abs=80)
    assert first.act(0, mask=[1, 0, 1]) == 2
    assert first.act(0, mask=[1, 0, 0]) == 0


@pytest.mark.parametrize("aim", [{"average": True}, {"horizon": 4}])
def test_every_file_keeps_the_chances(service, tmp_path, aim):
    problem, limit = ServiceLevel(), "lost<=0.25" if "average" in aim else "lost<=12"
    solved = service if "average" in aim else tabq.solve(problem, subject_to=limit, **aim)
    for name in ("p.npz", "p.csv", "p.md"):
        solved.save(tmp_path / name)
    assert len(re.findall(r"%\) or ", (tmp_path / "p.md").read_text(encoding="utf-8"))) == 1
    loaded = tabq.load(tmp_path / "p.npz")
    assert (loaded.limits, loaded.rules()) == (solved.limits, solved.rules())
    tabq.grade(problem, loaded, out=tmp_path / "again.csv")
    for name in ("p.npz", "p.csv", "again.csv"):
        graded = tabq.grade(problem, tmp_path / name, subject_to=limit, **aim)
        assert graded.value == pytest.approx(solved.value, abs=1e-9)
        assert (graded.keeps_limits, graded.regret) == (True, 0)


def test_a_result_is_graded_within_its_own_limits():
    solved = tabq.solve(BETS, subject_to="risk<=1.25")
    assert tabq.grade(BETS, solved).regret == 0
    assert tabq.grade(BETS, solved, subject_to=[]).regret == pytest.approx(0.75)


def test_regret_is_against_the_best_within_the_limit():
    graded = tabq.grade(BETS, 1, subject_to="risk<=1.25")
    assert (graded.optimal_value, graded.regret) == pytest.approx((3.25, 0.25))
    assert "keeps to risk<=1.25. It falls 7.7% short of the best that does." in text_of(graded)


@pytest.mark.parametrize("limit", ["risk<=1.25", "risk<=-1"])
def test_a_policy_that_breaks_a_limit_is_never_optimal(limit):
    graded = tabq.grade(BETS, tabq.solve(BETS), subject_to=limit)
    assert (graded.keeps_limits, graded.near_optimal, graded.regret) == (False, False, None)
    assert f"The policy breaks {limit}." in text_of(graded)
    assert "optimal" not in text_of(graded).lower()
    assert graded.report().page.good is False


def test_without_a_model_the_interval_decides():
    def step(state, action, rng):
        return rng.random(), 1, True, {"spill": rng.random()}

    problem = tabq.Simulator(lambda rng: rng.random(), ["go"], step, gamma=1)
    estimate = tabq.evaluate(problem, "go").measures["spill"]
    limits = ["spill<=0.6", f"spill<={estimate}", "spill>=0.6"]
    graded = tabq.grade(problem, "go", subject_to=limits)
    assert [each.kept for each in graded.limits] == [True, None, False]
    assert graded.keeps_limits is False


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"subject_to": "risk<1"}, "a measure, <= or >=, and a number"),
        ({"subject_to": 0.25}, "a measure, <= or >=, and a number"),
        ({"subject_to": "risk<=nan"}, "The limit on risk"),
        ({"subject_to": "rsik<=1"}, "no measure 'rsik'. It has risk."),
        ({"subject_to": "risk<=1", "epsilon": 0.1}, "epsilon does not go with"),
    ],
)
def test_bad_limits_are_refused(asked, words):
    with pytest.raises(TabqError, match=words):
        tabq.solve(BETS, **asked)


@pytest.mark.parametrize("problem", ["gridworld", "nim"])
def test_a_problem_with_no_measures_is_refused(problem):
    with pytest.raises(TabqError, match="has none"):
        tabq.solve(problem, subject_to="lost<=1")


def test_a_measure_that_a_policy_never_shows_is_0():
    def step(state, bet, rng):
        return (0, 1, True, {"ruin": 1}) if bet else (0, 0, True)

    graded = tabq.grade(tabq.Simulator(0, [0, 1], step, exact=False), 0, subject_to="ruin<=0.1")
    assert (graded.measures, graded.keeps_limits) == ({"ruin": 0}, True)


def test_a_policy_that_keeps_to_a_limit_by_never_ending_says_so():
    rows = [(0, 0, 1, 0.25, 0), (0, 0, END, 0.75, 1), (1, 0, 1, 1, 0), (1, 1, END, 1, 1)]
    solved = tabq.solve(
        mdp_of(rows, measures={"ruin": [0, 0, 0, 1]}), gamma=1, subject_to="ruin<=0"
    )
    assert re.search(r"Never ending +25%", str(solved))


def test_train_refuses_a_limit():
    with pytest.raises(TabqError, match="cannot keep to a limit"):
        tabq.train(BETS, subject_to="risk<=1")
