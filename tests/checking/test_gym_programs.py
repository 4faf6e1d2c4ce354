"""Whole programs for Gymnasium and RL-Glue, each with one line changed."""

import re

import pytest

GYM = """
import gymnasium as gym, numpy as np
env = gym.make("FrozenLake-v1", render_mode="human")
Q = np.zeros((env.observation_space.n, env.action_space.n))
alpha, gamma, epsilon = 0.1, 0.95, 1.0
def pick(s):
    if np.random.rand() < epsilon: return np.random.randint(4)
    return np.random.choice(np.flatnonzero(Q[s] == Q[s].max()))
for episode in range(10**6):
    s, _ = env.reset()
    a = pick(s)
    for t in range(1000):
        s2, r, terminated, truncated, _ = env.step(a)
        a2 = pick(s2)
        Q[s, a] += alpha * (r + gamma * Q[s2].max() * (not terminated) - Q[s, a])
        s, a = s2, a2
        if terminated or truncated: break
"""
AS_END = GYM.replace("(not terminated)", "(not (terminated or truncated))")
REPLAY = "import random\nseen = []" + re.sub(
    r"Q\[s, a\] \+=.*",
    "seen.append((s, a, r, s2)); i, j, pay, k = random.choice(seen); "
    "Q[i, j] += alpha * (pay + gamma * Q[k].max() - Q[i, j])",
    GYM,
)
TOTAL = GYM.replace("a = pick(s)", "a = pick(s); total = 0").replace("FrozenLake", "CliffWalking")
TOTAL = TOTAL.replace("a2 = pick(s2)", "a2 = pick(s2); total += r")
COLUMNS = re.sub(r"Q\[(s2?)\]", r"Q[:, \1]", GYM.replace("Q[s, a]", "Q[a, s]"))
COLUMNS = COLUMNS.replace("env.observation_space.n, env.action_space.n", "4, 16")
UNTOLD = GYM.replace(" * (not terminated)", "")
CLIFF = GYM.replace("FrozenLake", "CliffWalking")
LATE = "r = 0" + CLIFF.replace("s2, r, term", "before = r; s2, r, term")


