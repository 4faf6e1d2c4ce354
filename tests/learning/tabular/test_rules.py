import math

import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import chisquare
from small_problems import END, mdp_of

import tabq
from tabq import Agent, TabqError
from tabq.learning.tabular.choices import BUILT_IN
from tabq.problems.sampling import draw_start, draw_step
from tabq.problems.sources import open_model
from tabq.randomness import stream
from tabq.settings.learning import EXPLORERS, RULES

LESSON = {"alpha": 0.1, "epsilon": 0.1, "gamma": 0.99, "q_init": 0}


def test_help_names_every_built_in_part():
    assert [*RULES, *EXPLORERS] == [*BUILT_IN]


def test_the_lessons_first_update():
    update = Agent(16, 4, **LESSON).update(0, 3, -0.04, 1, False)
    assert (update.target, update.td_error, update.old) == (-0.04, -0.04, 0)
    assert update.new == pytest.approx(-0.004)


def test_three_becomes_three_point_two_and_approaches_five():
    agent = Agent(1, 1, alpha=0.1, q_init=3)
    values = [agent.update(0, 0, 5, 0, True).new for _ in range(200)]
    assert values[0] == pytest.approx(3.2) and values[-1] == pytest.approx(5)


def two_steps(algorithm, ending=(False, False), **settings):
    """0 -> 1 pays 1, then 1 -> 2 pays 2. The best action is taken in 1, and the worst in 2."""
    agent = Agent(3, 2, algorithm=algorithm, alpha=0.5, gamma=0.5, epsilon=0.5, **settings)
    agent.q[:] = [[0, 0], [4, 2], [8, 0]]
    agent.update(0, 0, 1, 1, False, next_action=0)
    agent.update(1, 0, 2, 2, *ending, next_action=1)
    return agent.q[0, 0], agent.q[1, 0]


# Worked by hand. Q-learning: 0 + (1 + 4/2)/2 = 1.5, then 4 + (2 + 8/2 - 4)/2 = 5.
# Traces pass the second error back with weight gamma * lambda * alpha = 1/8.
WORKED = [
    ("q-learning", {}, (1.5, 5), (1.5, 3)),
    ("sarsa", {}, (1.5, 3), (1.5, 3)),
    ("expected-sarsa", {}, (1.375, 4.5), (1.375, 3)),
    ("n-step-sarsa", {"n_steps": 2}, (1, 4), (1, 3)),
    ("sarsa-lambda", {"lam": 0.5}, (1.25, 3), (1.25, 3)),
    ("q-lambda", {"lam": 0.5}, (1.75, 5), (1.25, 3)),
]


@pytest.mark.parametrize(("algorithm", "settings", "going_on", "terminated"), WORKED)
def test_a_case_where_every_rule_differs(algorithm, settings, going_on, terminated):
    assert two_steps(algorithm, **settings) == going_on
    assert two_steps(algorithm, (True, False), **settings) == terminated
    assert two_steps(algorithm, (True, True), **settings) == terminated
    # A time limit still bootstraps. It only makes n-step SARSA settle what it was waiting on.
    truncated = (1, 3) if algorithm == "n-step-sarsa" else going_on
    assert two_steps(algorithm, (False, True), **settings) == truncated


def test_double_q_lets_one_table_pick_and_the_other_value():
    targets = set()
    for seed in range(12):
        agent = Agent(2, 2, algorithm="double-q", alpha=0.5, gamma=0.5, seed=seed)
        agent._learner.rule.halves[:, 1] = [[8, 2], [4, 6]]
        update = agent.update(0, 0, 1, 1, False, True)
        targets.add(update.target)
        assert agent.q[0, 0] == update.target / 4
    assert targets == {1 + 4 / 2, 1 + 2 / 2}


def test_dyna_repeats_what_it_has_seen_as_often_as_it_saw_it():
    agent = Agent(3, 1, algorithm="dyna-q", planning_steps=3, alpha=0.5, gamma=0.5)
    agent.update(0, 0, 16, 1, True)
    assert agent.q[0, 0] == 16 * (1 - 0.5**4)

    agent = Agent(3, 1, algorithm="dyna-q", planning_steps=20_000, alpha=0.001, gamma=0.5)
    for reward, target in [(0, 1), (0, 1), (0, 1), (4, 2)]:
        agent.update(0, 0, reward, target, False, True)
    assert agent.q[0, 0] == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("algorithm", ["q-learning", "sarsa-lambda", "n-step-sarsa"])
def test_each_step_has_a_discount_of_its_own(algorithm):
    """The steps pay 0, 3 and 8. Only the free one is discounted, so the first is worth 11 / 2."""
    own = {"lam": 1} if "lambda" in algorithm else {}
    agent = Agent(3, 1, algorithm=algorithm, alpha=1, gamma=1, free_step_gamma=0.5, **own)
    for _ in range(3 if algorithm == "q-learning" else 1):
        for state, reward in enumerate([0, 3, 8]):
            agent.update(state, 0, reward, (state + 1) % 3, state == 2)
    assert agent.q[:, 0].tolist() == [5.5, 11, 8]


