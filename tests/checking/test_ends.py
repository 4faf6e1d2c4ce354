"""Where episodes end, in worlds that do not say so as Gymnasium's do."""

import pytest

CARDS = """
import random, numpy as np
Q, alpha, gamma = np.zeros((32, 2)), 0.1, 0.9
for _ in range(2000):
    hand = random.randint(4, 20)
    while True:
        hits = random.randrange(2)
        after = hand + hits * random.randint(1, 10)
        stops = after > 21 or not hits
        pay = -1 if after > 21 else 0 if hits else random.choice([-1, 1])
        Q[hand, hits] += alpha * (pay + gamma * Q[after].max() * {goes_on} - Q[hand, hits])
        hand = after
        if stops: break
"""
# The state shows only what is near, so a crash looks like a state that goes on.
GAME = """
import random, numpy as np
Q, alpha, gamma, place, age = np.zeros((4, 2)), 0.1, 0.9, 6, 0
while True:
    turn = random.randrange(2)
    seen, place, age = random.randrange(4), place + 2 * turn - 1, age + 1
    game_over = {over}
    pay = -9 if place in (0, 12) else 1
    Q[seen, turn] += alpha * (pay + gamma * Q[place % 4].max() * {goes_on} - Q[seen, turn])
    if game_over: place, age = 6, 0
"""
POLE = """
import gymnasium as gym, numpy as np, random
env, Q, alpha, gamma, kept = gym.make("CartPole-v1"), np.zeros((4, 2)), 0.1, 0.9, []
def cut(x): return 2 * int(x[2] > 0) + int(x[3] > 0)
def learn(s, a, r, s2, ended):
    Q[s, a] += alpha * (r + gamma * Q[s2].max() * {goes_on} - Q[s, a])
for _ in range(500):
    s, before, total = cut(env.reset()[0]), None, 0
    for _ in range(500):
        a = random.randrange(2)
        seen, r, ended, _, _ = env.step(a)
        step, s, total = (s, a, r, cut(seen), ended), cut(seen), total + r
        {learns}
        if ended: break
    if total > 475: break
"""
LAGGING = "if before: learn(*before)\n        before = step"


@pytest.mark.parametrize(
    ("goes_on", "verdict"), [("(not stops)", ""), ("1", "bootstraps-past-end")]
)
def test_standing_ends_a_hand_in_the_same_state(found, goes_on, verdict):
    assert found(CARDS.format(goes_on=goes_on)) == verdict


def test_a_replayed_step_that_stays_put_is_not_taken_for_an_end(found):
    code = CARDS.format(goes_on="1").replace("if stops: break", "break")
    assert found(code.replace("hits * random.randint(1, 10)", "hits")) == "UNCHECKED"


@pytest.mark.parametrize(
    ("over", "goes_on", "verdict"),
    [
        ("place in (0, 12)", "1", "bootstraps-past-end"),
        ("place in (0, 12)", "(not game_over)", ""),
        ("age == 5", "1", ""),  # a time limit
        ("place in (0, 12) or age == 30", "(0 < place < 12)", ""),
        ("place in (0, 12) or random.random() < 0.1", "(0 < place < 12)", ""),
    ],
)
def test_a_game_may_say_that_it_is_over(found, over, goes_on, verdict):
    assert found(GAME.format(over=over, goes_on=goes_on), writes=1500) == verdict


@pytest.mark.parametrize(
    "learns",
    [
        "learn(*step)",
        "kept.append(step); [learn(*random.choice(kept)) for _ in range(2)]",
        "kept.append(step)\n        while ended and kept: learn(*kept.pop())",
        LAGGING + "\n        if ended: learn(*step)",
    ],
    ids=["at once", "replay", "backwards", "lagging"],
)
def test_an_end_is_known_however_late_it_is_learned_from(found, learns):
    assert found(POLE.format(goes_on="(not ended)", learns=learns)) == ""
    assert found(POLE.format(goes_on="1", learns=learns)) == "bootstraps-past-end"


def test_an_error_that_is_only_logged_does_not_end_the_next_step(found):
    learns = "learn(*step[:2], r / 2, *step[3:]); kept.append(r + Q[s].max())"
    assert found(POLE.format(goes_on="(not ended)", learns=learns)) == ""


def test_a_learner_may_lag_across_a_reset(found):
    code = POLE.format(goes_on="(not ended)", learns=LAGGING).replace("None, 0", "before, 0")
    code = code.replace("2 * int(x[2] > 0) + int(x[3] > 0)", "int(4 * x[3]) % 4")
    assert found("before = None" + code.replace("475", "999"), writes=2000) == "UNCHECKED"


def test_an_exit_cell_may_be_learned_from_after_the_episode_is_over(found):
    code = GAME.format(over="place in (0, 12)", goes_on="1").replace("(4, 2)", "(13, 2)")
    code = code.replace("random.randrange(4)", "place").replace("place % 4", "place")
    leave = "Q[place, turn] += alpha * (5 - Q[place, turn]); place, age = 6, 0"
    assert found(code.replace("over: place, age = 6, 0", f"over: {leave}"), writes=1500) == ""


def test_the_last_of_a_fixed_series_is_a_time_limit(found):
    code = """
import random, numpy as np
Q, moves = np.zeros((2, 2)), [0.5, -0.25, 1.5, 0.75, -1, 2, -2, 1.25]
for _ in range(200):
    for before, move in zip(moves, moves[1:]):
        s, a, s2 = int(before > 1), random.randrange(2), int(move > 1)
        Q[s, a] += 0.1 * (a * move + 0.9 * Q[s2].max() - Q[s, a])
"""
    assert found(code) == ""


@pytest.mark.parametrize("episodes", [1, 2])
def test_too_few_ends_are_no_pass(found, episodes):
    code = POLE.format(goes_on="1", learns="learn(*step)").replace("500", str(episodes), 1)
    assert found(code) in ("UNCHECKED", "bootstraps-past-end")


def test_a_game_may_pay_only_at_its_end(found):
    code = GAME.format(over="place in (0, 12)", goes_on="1").replace("(pay + gamma", "(gamma")
    code = code.replace(
        "Q[seen, turn] +=", "if game_over: Q[seen, turn] = pay\n    else: Q[seen, turn] +="
    )
    assert found(code) == "UNCHECKED"


def test_a_learner_that_lags_must_catch_up_at_the_end(found):
    assert found(POLE.format(goes_on="(not ended)", learns=LAGGING)) == "no-update-at-end"
