"""A repeated game: everyone acts at once, and the state is the last few rounds."""

import hashlib
import itertools
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Choices, Floats, Ints, big_number, require_memory
from tabq.errors import TabqError, suggestion, whole_number
from tabq.evaluation.forms import policy_of
from tabq.evaluation.tables.files import opened
from tabq.learning.tabular.own_code import Own, pack_settings, unpack_settings
from tabq.problems.labels import LabelIndex, listed
from tabq.problems.mdp import LARGEST_REWARD, MDP
from tabq.problems.packing import pack_labels, unpack_labels
from tabq.problems.problem import Problem
from tabq.settings.declaration import checked, split
from tabq.settings.learning import RULES
from tabq.settings.problems import RepeatedOptions

MOST_PLAYERS = 12
BYTES_PER_PAIR = 150  # a player's table, and the MDP of its best reply
# From everyone's last actions, and the player's own place, its next action in each state.
STRATEGIES: dict[str, Callable[[Ints, int], ArrayLike]] = {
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
    def unpacked(
        packed: Mapping[str, Any], actions: Choices | None, shape: tuple[int, int]
    ) -> "Player":
        actions = None if actions is None else actions.astype(bool).reshape(shape)
        return Player(str(packed["name"]), actions, unpack_settings(packed["settings"]))


@dataclass(frozen=True, eq=False, repr=False)
class RepeatedGame(Problem):
    """Rounds, and states, are numbered as `itertools.product` lists them. Play starts in state 0,
    as if everyone had always taken their first action."""

    payoffs: Floats  # an axis for each player's action, and a last one for who is paid
    choices: tuple[Sequence[Hashable], ...]  # each player's actions
    name: str = "the game"
    memory: int = 1
    players: tuple[Player, ...] = ()  # one for each, or none if all learn alike
    stable_for: int = 100_000
    # In a pricing game: the mean price and profit under "nash", and under "monopoly".
    landmarks: Mapping[str, Sequence[float]] | None = None
    notes: tuple[str, ...] = ()

    gamma, is_game, time_limit = 0.95, True, None

    def __repr__(self) -> str:
        return f"<Game {self.name}>"

    def __post_init__(self) -> None:
        require_size(self.name, self.sizes, self.memory)

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(map(len, self.choices))

    @property
    def n_states(self) -> int:
        return int(math.prod(self.sizes) ** self.memory)

    @property
    def seats(self) -> tuple[Player, ...]:
        return self.players or (Player(),) * len(self.sizes)

    @cached_property
    def states(self) -> Sequence[Hashable]:
        """A round is a tuple of actions. A longer memory is a tuple of rounds, oldest first."""
        rounds = list(itertools.product(*self.choices))
        return rounds if self.memory == 1 else list(itertools.product(rounds, repeat=self.memory))

    @property
    def by_round(self) -> Floats:
        """Shape (rounds, players)."""
        return self.payoffs.reshape(-1, len(self.sizes))

    @cached_property
    def fingerprint(self) -> str:
        parts = [self.sizes, self.memory, self.stable_for, [p.fingerprint for p in self.seats]]
        return hashlib.sha256(repr(parts).encode() + self.payoffs.tobytes()).hexdigest()

    def after(self, state: Any, this_round: Ints | int) -> Any:
        return (state * len(self.by_round) + this_round) % self.n_states

    def last_actions(self) -> Ints:
        """Shape (players, states)."""
        return np.array(np.unravel_index(np.arange(self.n_states) % len(self.by_round), self.sizes))

    def against_random(self, player: int) -> Floats:
        """What each of a player's actions pays if the others act at random."""
        own = np.moveaxis(self.payoffs[..., player], player, 0)
        return np.asarray(own.reshape(len(own), -1).mean(axis=1))

    def facing(
        self, player: int, chances: Sequence[Floats] | Mapping[int, Floats], start: ArrayLike = 0
    ) -> MDP:
        """One player's problem, when each other acts by its `chances[state, action]`."""
        state, chance = np.arange(self.n_states), np.ones(self.n_states)
        this_round, action = np.zeros((2, self.n_states), np.int64)
        for index, size in enumerate(self.sizes):
            own = np.ones((self.n_states, size)) if index == player else chances[index]
            count = int(np.count_nonzero(own, axis=1)[state].sum())
            require_memory(100 * count, f"The best reply to random play in {self.name}")
            row, taken = np.nonzero(own[state])
            state, chance = state[row], chance[row] * own[state[row], taken]
            this_round = this_round[row] * size + taken
            action = taken if index == player else action[row]
        return MDP.from_outcomes(
            self.n_states,
            self.choices[player],
            state=state,
            action=action,
            next_state=self.after(state, this_round),
            probability=chance,
            reward=self.by_round[this_round, player],
            start=start,
            gamma=self.gamma,
        )

    def shaped(self, options: dict[str, Any]) -> Problem:
        given, _ = split(RepeatedOptions, options)
        asked = checked(RepeatedOptions, {name: options.pop(name) for name in given})
        players, game = asked.pop("players", None), self
        if asked.get("memory", self.memory) != self.memory:
            asked["players"] = ()  # their strategies were for other states
        game = replace(game, **asked) if asked else game
        if "opponent" not in options:
            return game if players is None else replace(game, players=_players_from(players, game))
        if players is not None:
            raise TabqError("Give players or an opponent, not both.")
        side = whole_number("side", options.pop("side", 1), 1, len(self.sizes)) - 1
        return game._against(options.pop("opponent"), side)

    def _against(self, opponent: object, side: int) -> MDP:
        if isinstance(opponent, str) and opponent == "perfect":
            raise TabqError("No play is perfect in a repeated game. Name a strategy, or a run.")
        seats = range(len(self.sizes))
        others = {seat: _fixed_player(opponent, self, seat) for seat in seats if seat != side}
        title = next(iter(others.values())).name
        mdp = self.facing(side, {seat: other.chances for seat, other in others.items()})
        return replace(mdp, states=self.states, name=f"{self.name} against {title}")

    def seating(self, saved: Self) -> Self:
        """With the players of the game in a saved run."""
        fits = (self.sizes, self.memory) == (saved.sizes, saved.memory)
        return replace(self, players=saved.players) if fits else self

    def packed(self) -> tuple[dict[str, Any], dict[str, Any]]:
        header = {name: getattr(self, name) for name in ("name", "memory", "stable_for")}
        header |= {"landmarks": self.landmarks, "choices": list(map(pack_labels, self.choices))}
        header["players"] = [player.packed() for player in self.seats]
        fixed = {f"game.{i}": p.actions for i, p in enumerate(self.seats) if p.actions is not None}
        return header, {"game.payoffs": self.payoffs} | fixed

    @staticmethod
    def unpacked(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> "RepeatedGame":
        choices = list(map(unpack_labels, header["choices"]))
        game = from_payoffs(arrays["game.payoffs"], choices, memory=0, name=str(header["name"]))
        asked = {name: header[name] for name in ("memory", "stable_for")}
        game = replace(game, **checked(RepeatedOptions, asked))
        players = (
            Player.unpacked(packed, arrays.get(f"game.{i}"), (game.n_states, size))
            for i, (packed, size) in enumerate(zip(header["players"], game.sizes, strict=True))
        )
        return replace(game, players=tuple(players), landmarks=header["landmarks"])


def require_size(name: str, sizes: Sequence[int], memory: int) -> None:
    n_rounds = math.prod(sizes)
    n_states = n_rounds**memory
    require_memory(
        n_states * sum(sizes) * BYTES_PER_PAIR + 32 * n_rounds * len(sizes),
        f"With {big_number(n_states)} states and {len(sizes)} players, {name}",
        "Use fewer players or actions, or a shorter memory.",
    )


def from_payoffs(
    payoffs: ArrayLike,
    actions: Sequence[Any] | None = None,
    *,
    memory: int = 1,
    name: str = "the game",
) -> RepeatedGame:
    """A repeated game. `payoffs[a, b, ...]` holds each player's payoff when the first plays `a`
    and the second `b`.

    `actions` names them: one list for all the players, or one for each. The state is the last
    `memory` rounds.
    """
    layout = (
        "Payoffs need an axis for each player's actions, and a last one with a payoff for each "
        "player: for two players with 2 and 3 actions, shape (2, 3, 2)."
    )
    try:
        table = np.array(payoffs, dtype=float, order="C")
    except (TypeError, ValueError):
        raise TabqError(f"{layout} These are not numbers in rows of equal length.") from None
    sizes = table.shape[:-1]
    if not 2 <= len(sizes) <= MOST_PLAYERS or table.shape[-1] != len(sizes) or 0 in sizes:
        hint = " For a symmetric game, pass numpy.dstack([A, A.T])." if table.ndim == 2 else ""
        raise TabqError(f"{layout} These have shape {table.shape}.{hint}")
    for place in np.argwhere(~(np.abs(table) <= LARGEST_REWARD))[:1].tolist():
        raise TabqError(f"payoffs{place} is {table[tuple(place)]}, which is no use.")
    if actions is None:
        actions = [range(size) for size in sizes]
    elif not all(isinstance(own, list | tuple | range | np.ndarray) for own in actions):
        actions = [actions] * len(sizes)
    choices = tuple(own.tolist() if isinstance(own, np.ndarray) else list(own) for own in actions)
    named = tuple(len(set(own)) for own in choices)
    if not sizes == named == tuple(map(len, choices)):
        raise TabqError(f"The players have {sizes} actions in the payoffs, but {named} names.")
    return RepeatedGame(table, choices, name, **checked(RepeatedOptions, {"memory": memory}))


def prisoners_dilemma(options: dict[str, Any]) -> RepeatedGame:
    """With the payoffs of Axelrod's tournament."""
    payoffs = [[(3, 3), (0, 5)], [(5, 0), (1, 1)]]
    return from_payoffs(payoffs, ["cooperate", "defect"], name="prisoners-dilemma")


def _players_from(given: object, game: RepeatedGame) -> tuple[Player, ...]:
    """`given` is a list, or text such as "sarsa alpha=0.1, tit-for-tat"."""
    each = given.split(",") if isinstance(given, str) else given
    if not isinstance(each, list | tuple) or len(each) != len(game.sizes):
        raise TabqError(
            f"{game.name} has {len(game.sizes)} players, so players needs that many entries, as in "
            f"'q-learning,tit-for-tat', not {given!r}. In compare, a list is a list of line-ups."
        )
    return tuple(_player(entry, game, index) for index, entry in enumerate(each))


def _player(given: object, game: RepeatedGame, index: int) -> Player:
    # A state is a tuple, so a dict that is keyed by states is a strategy.
    if isinstance(given, Mapping) and all(isinstance(key, str) for key in given):
        return Player(settings=dict(given))
    name, *pairs = (given.split() if isinstance(given, str) else []) or [""]
    if name.lower() not in RULES:
        player = _fixed_player(given, game, index)
        if player.actions is not None and player.actions.dtype != bool:
            raise TabqError(
                "Among players, a strategy's chances must be even. Make it the opponent."
            )
        return player
    if not all("=" in pair for pair in pairs):
        raise TabqError(f"A player is written as 'sarsa alpha=0.1 gamma=0.9', not {given!r}.")
    own = {key.replace("-", "_"): value for key, value in (p.split("=", 1) for p in pairs)}
    return Player(settings={"algorithm": name.lower()} | own)


def _fixed_player(given: object, game: RepeatedGame, index: int) -> Player:
    """A strategy's name, `random`, a run of this game, or a policy in any form."""
    labels = game.choices[index]
    given = opened(given.strip().removeprefix("always-") if isinstance(given, str) else given)
    if isinstance(given, _RepeatedResult) and isinstance(given.game, RepeatedGame):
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
    taken = np.asarray(STRATEGIES[given](game.last_actions(), index), int)
    return Player(given, np.eye(len(labels), dtype=bool)[taken])


@dataclass(frozen=True, eq=False)
class _Seat(Problem):
    """A repeated game as one of its players sees it."""

    name: str
    states: Sequence[Hashable]
    actions: Sequence[Hashable]


class _Learners(Protocol):
    def chances(self) -> list[Floats]: ...


@runtime_checkable
class _RepeatedResult(Protocol):
    """A run of a repeated game, which a later layer defines."""

    game: RepeatedGame
    training: _Learners
