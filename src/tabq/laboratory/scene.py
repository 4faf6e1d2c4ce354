"""A scene: a world, settings, every change since the start, and a step. It travels as a link."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from tabq.errors import TabqError, one_of, suggestion, whole_number
from tabq.laboratory.worlds import problem_text, world_of
from tabq.learning.tabular.choices import applicable
from tabq.learning.tabular.defaults import settle
from tabq.learning.task import Task
from tabq.problems.grid import Grid
from tabq.problems.sources import split_options
from tabq.settings.commands import NOT_IN_THE_LAB
from tabq.settings.declaration import declared
from tabq.settings.learning import TabularSettings

MOST_STEPS = 10**9
MOST_CHANGES = 1000
LONGEST_LINK = 1_000_000  # characters; browsers take about twice as many
LESSON = {"alpha": 0.1, "epsilon": 0.1, "q_init": 0, "exploration": "epsilon-greedy"}
SETTINGS = {n: s for n, s in declared(TabularSettings).items() if n not in NOT_IN_THE_LAB}
# Tighter than the library's: a step must stay quick, and JavaScript must hold a seed exactly.
_LIMITS = {"n_steps": 100, "planning_steps": 100, "seed": 10**15}

Json = dict[str, Any]
Setup = dict[str, Any]  # "problem", and each of the SETTINGS that applies


class Lesson(NamedTuple):
    """How a world opens, where the usual settings would hide what it is there to show."""

    settings: Setup
    speed: int  # steps a second
    words: str


WORLD_LESSONS = {
    # To follow gamma, the learner must keep both routes' values up to date. At epsilon 0.1 it
    # stays on the first route that pays.
    "discount": Lesson(
        {"alpha": 0.5, "epsilon": 0.9},
        10_000,
        "This world opens with epsilon 0.9 and alpha 0.5, so that the learner keeps trying both "
        "routes. Press Play, and drag Gamma across 0.68.",
    )
}


class Change(NamedTuple):
    at: int  # the number of steps before it
    what: Setup | str  # the entries that change, or the move of a step taken by hand


@dataclass(frozen=True)
class Scene:
    origin: Setup
    changes: tuple[Change, ...] = ()
    step: int = 0
    end: int = 0  # the furthest step reached, where the timeline ends
    rival: Setup | None = None  # a second learner, alike but for these settings
    lesson: str | None = None  # the world whose lesson it began with, if that is not the origin's

    @cached_property
    def setup(self) -> Setup:
        """What is in force at this step. Unlike the table, it takes no replaying to find."""
        setup = self.origin
        for at, what in self.changes:
            if at <= self.step and isinstance(what, dict):
                # There may be hundreds of strokes of paint, and they change no setting.
                setup = setup | what if what.keys() == {"problem"} else checked(setup | what)
        return checked(setup)

    @property
    def grid(self) -> Grid:
        return world_of(self.setup["problem"]).grid

    def at(self, step: int) -> "Scene":
        if step > MOST_STEPS:
            raise TabqError(f"A scene ends at step {MOST_STEPS:,}. Reset, or use `tabq train`.")
        return replace(self, step=step, end=max(self.end, step))

    def branched(self, what: Setup | str) -> "Scene":
        """The scene in which `what` happens now. The old future is dropped."""
        past = [c for c in self.changes if c.at < self.step]
        now = [c.what for c in self.changes if c.at == self.step and isinstance(c.what, dict)]
        settings = {name: value for entries in now for name, value in entries.items()}
        settings |= what if isinstance(what, dict) else {}
        past += [Change(self.step, settings)] if settings else []
        past += [Change(self.step, what)] if isinstance(what, str) else []
        _check_count(past)
        return replace(self, changes=tuple(past), end=self.step)

    def restarted(self, setup: Setup) -> "Scene":
        lesson = self.lesson or self.origin["problem"]
        is_hidden = lesson in WORLD_LESSONS and lesson != setup["problem"]
        return Scene(setup, rival=self.rival, lesson=lesson if is_hidden else None)

    def moved_to(self, problem: str) -> "Scene":
        """In another world, with the settings that the user chose, and none that came with this."""
        choices = {name: self.setup[name] for name in ("algorithm", "exploration")}
        usual = checked(choices | {"problem": self.lesson or self.origin["problem"]})
        brought = ("gamma", *_own_settings(problem))
        kept = {k: v for k, v in differences(usual, self.setup).items() if k not in brought}
        return Scene(checked(choices | kept | {"problem": problem}), rival=self.rival)

    def of_each_learner(self) -> list["Scene"]:
        """This one, and then the rival's."""
        if not self.rival:
            return [self]
        changes = tuple(
            Change(at, what if isinstance(what, str) else what | self.rival)
            for at, what in self.changes
        )
        return [self, Scene(checked(self.origin | self.rival), changes, self.step, self.end)]

    def to_link(self) -> str:
        extras = {
            "step": self.step,
            "end": self.end if self.end > self.step else None,
            "rival": _compact(self.rival) if self.rival else None,
            "changes": _compact(self.changes) if self.changes else None,
            "lesson": self.lesson,
        }
        link = urlencode(self.origin | {k: v for k, v in extras.items() if v is not None}, safe=":")
        if len(link) > LONGEST_LINK:
            raise TabqError("This scene has too many changes to fit in a link. Reset to go on.")
        return link

    @staticmethod
    def from_link(link: str) -> "Scene":
        """The values in `changes` are checked later, as each takes effect."""
        try:
            pairs = parse_qsl(link, keep_blank_values=True, strict_parsing=True, max_num_fields=30)
        except ValueError:
            raise TabqError("It should be a list of name=value, joined by &.") from None
        fields = dict(pairs)
        if len(fields) < len(pairs):
            raise TabqError("It gives the same setting twice.")
        step = whole_number("step", fields.pop("step", 0), 0, MOST_STEPS)
        end = whole_number("end", fields.pop("end", step), step, MOST_STEPS)
        changes = _changes(_json("changes", fields.pop("changes", "[]")))
        rival = checked_rival(_json("rival", fields.pop("rival", "null")))
        lesson = (
            one_of("lesson", fields.pop("lesson"), WORLD_LESSONS) if "lesson" in fields else None
        )
        return Scene(checked({"problem": "gridworld"} | fields), changes, step, end, rival, lesson)


