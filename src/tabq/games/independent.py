"""Independent learners in a repeated game. Each takes the others for part of its world."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tabq.arrays import Floats, Ints, apart
from tabq.compiling import compiled, inlined_method
from tabq.errors import TabqError, naming
from tabq.games.repeated import RepeatedGame
from tabq.instructions import unsigned
from tabq.learning.tabular.choices import LearnerSettings, applicable, chosen
from tabq.learning.tabular.defaults import settle
from tabq.learning.tabular.exploration import is_sole_best, nth_at_least
from tabq.learning.tabular.learner import Learner, check_widths, transition
from tabq.learning.tabular.loop import FOREVER, Training
from tabq.learning.tabular.own_code import kernel_for
from tabq.learning.task import Task
from tabq.problems.mdp import RewardRange
from tabq.randomness import derived_seed

RANDOM_RIVALS = "random-rivals"  # Q starts at what each action earns for ever against random play
# The baseline of Calvano and others (2020).
DEFAULTS: dict[str, Any] = {"alpha": 0.15, "q_init": RANDOM_RIVALS}
DEFAULT_EPSILON = "exp:1:4e-6"
_EXPLORING = {"exploration", "epsilon", "temperature", "bonus"}
UNROLLED_ACTIONS = 32  # more than for other learners, since these runs are long and many

PLAY = np.dtype([("state", np.int64), ("rounds", np.int64), ("stable", np.int64)])


class Seat(NamedTuple):
    """A player, and those after it. Unlike a loop, a chain compiles for any mix of rules."""

    learner: Learner
    payoffs: Floats  # for each round
    policy: Ints  # the first best action in each state
    rest: "Seat | Nobody"

    @inlined_method
    def check_widths(self) -> None:
        check_widths(self.learner, len(self.learner.actions))
        self.rest.check_widths()

    @inlined_method
    def play_round(self, state: int, so_far: int, older: int, weight: int) -> tuple[int, bool]:
        """Everyone acts, and then learns. Returns the round, and whether any policy changed."""
        learner = self.learner
        action = unsigned(learner.act(state))
        so_far = so_far * len(learner.actions) + action
        played, changed = self.rest.play_round(state, so_far, older, weight)
        next_state = unsigned(older + weight * played)
        payoff = self.payoffs[played]
        learner.observe(transition(learner, state, action, payoff, next_state, False, False))
        return unsigned(played), self.revise(state) | changed

    @inlined_method
    def revise(self, state: int) -> bool:
        """Bring the policy up to date in one state. Returns whether that changed it."""
        q, before = self.learner.q, self.policy[state]
        if is_sole_best(self.learner, q, state, int(before)):
            return False
        best = nth_at_least(self.learner, q, state, self.learner.best_value(state), 0)
        self.policy[state] = self.learner.last_greedy[state] = best  # so the next guess is right
        return bool(best != before)

    @inlined_method
    def revise_all(self) -> bool:
        changed: bool = self.rest.revise_all()
        for state in range(len(self.policy)):
            changed |= self.revise(state)
        return changed


class Nobody(NamedTuple):
    unused: None = None  # Numba cannot call the methods of an empty tuple

    @inlined_method
    def check_widths(self) -> None:
        pass

    @inlined_method
    def play_round(self, state: int, so_far: int, older: int, weight: int) -> tuple[int, bool]:
        return so_far, False

    @inlined_method
    def revise_all(self) -> bool:
        return False


@compiled
def _play(
    seats: Seat | Nobody, play: np.void, older: Ints, weight: int, limits: tuple[int, int, int]
) -> None:
    """`older` is each state's share of the next one's number, and `weight` the new round's."""
    seats.check_widths()
    last_round, stable_for, stop_at = limits
    state, rounds, stable = play["state"], play["rounds"], play["stable"]
    while rounds < last_round and stable < stop_at:
        state = unsigned(state)
        played, changed = seats.play_round(state, 0, older[state], weight)
        state, rounds = older[state] + weight * played, rounds + 1
        stable = 0 if changed else stable + 1
        if stable == stable_for and seats.revise_all():  # some rules change other states too
            stable = 0
    play["state"], play["rounds"], play["stable"] = state, rounds, stable


