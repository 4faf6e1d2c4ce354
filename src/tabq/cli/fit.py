"""`tabq fit` and `tabq log`"""

import json
from typing import Annotated, Any

import typer

import tabq
from tabq.cli.options import AsJson, Problem, given, taking
from tabq.errors import printable
from tabq.settings.commands import FitSettings, LogSettings

_LOG_HELP = "Rows of state, action and reward; arrays; or a Minari dataset. Several make one log."


@taking(FitSettings)
def fit(
    logs: Annotated[list[str], typer.Argument(metavar="LOG...", help=_LOG_HELP)],
    *,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Learn a policy from logged steps."""
    from tabq.cli.console import present, working

    with working("Fitting"):
        result = tabq.fit(*logs, **given(options))
    present(result, as_json)


@taking(LogSettings)
def log(
    problem: Problem,
    *,
    out: Annotated[str, typer.Option(metavar="FILE.csv", help="Where to write the log.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Follow a policy, and write a log of its steps."""
    from tabq.cli.console import working
    from tabq.reports.report import counted

    with working("Logging"):
        written = tabq.write_log(problem, out, **given(options))
    work = f"{counted(written.steps, 'step')} in {counted(written.episodes, 'episode')}"
    print(json.dumps(written._asdict()) if as_json else printable(f"Wrote {work} to {out}."))
