"""How good are `tabq fit`'s policies, and how honest are its intervals?

    python benchmarks/offline.py regret      true regret at each pessimism
    python benchmarks/offline.py coverage    how often the interval holds the truth, and its width
    python benchmarks/offline.py aims        the same under each objective, and for a baseline

Logs are drawn from known problems, under three behaviours and at three sizes. Regret and width
are shares of the gap between the optimal policy and a random one. Where a log gives no advice,
the policy is taken to act at random. A log that gets no interval is not a miss.
`pip install --no-deps icu-sepsis` adds that problem.
"""

import argparse
import sys
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
from logged_problems import cases

import tabq
from tabq.offline.batch_q import batch_q
from tabq.offline.logging_episodes import LogBudget, Rows, simulated_rows
from tabq.offline.rows import LoggedRows
from tabq.offline.samples import LogSample
from tabq.problems.logs.reading import read_log

SIZES = (1, 10, 100)
PESSIMISMS = (0, 0.5, 1, 1.5, 2, 3, 5)


class Truth:
    def __init__(self, case):
        self.mdp, self.gamma, self.rows = case
        best, allowed = tabq.solve(self.mdp, gamma=self.gamma), self.mdp.allowed
        self.random = allowed / np.maximum(1, allowed.sum(axis=1, keepdims=True))
        habit = self.random * np.random.default_rng(1).gamma(0.5, size=allowed.shape)
        habit /= np.maximum(1e-300, habit.sum(axis=1, keepdims=True))
        self.behaviours = {
            "random": self.random,
            "habit": 0.8 * habit + 0.2 * self.random,
            "skilled": 0.7 * np.eye(self.mdp.n_actions)[best.policy] * allowed + 0.3 * self.random,
        }
        self.best, self.gap = best.value, best.value - self.worth(self.random)

    def worth(self, chances):
        return tabq.evaluate(self.mdp, chances, gamma=self.gamma).value

    def worth_of(self, states, actions, policy):
        return self.worth(self.chances(states, actions, policy))

    def chances(self, states, actions, policy):
        chances, acting = self.random.copy(), policy >= 0
        chosen = np.array(actions)[policy[acting]]
        chances[np.array(states)[acting]] = np.eye(self.mdp.n_actions)[chosen]
        return chances

    def logs(self, seeds):
        """Odd seeds give a bare log, with no episode or truncated column."""
        for (name, chances), size, seed in product(self.behaviours.items(), SIZES, seeds):
            budget = LogBudget(size * self.rows, 2**62, self.mdp.time_limit or 2**62)
            batches = simulated_rows(self.mdp, chances, budget, seed * 1000 + size)
            columns = map(np.concatenate, zip(*batches, strict=True))
            frame = pd.DataFrame(dict(zip(Rows._fields, columns, strict=True)))
            del frame["duration"]
            yield name, size, frame.drop(columns=["episode", "truncated"] if seed % 2 else [])


def regret(truths, seeds):
    shares = defaultdict(lambda: defaultdict(list))
    for name, truth in truths.items():
        for _, _, frame in truth.logs(seeds):
            log = read_log([frame])
            rows = LoggedRows(log)
            whole = LogSample(rows, rows.whole[np.newaxis])
            for pessimism in PESSIMISMS:
                policy = batch_q(rows, whole, truth.gamma, pessimism).policy
                lost = truth.best - truth.worth_of(log.states, log.actions, policy)
                shares[pessimism][name].append(min(2, lost / truth.gap))  # it may be infinite
    table = pd.DataFrame(shares).map(np.mean)
    table.loc["mean"] = table.mean()
    print("Mean regret, by pessimism", table.round(3).to_string(), sep="\n")