@pytest.mark.parametrize(
    ("code", "old", "new", "verdict"),
    [
        (GYM, "", "", ""),
        (GYM, "gamma * Q", "Q", "missing-gamma"),
        (GYM.replace("(not term", "(1 - term"), "alpha * (r", "(r", "missing-alpha"),
        (GYM.replace("alpha", "pace"), "pace * (r", "1 / (1 + episode // 999) * (r", ""),
        (
            GYM.replace("alpha * ", "").replace("alpha", "_"),
            "a])\n",
            "a]) / (1 + episode // 999)\n",
            "",
        ),
        (GYM, "alpha * (r + gamma", "gamma * (r + alpha", "swapped-alpha-gamma"),
        (GYM.replace("FrozenLake", "CliffWalking"), "(r + gamma", "(gamma", "missing-reward"),
        (UNTOLD, "(r + gamma * Q[s2].max()", "(gamma * (r + Q[s2].max())", "misplaced-gamma"),
        (GYM, "- Q[s, a])", "- Q[s2, a])", "wrong-cell"),
        (GYM, "r + gamma", "r - gamma", "wrong-sign"),
        (CLIFF, "(r + gamma", "(-r + gamma", "UNCHECKED"),  # right, if the world pays costs
        (LATE, "(r + gamma", "(before + gamma", "UNCHECKED"),
        (GYM, " + gamma * Q[s2].max() * (not terminated)", "", "missing-future"),
        (GYM, "Q[s2].max()", "Q[s2, a2]", "sarsa-for-q-learning"),
        (GYM, "Q[s2].max()", "np.log(np.exp(Q[s2]).sum())", "UNCHECKED"),  # another method
        (GYM, "gamma * Q", "gamma**t * Q", "UNCHECKED"),
        (UNTOLD, "(r + gamma * Q[s2].max()", "(gamma * Q[s2].max() + r - 0.01", "UNCHECKED"),
        (UNTOLD.replace("- Q[s, a])", "- Q[s, a], -1, 1)"), "* (r", "* np.clip(r", "UNCHECKED"),
        (GYM.replace(" - Q[s, a]", ""), "Q[s, a] +=", "Q[s, a] *= 0.9; Q[s, a] +=", "UNCHECKED"),
        (UNTOLD.replace("a])\n", "a]), 3)\n"), "+= alpha", "= np.round(Q[s, a] + alpha", ""),
        (GYM, "gamma * Q", "gamma * gamma * Q", "UNCHECKED"),  # right, for two steps at a time
        (
            GYM.replace(" - Q[s, a]", ""),
            "+= alpha",
            "= alpha * Q[s, a] + (1 - alpha)",
            "misplaced-alpha",
        ),
        (GYM, "(not terminated)", "terminated", "inverted-end"),
        (GYM, "Q[s, a]", "Q[s, a2]", "UNCHECKED"),
        (TOTAL, "(r + gamma", "(total + gamma", "UNCHECKED"),
        (COLUMNS, "", "", ""),
        (COLUMNS, "gamma * Q", "Q", "missing-gamma"),
        (GYM.replace("(r + ", "(-r + "), ".max()", ".min()", "UNCHECKED"),  # costs
        (REPLAY, "", "", "UNCHECKED"),  # its writes cannot be matched with the world's steps
        (GYM, "s, a = s2, a2", "a = a2", "stale-state"),
        (GYM, "a2 = pick(s2)", "a2 = pick(s2)\n        if terminated: break", "no-update-at-end"),
        (GYM, "randint(4)", "randint(3)", "uneven-exploration"),
        (GYM, "< epsilon", "> epsilon", "inverted-epsilon"),
        (GYM, "Q[s] == Q[s].max()", "Q[s] == Q[s].min()", "min-for-max"),
        (GYM, "alpha * (r", "(not terminated) * alpha * (r", "no-update-at-end"),
        (AS_END, "", "", "time-limit-as-end"),
        (AS_END, "range(1000)", "range(50)", ""),  # it stops before the time limit
        (UNTOLD, "", "", ""),  # a hole's values stay 0
        (UNTOLD, "np.zeros", "np.ones", "bootstraps-past-end"),
        (
            UNTOLD.replace("np.zeros", "np.ones").replace("nt(4)", "nt(6)"),
            "FrozenLake-v1",
            "Taxi-v2",
            "bootstraps-past-end",
        ),
    ],
    ids=lambda value: value[:30].strip(),
)
def test_a_world_of_gymnasiums(found, code, old, new, verdict):
    is_rare = (
        re.search("end|epsilon|exploration|min", verdict)
        or "1000" in old
        or "gamma * (r +" in new
        or old == ".max()"
        or not old
    )
    assert found(code.replace(old, new), writes=700 if is_rare else 150) == verdict


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ("np.random.rand()", "np.random.randn()", "wrong-epsilon"),
        ("def pick(s):", "def pick(s, epsilon=True):", "always-explores"),
        ("rand() < epsilon", "rand() < epsilon or episode < 5000", "UNCHECKED"),  # a warm-up
        ("0.95, 1.0", "0.95, 1.05", "UNCHECKED"),  # as 0.05 + exp(-decay * episode) starts
        ("0.95, 1.0", "0.95, 0", "UNCHECKED"),  # which an experiment may try first
        ("a2 = pick(s2)", "a2 = pick(s2); r = 0.5", "UNCHECKED"),
    ],
)
def test_a_choice_is_accused_only_if_its_draws_show_the_mistake(found, old, new, verdict):
    assert found(GYM.replace(old, new), writes=1200) == verdict


@pytest.mark.parametrize("change", ["error", "Q[s, a] - old"])
def test_a_tolerance_called_eps_is_no_chance_of_exploring(found, change):
    update = "old = Q[s, a]; error = r + gamma * Q[s2].max() * (not terminated) - old; "
    update += f"Q[s, a] += alpha * error; has_risen = {change} > eps"
    code = re.sub(r"Q\[s, a\] \+=.*", update, CLIFF).replace("< epsilon", "< 0.4")
    assert found("eps = 0.001" + code, writes=1200) == ""


@pytest.mark.parametrize(("used", "verdict"), [("", "never-explores"), ("a = ", "UNCHECKED")])
def test_an_epsilon_must_reach_every_choice(found, used, verdict):
    code = GYM.replace("def pick(s)", "def pick(s, epsilon=0)").replace("a2 = pick(s2)", "pass")
    code = code.replace("a = pick(s)", f"a = pick(s); {used}pick(s, epsilon)")
    assert found(code.replace("s2, a2", "s2, pick(s2)"), writes=1200) == verdict


