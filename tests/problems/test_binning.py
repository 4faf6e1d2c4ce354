import gymnasium as gym
import numpy as np
import pytest
from deep_envs import Sign, drift
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.binning import Survey, binned_states
from tabq.problems.sources import open_problem

pytestmark = pytest.mark.usefixtures("brief_evaluation")
PLANE = spaces.Box(np.array([0, -1], "f4"), np.array([10, 1], "f4"))


def states(space, bins, ranges=None, seen=()):
    return binned_states(space, Survey("Env", 2, lambda: seen), bins, ranges)


def test_bins_by_hand():
    binned = states(PLANE, "5,2", "0:10,-1:1")
    assert len(binned) == 10
    assert states(PLANE, 3, np.array([-1, 1])).intervals == [(-1, 1, 3)] * 2
    points = ([0, -1], [1.99, 0], [2, -0.01], [10, 1], [-99, np.inf])
    assert [binned[binned.number(p)] for p in points] == [(0, 0), (0, 1), (1, 0), (4, 1), (0, 1)]


@settings(derandomize=True, max_examples=100)
@given(st.integers(1, 30), st.integers(-400, 400))
def test_bins_agree_with_numpy(count, tenths):
    value = tenths / 10 + 0.0137  # off the edges, where rounding may go either way
    binned = states(spaces.Box(-np.inf, np.inf, (1,)), count, [(-7, 23)])
    assert binned.number([value]) == np.digitize(value, np.linspace(-7, 23, count + 1)[1:-1])


@pytest.mark.parametrize(
    ("declared", "seen", "expected"),
    [
        ((0, 10), (4, 5), (0, 10)),
        ((0, 10), (4, 4), (0, 10)),
        ((-np.inf, np.inf), (-1.94, 2.71), (-2.7, 2.7)),
        ((-3.4e38, 3.4e38), (100.1, 100.5), (100.1, 100.5)),
        ((-1e6, 1e6), (-1, 1), (-1, 1)),
        ((0, np.inf), (0, 0), (0, 1)),
    ],
)
def test_a_range_is_the_declared_one_unless_that_says_nothing(declared, seen, expected):
    binned = states(spaces.Box(*declared, (1,)), 4, seen=[[value] for value in seen])
    assert binned.intervals == [(*expected, 4)]


