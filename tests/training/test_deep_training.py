"""What a DQN learns, on problems small enough to know the answer."""

import json
import pickle
import signal
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from deep_envs import QUICK, Gate, Sign, Spot, drift

import tabq
from tabq import TabqError
from tabq.problems.sources import open_problem

torch = pytest.importorskip("torch")

OF_2015 = {"double": False, "dueling": False, "n_steps": 1, "sticky": 0}


@pytest.fixture(autouse=True)
def short_estimates(evaluation_steps):
    evaluation_steps(500)


@pytest.mark.parametrize(
    "variant", [{}, OF_2015, {"huber": False, "target_every": 1}, {"observe": "pixels"}]
)
def test_the_corridor_is_learned_to_its_closed_form(variant):
    run = tabq.train("corridor", gamma=0.9, steps=1000, **QUICK | variant)
    values = [0.9**n - 0.04 * (1 - 0.9**n) / 0.1 for n in (3, 2, 1, 0)]
    assert run.q[:4, 1] == pytest.approx(values, abs=0.05)
    assert (run.grade.exact, run.grade.regret, run.act(0)) == (True, 0, "right")
    assert run.overestimation == pytest.approx(np.mean(run.q[:4].max(axis=1) - values))
    assert run.visits.sum() == 1000


@pytest.mark.parametrize("n_steps", [1, 5])
def test_a_time_limit_bootstraps(n_steps):
    run = tabq.train(drift(limit=2), gamma=0.8, steps=1000, n_steps=n_steps, **QUICK)
    # Were the limit an ending, no value would pass 1.8.
    assert run.q_values([0.5, 0.5]) == pytest.approx([5, 5], abs=0.3)
    assert run.act([0.5, 0.5]) in (5, 6)


def test_forbidden_actions_are_never_taken_and_never_in_a_target():
    run = tabq.train(Gate(), gamma=0.5, steps=600, n_steps=1, **QUICK)  # Gate asserts the first
    assert run.q_values(0)[2] == pytest.approx(0.5 * 2, abs=0.05)
    assert (run.act(1, [1, 1, 0]), run.act(1, [1, 0, 0])) == (1, 0)


def test_a_rare_prize_is_valued_at_its_mean():
    """With its usual delta of 1, the Huber loss would prefer the sure 1 to an average of 2."""
    outcomes = {"action": [0, 1, 1], "probability": [1, 0.05, 0.95], "reward": [1, 40, 0]}
    ends = {"state": [0] * 3, "next_state": [0] * 3, "terminated": True, "start": 0}
    bet = tabq.MDP.from_outcomes(1, 2, **outcomes, **ends)
    slow = {"epsilon": 1, "learning_rate": 0.001, "update_every": 20, "batch_size": 256}
    run = tabq.train(bet, steps=8000, **QUICK | slow | {"buffer_size": 16_000})
    assert run.q[0] == pytest.approx([1, 2], abs=0.5)


@pytest.mark.parametrize("prize", [1e-6, 1e9])
def test_the_size_of_the_rewards_does_not_matter(prize):
    run = tabq.train(Sign(prize), steps=500, **QUICK)
    assert run.q_values([2.0]) / prize == pytest.approx([0, 1], abs=0.15)


def test_a_first_reward_after_the_warm_up_still_sets_the_scale():
    sparse = {"step_reward": 0, "legend": "G=1e6", "gamma": 0.5, "warm_up": 1}
    run = tabq.train("corridor", steps=600, **QUICK | sparse)
    assert run.q[:4, 1] / 1e6 == pytest.approx([0.125, 0.25, 0.5, 1], abs=0.05)


@pytest.mark.parametrize("stack", [1, 2])
def test_pictures_are_learned_from_bytes(stack):
    env = Spot() if stack == 1 else gym.wrappers.FrameStackObservation(Spot(), stack)
    run = tabq.train(env, steps=700, **QUICK | {"learning_rate": 0.003})
    assert run.grade.episode_return > 0.9
    assert run.training.buffer.frames[0].nbytes == 6 * 8 * 3


def test_a_live_run_stops_at_its_target_and_is_graded_on_other_episodes():
    seeds = []

    class Watched(Sign):
        def reset(self, *, seed=None, options=None):
            seeds.append(seed)
            return super().reset(seed=seed)

    run = tabq.train(Watched(), target_return=0.9, **QUICK | {"update_every": 10})
    assert (run.stopped, run.steps, run.grade.episode_return) == ("solved", 2000, 1)
    given = [seed for seed in seeds if seed is not None]
    own = 2 + 2000 + run.trials[0].episodes + run.estimate.episodes  # then come the rivals'
    assert len(set(given[:own])) == own and run.grade.random_value < 0.9
    assert "reaches the target return of 0.9" in run.report().page.verdict
    assert json.loads(json.dumps(run.summary(), allow_nan=False))["regret"] is None


def test_the_best_weights_outlast_worse_ones():
    good = tabq.train(Sign(), steps=400, **QUICK)
    env = Sign()  # it turns against the learner once the run has gone on
    worse = tabq.train(env, resume=good, steps=100, progress=lambda *_: vars(env).update(prize=-1))
    assert worse.trials[-1].episode_return < worse.trials[0].episode_return
    assert worse.summary()["kept_steps"] == 400
    assert np.array_equal(worse.q_values([1.0]), good.q_values([1.0]))
    assert worse.grade.episode_return == -1  # measured afresh, not the trial's 1


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, -100), ({"time_limit": 100}, None), ({"env_arg": "render_mode=rgb_array"}, -100)],
)
def test_gymnasiums_threshold_counts_only_for_the_registered_task(options, expected):
    assert open_problem("Acrobot-v1", **options).reward_threshold == expected


