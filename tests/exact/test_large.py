"""Problems past the size at which dense elimination stops: answers, work done and memory."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve

import tabq
from tabq import MDP
from tabq.exact import baselines, large_chains, loops, multichain, policy_iteration
from tabq.progress import watching

N = 3001


def random_model(n, arrivals, n_actions=2, width=3, seed=0, **details):
    """`arrivals(states, draws)` gives the next states, from draws below n."""
    rng, pairs = np.random.default_rng(seed), n * n_actions
    states = np.arange(n).repeat(n_actions * width)
    return MDP(
        range(n),
        range(n_actions),
        np.arange(pairs + 1) * width,
        rng.dirichlet(np.ones(width), pairs).ravel(),
        arrivals(states, rng.integers(n, size=len(states))).astype(np.int32),
        start=np.eye(1, n)[0],
        **{"reward": rng.random((n, n_actions)), "terminated": np.zeros(len(states), bool)}
        | details,
    )


def matrix(mdp):
    going_on = mdp.probability * ~mdp.terminated
    return sparse.csr_array(
        (going_on, mdp.next_state, mdp.offsets), (mdp.allowed.size, mdp.n_states)
    )


def chain(up, reward, ends=False, stays=False):
    """Each argument is by state and action. A step that is not up is down, unless it `stays`."""
    state, action = np.indices((N, 2))
    up, reward, ends, stays = np.broadcast_arrays(state, up, reward, ends, stays)[1:]
    moves = [np.minimum(state + 1, N - 1), np.where(stays, state, np.maximum(state - 1, 0))]
    both = {"state": state, "action": action, "reward": reward, "terminated": ends}
    return MDP.from_outcomes(
        N,
        2,
        next_state=np.ravel(moves),
        probability=np.ravel([up, 1 - up]),
        start=N // 2,
        **{name: np.ravel([column, column]) for name, column in both.items()},
    )


def counted(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *a, **k: calls.append(1) or function(*a, **k))
    return calls


SHAPES = {
    "anywhere": lambda states, draws: draws,
    "a week": lambda states, draws: (states // 200 + 1) % 7 * 200 + draws % 200,
    "a pipeline": lambda states, draws: states * 10 % 1400 + draws % 10,
    "downhill": lambda states, draws: np.where(states < 50, draws, draws % np.maximum(states, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_well_mixed_average_meets_the_optimality_equations(shape, monkeypatch):
    monkeypatch.delattr(multichain, "solve_average")
    mdp = random_model(1400, SHAPES[shape])
    best = tabq.solve(mdp, average=True)
    biases, moves = best.q.max(axis=1), matrix(mdp)
    q = mdp.reward + (moves @ biases).reshape(-1, 2) - best.value
    assert np.abs(best.q - q).max() <= best.bound < 1e-11

    own, visits = moves[2 * np.arange(1400) + best.policy].T, mdp.start
    for _ in range(1000):
        visits = (visits + own @ visits) / 2
    assert visits @ biases == pytest.approx(0, abs=1e-8)
    assert tabq.evaluate(mdp, best.policy, average=True).value == pytest.approx(best.value, 1e-11)
    assert tabq.grade(mdp, best.q, average=True).regret == 0


@pytest.mark.parametrize("second", [0.0, 1.0])
def test_two_well_mixed_classes_keep_their_own_gains_and_biases(second):
    """In each class, a step pays the fall in a potential, and in the second it pays more."""
    apart = random_model(1200, lambda states, draws: states // 600 * 600 + draws % 600, 1)
    potential, in_second = np.random.default_rng(1).random(1200), np.arange(1200) >= 600
    paid = potential - matrix(apart) @ potential + second * in_second
    mdp = random_model(
        1200, lambda *_: apart.next_state, 1, reward=np.ascontiguousarray(paid[:, None])
    )
    best, means = tabq.solve(mdp, average=True), potential
    for _ in range(200):
        means = matrix(mdp) @ means
    assert best.values == pytest.approx(second * in_second, abs=1e-10)
    assert best.q[:, 0] == pytest.approx(potential - means, abs=1e-8)


@pytest.mark.parametrize(("gamma", "ending"), [(0, 0), (0.99, 0), (0.9, 0.01), (1 - 1e-9, 0.05)])
def test_a_well_mixed_policy_is_worth_what_a_direct_solve_says(gamma, ending):
    ends = np.random.default_rng(1).random(3600) < ending
    mdp = random_model(1200, SHAPES["anywhere"], 1, terminated=ends)
    values = np.linalg.solve(np.eye(1200) - gamma * matrix(mdp).toarray(), mdp.reward[:, 0])
    value = tabq.evaluate(mdp, np.zeros(1200, int), gamma=gamma).value
    assert value == pytest.approx(values[0], rel=1e-12)


def test_states_that_count_the_days_need_no_iteration(monkeypatch):
    monkeypatch.delattr(large_chains, "bicgstab")
    last = np.arange(4000).repeat(6) >= 3800
    mdp = random_model(4000, lambda s, d: (s // 200 + 1) % 20 * 200 + d % 200, terminated=last)
    values = np.zeros(4000)
    for _ in range(20):
        values = (mdp.reward + (matrix(mdp) @ values).reshape(-1, 2)).max(axis=1)
    assert tabq.solve(mdp, gamma=1).values == pytest.approx(values, rel=1e-13)


@pytest.mark.parametrize("aim", [{"average": True}, {"gamma": 0.99}, {"horizon": 2}])
def test_solving_and_its_report_hold_no_number_for_each_outcome(aim, monkeypatch):
    monkeypatch.setattr(baselines, "MOST_OUTCOMES", 0)
    mdp = random_model(1100, SHAPES["anywhere"], 20, 40)
    str(tabq.solve(mdp, **aim))  # compile
    tracemalloc.start()
    report = str(tabq.solve(MDP(**{k: vars(mdp)[k] for k in list(vars(mdp))[:8]}), **aim))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * mdp.n_outcomes and "Optimal value" in report


STATE, ACTION = np.indices((N, 2))
FIRST, LAST = STATE == 0, STATE == N - 1
CHAINS = {
    # Swimming up, the last state is held 4/7 of the time.
    "river": (0.7 * ACTION, LAST * ACTION + 0.005 * FIRST * (1 - ACTION)),
    "near tie": (1.0 * ACTION, LAST * ACTION + (1 - 1e-9) * FIRST * (1 - ACTION)),
    # From the middle, a fair walk comes to state 1,000 before the last with chance 3/4.
    "stopping": (0.5, ACTION * (1.0 + (STATE == 1000)), (ACTION == 1) | FIRST | LAST),
    "waiting": (0.5 * ACTION, 1.0 * LAST * ACTION, (FIRST | LAST) & (ACTION == 1), ACTION == 0),
    "trap": (0.5 * ACTION * ~FIRST, -1.0, LAST & (ACTION == 1), ACTION == 0),
}


@pytest.mark.parametrize(
    ("name", "aim", "value"),
    [
        ("river", {"average": True}, 4 / 7),
        ("near tie", {"average": True}, 1),
        ("stopping", {"gamma": 1}, 1.75),
        ("waiting", {"gamma": 1}, 0.5),
        ("trap", {"gamma": 1}, -np.inf),
    ],
)
def test_a_long_chain_takes_few_rounds(name, aim, value, monkeypatch):
    work = [(policy_iteration, "improved"), (multichain, "LongRun"), (loops, "_graph")]
    rounds = [counted(monkeypatch, *each) for each in work]
    best = tabq.solve(chain(*CHAINS[name]), **aim)
    assert best.value == pytest.approx(value, abs=1e-10) and best.bound < 1e-6
    assert max(map(len, rounds)) < 2 * np.log2(N)


def test_a_discounted_river_is_worth_swimming_all_the_way():
    mdp = chain(*CHAINS["river"])
    system = sparse.eye_array(N) - 0.9999 * matrix(mdp)[1::2]
    values = spsolve(system.tocsc(), mdp.expected_reward[:, 1])
    assert tabq.solve(mdp, gamma=0.9999).values == pytest.approx(values, abs=1e-6)


@pytest.mark.parametrize("kind", ["mixed", "chain"])
def test_a_long_solve_tells_its_progress_and_can_be_stopped(kind):
    def stop(done, planned, words):
        assert 0 <= done <= planned and words
        raise KeyboardInterrupt

    mdp = random_model(1400, SHAPES["anywhere"]) if kind == "mixed" else chain(*CHAINS["river"])
    with watching(stop), pytest.raises(KeyboardInterrupt):
        tabq.solve(mdp, average=True)


def test_a_chain_with_long_jumps_is_factored_and_not_iterated(monkeypatch):
    mdp = random_model(N, lambda states, draws: np.clip(states + draws % 41 - 20, 0, N - 1), 1, 9)
    iterations = counted(monkeypatch, large_chains, "_iterate")
    exact = spsolve((sparse.eye_array(N) - 0.9999 * matrix(mdp)).tocsc(), mdp.expected_reward)
    assert tabq.solve(mdp, gamma=0.9999).value == pytest.approx(exact[0]) and not iterations
