import json
import pickle

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.sources import open_model

ROOMS = np.array([[-1, 0, -1, -1], [0, -1, 0, -1], [-1, 0, -1, 100], [-1, -1, 0, 100]])
VALUES = [320, 400, 500, 500]  # at gamma 0.8: 100 / 0.2, and 0.8 of it for each step away
NAMED = pd.DataFrame(ROOMS, [*"ABCD"], [*"ABCD"])
BLANK = NAMED.where(NAMED >= 0)

WRITERS = {
    "bare.csv": lambda path: np.savetxt(path, ROOMS, "%d", ","),
    "spaces.txt": lambda path: np.savetxt(path, ROOMS, header="My house"),
    "numbered.csv": pd.DataFrame(ROOMS).to_csv,
    "header.csv": lambda path: pd.DataFrame(ROOMS).to_csv(path, index=False),
    "side.csv": lambda path: NAMED.to_csv(path, header=False),
    "reordered.csv": lambda path: NAMED.iloc[:, ::-1].to_csv(path, sep=";", index_label="from"),
    "blanks.csv": lambda path: BLANK.to_csv(path, header=False, index=False),
    "dashes.txt": lambda path: path.write_text(BLANK.to_string(na_rep="-")),
    "book.xlsx": BLANK.to_excel,
    "array.npy": lambda path: np.save(path, ROOMS),
    "lists.json": lambda path: path.write_text(json.dumps(ROOMS.tolist())),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_reward_matrix_however_it_is_saved(tmp_path, name):
    WRITERS[name](tmp_path / name)
    best = tabq.solve(tmp_path / name, gamma=0.8)
    assert best.values == pytest.approx(VALUES) and best.allowed.sum() == 7
    assert "for no link" in best.summary()["notes"][0]


def test_a_reward_matrix_from_python_and_its_mark():
    for matrix in (ROOMS, ROOMS.tolist(), NAMED, BLANK, BLANK.to_numpy()):
        assert tabq.solve(matrix, gamma=0.8).values == pytest.approx(VALUES)
    assert tabq.solve(NAMED).act("B") == "C"
    with pytest.raises(TabqError, match=r"which number means no link.*--no-link=0"):
        open_model(ROOMS + 1)
    assert (open_model(ROOMS + 1, no_link=0).allowed == (ROOMS >= 0)).all()
    with pytest.raises(TabqError, match="both -1 and nan could mean no link"):
        open_model(np.where(np.eye(4), np.nan, ROOMS))
    assert open_model(ROOMS, no_link="none").allowed.all()
    roads = tabq.solve([[np.inf, 2, 9], [np.inf, np.inf, 3], [np.inf] * 3], gamma=1, start=0)
    assert roads.summary()["cost"] == 5
    with pytest.raises(TabqError, match="may have 2,000 rows"):
        open_model(np.broadcast_to(-1.0, (2001, 2001)))


def test_a_number_that_overflows_is_not_a_missing_link(tmp_path):
    (tmp_path / "r.csv").write_text("-1,1e999\n0,-1\n")
    with pytest.raises(TabqError, match="reward"):
        open_model(tmp_path / "r.csv")


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(3, 25), st.sampled_from(["", "-", "x", "NA", "-inf"]))
def test_a_random_matrix_reads_back(tmp_path, seed, n, mark):
    rng, names = np.random.default_rng(seed), [*"ABCDEFGHIJKLMNOPQRSTUVWXY"[:n]]
    rewards = np.where(rng.random((n, n)) < 0.5, rng.integers(-300, 300, (n, n)) / 8, np.nan)
    rewards[0, :3] = np.nan, -1, -2
    pd.DataFrame(rewards, names, names).to_csv(tmp_path / "r.csv", na_rep=mark)
    mdp = open_model(tmp_path / "r.csv")
    assert mdp.states == names
    assert np.array_equal(np.where(mdp.allowed, mdp.expected_reward, np.nan), rewards, True)


def test_gymnasiums_own_dict_and_its_json(tmp_path):
    P = gym.make("CliffWalkingSlippery-v1").unwrapped.P
    (tmp_path / "P.json").write_text(json.dumps(P, default=int))
    for source in (P, [list(row.values()) for row in P.values()], tmp_path / "P.json"):
        assert tabq.solve(source, start=36).value == pytest.approx(-46.352672)


LABELS = st.recursive(
    st.integers(-9, 99) | st.sampled_from(["up", "it's", "a, b", "(", "é 1"]),
    lambda inner: st.tuples(inner, inner) | st.tuples(inner),
    max_leaves=3,
)


