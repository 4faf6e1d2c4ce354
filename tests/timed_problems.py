"""Problems whose steps take time, with answers worked apart from tabq."""

import numpy as np

from tabq import MDP, Simulator


class Admission:
    """Ten servers and two kinds of customer. The best policy earns 59.108307 an hour."""

    start, FEES = (0, 0), (10.0, 3.0)  # the jobs inside, and the kind at the door or -1

    def actions(self, state):
        jobs, kind = state
        return ["reject", "admit"] if kind >= 0 and jobs < 30 else ["reject"]

    def step(self, state, action, rng):
        jobs, kind = state
        fee = 0.0
        if action == "admit":
            jobs, fee = jobs + 1, self.FEES[kind]
        rates = [6.0, 6.0, min(jobs, 10)]
        hours = rng.exponential(1 / sum(rates))
        event = rng.choice(3, p=[rate / sum(rates) for rate in rates])
        after = (jobs - 1, -1) if event == 2 else (jobs, int(event))
        return after, fee - jobs * hours, False, {"duration": hours}


def queue(**details):
    """M/M/1/4, with arrivals at rate 2 and service at rate 3. It pays 1 for each job served."""

    def step(jobs, _, rng):
        rate = 2 + 3 * (jobs > 0)
        hours, arrives = rng.exponential(1 / rate), rng.random() < 2 / rate
        more = {"duration": hours, "waiting": jobs * hours, "lost": arrives and jobs == 4}
        return min(jobs + 1, 4) if arrives else jobs - 1, 0 if arrives else 1, False, more

    return Simulator(0, ["serve"], step, **details)


_SHARES = (2 / 3) ** np.arange(5) / ((2 / 3) ** np.arange(5)).sum()
QUEUE_SERVED = 3 * (1 - _SHARES[0])
QUEUE_MEASURES = {"lost": 2 * _SHARES[4], "waiting": _SHARES @ np.arange(5)}


def jobs(**details):
    """A long job pays 5.4 in 5 hours on average, and a short one 2 in 1. An hour's rest follows.

    So the long one is better for each step, and the short one, at 1 an hour against 0.9, by time.
    """

    def step(state, job, rng):
        if state == "rest":
            return "free", 0, False, {"duration": 1}
        pay, hours = (5.4, 5) if job == "long" else (2, 1)
        return "rest", pay, False, {"duration": rng.exponential(hours), "jobs": 1}

    return Simulator("free", ["long", "short"], step, **details)


def jobs_worth(gamma):
    """Of the long job, and the short one. E[gamma ** T] is 1 / (1 - mean log gamma)."""
    return [pay / (1 - gamma / (1 - hours * np.log(gamma))) for pay, hours in ((5.4, 5), (2, 1))]


def random_model(seed, n=4):
    """With random durations, of which some are 0, and with several closed classes at times."""
    rng = np.random.default_rng(seed)
    state, action = np.divmod(np.arange(2 * n).repeat(2), 2)
    after = np.where(rng.random(4 * n) < 0.4, state, rng.integers(n, size=4 * n))
    is_instant = (rng.random(2 * n) < 0.6).repeat(2) & (state < n - 1)
    after[is_instant] = rng.integers(state[is_instant] + 1, n)  # so that no cycle is instant
    return MDP.from_outcomes(
        n,
        2,
        state=state,
        action=action,
        next_state=after,
        probability=rng.dirichlet([2, 2], 2 * n).ravel(),
        reward=rng.normal(size=4 * n),
        duration=np.where(is_instant, 0, rng.uniform(0.1, 5, 4 * n)),
        start=0,
    )
