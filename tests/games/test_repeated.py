"""Repeated games, against closed forms and against plain NumPy."""

import csv
import itertools
import json
import math

import numpy as np
import pytest

import tabq
from tabq import Game, TabqError
from tabq.games.best_replies import outcome_of
from tabq.learning.schedules import schedule_of
from tabq.problems.sources import open_problem_or_game

PD = "prisoners-dilemma"
PENNIES = Game.from_payoffs([[(1, -1), (-1, 1)], [(-1, 1), (1, -1)]], ["heads", "tails"], memory=0)


def test_the_exponential_schedule_counts_steps():
    rate = schedule_of("exp:0.5:4e-6:0.01")
    assert rate.at(7, {"steps": 250_000}) == pytest.approx(0.5 / math.e)
    assert rate.at(7, {"steps": 10**8}) == 0.01


def test_bertrand_is_the_papers_baseline():
    game = open_problem_or_game("bertrand")
    assert game.landmarks["nash"] == pytest.approx((1.47293, 0.22293), abs=1e-5)
    assert game.landmarks["monopoly"] == pytest.approx((1.92498, 0.33749), abs=1e-5)
    assert game.choices[0] == pytest.approx(np.linspace(1.42772, 1.97019, 15), abs=1e-4)
    appeal = np.exp((2 - np.array([game.choices[0][3], game.choices[1][9]])) / 0.25)
    profit = (game.choices[0][3] - 1) * appeal[0] / (1 + appeal.sum())
    assert game.payoffs[3, 9, 0] == pytest.approx(profit, abs=1e-4)
    first = tabq.train("bertrand", steps=1).q[1][100]
    assert first == pytest.approx(game.payoffs[:, :, 1].mean(axis=0) / 0.05)


def test_unequal_firms_meet_their_first_order_conditions():
    from tabq.games.bertrand import monopoly_prices, nash_prices, profits

    costs, nudges = np.array([0.5, 1, 1.2]), np.eye(3) * 1e-6
    nash, monopoly = nash_prices(costs, 0.4), monopoly_prices(costs, 0.4)

    def slopes(prices):
        return (profits(prices + nudges, costs, 0.4) - profits(prices - nudges, costs, 0.4)) / 2e-6

    assert np.diag(slopes(nash)) == pytest.approx(0, abs=1e-8)
    assert slopes(monopoly).sum(axis=1) == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    ("players", "gamma", "cycle", "values", "gaps"),
    [
        ("tit-for-tat,grim-trigger", 0.9, ("cooperate", "cooperate"), [30, 30], [0, 0]),
        # At gamma 0.2, to defect against grim is worth 5 + 0.2 / 0.8, and not 3 / 0.8.
        ("grim-trigger,grim-trigger", 0.2, ("cooperate", "cooperate"), [3.75, 3.75], [1.5, 1.5]),
        ("cooperate,always-defect", 0.9, ("cooperate", "defect"), [0, 50], [10, 0]),
        # Against win-stay-lose-shift, to defect for ever earns 5, 1, 5, 1...
        ("win-stay-lose-shift,cooperate", 0.5, ("cooperate", "cooperate"), [6, 6], [4, 4 / 3]),
    ],
)
def test_fixed_strategies_have_the_values_worked_by_hand(players, gamma, cycle, values, gaps):
    run = tabq.train(PD, players=players, gamma=gamma, stable_for=10)
    assert run.cycle == [cycle]
    assert run.values == pytest.approx(values)
    assert run.best_response_gaps == pytest.approx(gaps)


def test_a_dict_keyed_by_state_is_a_strategy():
    copies_the_first = {last: last[0] for last in itertools.product(*[["cooperate", "defect"]] * 2)}
    run = tabq.train(PD, players=["cooperate", copies_the_first], gamma=0.9, steps=1)
    assert run.values == pytest.approx([30, 30]) and run.best_response_gaps[0] == 0


def test_a_run_among_the_players_plays_as_it_did_in_that_seat(tmp_path):
    earlier = tabq.train(PD, players="cooperate,defect", steps=1, out=tmp_path / "run.npz")
    for given in (earlier, str(tmp_path / "run.npz")):
        run = tabq.train(PD, players=["defect", given], steps=1)
        assert run.cycle == [("defect", "defect")]


