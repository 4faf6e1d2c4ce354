import compileall
import contextlib
import gc
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

import tabq
from tabq.cli.main import run_command

# The tests run side by side, so a library's threads would only spin while they wait for a core.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)
# As in the program: Numba and PyTorch make a great many objects, and sifting them frees little.
gc.set_threshold(200_000)
# Under PYTHONDONTWRITEBYTECODE, every process that a test starts would compile the source anew.
compileall.compile_dir(tabq.__path__[0], quiet=2)


@pytest.fixture
def process(tmp_path):
    """Run `tabq ...` in a process of its own, in an empty folder."""

    def run(*arguments, status=0, **more):
        result = subprocess.run(
            [sys.executable, "-m", "tabq", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=300,
            **more,
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run


@pytest.fixture
def command(tmp_path, capsys):
    """As `process`, but in this one, which saves a second or two of starting up."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with contextlib.chdir(tmp_path), pytest.raises(SystemExit) as ending:
            run_command(list(map(str, arguments)))
        stdout, stderr = capsys.readouterr()
        assert ending.value.code == status, stderr
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    return run


@pytest.fixture
def evaluation_steps():
    """Cuts the steps spent on evaluation episodes, for tests that need no narrow interval."""

    def limit(steps, episodes=30):
        patch.setattr("tabq.evaluation.episodes.STEP_BUDGET", steps)
        patch.setattr("tabq.evaluation.episodes.LOPSIDED_BUDGET", steps)
        patch.setattr("tabq.evaluation.episodes.FEWEST_EPISODES", episodes)
        return patch

    with pytest.MonkeyPatch.context() as patch:
        yield limit


@pytest.fixture
def brief_evaluation(evaluation_steps):
    """For tests that are not about an estimate. A full one takes seconds after each live run."""
    evaluation_steps(300)
