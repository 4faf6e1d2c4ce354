"""A fit, read back from its archive."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tabq.evaluation.intervals import Interval
from tabq.evaluation.q_table import QTable
from tabq.offline.appraisal import Appraisal, BaselineAppraisal, LogFacts
from tabq.offline.result import Fit
from tabq.problems.horizon import TimedStates
from tabq.problems.logs.bins import Bins
from tabq.problems.packing import unpack_labels
from tabq.results.archive import Archive


def unpack_fit(archive: Archive) -> Fit:
    _, header, arrays = archive
    facts, figures = _facts(header["log"]), header["appraisal"]
    shape = (len(facts.states), len(facts.actions))
    q, visits = (
        arrays["q"].astype(float).reshape(shape),
        arrays["visits"].astype(int).reshape(shape),
    )
    policy = arrays["policy"].astype(int).reshape(shape[0])
    support = np.where(policy >= 0, visits[np.arange(shape[0]), policy], 0)
    if ((support > 0) != visits.any(axis=1)).any() or not support.any():
        raise ValueError("its policy does not go with its table")
    if baseline := figures["baseline"]:
        name, value, gain, unchecked = baseline
        baseline = BaselineAppraisal(str(name), _interval(value), _interval(gain), float(unchecked))
    evaluation = Appraisal(
        _interval(figures["policy"]),
        _interval(figures["behaviour"]),
        float(figures["unchecked"]),
        int(figures["rows"]),
        float(figures["steps"]),
        baseline,
        str(figures["too_coarse"]),
        {str(name): _interval(each) for name, each in figures.get("measures", {}).items()},
    )
    settings = dict(header["settings"])
    settings |= {name: float(settings[name]) for name in ("gamma", "pessimism")}
    return Fit(
        facts,
        QTable(facts, q, policy, visits > 0, visits),
        evaluation,
        settings,
        float(header["seconds"]),
    )


def _facts(log: Mapping[str, Any]) -> LogFacts:
    if bins := log["bins"]:
        names, edges = bins
        cuts = (own and tuple(map(float, own)) for _, own in zip(names, edges, strict=True))
        bins = Bins(tuple(map(str, names)), tuple(cuts))
    states, horizon = unpack_labels(log["states"]), int(log["horizon"] or 0)
    return LogFacts(
        str(log["name"]),
        TimedStates(states, horizon) if horizon else states,
        unpack_labels(log["actions"]),
        bool(log["costs"]),
        tuple(map(str, log["notes"])),
        int(log["episodes"]),
        tuple(map(str, log["faults"])),
        bins,
        horizon or None,
        bool(log["average"]),
        log.get("typical_duration") and float(log["typical_duration"]),
    )


def _interval(packed: Iterable[float]) -> Interval:
    return Interval(*map(float, packed))
