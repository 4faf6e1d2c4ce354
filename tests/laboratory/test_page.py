"""The page in Chromium, with its numbers held against the library's."""

import re

import numpy as np
from lab_tab import LESSON, run_code
from playwright.sync_api import expect

import tabq

UP, DOWN, LEFT, RIGHT = range(4)
SHOWN = {"rtol": 6e-4, "atol": 1e-5}  # the page rounds to four figures


def learned(steps, **settings):
    return tabq.train("gridworld", steps=steps, **LESSON | settings).q[:15]


def test_the_first_step_reads_minus_0_004(visit):
    lab = visit()
    lab.click("Step")
    names = ("reward", "next_value", "target", "td_error", "old", "new")
    assert [lab.term(name) for name in names] == ["-0.04", "0", "-0.04", "-0.04", "0", "-0.004"]
    assert "Exploited" in lab.text("#update-choice")
    assert "New Q -0.004" in lab.text("#announcement[aria-live]")
    assert "-0.004" in lab.page.locator("#boards .numbers text").all_text_contents()
    assert lab.style("#boards .agent", "transitionDuration") == "0s"

    assert lab.style("#boards .mark.pair", "fillOpacity") == "0"
    lab.page.locator("[data-term=new]").hover()
    assert lab.style("#boards .mark.pair", "fillOpacity") == "0.4"
    assert lab.style("#boards .mark.next", "fillOpacity") == "0"


def test_playing_rewinding_and_reloading_show_the_librarys_table(visit):
    lab = visit()
    lab.click("Play")
    expect(lab.page.get_by_label("Steps taken")).to_have_value(re.compile(r"\d\d"))
    lab.click("Pause")
    assert np.allclose(lab.table(), learned(lab.step), **SHOWN)
    lab.click("Reset", "Episode", "+1 million")
    assert lab.step == tabq.train("gridworld", episodes=1, **LESSON).steps + 1_000_000
    assert np.allclose(lab.table(), learned(lab.step), **SHOWN)
    lab.enter("Timeline", 321)
    lab.click("Visits")
    lab.page.reload()
    lab.settle()
    expect(lab.page.get_by_role("button", name="Visits")).to_have_attribute("aria-pressed", "true")
    assert np.allclose(lab.table(), learned(321), **SHOWN)

    lab.click("Reset")
    lab.page.go_back()
    expect(lab.page.get_by_label("Steps taken")).to_have_value("321")


def test_the_views_show_the_exact_answer_the_error_and_the_visits(visit):
    lab = visit("step=150")
    run, exact = tabq.train("gridworld", steps=150, **LESSON), tabq.solve("gridworld").q
    for view, values in [("Learned", run.q), ("Exact", exact), ("Error", run.q - exact)]:
        lab.click(view)
        texts = lab.page.locator("#boards figure:visible .numbers text").all_text_contents()
        shown = [float(text.replace("≈", "")) for text in texts]
        assert np.allclose(shown, values[:15].ravel(), atol=6e-4)
    greedy = run.q == run.q.max(axis=1, keepdims=True)
    wrong = (greedy & (exact < exact.max(axis=1, keepdims=True) - 1e-9))[:15].any(axis=1).sum()
    assert lab.page.locator("#boards .mistakes").first.get_attribute("d").count("M") == wrong > 0
    lab.click("Visits")
    texts = lab.page.locator("#boards figure:visible .numbers text").all_text_contents()
    assert [int(text or 0) for text in texts] == run.visits[:15].ravel().tolist()


def test_untried_differs_from_zero_and_the_cliff_does_not_wash_out_the_scale(visit):
    lab = visit("problem=maze")
    lab.press("ArrowUp")
    assert lab.term("new") == "0"
    assert lab.triangle(18, UP).get_attribute("fill").startswith("rgb")
    assert lab.triangle(18, DOWN).get_attribute("fill").startswith("url")

    lab = visit("problem=cliff&view=exact")
    fills = [lab.triangle(state, RIGHT).get_attribute("fill") for state in range(24, 35)]
    lightness = [sum(map(int, re.findall(r"\d+", fill))) for fill in fills]
    assert all(np.diff(lightness) < -10)


