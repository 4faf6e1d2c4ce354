"""Answering one tab's messages. Each holds its whole scene, so a session is only a cache."""

import math
import threading
import time
from dataclasses import replace
from typing import Any

from tabq.errors import TabqError, number, one_of, whole_number
from tabq.laboratory.frames import Json, learner_frame, world_frame
from tabq.laboratory.history import history
from tabq.laboratory.learning_curves import band
from tabq.laboratory.python_code import python_code
from tabq.laboratory.scene import (
    MOST_STEPS,
    SETTINGS,
    Scene,
    Setup,
    checked,
    checked_rival,
    entries,
    moved_to,
)
from tabq.laboratory.table_size import table_size
from tabq.laboratory.timeline import LastStep, Moment, OutOfTime, Timeline, differences
from tabq.laboratory.worlds import NAMED, painted, resized, world_of
from tabq.problems.grid import Grid
from tabq.problems.problem import DEFAULT_GAMMA
from tabq.training.experiment import Experiment

WORK_SECONDS = 0.25  # of learning in one request; after that the page is told to ask again
_OF_THE_MAP = ("slip", "step_reward")
_EDITS = ("show", "step", "episode", "seek", "move", "set", "paint", "resize", "map", "open")
COMMANDS = (*_EDITS, "reset", "rival", "history", "bands", "export", "size")