def opening_scene(source: object, given: dict[str, Any]) -> Scene:
    options, settings = split_options(given)
    problem = problem_text(source, options)
    if not settings.keys() & {"exploration", "temperature", "bonus"}:
        settings["exploration"] = LESSON["exploration"]
    exploration = settle(Task.of(world_of(problem).mdp), settings).exploration
    return Scene(checked(settings | {"problem": problem, "exploration": exploration}))


def checked(given: Mapping[str, object]) -> Setup:
    """A whole setup: the lesson's settings fill the gaps, and what does not apply is left out."""
    plain = entries("settings", given, ("problem", *SETTINGS))
    return dict(_settled(**{name: str(value) for name, value in plain.items()}))


@lru_cache(maxsize=256)  # every message brings its whole scene to be checked again
def _settled(problem: str, **settings: str) -> Setup:
    lesson = LESSON | _own_settings(problem)
    settled = settle(Task.of(world_of(problem).mdp), applicable(lesson | settings)).as_dict()
    for name, limit in _LIMITS.items():
        whole_number(name, settled.get(name, 0), 0, limit)
    return {"problem": problem} | {name: settled[name] for name in SETTINGS if name in settled}


def differences(old: Setup, new: Setup) -> Setup:
    return {name: value for name, value in new.items() if old.get(name) != value}


def checked_rival(given: object) -> Setup | None:
    if given is None:
        return None
    return entries("rival", given, tuple(name for name in SETTINGS if name != "q_init")) or None


def entries(what: str, given: object, names: tuple[str, ...]) -> Setup:
    """`given`, if it maps some of `names` to plain values."""
    if not isinstance(given, Mapping):
        raise TabqError(f"{what} must be a set of names with their values.")
    for name, value in given.items():
        if name in NOT_IN_THE_LAB:
            raise TabqError(f"The lab shows the textbook's rule, with no {name}. Use `tabq train`.")
        if name not in names:
            raise TabqError(f"The lab has no setting {name[:40]!r} here.{suggestion(name, names)}")
        if not isinstance(value, str | int | float):
            raise TabqError(f"{name} must be a number or text in the lab.")
    return dict(given)


def _own_settings(problem: str) -> Setup:
    return WORLD_LESSONS[problem].settings if problem in WORLD_LESSONS else {}


def _changes(given: object) -> tuple[Change, ...]:
    if not (isinstance(given, list) and all(isinstance(c, list) and len(c) == 2 for c in given)):
        raise TabqError("changes must be a list of [step, change] pairs.")
    _check_count(given)
    changes, earliest = [], 0
    for at, what in given:
        at = whole_number("The step of the next change", at, earliest, MOST_STEPS)
        is_move = isinstance(what, str)
        changes.append(
            Change(at, what if is_move else entries("A change", what, ("problem", *SETTINGS)))
        )
        earliest = at + is_move
    return tuple(changes)


def _check_count(changes: list[Any]) -> None:
    if len(changes) > MOST_CHANGES:
        raise TabqError(
            f"A scene holds at most {MOST_CHANGES:,} changes and moves by hand. Reset to go on."
        )


def _json(name: str, text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise TabqError(f"Its {name!r} part is damaged or cut short.") from None


def _compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))
