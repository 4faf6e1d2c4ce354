"""Bringing a file of an earlier format up to the current one. Nothing else knows of those."""

import math
from typing import Any

import numpy as np

from tabq.learning.tabular.experience import OUTCOME, empty_experience
from tabq.learning.tabular.own_code import unpack_settings
from tabq.problems.packing import unpack_problem
from tabq.results.archive import Archive
from tabq.training.network_run import saved_training

Header = dict[str, Any]
Arrays = dict[str, Any]


def migrated(archive: Archive) -> Archive:
    kind, header, arrays = archive.kind, dict(archive.header), dict(archive.arrays)
    for migration in (_to_format_2, _to_format_3)[header["format"] - 1 :]:
        migration(kind, header, arrays)
    return Archive(kind, header, arrays)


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
    if (
        outcomes := "learner.experience.outcomes"
    ) in arrays:  # wider, and with no guesses or scatter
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
    header |= {
        "written": [header["written"]],
        "under_way": [episode if actions else None],
        "chosen": [],
    }
    flat = {
        "online": "weights",
        "target": "target_weights",
        "average": "average",
        "best": "best_weights",
    }
    vectors = {part: arrays[name] for part, name in flat.items() if name in arrays}
    vectors["exp_avg"], vectors["exp_avg_sq"] = arrays["moments"]
    problem = unpack_problem(header, arrays)
    shapes = saved_training(
        problem, header, unpack_settings(header["settings"])
    ).architecture.shapes
    ends = np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1]
    for part, vector in vectors.items():
        for name, piece in zip(shapes, np.split(vector, ends), strict=True):
            arrays[f"{part}.{name}"] = piece.reshape(shapes[name])


def _to_format_3(kind: str, header: Header, arrays: Arrays) -> None:
    header.setdefault("notes", [])
    if estimate := header.get("estimate"):
        names = {
            "random": "random play",
            "best_fixed": f"always choosing {estimate['grade'].get('best_fixed_action')}",
        }
        leads = estimate.pop("leads", {})
        estimate["rivals"] = {key: [names[key], *lead] for key, lead in leads.items()}
    if kind == "fit":
        header["appraisal"]["too_coarse"] = ""
    if kind == "train":
        header.setdefault("counted", False)
        action, function = header["fallback"]
        # With a model, the saved policy held all that a function said.
        said = [
            (row, [(a, 1)])
            for row, a in enumerate(arrays["policy"].tolist())
            if function and a >= 0
        ]
        is_given = action is not None or function
        header["fallback"] = (
            [action, function, said if "mdp" in header else None] if is_given else None
        )
