"""How far a run has got, whether it learns a table, a network or a game."""

from typing import Any

from tabq.runs.result import Result


class Work(Result):
    training: Any  # a learner part of the way through its problem
    options: dict[str, Any]  # those that shaped the problem
    stopped: str
    seconds: float

    @property
    def steps(self) -> int:
        return int(self.training.steps)

    @property
    def episodes(self) -> int:
        return int(self.training.episodes)

    @property
    def settings(self) -> dict[str, Any]:
        """`tabq.train(problem, **run.settings)` repeats the run."""
        unit = "episodes" if self.stopped == "episodes" else "steps"
        return dict(self.training.settings.as_dict()) | {unit: getattr(self, unit)} | self.options

    def work(self) -> dict[str, Any]:
        """Its part of the summary."""
        names = ("steps", "episodes", "seconds", "stopped", "warnings", "settings")
        return {name: getattr(self, name) for name in names}

    def say(self, words: str) -> None:
        """Shows how a long check is going. The driver replaces it while someone is watching."""
