import random

import numpy as np
import pytest

import tabq

RANDOM, BEST = "random.randrange(len(row))", "random.choice(np.flatnonzero(row == row.max()))"


@pytest.mark.parametrize(
    ("explores", "other", "greedy", "mistakes"),
    [
        ("random.random() < epsilon", RANDOM, BEST, ""),
        ("random.random() > 1 - epsilon", RANDOM, "np.argmax(row + np.random.rand(4) / 1e9)", ""),
        ("random.random() < epsilon", RANDOM, "row.argmax()", "ties-to-first"),
        ("random.random() > epsilon", RANDOM, BEST, "inverted-epsilon"),
        ("random.random() > epsilon", RANDOM, "row.argmax()", "inverted-epsilon"),
        ("random.random() < epsilon or not row.any()", RANDOM, "row.argmax()", "ties-to-first"),
        ("np.random.randn() < epsilon", RANDOM, BEST, "wrong-epsilon"),
        ("random.random() < epsilon**2", RANDOM, BEST, "wrong-epsilon"),
        ("False", RANDOM, BEST, "never-explores"),
        ("True", RANDOM, BEST, "always-explores"),
        ("random.random() < epsilon", "random.randint(0, len(row))", BEST, "uneven-exploration"),
        (
            "random.random() < epsilon",
            "np.random.randint(len(row) - 1)",
            BEST,
            "uneven-exploration",
        ),
        (
            "random.random() < epsilon",
            "list(row).index(random.choice(row))",
            "row.argmax()",
            "uneven-exploration",
        ),
        ("random.random() < epsilon", RANDOM, "row.max()", "max-for-argmax"),
        ("random.random() < epsilon", RANDOM, "row.argmin()", "min-for-max"),
    ],
)
def test_choices(explores, other, greedy, mistakes):
    names = {"np": np, "random": random}
    exec(
        f"def choose(Q, state, epsilon):\n row = Q[state]\n"
        f" return {other} if {explores} else {greedy}",
        names,
    )
    assert tabq.check(names["choose"], strict=True).mistakes == mistakes.split()


@pytest.mark.parametrize(
    ("name", "other"),
    [
        ("action_space", "action_space.sample()"),
        ("action_space", "random.choice(action_space)"),
        ("actions", "random.randrange(actions)"),
        ("n", "random.randrange(n)"),
        ("A", "random.choice(A)"),
        ("rng", "rng.randrange(len(row))"),
        ("rng", "rng.integers(len(row))"),
    ],
)
def test_ways_to_say_what_the_actions_are(name, other):
    names = {"np": np, "random": random}
    exec(f"pick = lambda row, e, {name}: {other} if random.random() < e else {BEST}", names)
    assert tabq.check(names["pick"]).passed


def test_style_is_advice_unless_strict():
    def choose(Q, state, epsilon):
        return random.randrange(4) if random.random() < epsilon else Q[state].argmax()

    check = tabq.check(choose)
    assert (check.verdict, check.mistakes) == ("right", []) and "ties-to-first" in str(check)
    assert tabq.check(choose, strict=True).verdict == "wrong"


def test_a_result_that_is_no_action_may_hold_one():
    def choose(Q, state, epsilon):
        return random.randrange(4) if random.random() < epsilon else Q[state].argmax(), epsilon

    assert tabq.check(choose).verdict == "could not be checked"


def test_a_mistake_is_reported_once():
    def choose(Q, state, epsilon):
        half = len(Q[state]) // 2
        return random.randrange(half) if random.random() < epsilon else Q[state].argmax()

    assert [finding.name for finding in tabq.check(choose).findings] == ["uneven-exploration"]


def test_a_chance_for_each_action():
    def policy(Q, state, epsilon):
        best = Q[state] == Q[state].max()
        return epsilon / len(best) + (1 - epsilon) * best / best.sum()

    assert tabq.check(policy, strict=True).passed
