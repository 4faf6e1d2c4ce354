import gymnasium as gym
import numpy as np
import pytest

import tabq


class Bets(gym.Env):
    """Each episode is one of some bets. `pay(bet, action, rng)` gives its reward."""

    def __init__(self, pay, bets=1, actions=2):
        self.pay = pay
        self.observation_space, self.action_space = map(gym.spaces.Discrete, (bets, actions))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bet = int(self.np_random.random() * self.observation_space.n)
        return self.bet, {}

    def step(self, action):
        return self.bet, self.pay(self.bet, action, self.np_random), True, False, {}


class Forgetful(gym.Env):
    """A cue at step `shown` says which action will pay at the end of a corridor."""

    observation_space, action_space = gym.spaces.Discrete(20), gym.spaces.Discrete(2)

    def __init__(self, shown):
        self.shown = shown

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.cue = 0, int(self.np_random.integers(2))
        return self.view(), {}

    def view(self):
        return self.place + 10 * (self.cue and self.place == self.shown)

    def step(self, action):
        self.place += 1
        is_over = self.place == 7
        return self.view(), float(is_over and action == self.cue), is_over, False, {}


def ticket(odds):
    """A sure 1, or a ticket that is worth 1.5."""
    return Bets(lambda _, action, rng: 1.5 * odds * (rng.random() < 1 / odds) if action else 1)


@pytest.fixture(autouse=True)
def brief_estimates(evaluation_steps):
    evaluation_steps(5000)


def test_it_covers_the_regret_where_a_prize_is_rare():
    runs = [tabq.train(ticket(300), steps=5000, seed=seed) for seed in range(12)]
    regrets = [0.5 * (run.policy[0] == 0) for run in runs]
    assert any(regrets)  # or there would be nothing to cover
    covered = [run.grade.regret_high >= regret for run, regret in zip(runs, regrets, strict=True)]
    assert sum(covered) >= 11


def test_it_covers_many_near_ties_without_being_useless():
    env = Bets(lambda bet, action, rng: float(rng.random() < 0.5 + 0.04 * (action == bet % 2)), 40)
    for seed in range(4):
        run = tabq.train(env, steps=20_000, seed=seed)
        regret = 0.04 * (run.policy != np.arange(40) % 2).mean()
        assert 0 < regret < run.grade.regret_high < 0.04


def test_a_default_run_does_not_stop_before_a_rare_loss_can_show():
    """Going bare saves 5, and loses 4,000,000 once in 200,000 tries: 20 on average."""

    def pay(bet, action, rng):
        return rng.normal(100, 5) - (4e6 * (rng.random() < 5e-6) if action else 5)

    run = tabq.train(Bets(pay))
    assert run.steps == 1_000_000 and run.act(0) == 0


def test_there_is_no_bound_under_a_heavy_tail():
    """Pareto claims of index 1.2 have a mean of 5 and no variance. The premium is 4."""
    env = Bets(lambda bet, action, rng: -rng.pareto(1.2) if action else -4)
    for seed in range(6):
        run = tabq.train(env, steps=10_000, seed=seed)
        assert run.grade.regret_high is None and "too slowly" in " ".join(run.summary()["notes"])


@pytest.mark.parametrize("law", ["normal", "exponential", "poisson"])
def test_a_light_tail_keeps_its_bound(law):
    env = Bets(lambda bet, action, rng: -getattr(rng, law)(1) if action else -4)
    assert tabq.train(env, steps=10_000).grade.regret_high < 0.2


def test_an_average_that_has_not_settled_gets_no_interval_or_verdict():
    """Pushing earns 2 a step until, after some 20,000 steps, it ruins. So its average is 0."""

    def step(state, action, rng):
        if state == "ruined":
            return state, rng.normal(0, 0.1)
        is_ruined = action == "push" and rng.random() < 5e-5
        return "ruined" if is_ruined else "ok", rng.normal(1 + (action == "push"), 0.1)

    machine = tabq.Simulator("ok", ["care", "push"], step, exact=False)
    graded = tabq.grade(machine, "push", average=True, baseline="care")
    assert (graded.low, graded.high, graded.baseline.verdict) == (None, None, "unclear")
    steady = tabq.evaluate(machine, "care", average=True)
    assert steady.low < 1 < steady.high


