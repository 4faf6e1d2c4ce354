"""What the page says of a learner is true of it."""

import json
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from lab_tab import Tab, as_table

import tabq


def prize(frame, route):
    return "".join(frame["world"]["rows"])[route[-1]] if route else None


def test_on_discount_the_learners_route_follows_gamma_both_ways():
    followed = 0
    for seed in range(20):
        tab, prizes = Tab(f"seed={seed}"), ""
        tab.do("open", problem="discount")
        for gamma in (0.9, 0.68, 0.69, 0.3):
            tab.set(gamma=gamma)
            frame = tab.do("step", count=10_000)  # a second of play
            prizes += str(prize(frame, tab.learner["route"]))
        followed += prizes == "baba"
    assert followed >= 19


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [("paint", {"cells": [0], "brush": "wall"})],
        [("step", {"count": 9}), ("set", {"settings": {"slip": 0.1}})],
        [("step", {"count": 9}), ("resize", {"width": 8}), ("step", {}), ("reset", {})],
    ],
    ids=len,
)
def test_a_worlds_own_lesson_does_not_outlast_it_even_after_edits(edits):
    tab = Tab("seed=3")
    tab.do("open", problem="discount")
    assert "epsilon 0.9 and alpha 0.5" in tab.learner["verdict"]["text"]
    for command, arguments in edits:
        tab.do(command, **arguments)
    assert (tab.learner["settings"]["epsilon"], tab.learner["settings"]["alpha"]) == (0.9, 0.5)
    reloaded = Tab(tab.link)
    assert reloaded.do("open", problem="cliff") == Tab("problem=cliff&seed=3").frame
    tab.set(alpha=0.3)  # what the user chose does go along
    assert tab.do("open", problem="cliff") == Tab("problem=cliff&seed=3&alpha=0.3").frame


def test_a_default_that_follows_the_rewards_follows_them_to_another_world():
    tab = Tab("exploration=ucb")
    assert tab.learner["settings"]["bonus"] == 1
    assert tab.do("open", problem="cliff")["learners"][0]["settings"]["bonus"] == 100


def test_tries_count_from_the_change_that_outdated_the_values():
    tab = Tab("problem=discount&gamma=0.5&step=50000")
    assert [condition["met"] for condition in tab.learner["conditions"]] == [True] * 3
    tab.set(gamma=0.9, epsilon=0.05)
    tab.do("step", count=20_000)
    assert "since the change at step 50,000" in tab.learner["verdict"]["text"]
    assert [condition["met"] for condition in tab.learner["conditions"]] == [False, True, True]
    assert not tab.set(slip=0.1)["learners"][0]["conditions"][1]["met"]


@pytest.mark.parametrize("link", ["", "problem=cliff&algorithm=sarsa", "problem=russell-norvig"])
def test_too_high_and_too_low_are_what_the_error_view_shows(link):
    tab, said = Tab(link), []
    for step in [*range(1, 30), 100, 300, 1000, 3000]:
        text = tab.do("seek", step=step)["learners"][0]["verdict"]["text"]
        if found := re.search(r"going (\w+) from cell (\d+) is (\S+) too (high|low)", text):
            move, cell, amount, way = found.groups()
            errors = as_table(tab.learner["exact"]["errors"])
            error = errors[int(cell), tab.frame["world"]["moves"].index(move)]
            assert float(amount) * (1 if way == "high" else -1) == pytest.approx(error, rel=0.01)
            said.append(way)
    assert said


@pytest.mark.parametrize("map_", ["S#G\n", "S.#G\n", "step_reward: 0\nS.#H\n", "SC.#G\n"])
def test_a_walled_in_start_is_never_called_optimal(map_):
    tab = Tab(urlencode({"problem": map_}))
    for count in (1, 10_000):
        assert "optimal" not in str(tab.do("step", count=count)["learners"][0]["verdict"])
    assert tab.learner["verdict"]["cause"] == "cut off"


def test_a_walled_in_start_takes_no_exit():
    tab = Tab(urlencode({"problem": "step_reward: 0\nS#H\n", "step": 1}))
    assert "can never leave" in tab.learner["update"]["outcome"]


