"""Judging a watched program: by its writes one at a time, and then by what they show together."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any

from tabq.checking.choices import EPSILON, Pick, judged
from tabq.checking.doubts import NOT_IN_STEP, doubts
from tabq.checking.findings import (
    NO_CHOICE,
    NO_END,
    NO_STEP_SIZE,
    STYLE,
    Checked,
    Finding,
    Unchecked,
)
from tabq.checking.readings import FEWEST, FEWEST_ENDS, MOSTLY, SELDOM, STRAY, Readings, Step, share
from tabq.checking.slips import slips
from tabq.reports.report import figure

_FEWEST_PICKS = 200
# Whether these are ever met depends on the world, so a stand-in for it cannot show them.
_NEEDS_OWN_WORLD = {"time-limit-as-end", "max-from-zero", "missing-alpha", "stale-state"}


class Judge(Readings):
    """A doubt raises `Unchecked`, with the rest of a sentence about the function."""

    def checks(self, name: str, is_guessed: bool) -> list[Checked]:
        """`is_guessed` says that the world was a stand-in."""
        if any(step.other[0][0] != step.state[0] for step in self.steps):
            raise Unchecked("learns from a second table, which tabq does not check")
        if self.steps and all(step.value == step.old for step in self.steps):
            raise Unchecked("writes each value back unchanged, as with a step size of 0")
        notes: list[str] = []
        is_right = not self.wrong and sum(len({*s.probe.ahead}) > 1 for s in self.going) >= FEWEST
        if is_right:
            findings = [*self._own_row()] or [*self._states(notes, is_guessed)]
            findings += [*self._step_size(notes), *self._negative_values()]
        elif findings := slips(self):
            findings += self._own_row()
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
        notes += ["The check had filled its table with numbers of its own."] * bool(findings)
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
            yield Finding("this-state-for-next", given, expected, "one from the row just left")

    # Each write is a right sum. These are the mistakes that only several together show.

    def _states(self, notes: list[str], is_guessed: bool) -> Iterator[Finding]:
        moved = [step for step in self.going if step.arrival != step.state]
        inner = [step for step in moved if not step.move.is_last]
        lasts = [step for step in moved if step.move.is_last and step.following.move.is_first]
        lasts *= len(lasts) >= FEWEST
        is_inverted = all(step.move.is_last for step in self.going)
        if self.knows_world and is_inverted and len(self.right) > 2 * len(self.going):
            given, expected = "a step that goes on", "a target with the next state's value"
            yield Finding("inverted-end", given, expected, "the reward alone, unless it terminated")
        elif self.knows_world and len(inner) > FEWEST and _followed(inner) < SELDOM:
            # The state is never moved on, or has changed places with the next. Or it is a replay.
            stay = [s.state in (s.following.state, *dict(s.following.other_rows)) for s in inner]
            if share(stay) < MOSTLY:
                raise Unchecked(NOT_IN_STEP)
            expected = "each update to be of the state that the step before had reached"
            yield Finding("wrong-cell", f"{len(inner):,} steps", expected, "another state's")
        elif len(self.tried) < 2 or not any(self.tried.get(step.arrival) for step in moved):
            raise Unchecked("never learns about the states that it reads")
        elif self.knows_world and len({s.arrival for s in lasts}) > 1 and _followed(lasts) == 1:
            given, expected = f"{len(lasts):,} resets", "an update of the state that reset gave"
            yield Finding("stale-state", given, expected, "one of the last episode's last state")
        else:
            yield from self._past_ends(notes, is_guessed)
            yield from (*self._skipped_ends(), *self._time_limits())

    def _past_ends(self, notes: list[str], is_guessed: bool) -> Iterator[Finding]:
        ends, learned = self._ends_with_a_future(), {step.state for step in self.steps}
        own = self.watch.marks.own
        filled = {state for state, row in own.items() if any(row.values())}
        # If only the ends were filled by the program, they hold its rewards.
        not_zero = (filled if filled & learned else set()) | (set() if is_guessed else learned)
        wrong = [step for step in ends if step.arrival in not_zero]
        may_end = self.watch.may_end and not self.knows_world
        may_end &= all(step.arrival and step.following.is_sum for step in self.steps)
        if len(wrong) >= FEWEST_ENDS:
            yield wrong[0].attempt.example("bootstraps-past-end", terminated=True)
        elif len(ends) >= FEWEST_ENDS and all(step.arrival == step.state for step in ends):
            raise Unchecked("adds, at an end, the value of the state that it has just left")
        elif any(0 != step.probe.reward in own[step.arrival].values() for step in ends):
            raise Unchecked("may count the last reward twice, since a terminal state holds it too")
        elif may_end and not ends and len(filled & learned) > len(learned) / 2:
            raise Unchecked("met no end, and its table does not start at 0")
        elif ends or may_end:
            notes.append(NO_END)

    def _ends_with_a_future(self) -> list[Step]:
        """In a world of its own, an end is a state or a reward after which episodes stop."""
        if self.knows_world or (stops := 1 - _followed(self.going)) >= SELDOM:
            return [step for step in self.going if self.moves and step.move.terminated]
        groups: dict[Any, list[Step]] = defaultdict(list)
        for step in self.going:
            groups[step.probe.reward].append(step)
            groups[step.arrival].append(step)
        ends = [group for group in groups.values() if stops ** len(group) < 1e-5]  # not by chance
        # A reward that comes after one number of steps may be a penalty at a time limit.
        stopped = [at for at, s in enumerate(self.going) if s.following.state != s.arrival]
        lengths = {id(self.going[at]): at - before for before, at in pairwise([-1, *stopped])}
        ends = [g for g in ends if len({s.arrival for s in g}) == 1 or not _is_timed(g, lengths)]
        return [step for group in ends if _followed(group) < SELDOM for step in group]

    def _skipped_ends(self) -> Iterator[Finding]:
        learned = {move.reward for move in self.moves if move.writes}
        last = [move for before, move in pairwise(self.moves) if before.writes and move.is_last]
        # A last step that was only cut short, and paid nothing new, may be skipped.
        ends = [move for move in last if move.terminated or move.reward not in learned]
        if len(ends) > 1 and not any(move.writes for move in ends):
            given = f"a step that ends an episode, with reward {figure(ends[0].reward)}"
            yield Finding("no-update-at-end", given, "a move toward that reward", "no update")

    def _time_limits(self) -> Iterator[Finding]:
        cut = [step for step in self.right if self.moves and step.move.truncated]
        # Where new states keep coming, a write may take no future because there is none yet.
        is_dense = all(step.arrival or step.move.is_last for step in self.right[100:])
        if cut and is_dense and not any(step.arrival for step in cut):
            given, target = "a step that is truncated", f"a target of {figure(cut[0].probe.reward)}"
            yield Finding("time-limit-as-end", given, f"{target} + gamma × the next value", target)

    def _step_size(self, notes: list[str]) -> Iterator[Finding]:
        """With none, only a world where each move has one outcome can be learned."""
        whole = [s for s in self.right if s.probe.alpha == 1 and 1 not in s.named["alpha"]]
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
    """How often the next write is to the state that this one led to."""
    return share([step.following.state == step.arrival for step in steps])


def _is_timed(ends: list[Step], lengths: dict[int, int]) -> bool:
    return max(Counter(lengths.get(id(step)) for step in ends).values()) > len(ends) / 2
