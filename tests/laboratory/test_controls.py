"""Undo, the keys, small screens and touch."""

import pytest
from lab_page import LabPage
from playwright.sync_api import expect

UP, DOWN, LEFT, RIGHT = range(4)


def scene(lab):
    return lab.page.evaluate("import('./js/store.js').then(({ state }) => state.frame.scene)")


def drag(lab, label, start, end):
    box = lab.page.get_by_label(label, exact=True).bounding_box()
    lab.page.mouse.move(box["x"] + start * box["width"], box["y"] + 10)
    lab.page.mouse.down()
    lab.page.mouse.move(box["x"] + end * box["width"], box["y"] + 10, steps=5)
    lab.page.mouse.up()
    lab.settle()


def test_every_kind_of_edit_is_undone_and_redone(visit):
    lab = visit("step=300")
    expect(lab.button("Undo")).to_be_disabled()
    edits = [
        lambda: (lab.click("Settings"), lab.enter("Step reward", -1)),
        lambda: drag(lab, "Gamma", 0.97, 0.5),  # one gesture is one edit
        lambda: drag(lab, "Gamma", 0.5, 0.2),
        lambda: (lab.click("Edit map", "Reward"), lab.triangle(5, UP).click()),
        lambda: (lab.enter("The exit pays", 7), lab.page.mouse.click(*prize)),
        lambda: lab.click("Reset"),
        lambda: lab.enter("Width", 5),
        lambda: (lab.enter("Map as text", "S.G"), lab.click("Use this map")),
        lambda: lab.open_world("cliff"),
        lambda: lab.click("Side by side"),
    ]
    scenes = [scene(lab)]
    for index, edit in enumerate(edits):
        if index == 4:
            box = lab.page.locator("#boards .prize").first.bounding_box()
            prize = box["x"] + 10, box["y"] + 10
        edit()
        lab.settle()
        scenes.append(scene(lab))
    assert len(set(scenes)) == len(scenes)
    for earlier in reversed(scenes[:-1]):
        lab.press("Control+z")
        assert scene(lab) == earlier
    expect(lab.button("Undo")).to_be_disabled()
    lab.click("Redo")
    for later in scenes[2:]:
        lab.press("Control+Shift+Z")
        assert scene(lab) == later


def test_back_returns_from_a_step_reward_and_from_a_branch_of_one_step(visit):
    lab = visit("step=9&end=10")
    lab.press("ArrowUp")
    assert "dropped 1 later step" in lab.text("#note")
    assert lab.page.locator("#marks .by-hand").count() == 1
    lab.click("Settings")
    lab.enter("Step reward", -1)
    lab.page.go_back()
    expect(lab.page.get_by_label("Step reward")).to_have_value("-0.04")
    lab.page.go_back()
    expect(lab.page.locator("#marks .by-hand")).to_have_count(0)
    assert (lab.step, lab.text("#timeline-end")) == (9, "of 10 steps")


def test_a_long_drag_during_play_is_one_change_and_back_skips_nothing_after_it(visit):
    lab = visit("problem=discount&step=10")
    lab.click("Play")  # 40 notches are more than the address is rewritten for at once
    lab.page.evaluate("""async () => {
      const { caughtUp } = await import("./js/engine.js");
      const [gamma, play] = ["gamma", "play"].map((id) => document.getElementById(id));
      for (let notch = 85; notch > 45; notch -= 1) {
        gamma.value = notch / 100;
        gamma.dispatchEvent(new Event("input"));
        await caughtUp();
        if (notch > 80) await new Promise((resolve) => setTimeout(resolve, 50));
        if (notch === 80) play.click();
      }
    }""")
    assert scene(lab).count("%22gamma%22") == 1
    lab.click("Settings")
    for reward in (-1, -2):
        lab.enter("Step reward", reward)
    for reward in ("-1", "0"):
        lab.page.go_back()
        expect(lab.page.get_by_label("Step reward")).to_have_value(reward)


def test_typed_text_outlasts_other_changes_and_is_what_save_writes(visit):
    lab = visit("step=300")
    lab.click("Edit map")
    lab.enter("Map as text", "S..\n..G\n")
    lab.enter("Gamma", 0.5)
    with lab.page.expect_download() as download:
        lab.click("Save")
    assert lab.map == download.value.path().read_text() == "S..\n..G\n"
    lab.click("Use this map")
    assert "began a new table" in lab.text("#note")
    assert lab.map == "gamma: 0.5\n\nS..\n..G\n"
    lab.click("Undo")
    assert lab.step == 300


def test_arrow_keys_drive_after_a_click_and_work_a_slider_after_tab(visit):
    lab = visit("step=100")
    width = lab.page.get_by_label("Timeline").bounding_box()["width"]
    for label in ("Timeline", "Speed", "Gamma"):
        lab.page.get_by_label(label, exact=True).click()
        lab.settle()
        if label == "Timeline":
            assert lab.page.get_by_label("Timeline").bounding_box()["width"] == width
        step, gamma = lab.step, lab.text("#gamma-text")
        lab.press("ArrowLeft")
        assert (lab.step, lab.text("#gamma-text")) == (step + 1, gamma)
    lab.page.get_by_role("combobox", name="World").click()
    lab.press("Escape")
    lab.press("ArrowDown")
    assert (lab.step, lab.text("#update-choice")) == (step + 2, "By hand")

    lab.page.get_by_label("Steps taken").fill("200")
    lab.press("Enter", "ArrowUp")
    assert (lab.step, lab.text("#update-choice")) == (201, "By hand")
    lab.click("Table")
    lab.page.get_by_label("Steps taken").fill("")
    lab.page.keyboard.type("300")  # with no Enter, so the click is what enters it
    lab.page.locator("#table [data-pair]").first.click()
    lab.press("ArrowUp", "Escape")
    assert lab.step == 301

    lab.button("Move right").focus()
    lab.press("Tab", "ArrowLeft")
    assert float(lab.text("#gamma-text")) == pytest.approx(float(gamma) - 0.01)