def test_watkins_cuts_its_traces_at_an_action_that_is_not_greedy():
    agent = Agent(3, 2, algorithm="q-lambda", lam=1, alpha=1, gamma=1)
    agent.q[1] = [4, 2]
    agent.update(0, 0, 0, 1, False)
    agent.update(1, 1, 100, 2, True)
    assert agent.q[0, 0] == 4


@pytest.mark.parametrize("algorithm", ["sarsa-lambda", "q-lambda", "n-step-sarsa"])
@pytest.mark.parametrize("truncated", [True, False])
def test_no_credit_crosses_from_one_episode_to_the_next(algorithm, truncated):
    agent = Agent(4, 1, algorithm=algorithm, alpha=1)
    agent.update(0, 0, 0, 1, False, truncated)  # unannounced, the jump to state 2 shows the reset
    agent.update(2, 0, 7, 3, True)
    assert agent.q[:, 0].tolist() == [0, 0, 7, 0]


def test_only_live_traces_are_kept():
    run = tabq.train("FrozenLake8x8-v1", algorithm="sarsa-lambda", lam=0.1, steps=5000)
    assert run.training.learner.rule.traces.live[0] <= 9  # 0.099 ** 8 has faded


@pytest.mark.parametrize(
    ("special", "plain"),
    [
        ({"algorithm": "sarsa-lambda", "lam": 0}, {"algorithm": "sarsa"}),
        ({"algorithm": "n-step-sarsa", "n_steps": 1}, {"algorithm": "sarsa"}),
        ({"algorithm": "q-lambda", "lam": 0}, {}),
        ({"algorithm": "dyna-q", "planning_steps": 0}, {}),
        ({"algorithm": "expected-sarsa", "epsilon": 0}, {"epsilon": 0}),
    ],
)
def test_identities(special, plain):
    first, second = (
        tabq.train("gridworld", slip=0.3, steps=20_000, **LESSON | s) for s in (special, plain)
    )
    assert np.array_equal(first.q, second.q) and first.q.max() > 0


# State 1 forbids action 0, whose optimistic start would lure any rule that looked at it.
FORBIDDING = mdp_of(
    [
        (0, 0, 1, 0.5, 0),
        (0, 0, 0, 0.5, 1),
        (0, 1, END, 1, 1),
        (0, 3, 0, 1, -1),
        (1, 1, END, 0.5, 6),
        (1, 1, 0, 0.5, -2),
        (1, 2, END, 1, 1),
    ],
    time_limit=3,
)


@pytest.mark.parametrize(
    "settings",
    [
        *({"algorithm": name, "epsilon": 0.2} for name in RULES),
        {"temperature": 2},
        {"bonus": 200},
    ],
    ids=str,
)
def test_converges_despite_time_limits_and_forbidden_actions(settings):
    run = tabq.train(FORBIDDING, gamma=0.8, alpha="linear:10", q_init=50, steps=2e6, **settings)
    aim = tabq.solve(FORBIDDING, gamma=0.8, epsilon=run.training.settings.aimed_epsilon)
    assert run.q == pytest.approx(aim.q, abs=0.1)
    assert run.visits[~FORBIDDING.allowed].sum() == 0 and run.grade.regret == 0


@pytest.mark.parametrize("algorithm", RULES)
def test_the_compiled_loop_and_an_agent_make_the_same_table(algorithm):
    settings = {"algorithm": algorithm, "gamma": 0.8, "epsilon": 0.3, "q_init": "random", "seed": 5}
    run = tabq.train(FORBIDDING, steps=1500, **settings)
    agent = Agent(2, 4, allowed=FORBIDDING.allowed, **settings)
    world, rng, age = FORBIDDING.sampler, stream(5, "world"), 0
    for _ in range(1500):
        if age == 0:
            state = draw_start(world, rng)
        action = agent.act(state)
        arrival, reward, terminated, _ = draw_step(world, state, action, rng)
        agent.update(state, action, reward, arrival, terminated, age == 2)
        state, age = arrival, 0 if terminated else (age + 1) % 3
    assert np.array_equal(agent.q[FORBIDDING.allowed], run.q[FORBIDDING.allowed])


@pytest.mark.parametrize("algorithm", RULES)
@pytest.mark.usefixtures("brief_evaluation")
def test_the_live_loop_makes_the_same_table(algorithm):
    env = gym.make("CliffWalking-v1", max_episode_steps=50)
    live, fast = (
        tabq.train(problem, algorithm=algorithm, steps=1000, **LESSON)
        for problem in (gym.wrappers.TransformReward(env, float), env)
    )
    assert (live.grade.exact, fast.grade.exact) == (False, True)
    assert np.array_equal(live.q, fast.q) and live.episodes == fast.episodes


