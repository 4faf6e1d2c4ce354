import json
import sys
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from small_problems import END, Walkway, mdp_of, stay_or_leave

import tabq
from tabq import TabqError
from tabq.settings.learning import RULES

pytestmark = pytest.mark.usefixtures("brief_evaluation")


@pytest.mark.parametrize(
    "name",
    ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1", "Taxi-v4"],
)
def test_the_defaults_need_no_tuning(name):
    run = tabq.train(name)
    assert run.stopped == "near-optimal" and not run.warnings
    assert tabq.evaluate(name, run.policy).value == pytest.approx(run.grade.value)
    assert run.grade.value == pytest.approx(tabq.solve(name).value, rel=0.001)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "cliff", "russell-norvig"])
def test_sarsas_defaults_converge(name):
    assert tabq.train(name, algorithm="sarsa").grade.relative_regret <= 0.01


def test_a_very_short_game_gets_a_quicker_decay():
    runs = [tabq.train(env, steps=1, replay_counts=False) for env in ("Blackjack-v1", Walkway())]
    alphas = [run.settings["alpha"] for run in runs]
    assert alphas == ["linear:10", "linear:100"]


def test_a_fixed_budget_settles_at_gamma_one():
    regrets = [tabq.train("russell-norvig", steps=1e7, seed=s).grade.regret for s in range(5)]
    assert max(regrets) < 0.001


def test_the_corridor_leans_right():
    q = tabq.train("corridor", alpha=0.1, epsilon=0.1, q_init=0, episodes=500).q
    assert q[0, 1] > q[0, 0] and q[3, 1] > q[3, 0]


def test_the_defaults_do_not_depend_on_the_rewards_scale():
    def scaled(factor):
        return tabq.train("FrozenLake-v1", env_arg={"reward_schedule": (factor, 0, 0)}, steps=1e5)

    assert np.array_equal(scaled(1024).q / 1024, scaled(1 / 1024).q * 1024)


def test_the_stopping_rule_makes_sense_where_the_optimum_is_zero():
    mdp = mdp_of([(0, 0, END, 1, -0.001), (0, 1, END, 1, 0), (0, 2, END, 1, -1000)])
    run = tabq.train(mdp)
    assert run.stopped == "near-optimal" and run.policy[0] == 1
    assert not tabq.grade(mdp, [[1, 0, 0]]).near_optimal


def test_a_tiny_optimum_is_not_mistaken_for_zero():
    graded = tabq.grade("FrozenLake8x8-v1", np.zeros((64, 4)), gamma=0.6)
    assert 0 < graded.optimal_value < 1e-5 and graded.relative_regret == pytest.approx(1)


@pytest.mark.parametrize("budget", [{}, {"steps": 30_000}, {"steps": 300_000}])
@pytest.mark.parametrize(
    ("problem", "value"),
    [
        (stay_or_leave(0, 1), 1),
        (stay_or_leave(0, -1), 0),
        (stay_or_leave(0, 0, 1), 0.5),
        (stay_or_leave(-1, -5), -5),
        (gym.make("FrozenLake-v1", is_slippery=False), 1),
    ],
)
def test_learning_at_gamma_one(problem, value, budget):
    assert [tabq.train(problem, gamma=1, seed=s, **budget).grade.value for s in range(4)] == [
        value
    ] * 4


def test_the_textbook_rule_at_gamma_one_still_recommends_the_way_out():
    run = tabq.train(stay_or_leave(0, 0, 1), gamma=1, alpha=0.1, epsilon=0.3, q_init=0, steps=1e4)
    assert run.q[0, 0] > run.q[0, 1] and run.grade.value == 0.5


def test_an_episode_budget_ends_even_when_an_episode_never_would():
    run = tabq.train("S#G\n", gamma=1, episodes=3)
    assert run.episodes == 3 and "minus infinity" in run.warnings[0]
    assert json.loads(json.dumps(run.summary(), allow_nan=False))["value_is"] == "minus infinity"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"steps": 300, "q_init": 0}, "No reward was ever seen"),
        ({"steps": 300}, "never tried"),
        ({"steps": 1e5, "alpha": 1}, "does not decay"),
        ({"steps": 1e5, "alpha": "poly:3"}, "decays so fast"),
        ({"steps": 1e5, "epsilon": "decay:1:0:0.5"}, "Exploration dies out"),
    ],
)
def test_the_report_says_which_condition_failed(settings, cause):
    run = tabq.train("FrozenLake8x8-v1", **settings)
    assert "short of optimal" in str(run) and cause in " ".join(run.warnings)


def test_the_report_says_when_it_stopped_at_the_cap(monkeypatch):
    monkeypatch.setattr("tabq.training.model_job.ModelJob.default_cap", lambda run: 5000)
    run = tabq.train("FrozenLake8x8-v1")
    assert (run.stopped, run.steps) == ("cap", 5000) and "default cap" in str(run)


def same(first, second):
    arrays = first.training.arrays(), second.training.arrays()
    return first.checks == second.checks and all(
        arrays[0][name].tobytes() == arrays[1][name].tobytes() for name in arrays[0]
    )


