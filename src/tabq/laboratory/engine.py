"""What a page may ask of the lab, whether it asks over HTTP or over a notebook's channel."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from tabq.errors import TabqError
from tabq.laboratory.scene import SETTINGS, WORLD_LESSONS, Json, Scene, checked
from tabq.laboratory.session import Session
from tabq.laboratory.worlds import LARGEST_SIDE, NAMED
from tabq.learning.tabular.choices import titles
from tabq.settings.learning import EXPLORERS, RULES
from tabq.training.experiment import Experiment

PAGE = Path(__file__).with_name("static")
MOST_SESSIONS = 8  # a tab that loses its own replays its scene, and loses nothing
LONGEST_ERROR = 400  # characters


class Engine:
    def __init__(self, opening: Scene) -> None:
        self.opening = opening.to_link()
        self._session_of: Callable[[str], Session] = lru_cache(MOST_SESSIONS)(lambda _: Session())
        self._latest = ("", self.opening)  # the tab that was last sent a frame, and its scene
        self.own_scene = self.opening  # the last one shown that was not the tour's
        threading.Thread(target=_warm_up, args=(opening,), daemon=True).start()

    def experiment(self) -> Experiment:
        """A copy of the first learner in the scene that was shown last."""
        tab, link = self._latest
        return self._session_of(tab).experiment(Scene.from_link(link))

    def choices(self) -> Json:
        return {
            "scene": self.opening,
            "worlds": NAMED,
            "speeds": {name: lesson.speed for name, lesson in WORLD_LESSONS.items()},
            "settings": {n: {"takes": s.metavar, "help": s.help} for n, s in SETTINGS.items()},
            "options": {"algorithm": titles(RULES), "exploration": titles(EXPLORERS)},
            "largest_side": LARGEST_SIDE,
        }

    def answer(self, message: Any) -> Json:
        """A session's answer, or an `error`."""
        tab = message.get("tab") if isinstance(message, dict) else None
        if not (isinstance(tab, str) and len(tab) <= 64):
            return refusal("A message must be a JSON object with a tab of up to 64 letters.")
        try:
            answer = self._session_of(tab).answer(message)
        except TabqError as error:
            return refusal(str(error))
        if "learners" in answer:
            self._latest = (tab, answer["scene"])
            self.own_scene = self.own_scene if message.get("touring") else answer["scene"]
        return answer


def refusal(reason: str) -> Json:
    if len(reason) > LONGEST_ERROR:  # it quotes something very long
        reason = f"{reason[: LONGEST_ERROR // 2]} … {reason[-LONGEST_ERROR // 2 :]}"
    return {"error": reason}


def _warm_up(opening: Scene) -> None:
    """Compile what the first clicks will need, while the visitor is still looking round."""
    undiscounted = checked({"problem": "cliff"})
    for scene in (opening, Scene(undiscounted, rival={"algorithm": "sarsa"})):
        session, link = Session(), replace(scene, step=3, end=3).to_link()
        while "pending" in session.answer({"do": "show", "scene": link}):
            pass
