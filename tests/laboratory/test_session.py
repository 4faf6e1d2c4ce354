"""What the engine tells the page, held against the library and the reference values."""

import json
import re
from urllib.parse import urlencode

import numpy as np
import pytest
from lab_tab import LESSON, Tab, as_table, run_code

import tabq
from tabq.laboratory import learning_curves, scene, session, timeline
from tabq.laboratory.engine import PAGE, Engine
from tabq.laboratory.launch import Lab
from tabq.laboratory.worlds import NAMED
from tabq.settings.learning import EXPLORERS, RULES


def test_the_first_step_is_the_lessons():
    tab = Tab()
    assert tab.learner["exact"]["value"] == pytest.approx(0.754950, abs=1e-6)
    learned = tab.do("step")["learners"][0]["update"]["learned"]
    names = ("reward", "next_value", "target", "td_error", "old", "new")
    assert [learned[name] for name in names] == pytest.approx([-0.04, 0, -0.04, -0.04, 0, -0.004])


@pytest.mark.parametrize("problem", [name for name in NAMED if name != "corridor"])
def test_every_world_learns_and_solves_as_the_library_does(problem):
    tab = Tab(f"problem={problem}&seed=2")
    tab.do("step", count=3000)
    own = {"alpha": 0.5, "epsilon": 0.9} if problem == "discount" else {}
    run = tabq.train(problem, steps=3000, seed=2, **LESSON | own)
    assert np.array_equal(as_table(tab.learner["q"]), run.q)
    assert tab.learner["exact"]["value"] == pytest.approx(run.grade.optimal_value)
    assert tab.learner["distances"][-1][1] == pytest.approx(run.grade.q_error)


def test_a_move_by_hand_follows_the_worlds_own_order_of_actions():
    tab = Tab("problem=CliffWalking-v1")
    update = tab.do("move", move="up")["learners"][0]["update"]
    assert (update["state"], update["action"], update["next_state"]) == (36, 0, 24)
    update = tab.do("move", move="right")["learners"][0]["update"]
    assert (update["action"], update["next_state"]) == (1, 25)
    assert np.array_equal(run_code(tab.do("export")["code"])["run"].q, as_table(tab.learner["q"]))


def test_an_episode_stops_at_its_end():
    tab = Tab()
    tab.do("episode")
    frame = tab.do("episode")
    assert frame["step"] == tabq.train("gridworld", episodes=2, **LESSON).steps
    assert tab.learner["update"]["terminated"]


def eventful(link):
    """A tab after every kind of change, and each frame on the way."""
    tab, frames = Tab(link), []
    for command, arguments in [
        ("step", {"count": 1500}),
        ("move", {"move": "left"}),
        ("set", {"settings": {"gamma": 0.8, "slip": 0.3}}),
        ("move", {"move": "down"}),
        ("episode", {}),
        ("paint", {"cells": [5, 6], "brush": "reward", "reward": 2}),
        ("set", {"settings": {"seed": 9, "alpha": "linear:10"}}),
        ("step", {"count": 4000}),
        ("set", {"settings": {"algorithm": "sarsa", "epsilon": 0.4}}),
        ("step", {"count": 300}),
    ]:
        frame = tab.do(command, **arguments)
        frames = [*(f for f in frames if f["step"] < frame["step"]), frame]
    return tab, frames


@pytest.mark.parametrize("algorithm", RULES)
def test_a_scene_comes_back_exactly_by_rewinding_by_link_and_in_python(algorithm):
    tab, frames = eventful(f"algorithm={algorithm}")
    assert Tab(tab.link).frame == tab.frame
    assert np.array_equal(run_code(tab.do("export")["code"])["run"].q, as_table(tab.learner["q"]))
    for frame in [*reversed(frames), *frames]:
        assert tab.do("seek", step=frame["step"])["learners"] == frame["learners"]


@pytest.mark.parametrize("algorithm", RULES)
def test_a_history_and_the_card_agree_with_the_table(algorithm):
    tab = Tab(f"algorithm={algorithm}&step=150")
    learned, q = tab.learner["update"]["learned"], as_table(tab.learner["q"])
    assert learned is None or learned["in_table"] == q[learned["state"], learned["action"]]
    for pair in np.argsort(tab.learner["visits"])[-3:].tolist():
        state, action = divmod(pair, 4)
        history = tab.do("history", state=state, action=action)
        latest = history["latest"]
        assert latest["new"] == history["points"][-1][1] == q[state, action]
        earlier = Tab(f"algorithm={algorithm}&step={latest['step'] - 1}")
        assert latest["old"] == as_table(earlier.learner["q"])[state, action]