def test_a_reward_wrapper_voids_the_threshold():
    env = gym.wrappers.TransformReward(gym.make("Acrobot-v1"), lambda reward: reward / 10)
    assert open_problem(env).reward_threshold is None


@pytest.mark.parametrize("variant", [{}, {"algorithm": "rainbow", "envs": 4}])
@pytest.mark.parametrize("problem", ["russell-norvig", "CartPole-v1"])
def test_a_resumed_run_matches_an_unbroken_one(problem, variant, tmp_path):
    settings = QUICK | {"buffer_size": 100, "seed": 4, "gamma": 0.9, "update_every": 5} | variant
    half = tabq.train(problem, steps=151, out=tmp_path / "half.npz", **settings)
    whole = tabq.train(problem, **half.settings | {"steps": 300})
    for saved in (half, tmp_path / "half.npz"):
        again = tabq.train(problem, resume=saved, steps=149)
        np.testing.assert_equal(again.training.weights["online"], whole.training.weights["online"])
        assert np.array_equal(again.curve.returns, whole.curve.returns)
    assert half.steps == 151


def test_ctrl_c_in_the_middle_of_a_step_saves_a_run_that_resumes_exactly(tmp_path):
    class Pressed(gym.Wrapper):
        count = 0

        def step(self, action):
            self.count += 1
            if self.count == self.at:
                signal.raise_signal(signal.SIGINT)
            return super().step(action)

    def env(at=0):
        made = Pressed(drift(7))
        made.at = at
        return made

    settings = QUICK | {"gamma": 0.5}
    with pytest.raises(tabq.Interrupted) as stop:  # the first 2,000 steps measure the ranges
        tabq.train(env(at=2100), steps=10**6, out=tmp_path / "run.npz", **settings)
    again = tabq.train(env(), resume=tmp_path / "run.npz", steps=50)
    whole = tabq.train(env(), steps=stop.value.run.steps + 50, **settings)
    np.testing.assert_equal(again.training.weights["online"], whole.training.weights["online"])


@pytest.mark.parametrize(("algorithm", "rate"), [("dqn", 1e4), ("dqn", 1e30), ("rainbow", 1e4)])
def test_divergence_is_an_error_that_keeps_good_weights(algorithm, rate, tmp_path):
    path = tmp_path / "run.npz"
    good = tabq.train("corridor", steps=600, **QUICK | {"algorithm": algorithm})
    with pytest.raises(TabqError, match=r"diverged.*--learning-rate.*run\.npz") as error:
        tabq.train(resume=good, steps=600, learning_rate=rate, out=path)
    assert tabq.load(path).q == pytest.approx(good.q, abs=0.01)
    assert "diverged" in repr(error.value.run)
    assert str(pickle.loads(pickle.dumps(error.value))) == str(error.value)  # as from a worker
    assert tabq.train(resume=path, steps=200, learning_rate=0.001).grade.regret == 0


def test_an_episode_budget_and_the_curve():
    run = tabq.train(drift(4), gamma=0.5, episodes=3, **QUICK)
    assert (run.steps, run.curve.steps.tolist()) == (12, [4, 8, 12])
    assert run.curve.returns.tolist() == [4, 4, 4]
    assert "untrained" in run.warnings[0]


def test_pytorch_is_left_as_it_was(request):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads := 2)
    state = torch.get_rng_state()
    with torch.no_grad():
        assert tabq.train("corridor", steps=60, **QUICK).training.updates == 6
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("problem", "given", "message"),
    [
        ("Pendulum-v1", {}, "Discrete action space"),
        ("CartPole-v1", {"bins": 3}, "bins is for a table"),
        ("CartPole-v1", {"observe": "pixels"}, "applies to a problem with a model"),
        ("CartPole-v1", {"out": "table.csv"}, "cannot be read out as a table"),
        ("Taxi-v4", {"observe": "pixels"}, "applies to a grid"),
        ("corridor", {"target_return": 1}, "has a model"),
        ("corridor", {"buffer_size": 1e15}, "replay buffer"),
        ("corridor", {"hidden": "1000000x1000000"}, "smaller --hidden"),
        ("corridor", {"algorithm": "sarsa", "dueling": False}, "applies only to dqn"),
    ],
)
def test_refusals_come_before_any_learning(problem, given, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(problem, progress=pytest.fail, **{"algorithm": "dqn"} | given)


def test_a_resumed_run_keeps_its_kind_its_settings_and_its_problem():
    deep, table = tabq.train(Sign(), steps=5, **QUICK), tabq.train("corridor", steps=5)
    for problem, saved, given, message in [
        (None, table, {"algorithm": "dqn"}, "algorithm was q-learning, not dqn"),
        (Sign(), deep, {"algorithm": "sarsa"}, "algorithm was dqn, not sarsa"),
        (Sign(), deep, {"hidden": 8}, "hidden was 32, not 8"),
        ("CartPole-v1", deep, {}, "cannot go on with CartPole-v1"),
    ]:
        with pytest.raises(TabqError, match=message):
            tabq.train(problem, resume=saved, **given)
