"""A table that learns from many copies of a simulator at once."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import tabq


@dataclass(frozen=True)
class Shop:
    stock: int
    season: str


def sell(shop, order, rng):
    held, demand = shop.stock + order, rng.poisson(3 if shop.season == "high" else 1)
    season = "high" if rng.random() < 0.4 else "low"
    return Shop(max(held - demand, 0), season), order + held + 6 * max(demand - held, 0)


def wear(miles, action, rng):
    if action == "replace":
        return rng.exponential(1), -10
    return miles + rng.gamma(1 + miles / 10), -miles, rng.random() < 0.01


SHOP = tabq.Simulator(Shop(0, "low"), lambda s: range(5 - s.stock), sell, costs=True, gamma=0.9)
SAMPLED = replace(SHOP, exact=False)
ENGINE = tabq.Simulator(0.0, lambda miles: ["replace", "keep"][: 1 + (miles < 7.5)], wear)
ENGINE = replace(ENGINE, exact=False, gamma=0.9)
BINS = {"bins": 8, "ranges": (0, 8)}


@pytest.fixture(autouse=True)
def early_copies(monkeypatch, evaluation_steps):
    """They begin at step 1,024."""
    monkeypatch.setattr("tabq.learning.tabular.live_loop.STEPS_FOR_EACH", 16)
    monkeypatch.setattr("tabq.evaluation.episodes.LONGEST_EPISODE", 100)
    evaluation_steps(2000)


@pytest.mark.parametrize("aim", [{}, {"average": True}, {"horizon": 4}])
def test_it_finds_the_optimal_values_and_bounds_its_regret(aim):
    run, best = tabq.train(SAMPLED, steps=200_000, **aim), tabq.solve(SHOP, **aim)
    assert run.steps == run.visits.sum() == 200_000 and run.training.restart_steps > 10_000
    assert len(run.training.arrays()["world.copies"]) > 10_000
    assert tabq.grade(SHOP, run).grade.regret <= run.grade.regret_high < 0.1 * abs(best.value)
    if not aim.get("average"):
        start = (4, SHOP.start) if aim else SHOP.start
        assert run.q[run.state_index(start)].max() == pytest.approx(best.value, rel=0.03)


def test_its_episodes_are_cut_and_recorded_whole():
    clock = tabq.Simulator(0, [0, 1], lambda s, a, rng: (s + 1, 2), time_limit=7, exact=False)
    run = tabq.train(clock, steps=5000)
    assert (run.curve.returns == 14).all()
    assert run.episodes > 400 and run.training.starts[0] >= run.episodes
    assert tabq.train(clock, resume=run, episodes=25).episodes == run.episodes + 25


@pytest.mark.parametrize(
    ("problem", "given"), [(SAMPLED, {}), (SAMPLED, {"horizon": 3}), (ENGINE, BINS)]
)
def test_a_split_run_equals_the_unbroken_one(problem, given, tmp_path):
    whole = tabq.train(problem, steps=6000, seed=3, **given)
    assert "world.copies" in whole.training.arrays() and not whole.notes
    run = tabq.train(problem, steps=1024, seed=3, **given)
    for steps in (1, 100, 1951, 2924):  # inside steps of the episodes, and among restarts
        run.save(tmp_path / "run.npz")
        run = tabq.train(problem, resume=tmp_path / "run.npz", steps=steps)
    assert run.grade == whole.grade and list(run.states) == list(whole.states)
    for name, array in whole.training.arrays().items():
        assert np.array_equal(array, run.training.arrays()[name]), name


@pytest.mark.parametrize("part", ["state", "action", "age"])
def test_a_copy_in_an_impossible_state_is_refused(part):
    training = tabq.train(SAMPLED, steps=1100).training
    arrays = training.arrays()
    arrays["world.copies"][part][-1] = 10**6
    with pytest.raises(tabq.TabqError, match="impossible"):
        training.restore(arrays)


def test_the_textbooks_rule_goes_one_step_at_a_time():
    for given in ({"alpha": 0.1}, {"epsilon": 0.2}):
        assert "world.copies" not in tabq.train(SAMPLED, steps=1100, **given).training.arrays()


def test_a_default_run_takes_more_steps_unless_a_line_slows_it(monkeypatch):
    monkeypatch.setattr("tabq.training.live_job.CAP", 2000)
    assert tabq.train(SAMPLED).steps == 40_000
    wordy = tabq.Simulator(0, [0, 1], lambda s, a, rng: (a, len(str(rng.normal()))), gamma=0.5)
    run = tabq.train(wordy)
    assert run.steps == 2000 and "test_many_copies.py, line" in run.notes[0]
    monkeypatch.setattr("tabq.training.live_job.MOST_OUTCOMES", 10)
    assert tabq.train(SAMPLED).steps == 2000