def test_hand_moves_and_changes_are_copied_as_python_and_as_a_link(visit):
    lab = visit("step=200")
    lab.press("ArrowLeft", "ArrowDown")
    lab.enter("Gamma", 0.6)
    lab.click("Settings")
    lab.enter("Alpha", 0.5)
    lab.enter("Slip", 0.2)
    lab.enter("Seed", 7)
    lab.page.get_by_label("Epsilon decay").select_option("decay")
    lab.settle()
    lab.click("Episode", "Episode")
    assert (lab.term("gamma"), lab.term("alpha")) == ("0.6", "0.5")
    table, copied = lab.table(), []
    for button in ("Copy as Python", "Copy link"):
        lab.click(button, "Close")
        copied.append(lab.page.evaluate("navigator.clipboard.readText()"))
    assert "epsilon='decay:" in copied[0]
    assert np.allclose(run_code(copied[0])["run"].q[:15], table, **SHOWN)
    assert np.array_equal(visit(copied[1].partition("#")[2]).table(), table)


def test_the_folded_settings_choose_other_algorithms_and_ways_to_explore(visit):
    lab = visit()
    lab.click("Settings")
    expect(lab.page.get_by_label("Algorithm", exact=True)).to_be_hidden()
    lab.page.get_by_text("Other algorithms").click()
    for label, choice in [("Algorithm", "sarsa"), ("Exploration", "softmax")]:
        lab.page.get_by_label(label, exact=True).select_option(choice)
        lab.settle()
    expect(lab.page.get_by_label("Epsilon", exact=True)).to_be_hidden()
    expect(lab.page.get_by_label("Temperature")).not_to_have_value("")
    lab.enter("Temperature", 0.2)
    lab.enter("Steps taken", 400)
    expected = learned(400, algorithm="sarsa", epsilon=None, temperature=0.2)
    assert np.allclose(lab.table(), expected, **SHOWN)


def test_the_exact_route_follows_a_drag_of_gamma(visit):
    lab = visit("problem=discount")
    route = lab.page.locator("#exact-board svg")
    expect(route).to_have_accessible_name(re.compile("8 steps to cell 20"))
    box = lab.page.get_by_label("Gamma", exact=True).bounding_box()
    lab.page.mouse.move(box["x"] + 0.88 * box["width"], box["y"] + 10)
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 10, steps=10)
    expect(route).to_have_accessible_name(re.compile("2 steps to cell 14"))
    for edge, gamma in [(-20, "0"), (box["width"] + 10, "1")]:
        lab.page.mouse.move(box["x"] + edge, box["y"] + 10)
        lab.settle()
        assert lab.text("#gamma-text") == gamma
    assert lab.text("#exact-value") == "start is worth 10"


def test_a_triangle_shows_its_numbers_which_keep_up_with_the_scene_and_its_history(visit):
    lab = visit("step=900")
    lab.triangle(0, RIGHT).hover()
    value = lab.page.locator("#readout .pair td").nth(1)
    expect(value).to_have_text(f"{learned(900)[0, RIGHT]:.4g}")
    lab.enter("Steps taken", 500)
    expect(value).to_have_text(f"{learned(500)[0, RIGHT]:.4g}")
    lab.triangle(0, RIGHT).click()
    expect(lab.page.locator("#history .key")).to_contain_text(f"Q {learned(500)[0, RIGHT]:.4g}")
    assert "exact 0.755" in lab.text("#history .key")
    lab.page.get_by_label("Move", exact=True).select_option("down")
    expect(lab.page.locator("#history .key")).to_contain_text(f"Q {learned(500)[0, DOWN]:.4g}")


def test_maps_are_painted_outlast_another_world_and_go_in_and_out_as_text(visit, tmp_path):
    lab = visit("step=300")
    lab.click("Edit map")
    lab.triangle(8, UP).hover()
    lab.page.mouse.down()
    box = lab.triangle(11, UP).bounding_box()
    lab.page.mouse.move(box["x"] + 40, box["y"] + 20, steps=2)
    lab.page.mouse.up()
    expect(lab.page.locator("#notice")).to_contain_text("no way from the start")
    lab.click("Floor")
    lab.page.get_by_role("application").focus()
    lab.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter")
    expect(lab.page.locator("#notice")).to_be_hidden()
    assert lab.step == 300
    with lab.page.expect_download() as download:
        lab.click("Save")
    assert download.value.path().read_text() == "S...\n....\n#.##\n...G\n"
    lab.open_world("cliff")
    lab.click("Move right")
    assert "fell off the cliff" in lab.text(".story")
    lab.page.go_back()
    expect(lab.page.get_by_label("Map as text")).to_have_value("S...\n....\n#.##\n...G\n")

    lab.enter("Map as text", "S<b>\n")
    lab.click("Use this map")
    assert "column 2: '<' is not a cell" in lab.text("#error")
    assert lab.step == 300
    (tmp_path / "map.txt").write_bytes(b"\xef\xbb\xbfgamma: 0.5\r\nS.G\r\n")
    lab.page.get_by_label("Map file").set_input_files(tmp_path / "map.txt")
    expect(lab.page.locator("#exact-value")).to_have_text("start is worth 0.46")
    lab.enter("Width", 30)
    assert lab.page.locator("#boards figure:visible .triangles [data-pair]").count() == 29 * 4