def test_a_long_jump_can_be_cancelled(visit):
    lab = visit("step=100")
    lab.page.get_by_label("Steps taken").fill("1000000000")
    lab.page.keyboard.press("Enter")
    expect(lab.page.locator("#status")).to_contain_text("of 1,000,000,000")
    lab.click("Cancel")
    expect(lab.page.locator("#status")).to_be_hidden()
    assert (lab.step, lab.text("#timeline-end")) == (100, "of 100 steps")


@pytest.mark.parametrize(
    ("link", "width", "height"),
    [("step=9", 1366, 768), ("problem=cliff&step=9", 1366, 640), ("step=9", 1093, 520)],
)
def test_the_grid_and_its_controls_fit_a_laptop(visit, link, width, height):
    lab = visit(link, width=width, height=height)
    for _ in ("with no panel", "on the tour"):
        for part in ("#boards .board", "#step", "#reset", "#timeline", "#update", "#gamma"):
            expect(lab.page.locator(part).first).to_be_in_viewport(ratio=0.99)
        lab.click("Tour")


def test_on_a_dark_phone_a_finger_drives_reads_and_paints(browser, running_lab):
    lab = LabPage.new(browser, color_scheme="dark", has_touch=True, is_mobile=True)
    lab.visit(running_lab.url, "problem=cliff", width=360, height=740)
    assert lab.style("body", "backgroundColor") == "rgb(14, 20, 26)"
    lab.button("Move up").tap()
    expect(lab.page.locator("[data-term=new]")).to_have_text("-0.1")
    lab.triangle(36, UP).tap()
    expect(lab.page.locator("#readout .pair td")).to_have_text(["↑ up", "-0.1", "-13", "1"])
    expect(lab.page.locator("#readout")).to_be_in_viewport(ratio=1)
    numbers = lab.page.locator("#boards figure:visible .numbers text")
    assert numbers.count() == 0
    lab.button("Zoom").tap()
    expect(numbers).to_have_count(37 * 4)
    lab.button("Zoom").tap()

    for panel in ("Settings", "Edit map"):
        lab.button(panel).tap()
        assert lab.page.evaluate("document.documentElement.scrollWidth") == 360
    box, finger = lab.triangle(0, RIGHT).bounding_box(), lab.page.context.new_cdp_session(lab.page)
    for kind, along in [
        ("touchStart", [0]),
        ("touchMove", [30]),
        ("touchMove", [55]),
        ("touchEnd", []),
    ]:
        points = [{"x": box["x"] + x, "y": box["y"] + 10} for x in along]
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    expect(lab.page.locator("#boards figure:visible .wall")).to_have_count(3)
    lab.page.context.close()
    assert lab.faults == []


def test_the_line_under_the_grid_is_whole_on_every_screen_and_its_button_works(visit):
    lab = visit('problem=discount&gamma=0.5&step=70000&changes=[[50000,{"gamma":0.9,"epsilon":0}]]')
    # The near prize is worth 0.9, and the far one 10 * 0.9**7.
    assert f"an optimality gap of {1 - 0.9 / (10 * 0.9**7):.1%}" in lab.text("#verdict")
    expect(lab.page.locator("#advice")).to_contain_text("Explore with epsilon")
    stuck = scene(lab)
    for width, height in [(1366, 768), (1180, 700), (320, 640), (934, 640), (390, 720)]:
        lab.resize({"width": width, "height": height})
        assert lab.page.locator("#stage").evaluate("it => it.scrollHeight <= it.clientHeight")
        for part in ("#boards .board", "#gamma"):
            expect(lab.page.locator(part).first).to_be_in_viewport(ratio=0.99)
    lab.page.locator("#advice").click()
    expect(lab.page.locator("#verdict")).to_have_text("From the start, its policy is optimal.")
    lab.click("Undo")
    assert scene(lab) == stuck


def test_zoom_shows_decimals_and_follows_the_cursor(visit):
    rows = ["S" + "." * 19, *["." * 20] * 2, "." * 19 + "G"]
    lab = visit(f"problem=step_reward: -0.1%0A{'%0A'.join(rows)}%0A&view=exact")
    lab.click("Zoom", "Edit map")
    # From the start it is 21 steps at -0.1, and then 1.
    value = -0.1 * (1 - 0.99**21) / 0.01 + 0.99**21
    assert lab.text("#boards .numbers [data-pair='3']") == f"{value:.2f}"
    lab.page.get_by_role("application").focus()
    for _ in range(15):
        lab.page.keyboard.press("ArrowRight")
    expect(lab.page.locator("#boards .cursor").first).to_be_in_viewport(ratio=0.99)
