import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tabq
from tabq import TabqError
from tabq.problems.formats.cassandra import mdp_from_cassandra

PUMP = """# A pump
discount: 0.9
values: cost
states: fine worn
actions: run fix
start: fine

T: run
0.8 0.2
0.0 1.0
T: fix : * : fine 1.0

R: run : worn : * : * 5
R: fix : * : * : * 8
"""


def dense(mdp):
    """P[a, s, s'], and the rewards where they can be earned."""
    P, R = np.zeros((2, mdp.n_actions, mdp.n_states, mdp.n_states))
    for s, a in np.ndindex(mdp.n_states, mdp.n_actions):
        for chance, after, reward, _ in mdp.outcomes(s, a):
            P[a, s, after], R[a, s, after] = chance, reward
    return P, R


@pytest.mark.parametrize("name", ["pump.mdp", "pump.txt", "PUMP.POMDP"])
def test_the_pump_has_its_worked_cost(tmp_path, name):
    (tmp_path / name).write_text(PUMP)
    best = tabq.solve(tmp_path / name)
    # V = 0.9 (0.8 V + 0.2 (8 + 0.9 V))
    assert best.summary()["cost"] == pytest.approx(1.44 / 0.118)
    assert (best.act("fine"), best.act("worn")) == ("run", "fix")


@pytest.mark.parametrize("loss", [": * -2", ": * : -2", ": * - 2", ": * : * : - 2", "\n- 2 -2"])
def test_a_horizon_a_colon_before_the_number_and_a_sign_set_apart(tmp_path, loss):
    (tmp_path / "cell.mdp").write_text(
        "discount: 1.0\nhorizon: 2\nstates: flat full\nactions: + -\nstart: flat\n"
        "T: + : * : full : 1.0\nT: - : * : flat : 1.0\n"
        f"R: + : * {loss}\nR: - : full : * + 7\n"
    )
    assert tabq.solve(tmp_path / "cell.mdp").value == pytest.approx(5)
    assert tabq.solve(tmp_path / "cell.mdp", horizon=4).value == pytest.approx(10)


@pytest.mark.parametrize(
    ("line", "chances"),
    [
        ("", [1 / 3] * 3),
        ("start: uniform", [1 / 3] * 3),
        ("start: 2", [0, 0, 1]),
        ("start:\n0.25 0 0.75", [0.25, 0, 0.75]),
        ("start include: a 2", [0.5, 0, 0.5]),
        ("start exclude: a", [0, 0.5, 0.5]),
    ],
)
def test_each_form_of_start_is_where_reset_leads(line, chances):
    mdp = mdp_from_cassandra(f"states: a b c actions: 1 {line} T:0:* reset R:*:*:* 1", "")
    assert mdp.start == pytest.approx(chances)
    assert dense(mdp)[0][0, 1] == pytest.approx(chances)


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_mixture_of_forms_reads_as_the_dense_arrays_that_it_overwrites(seed):
    rng = np.random.default_rng(seed)
    states, actions = ["T", "s-1", "start_", "O"][: rng.integers(1, 5)], ["L", "R"]
    n, arrays = len(states), {key: np.zeros((2, len(states), len(states))) for key in "TR"}
    lines = [f"values: reward actions: L R states: {' '.join(states)}", "T: * identity"]
    arrays["T"][:] = np.eye(n)

    def field(names):
        place = int(rng.integers(len(names)))
        return [("*", slice(None)), (names[place], place), (str(place), place)][rng.integers(3)]

    for key in rng.choice(["T", "R"], 8):
        depth = rng.integers(1, 4)
        words, where = zip(*map(field, [actions, states, states][:depth]), strict=True)
        if key == "R":
            data = rng.integers(-2, 3, (n,) * (3 - depth))
        elif depth == 3:  # clear the row, so that it still adds up to 1
            lines.append(f"T:{words[0]}:{words[1]}:* 0")
            arrays["T"][where[:2]], data = 0, np.array(1 / n if words[2] == "*" else 1)
        else:
            data = rng.multinomial(4, [1 / n] * n, (n,) * (2 - depth)) / 4
        text = " ".join(map(str, data.ravel().tolist()))
        if key == "T" and depth < 3 and rng.random() < 0.4:
            text, data = ("identity", np.eye(n)) if depth == 1 else ("uniform", 1 / n)
        arrays[key][where] = data
        lines.append(f"{key} : {' :'.join(words)} # a comment: 3\n{text}")
    P, R = dense(mdp_from_cassandra("\n".join(lines), ""))
    assert np.allclose(P, arrays["T"]) and (arrays["R"] * (P > 0) == R).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("start:", "observations: 2\nstart:", "it is a POMDP"),
        ("0.0 1.0", "0.0", "Line 8: T: run needs 4 numbers, not 3"),
        ("0.8 0.2", "0,8 0,2", "Line 8: T: run needs 4 numbers, not '0,8'"),
        ("0.8 0.2", "0.8 0.1", "T: run : fine: the probabilities add up to 0.9"),
        ("0.8 0.2", "1.2 -0.2", "-0.2 is not a probability"),
        ("fix : * : fine", "fix : fine : fine", "T: fix : worn: the probabilities add up to 0,"),
        ("run : worn", "run : warn", "Line 13: 'warn' is not one of the 2 states.*mean worn"),
        ("* : * 5", "* : 0 5", "Line 13: R takes at most"),
        ("fine worn", "fine fine", "Line 4: the states need different names"),
        ("states: fine worn", "", "Line 6: start must come after the line 'states"),
        ("discount", "gamma", "Line 2: 'gamma' is not part of Cassandra's"),
        ("fine worn", "1e9", "Line 4: The number of states must be at most 10,000,000"),
    ],
)
def test_a_fault_is_named_with_its_line(old, new, message):
    with pytest.raises(TabqError, match=message):
        mdp_from_cassandra(PUMP.replace(old, new), "")


def test_wildcards_cost_only_what_they_leave_and_too_much_is_refused():
    head = "states: 100000 actions: 2 R: * : * : * 1 T: * : * : * 0 "
    assert len(mdp_from_cassandra(head + "T: * identity", "").reward) == 200_000
    with pytest.raises(TabqError, match="20,000,000,000 transitions"):
        mdp_from_cassandra(head + "T: * uniform", "")


WORDS = [
    *PUMP.split(),
    *":*#\n",
    "uniform",
    "identity",
    "reset",
    "include",
    "1e999",
    "-1",
    "²",
    "O:",
]


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 30), st.sampled_from(WORDS))))
def test_generated_damage_gives_a_model_or_a_clear_error(edits):
    words = PUMP.replace("# A pump", "").split()
    for place, removed, added in itertools.islice(edits, 4):
        words[place : place + removed % 4 * (removed // 10 + 1)] = [added]
    try:
        mdp = mdp_from_cassandra(" ".join(words), "")
    except TabqError as error:
        assert str(error).endswith((".", "?"))
    else:
        assert np.allclose(dense(mdp)[0].sum(axis=2), 1)
