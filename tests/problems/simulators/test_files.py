import importlib
import json
import sys
from pathlib import Path

import pytest

import tabq
from tabq import TabqError
from tabq.laboratory.worlds import world_of
from tabq.problems.simulators.files import load_problem

PLAIN = """
start = 0
actions = [1, 2]
def step(level, rise, rng):
    return level, rise * int(rng.integers(3)), True
print("loading")
if __name__ == "__main__":
    raise SystemExit("run as a script")
"""
CLASS = """
from __future__ import annotations
from dataclasses import dataclass
@dataclass
class Shop:
    price: int = 2
    start = 0
    def actions(self, state):
        return [1]
    def step(self, state, action, rng):
        return 0, self.price, True
"""
NAMESPACE = "class Shop:\n start = 0\n actions = [2]\n def step(s, a, rng): return s, a, True"
OBJECT = "import tabq\nshop = tabq.Simulator(0, [2], lambda s, a, rng: (s, a, True))"


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.mark.parametrize(
    ("text", "name", "value"),
    [
        (PLAIN, "", 2),
        ("\ufeff" + PLAIN.replace("\n", "\r\n"), "", 2),
        (CLASS, "", 2),
        (CLASS + "dear = Shop(5)", "", 5),
        (CLASS + "dear = Shop(5)", ":Shop", 2),
        (CLASS + "def make(): return Shop(7)", ":make", 7),
        (NAMESPACE, "", 2),
        (OBJECT, "", 2),
        ("import gymnasium\nenv = gymnasium.make('FrozenLake-v1')", "", 0.542026),
    ],
)
def test_a_file_is_a_problem(tmp_path, capsys, text, name, value):
    (tmp_path / "my shop.py").write_bytes(text.encode())
    assert tabq.solve(f"{tmp_path}/my shop.py{name}").value == pytest.approx(value, abs=1e-6)
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        ("x = (", "", r"line 1 .*SyntaxError"),
        ("\nimport no_such_module", "", r"shop.py, line 2 .*ModuleNotFoundError"),
        ("# coding: none", "", "shop.py failed: SyntaxError: unknown encoding"),
        ("raise SystemExit(3)", "", "SystemExit"),
        ("start = 0", "", "shop.py has no actions and no step"),
        (CLASS, ":shop", "defines no shop. Did you mean Shop"),
        (CLASS + "a, b = Shop(), Shop()", "", "several problems: a, b"),
        (CLASS.replace("int = 2", "int"), "", "price.*--env-arg"),
        ("import tabq\ntabq.solve(__file__)", "", "__main__"),
    ],
)
def test_a_faulty_file_gets_a_clear_error(tmp_path, text, name, message):
    (tmp_path / "shop.py").write_text(text)
    with pytest.raises(TabqError, match=message):
        tabq.solve(f"{tmp_path}/shop.py{name}")


def test_a_class_is_swept_by_its_arguments(tmp_path):
    (tmp_path / "shop.py").write_text(CLASS)
    swept = tabq.compare(
        tmp_path / "shop.py", env_arg=["price=3", "price=4"], seeds=1, steps=50, workers=1
    )
    assert "price" in repr(swept)


def test_a_link_to_the_lab_runs_no_file(tmp_path):
    (tmp_path / "shop.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n" + PLAIN)
    for named in (f"{tmp_path}/shop.py", f"{tmp_path}/shop.py:step", f"{tmp_path}/shop.py\n"):
        with pytest.raises(TabqError):
            world_of(named)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("costs", "value"), [("True", -1), ("{'rent': 3}", 2)])
def test_a_file_can_say_that_its_step_returns_costs(tmp_path, costs, value):
    (tmp_path / "shop.py").write_text(f"{PLAIN}costs = {costs}\ngamma = 0.5\n")
    solution = tabq.solve(tmp_path / "shop.py")
    assert solution.value == pytest.approx(value) and solution.settings["gamma"] == 0.5


def test_a_coding_line_is_obeyed(tmp_path):
    text = "# coding: iso-8859-7\nstart, actions = 0, ['λ']\ndef step(s, a, rng): return s, 1, True"
    (tmp_path / "shop.py").write_bytes(text.encode("iso-8859-7"))
    assert tabq.solve(tmp_path / "shop.py").act(0) == "λ"


def test_a_notebook_is_a_problem(tmp_path):
    cells = [
        {"cell_type": "markdown", "source": "Three times the action"},
        {"cell_type": "code", "source": ["%matplotlib inline\n", "start, actions = 0, [0, 1]"]},
        {"cell_type": "code", "source": "def step(level, a, rng):\n    return 0, 3 * a"},
        {"cell_type": "code", "source": "def rule(level):\n    return 1 // level"},
    ]
    path = tmp_path / "shop.ipynb"
    path.write_text(json.dumps({"cells": cells}, indent=1))
    best = tabq.solve(path, gamma=0.5)
    assert best.value == pytest.approx(6) and best.states.names == ("level",)
    with pytest.raises(TabqError, match="return 1 // level"):
        tabq.grade(path, f"{path}:rule")
    path.write_text("[]")
    with pytest.raises(TabqError, match="not a notebook"):
        tabq.solve(path)


