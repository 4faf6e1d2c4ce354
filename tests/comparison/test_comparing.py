import csv
import os
import signal
import socket
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats
from small_problems import Walkway

import tabq
from tabq import TabqError
from tabq.comparison.ranking import mean_of, median_of, within_noise

SWEEP = {"algorithm": ["q-learning", "sarsa"], "alpha": [0.1, 0.5], "epsilon": 0.1, "steps": 3000}


def figures(rows):
    return [str({k: v for k, v in row.items() if k != "seconds"}) for row in rows]


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("workers", [1, 3])
def test_each_run_equals_the_same_train_run(workers):
    rows = list(tabq.compare("russell-norvig", seeds=5, seed=7, workers=workers, **SWEEP).rows())
    assert [row["seed"] for row in rows] == [7, 8, 9, 10, 11] * 4
    for row in rows:
        settings = {name: row[name] for name in ("algorithm", "alpha", "epsilon", "seed", "steps")}
        run = tabq.train("russell-norvig", **settings)
        assert (row["value"], row["episodes"]) == (run.grade.value, run.episodes)
        assert row["learning_return"] == pytest.approx(run.curve.returns.mean())


def test_so_does_a_live_one_with_tuples_for_observations():
    space = gym.spaces.Tuple([gym.spaces.Discrete(2)] * 2)
    env = gym.wrappers.TransformObservation(Walkway(), lambda cell: divmod(cell - 10, 2), space)
    (row,) = tabq.compare(env, seeds=1, seed=3, steps=300, workers=1).rows()
    assert row["value"] == tabq.train(env, seed=3, steps=300).grade.value


def test_a_setting_is_swept_only_where_it_applies():
    comparison = tabq.compare(
        "gridworld",
        algorithm=["sarsa", "sarsa-lambda"],
        lam=[0.2, 0.9],
        slip=[0, 0.5],
        seeds=1,
        steps=100,
    )
    assert len(comparison.ranking) == 6 and comparison["sarsa-lambda, lam 0.2, slip 0.5"].runs == 1
    with pytest.raises(TabqError, match="lam applies to none"):
        tabq.compare("gridworld", lam=[0.2, 0.9])
    with pytest.raises(TabqError, match="alpha must be from 0 to 1"):
        tabq.compare("gridworld", alpha=[0.5, 2], steps=1e15)


def test_the_bands_are_the_runs_means():
    band = tabq.compare("gridworld", seeds=6, episodes=20).ranking[0].curves.returns
    returns = np.array(
        [tabq.train("gridworld", seed=s, episodes=20).curve.returns for s in range(6)]
    )
    assert band.mean == pytest.approx(returns.mean(axis=0))
    assert band.high[3] == pytest.approx(
        stats.ttest_1samp(returns[:, 3], 0).confidence_interval().high
    )


def test_intervals_and_noise_agree_with_scipy():
    first, second = np.random.default_rng(0).normal(size=(2, 40))
    assert mean_of(first)[1:] == pytest.approx(stats.ttest_1samp(first, 0).confidence_interval())
    assert median_of(first)[1:] == pytest.approx(stats.quantile_test(first).confidence_interval())
    shifts = np.linspace(-1, 1, 21)
    expected = [stats.ttest_rel(first + shift, second).pvalue > 0.05 for shift in shifts]
    assert [within_noise(first + shift, second) for shift in shifts] == expected and len(
        set(expected)
    ) == 2


def test_the_report_says_what_is_noise():
    close = tabq.compare("russell-norvig", alpha=[0.1, 0.1000001], epsilon=0.1, steps=500)
    assert "its lead over alpha" in str(close)
    apart = tabq.compare("russell-norvig", steps=[5, 50_000], gamma=0.9)
    assert "step_budget 50000 has the least regret, by more than the noise" in str(apart)


def test_the_gap_is_the_regret_over_the_optimal_value():
    """Staying pays 1 for ever and leaving 8 once: at gamma 0.9 the gap of leaving is a fifth."""
    problem = tabq.Simulator(
        0, ["stay", "leave"], lambda _, a, rng: (0, 1 + 7 * (a == "leave"), a == "leave")
    )
    settings = {"gamma": 0.9, "alpha": 0.5, "epsilon": 0, "q_init": [np.array([[0.0, 1]])]}
    comparison = tabq.compare(problem, seeds=2, steps=100, **settings)
    (standing,) = comparison.ranking
    assert [row["gap"] for row in comparison.rows()] == pytest.approx([0.2, 0.2])
    assert standing.curves.regret.mean[-1] == pytest.approx(0.2) and " 20% " in str(comparison)


