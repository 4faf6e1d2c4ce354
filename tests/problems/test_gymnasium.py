import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from small_problems import Walkway

import tabq
from tabq import MDP, TabqError
from tabq.problems.gym_ids import make_env, parse_env_args
from tabq.problems.live import LiveEnv
from tabq.problems.sources import open_problem
from tabq.problems.spaces import MISFIT, States


class Taxed(FrozenLakeEnv):
    def step(self, action):
        state, reward, *rest = super().step(action)
        return state, reward - 0.01, *rest


class Parachuted(FrozenLakeEnv):
    def reset(self, **arguments):
        super().reset(**arguments)
        self.s = 14
        return self.s, {}


class Renamed(FrozenLakeEnv):
    pass


def lake(**arguments):
    return gym.make("FrozenLake-v1", **arguments)


def patched():
    env = lake()
    env.unwrapped.step = lambda action: (0, 0.0, False, False, {})
    return env


@pytest.mark.parametrize(
    "make",
    [
        lambda: wrappers.TransformReward(lake(), lambda reward: -reward),
        lambda: wrappers.TransformAction(lake(), lambda action: 3 - action, None),
        lambda: wrappers.TransformObservation(lake(), lambda state: 15 - state, None),
        lambda: wrappers.StickyAction(lake(), 0.2),
        lambda: wrappers.Autoreset(lake()),
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        lambda: gym.make("Blackjack-v1"),
        Taxed,
        Parachuted,
        patched,
    ],
)
def test_a_table_that_may_be_false_is_never_trusted(make):
    assert isinstance(open_problem(make()), LiveEnv)


@pytest.mark.parametrize(
    "make",
    [lake, Renamed, lambda: wrappers.RecordEpisodeStatistics(lake()), lambda: gym.Wrapper(lake())],
)
def test_a_faithful_table_is_used(make):
    assert tabq.solve(make()).value == pytest.approx(0.542026, abs=1e-6)


def test_the_env_that_was_handed_in_is_the_one_used():
    env = lake(map_name=None)
    assert open_problem(env).grid.rows[3] == env.unwrapped.desc[3].tobytes().decode().replace(
        "F", "."
    )


def test_nested_time_limits_cut_at_the_smallest():
    assert open_problem(wrappers.TimeLimit(lake(), 500)).time_limit == 100
    assert open_problem(wrappers.TimeLimit(lake(), 7)).time_limit == 7


