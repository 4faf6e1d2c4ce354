"""Logs kept as lists."""

from collections import deque, namedtuple

import numpy as np
import pytest

import tabq
from tabq import TabqError
from tabq.problems.logs.reading import read_log

EPISODE = [(0, 1, 0, 1, False), (1, 1, 1, 2, True)]
NAMES = ("state", "action", "reward", "next_state", "done")
Transition = namedtuple("Transition", "state action next_state reward done")
FORMS = {
    "tuples": lambda step: step,
    "lists": list,
    "no flag": lambda step: step[:4],
    "two flags": lambda step: (*step, False),
    "dicts": lambda step: dict(zip(NAMES, step, strict=True)),
    "named tuples": lambda step: Transition(**dict(zip(NAMES, step, strict=True))),
}


def steps_of(log):
    columns = (log.state, log.action, log.reward, log.next_state, log.terminated)
    return [
        (log.states[s], log.actions[a], r, log.states[after], ended)
        for s, a, r, after, ended in zip(*columns, strict=True)
    ]


@pytest.mark.parametrize("form", FORMS)
def test_a_list_of_steps_or_of_episodes_reads_back(form):
    episode = [*map(FORMS[form], EPISODE)]
    for given in (
        episode * 3,
        deque(episode * 3),
        [episode] * 3,
        [[], episode, tuple(episode), episode],
    ):
        log = read_log([given])
        assert steps_of(log) == EPISODE * 3 and log.start.chances.tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    "seen", [lambda s: (s, 5), lambda s: np.array([s, 5]), lambda s: {"x": s, "y": 5}]
)
def test_a_state_may_have_parts(seen):
    log = read_log([[(seen(s), a, r, seen(after), done) for s, a, r, after, done in EPISODE]])
    assert steps_of(log) == [((0, 5), 1, 0, (1, 5), False), ((1, 5), 1, 1, (2, 5), True)]


def test_episodes_with_no_next_state_are_histories():
    log = read_log([[[("a", "go", 1), ("b", "go", 2)]] * 2])
    assert steps_of(log) == [("a", "go", 1, "b", False)] * 2


def test_steps_in_another_order_are_a_question():
    swapped = [(s, a, after, r, done) for s, a, r, after, done in EPISODE * 9]
    sarsa = [(n % 3, n % 2, 0.5, (n + 1) % 3, (n + 1) % 2) for n in range(20)]
    for steps in (swapped, sarsa):
        with pytest.raises(TabqError, match="position of each part"):
            read_log([steps])
    columns = "state=1,action=2,next_state=3,reward=4,done=5"
    assert steps_of(read_log([swapped], columns)) == EPISODE * 9
    with pytest.raises(TabqError, match="step 3 is not like the first"):
        read_log([[*EPISODE, (0, 1, 0)]])


@pytest.mark.parametrize("bins", [None, {"obs[heat]": [0.7]}])
def test_a_fit_takes_a_list_of_steps_and_acts_on_a_raw_observation(tmp_path, bins):
    def seen(stock):
        return {"stock": np.array([stock, 5]), "heat": np.float32(0.7)}

    steps = [(seen(s), a, float(a == s), seen(2), True) for s in (0, 1) for a in (0, 1)]
    tabq.fit(steps * 5, bins=bins, out=tmp_path / "fit.npz")
    fit = tabq.load(tmp_path / "fit.npz")
    for stock in (0, 1):
        forms = (seen(stock), dict(reversed(seen(stock).items())), (stock, 5, 0.7))
        assert {fit.act(form) for form in (*forms, np.float32([stock, 5, 0.7]))} == {stock}