@pytest.mark.parametrize(
    ("top", "inside", "prize"),
    [
        ("from params import PRIZE", "", "PRIZE"),
        ("", "import params", "params.PRIZE"),
        ("import helper", "", "helper.prize()"),
        ("", "import os, parts.money", "parts.money.PRIZE"),
        ("import importlib", "", "importlib.import_module('params').PRIZE"),
        ("import importlib as il", "", "il.import_module('.money', 'parts').PRIZE"),
        ("from importlib import import_module as load", "", "load('helper').prize()"),
    ],
)
def test_each_project_has_its_own_modules(tmp_path, top, inside, prize):
    for name, amount in (("a", 1), ("b", 100)):
        files = {
            "params.py": f"PRIZE = {amount}",
            "helper.py": "def prize():\n import params as p\n return p.PRIZE",
            "parts/money.py": "from params import PRIZE",
            "shop.py": f"{top}\nstart, actions = 0, [0]\n"
            f"def step(s, a, rng):\n {inside}\n return 0, {prize}, True",
        }
        write(tmp_path / name, files)
    first, second = (load_problem(f"{tmp_path}/{name}/shop.py", {}) for name in "ab")
    values = [tabq.solve(shop).value for shop in (first, second, tmp_path / "a" / "shop.py")]
    assert values == [1, 100, 1]
    if inside == "import params" or top == "import importlib":  # a worker imports it afresh
        swept = tabq.compare(second, exact=False, steps=20, seeds=1, workers=2)
        assert [row["value"] for row in swept.rows()] == [100]


PAYS = "{}\nstart, actions = 0, [0]\ndef step(s, a, rng): return 0, PRIZE, True"


@pytest.mark.parametrize(
    "line",
    [
        "from only_in_a import PRIZE",
        "from go_between import PRIZE",
        "import importlib; PRIZE = importlib.import_module('only_in_a').PRIZE",
    ],
)
def test_a_project_never_finds_a_module_of_an_earlier_one(tmp_path, line):
    usual = "from only_in_a import PRIZE"
    write(tmp_path / "a", {"only_in_a.py": "PRIZE = 7", "first.py": PAYS.format(usual)})
    write(tmp_path / "b", {"go_between.py": usual, "second.py": PAYS.format(line)})
    assert tabq.solve(tmp_path / "a" / "first.py").value == 7
    with pytest.raises(TabqError, match=r"line 1.*No module named 'only_in_a'"):
        tabq.solve(tmp_path / "b" / "second.py")
    sys.path.append(str(tmp_path / "a"))  # which is to ask for it
    assert tabq.solve(tmp_path / "b" / "second.py").value == 7


def test_a_module_that_the_caller_imports_is_shared_with_the_file(tmp_path):
    write(tmp_path / "a", {"first.py": PAYS.format("PRIZE = 1")})
    write(tmp_path / "b", {"tuned.py": "", "second.py": PAYS.format("from tuned import PRIZE")})
    tabq.solve(tmp_path / "a" / "first.py")
    sys.path.insert(0, str(tmp_path / "b"))
    importlib.import_module("tuned").PRIZE = 5
    assert tabq.solve(tmp_path / "b" / "second.py").value == 5


def test_a_backup_beside_the_file_is_left_alone(tmp_path):
    write(tmp_path, {"store.py": PLAIN, "draft.old.py": "", "draft.py": "raise SystemExit"})
    assert tabq.solve(tmp_path / "store.py").value == pytest.approx(2)


def test_a_file_may_import_from_the_working_folder(tmp_path, monkeypatch):
    shop = "from at_root import PRIZE\n" + CLASS.replace("= 2", "= PRIZE").split("annotations")[1]
    for prize in (3, 4):
        write(tmp_path / f"p{prize}", {"at_root.py": f"PRIZE = {prize}", "world/shop.py": shop})
        monkeypatch.chdir(tmp_path / f"p{prize}")
        assert tabq.solve(Path("world/shop.py")).value == prize


