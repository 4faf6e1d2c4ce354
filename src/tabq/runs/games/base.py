"""What a run on either kind of game does for the driver, and for saving and resuming."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np

from tabq.errors import TabqError
from tabq.learning.own_code import pack_settings, unpack_settings
from tabq.problems.sources import open_problem_or_game
from tabq.runs.archive import Archive, plain
from tabq.runs.training.work import Work

WORK = [("exact", bool), ("steps", np.int64), ("episodes", np.int64), ("seconds", float)]


@dataclass(eq=False, repr=False)
class GameRun(Work):
    game_type: ClassVar[Any]
    training_type: ClassVar[Any]  # made from a game and the settings that were given
    row: ClassVar[Any]  # a dtype: the attributes that `compare` keeps of each run
    exact: ClassVar = True

    training: Any
    options: dict[str, Any]
    stopped: str = "interrupted"
    seconds: float = 0.0
    checks: list[list[float]] = field(default_factory=list)

    @classmethod
    def new(
        cls, game: Any, options: dict[str, Any], given: dict[str, Any], by_episodes: bool = False
    ) -> Self:
        return cls(cls.training_type(game, given), options)

    @property
    def largest_gap(self) -> float:
        return float(max(self.best_response_gaps))

    @property
    def best_response_gaps(self) -> list[float]:
        raise NotImplementedError

    def paths(self) -> list[Any]:
        """Any curves for `compare` to average."""
        return []

    def prepare(self) -> int:
        self.training.advance(self.steps)
        return 1 + 20_000 // int(self.training.step_cost)

    def fall_back_on(self, given: Any) -> None:
        raise TabqError("fallback does not apply to a game.")

    def replay(self, *_: Any, **__: Any) -> None:
        raise TabqError("A game has no film. Draw it with --plot.")

    def to_archive(self) -> Archive:
        game, arrays = self.training.game.packed()
        header = {"game": game, "settings": pack_settings(self.training.settings.as_dict())}
        header |= plain({n: getattr(self, n) for n in ("options", "stopped", "seconds", "checks")})
        return Archive(self.kind, header, arrays | self.training.arrays())

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        _, header, arrays = archive
        game = cls.game_type.unpacked(header["game"], arrays)
        training = cls.training_type(game, unpack_settings(header["settings"]))
        training.restore(arrays)
        checks = [list(map(float, check)) for check in header["checks"]]
        progress = str(header["stopped"]), float(header["seconds"])
        return cls(training, dict(header["options"]), *progress, checks)

    def resumed(self, source: Any, options: dict[str, Any], given: dict[str, Any]) -> Self:
        """A copy to go on with. Whatever is given again must be as it was."""
        game: Any
        game = saved = self.training.game
        if source is not None or options:
            # The saved players stand, so that a file's word is never taken for which code to run.
            kept = {name: value for name, value in self.options.items() if name != "players"}
            asked = kept | options if isinstance(source, str) else options
            game = open_problem_or_game(saved if source is None else source, **asked)
            if type(game) is type(saved) and "players" not in options:
                game = game.seating(saved)
        before = self.training.settings.as_dict()
        training = self.training_type(game, before | given) if type(game) is type(saved) else None
        if training is None or training.game.fingerprint != saved.fingerprint:
            other = "other options or players" if game.name == saved.name else game.name
            raise TabqError(
                f"The saved run was trained on {saved.name}, and cannot go on with {other}."
            )
        for name, value in training.settings.as_dict().items():
            if str(was := before.get(name)) != str(value):
                raise TabqError(f"A resumed run keeps its settings: {name} was {was}, not {value}.")
        for name in training.absent:
            raise TabqError(
                f"This run's {name} was code of your own, which a file cannot hold. Resume it in "
                "Python, and pass that again."
            )
        training.restore(self.training.arrays())
        return type(self)(training, self.options, self.stopped, self.seconds, [*self.checks])
