"""Reports in a terminal. Everything is drawn as plain Text, so no label is read as markup."""

import io
import sys

from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from tabq.errors import printable
from tabq.reports.report import Listing, Report

WIDEST = 100
# For a console that lacks these characters.
PLAIN = {"↑": "^", "↓": "v", "←": "<", "→": ">", "─": "-", "│": "|", "×": "x", "±": "+/-", "…": "~"}


def show(report: Report) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        print(as_text(report))
        return
    console.print(_drawn(report), width=min(console.width, WIDEST))


def as_text(report: Report) -> str:
    page = io.StringIO()
    console = Console(file=page, width=WIDEST, color_system=None, force_jupyter=False)
    console.print(_drawn(report))
    return _showable("\n".join(line.rstrip() for line in page.getvalue().splitlines()))


def _drawn(report: Report) -> RenderableType:
    blocks: list[RenderableType] = [_text(report.title, "bold"), _text(report.subtitle, "dim")]
    page = report.page
    if page.verdict:
        colour = {True: "green", False: "yellow", None: ""}[page.good]
        blocks += [Text(), _text(page.verdict, colour)]
    if page.facts:
        facts = RichTable.grid(padding=(0, 2))
        for label, value, remark in page.facts:
            cells = [_text(label), _text(value, "bold"), _text(remark, "dim")]
            facts.add_row(*cells[: 3 if remark else 2])  # an empty column would squeeze the others
        blocks.append(_indented(facts))
    if page.arrows:
        blocks.append(_indented(Group(*map(_text, page.arrows))))
    blocks += [_indented(_table(table)) for table in page.tables]
    for lines, style in ((page.warnings, "yellow"), (page.notes, "dim")):
        if lines:
            blocks += [Text(), *(_text(line, style) for line in lines)]
    return Group(*blocks)


def _table(table: Listing) -> RenderableType:
    drawn = RichTable(
        box=box.SIMPLE_HEAD, show_header=bool(table.header), show_edge=False, pad_edge=False
    )
    for name in table.header:
        drawn.add_column(_text(name), overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_text, row))
    footer = [_text(table.footer, "dim")] if table.footer else []
    return Group(_text(table.title, "bold"), drawn, *footer)


def _indented(block: RenderableType) -> Padding:
    return Padding(block, (1, 0, 0, 2), expand=False)


def _text(text: str, style: str = "") -> Text:
    return Text(_showable(printable(text)), style)


def _showable(text: str) -> str:
    """`text` in characters that stdout can take. Two labels that differ still do."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(c): plain for c, plain in PLAIN.items() if not c.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)
