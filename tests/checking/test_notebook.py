"""The exercises of the student's notebook, done as a student would do them."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import tabq

NOTEBOOK = Path(__file__).parents[2] / "examples" / "first_q_learning.ipynb"
CELLS = {
    cell["id"]: "".join(cell["source"])
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    if cell["cell_type"] == "code"
}
START, ERRORS, UPDATE, CHOOSE, LEARN = (CELLS[f"cell-{at}"] for at in (1, 9, 13, 15, 17))
STORE = "q[state, action] += alpha * (target - q[state, action])"


def run(*cells, **names):
    for cell in cells:
        exec(cell, names)
    return names


@pytest.mark.parametrize(
    "line",
    [
        STORE,
        "return q[state, action] + alpha * (target - q[state, action])",
        f"q = q.copy(); {STORE}; return q",
        "error = target - q[state, action]; q[state, action] += alpha * error; return error",
    ],
)
def test_every_update_that_passes_learns(line):
    names = run(START, UPDATE.replace(STORE, line), CHOOSE, LEARN)
    assert tabq.check(names["update"]).passed
    assert names["graded"].regret < 1e-9 and names["q"][14, 3] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("q[next_state].max()", "q[next_state].argmax()", "argmax-for-max"),
        ("gamma * future", "future", "missing-gamma"),
        ("q[state, action] +=", "Q[state, action] +=", "crashes"),
        ("alpha * (", "lr * (", "crashes"),
    ],
)
def test_an_update_that_is_broken_is_wrong(old, new, mistake):
    check = tabq.check(run(START, UPDATE.replace(old, new))["update"])
    assert (check.verdict, check.mistakes) == ("wrong", [mistake])


def test_the_slippery_floor_is_graded_as_slippery():
    names = run(START, UPDATE, CHOOSE, LEARN, CELLS["cell-slippery"])
    world, policy = names["slippery"], names["slippery_q"].argmax(axis=1)
    values = np.zeros(16)
    for _ in range(300):
        for state in range(15):
            outcomes = world.outcomes(state, policy[state])
            values[state] = sum(
                p * (r + 0.9 * values[to] * (not end)) for p, to, r, end in outcomes
            )
    assert len(world.outcomes(5, 3)) > 1
    assert names["slipped"].value == pytest.approx(values[0])
    assert names["slipped"].regret > 0.01  # so alpha=1 does not work there


def test_more_exploring_brings_the_table_closer():
    names = run(START, UPDATE, CHOOSE, LEARN)
    learn = partial(names["learn"], names["world"].to_env(), 500, 0.1)
    timid, bold = (np.abs(learn(epsilon) - names["best"].q)[:15].max() for epsilon in (0.1, 1))
    assert bold < timid / 5


@pytest.mark.parametrize(("world", "shape"), [("gridworld", (4, 4)), ("cliff", (4, 12))])
def test_the_errors_are_those_of_the_world_on_show(world, shape):
    with tabq.lab(world, gamma=0.5, port=0, browser=False, block=False) as lab:
        setup, last = ERRORS.rsplit("\n", 1)
        shown = eval(last, run(START, setup, lab=lab))
    assert shown.shape == shape  # and a table of zeros is wrong by the whole of each value
    assert shown[0, 0] == np.abs(tabq.solve(world, gamma=0.5).q[0]).max().round(2)
