"""`tabq lab`"""

from typing import Annotated, Any

import typer

import tabq
from tabq.cli import options as shared
from tabq.cli.options import Option, given, taking

_SETTINGS = (
    Option("algorithm", "NAME", "q-learning (default), sarsa, or another tabular algorithm."),
    shared.GAMMA,
    Option("alpha", "RATE", "The step size: a number or a schedule. Default: 0.1."),
    Option("epsilon", "RATE", "The chance of exploring: a number or a schedule. Default: 0.1."),
    Option("q_init", "START", "A number, random, or optimistic. Default: 0."),
    shared.SEED,
)
_SHAPING = ("env_arg", "time_limit", "slip", "step_reward", "wind", "legend")


@taking(
    Option("port", "N", "The port to serve on. Default: 8765, or the next free one."),
    *_SETTINGS,
    *(option for option in shared.PROBLEM if option.name in _SHAPING),
)
def lab(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM", help="A built-in grid, a map file, FrozenLake or CliffWalking."
        ),
    ] = "gridworld",
    *,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    **options: Any,
) -> None:
    """Watch every update in the browser."""
    tabq.lab(problem, browser=not no_browser, block=True, **given(options))
