"""Learning a table in an environment that has to be stepped. Its value is estimated."""

from tabq.errors import tell
from tabq.learning.tabular.live_loop import LiveTraining
from tabq.training.diagnosis import EARLY_STEPS, on_repeats
from tabq.training.driver import Budget, Job
from tabq.training.table_run import Run

# With no model, nothing rules out a rare loss but more steps. So a run that counts its outcomes
# takes all of these, however sure it looks on the way.
CAP = 1_000_000
# Many at a time it takes so many times as many, but stops at any multiple of the cap by which it
# has counted these outcomes: their number, and not the steps', then sets the time and the memory.
MORE_STEPS, MOST_OUTCOMES = 20, 250_000
HOPELESS_STEPS = 50_000  # when to give up, if nine steps in ten still meet a new state


class LiveJob(Job[Run]):
    def __init__(self, run: Run) -> None:
        assert isinstance(run.training, LiveTraining)
        super().__init__(run)
        self.training, self._first = run.training, run.steps

    def default_cap(self) -> int:
        if self.training.settings.replay_counts:
            return CAP * (MORE_STEPS if self.training.may_go_many else 1)
        return min(max(1000 * self.training.learner.q.size, 200_000), CAP)

    def advance(self, budget: Budget) -> None:
        stops = (EARLY_STEPS, HOPELESS_STEPS) if self.run.problem.is_growing else ()
        whole = self.run.steps + CAP - (self.run.steps - self._first) % CAP
        limit = min([budget.steps, whole, *(steps for steps in stops if steps > self.run.steps)])
        self.training.advance(limit, budget.episodes)

    def check(self, budget: Budget) -> str | None:
        steps = self.run.steps
        for notice in on_repeats(self.training) if steps == EARLY_STEPS < budget.steps else ():
            tell(notice)
        if (steps - self._first) % CAP == 0 and self.training.settings.replay_counts:
            is_large = self.training.learner.experience.used[0] > MOST_OUTCOMES
            return "cap" if is_large or not self.training.may_go_many else None
        is_hopeless = steps == HOPELESS_STEPS and len(self.training.states) > 0.9 * steps
        return "unrepeating" if is_hopeless and self.run.problem.is_growing else None

    def finish(self, verdict: str) -> str:
        if why := self.training.slowed:
            self.run.notes.append(f"It learned one step at a time, which is slow, because {why}.")
        self.run.estimate_afresh(self.say)
        is_sure = verdict == "cap" and self.run.evaluation.has_small_bound
        return "small-bound" if is_sure else verdict
