"""Whole programs, each with one line changed. No name in the first is one that tabq knows."""

import pytest

from tabq.checking import watching

CORRIDOR = """
import random, numpy as np
pas, {gamma}, cases = 0.3, 0.9, {table}
def avance(ici, choix):
    la = min(max(ici + (-1, 1, 2)[{move}], 0), 5)
    return la, (-1.0, -2.0, 0.5, -1.0, 3.0, 10.0)[la]
for _ in range(60):
    ici = {start}
    while True:
        choix = random.randrange(3)
        la, gain = avance(ici, choix)
        {update}
        {advance}
        if la == 5: break
"""
RIGHT = "cases[ici][choix] += pas * (gain + oubli * max(cases[la]) - cases[ici][choix])"
USUAL = {"gamma": "oubli", "table": "np.zeros((6, 3))", "move": "choix", "start": "0"}
USUAL |= {"update": RIGHT, "advance": "ici = la"}


def corridor(old="", new="", **parts):
    return CORRIDOR.format(**USUAL | parts).replace(old, new)


@pytest.mark.parametrize(
    ("table", "cell", "best"),
    [
        ("np.zeros((6, 3), np.float32)", "cases[ici, choix]", "cases[la].max()"),
        ("np.zeros((3, 2, 3))", "cases[ici // 2, ici % 2][choix]", "cases[divmod(la, 2)].max()"),
        ("[[0] * 3 for _ in range(6)]", "cases[ici][choix]", "sorted(cases[la])[-1]"),
        ("defaultdict(float)", "cases[ici, choix]", "max(cases[la, b] for b in range(3))"),
        ("defaultdict(Counter)", "cases[ici][choix]", "max(cases[la].values(), default=0)"),
        ("defaultdict(lambda: np.zeros(3))", "cases[str(ici)][choix]", "np.max(cases[str(la)])"),
        ("pd.DataFrame(np.zeros((6, 3)))", "cases.loc[ici, choix]", "cases.iloc[la, :].max()"),
    ],
)
def test_any_table_is_watched(found, table, cell, best):
    head = "from collections import *\n" + "import pandas as pd\n" * ("pd" in table)
    for old, verdict in ((f" - {cell}", ""), ("", "missing-minus-q")):
        update = f"{cell} += pas * (gain + oubli * {best}{old})"
        assert found(head + corridor("(60)", "(12)", table=table, update=update)) == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("max(cases[la])", "np.argmax(cases[la])", "argmax-for-max"),
        ("max(cases[la])", "max(cases[ici])", "this-state-for-next"),
        ("max(cases[la])", "cases[la][choix]", "wrong-max"),
        ("max(cases[la])", "np.mean(cases[la])", "wrong-max"),
        ("max(cases[la])", "max(0, *cases[la])", "max-from-zero"),
        ("max(cases[la])", "(max(cases[la]) if la < 5 else 0)", ""),
        ("oubli * ", "", ""),  # nothing says that a discount was meant
        ("+= pas", "= pas", "overwrites-q"),
        ("pas * (gain + oubli * max", "pas * gain + (oubli * max", "misplaced-alpha"),
        ("oubli * max(cases[la]) -", "oubli * max(cases[la]) +", "wrong-sign"),
        ("+ oubli", "- oubli", "UNCHECKED"),  # right, if two players take turns
        ("oubli * max", "3 * max", "unknown"),
        ("max(cases[la])", "int(max(cases[la]))", "integer-table"),
        ("np.zeros((6, 3))", "np.zeros((6, 3), int)", "integer-table"),
        ("np.zeros((6, 3))", "np.random.rand(6, 3)", "bootstraps-past-end"),
        ("ici = 0", "ici = random.randrange(6)", "bootstraps-past-end"),
        ("max(cases[la])", "min(cases[la])", "UNCHECKED"),  # right, if the rewards are costs
        ("ici = la", "if random.random() < 0.3: break", "UNCHECKED"),
        ("if la == 5: break", "if la == 5: print(totl)", "UNCHECKED"),
    ],
)
def test_a_world_of_the_students_own(found, old, new, verdict):
    assert found(corridor(old, new)) == verdict


