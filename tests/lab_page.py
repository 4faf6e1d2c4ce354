"""The lab's page in a real browser, as a visitor uses it."""

import numpy as np

PATIENCE = 120_000  # milliseconds: the first use of an algorithm compiles


class LabPage:
    def __init__(self, browser, url, link, width=1366, height=768, **options):
        viewport = {"width": width, "height": height}
        permissions = ["clipboard-read", "clipboard-write"]
        context = browser.new_context(viewport=viewport, permissions=permissions, **options)
        self.page, self.faults = context.new_page(), []
        self.page.set_default_timeout(PATIENCE)
        self.page.on("pageerror", self.faults.append)
        self.page.on("request", lambda r: url in r.url or self.faults.append(r.url))
        self.page.goto(f"{url}#{link}")
        self.settle()

    def settle(self):
        self.page.wait_for_selector("body[data-ready][data-busy=false]")

    def click(self, *names):
        for name in names:
            self.page.get_by_role("button", name=name, exact=True).click()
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