@pytest.mark.parametrize("apart", [{"gamma": [0.99, 0.5]}, {"step_reward": [-1, -0.01]}])
def test_only_runs_of_one_problem_and_one_gamma_are_ranked_together(apart):
    ((name, values),) = apart.items()
    both = tabq.compare("russell-norvig", steps=[5, 20_000], seeds=5, **apart)
    for value, members in zip(values, (both.ranking[:2], both.ranking[2:]), strict=True):
        alone = tabq.compare("russell-norvig", steps=[5, 20_000], seeds=5, **{name: value})
        assert [str(s.figures) for s in members] == [str(s.figures) for s in alone.ranking]
        assert {standing.group for standing in members} == {f"{name} {value}"}
    assert "least regret" not in str(both) and "ranks first" not in str(both)
    assert "Not ranked" in str(tabq.compare("russell-norvig", steps=5, seeds=2, **apart))


def test_rows_are_reused_after_a_comment_and_never_after_a_change(tmp_path):
    path, out = tmp_path / "bet.py", tmp_path / "runs.csv"
    path.write_text(
        "start, actions, exact = 0, [1, 2], False\n"
        "def step(s, a, rng): return s + 1, a * rng.normal(), s == 9"
    )
    settings = {"seeds": 1, "steps": 50, "workers": 1, "out": out}
    tabq.compare(path, **settings)
    path.write_text("# a comment\n" + path.read_text())
    assert tabq.compare(path, **settings).resumed == 1
    as_released = out.read_text().replace(",behaviour,", ",unread,").replace(",k", ",kk")
    path.write_text(path.read_text().replace("a * rng", "a + rng"))
    with pytest.raises(TabqError, match="has changed"):
        tabq.compare(path, **settings)
    out.write_text(as_released.replace(",kkey", ",key"))
    assert tabq.compare(path, **settings).resumed == 1  # such a file has no record to go by


def test_a_rule_is_known_by_what_it_learns(tmp_path):
    class Tuning:  # Numba cannot read this, so the rule runs in Python
        share = 1.0

    def rule(values):
        return Tuning.share * max(values)

    def mended(values):
        return Tuning.share * max(values, default=0)

    mended.__name__ = "rule"
    settings = {"alpha": 0.5, "epsilon": 0.2}
    # The first is short enough to be rehearsed whole.
    runs = [tabq.train("corridor", algorithm=rule, steps=n, **settings) for n in (500, 17_000)]
    settings |= {"steps": 500, "seeds": 2, "out": tmp_path / "runs.csv"}
    tabq.compare("corridor", algorithm=rule, **settings)
    assert tabq.compare("corridor", algorithm=mended, **settings).resumed == 2
    assert [tabq.train(resume=r, algorithm=mended, steps=5).steps for r in runs] == [505, 17_005]
    Tuning.share = 0.0
    with pytest.raises(TabqError, match="has changed"):
        tabq.compare("corridor", algorithm=mended, **settings)
    for run in runs:
        with pytest.raises(TabqError, match="learns otherwise"):
            tabq.train(resume=run, algorithm=mended, steps=5)


def test_the_same_call_goes_on_from_a_torn_file(tmp_path):
    out = tmp_path / "runs.csv"
    whole = tabq.compare("gridworld", seeds=4, out=out, **SWEEP)
    expected, lines = figures(read(out)), out.read_text().splitlines(keepends=True)
    out.write_text("".join(lines[:7]) + lines[7][:40])
    again = tabq.compare("gridworld", seeds=4, out=out, **SWEEP)
    assert again.resumed == 6 and figures(read(out)) == expected
    assert figures(again.rows()) == figures(whole.rows())
    more = tabq.compare("gridworld", seeds=6, out=out, **SWEEP)
    assert more.resumed == 16 and len(read(out)) == 24
    label, fresh = "q-learning, alpha 0.1", tabq.compare("gridworld", seeds=6, **SWEEP)
    assert more[label].curves.regret.mean == pytest.approx(fresh[label].curves.regret.mean)


