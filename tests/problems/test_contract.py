"""What every problem promises, whatever its source."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from small_problems import Walkway

import tabq
from tabq.problems.packing import pack_problem, unpack_problem
from tabq.problems.problem import rollout
from tabq.problems.sources import open_problem

EXAMPLES = Path(__file__).parents[2] / "examples"


def coin_steps(state, action, rng):
    return (state + int(rng.integers(2))) % 3, float(action == "stay"), False


SOURCES = {
    "built-in": lambda: open_problem("russell-norvig"),
    "Gymnasium model": lambda: open_problem("Taxi-v4"),
    "table": lambda: open_problem(EXAMPLES / "machine.csv"),
    "arrays": lambda: tabq.MDP.from_arrays(
        np.full((2, 3, 3), 1 / 3), np.ones((3, 2)), action_axis=0
    ),
    "function": lambda: tabq.MDP.from_function(1, ["on"], lambda s, a: [(1, s + 1, 1, s == 3)]),
    "simulator": lambda: open_problem(tabq.Simulator(0, ["stay", "go"], coin_steps)),
    "live": lambda: open_problem(Walkway()),
    "live, with tuples": lambda: open_problem(gym.make("Blackjack-v1")),
    "binned": lambda: open_problem(gym.make("CartPole-v1"), bins=3),
}


@pytest.fixture(params=SOURCES)
def problem(request):
    return SOURCES[request.param]()


def episode(problem, seed):
    rng = np.random.default_rng(0)

    def choose(observation, mask):
        return int(rng.choice(np.flatnonzero(problem.allowed[0] if mask is None else mask)))

    return [
        (problem.state(seen), action, reward, problem.state(arrival), terminated, truncated)
        for seen, action, reward, arrival, terminated, truncated in rollout(
            problem.world(), choose, seed, 12
        )
    ]


def test_an_episode_is_a_chain_that_its_seed_repeats(problem):
    steps = episode(problem, 5)
    assert steps == episode(problem, 5) and 1 <= len(steps) <= 12
    assert [step[3] for step in steps[:-1]] == [step[0] for step in steps[1:]]
    assert [step[4] + step[5] for step in steps] == [0] * (len(steps) - 1) + [1]
    assert all(problem.allowed[state, action] for state, action, *_ in steps)
    assert problem.allowed.shape == (len(problem.states), len(problem.actions))


def test_it_has_a_model_that_its_steps_follow_or_a_reason(problem):
    assert problem.has_model != bool(problem.reason)
    for state, action, reward, arrival, terminated, _ in episode(problem, 1) * problem.has_model:
        label = problem.states[state]
        outcomes = problem.outcomes(label, problem.actions[action])
        assert (problem.states[arrival], reward, terminated) in [o[1:] for o in outcomes]
        assert problem.state_index(label) == state


def test_what_a_run_keeps_of_it_reads_back(problem):
    saved = unpack_problem(*pack_problem(problem.kept()))
    for part in ("name", "time_limit", "fingerprint", "costs", "notes"):
        assert getattr(saved, part) == getattr(problem, part)
    assert [*saved.states, *saved.actions] == [*problem.states, *problem.actions]
    assert saved.discount(None) == problem.discount(None) and saved.discount("0.5") == 0.5


def test_outcomes_go_by_label_and_else_by_index():
    mdp = tabq.MDP.from_function("a", ["on"], lambda s, a: [(1, "b", 2, s == "b")])
    assert mdp.outcomes("a", "on") == [(1, "b", 2, False)] and mdp.outcomes(0, 0) == [
        (1, 1, 2, False)
    ]
    with pytest.raises(tabq.TabqError, match="no action 'off'"):
        mdp.outcomes("a", "off")
