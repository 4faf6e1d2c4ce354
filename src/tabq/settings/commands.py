"""What each command takes, and so the Python call of the same name."""

import os
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypedDict

from tabq.settings.declaration import Setting, choice, real, switch, whole
from tabq.settings.learning import Budgeted, Seeded, TabularSettings
from tabq.settings.networks import NetworkSettings, TileOptions
from tabq.settings.problems import (
    Aim,
    Goal,
    GridOptions,
    GymnasiumOptions,
    NimOptions,
    ProblemOptions,
    TableOptions,
)


class PlotOption(TypedDict, total=False):
    plot: Annotated[
        str | os.PathLike[str] | None, Setting("FILE", "Write a plot, as .png, .svg or .pdf.")
    ]


class OutputOptions(PlotOption, total=False):
    out: Annotated[
        str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None,
        Setting(
            "FILE",
            "Write the whole result (.npz), its table (.csv), its decision rules (.md) or a "
            "module with act(state) (.py).",
            repeatable=True,
        ),
    ]


class LimitOptions(TypedDict, total=False):
    subject_to: Annotated[
        str | Iterable[str] | None,
        Setting(
            "LIMIT",
            "Keep a measure within a limit, as in 'lost<=0.25' or 'served>=4'.",
            repeatable=True,
            sweepable=False,
        ),
    ]


class ExperimentSettings(TabularSettings, ProblemOptions, total=False):
    pass


class RunSettings(
    TabularSettings, Budgeted, ProblemOptions, TileOptions, NetworkSettings, total=False
):
    """All that makes one run, and so all that `compare` can sweep."""


class BaselineOption(TypedDict, total=False):
    baseline: Annotated[
        Any,
        Setting("RULE", "Compare with your own policy: FILE.py:NAME, a table, or one action."),
    ]


class TrainSettings(RunSettings, BaselineOption, OutputOptions, total=False):
    subject_to: Annotated[Any, Setting("LIMIT", "Refused: only solve can keep to a limit.")]
    fallback: Annotated[
        Any,
        Setting(
            "ACTION",
            "What to do in a state never visited: an action, a file that holds a policy, or "
            "FILE.py:NAME. Default: the first allowed action.",
        ),
    ]
    resume: Annotated[
        Any, Setting("RUN.npz", "Go on from a saved run. A budget counts further steps.")
    ]


class ManyRuns(Seeded, PlotOption, total=False):
    workers: Annotated[int, Setting("N", "How many cores to use. Default: all.", whole(1, 4096))]
    scheduler: Annotated[Any, Setting("ADDRESS", "Run on the Dask cluster at this address.")]
    out: Annotated[
        Any,
        Setting("FILE.csv", "A row for each run. The same command resumes.", repeatable=True),
    ]


class ManySeeds(ManyRuns, total=False):
    seeds: Annotated[
        int, Setting("N", "Seeds for each combination, from --seed on.", whole(1, 10**7), 20)
    ]


class CompareSettings(RunSettings, ManySeeds, total=False):
    pass


class SweepSettings(RunSettings, ManyRuns, total=False):
    pass


class SolveSettings(Goal, LimitOptions, ProblemOptions, OutputOptions, total=False):
    tolerance: Annotated[float, Setting("ERROR", "The error bound to prove.", real(1e-300), 1e-6)]
    epsilon: Annotated[
        float, Setting("0..1", "Find the best epsilon-greedy policy instead.", real(0, 1))
    ]


class EvaluateSettings(Goal, Seeded, ProblemOptions, BaselineOption, total=False):
    pass


class GradeSettings(EvaluateSettings, LimitOptions, PlotOption, total=False):
    out: Annotated[
        Any,
        Setting("FILE.csv", "Write the Q-table or, of several, a row for each.", repeatable=True),
    ]


