"""Files that train only with help: from a script, a command line, a timer or an older library."""

import pytest

import tabq
from tabq.checking.projects import importers

AGENT = """
import numpy as np
class Agent:
    def __init__(self, world):
        self.world, self.table = world, np.zeros((len(world.cells), 2))
    def absorb(self, memory):
        here, move, there = memory
        pay, future = self.world.cells[there], self.table[there].max()
        self.table[here, move] += 0.3 * (pay + 0.9 * future - self.table[here, move])
"""
SCRIPT = """
import random, types
from {module} import Agent
agent = Agent(types.SimpleNamespace(cells=[int(n) for n in open("{data}").read().split()]))
for _ in range(99):
    here = 0
    while here < 4:
        move = random.randrange(2)
        there = max(0, here + 2 * move - 1)
        agent.absorb((here, move, there))
        here = there
"""
WALK = """
import random, numpy as np
Q, here = np.zeros((5, 2)), 0
def move(alpha=0.3):
    global here
    action = random.randrange(2)
    there = (here + 2 * action - 1) % 5
    Q[here, action] += alpha * (there - 2 + 0.9 * Q[there].max() - Q[here, action])
    here = there
"""
LOOP = "for _ in range(episodes): move(alpha)"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_an_agent_is_judged_in_the_script_that_trains_it(tmp_path, monkeypatch):
    files = {"data/cells.txt": "-1 -1 -2 -1 9", "alone/agent.py": AGENT, "beside/agent.py": AGENT}
    files["beside/main.py"] = SCRIPT.format(module="agent", data="../data/cells.txt")
    files["src/agent.py"] = AGENT.replace(".max()", ".argmax()")
    files["examples/run.py"] = SCRIPT.format(module="src.agent", data="data/cells.txt")
    write(tmp_path, files)
    monkeypatch.chdir(tmp_path)
    alone, beside, apart = tabq.check([f"{at}/agent.py" for at in ("alone", "beside", "src")])
    assert alone.verdict == "could not be checked"
    assert beside.passed and "trained by main.py" in str(beside)
    assert apart.mistakes == ["argmax-for-max"]


def test_only_scripts_that_import_this_very_file_are_run(tmp_path):
    files = {f"{who}/agent.py": AGENT for who in ("ann", "bo")} | {"bo/train.py": "import agent"}
    files |= {"ann/a.py": "import os, train", "ann/train.py": "from agent import *"}
    files |= {"ann/other.py": "from agents import agent2", "ann/torn.py": "import agent\n("}
    files |= {"all.py": "from ann import agent", "ann/a/a.py": "from cloud.agent import agent"}
    files |= {"ann/__init__.py": "from .agent import Agent", "main.py": "from ann import Agent"}
    write(tmp_path, files)
    names = ["train.py", "all.py", "__init__.py", "main.py", "a.py"]
    found = importers(tmp_path / "ann/agent.py", tmp_path / "ann")
    assert [script.name for script in found] == names


@pytest.mark.parametrize(
    "start",
    [
        "import sys\nalpha = float(sys.argv[1])\nepisodes = int(sys.argv[2])\n" + LOOP,
        "alpha = float(input('Step size?'))\nepisodes = int(input('How many?'))\n" + LOOP,
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('episodes', type=int)\n"
        "p.add_argument('mode', choices=['show', 'train'])\n"
        "p.add_argument('--alpha', type=float, required=True)\ngiven = p.parse_args()\n"
        "episodes, alpha = given.episodes * (given.mode == 'train'), given.alpha\n" + LOOP,
        "from tkinter import *\nroot = Tk()\ndef tick(): move(); root.after(9, tick)\n"
        "Button(root, text='Go', command=tick)\nroot.mainloop()",
        "import threading\ndef show(times): [move() for _ in range(times)]\n"
        "threading.Thread(target=show, args=(999,)).start()",
        "import pygame, matplotlib.pyplot as plt\nline, = plt.plot([], [])\n"
        "bird = pygame.image.load('bird.png').convert_alpha()\n"
        "for _ in range(999): move(); line.set_data(bird)",
    ],
    ids=["argv", "input", "argparse", "timer", "thread", "displays"],
)
def test_a_program_is_given_what_it_waits_for(found, start):
    walk = WALK.replace("def move(", "def save(")  # a name that the check would never call itself
    code = walk + start.replace("move(", "save(")
    assert found(code) == ""
    assert found(code.replace(" - Q[here, action]", "")) == "missing-minus-q"


def test_a_table_in_old_pandas(found):
    code = """
import numpy as np, pandas as pd
ACTIONS, here = ["left", "right"], 0
Q = pd.DataFrame(columns=ACTIONS, dtype=float)
for _ in range(400):
    for state in {0, 1, 2, 3} - {*Q.index}:
        Q = Q.append(pd.Series([0, 0], index=Q.columns, name=state))
    row = Q.ix[here, :]
    action = np.random.choice(ACTIONS) if np.random.rand() < 0.5 else row.argmax()
    there = (here + (1 if action == "right" else -1)) % 4
    Q.ix[here, action] += 0.3 * (there + 0.9 * Q.ix[there, :].max() - Q.ix[here, action])
    here = there
"""
    assert found(code) == ""
    assert found(code.replace(".max()", ".mean()")) != ""
