"""Restarts and replay: what they learn, who gets them, and that they keep every promise."""

import numpy as np
import pytest
from small_problems import mdp_of

import tabq
from tabq import MDP, Grid, TabqError
from tabq.training import model_job

UNAIDED = {"restarts": False, "replay_counts": False}
DEADLINE = Grid.parse("time_limit: 5\nlegend: a=0.5 G=10\n\na.S.......G\n")


def gambler(goal, heads, start):
    def outcomes(purse, stake):
        wins = purse + stake == goal
        return [(heads, purse + stake, wins, wins), (1 - heads, purse - stake, 0, purse == stake)]

    return MDP.from_function(start, lambda s: range(1, min(s, goal - s) + 1), outcomes, gamma=1)


def chain(rows, **details):
    """Each row is (state, action, next state, probability, reward, terminated)."""
    names = ("state", "action", "next_state", "probability", "reward", "terminated")
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    return MDP.from_outcomes(1 + max(columns["state"]), 2, **columns, start=0, **details)


def test_the_gambler_plays_boldly():
    run = tabq.train(gambler(100, 0.4, 47), steps=5e7)
    assert run.grade.value == pytest.approx(0.348829, rel=2e-3)


def test_restarts_reach_a_prize_beyond_the_time_limit():
    assert tabq.train(DEADLINE).grade.value == pytest.approx(9.048915)
    assert tabq.train(DEADLINE, replay_counts=False).grade.value == pytest.approx(9.048915)
    assert tabq.train(DEADLINE, restarts=False, steps=1e6).grade.value < 1


def test_a_default_run_gets_the_whole_table_right():
    run, truth = tabq.train("FrozenLake8x8-v1"), tabq.solve("FrozenLake8x8-v1").q
    states = np.flatnonzero(run.problem.reachable)
    spread = np.ptp(truth[states])
    assert run.stopped == "near-optimal" and np.abs(run.q - truth)[states].max() <= 0.01 * spread
    assert (truth[states].max(axis=1) - truth[states, run.policy[states]]).max() <= 1e-3 * spread


def test_a_run_that_ends_with_a_rough_table_says_so(monkeypatch):
    monkeypatch.setattr(model_job, "LEAST_CAP", 2**20)
    run = tabq.train(chain([(0, 0, 0, 1, 1, True), (0, 1, 0, 1, 0, True)], noise=100))
    assert run.grade.regret == 0 and run.stopped == "cap" and "is off by" in run.warnings[0]


def test_a_run_stops_early_where_the_cap_could_not_make_its_table_right():
    run = tabq.train("tic-tac-toe", opponent="random")
    assert run.stopped == "noisy" and run.steps < model_job.LEAST_CAP / 10
    assert run.grade.optimal_share == 1 and "is off by" in run.warnings[0]


def test_a_run_goes_past_the_cap_only_while_its_policy_is_far_off(monkeypatch):
    monkeypatch.setattr(model_job, "LEAST_CAP", cap := 2**20)
    near_tie = chain([(0, 0, 0, 1, 1, True), (0, 1, 0, 1, 0.99, True)], noise=100)
    runs = [tabq.train(near_tie, seed=seed) for seed in range(12)]
    for run in runs:
        due = [check for check in run.checks if check.steps >= cap]
        assert run.steps == next((check.steps for check in due if check.value == 1), 10 * cap)
    assert min(run.steps for run in runs) == cap < max(run.steps for run in runs)
    assert max(tabq.train(near_tie, seed=seed, **UNAIDED).steps for seed in range(6)) == cap


