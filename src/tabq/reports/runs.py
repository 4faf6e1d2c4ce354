"""The words on how a run went, and by what method."""

from collections.abc import Mapping
from typing import Any

from tabq.errors import rounded, tidy
from tabq.evaluation.policy import Acting
from tabq.learning.tabular.loop import Training
from tabq.problems.tables.kinds import is_frame
from tabq.reports.report import joined

# These are part of the verdict. A run that stopped for any other reason did as it was asked.
STOPPED_SHORT = {
    "diverged": "The run diverged, and kept its last good weights.",
    "unrepeating": "The run gave up, since its states did not repeat.",
    "cap": "The run stopped at the default cap on its steps.",
    "interrupted": "The run was interrupted.",
}
_STOPPED_WHEN = {
    "near-optimal": "the policy was near-optimal",
    "settled": "the policy had settled",
    "solved": "a trial reached the target return",
    "no-gain": "a further stage no longer improved the policy",
    "unresolved": "further steps could not change the grade",
    "noisy": "every action was right",
}


def work_note(stopped: str, work: str) -> str:
    when = f", and stopped when {_STOPPED_WHEN[stopped]}" if stopped in _STOPPED_WHEN else ""
    return f"The run took {work}{when}."


def settings_note(settings: Mapping[str, Any]) -> str:
    shown = {name: "(a data frame)" if is_frame(v) else v for name, v in settings.items()}
    shown |= {name: "(a result)" for name, v in shown.items() if isinstance(v, Acting)}
    shown |= {name: getattr(v, "__name__", v) for name, v in shown.items() if callable(v)}
    if "temperature" in shown:  # its default is text that holds a computed number
        shown["temperature"] = rounded(str(shown["temperature"]))
    return f"Settings: {', '.join(f'{name} {tidy(value)}' for name, value in shown.items())}."


def on_slow_code(why: str | None, whose: str = "Your") -> list[str]:
    slow = "runs in Python, hundreds of times slower, because Numba cannot compile it"
    return [f"{whose} code {slow}: {why}."] if why else []


def additions(settings: Mapping[str, Any]) -> str:
    """What a tabular method has beyond its update rule, in the field's words."""
    has = {
        "optimistic exploration": settings.get("exploration") == "optimism",
        "exploring starts": settings.get("restarts"),
        "model-based replay": settings.get("replay_counts"),
    }
    return joined([name for name, is_on in has.items() if is_on])


def method_notes(training: Training) -> list[str]:
    settings, notes = training.settings, []
    if (settings.free_step_gamma or 1) < 1:
        notes.append(
            f"In learning, a step that pays 0 was discounted by {settings.free_step_gamma}, "
            "so Q is a little nearer zero than Q*. The grade is at gamma 1."
        )
    if settings.restarts:
        notes.append(
            "Exploring starts (--restarts) try each action from each state that has been seen."
            + f" They took {training.restart_steps:,} of the steps." * bool(training.restart_steps)
        )
    if settings.replay_counts:
        notes.append(
            "Model-based replay (--replay-counts) sets each Q-value to the mean target over the "
            "outcomes that were seen for its state and action."
        )
    return notes
