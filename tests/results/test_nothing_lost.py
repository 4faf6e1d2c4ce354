"""No file is replaced unkept, and no way of stopping loses a run."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from small_problems import Walkway

import tabq
from tabq import TabqError

WRITERS = {
    "run": (".npz", lambda out, n: tabq.train("gridworld", steps=n, out=out)),
    "table": (".csv", lambda out, n: tabq.train("gridworld", steps=n, out=out)),
    "saved": (".npz", lambda out, n: tabq.solve("gridworld", gamma=1 / n).save(out)),
    "log": (".csv", lambda out, n: tabq.write_log("gridworld", out, steps=n)),
}
REAL_LOG = "episode,state,action,reward,next_state,terminated,truncated,customer\n0,a,b,1,c,1,0,x\n"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def slowly(seconds):
    """A progress function under which so much time seems to pass that a checkpoint is due."""
    return lambda *_: seconds.append(seconds[-1] + 1000)


@pytest.fixture
def clock(monkeypatch):
    seconds, real = [0], time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: real() + seconds[-1])
    return seconds


@pytest.mark.parametrize("writer", WRITERS)
def test_an_earlier_file_of_the_same_kind_is_kept(writer, tmp_path, capsys):
    suffix, write = WRITERS[writer]
    out = tmp_path / f"a{suffix}"
    out.touch()
    write(out, 10)
    first = out.read_bytes()
    assert list(tmp_path.iterdir()) == [out] and "previous" not in capsys.readouterr().err
    write(out, 20)
    assert (tmp_path / f"a.previous{suffix}").read_bytes() == first != out.read_bytes()
    assert f"a.previous{suffix}" in capsys.readouterr().err


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("name", ["a", "a.previous"])
def test_a_file_of_another_kind_is_refused(writer, name, tmp_path):
    suffix, write = WRITERS[writer]
    write(tmp_path / f"a{suffix}", 10)
    theirs = tmp_path / f"{name}{suffix}"
    np.savez(theirs, weights=np.ones(3)) if suffix == ".npz" else theirs.write_text(REAL_LOG)
    before = contents(tmp_path)
    with pytest.raises(TabqError, match="Choose another name"):
        write(tmp_path / f"a{suffix}", 10**15)  # so it was refused before the work
    assert contents(tmp_path) == before


def test_show_does_not_write_a_table_over_a_log(command, tmp_path):
    tabq.train("gridworld", steps=10, out=tmp_path / "run.npz")
    tabq.write_log("gridworld", tmp_path / "log.csv", steps=10)
    before = contents(tmp_path)
    assert "holds a log" in command("show", "run.npz", "--out", "log.csv", status=2).stderr
    assert contents(tmp_path) == before


def test_checkpoints_and_resuming_leave_the_earlier_run_alone(tmp_path, clock):
    out = tmp_path / "run.npz"
    tabq.train("gridworld", steps=7, out=out)
    tabq.train("gridworld", steps=300_000, out=out, progress=slowly(clock))
    tabq.train(resume=out, steps=5, out=out)
    assert len(clock) > 2
    assert [tabq.load(path).steps for path in sorted(tmp_path.iterdir())] == [300_005, 7]


def test_a_failed_checkpoint_does_not_end_training(tmp_path, clock, capsys):
    folder = tmp_path / "drive"
    folder.mkdir()

    def unplug_once(*_):
        shutil.rmtree(folder) if len(clock) == 1 else folder.mkdir(exist_ok=True)
        slowly(clock)()

    tabq.train("gridworld", steps=300_000, out=folder / "run.npz", progress=unplug_once)
    assert tabq.load(folder / "run.npz").steps == 300_000
    assert "checkpoint was not saved" in capsys.readouterr().err


def test_a_failed_last_save_hands_over_the_run(tmp_path):
    (folder := tmp_path / "drive").mkdir()
    with pytest.raises(TabqError, match="Cannot write") as caught:
        unplug = lambda *_: shutil.rmtree(folder)  # noqa: E731
        tabq.train("gridworld", steps=1, out=folder / "run.npz", progress=unplug)
    assert caught.value.run.steps == 1


class Failing(Walkway):
    """At its 3,000th step it raises, or sends its own process a signal, twice."""

    def __init__(self, send=None):
        super().__init__()
        self.send, self.taken = send, 0

    def step(self, action):
        self.taken += 1
        if self.taken == 3000:
            if self.send is None:
                raise ZeroDivisionError("my own bug")
            signal.raise_signal(self.send)
            signal.raise_signal(self.send)
        return super().step(action)


def test_an_exception_in_the_environment_saves_the_run(tmp_path):
    with pytest.raises(ZeroDivisionError, match="my own bug") as caught:
        tabq.train(Failing(), steps=5000, out=tmp_path / "run.npz")
    assert 0 < tabq.load(tmp_path / "run.npz").steps == caught.value.run.steps
    mended = Failing()
    mended.taken = 3000
    resumed = tabq.train(mended, resume=tmp_path / "run.npz", steps=100)
    assert np.array_equal(resumed.q, tabq.train(Walkway(), steps=resumed.steps).q)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_saves_the_run_and_ends_the_program(name, tmp_path):
    number = getattr(signal, name)
    before = signal.signal(number, signal.SIG_DFL)
    try:
        with pytest.raises(SystemExit) as caught:
            tabq.train(Failing(number), steps=1e12, out=tmp_path / "run.npz")
        assert caught.value.code == 128 + number and signal.getsignal(number) is signal.SIG_DFL
        assert tabq.load(tmp_path / "run.npz").steps >= 1000
        signal.signal(number, signal.SIG_IGN)  # as under nohup
        assert tabq.train(Failing(number), steps=2000).steps == 2000
    finally:
        signal.signal(number, before)


@pytest.mark.parametrize("send", [None, int(signal.SIGTERM)])
def test_the_command_saves_though_no_file_was_named(send, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import gymnasium as gym\n"
        "gym.register('Failing-v0', entry_point='test_nothing_lost:Failing')\n"
    )
    here = Path(__file__).parent
    path = os.pathsep.join([str(here), str(here.parent), os.environ.get("PYTHONPATH", "")])
    arguments = ["mine:Failing-v0", "--steps", "1e12", "--env-arg", f"send={send}", "--json"]
    result = subprocess.run(
        [sys.executable, "-m", "tabq", "train", *arguments],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert "--resume tabq-interrupted.npz" in result.stderr
    steps = tabq.load(tmp_path / "tabq-interrupted.npz").steps
    if send:
        assert result.returncode == 143 and json.loads(result.stdout)["steps"] == steps
    else:
        assert result.returncode == 1 and 'raise ZeroDivisionError("my own bug")' in result.stderr


def test_a_second_comparison_on_one_file_is_refused(tmp_path):
    out, refusals = tmp_path / "runs.csv", []

    def start_another(*_):
        with pytest.raises(TabqError, match="Another job is writing") as caught:
            tabq.compare("gridworld", seeds=5, steps=10, out=out)
        refusals.append(caught)

    tabq.compare("gridworld", seeds=3, steps=10, out=out, progress=start_another)
    assert refusals and tabq.compare("gridworld", seeds=5, steps=10, out=out).resumed == 3


def test_a_second_run_on_one_file_is_refused_until_the_first_has_ended(tmp_path):
    out, refusals = tmp_path / "run.npz", []

    def start_another(*_):
        with pytest.raises(TabqError, match="Another job is writing") as caught:
            tabq.train("gridworld", steps=5, out=out)
        refusals.append(caught)

    tabq.train("gridworld", steps=10, out=out, progress=start_another)
    tabq.train("gridworld", steps=5, out=out)
    assert refusals and [tabq.load(path).steps for path in sorted(tmp_path.iterdir())] == [5, 10]


def test_a_comparison_spares_a_file_where_its_curves_would_go(tmp_path):
    np.savez(tmp_path / "runs.curves.npz", mine=np.ones(3))
    with pytest.raises(TabqError, match="Choose another name"):
        tabq.compare("gridworld", seeds=1, steps=10, out=tmp_path / "runs.csv")
    assert "mine" in np.load(tmp_path / "runs.curves.npz")


def test_ctrl_c_that_a_library_turns_into_an_error_is_still_ctrl_c(tmp_path, monkeypatch):
    duckdb = pytest.importorskip("duckdb")
    tabq.write_log("gridworld", tmp_path / "log.csv", steps=10)

    def press_in_a_query(*_, **__):
        try:
            signal.raise_signal(signal.SIGINT)
        except KeyboardInterrupt as press:
            raise RuntimeError("Query interrupted") from press

    monkeypatch.setattr(duckdb, "connect", press_in_a_query)
    with pytest.raises(KeyboardInterrupt):
        tabq.fit(tmp_path / "log.csv")


@pytest.fixture
def held_open(monkeypatch):
    """The files that can be neither moved, replaced nor added to, as under a spreadsheet."""
    held, replace, opened = set(), Path.replace, Path.open

    def refuse(*paths):
        if held & {Path(path) for path in paths}:
            raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(Path, "replace", lambda old, new: refuse(old, new) or replace(old, new))
    monkeypatch.setattr(
        Path,
        "open",
        lambda path, mode="r", *a, **k: (
            ("r" in mode or not refuse(path)) and opened(path, mode, *a, **k)
        ),
    )
    return held


@pytest.mark.parametrize("writer", WRITERS)
def test_a_result_whose_file_is_held_open_is_kept_under_another_name(writer, tmp_path, held_open):
    suffix, write = WRITERS[writer]
    write(out := tmp_path / f"a{suffix}", 10)
    before = out.read_bytes()
    held_open.add(out)
    with pytest.raises(TabqError, match=f"is in .*a-2{suffix}"):
        write(out, 20)
    assert sorted(contents(tmp_path)) == [f"a-2{suffix}", f"a{suffix}"]
    assert out.read_bytes() == before != contents(tmp_path)[f"a-2{suffix}"]


def test_a_file_held_open_costs_no_other_file_and_checkpoints_do_not_pile_up(
    tmp_path, held_open, clock
):
    held_open.add(tmp_path / "run.npz")
    out = [tmp_path / "run.npz", tmp_path / "q.csv"]
    with pytest.raises(TabqError) as caught:
        tabq.train("gridworld", steps=300_000, out=out, progress=slowly(clock))
    assert sorted(contents(tmp_path)) == ["q.csv", "run-2.npz"]
    assert tabq.load(caught.value.run.saved_in).steps == 300_000


def test_a_result_saved_over_a_checkpoint_is_not_lost_to_the_next_one(tmp_path, clock):
    out = tmp_path / "run.npz"

    def save_another(*_):
        if out.exists() and not (tmp_path / "run.previous.npz").exists():
            tabq.solve("corridor").save(out)
        slowly(clock)()

    tabq.train("gridworld", steps=3e6, out=out, progress=save_another)
    assert tabq.load(out).steps == 3e6
    assert tabq.load(tmp_path / "run.previous.npz").problem.name == "corridor"


def test_a_comparison_goes_on_in_another_file_while_its_own_is_held_open(tmp_path, held_open):
    out = tmp_path / "runs.csv"
    with pytest.raises(TabqError, match=r"is in .*runs-2.csv"):
        tabq.compare("corridor", seeds=3, steps=10, out=out, progress=lambda *_: held_open.add(out))
    assert tabq.compare("corridor", seeds=3, steps=10, out=tmp_path / "runs-2.csv").resumed == 3


def test_a_log_with_measures_is_replaced_but_not_one_with_a_users_column(tmp_path):
    risky = tabq.Simulator(0, [0, 1], lambda s, a, rng: (s, a, False, {"risk": a}))
    for steps in (2, 3):
        tabq.write_log(risky, log := tmp_path / "log.csv", steps=steps)
    log.write_text(log.read_text("utf-8").replace("risk", "weather"), "utf-8")
    with pytest.raises(tabq.TabqError, match="something other than a log"):
        tabq.write_log(risky, log, steps=2)


def test_a_game_is_refused_a_module_before_it_is_solved(tmp_path):
    with pytest.raises(tabq.TabqError, match="must end in"):
        tabq.solve("nim", out=[tmp_path / "nim.npz", tmp_path / "nim.py"])
    assert not (tmp_path / "nim.npz").exists()