def test_the_table_is_the_exact_answer_to_the_counts_and_not_to_the_truth():
    run = tabq.train("FrozenLake-v1", steps=2**17)  # a round ends here
    seen = run.training.learner.experience
    seen = seen.outcomes[: seen.used[0]]
    assert seen["count"].sum() == run.steps == run.visits.sum()
    counted = MDP.from_outcomes(
        16,
        4,
        state=seen["state"],
        action=seen["action"],
        next_state=seen["next_state"].clip(0),
        probability=seen["count"] / run.visits[seen["state"], seen["action"]],
        reward=seen["reward"],
        terminated=seen["next_state"] < 0,
    )
    tried = run.visits > 0
    assert run.q[tried] == pytest.approx(tabq.solve(counted).q[tried], abs=1e-4)
    assert run.grade.q_error > 2e-3


def test_restarts_go_only_to_states_that_were_seen():
    # State 1 lies behind a chance of one in a trillion, and state 2 behind none.
    rows = [(0, 0, 0, 1, 1, False), (0, 1, 0, 1 - 1e-12, 0, False), (0, 1, 1, 1e-12, 0, False)]
    run = tabq.train(chain([*rows, (1, 0, 0, 1, 5, False), (2, 0, 0, 1, 5, False)]), steps=1e5)
    assert run.visits[0].min() > 10_000 and not run.visits[1:].any()


def test_close_calls_get_most_of_the_tries():
    rows = [(0, 0, 1, 1, 0, False), (0, 1, 2, 1, 0, False)]
    rows += [(s, a, 0, 1, -5 * (s == 2) * (1 + a), True) for s in (1, 2) for a in (0, 1)]
    run = tabq.train(chain(rows, noise=1), steps=1e6)
    assert run.visits[1].min() > 3 * run.visits[2, 1]  # a tie, against a plain mistake


def test_gamma_near_one_reaches_its_level():
    ring = [(s, a, (s + 1) % 50, 1, 1 - a, False) for s in range(50) for a in (0, 1)]
    run = tabq.train(chain(ring), gamma=1 - 1e-7, steps=2**17)
    assert run.q[:, 0] == pytest.approx(1e7, rel=1e-3)


@pytest.mark.parametrize(
    ("leave", "value"),
    [([(1, 1)], 1), ([(1, -1)], 0), ([(0.5, 0), (0.5, 1)], 0.5)],
)
def test_a_free_loop_at_gamma_one_is_worth_what_it_leads_to(leave, value):
    rows = [(0, 0, 0, 1, 0, False), *((0, 1, 0, p, reward, True) for p, reward in leave)]
    run = tabq.train(chain(rows), gamma=1, steps=1e6)
    assert run.grade.value == pytest.approx(value) and run.q[0, 0] == pytest.approx(value, abs=0.01)


def test_the_curve_holds_only_real_episodes():
    run = tabq.train("corridor", steps=1e5)
    curve = run.curve
    assert curve.returns == pytest.approx(1 - 0.04 * (curve.lengths - 1))
    assert curve.lengths.min() >= 4 and curve.steps[-1] <= run.steps - run.training.restart_steps


@pytest.mark.parametrize("settings", [{}, {"restarts": False}, {"replay_counts": False}])
def test_a_split_run_and_its_settings_repeat_it(settings, tmp_path):
    whole = tabq.train("FrozenLake-v1", steps=200_001, seed=3, **settings)
    part = tabq.train("FrozenLake-v1", steps=30, seed=3, **settings)
    for steps in (994, 1, 70_000, 128_976):  # in an episode, at a round's end, in the restarts
        part.save(tmp_path / "run.npz")
        part = tabq.train(resume=tmp_path / "run.npz", steps=steps)
    again = tabq.train("FrozenLake-v1", **whole.settings)
    for run in (part, again):
        assert np.array_equal(run.q, whole.q) and run.checks == whole.checks


def test_a_resumed_run_keeps_its_help():
    with pytest.raises(TabqError, match="restarts was True, not False"):
        tabq.train(resume=tabq.train("corridor", steps=10), restarts=False)
    with pytest.raises(TabqError, match="restarts was False, not True"):
        tabq.train(resume=tabq.train("corridor", steps=10, **UNAIDED), restarts=True)