def test_a_change_after_rewinding_goes_on_from_there():
    tab, _ = eventful("")
    tab.do("seek", step=1000)
    assert tab.set(epsilon=0.5)["end"] == 1000
    tab.do("step", count=5000)
    expected = tabq.Experiment("gridworld", **LESSON)
    expected.run(steps=1000)
    expected.change(epsilon=0.5)
    expected.run(steps=5000)
    assert np.array_equal(as_table(tab.learner["q"]), expected.q)
    assert Tab(tab.link).frame == tab.frame


def test_without_changes_the_code_is_a_plain_call_of_train():
    tab = Tab()
    tab.set(exploration="ucb", step_reward=-1)
    tab.do("step", count=500)
    run = run_code(tab.do("export")["code"])["run"]
    assert isinstance(run, tabq.Run)
    assert np.array_equal(run.q, as_table(tab.learner["q"]))


def test_the_code_includes_a_wall_painted_at_the_last_step():
    tab = Tab("step=100")
    tab.do("paint", cells=[1], brush="wall")
    assert np.array_equal(run_code(tab.do("export")["code"])["run"].q, as_table(tab.learner["q"]))


@pytest.mark.parametrize(
    ("given", "exploration"), [({}, "epsilon-greedy"), ({"temperature": 1}, "softmax")]
)
def test_sarsa_opens_with_the_lessons_way_of_exploring_unless_told(given, exploration):
    opening = scene.opening_scene("cliff", {"algorithm": "sarsa"} | given)
    assert opening.origin["exploration"] == exploration


def test_a_maps_letters_stay_text_in_the_code():
    tab = Tab()
    tab.do("map", text="legend: '=1 \\=2 \"=3\nS.'\n\\.\"")
    tab.do("step", count=50)
    assert np.array_equal(run_code(tab.do("export")["code"])["run"].q, as_table(tab.learner["q"]))


@pytest.mark.parametrize(("gamma", "prize"), [(0.01, "a"), (0.68, "a"), (0.69, "b"), (1, "b")])
def test_the_route_on_discount_flips_with_gamma(gamma, prize):
    # The near prize is worth gamma, and the far one 10 gamma^7: equal at 0.6813.
    frame = Tab("problem=discount").set(gamma=gamma)
    route = frame["learners"][0]["exact"]["route"]
    assert "".join(frame["world"]["rows"])[route[-1]] == prize


def test_on_the_cliff_sarsa_is_held_against_the_best_epsilon_greedy_policy():
    tab = Tab("problem=cliff&alpha=0.5")
    bold, careful = tab.do("rival", settings={"algorithm": "sarsa"})["learners"]
    assert bold["exact"]["value"] == pytest.approx(-13)
    assert careful["exact"]["value"] == pytest.approx(-20.707677)
    assert bold["exact"]["route"] == [36, *range(24, 36), 47]
    rival = as_table(tab.do("step", count=900)["learners"][1]["q"])
    assert np.array_equal(run_code(tab.do("export")["code"])["rival"].q, rival)


def test_the_cliffs_bands_match_the_book():
    tab = Tab('problem=cliff&alpha=0.5&rival={"algorithm":"sarsa"}')
    bands = tab.do("bands")["bands"]
    assert [band["late_mean"] for band in bands] == pytest.approx([-50.3, -26.9], abs=2.5)
    assert [band["seeds"] for band in bands] == [100, 100]
    assert all(low <= high for band in bands for _, _, low, high in band["points"])


def test_the_number_of_seeds_follows_from_the_work(monkeypatch):
    monkeypatch.setattr(learning_curves, "BAND_UPDATES", 1_000_000)
    rival = {"rival": '{"algorithm":"dyna-q","planning_steps":1}'}
    plain, planning = Tab(urlencode({"problem": "S.#G\n"} | rival)).do("bands")["bands"]
    # No episode ends early, so a run is 400,000 steps, and a planning step doubles its updates.
    assert (plain["seeds"], planning["seeds"]) == (3, 2)
    assert len(plain["points"]) == 4  # of 40 episodes, each cut at 10,000 steps
    [slow] = Tab(urlencode({"problem": "time_limit: 50000\nS.#G\n"})).do("bands")["bands"]
    assert slow["why"] == "a run ended under 10 episodes in 400,000 steps"


