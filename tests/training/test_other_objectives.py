"""Learning for a deadline, and for the long-run average."""

import gymnasium as gym
import numpy as np
import pytest
from small_problems import mdp_of

import tabq
from tabq import TabqError

DEADLINE = "time_limit: 5\nlegend: a=0.5 G=10\n\na.S.......G"
# Staying pays 1. The long way round pays 24 in 20 steps, which a discount of 0.9 is too blind for.
ROUND_TRIP = mdp_of(
    [
        (0, 0, 0, 1, 1),
        (0, 1, 1, 1, 0),
        *((s, 0, s + 1, 1, 0) for s in range(1, 19)),
        (19, 0, 0, 0.5, 20),
        (19, 0, 0, 0.5, 28),
    ]
)
# Each day, take the offer of 0 to 4 or wait for another.
OFFERS = mdp_of(
    [(s, 0, t, 0.2, 0) for s in range(5) for t in range(5)] + [(s, 1, None, 1, s) for s in range(5)]
)


def test_a_horizon_finds_what_the_time_limit_allows():
    run = tabq.train(DEADLINE, horizon=5)
    assert run.stopped == "near-optimal" and run.grade.value == pytest.approx(0.46)
    assert run.act(2, steps_left=5) == "left"


@pytest.mark.parametrize("given", [{}, {"restarts": False, "replay_counts": False}])
def test_the_learned_policy_grows_less_choosy_as_time_runs_out(given):
    run = tabq.train(OFFERS, horizon=6, steps=200_000, **given)
    # Waiting is worth 2 with one more offer to come, then 2.6, 2.96 and 3.176.
    assert [run.act(1, steps_left=left) for left in (1, 2)] == [1, 0]
    assert [run.act(3, steps_left=left) for left in (3, 5)] == [1, 0]


@pytest.mark.parametrize("given", [{}, {"alpha": 0.1, "epsilon": 0.2}])
def test_the_average_is_learned_on_a_periodic_problem(given):
    assert tabq.solve(ROUND_TRIP, gamma=0.9).act(0) == 0
    run = tabq.train(ROUND_TRIP, average=True, steps=300_000, **given)
    assert run.grade.value == pytest.approx(1.2) and run.summary()["objective"] == "average"
    assert run.training.learner.gain[0] == pytest.approx(1.2, abs=0.15)


def test_the_better_of_two_closed_classes_is_learned():
    rows = [(0, 0, 1, 1, 100), (0, 1, 2, 1, 0), (1, 0, 1, 1, 1), (2, 0, 2, 1, 1.5)]
    run = tabq.train(mdp_of(rows), average=True)
    assert (run.stopped, run.grade.value) == ("near-optimal", 1.5)


@pytest.mark.parametrize(
    ("problem", "aim"), [(OFFERS, {"horizon": 6}), (ROUND_TRIP, {"average": True})]
)
def test_a_run_resumes_repeats_and_compares_under_its_aim(problem, aim, tmp_path):
    whole = tabq.train(problem, steps=9000, **aim)
    tabq.train(problem, steps=4321, out=tmp_path / "run.npz", **aim)
    for source in None, problem:
        resumed = tabq.train(source, resume=tmp_path / "run.npz", steps=9000 - 4321)
        assert np.array_equal(resumed.q, whole.q)
    assert np.array_equal(tabq.train(problem, **whole.settings).q, whole.q)
    (row,) = tabq.compare(problem, seeds=1, steps=9000, **aim).rows()
    assert (row["objective"], row["value"]) == (next(iter(aim)), whole.grade.value)


def test_the_average_takes_no_gamma():
    with pytest.raises(TabqError, match="no gamma"):
        tabq.train(ROUND_TRIP, average=True, gamma=0.9)


def sampled(mdp):
    def step(state, action, rng):
        outcomes = mdp.outcomes(state, action)
        _, arrival, reward, ended = outcomes[int(rng.integers(len(outcomes)))]
        return arrival, reward, ended

    def actions(state):
        return np.flatnonzero(mdp.allowed[state]).tolist()

    return tabq.Simulator(0, actions, step, exact=False)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (lambda: sampled(OFFERS), {}),
        (lambda: gym.wrappers.TimeLimit(gym.Wrapper(OFFERS.to_env()), 2), {"state": int}),
        (lambda: gym.wrappers.TransformReward(OFFERS.to_env(), float), {}),
    ],
)
def test_a_live_problem_is_learned_to_a_horizon(make, options, tmp_path, evaluation_steps):
    evaluation_steps(12_000)  # for a standard error under a third of the margin
    files = [tmp_path / "run.npz", tmp_path / "q.csv"]
    run = tabq.train(make(), horizon=4, steps=10_000, out=files, **options)
    assert run.grade.value == pytest.approx(2.96, abs=0.06) and not run.grade.exact
    loaded = tabq.load(files[0], **options)
    assert [loaded.act(1, steps_left=left) for left in (1, 2)] == [1, 0]
    assert loaded.summary()["objective"] == "horizon" and "(steps left)" in str(loaded)
    graded = tabq.grade(make(), files[1], horizon=4, **options)
    assert graded.value == pytest.approx(2.96, abs=0.06)


def test_a_live_problem_is_learned_for_its_average(evaluation_steps):
    evaluation_steps(5000, episodes=4)
    run = tabq.train(sampled(ROUND_TRIP), average=True, steps=20_000)
    assert run.act(0) == 1 and run.grade.value == pytest.approx(1.2, abs=0.03)
    staying = tabq.grade(sampled(ROUND_TRIP), {0: {0: 1, 1: 0}}, gamma=0.5)
    assert staying.reward_per_step == 1 and "Episode return" not in str(staying)


def test_a_live_problem_that_ends_has_no_average():
    with pytest.raises(TabqError, match="episodes end"):
        tabq.train(sampled(OFFERS), average=True)
