import json
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.results.archive import read_archive, write_archive

TESTS = Path(__file__).parents[1]
MACHINE = TESTS.parent / "examples" / "machine.csv"


def log_of(rows, columns="state action reward next_state done"):
    return pd.DataFrame(rows, columns=columns.split())


def random_log(seed, n_rows=60):
    rng = np.random.default_rng(seed)
    state, action, after = rng.integers(0, [[4], [3], [4]], (3, n_rows))
    state[:4] = range(4)
    return log_of(
        zip(state, action, rng.normal(size=n_rows), after, rng.random(n_rows) < 0.2, strict=True)
    )


def test_without_pessimism_the_table_is_where_replayed_q_learning_settles():
    log, q, updates = random_log(0), defaultdict(dict), Counter()
    rows = list(log.itertuples(index=False))
    for state, action, reward, after, done in rows * 2000:
        target = reward + (0 if done else 0.5 * max(q[after].values(), default=0))
        updates[state, action] += 1
        old = q[state].get(action, 0)
        q[state][action] = old + (target - old) * 3 / (2 + updates[state, action])
    fit = tabq.fit(log, gamma=0.5, pessimism=0)
    assert fit.allowed.sum() == len(updates)
    for state, action in updates:
        assert fit.q[state, action] == pytest.approx(q[state][action], abs=2e-3)
        assert fit.visits[state, action] * 2000 == updates[state, action]


@settings(derandomize=True, max_examples=8, deadline=None)
@given(st.integers(0, 999), st.integers(4, 40), st.sampled_from([0, 1.5]))
def test_row_order_changes_nothing_and_only_tried_actions_are_advised(seed, n_rows, pessimism):
    log = random_log(seed, n_rows).assign(reward=lambda rows: rows.reward - 5)
    shuffled = log.sample(frac=1, random_state=seed)
    fit = tabq.fit(log, pessimism=pessimism, start=0)
    again = tabq.fit([shuffled[:2], shuffled[2:]], pessimism=pessimism, start=0)
    assert (fit.q == again.q).all() and fit.appraisal == again.appraisal
    assert fit.low <= fit.value <= fit.high
    for state in range(4):
        own = log[log.state == state]
        tried = (own.action == fit.act(state)).sum()
        assert fit.advice(state)[2:] == (tried, len(own)) and tried > 0


def test_a_state_that_is_only_arrived_at_ends_the_episode_if_there_is_no_done_column():
    log = log_of([("a", "go", 1, "b"), ("b", "go", 2, "end")] * 5, "s a r sp")
    fit = tabq.fit(log, gamma=1)
    assert fit.value == pytest.approx(3)
    assert "only ever arrived at end the episode: 'end'" in repr(fit)
    with pytest.raises(TabqError, match="never saw an action there"):
        fit.act("end")
    with pytest.raises(TabqError, match="never saw state 'z'"):
        fit.act("z")
    assert fit.advice("z") == ("z", None, 0, 0)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("pessimism", [0, None])
def test_an_unfinished_row_into_the_unknown_is_not_a_free_exit(gamma, pessimism):
    rows = [("a", "wander", 1, "fog", 0), ("a", "pay", 5, "home", 1)] * 10
    fit = tabq.fit(log_of(rows, "s a cost sp done"), gamma=gamma, pessimism=pessimism)
    assert fit.act("a") == "pay"
    assert (fit.summary()["cost"], fit.value) == pytest.approx((5, -5))
    assert "In 10 of the rows" in fit.warnings[0]


@pytest.mark.parametrize("flag", ["terminated", "done"])
def test_a_truncated_row_still_looks_ahead(flag):
    rows = [("a", "stay", 1, "a", flag == "done", True)] * 4
    fit = tabq.fit(log_of(rows, f"s a r sp {flag} truncated"), gamma=0.9)
    assert (fit.q[0, 0], fit.value) == pytest.approx((10, 10))


@pytest.mark.parametrize("lucky", [[9], [10, -8, 10]])
def test_pessimism_passes_over_a_thinly_tried_action(lucky):
    log = log_of([("a", "usual", 1, "end", 1)] * 200 + [("a", "rare", r, "end", 1) for r in lucky])
    assert tabq.fit(log, pessimism=0).act("a") == "rare"
    assert tabq.fit(log).act("a") == "usual"
    assert tabq.fit(log).act("a", mask=[True, False]) == "rare"
    assert tabq.fit(pd.concat([log] * 30)).act("a") == "rare"


def test_a_mask_cannot_bring_out_an_untried_action():
    fit = tabq.fit(log_of([("a", "x", 1, "b", 0), ("b", "y", 1, "b", 1)]))
    with pytest.raises(TabqError, match="tried none"):
        fit.act("a", mask=[False, True])


def test_a_full_log_of_a_certain_world_gives_the_exact_answer(tmp_path):
    tabq.write_log("gridworld", tmp_path / "log.csv", steps=20_000)
    fit = tabq.fit(tmp_path / "log.csv")
    assert fit.value == pytest.approx(0.754950, abs=1e-6) and fit.improves
    assert tabq.grade("gridworld", fit).regret == 0
    random = tabq.evaluate("gridworld", np.full((16, 4), 0.25)).value
    assert fit.behaviour.low < random < fit.behaviour.high


