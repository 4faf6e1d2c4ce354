"""`tabq show`"""

from typing import Annotated, Any

import typer

import tabq
from tabq.cli.options import AsJson, Replay, taking
from tabq.settings.commands import ShowSettings


@taking(ShowSettings)
def show(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run saved with --out FILE.npz.")],
    *,
    replay: Replay = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Print, plot, replay or export a saved run."""
    from tabq.cli.console import present, working
    from tabq.results.outputs import Outputs

    with working("Reading"):
        result = tabq.load(run)
        Outputs(result.suffixes, options["out"], options["plot"], own=run).write(result)
        if replay:
            result.replay(replay, seed=options["seed"] or 0)
    present(result, as_json)