def test_a_small_bound_says_what_it_covers(tmp_path):
    run = tabq.train(Bets(lambda bet, action, rng: (action == bet) + rng.normal(), 2), steps=50_000)
    assert run.policy.tolist() == [0, 1]
    assert 5000 < run.estimate.rarest < 50_000 / 3 and "loss rarer than 1 in" in " ".join(
        str(run).split()
    )
    assert run.summary()["regret_high"] <= 0.01 * 0.5 and not run.warnings
    run.save(tmp_path / "run.npz")
    loaded = tabq.load(tmp_path / "run.npz")
    assert loaded.estimate == run.estimate
    report = " ".join(loaded.details().split())
    assert "Regret at most" in report and "a state that was never met" in report
    assert "better than random play and always choosing" in report


def test_an_unaided_run_is_bounded_too():
    """With alpha 1 the table is the last reward, so the policy is a matter of luck."""
    env = Bets(lambda bet, action, rng: action + 3 * rng.normal(), 20)
    run = tabq.train(env, steps=20_000, alpha=1, epsilon=1)
    regret = (run.policy == 0).mean()
    assert 0.1 < regret < run.grade.regret_high < regret + 0.3


class Moody(gym.Wrapper):
    def reset(self, **options):
        bet, _ = self.env.reset(**options)
        return bet, {"action_mask": [True, self.np_random.random() < 0.8]}


def drifting():
    count = iter(range(10**9))
    return Bets(lambda bet, action, rng: action * (1 if next(count) < 8000 else -1) + rng.normal())


@pytest.mark.parametrize(
    ("env", "steps", "reason"),
    [
        (Bets(lambda bet, action, rng: action, 3000, 5), 5000, "reachable actions are untried"),
        (ticket(10), 1000, "under 5,000 steps"),
        (Bets(lambda *_: 0.0), 5000, "every step has paid the same"),
        (Forgetful(shown=0), 5000, "where the episode began"),
        (Forgetful(shown=4), 5000, "the steps before it"),
        (Moody(Bets(lambda bet, action, rng: action)), 5000, "mask differs between visits"),
        (drifting(), 6000, "contradict the training data"),
    ],
)
def test_there_is_no_bound_where_the_counts_give_none(env, steps, reason):
    run = tabq.train(env, steps=steps)
    assert run.summary()["regret_high"] is None
    assert reason in " ".join(str(run).split())
    assert any(reason in note for note in run.summary()["notes"])


def test_a_cue_that_is_in_sight_raises_no_alarm():
    assert tabq.train(Forgetful(shown=6), steps=5000).grade.regret_high < 0.01


def test_rivals_share_the_luck_of_the_policy():
    """The noise is a hundred times the gain, and the same for either action."""
    env = Bets(lambda bet, action, rng: (action == bet) + 100 * rng.normal(), 2, 3)
    graded = tabq.grade(env, lambda bet: bet)
    assert graded.high - graded.low > 5
    leads = graded.evaluation.rivals
    assert [lead.verdict for lead in leads.values()] == ["better", "better"]
    assert leads["random"].gain.low < 2 / 3 < leads["random"].gain.high
    assert graded.value - graded.best_fixed_value == pytest.approx(0.5, abs=0.1)


def test_a_policy_that_loses_to_a_baseline_is_the_headline():
    env = Bets(lambda bet, action, rng: [1, 0, 5, 2][action] + rng.normal(), 1, 4)
    graded = tabq.grade(env, [[0, 1, 0, 0]])
    assert graded.best_fixed_action == 2
    assert "worse than random play or always choosing action 2" in graded.report().page.verdict


def test_compare_has_the_columns():
    bet = tabq.Simulator(
        0, [1, 1.5], lambda _, mean, rng: (0, mean + rng.normal(), True), exact=False
    )
    (row,) = tabq.compare(bet, steps=5000, seeds=1, workers=1).rows()
    assert row["regret_high"] >= 0 and row["best_fixed_value"] == pytest.approx(row["value"])
    assert row["random_value"] == pytest.approx(1.25, abs=0.3)
