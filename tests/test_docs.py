"""The docs' examples run: each `python` block, and each `tabq` line of an `sh` block.

An `output` block quotes what the block before it printed, with `...` for lines left out.
"""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest

import tabq.learning.tabular.agent

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, command, tmp_path, monkeypatch, capsys, evaluation_steps):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names, printed = {"__name__": "__main__"}, ""
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif language == "sh":
            brief = evaluation_steps(300, episodes=3)  # no page quotes an estimate from episodes
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("tabq "):
                    printed = command(*shlex.split(line, comments=True)[1:]).stdout
            brief.undo()
        else:
            for line in code.splitlines():
                assert line == "..." or " ".join(line.split()) in " ".join(printed.split()), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in LINK.findall(page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_docstring_examples():
    failed, tried = doctest.testmod(tabq.learning.tabular.agent)
    assert tried and not failed
