import math

import numpy as np
import pandas as pd
import pytest

import tabq
from tabq.offline.rows import LoggedRows
from tabq.problems.logs.reading import read_log


def one_step(action, reward):
    return pd.DataFrame({"s": "start", "a": action, "r": reward, "sp": "end", "done": 1})


def test_moments_are_those_of_each_pairs_targets():
    rng = np.random.default_rng(0)
    (state, after), reward = rng.integers(0, 2, (2, 50)), rng.lognormal(size=50)
    model = LoggedRows(read_log([pd.DataFrame({"s": state, "a": 0, "r": reward, "sp": after})]))
    targets = (reward + 0.5 * np.array([1.0, 7])[after])[state == 1]
    expected = [targets.mean(), *(((targets - targets.mean()) ** n).sum() for n in (2, 3))]
    assert model.moments(model.whole, np.array([1.0, 7]), 0.5)[:, 1, 0] == pytest.approx(expected)


def test_the_interval_holds_under_lognormal_losses():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(40):
        fit = tabq.fit(one_step(rng.integers(2, size=150), -rng.lognormal(0, 2, 150)))
        covered += fit.low <= -(math.e**2) <= fit.high
        assert not fit.improves and math.isfinite(fit.low)
    assert covered >= 36


def test_a_few_rows_that_never_vary_get_no_interval_and_claim_nothing(tmp_path):
    """A loss of 200 that comes once in 100 steps is missing from a third of such logs."""
    log = one_step(["safe", "bold"] * 100, [0, 1] * 100)
    tabq.fit(log, out=tmp_path / "fit.npz", plot=tmp_path / "fit.svg")
    fit = tabq.load(tmp_path / "fit.npz")
    assert (fit.value, fit.low, fit.high, fit.improves) == (1, -math.inf, math.inf, False)
    assert fit.summary()["low"] is None and "100 rows are too few" in fit.warnings[0]
    longer = tabq.fit(pd.concat([log] * 3))
    assert longer.improves and longer.low == pytest.approx(1 - 3 / 301)
    assert "loss of 150 that came once in 300 steps" in " ".join(repr(longer).split())


def test_a_gain_on_few_noisy_rows_is_not_claimed():
    noise = np.random.default_rng(0).normal(0, 0.3, 200)
    fit = tabq.fit(one_step(["safe", "bold"] * 100, noise + np.tile([0, 1], 100)))
    assert fit.low > fit.behaviour.high and not fit.improves
    assert "only 100 rows took its actions" in " ".join(repr(fit).split())


def test_a_prize_that_is_paid_once_bounds_the_interval():
    """It is paid a step before the end, so no bound on a step's reward shows that."""
    rng, rows = np.random.default_rng(0), []
    for _ in range(30):
        ward = rng.integers(0, 40, 4)
        fate = rng.choice([40, 41])
        for state, after in zip(ward, [*ward[1:], fate], strict=True):
            rows.append((state, rng.integers(5), int(after == 41), after, 0))
        rows.append((fate, 0, 0, 42, 1))
    fit = tabq.fit(pd.DataFrame(rows, columns=["s", "a", "r", "sp", "done"]), gamma=1)
    assert 0 <= fit.low < fit.value < fit.high <= 1
