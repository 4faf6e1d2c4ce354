"""Who plays a repeated game: a learner with settings of its own, or a fixed strategy."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Choices, Floats, Ints
from tabq.errors import TabqError, suggestion
from tabq.evaluation.forms import policy_of
from tabq.evaluation.tables.files import opened
from tabq.learning.tabular.own_code import Own, pack_settings, unpack_settings
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.problem import Problem
from tabq.settings.learning import RULES

# From everyone's last actions, and the player's own place, its next action in each state.
STRATEGIES: dict[str, Callable[[Ints, int], Any]] = {
    "tit-for-tat": lambda last, own: last[1 - own],
    "grim-trigger": lambda last, own: last.any(axis=0),
    "win-stay-lose-shift": lambda last, own: last[0] != last[1],
}


class Player(NamedTuple):
    name: str = ""  # of a fixed strategy
    actions: Choices | None = None  # (states, actions): a fixed strategy plays by these weights
    settings: Mapping[str, Any] = {}  # where a learner differs from the others

    @staticmethod
    def by_chances(name: str, chances: Floats) -> "Player":
        is_even = ((chances == 0) | (chances == chances.max(axis=1, keepdims=True))).all()
        return Player(name, chances > 0 if is_even else chances)

    @property
    def chances(self) -> Floats:
        assert self.actions is not None
        return np.asarray(self.actions / self.actions.sum(axis=1, keepdims=True))

    @property
    def fingerprint(self) -> str:
        if self.actions is not None:
            return hashlib.sha256(self.actions.tobytes()).hexdigest()
        own = {
            name: it if isinstance(it, Own) else Own.of(it) for name, it in self.settings.items()
        }
        return repr({name: it.fingerprint for name, it in own.items()})

    def packed(self) -> dict[str, Any]:
        return {"name": self.name, "settings": pack_settings(self.settings)}

    @staticmethod
    def unpacked(packed: Mapping[str, Any], actions: Any, shape: tuple[int, int]) -> "Player":
        actions = None if actions is None else actions.astype(bool).reshape(shape)
        return Player(str(packed["name"]), actions, unpack_settings(packed["settings"]))


def players_from(given: Any, game: Any) -> tuple[Player, ...]:
    """`given` is a list, or text such as "sarsa alpha=0.1, tit-for-tat"."""
    each = given.split(",") if isinstance(given, str) else given
    if not isinstance(each, list | tuple) or len(each) != len(game.sizes):
        raise TabqError(
            f"{game.name} has {len(game.sizes)} players, so players needs that many entries, as in "
            f"'q-learning,tit-for-tat', not {given!r}. In compare, a list is a list of line-ups."
        )
    return tuple(_player(entry, game, index) for index, entry in enumerate(each))


def _player(given: Any, game: Any, index: int) -> Player:
    # A state is a tuple, so a dict that is keyed by states is a strategy.
    if isinstance(given, Mapping) and all(isinstance(key, str) for key in given):
        return Player(settings=dict(given))
    name, *pairs = (given.split() if isinstance(given, str) else []) or [""]
    if name.lower() not in RULES:
        player = fixed_player(given, game, index)
        if player.actions is not None and player.actions.dtype != bool:
            raise TabqError(
                "Among players, a strategy's chances must be even. Make it the opponent."
            )
        return player
    if not all("=" in pair for pair in pairs):
        raise TabqError(f"A player is written as 'sarsa alpha=0.1 gamma=0.9', not {given!r}.")
    own = {key.replace("-", "_"): value for key, value in (p.split("=", 1) for p in pairs)}
    return Player(settings={"algorithm": name.lower()} | own)


def fixed_player(given: Any, game: Any, index: int) -> Player:
    """A strategy's name, `random`, a run of this game, or a policy in any form."""
    labels = game.choices[index]
    given = opened(given.strip().removeprefix("always-") if isinstance(given, str) else given)
    if isinstance(getattr(given, "game", None), type(game)):
        if given.game.states != game.states:
            raise TabqError(f"The opponent was not trained on {game.name} with these options.")
        return Player.by_chances("a trained opponent", given.training.chances()[index])
    if not isinstance(given, str) or "." in given or LabelIndex(labels).find(given) is not None:
        policy = policy_of(_Seat(game.name, game.states, labels), given)
        found = policy.tabulated()
        for row in np.flatnonzero(found.faulty | found.silent)[:1].tolist():
            policy.raise_fault(row)
        return Player.by_chances(policy.name, found.chances(len(labels)))
    if given == "random":
        return Player(given, np.ones((game.n_states, len(labels)), dtype=bool))
    if given not in STRATEGIES:
        raise TabqError(
            f"Unknown player {given!r}.{suggestion(given, [*RULES, *STRATEGIES])} A fixed "
            f"strategy is random, {', '.join(STRATEGIES)}, FILE.py:NAME, or an action: "
            f"{listed(labels)}."
        )
    is_mirror = given == "tit-for-tat" and len(game.sizes) == 2 and len(set(game.sizes)) == 1
    if not game.memory or not (is_mirror or game.sizes == (2, 2)):
        needs = "equally many actions" if given == "tit-for-tat" else "two actions each"
        raise TabqError(f"{given} needs a memory, and two players with {needs}.")
    taken = STRATEGIES[given](game.last_actions(), index).astype(int)
    return Player(given, np.eye(len(labels), dtype=bool)[taken])


@dataclass(frozen=True, eq=False)
class _Seat(Problem):
    """A repeated game as one of its players sees it."""

    name: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]
