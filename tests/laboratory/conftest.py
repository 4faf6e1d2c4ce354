import os
import shutil

import pytest

import tabq

QUIET = ["--disable-background-networking", "--disable-component-update", "--no-proxy-server"]
NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # emulating one is most of the work


@pytest.fixture(scope="session")
def running_lab():
    with tabq.lab(port=0, browser=False, block=False) as lab:
        yield lab


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import Error, sync_playwright

    with sync_playwright() as playwright:
        try:
            launched = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=QUIET + NO_GPU
            )
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("No browser: install chromium, or run `playwright install chromium`.")
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    from lab_page import LabPage

    return LabPage.new(browser)


@pytest.fixture
def visit(shared_page, running_lab):
    """Loads the lab, and fails the test if it throws or asks anything of another address."""
    shared_page.faults.clear()
    yield lambda link="", lab=running_lab, **size: shared_page.visit(lab.url, link, **size)
    assert shared_page.faults == []
