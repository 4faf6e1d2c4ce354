"""The run of linear Q-learning on tiles."""

from dataclasses import dataclass
from typing import Any, Self

from tabq.learning.approximate.settings import settle_tiles
from tabq.learning.approximate.tile_training import TileTraining, tile_settings_for, view_of
from tabq.problems.problem import Problem
from tabq.training.online_run import OnlineRun, encoder_in


@dataclass(eq=False, repr=False, kw_only=True)
class TileRun(OnlineRun):
    """What `tabq.train` returns for tiles."""

    training: TileTraining
    kind, step_size = "tiles", "other --tiles or --alpha"

    @staticmethod
    def new_training(problem: Problem, given: dict[str, Any]) -> TileTraining:
        settings, encoder = tile_settings_for(problem, given)
        return TileTraining(encoder, problem, settings)

    @staticmethod
    def saved_training(
        problem: Problem, header: dict[str, Any], given: dict[str, Any]
    ) -> TileTraining:
        encoder = encoder_in(header, problem, view_of(problem))
        return TileTraining(encoder, problem, settle_tiles(given, {}))

    @property
    def method(self) -> str:
        rule = "Q(lambda)" if self.training.settings.lam else "Q-learning"
        return f"Linear {rule} with tile coding"

    def continued(self, given: dict[str, Any]) -> Self:
        kept = self.training.settings.as_dict()
        self.refuse_changes(settle_tiles(given, kept).as_dict())
        return self.from_archive(self.to_archive(), self.problem, kept)