def test_a_learner_finds_the_best_reply_to_tit_for_tat():
    patient = tabq.train(PD, players=[{"gamma": 0.9}, "tit-for-tat"])
    assert patient.cycle == [("cooperate", "cooperate")]
    assert patient.q[0][0] == pytest.approx([30, 5 + 0.9 * 27])
    hasty = tabq.train(PD, players="q-learning gamma=0.1, tit-for-tat")
    assert hasty.act(("cooperate", "cooperate")) == "defect"
    assert patient.best_response_gaps[0] == hasty.best_response_gaps[0] == 0


def test_each_player_keeps_its_own_rule():
    run = tabq.train(PD, players="expected-sarsa alpha=0.05,random", gamma=0, steps=20_000)
    assert run.training.players[0].settings.alpha == 0.05
    assert run.q[0].mean(axis=0) == pytest.approx([1.5, 3], abs=0.6)
    assert (run.cycle, run.outcome.payoffs) == ([], pytest.approx([3, 0.5]))


def test_a_player_may_learn_by_a_rule_of_the_users_own(tmp_path):
    def best(values):
        return float(json.loads(json.dumps(values.max())))  # which Numba cannot compile

    players, path = [{"algorithm": best}, "q-learning"], tmp_path / "own.npz"
    tabq.train(PD, players=players, steps=100, out=path)
    with pytest.raises(TabqError, match="code of your own"):
        tabq.train(resume=path, steps=100)
    run = tabq.train(PD, resume=path, players=players, steps=100)
    assert np.array_equal(run.q, tabq.train(PD, steps=200).q)


@pytest.mark.parametrize(("sizes", "memory"), [((3, 2), 1), ((2, 2), 2), ((2, 3, 2), 1)])
def test_values_and_gaps_match_plain_value_iteration(sizes, memory):
    rng = np.random.default_rng(0)
    game = Game.from_payoffs(rng.normal(size=(*sizes, len(sizes))), memory=memory)
    histories = list(itertools.product(itertools.product(*map(range, sizes)), repeat=memory))
    policies = [rng.integers(size, size=len(histories)) for size in sizes]
    chances = [np.eye(size)[policy] for size, policy in zip(sizes, policies, strict=True)]
    outcome = outcome_of(game, chances, [0.6] * len(sizes), 1)

    for player, size in enumerate(sizes):
        reward, after = np.zeros((len(histories), size)), np.zeros((len(histories), size), int)
        for state, action in np.ndindex(reward.shape):
            played = tuple(action if i == player else p[state] for i, p in enumerate(policies))
            reward[state, action] = game.payoffs[played][player]
            after[state, action] = histories.index((*histories[state][1:], played))
        best = own = np.zeros(len(histories))
        for _ in range(80):
            best = (reward + 0.6 * best[after]).max(axis=1)
            own = ((reward + 0.6 * own[after]) * chances[player]).sum(axis=1)
        once = (reward + 0.6 * own[after]).max(axis=1) - own
        assert outcome.values[player] == pytest.approx(own[outcome.cycle].mean())
        assert outcome.gaps[player] == pytest.approx((best - own)[outcome.cycle].mean(), abs=1e-7)
        assert outcome.one_round_gaps[player] == pytest.approx(once[outcome.cycle].max(), abs=1e-7)


def test_it_stops_exactly_when_the_policies_have_been_stable():
    settings = {"stable_for": 50, "epsilon": "exp:1:0.01", "q_init": "random"}
    run, stepped = tabq.train(PD, **settings), tabq.train(PD, **settings, steps=1).training
    last_change, before = 1, np.array(stepped.policies)
    while stepped.steps < last_change + 50:
        stepped.advance(stepped.steps + 1)
        if (before != stepped.policies).any():
            last_change, before = stepped.steps, np.array(stepped.policies)
    assert last_change > 1
    assert (run.stopped, run.steps) == ("settled", stepped.steps)


def test_a_run_that_does_not_settle_says_so():
    run = tabq.train(PENNIES, epsilon=0.1, steps=200_000)
    assert not run.summary()["settled"]
    assert "did not settle" in run.warnings[0]
    assert "NOT settled" in repr(run)
    assert "no guarantee" in repr(run)
    assert sorted(run.best_response_gaps) == pytest.approx([0, 2 / 0.05])


def test_an_opponent_makes_an_ordinary_problem(tmp_path):
    assert tabq.solve(PD, opponent="tit-for-tat").value == pytest.approx(3 / 0.05)
    assert tabq.solve(PD, opponent="random", side=2).value == pytest.approx(3 / 0.05)
    assert tabq.solve(PD, opponent="defect", horizon=7).value == pytest.approx(7)
    run = tabq.train(PD, players=["cooperate", lambda state: "cooperate"], steps=1)
    run.save(tmp_path / "kind.npz")
    assert tabq.solve(PD, opponent=tmp_path / "kind.npz").value == pytest.approx(5 / 0.05)


