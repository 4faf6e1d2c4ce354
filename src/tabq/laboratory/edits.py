"""The commands that make one scene from another. None of them needs the learner's table."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tabq.errors import TabqError, number, whole_number
from tabq.laboratory.scene import (
    MOST_STEPS,
    SETTINGS,
    Json,
    Scene,
    Setup,
    checked,
    checked_rival,
    differences,
    entries,
)
from tabq.laboratory.worlds import NAMED, painted, resized, world_of
from tabq.problems.grid import Grid

_OF_THE_MAP = ("slip", "step_reward")


def _step(scene: Scene, message: Json) -> Scene:
    return scene.at(scene.step + whole_number("count", message.get("count", 1), 1, MOST_STEPS))


def _move(scene: Scene, message: Json) -> Scene:
    moves = world_of(scene.origin["problem"]).grid.moves  # other moves would begin a new scene
    if message.get("move") not in moves:
        raise TabqError(f"The moves in this world are: {', '.join(moves)}.")
    return scene.branched(message["move"]).at(scene.step + 1)


def _set(scene: Scene, message: Json) -> Scene:
    """A drag is one change: each of its values replaces the last, `since` the step it began at."""
    then = scene.at(min(whole_number("since", message.get("since", scene.step)), scene.step))
    news = entries("settings", message.get("settings"), (*SETTINGS, *_OF_THE_MAP))
    shaping: dict[str, Any] = {k: number(k, news.pop(k)) for k in _OF_THE_MAP if k in news}
    after = _redrawn(then, replace(then.grid, **shaping), news)
    return after if then.step == scene.step else after.at(scene.step)


def _paint(scene: Scene, message: Json) -> Scene:
    grid = painted(scene.grid, message.get("cells"), message.get("brush"), message.get("reward"))
    return _redrawn(scene, grid, {})


def _resize(scene: Scene, message: Json) -> Scene:
    grid = scene.grid
    grid = resized(grid, message.get("width", grid.width), message.get("height", grid.height))
    return _redrawn(scene, grid, {})


def _map(scene: Scene, message: Json) -> Scene:
    """A typed map is an edit like any other. If it gives no gamma, the present one stays."""
    if not isinstance(text := message.get("text"), str):
        raise TabqError("text must be a map.")
    grid, old = world_of(text + "\n").grid, scene.grid
    is_same = replace(grid, gamma=old.gamma) == old
    news = {} if grid.gamma is None else {"gamma": grid.gamma}
    return _redrawn(scene, old if is_same else grid, news)


def _open(scene: Scene, message: Json) -> Scene:
    """Start again on a named world."""
    if message.get("problem") not in NAMED:
        raise TabqError(f"The worlds are: {', '.join(NAMED)}.")
    return scene.moved_to(message["problem"])


def _redrawn(scene: Scene, grid: Grid, news: Setup) -> Scene:
    return changed(scene, news if grid == scene.grid else news | {"problem": grid.to_text()})


def changed(scene: Scene, news: Setup) -> Scene:
    """Go on from this step, unless the change calls for a new table."""
    old, new = scene.setup, checked(scene.setup | news)
    before, grid = scene.grid, world_of(new["problem"]).grid
    if new == old:
        return scene
    fits = (grid.width, grid.height, grid.moves) == (before.width, before.height, before.moves)
    if scene.step == 0 or new["q_init"] != old["q_init"] or not fits:
        return scene.restarted(new)
    return scene.branched(differences(old, new))


EDITS: dict[str, Callable[[Scene, Json], Scene]] = {
    "show": lambda scene, _: scene,
    "step": _step,
    "seek": lambda scene, message: scene.at(whole_number("step", message.get("step"))),
    "move": _move,
    "set": _set,
    "paint": _paint,
    "resize": _resize,
    "map": _map,
    "open": _open,
    "reset": lambda scene, _: scene.restarted(scene.setup),
    "rival": lambda scene, message: replace(scene, rival=checked_rival(message.get("settings"))),
}
