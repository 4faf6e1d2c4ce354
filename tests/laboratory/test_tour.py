"""Each figure in the tour is worked out again here, from the library, for the scene on show."""

import re

import numpy as np
from playwright.sync_api import expect

import tabq

LESSON = {"alpha": 0.1, "epsilon": 0.1, "q_init": 0}


def run(problem, steps, **settings):
    experiment = tabq.Experiment(problem, **LESSON | settings)
    experiment.run(steps=steps)
    return experiment


def route(experiment):
    """The cells that its greedy policy passes through, in a world with no chance in it."""
    mdp = experiment.problem
    cells, ended = [int(mdp.start.argmax())], False
    while not ended and len(cells) < 100:
        [(_, cell, _, ended)] = mdp.outcomes(cells[-1], experiment.policy[cells[-1]])
        cells.append(cell)
    return cells


def first_stop():
    moves = len(route(run("gridworld", 20_000))) - 1
    return "60", ["pays 1", "costs it 0.04", "4 for each of 15 cells", f"goal in {moves} moves"]


def fourth_stop():
    maze = tabq.Grid.parse("step_reward: 0\nS....\n.##..\n....G\n")
    experiment = tabq.Experiment(maze, **LESSON | {"gamma": 0.9, "alpha": 0.5})
    experiment.run(episodes=1)
    return "Just one", [
        f"made {experiment.steps} moves, and raised {(experiment.q > 0).sum()} Q-value."
    ]


def fifth_stop():
    greedy, curious = (run("discount", 100_000, alpha=0.5, epsilon=e) for e in (0, 0.9))
    far = greedy.training.visits[[13, 19, 27], [1, 3, 0]].sum()
    untried = (greedy.training.visits[greedy.problem.reachable] == 0).sum()
    assert (route(greedy)[-1], route(curious)[-1]) == (14, 20)
    # "It never took another": after its first thousand steps, two moves get all the visits.
    later = greedy.training.visits - run("discount", 1000, alpha=0.5, epsilon=0).training.visits
    assert np.count_nonzero(later) == 2
    reached = [f"reached the far prize in {far} episode", "explorer settled on the 10."]
    left = f"left {untried + 9 * 4} of the {24 * 4} moves untried, {9 * 4} of them out of reach"
    return "The near 1", ["ε = 0, and the other ε = 0.9", *reached, left]


def sixth_stop():
    exact = tabq.solve("russell-norvig")
    runs = [run("russell-norvig", 200_000, epsilon=0.5, alpha=a) for a in (1, "linear:5")]
    cells = exact.problem.reachable
    eager, patient = (np.abs(e.q[cells] - exact.q[cells]).mean() for e in runs)
    return "The decaying alpha", ["20% of moves", f"was {eager:.2g}, and with decay {patient:.2g}"]


def eighth_stop():
    bold, careful = (route(run("cliff", 200_000, algorithm=a)) for a in ("q-learning", "sarsa"))
    beside = [sum(25 <= cell <= 34 or cell == 36 for cell in way) for way in (bold, careful)]
    assert beside[0] > beside[1]
    ways = [f"{len(w) - 1} steps, {n} of" for w, n in zip((bold, careful), beside, strict=True)]
    return "SARSA", ["A fall costs 100", "10% of their moves", *ways]


STOPS = {
    1: first_stop,
    2: lambda: ("0.95", ["here 0.99", "-0.04 + 0.99 × 1 = 0.95"]),
    3: lambda: ("Just a little way, 3.2", ["starts at 3, the goal pays 5", "3 became 3.2"]),
    4: fourth_stop,
    5: fifth_stop,
    6: sixth_stop,
    7: lambda: ("To the near 1", ["At γ = 0.5 the best route takes 2 steps", "worth 0.5."]),
    8: eighth_stop,
    10: lambda: ("One", ["It changed 1 of the 60."]),
}


