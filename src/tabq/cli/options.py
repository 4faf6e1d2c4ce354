"""The options that commands share.

Each is passed on as text, under its own name, to the Python call, which checks it.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple, TypeVar

import typer

Command = TypeVar("Command", bound=Callable[..., None])


class Option(NamedTuple):
    name: str
    metavar: str
    help: str
    repeatable: bool = False
    aliases: tuple[str, ...] = ()


GAMMA = Option("gamma", "0..1", "The discount. Default: the problem's own, else 0.99.")
SEED = Option("seed", "N", "Fixes the whole run. Default: 0.")

TABLES = (
    Option("start", "STATE", "Where episodes start: a state, or a mixture as in 'a=0.2,b=0.8'."),
    Option("columns", "ROLE=NAME,...", "Tables: other names, as in 'state=x+y,cost=Spend'.", True),
    Option("sheet", "NAME", "Tables: which sheet of a workbook."),
)
PROBLEM = (
    Option("env_arg", "KEY=VALUE", "Passed to gymnasium.make. Repeatable.", repeatable=True),
    Option("time_limit", "STEPS", "Cut episodes short here. Default: the problem's own."),
    Option("reward_noise", "SD", "Add Gaussian noise to every reward."),
    Option("slip", "0..1", "Grids: the chance of going sideways instead."),
    Option("step_reward", "R", "Grids: what a move pays."),
    Option("wind", "N,N,...", "Grids: the upward push in each column."),
    Option("legend", "TEXT", "Grids: other letters, as in 'w=wall,a=start,b=10'."),
    *TABLES,
    Option("bins", "N,N,...", "Cut each number of a Box observation into this many intervals."),
    Option("ranges", "LOW:HIGH,...", "Where each number's bins lie, or auto (default)."),
)

DQN = (
    Option("sticky", "0..1", "dqn: how often exploring repeats the last action. Default: 0.75."),
    Option("learning_rate", "RATE", "dqn: Adam's step size. Default: 0.002."),
    Option("hidden", "NxN", "dqn: the hidden layers' widths. Default: 64x64."),
    Option("batch_size", "N", "dqn: steps in each update. Default: 64; for images, 32."),
    Option("buffer_size", "N", "dqn: steps kept for replay. Default: 50000."),
    Option("warm_up", "STEPS", "dqn: steps before the first update. Default: 1000."),
    Option("update_every", "STEPS", "dqn: steps between updates. Default: 4."),
    Option("target_every", "UPDATES", "dqn: the target network's lag; 1 for none. Default: 25."),
    Option("average_over", "UPDATES", "dqn: recommend a running average of weights. Default: 100."),
    Option("double", "true|false", "dqn: Double-Q targets. Default: true."),
    Option("dueling", "true|false", "dqn: a dueling head. Default: true."),
    Option("huber", "true|false", "dqn: the Huber loss, not the squared error. Default: true."),
    Option("observe", "VIEW", "dqn on a grid: one-hot (default), coordinates or pixels."),
    Option("target_return", "R", "dqn: stop at this return. Default: Gymnasium's threshold."),
    Option("device", "NAME", "dqn: auto (a GPU if there is one), cpu or gpu."),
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
    *DQN,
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