@pytest.mark.parametrize("change", [{"steps": 99}, {"seeds": 1}, {"slip": 0.1}, None])
def test_other_results_are_never_overwritten(change, tmp_path):
    out = tmp_path / "runs.csv"
    tabq.compare("gridworld", seeds=2, steps=100, out=out)
    if change is None:
        out.write_text("my,own\n1,2\n")
    before = out.read_bytes()
    with pytest.raises(TabqError, match="already holds other results"):
        tabq.compare("gridworld", **{"seeds": 2, "steps": 100} | (change or {}), out=out)
    assert out.read_bytes() == before


def wait_for_rows(path, count):
    deadline = time.monotonic() + 200
    while not (path.exists() and path.read_text().count("\n") > count):
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_comparison_keeps_its_runs(stop, command, tmp_path):
    arguments = [
        "compare",
        "gridworld",
        "--seeds",
        "60",
        "--steps",
        "2e6",
        "--workers",
        "1",
        "--out",
        "runs.csv",
    ]
    with subprocess.Popen([sys.executable, "-m", "tabq", *arguments], cwd=tmp_path) as process:
        wait_for_rows(tmp_path / "runs.csv", 2)
        process.send_signal(stop)
    kept = read(tmp_path / "runs.csv")[:2]
    assert process.returncode == {signal.SIGINT: 130, signal.SIGKILL: -9}[stop]
    assert "had been done before" in command(*arguments).stdout
    rows = read(tmp_path / "runs.csv")
    assert [int(row["seed"]) for row in rows] == list(range(60)) and all(
        row in rows for row in kept
    )


def test_a_failed_run_does_not_lose_the_others(tmp_path):
    probe_seeds = [tabq.randomness.derived_seed(seed, "probe") for seed in range(5)]

    class Fragile(Walkway):
        def reset(self, *, seed=None, options=None):
            if seed == probe_seeds[1]:
                raise RuntimeError("=out of order")
            if seed == probe_seeds[3]:
                os._exit(1)
            return super().reset(seed=seed)

    comparison = tabq.compare(Fragile(), seeds=5, steps=300, workers=1, out=tmp_path / "runs.csv")
    rows = read(tmp_path / "runs.csv")
    assert [bool(row["error"]) for row in rows] == [False, True, False, True, False]
    assert "seed 1: RuntimeError: =out of order" in str(comparison)
    assert float(rows[4]["value"]) == tabq.train(Walkway(), seed=4, steps=300).grade.value


@pytest.fixture
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_a_cluster_gives_the_local_results_though_a_worker_is_killed(cluster):
    settings = {"seeds": 40, "steps": 5e5, "alpha": [0.1, 0.5]}
    victims = list(cluster.run(os.getpid).values())[:1]

    def kill_one(done, planned, words):
        if victims and 4 <= done < planned:
            os.kill(victims.pop(), signal.SIGKILL)

    remote = tabq.compare(
        "gridworld", scheduler=cluster.scheduler.address, progress=kill_one, **settings
    )
    assert not victims and figures(remote.rows()) == figures(
        tabq.compare("gridworld", **settings).rows()
    )
    assert tabq.compare("gridworld", client=cluster, seeds=2, steps=100).steps == 200
    assert cluster.status == "running"
    game = {"problem": "prisoners-dilemma", "seeds": 3, "steps": 2000}
    remote = tabq.compare(**game, client=cluster)
    assert figures(remote.rows()) == figures(tabq.compare(**game).rows())


def test_an_unreachable_scheduler_is_a_clear_error(tmp_path):
    pytest.importorskip("distributed")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(TabqError, match="Cannot reach a Dask scheduler"):
            tabq.compare("gridworld", scheduler=address, out=tmp_path / "runs.csv")


def test_a_setting_never_shares_a_column_with_a_figure(tmp_path):
    coin = tabq.Simulator(0, [0, 1], lambda state, action, rng: (0, action, True))
    settings = {"exact": True, "seeds": 2, "steps": 50, "workers": 1, "out": tmp_path / "runs.csv"}
    tabq.compare(coin, **settings)
    header = settings["out"].read_text().splitlines()[0].split(",")
    assert len(set(header)) == len(header) and {"exact", "exact_setting"} <= set(header)
    assert tabq.compare(coin, **settings).resumed == 2
