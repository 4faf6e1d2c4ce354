"""Each update is written out as a student would write it, apart from the checker's formulas."""

import random
import textwrap
from functools import partial

import numpy as np
import pytest

import tabq

HEAD = "def update(Q, s, a, r, s2, done, alpha, gamma):\n"
FUTURE = "    future = 0 if done else Q[s2].max()\n"
STEP = "    Q[s, a] += alpha * (r + gamma * future - Q[s, a])\n"


def defined(code, name="update"):
    names = {"np": np, "random": random, "__name__": "handed_in"}
    exec(textwrap.dedent(code), names)
    return names[name]


@pytest.mark.parametrize(
    ("line", "mistakes"),
    [
        ("Q[s, a] += alpha * (r + gamma * future - Q[s, a])", ""),
        ("Q[s, a] = (1 - alpha) * Q[s, a] + alpha * (r + gamma * future)", ""),
        ("Q[s, a] -= alpha * (Q[s, a] - r - gamma * future)", ""),
        ("return Q[s, a] + alpha * (r + gamma * future - Q[s, a])", ""),
        ("Q = Q.copy(); Q[s, a] += alpha * (r + gamma * future - Q[s, a]); return Q, 0.5", ""),
        ("td = r + gamma * future - Q[s, a]; Q[s, a] += alpha * td; return td", ""),
        ("Q[s, a] += alpha * (r + future - Q[s, a])", "missing-gamma"),
        ("Q[s, a] += alpha * (gamma * (r + future) - Q[s, a])", "misplaced-gamma"),
        ("Q[s, a] += alpha * (r + gamma * (future - Q[s, a]))", "misplaced-gamma"),
        ("Q[s, a] += alpha * (gamma * r + future - Q[s, a])", "misplaced-gamma"),
        ("Q[s, a] += alpha * (r + gamma * future)", "missing-minus-q"),
        ("Q[s, a] += alpha * (r + gamma * future + Q[s, a])", "wrong-sign"),
        ("Q[s, a] += alpha * (r - gamma * future - Q[s, a])", "wrong-sign"),
        ("Q[s, a] -= alpha * (r + gamma * future - Q[s, a])", "wrong-sign"),
        ("Q[s, a] = r + gamma * future", "missing-alpha"),
        ("Q[s, a] += alpha * r + gamma * future - Q[s, a]", "misplaced-alpha"),
        ("Q[s, a] = alpha * (r + gamma * future - Q[s, a])", "overwrites-q"),
        ("Q[s, a] += gamma * (r + alpha * future - Q[s, a])", "swapped-alpha-gamma"),
        ("Q[s2, a] += alpha * (r + gamma * future - Q[s2, a])", "wrong-cell"),
        ("Q[s2, a] = Q[s, a] + alpha * (r + gamma * future - Q[s, a])", "wrong-cell"),
        ("Q[s] += alpha * (r + gamma * future - Q[s, a])", "wrong-cell"),
        ("Q[a, s] += alpha * (r + gamma * future - Q[a, s])", "wrong-cell"),
        ("Q[s, a] = int(Q[s, a] + alpha * (r + gamma * future - Q[s, a]))", "integer-table"),
        ("Q[s, a] += alpha * (r + 0.9 * future - Q[s, a])", "ignored-setting"),
        ("Q[s, a] += alpha * r + gamma * (future - Q[s, a])", "misplaced-alpha misplaced-gamma"),
        ("Q[s, a] += alpha * (r + future)", "missing-gamma missing-minus-q"),
        ("Q[s, a] + alpha * (r + gamma * future - Q[s, a])", "no-change"),
        ("Q[s, a] += alpha * (r**3 + gamma * future - Q[s, a])", "unknown"),
        ("Q[s, a] += alpha * (rewrd + gamma * future - Q[s, a])", "crashes"),
    ],
)
def test_the_step(line, mistakes):
    check = tabq.check(defined(f"{HEAD}{FUTURE}    {line}"))
    assert (check.mistakes, check.passed) == (mistakes.split(), not mistakes)


@pytest.mark.parametrize(
    ("future", "mistakes"),
    [
        ("(1 - done) * max(Q[s2])", ""),
        ("0 if done else Q[s2, Q[s2].argmax()]", ""),
        ("Q[s2].max()", "bootstraps-past-end"),
        ("done * Q[s2].max()", "inverted-end"),
        ("0 if done else Q[s2].argmax()", "argmax-for-max"),
        ("0 if done else Q[s].max()", "this-state-for-next"),
        ("0 if done else max(0, *Q[s2])", "max-from-zero"),
        ("0 if done else Q[s2, a]", "wrong-max"),
        ("Q[s].argmax()", "argmax-for-max this-state-for-next bootstraps-past-end"),
    ],
)
def test_the_future(future, mistakes):
    check = tabq.check(defined(f"{HEAD}    future = {future}\n{STEP}"))
    assert check.mistakes == mistakes.split()


