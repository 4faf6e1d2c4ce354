"""Users' own rules, explorers and step sizes. Each new one compiles, so they are shared here."""

import os
import subprocess
import sys
import types

import numpy as np
import pytest
from small_problems import END, mdp_of

import tabq
from tabq import TabqError

LAKE = {"slip": 0.3, "alpha": "linear:100", "epsilon": 0.2, "q_init": 0}
CAUTION = 0.0


def cautious(values):
    values.sort()  # in place, which must not reach the table
    return (1 - CAUTION) * values[-1] + CAUTION * lowest(values)


def lowest(values):
    return np.exp(np.log(values + 100)).min() - 100  # it allocates


class Maxmin(tabq.Rule):
    tables = 2

    def start(self, q):
        self.estimates = np.stack([q] * self.tables)
        self.updates = np.zeros(self.estimates.shape, int)

    def learn(self, learner, step):
        which = learner.random_below(self.tables) if self.tables > 1 else 0
        self.updates[which, step.state, step.action] += 1
        next_value = 0.0 if step.terminated else learner.best_value(step.next_state)
        update = learner.update_table(self.estimates[which], self.updates[which], step, next_value)
        learner.q[step.state, step.action] = self.score(step)
        return update

    def score(self, step):  # UCB has a method of this name too
        return self.estimates[:, step.state, step.action].min()


class InTurn(tabq.Explorer):
    skip = 0

    def choose(self, learner, state):
        return learner.state_visits[state] % 4 + self.skip


def in_python(values):
    return {"best": max(values.tolist()), "note": None}["best"]


def table(steps=3000, **settings):
    return tabq.train("gridworld", steps=steps, **LAKE | settings).q


def test_a_function_gives_q_learnings_table_and_an_edit_takes_effect(monkeypatch):
    run = tabq.train("gridworld", steps=3000, algorithm=cautious, **LAKE)
    assert np.array_equal(run.q, table()) and "cautious on" in str(run)
    assert not run.training.why_slow
    monkeypatch.setattr(sys.modules[__name__], "CAUTION", 0.5)
    assert not np.array_equal(table(algorithm=cautious), run.q)
    agent = tabq.Agent(2, 3, allowed=[[1, 1, 1], [1, 0, 1]], algorithm=cautious, gamma=0.5)
    agent.q[1] = [8, -50, 4]
    assert agent.update(0, 0, 1, 1, False).target == pytest.approx(1 + 6 / 2)
    assert agent.q[1].tolist() == [8, -50, 4]


def test_an_edit_in_a_module_of_a_package_takes_effect():
    package = types.ModuleType("package")
    package.params = types.ModuleType("package.params")

    def worth(values):
        return values.max() + package.params.EXTRA

    for extra in (1.0, 2.0):
        package.params.EXTRA = extra
        agent = tabq.Agent(2, 1, algorithm=worth, gamma=0.5)
        assert agent.update(0, 0, 0, 1, False).target == extra / 2


def test_what_numba_cannot_compile_runs_in_python_to_the_same_table():
    run = tabq.train("gridworld", steps=3000, algorithm=in_python, **LAKE)
    assert np.array_equal(run.q, table()) and "runs in Python" in run.notes[-1]
    experiment = tabq.Experiment("gridworld", algorithm=in_python, **LAKE)
    experiment.run(steps=2999)
    experiment.step()
    assert np.array_equal(experiment.q, run.q)
    with pytest.raises(TabqError, match="not a finite number"):
        table(algorithm=lambda values: {"": np.nan, 1: None}[""])


def test_a_class_has_memory_and_settings_that_sweep():
    assert np.array_equal(table(algorithm=Maxmin, tables=1), table())
    assert np.array_equal(table(algorithm=Maxmin(tables=3)), table(algorithm=Maxmin, tables="3"))
    rules = ["q-learning", Maxmin]
    swept = tabq.compare("gridworld", algorithm=rules, tables=[1, 3], seeds=2, steps=300, **LAKE)
    labels = {standing.label for standing in swept.ranking}
    assert labels == {"q-learning", "Maxmin, tables 1", "Maxmin, tables 3"}
    assert swept["Maxmin, tables 1"].learning_return == swept["q-learning"].learning_return
    with pytest.raises(TabqError, match="Did you mean tables"):
        table(algorithm=Maxmin, table=3)


def test_a_run_opens_without_its_rule_and_resumes_with_it(tmp_path):
    run = tabq.train("gridworld", steps=1000, algorithm=Maxmin, tables=3, **LAKE)
    run.save(tmp_path / "first.npz")
    tabq.load(tmp_path / "first.npz").save(path := tmp_path / "second.npz")
    assert tabq.load(path).summary() == run.summary() and str(tabq.load(path)) == str(run)
    whole = table(algorithm=Maxmin, tables=3)
    assert np.array_equal(tabq.train(resume=path, algorithm=Maxmin, steps=2000).q, whole)
    assert np.array_equal(tabq.train(resume=run, steps=2000).q, whole)
    with pytest.raises(TabqError, match="pass that again as algorithm="):
        tabq.train(resume=path, steps=10)
    with pytest.raises(TabqError, match="was Maxmin, not cautious"):
        tabq.train(resume=path, algorithm=cautious, steps=10)


def test_an_explorer_a_step_size_and_a_starting_table():
    bandit = mdp_of([(0, action, END, 1, 4) for action in range(4)])
    start = np.zeros(bandit.allowed.shape)
    start[0] = [0, 4, 8, 12]
    settings = {"exploration": InTurn, "alpha": lambda n: 1 / (n + 2), "q_init": start}
    run = tabq.train(bandit, steps=12, **settings)
    assert run.q[0] == pytest.approx([3, 4, 5, 6])  # the mean of the start and three rewards
    with pytest.raises(TabqError, match="does not allow"):
        tabq.train(bandit, steps=12, skip=1, **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": lambda n: 1 / n}, "starts at 0"),
        ({"q_init": np.zeros((3, 3))}, r"shape \(16, 4\)"),
        ({"q_init": np.full((16, 4), np.nan)}, r"q_init\[0, 0\] is nan"),
        ({"algorithm": dict}, "subclass of tabq.Rule"),
    ],
)
def test_bad_own_values_are_named(settings, message):
    with pytest.raises(TabqError, match=message):
        table(**settings)


def test_a_compiled_rule_that_fails_leaves_its_steps_counted():
    def fails_late(values):
        return np.nan if values.max() > 0.5 else values.max()

    with pytest.raises(TabqError, match="not a finite number") as raised:
        tabq.train("gridworld", steps=10**5, algorithm=fails_late, alpha=0.1, q_init=0)
    run = raised.value.run
    assert not run.training.why_slow and run.steps == run.visits.sum() - 1 > 0


def test_everything_runs_with_the_compiler_off():
    code = f"import tabq; print(tabq.train('gridworld', steps=500, **{LAKE}).q.sum())"
    command, variables = [sys.executable, "-W", "error::RuntimeWarning", "-c", code], os.environ
    printed = subprocess.check_output(command, env=variables | {"NUMBA_DISABLE_JIT": "1"})
    assert float(printed) == table(500).sum()
