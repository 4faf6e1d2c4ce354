"""The options that shape a problem, and what is asked of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from tabq.settings.declaration import Setting, real, switch, whole

GRID, TABLE, MODEL, SIMULATOR = "a grid", "a table", "a problem with a model", "a simulator"
CONTINUOUS = "an environment with continuous observations"
REPEATED, PRICING = "a repeated game", "the built-in pricing game"
MAX_STATES, MAX_BRANCHES = 200_000, 5_000_000


class Goal(TypedDict, total=False):
    """How rewards add up."""

    gamma: Annotated[
        float,
        Setting(
            "0..1",
            "The discount. Default: 1 under a horizon; else the problem's own, or 0.99.",
            real(0, 1),
        ),
    ]


class Aim(TypedDict, total=False):
    """In place of a discount. These shape the problem: a horizon adds the steps left to a state."""

    horizon: Annotated[int, Setting("N", "Aim for the best total over N steps.", whole(1))]
    average: Annotated[
        bool,
        Setting("", "Aim for the best long-run reward a step.", switch, sweepable=False),
    ]


class TableOptions(TypedDict, total=False):
    start: Annotated[
        Any,
        Setting(
            "STATE",
            "Where episodes start: a state, or a mixture as in 'a=0.2,b=0.8'.",
            applies_to=MODEL,
            sweepable=False,
        ),
    ]
    columns: Annotated[
        str | Iterable[str] | Mapping[str, Any],
        Setting(
            "ROLE=NAME,...",
            "Tables: other names, as in 'state=x+y,cost=Spend'.",
            applies_to=TABLE,
            repeatable=True,
            sweepable=False,
        ),
    ]
    sheet: Annotated[
        str,
        Setting("NAME", "Tables: which sheet of a workbook.", applies_to=TABLE, sweepable=False),
    ]


class FileOptions(TypedDict, total=False):
    rewards: Annotated[
        Any,
        Setting(
            "FILE",
            "Tables: a second table, of rewards or costs by state or by state and action.",
            applies_to=TABLE,
            sweepable=False,
        ),
    ]
    no_link: Annotated[
        float | str,
        Setting(
            "MARK",
            "Reward matrices: what stands for no link, or 'none'. Default: a blank, a dash or -1.",
            applies_to="a square matrix of rewards",
            sweepable=False,
        ),
    ]


class GridOptions(TypedDict, total=False):
    slip: Annotated[
        float, Setting("0..1", "Grids: the chance of going sideways instead.", applies_to=GRID)
    ]
    step_reward: Annotated[float, Setting("R", "Grids: what a move pays.", applies_to=GRID)]
    wind: Annotated[
        str | Sequence[int],
        Setting("N,N,...", "Grids: the upward push in each column.", applies_to=GRID, depth=1),
    ]
    legend: Annotated[
        str | Mapping[str, Any],
        Setting(
            "TEXT",
            "Grids: other letters, as in 'w=wall,a=start,b=10'.",
            applies_to=GRID,
            sweepable=False,
        ),
    ]


class GymnasiumOptions(TypedDict, total=False):
    env_arg: Annotated[
        str | Iterable[str] | Mapping[str, Any],
        Setting(
            "KEY=VALUE",
            "Passed to gymnasium.make, or to a file's class.",
            applies_to="a Gymnasium id, or a class in a Python file",
            repeatable=True,
        ),
    ]
    time_limit: Annotated[
        int,
        Setting(
            "STEPS",
            "Cut episodes short here. Default: the problem's own.",
            whole(1),
            applies_to=f"{MODEL}, or a Gymnasium id",
        ),
    ]


class SimulatorOptions(TypedDict, total=False):
    exact: Annotated[
        bool,
        Setting(
            "true|false",
            "Simulators: try for an exact model. Default: its own, or true.",
            switch,
            applies_to=SIMULATOR,
            sweepable=False,
        ),
    ]
    max_states: Annotated[
        int,
        Setting(
            "N",
            f"Simulators: the most states in a model. Default: its own, or {MAX_STATES:,}.",
            whole(1, 2**31 - 2),
            applies_to=SIMULATOR,
            sweepable=False,
        ),
    ]
    max_branches: Annotated[
        int,
        Setting(
            "N",
            f"Simulators: the most calls for a model. Default: its own, or {MAX_BRANCHES:,}.",
            whole(1),
            applies_to=SIMULATOR,
            sweepable=False,
        ),
    ]


class BinningOptions(TypedDict, total=False):
    bins: Annotated[
        int | str | Sequence[int],
        Setting(
            "N,N,...",
            "Cut each number of a Box observation into this many intervals.",
            applies_to=CONTINUOUS,
            depth=1,
        ),
    ]
    ranges: Annotated[
        str | Sequence[Any],
        Setting(
            "LOW:HIGH,...",
            "Where each number's bins lie. Default: auto, from a random walk.",
            applies_to=CONTINUOUS,
            sweepable=False,
        ),
    ]


class StateOptions(TypedDict, total=False):
    state: Annotated[
        Callable[[Any], Any] | str,
        Setting(
            "FILE.py:NAME",
            "A function from an observation to any hashable state.",
            applies_to="an environment or a simulator",
            sweepable=False,
        ),
    ]
    state_names: Annotated[
        str | Sequence[str],
        Setting("NAME,...", "What the parts of a state are called.", sweepable=False),
    ]


class RepeatedOptions(TypedDict, total=False):
    players: Annotated[
        str | Sequence[Any],
        Setting(
            "A,B,...",
            "Repeated games: an algorithm or a fixed strategy for each player, as in "
            "'sarsa alpha=0.1,tit-for-tat'. Default: all learn alike.",
            applies_to=REPEATED,
            depth=1,
        ),
    ]
    memory: Annotated[
        int,
        Setting(
            "N",
            "Repeated games: the rounds in a state. Default: 1.",
            whole(0, 64),
            applies_to=REPEATED,
        ),
    ]
    stable_for: Annotated[
        int,
        Setting(
            "N",
            "Repeated games: stop when no policy has changed for N rounds. Default: 100,000.",
            whole(1),
            applies_to=REPEATED,
        ),
    ]


class BertrandOptions(TypedDict, total=False):
    firms: Annotated[
        int,
        Setting("N", "bertrand: how many compete. Default: 2.", whole(2, 12), applies_to=PRICING),
    ]
    prices: Annotated[
        int,
        Setting(
            "N", "bertrand: how many a firm can set. Default: 15.", whole(2), applies_to=PRICING
        ),
    ]
    costs: Annotated[
        float | str | Sequence[float],
        Setting(
            "C,C,...",
            "bertrand: the unit cost, for all firms or for each. Default: 1.",
            applies_to=PRICING,
            depth=1,
        ),
    ]
    differentiation: Annotated[
        float,
        Setting(
            "MU",
            "bertrand: how unlike the products are. Default: 0.25.",
            real(0.01, 100),
            applies_to=PRICING,
        ),
    ]


class NimOptions(TypedDict, total=False):
    heaps: Annotated[
        str | Sequence[int],
        Setting(
            "N,N,...", "nim: the heaps. Default: 3,4,5.", applies_to="the built-in nim", depth=1
        ),
    ]


class GameOptions(RepeatedOptions, BertrandOptions, NimOptions, total=False):
    opponent: Annotated[
        Any,
        Setting(
            "WHO",
            "Games: fix the other players, which leaves an ordinary problem. One of random, "
            "perfect, RUN.npz, or a strategy such as tit-for-tat.",
            applies_to="a game",
        ),
    ]
    side: Annotated[
        int,
        Setting(
            "N",
            "Games: which player faces the opponent. Default: 1.",
            applies_to="a game with an --opponent",
        ),
    ]


class ProblemOptions(
    Aim,
    StateOptions,
    GymnasiumOptions,
    SimulatorOptions,
    GridOptions,
    TableOptions,
    FileOptions,
    BinningOptions,
    GameOptions,
    total=False,
):
    reward_noise: Annotated[
        float, Setting("SD", "Add Gaussian noise to every reward.", real(0), applies_to=MODEL)
    ]
