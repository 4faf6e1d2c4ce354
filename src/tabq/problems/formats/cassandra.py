"""Cassandra's .mdp format, which is his POMDP format without observations.

Line breaks mean nothing in it, what is not given is 0, and a later entry replaces an earlier one.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from tabq.arrays import Floats, Ints
from tabq.errors import TabqError, number, one_of, suggestion, whole_number
from tabq.problems.formats.wildcards import ANY, MOST_ENTRIES, WildcardArray
from tabq.problems.horizon import Unrolled
from tabq.problems.mdp import MDP
from tabq.problems.probabilities import UNIFORM_START, normalised, normalised_start

_PREAMBLE = ("discount", "horizon", "values", "states", "actions")
_KEYWORDS = {*_PREAMBLE, "observations", "start", "T", "R", "O"}
_TOKEN = re.compile(r"[^\s:]+|:")
_COMMENT = re.compile(r"#[^\r\n]*")
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*+|\.\d++)([eE][-+]?\d+)?")
_SIGN_APART = re.compile(r"(?<!\S)([-+]) (?=[\d.])")
POMDP = (
    "it is a POMDP: the agent sees observations, and not the state. tabq solves only MDPs. "
    "To let the agent see the state, delete the observations line and the O entries."
)


def is_cassandra(text: str) -> bool:
    return all(re.search(rf"(?m)^[ \t]*{word}[ \t]*:", text) for word in ("states", "actions"))


def mdp_from_cassandra(text: str, name: str) -> MDP:
    text = _COMMENT.sub("", text)
    reader = _Reader(_TOKEN.findall(text))
    try:
        reader.read()
    except TabqError as error:
        if str(error) == POMDP:
            raise
        token = next(islice(_TOKEN.finditer(text), reader.at, None))
        raise TabqError(f"Line {len(text[: token.end()].splitlines())}: {error}") from None
    return reader.to_mdp(name)


class _Reader:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens, self.at = tokens, 0  # the first token of the statement in hand
        self.preamble: dict[str, Any] = {}
        self.places: dict[str, dict[str, int]] = {}  # of the states' and the actions' names
        self.start: Floats | None = None
        self.entries: dict[str, WildcardArray] = {}  # T and R

    def read(self) -> None:
        for keyword, fields, data in self._statements():
            if keyword in ("observations", "O"):
                raise TabqError(POMDP)
            if keyword in _PREAMBLE:
                self._declare(keyword, data)
            elif missing := [word for word in ("states", "actions") if word not in self.preamble]:
                raise TabqError(f"{keyword} must come after the line '{missing[0]}: ...'.")
            elif keyword.startswith("start"):
                self._begin(keyword, data)
            else:
                self._enter(keyword, fields, data)

    def to_mdp(self, name: str) -> MDP:
        if not self.entries:
            raise TabqError("it gives no transitions, such as 'T: action : state : next 1.0'.")
        states, actions = self.preamble["states"], self.preamble["actions"]
        cells = self.entries["T"].not_zero()
        action, state, next_state = np.unravel_index(cells, self.entries["T"].shape)
        pair = state * len(actions) + action

        def place(pair: int) -> str:
            state, action = divmod(int(pair), len(actions))
            return f"T: {actions[action]} : {states[state]}"

        if not (counts := np.bincount(pair, minlength=len(states) * len(actions))).all():
            raise TabqError(
                f"{place(int(counts.argmin()))}: the probabilities add up to 0, not 1. In this "
                "format every action needs transitions from every state."
            )
        probability, notes = normalised(pair, self.entries["T"].at(cells), place)
        reward, costs = self.entries["R"].at(cells), self.preamble.get("values") == "cost"
        if "values" not in self.preamble:
            notes += ("There is no values line, so R was read as rewards, not costs.",)
        mdp = MDP.from_outcomes(
            states,
            actions,
            state=state,
            action=action,
            next_state=next_state,
            probability=probability,
            reward=0 - reward if costs else reward,
            start=self._uniform() if self.start is None else self.start,
            name=name,
            gamma=self.preamble.get("discount"),
            costs=costs,
            notes=(*notes, UNIFORM_START) if self.start is None else notes,
        )
        return Unrolled(mdp, self.preamble["horizon"]) if "horizon" in self.preamble else mdp

    def _statements(self) -> Iterator[tuple[str, list[str], list[str]]]:
        """Each keyword, the fields between its colons, and what follows them."""
        tokens, end = [*self.tokens, "", ":", ":"], len(self.tokens)
        while (at := self.at) < end:
            colon = tokens.index(":", at)
            keyword = " ".join(tokens[at : min(colon, at + 3)]).strip()
            if keyword not in _KEYWORDS and keyword not in ("start include", "start exclude"):
                raise TabqError(
                    f"{(keyword or ':')[:40]!r} is not part of Cassandra's .mdp format, whose "
                    f"lines begin with {':, '.join(_PREAMBLE)}:, start:, T: or R:."
                )
            fields = []
            # Taken by position, since an action may well be called R.
            while keyword in ("T", "R", "O") and tokens[colon] == ":" and colon < end:
                fields.append(tokens[colon + 1])
                colon += 2
            first = colon + (not fields)
            after = tokens.index(":", min(first, end)) - 1
            after -= tokens[after] in ("include", "exclude") and tokens[after - 1] == "start"
            data = tokens[first:after]
            if len(fields) > 1 and (not data or (len(fields) > 3 and fields[-1] in "+-")):
                data.insert(0, fields.pop())  # a colon came before the number
            if keyword not in ("states", "actions") and ("-" in data or "+" in data):
                data = _SIGN_APART.sub(r"\1", " ".join(data)).split()
            yield keyword, fields, data
            self.at = max(first, after)

    def _declare(self, keyword: str, data: list[str]) -> None:
        if keyword in self.preamble:
            raise TabqError(f"{keyword} is given twice.")
        value: Any = " ".join(data[:3])
        if keyword == "discount":
            value = number(keyword, value, 0, 1)
        elif keyword == "horizon":
            value = whole_number(keyword, value, 1)
        elif keyword == "values":
            value = one_of("kind of values", value.removesuffix("s"), ("reward", "cost"))
        elif len(data) < 2 and (not data or _NUMBER.fullmatch(value)):
            value = range(whole_number(f"The number of {keyword}", value, 1, MOST_ENTRIES))
            self.places[keyword] = {}
        else:
            value = [name for word in data if (name := word.rstrip(","))]
            self.places[keyword] = {name: place for place, name in enumerate(value)}
            if not value or len(self.places[keyword]) < len(value) or "*" in value:
                raise TabqError(f"the {keyword} need different names, and none may be *.")
            # A number always stands for a place, so as a name it must be its own.
            for place, name in enumerate(value):
                if _NUMBER.fullmatch(name) and name != str(place):
                    raise TabqError(f"{name} cannot name one of the {keyword}: it is a number.")
        self.preamble[keyword] = value
        if len(self.places) == 2 and not self.entries:
            n_states, n_actions = len(self.preamble["states"]), len(self.preamble["actions"])
            self.entries = {key: WildcardArray((n_actions, n_states, n_states)) for key in "TR"}

    def _begin(self, keyword: str, data: list[str]) -> None:
        if self.start is not None or "_starts" in vars(self):
            raise TabqError("start must be given once, and before any reset.")
        chances = np.zeros(len(self.preamble["states"]))
        is_row = len(data) > 1 or (len(chances) == 1 and data in (["1"], ["1.0"]))
        if keyword == "start" and is_row:
            chances = _numbers(
                data, len(chances), "start needs one state, or a probability for each:"
            )
        elif keyword == "start" and data == ["uniform"]:
            chances = self._uniform()
        else:
            places = [self._place("states", word) for word in data]
            chances[slice(None) if ANY in places else places] = 1
            chances = 1 - chances if keyword == "start exclude" else chances
            if not chances.any():
                raise TabqError("no state is left to start in.")
            chances /= chances.sum()
        self.start = normalised_start(chances)

    def _enter(self, keyword: str, fields: list[str], data: list[str]) -> None:
        # Files cut down from a POMDP keep a wildcard for the observation.
        if keyword == "R" and fields[3:] == ["*"]:
            fields = fields[:3]
        if len(fields) > 3:
            raise TabqError(f"{keyword} takes at most an action, a state and a next state.")
        kinds = ("actions", "states", "states")
        where = [self._place(kind, word) for kind, word in zip(kinds, fields, strict=False)]
        entries, n = self.entries[keyword], len(self.preamble["states"])
        word = data[0] if keyword == "T" and len(data) == 1 else None
        if word == "uniform" and len(where) < 3:
            entries.put(where, 1 / n)
        elif word == "identity" and len(where) == 1:
            entries.put(where, 0.0)
            entries.put_many([*where, np.arange(n), np.arange(n)], 1.0)
        elif word == "reset" and len(where) == 2:
            entries.put(where, 0.0)
            entries.put_many([*where, self._starts[0]], self._starts[1])
        elif len(where) == 3 and len(data) == 1 and _NUMBER.fullmatch(data[0]):
            entries.put(where, float(data[0]))
        else:
            shape, what = (n,) * (3 - len(where)), f"{keyword}: {' : '.join(fields)} needs"
            entries.put_block(where, _numbers(data, n ** len(shape), what).reshape(shape))

    def _place(self, kind: str, word: str) -> int:
        if word == "*":
            return ANY
        if (place := self.places[kind].get(word)) is not None:
            return place
        count = len(self.preamble[kind])
        if word.isdecimal() and len(word) < 10 and int(word) < count:
            return int(word)
        hint = suggestion(word[:40], islice(self.places[kind], 1000))
        raise TabqError(
            f"{word[:40]!r} is not one of the {count:,} {kind}, which count from 0.{hint}"
        )

    @cached_property
    def _starts(self) -> tuple[Ints, Floats]:
        """The states that `reset` leads to, and their chances."""
        chances = self._uniform() if self.start is None else self.start
        return np.flatnonzero(chances), chances[chances > 0]

    def _uniform(self) -> Floats:
        return np.full(n := len(self.preamble["states"]), 1 / n)


def _numbers(words: list[str], count: int, what: str) -> Floats:
    stray = next((word for word in words if not _NUMBER.fullmatch(word)), None)
    if stray is not None or len(words) != count:
        found = f"{len(words):,}" if stray is None else repr(stray[:40])
        raise TabqError(f"{what} {count:,} number{'s' * (count > 1)}, not {found}.")
    return np.array([float(word) for word in words])
