import runpy
from pathlib import Path

import numpy as np
import pytest

import tabq
from tabq import MDP, TabqError

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_blackjack_has_its_known_optimum():
    best = tabq.solve(runpy.run_path(EXAMPLES / "blackjack.py")["blackjack"]())
    assert best.value == pytest.approx(-0.046556, abs=1e-6)
    assert [best.act((16, 10, False)), best.act((13, 2, False))] == ["hit", "stick"]


def test_inventory_agrees_with_value_iteration_on_its_own_functions():
    shop = runpy.run_path(EXAMPLES / "inventory.py")
    values = np.zeros(11)
    for _ in range(400):
        values = [
            max(
                sum(p * (r + 0.95 * values[left]) for p, left, r in shop["week"](stock, order))
                for order in shop["orders"](stock)
            )
            for stock in range(11)
        ]
    best = tabq.solve(shop["inventory"]())
    assert best.values == pytest.approx([values[stock] for stock in best.states], abs=1e-5)


def test_any_hashable_is_a_state_and_no_actions_ends_the_episode(tmp_path):
    towns = frozenset("ab")
    tour = MDP.from_function(
        towns, set, lambda left, town: [(1, left - {town}, len(left) * ord(town))], costs=True
    )
    best = tabq.solve(tour, gamma=1, out=tmp_path / "tour.npz")
    assert (best.act(towns), best.value) == ("a", -(2 * 97 + 98))
    assert tabq.load(tmp_path / "tour.npz").act(str(frozenset("b"))) == "b"


def test_nothing_is_asked_about_what_cannot_happen():
    table = {0: [(0.333, 0, 3), (0.333, 0, 3), (0.333, "end", 3, True), (0, "never", 0)]}
    mdp = MDP.from_function({0: 1}, ["go"], lambda state, _: table[state])
    assert mdp.states == [0, "end"]
    assert tabq.solve(mdp, gamma=1).value == pytest.approx(9)


@pytest.mark.parametrize(
    ("start", "actions", "outcomes", "message"),
    [
        (0, ["up"], lambda s, a: [(1, s + 1, 0)], "More than 50 states.*max_states"),
        (0, ["up"], lambda s, a: [(0.9, 0, 1)], "state 0, action 'up'.*add up to 0.9"),
        (0, ["up"], lambda s, a: [(-1, 0, 1), (2, 0, 1)], "-1 is not a probability"),
        (0, ["up"], lambda s, a: [(1, [0], 1)], "hashable state"),
        (0, ["up"], lambda s, a: (1, 0, 1), "an outcome is"),
        (0, ["up"], lambda s, a: [(1, 0, float("nan"))], "reward nan"),
        (0, ["up"], lambda s, a: [], "no possible outcome"),
        (0, ["up"], lambda s, a: None, r"outcomes\(0, 'up'\) must give a list"),
        (0, lambda s: None, None, r"actions\(0\) must give a list"),
        (0, [], None, "has no actions"),
        ([0], ["up"], None, "start must be hashable"),
    ],
)
def test_a_faulty_function_gets_a_clear_error(start, actions, outcomes, message):
    with pytest.raises(TabqError, match=message):
        MDP.from_function(start, actions, outcomes, max_states=50)


def test_a_saved_set_is_found_whatever_order_it_prints_in(tmp_path):
    one_way, other_way = frozenset([0, 8]), frozenset([8, 0])
    assert str(one_way) != str(other_way)  # as a set of names does from one process to the next
    mdp = MDP.from_function(one_way, [1, 2], lambda s, a: [(1, s, a)])
    tabq.solve(mdp, out=tmp_path / "sets.npz")
    assert tabq.load(tmp_path / "sets.npz").act(other_way) == 2