def test_an_epsilon_that_is_never_used_is_no_pass(found):
    code = GYM.replace("np.random.rand() < epsilon", "False")
    assert found(code.replace("0.95, 1.0", "0.95, 0.1")) == "UNCHECKED"


@pytest.mark.parametrize(
    ("algorithm", "future", "verdict"),
    [
        ("sarsa", "Q[s2, a2]", ""),
        ("sarsa", "Q[s2].max()", "q-learning-for-sarsa"),
        ("expected-sarsa", "(eps * Q[s2].mean() + (1 - eps) * Q[s2].max())", ""),
        ("expected-sarsa", "Q[s2].max()", "wrong-algorithm"),
    ],
)
def test_other_algorithms(found, algorithm, future, verdict):
    code = GYM.replace("Q[s2].max()", future).replace("epsilon", "eps").replace("1.0", "0.3")
    assert found(code, algorithm, writes=150) == verdict


def test_a_file_may_hold_two_algorithms(found):
    head, loop = GYM.split("for episode")
    body = ("for episode" + loop).replace("\n", "\n    ")
    first = body.replace("Q[s2].max()", "Q[s2, a2]")
    code = f"{head}def one():\n    {first}\ndef two():\n    {body}\n"
    code += "def main():\n    one(); two()\nmain()"
    assert found(code, writes=150) == found(code, "sarsa", writes=150) == ""
    assert found(code, function="one", writes=150) == "sarsa-for-q-learning"


RL_GLUE = """
import numpy as np
class Learner:
    def agent_init(self, info):
        self.n, self.epsilon, self.discount = info["num_actions"], info["epsilon"], info["discount"]
        self.step_size, self.q = info["step_size"], np.zeros((info["num_states"], self.n))
    def chances(self, s):
        return self.epsilon / self.n + (1 - self.epsilon) * np.eye(self.n)[self.q[s].argmax()]
    def agent_start(self, s):
        self.last = s, np.random.choice(self.n, p=self.chances(s))
        return self.last[1]
    def agent_step(self, reward, s):
        p, row = self.chances(s), self.q[s]
        target = reward + self.discount * {future}
        self.q[self.last] += self.step_size * (target - self.q[self.last])
        return self.agent_start(s)
    def agent_end(self, reward):
        self.q[self.last] += self.step_size * (reward - self.q[self.last])
"""


@pytest.mark.parametrize(
    ("future", "verdict"),
    [
        ("np.sum(p * row)", ""),
        ("(p * row).sum()", ""),
        ("np.dot(p, row)", ""),
        ("(p @ row)", ""),
        ("p @ row", ""),
        ("sum(a * b for a, b in zip(p, row))", ""),
        ("row.mean()", "wrong-max"),
        ("row.max()", "wrong-algorithm"),
    ],
)
def test_an_expectation_is_followed_through_a_sum(found, future, verdict):
    assert found(RL_GLUE.format(future=future), "expected-sarsa", writes=300) == verdict


def test_an_agent_for_rl_glue_is_checked_at_its_ends_too(found):
    code = RL_GLUE.format(future="row.max()")
    assert found(code) == "ties-to-first"
    at_end = code.replace("(reward - self.q[self.last])", "reward")
    assert found(at_end) == "missing-minus-q ties-to-first"
    past_end = "(reward + self.discount * self.q[self.last[0]].max() - self"
    assert found(code.replace("(reward - self", past_end)) == "UNCHECKED"


def test_a_mistake_beside_an_expectation_is_named(found):
    code = RL_GLUE.format(future="p.dot(row)").replace("self.discount * p", "p")
    assert found(code, "expected-sarsa", writes=300) == "missing-gamma"


def test_a_program_for_the_gym_between_two_interfaces(found):
    code = GYM.replace('-v1"', '-v1", new_step_api=True').replace("s, _ = env", "s = env")
    assert "new_step_api" in code and "s = env.reset()" in code
    assert found(code) == ""
    assert found(code.replace("s = env.reset()", "s, more = env.reset(return_info=True)")) == ""


