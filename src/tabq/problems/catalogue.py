"""The built-in problems, as text maps. No heavy imports: `tabq --help` lists them."""

from typing import NamedTuple


class BuiltIn(NamedTuple):
    summary: str
    text: str


GAMES = {
    "prisoners-dilemma": "a repeated game: cooperate or defect",
    "bertrand": "a repeated game: firms set prices (Calvano and others, 2020)",
    "tic-tac-toe": "a turn-taking game: three in a row",
    "nim": "a turn-taking game: take the last counter",
}

BUILT_INS = {
    "gridworld": BuiltIn(
        "4x4, from one corner to the other",
        """
        S...
        ....
        ....
        ...G
        """,
    ),
    "corridor": BuiltIn(
        "five cells in a row, left or right",
        """
        moves: left right
        S...G
        """,
    ),
    "cliff": BuiltIn(
        "cliff walking (Sutton and Barto, Example 6.6)",
        """
        gamma: 1
        step_reward: -1
        legend: G=-1
        ............
        ............
        ............
        SCCCCCCCCCCG
        """,
    ),
    "windy": BuiltIn(
        "a crosswind pushes the agent up (Sutton and Barto, Example 6.5)",
        """
        gamma: 1
        step_reward: -1
        legend: G=-1
        wind: 0 0 0 1 1 1 2 2 1 0
        ..........
        ..........
        ..........
        S......G..
        ..........
        ..........
        ..........
        """,
    ),
    "russell-norvig": BuiltIn(
        "the slippery 4x3 world (Russell and Norvig)",
        """
        gamma: 1
        slip: 0.2
        ...G
        .#.H
        S...
        """,
    ),
    "maze": BuiltIn(
        "the Dyna maze (Sutton and Barto, Example 8.1)",
        """
        gamma: 0.95
        step_reward: 0
        .......#G
        ..#....#.
        S.#....#.
        ..#......
        .....#...
        .........
        """,
    ),
    "discount": BuiltIn(
        "a near small prize or a far large one: the best route flips at gamma 0.68",
        """
        gamma: 0.9
        step_reward: 0
        legend: a=1 b=10
        .......
        .#####.
        a.S#..b
        .#.#.#.
        .......
        """,
    ),
}
