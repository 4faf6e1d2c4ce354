import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tabq
from tabq.problems.catalogue import BUILT_INS, GAMES

KEYS = {"value", "optimal_value", "regret", "exact", "low", "high", "episode_return"}


def test_train_show_and_grade(command, tmp_path):
    files = ["--out", "run.npz", "--out", "q.csv", "--plot", "run.png", "--replay", "run.gif"]
    trained = json.loads(command("train", "FrozenLake-v1", "--seed", 3, "--json", *files).stdout)
    assert KEYS | {"steps", "episodes", "seconds", "settings"} <= trained.keys()
    assert trained["value"] == tabq.train("FrozenLake-v1", seed=3).grade.value
    assert trained["optimal_value"] == pytest.approx(0.542026, abs=1e-6)
    assert json.loads(command("show", "run.npz", "--json").stdout) == trained
    graded = json.loads(command("grade", "FrozenLake-v1", "q.csv", "--json").stdout)
    assert {key: graded[key] for key in KEYS} == {key: trained[key] for key in KEYS}
    assert (
        Image.open(tmp_path / "run.png").width > 1000
        and Image.open(tmp_path / "run.gif").n_frames > 5
    )


def test_the_settings_in_the_json_are_options(command):
    first = json.loads(
        command("train", "maze", "--episodes", "1_0", "--slip", 0.1, "--json").stdout
    )
    options = [f"--{name.replace('_', '-')}={value}" for name, value in first["settings"].items()]
    second = json.loads(command("train", "maze", *options, "--json").stdout)
    assert "episodes was set" in first.pop("notes")[0] and "alpha was set" in second.pop("notes")[0]
    assert first | {"seconds": 0} == second | {"seconds": 0}


def test_a_map_file_with_a_legend(command, tmp_path):
    (tmp_path / "map.txt").write_text("a-w\n--g")
    report = command(
        "solve", "map.txt", "--legend", "a=start,-=floor,w=wall,g=goal", "--gamma", 1
    ).stdout
    assert "0.92" in report and "→ → G" in report


def test_what_an_env_prints_stays_out_of_the_json(process, tmp_path):
    (tmp_path / "chatty.py").write_text(
        "import gymnasium as gym\n"
        "from small_problems import Walkway\n"
        "print('hello')\n"
        "gym.register('Walkway-v0', entry_point=Walkway)\n"
    )
    path = os.pathsep.join([str(Path(__file__).parent.parent), os.environ.get("PYTHONPATH", "")])
    result = process(
        "train",
        "chatty:Walkway-v0",
        "--steps",
        500,
        "--json",
        env=os.environ | {"PYTHONPATH": path},
    )
    assert json.loads(result.stdout)["exact"] is False and "hello" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "Taxi-v3"], "Use Taxi-v4"),
        (["train", "gridworld", "--gamma", "nan"], "gamma must be a finite number"),
        (["train", "\x1b[2J"], r"\x1b[2J"),
        (["solve", "Blackjack-v1"], "no model to trust"),
        (["show", "missing.npz"], "Cannot read missing.npz"),
    ],
)
def test_bad_input_is_one_line(command, arguments, message):
    result = command(*arguments, "--json", status=2)
    assert result.stdout == "" and message in result.stderr and result.stderr.count("\n") == 1


def test_the_built_ins_are_listed_without_heavy_imports(command, process):
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    result = process("--help", env=timed)
    assert all(
        name in result.stdout and name in command("problems").stdout for name in ("cliff", "maze")
    )
    assert (
        len(command("problems").stdout.splitlines()) == len(BUILT_INS | GAMES)
        and "numpy" not in result.stderr
    )
    imported = process("train", "gridworld", "--steps", 10, env=timed).stderr
    assert "numba" in imported
    assert not any(name in imported for name in ("torch", "duckdb", "matplotlib", "starlette"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_is_kept(stop, tmp_path):
    out = tmp_path / "run.npz"
    script = (
        "import tabq.training.train, tabq.cli.main\n"
        "tabq.training.driver.CHECKPOINT_SECONDS = 0\n"
        "tabq.cli.main.main()"
    )
    arguments = ["train", "FrozenLake-v1", "--steps", "1e13", "--out", out]
    with subprocess.Popen(
        [sys.executable, "-c", script, *arguments], stderr=subprocess.PIPE
    ) as process:
        while not out.exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(stop)
        said = process.stderr.read()
    if stop == signal.SIGINT:
        assert process.returncode == 130 and b"--resume" in said
    kept = tabq.train(resume=out, steps=1000)
    assert np.array_equal(kept.q, tabq.train("FrozenLake-v1", steps=kept.steps).q)


def test_ctrl_c_in_python_hands_over_the_run():
    def press(done, planned, words):
        if done > 1000:
            raise KeyboardInterrupt

    with pytest.raises(tabq.Interrupted) as caught:
        tabq.train("gridworld", steps=1e13, progress=press)
    assert caught.value.run.steps > 1000 and "interrupted" in str(caught.value.run)


def test_help_leads_with_the_common_options(command):
    text = command("train", "--help").stdout
    order = ["Options:", "--steps", "--out", "Learning:", "--alpha", "Networks", "--batch-size"]
    order += ["Grids:\n", "--slip", "Games:\n", "--opponent"]
    places = [text.index(f"  {word} " if word[0] == "-" else f"\n{word}") for word in order]
    assert places == sorted(places)
    assert "Learning:" not in command("solve", "--help").stdout  # its --epsilon is its own
