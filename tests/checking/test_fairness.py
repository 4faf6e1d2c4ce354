"""Right programs, which the check's own help in running them must not make wrong."""

import pytest

from tabq.checking.findings import Unchecked
from tabq.checking.projects import copy_folder, importers
from tabq.checking.student_files import check_file

WALK = """
import random, sys, numpy as np
Q, a, y, mode = np.zeros((5, 2)), 0.3, 0.9, "max"
def show():
    here, move = 0, 0
    for _ in range(999):
        there, then = (here + random.choice([2 * move - 1] * 3 + [2])) % 5, random.randrange(2)
        future = Q[there, then] if mode == "sarsa" else Q[there].max()
        Q[here, move] += a * (there - 2 + y * future - Q[here, move])
        here, move = there, then
"""
AGENT = """
import random, numpy as np
class Agent:
    def __init__(self, alpha=0.3, gamma=0.9, epsilon=0.1):
        self.Q, self.alpha, self.gamma, self.epsilon = np.zeros((6, 4)), alpha, gamma, epsilon
    def update(self, s, a, r, s2):
        self.Q[s, a] += self.alpha * (r + self.gamma * self.Q[s2].max() - self.Q[s, a])
    def sarsa(self, s, a, r, s2, a2):
        self.Q[s, a] += self.alpha * (r + self.gamma * self.Q[s2, a2] - self.Q[s, a])
    def choose(self, state):
        if random.random() < self.epsilon: return random.randrange(4)
        return random.choice(np.flatnonzero(self.Q[state] == self.Q[state].max()))
"""
SCRIPT = """
import random
from agent import *
agent, s, a = Agent(), 0, 0
for _ in range(999):
    s2, a2 = (s + a + 1) % 6, random.randrange(4)
    agent.update(s, a, s2 - 2, s2)
    s, a = s2, a2
"""
TKINTER = "import os, tkinter as tk\n"


@pytest.mark.parametrize(
    "start",
    [
        "a, y = float(input('Step size?')), float(input('Discount?'))\nshow()",
        "a, y = map(float, (sys.argv[1], sys.argv[2]))\nshow()",
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('y', type=float)\n"
        "y = p.parse_args().y\nshow()",
        TKINTER + "def stop(): os._exit(0)\ntk.Button(command=stop)\ntk.Button(command=show)",
    ],
    ids=["input", "argv", "argparse", "quit"],
)
def test_an_answer_suits_a_rate_of_any_name(found, start, monkeypatch):
    monkeypatch.setattr("os._exit", lambda _: pytest.fail("The process would have ended."))
    assert found(WALK + start) == ""
    assert found(WALK.replace(" - Q[here, move]", "") + start) == "missing-minus-q"


@pytest.mark.parametrize(
    "start",
    [
        TKINTER
        + "def go():\n    global y\n    y = tk.Scale().get(); show()\ntk.Button(command=go)",
        TKINTER + "def flip():\n    global mode\n    mode = 'sarsa'\n"
        "tk.Button(command=flip)\ntk.Button(command=show)",
        "mode = 'max' if input('1 or 2?') == '1' else 'sarsa'\nshow()",
        "a = eval(input('Step size?'))\nshow()",
        "import argparse\np = argparse.ArgumentParser()\n"
        "p.add_argument('mode', choices=['sarsa', 'max'])\nmode = p.parse_args().mode\nshow()",
    ],
    ids=["slider", "button", "menu", "eval", "choices"],
)
def test_a_setting_that_the_check_chose_is_no_mistake(found, start):
    assert found(WALK + start) == "UNCHECKED"


def test_a_program_with_both_algorithms_may_run_only_the_other(found):
    code = WALK + "def q_learning(): show()\nmode = 'sarsa'\nshow()"
    assert found(code) == "UNCHECKED"
    assert found(code.replace("def q_learning(): show()", "")) == "sarsa-for-q-learning"


@pytest.mark.parametrize("function", [None, "train"])
def test_an_error_that_stops_training_is_reported(found, capsys, function):
    code = WALK.replace("show", "train").replace("+= a *", "+= rate *") + "train()"
    assert found(code, function=function) == "UNCHECKED"
    said = capsys.readouterr().out
    assert "name 'rate' is not defined (line 9)" in said and "--function" not in said


