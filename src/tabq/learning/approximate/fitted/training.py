"""Fitted Q-learning in stages, each of which takes twice the states of the one before."""

from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tabq.errors import TabqError, number, whole_number
from tabq.learning.approximate.fitted.backup import FEWEST_TRIES, GREEDY_DRAWS, MOST_TRIES
from tabq.learning.approximate.fitted.networks import Standardised, ValueAndAdvantage
from tabq.learning.approximate.inference import require_torch
from tabq.learning.approximate.q_function import Arrays, refill
from tabq.learning.approximate.settings import FittedSettings
from tabq.learning.episodes import Curve, no_episodes
from tabq.learning.tabular.loop import FOREVER
from tabq.problems.simulators.generative import Generative
from tabq.problems.simulators.plain_copies import PlainCopies
from tabq.problems.simulators.reasons import OneAtATime
from tabq.problems.simulators.sampled import SampledSimulator
from tabq.randomness import derived_seed

if TYPE_CHECKING:
    from tabq.learning.approximate.fitted.stage import Stage

ROUNDS = 60  # in a stage; each is one backup
FIRST_STATES, DOUBLINGS = 2048, 3  # in a round
ROAMERS = 1024
SHORT_LOOKS = (20, 50)  # steps that the first stages look ahead, where nothing ends
PLAIN_SHARE = 8  # with plain calls, which are far slower, a round has so many times fewer of each
_COUNTS = ("steps", "episodes", "stages", "rounds")


class Tested(NamedTuple):
    """A policy's value in episodes that it did not learn from."""

    steps: int  # of learning, so far
    value: float
    won: bool  # it did as well as the best so far, in the same episodes


class FittedTraining:
    """An `Approximator` that takes whole rounds, and so may pass a limit by part of one.

    A file holds no stage that is under way. That is played again from its seed.
    """

    visits, replay_failed = None, False

    def __init__(self, n_actions: int, settings: FittedSettings) -> None:
        self.n_actions, self.settings = n_actions, settings
        self.steps = self.episodes = self.stages = self.rounds = 0  # `rounds` are of this stage
        self.record, self.trials = no_episodes(FOREVER), list[Tested]()
        self.has_met_a_mask, self.slowed = False, ""
        # Those of the last whole stage, of the last round, and of the best trial.
        self.functions: dict[str, ValueAndAdvantage] = {}
        self.world: Generative | None = None
        self._stage: Stage | None = None

    def attach(self, live: SampledSimulator) -> None:
        copies = live.copies()
        assert copies
        copies = PlainCopies(live) if self.slowed else copies
        self.world, self._live, self._stage = Generative(live, copies), live, None
        self.has_met_a_mask = callable(copies.simulator.actions)

    def compile(self) -> None:
        require_torch(self.settings.title)
        try:
            while self.stage.rounds < self.rounds:
                self.stage.round()
        except OneAtATime as why:
            self._slow_down(why)

    def advance(self, step_limit: int, episode_limit: int = FOREVER) -> None:
        """One round."""
        try:
            steps, returns = self.stage.round()
        except OneAtATime as why:
            return self._slow_down(why)
        if not self.stage.function.is_finite:  # what earlier stages learned can still be saved
            self.functions.pop("latest", None)
            self._stage, self.rounds = None, 0
            raise TabqError("The networks diverged. Begin again with a lower --learning-rate.")
        self.record.add_episodes(self.episodes, self.steps + steps, returns)
        self.steps, self.episodes = self.steps + steps, self.episodes + len(returns)
        self.functions["latest"], self.rounds = self.stage.function, self.rounds + 1
        if self.rounds == ROUNDS:
            self.functions["previous"], self._stage = self.stage.function, None
            self.stages, self.rounds = self.stages + 1, 0

    @property
    def stage(self) -> "Stage":
        from tabq.learning.approximate.fitted.stage import Stage, StagePlan  # it imports PyTorch

        if self._stage is None:
            assert self.world
            fewer = PLAIN_SHARE if self.slowed else 1
            n_states = (FIRST_STATES << min(self.stages, DOUBLINGS)) // fewer
            short = SHORT_LOOKS[self.stages] if self.stages < len(SHORT_LOOKS) else None
            plan = StagePlan(ROUNDS, n_states, ROAMERS // fewer, short)
            rng = np.random.default_rng(derived_seed(self.settings.seed, f"stage {self.stages}"))
            previous = self.functions.get("previous")
            self._stage = Stage(self.world, self.settings, plan, previous, rng)
        return self._stage

    @property
    def most_stage_steps(self) -> int:
        tries = min(max(self.n_actions, FEWEST_TRIES), MOST_TRIES) + GREEDY_DRAWS
        return ROUNDS * (FIRST_STATES << DOUBLINGS) * (tries + 1)  # one step is a roamer's

    def _slow_down(self, why: OneAtATime) -> None:
        """The stage begins again."""
        self.slowed, self.rounds = str(why), 0
        self.attach(self._live)

    def note_trial(self, value: float, to_beat: float) -> None:
        """`to_beat` is the best policy's value in the same episodes. It replaces that policy's
        earlier figure, whose different luck could make the winner look the worse."""
        if best := self.best_trial:
            self.trials[self.trials.index(best)] = best._replace(value=to_beat)
        self.trials.append(Tested(self.steps, value, value >= to_beat))
        if value >= to_beat:
            self.functions["best"] = deepcopy(self.functions["latest"])

    @property
    def best_trial(self) -> Tested | None:
        return next((trial for trial in reversed(self.trials) if trial.won), None)

    def q_function(self) -> ValueAndAdvantage:
        if function := self.functions.get("best") or self.functions.get("latest"):
            return function
        raise TabqError("This run stopped before it had learned anything, so it has no policy.")

    @property
    def curve(self) -> Curve:
        return self.record.curve(self.episodes)

    def lend_world(self) -> None:
        """Its copies are its own."""

    def packed(self) -> tuple[dict[str, Any], Arrays]:
        header = {name: getattr(self, name) for name in (*_COUNTS, "has_met_a_mask", "slowed")}
        own = {name: it.encoder.spec | {"units": it.units} for name, it in self.functions.items()}
        return header | {"trials": self.trials, "functions": own}, self._arrays()

    def restore(self, header: dict[str, Any], arrays: Arrays) -> None:
        for name in _COUNTS:
            most = ROUNDS - 1 if name == "rounds" else 2**44
            setattr(self, name, whole_number(name, header[name], 0, most))
        self.has_met_a_mask, self.slowed = bool(header["has_met_a_mask"]), str(header["slowed"])
        self.trials = [Tested(int(at), float(it), bool(won)) for at, it, won in header["trials"]]
        for name, own in header["functions"].items():
            sizes = self.n_actions, self.settings.widths, 1
            blank = ValueAndAdvantage(Standardised(*own["parts"]), *sizes, np.random.default_rng(0))
            for network, units in zip((blank.value, blank.advantage), own["units"], strict=True):
                network.unit, network.origin = (number("A unit", each) for each in units)
            self.functions[name] = blank
        refill(self._arrays(), arrays)
        self.record.resume_after(self.episodes)

    def _arrays(self) -> Arrays:
        """Views of all that is saved."""
        arrays: Arrays = {name: getattr(self.record, name) for name in ("bin_rewards", "bin_steps")}
        for name, function in self.functions.items():
            arrays |= function.arrays(name)
        return arrays
