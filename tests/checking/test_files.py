import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest

import tabq
from tabq.checking.check import grade_files
from tabq.checking.results import Checks
from tabq.checking.student_files import check_file

STUDENTS = re.findall(
    r"^### (\w+):(.*)\n((?:(?!###).*\n)*)",
    Path(__file__).with_name("students.txt").read_text("utf-8"),
    re.MULTILINE,
)
RIGHT = """
def update(Q, s, a, r, s2, done, alpha, gamma):
    Q[s][a] += alpha * (r + gamma * max(Q[s2]) * (not done) - Q[s][a])
"""


@pytest.mark.parametrize(("name", "mistakes", "code"), STUDENTS, ids=[s[0] for s in STUDENTS])
def test_students(name, mistakes, code, found):
    writes = 700 if re.search("ties|eps|end", mistakes) else 150  # rare events need more steps
    assert sorted(found(code, writes=writes).split()) == sorted(mistakes.split())


def test_a_notebook_and_a_named_function(found):
    wrong = RIGHT.replace("update", "first_try").replace("gamma * ", "")
    cells = [("markdown", "It's mine"), ("code", "%time 1"), ("code", "pip list")]
    cells += [("code", wrong), ("code", RIGHT)]
    notebook = {"cells": [{"cell_type": kind, "source": [text]} for kind, text in cells]}
    assert found(json.dumps(notebook), name="work.ipynb") == ""
    assert found(json.dumps(notebook), name="work.ipynb", function="first_try") == "missing-gamma"
    with pytest.raises(tabq.TabqError, match="Did you mean first_try"):
        check_file(Path("work.ipynb"), "q-learning", "firsttry")


@pytest.mark.parametrize("name", ["plain_argmax", "nested", "inherit"])
def test_every_name_in_a_report_can_be_asked_for(name, found):
    found(next(code for own, _, code in STUDENTS if own == name), writes=100)
    for checked in check_file(Path("handed_in.py"), "q-learning", None):
        assert checked in check_file(Path("handed_in.py"), "q-learning", checked.function)


def test_a_project_is_imported_from_its_root_and_left_as_it_was(tmp_path, monkeypatch):
    litter = "import os\nos.mkdir('runs'); open('runs/log', 'w'); os.remove('rates.txt')\n"
    litter += f"open({str(tmp_path / 'litter')!r}, 'w')\nopen(__file__, 'w')\n"
    files = {
        "pkg/base.py": "import not_installed\nopen('data/out/new/log', 'w')\n"
        "class Base: gamma = float(open('rates.txt').read())",
        "pkg/agents/rates.txt": "0.9",
        # Another file's training, which runs as it is imported, is not this one's.
        "pkg/agents/demo.py": next(code for name, _, code in STUDENTS if name == "own_world_loop"),
        "pkg/agents/table.py": "import numpy as np\nfrom pkg.base import Base\n"
        "from .demo import Q\n"
        "class Table(Base):\n"
        "    def __init__(self): self.Q = np.zeros((6, 3))\n"
        "    def update(self, s, a, r, s2):\n"
        f"        self.Q[s, a] += 0.3 * (r + self.gamma * self.Q[s2, a] - self.Q[s, a])\n{litter}",
    }
    (tmp_path / "pkg/agents/data/out").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    check = tabq.check("pkg/agents/table.py")
    assert check.mistakes == ["wrong-max"] and "pkg.base" not in str(check)
    left = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert {path.relative_to(tmp_path).as_posix(): path.read_text() for path in left} == files


def test_python_2_is_translated_in_a_file_and_in_what_it_imports(found, tmp_path, monkeypatch):
    tools = "BIG = 10L\ndef largest(row):\n\tif not row: raise ValueError, 'empty'\n"
    tools += "        return sorted(row.values())[-1] if row.keys()[0] >= 0 else BIG\n"
    (tmp_path / "old_tools.py").write_text(tools)
    monkeypatch.syspath_prepend(tmp_path)
    code = """import random, sys, old_tools
Q = dict((s, {0: 0.0, 1: 0.0}) for s in xrange(5))
for step in xrange(999):
    s, a = step % 5, random.randrange(2)
    if Q.has_key(s): print >>sys.stderr, "step %d" % (
        step)
    try: Q[s][a] += 0.1 * (a + 0.9 * old_tools.largest(Q[(s + 1) % 5]) - Q[s][a])
    except ValueError, error: print error
"""
    assert found(code, writes=150) == ""
    assert found(code.replace(" - Q[s][a]", ""), writes=150) == "missing-minus-q"