@pytest.mark.parametrize(
    ("world", "verdict"), [("FrozenLake-v1", "UNCHECKED"), ("Taxi-v3", "stale-state")]
)
def test_an_episode_must_start_where_reset_says(found, world, verdict):
    code = "s = 0" + GYM.replace("FrozenLake-v1", world)
    assert found(code, writes=3000) == ""
    assert found(code.replace("s, _ = env", "env"), writes=3000) == verdict


@pytest.mark.parametrize(("edge", "verdict"), [(0.20944, ""), (0.215, "bootstraps-past-end")])
def test_a_bin_may_hold_both_an_end_and_states_that_go_on(found, edge, verdict):
    """The pole has fallen at an angle of 0.20944."""
    code = UNTOLD.replace("FrozenLake-v1", "CartPole-v0").replace("randint(4)", "randint(2)")
    code = code.replace("env.observation_space.n", "20").replace("Q[s", "Q[slot(s")
    code = re.sub(r"(slot\(s2?)", r"\1)", code)
    head = f"def slot(s): return int(s[2] / {edge} // 0.5) + 10\n"
    assert found(head + code, writes=400) == verdict


def test_each_call_of_step_gets_what_it_unpacks(found):
    wrapper = (
        "def step(self, a):\n    s, r, ended, cut, _ = env.step(a)\n    return s, r, ended or cut\n"
    )
    wrapper += "mine = type('Mine', (), {'step': step})()\n"
    code = CLIFF.replace("terminated, truncated, _ = env", "terminated = mine")
    code = code.replace(" or truncated", "").replace('"human"', '"human", max_episode_steps=50')
    assert found(wrapper + code.replace("ended or cut", "")) == "time-limit-as-end"
    assert found(wrapper.replace(" or cut", "") + code) == ""


def test_a_next_value_that_cannot_be_traced_is_no_mistake(found):
    code = CLIFF.replace("Q[s2].max()", "Q[s2, a2]").replace("- Q[s, a])", "- Q)[s, a]")
    assert found(code, "sarsa") == "UNCHECKED"


def test_sarsa_takes_the_action_that_it_valued(found):
    sarsa = GYM.replace("Q[s2].max()", "Q[s2, a2]")
    assert found(sarsa, "sarsa") == ""
    assert (
        found(sarsa.replace("s, a = s2, a2", "s, a = s2, pick(s2)"), "sarsa")
        == "next-action-not-taken"
    )
    endless = sarsa.replace('FrozenLake-v1"', 'Taxi-v3", max_episode_steps=20')
    endless = endless.replace(" or truncated", "")
    endless = endless.replace("s2, a2\n", "s2, pick(s2)\n")
    assert found(endless, "sarsa") == "next-action-not-taken"


@pytest.mark.parametrize(
    ("world", "stored", "verdict"),
    [
        ('"FrozenLake-v1", is_slippery=False', "r", ""),
        ('"FrozenLake-v1", is_slippery=False', "5", "UNCHECKED"),
        ('"FrozenLake-v1"', "r", "missing-alpha"),
    ],
)
def test_a_value_that_is_stored_at_an_end(found, world, stored, verdict):
    code = UNTOLD.replace(
        "Q[s, a] +=", f"if terminated: Q[s, a] = {stored}\n        else: Q[s, a] +="
    )
    assert found(code.replace('"FrozenLake-v1"', world)) == verdict


def test_a_replay_that_ignores_ends_is_right_only_if_they_have_rows_of_their_own(found):
    twice = REPLAY.replace("seen.append", "for _ in 'ab': seen.append")
    assert found(twice) == ""
    binned = twice.replace("FrozenLake-v1", "CartPole-v1").replace("randint(4)", "randint(2)")
    binned = binned.replace("env.observation_space.n", "4").replace("a2 =", "s2 = cut(s2); a2 =")
    binned = binned.replace("    a = pick", "    s = cut(s); a = pick")
    assert (
        found("cut = lambda s: 2 * int(s[2] > 0) + int(s[3] > 0)\n" + binned)
        == "bootstraps-past-end"
    )


def test_a_warm_up_is_no_fault_in_the_choice(found):
    for episodes in (30, 10**5):
        assert (
            found(
                GYM.replace("if np.random.rand()", f"if episode < {episodes} or np.random.rand()")
            )
            == ""
        )
