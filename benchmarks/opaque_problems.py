"""Environments that tabq must step, each with the model that tells the truth about it."""

import random
import runpy
from bisect import bisect
from dataclasses import replace
from functools import cache

import gymnasium as gym
import numpy as np
from measuring import HERE

import tabq
from tabq.problems.sources import open_model

EXAMPLES = HERE.parent / "examples"
SIMULATORS = runpy.run_path(str(EXAMPLES / "simulators.py"))
REGISTERED = {
    "FrozenLake 8x8": ("FrozenLake8x8-v1", {}),
    "rainy Taxi": ("Taxi-v4", {"is_rainy": True}),
    "slippery cliff": ("CliffWalkingSlippery-v1", {}),
    "Blackjack": ("Blackjack-v1", {"sab": False}),
}
NAMES = ["Inventory", "Seats", "Battery", "Servers", *REGISTERED]


@cache
def model(name: str) -> tabq.MDP:
    if name == "Blackjack":
        return replace(runpy.run_path(str(EXAMPLES / "blackjack.py"))["blackjack"](), gamma=None)
    if name in REGISTERED:
        return open_model(REGISTERED[name][0], env_arg=REGISTERED[name][1])
    return open_model(SIMULATORS[name])


class Opaque(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)


class Recorder(gym.Wrapper):
    """Notes every call, so that the environment can be timed alone on the same ones."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.calls = []

    def reset(self, *, seed=None, options=None):
        self.calls.append((seed, None))
        return self.env.reset(seed=seed)

    def step(self, action):
        self.calls.append((None, action))
        return self.env.step(action)

    def repeat(self) -> None:
        reset, step = self.env.reset, self.env.step
        for seed, action in self.calls:
            reset(seed=seed) if action is None else step(action)


class Stepped(gym.Env):
    """A simulator's own `step`, as a user would put it behind Gymnasium."""

    def __init__(self, name: str) -> None:
        self.simulator, self.mdp = SIMULATORS[name](), model(name)
        self.observation_space = gym.spaces.Discrete(self.mdp.n_states)
        self.action_space = gym.spaces.Discrete(self.mdp.n_actions)
        self.rows = {state: row for row, state in enumerate(self.mdp.states)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = self.simulator.start
        return self.rows[self.state], {"action_mask": self.mdp.allowed[self.rows[self.state]]}

    def step(self, action):
        choice = self.mdp.actions[action]
        self.state, reward, *done = self.simulator.step(self.state, choice, self.np_random)
        row = self.rows[self.state]
        return row, reward, any(done), False, {"action_mask": self.mdp.allowed[row]}


def real(name: str) -> gym.Env:
    if name in REGISTERED:
        return Opaque(gym.make(REGISTERED[name][0], **REGISTERED[name][1]))
    return Stepped(name)


class Light(gym.Env):
    """Draws from a model, and hides it. It has the real environment's law, at less cost."""

    def __init__(self, mdp: tabq.MDP) -> None:
        self.observation_space = gym.spaces.Discrete(mdp.n_states)
        self.action_space = gym.spaces.Discrete(mdp.n_actions)
        self.random, self.starts = random.Random(0), np.cumsum(mdp.start)[:-1].tolist()
        is_masked = (mdp.allowed.any(axis=1) != mdp.allowed.all(axis=1)).any()
        self.infos = [{"action_mask": row} if is_masked else {} for row in mdp.allowed]
        columns = (mdp.next_state, mdp.outcome_rewards.mean, mdp.terminated)
        outcomes = [*zip(*(column.tolist() for column in columns), strict=True)]
        pairs = [
            (np.cumsum(mdp.probability[first:end])[:-1].tolist(), outcomes[first:end])
            for first, end in zip(mdp.offsets[:-1], mdp.offsets[1:], strict=True)
        ]
        self.pairs = [pairs[at : at + mdp.n_actions] for at in range(0, len(pairs), mdp.n_actions)]

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.random.seed(seed)
        self.state = bisect(self.starts, self.random.random())
        return self.state, self.infos[self.state]

    def step(self, action):
        edges, outcomes = self.pairs[self.state][action]
        self.state, reward, done = outcomes[bisect(edges, self.random.random())]
        return self.state, reward, done, False, self.infos[self.state]


def light(mdp: tabq.MDP) -> gym.Env:
    return gym.wrappers.TimeLimit(Light(mdp), mdp.time_limit) if mdp.time_limit else Light(mdp)


def garnet(seed: int) -> tabq.MDP:
    """A random model of 5 to 40 states, with three outcomes for each pair."""
    rng = np.random.default_rng(seed)
    states, actions = int(rng.integers(5, 41)), int(rng.integers(2, 5))
    chances = np.zeros((states, actions, states))
    for pair in np.ndindex(states, actions):
        chances[pair][rng.choice(states, 3, replace=False)] = rng.dirichlet(np.ones(3))
    rewards = rng.random((states, actions)) * rng.choice([0.1, 1]) + rng.random((states, 1))
    return tabq.MDP.from_arrays(
        chances, rewards, action_axis=1, start=0, gamma=0.95, time_limit=100
    )


def rare_prize(seed: int) -> tabq.MDP:
    """In each of a few rooms, a sure 1 or a ticket that wins once in 20 to 500 times."""
    rng = np.random.default_rng(seed)
    rooms, odds = int(rng.integers(1, 6)), 20 * 25 ** rng.random()
    worths = rng.uniform(0.5, 2, rooms)

    def outcomes(room, action):
        onward = (room + 1) % rooms
        if action == "sure":
            return [(1, onward, 1)]
        return [(1 / odds, onward, worths[room] * odds), (1 - 1 / odds, onward, 0)]

    return tabq.MDP.from_function(0, ["sure", "ticket"], outcomes, gamma=0.9, time_limit=50)


def near_ties(seed: int) -> tabq.MDP:
    """Fifty bets, each slightly better one way: the worst case for a bound of this kind."""
    edge = 0.02 * 10 ** np.random.default_rng(seed).random()

    def outcomes(bet, side):
        chance = 0.5 + edge * (side == bet % 2) / 2
        return [(chance, bet, 1, True), (1 - chance, bet, 0, True)]

    return tabq.MDP.from_function(dict.fromkeys(range(50), 0.02), [0, 1], outcomes)
