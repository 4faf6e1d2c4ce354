"""A repeated game: everyone acts at once, and the state is the last few rounds."""

import hashlib
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tabq.arrays import Floats, Ints, big_number, require_memory
from tabq.errors import TabqError, whole_number
from tabq.games.strategies import Player, fixed_player, players_from
from tabq.problems.mdp import LARGEST_REWARD, MDP
from tabq.problems.packing import pack_labels, unpack_labels
from tabq.problems.problem import Problem
from tabq.settings.declaration import checked, split
from tabq.settings.problems import RepeatedOptions

MOST_PLAYERS = 12
BYTES_PER_PAIR = 150  # a player's table, and the MDP of its best reply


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

    def after(self, state: Any, this_round: Any) -> Any:
        return (state * len(self.by_round) + this_round) % self.n_states

    def last_actions(self) -> Ints:
        """Shape (players, states)."""
        return np.array(np.unravel_index(np.arange(self.n_states) % len(self.by_round), self.sizes))

    def against_random(self, player: int) -> Floats:
        """What each of a player's actions pays if the others act at random."""
        own = np.moveaxis(self.payoffs[..., player], player, 0)
        return np.asarray(own.reshape(len(own), -1).mean(axis=1))

    def facing(
        self, player: int, chances: Sequence[Floats] | Mapping[int, Floats], start: Any = 0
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
            return game if players is None else replace(game, players=players_from(players, game))
        if players is not None:
            raise TabqError("Give players or an opponent, not both.")
        side = whole_number("side", options.pop("side", 1), 1, len(self.sizes)) - 1
        return game._against(options.pop("opponent"), side)

    def _against(self, opponent: Any, side: int) -> MDP:
        if isinstance(opponent, str) and opponent == "perfect":
            raise TabqError("No play is perfect in a repeated game. Name a strategy, or a run.")
        seats = range(len(self.sizes))
        others = {seat: fixed_player(opponent, self, seat) for seat in seats if seat != side}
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

    @classmethod
    def unpacked(cls, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Self:
        choices = list(map(unpack_labels, header["choices"]))
        game: Any = from_payoffs(
            arrays["game.payoffs"], choices, memory=0, name=str(header["name"])
        )
        game = game.shaped({name: header[name] for name in ("memory", "stable_for")})
        players = (
            Player.unpacked(packed, arrays.get(f"game.{i}"), (game.n_states, size))
            for i, (packed, size) in enumerate(zip(header["players"], game.sizes, strict=True))
        )
        twin: Self = replace(game, players=tuple(players), landmarks=header["landmarks"])
        return twin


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