def test_only_the_boxes_of_a_compound_observation_are_binned():
    space = spaces.Dict({"gear": spaces.Discrete(3), "place": PLANE})
    binned = states(space, 2, "auto,-4:4", [{"gear": 0, "place": np.zeros(2)}])
    assert binned.intervals == [(0, 10, 2), (-4, 4, 2)]
    assert binned[binned.number({"gear": 2, "place": np.array([7, -1])})] == (2, 1, 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "CartPole-v1 does not fit.*continuous.*--bins.*--algorithm dqn"),
        ({"bins": 10**5}, "CartPole-v1 does not fit.*10\\^20 states.*--algorithm dqn"),
        ({"bins": "3,3"}, "has 4 numbers, so bins needs"),
        ({"bins": 0}, "at least 1"),
        ({"bins": 3, "ranges": "1:0"}, "1 must be below 0"),
        ({"bins": 3, "ranges": "1"}, "LOW:HIGH"),
        ({"bins": 3, "ranges": "0:inf"}, "finite"),
        ({"ranges": "0:1"}, "needs bins"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises(TabqError, match=message):
        tabq.train("CartPole-v1", **options)


def test_a_huge_space_that_never_repeats_is_offered_both_ways_out():
    env = Sign()
    env.observation_space = spaces.MultiDiscrete([100] * 10)
    run = tabq.train(env, steps=5000)
    assert "--bins" in run.warnings[0] and "--algorithm dqn" in run.warnings[0]


def test_bins_need_a_box():
    with pytest.raises(TabqError, match="bins applies to Box"):
        tabq.train("Blackjack-v1", bins=3)


def test_an_observation_that_is_not_a_number_is_refused():
    env = gym.wrappers.TransformObservation(Sign(), lambda x: x * np.nan, Sign.observation_space)
    for ranges in (None, "-1:1"):
        with pytest.raises(TabqError, match="nan"):
            tabq.train(env, bins=2, ranges=ranges)


def test_the_ranges_do_not_depend_on_the_seed_and_are_saved(tmp_path):
    run = tabq.train(Sign(), bins=2, steps=500, seed=3, out=tmp_path / "run.npz")
    loaded = tabq.load(tmp_path / "run.npz")
    assert loaded.settings["ranges"] == [[-3, 3]]
    assert loaded.states.intervals == open_problem(Sign(), bins=2).states.intervals
    assert (loaded.act([-0.2]), loaded.act(np.array([50.0]))) == (0, 1)
    assert run.grade.episode_return == 1


def test_a_resumed_run_keeps_its_bins_and_matches_an_unbroken_one():
    half = tabq.train(drift(), bins="3,2", gamma=0.5, steps=200)
    whole = tabq.train(drift(), **half.settings | {"steps": 400})
    assert np.array_equal(tabq.train(drift(), resume=half, steps=200).q, whole.q)
    with pytest.raises(TabqError, match="cannot go on"):
        tabq.train(drift(), resume=half, bins="2,3")


def test_the_size_of_the_table_is_shown_before_any_progress(capsys):
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.raises(tabq.Interrupted):
        tabq.train("CartPole-v1", bins="1,1,6,12", progress=stop)
    assert "72 states and 2 actions" in capsys.readouterr().err


def test_many_numbers_take_their_ranges_from_the_walk():
    seen = [np.arange(200) * scale for scale in (1.5, 3.5, 2.5)]
    assert states(spaces.Box(-np.inf, np.inf, (200,)), 1, seen=seen).intervals[2] == (3, 7, 1)


def engine():
    def step(miles, action, rng):
        is_new = action == "replace"
        return miles * (not is_new) + rng.exponential(3.5), 10.0 if is_new else 0.002 * miles

    return tabq.Simulator(0.0, ["keep", "replace"], step, costs=True)


def stock():
    def step(held, order, rng):
        left = max(held + order - rng.uniform(0, 4), 0)
        return left, left + 5 * (left == 0)

    return tabq.Simulator(0.0, range(9), step, costs=True)


def test_a_range_is_where_a_learning_policy_goes():
    """An engine is best replaced near 200 miles, which random play never reaches. Random orders
    pile up 2 a step, or 4,000 in a walk."""
    assert 200 < open_problem(engine(), bins=20).states.intervals[0][1] < 1000
    assert open_problem(stock(), bins=20).states.intervals[0][1] < 200


def test_a_clock_keeps_its_values_unless_it_has_a_count_of_its_own():
    def step(state, action, rng):
        date, price = state
        if action == "sell" or date == 30:
            return state, max(price, 0), True
        return (date + 1, price + rng.normal()), 0.0

    option = tabq.Simulator((0, 0.0), ["hold", "sell"], step)
    states = open_problem(option, bins=5).states
    assert [states[states.number((date, 0.0))][0] for date in range(31)] == [*range(31)]
    assert len(states) == 31 * 5
    assert len(open_problem(option, bins="4,5").states) == 4 * 5


@pytest.mark.parametrize(
    ("walk", "count"),
    [
        ([9, 8, 7, 9, 8, 7, 6, 5, 9], 5),
        ([0, 1, 2, 1, 2, 3, 2, 3, 4, 3], 2),  # a queue, which goes both ways
        ([0.5, 1.5, 2.5, 0.5, 1.5], 2),
        (range(2000), 2),
    ],
)
def test_what_counts_as_a_clock(walk, count):
    assert len(states(spaces.Box(-np.inf, np.inf, (1,)), 2, seen=[[x] for x in walk])) == count


def test_bins_say_what_they_need_of_a_simulator():
    def step(state, action, rng):
        return (rng.random(), "open"), 0.0

    with pytest.raises(TabqError, match=r"all plain numbers.*--algorithm tiles"):
        tabq.train(tabq.Simulator((0.5, "shut"), [0, 1], step), bins=4)


def test_a_clock_has_a_bin_for_a_last_day_that_only_the_scout_reached():
    def step(state, sells, rng):
        day, offer = state
        if sells or day == 15:
            return state, offer, True
        return (day + 1, rng.normal(10, 2)), -0.1

    run = tabq.train(tabq.Simulator((0, 10.0), [0, 1], step, gamma=1), bins=8, steps=10)
    assert run.problem.states.cuts[0][:3] == (-0.5, 15.5, 16)
