"""The sections on how a run went."""

from typing import Any

from tabq.evaluation.policy import Acting
from tabq.learning.tabular.loop import Training
from tabq.problems.tables.kinds import is_frame
from tabq.reports.report import Listing, Section, figure
from tabq.settings.learning import HELPS

LISTED_NUMBERS = 40
_SHOWN_ELSEWHERE: tuple[str, ...] = ("algorithm", "gamma", "seed", "steps", "episodes", "bins")
_SHOWN_ELSEWHERE += ("ranges", "horizon", "average", "state_names")
_STOPPED = {
    "near-optimal": "It stopped there, after {work}.",
    "small-bound": "It stopped there, after {work}.",
    "settled": "It stopped after {work}, when more counts were unlikely to change it.",
    "solved": "It stopped after {work}, when a trial cleared the target.",
    "no-gain": "It stopped after {work}, when a further stage no longer improved the policy.",
    "diverged": "It diverged after {work}, and kept its last good weights.",
    "unrepeating": "It gave up after {work}, since its states did not repeat.",
    "unresolved": "It stopped after {work}, since more could not change that.",
    "cap": "It stopped at the default cap, after {work}.",
    "interrupted": "It was interrupted after {work}.",
}


def how_it_stopped(stopped: str, work: str) -> str:
    return _STOPPED.get(stopped, "It ran for {work}.").format(work=work)


def settings_note(settings: dict[str, Any], without: tuple[str, ...] = _SHOWN_ELSEWHERE) -> str:
    shown = {name: "(a data frame)" if is_frame(v) else v for name, v in settings.items()}
    shown |= {name: "(a result)" for name, v in shown.items() if isinstance(v, Acting)}
    return f"Settings: {', '.join(f'{n} {v}' for n, v in shown.items() if n not in without)}."


def on_slow_code(why: str | None, whose: str = "Your") -> list[str]:
    slow = "runs in Python, hundreds of times slower, because Numba cannot compile it"
    return [f"{whose} code {slow}: {why}."] if why else []


def learner_section(training: Training) -> Section:
    """What the learner did beyond its update rule."""
    settings, notes, used = training.settings, [], []
    if (settings.free_step_gamma or 1) < 1:
        notes.append(
            f"In learning, a step that pays 0 was discounted by {settings.free_step_gamma}, "
            "so Q is a little nearer zero than Q*. The grade is at gamma 1."
        )
    if settings.restarts:
        used.append(f"{training.restart_steps:,} of the steps were restarts in states seen")
    if settings.replay_counts:
        used.append("the counted outcomes were replayed")
    flags = " ".join(f"--{name.replace('_', '-')} off" for name in HELPS if getattr(settings, name))
    if used:
        notes.append(f"Help: {', and '.join(used)}. For the rule unaided, add {flags}.")
    return Section(notes=notes)


def bins_section(intervals: list[tuple[float, float, int]]) -> Section:
    rows: list[tuple[str, ...]] = [
        (str(index), str(count), figure(low), figure(high))
        for index, (low, high, count) in enumerate(intervals[:LISTED_NUMBERS])
    ]
    header, footer = ("number", "bins", "from", "to"), "The outer bins take what lies beyond."
    return Section(tables=[Listing("Bins", header, rows, footer)] if rows else [])