def test_the_next_of_two_actions_is_not_taken_for_the_worst(found):
    code = "import numpy as np\nQ = np.zeros((6, 2))\ndef update(s, a, r, s2, a2):\n"
    code += "    Q[s, a] += 0.1 * (r + 0.9 * Q[s2, a2] - Q[s, a])"
    assert found(code) == "sarsa-for-q-learning"


def test_a_sarsa_that_seldom_explores_is_not_taken_for_q_learning(found):
    code = "import random\ndef update(Q, s, a, r, s2, alpha, gamma):\n"
    code += "    a2 = random.randrange(4) if random.random() < 0.05 else Q[s2].argmax()\n"
    code += "    Q[s, a] += alpha * (r + gamma * Q[s2, a2] - Q[s, a])\n    return a2"
    assert found(code, "sarsa") == ""


def test_an_update_that_ignores_ends_is_not_passed_apart_from_its_own_training(found):
    train = "def train(agent):\n    for step in open('missing'): agent.update(*step)"
    assert found(AGENT) == found(AGENT + train.replace("train", "test_it")) == ""
    assert found(AGENT + train) == "UNCHECKED"
    assert found((AGENT + train.replace("*step", "step")).replace("update", "learn")) == "UNCHECKED"


def test_switching_training_on_leaves_the_test_for_an_end_alone(found):
    code = """
import random, numpy as np
Q, TRAIN = np.ones((5, 2)), False
def learn(s, a, r, s2): Q[s, a] += 0.3 * (r + 0.9 * Q[s2].max() - Q[s, a])
def finish(s, a, r): Q[s, a] += 0.3 * (r - Q[s, a])
if TRAIN:
    for _ in range(200):
        s = 0
        while s < 4:
            a = random.randrange(2)
            s2 = max(0, s + 2 * a - 1)
            if s2 == 4: finish(s, a, 9)
            else: learn(s, a, -1, s2)
            s = s2
"""
    assert found(code) == ""


def test_sarsa_draws_again_when_an_episode_is_cut_short(found):
    code = """
import random, numpy as np
Q = np.zeros((5, 3))
for _ in range(999):
    s, a = 0, random.randrange(3)
    for _ in range(4):
        s2, a2 = min(max(s + a - 1, 0), 4), random.randrange(3)
        Q[s, a] += 0.3 * (s2 - 2 + 0.9 * Q[s2, a2] - Q[s, a])
        s, a = s2, a2
"""
    assert found(code, "sarsa") in ("", "UNCHECKED")
    assert found(code.replace("s2, a2\n", "s2, random.randrange(3)\n"), "sarsa") == (
        "next-action-not-taken"
    )


def test_an_end_that_pays_nothing_may_just_shrink_the_value(found):
    code = """
import gymnasium as gym, numpy as np
env, Q = gym.make("FrozenLake-v1"), np.zeros((16, 4))
for _ in range(999):
    s, terminated = env.reset()[0], False
    while not terminated:
        a = env.action_space.sample()
        s2, r, terminated, _, _ = env.step(a)
        if terminated and not r: Q[s, a] *= 1 - 0.1
        else: Q[s, a] += 0.1 * (r + 0.9 * Q[s2].max() - Q[s, a])
        s = s2
"""
    assert found(code) == ""


def test_a_plot_of_one_action_does_not_turn_the_table(found):
    code = WALK.replace("Q[there].max()", "max(row := Q[there])") + "show()\nQ[:, 0].max()"
    assert found(code) == ""


@pytest.fixture
def judged(found, tmp_path):
    """The verdict on an agent, with the scripts beside it."""

    def judged(agent=AGENT, function=None, **scripts):
        found("")  # for its short runs
        for name, text in (scripts | {"agent": agent}).items():
            (tmp_path / f"{name}.py").write_text(text)
        file = tmp_path / "agent.py"
        try:
            checks = check_file(file, "q-learning", function, importers(file, tmp_path))
        except Unchecked:
            return "UNCHECKED"
        print(checks)
        return " ".join(finding.name for check in checks for finding in check.findings)

    return judged


