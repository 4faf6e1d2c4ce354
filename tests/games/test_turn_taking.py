"""Turn-taking games, against closed forms and against a plain recursion."""

import json
import runpy
from functools import cache, reduce
from operator import xor
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import tabq
from tabq import Game, TabqError
from tabq.cli.main import app
from tabq.games import positions

TTT = "tic-tac-toe"
LINES = ["012", "345", "678", "036", "147", "258", "048", "246"]
pig = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "pig.py"))["pig"]


def after(board, cell):
    return board[:cell] + "OX"[board.count(".") % 2] + board[cell + 1 :]


def is_won(board):
    return any({board[int(cell)] for cell in line} in ({"X"}, {"O"}) for line in LINES)


def free(board):
    return [cell for cell in range(9) if board[cell] == "."]


def worst_for(mark, choose):
    """What a side is sure of if it plays `choose`, by trying every reply."""

    @cache
    def worth(board):
        is_own = "OX"[board.count(".") % 2] == mark
        if is_won(board) or not free(board):
            return is_won(board) * (-1 if is_own else 1)
        return min(worth(after(board, c)) for c in ([choose(board)] if is_own else free(board)))

    return worth("." * 9)


@cache
def negamax(board):
    if is_won(board) or not free(board):
        return -is_won(board)
    return max(-negamax(after(board, cell)) for cell in free(board))


@pytest.fixture(scope="module")
def solution():
    return tabq.solve(TTT)


def open_rows(solution):
    return [(b, row) for b, row in zip(solution.states, solution.q, strict=True) if row.max() > -2]


def test_tic_tac_toe_has_its_known_values(solution):
    assert (len(solution.states), solution.value) == (5478, 0)
    assert all(row.max() == negamax(board) for board, row in open_rows(solution))
    assert tabq.solve(TTT, opponent="random").value == pytest.approx(191 / 192)
    assert tabq.solve(TTT, opponent="perfect", side=2).value == pytest.approx(0)


def test_the_second_players_best_against_random_play():
    @cache
    def worth(board):
        is_own = board.count(".") % 2 == 0
        if is_won(board) or not free(board):
            return is_won(board) * (-1 if is_own else 1)
        return (max if is_own else np.mean)([worth(after(board, cell)) for cell in free(board)])

    assert tabq.solve(TTT, opponent="random", side=2).value == pytest.approx(worth("." * 9))


def test_nim_follows_boutons_rule():
    solved, run = tabq.solve("nim", heaps="2,4,5"), tabq.train("nim", heaps=[2, 4, 5])
    for (heaps, player), value in zip(solved.states, solved.values, strict=True):
        if any(heaps):
            assert value == (1 if reduce(xor, heaps) else -1)
            heap, taken = run.act((heaps, player))
            assert value == -1 or reduce(xor, heaps) ^ heaps[heap] ^ (heaps[heap] - taken) == 0


def test_a_game_of_chance_has_its_known_value_and_is_learned():
    """In Pig to 2, the first to roll anything but a 1 wins: 5/6 + 1/36 of the same again."""
    assert tabq.solve(pig(2)).value == pytest.approx(2 * 6 / 7 - 1)
    assert tabq.solve(pig(2), opponent="random", side=2).value == pytest.approx(1 - 2 * 6 / 7)
    run, solved = tabq.train(pig(12)), tabq.solve(pig(12))
    assert run.best_response_gaps == [0, 0]
    assert run.q[0, 0] == pytest.approx(solved.value, abs=0.03)
    assert tabq.solve(pig(12), opponent="perfect").value == pytest.approx(solved.value)


def test_self_play_cannot_be_beaten_on_twenty_seeds():
    assert [row["best_response_gaps"] for row in tabq.compare(TTT).rows()] == [[0, 0]] * 20
    run = tabq.train(TTT)
    assert worst_for("X", run.act) == worst_for("O", run.act) == 0
    assert run.q[0].max() == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("episodes", [100, 12_000])
def test_the_gap_is_what_the_best_reply_takes_and_the_line_shows_it(episodes, tmp_path):
    run = tabq.train(TTT, episodes=episodes, plot=tmp_path / "run.png")
    assert run.best_response_gaps == [-worst_for(mark, run.act) for mark in "XO"] != [0, 0]
    assert "never tried" in run.warnings[0]
    for side in (side for side in run.sides if side.gap):
        board = "." * 9
        for move in side.line:
            assert move.position == board
            assert move.side != side.name or move.move == run.act(board)
            board = after(board, move.move)
        assert is_won(board) and side.line[-1].side != side.name
        assert any(move.better is not None for move in side.line)
        assert f"takes it from {side.name}" in repr(run)


def numbers(board, o=-1):
    return tuple({"X": 1, "O": o, ".": 0}[mark] for mark in board)


@pytest.mark.parametrize(
    "key",
    [
        lambda board: board.replace(".", " "),
        lambda board: tuple(board.lower().replace(".", "-")),
        lambda board: tuple(numbers(board, 2)[row : row + 3] for row in (0, 3, 6)),
        lambda board: str(np.array(numbers(board), float)),
        lambda board: "".join(map(str, numbers(board))),
        lambda board: (numbers(board), "OX"[board.count(".") % 2]),
    ],
)
def test_a_students_boards_are_read_however_they_are_written(key, solution):
    rows = open_rows(solution)[:400]
    graded = tabq.grade(TTT, {key(board): np.maximum(row, -1) for board, row in rows})
    assert np.array_equal(graded.q[:200], solution.q[:200])


