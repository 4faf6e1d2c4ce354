"""`tabq solve` and `tabq grade`"""

import warnings
from typing import Annotated, Any

import typer

import tabq
from tabq.cli import options as shared
from tabq.cli.options import AsJson, Option, Problem, given, taking


@taking(
    shared.GAMMA,
    Option("tolerance", "ERROR", "The error bound to prove. Default: 1e-6."),
    Option("epsilon", "0..1", "Find the best epsilon-greedy policy instead."),
    *shared.PROBLEM,
    shared.OUT,
    shared.PLOT,
)
def solve(problem: Problem, *, as_json: AsJson = False, **options: Any) -> None:
    """Find the exact Q*, V* and policy."""
    from tabq.cli.console import present, working

    with working("Solving"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Floating point")  # the report says it
        solution = tabq.solve(problem, **given(options))
    present(solution, as_json)


@taking(
    shared.GAMMA,
    shared.SEED,
    *shared.PROBLEM,
    shared.OUT._replace(help="Write the table (.csv)."),
    shared.PLOT,
)
def grade(
    problem: Problem,
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A Q-table: .npy, .csv or .npz.")],
    *,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Grade a Q-table made elsewhere."""
    from tabq.cli.console import present, working

    with working("Grading"):
        graded = tabq.grade(problem, table, **given(options))
    present(graded, as_json)
