"""Which column of a table plays which role."""

import re
import shlex
from collections.abc import Callable, Iterable, Mapping, Sequence

from tabq.errors import TabqError, one_of
from tabq.problems.labels import listed

# The usual names for each role, without case, spaces or punctuation. The role's own comes first.
NAMES = {
    "state": "state s obs observation idstatefrom from fromstate statefrom currentstate st states "
    "observations",
    "action": "action a act idaction at actions decision",
    "next_state": "nextstate sp s' state' s2 snext nexts sprime nextobs obsnext nextobservation "
    "idstateto to tostate stateto statenext newstate next st1 nextstates nextobservations",
    "probability": "probability p prob pr chance transitionprobability probabilities",
    "reward": "reward r rew rt rewards payoff",
    "cost": "cost costs",
    "done": "done dones isdone episodedone isepisodedone gameover isgameover",
    "terminated": "terminated terminal terminals terminations isterminal isterminated",
    "truncated": "truncated timeout timeouts truncations istruncated timelimittruncated",
    "episode": "episode ep episodeid idepisode episodes trajectory trajectoryid",
    "q": "q qvalue value",
    "best": "best",
}

Roles = dict[str, tuple[int, ...]]  # each role's columns, by position
Use = tuple[str, int]  # a role, and the place of one of its columns
ColumnNames = str | Iterable[str] | Mapping[str, object] | None  # as `columns=` gives them


class Schema:
    """The roles that a kind of table has, and the user's own names for them."""

    several: tuple[str, ...] = ("state", "next_state", "action", "measure")  # may span columns
    allows_none = False  # whether the word None may stand for a number that is not given

    def __init__(
        self, needed: Sequence[str], optional: Sequence[str], columns: ColumnNames = None
    ) -> None:
        self.needed = needed
        self.known = [*needed, *optional]
        self.given = _mapping(columns, [*self.known, "ignore"])
        self.mapped = {role: names for role, names in self.given.items() if role != "ignore"}
        self.ignored = {plain_name(name) for name in self.given.get("ignore", ())}
        names = [name for own in self.mapped.values() for name in own]
        self.positions = [*map(int, names)] if all(map(str.isdecimal, names)) else []

    def likeness(self, header: Sequence[str]) -> int:
        """How many of these cells are names that a header could hold."""
        names = {name for role in self.known for name in NAMES.get(role, "").split()}
        names |= {
            plain_name(name) for own in self.mapped.values() for name in own if not self.positions
        }
        return len(names & set(map(plain_name, header)))

    def roles(self, header: Sequence[str]) -> Roles:
        roles = {role: _named(header, names) for role, names in self.mapped.items()}
        taken = {place for places in roles.values() for place in places}
        free = {place: plain_name(name) for place, name in enumerate(header) if place not in taken}
        free = {place: name for place, name in free.items() if name not in self.ignored}
        if "state" in roles and "next_state" in self.known and "next_state" not in roles:
            following = [_following(plain_name(header[place]), free) for place in roles["state"]]
            if all(following):
                roles["next_state"] = tuple(places[0] for places in following)
        payoff_is_chosen = "reward" in roles or "cost" in roles
        for role in self.known:
            is_settled = role in roles or (role in ("reward", "cost") and payoff_is_chosen)
            if role in NAMES and not is_settled and (found := _usual(role, header, free)):
                roles[role] = found
        if "next_state" in self.known and not {"state", "next_state"} & roles.keys():
            roles |= _paired(free, roles)
        for role in {"state", "action"} & {*self.known} - roles.keys():  # as obs[0] and obs[1]
            if parts := tuple(p for p in free if _stem(header[p], "[") in NAMES[role].split()):
                roles[role] = parts
        self.complete(header, roles)
        self._check(header, roles)
        return roles

    def complete(self, header: Sequence[str], roles: Roles) -> None:
        """For a kind of table that can find more roles than the usual names give."""

    def readings(
        self, header: Sequence[str], roles: Roles, is_numeric: Callable[[int], bool]
    ) -> list[Use]:
        """The columns of a state that are read as numbers, and not as labels."""
        return []

    def durations(self, header: Sequence[str], roles: Roles) -> list[int]:
        """The columns with no role whose name says that they are the steps' durations."""
        free = self.unused(header, roles) if "duration" in {*self.known} - {*roles} else {}
        return [p for p in free if "duration" in (free[p], _stem(header[p], "(["))]

    def unused(self, header: Sequence[str], roles: Roles) -> dict[int, str]:
        """Their plain names, but for any that only numbers the rows."""
        used = {place for places in roles.values() for place in places}
        names = {place: plain_name(name) for place, name in enumerate(header) if place not in used}
        return {p: n for p, n in names.items() if n not in ("", "unnamed0", "index", *self.ignored)}

    def _check(self, header: Sequence[str], roles: Roles) -> None:
        if "reward" in roles and "cost" in roles:
            raise TabqError(
                "it has both a reward and a cost column. Choose one, as in "
                f"{option('reward', header, roles['reward'])}."
            )
        for role in self.needed:
            if role not in roles and not (role == "reward" and "cost" in roles):
                advice = {
                    "probability": " If the rows are logged steps, use `tabq fit`.",
                    "reward": " For rewards in a second table, add --rewards FILE."
                    * ("probability" in roles),
                }
                raise TabqError(
                    f"it has no {role} column among {listed([*filter(None, header)], 20)}. "
                    f"Name it with --columns {role}=NAME.{advice.get(role, '')}"
                )
        if "next_state" in roles and len(roles["state"]) != len(roles["next_state"]):
            raise TabqError("state and next_state must span the same number of columns.")
        for role, places in roles.items():
            if len(places) > 1 and role not in self.several:
                raise TabqError(f"{role} must be one column.")