PHONE, WIDGET = {"width": 390, "height": 720}, {"width": 934, "height": 640}
LAPTOP = {"width": 1366, "height": 768}
# Besides the grid: what a stop talks about before the prediction, and what its answer adds.
TALKED_OF = {
    1: ([], ["#views"]),
    2: ([".formula", ".names text"], []),
    3: ([], ["#update .sum", "#drive"]),
    4: ([], ["#episode"]),
    6: ([], ["#distance", "#distance-text", "#play"]),
    7: (["#gamma"], ["#gamma", "#views", "#play"]),
    8: ([], ["#returns", "#returns-text"]),
    9: ([".calculator"], []),
    10: ([".network"], []),
}
# Each selector that has no visible part, or one that is cut short, out of the window or covered.
NOT_WHOLE = """(selectors) => {
  const isWhole = (part) => {
    const { left, right, top, bottom } = part.getBoundingClientRect();
    const isSeen = (x, y) => {
      const front = document.elementFromPoint(x, y);
      const layers = [".card", "footer", ".card-head"];
      return layers.every((layer) => front?.closest(layer) === part.closest(layer));
    };
    const isCut = part instanceof HTMLElement && part.scrollWidth > part.clientWidth + 1;
    return !isCut && isSeen(left + 2, top + 2) && isSeen(right - 2, bottom - 2);
  };
  return selectors.filter((selector) => {
    const parts = [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    return !parts.length || !parts.every(isWhole);
  });
}"""


def test_each_stop_is_true_of_its_scene_and_has_it_in_view_on_small_screens(visit):
    def assert_in_view(sizes, *selectors):
        captions = ["figcaption"] * (stop in (5, 6, 8))
        scene = ["#table"] if stop == 9 else ["#boards .board", *captions]
        always = ["#tour footer", "#tour .close", "#legend", *scene]
        for size in sizes:
            lab.resize(size)
            assert lab.page.evaluate(NOT_WHOLE, [*always, *selectors]) == [], (stop, size)
            if ".words" in selectors:  # before the prediction, a chart could give it away
                assert lab.page.locator(".chart:visible").count() == 0

    lab = visit()
    lab.click("Tour")
    for stop in range(1, 11):
        before, after = TALKED_OF.get(stop, ([], []))
        sizes = [*[LAPTOP] * (stop in (1, 6, 8)), PHONE, WIDGET]
        assert_in_view(sizes, *before, ".words", *[".question"] * (stop in STOPS))
        if stop == 2:
            assert lab.page.locator("#boards .names text").all_text_contents() == ["13", "14"]
        if stop in STOPS:
            right, facts = STOPS[stop]()
            guess = lab.page.locator(".question button").last
            verdict = "Yes" if guess.text_content() == right else "Not quite"
            guess.dblclick()
            expect(lab.page.locator(".question .right")).to_have_text(right)
            assert lab.text(".outcome").startswith(verdict)
            words = lab.text("#tour")
            assert [fact for fact in facts if fact not in words] == []
            assert not re.search("undefined|NaN|null", words)
            assert_in_view([WIDGET, PHONE], *after, ".question")
        else:
            expect(lab.page.locator(".calculator dd").first).to_have_text("1020")
            lab.click("This grid")
            expect(lab.page.locator(".calculator dd").nth(1)).to_have_text("60")
            assert lab.page.locator("#table [data-pair]").count() == 60
        if stop == 8:
            expect(lab.page.locator("#returns .band")).to_have_count(2)
        lab.click("Finish" if stop == 10 else "Next")
    expect(lab.page.locator("#tour")).to_be_hidden()


def test_the_words_follow_gamma_and_back_and_stay_with_the_scene_when_the_server_stops(visit):
    with tabq.lab(port=0, browser=False, block=False) as server:
        lab = visit("tour=7", lab=server)
        words, world = lab.page.locator("#tour"), lab.page.get_by_role("combobox", name="World")
        expect(words).to_contain_text("At γ = 0.9 the best route takes 8 steps to the 10.")
        lab.enter("Gamma", 0)
        expect(words).to_contain_text("At γ = 0 no prize is near enough")
        lab.click("Next")
        expect(world).to_have_value("cliff")
        lab.page.go_back()
        expect(world).to_have_value("discount")
        expect(words).to_contain_text("7 of 10")
    lab.click("Next")
    expect(lab.page.locator("#offline")).to_be_visible()
    assert "7 of 10" in words.text_content() and world.input_value() == "discount"


def test_the_tour_gives_back_the_visitors_scene_even_after_a_reload(visit):
    lab = visit("problem=S.%23%0A..G%0A&alpha=0.3&step=40&view=visits")
    lab.click("Visits", "Copy link", "Close")
    own = lab.page.evaluate("navigator.clipboard.readText()")
    lab.click("Tour", "Gamma is the horizon")
    lab.page.reload()
    lab.settle()
    assert "7 of 10" in lab.text("#tour")
    lab.click("Close panel")
    assert (lab.page.url, lab.text("#speed-text")) == (own, "50 steps/s")

    lab.click("Tour", "Keep this scene", "Edit map")
    assert "a.S#..b" in lab.map
    lab.click("Undo")
    assert (lab.map, lab.step) == ("S.#\n..G\n", 40)
