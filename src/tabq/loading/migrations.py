"""Bringing a file of an earlier format up to the current one. Nothing else knows of those."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Floats
from tabq.learning.tabular.experience import OUTCOME, empty_experience
from tabq.learning.tabular.own_code import unpack_settings
from tabq.problems.identity import record_of
from tabq.problems.live import LiveEnv
from tabq.problems.packing import unpack_problem
from tabq.problems.problem import Problem
from tabq.results.archive import Archive
from tabq.training.network_run import saved_training

Header = dict[str, Any]
Arrays = dict[str, Any]


def migrated(archive: Archive) -> Archive:
    kind, header, arrays = archive.kind, dict(archive.header), dict(archive.arrays)
    for migration in (_to_format_2, _to_format_3)[header["format"] - 1 :]:
        migration(kind, header, arrays)
    return Archive(kind, header, arrays)


def migrated_row(row: dict[str, str]) -> dict[str, str]:
    """A line of a comparison's CSV file. A release kept no gap, and no record of behaviour."""
    if "gap" not in row and (size := abs(float(row.get("optimal_value") or 0))):
        row = row | {"gap": str(float(row["regret"] or "nan") / size)}
    return {"behaviour": ""} | row


def migrated_behaviour(saved: str, now: str, problem: Problem, is_same_key: bool) -> str:
    """A release knew a model by its key, and a live problem by its name and settings alone."""
    if saved:
        return saved
    return now if is_same_key or isinstance(problem, LiveEnv) else f"{record_of('another')}|"


def migrated_curves(header: Header, sums: list[Floats], rows: NDArray[Any]) -> list[Floats]:
    """A release drew regret as a share of the yardstick, which is kept only if that is the gap."""
    if header["format"] < 3 and sums[2].size:
        sums[2] *= np.allclose(rows["gap"], rows["relative_regret"], equal_nan=True)
    return sums


def _to_format_2(kind: str, header: Header, arrays: Arrays) -> None:
    for part in header.keys() & {"mdp", "log"}:
        header[part] |= {"horizon": None, "average": False}
    if kind == "train":
        _table_to_format_2(header, arrays)
    elif kind == "dqn":
        _network_to_format_2(header, arrays)
    elif kind == "fit":
        rows = arrays["visits"][np.arange(len(arrays["policy"])), arrays["policy"]].sum()
        header["log"]["bins"] = None
        header["appraisal"] |= {"rows": rows, "steps": math.nan, "baseline": None}


def _table_to_format_2(header: Header, arrays: Arrays) -> None:
    header |= {"fallback": [None, ""], "counted": False}
    if header["settings"]["algorithm"] == "double-q":
        # The two tables shared one count. Their step sizes go on from there.
        arrays["learner.rule.visits"] = np.stack([arrays["learner.visits"]] * 2)
    outcomes = "learner.experience.outcomes"
    if outcomes in arrays:  # wider, and with no guesses or scatter
        arrays[outcomes] = arrays[outcomes][list(OUTCOME.names or ())].astype(OUTCOME)
        for name, blank in empty_experience(arrays["learner.q"].shape, 1)._asdict().items():
            arrays.setdefault(f"learner.experience.{name}", blank)
    if "live" in header:
        arrays["world.starts"] = np.zeros(len(arrays["learner.q"]), np.int64)
        arrays["world.to_retry"] = np.zeros(0, np.int64)


def _network_to_format_2(header: Header, arrays: Arrays) -> None:
    """It had one environment, and held each set of weights as one flat vector."""
    actions = arrays["episode_actions"].tolist()
    episode = (header["steps"] - len(actions), actions, header["episode_return"])
    header["written"], header["chosen"] = [header["written"]], []
    header["under_way"] = [episode if actions else None]
    flat = {"online": "weights", "average": "average"}
    flat |= {part: f"{part}_weights" for part in ("target", "best")}
    vectors = {part: arrays[name] for part, name in flat.items() if name in arrays}
    vectors["exp_avg"], vectors["exp_avg_sq"] = arrays["moments"]
    problem, settings = unpack_problem(header, arrays), unpack_settings(header["settings"])
    shapes = saved_training(problem, header, settings).architecture.shapes
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1]
    for part, vector in vectors.items():
        for name, piece in zip(shapes, np.split(vector, ends), strict=True):
            arrays[f"{part}.{name}"] = piece.reshape(shapes[name])


def _to_format_3(kind: str, header: Header, arrays: Arrays) -> None:
    header.setdefault("notes", [])
    if estimate := header.get("estimate"):
        fixed = estimate["grade"].get("best_fixed_action")
        names = {"random": "random play", "best_fixed": f"always choosing {fixed}"}
        leads = estimate.pop("leads", {})
        estimate["rivals"] = {key: [names[key], *lead] for key, lead in leads.items()}
    if kind == "fit":
        header["appraisal"]["too_coarse"] = ""
    if kind == "train":
        header.setdefault("counted", False)
        action, function = header["fallback"]
        said = None
        if function and "mdp" in header:  # the saved policy held all that it said
            said = [(row, [(a, 1)]) for row, a in enumerate(arrays["policy"].tolist()) if a >= 0]
        header["fallback"] = [action, function, said] if action is not None or function else None
