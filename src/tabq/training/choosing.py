"""Whether a table serves a simulator that has no model, where the user has named no algorithm."""

from collections.abc import Collection, Mapping
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from tabq.errors import TabqError
from tabq.evaluation.evaluation import many_or_one
from tabq.learning.approximate.labels import MOST_KINDS
from tabq.learning.approximate.settings import FITTED_NAMES, approximate_name
from tabq.learning.task import USUAL_HORIZON
from tabq.problems.problem import Expected, Problem
from tabq.problems.simulators.copies import Copies
from tabq.problems.simulators.generative import Generative
from tabq.problems.simulators.plain_copies import PlainCopies
from tabq.problems.simulators.roaming import Roamers
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.simulators.tracing.numbering import Numbering, keys_of
from tabq.settings.networks import FITTED_Q
from tabq.training.fitted_run import REGROUPING

COPIES, MOST_STEPS = 256, 800  # each
HARDLY_ANY = 0.05  # of the steps may still meet a new state, where a table serves


def why_sampled(algorithm: object) -> str:
    """The reason, if there is one, to build no model of a simulator."""
    return Expected.FITTED if approximate_name(algorithm) == FITTED_Q else ""


def why_no_table(problem: Problem, options: Mapping[str, Any], given: Collection[str]) -> str:
    """The reason to use fitted-q. Empty if there is none, or if a setting asks for a table."""
    is_open = {*given} <= FITTED_NAMES - {"algorithm"} and not options.keys() & REGROUPING
    if not (is_open and isinstance(problem, SampledSimulator) and problem.copies()):
        return ""
    why = problem.no_table or many_or_one(problem, partial(_seldom_repeats, problem))
    if why and not find_spec("torch"):
        raise TabqError(
            f"{why} So no table can serve. A network can, and needs PyTorch. "
            "Get it with: pip install 'tabq[deep]'. For a state of a few numbers, --algorithm "
            "tiles needs no PyTorch."
        )
    return why


def _seldom_repeats(live: SampledSimulator, copies: Copies | None, _: str) -> str:
    """By random play, which is the same whatever a run's seed."""
    world = Generative(live, copies or PlainCopies(live))
    roamers, met = Roamers(world, COPIES, USUAL_HORIZON, np.random.default_rng(0)), Numbering()
    span, known = USUAL_HORIZON // 4, 0
    for step in range(1, MOST_STEPS + 1):
        states = roamers.step(None).before.states
        met.add(keys_of(enumerate([states.shapes, *states.numbers]), COPIES))
        if step % span == 0:
            share, known = (met.count - known) / (span * COPIES), met.count
            # A network could not read states that differ only as objects.
            if share <= HARDLY_ANY or len(states.known.examples) > MOST_KINDS:
                return ""
    steps = MOST_STEPS * COPIES
    return f"After {steps:,} steps of random play, {share:.0%} of the steps still met a new state."
