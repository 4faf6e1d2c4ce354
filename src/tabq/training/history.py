"""What every run keeps of its training, whether it learns a table, a network or a game."""

from dataclasses import dataclass, field
from typing import Any

from tabq.errors import TabqError
from tabq.learning.tabular.own_code import pack_settings
from tabq.results.archive import plain
from tabq.results.result import Result
from tabq.settings.learning import HELPS


@dataclass(eq=False, repr=False, kw_only=True)
class Trained(Result):
    training: Any  # a learner part of the way through its problem
    options: dict[str, Any]  # those that shaped the problem
    stopped: str = "interrupted"
    seconds: float = 0.0
    checks: list[Any] = field(default_factory=list)  # how the policy stood along the way
    notes: list[str] = field(default_factory=list)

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

    @property
    def warnings(self) -> list[str]:
        """Why the run fell short, and what to change."""
        raise NotImplementedError

    def fall_back_on(self, given: Any) -> None:
        raise TabqError("fallback applies to a table that may not have visited every state.")

    def hold_against(self, given: Any) -> None:
        raise TabqError("In a game, baseline needs an --opponent.")

    def refuse_changes(self, asked: dict[str, Any]) -> None:
        kept = self.training.settings.as_dict()
        for name, value in asked.items():
            if str(was := kept.get(name, False if name in HELPS else None)) != str(value):
                raise TabqError(f"A resumed run keeps its settings: {name} was {was}, not {value}.")

    def history(self) -> dict[str, Any]:
        """Its part of the summary."""
        names = ("steps", "episodes", "seconds", "stopped", "warnings", "settings")
        return {name: getattr(self, name) for name in names}

    def packed_history(self) -> dict[str, Any]:
        header = {name: getattr(self, name) for name in ("stopped", "seconds", "checks", "notes")}
        settings = pack_settings(self.training.settings.as_dict())
        return header | {"settings": settings, "options": plain(self.options)}

    @staticmethod
    def history_in(header: dict[str, Any]) -> dict[str, Any]:
        """The fields that `packed_history` saved."""
        return {
            "options": dict(header["options"]),
            "stopped": str(header["stopped"]),
            "seconds": float(header["seconds"]),
            "checks": [list(map(float, check)) for check in header["checks"]],
            "notes": list(map(str, header["notes"])),
        }
