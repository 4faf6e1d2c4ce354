"""Commands' options, made from the declared settings.

Each is passed on as text, under its own name, to the Python call, which checks it.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from tabq.cli.console import Printer
from tabq.settings.commands import RunSettings
from tabq.settings.declaration import Setting, declared

Command = Callable[..., None]

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
_DETAILS_HELP = "Also print the settings, the method and further figures."
_PRINTING = {
    "details": Annotated[bool, typer.Option("--details", help=_DETAILS_HELP)],
    "as_json": AsJson,
}
Replay = Annotated[
    str | None, typer.Option(metavar="FILE.gif", help="Film one episode of the policy.")
]
PROBLEM_HELP = "A built-in's name (see `tabq problems`), a Gymnasium id, or a file."
Problem = Annotated[str, typer.Argument(metavar="PROBLEM", help=PROBLEM_HELP)]
SavedRun = Annotated[str, typer.Argument(metavar="RUN", help="A run saved with --out FILE.npz.")]


def taking(
    group: type, sweeps: bool = False, without: tuple[str, ...] = ()
) -> Callable[[Command], Command]:
    """Give a command an option for each setting. Those given arrive in its `**options`.

    If it takes a `printer`, that stands for --details and --json.
    """

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        arguments = [p for p in own if p.kind is not p.KEYWORD_ONLY]
        settings = [
            s for s in declared(group).values() if s.metavar is not None and s.name not in without
        ]
        options = (_parameter(setting, sweeps and _is_swept(setting)) for setting in settings)
        parameters = [
            *arguments,
            *options,
            *(p for p in own[len(arguments) :] if p.name != "printer"),
        ]
        if prints := "printer" in signature.parameters:
            parameters += [_keyword(name, kind) for name, kind in _PRINTING.items()]

        @wraps(command)
        def call(**options: Any) -> None:
            if prints:
                options["printer"] = Printer(*map(options.pop, _PRINTING))
            command(**{k: v for k, v in options.items() if v not in (None, False, [], ())})

        call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return call

    return decorate


def _is_swept(setting: Setting) -> bool:
    return setting.sweepable and setting.name in declared(RunSettings) and setting.name != "seed"


def _parameter(setting: Setting, is_swept: bool) -> inspect.Parameter:
    words = setting.description + (" Repeatable." if setting.repeatable else "")
    info = typer.Option(setting.flag, *setting.aliases, metavar=setting.metavar or None, help=words)
    annotation: Any = Annotated[str | None, info]
    if not setting.metavar:
        annotation = Annotated[bool | None, info]
    elif setting.repeatable or is_swept:
        annotation = Annotated[list[str] | None, info]
    return _keyword(setting.name, annotation)


def _keyword(name: str, kind: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