def test_wrong_arrows_are_those_that_no_optimal_policy_has():
    wrong = as_table(Tab().learner["exact"]["wrong"])  # at first, all four are tied
    assert wrong[0].tolist() == [1, 0, 1, 0]
    assert wrong[14].tolist() == [1, 1, 1, 0]


def test_a_history_gives_the_latest_update():
    tab = Tab("problem=legend: G=5%0ASG%0A&q_init=3")
    for move in ("right", "left", "right"):
        tab.do("move", move=move)
    history = tab.do("history", state=0, action=3)
    latest = [history["latest"][name] for name in ("step", "old", "new", "target")]
    assert latest == pytest.approx([3, 3.2, 3.38, 5])
    tab.do("step", count=5000)
    points = tab.do("history", state=0, action=3)["points"]
    assert (points[0], points[-1]) == ([0, 3], [5003, pytest.approx(5)])


@pytest.mark.parametrize(
    ("trouble", "repair", "notice"),
    [
        (
            ("paint", {"cells": [11, 14], "brush": "wall"}),
            ("paint", {"cells": [11, 14], "brush": "floor"}),
            "no way",
        ),
        (
            ("set", {"settings": {"step_reward": 1}}),
            ("set", {"settings": {"step_reward": -0.04}}),
            "unbounded",
        ),
    ],
)
def test_a_map_with_no_answer_says_so_and_loses_nothing(trouble, repair, notice):
    tab = Tab("gamma=1&step=400")
    before = tab.learner
    tab.do(trouble[0], **trouble[1])
    assert notice in tab.learner["notice"]
    assert tab.learner["exact"] is None
    carried_on = Tab(tab.link)
    carried_on.do("step", count=100)
    code = carried_on.do("export")["code"]
    assert np.array_equal(run_code(code)["run"].q, as_table(carried_on.learner["q"]))
    tab.do(repair[0], **repair[1])
    assert tab.learner == before


def test_painting_and_resizing_give_the_map_that_train_reads():
    tab = Tab()
    for brush, cell in [("wall", 1), ("hole", 2), ("cliff", 3), ("goal", 4), ("start", 9)]:
        tab.do("paint", cells=[cell], brush=brush)
    tab.do("paint", cells=[12, 13], brush="reward", reward=2.5)
    grid = tabq.Grid.parse(tab.do("resize", width=5, height=4)["map"])
    assert grid.rows == (".#HC.", "G....", ".S...", "aa.G.")
    assert grid.rewards["a"] == 2.5
    assert tab.do("resize", width=1, height=2)["world"]["rows"] == [".", "S"]
    with pytest.raises(tabq.TabqError, match="needs a start"):
        tab.do("paint", cells=[1], brush="wall")
    with pytest.raises(tabq.TabqError, match="width must be at most 30"):
        tab.do("resize", width=31)


def test_a_typed_map_of_the_same_size_keeps_the_table_and_gamma():
    tab = Tab("gamma=0.5&step=300")
    before = tab.learner["q"]
    frame = tab.do("map", text="S...\n....\n....\n...H")
    assert (frame["step"], tab.learner["q"], tab.learner["settings"]["gamma"]) == (300, before, 0.5)
    assert tab.do("map", text=frame["map"]) == frame
    assert tab.do("map", text="gamma: 0.7\nS.G")["step"] == 0
    assert tab.learner["settings"]["gamma"] == 0.7


def test_the_code_prints_all_of_a_large_table(capsys):
    tab = Tab("step=10")
    tab.do("resize", width=30, height=30)
    tab.do("step", count=500)
    exec(tab.do("export")["code"], {})
    printed = np.loadtxt(capsys.readouterr().out.splitlines())
    assert np.array_equal(printed[:, 1:], as_table(tab.learner["q"]))


def test_side_by_side_a_long_jump_says_whose_steps_it_counts(monkeypatch):
    monkeypatch.setattr(session, "WORK_SECONDS", 0)
    lab, message = session.Session(), {"do": "show", "scene": 'step=3000&rival={"alpha":1}'}
    progress = []
    while "pending" in (answer := lab.answer(message)):
        progress.append((answer["learner"], answer["pending"]))
    assert progress == sorted(progress)
    assert {learner for learner, _ in progress} == {1, 2}


