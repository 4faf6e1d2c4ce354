"""How one Q-value got to where it is."""

from tabq.laboratory.scene import Json
from tabq.laboratory.timeline import Timeline

HISTORY_STEPS = 1000  # how far back every single change of a value is found


def history(timeline: Timeline, step: int, state: int, action: int, deadline: float) -> Json:
    """One pair's value up to `step`: sampled at first, and then change by change."""
    since = max(step - HISTORY_STEPS, 0)
    moment = timeline.reach(since, deadline)
    early = sorted(at for at in timeline.samples if at < moment.steps)
    points = [(at, float(timeline.samples[at].q[state, action])) for at in early]
    latest: Json | None = None

    def value() -> float:
        return float(moment.training.learner.q[state, action])

    points.append((moment.steps, value()))
    while moment.steps < step:
        old, update = value(), timeline.step(moment).update
        is_own = (update.state, update.action) == (state, action)
        if is_own or value() != old:
            # Planning, traces and a second table all change a value other than by its own update.
            is_plain = is_own and (update.old, update.new) == (old, value())
            latest = {"step": moment.steps, "old": old, "new": value(), "own": is_own}
            latest |= {"target": update.target if is_plain else None}
            latest |= {"algorithm": moment.setup["algorithm"]}
            points += [(moment.steps, old), (moment.steps, value())]
    return {"points": [*points, (step, value())], "latest": latest, "since": since}