@pytest.mark.parametrize(
    ("head", "rate", "verdict"),
    [
        ("print 1", "3 / 10", "UNCHECKED"),
        ("print 1", "3.0 / 10", ""),
        ("from __future__ import division\nprint 1", "3 / 10", ""),
        ("import six; six.iteritems({})", "3 / 10", ""),
    ],
)
def test_python_2_divides_whole_numbers_its_own_way(found, head, rate, verdict):
    assert found(head + corridor("0.3", rate)) == verdict


def test_an_end_that_was_never_met_is_no_proof_of_a_right_one(found):
    code = corridor("la == 5", "la == 5 and random.random() < 1e-9", table="np.ones((6, 3))")
    assert found(code) == "UNCHECKED"


def test_a_state_with_no_way_out_rightly_reads_its_own_row(found):
    code = corridor("la = min(", "la = 2 if ici == 2 else min(", move="choix % 2")
    assert found(code) == ""


def test_a_task_that_never_ends_may_start_at_any_values(found):
    code = corridor("if la == 5: break", "", table="np.ones((6, 3))")
    assert found(code.replace("while True", "for _ in range(9)"), writes=150) == ""


def test_a_gamma_that_is_set_must_be_used(found):
    assert found(corridor("oubli * ", "", gamma="GAMMA")) == "missing-gamma"


@pytest.mark.parametrize(
    ("move", "verdict"), [("choix", ""), ("random.randrange(3)", "missing-alpha")]
)
def test_only_a_world_without_chance_needs_no_step_size(found, move, verdict):
    update = "cases[ici][choix] = gain + oubli * max(cases[la])"
    assert found(corridor(update=update, move=move)) == verdict


def test_moves_may_depend_on_the_state(found):
    code = corridor("max(cases[la])", "max(cases[la][b] for b in range(la % 2, 3))")
    assert found(code.replace("random.randrange(3)", "random.randrange(ici % 2, 3)")) == ""


def test_the_best_of_the_moves_on_offer_is_not_sarsa(found):
    """Which moves are on offer depends on something that the state leaves out."""
    best = "max(cases[la][b] for b in random.sample(range(3), 2))"
    assert found(corridor("max(cases[la])", best)) == "UNCHECKED"


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ("+= pas * (gain - cases[ici][choix])", ""),
        ("+= pas * (gain + cases[ici][choix])", "wrong-sign"),
        ("+= pas * gain", "missing-minus-q"),
        ("= pas * (gain - cases[ici][choix])", "overwrites-q"),
        ("-= pas * (gain + cases[ici][choix])", "UNCHECKED"),  # right, if the end has a cost
    ],
)
def test_the_last_step_may_have_a_line_of_its_own(found, last, verdict):
    update = f"if la == 5: cases[ici][choix] {last}\n        else: {RIGHT}"
    assert found(corridor(update=update)) == verdict


NIM = """
import random
q, alpha = {{}}, 0.5
def moves(heaps): return [(i, n) for i, size in enumerate(heaps) for n in range(1, size + 1)]
def learn(old, move, new, reward):
    was = q.get((old, move), 0)
    values = [q[new, m] if (new, m) in q else 0 for m in moves(new)]
    q[old, move] = was + alpha * (reward + ({best} if values else 0) - was)
for _ in range(1000):
    heaps, last = (2, 3, 4), None
    while any(heaps):
        i, taken = move = random.choice(moves(heaps))
        after = (*heaps[:i], heaps[i] - taken, *heaps[i + 1:])
        if not any(after): learn(heaps, move, after, -1)
        if last: learn(*last, after, int(not any(after)))
        heaps, last = after, (heaps, move)
"""


@pytest.mark.parametrize(
    ("best", "verdict"),
    [
        ("max(values)", ""),
        ("max(0, *values)", "max-from-zero"),
        ("q.get((new, random.choice(moves(new))), 0)", "wrong-max"),
    ],
)
def test_two_players_may_share_a_table(found, best, verdict):
    assert found(NIM.format(best=best)) == verdict


