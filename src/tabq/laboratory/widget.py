"""The lab in a notebook: the same page in a frame, talking over the notebook's own channel."""

import base64
import json
import posixpath
import re
from functools import cache
from typing import Any

import anywidget
import traitlets

from tabq.laboratory.engine import PAGE, Engine, refusal


class LabWidget(anywidget.AnyWidget):
    _esm = (PAGE / "widget.js").read_text("utf-8")
    page = traitlets.Unicode().tag(sync=True)

    def __init__(self, engine: Engine) -> None:
        super().__init__(page=whole_page())
        self._engine = engine
        self.on_msg(self._reply)

    def _reply(self, _: Any, request: dict[str, Any], buffers: object) -> None:
        engine, answer = self._engine, refusal("The engine failed. The notebook's log says why.")
        try:
            if request["message"] is None:
                # Moving a cell reloads its frame, and the user's scene must outlast that.
                answer = engine.choices() | {"scene": engine.own_scene}
            else:
                answer = engine.answer(request["message"])
        finally:
            self.send({"id": request["id"], "answer": json.dumps(answer, allow_nan=False)})


@cache
def whole_page() -> str:
    """index.html with every file inside it, since a notebook has no server to fetch them from."""
    modules = [path.relative_to(PAGE).as_posix() for path in sorted(PAGE.glob("js/**/*.js"))]
    imports = {name: _data_url("text/javascript", _with_mapped_imports(name)) for name in modules}
    scripts = (
        f'<script type="importmap">{json.dumps({"imports": imports})}</script>'
        '<script type="module">import "js/main.js";</script>'
    )
    page = _read("index.html").replace("<body", "<body data-notebook")
    page = page.replace('"icon.svg"', f'"{_data_url("image/svg+xml", _read("icon.svg"))}"')
    page = re.sub(
        r'<link rel="stylesheet" href="(.*?)" />', lambda m: f"<style>{_read(m[1])}</style>", page
    )
    return page.replace('<script type="module" src="js/main.js"></script>', scripts)


def _with_mapped_imports(module: str) -> str:
    """A module with no address can import only by the names in the import map."""
    folder = posixpath.dirname(module)
    return re.sub(
        r'from "(\.[^"]*)"',
        lambda match: f'from "{posixpath.normpath(posixpath.join(folder, match[1]))}"',
        _read(module),
    )


def _read(name: str) -> str:
    return (PAGE / name).read_text("utf-8")


def _data_url(media_type: str, text: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(text.encode()).decode()}"