class TuneSettings(EvaluateSettings, PlotOption, total=False):
    param: Annotated[
        str | Iterable[str] | Mapping[str, Any],
        Setting(
            "NAME=VALUES",
            "A parameter of the decision rule: whole numbers as 10..18 or 0..100..5, choices as "
            "a,b,c, or a real interval as 0.5:2.",
            repeatable=True,
        ),
    ]
    steps: Annotated[
        float,
        Setting(
            "N",
            "With no model, the steps in each round of elimination. Default: 100,000, or 5,000,000 "
            "where the simulator can be vectorised.",
            whole(1),
        ),
    ]
    out: Annotated[
        Any,
        Setting(
            "FILE",
            "Write the result (.npz), each candidate's value (.csv) or the rule as a module (.py).",
            repeatable=True,
        ),
    ]


ALGORITHMS = {"q-learning": "Q-learning", "sarsa": "SARSA", "expected-sarsa": "Expected SARSA"}
_SECONDS = real(0.1, 86_400)


class CheckSettings(TypedDict, total=False):
    algorithm: Annotated[
        str,
        Setting(
            "NAME", f"What was meant: {', '.join(ALGORITHMS)}.", choice(ALGORITHMS), "q-learning"
        ),
    ]
    function: Annotated[
        str, Setting("NAME", "What to check in a file. Default: its update and its choice.")
    ]
    q: Annotated[
        Any, Setting(None, "Your own table, if it is a parameter. It is looked at, not changed.")
    ]
    strict: Annotated[
        bool, Setting("", "Count matters of style, such as how ties break, as mistakes.", switch)
    ]
    timeout: Annotated[float, Setting("SECONDS", "The time for each file.", _SECONDS, 60)]
    out: Annotated[Any, Setting("FILE.csv", "Write a row for each file.", repeatable=True)]


class GradesSettings(GradeSettings, total=False):
    timeout: Annotated[
        float, Setting("SECONDS", "With several tables, the time for each.", _SECONDS, 60)
    ]


class FitSettings(Goal, Aim, Seeded, TableOptions, OutputOptions, total=False):
    pessimism: Annotated[
        float, Setting("C", "The penalty on actions with few logged rows.", real(0, 1e6), 2.0)
    ]
    bins: Annotated[
        Any,
        Setting("N", "Cut measured columns into N ranges, or by column: 'wear=4,heat=60:80'."),
    ]
    baseline: Annotated[
        Any,
        Setting("RULE", "Compare with your own policy: a table, FILE.py:NAME, or one action."),
    ]
    ask: Annotated[Any, Setting("STATE", "Show the advice for this state.", repeatable=True)]


class LogSettings(Goal, Seeded, ProblemOptions, total=False):
    policy: Annotated[
        Any,
        Setting(
            "POLICY",
            "What to follow: random, optimal, an action, a file or FILE.py:NAME.",
            default="random",
        ),
    ]
    epsilon: Annotated[
        float, Setting("0..1", "The probability of a random action instead.", real(0, 1), 0)
    ]
    steps: Annotated[float, Setting("N", "Stop after this many rows. Default: 10,000.", whole(1))]
    episodes: Annotated[float, Setting("N", "Stop after this many episodes.", whole(1))]


class ShowSettings(OutputOptions, total=False):
    seed: Annotated[int, Setting("N", "The seed of the episode for --replay.", whole(), 0)]


class PlaySettings(NimOptions, total=False):
    side: Annotated[int, Setting("N", "Which player you are, 1 or 2. Default: 1.")]
    game: Annotated[Any, Setting("PROBLEM", "The game, for a table that does not hold it.")]
    seed: Annotated[int, Setting("N", "The seed for chance moves. Default: new each time.")]


# The lab's cap follows the map, and its card shows the textbook's update, with one gamma.
NOT_IN_THE_LAB = ("episode_cap", "free_step_gamma", "restarts", "replay_counts")


class LabSettings(TabularSettings, GymnasiumOptions, GridOptions, total=False):
    port: Annotated[
        int,
        Setting("N", "The port to serve on. Default: 8765, or the next free one.", whole(0, 65535)),
    ]