def test_a_students_table_is_graded_for_the_sides_that_it_plays(solution, tmp_path):
    rows = open_rows(solution)
    only_x = {
        str((numbers(board), divmod(cell, 3))): row[cell]
        for board, row in rows
        for cell in free(board)
        if board.count(".") % 2
    }
    (tmp_path / "q.json").write_text(json.dumps(only_x))
    assert tabq.grade(TTT, tmp_path / "q.json").summary()["best_response_gaps"] == [0, None]

    in_xs_terms = {b: np.maximum(row, -1) * (1 if b.count(".") % 2 else -1) for b, row in rows}
    graded = tabq.grade(TTT, in_xs_terms, plot=tmp_path / "table.png")
    assert graded.best_response_gaps == [0, 1]
    assert "takes the smallest" in repr(graded)

    afterstates = {numbers(board): -negamax(board) for board in solution.states}
    assert tabq.grade(TTT, afterstates).best_response_gaps == [0, 0]
    assert tabq.grade(TTT, lambda board: free(board)[0]).best_response_gaps == [1, 1]


def test_one_row_of_a_nim_table_serves_both_sides():
    table = {
        ((a, b), (heap, taken)): float((a - taken, b - taken)[heap] == (b, a)[heap])
        for a, b in np.ndindex(3, 4)
        for heap in (0, 1)
        for taken in range(1, (a, b)[heap] + 1)
    }
    assert [side.mistakes for side in tabq.grade("nim", table, heaps="2,3").sides] == [0, 0]


def test_a_saved_run_opens_resumes_and_opposes(tmp_path, solution):
    path, whole = tmp_path / "run.npz", tabq.train(TTT, steps=5000)
    part = tabq.train(TTT, steps=1234, out=[path, tmp_path / "q.csv"])
    assert tabq.load(path).summary() == part.summary()
    assert np.array_equal(tabq.train(resume=path, steps=5000 - 1234).q, whole.q)
    assert np.array_equal(tabq.grade(TTT, tmp_path / "q.csv").policy, part.policy)
    assert tabq.solve(TTT, opponent=path).value == pytest.approx(part.best_response_gaps[1])
    solution.save(tmp_path / "solved.npz")
    assert repr(tabq.load(tmp_path / "solved.npz")) == repr(solution)
    with pytest.raises(TabqError, match="cannot go on with nim"):
        tabq.train("nim", resume=path)


def test_a_person_plays_the_policy(solution, tmp_path):
    solution.save(path := tmp_path / "solved.npz")
    played = CliRunner().invoke(app, ["play", str(path)], input="0\n4\nnine\n0 1\n3\n5\n").output
    assert "O plays 4." in played
    assert "'4' is not a legal move" in played and "'nine' is not a legal move" in played
    assert "X 1 2         X  -1.00  -1.00\n3 4 5     -1.00  +0.00  -1.00" in played
    assert played.endswith("You lose (-1).\n")


def counting(outcome, moves=lambda n: [1, 2], **more):
    return lambda: Game.from_functions(0, lambda n: n % 2, moves, outcome, **more)


def test_a_game_longer_than_its_survey_is_solved(monkeypatch):
    """Whoever must take 1 to 3 counters from a multiple of 4 loses."""
    monkeypatch.setattr(positions, "SURVEY_AFTER", 500)
    monkeypatch.setattr(positions, "SURVEY_MOVES", 1000)
    game = Game.from_functions(
        (4001, 0),
        lambda at: at[1],
        lambda at: range(1, min(3, at[0]) + 1),
        lambda at, take: ((at[0] - take, 1 - at[1]), int(take == at[0]), take == at[0]),
    )
    solved = tabq.solve(game)
    for (left, _), value in zip(solved.states, solved.values, strict=True):
        assert value == (1 if left % 4 else -1) * (left > 0)


def placing():
    """Two fill 40 cells in turn."""
    return Game.from_functions(
        (),
        lambda taken: len(taken) % 2,
        lambda taken: [cell for cell in range(40) if cell not in taken],
        lambda taken, cell: ((*taken, cell), 0, len(taken) == 9),
        max_states=20_000,
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (counting(lambda n, move: ((n + move) % 6, 1, n == 4 and move == 1)), "may never end"),
        (counting(lambda n, move: (n + move, 0, False), max_states=2000), "Bound what grows"),
        (placing, r"too large for a table: .* over [\d,]+ positions"),
        (lambda: tabq.train("nim", heaps="99,99,99,99"), "200,000,000 positions"),
        (counting(lambda n, move: n + move), r"outcome\(0, 1\)"),
        (counting(lambda n, move: ([n], 0, False)), "hashable"),
        (counting(lambda n, move: (1 / n, 0, True)), r"outcome\(0, 1\) failed.*ZeroDivision"),
        (counting(lambda n, move: [(0.5, 1, 0, True)]), "add up to 0.5"),
        (counting(lambda n, move: (n + 2, 0, n > 5)), "must name two players"),
        (lambda: tabq.grade(TTT, lambda board: 4), "chooses 4, which is not allowed"),
        (lambda: tabq.grade(TTT, {"XXXXXXXXX": [0] * 9}), "has no state 'XXXXXXXXX'"),
        (lambda: tabq.train(TTT, algorithm="q-lambda"), "one-step rule"),
        (lambda: tabq.train(TTT, side=2), "with an --opponent"),
        (lambda: tabq.write_log(TTT, "log.csv"), "--opponent random"),
        (lambda: tabq.solve(TTT, opponent="perfct"), "Did you mean perfect"),
        (Game, "from_payoffs"),
    ],
)
def test_bad_input_gets_a_clear_message(call, message, monkeypatch):
    monkeypatch.setattr(positions, "SURVEY_AFTER", 500)
    monkeypatch.setattr(positions, "SURVEY_MOVES", 10_000)
    with pytest.raises(TabqError, match=message):
        call()
