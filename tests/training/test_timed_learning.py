"""Learning and evaluating where steps take time."""

import numpy as np
import pytest
from timed_problems import QUEUE_MEASURES, QUEUE_SERVED, jobs, jobs_worth, queue

import tabq
from tabq import TabqError
from tabq.evaluation import episodes
from tabq.learning.tabular.rules import QLearning
from tabq.problems.simulators.sampled import SampledSimulator

AIMS = [{"average": True}, {"gamma": 0.99}]  # by steps, the long job would be the better for each


@pytest.fixture(autouse=True)
def short_episodes(monkeypatch):
    monkeypatch.setattr(episodes, "LONGEST_EPISODE", 300)
    monkeypatch.setattr(episodes, "MOST_BRIEF_STEPS", 600)


def is_near(true, low, high, width):
    """Within about four standard errors, of an interval no wider than this."""
    return abs(true - (low + high) / 2) < high - low < width


@pytest.fixture(params=["many at a time", "one at a time"])
def either_way(request, monkeypatch):
    if request.param == "one at a time":
        monkeypatch.setattr(SampledSimulator, "copies", lambda _: None)
        monkeypatch.setattr(episodes, "STEP_BUDGET", 20_000)


@pytest.mark.parametrize("aim", AIMS)
@pytest.mark.parametrize("settings", [{}, {"epsilon": 0.5}])
def test_a_table_learns_the_values_by_time(aim, settings):
    run = tabq.train(jobs(), steps=1_000_000, **aim, **settings)
    assert run.act("free") == "short" and run.grade.regret == 0
    assert run.grade.q_error < 0.3  # counting steps, it would be over 2
    assert run.measures["jobs"] == pytest.approx(run.grade.value / 2)


@pytest.mark.parametrize("aim", AIMS)
def test_a_sampled_simulator_is_learned_saved_and_resumed(aim, tmp_path, brief_evaluation):
    tabq.train(jobs(exact=False), steps=30_000, out=(path := tmp_path / "run.npz"), **aim)
    run, best = tabq.train(jobs(exact=False), resume=path, steps=300_000), tabq.solve(jobs(), **aim)
    gaps = (np.diff(each.q[each.state_index("free")]) for each in (run, best))
    assert next(gaps) == pytest.approx(next(gaps), abs=0.1)
    saved = tabq.load(path)
    assert saved.problem.has_durations and saved.measures.keys() == {"jobs"}
    assert "for each unit of time" in str(saved)


def test_the_sampled_average_and_its_measures(either_way):
    graded = tabq.grade(queue(exact=False), "serve", average=True)
    assert is_near(QUEUE_SERVED, graded.low, graded.high, 0.1)
    for name in QUEUE_MEASURES:
        low, high = graded.summary()["measure_intervals"][name]
        assert is_near(QUEUE_MEASURES[name], low, high, 0.15)
    assert tabq.grade(queue(), "serve", average=True).measures == pytest.approx(QUEUE_MEASURES)


@pytest.mark.parametrize("exact", [True, False])
def test_a_run_is_not_resumed_with_a_measure_that_has_changed(exact, brief_evaluation):
    def wearing(by):
        return tabq.Simulator(0, [0], lambda s, a, rng: (0, 1, True, {"wear": by}), exact=exact)

    run = tabq.train(wearing(1), steps=100)
    assert tabq.train(wearing(1), resume=run, steps=200).measures == {"wear": 1}
    with pytest.raises(TabqError, match="The saved run was trained on"):
        tabq.train(wearing(2), resume=run, steps=200)


def test_the_sampled_discount_follows_the_time(either_way):
    found, true = tabq.evaluate(jobs(exact=False, time_limit=9), "long", gamma=0.8), jobs_worth(0.8)
    assert is_near(true[0], found.low, found.high, 0.4)
    assert found.measures["jobs"] == pytest.approx(found.value / 5.4)


@pytest.mark.parametrize("aim", AIMS)
def test_a_sampled_cycle_that_takes_no_time_is_refused(aim, either_way):
    def step(state, action, rng):
        return 0, 1, False, {"duration": action}

    with pytest.raises(TabqError, match="a cycle of steps that takes no time"):
        tabq.evaluate(tabq.Simulator(0, [0, 1], step, exact=False), 0, **aim)


class OwnDiscount(QLearning):
    def worth_of(self, learner, state):
        return learner.gamma * learner.best_value(state)


@pytest.mark.parametrize(
    ("algorithm", "words"), [("n-step-sarsa", "sarsa-lambda"), (OwnDiscount, "step.discount")]
)
def test_a_rule_that_would_ignore_a_duration_is_refused(algorithm, words):
    with pytest.raises(TabqError, match=words):
        tabq.train(jobs(), algorithm=algorithm)