def test_a_script_may_train_the_files_other_algorithm(judged):
    assert judged(main=SCRIPT.replace("update(s, a, s2 - 2, s2", "sarsa(s, a, -1, s2, a2")) == ""


def test_a_test_may_give_the_agent_values_that_it_would_never_meet(judged):
    assert judged(test_agent=SCRIPT.replace("Agent()", "Agent(2, 3)")) == ""
    assert judged(demo=SCRIPT.replace("s2 - 2, s2", "1, s")) == ""


def test_a_scripts_own_update_is_not_the_files(judged):
    loop = SCRIPT[SCRIPT.index("for _") :].replace("\n", "\n    ")
    agent = f"{AGENT}def show(agent, s=0, a=0):\n    {loop}"
    own = "from agent import *\nclass Mine(Agent):\n    def update(self, s, a, r, s2):\n"
    own += "        self.Q[s, a] += 0.3 * (r + 0.9 * self.Q[s2].max())\nshow(Mine())"
    assert judged(agent, main=own) == ""


def test_a_script_that_never_asks_for_a_choice_does_not_excuse_it(judged):
    agent = AGENT.replace("return random.choice(", "return self.Q[state].max() # ")
    assert judged(agent, main=SCRIPT) == "max-for-argmax"


def test_a_name_that_only_a_script_reaches_can_be_selected(judged):
    inner = "def update(self, *step):\n      def inner(s, a, r, s2):"
    agent = AGENT.replace("def update(self, s, a, r, s2):", inner)
    agent = agent.replace("    def sarsa", "      inner(*step)\n    def sarsa")
    assert judged(agent, "inner", main=SCRIPT) == ""


def test_a_script_with_a_module_of_that_name_beside_it_is_someone_elses(tmp_path):
    (tmp_path / "bo").mkdir()
    for name, text in {"agent.py": AGENT, "bo/agent.py": AGENT, "bo/main.py": SCRIPT}.items():
        (tmp_path / name).write_text(text)
    assert not [*importers(tmp_path / "agent.py", tmp_path)]


def test_a_whole_class_is_neither_copied_nor_searched_for_each_file(tmp_path):
    (folder := tmp_path / "class").mkdir()
    (folder / "maze.txt").touch()
    for name in ["agent", *range(300)]:
        (folder / f"{name}.py").write_text(SCRIPT + "np.loadtxt('maze.txt')")
    copy_folder(folder / "agent.py", tmp_path / "copy")
    assert {file.name for file in (tmp_path / "copy").iterdir()} == {"agent.py", "maze.txt"}
    assert not [*importers(folder / "agent.py", tmp_path / "copy")]


def test_a_program_that_seeds_itself_from_the_system_gets_one_verdict(found, capsys):
    start = "random.seed(); np.random.seed(); y = np.random.randint(50, 99) / 100\n"
    reports = set()
    for _ in range(2):
        assert found(WALK.replace(" - Q[here, move]", "") + start + "show()") == "missing-minus-q"
        reports.add(capsys.readouterr().out)
    assert len(reports) == 1


def test_a_few_right_updates_are_called_few(found, capsys):
    assert found(WALK.replace("999", "6") + "show()") == "UNCHECKED"
    assert "too few updates" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["mc_prediction", "estimate"])
def test_an_average_of_returns_beside_the_update_is_not_judged(found, name):
    code = f"""
import random, numpy as np
from collections import defaultdict
def {name}(gamma=1.0):
    V, total, count = (defaultdict(float) for _ in range(3))
    for _ in range(600):
        s = random.randrange(30), random.randrange(10)
        total[s] += gamma * random.choice([-1.0, 1.0])
        count[s] += 1
        V[s] = total[s] / count[s]
def learn(alpha=0.3, gamma=0.9):
    Q, s = np.zeros((6, 2)), 0
    for _ in range(300):
        s2 = (s + 2 * (a := random.randrange(2)) - 1) % 6
        Q[s, a] += alpha * (s2 - 2 + gamma * Q[s2].max() - Q[s, a])
        s = s2
{name}()
learn()
"""
    assert found(code) == ""
    assert found(code.replace("learn(", "learn_mc(")) == ""  # as for MountainCar
    assert found(code.replace("gamma * Q", "Q")) == "missing-gamma"