def test_q_learning_chooses_after_its_update_and_sarsa_before():
    taken = {}
    for algorithm in ("q-learning", "sarsa"):
        agent = Agent(1, 2, algorithm=algorithm, alpha=1, epsilon=0)
        agent.q[0] = [1, 0]
        agent.update(0, 0, -10, 0, False)
        taken[algorithm] = agent.act(0)
    assert taken == {"q-learning": 1, "sarsa": 0}


@pytest.mark.parametrize(
    ("settings", "weights"),
    [
        ({"epsilon": 0.3}, [0.45, 0.1, 0, 0.45]),
        ({"temperature": 2}, [math.e, 1, 0, math.e]),
    ],
)
def test_actions_are_chosen_with_the_stated_chances(settings, weights):
    agent = Agent(
        2, 4, allowed=[[1, 1, 0, 1]] * 2, algorithm="expected-sarsa", gamma=1, alpha=1, **settings
    )
    agent.q[0] = [2, 0, 99, 2]
    counts, chances = (
        np.bincount([agent.act(0) for _ in range(6000)]),
        np.divide(weights, sum(weights)),
    )
    assert counts[2] == 0 and chisquare(counts[[0, 1, 3]], 6000 * chances[[0, 1, 3]]).pvalue > 1e-4
    assert agent.update(1, 0, 0, 0, False).target == pytest.approx(2 * (1 - chances[1]))


@pytest.mark.parametrize("n_actions", [4, 9])
def test_the_greedy_choices_are_the_allowed_actions_that_tie_for_best(n_actions):
    rng, shape = np.random.default_rng(0), (30, n_actions)
    allowed = rng.random(shape) < 0.7
    allowed[:, 1] = True
    agent = Agent(*shape, allowed=allowed, epsilon=0)
    agent.q[:] = rng.choice([-1, -0.0, 0, 1e-300], shape)
    for state, row in enumerate(np.where(allowed, agent.q, -np.inf)):
        assert {agent.act(state) for _ in range(100)} == {*np.flatnonzero(row == row.max())}


def test_ucb_tries_everything_and_then_adds_its_bonus():
    for bonus, choice in ((1.5, 0), (1.7, 1)):  # they tie at 1 / (sqrt(ln 5) * (1 - 1/2)) = 1.58
        agent = Agent(1, 2, bonus=bonus, alpha=1)
        for _ in range(4):
            agent.update(0, 0, 1, 0, True)
        assert agent.act(0) == 1
        agent.update(0, 1, 0, 0, True)
        assert agent.act(0) == choice


@pytest.mark.parametrize(
    ("alpha", "error"), [("poly:1", 86.6), ("poly:0.8", 47.3), ("poly:0.6", 0.19), ("linear", 0.01)]
)
def test_step_sizes_leave_the_published_errors(alpha, error):
    run = tabq.train(mdp_of([(0, 0, 0, 1, 1)]), alpha=alpha, q_init=0, steps=1e6)
    assert 100 - run.q[0, 0] == pytest.approx(error, rel=0.02)


@pytest.mark.parametrize(
    ("alpha", "rates"),
    [
        ("decay:0.8:0.3:0.5", [0.8, 0.4, 0.3]),
        ("steps:0.6:1", [0.6, 0.3, 0.2]),
        ("linear:1:0.4", [1, 0.5, 0.4]),
        ("anneal:0.9:0.1:2", [0.9, 0.5, 0.1, 0.1]),
    ],
)
def test_schedules(alpha, rates):
    agent = Agent(1, 1, alpha=alpha)
    assert [agent.update(0, 0, 1, 0, True).alpha for _ in rates] == pytest.approx(rates)


def test_reward_noise_has_the_stated_spread():
    run = tabq.train(mdp_of([(0, 0, END, 1, 5)]), reward_noise=2, episodes=1024)
    assert run.curve.returns.mean() == pytest.approx(5, abs=0.25)
    assert run.curve.returns.std() == pytest.approx(2, abs=0.2)
    assert open_model("corridor", reward_noise=2).fingerprint != open_model("corridor").fingerprint


@pytest.mark.parametrize(
    "step",
    [(-1, 0, 0, 0), (2, 0, 0, 0), (0, 2, 0, 0), (0, 0, math.nan, 0), (0, 0, 0, 2), (0.5, 0, 0, 0)],
)
def test_an_agent_refuses_a_bad_step_and_stays_as_it_was(step):
    agent = Agent(2, 2)
    with pytest.raises(TabqError):
        agent.update(*step, False)
    assert not agent.q.any() and not agent.visits.any()