def test_the_calculator_agrees_with_the_lesson():
    tab = Tab()
    assert tab.do("size", values=256, variables=210 * 160, actions=18)["states"] == pytest.approx(
        80_917, abs=0.5
    )
    assert 10 ** tab.do("size", values=16, variables=1, actions=4)["bytes"] == pytest.approx(512)


def test_long_work_comes_in_slices_and_memory_stays_bounded(monkeypatch):
    tab = Tab()
    monkeypatch.setattr(session, "WORK_SECONDS", 0)
    first = tab.session.answer({"do": "step", "scene": tab.link, "count": 3_000_000})
    assert first["pending"] < 3_000_000
    tab.do("step", count=3_000_000)
    run = tabq.train("gridworld", steps=3_000_000, **LESSON)
    assert np.array_equal(as_table(tab.learner["q"]), run.q)
    kept = tab.session._timelines[0]
    assert len(kept._spaced) <= timeline.MOST_MOMENTS
    assert len(kept.samples) < 200


def test_a_drag_is_one_change_even_while_the_scene_plays():
    tab = Tab("problem=discount")
    for _ in range(10):
        since = tab.do("step", count=100)["step"]
        for gamma in (0.8, 0.6, 0.4, 0.7):
            tab.do("set", settings={"gamma": gamma}, since=since)
            tab.do("step", count=25)
    assert tab.frame["changes"] == list(range(100, 2000, 200))
    assert tab.frame["step"] == 2000
    expected = tabq.Experiment("discount", **LESSON | {"alpha": 0.5, "epsilon": 0.9})
    expected.run(steps=100)
    expected.change(gamma=0.7)
    expected.run(steps=1900)
    assert np.array_equal(as_table(tab.learner["q"]), expected.q)


def test_every_choice_of_every_menu_plays():
    choices = Engine(scene.opening_scene("gridworld", {})).choices()
    picks = [{name: value} for name, values in choices["options"].items() for value in values]
    schedules = re.findall(r'first: "(.*?)"', (PAGE / "js/panels/settings.js").read_text())
    picks += [{name: schedule} for name in ("alpha", "epsilon") for schedule in schedules]
    picks += [{"q_init": start} for start in ("random", "optimistic")]
    assert len(picks) == len(RULES) + len(EXPLORERS) + 2 * 5 + 2
    messages = [("set", {"settings": pick}) for pick in picks]
    messages += [("open", {"problem": world}) for world in choices["worlds"]]
    messages += [("rival", {"settings": {"algorithm": rule}}) for rule in RULES]
    for command, arguments in messages:
        tab = Tab("problem=russell-norvig&step=5")  # where a learner is soon stuck
        start = tab.do(command, **arguments)["step"]
        for count in (1, 100, 1000):
            assert tab.do("step", count=count)["learners"][-1]["verdict"]["text"]
        assert sum(tab.learner["visits"]) == start + 1101


def test_a_reloaded_widget_gets_the_users_scene_and_not_the_tours(monkeypatch):
    lab, sent = Lab(Engine(scene.opening_scene("gridworld", {}))), []
    monkeypatch.setattr(lab.widget, "send", lambda reply: sent.append(json.loads(reply["answer"])))
    for message in [
        {"tab": "a", "do": "paint", "scene": "", "cells": [5], "brush": "wall"},
        {"tab": "a", "do": "show", "scene": "problem=cliff", "touring": True},
        None,
    ]:
        lab.widget._reply(None, {"id": 0, "message": message}, [])
    assert sent[2]["scene"] == sent[0]["scene"] != sent[1]["scene"]


def test_the_number_of_changes_is_bounded(monkeypatch):
    monkeypatch.setattr(scene, "MOST_CHANGES", 3)
    tab = Tab("step=5")
    for gamma in np.linspace(0, 1, 20):  # a drag counts once
        tab.set(gamma=gamma)
    tab.do("move", move="up")
    tab.do("move", move="up")
    with pytest.raises(tabq.TabqError, match="at most 3 changes"):
        tab.do("move", move="up")
    assert tab.do("reset")["learners"][0]["settings"]["gamma"] == 1
