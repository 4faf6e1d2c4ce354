import copy

import gymnasium as gym
import numpy as np
import pytest
from small_problems import END, mdp_of

import tabq
from tabq.learning.tabular.live_help import least_tried
from tabq.learning.tabular.rounds import Round


class Opaque(gym.Wrapper):
    def step(self, action):
        return self.env.step(action)


class Noisy(gym.Env):
    """Two states in turn. Action 1 pays 1 more than action 0, in noise."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self):
        self.paid = {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        reward = action + self.np_random.normal()
        self.paid.setdefault((self.state, int(action)), []).append(reward)
        self.state = 1 - self.state
        return self.state, reward, self.state == 0, False, {}


def queue(state, serve, rng):
    waiting = max(state - serve, 0) + (rng.random() < 0.3)
    return min(waiting, 40), -waiting - 2 * serve + rng.normal(), rng.random() < 0.02


QUEUE = tabq.Simulator(0, [0, 1], queue, exact=False)


@pytest.fixture(autouse=True)
def brief_estimates(evaluation_steps):
    evaluation_steps(2000)


def test_the_table_is_the_exact_answer_for_the_counts():
    lake = Opaque(gym.make("FrozenLake-v1"))
    run = tabq.train(lake, steps=9000, gamma=0.9)
    seen = run.training.learner.experience.outcomes
    seen, q = seen[seen["count"] > 0], np.zeros((16, 4))
    for _ in range(300):  # plain value iteration
        onward = np.where(seen["next_state"] < 0, 0, q.max(axis=1)[seen["next_state"]])
        q = np.zeros((16, 4))
        np.add.at(
            q, (seen["state"], seen["action"]), seen["count"] * (seen["reward"] + 0.9 * onward)
        )
        q /= np.maximum(run.visits, 1)
    assert q.max() > 0.3
    assert run.q[run.visits > 0] == pytest.approx(q[run.visits > 0], abs=1e-6)


def test_it_finds_a_prize_that_dithering_would_never_reach():
    """One of two actions leads on, and the other back to the start, for a small sure reward."""
    rows = [(s, s % 2, s + 1, 1, 0) for s in range(39)] + [(39, 1, END, 1, 1)]
    rows += [(s, 1 - s % 2, 0, 1, 0.001) for s in range(40)]
    run = tabq.train(Opaque(mdp_of(rows).to_env()), steps=4000)
    assert run.grade.value == pytest.approx(0.99**39)


def test_real_rewards_take_no_more_room_and_their_spread_is_kept():
    env = Noisy()
    training = tabq.train(env, steps=1).training
    training.advance(1)  # puts the environment back
    env.paid = {pair: paid[-1:] for pair, paid in env.paid.items() if training.visits[pair]}
    training.advance(5000)
    experience = training.learner.experience
    assert (experience.used[0], len(experience.outcomes)) == (4, 16)
    for pair, paid in env.paid.items():
        assert experience.scatter[pair] == pytest.approx(len(paid) * np.var(paid))


@pytest.mark.parametrize("problem", [Noisy(), QUEUE], ids=["environment", "with restarts"])
def test_a_split_run_equals_the_unbroken_one(problem, tmp_path):
    whole = tabq.train(problem, steps=6000, seed=3)
    assert (whole.training.restart_steps > 0) == (problem is QUEUE)
    run = tabq.train(problem, steps=1024, seed=3)  # at the end of a round
    for steps in (60, 2000, 2916):
        run.save(tmp_path / "run.npz")
        run = tabq.train(problem, resume=tmp_path / "run.npz", steps=steps)
    again = tabq.train(problem, **whole.settings)
    for other in (run, again):
        assert not other.training.replay_failed and other.grade == whole.grade
        for name, array in whole.training.arrays().items():
            assert np.array_equal(array, other.training.arrays()[name]), name


def test_a_run_can_be_split_between_two_restarts():
    whole = tabq.train(QUEUE, steps=1600).training
    split = tabq.train(QUEUE, steps=1000).training
    while split.restart_steps < 5:
        split.advance(split.steps + 1)
    split.lend_world()
    split.live.reset(99)
    split.advance(1600)
    assert not split.replay_failed and np.array_equal(split.q, whole.q)


def test_restarts_go_to_the_least_tried_pairs():
    learner = tabq.train(Noisy(), steps=4).training.learner
    learner.visits[:] = [[9, 1], [50, 4]]
    assert np.bincount(least_tried(learner, Round(0, 8 * 7))).tolist() == [0, 5, 0, 2]


@pytest.mark.parametrize("given", [{"alpha": 0.1}, {"epsilon": 0.2}, {"episodes": 50}])
def test_whoever_sets_the_rule_gets_it_unaided(given):
    run = tabq.train(Noisy(), steps=100, **given)
    assert run.settings["exploration"] == "epsilon-greedy" and "replay_counts" not in run.settings


def test_bins_are_learned_unaided_and_get_no_bound():
    run = tabq.train("CartPole-v1", bins=3, steps=200)
    assert "replay_counts" not in run.settings and run.training.learner.experience is None
    assert run.grade.regret_high is None and "a bin leaves out" in run.estimate.no_bound
    asked = tabq.train("CartPole-v1", bins=3, steps=200, replay_counts=True)
    assert asked.settings["exploration"] == "optimism" and asked.grade.regret_high is None


class Masked(Noisy):
    """Only action 0 is allowed in state 1. Its masks are columns, and so are not contiguous."""

    masks = np.array([[True, True], [True, False]])

    def step(self, action):
        *outcome, _ = super().step(action)
        return *outcome, {"action_mask": self.masks[:, self.state]}


def test_a_mask_is_read_whatever_its_layout(brief_evaluation):
    assert tabq.train(Masked(), steps=200).visits[1].tolist() == [100, 0]


def test_a_copy_of_a_run_never_writes_to_the_first_ones_table(brief_evaluation):
    training = tabq.train(Noisy(), steps=200).training
    twin = copy.deepcopy(training)
    twin.advance(300)
    assert (training.visits.sum(), twin.visits.sum()) == (200, 300)
