"""`tabq.lab`, and the running lab that it returns."""

from __future__ import annotations

import os
import sys
import webbrowser
from typing import TYPE_CHECKING, Any, Unpack

from tabq.arrays import Floats
from tabq.laboratory.engine import Engine
from tabq.laboratory.hosting import Server
from tabq.laboratory.scene import opening_scene
from tabq.settings.commands import LabSettings
from tabq.settings.declaration import documented
from tabq.training.experiment import Experiment

if TYPE_CHECKING:
    from tabq.laboratory.widget import LabWidget


@documented(LabSettings)
def lab(
    problem: object = "gridworld",
    *,
    browser: bool | None = None,
    block: bool | None = None,
    **settings: Unpack[LabSettings],
) -> Lab:
    """Open the lab on `problem`: any grid, up to 30x30.

    In a script this opens a browser and waits for Ctrl-C. At a prompt or in a console it returns at
    once. In a notebook the result shows as a widget, which needs no port. `browser` and `block`
    overrule that. `settings`, such as `gamma` or `algorithm`, take the place of the lesson's:
    epsilon-greedy, with alpha 0.1, epsilon 0.1 and Q at 0.
    """
    in_notebook = _in_notebook()
    block = not (in_notebook or hasattr(sys, "ps1")) if block is None else block
    browser = not in_notebook if browser is None else browser
    port = settings.pop("port", None)
    running = Lab(Engine(opening_scene(problem, dict(settings))), port)
    if block or browser or port is not None or not in_notebook:
        print(f"The lab is at {running.url}" + (" (Ctrl-C stops it)" if block else ""), flush=True)
    if browser:
        webbrowser.open(running.url)
    if block:
        running.wait()
    return running


def _in_notebook() -> bool:
    """A console, such as Spyder's, runs the same kernel as a notebook, but shows no widgets."""
    if "marimo" in sys.modules and sys.modules["marimo"].running_in_notebook():
        return True
    if (kernel := _kernel()) is None:
        return False
    # A notebook names its file or its cell, unless it is being run with nobody to take input from.
    request = kernel.get_parent()
    is_attended = request.get("content", {}).get("allow_stdin")
    return bool("JPY_SESSION_NAME" in os.environ or request.get("metadata") or not is_attended)


def _kernel() -> Any:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return getattr(shell, "kernel", None)


class Lab:
    """A running lab. As the last value in a notebook's cell, it shows the page."""

    def __init__(self, engine: Engine, port: int | str | None = None) -> None:
        self._engine, self._port = engine, port
        self._server: Server | None = None
        self._widget: LabWidget | None = None

    @property
    def experiment(self) -> Experiment:
        """A copy of the learner on show, or side by side the first. Running it moves no page."""
        return self._engine.experiment()

    @property
    def q(self) -> Floats:
        """The table on show."""
        return self.experiment.q

    @property
    def url(self) -> str:
        """Where a browser on this machine finds the lab. Asking starts the server."""
        return self._serving().url

    @property
    def port(self) -> int:
        return self._serving().port

    @property
    def widget(self) -> LabWidget:
        if self._widget is None:
            from tabq.laboratory.widget import LabWidget  # which loads all of IPython

            self._widget = LabWidget(self._engine)
        return self._widget

    def wait(self) -> None:
        """Serve until Ctrl-C."""
        self._serving().wait()

    def stop(self) -> None:
        if self._server:
            self._server.stop()
        if self._widget:
            self._widget.close()

    def _serving(self) -> Server:
        self._server = self._server or Server(self._engine, self._port)
        return self._server

    def __enter__(self) -> Lab:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        if self._server:
            return f"<Lab at {self.url}>"
        return "<Lab: a widget. Where widgets do not show, open its .url in a browser.>"

    def _display_(self) -> LabWidget:  # marimo's way to ask
        return self.widget

    def _repr_mimebundle_(self, **options: Any) -> Any:
        if _kernel() is None:
            return None
        data, metadata = self.widget._repr_mimebundle_(**options) or ({}, {})
        return data | {"text/plain": repr(self)}, metadata
