"""The options that commands share.

Each is passed on as text, under its own name, to the Python call, which checks it.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from tabq.cli import deep_options, table_options
from tabq.cli.option import Option as Option

Command = TypeVar("Command", bound=Callable[..., None])


GAMMA = Option("gamma", "0..1", "The discount. Default: the problem's own, else 0.99.")
SEED = Option("seed", "N", "Fixes the whole run. Default: 0.")

PROBLEM = (
    Option("env_arg", "KEY=VALUE", "Passed to gymnasium.make. Repeatable.", repeatable=True),
    Option("time_limit", "STEPS", "Cut episodes short here. Default: the problem's own."),
    Option("reward_noise", "SD", "Add Gaussian noise to every reward."),
    Option("slip", "0..1", "Grids: the chance of going sideways instead."),
    Option("step_reward", "R", "Grids: what a move pays."),
    Option("wind", "N,N,...", "Grids: the upward push in each column."),
    Option("legend", "TEXT", "Grids: other letters, as in 'w=wall,a=start,b=10'."),
    *table_options.OPTIONS,
    Option("bins", "N,N,...", "Cut each number of a Box observation into this many intervals."),
    Option("ranges", "LOW:HIGH,...", "Where each number's bins lie, or auto (default)."),
)

LEARNING = (
    Option(
        "algorithm",
        "NAME",
        "q-learning (default), sarsa, expected-sarsa, double-q, n-step-sarsa, sarsa-lambda, "
        "q-lambda, dyna-q or dqn.",
    ),
    GAMMA,
    Option("alpha", "RATE", "The step size: a number, linear:SCALE or poly:POWER."),
    Option(
        "epsilon", "RATE", "A number, or a schedule such as decay:START:FLOOR:FACTOR (by episode)."
    ),
    Option("q_init", "START", "A number, random, or optimistic (default)."),
    Option("exploration", "NAME", "epsilon-greedy, softmax (the default for the SARSAs) or ucb."),
    Option("temperature", "T", "For softmax: a number or a schedule."),
    Option("bonus", "C", "For ucb."),
    Option("lam", "0..1", "For sarsa-lambda and q-lambda. Default: 0.8.", aliases=("--lambda",)),
    Option("n_steps", "N", "For n-step-sarsa (default 4) and dqn."),
    Option("planning_steps", "N", "For dyna-q. Default: 10."),
    Option("episode_cap", "STEPS", "Restart a training episode that lasts this long."),
    Option("free_step_gamma", "0..1", "At gamma 1, the discount learned with on steps that pay 0."),
    *deep_options.OPTIONS,
)

BUDGET = (
    Option("steps", "N", "Learn for this many steps, such as 1e7. Default: until near-optimal."),
    Option("episodes", "N", "Learn for this many episodes."),
)

OUT = Option("out", "FILE", "Write the whole run (.npz) or its table (.csv). Repeatable.", True)
PLOT = Option("plot", "FILE", "Draw it, as .png, .svg or .pdf.")

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object and nothing else.")]
Replay = Annotated[
    str | None, typer.Option(metavar="FILE.gif", help="Film one episode of the policy.")
]
PROBLEM_HELP = "A built-in's name (see `tabq problems`), a Gymnasium id, or a file."
Problem = Annotated[str, typer.Argument(metavar="PROBLEM", help=PROBLEM_HELP)]


def taking(*options: Option) -> Callable[[Command], Command]:
    """Give a command these options too. They arrive in its `**options`, as None if not given."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        arguments = [p for p in own if p.kind is not p.KEYWORD_ONLY]
        parameters = [*arguments, *map(_parameter, options), *own[len(arguments) :]]
        command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [], ())}


def _parameter(option: Option) -> inspect.Parameter:
    flag = "--" + option.name.replace("_", "-")
    info = typer.Option(flag, *option.aliases, metavar=option.metavar, help=option.help)
    annotation = (
        Annotated[list[str] | None, info] if option.repeatable else Annotated[str | None, info]
    )
    return inspect.Parameter(
        option.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