@pytest.mark.parametrize(
    ("flags", "end", "mistakes"),
    [
        ("terminated, truncated", "terminated", []),
        ("done, truncated", "done and not truncated", []),
        ("terminated, truncated", "terminated or truncated", ["time-limit-as-end"]),
        ("terminated, truncated", "truncated", ["bootstraps-past-end", "time-limit-as-end"]),
        ("terminated, truncated", "False", ["bootstraps-past-end"]),
    ],
)
def test_time_limits(flags, end, mistakes):
    code = HEAD.replace("done", flags) + FUTURE.replace("done", end) + STEP
    assert tabq.check(defined(code)).mistakes == mistakes


@pytest.mark.parametrize(
    ("future", "algorithm", "mistakes"),
    [
        ("Q[s2, a2]", "sarsa", []),
        ("Q[s2, a2]", "q-learning", ["sarsa-for-q-learning"]),
        ("Q[s2].max()", "sarsa", ["q-learning-for-sarsa"]),
        ("eps * Q[s2].mean() + (1 - eps) * Q[s2].max()", "expected-sarsa", []),
        ("Q[s2].max()", "expected-sarsa", ["wrong-algorithm"]),
    ],
)
def test_algorithms(future, algorithm, mistakes):
    code = HEAD.replace("s2", "s2, a2, eps") + FUTURE.replace("Q[s2].max()", future) + STEP
    assert tabq.check(defined(code), algorithm=algorithm).mistakes == mistakes


@pytest.mark.parametrize(("row", "verdict"), [("s2", "right"), ("s", "could not be checked")])
def test_sarsa_must_draw_its_next_action_from_the_next_state(row, verdict):
    code = HEAD.replace("s2", "s2, eps")
    code += f"    a2 = random.randrange(4) if random.random() < eps else Q[{row}].argmax()\n"
    code += FUTURE.replace("Q[s2].max()", "Q[s2, a2]") + STEP
    assert tabq.check(defined(code), algorithm="sarsa").verdict == verdict


def test_the_example_is_what_the_function_does():
    check = tabq.check(defined(HEAD + FUTURE + STEP.replace("gamma * ", "")))
    (finding,) = check.findings
    cell, sum_, answer = finding.expected.split(" = ")
    sum_ = sum_.replace("×", "*").replace("−", "-")
    assert eval(sum_) == pytest.approx(float(answer))
    assert finding.got == f"{cell} = {eval(sum_.replace('0.8 * ', '')):g}"
    assert all(part in str(check) for part in ("missing-gamma", answer, "as an array"))
    assert "missing-gamma" in check._repr_html_()


def test_the_students_work_is_left_as_it_was():
    agent = defined(
        """
        log = []
        class Agent:
            gamma = 0.99
            def __init__(self):
                self.Q, self.lr, self.steps = np.ones((9, 3)), 0.1, 0
            def learn(self, s, a, r, s2):
                log.append(random.random())
                self.steps += 1
                self.Q[s, a] += self.lr * (r + self.gamma * self.Q[s2].max() - self.Q[s, a])
        agent = Agent()
        """,
        "agent",
    )
    table, drawn = agent.Q, random.getstate()
    assert tabq.check(agent.learn).passed
    assert agent.Q is table and (table == 1).all() and random.getstate() == drawn
    assert (agent.lr, agent.gamma, agent.steps) == (0.1, 0.99, 0)
    assert "gamma" not in vars(agent) and agent.learn.__globals__["log"] == []


def test_a_table_that_is_passed_in_can_be_shown():
    update = defined(HEAD + FUTURE + STEP)
    assert tabq.check(update, q=np.full((5, 2), 0)).mistakes == ["integer-table"]
    assert tabq.check(update, q=np.full((5, 2), 0.0)).passed


@pytest.mark.parametrize(
    ("given", "words"), [(3, "takes a function"), (max, "not written in Python"), ([], "Give")]
)
def test_what_cannot_be_checked_is_refused(given, words):
    with pytest.raises(tabq.TabqError, match=words):
        tabq.check(given)


