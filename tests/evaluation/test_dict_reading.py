import enum
import json
import pickle
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.evaluation.forms import policy_of
from tabq.problems.sources import open_problem

GRID = open_problem("S..\n..G\n")
MOVES = ("up", "down", "left", "right")
Move = enum.IntEnum("Move", [(name.upper(), n) for n, name in enumerate(MOVES)])
STATES = [int, np.int64, lambda s: divmod(s, 3), lambda s: tuple(np.array(divmod(s, 3)))]
ACTIONS = [int, np.int64, MOVES.__getitem__, "UDLR".__getitem__, Move]


def as_json(table):
    def keyed(x):
        return {str(k): keyed(v) for k, v in x.items()} if isinstance(x, dict) else x

    return json.dumps(keyed(table), default=lambda x: x.tolist())


@settings(max_examples=60)
@given(st.integers(0, 99), st.sampled_from(STATES), st.sampled_from(ACTIONS))
def test_each_kind_of_dict_reads_back_as_it_is_and_as_json(tmp_path, seed, state, action):
    q = np.random.default_rng(seed).normal(size=(6, 4))
    by_pair = {(state(s), action(a)): q[s, a] for s, a in np.ndindex(6, 4)}
    tables = [
        {state(s): q[s] for s in reversed(range(6))},
        {state(s): {action(a): q[s, a] for a in (3, 1, 0, 2)} for s in range(6)},
        {action(a): {state(s): q[s, a] for s in range(6)} for a in range(4)},
        by_pair,
        {(*divmod(s, 3), action(a)): q[s, a] for s, a in np.ndindex(6, 4)},
        {f"{s},{MOVES[a]}": q[s, a] for s, a in np.ndindex(6, 4)},
        {"epsilon": 0.1, "q_table": by_pair},
        q.reshape(2, 3, 4),
    ]
    for table in tables:
        (tmp_path / "q.json").write_text(as_json(table))
        for form in (table, tmp_path / "q.json"):
            assert (policy_of(GRID, form).table.q == q).all()


def test_a_defaultdict_is_read_as_its_owner_reads_it_and_is_left_alone():
    tried = {(0, "left"): -1.0, (1, "left"): -1.0, (2, "left"): -1.0, (3, "left"): -1.0}
    table = defaultdict(float, tried)
    assert tabq.grade("corridor", table).regret == 0 and table == tried
    plain = tabq.grade("corridor", tried)
    assert plain.regret > 1 and "would choose it in 4 of the states" in plain.summary()["notes"][0]


