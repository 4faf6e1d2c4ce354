"""What a check finds, and what it says about each mistake."""

import traceback
from collections.abc import Iterable
from typing import NamedTuple

from tabq.errors import TabqError
from tabq.problems.simulators.source import is_library
from tabq.reports.report import figure

STYLE = ("ties-to-first", "uneven-ties", "inverted-epsilon")  # learning works in spite of these
NO_STEP_SIZE = "It has no step size, which suits only a world with no chance in it."
NO_END = "It may add a terminal state's value. That is right if there is none, or if it stays 0."
NO_CHOICE = "How it chooses its actions was not checked."
ADVICE = {
    "bootstraps-past-end": "The next state's value is added after the episode has terminated. "
    "At an end, the target is the reward alone.",
    "time-limit-as-end": "A time limit is treated as an end. Only `terminated` zeroes the future: "
    "a time limit stops the episode, not the world.",
    "inverted-end": "The test for the end is the wrong way round. The future counts while the "
    "episode goes on, and not at its end.",
    "no-update-at-end": "The last step of an episode is not learned from, though its reward is "
    "often the one that matters.",
    "argmax-for-max": "The target uses argmax, the best action's number. It needs max, that "
    "action's value. Of a dict, take max(row.values()): max(row) is a key.",
    "this-state-for-next": "The future is read from the row that is updated. Read the next "
    "state's. If the world changes its state in place, copy it before the step.",
    "missing-gamma": "The next state's value is not discounted. Multiply it by gamma.",
    "misplaced-gamma": "Gamma is in the wrong place. It multiplies the next state's value, once, "
    "and nothing else.",
    "missing-minus-q": "The old value is not taken from the target, so Q never settles on it. "
    "The step is alpha × (target − Q).",
    "extra-minus-q": "The old value is taken away twice. Write Q + alpha × (target − Q), or "
    "(1 − alpha) × Q + alpha × target, but not a mix of them.",
    "wrong-sign": "A sign is wrong. Q moves toward the target: Q + alpha × (reward + gamma × "
    "future − Q).",
    "missing-alpha": "There is no step size, so one sample replaces all that was learned. "
    "Multiply the error by alpha.",
    "misplaced-alpha": "Alpha is in the wrong place. It multiplies the whole error: alpha × "
    "(target − Q).",
    "swapped-alpha-gamma": "Alpha and gamma have changed places.",
    "ignored-setting": "A setting that the function is given is not the one that it uses.",
    "overwrites-q": "The step replaces the old value. Add it: +=, not =.",
    "adds-q-twice": "The whole new value is added to the old one. Assign it: =, not +=.",
    "missing-reward": "The reward is left out of the target.",
    "missing-future": "The next state's value is left out of the target.",
    "wrong-cell": "The wrong cell is used. Read and change Q[state, action], and change no other.",
    "shared-rows": "Several states have one row between them, as after [[0] * n] * m. Make a new "
    "row for each state.",
    "stale-state": "The state that is updated is out of date. Set it to the next state after "
    "each step, and to the state that reset returns at each start.",
    "max-from-zero": "The search for the best value starts from 0, so it fails when every value "
    "is negative. Start from the first value, or from minus infinity.",
    "min-for-max": "The worst action is taken for the best.",
    "wrong-max": "The future is not the largest value in the next state's whole row.",
    "integer-table": "Values are cut to whole numbers, so small steps are lost. Keep Q as floats, "
    "as np.zeros does.",
    "sarsa-for-q-learning": "This is SARSA: it uses the value of one next action. Q-learning uses "
    "the best one's. If SARSA was meant, check it with the algorithm sarsa.",
    "q-learning-for-sarsa": "This is Q-learning: it uses the best next value. SARSA uses the value "
    "of the action that is taken next.",
    "next-action-not-taken": "The target uses one next action, and another is then taken. Choose "
    "it once, and carry it into the next step.",
    "wrong-algorithm": "The future is valued as another algorithm values it.",
    "no-change": "The table was not changed, and no new value was returned.",
    "inverted-epsilon": "Epsilon is used as the chance of being greedy. Most use it as the chance "
    "of exploring.",
    "ties-to-first": "Ties always go to the first action, so a table of zeros always picks it. "
    "Choose at random among the best.",
    "uneven-ties": "Tied actions are not equally likely. Choose at random among the best.",
    "never-explores": "The greedy action is taken whatever epsilon is.",
    "always-explores": "Every action is random, so the best is taken no more often than another.",
    "uneven-exploration": "Exploring does not give every action the same chance. Check the "
    "bounds: NumPy's randint leaves out its upper bound, and Python's includes it.",
    "wrong-epsilon": "The chance of exploring is not epsilon.",
    "max-for-argmax": "The best value is returned. Return its action: argmax, not max.",
    "not-an-action": "What was returned is not one of the actions.",
    "crashes": "The function raised an error.",
    "unknown": "The result is wrong, in a way that tabq has no name for. Follow the example.",
}


class Unchecked(TabqError):
    """The code is not shown to be right, nor to be wrong."""


class Finding(NamedTuple):
    """A mistake, with a worked example."""

    name: str
    given: str
    expected: str
    got: str

    @property
    def advice(self) -> str:
        return ADVICE[self.name]


class Checked(NamedTuple):
    """One function's check."""

    function: str
    job: str  # update or choice
    called: str
    findings: list[Finding]
    notes: list[str]

    def lenient(self) -> "Checked":
        """With matters of style as notes."""
        advice = [f"Advice ({f.name}): {f.advice}" for f in self.findings if f.name in STYLE]
        findings = [finding for finding in self.findings if finding.name not in STYLE]
        return self._replace(findings=findings, notes=advice + self.notes)


def shown_row(values: Iterable[float]) -> str:
    return f"[{', '.join(map(figure, values))}]"


def error_words(error: BaseException) -> str:
    """The error, and the last line of the student's own file that it passed through."""
    steps = traceback.extract_tb(error.__traceback__)
    own = [step for step in steps if step.filename == "<string>" or not is_library(step.filename)]
    lines = [step.lineno for step in own if step.filename == own[0].filename]
    words = f"{type(error).__name__}: {error}".partition("\n")[0][:300]
    return words + (f" (line {lines[-1]})" if lines else "")
