"""What a run on either kind of game does for `compare`, and for saving and resuming."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.learning.tabular.own_code import unpack_settings
from tabq.problems.sources import open_problem_or_game
from tabq.results.archive import Archive
from tabq.training.history import Trained

WORK = [("exact", bool), ("steps", np.int64), ("episodes", np.int64), ("seconds", float)]


class GameRun(Trained):
    kind: ClassVar[str]  # of its archive
    game_type: ClassVar[Any]
    training_type: ClassVar[Any]  # made from a game and the settings that were given
    row: ClassVar[Any]  # a dtype: the attributes that `compare` keeps of each run
    exact: ClassVar = True

    @property
    def largest_gap(self) -> float:
        return float(max(self.best_response_gaps))

    @property
    def best_response_gaps(self) -> list[float]:
        raise NotImplementedError

    def paths(self) -> list[Floats]:
        """Any curves for `compare` to average."""
        return []

    def to_archive(self) -> Archive:
        game, arrays = self.training.game.packed()
        header = self.packed_history() | {"game": game}
        return Archive(self.kind, header, arrays | self.training.arrays())

    @classmethod
    def from_archive(cls, archive: Archive) -> Self:
        _, header, arrays = archive
        game = cls.game_type.unpacked(header["game"], arrays)
        training = cls.training_type(game, unpack_settings(header["settings"]))
        training.restore(arrays)
        return cls(training=training, **cls.history_in(header))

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
        self.refuse_changes(training.settings.as_dict())
        for name in training.absent:
            raise TabqError(
                f"This run's {name} was code of your own, which a file cannot hold. Resume it in "
                "Python, and pass that again."
            )
        training.restore(self.training.arrays())
        return replace(self, training=training, checks=[*self.checks], notes=[*self.notes])
