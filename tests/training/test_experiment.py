import numpy as np
import pytest

import tabq
from tabq.training.experiment import Experiment

LESSON = {"alpha": 0.1, "epsilon": 0.1, "q_init": 0}


@pytest.mark.parametrize(
    "settings", [{}, {"algorithm": "sarsa"}, {"restarts": True, "replay_counts": True}]
)
@pytest.mark.parametrize("problem", ["russell-norvig", "FrozenLake-v1"])
def test_single_steps_and_runs_learn_the_table_of_train(problem, settings):
    experiment = Experiment(problem, seed=4, **settings)
    for _ in range(1100):  # past the first restarts and the first replay
        experiment.step()
    experiment.run(steps=900)
    unaided = {"restarts": False, "replay_counts": False}
    run = tabq.train(problem, seed=4, steps=2000, **unaided | settings)
    assert np.array_equal(experiment.q, run.q)
    assert experiment.episodes == run.episodes


def test_a_move_by_hand_makes_the_lessons_first_update():
    step, update, explored = Experiment("gridworld", **LESSON).step("right")
    assert (step.state, step.next_state, explored) == (0, 1, None)
    assert (update.target, update.td_error, update.new) == pytest.approx((-0.04, -0.04, -0.004))


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa"])
def test_explored_describes_the_action_taken_and_not_the_next(algorithm):
    # Episodes last one step unless the learner explores, and only then can it miss the goal.
    experiment = Experiment("S\nG\n", algorithm=algorithm, **LESSON | {"epsilon": 0.5})
    experiment.step("down")
    transitions = [experiment.step() for _ in range(400)]
    misses = [t for t in transitions if not t.step.terminated]
    assert len(misses) > 100
    assert all(t.explored for t in misses)
    assert np.mean([t.explored for t in transitions]) == pytest.approx(0.5, abs=0.1)


def test_a_change_keeps_the_table_and_applies_to_the_next_update():
    experiment = Experiment("legend: G=5\nSG\n", alpha=0.1, q_init=3)
    assert experiment.step("right").update.new == pytest.approx(3.2)
    experiment.change(alpha=0.5)
    assert experiment.step("right").update.new == pytest.approx(4.1)
    experiment.change("legend: G=1\nSG\n", gamma=0.5)
    assert experiment.step("right").update.new == pytest.approx(2.55)
    assert experiment.step("left").update.target == pytest.approx(-0.04 + 0.5 * 3)


def test_a_change_to_the_same_settings_alters_nothing():
    changed, plain = (Experiment("russell-norvig", algorithm="sarsa") for _ in range(2))
    for _ in range(20):
        changed.run(steps=7)
        changed.change("russell-norvig", seed=0)
    plain.run(steps=140)
    assert np.array_equal(changed.q, plain.q)


def test_walling_in_the_agent_starts_a_new_episode():
    experiment = Experiment("gridworld", **LESSON)
    experiment.step("right")
    experiment.change("S#..\n....\n....\n...G\n")
    assert experiment.step("down").step.state == 0


def test_double_q_starts_both_halves_from_the_table_so_far():
    experiment = Experiment("legend: G=5\nSG\n", alpha=0.1, q_init=3)
    experiment.step("right")
    experiment.change(algorithm="double-q")
    update = experiment.step("right").update
    assert (update.old, update.new) == pytest.approx((3.2, 3.38))
    assert experiment.q[0, 3] == pytest.approx(3.29)


def test_there_is_room_to_remember_the_outcomes_of_every_map():
    experiment = Experiment("gridworld", **LESSON | {"epsilon": 1})
    for slip in (0.5, 0, 0.9):
        experiment.run(steps=5000)
        experiment.change("gridworld", slip=slip)
    experiment.run(steps=5000)
    memory = experiment.training.learner.experience
    assert 64 < memory.used[0] <= len(memory.outcomes)
    assert memory.outcomes["count"].sum() == 20_000


def test_a_copy_has_its_own_future():
    original = Experiment("gridworld", **LESSON)
    original.run(steps=50)
    before, twin = original.q, original.copy()
    twin.run(episodes=3)
    assert np.array_equal(original.q, before)
    original.run(episodes=3)
    assert np.array_equal(original.q, twin.q)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda e: e.run(), "Say how long"),
        (lambda e: e.step("rihgt"), "Did you mean right"),
        (lambda e: e.change("cliff"), "Begin a new experiment"),
        (lambda e: e.change(q_init=1), "only at the start"),
        (lambda e: e.change(gamma=2), "gamma must be from 0 to 1"),
        (lambda e: e.change(lam=0.5), "lam applies only to"),
    ],
)
def test_misuse_is_a_clear_error_and_loses_nothing(misuse, message):
    experiment = Experiment("gridworld", **LESSON)
    with pytest.raises(tabq.TabqError, match=message):
        misuse(experiment)
    assert experiment.step().update.new == pytest.approx(-0.004)