def plain_name(name: str) -> str:
    return re.sub(r"[^\w']|_", "", re.sub("[\u2019\u2032]", "'", name.casefold()))


def option(role: str, header: Sequence[str], places: Iterable[int]) -> str:
    """The option that gives these columns that role, as a shell needs it."""
    return f"--columns {shlex.quote(role + '=' + '+'.join(spelled(role, header, places)))}"


def spelled(role: str, header: Sequence[str], places: Iterable[int]) -> list[str]:
    """The columns' names, without the marks that part names. Twins go by their positions."""
    plain = [*map(plain_name, header)]
    return [
        "".join(c if c.isprintable() and c not in ",+" else " " for c in header[place])
        if role == "ignore" or plain.count(plain[place]) == 1
        else str(place + 1)
        for place in places
    ]


def _stem(name: str, brackets: str) -> str:
    """The plain name before a bracket, if there is one."""
    return (
        plain_name(found[0]) if len(found := re.split(f"[{re.escape(brackets)}]", name)) > 1 else ""
    )


def _usual(role: str, header: Sequence[str], free: dict[int, str]) -> tuple[int, ...]:
    names = NAMES[role].split()
    found = [place for place, name in free.items() if name == names[0]]
    found = found or [place for place, name in free.items() if name in names]
    # A unit may follow, as in "Cost ($)".
    if not found and len(units := [p for p in free if _stem(header[p], "([") == names[0]]) == 1:
        found = units
    if len(found) > 1:
        raise TabqError(
            f"the columns {listed([header[place] for place in found])} could each be the {role}. "
            f"Rename one, or choose with --columns {role}=NAME."
        )
    return tuple(found)


def _named(header: Sequence[str], names: Sequence[str]) -> tuple[int, ...]:
    places = []
    for name in names:
        found = [place for place, cell in enumerate(header) if cell == name]
        found = found or [
            p for p, cell in enumerate(header) if plain_name(cell) == plain_name(name)
        ]
        if not found and name.isdecimal() and "0" not in header and 0 < int(name) <= len(header):
            found = [int(name) - 1]
        if len(found) != 1:
            count = "more than one column" if found else "no column"
            raise TabqError(f"it has {count} called {name!r} among {listed(header, 20)}.")
        places += found
    return tuple(places)


def _following(name: str, free: dict[int, str]) -> list[int]:
    forms = (f"next{name}", f"{name}next", f"{name}'")
    return [place for place, other in free.items() if name and other in forms]


def _paired(free: dict[int, str], roles: Roles) -> Roles:
    """A state in several columns, such as x and y beside next_x and next_y."""
    used = {place for places in roles.values() for place in places}
    pairs = [(p, after[0]) for p in free if p not in used and (after := _following(free[p], free))]
    return dict(zip(("state", "next_state"), zip(*pairs, strict=True), strict=False))


def _mapping(columns: ColumnNames, known: Sequence[str]) -> dict[str, list[str]]:
    """From a dict, or from text such as "state=x+y,action=move"."""
    if columns is None:
        return {}
    if not isinstance(columns, Mapping):
        texts = columns if isinstance(columns, list | tuple) else [columns]
        parts = [part.partition("=") for text in texts for part in str(text).split(",")]
        if not all(name.strip() for _, _, name in parts):
            raise TabqError(f"columns must read like state=x+y,action=move, not {columns!r}.")
        columns = {role: names.split("+") for role, _, names in parts}
    mapped = {}
    for role, names in columns.items():
        several = names if isinstance(names, list | tuple) and names else [names]
        mapped[one_of("column role", role, known)] = [str(name).strip() for name in several]
    return mapped