def test_it_works_by_keyboard_and_every_control_has_a_name(visit):
    lab = visit()
    for _ in range(20):
        if lab.page.evaluate("document.activeElement.textContent") != "Step":
            lab.page.keyboard.press("Tab")
    lab.press("Enter", "ArrowRight")
    assert (lab.step, lab.text("#update-choice")) == (2, "By hand")
    for panel in ("Settings", "Edit map", "Tour"):
        lab.click(panel)
        tree = lab.page.locator("body").aria_snapshot()
        controls = re.findall(r"- (?:button|slider|combobox|spinbutton|textbox)\b(.?.?)", tree)
        assert len(controls) > 25
        assert set(controls) == {' "'}
        lab.press("Escape")
        assert lab.page.evaluate("document.activeElement.textContent") == panel


def test_a_malformed_link_says_why_and_leaves_a_working_lab(visit):
    lab = visit("gamma=<img src=x>")
    assert "gamma must be a number, not '<img src=x>'" in lab.text("#error")
    lab.click("Step")
    assert lab.term("new") == "-0.004"


def test_the_page_says_when_the_server_stops_and_carries_on_when_it_is_back(visit):
    with tabq.lab(port=0, browser=False, block=False) as first:
        lab = visit("step=99", lab=first)
    expect(lab.page.locator("#offline")).to_contain_text(f"tabq lab --port {first.port}")
    expect(lab.page.locator("#offline")).to_be_visible()
    lab.triangle(0, RIGHT).click()
    expect(lab.page.locator("#history .chart")).to_have_text("Waiting for the engine")
    with tabq.lab("cliff", port=first.port, browser=False, block=False):
        expect(lab.page.locator("#offline")).to_be_hidden()
        expect(lab.page.locator("#history .key")).to_contain_text(f"Q {learned(99)[0, RIGHT]:.4g}")
        lab.click("Step")
        assert np.allclose(lab.table(), learned(100), **SHOWN)


def test_while_it_plays_on_discount_the_learner_follows_gamma(visit):
    lab = visit()
    lab.open_world("discount")
    lab.click("Play")
    route = lab.page.locator("#boards .stones").first
    for gamma, cells in [(0.9, 9), (0.6, 3), (0.7, 9)]:
        lab.page.get_by_label("Gamma", exact=True).fill(str(gamma))
        expect(lab.page.locator("#gamma-text")).to_have_text(str(gamma))
        expect(lab.page.locator("#verdict")).to_have_text("From the start, its policy is optimal.")
        assert route.get_attribute("d").count("M") == cells - 1  # the exit has no disc
    lab.click("Pause")
    lab.open_world("gridworld")
    assert lab.text("#speed-text") == "50 steps/s"


def test_the_cards_sums_add_up_as_written_or_say_that_they_do_not(visit):
    lab, signs = visit(), []
    for step in (2, 77, 300, 701, 902, 1503, 2004, 3005, 5006, 20_007):
        lab.enter("Steps taken", step)
        parts = lab.page.locator(".sum :is(b, .sign)").all_text_contents()
        for left, sign, *right in (parts[:7], parts[7:12], parts[12:]):
            worked = eval(" ".join(right).replace("×", "*").replace("−", "-"))
            places = max(len(number.partition(".")[2]) for number in (left, *right))
            assert abs(float(left) - worked) <= (0.5001 if sign == "=" else 1.5) * 10**-places
            signs.append(sign)
    assert len(signs) == 30 and signs.count("=") >= 27
    assert lab.term("td_error") == "0"
