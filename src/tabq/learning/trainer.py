"""What a run asks of a learner, whether its Q-function is a table or a network."""

from typing import Protocol

from tabq.arrays import Ints
from tabq.learning.episodes import Curve
from tabq.settings.declaration import Settings


class Trainer(Protocol):
    """A learner part of the way through a problem."""

    replay_failed: bool  # its world did not repeat itself, so it may differ from an unbroken run

    @property
    def settings(self) -> Settings: ...
    @property
    def steps(self) -> int: ...
    @property
    def episodes(self) -> int: ...
    @property
    def visits(self) -> Ints | None: ...
    @property
    def curve(self) -> Curve: ...

    def compile(self) -> None:
        """Do whatever is slow only the first time."""

    def advance(self, step_limit: int, episode_limit: int = ...) -> None:
        """Learn until the totals reach either limit. How it is split up changes nothing."""

    def lend_world(self) -> None:
        """Call before anything else steps the world that it learns in."""