def test_a_user_may_vouch_for_their_own_table():
    assert tabq.solve(MDP.from_env(Parachuted(), start=14)).value == pytest.approx(
        0.862837, abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Taxi-v3", "retired Taxi-v3. Use Taxi-v4"),
        ("CliffWalking-v0", "Use CliffWalking-v1"),
        ("frozenlake-v1", "Did you mean FrozenLake-v1"),
        ("FrozenLake-v7", "Did you mean FrozenLake-v1"),
        ("gridwrld", "Did you mean gridworld"),
        ("not a name", "The built-ins are"),
        ("no_such_module:Thing-v0", "no_such_module"),
        ("maze.txt", "Cannot read maze.txt"),
    ],
)
def test_a_wrong_name_is_put_right(name, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(name)


def test_env_args_are_literals_or_text():
    texts = ["a=false", "b=1e-2", "c=8x8", "d=['SF', 'FG']", "e=__import__('os')"]
    assert parse_env_args(texts) == {
        "a": False, "b": 0.01, "c": "8x8", "d": ["SF", "FG"], "e": "__import__('os')"
    }  # fmt: skip
    with pytest.raises(TabqError, match="slippy"):
        tabq.solve("FrozenLake-v1", env_arg="slippy=1")


def seeing(space, observation=None, reward=0.0):
    class Fixed(gym.Env):
        observation_space, action_space = space, spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            return space.sample(), {}

        def step(self, action):
            return space.sample() if observation is None else observation, reward, False, False, {}

    return Fixed()


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (spaces.Discrete(3, start=-1), 3),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=5)]), 6),
        (spaces.MultiDiscrete([[2, 1], [2, 3]], start=[[1, 0], [0, -1]]), 12),
        (spaces.MultiBinary(3), 8),
        (spaces.Box(-1, 1, (2,), int), 9),
        (spaces.Dict(b=spaces.MultiBinary(2), a=spaces.Tuple([spaces.Discrete(3)])), 12),
    ],
)
def test_each_observation_has_its_own_row(space, count):
    live = open_problem(seeing(space))
    space.seed(0)
    samples = [space.sample() for _ in range(400)]
    rows = {tuple(spaces.flatten(space, sample)): live.state(sample) for sample in samples}
    assert sorted(rows.values()) == list(range(count)) and len(set(live.states)) == count


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (seeing(spaces.Discrete(3), observation=3), "observation 3, which is outside"),
        (seeing(spaces.Discrete(3), observation=-1), "observation -1, which is outside"),
        (seeing(spaces.Discrete(3), observation=0.5), "observation 0.5, which is outside"),
        (seeing(spaces.Discrete(3), reward=np.nan), "the reward nan"),
        (seeing(spaces.Box(0, 255, (210, 160, 3), np.uint8)), r"10\^242,751 states.*bytes"),
        (seeing(spaces.Box(0, 1, (2,))), "continuous"),
        ("Pendulum-v1", "needs a Discrete action space"),
    ],
)
def test_an_env_that_a_table_cannot_serve(env, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(env, steps=100)


class Fidgety(Walkway):
    """Its mask changes from one visit to the next."""

    def info(self):
        self.mask = np.array([self.dice.random() < 0.5, 1, 0])
        return {"action_mask": self.mask}


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
@pytest.mark.parametrize("make", [Walkway, Fidgety])
def test_a_masked_action_is_never_taken(make, algorithm):
    run = tabq.train(make(), algorithm=algorithm, steps=5000)  # the env asserts it
    assert run.visits[:, 2].sum() == 0 and [run.act(cell) for cell in (10, 11, 12)] == [1, 1, 1]


def test_the_estimates_interval_covers_the_value_without_the_time_limit():
    best = tabq.solve("FrozenLake-v1")
    env = wrappers.TransformReward(lake(max_episode_steps=20), float)
    graded = tabq.grade(env, best.q)
    margin = graded.high - graded.value
    assert not graded.exact and graded.regret is None and 0 < margin < 0.02
    assert abs(graded.value - 0.542026) < 2 * margin
    within_limit = tabq.evaluate("FrozenLake-v1", best.policy, time_limit=20).episode_return
    assert graded.episode_return == pytest.approx(within_limit, abs=0.03)
    assert open_problem(env).time_limit == 20


def test_a_tuple_observation_has_one_number_however_it_is_given():
    number = States({"tuple": [{"range": [1, 3]}, {"range": [0, 2]}]}).number
    forms = [(3, 1), (3, 1), [3, 1], np.array([3, 1]), (np.array(3), True), (3.0, 1)]
    assert [number(form) for form in forms] == [2 * 2 + 1] * len(forms)
    for stray in [(4, 0), (4, 0), (1.5, 0), (1,), None]:
        with pytest.raises(MISFIT):
            number(stray)


def test_an_env_arg_given_twice_is_refused():
    with pytest.raises(TabqError, match="map_name twice"):
        tabq.solve("FrozenLake-v1", env_arg=["map_name=8x8", "map_name=4x4"])


@pytest.mark.parametrize("name", ["ale_py:Pong-v4", "Pong-v0", "ALE/Backgammon-v5"])
def test_any_id_of_an_atari_game_is_preprocessed(name):
    pytest.importorskip("ale_py")
    assert make_env(name).reset(seed=0)[0].shape == (4, 84, 84)


class Lane(gym.Env):
    """Action 0 bumps the wall at the start, and its mask advises against that."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)
    initial_state_distrib = np.array([1.0, 0])

    def __init__(self, bump):
        leave = [(1.0, 1, 5, True)]
        self.P = {0: {0: bump, 1: leave}, 1: {0: leave, 1: leave}}

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": [0, 1]}

    def step(self, action):
        return *self.P[0][int(action)][0][1:], False, {"action_mask": [0, 1]}


@pytest.mark.parametrize(("bump", "value"), [([(1.0, 0, -1, False)], -1 / (1 - 0.5)), ([], 5)])
def test_a_mask_binds_only_where_the_table_p_has_no_outcome(bump, value):
    for problem in (Lane(bump), tabq.MDP.from_env(Lane(bump))):
        graded = tabq.grade(problem, np.array([[1.0, 0], [1, 0]]), gamma=0.5)
        assert graded.value == pytest.approx(value, abs=1e-2)


def test_a_mask_that_a_wrapper_adds_binds_whatever_p_lists():
    class NeverLeft(gym.Wrapper):
        def reset(self, **given):
            return self.env.reset(**given)[0], {"action_mask": [0, 1, 1, 1]}

    assert open_problem(NeverLeft(lake())).reset(0)[1].tolist() == [False, True, True, True]
    assert open_problem(wrappers.TransformReward(gym.make("Taxi-v4"), float)).reset(0)[1] is None