def test_a_saved_run_opens_and_resumes_exactly(tmp_path):
    path, settings = tmp_path / "run.npz", {"prices": 4, "players": "q-learning alpha=0.1,random"}
    whole = tabq.train("bertrand", steps=5000, **settings)
    part = tabq.train("bertrand", steps=1234, out=[path, tmp_path / "q.csv"], **settings)
    assert tabq.load(path).summary() == part.summary()
    for problem in (None, "bertrand"):
        rest = tabq.train(problem, resume=path, steps=5000 - 1234)
        assert np.array_equal(rest.q, whole.q)
    assert np.array_equal(tabq.train("bertrand", **whole.settings).q, whole.q)
    assert len((tmp_path / "q.csv").read_text().splitlines()) == 1 + 16 * 4
    with pytest.raises(TabqError, match=r"alpha was 0\.15"):
        tabq.train(resume=path, alpha=0.3)
    with pytest.raises(TabqError, match="other options"):
        tabq.train("bertrand", resume=path, prices=5)


def test_the_pricing_experiment_resumes_and_is_near_the_papers(tmp_path):
    path = tmp_path / "runs.csv"
    tabq.compare("bertrand", seeds=10, out=path)
    comparison = tabq.compare("bertrand", seeds=24, out=path, plot=tmp_path / "gain.png")
    assert comparison.resumed == 10
    # A run's deviation is 0.106, so this is three standard errors.
    assert comparison.summary()["ranking"][0]["profit_gain"] == pytest.approx(0.85, abs=0.065)
    rows, alone = list(csv.DictReader(path.open())), tabq.train("bertrand", seed=5)
    assert float(rows[5]["profit_gain"]) == alone.profit_gain
    assert json.loads(rows[5]["best_response_gaps"]) == alone.best_response_gaps
    # The rival answers a cut with a cut of its own, and then forgives.
    rival = comparison.ranking[0].curves.path(1, np.arange(18)).mean
    assert rival[3] < rival[2] - 0.05 < rival[-1]
    assert len(alone.plot().axes[0].lines[0].get_ydata()) == 18


def test_two_swept_settings_make_a_heat_map():
    swept = tabq.compare("bertrand", prices=[4, 15], alpha=[0.1, 0.2, 0.3], steps=500, seeds=2)
    cells = swept.plot().axes[0].images[0].get_array()
    assert cells.shape == (2, 3)
    assert cells[1, 0] == swept["prices 15, alpha 0.1"].profit_gain.estimate
    assert "12 of the 12 runs did not settle" in repr(swept)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Game.from_payoffs([[3, 0], [5, 1]]), r"shape \(2, 2\).*dstack"),
        (lambda: Game.from_payoffs(np.zeros((2, 2, 3))), r"shape \(2, 2, 3\)"),
        (lambda: Game.from_payoffs([[(1, 2)], [(1,)]]), "equal length"),
        (lambda: Game.from_payoffs(np.full((2, 2, 2), np.nan)), r"payoffs\[0, 0, 0\] is nan"),
        (lambda: Game.from_payoffs(np.zeros((2, 2, 2)), ["a", "a"]), "names"),
        (lambda: tabq.train("bertrand", firms=9), "38,443,359,375 states"),
        (lambda: tabq.train("bertrand", memory=30), r"about 10\^71 states"),
        (lambda: tabq.train("bertrand", costs="1,1,1"), "each of the 2 firms"),
        (lambda: tabq.train(PD, firms=3), "firms applies to"),
        (lambda: tabq.train("gridworld", memory=2), "applies to a repeated game"),
        (lambda: tabq.train(PD, players="tit-for-tat"), "has 2 players"),
        (lambda: tabq.train(PD, players="sarsa,tit-for-tot"), "Did you mean tit-for-tat"),
        (lambda: tabq.train(PD, players=["sarsa", lambda s: "flee"]), "chooses 'flee'"),
        (lambda: tabq.train(PD, players="sarsa alpha=7,random"), "For player 1: alpha"),
        (lambda: tabq.train(PD, gamma=1), "never ends"),
        (lambda: tabq.train(PD, episodes=5), "no episodes"),
        (lambda: tabq.solve(PD), "--opponent"),
        (lambda: tabq.train(PD, out="rules.md"), "rules.md"),
    ],
)
def test_bad_input_gets_a_clear_message(call, message):
    with pytest.raises(TabqError, match=message):
        call()
