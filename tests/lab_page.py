"""The lab's page in a real browser, as a visitor uses it."""

import numpy as np
from playwright.sync_api import expect

PATIENCE = 120_000  # milliseconds: the first use of an algorithm compiles
expect.set_options(timeout=PATIENCE)
# Playwright's own waits look again only after longer and longer pauses.
SETTLED = """(patience) => new Promise((resolve, reject) => {
  const look = () => {
    if (document.querySelector("body[data-ready][data-busy=false]")) resolve(watch.disconnect());
  };
  const watch = new MutationObserver(look);
  watch.observe(document, { subtree: true, attributeFilter: ["data-ready", "data-busy"] });
  setTimeout(reject, patience, new Error("The page is still busy."));
  look();
})"""


class LabPage:
    def __init__(self, page):
        """`page` is a browser's page, or the frame of a notebook's widget."""
        self.page, self.faults, self._visited = page, [], ()

    @staticmethod
    def new(browser, **options):
        options["permissions"] = ["clipboard-read", "clipboard-write"]
        options["reduced_motion"] = "reduce"  # every frame of a transition is painted in software
        lab = LabPage(browser.new_context(**options).new_page())
        lab.page.set_default_timeout(PATIENCE)
        lab.page.on("pageerror", lab.faults.append)
        lab.page.on(
            "request", lambda r: any(u in r.url for u in lab._visited) or lab.faults.append(r)
        )
        return lab

    def visit(self, url, link, width=1366, height=768):
        """Load the lab afresh. A new query makes it a new document, and not a move within one."""
        self._visited += (url,)
        self.page.set_viewport_size({"width": width, "height": height})
        self.page.goto(f"{url}?{len(self._visited)}#{link}")
        self.settle()
        return self

    def settle(self):
        self.page.evaluate(SETTLED, PATIENCE)

    def resize(self, size):
        self.page.set_viewport_size(size)
        self.page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def click(self, *names):
        for name in names:
            self.button(name).click()
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def enter(self, label, value):
        field = self.page.get_by_label(label, exact=True)
        field.fill(str(value))
        field.blur()
        self.settle()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def open_world(self, name):
        self.page.get_by_role("combobox", name="World").select_option(name)
        self.settle()

    @property
    def map(self):
        return self.page.get_by_label("Map as text").input_value()

    def text(self, selector):
        return self.page.locator(selector).first.text_content()

    def term(self, name):
        return self.text(f"[data-term={name}]")

    @property
    def step(self):
        return int(self.page.get_by_label("Steps taken").input_value())

    def table(self):
        """The Table view's numbers, for the cells that have any."""
        self.click("Table")
        texts = self.page.locator("#table [data-pair]").all_text_contents()
        self.click("Learned")
        return np.array(texts, dtype=float).reshape(-1, 4)

    def triangle(self, state, action):
        return self.page.locator(f"#boards .triangles [data-pair='{4 * state + action}']").first

    def style(self, selector, name):
        script = "(element, name) => getComputedStyle(element)[name]"
        return self.page.locator(selector).first.evaluate(script, name)