@pytest.mark.parametrize("brush", ["goal", "hole", "wall", "floor"])
@pytest.mark.parametrize(
    ("map_", "outcome"), [("S.G\n", "landed in cell 1"), ("SHG\n", "fell in a hole")]
)
def test_the_card_tells_the_step_on_the_map_as_it_was(map_, outcome, brush):
    tab = Tab(urlencode({"problem": map_}))
    tab.do("move", move="right")
    tab.do("paint", cells=[1], brush=brush)
    assert Tab(tab.link).learner["update"]["outcome"] == outcome


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ({}, {"algorithm": "sarsa"}, ["Q-learning", "SARSA"]),
        ({"algorithm": "sarsa"}, {"algorithm": "sarsa"}, ["first SARSA", "second SARSA"]),
        ({"alpha": 1}, {"alpha": "linear:5"}, ["alpha 1", "decaying alpha"]),
        ({"alpha": "linear:9"}, {"alpha": "linear:5"}, ["alpha linear:9", "alpha linear:5"]),
        ({}, {"lam": 0.5}, ["first Q-learning", "second Q-learning"]),
        ({}, {"exploration": "ucb"}, ["epsilon-greedy", "UCB"]),
    ],
)
def test_two_learners_have_two_names(first, second, names):
    frame = Tab(urlencode(first | {"rival": json.dumps(second)})).frame
    assert [learner["name"] for learner in frame["learners"]] == names


def test_the_verdict_uses_the_yardstick_of_train():
    for steps in (30, 300, 30_000):
        verdict = Tab(f"problem=russell-norvig&step={steps}").learner["verdict"]
        grade = tabq.train("russell-norvig", steps=steps, alpha=0.1, epsilon=0.1, q_init=0).grade
        assert (verdict["cause"] == "optimal") == grade.near_optimal
        if np.isfinite(grade.value) and not grade.near_optimal:
            assert f"worth {grade.value:.4g}, and the best 0.7" in verdict["text"]


@pytest.mark.parametrize(
    ("map_", "words"),
    [
        ("time_limit: 3\nlegend: a=0.5\naS....G\n", "No episode lasts long enough to try"),
        ("time_limit: 4\nslip: 0.5\nlegend: a=0.5\naS..G\n", "optimal with no time limit. Within"),
    ],
)
def test_a_time_limit_that_matters_is_named(map_, words):
    tab = Tab(urlencode({"problem": map_, "alpha": "linear:10", "epsilon": 1, "step": 500_000}))
    assert words in tab.learner["verdict"]["text"]


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_where_every_move_ties_never_arriving_is_still_wrong(algorithm):
    tab = Tab(f"problem=maze&gamma=1&algorithm={algorithm}&step=3")
    assert all(as_table(tab.learner["exact"]["greedy"])[18])
    # Knowing nothing, it goes up. That reaches the goal only from the five cells below it.
    assert (tab.learner["exact"]["cells_right"], tab.learner["exact"]["cells"]) == (5, 46)
    assert "never finish" in tab.learner["verdict"]["text"]
    tab.set(epsilon=0.5)
    tab.do("step", count=200_000)
    assert tab.learner["verdict"]["cause"] == "optimal"


@pytest.mark.parametrize(
    ("map_", "where"),
    [
        ("step_reward: 0\nS#H\n", "any other cell"),
        ("S#G\n", "any other cell"),
        ("step_reward: 0\nS.#H\n", "an exit"),
        ("SH#G\n", "a goal"),
    ],
)
def test_a_start_that_is_cut_off_gets_a_notice(map_, where):
    notice = Tab(urlencode({"problem": map_})).learner["notice"]
    assert notice == f"There is no way from the start to {where}."


def test_the_n_step_card_says_which_move_it_updates():
    tab, cards = Tab("problem=corridor&algorithm=n-step-sarsa&n_steps=3&gamma=0.5"), []
    for _ in range(4):
        learned = tab.do("move", move="right")["learners"][0]["update"]["learned"]
        names = ("state", "moves_ago", "others", "reward", "next_value")
        cards.append(learned and [learned[name] for name in names])
    assert cards == [None, None, [0, 2, 0, -0.04, -0.04 + 0.5 * -0.04], [3, 0, 2, 1, 0]]
    changed = np.flatnonzero(as_table(tab.learner["q"], 2)[:, 1])
    assert changed.tolist() == [0, 1, 2, 3]
