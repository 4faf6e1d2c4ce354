import itertools
import re

import numpy as np
import pytest

import tabq
from tabq.evaluation.policy_map import policy_map
from tabq.problems.parts import NamedLabels


def solved(states, best, names):
    """A problem whose best action in each state is `best(state)`."""

    def step(state, order, rng):
        return state, order == best(state), True

    start = dict.fromkeys(states, 1 / len(states))
    return tabq.solve(tabq.Simulator(start, range(9), step, state_names=names))


def test_runs_of_states_merge_into_rules():
    best = solved(range(40)[::-1], lambda stock: 8 if stock < 4 else 0, "stock")
    assert list(map(str, best.rules())) == ["stock 0 to 3: order 8", "stock 4 to 39: order 0"]
    assert "stock 0 to 3: order 8" in str(best)
    line = best.plot().axes[0].lines[0]
    assert line.get_xydata().tolist() == [[stock, 8 * (stock < 4)] for stock in range(40)]


def test_a_rule_leaves_out_a_part_that_does_not_matter():
    states = list(itertools.product(["mon", "tue", "wed"], range(9)))
    best = solved(states, lambda s: 3 * (s[1] < 2 and s[0] != "wed"), ["day", "stock"])
    assert set(map(str, best.rules())) == {
        "day mon or tue, stock 0 to 1: order 3",
        "day wed: order 0",
        "day mon or tue, stock 2 to 8: order 0",
    }


@pytest.mark.parametrize("seed", range(30))
def test_each_state_falls_under_one_rule_which_gives_its_action(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 5, size=1 + seed % 4)
    states = [state for state in np.ndindex(*shape) if rng.random() < 0.8 or not any(state)]
    policy, known = rng.choice(2, len(states), p=[0.8, 0.2]), rng.random(len(states)) < 0.9
    known[0] = True
    names = "abcd"[: len(shape)]
    rules = policy_map(NamedLabels(states, names), policy, known, seed % 3 > 0).rules(range(2))
    for state, action, is_known in zip(states, policy, known, strict=True):
        said = [
            rule.action
            for rule in rules
            if all(
                int(low) <= state[names.index(name)] <= int(high or low)
                for name, low, high in re.findall(r"(\w) (\d)(?: to (\d))?", rule.when)
            )
        ]
        assert said == [action] if is_known else said in ([None], [])


def test_two_parts_make_a_map_and_three_make_several():
    flat = solved(list(np.ndindex(6, 8)), lambda s: sum(s) % 9, ["x", "y"])
    assert "2 │ 2 3 4 5 6 7 8 0" in str(flat)
    axes = flat.plot().axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("y", "x")
    assert {text.get_position(): text.get_text() for text in axes.texts}[5, 2] == "7"
    deep = solved(list(np.ndindex(4, 2, 5)), lambda s: sum(s) % 9, ["x", "side", "y"])
    assert [axes.get_title("left") for axes in deep.plot().axes] == ["side 0", "side 1"]
    assert re.search(r"side 1\n.*x \\ y.*\n.*\n +0 │ 1 2 3 4 5", str(deep))


def test_more_parts_show_the_most_visited_states():
    start = dict.fromkeys(np.ndindex(3, 3, 3, 3), 0.005) | {(2, 0, 1, 1): 0.6}
    best = tabq.solve(
        tabq.Simulator(start, [4], lambda s, a, rng: (s, 1, True), state_names=[*"abcd"])
    )
    assert re.search(r"a 2, b 0, c 1, d 1 +4 +1 +60%", str(best))
    assert best.plot().axes[0].get_yticklabels()[0].get_text() == "a 2, b 0, c 1, d 1"


def test_the_rules_are_written_as_a_page_in_which_labels_stay_text(tmp_path):
    best, page = solved(range(9), lambda stock: 8 * (stock < 4), "<b>|"), tmp_path / "policy.md"
    best.save(page)
    assert r"| \<b\>\| 0 to 3 | order 8 |" in page.read_text()
    best.save(page)
    page.write_text("# My own notes")
    with pytest.raises(tabq.TabqError, match="something other than a policy's rules"):
        best.save(page)


def test_under_the_average_the_way_from_the_start_is_not_among_the_visited_states():
    ramp = tabq.Simulator(0, [0], lambda s, a, rng: (s + 1 if s < 11 else 10, 1))
    shares, _ = tabq.solve(ramp, average=True).q_table.step_shares()
    assert shares.tolist() == pytest.approx([0] * 10 + [0.5, 0.5])
