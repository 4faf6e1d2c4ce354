"""What bins hide from an estimate.

An action's rows may lie at other readings of a bin than those where a policy would take it: staff
went by the exact reading, or the policy arrives differently. So the policy is valued again on
bins that are cut finer, and its interval is stretched as far as that moves it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tabq.arrays import Floats
from tabq.evaluation.intervals import Interval
from tabq.offline.appraisal import Appraisal
from tabq.offline.uncertainty import Appraiser, Judged
from tabq.problems.logs.splitting import Split


class Hidden(NamedTuple):
    below: float = 0.0  # how far an interval must be stretched
    above: float = 0.0
    bias: float = 0.0  # what of that is not for noise, and so would not shrink in a longer log
    column: str = ""  # the one that matters most, or several that do together

    def stretch(self, interval: Interval) -> Interval:
        return Interval(interval.value, interval.low - self.below, interval.high + self.above)

    def outweighs(self, interval: Interval) -> bool:
        """Finer bins hide something too, which is small only where these hide little."""
        return self.bias > interval.high - interval.low + 1e-9 * abs(interval.value)


def hidden_by_bins(split: Split, appraiser: Appraiser, rules: Sequence[Floats]) -> list[Hidden]:
    """For each table of chances. The parts are cut to suit the first."""
    visits, n_states = appraiser.rows.visits, len(split.parents)
    taken = np.where((rules[0] > 0) & (visits > 0), visits, np.inf)
    rarest = taken.reshape(-1, n_states, visits.shape[1]).min(axis=0).argmin(axis=1)
    finer: list[dict[str, Judged]] = [{} for _ in rules]
    for name, direction in split.directions().items():
        parts = split.along(direction, rarest)
        judge = Appraiser(parts.log(), appraiser.aim)
        places = appraiser.aim.at_every_step(parts.parents, n_states)
        for found, chances in zip(finer, rules, strict=True):
            found[name] = judge.given(chances[places])
        del parts, judge  # a large log needs the room
    return list(map(_hidden, map(appraiser.given, rules), finer))


def allowing_for(
    found: Appraisal, own: Hidden, usual: Hidden, rule: Hidden | None = None
) -> Appraisal:
    """With what is hidden of the policy, of the logged behaviour and of any baseline."""
    policy, baseline, too_coarse = own.stretch(found.policy), found.baseline, ""
    if own.outweighs(found.policy):
        policy, too_coarse = Interval(policy.value), own.column
    if baseline and rule:
        value, gain = rule.stretch(baseline.value), baseline.gain
        if rule.outweighs(baseline.value):
            value, too_coarse = Interval(value.value), too_coarse or rule.column
        if gain != (0, 0, 0):  # or else they are one policy, whatever that is worth
            both = Hidden(own.below + rule.above, own.above + rule.below)
            gain = Interval(gain.value) if too_coarse else both.stretch(gain)
        baseline = baseline._replace(value=value, gain=gain)
    behaviour = usual.stretch(found.behaviour)
    return found._replace(
        policy=policy, behaviour=behaviour, baseline=baseline, too_coarse=too_coarse
    )


def _hidden(coarse: Judged, finer: dict[str, Judged]) -> Hidden:
    if not coarse.interval.is_bounded:
        return Hidden()
    value, low, high = coarse.interval
    bias, name = max(
        (abs(one.interval.value - value) + one.at_stake - coarse.at_stake, name)
        for name, one in finer.items()
    )
    intervals = [coarse.interval, *(one.interval for one in finer.values())]
    _, lows, highs = zip(*intervals, strict=True)
    return Hidden(low - min(lows), max(highs) - high, bias, name)
