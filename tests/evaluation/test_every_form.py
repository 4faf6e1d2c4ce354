"""Every form of a policy, in every verb, on every kind of problem.

The problem is a ladder of three rungs, from rung 2 down. Action 0, a step, pays 1 and goes down one
rung. Action 1, a leap, pays 3 and goes down two. So the rungs are not met in their own order.
"""

import json
from collections import namedtuple
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tabq
from tabq import TabqError

GAMMA = 0.5
Spot = namedtuple("Spot", "x y")
RUNGS, ACTIONS = (0, 1, 2), (0, 1)
PLAN = {2: 0, 1: 1, 0: 0}  # step, and then leap
WORTH = {"plan": 1 + GAMMA * 3, "leap": 3 + GAMMA * 3}
WORTH["toss"] = (1 + GAMMA * (2 + GAMMA * 2 / 2)) / 2 + (3 + GAMMA * 2) / 2


def climb(rung, action, rng=None):
    after = rung - 1 - action
    return max(after, 0), 1 + 2 * action, after < 0


class Ladder(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(3), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.rung = 2
        return self.rung, {}

    def step(self, action):
        self.rung, reward, done = climb(self.rung, int(action))
        return self.rung, reward, done, False, {}


SIMULATOR = tabq.Simulator(2, ACTIONS, climb, gamma=GAMMA)
ROWS = pd.DataFrame(
    [(s, a, *climb(s, a)) for s in RUNGS for a in ACTIONS],
    columns=["state", "action", "next_state", "reward", "done"],
)
PROBLEMS = {
    "simulator": lambda: (SIMULATOR, {}),
    "sampled": lambda: (replace(SIMULATOR, exact=False), {}),
    "environment": lambda: (Ladder(), {}),
    "table": lambda: (ROWS.assign(probability=1), {"start": 2}),
}
# A problem on the same rungs, for which the plan is optimal.
PRIZES = tabq.Simulator(
    dict.fromkeys(RUNGS, 1 / 3), ACTIONS, lambda s, a, rng: (s, a == PLAN[s], True), gamma=GAMMA
)
Q = np.array([[7.0, -2.0], [0.5, 4.0], [3.0, 2.5]])


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """Each form, with the name of the policy that it holds."""
    folder = tmp_path_factory.mktemp("forms")
    solution = tabq.solve(PRIZES, out=[folder / f"solved.{end}" for end in ("npz", "csv", "py")])
    tabq.write_log(PRIZES, folder / "log.csv", steps=200)
    np.save(folder / "q.npy", Q)
    texts = {
        "rule.py": "def other(s): return 0\ndef plan(s): return int(s == 1)\n",
        "plan.csv": "state,action\n2,0\n1,1\n0,0\n",
        "plan.json": json.dumps(PLAN),
        "toss.csv": "state,action,probability\n"
        + "".join(f"{s},{a},0.5\n" for s in RUNGS for a in ACTIONS),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, "utf-8")
    plans = {
        "function": lambda rung: PLAN[rung],
        "file": f"{folder / 'rule.py'}:plan",
        "dict": PLAN,
        "series": pd.Series(PLAN),
        "frame": pd.DataFrame({"state": list(PLAN), "action": list(PLAN.values())}),
        "array of actions": np.array([0, 1, 0]),
        "array of values": Q,
        "dict of values": {(s, a): Q[s, a] for s in RUNGS for a in ACTIONS},
        "solution": solution,
        "run": tabq.train(PRIZES, steps=500),
        "live run": tabq.train(replace(PRIZES, exact=False), steps=500),
        "fit": tabq.fit(folder / "log.csv", gamma=GAMMA),
        "tuned": tabq.tune(PRIZES, lambda s, at: int(s == at), at=RUNGS, out=folder / "tuned.npz"),
        "module": f"{folder / 'solved.py'}:act",
    }
    plans |= {name: folder / name for name in ("plan.csv", "plan.json", "q.npy")}
    plans |= {name: str(folder / name) for name in ("solved.npz", "solved.csv", "tuned.npz")}
    tosses = {
        "function of chances": lambda rung: {0: 0.5, 1: 0.5},
        "dict of chances": {rung: {0: 0.5, 1: 0.5} for rung in RUNGS},
        "array of chances": np.full((3, 2), 0.5),
        "toss.csv": folder / "toss.csv",
    }
    kinds = {"plan": plans, "toss": tosses, "leap": {"one action": 1, "one action as text": "1"}}
    return {name: (kind, form) for kind, own in kinds.items() for name, form in own.items()}


def by_evaluate(problem, form, options, folder):
    return tabq.evaluate(problem, form, **options).value


def by_grade(problem, form, options, folder):
    return tabq.grade(problem, form, **options).value


def as_baseline(problem, form, options, folder):
    return tabq.evaluate(problem, 0, baseline=form, **options).baseline.value


def as_fallback(problem, form, options, folder):
    """After one step, all but the first rung is left to the fallback."""
    run = tabq.train(problem, steps=1, restarts=False, fallback=form, **options)
    first = run.act(2)
    return first, run.grade.value


def by_log(problem, form, options, folder):
    tabq.write_log(problem, folder / "log.csv", policy=form, episodes=2000, **options)
    rows = pd.read_csv(folder / "log.csv")
    return (rows.reward * GAMMA ** rows.groupby("episode").cumcount()).sum() / 2000


@pytest.fixture(autouse=True)
def few_episodes(evaluation_steps):
    evaluation_steps(4000)


@pytest.mark.parametrize("verb", [by_evaluate, by_grade, as_baseline, by_log])
@pytest.mark.parametrize("kind", PROBLEMS)
def test_every_form_has_its_value_in_every_verb(forms, kind, verb, tmp_path, evaluation_steps):
    for name, (policy, form) in forms.items():
        evaluation_steps(4000 if policy == "toss" else 100)  # the others' episodes are all alike
        problem, options = PROBLEMS[kind]()
        value = verb(problem, form, options | {"gamma": GAMMA}, tmp_path)
        is_sampled = policy == "toss" and (verb is by_log or kind in ("sampled", "environment"))
        assert value == pytest.approx(WORTH[policy], abs=0.1 if is_sampled else 1e-9), name


@pytest.mark.parametrize("kind", PROBLEMS)
def test_every_form_is_a_fallback(forms, kind, tmp_path, evaluation_steps):
    rest = {"plan": (3, 1), "leap": (3, 3), "toss": (2 + GAMMA * 2 / 2, 2)}  # from rungs 1 and 0
    for name, (policy, form) in forms.items():
        evaluation_steps(4000 if policy == "toss" else 100)
        problem, options = PROBLEMS[kind]()
        first, value = as_fallback(problem, form, options | {"gamma": GAMMA}, tmp_path)
        is_sampled = policy == "toss" and kind in ("sampled", "environment")
        expected = 1 + 2 * first + GAMMA * rest[policy][first]
        assert value == pytest.approx(expected, abs=0.1 if is_sampled else 1e-9), name


def test_every_form_is_a_baseline_on_a_log(forms):
    log = pd.concat([ROWS] * 100)
    for name, (policy, form) in forms.items():
        fit = tabq.fit(log, gamma=GAMMA, start=2, baseline=form)
        assert fit.baseline.value == pytest.approx(WORTH[policy]), name


def test_every_form_plays_a_game(forms):
    """The first side picks a rung. The second wins 1 by a leap from 1, or 2 by a step from 0."""

    def outcome(position, move):
        if position == 2:
            return move, 0, False
        return 2, move if position else 2 * (1 - move), True

    game = tabq.Game.from_functions(2, lambda p: int(p != 2), lambda p: ACTIONS, outcome)
    sure_of = {"plan": [-2, 1], "leap": [-1, 0], "toss": [-1.5, 0.5]}
    against = {"plan": -1, "leap": 0, "toss": -0.5}
    for name, (policy, form) in forms.items():
        assert [side.value for side in tabq.grade(game, form, gamma=1).sides] == sure_of[policy], (
            name
        )
        assert tabq.solve(game, opponent=form).value == pytest.approx(against[policy]), name


def shop(start):
    def step(stock, order, rng):
        stock = min(stock + order, 10)
        sold = min(stock, rng.poisson(3))
        return stock - sold, 8 * sold - 3 * order - 5 * (order > 0) - 0.5 * stock

    return tabq.Simulator(start, range(11), step)


@pytest.mark.parametrize("start", [5, 10])
def test_an_array_is_indexed_by_the_state_itself(start):
    from_empty = tabq.solve(shop(0))
    q = np.array([from_empty.q[from_empty.state_index(stock)] for stock in range(11)])
    for table in (q, q.argmax(axis=1), from_empty, tabq.solve(shop(start)).q):
        assert tabq.grade(shop(start), table).regret == 0


@pytest.mark.parametrize("exact", [True, False])
def test_each_part_of_a_state_indexes_an_axis(exact):
    def step(state, action, rng):
        x, y = state
        return (x - 1, y + action), 10 * x + y, x == 1

    walk = tabq.Simulator((2, 1), [0, 1], step, gamma=1, exact=exact)
    q = np.zeros((3, 4, 2))
    q[2, 1, 1] = 5
    assert tabq.evaluate(walk, q).value == tabq.evaluate(walk, q.argmax(axis=2)).value == 21 + 12
    with pytest.raises(TabqError, match=r"shape|indexed by the state itself"):
        tabq.evaluate(walk, q[:2])


def test_an_array_with_spare_rows_is_not_confused_with_one_for_each_step():
    best = tabq.solve(shop(0), horizon=20)
    for policy in (best.q, best.policy, best.policy.reshape(20, 11)):
        assert tabq.evaluate(shop(0), policy, horizon=20).value == pytest.approx(best.value)
    assert tabq.evaluate(shop(0), [3] * 15).value == tabq.evaluate(shop(0), 3).value


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize("actions", [set(range(12)), lambda s: set(range(12))])
def test_a_set_of_numbers_is_in_rising_order(actions, exact):
    fares = tabq.Simulator(0, actions, lambda s, fare, rng: (s, fare, True), exact=exact)
    assert tabq.evaluate(fares, [5]).value == 5


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(
    ("start", "actions", "more", "first"),
    [
        (1, [30, 10, 20], {}, 30),
        (1, lambda s: [30, 10, 20], {}, 30),
        (1, lambda s: [30, 10, 20], {"all_actions": [20, 30, 10]}, 30),
        # The first state does not offer them all, so they rise.
        (0, lambda s: [30, 10, 20][: 2 + s], {}, 10),
        (0, lambda s: [(30,), (10,), (20,)][: 2 + s], {}, 10),
        ({0: 0.01, 1: 0.99}, lambda s: [30, 10, 20][: 2 + s], {}, 10),
        (lambda rng: int(rng.integers(9) > 0), lambda s: [30, 10, 20][: 2 + s], {}, 10),
    ],
)
def test_an_array_has_one_order_of_actions_with_a_model_and_without(
    start, actions, more, first, exact
):
    def step(state, fare, rng):
        return 1, np.sum(fare) * state, state == 1

    fares = tabq.Simulator(start, actions, step, gamma=1, exact=exact, **more)
    assert tabq.evaluate(fares, [[9, 0, 0]] * 2).value == pytest.approx(first)


@pytest.mark.parametrize("exact", [True, False])
def test_an_array_is_refused_where_named_actions_were_never_listed(exact):
    def moves(place):
        return ["left", "stay", "right"][place == 0 : 3 - (place == 2)]

    def step(place, move, rng):
        return place + (move == "right") - (move == "left"), place

    lane = tabq.Simulator(0, moves, step, gamma=0.5, exact=exact)
    for table in ([2, 2, 1], {0: [0, 0, 9], 1: [0, 0, 9], 2: [0, 9, 0]}):
        with pytest.raises(TabqError, match="which action"):
            tabq.evaluate(lane, table)
    assert tabq.evaluate(lane, {0: "right", 1: "right", 2: "stay"}).value == pytest.approx(
        1.5, 1e-3
    )
    listed = replace(lane, all_actions=["right", "left", "stay"])
    assert tabq.evaluate(listed, [0, 0, 2]).value == pytest.approx(1.5, 1e-3)


def test_a_flat_table_for_every_step_is_refused_with_remedies_that_work():
    best, sampled = tabq.solve(SIMULATOR, horizon=2), replace(SIMULATOR, exact=False)
    with pytest.raises(TabqError, match=r"dict\(enumerate\(array\)\).*reshape\(2, 3, 2\)"):
        tabq.evaluate(sampled, best.q, horizon=2)
    assert tabq.evaluate(sampled, best.q.reshape(2, 3, 2), horizon=2).value == best.value
    for array in (best.q, best.policy):
        by_state = tabq.evaluate(SIMULATOR, array[:3], horizon=2).value
        assert tabq.evaluate(sampled, dict(enumerate(array)), horizon=2).value == by_state


def test_an_array_too_short_for_every_step_is_indexed_by_the_state():
    ring = tabq.Simulator(0, [0, 1], lambda s, a, rng: ((s + 1) % 6, s * a), exact=False)
    assert tabq.evaluate(ring, [0, 0, 1, 1, 1, 1], horizon=3).value == 2


def test_a_rules_chances_must_add_up():
    with pytest.raises(TabqError, match=r"add up to 0\.8"):
        tabq.evaluate(SIMULATOR, lambda rung: {0: 0.5, 1: 0.3})
    with pytest.raises(TabqError, match="a chance to None"):
        tabq.evaluate(SIMULATOR, lambda rung: {1: 0.5, None: 0.5})


@pytest.mark.parametrize("chance", [0.49, 0.51])
def test_rounded_chances_are_scaled_in_a_rule_and_never_taken_for_q_values(chance):
    tossed = tabq.evaluate(SIMULATOR, lambda rung: {0: chance, 1: chance})
    assert tossed.value == pytest.approx(WORTH["toss"])
    with pytest.raises(TabqError, match="must add up to 1"):
        tabq.evaluate(SIMULATOR, np.full((3, 2), chance))


def test_an_array_is_refused_where_its_order_is_unclear():
    def step(state, action, rng):
        return "dry" if state == "wet" else "wet", action

    weather = tabq.Simulator("wet", [0, 1], step)
    best = tabq.solve(weather)
    with pytest.raises(TabqError, match="unclear which row"):
        tabq.grade(weather, best.q)
    assert tabq.grade(weather, dict(zip(best.states, best.q, strict=True))).regret == 0

    shuffled = tabq.MDP.from_arrays([np.eye(2)], np.zeros(2), action_axis=0, states=[1, 0])
    with pytest.raises(TabqError, match="unclear which row"):
        tabq.evaluate(shuffled, [0, 0])


@pytest.mark.parametrize("objective", [{"gamma": 0.5}, {"horizon": 3}, {"average": True}], ids=str)
def test_a_result_is_graded_by_its_own_objective(objective, tmp_path):
    best = tabq.solve(shop(0), **objective, out=tmp_path / "best.npz")
    assert tabq.grade(shop(0), tmp_path / "best.npz").regret == pytest.approx(0, abs=1e-9)
    assert tabq.evaluate(shop(0), best).value == pytest.approx(best.value)


def test_chances_that_do_not_add_up_are_not_taken_for_values():
    with pytest.raises(TabqError, match="add up to 1"):
        tabq.evaluate(SIMULATOR, [[0.5, 0.5], [0.3, 0.7], [0.3, 0.6]])


def test_an_error_in_a_rule_is_raised_after_the_time_limit_too():
    walk = tabq.Simulator(0, [0], lambda s, a, rng: (s + 1, 1), time_limit=10, exact=False)
    with pytest.raises(TabqError, match=r"in state 12.*IndexError"):
        tabq.evaluate(walk, lambda s: ([0] * 12)[s])


class OneWay(Ladder):
    """No leap from the top."""

    def reset(self, **options):
        return super().reset(**options)[0], {"action_mask": [1, 0]}


def test_a_mask_that_overrules_a_table_is_counted():
    leaps = np.array([[0.0, 2.0]] * 3)
    graded = tabq.grade(OneWay(), leaps, gamma=GAMMA)
    assert graded.value == WORTH["plan"] and "(50.0%) the action mask" in graded.warnings[0]
    with pytest.warns(UserWarning, match="action mask overruled"):
        tabq.evaluate(OneWay(), leaps)


@pytest.mark.parametrize("exact", [True, False])
def test_a_policy_for_each_step_runs_from_first_to_last(exact):
    problem = replace(SIMULATOR, exact=exact)
    by_step = np.array([[0, 0, 0], [1, 1, 1]])  # step, and then leap
    for policy in (by_step, np.eye(2)[by_step] * 5):
        assert tabq.evaluate(problem, policy, horizon=2).value == 1 + 3
    assert tabq.evaluate(problem, by_step[::-1], horizon=2).value == 3 + 1


@pytest.mark.parametrize("exact", [True, False])
def test_an_array_that_fits_in_two_ways_is_refused(exact):
    coin = tabq.Simulator(0, [0, 1], lambda s, a, rng: (1 - s, a), exact=exact)
    with pytest.raises(TabqError, match="or an action for each step"):
        tabq.evaluate(coin, [[1, 1], [0, 0]], horizon=2)
    assert tabq.evaluate(coin, [[0.5, 2.5], [0.5, 2.5]], horizon=2).value == 2


@pytest.mark.parametrize("exact", [True, False])
def test_a_table_under_a_horizon_is_read_back_by_its_labels(exact, tmp_path):
    def step(state, action, rng):
        return Spot(1 - state.x, state.y), 10 * state.x * (action == 0) + action

    problem = tabq.Simulator(Spot(1, 1), [0, 1], step)
    best = tabq.solve(problem, horizon=3, out=tmp_path / "q.csv")
    for table in (tmp_path / "q.csv", dict(zip(best.states, best.q, strict=True))):
        assert tabq.evaluate(replace(problem, exact=exact), table, horizon=3).value == 10 + 1 + 10


def test_an_array_with_too_few_axes_is_refused_on_a_sampled_simulator():
    walk = tabq.Simulator((1, 1), [0, 1], lambda s, a, rng: (s, a), exact=False)
    with pytest.raises(TabqError, match="cannot be indexed"):
        tabq.evaluate(walk, np.ones((5, 3, 2, 2, 2)), horizon=5)


def test_chances_may_be_left_at_zero_in_states_that_never_come():
    chances = np.zeros((50, 2))
    chances[:3] = 0.5
    value = tabq.evaluate(replace(SIMULATOR, exact=False), chances).value
    assert value == pytest.approx(WORTH["toss"], abs=0.1)


def test_a_table_of_grouped_states_may_ignore_the_steps_left():
    is_top = {"state": lambda rung: int(rung == 2), "horizon": 2}
    for table in ([1, 0], {0: [0.0, 2.0], 1: [2.0, 0.0]}):
        assert tabq.evaluate(Ladder(), table, **is_top).value == 1 + 3


@pytest.mark.parametrize("kind", PROBLEMS)
def test_a_dict_of_actions_holds_at_every_step_of_a_horizon(kind):
    problem, options = PROBLEMS[kind]()
    assert tabq.evaluate(problem, PLAN, horizon=2, gamma=1, **options).value == 1 + 3


def test_a_column_headed_q_holds_values_whatever_they_add_up_to():
    rows = [(rung, action, q) for rung in RUNGS for action, q in enumerate([0.3, 0.7])]
    table = pd.DataFrame(rows, columns=["state", "action", "q"])
    assert tabq.evaluate(SIMULATOR, table).value == WORTH["leap"]