@pytest.mark.parametrize(
    ("epsilon", "verdict"), [("0.1", "ties-to-first"), ("True", "always-explores")]
)
def test_the_choices_of_two_players_are_watched(found, epsilon, verdict):
    best = "max(moves(heaps), key=lambda m: q.get((heaps, m), 0))"
    choice = f"random.choice(moves(heaps)) if random.random() < epsilon else {best}"
    code = NIM.format(best="max(values)").replace("random.choice(moves(heaps))", choice)
    assert found(f"epsilon = {epsilon}{code}", writes=1500) == verdict


def test_a_picture_is_no_table_of_integers(found):
    code = "import numpy as np\nsky = np.zeros((2, 2), int)\nsky[0, 1] = 0.3 * 255 + 10\n"
    code += "def update(Q, s, a, r, s2):\n    Q[s, a] += 0.1 * (r + 0.9 * max(Q[s2]) - Q[s, a])"
    assert found(code) == ""


def test_an_episode_may_be_learned_from_backwards(found):
    update = "trail.append((ici, choix, gain, la))"
    code = corridor(update=update, start="0; trail = []")
    code += f"    for ici, choix, gain, la in reversed(trail):\n        {RIGHT}"
    assert found(code) == ""
    assert found(code.replace("+= pas", "= pas")) == "overwrites-q"


def test_a_sum_that_equals_a_mark_was_not_read_from_the_table(monkeypatch):
    monkeypatch.setattr(watching, "_callers", lambda: (["update"], [], []))
    watch, table = watching.Watch(lambda _: False), [[0.0, 0.0], [0.0, 0.0]]
    watch.write(watch.apply("add", watch.apply("mul", 0.5, 3.0), 1.0), watch.read(table, 0), 0, "Q")
    first, second = watch.read(table, 0)[0], watch.read(table, 1)[0]
    equal = watch.apply("add", first, second - first)
    watch.write(watch.apply("add", equal, 0.25), watch.read(table, 0), 0, "Q")
    assert equal == second and [*watch.writes[id(table)][-1].read] == [first]


def test_a_world_that_never_moves_is_not_taken_for_a_wrong_row(found):
    world = "def step(a):\n    global t; t += 1\n    return ici, a - 1.5, t % 20 == 0\nt = 0\n"
    code = corridor(start="random.randrange(5)").replace("if la == 5", "if done")
    code = code.replace("la, gain = avance(ici, choix)", "la, reward, done = step(choix)")
    assert found(world + code.replace("(gain", "(reward")) == "UNCHECKED"


def test_a_row_may_be_made_after_its_default_was_read(found):
    update = "new = cases.get(ici, [0] * 3)[choix]; best = max(cases.get(la, [0])); "
    update += (
        "new += pas * (gain + oubli * best - new); cases.setdefault(ici, [0] * 3)[choix] = new"
    )
    assert found(corridor(table="{}", update=update)) == ""


GRID = """
import random, numpy as np
Q, alpha, gamma = np.zeros((4, 4, 4)), 0.1, 0.9
def step(action):
    global at
    at = tuple(np.clip(np.add(at, [(0, 1), (1, 0), (0, -1), (-1, 0)][action]), 0, 3))
    return at, -1, at == (3, 3)
for _ in range(200):
    here = at = (0, 0); done = False
    while not done:
        a = random.randrange(4)
        there, reward, done = step(a)
        Q[here][a] += alpha * (reward + gamma * Q[there].max() - Q[here][a])
        here = there
"""


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("", "", ""),
        ("here = there", "pass", "stale-state"),
        ("Q[there]", "Q[there[::-1]]", "wrong-cell"),
        ("Q[here][a] +=", "Q[here][a] = Q[here][a] =", "overwrites-q"),
    ],
)
def test_each_update_follows_the_step_before(found, old, new, verdict):
    assert found(GRID.replace(old, new)) == verdict


def test_the_moves_on_offer_may_index_the_first_axis(found):
    code = GRID.replace("Q[here][a]", "Q[a, here[0], here[1]]")
    assert (
        found(code.replace("Q[there].max()", "max(Q[[0, 1, 2, 3], there[0], there[1]])"))
        == "UNCHECKED"
    )


