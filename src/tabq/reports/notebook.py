"""Reports as HTML, for a notebook."""

import base64
from collections.abc import Iterable
from html import escape

from tabq.reports.report import Listing, Report

_COLOURS = {True: "#2a9d6f", False: "#d98a1f", None: "#8a94a0"}
_BAR = "border-left:4px solid {};padding-left:.7em"
_FAINT = "opacity:.7"
_CELL = "text-align:left;padding:.15em 1.2em .15em 0;background:none"


def as_html(report: Report, png: bytes | None) -> str:
    page = report.page
    parts = [
        _tag("div", report.title, "font-size:1.25em;font-weight:600"),
        _tag("div", report.subtitle, _FAINT),
    ]
    if page.verdict:
        parts.append(_tag("p", page.verdict, _BAR.format(_COLOURS[page.good])))
    facts = (
        _tag("td", label, _CELL)
        + _tag("td", value, f"{_CELL};font-weight:600")
        + _tag("td", remark, f"{_CELL};{_FAINT}")
        for label, value, remark in page.facts
    )
    parts += [_rows(facts), *map(_table, page.tables), _picture(png) if png else ""]
    parts += [_tag("p", line, _BAR.format(_COLOURS[False])) for line in page.warnings]
    parts += [_tag("div", line, f"font-size:.9em;{_FAINT}") for line in page.notes]
    # The two classes keep MathJax from reading dollar signs in users' labels.
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="font-family:system-ui,sans-serif;'
        f'max-width:62em;line-height:1.45">{"".join(parts)}</div>'
    )


def _table(table: Listing) -> str:
    header = "".join(_tag("th", name, _CELL) for name in table.header)
    body = ("".join(_tag("td", cell, _CELL) for cell in row) for row in table.rows)
    return _tag("b", table.title, "") + _rows([header, *body]) + _tag("div", table.footer, _FAINT)


def _rows(rows: Iterable[str]) -> str:
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    return f'<table style="margin:.4em 0 .8em;border-collapse:collapse">{body}</table>'


def _picture(png: bytes) -> str:
    source = "data:image/png;base64," + base64.b64encode(png).decode()
    return f'<img alt="The result as a plot" style="max-width:100%" src="{source}">'


def _tag(name: str, text: str, style: str) -> str:
    return f'<{name} style="{style}">{escape(text)}</{name}>'
