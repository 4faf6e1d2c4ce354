"""How quickly the lab answers Step and a drag of gamma, on a 12x12 grid, once warm.

Each time runs from the event in Chromium until the page holds the new numbers and is laid out.
Run: python benchmarks/lab.py [--repeats N]
"""

import argparse
import shutil

import numpy as np
from measuring import header, row
from playwright.sync_api import sync_playwright

import tabq

ROWS = ["S" + "." * 11, *["..#....H....", "." * 12] * 5, "." * 11 + "G"]

TIME_EVENTS = """async ([kind, repeats]) => {
  const slider = document.getElementById("gamma");
  const act = {
    step: () => document.getElementById("step").click(),
    gamma: (index) => {
      slider.value = (100 - (index % 101)) / 100;
      slider.dispatchEvent(new Event("input"));
    },
  }[kind];
  const times = [];
  for (let index = 0; index < repeats; index += 1) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const began = performance.now();
    act(index);
    await new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (document.body.dataset.busy === "false") resolve(observer.disconnect());
      });
      observer.observe(document.body, { attributeFilter: ["data-busy"] });
    });
    document.body.getBoundingClientRect();
    times.push(performance.now() - began);
  }
  slider.dispatchEvent(new Event("change")); // the drag is over
  return times;
}"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=101)
    repeats = parser.parse_args().repeats
    grid = tabq.Grid(tuple(ROWS), slip=0.2)
    with tabq.lab(grid, port=0, browser=False, block=False) as lab, sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(120_000)
        page.goto(lab.url)
        # Side by side needs all that the server compiles at its start, so this waits for that.
        for button in ("Side by side", "+1 million", "Side by side"):
            page.get_by_role("button", name=button).click()
            page.wait_for_selector("body[data-busy=false]")
        page.evaluate(TIME_EVENTS, ["gamma", 1])
        page.evaluate(TIME_EVENTS, ["step", 10])

        times = {kind: page.evaluate(TIME_EVENTS, [kind, repeats]) for kind in ("step", "gamma")}
        steps = int(page.get_by_label("Steps taken").input_value())
        gamma = float(page.text_content("#gamma-text"))
        assert (steps, gamma) == (1_000_010 + repeats, (100 - (repeats - 1) % 101) / 100)

    header("event", "median", "95th centile")
    for kind, milliseconds in times.items():
        figures = np.percentile(milliseconds, [50, 95])
        row(kind, *(f"{figure:.0f} ms" for figure in figures))


if __name__ == "__main__":
    main()
