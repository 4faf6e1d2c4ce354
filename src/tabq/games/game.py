"""`tabq.Game`: how to make a game of either kind."""

from abc import ABC

from tabq.errors import TabqError
from tabq.games import positions, repeated
from tabq.games.turns import TurnGame


class Game(ABC):  # noqa: B024
    """A problem with several learners. Build one with a `from_...` method."""

    from_payoffs = staticmethod(repeated.from_payoffs)
    from_functions = staticmethod(positions.from_functions)

    def __init__(self, *_: object, **__: object) -> None:
        raise TabqError("Make a game with Game.from_payoffs or Game.from_functions.")


Game.register(repeated.RepeatedGame)
Game.register(TurnGame)