def test_tuples_are_the_states_of_a_live_env():
    table = {"((12, 4, False), 1)": 0.5, "(np.int64(13), 4, np.True_, 0)": 0.25}
    q = policy_of(open_problem("Blackjack-v1"), table).table.q.reshape(32, 11, 2, 2)
    assert (q[12, 4, 0, 1], q[13, 4, 1, 0], np.isfinite(q).sum()) == (0.5, 0.25, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"(2, 0)": [0, 0, 0, 0]}', r"no state '\(2, 0\)'.*\(row, column\).* to \(1, 2\)"),
        ('{"0": [1, 2]}', "row of '0' has 2 numbers"),
        ('{"0": 1.5}', r"'0' has one value, but is no \(state, action\)"),
        ('{"0": {"up": null}}', "holds None, which is no number"),
        ('{"0": {"up": 1}, "(0, 0)": {"0": 2}}', "state 0, action 'up' twice"),
        ('{"0": {"up": 1, "up": 2}}', "the key 'up' twice"),
        ("{(0, 1): 0.5}", "not valid JSON.*json.dump"),
        ("[" * 100_000, "nested too deeply"),
        ("{\"(__import__('os').abort(), 1)\": 1}", "no state|is no"),
        ("{}", "empty"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    (tmp_path / "q.json").write_text(text)
    with pytest.raises(TabqError, match=message):
        tabq.grade(GRID, tmp_path / "q.json")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize("name", ["q.pkl", "q.dat", "it's.npy"])
def test_a_pickle_is_never_opened_and_the_two_lines_export_it(tmp_path, monkeypatch, name):
    def refusal(table):
        with open(name, "wb") as file:  # noqa: PTH123
            np.save(file, table) if name.endswith("npy") else pickle.dump(table, file)
        with pytest.raises(TabqError, match="two lines") as caught:
            tabq.grade(GRID, name)
        return str(caught.value).splitlines()[1:]

    monkeypatch.chdir(tmp_path)
    refusal(Trap())
    for row in (np.arange(4, dtype=np.float32), {np.int64(a): np.float32(a) for a in range(4)}):
        first, second = refusal(defaultdict(dict, {(np.int64(0), 1): row}))
        exec(f"{first}\n{second}", {})
        assert policy_of(GRID, "q.json").table.q[1].tolist() == [0, 1, 2, 3]


def test_a_table_that_fits_only_transposed_is_told_so(tmp_path):
    q = np.arange(24.0).reshape(6, 4)
    np.savetxt(tmp_path / "q.txt", q.T)
    for table in (pd.DataFrame(q.T, MOVES)[::-1], tmp_path / "q.txt"):
        read = policy_of(GRID, table)
        assert (read.table.q == q).all() and "transposed" in read.notes[0]
    np.savez(tmp_path / "q.npz", q=q.reshape(3, 2, 4))
    for table, remedy in ((q.T, r"table\.T"), (tmp_path / "q.npz", r"transpose\(1, 0, 2\)")):
        with pytest.raises(TabqError, match=f"would fit transposed.*{remedy}"):
            policy_of(GRID, table)


def test_a_dict_names_the_states_of_a_problem_that_grows():
    table = {"((14, 3, 0), 1)": 0.5, "((20, 3, 0), 0)": 0.25}
    graded = policy_of(open_problem("Blackjack-v1", state=tuple), table)
    assert graded.table.policy.tolist() == [1, 0]


LAKE = open_problem("FrozenLake8x8-v1")
MIXED_UP = {
    "negated (as costs):": lambda q: 1 - q,
    "in the order 'up', 'down', 'left', 'right':": lambda q: q[:, [3, 1, 0, 2]],
    "with (column, row) for (row, column):": lambda q: q.reshape(8, 8, 4).swapaxes(0, 1),
    "rows counted from the bottom:": lambda q: q.reshape(8, 8, 4)[::-1],
    "costs), and with its actions in the order 'up', 'right', 'down'": lambda q: -q[:, ::-1],
}


@pytest.mark.parametrize("hint", MIXED_UP)
def test_a_table_that_was_meant_in_another_way_is_told_so(hint):
    q = tabq.solve(LAKE).q + np.random.default_rng(0).normal(0, 0.001, (64, 4))
    graded = tabq.grade(LAKE, MIXED_UP[hint](q))
    assert graded.relative_regret > 0.5 and hint in graded.warnings[0]


def test_a_square_table_may_be_transposed_and_a_merely_bad_one_gets_no_hint():
    rooms = [[-1, 0, -1, -1], [0, -1, 0, -1], [-1, 0, -1, 100], [100, -1, 0, -1]]
    best = np.maximum(tabq.solve(rooms, gamma=0.8).q, 0)
    assert "grade well transposed:" in tabq.grade(rooms, best.T, gamma=0.8).hint
    noise = np.random.default_rng(0).normal(size=(64, 4))
    for q in (tabq.solve(LAKE).q, np.zeros((64, 4)), noise):
        assert tabq.grade(LAKE, q).hint is None


def test_a_half_learned_table_is_not_taken_for_costs():
    # From zeros, the actions that were tried most look worst, so negating it finds a good path.
    lesson = {"alpha": 0.2, "epsilon": 0.2, "q_init": 0, "episodes": 12}
    for seed in range(4):
        assert tabq.grade("cliff", tabq.train("cliff", seed=seed, **lesson).q).hint is None


KEYS = st.lists(st.sampled_from([*"(),'[]01 _<>", "up", "np.int64(", "9" * 50]), max_size=7)
JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from([0, 10**400, "x", [1, 2, 3, 4]]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS.map("".join), inner),
    max_leaves=6,
)


@settings(max_examples=200)
@given(JSON)
def test_any_json_gives_a_table_or_a_clear_error(tmp_path, data):
    (tmp_path / "q.json").write_text(json.dumps(data))
    try:
        assert len(policy_of(GRID, tmp_path / "q.json").tabulated().choices) == 6
    except TabqError as error:
        assert str(error).endswith((".", "?"))
