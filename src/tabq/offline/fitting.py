"""`tabq.fit`: Q-learning from a log, and an estimate of the result that does not flatter it."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from tabq.arrays import Ints
from tabq.compiling import work_clock
from tabq.errors import TabqError
from tabq.evaluation.q_table import QTable
from tabq.exact.evaluation import as_chances
from tabq.interruption import interruptible
from tabq.offline.appraisal import Appraisal, LogFacts
from tabq.offline.baseline import BaselineRule, read_rule, value_rule
from tabq.offline.batch_q import batch_q
from tabq.offline.cross_validation import cross_validate
from tabq.offline.objectives import FitObjective
from tabq.offline.result import Fit
from tabq.offline.rows import LoggedRows
from tabq.offline.uncertainty import Appraiser
from tabq.offline.within_bins import allowing_for, hidden_by_bins
from tabq.problems.aims import aim_in
from tabq.problems.horizon import TimedStates
from tabq.problems.logs.reading import Log, read_log
from tabq.problems.logs.splitting import Split
from tabq.problems.parts import parts_of
from tabq.results.outputs import Outputs
from tabq.settings.commands import FitSettings
from tabq.settings.declaration import checked, defaults, documented

_READING = ("start", "columns", "sheet", "bins")


@documented(FitSettings)
@interruptible()
def fit(*logs: object, **settings: Unpack[FitSettings]) -> Fit:
    """Learn a policy from files, data frames or arrays of logged steps, which make one log.

    At a `pessimism` of 0 the table is Q-learning's own fixed point. `seed` fixes which rows are
    held out, and has no effect on the table.
    """
    given = defaults(FitSettings) | checked(FitSettings, settings)
    facts = LogFacts("", (), (), **aim_in(given))
    given["gamma"] = facts.discount(given.get("gamma"))
    aim = FitObjective(given["gamma"], facts.horizon, facts.average)
    sources = [one for log in logs for one in (log if isinstance(log, list | tuple) else [log])]
    baseline, ask = given.pop("baseline", None), given.pop("ask", ())
    out, plot = given.pop("out", None), given.pop("plot", None)
    outputs = Outputs(Fit.suffixes, out, plot, [*sources, baseline])
    if aim.average and "start" in given:
        raise TabqError("start does not go with average, which is the same from any start.")

    log = read_log(logs, **{name: given[name] for name in _READING if name in given})
    asked = [ask] if isinstance(ask, str) or not np.iterable(ask) else list(ask)
    asked = [log.bins.label(state) if log.bins else state for state in asked]
    began, aim = work_clock(), aim.for_log(log)
    appraiser = Appraiser(log, aim)
    rows, start, bins = appraiser.rows, appraiser.start, Split.of(log) if log.bins else None
    rule = None if baseline is None else read_rule(baseline, log, aim)
    facts = _facts(log, aim, rows, rule.notes if rule else ())
    measured = {name: replace(log, reward=amounts) for name, amounts in log.measures.items()}
    del log  # a large one needs the room

    q, values, policy, *_ = batch_q(rows, appraiser.whole, aim.gamma, given["pessimism"])
    measures = {
        name: Appraiser(own, aim).given(as_chances(policy, len(rows.actions))).interval
        for name, own in measured.items()
    }
    appraisal = _appraisal(appraiser, policy, rule, bins, given)._replace(measures=measures)
    appraisal = appraisal.divided_by(aim.steps)
    if aim.average:
        q = q - start.chances @ values  # differential values, as the solver's are
    if np.isinf(values[start.chances > 0]).any():
        doom = (
            "From some starts, the logged steps may loop at a loss for ever. The figures count "
            f"about {rows.longest(1):,.0f} steps of that. A gamma below 1 gives a finite answer."
        )
        facts = replace(facts, faults=(*facts.faults, doom))
    table = QTable(facts, q, policy, rows.visits > 0, rows.visits)
    result = Fit(facts, table, appraisal, given, work_clock() - began, asked)
    outputs.write(result)
    return result


def _appraisal(
    appraiser: Appraiser,
    policy: Ints,
    rule: BaselineRule | None,
    bins: Split | None,
    settings: dict[str, Any],
) -> Appraisal:
    usual = appraiser.on_whole_log(appraiser.every)
    held_out = cross_validate(appraiser, policy, settings["pessimism"], settings["seed"])
    judge = Appraiser(rule.finer.log(), appraiser.aim) if rule and rule.finer else appraiser
    found = Appraisal(
        held_out.interval,
        appraiser.interval(usual, usual.value),
        held_out.unchecked,
        held_out.fitted.rows,
        float(held_out.fitted.visits @ appraiser.rows.known),
        rule and value_rule(rule, judge, held_out, policy),
    )
    if bins is None:
        return found
    chances = as_chances(policy, len(appraiser.rows.actions))
    hidden = hidden_by_bins(bins, appraiser, [chances, 0 * chances])
    hidden += hidden_by_bins(rule.finer or bins, judge, [rule.chances]) if rule else []
    return allowing_for(found, *hidden)


def _facts(log: Log, aim: FitObjective, rows: LoggedRows, more_notes: tuple[str, ...]) -> LogFacts:
    notes = (*log.notes, *more_notes)
    if aim.average:
        notes = tuple(note for note in notes if note != log.start.note)
        if dropped := len(log.state) - rows.n_rows:
            notes += (f"Rows that lead only to where the log stops ({dropped:,}) were left out.",)
    visits = rows.visits[: len(log.states)]
    return LogFacts(
        log.name,
        TimedStates(log.states, aim.horizon) if aim.horizon else log.states,
        log.actions,
        log.costs,
        notes,
        log.episodes,
        _too_many_states(log, visits) + _faults(log, visits, aim),
        log.bins,
        aim.horizon,
        aim.average,
        aim.unit,
    )


def _too_many_states(log: Log, visits: Ints) -> tuple[str, ...]:
    rows, states = len(log.state), np.count_nonzero(visits.any(axis=1))
    is_measured = any(isinstance(x, float) for label in log.states[:99] for x in parts_of(label))
    if rows >= 20 and states > 2 / 3 * rows:
        fault = f"Nearly every row is a new state: {states:,} in {rows:,} rows."
    elif is_measured and states > max(50, rows / 20):
        fault = f"Each distinct reading is a state of its own: {states:,} in {rows:,} rows."
    else:
        return ()
    remedy = "Use fewer --bins" if log.bins else "Cut readings into ranges, as with --bins 5"
    return (f"{fault} Little can be learned about each. {remedy}, or leave out some columns.",)


def _faults(log: Log, visits: Ints, aim: FitObjective) -> tuple[str, ...]:
    found = []
    lost = np.count_nonzero((visits.sum(axis=1) == 0)[log.next_state] & ~log.terminated)
    if lost and not aim.average:
        found.append(
            f"In {lost:,} of the rows an unfinished episode reaches a state that the log never "
            "acts in. The policy treats that as the worst that could happen."
        )
    if not log.reward.any():
        found.append("Every reward in the log is 0, so it cannot show what any action is worth.")
    elif (visits > 0).sum(axis=1).max() == 1:
        found.append("The log tries only one action in each state, so there is nothing to choose.")
    return tuple(found)
