"""The lab's page in a real browser, as a visitor uses it."""

import numpy as np
from playwright.sync_api import expect

PATIENCE = 120_000  # milliseconds: the first use of an algorithm compiles
expect.set_options(timeout=PATIENCE)


class LabPage:
    def __init__(self, page):
        """`page` is a browser's page, or the frame of a notebook's widget."""
        self.page, self.faults = page, []

    @staticmethod
    def visit(browser, url, link, width=1366, height=768, **options):
        options["permissions"] = ["clipboard-read", "clipboard-write"]
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        lab = LabPage(context.new_page())
        lab.page.set_default_timeout(PATIENCE)
        lab.page.on("pageerror", lab.faults.append)
        lab.page.on("request", lambda r: url in r.url or lab.faults.append(r.url))
        lab.page.goto(f"{url}#{link}")
        lab.settle()
        return lab

    def settle(self):
        self.page.wait_for_selector("body[data-ready][data-busy=false]")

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
