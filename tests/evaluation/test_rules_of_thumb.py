import json
import random
from dataclasses import replace

import numpy as np
import pytest

import tabq
from tabq import TabqError


def step(state, action, rng):
    """Each day's wait adds 1 to the prize, and loses it all one time in four."""
    day, prize = state
    if action == "take":
        return state, prize, True
    return (day + 1, prize + 1), 0, rng.random() < 0.25


def actions(state):
    return ["take", "wait"] if state[0] < 6 else ["take"]


OFFER = tabq.Simulator((0, 1), actions, step, gamma=1)
SAMPLED = replace(OFFER, exact=False)


def until(prize):
    return lambda state: "take" if state.prize >= prize else "wait"


def worth(prize):
    return prize * 0.75 ** (prize - 1)


@pytest.fixture(autouse=True)
def brief_estimates(evaluation_steps):
    evaluation_steps(6000)


def test_a_rule_is_valued_exactly_on_a_model():
    value, _, episode_return = tabq.evaluate(OFFER, until(2))
    assert value == episode_return == pytest.approx(worth(2))
    graded = tabq.grade(OFFER, until(2), baseline="take")
    assert graded.regret == pytest.approx(worth(3) - worth(2))
    assert graded.baseline[:2] == ("always take", 1) and graded.baseline.verdict == "better"
    assert "It does better than the baseline." in " ".join(str(graded).split())


@pytest.mark.parametrize(("prize", "verdict"), [(2, "better"), (3, "same"), (4, "same")])
def test_a_policy_is_held_against_the_rule(prize, verdict):
    best = tabq.solve(OFFER)
    for held in (tabq.evaluate, tabq.grade):
        baseline = held(OFFER, best, baseline=until(prize)).baseline
        assert baseline.verdict == verdict
        assert baseline.gain.value == pytest.approx(worth(3) - worth(prize))


def test_without_a_model_both_are_estimated_on_the_same_seeds():
    found = tabq.evaluate(SAMPLED, until(2), baseline=until(7))
    assert found.values is None and found.low < worth(2) < found.high
    gain = found.baseline.gain
    assert found.baseline.verdict == "better" and gain.low < worth(2) - worth(7) < gain.high
    assert tabq.evaluate(SAMPLED, until(2), baseline=until(2)).baseline.verdict == "same"
    run = tabq.train(SAMPLED, steps=6000)
    assert tabq.grade(SAMPLED, run, baseline="take").baseline.verdict == "better"
    assert tabq.grade(SAMPLED, lambda _: "take", baseline=run).baseline.verdict == "worse"


@pytest.mark.parametrize("problem", [OFFER, SAMPLED], ids=["model", "sampled"])
def test_a_rule_may_give_chances_or_count_the_steps_left(problem):
    def toss(state):
        return {"take": 0.5, "wait": 0.5} if state.day == 0 else "take"

    def patient(state, steps_left):
        return "wait" if steps_left > 1 else "take"

    near = {"abs": 1e-9 if problem.exact else 0.06}
    assert tabq.evaluate(problem, toss).value == pytest.approx((1 + worth(2)) / 2, **near)
    assert tabq.evaluate(problem, patient, horizon=2).value == pytest.approx(worth(2), **near)


def test_a_rule_need_not_cover_states_that_it_never_reaches():
    found = tabq.evaluate(OFFER, {(0, 1): "wait", (1, 2): "take"})
    assert found.value == pytest.approx(worth(2))
    assert np.isfinite(found.values).sum() == 2


@pytest.mark.parametrize("problem", [OFFER, SAMPLED], ids=["model", "sampled"])
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda state: "wait", r"In state \(6, 7\) the rule chooses 'wait', which is not allowed"),
        (lambda state: "sell", "'sell', which is not one of the actions"),
        (lambda state: None, r"no action in state \(0, 1\)"),
        (lambda state: 1 / state.day, r"in state \(0, 1\), failed at .*ZeroDivisionError"),
    ],
)
def test_a_faulty_rule_is_named(problem, rule, message):
    with pytest.raises(TabqError, match=message):
        tabq.evaluate(problem, rule)


def test_a_rule_that_draws_lots_is_not_called_exact():
    lots = random.Random(0)
    with pytest.raises(TabqError, match="two answers"):
        tabq.evaluate(OFFER, lambda state: lots.choice(actions(state)))


def test_the_command_takes_rules_from_a_file(command, tmp_path):
    (tmp_path / "rules.py").write_text("def right(s):\n    return 'right'\n", "utf-8")
    arguments = ("corridor", "rules.py", "--baseline", "left", "--gamma", "0.5", "--json")
    found = json.loads(command("grade", *arguments).stdout)
    assert found["value"] == pytest.approx(-0.04 * 1.75 + 0.125) and found["regret"] == 0
    assert found["baseline_value"] == pytest.approx(-0.08)
    assert found["against_baseline"] == "better"
