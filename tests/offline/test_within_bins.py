import math

import numpy as np
import pandas as pd
import pytest

import tabq

GRID = np.arange(0.005, 10, 0.01)


def clinic(chance_of_treating, reward, rows=20_000, seed=0):
    rng = np.random.default_rng(seed)
    severity = rng.uniform(0, 10, rows)
    treat = rng.random(rows) < chance_of_treating(severity)
    paid = reward(severity, treat) + rng.normal(0, 1, rows)
    columns = {"patient": range(rows), "severity": severity, "action": 1 * treat, "reward": paid}
    return pd.DataFrame(columns).assign(done=True)


def treatment_helps(severity, treat):
    return -10 * severity + 2 * treat


def treatment_saves_a_few(severity, treat):
    return (severity > 9.9) * (20 * treat - 100)


def by_eye(severity):
    return 1 / (1 + np.exp(3 * (5 - severity)))


@pytest.mark.parametrize("bins", [3, 5, 10])
@pytest.mark.parametrize(
    ("staff", "reward"),
    [
        (by_eye, treatment_helps),
        (lambda severity: severity > 4.2, treatment_helps),
        (lambda severity: severity > 9.9, treatment_saves_a_few),
    ],
)
def test_staff_who_go_by_the_exact_reading_cause_no_false_claim(staff, reward, bins):
    fit = tabq.fit(clinic(staff, reward), bins=bins, gamma=1)
    truth = reward(GRID, np.array([fit.act(severity) for severity in GRID])).mean()
    assert truth > reward(GRID, staff(GRID)).mean() or not fit.improves
    assert fit.low <= truth <= fit.high


def test_a_saved_fit_says_which_column_cost_it_the_interval(tmp_path):
    log = clinic(lambda severity: severity > 4.2, treatment_helps, 5000)
    log["age"] = np.random.default_rng(1).uniform(20, 80, len(log))
    columns = {"state": ["age", "severity"]}
    tabq.fit(log, bins=3, gamma=1, columns=columns, out=tmp_path / "fit.npz")
    fit = tabq.load(tmp_path / "fit.npz")
    assert (fit.low, fit.high) == (-math.inf, math.inf)
    assert ["exact severity" in line for line in fit.warnings if "interval" in line] == [True]
    # With an edge where staff change their action, each side has one action and nothing to hide.
    assert tabq.fit(log, bins="age=3,severity=4.2:", gamma=1, columns=columns).low > -51


@pytest.mark.parametrize("seed", range(4))
def test_staff_who_go_by_the_difference_of_two_readings(seed):
    """A review adds 0.5 to any loan. Cutting either column alone leaves most of the bias."""
    rng = np.random.default_rng(seed)
    debt, income = (rng.normal(size=(2000, 2)) @ [[1, 0.6], [0, 0.8]]).T
    review = debt - income > rng.logistic(0, 0.2, 2000)
    log = pd.DataFrame({"debt": debt, "income": income, "action": 1 * review, "done": True})
    log["reward"] = 6 * (income - debt) + 0.5 * review + rng.normal(size=2000)
    fit = tabq.fit(log, bins=3, gamma=1, columns={"state": ["debt", "income"]})
    assert fit.value > 1 and fit.low < 0 and not fit.improves


def test_a_confounded_baseline_is_not_said_to_be_beaten():
    """Staff treat the sickest of each bin, so treating everyone looks far worse than it is."""
    log = clinic(lambda severity: severity % 5 > 4.5, treatment_helps)
    fit = tabq.fit(log, bins="severity=5:", gamma=1, baseline=lambda severity: 1)
    assert fit.baseline.value < -65 and fit.baseline.low <= -48 <= fit.baseline.high
    assert fit.gain.low < -2


@pytest.mark.parametrize("bins", [3, 10])
def test_a_trial_keeps_its_interval_and_its_claim(bins):
    """The reading still predicts the outcome inside a bin, but it does so for both actions."""
    fit = tabq.fit(clinic(lambda _: 0.3, treatment_helps), bins=bins, gamma=1)
    assert fit.improves and fit.low <= -48 <= fit.high
    assert fit.high - fit.low < 2 * (fit.behaviour.high - fit.behaviour.low)


@pytest.mark.parametrize("aim", [{"gamma": 0.9}, {"horizon": 10}, {"average": True}])
def test_a_policy_that_arrives_at_other_readings_than_the_log_did(aim):
    """A reset leaves the level at 0, and waiting at 9. Either costs the level that it finds, so
    one bin for both hides the difference, though staff toss a coin."""
    rng = np.random.default_rng(0)
    resets = rng.random(5000) < 0.5
    level = np.r_[0, np.where(resets, 0, 9)[:-1]] + rng.random(5000)
    log = pd.DataFrame({"state": level, "action": 1 * resets, "cost": level + ~resets})
    fit = tabq.fit(log, bins="state=20:", **aim)
    assert not fit.improves and fit.low == -math.inf
    assert tabq.fit(log, bins="state=5:", **aim).improves