@pytest.mark.parametrize(
    ("step", "passes"),
    [
        ("alpha * (r + gamma * future - Q[s, a])", True),
        ("alpha / (1 + steps) * (r + gamma * future - Q[s, a])", True),
        ("alpha * (r + alpha * future - Q[s, a])", False),
        ("alpha * gamma * (r + gamma * future - Q[s, a])", False),
        ("gamma * (r + alpha * future - Q[s, a])", False),
    ],
)
def test_measuring_a_global_excuses_no_mistake(step, passes):
    head = "alpha, gamma, steps = 0.1, 0.9, 3\n" + HEAD.replace(", alpha, gamma", "")
    assert tabq.check(defined(f"{head}{FUTURE}    Q[s, a] += {step}")).passed == passes


def test_a_partial_keeps_its_own_table():
    table = np.zeros((3, 2))
    assert tabq.check(partial(defined(HEAD + FUTURE + STEP), table, alpha=1)).passed
    assert not table.any()


def test_the_checks_own_failure_to_call_is_no_mistake():
    code = HEAD + "    future = max(Q[s2, move] for move in s2.moves())\n" + STEP
    check = tabq.check(defined(code))
    assert (check.verdict, check.passed, check.mistakes) == ("could not be checked", False, [])
    assert "AttributeError" in check.error and str(check).count("Could not be checked") == 1


def test_parameters_may_be_positional_only():
    code = HEAD.replace("done,", "done, /,") + FUTURE + STEP
    assert tabq.check(defined(code)).passed
    assert tabq.check(defined(code.replace("gamma * ", ""))).mistakes == ["missing-gamma"]


@pytest.mark.parametrize(("best", "mistakes"), [("max", []), ("argmax", ["argmax-for-max"])])
@pytest.mark.parametrize(
    ("parameters", "cell", "row"),
    [
        ("row, col, a, r, next_row, next_col", "Q[row, col, a]", "Q[next_row, next_col]"),
        ("s, a, r, s2, n_actions", "Q[s * n_actions + a]", "Q[s2 * n_actions :][:n_actions]"),
        ("s, a, r, s2", "Q[a, s]", "Q[:, s2]"),
        ("s, a, r, s2", "Q[s[0] * 9 + s[1], a]", "Q[s2[0] * 9 + s2[1]]"),
        ("s, a, r, s2", "Q[states.index(s), a]", "Q[states.index(s2)]"),
        ("s, a, r, s2", "Q[s.lower(), a]", "[Q[s2.lower(), b] for b in range(4)]"),
        ("a, r, s", "Q[last_state, a]", "Q[s]"),
    ],
)
def test_other_ways_to_find_a_cell(parameters, cell, row, best, mistakes):
    code = f"states, last_state = list('abcdefg'), None\ndef update(Q, {parameters}, lr, gamma):\n"
    code += f"    {cell} += lr * (r + gamma * np.{best}({row}) - {cell})"
    check = tabq.check(defined(code))
    assert (check.mistakes, check.passed) == (mistakes, not mistakes)


def test_a_method_may_be_taken_from_its_class():
    code = """
        class Agent:
            def __init__(self, n_states, n_actions):
                self.Q, self.lr, self.gamma = np.zeros((n_states, n_actions)), 0.1, 0.9
            def update(self, s, a, r, s2):
                self.Q[s, a] += self.lr * (r + self.gamma * self.Q[s2].max() - self.Q[s, a])
        """
    assert tabq.check(defined(code, "Agent").update).passed
    wrong = defined(code.replace("self.gamma * ", ""), "Agent")
    assert tabq.check(wrong.update).mistakes == ["missing-gamma"]


def test_a_state_that_is_kept_may_be_the_newer_one():
    code = "state = 0\ndef update(Q, s, a, r, lr, gamma):\n"
    code += "    Q[s, a] += lr * (r + gamma * Q[state].max() - Q[s, a])"
    assert tabq.check(defined(code)).mistakes == []


def test_x_and_y_are_no_place_beside_a_state():
    code = "def update(Q, s, a, r, s2, x, y): Q[s, a] += x * (r + y * Q[s2].max() - Q[s, a])"
    assert tabq.check(defined(code)).passed


def test_a_grid_may_be_kept_either_way_round_but_not_both():
    code = "def update(Q, x, y, a, r, nx, ny, lr, gamma):\n"
    code += "    Q[y, x, a] += lr * (r + gamma * Q[ny, nx].max() - Q[y, x, a])"
    assert tabq.check(defined(code)).passed
    assert tabq.check(defined(code.replace("Q[ny, nx]", "Q[nx, ny]"))).verdict == "wrong"
