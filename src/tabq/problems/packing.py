"""A problem as plain data and arrays, for a saved run."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields
from itertools import chain
from typing import Any, cast

from tabq.errors import whole_number
from tabq.problems.grid import Grid
from tabq.problems.growing import GrowingStates, saved_form
from tabq.problems.horizon import Unrolled
from tabq.problems.live import SavedEnv
from tabq.problems.mdp import MDP
from tabq.problems.parts import NamedLabels, is_plain, names_of
from tabq.problems.problem import Problem
from tabq.problems.spaces import States
from tabq.problems.waits import Waits

_COLUMNS = ("probability", "next_state", "reward", "terminated", "noise", "duration")
_ARRAYS = ("offsets", "start", *_COLUMNS)
_WAITS = tuple(f"mdp.waits.{name}" for name in Waits._fields)
_DETAILS = ("name", "gamma", "time_limit", "costs")


def pack_problem(problem: Problem) -> tuple[dict[str, Any], dict[str, Any]]:
    """Entries for the header, and arrays. `problem` is what `Problem.kept` gave."""
    if isinstance(problem, MDP):
        header, arrays = pack_mdp(problem)
        return {"mdp": header}, arrays
    assert isinstance(problem, SavedEnv)
    facts = {field.name: getattr(problem, field.name) for field in fields(problem)}
    if (states := problem.states) is not None:
        facts |= {"states": states.packed(), "state_names": states.names}
    return {"live": facts | {"actions": pack_labels(problem.actions)}}, {}


def unpack_problem(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> Problem:
    if "mdp" in header:
        return unpack_mdp(header["mdp"], arrays)
    live = dict(header["live"])
    if (packed := live["states"]) is not None:
        live["states"] = states = (
            GrowingStates.unpacked(packed) if "met" in packed else States(packed)
        )
        states.names = tuple(map(str, live.pop("state_names", states.names)))
    live["actions"], live["notes"] = unpack_labels(live["actions"]), tuple(live["notes"])
    return SavedEnv(**live)


def pack_mdp(mdp: MDP) -> tuple[dict[str, Any], dict[str, Any]]:
    horizon, mdp = mdp.horizon, mdp.base
    header = {name: getattr(mdp, name) for name in _DETAILS} | {
        "horizon": horizon,
        "average": mdp.average,
        "states": pack_labels(mdp.states),
        "actions": pack_labels(mdp.actions),
        "notes": mdp.notes,
        "map": mdp.grid and mdp.grid.to_text(),
        "measures": list(mdp.measures),
    }
    present = (name for name in _ARRAYS if getattr(mdp, name) is not None)
    arrays = {f"mdp.{name}": getattr(mdp, name) for name in present}
    arrays |= {f"mdp.measure{place}": it for place, it in enumerate(mdp.measures.values())}
    return header, arrays | dict(zip(_WAITS, mdp.waits or (), strict=False))


def unpack_mdp(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> MDP:
    measures = enumerate(header.get("measures", ()))
    mdp = MDP(
        waits=Waits(*(arrays[name] for name in _WAITS)) if _WAITS[0] in arrays else None,
        measures={str(name): arrays[f"mdp.measure{place}"] for place, name in measures},
        average=bool(header["average"]),
        states=unpack_labels(header["states"]),
        actions=unpack_labels(header["actions"]),
        notes=tuple(header["notes"]),
        grid=header["map"] and Grid.parse(header["map"]),
        **{name: header[name] for name in _DETAILS},
        **{name: arrays[f"mdp.{name}"] for name in _ARRAYS if f"mdp.{name}" in arrays},
    )
    horizon = header["horizon"]
    return Unrolled(mdp, whole_number("horizon", horizon, 1)) if horizon else mdp


def pack_labels(labels: Sequence[Hashable]) -> object:
    """Numbers, text, None and tuples of them keep their type. Any other label becomes its text."""
    if isinstance(labels, range):
        return {"range": [labels.start, labels.stop, labels.step]}
    parts = chain.from_iterable(cast(Any, labels))
    are_plain = set(map(type, labels)) == {tuple} and is_plain(tuple(parts))
    plain = list(labels if are_plain else map(saved_form, labels))  # a million are slow to convert
    return {"names": names, "labels": plain} if (names := names_of(labels)) else plain


def unpack_labels(packed: Any) -> Sequence[Hashable]:
    if not isinstance(packed, dict):
        return list(map(saved_form, packed))  # which makes JSON's lists tuples again
    if "names" in packed:
        return NamedLabels(map(saved_form, packed["labels"]), map(str, packed["names"]))
    return range(*packed["range"])