class IndependentLearners:
    episodes = 0  # a repeated game never ends
    replay_failed = False

    def __init__(self, game: RepeatedGame, given: Mapping[str, object]) -> None:
        self.settings = shared_settings(game, given)
        self.players = [_training(game, index, self.settings) for index in range(len(game.sizes))]
        players = [
            player._replace(
                settings={n: _as_settled(own, n, v) for n, v in player.settings.items()}
            )
            for player, own in zip(game.seats, self.players, strict=True)
        ]
        self.game = replace(game, players=tuple(players))
        self.play = apart(np.zeros(1, PLAY))[0]
        self._policies = np.array(self.policies, dtype=np.uint32)
        self._older = game.after(np.arange(game.n_states), 0).astype(np.uint32)

    @property
    def steps(self) -> int:
        return int(self.play["rounds"])

    @property
    def stable(self) -> int:
        """For how many rounds no greedy policy has changed."""
        return int(self.play["stable"])

    @property
    def step_cost(self) -> int:
        return max(player.step_cost for player in self.players)

    @property
    def absent(self) -> list[str]:
        return [name for player in self.players for name in player.settings.absent]

    @property
    def policies(self) -> list[Ints]:
        return [player.learner.q.argmax(axis=1) for player in self.players]

    def chances(self) -> list[Floats]:
        """For each player, shape (states, actions): how it plays once learning is over."""
        return [
            np.eye(size)[policy] if seat.actions is None else seat.chances
            for seat, size, policy in zip(
                self.game.seats, self.game.sizes, self.policies, strict=True
            )
        ]

    def compile(self) -> None:
        self.advance(self.steps)

    def advance(self, step_limit: int, stop_when_stable: bool = False) -> None:
        """How it is split up changes nothing."""
        seats: Seat | Nobody = Nobody()
        for index, player in reversed(list(enumerate(self.players))):
            learner, payoffs = player.learner, self.game.by_round[:, index].copy()
            if len(learner.actions) <= UNROLLED_ACTIONS:
                learner = learner._replace(actions=tuple(range(len(learner.actions))))
            seats = Seat(learner, payoffs, self._policies[index], seats)
        first, *others = (player.learner for player in self.players)
        stable_for = self.game.stable_for
        limits = (step_limit, stable_for, stable_for if stop_when_stable else FOREVER)
        weight = min(self.game.memory, 1)
        kernel_for(first, _play, *others)(seats, self.play, self._older, weight, limits)

    def arrays(self) -> dict[str, Any]:
        arrays = {"play": np.asarray(self.play), "play.policies": self._policies}
        for index, player in enumerate(self.players):
            arrays |= {f"{index}.{name}": array for name, array in player.arrays().items()}
        return arrays

    def restore(self, arrays: Mapping[str, Any]) -> None:
        for index, player in enumerate(self.players):
            own = (name for name in arrays if name.startswith(f"{index}."))
            player.restore({name.partition(".")[2]: arrays[name] for name in own})
        self.play = apart(arrays["play"].astype(PLAY).reshape(1))[0]
        self._policies[:] = arrays["play.policies"]
        is_inside = (self.game.sizes > self._policies.T).all()
        if not (is_inside and 0 <= self.play["state"] < self.game.n_states):
            raise TabqError("the game is in an impossible state")


def shared_settings(game: RepeatedGame, given: Mapping[str, object]) -> LearnerSettings:
    """Those of every learner that has none of its own."""
    given = {name: value for name, value in given.items() if value is not None}
    if "episode_cap" in given:
        raise TabqError("A repeated game has no episodes, so episode_cap does not apply.")
    settings = _settled(game, 0, given)
    start = RANDOM_RIVALS if _starts_by_rivals(DEFAULTS | given) else settings.q_init
    return settings.changed(q_init=start, episode_cap=None)


def _training(game: RepeatedGame, index: int, shared: LearnerSettings) -> Training:
    player, given = game.seats[index], shared.as_dict()
    given["seed"] = derived_seed(shared.seed, f"player {index}", n_bytes=8)
    if player.actions is not None:
        # A fixed strategy is a learner that is greedy on its own table, and learns nothing.
        table = {"q_init": player.actions, "epsilon": 0}
        fixed = {name: given[name] for name in ("seed", "gamma")} | table
        return Training(_task(game, index), _settled(game, index, fixed).changed(alpha=0.0))
    if player.settings.keys() & _EXPLORING:
        given = {name: value for name, value in given.items() if name not in _EXPLORING}
    with naming(f"For player {index + 1}"):
        given = applicable(given | dict(player.settings)) | dict(player.settings)
        return Training(_task(game, index), _settled(game, index, given))


def _settled(game: RepeatedGame, index: int, given: dict[str, Any]) -> LearnerSettings:
    given = DEFAULTS | given
    if (gamma := game.discount(given.get("gamma"))) == 1:
        raise TabqError("A repeated game never ends, so gamma must be below 1.")
    if _starts_by_rivals(given):
        given["q_init"] = np.tile(game.against_random(index) / (1 - gamma), (game.n_states, 1))
    if not given.keys() & _EXPLORING or "epsilon" in chosen(given).owned:
        given.setdefault("epsilon", DEFAULT_EPSILON)
    return settle(_task(game, index), given)


def _starts_by_rivals(given: Mapping[str, object]) -> bool:
    return isinstance(given["q_init"], str) and given["q_init"] == RANDOM_RIVALS


def _as_settled(training: Training, name: str, given: object) -> object:
    """In a form that can be saved."""
    is_word = name == "q_init" and _starts_by_rivals({name: given})
    return given if is_word else training.settings.as_dict().get(name, given)


def _task(game: RepeatedGame, index: int) -> Task:
    payoffs = game.by_round[:, index]
    rewards = RewardRange(float(payoffs.min()), float(payoffs.max()), -np.inf)
    n_outcomes = game.n_states * len(payoffs) + 1  # each state, with each round
    return Task(game.n_states, game.sizes[index], None, rewards, n_outcomes, gamma=game.gamma)
