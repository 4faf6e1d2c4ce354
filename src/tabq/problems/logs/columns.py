"""Which column of a log plays which role. With no next state, the log is a history of units."""

from collections.abc import Callable, Sequence
from itertools import compress

from tabq.errors import TabqError
from tabq.problems.labels import listed
from tabq.problems.logs.bins import Cut, cuts_for
from tabq.problems.tables.columns import ColumnNames, Roles, Schema, Use, option, spelled
from tabq.problems.tables.endings import END_NAME

_OPTIONAL = ("next_state", "cost", "done", "terminated", "truncated", "episode", "time")
_OPTIONAL_AMOUNTS = ("duration", "measure")
_UNITS = (
    "unit machine asset device equipment engine vehicle serial patient subject customer user "
    "account session case run game trial"
)
UNITS = {unit + tail for unit in _UNITS.split() for tail in ("", "id", "no", "number")}
COUNTERS = ("step", "timestep", "stepid", "stepindex", "stepnumber", "cycle", "period", "seq")
# The first group with a column in the log orders it: by its first column, then its second...
_CLOCKS = (
    *((name,) for name in (*COUNTERS, "timestamp", "datetime")),
    ("year", "quarter", "month", "week", "date", "day", "hour", "minute", "time"),
    ("t",),
)


class LogSchema(Schema):
    several = (*Schema.several, "episode", "time")

    def __init__(self, columns: ColumnNames, bins: object) -> None:
        super().__init__(("state", "action", "reward"), _OPTIONAL + _OPTIONAL_AMOUNTS, columns)
        self.bins = bins
        self.cuts: list[Cut] = []  # for each of the first file's state columns
        self.is_state_guessed = False

    def complete(self, header: Sequence[str], roles: Roles) -> None:
        if "next_state" in roles or "action" not in roles:
            return
        if "episode" not in self.mapped:
            free = self.unused(header, roles)
            units = [place for place in free if free[place] in UNITS] + [*roles.get("episode", ())]
            if len(units) > 1:
                raise TabqError(
                    f"the columns {listed([header[p] for p in units])} could each tell its "
                    f"episodes apart. Choose with {option('episode', header, units[:1])}, or "
                    f"{option('episode', header, units)}."
                )
            if units := units or [place for place in free if free[place] == "id"]:
                roles["episode"] = (units[0],)
        if "time" not in roles and (clock := _clock(self.unused(header, roles))):
            roles["time"] = clock
        if "state" not in roles:
            rest = [p for p, n in self.unused(header, roles).items() if not END_NAME.fullmatch(n)]
            if len(rest) > 1:
                raise self._which_are_known(header, rest)
            if rest and {"episode", "time"} & roles.keys():
                roles["state"], self.is_state_guessed = (rest[0],), True

    def readings(
        self, header: Sequence[str], roles: Roles, is_numeric: Callable[[int], bool]
    ) -> list[Use]:
        if self.bins is None:
            return []
        state = roles["state"]
        cuts = cuts_for(self.bins, [header[p] for p in state], [*map(is_numeric, state)])
        self.cuts = self.cuts or cuts
        return [(r, p) for r in ("state", "next_state") for p in compress(roles.get(r, ()), cuts)]

    def _which_are_known(self, header: Sequence[str], rest: list[int]) -> TabqError:
        return TabqError(
            f"no column is called state. Which of {listed([header[p] for p in rest], 20)} are "
            "known before the action is chosen? One that shows how the step turned out, such as "
            "the day's sales, would let the policy see the future. Delete any such name from this "
            "option, or from the Python keyword below it, and add the rest:",
            option("state", header, rest),
            f"columns={self.given | {'state': spelled('state', header, rest)}}",
        )


def _clock(free: dict[int, str]) -> tuple[int, ...]:
    for group in _CLOCKS:
        # A date says all that a year, a month or a day of the week does.
        wanted = (
            ("date", "hour", "minute", "time") if "date" in {*group} & {*free.values()} else group
        )
        if found := tuple(place for name in wanted for place in free if free[place] == name):
            return found
    dated = tuple(place for place, name in free.items() if name.endswith(("date", "timestamp")))
    return dated if len(dated) == 1 else ()
