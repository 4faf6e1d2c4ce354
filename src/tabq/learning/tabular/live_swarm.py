"""Counting outcomes from many copies of a simulator at once: its episodes, and its restarts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tabq.arrays import Bools, Floats, Ints
from tabq.compiling import compiled
from tabq.instructions import unsigned
from tabq.learning.episodes import Episodes
from tabq.learning.tabular.experience import GUESSES
from tabq.learning.tabular.learner import NONE, Learner, transition
from tabq.problems.binning import rows_in
from tabq.problems.simulators.generative import Generative, Situations
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.problems.simulators.tracing.batches import Batch, Memo

# There is a copy for every so many steps taken, so that each choice rests on nearly all that came
# before it. With fewer than the fewest, one at a time is quicker.
STEPS_FOR_EACH, FEWEST_COPIES, MOST_COPIES = 1024, 64, 16_384
FEW_PATHS = 16  # through `step`, and one more for each FEWEST_COPIES: with more, the same holds

# A copy's episode so far, and the action that it takes next.
COPY = np.dtype([("state", np.int64), ("action", np.int64), ("age", np.int64), ("earned", float)])


class Samples(NamedTuple):
    """One step of each copy."""

    state: Ints
    action: Ints
    reward: Floats
    arrival: Ints
    ended: Bools
    is_over: Bools  # it ended, or was cut
    earned: Floats  # in its episode
    duration: Floats


class Swarm:
    """The episodes under way, as the table's rows. Any method may raise OneAtATime.

    Its `now` is all that a file keeps of them, but for the `numbers` that a bin leaves out.
    """

    def __init__(self, live: SampledSimulator, now: NDArray[np.void], numbers: Floats) -> None:
        copies = live.copies()
        assert copies
        self.live, self.copies, self.now, self._rows = live, copies, now, Memo()
        self._world = Generative(live, copies)
        self.states = copies.starts(0, np.arange(1)).take(np.zeros(len(now), np.int64))
        self.allowed = np.zeros((0, len(live.actions)), bool)  # in the states last arrived at
        self._after = self.states
        self.recent = np.zeros(2**16, np.int32)  # by an outcome's hash, a guess at its entry
        if len(now) and not live.states.intervals:
            self.states = self._states_in(now["state"])[0]
        elif len(now):
            self.states = self.states._replace(numbers=numbers.reshape(self.states.numbers.shape))

    def sample(self, pairs: list[int], seed: int, cap: int) -> Samples:
        """A restart for each of `pairs`, if there are any, or else a step of each episode."""
        live, states = self.live, self.states
        rows, actions, ages, earned = (self.now[name].copy() for name in COPY.names or ())
        if pairs:
            rows, actions = np.divmod(pairs, len(live.actions))
            (states, ages), earned = self._states_in(rows), np.zeros(len(pairs))
        moves = self._world.moves(Situations(states, ages, self.allowed), actions, seed)
        if self.copies.n_paths > FEW_PATHS + len(self.now) / FEWEST_COPIES:
            raise self.copies.too_many()
        self._after, _, self.allowed = moves.onward
        arrival, reward, ended = np.zeros(len(rows), np.int64), moves.reward, moves.ended
        arrival[moves.going] = self._rows_of(moves.onward)
        is_over, earned = ended | (ages + 1 >= cap), earned + reward
        return Samples(rows, actions, reward, arrival, ended, is_over, earned, moves.duration)

    def note_allowed(self, table: Bools, samples: Samples) -> None:
        """Where the latest `samples` arrived. NumPy is far quicker with a row as one item."""
        if callable(self.copies.simulator.actions):
            row = np.dtype((np.void, table.shape[1]))
            table.view(row).put(samples.arrival[~samples.ended], self.allowed.view(row))

    def move_on(self, samples: Samples | None, width: int, seed: int) -> Ints:
        """Past these steps of the episodes. New ones begin, up to `width`: it gives their rows."""
        going = np.flatnonzero(~samples.is_over) if samples else np.arange(0)
        now = np.zeros(width, COPY)
        states, allowed, new = self._after, self.allowed, now[len(going) :]
        if samples:
            old = now[: len(going)]
            old["state"], old["earned"] = samples.arrival[going], samples.earned[going]
            old["age"] = self.now["age"][going] + 1
            if len(going) < states.size:
                kept = np.flatnonzero(~samples.is_over[~samples.ended])
                states, allowed = states.take(kept), allowed.take(kept, axis=0)
        if len(new):
            starts = self._world.starts(len(new), seed)
            new["state"], states = self._rows_of(starts), Batch.joined([states, starts.states])
            allowed = np.vstack([allowed, starts.allowed])
        self.now, self.states, self.allowed = now, states, allowed
        return new["state"]

    def _states_in(self, rows: Ints) -> tuple[Batch, Ints]:
        """With the steps that have gone of any horizon."""
        rows, which = np.unique(rows, return_inverse=True)
        seen, horizon = [*map(self.live.state_at, rows.tolist())], self.live.horizon
        ages = np.array([horizon - each[0] if horizon else 0 for each in seen])
        states = Batch.of([each[1] if horizon else each for each in seen], self.copies.shapes)
        return states.take(which), ages[which]

    def _rows_of(self, now: Situations) -> Ints:
        live, table, seen = self.live, self.live.states, self._world.seen(now)
        if not now.size:
            return now.ages
        if not table.intervals:
            return self._rows.answers(
                [seen.shapes, *seen.numbers],
                lambda new: np.array([*map(live.state, seen.take(new).labels())]),
            )
        if len(now.states.known.examples) > 1 or len(seen.numbers) != len(table.digits):
            raise OneAtATime("its states differ in more than their numbers")
        return rows_in(table, seen.numbers)


@compiled
def choose_for(learner: Learner, now: NDArray[np.void], allowed: Bools, chosen: Ints) -> None:
    """Copies in one state would choose alike, so it is done once. `chosen` is scratch, by row."""
    assert learner.allowed is not None
    for copy in range(len(now)):
        chosen[now[copy]["state"]] = NONE
    for copy in range(len(now)):
        row = now[copy]["state"]
        if chosen[row] == NONE or not allowed[copy, chosen[row]]:
            for action in range(allowed.shape[1]):
                learner.allowed[row, action] = allowed[copy, action]
            chosen[row] = learner.act(row)
        now[copy]["action"] = chosen[row]


@compiled
def count(
    learner: Learner,
    record: Episodes,
    samples: Samples,
    recent: Ints,
    span: tuple[int, int],
    episode_limit: int,
    is_play: bool,
) -> int:
    """Those in the `span`, while there is room. Returns where it stopped. It updates no value."""
    status, seen = learner.status, learner.experience
    for at in range(span[0], span[1]):
        if seen.used[0] == len(seen.outcomes) or status["episodes"] >= episode_limit:
            return at
        state, action = unsigned(samples.state[at]), unsigned(samples.action[at])
        reward, arrival, ended = samples.reward[at], samples.arrival[at], samples.ended[at]
        time = samples.duration[at]
        # Copies come in no order, so without a guess each would search its pair's outcomes.
        pair, target = state * len(learner.actions) + action, NONE if ended else arrival
        slot, guess = (
            unsigned((40503 * pair + target) & (len(recent) - 1)),
            unsigned(target) % GUESSES,
        )
        seen.last_to[guess] = recent[slot]
        learner.tally(transition(learner, state, action, reward, arrival, ended, False, time))
        recent[slot] = seen.last_to[guess]
        status["steps"] += is_play
        if is_play and samples.is_over[at]:
            status["episodes"] += 1
            record.add_episode(status["episodes"], status["steps"], samples.earned[at])
            record.current["endings"] += ended
    return span[1]
