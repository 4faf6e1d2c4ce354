"""MkDocs hooks: the tables that are made from the code, and the changelog as a page."""

import re
from pathlib import Path

import typer.main
from mkdocs.structure.files import File

from tabq.checking.findings import ADVICE
from tabq.cli.main import app
from tabq.problems.catalogue import BUILT_INS, GAMES
from tabq.problems.grid import Grid

COMMANDS = typer.main.get_command(app).commands
CHANGELOG = Path(__file__).parent.parent / "CHANGELOG.md"


def table(headings, rows):
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def literal(words):
    """Help text, which is not Markdown."""
    return re.sub(r"([*|])", r"\\\1", " ".join(words.split())).replace("<", "&lt;")


def commands():
    rows = []
    for name, command in COMMANDS.items():
        arguments = [p.metavar for p in command.params if p.param_type_name == "argument"]
        rows.append([f"`{' '.join(['tabq', name, *arguments])}`", literal(command.help)])
    return table(["Command", "Purpose"], rows)


def options():
    takers = {}
    for name, command in COMMANDS.items():
        for option in command.params:
            if option.param_type_name == "option":
                spelled = " ".join(filter(None, [", ".join(option.opts), option.metavar]))
                takers.setdefault((spelled, option.help), []).append(name)
    rows = [
        [f"`{spelled}`", literal(words), ", ".join(names)]
        for (spelled, words), names in sorted(takers.items())
    ]
    return table(["Option", "Meaning", "Commands"], rows)


def problems():
    rows = [
        [f"`{name}`", problem.summary, str(Grid.parse(problem.text).gamma or "")]
        for name, problem in BUILT_INS.items()
    ]
    rows += [[f"`{name}`", summary, ""] for name, summary in GAMES.items()]
    return table(["Name", "Problem", "Own gamma"], rows)


def mistakes():
    rows = [[f"`{name}`", literal(words)] for name, words in ADVICE.items()]
    return table(["Name", "Explanation"], rows)


GENERATED = {make.__name__: make for make in (commands, options, problems, mistakes)}


def on_files(files, config):
    text = CHANGELOG.read_text(encoding="utf-8").replace("](docs/", "](")
    files.append(File.generated(config, "changelog.md", content=text))
    return files


def on_page_markdown(markdown, **_):
    return re.sub(r"<!-- generated: (\w+) -->", lambda mark: GENERATED[mark[1]](), markdown)
