"""`--out policy.py`: in a process that cannot import tabq, the module acts as the result does."""

import ast
import dataclasses
import enum
import functools
import math
import pickle
import runpy
import subprocess
import sys
from collections import Counter, namedtuple
from dataclasses import replace
from decimal import Decimal

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import tabq
from tabq import TabqError

pytestmark = pytest.mark.usefixtures("brief_evaluation")

# The questions and the answers are pickles that this test has just made.
ASKING = """
import pickle, runpy, sys
sys.modules.update(dict.fromkeys(["tabq", "torch", "numba", "gymnasium", "scipy"]))
act = runpy.run_path(sys.argv[1])["act"]
def answer(state, more):
    try:
        return act(state, **more)
    except ValueError:
        return ValueError
pickle.dump([answer(*each) for each in pickle.load(sys.stdin.buffer)], sys.stdout.buffer)
"""
MOST = 6
Shelf = namedtuple("Shelf", "stock day")


def answer(act, state, more):
    try:
        return act(state, **more)
    except ValueError:
        return ValueError


@pytest.fixture
def agrees(tmp_path):
    """Each state is asked about with each set of further arguments. Gives the module's text."""

    def check(result, states, *more, numpy=False):
        result.save(path := tmp_path / "policy.py")
        questions = [(state, each) for state in states for each in more or [{}]]
        flags = ["-I"] if numpy else ["-I", "-S"]  # -S leaves out all that was installed
        command = [sys.executable, *flags, "-c", ASKING, path]
        done = subprocess.run(command, input=pickle.dumps(questions), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        expected = [answer(result.act, *question) for question in questions]
        assert pickle.loads(done.stdout) == expected
        assert len(set(expected) - {ValueError}) > 1
        return path.read_text("utf-8")

    return check


def module_of(result, folder):
    result.save(folder / "policy.py")
    return runpy.run_path(folder / "policy.py")["act"]


def room(state):
    return range(MOST + 1 - state[0])


def sell(state, order, rng):
    stock, day = state
    sold = min(stock + order, rng.poisson(1 + 2 * day))
    return (stock + order - sold, 1 - day), 5 * sold - 2 * order - stock


SHOP = tabq.Simulator((0, 0), room, sell, gamma=0.8)
SAMPLED = replace(SHOP, exact=False)
SHELVES = [(stock, day) for stock in range(MOST + 1) for day in (0, 1)]
EVEN = {"mask": [1, 0, 1, 0, 0, 0, 0]}


@functools.cache
def clipped(order, low=0):
    return max(low, math.floor(order))


def act(state, level, boost):
    return clipped(min(level + boost * state.day, MOST) - state.stock)


@pytest.mark.parametrize("verb", [tabq.solve, functools.partial(tabq.train, steps=60)])
def test_a_model(verb, agrees):
    text = agrees(verb(SHOP), [*SHELVES, [3, 1], (2.0, True), (9, 9)]).replace("\n#", "")
    assert "gamma 0.8" in text and "Optimal value" in text and "needs only Python" in text


def by_where(state, level):
    return np.where(state.stock < level, 2, 0)


def as_text(state, level):
    return "2" if state.stock < level else "0"


@pytest.mark.parametrize("problem", [SHOP, SAMPLED], ids=["model", "sampled"])
def test_a_rule_that_answers_with_an_array(problem, agrees):
    agrees(tabq.tune(problem, by_where, level=3, steps=100), SHELVES, numpy=True)


@pytest.mark.parametrize("actions", [(None, "go"), ((0, 0), (1, 0))])
def test_a_rule_that_answers_with_none_or_a_list(actions, agrees):
    def rule(state, level):
        choice = actions[state < level]
        return [*choice] if isinstance(choice, tuple) else choice

    ring = tabq.Simulator(0, actions, lambda s, a, rng: ((s + 1) % 3, 0), gamma=0.5)
    agrees(tabq.tune(ring, rule, level=1), range(3))


def test_an_answer_that_only_tabq_can_read_is_never_left_to_the_module(agrees, tmp_path):
    assert "as a table" in agrees(tabq.tune(SHOP, as_text, level=3), SHELVES).replace("\n#", "")
    with pytest.raises(TabqError, match="not the action itself"):
        tabq.tune(SAMPLED, as_text, level=3, steps=100, out=tmp_path / "rule.py")


def test_a_mask_leaves_the_next_best(agrees):
    agrees(tabq.solve(SHOP), SHELVES, EVEN)


def test_a_table_too_long_for_a_literal(agrees):
    ring = tabq.Simulator(0, [0, 1, 2], lambda s, a, rng: ((s + 1) % 1200, a == s % 3), gamma=0.5)
    assert "loads(" in agrees(tabq.solve(ring), range(1190, 1203))


@pytest.mark.parametrize("problem", [SHOP, SAMPLED], ids=["model", "sampled"])
def test_a_horizon(problem, agrees):
    run = tabq.train(problem, horizon=3, steps=3000)
    agrees(run, SHELVES, {"steps_left": 1}, {"steps_left": 3}, {})


RULE = {"fallback": functools.partial(act, level=3, boost=1)}


@pytest.mark.parametrize(
    ("problem", "more"),
    [(SHOP, RULE), (SAMPLED, RULE), (SAMPLED, {"fallback": 2}), (SAMPLED, {"q_init": "random"})],
)
def test_unknown_states_go_to_the_fallback(problem, more, agrees):
    agrees(tabq.train(problem, steps=4, restarts=False, **more), SHELVES)


def test_a_saved_run_asks_for_the_allowed_actions(tmp_path):
    run = tabq.train(SAMPLED, steps=20, restarts=False, out=tmp_path / "run.npz")
    unknown = next(state for state in SHELVES if state not in run.states)
    deployed = module_of(tabq.load(tmp_path / "run.npz"), tmp_path)
    with pytest.raises(ValueError, match="Say which actions"):
        deployed(unknown)
    assert deployed(unknown, allowed=[4, 1]) == 1


def poles(count=40):
    return np.random.default_rng(0).normal(0, [1, 1, 0.2, 1], (count, 4)).astype(np.float32)


def leaning(observation):
    return {"left": observation[2] < 0, "spin": [round(float(observation[3]))]}


@pytest.mark.parametrize("more", [{"bins": 3}, {"state": leaning}, {"bins": 2, "horizon": 9}])
def test_raw_observations(more, agrees):
    run = tabq.train("CartPole-v1", steps=1500, **more)
    asked = {"steps_left": 2} if "horizon" in more else {}
    agrees(run, [*poles().tolist(), [math.nan] * 4][: 40 + ("bins" in more)], asked)


def test_a_large_array_is_known_by_its_digest(tmp_path):
    def wide(state):
        return np.repeat(state, 10)

    run = tabq.train(SAMPLED, state=wide, steps=2000)
    assert [*map(module_of(run, tmp_path), SHELVES)] == [*map(run.act, SHELVES)]


@pytest.mark.parametrize("more", [{}, {"horizon": 2}])
def test_a_fit_with_bins(more, agrees):
    rng = np.random.default_rng(0)
    wear, shift = rng.random(401), rng.choice(["day", "night"], 401)
    action = rng.choice(["fix", "run"], 400)
    log = pd.DataFrame({"wear": wear[:-1], "shift": shift[:-1], "action": action})
    log = log.assign(next_wear=wear[1:], next_shift=shift[1:])
    log["reward"] = np.where(action == "fix", 0.5, 1 - log.wear)
    columns = "state=wear+shift,next_state=next_wear+next_shift"
    fit = tabq.fit(log, columns=columns, bins="wear=0.3:0.7", **more)
    states = [(0.1, "day"), (0.7, "night"), {"shift": "day", "Wear": 0.9}, (0.5, "noon")]
    agrees(fit, states, {"steps_left": 1} if more else {})


@pytest.mark.parametrize("problem", [SHOP, SAMPLED], ids=["model", "sampled"])
def test_a_tuned_rule_is_copied_with_all_that_it_uses(problem, agrees):
    tuned = tabq.tune(problem, act, level=range(4), boost=[0, 1.5], steps=2000)
    assert "math.floor(order)" in agrees(tuned, SHELVES, {}, EVEN)


class Planner:
    def __init__(self):
        self.levels, self.unused = np.array([1, 3]), Decimal(1)

    def level(self, day):
        return self.levels[day]

    def __call__(self, state, more):
        return max(0, self.level(state[1]) + more - state[0])


def test_a_rule_may_be_an_object_or_a_lambda(agrees):
    agrees(tabq.tune(SHOP, Planner(), more=range(3)), SHELVES, numpy=True)
    low = 1
    agrees(tabq.tune(SHOP, lambda s, top: (s[0] <= low) * top, top=range(4)), SHELVES)


def test_one_thing_with_two_names_hides_no_local(agrees):
    tops = also = [2, 4]

    def top(day):
        return tops[day]

    def rule(state, more):
        tops = top(0) + more - state[0]
        return max(0, min(tops, also[state[1]]))

    agrees(tabq.tune(SHOP, rule, more=range(3)), SHELVES)


def test_a_rule_that_cannot_be_copied_is_a_table_or_is_refused_at_once(agrees, tmp_path):
    asked, half = [], Decimal("0.5")

    def rule(state, level):
        asked.append(state)
        return max(0, int(2 * half * level) - state[0])

    with pytest.raises(TabqError, match="`half`, a Decimal"):
        tabq.tune(SAMPLED, rule, level=range(4), out=tmp_path / "rule.py")
    with pytest.raises(TabqError, match="`half`, a Decimal"):
        tabq.train(SAMPLED, fallback=functools.partial(rule, level=1), out=tmp_path / "rule.py")
    assert not asked
    assert "as a table" in agrees(tabq.tune(SHOP, rule, level=range(4)), SHELVES)


SETTINGS = {"shop": {"most": MOST, "password": "hunter2"}, "least": 0, "folder": "hunter2"}


class Store:
    start, gamma, name, settings = Shelf(0, 0), 0.8, "hunter2", SETTINGS

    def actions(self, state):
        return range(self.settings["shop"].get("most") + 1 - state.stock)

    def step(self, state, order, rng):
        after, reward = sell(state, order, rng)
        return Shelf(*after), reward


def test_only_what_is_read_is_copied_and_a_plain_tuple_serves(tmp_path):
    def rule(state, level):
        return max(SETTINGS["least"], level - state.stock)

    deployed = module_of(tabq.tune(Store(), rule, level=4, exact=False, steps=100), tmp_path)
    assert [deployed((1, 0)), deployed([6, 1])] == [3, 0]
    text = (tmp_path / "policy.py").read_text("utf-8")
    assert "state.stock)" in text and "hunter2" not in text


class Private:
    __most = 3

    def __call__(self, state, level):
        return max(0, min(self.__most, level) - state[0])


@pytest.mark.parametrize(
    ("rule", "more"),
    [
        (Private(), {}),
        (lambda state, level: max(0, level * __file__.endswith(".py") - state[0]), {}),
        (lambda state, level, **_: max(0, level - state[0]), {"a=exit(), b": 1}),
    ],
    ids=["hidden from the copier", "a path", "code in a name"],
)
def test_a_copy_that_would_differ_is_not_written(rule, more, tmp_path):
    with pytest.raises(TabqError, match="cannot be written as a module"):
        tabq.tune(SAMPLED, rule, level=2, out=tmp_path / "rule.py", **more)
    deployed = module_of(tabq.tune(SHOP, rule, level=2, **more), tmp_path)
    assert [deployed((stock, 0)) for stock in range(3)] == [2, 1, 0]


def test_a_random_policy_draws(tmp_path):
    def toss(state, chance):
        return {0: 1 - chance, 1: chance} if state[0] < MOST else 0

    tabq.tune(SHOP, toss, chance=0.25, out=[tmp_path / "toss.npz", tmp_path / "toss.py"])
    as_rule = runpy.run_path(tmp_path / "toss.py")["act"]
    for deployed in (as_rule, module_of(tabq.load(tmp_path / "toss.npz"), tmp_path)):
        assert Counter(deployed((0, 0)) for _ in range(4000))[1] == pytest.approx(1000, abs=200)


def test_the_best_policy_within_a_limit_draws(tmp_path):
    risky = tabq.Simulator(0, [0, 1], lambda s, a, rng: (s, a, False, {"risk": a}))
    deployed = module_of(tabq.solve(risky, average=True, subject_to="risk<=0.25"), tmp_path)
    assert Counter(deployed(0) for _ in range(4000))[1] == pytest.approx(1000, abs=200)
    assert deployed(0, allowed=[1]) == 1 and "risk<=0.25" in (tmp_path / "policy.py").read_text(
        "utf-8"
    )


class Colour(enum.Enum):
    RED = 1


@dataclasses.dataclass(frozen=True)
class Box:
    size: float
    colour: Colour


def test_labels_stay_data(tmp_path):
    nasty = "'''\"\"\"\n\r\\\0\u2028\ud800 coding: rot13 {x} #\nraise SystemExit"
    states = [nasty, Shelf(1, nasty), Box(0.5, Colour.RED), np.int64(7), "7", math.nan, None]
    states += [frozenset("ab"), ((1,), (2, 3)), ((1, 2), (3,)), math.inf]
    actions = [nasty, np.float32(0.5), Shelf(0, 1)]
    rewards = np.eye(3)[np.arange(len(states)) % 3]
    stay = [np.eye(len(states))] * 3
    mdp = tabq.MDP.from_arrays(stay, rewards, action_axis=0, states=states, actions=actions)
    deployed = module_of(tabq.solve(replace(mdp, name=nasty)), tmp_path)
    assert [*map(deployed, states)] == [actions[place % 3] for place in range(len(states))]
    tree = ast.parse((tmp_path / "policy.py").read_bytes())
    assert "SystemExit" not in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


@pytest.mark.parametrize("text", ["def act(state):\n    return 0\n", ""])
def test_only_tabqs_own_module_is_replaced(text, command, tmp_path):
    (tmp_path / "mine.py").write_text(text, "utf-8")
    assert "something other" in command("solve", "gridworld", "--out", "mine.py", status=2).stderr
    assert (tmp_path / "mine.py").read_text("utf-8") == text
    command("solve", "gridworld", "--out", "policy.py")
    assert "kept as policy.previous.py" in command("solve", "cliff", "--out", "policy.py").stderr
    assert "is optimal" in command("grade", "cliff", "policy.py:act").stdout


def test_a_game_has_no_module(command, tmp_path):
    for verb in ("solve", "train"):
        assert "must end in" in command(verb, "nim", "--out", "nim.py", status=2).stderr
    assert not (tmp_path / "nim.py").exists()


class Screen(gym.Env):
    observation_space, action_space = (
        gym.spaces.Box(0, 255, (5, 5), np.uint8),
        gym.spaces.Discrete(5),
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.light = int(self.np_random.integers(5))
        return np.outer(np.eye(5)[self.light], [255] * 5).astype(np.uint8), {}

    def step(self, action):
        reward = float(action == self.light)
        return self.reset()[0], reward, True, False, {}


@pytest.mark.parametrize("algorithm", ["dqn", "rainbow"])
def test_a_network(algorithm, agrees):
    pytest.importorskip("torch")
    text = agrees(tabq.train("CartPole-v1", algorithm=algorithm, steps=9), 9 * poles(), numpy=True)
    assert "needs numpy" in text


def test_a_network_on_pictures(agrees):
    pytest.importorskip("torch")
    pictures = [Screen().reset(seed=seed)[0] for seed in range(20)]
    agrees(tabq.train(Screen(), algorithm="dqn", steps=400, warm_up=50), pictures, numpy=True)


@pytest.mark.parametrize("more", [{}, {"horizon": 9}])
def test_tiles(more, agrees):
    run = tabq.train("CartPole-v1", algorithm="tiles", steps=1500, **more)
    agrees(run, poles(), {"steps_left": 4} if more else {}, numpy=True)


def weather(state, order, rng):
    (stock, day), reward = sell((state[0], state[1] == "wet"), order, rng)
    return (stock, "wet" if day else "dry"), reward


@pytest.mark.parametrize("algorithm", ["tiles", "fitted-q"])
def test_a_simulators_states_of_numbers_and_text(algorithm, agrees):
    if algorithm != "tiles":
        pytest.importorskip("torch")
    problem = replace(SAMPLED, start=(0, "dry"), step=weather)
    states = [(stock, day) for stock in range(MOST + 1) for day in ("dry", "wet", "snow")]
    agrees(tabq.train(problem, algorithm=algorithm, steps=1500), states, {}, EVEN, numpy=True)
