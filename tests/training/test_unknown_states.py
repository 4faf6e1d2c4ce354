import csv

import numpy as np
import pytest

import tabq
from tabq import Simulator, TabqError

pytestmark = pytest.mark.usefixtures("brief_evaluation")
RARE = 1e-6


def lottery(exact):
    """State 1 is too rare to be met in training, and it pays a million times as much."""

    def step(state, action, rng):
        return state, action * (1e6 if state else -1), True

    return Simulator({0: 1 - RARE, 1: RARE}, [1, 2, 3], step, exact=exact, state_names="luck")


@pytest.mark.parametrize("exact", [True, False])
def test_an_untried_action_never_beats_a_tried_one(exact):
    run = tabq.train(lottery(exact), steps=1, q_init=5)
    tried = run.actions[run.visits[0].argmax()]
    assert run.act(0) == run.advice(0).action == tried
    assert run.act(0, mask=[1, 1, 1]) == tried


@pytest.mark.parametrize(("fallback", "action"), [(None, 1), ("3", 3), (lambda luck: luck + 1, 2)])
def test_the_exact_value_is_that_of_act_with_its_fallback(fallback, action, tmp_path):
    run = tabq.train(lottery(True), steps=300, fallback=fallback, out=tmp_path / "run.npz")
    for each in (run, tabq.load(tmp_path / "run.npz")):
        assert (each.act(0), each.act(1)) == (1, action)
        assert each.grade.value == pytest.approx(action - (1 - RARE))
        each.fallback = lambda luck: 3
        assert each.grade.value == pytest.approx(3 - (1 - RARE))


def test_an_unvisited_state_is_shown_as_unknown(tmp_path):
    run = tabq.train(lottery(True), steps=300, out=tmp_path / "q.csv")
    assert (run.advice(1).action, run.advice(1).known, run.advice(0).known) == (None, False, True)
    assert "luck 1: unknown" in map(str, run.rules())
    assert "unknown" in str(run) and "first allowed action" in str(run.summary()["notes"])
    assert run.plot().axes[0].get_legend().get_texts()[0].get_text() == "unknown"
    with (tmp_path / "q.csv").open() as file:
        assert [row["state"] for row in csv.DictReader(file) if row["best"] == "1"] == ["0"]


def test_a_live_estimate_follows_the_fallback(tmp_path):
    def step(state, action, rng):
        return state, action, True

    wide = Simulator(lambda rng: rng.integers(10**12), lambda state: [1, 2], step)
    run = tabq.train(wide, steps=20, fallback=lambda state: 2, out=tmp_path / "run.npz")
    assert (run.act(-5), run.advice(-5).known, run.grade.value) == (2, False, 2)
    loaded = tabq.load(tmp_path / "run.npz")
    with pytest.raises(TabqError, match="Give it again"):
        loaded.act(-5)
    run.fallback = None
    assert (run.act(-5), run.grade.value) == (1, 1)
    loaded.fallback = 1
    assert np.isnan(loaded.grade.value)  # nothing is at hand to estimate it with


@pytest.mark.parametrize(
    ("fallback", "message"),
    [
        (9, "not one of the actions, 1, 2, 3"),
        (lambda s: 9, "In state 1 the rule chooses 9"),
        (lambda s: s[0], "line"),
    ],
)
def test_a_bad_fallback_is_named(fallback, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(lottery(True), steps=300, fallback=fallback)


def test_a_report_lists_the_known_rules_and_sums_up_the_rest():
    def step(luck, action, rng):
        return luck, action, True

    starts = dict.fromkeys(range(30), (1 - RARE) / 30) | {30: RARE}
    run = tabq.train(Simulator(starts, [1, 2], step, state_names="luck"), steps=3000, alpha=1)
    (listing,) = run.report().page.tables
    assert [row[0] for row in listing.rows] == ["luck 0 to 29: action 2"]
    assert "In any other state, the best action is unknown" in str(run)