def test_it_does_not_take_luck_for_skill():
    """Every action is a fair coin, so every policy is worth 0.5."""
    rng = np.random.default_rng(0)
    state, action, won = rng.integers(0, [[100], [20], [2]], (3, 10_000))
    log = pd.DataFrame({"s": state, "a": action, "r": won, "sp": "end"})
    fit = tabq.fit(log, pessimism=0)
    assert fit.q.max(axis=1)[:100].mean() > 0.9
    assert fit.value == pytest.approx(0.5, abs=0.05) and fit.low < 0.5 < fit.high < 0.8
    assert not fit.improves and "cannot show an improvement" in repr(fit)


def test_the_interval_covers_the_truth_and_narrows(tmp_path):
    machine, widths, covered = tabq.solve(MACHINE, gamma=0.9, start="good").problem, {}, 0
    for steps in (300, 10_000):
        for seed in range(10):
            tabq.write_log(machine, tmp_path / "log.csv", steps=steps, seed=seed)
            fit = tabq.fit(tmp_path / "log.csv", gamma=0.9)
            covered += fit.low <= tabq.grade(machine, fit, gamma=0.9).value <= fit.high
            widths[steps] = widths.get(steps, 0) + fit.high - fit.low
    assert covered >= 18
    assert widths[10_000] < widths[300] / 4


def test_at_gamma_1_a_log_needs_endings_and_a_losing_loop_is_named():
    loop = [("a", "x", -1, "a", 0)] * 4
    with pytest.raises(TabqError, match="No episode ends"):
        tabq.fit(log_of(loop), gamma=1)
    fit = tabq.fit(log_of([*loop, ("b", "x", 0, "a", 1)]), gamma=1, start="a")
    assert any("loop at a loss for ever" in warning for warning in fit.warnings)
    with pytest.raises(TabqError, match="unbounded"):
        tabq.fit(log_of([("a", "x", 1, "a", 0), ("a", "y", 0, "a", 1)]), gamma=1)


def test_a_saved_fit_is_the_same_fit_and_can_be_drawn(tmp_path):
    log = log_of([(1, "007", "=go", 2, 1, "b", 1)] * 3, "x y action cost next_x next_y done")
    fit = tabq.fit(log, out=[tmp_path / "fit.npz", tmp_path / "q.csv"], plot=tmp_path / "fit.svg")
    loaded = tabq.load(tmp_path / "fit.npz")
    assert loaded.summary() == fit.summary() and repr(loaded) == repr(fit)
    assert loaded.act((1, "007")) == "=go"
    assert (tmp_path / "q.csv").read_text().splitlines()[1] == "\"(1, '007')\",'=go,-2.0,1,3"
    assert "Rows behind" in (tmp_path / "fit.svg").read_text()
    assert "held-out" in loaded._repr_html_()
    archive = read_archive(tmp_path / "fit.npz")
    archive.arrays["policy"] += 1
    write_archive(tmp_path / "fit.npz", archive)
    with pytest.raises(TabqError, match="damaged"):
        tabq.load(tmp_path / "fit.npz")


def test_a_fit_saved_in_format_1_opens_whole():
    fit = tabq.load(TESTS / "fixtures" / "fit-v1.npz")
    assert (fit.states, fit.actions) == (["a", "b", "end"], ["go", "wait"])
    assert fit.q.tolist() == [[-2, -4], [-2, -np.inf], [-np.inf, -np.inf]]
    assert (fit.policy.tolist(), fit.visits.tolist()) == ([0, 0, -1], [[8, 8], [8, 0], [0, 0]])
    assert fit.settings == {"gamma": 0.5, "pessimism": 0, "seed": 0}
    assert (fit.value, fit.low, fit.high) == pytest.approx((-2, -8 / 3, -2))
    assert fit.behaviour.value == pytest.approx(-10 / 3)
    assert (fit.summary()["cost"], fit.summary()["episodes"]) == (2, 8)
    assert "Policy cost" in repr(fit) and "'end'" in repr(fit)


def test_the_command_line_writes_a_log_and_fits_several_files(tmp_path, command):
    assert "Wrote 500 steps" in command("log", MACHINE, "--steps", "5e2", "--out", "a.csv").stdout
    tabq.write_log(MACHINE, tmp_path / "b.csv", steps=500, seed=1)
    summary = json.loads(command("fit", "a.csv", "b.csv", "--ask", "new", "--json").stdout)
    assert (summary["steps"], summary["exact"], summary["regret"]) == (1000, False, None)
    assert summary["low"] < summary["value"] == -summary["cost"] < summary["high"]
    assert summary["advice"] == [{"state": "new", "action": None, "rows": 0, "state_rows": 0}]
    assert "own input" in command("fit", "a.csv", "--out", "a.csv", status=2).stderr


def test_a_log_of_many_well_mixed_states_agrees_with_plain_iteration():
    rng, n = np.random.default_rng(0), 1200
    (state, after), action = rng.integers(0, n, (2, 30_000)), rng.integers(0, 2, 30_000)
    reward, pair = rng.random(30_000), 2 * state + action
    log = pd.DataFrame({"s": state, "a": action, "r": reward, "sp": after, "done": 0})
    fit = tabq.fit(log, gamma=0.8, pessimism=0, start=0)
    best, usual = np.zeros((2, n))
    for _ in range(100):
        q = (np.bincount(pair, reward + 0.8 * best[after]) / np.bincount(pair)).reshape(n, 2)
        best = q.max(axis=1)
        usual = np.bincount(state, reward + 0.8 * usual[after]) / np.bincount(state)
    assert fit.q == pytest.approx(q) and fit.behaviour.value == pytest.approx(usual[0])
