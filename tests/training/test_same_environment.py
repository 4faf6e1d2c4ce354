"""What is graded, copied and closed is the environment that the user has."""

import functools
import subprocess
import sys
import threading

import gymnasium as gym
import pytest
from gymnasium.envs.toy_text.frozen_lake import FrozenLakeEnv, generate_random_map
from gymnasium.utils import EzPickle
from small_problems import Walkway

import tabq
from tabq import TabqError


def patch_to_pay_more(monkeypatch, cls):
    original = cls.step

    @functools.wraps(original)
    def step(self, action):
        observation, reward, *rest = original(self, action)
        return observation, reward + 1, *rest

    monkeypatch.setattr(cls, "step", step)


@pytest.mark.parametrize("patched", ["lake", "wrapper", "model"])
def test_a_patched_class_is_stepped_and_not_called_exact(patched, monkeypatch):
    env = gym.make("FrozenLake-v1")
    env = tabq.MDP.from_env(env).to_env() if patched == "model" else env
    assert tabq.train(env, steps=10).grade.exact
    patch_to_pay_more(monkeypatch, type(env if patched == "wrapper" else env.unwrapped))
    grade = tabq.train(env, steps=10).grade
    assert not grade.exact and grade.value > 1  # the table never pays more than 1


def test_workers_get_patches_and_attributes(monkeypatch):
    class Priced(FrozenLakeEnv, EzPickle):
        def __init__(self):
            FrozenLakeEnv.__init__(self)
            EzPickle.__init__(self)
            self.price, self.engine = 1, threading.Lock()  # a lock cannot be copied

    class Paying(gym.RewardWrapper):
        def reward(self, reward):
            with self.unwrapped.engine:
                return reward * self.unwrapped.price

    patch_to_pay_more(monkeypatch, FrozenLakeEnv)
    env = Paying(Priced())
    env.unwrapped.price = 100
    (row,) = tabq.compare(env, seeds=1, steps=200, workers=1).rows()
    assert row["value"] == tabq.train(env, steps=200).grade.value > 100


def test_a_dqn_in_compare_equals_the_one_in_train(monkeypatch):
    """The threshold is registered only here, and the network is large enough to use threads."""
    torch = pytest.importorskip("torch")

    class Counting(gym.Env):
        """Pays 1, and a little for each thread that PyTorch has in this process."""

        observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return 0, {}

        def step(self, action):
            return 0, 1 + sys.modules["torch"].get_num_threads() / 8, True, False, {}

    spec = gym.envs.registration.EnvSpec("Counting-v0", Counting, reward_threshold=0.5)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    settings = {"algorithm": "dqn", "warm_up": 1990, "hidden": "8"}
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        run = tabq.train(spec.id, **settings)
        (row,) = tabq.compare(spec.id, seeds=1, workers=1, **settings).rows()
    finally:
        torch.set_num_threads(before)
    assert run.stopped == "solved" and run.grade.value == 1.25
    assert (row["steps"], row["value"]) == (run.steps, run.grade.value)


def test_a_random_lake_comes_from_the_seed():
    lake = {"problem": "FrozenLake-v1", "env_arg": "map_name=None"}
    best = [
        tabq.solve("FrozenLake-v1", env_arg={"desc": generate_random_map(seed=seed)}).value
        for seed in range(3)
    ]
    runs = [tabq.train(**lake, seed=seed, steps=10) for seed in range(3)]
    rows = tabq.compare(**lake, seeds=3, steps=10).rows()
    assert [run.grade.optimal_value for run in runs] == pytest.approx(best, abs=1e-5)
    assert [row["optimal_value"] for row in rows] == pytest.approx(best, abs=1e-5)
    assert tabq.solve(**lake).value == best[0] != best[1]
    assert tabq.train(**lake, resume=runs[2], steps=5).steps == 15


@pytest.fixture
def closings(monkeypatch):
    """How often each environment made as Closing-v0 has been closed."""
    counts = []

    class Closing(Walkway):
        def __init__(self):
            super().__init__()
            self.index = len(counts)
            counts.append(0)

        def close(self):
            counts[self.index] += 1

    spec = gym.envs.registration.EnvSpec("Closing-v0", Closing)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    return counts


@pytest.mark.usefixtures("brief_evaluation")
def test_only_the_environments_that_tabq_made_are_closed(closings, tmp_path):
    run = tabq.train("Closing-v0", steps=10)
    tabq.train("Closing-v0", resume=run, steps=10)
    tabq.grade("Closing-v0", run)
    tabq.write_log("Closing-v0", tmp_path / "log.csv", steps=10)
    for refused, gamma in ((tabq.solve, 1), (tabq.train, 2), (tabq.compare, 2)):
        with pytest.raises(TabqError):
            refused("Closing-v0", gamma=gamma)
    tabq.train(gym.make("Closing-v0"), steps=10)
    assert closings == [1] * 7 + [0]


def test_a_cluster_that_lacks_tabq_is_a_clear_error():
    pytest.importorskip("distributed")
    script = (
        "import sys; sys.modules['tabq'] = None\n"
        "from distributed import LocalCluster\n"
        "with LocalCluster(n_workers=1, processes=False, protocol='tcp', host='127.0.0.1',\n"
        "                  dashboard_address=None) as cluster:\n"
        "    print(cluster.scheduler_address, flush=True); sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as cluster:
        address = cluster.stdout.readline().strip()
        with pytest.raises(TabqError, match=r"Install tabq .* on every worker"):
            tabq.compare("gridworld", seeds=1, steps=10, scheduler=address)


def test_a_loaded_runs_problem_cannot_stand_in_for_the_environment(tmp_path):
    tabq.train("CartPole-v1", bins=3, steps=50, out=tmp_path / "run.npz")
    labels = tabq.load(tmp_path / "run.npz").problem
    for verb in (tabq.train, tabq.compare):
        for algorithm in ("q-learning", "tiles"):
            with pytest.raises(tabq.TabqError, match="does not hold CartPole-v1 itself"):
                verb(labels, algorithm=algorithm, steps=50)
