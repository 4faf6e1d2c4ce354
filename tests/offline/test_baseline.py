from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabq
from tabq import TabqError

MACHINE = Path(__file__).parents[2] / "examples" / "machine.csv"
RULE = {"good": "run", "worn": "run", "failing": "service", "broken": "replace"}
# Wait for 1 a step, or leave for 4. At gamma 0.5, waiting for ever is worth 2.
DOOR = pd.DataFrame(
    [("in", "wait", 1, "in", 0)] * 900 + [("in", "leave", 4, "out", 1)] * 300,
    columns=["state", "action", "reward", "next_state", "done"],
)


def test_every_form_of_a_rule_gives_its_worked_value(tmp_path):
    (tmp_path / "rule.csv").write_text("State;Do\nin;wait\n")
    (tmp_path / "q.csv").write_text("state,action,q,best\nin,wait,0,1\nin,leave,0,0\n")
    (tmp_path / "rule.py").write_text("def usual(state):\n    return 'wait'\n")
    files = [tmp_path / name for name in ("rule.csv", "q.csv", "rule.py", "rule.py:usual")]
    table = pd.DataFrame({"state": ["in"], "action": ["wait"]})
    for rule in ["wait", {"in": "wait"}, lambda state: "wait", table, *files]:
        fit = tabq.fit(DOOR, gamma=0.5, start="in", baseline=rule)
        assert (fit.baseline.value, fit.gain.value) == pytest.approx((2, 2))
    assert 1.9 < fit.gain.low < 2 and "better than the baseline" in " ".join(repr(fit).split())
    fit.save(tmp_path / "fit.npz")
    assert tabq.load(tmp_path / "fit.npz").summary() == fit.summary()
    same = tabq.fit(DOOR, gamma=0.5, baseline=tmp_path / "fit.npz")
    assert same.gain == (0, 0, 0) and "same as the baseline" in " ".join(repr(same).split())


def test_a_rule_may_toss_a_coin():
    fit = tabq.fit(DOOR, gamma=0.5, baseline={"in": {"wait": 0.5, "leave": 0.5}})
    assert fit.baseline.value == pytest.approx(2.5 / (1 - 0.25))


def test_the_gains_interval_holds_and_is_narrower_for_the_rows_that_both_use(tmp_path):
    machine = tabq.solve(MACHINE, gamma=0.9, start="good").problem
    chosen = [machine.actions.index(RULE[state]) for state in machine.states]
    own, covered = tabq.evaluate(machine, np.array(chosen), gamma=0.9).value, 0
    for seed in range(10):
        tabq.write_log(machine, tmp_path / "log.csv", steps=5000, seed=seed)
        fit = tabq.fit(tmp_path / "log.csv", gamma=0.9, baseline=RULE)
        covered += fit.gain.low <= tabq.grade(machine, fit, gamma=0.9).value - own <= fit.gain.high
        apart = np.hypot(fit.high - fit.low, fit.baseline.high - fit.baseline.low)
        assert fit.gain.high - fit.gain.low < apart
    assert covered >= 9


def test_an_untried_action_could_be_worth_anything():
    log = pd.concat([DOOR, DOOR[-400:].assign(state="porch", action="ring", reward=-10)])
    fit = tabq.fit(log, gamma=0.5, start="in", baseline="ring")
    assert fit.baseline.low < -9 and fit.baseline.high >= 4 and fit.gain.low < 0.1
    assert "100% of its steps" in fit.warnings[-1]


def test_with_bins_a_rule_gets_raw_readings():
    wear = np.linspace(0, 10, 1000, endpoint=False).repeat(2)
    log = pd.DataFrame({"unit": range(2000), "wear": wear, "kind": "a", "done": 1})
    log = log.assign(action=["fix", "run"] * 1000, cost=np.where(log.unit % 2, 8 * (wear >= 5), 2))

    def worth(threshold):
        return tabq.fit(
            log,
            columns="state=wear+kind",
            bins="wear=5:",
            baseline=lambda s: ["run", "fix"][s.wear >= threshold],
        )

    assert worth(5).gain == (0, 0, 0)
    late = worth(7.5)  # a quarter of the machines are run at 8, and a quarter fixed at 2
    assert late.baseline.value == pytest.approx(-2.5)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("wiat", "one of the actions.*wait"),
        ({"in": "jump"}, "chooses 'jump'"),
        ({"elsewhere": "wait"}, "no action for the log's states"),
        (pd.DataFrame({"state": "in", "action": ["wait", "leave"]}), "both 'wait' and 'leave'"),
    ],
)
def test_a_rule_that_does_not_fit_the_log_is_refused(rule, message):
    with pytest.raises(TabqError, match=message):
        tabq.fit(DOOR, baseline=rule)
