"""Answering one tab's messages. Each holds its whole scene, so a session is only a cache."""

import math
import threading
import time

from tabq.errors import TabqError, number, one_of, whole_number
from tabq.laboratory.advice import Rehearsal
from tabq.laboratory.edits import EDITS
from tabq.laboratory.frames import scene_frame
from tabq.laboratory.history import history
from tabq.laboratory.learning_curves import band
from tabq.laboratory.python_code import python_code
from tabq.laboratory.scene import Json, Scene
from tabq.laboratory.timeline import OutOfTime, Timeline
from tabq.laboratory.worlds import world_of
from tabq.training.experiment import Experiment

WORK_SECONDS = 0.25  # of learning in one request; after that the page is told to ask again
COMMANDS = (*EDITS, "episode", "history", "advice", "bands", "export", "size")


class Session:
    def __init__(self) -> None:
        self._timelines: dict[int, Timeline] = {}  # by learner
        self._rehearsal: Rehearsal | None = None
        self._lock, self._bands_lock = threading.Lock(), threading.Lock()

    def answer(self, message: Json) -> Json:
        """`message` has a `scene`, as a link, a command to `do`, and that command's arguments."""
        command = one_of("command", message.get("do"), COMMANDS)
        if not isinstance(link := message.get("scene"), str):
            raise TabqError("A message needs a scene, as text.")
        try:
            scene = Scene.from_link(link)
        except TabqError as error:
            raise TabqError(f"This link cannot be opened. {error}") from None
        learner = whole_number("learner", message.get("learner", 0), 0, int(bool(scene.rival)))
        deadline = time.monotonic() + WORK_SECONDS
        try:
            if command == "advice":  # these two are long work, which must not hold up a step
                return self._rehearsing(scene, learner, deadline).go_on()
            if command == "bands":
                with self._bands_lock:  # the second of two requests for them finds them cached
                    return {"bands": [band(**own.setup) for own in scene.of_each_learner()]}
            with self._lock:
                return self._do(command, scene, learner, message, deadline)
        except OutOfTime as late:
            return {"pending": late.reached, "of": scene.step}

    def experiment(self, scene: Scene) -> Experiment:
        with self._lock:
            return self._timeline(scene).view(scene.step, math.inf).moment.experiment

    def _rehearsing(self, scene: Scene, learner: int, deadline: float) -> Rehearsal:
        with self._lock:
            last = self._rehearsal
            if last is None or (last.scene, last.learner) != (scene, learner):
                moment = self._timeline(scene, learner).view(scene.step, deadline).moment
                last = self._rehearsal = Rehearsal(scene, learner, moment)
            return last

    def _do(self, command: str, scene: Scene, learner: int, message: Json, deadline: float) -> Json:
        match command:
            case "episode":
                end = self._timeline(scene).end_of_episode(scene.step, deadline)
                return self._frame(scene.at(end), deadline)
            case "history":
                states, actions = world_of(scene.origin["problem"]).mdp.allowed.shape
                state = whole_number("state", message.get("state"), 0, states - 1)
                action = whole_number("action", message.get("action"), 0, actions - 1)
                return history(self._timeline(scene, learner), scene.step, state, action, deadline)
            case "export":
                self._timeline(scene).view(scene.step, deadline)  # which checks every change so far
                return {"code": python_code(scene)}
            case "size":
                return _table_size(message)
        return self._frame(EDITS[command](scene, message), deadline)

    def _frame(self, scene: Scene, deadline: float) -> Json:
        views = []
        for learner in range(2 if scene.rival else 1):
            try:
                views.append(self._timeline(scene, learner).view(scene.step, deadline))
            except OutOfTime as late:  # the command is done, and only the showing is left
                pending = {"pending": late.reached, "of": scene.step, "scene": scene.to_link()}
                return pending | {"learner": learner + 1 if scene.rival else None}
        return scene_frame(scene, views)

    def _timeline(self, scene: Scene, learner: int = 0) -> Timeline:
        own, timeline = scene.of_each_learner()[learner], self._timelines.get(learner)
        if timeline is None or timeline.origin != own.origin:
            timeline = self._timelines[learner] = Timeline(own.origin)
        timeline.follow(own.changes)
        return timeline


def _table_size(message: Json) -> Json:
    """Powers of ten, for a state made of `variables` that each take one of `values`."""
    variables = whole_number("variables", message.get("variables"), 1, 10**9)
    states = variables * math.log10(number("values", message.get("values"), 1))
    entries = states + math.log10(whole_number("actions", message.get("actions"), 1, 10**9))
    seconds = entries - 9  # to try each pair once, at a billion steps a second
    return {
        "states": states,
        "entries": entries,
        "bytes": entries + math.log10(8),
        "seconds": seconds,
    }
