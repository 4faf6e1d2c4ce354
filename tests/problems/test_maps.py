import contextlib

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import dense

import tabq
from tabq import MDP, Grid, TabqError
from tabq.problems.catalogue import BUILT_INS
from tabq.problems.sources import open_model

CLEAN = Grid(("S.#", "..H", ".CG"))


@pytest.mark.parametrize(
    "text",
    [
        "S.#\n..H\n.CG",
        "\ufeffS.#\r\n..H\r\n.CG\r\n\r\n",
        "\nsfx\nffh\n\nfcg\n",
        "    S.#\n    ..H\n    .CG\n",
        "S.#  \n..H \n.CG\t\n",
        "S.# \n..H \n.CG \n",
        "S . #\n. . H\n. C G\n",
        "S,.,#\n.,.,H\n.,C,G\n",
        "S\t.\t#\n.\t.\tH\n.\tC\tG\n",
        "S #\n  H\n CG\n",
    ],
)
def test_a_map_as_people_type_it(text):
    assert Grid.parse(text) == CLEAN


def test_a_legend_gives_letters_other_meanings():
    grid = Grid.parse("a-w\n--*\n-Cg", legend="a=start, -=floor, w=#, *=hole")
    assert grid == CLEAN
    assert Grid.parse("legend: a=2.5 G=-1\naSG").rewards.items() >= {"a": 2.5, "G": -1}.items()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S..\n.?.\n..G", r"Line 2, column 2: '\?'"),
        ("S..\n\n..\n..G", "Line 3, column 3: this row has 2 cells"),
        ("My maze\nS.G", "Line 1, column 1: 'M'.*no title"),
        ("..G", "no start"),
        ("\n\n", "empty"),
        ("slip: 2\nS.G", "Line 1: slip must be from 0 to 1"),
        ("slipp: 0.1\nS.G", "Did you mean slip"),
        ("wind: 1 1\nS.G", "wind needs 3 numbers"),
        ("legend: a=lava\nS.a", "'lava'"),
        ("step reward: nan\nS.G", "finite"),
    ],
)
def test_a_bad_map_names_the_place(text, message):
    with pytest.raises(TabqError, match=message):
        Grid.parse(text)


_PIECES = [
    *"SG.#XHC ab,;=:\t\x00é",
    "\n",
    "\n",
    "legend: ",
    "wind: ",
    "slip: ",
    "moves: ",
    "up",
    "1",
    "-2",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(_PIECES), max_size=14).map("".join), st.booleans())
def test_any_text_is_a_grid_that_reads_back_or_a_clear_error(text, with_start):
    grid = None
    with contextlib.suppress(TabqError):
        grid = Grid.parse(text + "\nS" * with_start)
    if grid is not None:
        assert Grid.parse(grid.to_text()) == grid
        assert grid.to_mdp().n_states == grid.width * grid.height


@pytest.mark.parametrize("name", BUILT_INS)
def test_built_ins_read_back(name):
    grid = open_model(name).grid
    assert Grid.parse(grid.to_text()) == grid


@pytest.mark.parametrize(
    "name", ["FrozenLake-v1", "FrozenLake8x8-v1", "CliffWalking-v1", "CliffWalkingSlippery-v1"]
)
def test_our_grids_move_as_gymnasiums_do(name):
    theirs = MDP.from_env(gym.make(name))
    ours = theirs.grid.to_mdp()
    for mine, reference in zip(dense(ours), dense(theirs), strict=True):
        np.testing.assert_allclose(mine[theirs.reachable], reference[theirs.reachable], atol=1e-12)


def test_a_fall_from_a_cliff_goes_back_to_any_start():
    assert Grid(("SCS",)).to_mdp().outcomes(0, 3) == [(0.5, 0, -100, False), (0.5, 2, -100, False)]


def test_the_best_route_on_discount_flips_with_gamma():
    flip = 0.1 ** (1 / 6)  # 1 after two moves, against 10 after eight
    assert tabq.solve("discount", gamma=flip - 0.01).act(16) == "left"
    assert tabq.solve("discount", gamma=flip + 0.01).act(16) == "down"


def test_a_map_with_no_way_out_says_so():
    assert "no way from the start" in str(tabq.solve("S#G\n"))


def test_an_option_for_another_kind_of_problem_is_refused():
    with pytest.raises(TabqError, match="slip applies to a grid"):
        tabq.solve("FrozenLake-v1", slip=0.1)


@pytest.mark.parametrize(
    ("problem", "option", "message"),
    [
        ("gridworld", "wind", "wind needs 4 numbers"),
        ("gridworld", "legend", "Cannot read the legend '3'"),
        ("Blackjack-v1", "state_names", "has 3 parts"),
        ("FrozenLake-v1", "env_arg", "KEY=VALUE"),
    ],
)
def test_a_number_in_place_of_a_list_gets_a_clear_error(problem, option, message):
    with pytest.raises(TabqError, match=message):
        tabq.train(problem, **{option: 3})


def test_a_row_of_spaces_never_vanishes():
    assert Grid.parse("S.#\n   \n#.G\n").rows == ("S.#", "...", "#.G")
    assert Grid.parse("\n    S.\n    \n    .G\n    ").rows == ("S.", ".G")
    for text, line in (("S.#\n  \n#.G\n", 2), ("S.G\n#.#\n   \n", 3)):
        with pytest.raises(TabqError, match=f"Line {line} has only spaces"):
            Grid.parse(text)
