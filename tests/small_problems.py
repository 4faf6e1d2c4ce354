"""Small problems to test on, and slow, plain ways to their answers."""

import itertools

import gymnasium as gym
import numpy as np
from hypothesis import strategies as st

from tabq import MDP

END = None


def mdp_of(rows, n_actions=None, start=0, **details):
    """From rows of (state, action, next state or END, probability, reward)."""
    state, action, target, probability, reward = zip(*rows, strict=True)
    n_states = 1 + max(s for s in (*state, *target) if s is not END)
    return MDP.from_outcomes(
        n_states,
        n_actions or max(action) + 1,
        state=state,
        action=action,
        next_state=[t or 0 for t in target],
        probability=probability,
        reward=reward,
        terminated=[t is END for t in target],
        start=start,
        **details,
    )


def stay_or_leave(stay, *leave):
    """Action 0 stays; action 1 ends the episode with one of the `leave` rewards, evenly."""
    return mdp_of([(0, 0, 0, 1, stay), *((0, 1, END, 1 / len(leave), r) for r in leave)])


@st.composite
def small_mdps(draw, rewards=(-2, -1, 0, 0, 0, 1, 3), most_states=4):
    """Few distinct numbers, so that ties, loops and forbidden actions are common."""
    n_states, rows = draw(st.integers(1, most_states)), []
    outcome = st.tuples(st.sampled_from([*range(n_states), END]), st.sampled_from(rewards))
    for state in range(n_states):
        for action in draw(st.sets(st.integers(0, 2), min_size=1)):
            chances = draw(st.sampled_from([(1,), (1,), (0.5, 0.5), (0.25, 0.25, 0.5)]))
            for chance in chances:
                target, reward = draw(outcome)
                rows.append((state, action, target, chance, reward))
    return mdp_of(rows, n_actions=3)


def dense(mdp):
    """P[s, a, s'] over the steps that go on, and R[s, a]."""
    moves = np.zeros((mdp.n_states, mdp.n_actions, mdp.n_states))
    rewards = np.zeros((mdp.n_states, mdp.n_actions))
    for state, action in np.argwhere(mdp.allowed):
        for chance, target, reward, terminated in mdp.outcomes(state, action):
            moves[state, action, target] += chance * (not terminated)
            rewards[state, action] += chance * reward
    return moves, rewards


def every_policy(mdp):
    return map(np.array, itertools.product(*(np.flatnonzero(row) for row in mdp.allowed)))


def total_within(mdp, policy, doublings, gamma=1.0):
    """Each state's expected return over 2 ** doublings steps, by repeated squaring."""
    moves, rewards = dense(mdp)
    states = np.arange(mdp.n_states)
    step, total = gamma * moves[states, policy], rewards[states, policy]
    for _ in range(doublings):
        total, step = total + step @ total, step @ step
    return total


class Walkway(gym.Env):
    """Four cells. Action 1 goes right (and sometimes fails), 0 goes left, 2 is a trap door.

    The trap door is masked. It has a generator of its own, as many hand-written envs do.
    """

    observation_space = gym.spaces.Discrete(4, start=10)
    action_space = gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.dice = np.random.default_rng(seed)
        self.cell = 10
        return self.cell, self.info()

    def step(self, action):
        assert self.mask[action], "a masked action was taken"
        move = -1 if action == 0 else int(self.dice.random() < 0.8)
        self.cell = max(10, self.cell + move)
        return self.cell, float(self.cell == 13), self.cell == 13, False, self.info()

    def info(self):
        self.mask = np.array([1, 1, 0], dtype=np.int8)
        return {"action_mask": self.mask}
