"""A repair shop that chooses which jobs to take. docs/decisions.md follows it to a deployed rule.

For example: tabq solve examples/workshop.py --average
"""

FEES = {"contract": 10, "walk-in": 3}


class Workshop:
    """Ten mechanics each finish a job an hour. A job costs 1 for each hour in the shop."""

    start = (0, "none")  # the jobs in the shop, and who is calling

    def __init__(self, walk_ins=6):
        self.walk_ins = walk_ins  # an hour

    def actions(self, state):
        jobs, caller = state
        return ["refuse", "take"] if caller != "none" and jobs < 30 else ["refuse"]

    def step(self, state, answer, rng):
        jobs, caller = state
        fee = FEES[caller] if answer == "take" else 0
        jobs += answer == "take"
        refused = caller != "none" and answer == "refuse"

        rates = [6, self.walk_ins, min(jobs, 10)]
        hours = rng.exponential(1 / sum(rates))
        event = rng.choice(["contract", "walk-in", "none"], p=[r / sum(rates) for r in rates])
        after = (jobs - (event == "none"), str(event))
        return after, fee - jobs * hours, False, {"duration": hours, "refused": refused}


def thresholds(state, contracts, walk_ins):
    """Take a job while fewer than its kind's number are in the shop."""
    jobs, caller = state
    limit = {"contract": contracts, "walk-in": walk_ins, "none": 0}[caller]
    return "take" if jobs < limit else "refuse"
