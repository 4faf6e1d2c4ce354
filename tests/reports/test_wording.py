"""Reports say what really ran, in the user's own terms."""

import json

import numpy as np
import pytest

import tabq
from tabq import TabqError
from tabq.evaluation.policy_map import state_text
from tabq.reports.runs import settings_note

pytestmark = pytest.mark.usefixtures("brief_evaluation")
DEFAULT = "Q-learning with exploring starts and model-based replay"


def words(result):
    return " ".join(str(result).split())


def facts(report):
    return {fact.label: fact for fact in report.page.facts}


def two_days(**more):
    """It costs 3 and then 4 at best, and a second action costs 2 more each day."""

    def step(day, extra, rng):
        return day + 1, 3 + day + 2 * extra, day == 1

    return tabq.Simulator(0, [0, 1], step, costs=True, gamma=1, **more)


@pytest.mark.parametrize(
    ("settings", "method"),
    [
        ({}, DEFAULT),
        ({"restarts": False}, "Q-learning with model-based replay"),
        ({"alpha": 0.1}, "Textbook Q-learning"),
        ({"epsilon": 0.1}, "Textbook Q-learning"),
    ],
)
def test_the_title_names_the_method(settings, method):
    run = tabq.train("gridworld", steps=100, **settings)
    assert run.report().title == f"{method} on gridworld" and run.summary()["method"] == method


def test_a_comparison_marks_the_rows_that_have_more_than_their_update_rule():
    mixed = tabq.compare("gridworld", algorithm=["q-learning", "sarsa"], steps=50, seeds=2)
    assert {row[1] for row in mixed.report().page.tables[0].rows} == {"q-learning *", "sarsa"}
    assert "* With exploring starts and model-based replay." in words(mixed)
    alike = tabq.compare("gridworld", steps=[50, 60], seeds=2).report()
    assert "exploring starts" in alike.title and "*" not in str(alike.page.tables)


def test_the_option_adds_the_settings_and_the_json_always_has_them(command):
    assert "tolerance" not in command("solve", "corridor").stdout
    assert "tolerance 1e-06" in command("solve", "corridor", "--details").stdout
    assert json.loads(command("solve", "corridor", "--json").stdout)["settings"]["tolerance"]


def test_settings_print_without_rounding_error():
    note = settings_note({"bonus": 0.07 * 20, "temperature": f"steps:{0.1 + 0.2}:9"})
    assert note == "Settings: bonus 1.4, temperature steps:0.3:9."


@pytest.mark.parametrize("text", ["part 1.000000000000123", "it's \\'2.5000000000000001\""])
def test_floats_are_rounded_but_never_a_users_text(text):
    note = settings_note({"start": text, "env_arg": {"part": text, "p": 0.1 + 0.2}})
    assert note == f"Settings: start {text}, env_arg {{'part': {text!r}, 'p': 0.3}}."
    labels = [text, (text, 0.1 + 0.2), 0.1 + 0.2]
    assert [state_text(labels, row) for row in range(3)] == [text, str((text, 0.3)), "0.3"]


@pytest.mark.parametrize("algorithm", [None, "q-learning"])
def test_a_state_that_grows_is_shown_rounded(algorithm, monkeypatch):
    monkeypatch.setattr("tabq.training.choosing.find_spec", lambda name: None)  # so it stops there
    wear = tabq.Simulator(0.0, [0], lambda miles, _, rng: (miles + 0.1, 0), max_states=3000)
    with pytest.raises(TabqError, match=r"still growing at 300\. "):
        tabq.train(wear, algorithm=algorithm)


def test_costs_are_shown_as_costs():
    run = tabq.train(two_days(), steps=400, alpha=0.5)
    full = facts(run.report().in_full())
    assert [full[name].value for name in ("Policy cost", "Random play")] == ["7", "9"]
    (learning,) = (axes for axes in run.plot().axes if "while learning" in axes.get_title("left"))
    assert learning.get_title("left").startswith("Cost") and min(learning.lines[0].get_ydata()) >= 7
    compared = tabq.compare(two_days(), alpha=[0.5, 1], steps=400, seeds=2)
    table = compared.report().page.tables[0]
    assert 7 <= float(table.rows[0][table.header.index("cost while learning")].split()[0]) <= 11
    assert all(min(line.get_ydata()) >= 7 for line in compared.plot().axes[0].lines)


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("most", [1, 2])
def test_only_an_action_that_is_always_allowed_reads_as_a_constant_policy(exact, most):
    def step(day, order, rng):
        return day + 1, order, day == 1

    shop = tabq.Simulator(0, lambda day: range(1 + (most if day else 2)), step, exact=exact)
    found = facts(tabq.grade(shop, 0).report())
    remark = found["Best single action" if most == 2 else "Best preferred action"].remark
    assert remark.startswith("always choosing order 2") == (most == 2)


def test_the_most_visited_states_are_the_policys_own(tmp_path):
    def step(state, action, rng):
        return (state + 1) % 5 if action else 0, float(not action)

    run = tabq.train(tabq.Simulator(0, [0, 1], step, exact=False, gamma=0.5), steps=3000)
    run.save(tmp_path / "run.npz")
    assert np.count_nonzero(run.visits.sum(axis=1)) == 5
    for each in (run, tabq.load(tmp_path / "run.npz")):
        assert each.table.step_shares()[0][each.state_index(0)] == 1


def test_a_starred_name_is_numbered():
    def step(state, order, rng):
        on_hand, *due = state
        return (*due, order), on_hand

    best = tabq.solve(tabq.Simulator((0, 0, 0), [0, 1], step))
    assert best.problem.part_names == ("on_hand", "due[0]", "due[1]")


@pytest.mark.parametrize("exact", [True, False])
def test_a_faulty_baseline_fails_before_the_learning(exact):
    with pytest.raises(TabqError, match="not one of the actions") as caught:
        tabq.train(two_days(exact=exact), baseline=lambda day: 7 * day, steps=50)
    assert not hasattr(caught.value, "run")


def test_a_sweeps_legend_explains_its_dashed_line():
    (legend,) = tabq.sweep("corridor", gamma=[0.5, 0.9]).plot().legends
    lines = zip(legend.get_lines(), legend.get_texts(), strict=True)
    assert [text.get_text() for line, text in lines if line.get_linestyle() == "--"] == [
        "the policy for gamma 0.5"
    ]


def test_a_comparison_names_a_switch_that_is_off_where_it_applies():
    swept = {"algorithm": ["q-learning", "tiles"], "replay_counts": [True, False]}
    compared = tabq.compare("gridworld", **swept, steps=100, seeds=2, workers=1)
    assert {each.label: each.settings.get("replay_counts") for each in compared.ranking} == {
        "q-learning, replay_counts True": True,
        "q-learning, replay_counts False": False,
        "tiles": None,
    }
    assert compared.settings["replay_counts"] == [True, False]


def test_a_row_is_found_by_the_label_that_is_shown():
    compared = tabq.compare("corridor", alpha=[0.1 + 0.2, 0.5], steps=50, seeds=2)
    assert "alpha 0.3 " in words(compared)
    assert compared["alpha 0.3"].settings["alpha"] == 0.1 + 0.2
