"""The widget in a real JupyterLab, and the student's notebook."""

import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
from lab_page import PATIENCE, LabPage
from lab_tab import LESSON
from nbclient import NotebookClient
from playwright.sync_api import expect

import tabq

STUDENTS = Path(__file__).parents[2] / "examples" / "first_q_learning.ipynb"
CELLS = [
    "import tabq\nfirst = tabq.lab()\nfirst",
    "second = tabq.lab('gridworld', alpha=0.5, seed=1)\nsecond",
    "print('tables', [lab.q.tolist() for lab in (first, second)], first._server, second._server)",
]


@pytest.fixture
def jupyter_lab(tmp_path):
    """The address of a notebook of CELLS, on a server that shares nothing with the user's own."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = list(map(nbformat.v4.new_code_cell, CELLS))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), tmp_path / "labs.ipynb")
    token, home = secrets.token_hex(), tmp_path / "home"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        *("--LabApp.news_url=None", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    env = os.environ | dict.fromkeys(folders, str(home)) | {"JUPYTER_TOKEN": token}
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=env
    ) as server:
        try:
            while not list(home.glob("jpserver-*-open.html")):  # written after its address is
                assert server.poll() is None
                time.sleep(0.05)
            port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
            yield f"http://127.0.0.1:{port}/doc/tree/labs.ipynb?token={token}"
        finally:
            server.terminate()


def test_two_labs_in_jupyterlab_need_no_port_and_python_reads_each_table(browser, jupyter_lab):
    size = {"width": 1366, "height": 1700}
    with browser.new_context(viewport=size, color_scheme="null") as context:
        page = context.new_page()
        page.set_default_timeout(PATIENCE)
        page.goto(jupyter_lab)
        notebook = "window.jupyterapp?.shell.currentWidget"
        page.wait_for_function(f"{notebook}?.sessionContext?.session?.kernel?.status === 'idle'")
        page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
        frames = page.locator("iframe[title='tabq lab']")
        expect(frames).to_have_count(2)
        first, second = (LabPage(frame.element_handle().content_frame()) for frame in frames.all())
        for lab in (first, second):
            lab.page.wait_for_selector("body[data-ready]")

        first.enter("Steps taken", 300)
        second.click("Step", "Step")
        second.enter("Gamma", 0.5)
        second.click("Undo")
        second.button("Step").press("ArrowDown")  # which JupyterLab would take for the next cell
        second.settle()
        assert (first.step, second.step, second.text("#gamma-text")) == (300, 3, "0.99")

        page.locator(".jp-Cell .cm-content").nth(2).press("Control+Enter")
        printed = page.locator(".jp-OutputArea-output", has_text="tables")
        by_hand = tabq.Experiment("gridworld", **LESSON | {"alpha": 0.5, "seed": 1})
        by_hand.run(steps=2)
        by_hand.step("down")
        tables = [tabq.train("gridworld", steps=300, **LESSON).q.tolist(), by_hand.q.tolist()]
        expect(printed).to_have_text(f"tables {tables} None None")
        assert np.allclose(first.table(), tables[0][:15], rtol=6e-4, atol=1e-5)

        # Moving a cell reloads its frame, and the tour must not take the place of the user's scene.
        first.click("Tour", "The cliff")
        first.page.evaluate("location.reload()")
        expect(first.page.get_by_label("Steps taken")).to_have_value("300")
        assert first.style("body", "backgroundColor") == "rgb(243, 244, 241)"
        theme = "'apputils:change-theme', { theme: 'JupyterLab Dark' }"
        page.evaluate(f"void jupyterapp.commands.execute({theme})")
        expect(first.page.locator("body")).to_have_css("background-color", "rgb(14, 20, 26)")


def test_the_students_notebook_runs_and_its_planted_mistake_is_found(tmp_path):
    notebook = nbformat.read(STUDENTS, as_version=4)
    afterwards = "print(tabq.check(first_attempt).mistakes, checked.passed, graded.regret < 1e-9)"
    notebook.cells.append(nbformat.v4.new_code_cell(afterwards))
    NotebookClient(notebook, timeout=600, startup_timeout=600).execute(cwd=str(tmp_path))
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert outputs[-1].text == "['bootstraps-past-end'] True True\n"
    widget = "application/vnd.jupyter.widget-view+json"
    assert sum(widget in output.get("data", {}) for output in outputs) == 1