@pytest.mark.parametrize("way", [*({"algorithm": a} for a in RULES), {"bonus": 1}], ids=str)
@pytest.mark.parametrize("split", [3, 1237])
def test_a_saved_and_resumed_run_equals_the_unbroken_one(way, split, tmp_path):
    settings = way | {"slip": 0.3, "seed": 3}
    tabq.train("gridworld", steps=split, out=tmp_path / "half.npz", **settings)
    resumed = tabq.train("gridworld", resume=tmp_path / "half.npz", steps=5000 - split)
    assert same(resumed, tabq.train("gridworld", steps=5000, **settings))
    assert not same(resumed, tabq.train("gridworld", steps=5000, **settings | {"seed": 4}))


@pytest.mark.parametrize("make", [Walkway, lambda: gym.make("Taxi-v4", fickle_passenger=True)])
def test_so_does_a_live_one(make, tmp_path):
    tabq.train(make(), algorithm="sarsa", steps=1237, out=tmp_path / "half.npz")
    resumed = tabq.train(make(), resume=tmp_path / "half.npz", steps=1763)
    whole = tabq.train(make(), algorithm="sarsa", steps=3000)
    assert same(resumed, whole) and resumed.grade == whole.grade


def test_resuming_leaves_the_first_run_alone():
    first = tabq.train("gridworld", episodes=10)
    assert tabq.train(resume=first, episodes=5).episodes == 15
    assert same(first, tabq.train("gridworld", episodes=10))


@pytest.mark.parametrize("budget", [{}, {"episodes": 40}])
def test_the_settings_are_enough_to_repeat_a_run(budget):
    run = tabq.train("FrozenLake-v1", env_arg={"success_rate": 0.7}, gamma=1, seed=9, **budget)
    assert same(run, tabq.train("FrozenLake-v1", **run.summary()["settings"]))


@pytest.mark.parametrize(
    ("problem", "change", "message"),
    [
        ("FrozenLake-v1", {}, "cannot go on with FrozenLake-v1"),
        ("gridworld", {"slip": 0.1}, "a different version"),
        ("gridworld", {"gamma": 0.5}, "keeps its settings: gamma was 0.99"),
    ],
)
def test_a_run_is_not_resumed_on_something_else(problem, change, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(problem, resume=tabq.train("gridworld", steps=10), steps=10, **change)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": np.nan}, "gamma must be a finite number"),
        ({"gamma": 1.01}, "gamma must be from 0 to 1"),
        ({"alpha": 0}, "alpha must be above 0"),
        ({"alpha": "fast"}, "alpha must be a number, linear"),
        ({"epsilon": -0.1}, "epsilon must be from 0 to 1"),
        ({"epsilon": "decay:0.1:0.5:0.9"}, "floor of epsilon"),
        ({"q_init": "inf"}, "q_init must be a finite number"),
        ({"steps": 1.5}, "whole number"),
        ({"steps": 0}, "at least 1"),
        ({"seed": -1}, "at least 0"),
        ({"algorithm": "sarsaa"}, "Did you mean sarsa"),
        ({"lam": 0.5}, "lam applies only to sarsa-lambda and q-lambda"),
        ({"epsilom": 0.5}, "Did you mean epsilon"),
        ({"out": "no/such/folder/run.npz", "steps": 1e15}, "Cannot write"),
        ({"plot": "run.jpg", "steps": 1e15}, "must end in .png"),
    ],
)
def test_a_bad_setting_is_refused_before_training(settings, message):
    with pytest.raises(TabqError, match=message):
        tabq.train("gridworld", **settings)


@pytest.mark.parametrize("settings", [{}, {"alpha": 0.1}])
def test_memory_does_not_grow_with_the_steps(settings):
    def peak(steps):
        tracemalloc.start()
        # Python's cache of attribute names keeps a string from each call of a kernel, up to 4,096.
        tabq.train(
            "gridworld", steps=steps, progress=lambda *_: sys._clear_type_cache(), **settings
        )
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    tabq.train("gridworld", steps=10, **settings)
    assert peak(2e7)[0] < peak(2e4)[0] + 50_000


def test_a_grade_counts_ties_and_lists_the_worst_states(tmp_path):
    q = tabq.solve("gridworld").q.copy()
    q[0, 3] += 0.25  # right, which ties with down
    q[11, 0] = 2  # up, away from the goal
    np.save(tmp_path / "q.npy", q)
    graded = tabq.grade("gridworld", tmp_path / "q.npy")
    assert graded.optimal_share == pytest.approx(14 / 15)
    assert graded.q_error == pytest.approx(2 - (-0.04 - 0.99 * 0.04 + 0.99**2))
    assert [mistake[:3] for mistake in graded.worst] == [(11, "up", "down")]


@pytest.mark.parametrize("table", [np.zeros((4, 16)), np.full((16, 4), np.nan), [["a"]]])
def test_a_bad_table_is_refused(table):
    with pytest.raises(TabqError, match="table"):
        tabq.grade("gridworld", table)


@pytest.mark.usefixtures("brief_evaluation")
def test_a_refusal_to_resume_names_the_option_that_differs():
    run = tabq.train("CartPole-v1", bins=3, steps=50)
    with pytest.raises(TabqError, match="version of it: state changed"):
        tabq.train("CartPole-v1", resume=run, state=lambda seen: int(seen[2] > 0), steps=10)
    assert tabq.train("CartPole-v1", resume=run, steps=10).steps == 60
    maps = [{"desc": np.array([list("SF"), list(row)], "c")} for row in ("FG", "HG")]
    run = tabq.train("FrozenLake-v1", env_arg=maps[0], steps=50)
    with pytest.raises(TabqError, match="env_arg changed"):
        tabq.train("FrozenLake-v1", env_arg=maps[1], resume=run, steps=10)
