from pathlib import Path

import pandas as pd
import pytest

import tabq
from tabq import TabqError

MACHINE = Path(__file__).parents[2] / "examples" / "machine.csv"
# Harvest 1 now, or grow for nothing and harvest 5 next. A step earns 2.5 at best.
FIELD = pd.DataFrame(
    [("bare", "harvest", 1, "bare"), ("bare", "grow", 0, "ripe"), ("ripe", "harvest", 5, "bare")]
    * 400,
    columns=["state", "action", "reward", "next_state"],
)


def test_under_a_horizon_the_policy_counts_the_steps_left(tmp_path):
    outputs = {"out": [tmp_path / "fit.npz", tmp_path / "q.csv"], "plot": tmp_path / "fit.svg"}
    made = tabq.fit(FIELD, horizon=3, start="bare", baseline="harvest", **outputs)
    fit = tabq.load(tmp_path / "fit.npz")
    assert (fit.value, fit.baseline.value, fit.gain.value) == pytest.approx((6, 3, 3))
    assert [fit.act("bare", steps_left=left) for left in (2, 1)] == ["grow", "harvest"]
    assert fit.advice("bare", steps_left=1) == ("bare", "harvest", 400, 800)
    assert (fit.summary()["objective"], fit.summary()["steps"]) == ("horizon", 1200)
    assert repr(fit) == repr(made) and fit.appraisal.rows == 1200
    with pytest.raises(TabqError, match="give steps_left"):
        fit.act("bare")


def test_the_average_is_the_reward_a_step():
    stray = pd.DataFrame([("ripe", "harvest", 5, "fog")], columns=FIELD.columns)
    fit = tabq.fit(pd.concat([FIELD, stray]).assign(done=0), average=True, baseline="harvest")
    assert (fit.value, fit.behaviour.value) == pytest.approx((2.5, 2), abs=1e-3)
    assert fit.baseline.value == pytest.approx(1, abs=1e-3)
    assert fit.summary()["objective"] == "average" and fit.act("bare") == "grow"
    with pytest.raises(TabqError, match="episodes end"):
        tabq.fit(FIELD.assign(done=FIELD.reward == 5), average=True)


@pytest.mark.parametrize("aim", [{"average": True}, {"horizon": 12}])
def test_the_interval_holds_the_true_value(tmp_path, aim):
    covered = 0
    for seed in range(6):
        tabq.write_log(MACHINE, tmp_path / "log.csv", start="good", steps=3000, seed=seed)
        fit = tabq.fit(tmp_path / "log.csv", **aim)
        covered += fit.low <= tabq.grade(MACHINE, fit, start="good", **aim).value <= fit.high
        assert fit.high - fit.low < 0.4 * abs(fit.value) and fit.improves
    assert covered >= 5
