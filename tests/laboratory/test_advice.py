"""Advice works when it is followed."""

from urllib.parse import urlencode

import pytest
from lab_tab import Tab, as_table

import tabq
from tabq.compiling import interpreted
from tabq.exact.grading import Grader
from tabq.laboratory import advice
from tabq.laboratory.worlds import NAMED
from tabq.learning.tabular import compiled_loop
from tabq.settings.learning import RULES
from tabq.training import experiment


def followed(tab, learner=0):
    """The advice, and a new tab that has replayed all that its button leads to."""
    found = tab.do("advice", learner=learner)
    return found, found["link"] and Tab(found["link"])


def regret(tab, problem):
    """Of the table on show, worked out apart from the lab."""
    exact, settings = tab.learner["exact"], tab.learner["settings"]
    grader = Grader(tabq.Experiment(problem).problem, settings["gamma"], exact["epsilon"])
    moves = len(tab.frame["world"]["moves"])
    q, tried = as_table(tab.learner["q"], moves), as_table(tab.learner["visits"], moves) > 0
    q[~tried & tried.any(axis=1, keepdims=True)] = -float("inf")
    return exact["value"] - grader.exploring_value(q.argmax(axis=1))


def compiled_sparingly(learner, kernel):
    """Each rule, schedule and number of moves compiles anew, which only long runs repay."""
    is_long = kernel is compiled_loop._play_past and len(learner.actions) == 4
    return kernel if is_long else interpreted(kernel)


@pytest.mark.parametrize("algorithm", RULES)
def test_advice_keeps_its_promise_on_every_world_early_and_late(algorithm, monkeypatch):
    for module in (compiled_loop, experiment):
        monkeypatch.setattr(module, "kernel_for", compiled_sparingly)
    kept = 0
    for problem in NAMED:
        # Shorter trials find fewer cures, but must promise no more than is so.
        late = 200 if problem == "corridor" else 50_000
        monkeypatch.setattr(advice, "LATE", late)
        monkeypatch.setattr(advice, "CHECKS", [late // 50, late, 3 * late // 2, 2 * late])
        for step in (3, 4 * late):
            tab = Tab(f"problem={problem}&algorithm={algorithm}&step={step}")
            found, after = followed(tab)
            if not after:
                is_optimal = tab.learner["verdict"]["cause"] == "optimal"
                assert found["reason"] == ("" if is_optimal else advice.NO_REMEDY)
            elif found["promise"].startswith("optimal"):
                assert after.learner["verdict"]["cause"] == "optimal"
            else:
                assert regret(after, problem) < regret(tab, problem) / 2
            kept += bool(after)
    assert kept >= len(NAMED) - 2


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("step=1", "Keep learning"),
        ("problem=discount&epsilon=0.1&alpha=0.1&step=50000", "Explore with epsilon"),
        ("problem=russell-norvig&alpha=1&epsilon=0.5&step=50000", "Let alpha decay"),
        ("problem=cliff&alpha=0.00001&step=50000", "Raise alpha"),
        ("problem=cliff&algorithm=sarsa&step=1000000", "alpha decay"),
        ("problem=cliff&algorithm=n-step-sarsa&step=1000000", "alpha decay"),
        ("problem=cliff&exploration=optimism&step=100000", "Keep learning"),
        (urlencode({"problem": "time_limit: 3\nlegend: a=0.5\naS....G\n", "step": 9000}), "Lift"),
    ],
)
def test_a_stuck_learner_is_cured_and_stays_cured(link, words):
    tab = Tab(link)
    assert tab.learner["verdict"]["cause"] != "optimal"
    found, after = followed(tab)
    assert words in found["words"]
    has_new_aim = after.learner["exact"]["epsilon"] != tab.learner["exact"]["epsilon"]
    assert ("for that epsilon" in found["promise"]) == has_new_aim
    for _ in range(2):
        assert after.learner["verdict"]["cause"] == "optimal"
        assert after.do("advice") == {"reason": "", "link": None}
        after.do("step", count=1_000_000)


def test_side_by_side_it_changes_nothing_that_the_second_learner_has_fixed():
    tab = Tab('problem=russell-norvig&epsilon=0.5&rival={"alpha":1}&step=50000')
    assert tab.do("advice", learner=1) == {"reason": advice.NO_REMEDY, "link": None}
    assert (
        "alpha"
        in Tab("problem=russell-norvig&epsilon=0.5&alpha=1&step=50000").do("advice")["words"]
    )
    tab = Tab('problem=cliff&rival={"algorithm":"sarsa"}&step=1000000')
    _, after = followed(tab, learner=1)
    assert after.frame["learners"][1]["verdict"]["cause"] == "optimal"


def test_after_rewinding_it_drops_the_later_changes_and_leaves_the_scene_alone():
    tab = Tab('step=10&end=50&changes=[[20,{"alpha":0.00001}]]')
    before = tab.frame
    found, after = followed(tab)
    assert (found["words"], after.frame["changes"]) == ("Keep learning", [])
    assert tab.do("show") == before
    assert tab.do("seek", step=50) == Tab(tab.link).frame