@settings(max_examples=40)
@given(st.lists(LABELS, min_size=2, max_size=4, unique=True), st.randoms())
def test_a_random_dict_reads_back_from_json(tmp_path, labels, random):
    def outcomes():
        return [(0.5, random.choice(labels), random.random() + 1, random.random() < 0.3)] * 2

    P = {state: {action: outcomes() for action in labels[:2]} for state in labels}
    keyed = {str(s): {str(a): own for a, own in row.items()} for s, row in P.items()}
    (tmp_path / "P.json").write_text(json.dumps(keyed))
    mdp = open_model(tmp_path / "P.json")
    for (s, state), (a, action) in zip(enumerate(mdp.states), enumerate(mdp.actions), strict=False):
        read = [(p, mdp.states[after], r, done) for p, after, r, done in mdp.outcomes(s, a)]
        assert read == P[state][action]
    assert mdp.fingerprint == open_model(P).fingerprint


@pytest.mark.parametrize(
    ("P", "message"),
    [
        ({0: {"go": [(0.5, 0, 1, False)]}}, r"P\[0\]\['go'\]: the probabilities add up to 0.5"),
        ({0: {0: [(1, 0, True, 5)]}}, r"P\[0\]\[0\] holds \(1, 0, True, 5\)"),
        ({0: {0: (1.0, 0, 1, False)}}, r"P\[0\]\[0\] holds 1.0"),
        ({0: {0: [(1, [0], 1)]}}, "a next state must be"),
        ({}, "no transitions"),
    ],
)
def test_a_faulty_dict_is_refused(P, message):
    with pytest.raises(TabqError, match=message):
        open_model(P)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("notes.txt", b"Dear all,\nplease find the model attached.\n", "text of some other kind"),
        ("paper.txt", b"%PDF-1.7\n", "a PDF"),
        ("book.csv", b"PK\x03\x04", "a zip archive"),
        ("q.pkl", pickle.dumps({}), "a pickle"),
        ("q.json", b'{"0": [0.5, 1]}', "other JSON"),
        ("robot.prism", b"mdp\nmodule robot\n s : [0..3];\nendmodule\n", "a PRISM model"),
        ("tiger.xml", b'<?xml version="1.0"?>\n<pomdpx>', "a POMDP"),
        ("run.yaml", b"gamma: 0.9\nepisodes: 100\n", "a file of settings"),
        ("agent.txt", b"import numpy as np\nq = np.zeros(3)\n", "Python"),
        ("sales.txt", b"month,units\nJan,3\nFeb,4\n", "a table whose columns"),
        ("q.csv", b"0.5,1\n2,3\n4,5\n", "3 rows of 2 numbers"),
        ("chain.csv", b"0.5,0.5\n0.1,0.9\n", "the transition matrix of a Markov chain"),
    ],
)
def test_another_kind_of_file_is_not_taken_for_a_maze(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TabqError, match=f"{name}: it seems to be {kind}"):
        open_model(tmp_path / name)


@pytest.mark.parametrize("text", ["S.?G", "wwww\nwa-g\nwwww", "slop: 0.1\nS..G", "S..\n.G"])
def test_a_faulty_maze_is_still_a_maze(tmp_path, text):
    (tmp_path / "maze.txt").write_text(text)
    with pytest.raises(TabqError, match=r"maze\.txt: Line \d"):
        open_model(tmp_path / "maze.txt")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_text_as_windows_saves_it(tmp_path, encoding):
    texts = {
        "model.txt": "s\ta\tsp\tp\tr\r\n×€ ½\tgo\tfin\t1\t2 €\r\n",
        "model.mdp": "states: ×€ actions: é T: é identity R: é 1",
        "maze.csv": "S,.\r\n#,G\r\n",
        "maze.txt": "legend: é=wall\r\nSé\r\n.G\r\n",
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode(encoding))
    states = [open_model(tmp_path / name).states for name in texts]
    assert states == [["×€ ½", "fin"], ["×€"], range(4), range(4)]


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers(0, 2) | st.sampled_from([10**400, "(0"]),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text("01(,)", max_size=4), inner)
    ),
    max_leaves=12,
)
MAP_PARTS = [*'SG#.HC \n\n,;\t\x00a1-"é', "slip: ", "wind: ", "legend: a=", "moves: up", "1e999"]
OUTCOME = st.lists(st.sampled_from([1, 0.5, -1, None, True, "a", [0], {}]) | JSON, max_size=5)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from(MAP_PARTS), max_size=25).map("".join).map(str.encode)
    | (JSON | OUTCOME.map(lambda outcome: {"0": {"0": [outcome]}})).map(json.dumps).map(str.encode)
    | st.binary(max_size=20)
)
def test_any_file_gives_a_problem_or_a_clear_error(tmp_path, content):
    (tmp_path / "file.txt").write_bytes(content)
    try:
        assert open_model(tmp_path / "file.txt").start.sum() == pytest.approx(1)
    except TabqError as error:
        assert "file.txt" in str(error)
