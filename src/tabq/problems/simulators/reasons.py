"""Why a simulator has no exact model, or cannot be called on many states at once."""

from tabq.problems.simulators.source import current_place

FEWER_BRANCHES = "Fewer draws, or draws with fewer values, would make it exact"
ALL_IN_THE_STATE = (
    "Keeping all that changes in the state, and drawing only from rng, would make it exact"
)


class NotExact(BaseException):
    """Why a simulator has no model. Not an Exception, so that users' handlers let it pass."""

    def __init__(self, cause: str, remedy: str, place: str | None = None) -> None:
        self.cause, self.place = cause, current_place() if place is None else place
        super().__init__(f"{cause}{f', at {self.place}' if self.place else ''}. {remedy}")


class HiddenState(NotExact):
    """The state is not all that the next step depends on."""


class NeedsValue(NotExact):
    """A continuous draw is used in a way that cannot be followed."""


class OneAtATime(BaseException):
    """Why users' code has to be called for one state at a time."""

    def __init__(self, cause: str, place: str = "") -> None:
        super().__init__(f"{cause}{f', at {place}' if place else ''}")


def too_many_branches(most: int, place: str | None = None) -> NotExact:
    return NotExact(
        f"the draws of one step can fall in more than {most:,} ways",
        f"{FEWER_BRANCHES}: one rng.binomial, say, in place of a draw for each customer",
        place,
    )
