"""`tabq fit` and `tabq log`"""

import json
from typing import Annotated, Any

import typer

import tabq
from tabq.cli import options as shared
from tabq.cli.options import AsJson, Option, Problem, given, taking
from tabq.errors import printable

_LOG_HELP = "Rows of state, action, reward and next_state. Several files make one log."


@taking(
    shared.GAMMA._replace(help="The discount. Default: 0.99."),
    Option("pessimism", "C", "The weight against thinly tried actions; 0 for none. Default: 2."),
    Option("ask", "STATE", "Show the advice for this state. Repeatable.", True),
    *shared.TABLES,
    shared.SEED._replace(help="Fixes which rows are held out. Default: 0."),
    shared.OUT,
    shared.PLOT,
)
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


@taking(
    Option("policy", "POLICY", "random (default), optimal, or a Q-table: .npz, .csv or .npy."),
    Option("epsilon", "0..1", "The chance of a random action instead. Default: 0."),
    Option("steps", "N", "Stop after this many rows. Default: 10,000."),
    Option("episodes", "N", "Stop after this many episodes."),
    shared.GAMMA._replace(help="The discount that an optimal policy is optimal for."),
    shared.SEED,
    *shared.PROBLEM,
)
def log(
    problem: Problem,
    *,
    out: Annotated[str, typer.Option(metavar="FILE.csv", help="Where to write the log.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Follow a policy, and write a log of its steps."""
    from tabq.cli.console import working
    from tabq.views.report import counted

    with working("Logging"):
        written = tabq.write_log(problem, out, **given(options))
    work = f"{counted(written.steps, 'step')} in {counted(written.episodes, 'episode')}"
    print(json.dumps(written._asdict()) if as_json else printable(f"Wrote {work} to {out}."))