def test_a_file_sets_limits_and_options_take_their_place(tmp_path):
    path = tmp_path / "shop.py"
    for limit, remedy in (
        ("exact = False", {"exact": "true"}),
        ("max_branches = 2", {"max_branches": "1e3"}),
    ):
        path.write_text(PLAIN + limit)
        with pytest.raises(TabqError, match="no model"):
            tabq.solve(path)
        assert tabq.solve(path, **remedy).value == pytest.approx(2)
    with pytest.raises(TabqError, match="more than 3 states"):
        tabq.solve(tabq.Simulator(0, [0], lambda s, a, rng: (rng.integers(5), 1)), max_states=3)
    with pytest.raises(TabqError, match="max_states applies to a simulator"):
        tabq.solve("gridworld", max_states=3)


WAIT = "start, actions = 0, [0]\ndef step(s, a, rng):\n return 0, {}, True\n"


@pytest.mark.parametrize(
    ("detail", "value", "remedy"),
    [
        ("time_limit", 3, {"time_limit": 50}),
        ("time_limit", 3, {"horizon": 4}),
        ("exact", False, {"exact": True}),
        ("max_states", 3, {"max_states": 50}),
        ("costs", True, None),
    ],
)
def test_a_detail_that_step_reads_is_asked_about(tmp_path, detail, value, remedy):
    (path := tmp_path / "shop.py").write_text(WAIT.format(detail) + f"{detail} = {value}")
    with pytest.raises(TabqError, match=f"`{detail}` is {value}.*line 3"):
        tabq.solve(path)
    if remedy:
        assert tabq.solve(path, **remedy).value == pytest.approx(float(value))


OWN = "class Ward:\n start, actions = 0, [0]\n def __init__(self, gamma=0.25):\n  {}\n"
OWN += " def step(self, s, a, rng):\n  return 0, {}\n"
FOREVER = (
    "import math\ngamma = 0.25\nstart, actions = 0, [0]\n{}\ndef step(s, a, rng):\n return 0, {}"
)


@pytest.mark.parametrize(
    "text",
    [
        FOREVER.format("", "gamma"),
        FOREVER.format("def rate(): return gamma", "rate()"),
        FOREVER.format("def rate(g=gamma): return g", "rate()"),
        FOREVER.format("half = gamma / 2\nrate = 2 * half", "rate"),
        FOREVER.format("def rate(*, gamma=gamma): return gamma", "rate()"),
        FOREVER.format("rate: float = 1 * gamma", "rate"),
        FOREVER.format("rates = [0]\nfor i in [0]:\n rates[i] += gamma", "rates[0]"),
        FOREVER.format("rates = []\nrates.append(1 * gamma)", "rates[0]"),
        OWN.format("self.gamma = gamma", "self.gamma"),
        OWN.format("self.gamma = gamma; self.rate = 1 * gamma", "self.rate"),
    ],
)
def test_a_gamma_that_the_model_uses_is_not_taken_for_the_discount(tmp_path, text):
    (path := tmp_path / "sir.py").write_text(text)
    with pytest.raises(TabqError, match=r"`gamma` is 0.25.*line \d.*--gamma"):
        tabq.solve(path)
    assert tabq.solve(path, gamma=0.5).value == pytest.approx(0.5)
    assert tabq.solve(path, horizon=3).value == pytest.approx(0.75)


@pytest.mark.parametrize("exact", [True, False])
def test_a_run_needs_that_answer_only_once(tmp_path, exact):
    (path := tmp_path / "sir.py").write_text(FOREVER.format(f"exact = {exact}", "gamma"))
    with pytest.raises(TabqError, match="--gamma"):
        tabq.train(path, steps=10)
    tabq.train(path, steps=10, gamma=0.5, out=tmp_path / "run.npz")
    assert tabq.train(path, steps=10, resume=tmp_path / "run.npz").settings["gamma"] == 0.5


@pytest.mark.parametrize(
    "text",
    [
        FOREVER.format("", "3 * math.gamma(2)"),
        FOREVER.format("def rate(gamma): return gamma", "rate(3)"),
        FOREVER.format("def my_solver(): return gamma", "3 if s == 0 else rng.gamma(2)"),
        FOREVER.format("if __name__ == '__main__':\n s = gamma", "3 + s"),
        FOREVER.format("import numpy\ngamma = numpy.float32(0.25)", "3"),
        OWN.format("self.price, self.gamma = 3, gamma", "self.price"),
    ],
)
def test_other_things_called_gamma_leave_the_discount_alone(tmp_path, text):
    (path := tmp_path / "shop.py").write_text(text)
    assert tabq.solve(path).value == pytest.approx(4)


def test_settings_may_be_a_dict_with_attributes(tmp_path):
    (path := tmp_path / "stall.py").write_text(
        "class Settings(dict):\n"
        "    __getattr__ = dict.__getitem__\n"
        "settings = Settings(price=4)\n"
        "class Stall:\n"
        "    start, actions, gamma = 0, [0], 0.5\n"
        "    def step(self, state, action, rng):\n"
        "        return state, settings.price\n"
    )
    assert tabq.solve(path).value == pytest.approx(8)
