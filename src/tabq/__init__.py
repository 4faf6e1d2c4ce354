"""tabq: Q-learning that you can check."""

from importlib import import_module
from typing import TYPE_CHECKING

from tabq.errors import TabqError

if TYPE_CHECKING:
    from tabq.checking.check import check as check
    from tabq.comparison.comparing import Comparison as Comparison
    from tabq.comparison.comparing import compare as compare
    from tabq.comparison.sweeping import sweep as sweep
    from tabq.games.game import Game as Game
    from tabq.interruption import Interrupted as Interrupted
    from tabq.laboratory.launch import lab as lab
    from tabq.learning.approximate.training import Diverged as Diverged
    from tabq.learning.tabular.agent import Agent as Agent
    from tabq.learning.tabular.parts import Explorer as Explorer
    from tabq.learning.tabular.parts import Rule as Rule
    from tabq.loading.loading import load as load
    from tabq.offline.fitting import fit as fit
    from tabq.offline.logging_episodes import write_log as write_log
    from tabq.offline.result import Fit as Fit
    from tabq.problems.grid import Grid as Grid
    from tabq.problems.mdp import MDP as MDP
    from tabq.problems.simulators.simulator import Simulator as Simulator
    from tabq.results.evaluating import evaluate as evaluate
    from tabq.results.grading import grade as grade
    from tabq.results.solving import Solution as Solution
    from tabq.results.solving import solve as solve
    from tabq.results.tuning import tune as tune
    from tabq.training.experiment import Experiment as Experiment
    from tabq.training.fitted_run import FittedRun as FittedRun
    from tabq.training.network_run import DeepRun as DeepRun
    from tabq.training.table_run import Run as Run
    from tabq.training.tile_run import TileRun as TileRun
    from tabq.training.train import train as train

__version__ = "0.1.0"

# Loaded on first use, so that `tabq --help` does not wait for NumPy and Numba.
_HOMES = {
    "Agent": "tabq.learning.tabular.agent",
    "Explorer": "tabq.learning.tabular.parts",
    "Rule": "tabq.learning.tabular.parts",
    "Game": "tabq.games.game",
    "Grid": "tabq.problems.grid",
    "MDP": "tabq.problems.mdp",
    "Simulator": "tabq.problems.simulators.simulator",
    "Interrupted": "tabq.interruption",
    "Run": "tabq.training.table_run",
    "Solution": "tabq.results.solving",
    "evaluate": "tabq.results.evaluating",
    "fit": "tabq.offline.fitting",
    "write_log": "tabq.offline.logging_episodes",
    "check": "tabq.checking.check",
    "compare": "tabq.comparison.comparing",
    "Experiment": "tabq.training.experiment",
    "DeepRun": "tabq.training.network_run",
    "FittedRun": "tabq.training.fitted_run",
    "TileRun": "tabq.training.tile_run",
    "Diverged": "tabq.learning.approximate.training",
    "Fit": "tabq.offline.result",
    "Comparison": "tabq.comparison.comparing",
    "grade": "tabq.results.grading",
    "lab": "tabq.laboratory.launch",
    "load": "tabq.loading.loading",
    "solve": "tabq.results.solving",
    "sweep": "tabq.comparison.sweeping",
    "train": "tabq.training.train",
    "tune": "tabq.results.tuning",
}

__all__ = ["TabqError"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tabq' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return sorted(__all__)
