"""Judging a watched program: by its writes one at a time, and then by what they show together."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from statistics import median
from typing import Any

from tabq.checking.choices import EPSILON, Pick, judged
from tabq.checking.doubts import NOT_IN_STEP, doubts
from tabq.checking.ends import at_ends
from tabq.checking.findings import NO_CHOICE, NO_STEP_SIZE, STYLE, Checked, Finding, Unchecked
from tabq.checking.readings import FEWEST, MOSTLY, SELDOM, STRAY, Readings, Step, share
from tabq.checking.slips import slips
from tabq.reports.report import figure

_FEWEST_PICKS = 200
# Whether these are ever met depends on the world, so a stand-in for it cannot show them.
_NEEDS_OWN_WORLD = {"time-limit-as-end", "max-from-zero", "missing-alpha", "stale-state"}


class Judge(Readings):
    """A doubt raises `Unchecked`, with the rest of a sentence about the function."""

    def checks(self, name: str) -> list[Checked]:
        if any(step.other[0][0] != step.state[0] for step in self.steps):
            raise Unchecked("learns from a second table, which tabq does not check")
        if self.watch.is_lost:
            raise Unchecked("does arithmetic on its whole table, which tabq cannot follow")
        if self.steps and all(step.value == step.old for step in self.steps):
            raise Unchecked("writes each value back unchanged, as with a step size of 0")
        if shared := self.watch.marks.shared(self.tried):
            if not any(step.has_future for step in self.steps):  # as in a count of visits
                raise Unchecked("reads no next value, and its states share their rows")
            given, got = f"an update of state {shared[0]}", f"the same change in state {shared[1]}"
            finding = Finding("shared-rows", given, "no change in another state", got)
            return [Checked(name, "update", f"{name} was watched.", [finding], [])]
        notes, is_guessed = list[str](), self.is_guessed
        is_shown = sum(len({*step.probe.ahead}) > 1 for step in self.going) >= FEWEST
        if is_right := is_shown and not self.wrong:
            findings = [*self._own_row()] or [*self._order()] or [*at_ends(self, notes)]
            findings += [*self._step_size(notes), *self._negative_values()]
        elif findings := slips(self):
            findings += self._own_row()
        elif is_shown and sum(bool(step.other_rows) for step in self.going) > len(self.wrong):
            # Most writes are right sums, and those may show a mistake by themselves.
            with suppress(Unchecked):
                findings = [*self._order()] or [*at_ends(self, notes)]
        if is_guessed and findings and all(f.name in _NEEDS_OWN_WORLD for f in findings):
            raise Unchecked(f"has a mistake ({findings[0].name}) that its own world may never show")
        draws = [step.draw for step in self.steps if step.draw]
        is_set = len(draws) > min(MOSTLY * len(self.steps), 2 * _FEWEST_PICKS)
        choices = list(judged(picks, is_set)) if (picks := self._picks(is_set)) else []
        if all("min-for-max" in [f.name for f in each] for each in (findings, choices)):
            raise Unchecked("always takes the least value, which is right for costs")
        if not findings and (doubt := next(doubts(self, is_right), None)):
            raise Unchecked(doubt)
        watched = f"{name} was watched while it made {len(self.steps):,} updates."
        notes += ["The check had filled your table with numbers of its own."] * bool(findings)
        update = Checked(name, "update", watched, findings, notes)
        # Other findings may come of rules for exploring that the watch does not see.
        sure = {*STYLE, "min-for-max", *["uneven-exploration"] * (not is_guessed)}
        unsure = {finding.name for finding in choices} - sure - _shown_by(draws * is_set)
        is_slight = unsure == {"wrong-epsilon"} and median(epsilon for _, epsilon in draws) > 0
        is_slight |= unsure == {"always-explores"} and not draws  # as in a warm-up
        if unsure and not (is_slight or findings or is_guessed):
            raise Unchecked(f"updates rightly, but its choices look wrong ({min(unsure)})")
        if unsure or not picks:
            notes.append(NO_CHOICE)
            return [update]
        watched = f"{len(picks):,} of the actions that it chose were compared with its table."
        return [update, Checked(name, "choice", watched, choices, [])]

    def _picks(self, is_set: bool) -> list[Pick]:
        """Its choices, if it learns from each at once, and has an epsilon that lets them show."""
        own = {epsilon for step in self.steps for epsilon in step.named["epsilon"]}
        is_plain = is_set or (own and all(0.05 <= epsilon <= 0.5 for epsilon in own))
        if not is_plain or share([step.arrival in step.soon for step in self.going]) < MOSTLY:
            return []
        # An action may be chosen before the last write, which renews the marks of its own row.
        moved = [step.following for step in self.steps if step.following.state != step.state]
        if is_set and share([bool(write.draw) for write in moved]) < MOSTLY:  # it has a warm-up
            moved = [write for write in moved if write.draw]
        picks = [(self.legal(write.state, write.row), write.action) for write in moved]
        picks = [(row, action) for row, action in picks if len(row) > 1 and action in row]
        return picks if len(picks) > _FEWEST_PICKS else []

    def _own_row(self) -> Iterator[Finding]:
        """A state with no way out rightly reads its own row, so only those that were left count."""
        steps = [step for step in self.steps if step.has_future or step.arrival]
        left = sum(step.state != step.following.state and not step.move.is_last for step in steps)
        if sum(bool(step.other_rows) for step in steps) < min(STRAY * len(steps), left / FEWEST):
            given, expected = f"{len(steps):,} steps", "a future from the next state's row"
            yield Finding("this-state-for-next", given, expected, "one from the row being updated")

    # Each write is a right sum. These are the mistakes that only several together show.

    def _order(self) -> Iterator[Finding]:
        """Whether each update is of the state that the step before had reached."""
        moved = [step for step in self.going if step.arrival != step.state]
        inner = [step for step in moved if not step.move.is_last]
        lasts = [step for step in moved if step.move.is_last and step.following.move.is_first]
        steps, expected = f"{len(inner):,} steps", "an update of the state that was reached"
        is_inverted = all(step.move.is_last for step in self.going)
        if self.knows_world and is_inverted and len(self.right) > 2 * len(self.going):
            given, expected = "a step that goes on", "a target with the next state's value"
            yield Finding("inverted-end", given, expected, "the reward alone, unless it terminated")
        elif len(self.moves) > 1 and len(inner) > FEWEST and _followed(inner) < SELDOM:
            is_last_row = [step.state in dict(step.following.other_rows) for step in inner]
            is_turned = [step.arrival[:0:-1] == step.following.state[1:] for step in inner]
            if all(s.state == s.following.state or s.move.is_last for s in self.going):
                yield Finding("stale-state", steps, expected, "one of the same state again")
            elif self.knows_world and share(is_last_row) > MOSTLY:
                yield Finding("wrong-cell", steps, expected, "the state and the next one swapped")
            elif share(is_turned) > MOSTLY:
                yield Finding("wrong-cell", steps, expected, "a next state with its parts swapped")
            elif self.knows_world:  # it may be a replay
                raise Unchecked(NOT_IN_STEP)
        elif len(self.tried) < 2 or not any(self.tried.get(step.arrival) for step in moved):
            raise Unchecked("never learns about the states that it reads")
        elif self.knows_world and not self.lags and len(lasts) >= FEWEST and _followed(lasts) == 1:
            given, expected = f"{len(lasts):,} resets", "an update of the state that reset gave"
            if len({step.arrival for step in lasts}) > 1:
                yield Finding("stale-state", given, expected, "one of the state before the reset")

    def _step_size(self, notes: list[str]) -> Iterator[Finding]:
        """With none, only a world where each move has one outcome can be learned."""
        whole = [s for s in self.right if s.probe.alpha == 1 and 1 not in s.named["alpha"]]
        whole *= not self.watch.has_whole_step  # a decay may stay at 1 for as long as is watched
        outcomes: dict[Any, Any] = {}
        for step in (each for each in whole if each.move.is_real):
            outcome = step.probe.reward, step.arrival
            if outcomes.setdefault((step.state, step.action, not step.arrival), outcome) != outcome:
                yield step.attempt.example("missing-alpha", alpha=0.25)
                return
        may_go_on = {(step.state, step.action) for step in self.going if step.move.is_real}
        for write in [each for each in self.stored if (each.state, each.action) in may_go_on][:1]:
            old = figure(write.row[write.action])
            given = f"a value of {old}, for a move that ends only at times"
            yield Finding("missing-alpha", given, "a step toward its reward", figure(write.value))
        notes += [NO_STEP_SIZE] * (len(whole) == len(self.right))

    def _negative_values(self) -> Iterator[Finding]:
        """Where values can be negative, some best next value must have been."""
        if not self.watch.marks.lowest or any(max(step.probe.ahead) < 0 for step in self.going):
            return
        width, visits = max(len(s.row) for s in self.steps), Counter(s.state for s in self.steps)
        lost, gamma = [], self.going[0].probe.gamma
        for step in (each for each in self.right if not each.arrival):
            arrival, row = step.other
            # A move that has no cell yet is rightly worth 0.
            is_whole = len(row) == width or visits[arrival] >= FEWEST * len(row)
            lost += [step] * (arrival in step.soon and is_whole and max(row.values()) < 0)
        if len(lost) >= FEWEST:
            yield lost[-1].attempt.example("max-from-zero", gamma=gamma, terminated=False)
        elif len(self.going) < 0.9 * len(self.right):
            raise Unchecked("never took a negative value for the best one")


def _shown_by(draws: list[tuple[float, float]]) -> set[str]:
    """The mistakes in choosing that the draws themselves bear out."""
    # An epsilon above 1 may be a percentage, or the start of a decay.
    below = [draw / epsilon for draw, epsilon in draws if 0 <= draw < epsilon <= 1]
    shown = {
        "always-explores": len(below) > (1 - STRAY) * len(draws) > 0 and median(below) > SELDOM,
        "never-explores": {0, EPSILON} <= {epsilon for _, epsilon in draws[len(draws) // 2 :]},
        "wrong-epsilon": any(draw < 0 for draw, _ in draws),  # as from a normal distribution
    }
    return {name for name in shown if shown[name]}


def _followed(steps: list[Step]) -> float:
    return share([step.is_followed for step in steps])
