"""The compile cache, tried on a copy of the package so that the real one stays as it is."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tabq
from tabq.compiling import compiled_later

# The kernel is in problems/sampling.py, and the generator that it calls is in randomness.py.
SCRIPT = """
import sys, tabq
from tabq.problems.sampling import draw_step
from tabq.randomness import stream
mdp = tabq.MDP.from_outcomes(
    2, 1, state=[0, 0], action=[0, 0], next_state=[0, 1], probability=[.5, .5], reward=[1, 2],
    noise=0 if sys.argv[1:] else None,
)
rng = stream(0, "test")
print([draw_step(mdp.sampler, 0, 0, rng)[0] for _ in range(40)])
print(sum(draw_step.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    source = Path(tabq.__file__).parent
    return shutil.copytree(source, tmp_path / "tabq", ignore=shutil.ignore_patterns("__pycache__"))


def start(package, *arguments, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.Popen(
        command, cwd=package.parent, env=environment, stdout=subprocess.PIPE, text=True
    )


def result(process):
    draws, hits = process.communicate()[0].splitlines()
    assert "0" in draws and "1" in draws
    return draws, int(hits)


def test_two_compiling_at_once_and_then_an_upgrade(package):
    plain, noisy = map(result, [start(package), start(package, "noisy")])
    assert result(start(package)) == (plain[0], 1) and result(start(package, "noisy")) == (
        noisy[0],
        1,
    )

    generator = package / "randomness.py"
    generator.write_text(generator.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    draws, hits = result(start(package))
    assert draws != plain[0] and hits == 0


def test_an_edit_is_seen_in_a_file_that_only_holds_a_constant(package):
    (package / "kernels").mkdir()
    (package / "first.py").write_text("SIZE = 1\n")
    (package / "second.py").write_text("from tabq.first import SIZE\nDOUBLE = 2 * SIZE\n")
    (package / "kernels" / "third.py").write_text(
        "from tabq.compiling import compiled\nfrom tabq.second import DOUBLE\n"
        "@compiled\ndef read():\n    return DOUBLE\n"
    )

    def value_and_hits():
        code = "from tabq.kernels.third import read; print(read(), len(read.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-c", code], cwd=package.parent).split()

    assert value_and_hits() == [b"2", b"0"]
    (package / "unrelated.py").write_text("SIZE = 5\n")
    assert value_and_hits() == [b"2", b"1"]
    (package / "first.py").write_text("SIZE = 21\n")
    assert value_and_hits() == [b"42", b"0"]


def test_with_nowhere_to_write_a_cache(package):
    # A file in the folder's place stops even root, whom permissions would not.
    for folder in [package, *filter(Path.is_dir, package.rglob("*"))]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "home")
    assert result(start(package, HOME=blocked, XDG_CACHE_HOME=blocked))[1] == 0
    assert not list(package.parent.rglob("*.nbi"))


GRADING = """
import sys, numpy as np
import tabq.compiling
tabq.compiling.PATIENCE = float(sys.argv[1])
for seed in range(24):
    rng = np.random.default_rng(seed)
    shape = n, k = 2 + seed % 5, 1 + seed % 3
    state, action = np.indices(shape).reshape(2, -1).repeat(2, 1)
    mdp = tabq.MDP.from_outcomes(
        *shape, state=state, action=action, next_state=rng.integers(n, size=len(state)),
        probability=np.tile([0.3, 0.7], n * k), reward=-rng.integers(3, size=len(state)),
        terminated=rng.random(len(state)) < 0.2, start=0, time_limit=20,
    )
    gamma = (0.5, 0.99, 1)[seed // 8]
    print(tabq.solve(mdp, gamma=gamma).q.tolist(), mdp.sampler.outcomes.keep)
    print(tabq.grade(mdp, rng.random(shape), gamma=gamma).summary())
    if seed == 15:
        print(hasattr(tabq.compiling._start_up, "seconds"), file=sys.stderr)
"""


def test_small_problems_need_no_compiling_and_get_the_same_figures_to_the_last_bit():
    as_python, as_compiled = (
        subprocess.run([sys.executable, "-c", GRADING, patience], capture_output=True, text=True)
        for patience in ("inf", "0")
    )
    assert (as_python.stderr, as_compiled.stderr) == ("False\n", "True\n")
    assert as_python.stdout == as_compiled.stdout


@pytest.mark.parametrize(("size", "passes"), [(5000, 1), (5, 5000)])
def test_one_large_call_is_compiled_at_once(size, passes, monkeypatch):
    monkeypatch.setattr("tabq.compiling.compiled", lambda _: lambda *_: "compiled")
    kernel = compiled_later(lambda *_: "Python")
    assert kernel((np.zeros(5), None), 1) == "Python"
    assert kernel((np.zeros(size), None), passes) == "compiled"