def coverage(truths, seeds):
    records = []
    for name, truth in truths.items():
        usual = {key: truth.worth(chances) for key, chances in truth.behaviours.items()}
        for behaviour, size, frame in truth.logs(seeds):
            fit = tabq.fit(frame, gamma=truth.gamma)
            worth, slack = truth.worth_of(fit.states, fit.actions, fit.policy), 1e-9 * truth.gap
            _, low, high = fit.behaviour
            records.append(
                {
                    "problem": name,
                    "size": f"x{size}",
                    "episode column": "episode" in frame,
                    "covered": fit.low - slack <= worth <= fit.high + slack,
                    "truth below": worth < fit.low - slack,
                    "behaviour covered": low - slack <= usual[behaviour] <= high + slack,
                    "claims gain": fit.improves,
                    "false claim": fit.improves and worth < usual[behaviour],
                    "no interval": np.isinf(fit.low),
                    "width": (fit.high - fit.low) / truth.gap if np.isfinite(fit.low) else np.nan,
                }
            )
        own = [record["covered"] for record in records if record["problem"] == name]
        print(f"{name}: {sum(own)} of {len(own)} covered", file=sys.stderr)
    fits = pd.DataFrame(records)
    by_size = fits.groupby(["problem", "size"], sort=False).agg(
        dict.fromkeys(["covered", "behaviour covered", "no interval", "false claim"], "mean")
        | {"width": "median"}
    )
    print("Coverage and median width", by_size.round(3).to_string(), sep="\n")
    rates = fits.drop(columns=["problem", "size", "width"])
    print(rates.groupby("episode column").mean().round(3).to_string())
    print(f"{len(fits):,} logs: {fits.covered.mean():.1%} covered")


def aims(truths, seeds):
    """The baseline is the best policy at gamma 0.5, which is too short-sighted."""
    records = []
    for (name, truth), aim in product(truths.items(), ({}, {"horizon": 12}, {"average": True})):
        if "average" in aim and truth.mdp.can_end:
            continue
        mdp, aim = truth.mdp, aim or {"gamma": truth.gamma}
        rule = tabq.solve(mdp, gamma=0.5).policy
        chances = np.where(rule[:, None] < 0, truth.random, np.eye(mdp.n_actions)[rule])
        own = tabq.evaluate(mdp, np.tile(chances, (aim.get("horizon", 1), 1)), **aim).value
        for _, size, frame in truth.logs(seeds):
            if not set(rule[frame.state]) <= set(frame.action):
                continue  # a baseline may only name actions that the log knows
            fit = tabq.fit(frame, baseline=lambda state, rule=rule: rule[state], **aim)
            states = fit.problem.base.states
            steps = [
                truth.chances(states, fit.actions, p) for p in fit.policy.reshape(-1, len(states))
            ]
            worth, slack = tabq.evaluate(mdp, np.vstack(steps), **aim).value, 1e-9 * truth.gap
            records.append(
                {
                    "problem": name,
                    "aim": next(iter(aim)),
                    "size": size,
                    "covered": fit.low - slack <= worth <= fit.high + slack,
                    "baseline covered": fit.baseline.low - slack
                    <= own
                    <= fit.baseline.high + slack,
                    "gain covered": fit.gain.low - slack <= worth - own <= fit.gain.high + slack,
                }
            )
    fits = pd.DataFrame(records)
    print(fits.groupby(["problem", "aim", "size"], sort=False).mean().round(2).to_string())
    by_aim = fits.drop(columns=["problem", "size"]).assign(logs=1).groupby("aim").sum()
    print(by_aim.to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["regret", "coverage", "aims"])
    parser.add_argument("--seeds", type=int, default=10, help="for each behaviour and size")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--only", nargs="+", help="the names of some problems")
    parser.add_argument("--without", nargs="+", default=[])
    given = parser.parse_args()
    known = {name: case for name, case in cases().items() if name not in given.without}
    chosen = {name: Truth(case) for name, case in known.items() if name in (given.only or [name])}
    measure = {"regret": regret, "coverage": coverage, "aims": aims}[given.what]
    measure(chosen, range(given.first_seed, given.first_seed + given.seeds))