def test_every_action_of_a_state_may_be_sampled_in_turn(found):
    code = GRID.replace("a = random.randrange(4)", "a, at = (a + 1) % 4, here")
    code = code.replace("here = there", "here = here if a else divmod(random.randrange(15), 4)")
    assert found("a = 3" + code) == "UNCHECKED"


@pytest.mark.parametrize(
    ("added", "verdict"),
    [
        ("pas * (gain + oubli * best)", ""),
        ("pas * (gain + oubli * np.argmax(row))", "argmax-for-max"),
        ("pas * (gain + oubli * cases[la].max())", "UNCHECKED"),  # wrong, where it stays put
        ("pas * gain; cases[ici][choix] += pas * oubli * best", "UNCHECKED"),
    ],
)
def test_an_update_may_take_two_lines(found, added, verdict):
    update = "best = max(row := list(cases[la])); cases[ici][choix] *= 1 - pas; "
    assert found(corridor(update=f"{update}cases[ici][choix] += {added}")) == verdict


def test_an_update_in_parts_is_not_accused_of_lacking_them(found):
    update = "best = max(cases[la]); cases[ici][choix] += pas * (gain - cases[ici][choix])\n"
    update += "        if la < 5: cases[ici][choix] += pas * oubli * best"
    assert found(corridor(update=update)) == "UNCHECKED"


def test_a_step_size_may_start_at_one(found):
    update = RIGHT.replace("pas *", "0.9 ** (_ // 20) *")
    assert found(corridor(update=update, move="random.randrange(3)")) == ""


def test_a_reward_may_be_a_long_calculation(found):
    shaping = " + ".join(f"{k / 7:.2f} * (la + {k / 3:.2f})" for k in range(1, 9))
    assert found(corridor("(gain + oubli", f"(gain * 0.5 + {shaping} + oubli")) == ""


@pytest.mark.parametrize("table", ["[[0.0] * 3] * 6", "dict.fromkeys(range(6), np.zeros(3))"])
def test_each_state_needs_a_row_of_its_own(found, table):
    assert found(corridor(table=table)) == "shared-rows"


def test_a_table_may_look_up_one_row_for_several_keys(found):
    code = """
import random
class Table:
    rows = [[0.0, 0.0] for _ in range(6)]
    def __getitem__(self, place): return self.rows[int(place)]
Q, s = Table(), 0.5
for _ in range(2000):
    a, s2 = random.randrange(2), random.uniform(0, 6)
    Q[s][a] += 0.1 * (a + 0.9 * max(Q[s2]) - Q[s][a])
    s = s2
"""
    assert found(code) == ""


@pytest.mark.parametrize(("start", "verdict"), [(0.0, ""), (1.0, "bootstraps-past-end")])
def test_a_data_frame_may_grow_by_being_copied(found, start, verdict):
    update = "for at in sorted({ici, la} - {*cases.index}): "
    update += f"cases = pd.concat([cases, pd.DataFrame([[{start}] * 3], index=[at])])\n        "
    update += RIGHT.replace("cases[ici][", "cases.loc[ici, ").replace("cases[la", "cases.loc[la")
    code = corridor(table=f"pd.DataFrame([[{start}] * 3])", update=update)
    assert found("import pandas as pd" + code) == verdict


def test_a_copy_of_a_table_is_not_the_table(found):
    shown = "    if _ % 5 == 4: [pd.DataFrame(cases).loc[at].max() for at in range(6)]"
    frame = corridor(
        table="pd.DataFrame(np.zeros((6, 3)))", update=RIGHT.replace("cases", "cases.loc")
    )
    frame = frame.replace("ici][choix", "ici, choix")
    for code in (corridor() + shown, frame + shown.replace("pd.DataFrame(cases)", "cases.copy()")):
        assert found("import pandas as pd" + code) == ""


def test_a_dict_may_give_zero_for_a_row_that_it_lacks(found):
    grow = "for at in (ici, la): cases[at] = cases[at] or [0.0] * 3\n        "
    code = corridor(table="defaultdict(int)", update=grow + RIGHT)
    assert found("from collections import *" + code) == ""
