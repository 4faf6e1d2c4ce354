"""A model may hold one mean reward, and one standard deviation, for each pair."""

from dataclasses import replace

import numpy as np
import pytest

import tabq
from tabq import MDP, TabqError
from tabq.problems import mdp as module
from tabq.problems.identity import is_same_model


def by_pair(**changes):
    """In state 0, action 0 pays 1 or 5 and goes either way. Action 1 is not allowed in state 1."""
    arrays = {
        "offsets": np.array([0, 2, 3, 4, 4]),
        "probability": np.array([0.5, 0.5, 1, 1]),
        "next_state": np.array([0, 1, 0, 0], np.int32),
        "reward": np.array([[3.0, 1], [-1, 0]]),
        "terminated": np.zeros(4, bool),
        "start": np.array([1.0, 0]),
        "noise": np.array([[2.0, 0], [0, 0]]),
    }
    return MDP(range(2), range(2), **arrays | changes)


def by_outcome(rewards=(5, 1, 5, 1), chances=(0.25, 0.25, 0.25, 0.25)):
    """The same, with its states and actions in the other order, and its outcomes apart."""
    return MDP.from_outcomes(
        [1, 0],
        [1, 0],
        state=[1, 1, 1, 1, 1, 0],
        action=[1, 1, 1, 1, 0, 1],
        next_state=[0, 1, 1, 0, 1, 1],
        probability=[*chances, 1, 1],
        reward=[*rewards, 1, -1],
        start=1,
    )


@pytest.mark.parametrize(
    ("aim", "value"), [({"gamma": 0.5}, 4.4), ({"average": True}, 5 / 3), ({"horizon": 2}, 4)]
)
def test_it_is_solved_and_saved_without_a_reward_for_each_outcome(
    aim, value, monkeypatch, tmp_path
):
    monkeypatch.delattr(MDP, "outcome_rewards")
    result = tabq.solve(by_pair(), out=tmp_path / "solved.npz", **aim)
    assert result.value == pytest.approx(value) and str(result)
    saved = tabq.load(tmp_path / "solved.npz").problem.base
    assert saved.reward.tolist() == [[3, 1], [-1, 0]] and saved.noise.tolist() == [[2, 0], [0, 0]]


@pytest.mark.parametrize("options", [{}, {"horizon": 3}, {"reward_noise": 1.5}])
def test_a_step_pays_the_pairs_mean_and_noise(options):
    world, rewards = tabq.solve(by_pair(), **options).problem.world(), []
    for _ in range(4000):
        world.reset()
        rewards.append(world.step(0)[1])
    assert np.mean(rewards) == pytest.approx(3, abs=0.15)
    assert np.std(rewards) == pytest.approx(2.5 if "reward_noise" in options else 2, abs=0.1)


def test_it_answers_as_any_model_does():
    mdp = by_pair(reward=np.array([[3.0, 1], [-1, 99]]))
    assert mdp.outcomes(0, 0) == [(0.5, 0, 3.0, False), (0.5, 1, 3.0, False)]
    assert mdp.expected_reward.tolist() == [[3, 1], [-1, 0]]
    assert mdp.reward_range == (-1, 3, -np.inf)
    with pytest.raises(TabqError, match="state 1, action 0: the reward nan"):
        by_pair(reward=np.array([[3.0, 1], [np.nan, 0]]))


def test_replace_checks_the_outcomes_again_only_if_they_changed(monkeypatch):
    mdp = by_pair()
    with pytest.raises(TabqError, match=r"add up to 0\.5"):
        replace(mdp, probability=mdp.probability / 2)
    monkeypatch.delattr(module, "_check_outcomes")
    assert replace(mdp, notes=("A note.",), average=True).notes == ("A note.",)


def test_a_model_is_the_same_however_its_outcomes_are_ordered_or_merged():
    assert is_same_model(by_outcome(), by_pair()) and is_same_model(by_pair(), by_outcome())
    assert not is_same_model(by_outcome(rewards=(5.001, 1.001, 5.001, 1.001)), by_pair())
    assert not is_same_model(by_outcome(rewards=(6, 0, 6, 0)), by_pair())
    assert not is_same_model(by_outcome(chances=(0.3, 0.2, 0.2, 0.3)), by_pair())
    assert not is_same_model(by_outcome(), by_pair(terminated=np.arange(4) == 2))