class Session:
    def __init__(self) -> None:
        self._timelines: dict[str, Timeline] = {}
        self._lock = threading.Lock()
        self._deadline = 0.0

    def answer(self, message: Json) -> Json:
        """`message` has a `scene`, as a link, a command to `do`, and that command's arguments."""
        command = one_of("command", message.get("do"), COMMANDS)
        if not isinstance(link := message.get("scene"), str):
            raise TabqError("A message needs a scene, as text.")
        try:
            scene = Scene.from_link(link)
        except TabqError as error:
            raise TabqError(f"This link cannot be opened. {error}") from None
        with self._lock:
            self._deadline = time.monotonic() + WORK_SECONDS
            try:
                result = getattr(self, f"_{command}")(scene, message)
            except OutOfTime as late:
                return {"pending": late.reached, "of": scene.step}
            return self._frame(result) if isinstance(result, Scene) else result

    def experiment(self, scene: Scene) -> Experiment:
        with self._lock:
            self._deadline = math.inf
            return self._now(scene).experiment

    def _frame(self, scene: Scene) -> Json:
        link = scene.to_link()
        timelines = [self._timeline(scene)]
        if scene.rival:
            timelines.append(self._timeline(scene.of_rival(), "rival"))
        views: list[tuple[Moment, LastStep | None]] = []
        try:
            for timeline in timelines:
                views.append(timeline.view(scene.step, self._deadline))
        except OutOfTime as late:  # the command is done, and only the showing is left
            learner = len(views) + 1 if scene.rival else None
            return {"pending": late.reached, "of": scene.step, "learner": learner, "scene": link}
        moment = views[0][0]
        return {
            "scene": link,
            "step": scene.step,
            "end": scene.end,
            "changes": [change.at for change in scene.changes if isinstance(change.what, dict)],
            "by_hand": [change.at + 1 for change in scene.changes if isinstance(change.what, str)],
            "name": moment.setup["problem"] if moment.setup["problem"] in NAMED else None,
            "map": _map_text(moment),
            "world": world_frame(moment.world),
            "rival": scene.rival,
            "learners": [learner_frame(t, *view) for t, view in zip(timelines, views, strict=True)],
        }

    def _timeline(self, scene: Scene, role: str = "main") -> Timeline:
        timeline = self._timelines.get(role)
        if timeline is None or timeline.origin != scene.origin:
            timeline = self._timelines[role] = Timeline(scene.origin)
        timeline.follow(scene.changes)
        return timeline

    def _now(self, scene: Scene) -> Moment:
        return self._timeline(scene).view(scene.step, self._deadline)[0]

    def _changed(self, scene: Scene, old: Setup, news: Setup) -> Scene:
        """Go on from this step, unless the change calls for a new table."""
        new = checked(old | news)
        before, after = (world_of(setup["problem"]).grid for setup in (old, new))
        if new == old:
            return scene
        if scene.step == 0 or new["q_init"] != old["q_init"] or _layout(before) != _layout(after):
            return Scene(new, rival=scene.rival)
        return scene.branched(differences(old, new))

    def _redrawn(self, scene: Scene, now: Moment, grid: Grid) -> Scene:
        same = grid == now.world.grid
        return scene if same else self._changed(scene, now.setup, {"problem": grid.to_text()})

    # One method for each of the COMMANDS.

    def _show(self, scene: Scene, message: Json) -> Scene:
        return scene

    def _step(self, scene: Scene, message: Json) -> Scene:
        return scene.at(scene.step + whole_number("count", message.get("count", 1), 1, MOST_STEPS))

    def _episode(self, scene: Scene, message: Json) -> Scene:
        return scene.at(self._timeline(scene).end_of_episode(scene.step, self._deadline))

    def _seek(self, scene: Scene, message: Json) -> Scene:
        return scene.at(whole_number("step", message.get("step"), 0, MOST_STEPS))

    def _move(self, scene: Scene, message: Json) -> Scene:
        moves = self._now(scene).world.grid.moves
        if message.get("move") not in moves:
            raise TabqError(f"The moves in this world are: {', '.join(moves)}.")
        return scene.branched(message["move"]).at(scene.step + 1)

    def _set(self, scene: Scene, message: Json) -> Scene:
        news = entries("settings", message.get("settings"), (*SETTINGS, *_OF_THE_MAP))
        setup = scene.setup
        old_grid = world_of(setup["problem"]).grid
        shaping: dict[str, Any] = {k: number(k, news.pop(k)) for k in _OF_THE_MAP if k in news}
        if (grid := replace(old_grid, **shaping)) != old_grid:
            news["problem"] = grid.to_text()
        return self._changed(scene, setup, news)

    def _paint(self, scene: Scene, message: Json) -> Scene:
        now, cells = self._now(scene), message.get("cells")
        if not isinstance(cells, list) or len(cells) > len(now.world.grid.cells):
            raise TabqError("cells must be a list of the map's cells.")
        grid = painted(now.world.grid, cells, message.get("brush"), message.get("reward"))
        return self._redrawn(scene, now, grid)

    def _resize(self, scene: Scene, message: Json) -> Scene:
        now = self._now(scene)
        grid = now.world.grid
        grid = resized(grid, message.get("width", grid.width), message.get("height", grid.height))
        return self._redrawn(scene, now, grid)

    def _map(self, scene: Scene, message: Json) -> Scene:
        """A typed map is an edit like any other. If it gives no gamma, the present one stays."""
        if not isinstance(text := message.get("text"), str):
            raise TabqError("text must be a map.")
        grid, setup = world_of(text + "\n").grid, scene.setup
        news: Setup = {} if grid.gamma is None else {"gamma": grid.gamma}
        old = world_of(setup["problem"]).grid
        if replace(grid, gamma=old.gamma) != old:
            news["problem"] = grid.to_text()
        return self._changed(scene, setup, news)

    def _open(self, scene: Scene, message: Json) -> Scene:
        """Start again on a named world."""
        problem = message.get("problem")
        if problem not in NAMED:
            raise TabqError(f"The worlds are: {', '.join(NAMED)}.")
        return Scene(moved_to(problem, scene.setup), rival=scene.rival)

    def _reset(self, scene: Scene, message: Json) -> Scene:
        return Scene(self._now(scene).setup, rival=scene.rival)

    def _rival(self, scene: Scene, message: Json) -> Scene:
        return replace(scene, rival=checked_rival(message.get("settings")))

    def _history(self, scene: Scene, message: Json) -> Json:
        states, actions = world_of(scene.origin["problem"]).mdp.allowed.shape
        state = whole_number("state", message.get("state"), 0, states - 1)
        action = whole_number("action", message.get("action"), 0, actions - 1)
        if whole_number("learner", message.get("learner", 0), 0, 1 if scene.rival else 0):
            timeline = self._timeline(scene.of_rival(), "rival")
        else:
            timeline = self._timeline(scene)
        return history(timeline, scene.step, state, action, self._deadline)

    def _bands(self, scene: Scene, message: Json) -> Json:
        setup = scene.setup
        setups = [setup, checked(setup | scene.rival)] if scene.rival else [setup]
        return {"bands": [band(each) for each in setups]}

    def _export(self, scene: Scene, message: Json) -> Json:
        self._now(scene)  # which checks every change up to this step
        return {"code": python_code(scene)}

    def _size(self, scene: Scene, message: Json) -> Json:
        return table_size(*map(message.get, ("values", "variables", "actions")))


def _layout(grid: Grid) -> tuple[Any, ...]:
    return grid.width, grid.height, grid.moves


def _map_text(moment: Moment) -> str:
    gamma = moment.setup["gamma"]
    return replace(moment.world.grid, gamma=None if gamma == DEFAULT_GAMMA else gamma).to_text()
