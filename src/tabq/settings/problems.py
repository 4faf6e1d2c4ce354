"""The options that shape a problem, and what is asked of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, Any, TypedDict

from tabq.settings.declaration import Setting, real, switch, whole

MODEL = "a problem with a model"
MAX_STATES, MAX_BRANCHES = 5_000_000, 5_000_000

_for_grids = partial(Setting, applies_to="a grid")
_for_tables = partial(Setting, applies_to="a table", sweepable=False)
_for_simulators = partial(Setting, applies_to="a simulator", sweepable=False)
_for_boxes = partial(Setting, applies_to="an environment with continuous observations")
_for_repeated = partial(Setting, applies_to="a repeated game")
_for_pricing = partial(Setting, applies_to="the built-in pricing game")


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
        Setting(
            "",
            "Aim for the best long-run reward a step, or a unit of time.",
            switch,
            sweepable=False,
        ),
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
        _for_tables(
            "ROLE=NAME,...",
            "Tables: columns by name or by position, as in 'state=x+y,cost=Spend' or 'state=1'.",
            repeatable=True,
        ),
    ]
    sheet: Annotated[str, _for_tables("NAME", "Tables: which sheet of a workbook.")]


class FileOptions(TypedDict, total=False):
    rewards: Annotated[
        Any,
        _for_tables(
            "FILE", "Tables: a second table, of rewards or costs by state or by state and action."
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
    slip: Annotated[float, _for_grids("0..1", "Grids: the probability of going sideways instead.")]
    step_reward: Annotated[float, _for_grids("R", "Grids: what a move pays.")]
    wind: Annotated[
        str | Sequence[int],
        _for_grids("N,N,...", "Grids: the upward push in each column.", depth=1),
    ]
    legend: Annotated[
        str | Mapping[str, Any],
        _for_grids("TEXT", "Grids: other letters, as in 'w=wall,a=start,b=10'.", sweepable=False),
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
        _for_simulators(
            "true|false", "Simulators: try for an exact model. Default: its own, or true.", switch
        ),
    ]
    max_states: Annotated[
        int,
        _for_simulators(
            "N",
            f"Simulators: the most states in a model. Default: its own, or {MAX_STATES:,}.",
            whole(1, 2**31 - 2),
        ),
    ]
    max_branches: Annotated[
        int,
        _for_simulators(
            "N",
            f"Simulators: the most step calls for a model. Default: its own, or {MAX_BRANCHES:,}.",
            whole(1),
        ),
    ]


class BinningOptions(TypedDict, total=False):
    bins: Annotated[
        int | str | Sequence[int],
        _for_boxes(
            "N,N,...", "Cut each dimension of a Box observation into this many intervals.", depth=1
        ),
    ]
    ranges: Annotated[
        str | Sequence[Any],
        _for_boxes(
            "LOW:HIGH,...",
            "Each dimension's range, for bins, tiles or a network. Default: auto, from a short "
            "pilot run.",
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
        _for_repeated(
            "A,B,...",
            "Repeated games: an algorithm or a fixed strategy for each player, as in "
            "'sarsa alpha=0.1,tit-for-tat'. Default: all learn alike.",
            depth=1,
        ),
    ]
    memory: Annotated[
        int, _for_repeated("N", "Repeated games: the rounds in a state. Default: 1.", whole(0, 64))
    ]
    stable_for: Annotated[
        int,
        _for_repeated(
            "N",
            "Repeated games: stop when no policy has changed for N rounds. Default: 100,000.",
            whole(1),
        ),
    ]


class BertrandOptions(TypedDict, total=False):
    firms: Annotated[
        int, _for_pricing("N", "bertrand: how many compete. Default: 2.", whole(2, 12))
    ]
    prices: Annotated[
        int, _for_pricing("N", "bertrand: how many a firm can set. Default: 15.", whole(2))
    ]
    costs: Annotated[
        float | str | Sequence[float],
        _for_pricing(
            "C,C,...", "bertrand: the unit cost, for all firms or for each. Default: 1.", depth=1
        ),
    ]
    differentiation: Annotated[
        float,
        _for_pricing(
            "MU", "bertrand: how unlike the products are. Default: 0.25.", real(0.01, 100)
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