def test_one_bad_file_costs_one_row(command, tmp_path):
    files = {
        "random.py": RIGHT + "print('training')\nopen('litter', 'w')",
        "=1+1.py": RIGHT.replace("gamma * ", ""),
        "endless.py": RIGHT + "    print(sum(iter(int, 1)))",
        "dies.py": RIGHT + "    import os; os._exit(3)",
    }
    (tmp_path / "class").mkdir()
    for name, code in files.items():
        (tmp_path / ("class" if name == "random.py" else "") / name).write_text(code)
    names = ["class/random.py", *list(files)[1:], "absent.py"]
    printed = command("check", *names, "--timeout", 3, "--json", "--out", "marks.csv", status=1)
    right, wrong, endless, dies, absent = json.loads(printed.stdout)["files"]
    assert right["passed"] and wrong["mistakes"] == ["missing-gamma"]
    assert "out of time" in endless["error"] and "line 4" in endless["error"]
    assert "status 3" in dies["error"] and "Cannot read" in absent["error"]
    rows = list(csv.DictReader((tmp_path / "marks.csv").read_text("utf-8").splitlines()))
    assert [row["passed"] for row in rows] == ["True"] + ["False"] * 4
    assert [row["verdict"] for row in rows] == ["right", "wrong"] + ["could not be checked"] * 3
    assert [each["verdict"] for each in (right, wrong, dies)] == [
        row["verdict"] for row in rows[:3]
    ]
    assert rows[1]["file"] == "'=1+1.py"
    assert [path.name for path in (tmp_path / "class").iterdir()] == ["random.py"]


def test_the_details_of_a_class_have_each_files_examples_and_notes():
    update = {}
    exec(RIGHT.replace("gamma * ", ""), update)
    check = tabq.check(update["update"])
    check.file = "ada.py"
    marks = Checks([check])
    for words in ("ada.py: missing-gamma: given Q[1, 0]", "ada.py: Pass it `terminated`"):
        assert words in marks.details() and words not in str(marks)


def test_several_tables_are_graded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.txt").write_text("S.G\n")
    np.save("left.npy", np.tile([0, 0, 1.0, 0], (3, 1)))
    np.save("small.npy", np.zeros((2, 2)))
    grades = grade_files("line.txt", ["left.npy", "small.npy"], gamma="0.5", out="grades.csv")
    left, small = csv.DictReader(Path("grades.csv").read_text().splitlines())
    # Left for ever pays -0.04 / (1 - 0.5), and right pays -0.04 + 0.5.
    assert (float(left["value"]), float(left["regret"])) == pytest.approx((-0.08, 0.54))
    assert "shape" in small["error"] and "1 could not be graded" in str(grades)


def test_saved_results_share_a_table_only_under_one_objective(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.txt").write_text("S.G\n")
    tabq.solve("line.txt", gamma=0.5, out=["own.npz", "plain.csv"])
    assert "gamma 0.5" in str(grade_files("line.txt", ["own.npz"]))
    with pytest.raises(tabq.TabqError, match=r"own\.npz and plain\.csv .* --gamma"):
        grade_files("line.txt", ["own.npz", "plain.csv"])


def test_a_loaded_pytorch_hides_no_mistake_and_its_tables_still_pass():
    torch = pytest.importorskip("torch")

    def local_copy(Q, s, a, r, s2, done, alpha, gamma):
        q = Q[s][a]
        q += alpha * (r + gamma * max(Q[s2]) * (1 - done) - q)

    def on_tensors(Q, s, a, r, s2, done, alpha, gamma):
        Q[s, a] += alpha * (r + gamma * torch.max(Q[s2]) * (1 - done) - Q[s, a])

    assert tabq.check(local_copy).mistakes == ["no-change"] and tabq.check(on_tensors).passed


def test_no_write_is_missed_in_a_long_watch(found):
    """One that was would look like a value that the program had put in its table of zeros."""
    code = next(code for name, _, code in STUDENTS if name == "replay_after_episode")
    assert found(code, writes=1200) == ""
