"""A simulator's exact model, or the reason why it has none."""

import contextlib
import math
import sys

import numpy as np

from tabq.arrays import Floats
from tabq.errors import TabqError
from tabq.problems.mdp import MDP
from tabq.problems.outcomes import resting_states
from tabq.problems.parts import MetLabels
from tabq.problems.probabilities import normalised_start
from tabq.problems.problem import EXACT_MODEL
from tabq.problems.simulators.building.pieces import Sizes
from tabq.problems.simulators.building.search import FEW_CALLS, Search
from tabq.problems.simulators.building.verification import Mismatch, verify
from tabq.problems.simulators.draws.laws import TAIL
from tabq.problems.simulators.hidden import Reachable
from tabq.problems.simulators.reasons import ALL_IN_THE_STATE, HiddenState, NeedsValue, NotExact
from tabq.problems.simulators.simulator import Simulator
from tabq.problems.simulators.source import place_of
from tabq.problems.simulators.timing import SQUARE, on_waiting_time
from tabq.problems.simulators.tracing.twins import FloatTwins


def exact_model(
    simulator: Simulator, few_calls: float = FEW_CALLS, sizes: Sizes | None = None
) -> MDP:
    """Raises NotExact, with the reason, unless the model is true. Arrays take over from plain
    calls after `few_calls`."""
    sizes = sizes or Sizes()
    try:
        return _built(simulator, simulator, few_calls, sizes)
    except NeedsValue as why:
        if not Reachable(simulator.step).read & {"float", "float64"}:
            raise
        first = why
    twin = simulator.calling(FloatTwins(simulator.step).of(simulator.step))
    try:
        return _built(simulator, twin, few_calls, sizes)
    except NotExact as why:
        raise first if why.cause == first.cause and not why.place else why from None
    except TabqError:  # if the error is the user's, sampling will show it
        raise first from None


def _built(simulator: Simulator, played: Simulator, few_calls: float, sizes: Sizes) -> MDP:
    """From the steps of `played`, and checked against those of `simulator`."""
    search = Search(played, few_calls, sizes)
    try:
        return _verified_model(search, simulator)
    except Mismatch as mismatch:
        cause = f"{mismatch}, so it has hidden state or randomness of its own"
    if search.has_used_arrays:  # the fault may lie in a trace, and not in the user's code
        search = Search(played, math.inf, sizes)
        search.slowed = "it gives other results when it is traced"
        with contextlib.suppress(Mismatch, NotExact):
            return _verified_model(search, simulator)
    raise HiddenState(cause, ALL_IN_THE_STATE, place_of(simulator.step))


def _verified_model(search: Search, simulator: Simulator) -> MDP:
    with contextlib.redirect_stdout(sys.stderr):  # standard output may be JSON
        try:
            with search.one.surroundings.listening():
                starts = search.one.starts()
                search.run(starts)
            if search.tails.are_heavy:
                raise NotExact(
                    "its rewards grow so fast in the tail of a draw that no part can be left out",
                    "Capping the draw or the reward would make it exact",
                    place_of(search.simulator.step),
                )
            mdp, squares = _assembled(search, list(starts.values()))
            verify(simulator, mdp, squares)
        finally:
            if not isinstance(sys.exception(), KeyboardInterrupt):
                search.one.check_surroundings()  # which may know a cause by name
    return mdp


def _assembled(search: Search, start_chances: list[float]) -> tuple[MDP, dict[str, Floats]]:
    """The model, and the mean square of each of its measures."""
    simulator, pieces, first = search.simulator, search.found.pieces, search.states.labels[0]
    if not pieces:
        raise TabqError(f"The start {first!r} has no actions, so there is nothing to do.")
    is_acting = np.zeros(len(search.states.labels), bool)
    for piece in pieces:
        is_acting[piece.state] = True
    states, row = search.states.in_order(np.flatnonzero(is_acting))
    first_acting = search.states.labels[is_acting.argmax()]
    actions = simulator.ordered_actions(search.actions.labels, first_acting)
    column = np.argsort([*map(search.actions.rows().__getitem__, actions)])
    search.states.clear()
    arrays = search.found.assembled(row, column, -1.0 if simulator.costs else 1.0, simulator.timing)
    pieces.clear()
    means = arrays["measures"]
    squares = {name: means.pop(SQUARE + name) for name in [*means] if not name.startswith(SQUARE)}
    counted = (arrays["reward"], *means.values())
    resting = resting_states(arrays["offsets"], arrays["next_state"], counted, len(actions))
    if resting.any():  # an episode is as good as over there
        arrays["terminated"] |= resting[arrays["next_state"]]
    start = np.zeros(len(states))
    start[row[: len(start_chances)]] = start_chances
    mdp = MDP(
        MetLabels(states, simulator.names_for(first)),
        actions,
        **arrays,
        start=normalised_start(start),
        name=simulator.name,
        time_limit=simulator.time_limit,
        notes=_notes(search) + on_waiting_time(simulator.step, simulator.timing),
        **simulator.goal,
    )
    return mdp, squares


def _notes(search: Search) -> tuple[str, ...]:
    exact = EXACT_MODEL
    if search.tails.is_cut:
        exact += (
            f" Tails with a chance under {TAIL:g} were cut. That moves a value by less than "
            "rounding does, which the stated error allows for."
        )
    slow = (
        f"The simulator was called for one state at a time, which is slow, because {search.slowed}."
    )
    return (exact, slow) if search.slowed else (exact,)