def test_a_function_is_replayed_as_it_is_written():
    def worth(values):  # one function for both, since each takes seconds to compile
        return values.max() if values.max() >= 0 else values.mean()

    own, plain = (tabq.train("FrozenLake-v1", steps=1e5, algorithm=a) for a in (worth, None))
    assert np.array_equal(own.q, plain.q)
    # Random play loses 2.5 a step, which comes to 5 at this gamma.
    bandit = mdp_of([(0, action, 0, 1, -1 - action) for action in range(4)], gamma=0.5)
    q = tabq.train(bandit, steps=1e5, algorithm=worth).q[0]
    assert q == pytest.approx([-3.5, -4.5, -5.5, -6.5])


@pytest.mark.parametrize(
    "given", [{"alpha": 0.1}, {"epsilon": 0.1}, {"q_init": 0}, {"bonus": 1}, {"episodes": 50}]
)
def test_the_textbooks_settings_turn_help_off_and_say_so(given):
    run = tabq.train("gridworld", steps=5000, **given)
    assert np.array_equal(run.q, tabq.train("gridworld", steps=5000, **given | UNAIDED).q)
    assert not UNAIDED.keys() & run.settings.keys()
    assert f"Since {next(iter(given))} was set" in " ".join(run.details().split())


def test_other_algorithms_get_no_help():
    assert "restarts" not in tabq.train("corridor", algorithm="sarsa", steps=10).settings
    with pytest.raises(TabqError, match="only to q-learning"):
        tabq.train("corridor", algorithm="sarsa", restarts=True)


def test_an_agent_replays_only_when_asked():
    def value(**settings):
        agent = tabq.Agent(1, 1, gamma=0.5, **settings)
        for _ in range(1024):
            agent.update(0, 0, 1, 0, False)
        return agent.q[0, 0]

    assert value(alpha="linear:1") < 1.99 and value(replay_counts=True) == pytest.approx(2)


def test_the_advice_helps_when_it_is_tried():
    short = tabq.train("FrozenLake8x8-v1", steps=5000)
    (advice,) = short.warnings
    assert "q-init" not in advice  # that would turn the help off
    longer = tabq.train("FrozenLake8x8-v1", steps=advice.split("--steps ")[1].rstrip("."))
    assert longer.grade.regret < short.grade.regret / 2

    stuck = tabq.train(DEADLINE, epsilon=0.1, steps=1e5)
    assert "at their defaults" in stuck.warnings[-1]


def test_a_task_that_should_go_on_is_not_told_to_end():
    rows = [(0, 0, 0, 1, 0.1, False), (0, 1, 1, 1, 0, False), (1, 0, 1, 1, 1, False)]
    lazy = {"epsilon": 0, "q_init": 0, "episode_cap": 50, "steps": 1000}
    runs = [tabq.train(chain([*rows, (1, 1, 0, 1, -9, True)]), **lazy, seed=n) for n in range(6)]
    advice = [line for run in runs for line in run.warnings]
    assert advice and not any("reached an end" in line for line in advice)


def test_a_run_stops_when_no_policy_could_be_told_from_the_best():
    far = Grid.parse("step_reward: -1\nlegend: G=-1\n\nS" + "." * 120 + "G")
    run = tabq.train(far, gamma=0.6)
    assert run.stopped == "unresolved" and run.steps < 2e6 and "rounding" in run.warnings[0]


@pytest.mark.parametrize("budget", [{"steps": 50_000}, {"episodes": 300}])
def test_compare_gives_the_help_that_train_does(budget):
    (row,) = tabq.compare("FrozenLake-v1", seed=5, seeds=1, **budget).rows()
    run = tabq.train("FrozenLake-v1", seed=5, **budget)
    assert (row["value"], row["steps"], row["episodes"]) == (
        run.grade.value,
        run.steps,
        run.episodes,
    )
